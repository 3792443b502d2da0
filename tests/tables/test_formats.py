"""Files other than plain UTF-8 text, several files, and frames."""

import gzip
import io
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.io
from whole_tables import read_table

from surefit.errors import DataError
from surefit.tables import ReadOptions, input_paths, like_input
from surefit.tables.files import limits


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(packed := io.BytesIO())
    return packed.getvalue()


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        *((name, ["Zürich", "北京"]) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
        ("cp1252", ["Zürich", "São Paulo", "Orléans"]),
        ("gbk", ["北京市朝阳区", "上海市浦东新区"]),
    ],
)
def test_encodings(read, contents, encoding, towns):
    text = "town,y\r\n" + "".join(f"{town},{n}\r\n" for n, town in enumerate(towns * 3))
    assert contents(read(text.encode(encoding)))["town"] == towns * 3


def test_a_guessed_encoding_is_shown_and_can_be_overridden(read, contents):
    assert "cp1252 text, with characters such as 'ü'." in read("town,y\nZürich,1\n".encode("cp1252")).notes[0].message
    assert contents(read("town,y\nМосква,1\n".encode("cp1251"), encoding="cp1251"))["town"] == ["Москва"]


def test_an_accent_late_in_a_file(read):
    text = "town,y\n" + "Rome,1\n" * 40_000 + "Orléans,2\n"
    for encoding in ("utf-8", "cp1252"):
        assert read(text.encode(encoding)).column("town").type.levels == ("Orléans", "Rome")
    with pytest.raises(DataError, match=r"Line 40,002 .* encoding="):
        read(text.encode("cp1252"), encoding="utf-8")


def test_a_name_with_brackets_is_no_glob(saved, contents):
    path = saved('Title\na,b,c\n1,"u",3\n4,v\n', "[1].csv")
    assert contents(read_table(path)) == {"a": [1, 4], "b": ["u", "v"], "c": [3, None]}


def test_gzip_on_stdin(contents, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"a,b\n1,2\n"))))
    assert contents(read_table("-")) == {"a": [1], "b": [2]}


def test_several_files_join_by_name_each_in_its_locale(saved, contents, tmp_path):
    files = [saved("x,g,extra\n1.234,a,1\n", "1.csv"), saved("G;X\nb;1.200\nc;0,5\n", "2.csv")]
    assert input_paths(tmp_path / "*.csv") == files
    table = read_table(str(tmp_path / "*.csv"))
    assert table.column("x").values.tolist() == [1.234, 1200, 0.5]
    assert table.column("g").type.levels == ("a", "b", "c")
    assert table.where(2) == f"row 3 of {files[1]}"
    with pytest.raises(DataError, match=r"'extra' in .*2\.csv"):
        table.column("extra")


@pytest.mark.parametrize(("name", "message"), [("no.csv", "not exist"), ("*.no", "No file"), (".", "folder")])
def test_a_path_that_is_no_file(tmp_path, name, message):
    with pytest.raises(DataError, match=message):
        read_table(tmp_path / name)


def test_workbook_cells_keep_their_values(read, contents):
    rows = [
        [],
        [None, "x", "tiny", "when", "ok", "id", "text"],
        [None, 1.234, 1.2345678912345e-12, datetime(1970, 1, 2, 12), True, "007", "1.234"],
        [None, "n/a", 1 / 3, date(1970, 1, 5), False, 8, "2.345"],
    ]
    table = read(workbook(data=rows), decimal=",")
    assert contents(table) == {
        "x": [1.234, None],
        "tiny": [1.2345678912345e-12, 1 / 3],
        "when": [1.5, 4],
        "ok": ["True", "False"],
        "id": [7, 8],
        "text": [1234, 2345],
    }
    assert (table.raw("id").to_list(), table.where(0)) == (["007", "8"], "row 3")
    with pytest.raises(DataError, match="decimal="):
        read(workbook(data=rows)).column("text")


def test_a_workbook_keeps_words_that_look_missing(read, contents):
    rows = [["region", "veneer"], ["NA", "None"], ["EU", "Brick"]]
    assert contents(read(workbook(data=rows))) == {"region": ["NA", "EU"], "veneer": ["None", "Brick"]}


def test_choosing_a_sheet(read, contents):
    book = workbook(about=[["Read me"]], old=[["x", "y"], [1, 2]], new=[["x", "z"], [3, 4]])
    for chosen in (read(book, ["z"]), read(book, sheet="NEW"), read(book, sheet=3), read(book, sheet="3")):
        assert contents(chosen) == {"x": [3], "z": [4]}
    with pytest.raises(DataError, match=r"'old' and 'new'.*sheet="):
        read(book, ["x"])
    with pytest.raises(DataError, match="no sheet 'other'"):
        read(book, sheet="other")


def test_json_lines(read, contents):
    text = '{"a": 1, "b": "u"}\n\n{"a": 2.5, "c": true, "d": [1]}\n'
    table = read(text)
    assert (table.column("a").values.tolist(), table.where(1)) == ([1, 2.5], "row 3")
    assert contents(read('[{"a": 1}, {"b": "u"}]')) == {"a": [1, None], "b": [None, "u"]}
    with pytest.raises(DataError, match="Line 4"):
        read(text + '{"a": ')


def test_matlab(read, contents):
    scipy.io.savemat(packed := io.BytesIO(), {"X": np.array([[1.5, 2], [3, 4]]), "y": np.uint8([[0], [1]])})
    assert contents(read(packed.getvalue())) == {"x1": [1.5, 3], "x2": [2, 4], "y": [0, 1]}
    scipy.io.savemat(packed := io.BytesIO(), {"data": np.eye(2)})
    with pytest.raises(DataError, match=r"matrix X.*'data'"):
        read(packed.getvalue())


def test_libsvm(read, contents):
    text = "+1 1:0.5 3:2\n-1 2:4 # remark\n"
    assert contents(read(text)) == {"x1": [0.5, 0], "x2": [0, 4], "x3": [2, 0], "y": [1, -1]}
    assert contents(read("1 2:7\n", ["x1", "x3"], scoring=True)) == {
        "x1": [0],
        "x2": [7],
        "x3": [0],
        "y": [1],
    }
    with pytest.raises(DataError, match="2,000,000,000 columns"):
        read("1 2000000000:1\n")


@pytest.mark.parametrize("kind", ["parquet", "ipc", "ipc_stream", "excel", "gzip", "matlab"])
def test_a_file_cut_short_is_refused(read, kind):
    frame, packed = pl.DataFrame({"a": np.arange(500) / 7}), io.BytesIO()
    if kind == "gzip":
        packed.write(gzip.compress(frame.write_csv().encode()))
    elif kind == "matlab":
        scipy.io.savemat(packed, {"X": frame.to_numpy()})
    else:
        getattr(frame, f"write_{kind}")(packed)
    assert read(packed.getvalue()).height == 500
    with pytest.raises(DataError, match=r"table\.csv"):
        read(packed.getvalue()[: len(packed.getvalue()) // 2])


def test_what_would_unpack_past_a_limit_is_refused(read, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(packed := io.BytesIO())
    with pytest.raises(DataError, match="1,000,000 rows by 16,384 columns"):
        read(packed.getvalue())
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1000)
    for content in (gzip.compress(b"1,2\n" * 1000), packed.getvalue()):
        with pytest.raises(DataError, match="unpacks to more"):
            read(content)


def test_pandas_types(contents):
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None], "Int64"),
            "flag": pd.array([None, True], "boolean"),
            "text": ["u", None],
            "mixed": [1, "2.5"],
            "exact": [Decimal("0.1"), None],
            "when": pd.to_datetime(["1970-01-02 01:00+01:00", None]),
            "wait": pd.to_timedelta(["36h", None]),
            "month": pd.PeriodIndex(["1970-02", None], freq="M"),
            "grade": pd.Categorical([4.0, None]),
            "arrow": pd.array([1.5, None], pd.ArrowDtype(pa.float64())),
            7: np.float32([0.5, np.nan]),
        }
    )
    assert contents(read_table(frame)) == {
        "count": [1, None],
        "flag": [None, "True"],
        "text": ["u", None],
        "mixed": [1, 2.5],
        "exact": [0.1, None],
        "when": [1, None],
        "wait": [1.5, None],
        "month": [31, None],
        "grade": ["4", None],
        "arrow": [1.5, None],
        "7": [0.5, None],
    }


def test_a_frames_own_order_of_levels_is_kept():
    cells, order = ["high", "low", None], ["low", "mid", "high"]
    for frame in (
        pd.DataFrame({"g": pd.Categorical(cells, order)}),
        pl.DataFrame({"g": cells}, {"g": pl.Enum(order)}),
    ):
        column = read_table(frame).column("g")
        assert (column.type.levels, column.values.tolist()) == (("low", "high"), [1, 0, -1])


def test_floats_are_not_copied():
    values = np.array([1.5, np.nan, 3.5])
    for frame in ({"x": values}, pd.DataFrame({"x": values}, copy=False), pl.DataFrame({"x": values})):
        assert np.shares_memory(read_table(frame).column("x").values, values)


@pytest.mark.parametrize("data", [{"a": [1], "b": [1, 2]}, {}, {"a": []}, [], np.eye(2), None])
def test_what_is_no_table_is_refused(data):
    with pytest.raises(DataError, match=r"rows|Cannot read a table"):
        read_table(data, ReadOptions())


def test_results_come_back_in_the_callers_kind():
    result = pl.DataFrame({"prediction": [1.5, 2.5], "flags": ["", "x"]})
    back = like_input([result], pd.DataFrame({"x": [1, 2]}, index=["u", "u"]))
    assert (list(back.index), back.to_dict("list")) == (["u", "u"], result.to_dict(as_series=False))
    assert isinstance(like_input([result], pa.table({"x": [1, 2]})), pa.Table)
    assert like_input([result], "homes.csv").equals(result)


def test_a_clean_file_and_pandas_need_no_other_library(saved):
    script = """
import sys
sys.modules["pyarrow"] = None
from surefit.tables import like_input, read_parts
assert read_parts(sys.argv[1], expected=["y"]).top.column("y").values[0] == 2
assert not {"chardet", "clevercsv", "fastexcel", "scipy", "xlsxwriter", "pandas"} & set(sys.modules)
import pandas as pd
frame = pd.DataFrame({"g": ["b", None, "a"], "c": pd.Categorical(["u", "v", "u"])})
table = read_parts(frame).top
print(table.column("g").values, table.column("c").values, like_input([table.raw("c").to_frame()], frame).shape)
"""
    run = subprocess.run([sys.executable, "-c", script, saved("x,y\n1,2\n")], capture_output=True, text=True)
    assert run.stdout == "[ 1 -1  0] [0 1 0] (3, 1)\n", run.stderr


def test_libsvm_for_a_model_has_its_features_and_warns_of_other_numbering(read):
    assert read("1 1:7\n", ["x1", "x2", "y"]).names == ("x1", "x2", "y")
    assert "from 0" in read("1 0:7 1:3\n", ["x1", "x2"], scoring=True).notes[0].message
    assert not read("1 0:7 1:3\n", ["x0", "x1"], scoring=True).notes
