"""An export reads codes for missing, clock times and compact dates as `predict` does, in any database."""

import os

import numpy as np
import polars as pl
import pytest

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")
RANDOM = np.random.default_rng(0)


def model_of(cells, **options):
    return surefit.fit({"v": cells, "y": RANDOM.normal(size=len(cells))}, "y", **options)


def test_a_code_for_missing(engine):
    model = model_of([-200.0, -200.0, *RANDOM.uniform(0, 30, 40)])
    engine.check(model, pl.DataFrame({"v": [-200.0, 3.0, None]}))


def test_a_declared_level_and_a_full_stop(engine):
    model = model_of(["north", "south", "unknown"] * 9, na="unknown")
    engine.check(model, pl.DataFrame({"v": ["Unknown", "south.", "east"]}))


@pytest.mark.parametrize(
    ("formula", "levels"), [("y ~ x + v", ["Ab12", "Cd34", "Ef56"]), ("y ~ x | v", ["Abcd", "Efgh", "Ijkl"])]
)
def test_a_code_or_an_absorbed_level_in_another_case_is_unseen(engine, tmp_path, formula, levels):
    x, y = np.random.default_rng(1).normal(size=(2, 30))
    surefit.fit({"v": levels * 10, "x": x, "y": y}, formula=formula).save(tmp_path / "model.json")
    model, known = surefit.load(tmp_path / "model.json"), levels[0]
    new = pl.DataFrame({"v": [known, f" {known}", known.lower(), known.swapcase()], "x": 0.0})
    assert [flags or "" for flags in model.predict(new)["flags"]] == ["", "", "unseen: v", "unseen: v"]
    engine.check(model, new)


@pytest.mark.parametrize(
    "cells",
    [
        [":", ":", *map(str, range(20))],
        ["6:45", "18:00", "7:30:36", "12:01"],
        ["45:00", "1:02:24", "59:30"],
        [202401, 202402, 202403, 202412, 202501],
        [20240131235959 - 10**6 * day for day in range(6)],
    ],
)
def test_words_clocks_and_compact_dates(database, cells):
    database.check(model_of(cells * 3), pl.DataFrame({"v": cells}))


@pytest.mark.parametrize("encoding", ["LATIN1", "WIN1252", "SQL_ASCII"])
def test_a_postgresql_database_that_is_not_utf8(encoding):
    if not (server := os.environ.get("SUREFIT_TEST_POSTGRES")):
        pytest.skip("SUREFIT_TEST_POSTGRES names no PostgreSQL server; .ci/run starts one")
    import psycopg

    model = surefit.fit({"v": ["Zürich", "北京", "a\\b"] * 4, "x": np.arange(12) % 5, "y": RANDOM.normal(size=12)}, "y")
    new, name = {"v": ["Zürich\xa0", "a\\b", "Köln"], "x": ["1", "NA", "2"]}, f"in_{encoding.lower()}"
    with psycopg.connect(server, autocommit=True) as main:
        main.execute(f"CREATE DATABASE {name} ENCODING '{encoding}' TEMPLATE template0")
        try:
            with psycopg.connect(server, dbname=name, client_encoding="UTF8") as database:
                database.execute("CREATE TABLE data (v text, x text)")
                database.cursor().executemany("INSERT INTO data VALUES (%s, %s)", list(zip(*new.values(), strict=True)))
                found = [row[0] for row in database.execute(model.to_sql("postgres"))]
        finally:
            main.execute(f"DROP DATABASE {name}")
    np.testing.assert_allclose(found, model.predict(new)["prediction"], rtol=1e-12)
