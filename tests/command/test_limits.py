"""Past a limit, the command refuses before it solves anything."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from surefit.core.objective import Objective


@pytest.fixture
def refusal(fit, monkeypatch):
    monkeypatch.setattr(Objective, "__init__", lambda *_, **__: pytest.fail("a fit was begun"))

    def refused(columns, flags="", *more):
        message = fit(columns, flags, *more).refusal
        assert not Path("model.json").exists()
        return message

    return refused


def levels(count, rows):
    return "k" + (pl.int_range(rows, eager=True) % count).cast(pl.String)


def test_levels(refusal):
    message = refusal({"shop": levels(200_001, 400_002), "y": np.arange(400_002) / 7}, "--features shop --absorb none")
    assert "shop has 200,001 levels, and the limit is 200,000" in message


def test_classes(refusal):
    assert "2,001 classes, and the limit is 2,000" in refusal({"x": np.arange(4002) / 7, "y": levels(2001, 4002)})


def test_terms_after_degree(refusal):
    columns = dict(
        zip([*map("x{}".format, range(50)), "y"], np.random.default_rng(0).normal(size=(51, 9)), strict=True)
    )
    assert "the limit is 20,000" in refusal(columns, "--degree 20")
    assert "--degree" in refusal(columns, "--degree 1000000000")


def test_terms_of_crossed_categories(run, refusal):
    pl.DataFrame({"a": levels(1500, 6000), "b": levels(1499, 6000), "y": np.arange(6000) / 7}).write_csv("table.csv")
    assert "the limit is 1,000,000" in run("fit table.csv --formula y~a*b").refusal


def test_columns(run):
    Path("table.svm").write_text("1 1:2 999999999:1\n0 2:1\n")
    assert "the limit is 100,000" in run("fit table.svm --target y").refusal
