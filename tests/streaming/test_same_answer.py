"""Streaming changes no figure, note or prediction."""

import gzip
import lzma
import re
from itertools import cycle

import numpy as np
import polars as pl
import pytest
from frames_alike import assert_frames_close
from sales import FEATURES, FITS, assert_same, sales, table_for

import surefit
from surefit.tables import read_parts

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


@pytest.mark.parametrize(("name", "suffix"), list(zip(FITS, cycle(["csv", "parquet"]))))
def test_a_fit_is_the_same(tmp_path, streaming, name, suffix):
    getattr(table_for(name), f"write_{suffix}")(path := tmp_path / f"sales.{suffix}")
    whole = surefit.fit(path, **FITS[name])
    with streaming(80_000):
        assert len(read_parts(path).tables) > 4
        streamed = surefit.fit(path, **FITS[name])
        measures, predictions = whole.evaluate(path), whole.predict(path)
    assert_same(streamed.to_dict(), whole.to_dict(), 1e-6 if name in ("lasso", "firth", "l2 auto") else 1e-9)
    assert_same(measures, whole.evaluate(path))
    assert_frames_close(predictions, whole.predict(path), 1e-12, 1e-8)


def test_the_number_of_threads_changes_no_bit(tmp_path, streaming):
    sales().write_csv(path := tmp_path / "sales.csv")
    with streaming():
        one, five = (surefit.fit(path, "sold", threads=threads).to_dict() for threads in (1, 5))
    assert one == five


def _files(table, folder, suffix="csv"):
    for index, (start, stop) in enumerate([(0, 3), (3, 3 + (suffix == "ndjson")), (4, 900), (900, 1200)]):
        getattr(table[start:stop], f"write_{suffix}")(folder / f"part-{index}.{suffix}")
    return str(folder / f"part-*.{suffix}")


def _saved(folder, content):
    (folder / "sales.txt").write_bytes(content)
    return folder / "sales.txt"


def _with_decimal_commas(table):
    return table.with_columns(pl.col(pl.Float64).cast(pl.String).str.replace(".", ",", literal=True))


def _german(table):
    return _with_decimal_commas(table).write_csv(separator=";", date_format="%d.%m.%Y").replace("Amiens", "Münster")


def _with_footer(table):
    total = f"Total,{table['size'].sum()},{table['age'].sum()},,,,{table['w'].sum()},{table['price'].sum()},,\n"
    return "Sales of 2024\n\n" + table.write_csv() + total + "\nSource: the shops' own books\n"


def _in_two_locales(table, folder):
    table = table.with_columns(pl.col("size").round(3))
    table[:600].write_csv(folder / "a.csv")
    _with_decimal_commas(table[600:]).write_csv(folder / "b.csv", separator=";")
    return [folder / "a.csv", folder / "b.csv"]


def _with_memos(table):
    memos = [["plain", 'a "quoted" word', "two\nlines", "a,b\n,,,,,,,,,,\nc\n"][row % 4] for row in range(len(table))]
    return table.insert_column(0, pl.Series("memo", memos)).write_csv()


def _partitioned(table, folder):
    table.drop_nulls("grade").to_pandas().to_parquet(folder / "sales", partition_cols=["grade"], row_group_size=150)
    return folder / "sales"


def _with_codes(table, folder):
    """Few, and far from the top of any part."""
    rows = pl.int_range(pl.len()) % 400 == 333
    size, age = pl.when(rows).then(-9999.0).otherwise("size"), pl.col("age").cast(pl.String).fill_null(":")
    table.with_columns(size=size, age=age).write_parquet(folder / "sales.parquet")
    return folder / "sales.parquet"


FORMS = {
    "partitions": _partitioned,
    "codes for missing": _with_codes,
    "joined files": lambda table, folder: _saved(folder, (table[:700].write_csv() + table[700:].write_csv()).encode()),
    "compact dates": lambda table, folder: _saved(folder, table.write_csv(date_format="%Y%m%d").encode()),
    "xz": lambda table, folder: _saved(folder, lzma.compress(table.write_csv().encode())),
    "text files": _files,
    "parquet files": lambda table, folder: _files(table, folder, "parquet"),
    "arrow files": lambda table, folder: _files(table, folder, "ipc"),
    "json files": lambda table, folder: _files(table, folder, "ndjson"),
    "lazy frame": lambda table, _: table.lazy().filter(pl.col("size") > 60),
    "lazy categories": lambda table, _: table.lazy().cast({"city": pl.Categorical, "grade": pl.Enum(list("cba"))}),
    "gzip": lambda table, folder: _saved(folder, gzip.compress(table.write_csv().encode())),
    "utf-16": lambda table, folder: _saved(folder, table.write_csv(separator="\t").encode("utf-16")),
    "byte order mark": lambda table, folder: _saved(
        folder, table.write_csv(line_terminator="\r\n").encode("utf-8-sig")
    ),
    "old line ends": lambda table, folder: _saved(folder, table.write_csv(line_terminator="\r").encode()),
    "german": lambda table, folder: _saved(folder, _german(table).encode("cp1252")),
    "markers": lambda table, folder: _saved(
        folder, table.write_csv(null_value="NA", quote_style="non_numeric").encode()
    ),
    "late markers": lambda table, folder: _saved(
        folder, (table[:900].write_csv() + table[900:].write_csv(null_value="n/a", include_header=False)).encode()
    ),
    "month first": lambda table, folder: _saved(folder, table.write_csv(date_format="%m/%d/%Y").encode()),
    "currency": lambda table, folder: _saved(
        folder,
        table.with_columns(size=pl.Series([f"${20 * size:,.2f}" for size in table["size"]])).write_csv().encode(),
    ),
    "aligned": lambda table, folder: _saved(
        folder, table.with_columns(pl.col("city").str.strip_chars()).write_csv(separator=" ", null_value="NA").encode()
    ),
    "footer": lambda table, folder: _saved(folder, _with_footer(table).encode()),
    "empty rows at the end": lambda table, folder: _saved(folder, (table.write_csv() + ",,,,,,,,,\n" * 9000).encode()),
    "two locales": _in_two_locales,
    "line breaks in cells": lambda table, folder: _saved(folder, _with_memos(table).encode()),
    "stray quotes": lambda table, folder: _saved(folder, table.write_csv().replace("Lyon", 'Lyon 5"').encode()),
}


def _without_examples(result):
    """A note may show another cell of the file as its example."""
    return result | {
        "notes": sorted((note["kind"], note["columns"]) for note in result["notes"] if note["kind"] != "number")
    }


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_is_read_the_same(tmp_path, streaming, form):
    data = FORMS[form](sales(), tmp_path)
    whole = surefit.fit(data, "price")
    with streaming():
        assert len(read_parts(data).tables) > 2
        streamed, predictions = surefit.fit(data, "price"), whole.predict(data, interval=0.9)
    assert_same(_without_examples(streamed.to_dict()), _without_examples(whole.to_dict()))
    assert_frames_close(predictions, whole.predict(data, interval=0.9), 1e-12, 1e-8)


def _spoilt(row, column, value):
    lines = sales().write_csv().split("\n")
    cells = lines[row - 1].split(",")
    cells[sales().columns.index(column)] = value
    lines[row - 1] = ",".join(cells)
    return "\n".join(lines).encode()


@pytest.mark.parametrize(
    ("column", "value", "options"),
    [
        ("size", "12OO", {}),
        ("size", "inf", {}),
        ("size", "1,2", {}),
        ("day", "2024-13-45", {}),
        ("w", "-1", {"weights": "w", "missing": "fill"}),
        ("size", "-3", {"target": None, "formula": "price ~ log(size)"}),
    ],
)
@pytest.mark.parametrize("row", [777, 1195])
def test_a_late_fault_gets_the_same_message(tmp_path, streaming, row, column, value, options):
    path, options = _saved(tmp_path, _spoilt(row, column, value)), {"target": "price"} | options
    with pytest.raises(surefit.DataError, match=f"ow {row:,}|ow {row}") as whole:
        surefit.fit(path, **options)
    with streaming(), pytest.raises(surefit.DataError) as streamed:
        surefit.fit(path, **options)
    assert str(streamed.value) == str(whole.value)


def test_the_order_of_dates_to_predict_is_settled_by_the_whole_file(tmp_path, streaming):
    table = sales()
    model = surefit.fit(_saved(tmp_path, table.write_csv(date_format="%d/%m/%Y").encode()), "price", features=FEATURES)
    with streaming(8000):
        found = model.predict(_saved(tmp_path, table.write_csv(date_format="%m/%d/%Y").encode()))
    np.testing.assert_allclose(found["prediction"], model.predict(table)["prediction"], rtol=1e-12)


def test_a_column_of_more_values_than_a_digest_holds_is_still_read_as_one(tmp_path, streaming, monkeypatch):
    monkeypatch.setattr("surefit.tables.meaning.digest.MOST_VALUES", 300)
    moments = np.datetime64("2024-01-01T00:00:00", "ms") + np.arange(1200) * 5_000_000
    table = sales().with_columns(day=moments, size=pl.Series([f"{size:.3f} m" for size in sales()["size"]]))
    table[500, "size"] = table[900, "size"] = "unknown"
    path = _saved(tmp_path, table.write_csv(datetime_format="%m/%d/%Y %H:%M:%S").encode())
    whole = surefit.fit(path, "price", features=FEATURES)
    with streaming():
        assert_same(
            _without_examples(surefit.fit(path, "price", features=FEATURES).to_dict()),
            _without_examples(whole.to_dict()),
        )


def test_a_key_that_repeats_only_far_apart_is_no_identifier(tmp_path, streaming):
    random = np.random.default_rng(0)
    table = pl.DataFrame(
        {"user_id": np.arange(60_000) % 30_000, "row_id": random.permutation(60_000), "y": random.random(60_000)}
    )
    table.write_parquet(path := tmp_path / "visits.parquet")
    with streaming(400_000):
        assert surefit.fit(path, "y").result.identifiers == surefit.fit(table, "y").result.identifiers == ("row_id",)


@pytest.fixture(scope="module")
def many_sales(tmp_path_factory):
    (table := sales(570_000)).write_parquet(path := tmp_path_factory.mktemp("many") / "sales.parquet")
    return table, path


@pytest.mark.parametrize("options", [{}, {"l2": "auto"}, {"inference": False}])
@pytest.mark.parametrize("target", ["price", "sold"])
def test_a_fit_on_the_compiled_kernels_is_the_same(many_sales, streaming, target, options):
    options = options and options | {"missing": "fill"}
    table, path = many_sales
    with streaming(8e6):
        streamed = surefit.fit(path, target, features=FEATURES, **options)
    whole = surefit.fit(table, target, features=FEATURES, **options)
    assert_same(streamed.to_dict()["coefficients"], whole.to_dict()["coefficients"], 1e-6 if "l2" in options else 1e-9)
    if not options:
        assert_same(streamed.to_dict()["validation"], whole.to_dict()["validation"], 1e-6)
        assert streamed.to_dict()["solver"]["passes"] <= (2 if target == "price" else 8)
        assert ("AUC is from fine bins" in " ".join(str(streamed).split())) == (target == "sold")
        assert streamed.evaluate(path).get("auc_binned", False) == (target == "sold")


@pytest.mark.parametrize("name", ["linear", "polynomial", "clusters", "one-vs-all"])
def test_the_report_says_the_same(tmp_path, streaming, name):
    sales().write_csv(path := tmp_path / "sales.csv")
    model = surefit.fit(path, **FITS[name])
    model.report(path, tmp_path / "whole.html")
    with streaming(80_000):
        assert len(read_parts(path).tables) > 4
        model.report(path, tmp_path / "streamed.html")

    def words(name):
        page = re.sub(r"(?s)<(svg|script|style).*?</\1>|<[^>]*>", " ", (tmp_path / name).read_text())
        return page.split()

    assert words("streamed.html") == words("whole.html")
    assert "fitted" in words("whole.html")


@pytest.mark.parametrize("options", [{}, {"degree": 2}, {"inference": True, "select": "backward"}])
@pytest.mark.parametrize("kind", [surefit.LinearRegression, surefit.LogisticRegression])
def test_an_estimator_takes_a_mapped_array(tmp_path, streaming, kind, options):
    random = np.random.default_rng(1)
    np.save(tmp_path / "X.npy", X := random.normal(size=(3000, 4)).astype(np.float32))
    y, weights = (X[:, 0] + random.logistic(size=3000) > 0).astype(int), random.integers(0, 3, 3000)
    whole = kind(**options).fit(X, y, weights)
    with streaming():
        mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
        streamed = kind(**options).fit(mapped, y, weights)
        np.testing.assert_allclose(streamed.predict(mapped), whole.predict(X), rtol=1e-9)
    assert_same(streamed.model_.to_dict(), whole.model_.to_dict())
