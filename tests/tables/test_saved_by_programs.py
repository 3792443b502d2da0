"""Files as pandas, Spark, archivers and statistical packages save them."""

import bz2
import gzip
import io
import lzma
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import scipy.io
from whole_tables import read_table
from xopen import xopen

import surefit
from surefit.errors import DataError

TEXT = b"x,y\n" + b"".join(b"%d.5,%d\n" % (n, n * n % 97) for n in range(400))


def zipped(**members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def in_zstd(content):
    with xopen(packed := io.BytesIO(), "wb", threads=0, format="zst") as file:
        file.write(content)
    return packed.getvalue()


def with_extras(content):
    return zipped(**{"data/": "", "data/t.csv": content, "README.txt": "Read me", "__MACOSX/._t.csv": "x"})


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, in_zstd, with_extras])
def test_a_packed_table_is_read_whole_or_refused(read, contents, pack):
    assert contents(read(pack(TEXT))) == contents(read(TEXT))
    with pytest.raises(DataError, match=r"table\.csv cannot be unpacked"):
        read(pack(TEXT)[:-40])


def test_the_name_does_not_decide_and_an_archive_holds_one_table(read, saved):
    assert read_table(saved(TEXT, "t.csv.gz")).height == 400
    with pytest.raises(DataError, match=r"'a' and 'b'.*Unpack"):
        read(zipped(a=TEXT, b=TEXT))


@pytest.mark.parametrize("first", ["x^2", "xڀ"])
def test_text_that_starts_like_zlib(read, contents, first):
    assert contents(read(f"{first},y\n1,2\n3,4\n", ["y"])) == {first: [1, 3], "y": [2, 4]}


@pytest.mark.parametrize("expected", [(), ("y",)])
def test_long_quoted_cells_over_several_lines(read, expected):
    memo = "This class includes:\n" + "- growing of maize; rye; oats\n" * 30
    frame = pd.DataFrame({"code": range(20), "memo": memo, "y": 1.5})
    table = read(frame.to_csv(index=False), expected)
    assert (table.names, table.height) == (("code", "memo", "y"), 20)


@pytest.mark.parametrize("first", ["plain", '"said, ""so"""', '5" pipe'])
def test_a_carriage_return_inside_a_cell_ends_no_row(read, contents, first):
    assert contents(read(f"memo,y\n{first},1\nnew\rline,2\nlast,3\n", ["y"]))["y"] == [1, 2, 3]


def test_joined_files_repeat_their_header_and_their_index(read, contents):
    one = pd.DataFrame({"x": [1.5, 2.5, 4], "y": [3, 1, 2]}).to_csv()
    for scoring in (False, True):
        table = read(one + "\ufeff" + one, scoring=scoring)
        assert (contents(table)["x"], table.is_identifier("row")) == ([1.5, 2.5, 4] * 2, True)
    assert "repeat its header" in table.notes[0].message


def test_a_row_of_markers_is_a_row(read, contents):
    assert contents(read("x,z\n1.5,2\nNA,NA\n", ["x"], scoring=True))["x"] == [1.5, None]


@pytest.mark.parametrize("write", ["to_parquet", "to_feather"])
def test_a_pandas_frame_keeps_its_meaning(read, contents, write):
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical(["mid", "low", "high"], ["low", "mid", "high"], ordered=True),
            "side": pd.Categorical(["b", "a", "b"], ["b", "a"]),
            "site": pd.Categorical([30, 2, 10]),
            "month": pd.period_range("1970-01", periods=3, freq="M"),
        },
        index=[7, 7, 3],
    )
    for indexed in (frame, frame.set_axis(pd.Index([7, 9, 3], name="visit"))):
        getattr(indexed, write)(packed := io.BytesIO())
        table, own = read(packed.getvalue()), read_table(frame)
        assert [name for name in table.names if not table.is_identifier(name)] == list(frame)
        assert [table.column(name).type for name in frame] == [own.column(name).type for name in frame]
        assert contents(table).items() >= contents(own).items()


def test_a_named_index_that_repeats_is_a_feature(read):
    frame = pd.DataFrame({"firm": [1, 1, 2, 2], "y": [1.5, 2, 3, 4]}).set_index("firm")
    assert not read(frame.to_parquet()).is_identifier("firm")


@pytest.mark.parametrize("name", ["Temp °C", "año", "µg"])
def test_one_western_accent_is_not_chinese(read, name):
    assert read(f"{name},y\n1,2\n".encode("cp1252"), ["y"]).names == (name, "y")


def test_rare_arrow_types_are_read_or_fail_only_when_used(read):
    columns = {
        "zoned": pa.array([0, 43_200], pa.timestamp("s", "+05:30")),
        "long": pa.array([Decimal("1.25"), None], pa.decimal256(50, 2)),
        "half": pa.array(np.float16([0.5, 2])),
        "pairs": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
    }
    pq.write_table(pa.table(columns), packed := io.BytesIO())
    table = read(packed.getvalue())
    found = [table.column(name).values for name in ("zoned", "long", "half")]
    np.testing.assert_array_equal(found, [[0, 0.5], [1.25, np.nan], [0.5, 2]])
    assert not table.is_identifier("pairs")
    with pytest.raises(DataError, match=r"'pairs'.*exclude="):
        table.column("pairs")


def test_partitions_keep_their_keys(tmp_path):
    random = np.random.default_rng(0)
    level = random.integers(3, size=200)
    frame = pd.DataFrame({"region": np.array(["a/b", "east", "west"])[level], "year": 2020 + np.arange(200) % 4})
    frame["x"] = random.normal(size=200) - 3 * level
    frame["y"] = 2 * frame["x"] + 12 * level + frame["year"] + random.normal(size=200)
    frame.to_parquet(folder := tmp_path / "seed=1" / "sales", partition_cols=["region", "year"])
    (folder / "_SUCCESS").touch()

    def estimates(data):
        return {row["term"]: row["estimate"] for row in surefit.fit(data, "y").to_dict()["coefficients"]}

    for data in (folder, str(folder / "*/*/*.parquet"), str(folder / "*"), sorted(folder.rglob("*.parquet"))):
        assert estimates(data) == pytest.approx(estimates(frame))
    model, one = surefit.fit(folder, "y"), frame.query("region == 'east' and year == 2021")
    found = model.predict(folder / "region=east" / "year=2021")["prediction"]
    np.testing.assert_allclose(found, model.predict(one)["prediction"])
    (folder / "_delta_log").mkdir()
    with pytest.raises(DataError, match="Delta"):
        read_table(folder)


def test_older_stata_sas_and_matlab(tmp_path, contents):
    frame = pd.DataFrame({"x1": [1.5, None], "y": [2.0, 3]})
    frame.to_stata(tmp_path / "a", write_index=False, version=114)
    pyreadstat.write_xport(frame, str(tmp_path / "b"))
    scipy.io.savemat(tmp_path / "c", {"X": frame[["x1"]].values, "y": frame["y"].values}, False, "4")
    for name in "abc":
        assert contents(read_table(tmp_path / name)) == {"x1": [1.5, None], "y": [2, 3]}


def test_libsvm_with_an_exponent_in_its_label(read, contents):
    assert contents(read("3e-05 1:2\n-1.5E+2 1:3\n"))["y"] == [3e-05, -150]
