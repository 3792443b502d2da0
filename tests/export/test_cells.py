"""Cells are read as `predict` reads them, or else flagged."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pytest

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")
AWKWARD = ["it's", 'a "b"', "back\\slash\\", "x; DROP TABLE data; --", "two\r\nlines", "/* 50% */ ?", "北京 $1 :a {b}"]


def model_of(values, **options):
    x = pl.concat([pl.Series("x", values)] * 6)
    return surefit.fit(pl.DataFrame({"x": x, "y": np.random.default_rng(0).normal(size=len(x))}), "y", **options)


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa", "aA", " Aa ", "NA", "Na", "nan", "Nan", "", None]),
        (["EU", "NA", "APAC"], ["NA", "na", "apac", "eu", "n/a"]),
        (["+", "++", "-"], ["-", "--", "?", "++"]),
        (["Straße", "Москва", "New  York"], ["STRASSE", "МОСКВА", "москва", " new  york ", "New York"]),
        (["Évry", "none", "missing", None], ["E\u0301vry", "NONE", "Missing", "null", None, "nil"]),
        (["yes", "no"], ["Y", "n", "TRUE", "false", "1", "0.0", "2", "maybe"]),
        (["yes", "no"], [True, False, None]),
        ([True, False], [1, 0, 2, None]),
        ([1, 2, 30], [1.0, 2.0, 2.5, 30.0, float("nan"), None]),
        ([1, 2, 30], ["01", "+2", "3e1", " 1.0", "none", "1x", "0x1"]),
        ([0.3, 0.1 + 0.2, 1e20, 1e-7], [0.3, 0.1 + 0.2, 1e20, 1e-7, 0.4]),
        (["007", "7", "08"], ["007", "7", "07", "8"]),
        ([2**53, 2**53 + 2], [2**53, 2**53 + 1, 2**53 + 2]),
        ([date(2024, 1, 1), date(2024, 2, 1)], [date(2024, 1, 1), date(2024, 3, 1)]),
        ([date(2024, 1, 1), date(2024, 2, 1)], [datetime(2024, 1, 1), datetime(2024, 2, 1, 5)]),
    ],
)
def test_levels(engine, trained, new):
    if engine.name == "onnx" and isinstance(new[0], datetime):
        new = list(map(str, new))
    engine.check(model_of(trained, categorical=["x"]), pl.DataFrame({"x": new}))


def test_a_collation_does_not_merge_levels():
    model, frame = model_of(["AA", "Aa", "aa"]), pl.DataFrame({"x": ["AA", "Aa", "aa", "aA"]})
    for dialect, engine in (("duckdb", duckdb), ("sqlite", sqlite3)):
        with closing(engine.connect(":memory:")) as database:
            database.execute("CREATE TABLE data (x TEXT COLLATE NOCASE)")
            database.executemany("INSERT INTO data VALUES (?)", frame.rows())
            found = [row[0] for row in database.execute(model.to_sql(dialect)).fetchall()]
        assert found == pytest.approx(model.predict(frame)["prediction"].to_list()), dialect


def test_other_padding(database):
    assert database.check(model_of(["north", "south"]), pl.DataFrame({"x": ["\tnorth\xa0\r\n"]}))["flags"] == [""]


@pytest.mark.parametrize(
    "new",
    [
        pl.Series([2**31 - 1, 7, -(2**31), None], dtype=pl.Int32),
        pl.Series([2**63 - 1, 7]),
        pl.Series([0.1, None, float("nan")], dtype=pl.Float32),
        pl.Series([Decimal("1.25"), None]),
        pl.Series([True, False, None]),
        pl.Series([" 1.5 ", "-2e3", ".5", "+7", "NA", "#DIV/0!", "", None, "NaN"]),
    ],
    ids=lambda new: str(new.dtype),
)
def test_numbers_of_any_type(database, new):
    database.check(model_of([1.5, 2.0, 7.0, 9.0], degree=2), pl.DataFrame({"x": new}))


@pytest.mark.parametrize(
    "new",
    [
        [datetime(2024, 1, 5, 23, 59, 59, 999_900), datetime(1960, 2, 29, 1, 2, 3, 500_000), None],
        [datetime(2024, 1, 5, 6, tzinfo=UTC), None],
        ["2024-01-05", " 2024-01-06 12:30", "2024-01-07T01:02:03.25Z", "2024-01-08 10:00:00-05:30", "n/a", ""],
    ],
)
def test_dates(database, new):
    database.check(model_of([date(2024, 1, day) for day in (1, 4, 9)]), pl.DataFrame({"x": new}))


def test_compact_dates(database):
    model = model_of([20240101, 20240104, 20240109], date_format="%Y%m%d")
    database.check(model, pl.DataFrame({"x": [20240105, 20240229, None]}))


def test_decimal_commas(database):
    model = model_of(["1,5", "2,25", "7,0"])
    database.check(model, pl.DataFrame({"x": ["1,75", "3", "-"]}))
    assert database.run(model, pl.DataFrame({"x": ["1.234"]}))["flags"] == ["unreadable: x"]


@pytest.mark.parametrize(
    ("trained", "new"),
    [
        ([1.5, 2.0, None, 7.0], ["$5", "1,5", "12 kg", "7%", "1_000", "0x10", "inf", "many"]),
        (["13/01/2024", "14/01/2024", "20/01/2024"], ["01/02/2024", "45322", "now", "2024-01-05 soon", "12:30"]),
        (["13/01/2024", "14/01/2024", "20/01/2024"], [45322, 20240101]),
    ],
)
def test_what_needs_the_reader_is_flagged(database, trained, new):
    found = database.run(model_of(trained), pl.DataFrame({"x": new}))
    assert found == {"prediction": [None] * len(new), "flags": ["unreadable: x"] * len(new)}


def test_an_infinity_is_flagged(engine):
    found = engine.run(model_of([1.5, 2.0, 7.0], degree=2), pl.DataFrame({"x": [np.inf, -np.inf]}))
    assert found == {"prediction": [None] * 2, "flags": ["unreadable: x"] * 2}


@pytest.mark.parametrize("table", ["step1", "source", "my.table", "a\"b'; --\n\\"])
def test_names_levels_and_classes_stay_text(engine, table):
    rng, rows = np.random.default_rng(2), 150
    names = [*AWKWARD, "v1", "source", "select", "prediction", "flags", "_0", "long " * 20 + "name"]
    frame = pl.DataFrame({name: rng.normal(size=rows) for name in names}).with_columns(
        level=rng.choice(AWKWARD, rows), y=rng.choice(AWKWARD, rows)
    )
    model = surefit.fit(frame, "y", l2=1, inference=False)
    new = frame.head(30).with_columns(pl.col(pl.Float64) * 5)
    engine.check(model, new, **({} if engine.name == "onnx" else {"table": table}))


def test_identifiers_can_be_chosen(database, homes):
    model = surefit.fit(homes, "price", features=["area"])
    found = database.run(model, homes.rename({"band": "flags"}), identifiers=["flags", "area"])
    assert list(found) == ["flags_", "area", "prediction", "flags"]
    assert found["flags_"] == homes["band"].to_list()


def test_an_absent_column_is_an_error(database):
    with pytest.raises(Exception, match=r"(?i)column|Binder Error"):
        database.run(model_of(["north", "south"]), pl.DataFrame({"other": ["north"]}))
