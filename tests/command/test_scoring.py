"""One output row for each input row, read by the model's types, with whatever is unusual flagged."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import surefit

UNUSUAL = "id,area,age,town\na,80,9,Nice\nb,80,9,Rome\nc,,9,Nice\nd,9000,9,Nice\ne,90,9,Oslo\n"


@pytest.fixture
def predict(run):
    def predict_text(text, flags="", encoding="utf-8"):
        Path("new.csv").write_text(text, encoding)
        return run(f"predict model.json new.csv {flags}")

    return predict_text


def values(outcome):
    return [float(row["prediction"]) for row in outcome.rows]


def test_columns_match_by_name_and_rows_keep_their_order(run, homes, priced):
    homes.reverse().select(TOWN="town", extra=pl.lit("?"), id="id", Age="age", area="area").write_csv("new.csv")
    rows = run("predict model.json homes.csv").rows
    assert [row["id"] for row in rows] == homes["id"].to_list()
    assert run("predict model.json new.csv").rows == rows[::-1]


def test_one_row_alone_gets_the_same_prediction(run, homes, priced):
    homes[17].write_csv("new.csv")
    assert values(run("predict model.json new.csv")) == pytest.approx(
        values(run("predict model.json homes.csv"))[17:18]
    )


def test_every_absent_column_is_named(predict, priced):
    message = predict("area,rooms\n80,3\n").refusal
    assert "age" in message
    assert "town" in message


def test_a_file_without_a_header_is_told_to_get_one(predict, priced):
    assert "--header" in predict("80,9,Nice\n90,3,Lyon\n").refusal


def test_a_model_without_names_takes_a_file_without_them(run, predict):
    Path("table.csv").write_text("1,0,3\n2,1,4\n3,0,7\n4,2,7.0\n5,1,10\n")
    assert run("fit table.csv --target c3 --out model.json").status == 0
    assert values(predict("3,1\n")) == pytest.approx([6])


def test_an_identifier_that_only_the_new_file_has_is_copied(predict, priced):
    rows = predict("order_id,area,age,town\n007,80,9,Nice\n008,90,3,Lyon\n").rows
    assert [row.get("order_id") for row in rows] == ["007", "008"]


def test_a_row_of_empty_cells_is_predicted_but_an_empty_line_is_not(predict, priced):
    rows = predict("area,age,town\n80,9,Nice\n\n,,\n90,3,Lyon\n\n").rows
    assert [bool(row["flags"]) for row in rows] == [False, True, False]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('sold,fee,garden\n2024-01-31,"$1,234.50",TRUE\n', "utf-8-sig"),
        ("Garden;Fee;Sold;Straße\nja;1.234,5;31.01.2024;Hauptstraße\n", "cp1252"),
        ("sold\tfee\tgarden\n1/31/2024\t1234.5\tYes\n", "utf-16"),
        ("sold,fee,garden\n45322,1234.5,1\n", "utf-8"),
    ],
)
def test_one_row_in_another_locale(fit, predict, text, encoding):
    rng = np.random.default_rng(0)
    sold = [date(2024, 1, 1) + timedelta(day) for day in range(30)]
    fit({"sold": sold, "fee": rng.uniform(0, 3000, 30), "garden": ["yes", "no"] * 15, "y": rng.normal(size=30)})
    assert predict(text, encoding=encoding).rows == predict("sold,fee,garden\n2024-01-31,1234.5,yes\n").rows


def test_how_cells_were_read_is_said(fit, predict):
    fit({"sold": [date(2024, 1, day) for day in range(1, 9)], "y": np.sqrt(np.arange(8))})
    assert "45296 is 2024-01-05" in predict("sold\n45296\n").err


def test_unusual_rows_are_flagged_and_counted(predict, priced):
    result = predict(UNUSUAL)
    flags = [row["flags"] for row in result.rows]
    assert flags == ["", "unseen: town", "missing: area", "extrapolated: area; implausible: price", "unseen: town"]
    assert len(result.err.splitlines()) == 4
    assert any("2 rows" in line and "town" in line for line in result.err.splitlines())


def test_the_average_stands_in_for_what_training_never_saw(predict, homes, priced):
    known = values(predict("area,age,town\n" + "".join(f"80,9,{town}\n" for town in homes["town"])))
    assert values(predict("area,age,town\n80,9,Rome\n")) == pytest.approx([np.mean(known)])
    mean = homes["area"].mean()
    assert values(predict("area,age,town\n,9,Nice\n")) == pytest.approx(
        values(predict(f"area,age,town\n{mean},9,Nice"))
    )


@pytest.mark.parametrize(("row", "word"), [("80,9,Rome", "Rome"), (",9,Nice", "missing"), ("9000,9,Nice", "9000")])
def test_strict_refuses_what_would_be_flagged(predict, priced, row, word):
    ordinary = "area,age,town\n80,9,Nice\n"
    message = predict(f"{ordinary}{row}\n", "--strict --out prices.csv").refusal
    assert "row 3" in message
    assert word in message
    assert not Path("prices.csv").exists()
    assert len(predict(ordinary, "--strict").rows) == 1


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx"])
def test_every_output_format_keeps_every_digit(run, homes, priced, suffix):
    assert run(f"predict model.json homes.csv --out prices.{suffix}").text == ""
    if suffix == "xlsx":
        rows = list(openpyxl.load_workbook("prices.xlsx").active.values)[1:]
    elif suffix == "parquet":
        rows = pl.read_parquet("prices.parquet").rows()
    else:
        separator = "\t" if suffix == "tsv" else ","
        rows = pl.read_csv(f"prices.{suffix}", separator=separator, schema_overrides={"id": pl.String}).rows()
    expected = surefit.load("model.json").predict(homes)
    assert [row[:2] for row in rows] == expected.select("id", "prediction").rows()


@pytest.mark.parametrize("flags", ["--target sold", "--target band", "--target band --multiclass ovr"])
def test_the_likeliest_class_is_predicted(run, homes, flags):
    classes = run(f"fit homes.csv {flags} --features area,town --out model.json --json").json["classes"]
    rows = run("predict model.json homes.csv").rows
    assert list(rows[0]) == ["id", "prediction", *(f"p_{label}" for label in classes), "flags"]
    chances = np.array([[float(row[f"p_{label}"]) for label in classes] for row in rows])
    assert chances.sum(axis=1) == pytest.approx(1)
    assert [row["prediction"] for row in rows] == [classes[place] for place in chances.argmax(axis=1)]


def test_a_model_of_a_logarithm_predicts_the_quantity(run, homes):
    assert run("fit homes.csv --formula log(price)~area+town --out model.json").status == 0
    assert np.mean(values(run("predict model.json homes.csv"))) == pytest.approx(homes["price"].mean(), rel=0.02)
