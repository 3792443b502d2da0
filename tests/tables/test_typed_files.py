"""Files that carry their own types: Stata, SPSS, SAS, ARFF, Parquet and Arrow."""

import uuid
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from whole_tables import read_table

import surefit
from surefit.errors import DataError
from surefit.tables import ColumnType, ReadOptions, Wanted, read_parts, reading, streaming
from surefit.tables.series import series_of

DAY = date(2021, 7, 1)
MOMENT = datetime(2021, 7, 1, 9, 30, 15)
DAYS = (DAY - date(1960, 1, 1)).days
SECONDS = (MOMENT - datetime(1960, 1, 1)).total_seconds()
SPSS_SECONDS = (MOMENT - datetime(1582, 10, 14)).total_seconds()
LONG = timedelta(hours=97)


@pytest.fixture
def write(tmp_path):
    """Saves columns in the format of the name's suffix."""

    def save(name, columns, labels=None, **keywords):
        keywords |= {"variable_value_labels": labels} if labels else {}
        writer = getattr(pyreadstat, "write_" + name.split(".")[1].replace("xpt", "xport"))
        writer(pd.DataFrame(columns), str(tmp_path / name), **keywords)
        return tmp_path / name

    return save


@pytest.fixture(params=["in memory", "streamed"])
def levels_of(request, monkeypatch):
    """A column's levels, its values and the table's notes."""
    if request.param == "streamed":
        monkeypatch.setattr(reading, "is_held", lambda size: False)
        monkeypatch.setattr(streaming, "part_bytes", lambda: 1200)

    def read(data, name):
        table = read_parts(data)
        assert table.tables.streamed == (request.param == "streamed")
        (reader,) = table.readers([Wanted(name)])
        values, levels = np.concatenate(table.tables.each(lambda part: reader.read(part).values)), reader.type.levels
        cells = [levels[v] if levels and v >= 0 else None if levels or v != v else v for v in values.tolist()]
        return levels, cells, " ".join(note.message for note in table.notes)

    return read


def formats(suffix, names, number, expected):
    return [pytest.param(suffix, name, number, expected, id=f"{suffix} {name}") for name in names.split()]


@pytest.mark.parametrize(
    ("suffix", "form", "number", "expected"),
    [
        *formats("dta", "%td %d %-td %tdDD/NN/CCYY %dD_m_Y %tdMon_dd,_CCYY", DAYS, DAY),
        *formats("dta", "%tc %tC %tcCCYY-NN-DD_HH:MM:SS %tcDDmonCCYY", 1000 * SECONDS, MOMENT),
        *formats("dta", "%tm %tmCCYY!mNN", 61 * 12 + 6, DAY),
        *formats("dta", "%tm", -1, date(1959, 12, 1)),
        *formats("dta", "%tq %-tq", 61 * 4 + 2, DAY),
        *formats("dta", "%th", 61 * 2 + 1, DAY),
        *formats("dta", "%tw", 61 * 52 + 51, date(2021, 12, 24)),
        *formats("dta", "%ty %tg %9.0g %tbbank", 2021, 2021),
        *formats("dta", "%tcHH:MM %tcHH:MM:SS.sss %tchh:MM_am", 97 * 3_600_000, LONG),
        *formats("dta", "%tcHH:MM:SS", 1000 * SECONDS, MOMENT.time()),
        *formats("sav", "DATE11 ADATE10 EDATE10 JDATE7 SDATE10 QYR8 MOYR8 WKYR10", SPSS_SECONDS, DAY),
        *formats("sav", "DATETIME20 DATETIME23.2 YMDHMS19", SPSS_SECONDS, MOMENT),
        *formats("sav", "TIME8 TIME11.2 DTIME12 MTIME8", 97 * 3600, LONG),
        *formats("sav", "TIME8", -90, timedelta(seconds=-90)),
        *formats("sav", "TIME5", 9.5 * 3600, time(9, 30)),
        *formats("sav", "MONTH3 WKDAY3 F8.2", 7, 7),
        *formats("xpt", "DATE9. date9. MONYY7. YYQ6. YYMMDDN8. WORDDATE18. E8601DA10. JULIAN7. YEAR4.", DAYS, DAY),
        *formats("xpt", "NLDATE20. EURDFDE9. YYMON7. MMYYS7. WEEKDATX29. DDMMYY10.", DAYS, DAY),
        *formats("xpt", "DATETIME22.3 DTDATE9. E8601DN10. E8601DZ20. B8601DT15. NLDATM30.", SECONDS, MOMENT),
        *formats("xpt", "TIME8. HHMM5. HOUR4.1 MMSS8. E8601TM8.", 97 * 3600, LONG),
        *formats("xpt", "TOD8. TIMEAMPM11.", SECONDS, MOMENT.time()),
        *formats("xpt", "BEST12. DOLLAR8.2 DAYS8. TIMEPT8. YEARFMT4.", 7, 7),
    ],
)
def test_dates_and_durations_go_by_their_format(write, suffix, form, number, expected):
    path = write(f"a.{suffix}", {"t": [float(number), None], "y": [1.0, 2.0]}, variable_format={"t": form})
    assert read_table(path).raw("t").to_list() == [expected, None]


def test_durations_join_whether_or_not_they_pass_a_day(write, contents):
    paths = [write(f"{h}.sav", {"t": [h * 3600.0]}, variable_format={"t": "TIME8"}) for h in (6, 36)]
    assert contents(read_table(paths)) == {"t": [0.25, 1.5]}


def test_an_impossible_date_matters_only_if_it_is_used(write):
    columns = {"t": [1.0, 99999999], "y": [1, 2]}
    table = read_table(write("a.dta", columns, variable_format={"t": "%td"}))
    assert table.column("y").values.tolist() == [1, 2]
    with pytest.raises(DataError, match="has 99999999, which is no %td date"):
        table.column("t")
    path = write("b.dta", columns, {"t": {99999999: "Unknown"}}, variable_format={"t": "%td"})
    assert read_table(path).raw("t").to_list() == [date(1960, 1, 2), None]


def test_a_model_that_took_months_as_counts_still_does(write):
    columns = {"t": [600.0, 601, 602, 603, 604, 605], "y": [1.1, 2, 3.2, 3.9, 5, 6.1]}
    path = write("a.dta", columns, variable_format={"t": "%tm"})
    model = surefit.fit(columns, target="y")
    assert model.predict(path)["prediction"].to_list() == model.predict(columns)["prediction"].to_list()
    assert read_table(path, trained=[ColumnType("t", "category", ("600", "601"))]).raw("t")[0] == 600
    assert read_table(path, trained=[ColumnType("t", "category", ("2010-01-01",))]).raw("t")[0] == date(2010, 1, 1)
    assert surefit.fit(path, target="y").predict(path)["prediction"].to_list() == pytest.approx(columns["y"], abs=0.2)


@pytest.mark.parametrize("name", ["a.dta", "a.sav"])
def test_value_labels_are_levels(write, contents, name):
    columns = {"size": [2, 1, None], "age": [30, 90, 41], "town": ["Köln", "", "Ulm"]}
    labels = {"size": {1: "small", 2: "large", 3: "huge"}, "age": {90: "90 or over"}}
    table = read_table(write(name, columns, labels))
    assert contents(table) == {"size": ["large", "small", None], "age": [30, 90, 41], "town": ["Köln", None, "Ulm"]}
    assert table.column("size").type.levels == ("small", "large")
    assert "90 is '90 or over'" in table.notes[0].message
    assert contents(read_table(write(name, columns, labels), as_text=["age"]))["age"] == ["30", "90 or over", "41"]
    assert contents(
        read_table(write(name, {"age": [90]}, {"age": labels["age"]}), trained=[ColumnType("age", "number")])
    ) == {"age": [90]}


def test_labels_of_text_codes(write, contents):
    path = write("a.sav", {"sex": ["m", "f", "", "u"]}, {"sex": {"m": "Male", "f": "Female", "u": "Unknown"}})
    assert contents(read_table(path)) == {"sex": ["Male", "Female", None, "Unknown"]}


def test_codes_tell_levels_apart(write, contents):
    labels = {1: "Never", 2: "-", 3: "-", 4: " ", 5: "Other", 6: "other.", 7: "4", 8: "NA"}
    path = write("a.sav", {"q": list(labels)}, {"q": labels})
    levels = ["Never", "- (code 2)", "- (code 3)", "4 (code 4)", "Other (code 5)", "other. (code 6)", "4 (code 7)"]
    assert contents(read_table(path)) == {"q": [*levels, "NA"]}


def test_a_model_keeps_its_own_names_for_codes(write):
    path = write("a.dta", {"q": [1, 2, 3, 4]}, {"q": {1: "Car", 2: "Other", 3: "Other", 4: "-", 5: "-"}})
    merged = ColumnType("q", "category", ("Car", "Other"))
    assert read_table(path, trained=[merged]).column(merged.name, trained=merged).values.tolist() == [0, 1, 1, -1]
    path = write("b.dta", {"q": [2]}, {"q": {2: "Other"}})
    apart = ColumnType("q", "category", ("Car", "Other (code 2)", "Other (code 3)"))
    assert read_table(path, trained=[apart]).column(apart.name, trained=apart).values.tolist() == [1]


@pytest.mark.parametrize(
    ("first", "second", "levels", "cells", "said"),
    [
        ({1: "Man", 2: "Lady"}, {1: "Male", 2: "Lady"}, ("Man", "Lady"), ["Man", "Lady"] * 2, "'Male' in"),
        ({1: "Man", 2: "Lady"}, {1: "Lady", 2: "Man"}, ("Man", "Lady"), ["Man", "Lady", "Lady", "Man"], "another code"),
        ({1: "Man", 2: "Lady"}, {}, ("Man", "Lady"), ["Man", "Lady"] * 2, ""),
        ({1: "Man"}, {1: "MAN", 2: "Lady"}, ("Man", "Lady"), ["Man", "Lady"] * 2, ""),
        ({2: "Refused"}, {}, (), [1, None] * 2, "2 is 'Refused'"),
        ({2: "2 or more"}, {2: "Refused"}, (), [1, 2, 1, None], "2 is 'Refused'"),
    ],
)
def test_files_that_disagree_on_labels(write, levels_of, first, second, levels, cells, said):
    paths = [write("a.dta", {"q": [1, 2]}, {"q": first}), write("b.sav", {"q": [1, 2]}, second and {"q": second})]
    *found, notes = levels_of(paths, "q")
    assert found == [levels, cells]
    assert said in notes if said else not notes


def test_a_number_stays_one_in_a_file_that_holds_only_its_labelled_values(write, levels_of):
    labels = {"kids": {0: "None", 9: "Refused"}}
    paths = [write("a.dta", {"kids": [0, 9]}, labels), write("b.dta", {"kids": [0, 3]}, labels)]
    assert levels_of(paths, "kids")[:2] == ((), [0, None, 0, 3])


@pytest.mark.parametrize(
    ("label", "missing"),
    [
        *((label, True) for label in ("Missing", "-9. Refused", "[99] Don’t know", "Age unknown", "N/A", "DK/NA")),
        *((label, True) for label in ("Not applicable", "NIU (not in universe)", "Weiß nicht", "不知道")),
        *((label, False) for label in ("99 or more", "None missing", "No missing teeth", "Never refused", "National")),
    ],
)
def test_a_number_labelled_as_no_answer_is_missing(write, label, missing):
    path = write("a.dta", {"age": [30, 99, 41]}, {"age": {99: label}})
    table = read_table(path)
    assert table.raw("age").to_list() == [30, None if missing else 99, 41]
    assert [note.kind for note in table.notes] == ["missing_code" if missing else "level"]
    assert read_table(path, ReadOptions(na="none")).raw("age").to_list() == [30, 99, 41]
    assert read_table(path, trained=[ColumnType("age", "number")]).raw("age").null_count() == missing


def test_a_refusal_is_a_level_of_a_category(write, contents):
    path = write("a.dta", {"q": [1, 9]}, {"q": {1: "Agree", 9: "Refused"}})
    assert contents(read_table(path)) == {"q": ["Agree", "Refused"]}


@pytest.mark.parametrize(
    ("codes", "asked", "positive"),
    [((0, 1), {}, "Married"), ((0, 1), {"positive": "Single"}, "Single"), ((1, 2), {}, "Single")],
)
def test_the_label_of_one_is_positive_beside_that_of_zero(write, codes, asked, positive):
    columns = {"x": np.arange(30.0) % 7, "y": [codes[row % 3 > 0] for row in range(30)]}
    path = write("a.dta", columns, {"y": dict(zip(codes, ["Single", "Married"], strict=True))})
    assert surefit.fit(path, target="y", **asked).to_dict()["positive"] == positive


def with_bytes(path, replacements):
    data = path.read_bytes()
    for old, new in replacements.items():
        assert old in data and len(old) == len(new)
        data = data.replace(old, new)
    path.write_bytes(data)
    return path


FILES = [("a.dta", {"version": 12}), ("a.dta", {"version": 15}), ("a.sav", {}), ("a.xpt", {})]


@pytest.mark.parametrize(("name", "keywords"), FILES)
@pytest.mark.parametrize(("encoding", "word"), [("gbk", "农村"), ("mac_roman", "Köln"), ("cp1251", "село")])
def test_an_encoding_is_passed_on(write, contents, name, keywords, encoding, word):
    labels = None if name == "a.xpt" else {"q": {1: "QQQQ"}}
    path = with_bytes(write(name, {"town": ["QQQQ"], "q": [1]}, labels, **keywords), {b"QQQQ": word.encode(encoding)})
    table = read_parts(path, ReadOptions(encoding=encoding))
    assert (contents(table.top), table.notes) == ({"town": [word], "q": [word if labels else 1]}, ())


@pytest.mark.parametrize(("name", "keywords"), FILES[1:])
def test_a_stray_byte_spoils_nothing_else(write, contents, name, keywords):
    path = write(name, {"town": ["Köln", "QQQQ", "ZZZZ"]}, column_labels=["WWWW"], **keywords)
    table = read_table(with_bytes(path, {b"QQQQ": b"Ol\xe9!", b"ZZZZ": b"Ol\x81!", b"WWWW": b"\x92s x"}))
    assert contents(table) == {"town": ["Köln", "Olé!", "Ol\x81!"]}
    assert [(note.kind, "Ol" in note.message) for note in table.notes] == [("encoding", False)]


@pytest.mark.parametrize(
    ("name", "keywords"), [*FILES, ("a.xpt", {"file_format_version": 5}), ("a.sav", {"row_compress": True})]
)
@pytest.mark.parametrize("lost", [37, 160, 480 + 24])
def test_a_file_that_is_cut_short_is_refused(write, name, keywords, lost):
    path = write(name, {column: np.arange(100) / 7 for column in "abc"}, **keywords)
    assert read_table(path).height == 100
    path.write_bytes(path.read_bytes()[: -lost - 80 * (name == "a.dta")])
    with pytest.raises(DataError, match="Save or copy it again"):
        read_table(path)


def test_a_transport_file_of_two_data_sets_is_refused(write):
    path = write("a.xpt", {"x": [1.0, 2.0]}, file_format_version=5)
    path.write_bytes(path.read_bytes() + path.read_bytes()[240:])
    with pytest.raises(DataError, match="several data sets"):
        read_table(path)


HEAD = "% remark\n@RELATION r\n@attribute 'in cm' real\n@attribute g {low,'très high'}\n"


def test_arff(read, contents):
    dated = "@attribute name string\n@attribute day date 'yyyy-MM-dd'\n@data\n"
    table = read(HEAD + dated + "1.5,'très high','Doe, O\\'J 5%',1970-01-03\n?,low,\"x\",?\n")
    expected = {"in cm": [1.5, None], "g": ["très high", "low"], "name": ["Doe, O'J 5%", "x"], "day": [2, None]}
    assert (contents(table), table.column("g").type.levels) == (expected, ("low", "très high"))
    sparse = read(HEAD + "@data\n{0 2}\n{1 'très high'}\n{}\n{ 0 ?, 1 low }")
    assert contents(sparse) == {"in cm": [2, 0, 0, None], "g": ["low", "très high", "low", "low"]}


@pytest.mark.parametrize(
    "kinds", ["x integer|g {a,b}", "\tx\tINTEGER [0,9]|g{ a , b } % two", "x real[-1.5, 2]|'g'\t{a, b}"]
)
@pytest.mark.parametrize("rows", ["1.75,b\n?,a", "1.75\tb\r\n\r\n% no row\r\n? a % remark", " 1.75 , 'b',\n,a\n"])
def test_arff_as_people_type_it(read, contents, kinds, rows):
    head = "".join(f"@attribute {kind}\n" for kind in kinds.split("|"))
    assert contents(read(f"@relation r\n{head}@data\n{rows}")) == {"x": [1.75, None], "g": ["b", "a"]}


def test_arff_keeps_every_digit_of_a_long_integer(read):
    assert read("@relation r\n@attribute id integer\n@data\n9007199254740993\n").raw("id")[0] == 2**53 + 1


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("@data\n1,low\n1,other", "Line 7 .* 'other' is no declared level of 'g'"),
        ("@data\n1O,low", "Line 6 .* '1O' is no number of 'in cm'"),
        ("@data\n1,5,low", "3 values for 2 attributes"),
        ("@data\n1", "1 values for 2 attributes"),
        ("@data\n{2 1}", "a place below 2"),
        ("@data\n{0 1, 1", "a place below 2"),
        ("@data\n1,low,{5}", "weight"),
        ("@attribute bag relational\n@data\n", "Line 5 .* numeric, nominal, string or date"),
        ("@data\n", "no rows"),
    ],
)
def test_faulty_arff(read, rest, message):
    with pytest.raises(DataError, match=message):
        read(HEAD + rest)


def save_arrow(path, table, rows):
    if path.suffix == ".parquet":
        return pq.write_table(table, path, row_group_size=rows)
    with pa.ipc.new_file(path, table.schema) as file:
        return file.write_table(table, rows)


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
@pytest.mark.parametrize("kind", [pa.binary(16), *([pa.uuid()] if hasattr(pa, "uuid") else [])], ids=str)
def test_a_uuid_is_its_usual_text(tmp_path, levels_of, name, kind):
    ids = [uuid.UUID(int=7**45 + row) for row in range(200)]
    column = pa.array([each.bytes for each in ids] + [None], pa.binary(16)).cast(kind)
    save_arrow(tmp_path / name, pa.table({"id": column}), 70)
    assert levels_of(tmp_path / name, "id")[1] == [*map(str, ids), None]
    if kind != pa.binary(16) and hasattr((held := pl.from_arrow(column)).dtype, "ext_name"):
        assert read_table({"id": held}).column("id").type.levels[0] == str(ids[0])


@pytest.mark.parametrize("ordered", [False, True])
def test_row_groups_with_their_own_categories(tmp_path, levels_of, ordered):
    groups = [[f"{letter}{n}" for n in range(100, 0, -1)] + [None] for letter in "cab"] + [[None] * 3]
    tables = [
        pa.Table.from_pandas(pd.DataFrame({"g": pd.Categorical(own, list(filter(None, own)), ordered)}))
        for own in groups[:3]
    ]
    tables.append(pa.table({"g": pa.nulls(3, tables[0].schema.types[0])}, tables[0].schema))
    with pq.ParquetWriter(tmp_path / "a.parquet", tables[0].schema) as file:
        for table in tables:
            file.write_table(table)
    cells = [cell for own in groups for cell in own]
    assert levels_of(tmp_path / "a.parquet", "g")[:2] == (tuple(sorted(filter(None, cells))), cells)
    assert series_of(pa.concat_tables(tables)["g"]).to_list() == cells


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_row_groups_that_each_hold_some_levels_keep_their_order(tmp_path, levels_of, library):
    order, cells = ["low", "mid", "high"], ["high"] * 200 + ["low"] * 200 + [None] * 200 + ["mid"] * 200
    if library == "pandas":
        pd.DataFrame({"g": pd.Categorical(cells, order, True)}).to_parquet(tmp_path / "a.parquet", row_group_size=200)
    else:
        pl.DataFrame({"g": cells}, {"g": pl.Enum(order)}).write_parquet(tmp_path / "a.parquet", row_group_size=200)
    assert levels_of(tmp_path / "a.parquet", "g")[:2] == (tuple(order), cells)


def test_durations_as_levels_are_the_same_in_predicting(write):
    path = write("a.sav", {"t": [43200.0, 129600] * 5, "y": [1, 3] * 4 + [2, 4]}, variable_format={"t": "TIME8"})
    predicted = surefit.fit(path, target="y", categorical=["t"]).predict(path)["prediction"]
    assert predicted.to_list() == pytest.approx([1.2, 3.2] * 5)


def test_a_model_of_hours_predicts_for_longer_durations(write):
    columns, form = {"t": [3600.0 * hours for hours in range(8)], "y": range(8)}, {"t": "TIME8"}
    model = surefit.fit(write("a.sav", columns, variable_format=form), target="y")
    predicted = model.predict(write("b.sav", {"t": [97 * 3600.0]}, variable_format=form))
    assert predicted["prediction"].to_list() == pytest.approx([97])
