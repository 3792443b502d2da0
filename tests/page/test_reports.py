"""Writing the page: what it holds, whose scores it shows, and that a failure loses nothing."""

import html
import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import surefit
from surefit.notes import number

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


def charts(page):
    return list(dict.fromkeys(re.findall(r'data-chart="(\w+)"', page)))


def read(path="page.html"):
    return Path(path).read_text(encoding="utf-8")


def pipe(monkeypatch, path):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(path).read_bytes())))


def test_a_fit_from_stdin_has_its_charts_in_order_and_no_identifier(run, monkeypatch):
    pipe(monkeypatch, "homes.csv")
    assert run("fit - --target price --features area --solver gd --report page.html")[0] == 0
    assert charts(read()) == [
        *("forest", "effect", "residuals", "qq", "influence", "fit", "predicted"),
        *("learning_curve", "penalty", "path", "cost", "learning_rates", "contours"),
    ]
    assert "home-0" not in read()
    assert not re.search("https?:", read())


def test_the_command_in_the_page_makes_the_same_model(run):
    flags = "--target sold --exclude price,band,listed --no-intercept --l2 area=2,town=0.5 --weights weight --json"
    _, first, _ = run(f"fit homes.csv {flags} --threshold cost:1,3 --report page.html")
    command = shlex.split(html.unescape(re.search("<pre><code>(.*)</code>", read())[1]))
    assert json.loads(run("", *command[1:], "--json")[1]) == json.loads(first)


def test_evaluate_shows_the_models_own_scores_on_those_rows(run, homes, monkeypatch):
    homes[:100].write_csv("old.csv")
    homes[100:].with_columns(town=pl.col("town").replace("Nice", "Oslo")).write_csv("new.csv")
    run("fit old.csv --target sold --features area,town --out model.json")
    pipe(monkeypatch, "new.csv")
    confusion = json.loads(run("evaluate model.json - --report page.html --json")[1])["confusion"]
    control = json.loads(re.search('id="moving">(.*)</script>', read())[1])["threshold"]
    assert control["steps"][control["start"]][1:] == [confusion["yes"]["yes"], confusion["no"]["yes"]]
    assert "On the 60 rows given, scored by the model as it stands" in read()
    assert "learning_curve" not in charts(read())


def test_a_large_table_is_sampled_and_says_so(tmp_path):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(120_000, 3)), ["a", "b", "noise"]).select("a", "b", y=pl.sum_horizontal("*"))
    surefit.fit(frame, "y", folds=2).report(frame, tmp_path / "page.html")
    page = read(tmp_path / "page.html")
    assert len(page.encode()) < 3_000_000
    assert "of the 120,000 rows" in page
    assert "24,000 rows held out" in page


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "sold ~ 1"},
        {"target": "price", "features": ["town"], "inference": False},
        {"target": "price", "features": ["area", "age", "rooms"], "select": "backward", "cluster": "weight"},
    ],
    ids=["no features", "no inference", "selected"],
)
def test_a_loaded_model_knows_its_training_rows(homes, tmp_path, options):
    surefit.fit(homes, **options).save(tmp_path / "model.json")
    surefit.load(tmp_path / "model.json").report(homes.reverse(), tmp_path / "page.html")
    assert "On rows that it was not fitted to" in read(tmp_path / "page.html")


def test_an_estimators_model_has_a_report(homes, tmp_path):
    X, y = homes.select("area", "age", "weight").to_numpy(), homes["price"].to_numpy()
    model = surefit.LinearRegression().fit(X, y).model_
    model.report({"x0": X[:, 0], "x1": X[:, 1], "x2": X[:, 2], "y": y}, tmp_path / "page.html")
    left_out = surefit.LinearRegression(inference=True).fit(X, y).model_.to_dict()["validation"]
    assert f"off by {number(left_out['mae'], 3)} on average" in read(tmp_path / "page.html")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--target price --report homes.csv", "also an input"),
        ("--target price --report absent/page.html --out model.json", "does not exist"),
        ("--target price --report same --out ./same", "same file"),
        ("--target prize --report page.html --out model.json", "no column"),
    ],
)
def test_a_refusal_leaves_no_file(run, flags, cause):
    status, _, message = run(f"fit homes.csv {flags}")
    assert (status, cause in message) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["homes.csv"]


def test_a_fit_without_a_report_imports_no_plotting(run):
    command = [sys.executable, "-X", "importtime", "-m", "surefit", "fit", "homes.csv", "--formula", "price ~ area"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "surefit.fitting" in imports
    assert not re.search("matplotlib|jinja2", imports)


def test_a_notebook_shows_a_table(homes):
    model = surefit.fit(homes.rename({"area": "<area>"}), "price", features=["<area>"])
    estimate = number(model.to_dict()["coefficients"][1]["estimate"])
    assert f'<th scope="row">&lt;area&gt;</th><td>{estimate}</td>' in model._repr_html_()
