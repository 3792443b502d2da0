"""What lies between a header and its data or below the table, and choosing the lines to read."""

import csv
import gzip
import io
import json
import re
import struct
import zipfile

import openpyxl
import pytest

import surefit
from surefit.errors import DataError, OptionError
from surefit.tables import ReadOptions, read_parts

X = [round(1.5 + 0.25 * row, 2) for row in range(30)]
Y = [(7 * row) % 23 for row in range(30)]
NUMBERS = "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True))
TOWNS = "".join(f"{('Rome', 'Oslo')[row % 2]},{y}\n" for row, y in enumerate(Y))
WIDE = "".join(f"{('Rome', 'Oslo')[row % 2]},{'abc'[row % 3]},{X[row]},{y}\n" for row, y in enumerate(Y))
GROUPS = "".join(f"g{row % 3},{X[row]},{y}\n" for row, y in enumerate(Y))
TABLES = {"numbers": "x,y\n" + NUMBERS, "towns": "town,y\n" + TOWNS, "wide": "town,kind,x,y\n" + WIDE}
QUALTRICS = '"How far,\nin km?",1\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n'


def as_workbook(text):
    book = openpyxl.Workbook()
    for row in csv.reader(io.StringIO(text)):
        book.active.append([float(cell) if re.fullmatch(r"-?[\d.]+", cell) else cell or None for cell in row])
    book.save(packed := io.BytesIO())
    return packed.getvalue()


def padded(text):
    """The text as a spreadsheet saves it, with every row as long as the longest."""
    rows = list(csv.reader(io.StringIO(text)))
    csv.writer(out := io.StringIO()).writerows(row + [""] * (max(map(len, rows)) - len(row)) for row in rows)
    return out.getvalue()


forms = pytest.mark.parametrize("form", [str, padded, as_workbook])


@forms
@pytest.mark.parametrize(
    ("labels", "count"),
    [
        (QUALTRICS, 2),
        ("Estimate!!Total,Estimate!!Median\n", 1),
        ("Population aged 18 to 24,Median income in 2019\n", 1),
        ("Distance from home,Weight of the load\nkm,kg\n", 2),
        ("mm,mm\n", 1),
        ("mV,counts\n", 1),
        ("mol/l,index\n", 1),
        ("Age,No of children\n", 1),
        ("years,dollars\n", 1),
    ],
)
@pytest.mark.parametrize("expected", [(), ("y",)])
def test_labels_under_the_header_are_left_out(read, contents, form, labels, count, expected):
    table = read(form("x,y\n" + labels + NUMBERS), expected)
    assert contents(table) == {"x": X, "y": Y}
    assert [note.kind for note in table.notes] == ["layout"] * bool(count)
    assert table.where(0) == f"row {count + 2}"


def test_labels_beside_text(read, contents):
    assert contents(read("town,y\nGeographic Area Name,Estimate!!Total\n" + TOWNS))["y"] == Y
    assert contents(read("a,b\n" + QUALTRICS + "yes,red\nno,blue\n", ["a"]))["b"] == ["red", "blue"]


def test_joined_exports_lose_the_labels_of_each(read, contents):
    assert contents(read(("x,y\nEstimate!!Total,Estimate!!Median\n" + NUMBERS) * 2))["y"] == Y * 2


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n<0.5,<0.1\n" + NUMBERS,
        "x,y\n12 kg,5 cm\n" + NUMBERS,
        "x,y\nnot measured yet,not measured yet\n" + NUMBERS,
        "x,y\nrefused,unknown\n" + NUMBERS + "2,unknown\n",
        "town,y\nBern,not measured\n" + TOWNS,
        "x,y\nrefused,absent\n" + NUMBERS,
        "x,y\nRefused,Absent\n" + NUMBERS,
        "x,y\nlost,spilled\n" + NUMBERS,
        "x,y\nND,BDL\n" + NUMBERS,
        "town,kind,x,y\nann@a.com,d,Moved away,Ill\n" + WIDE,
        "q,y\nWho?,Why?\nWhen?,How?\nWhere?,What?\n",
        "town,kind,x,y\nRome,a,refused,unknown\n" + WIDE,
    ],
    ids=lambda text: text[:24],
)
def test_a_first_row_that_may_be_data_stays(read, text):
    table = read(text, ["y"])
    assert (table.height, table.notes) == (text.count("\n") - 1, ())


@forms
@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    "notes",
    [
        "\nNotes\n1) Provisional figures\n2) Revised in the spring\n",
        "\nSpecial value\n:,not available\nAvailable flags:\np,provisional\n",
        "\nSource:,The registry\nLast updated:,2024-01-31\n",
        "\nNotes\nContact,Ann Lee\nUpdated:,2024-01-31\n",
        "\nNotes\nFigures are provisional\nUpdated,2024-01-31\n",
        "\nNotes:\n1,Figures for the north are provisional\n2,The rest are final\n",
        "\nFootnotes:\n" + "".join(f"({number}) Counted in another way\n" for number in range(70)),
        "\n,Figures are rounded to whole numbers\n\nPrepared by:,Ann Lee\n",
    ],
    ids=lambda notes: notes[1:12],
)
def test_notes_below_the_table_are_left_out(read, contents, form, table, notes):
    found = read(form(TABLES[table] + notes), ["y"])
    assert contents(found) == contents(read(TABLES[table]))
    assert [note.kind for note in found.notes] == ["dropped_rows"]


@pytest.mark.parametrize(
    "text",
    [
        TABLES["numbers"] + "\n5,oops\n",
        TABLES["numbers"] + "\n12OO,5\n",
        TABLES["numbers"] + "\nunknown,5\n",
        TABLES["towns"] + "\nRome,withheld\nOslo,withheld\n",
        TABLES["towns"] + "\nBern,\nGraz,NA\n",
        TABLES["towns"] + "\nRome,unknown\nRome,4\nRome,5\n",
        TABLES["wide"] + "\nBern,d,3,oops\n",
        TABLES["wide"] + "\n" + WIDE,
        TABLES["towns"] + "\nMax,4\nAnn,5\nLee,6\n",
        TABLES["towns"] + "Linz,3500\n\nBern,2010\nBern,4\nBern,5\n",
        "g,x,y\n" + "a,1990,1995\n" * 9 + "\n" + "b,2020,2021\n" * 9,
        "g,y\n" + "a,2024-01-30\n" * 9 + "\nb,2024-01-31\n",
        (TABLES["towns"] + "Bern,unknown\nGraz,4\nLinz,5\n").replace("\n", "\n\n"),
    ],
    ids=lambda text: text[-16:],
)
def test_rows_after_a_gap_that_may_be_data_stay(read, text):
    assert read(text, ["y"]).height == len(text.split()) - 1


@forms
@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize(
    "second",
    [
        "\nAnnual figures\n{header}\n{rows}",
        "Annual figures\n{header}\n{rows}",
        "\nyear,total\n2019,5\n2020,7\n",
        "\n\nTable 2\nBy region\n\nregion,low,high,mean,count,share\n" + "North,1,5,3,20,0.5\n" * 90,
        "\nTable 2\nregion,2019,2020,2021\nNorth,1,5,3\nSouth,2,6,4\n",
    ],
    ids=["titled", "no gap", "other names", "larger", "years"],
)
def test_a_second_table_is_refused_with_the_lines_of_each(read, contents, form, table, second):
    header, rows = TABLES[table].split("\n", 1)
    saved = form(TABLES[table] + second.format(header=header, rows=rows))
    with pytest.raises(DataError, match=r"second table.* lines='1:31' reads") as raised:
        read(saved, ["y"])
    assert contents(read(saved, ["y"], lines="1:31")) == contents(read(TABLES[table]))
    rest = read(saved, lines=re.findall(r"lines='(\d+:)'", str(raised.value))[0], header=True)
    assert rest.height in (2, 30, 90)


@forms
@pytest.mark.parametrize(
    "second",
    [
        "\nregion,2020,2021\n{rows}",
        "\nregion,2010,2020\n{rows}",
        "\nTable 2\nregion,2010,2020\n{rows}",
        "\nregion,2020\nNorth,1\nSouth,2\n",
        "\nMean,0.1,0.1\nSD,1.0,1.0\nN,30,30\n",
        "\nMin,-2.1,-2.2\nMax,2.0,2.4\nCount,30,30\n",
        "\nSummary\nAverage,5,11\nStDev,2,7\n",
        "g,y,x\n{rows}",
        "\ny,g,x\n1,a,2\n",
        "g,y,x\n{rows}g,y,x\n{rows}",
    ],
)
def test_years_statistics_and_reordered_names_start_a_second_table(read, form, second):
    with pytest.raises(DataError, match=r"second table.* lines='1:31' reads"):
        read(form("g,x,y\n" + GROUPS + second.format(rows=GROUPS)), ["y"])


@pytest.mark.parametrize("header", ["\nregion,2010,2020\n", "g,y,x\n"])
@pytest.mark.parametrize("rows", range(146, 152))
def test_a_second_table_is_found_wherever_a_streamed_file_is_cut(saved, monkeypatch, header, rows):
    monkeypatch.setenv("SUREFIT_STREAM_MB", "0.002")
    with pytest.raises(DataError, match="lines='1:601' reads"):
        read_parts(saved("g,x,y\n" + GROUPS * 20 + header + "a,1.5,2\n" * rows), expected=["y"])


@forms
@pytest.mark.parametrize("first", ["b,,refused,absent", "b,,Moved away,Too ill"])
def test_a_first_row_with_words_in_unused_columns_is_predicted(saved, form, first):
    model = surefit.fit(saved("g,x,y\n" + GROUPS), "y")
    assert len(model.predict(saved(form(f"g,x,z,w\n{first}\n" + "g1,1,2,3\n" * 5)))) == 6


def test_a_last_row_with_a_word_for_a_number_is_not_taken_for_a_note(saved):
    model = surefit.fit(saved("g,x,y\n" + GROUPS), "y")
    with pytest.raises(DataError, match="'unknown' in row 8"):
        model.predict(saved("g,x,z\n" + "g1,1,2\n" * 5 + "\ng9,unknown,\n"))


@forms
def test_questions_over_answers_in_words_are_left_out(read, form):
    assert read(form("Q1,Q2\nWhat is your gender?,Do you smoke?\n" + "M,Yes\nF,No\n" * 9), ["Q2"]).height == 18


def test_notes_give_rows_and_no_cells(saved):
    text = f"Exported by zq1@a.com\n\ng,x,y\nzq2,(zq3),(m)\n{GROUPS}zq4 total,1,2\n\nContact zq5@a.com for more\n"
    with pytest.warns(surefit.FitWarning, match="footnotes"):
        found = json.dumps(surefit.fit(saved(text), "y", exclude="g").to_dict())
    assert not re.search(r"zq\d", found)
    assert all(place in found for place in ("from row 1.", "from row 4.", "Row 35 of", "from row 37."))


@pytest.mark.parametrize(("encoding", "name"), [("cp1252", "Müller"), ("gbk", "欧阳小明")])
def test_the_encoding_note_goes_with_its_columns_and_shows_no_word(saved, encoding, name):
    path = saved(("g,x,y\n" + GROUPS.replace("g1", name)).encode(encoding))
    used, unused = (surefit.fit(path, "y", exclude=column).to_dict()["notes"] for column in "xg")
    (message,) = (note["message"] for note in used if note["kind"] == "encoding")
    assert name[:2] not in message and not message.isascii()
    assert "encoding" not in [note["kind"] for note in unused]


def test_the_range_counts_line_ends_within_cells(read):
    text = "x,y\n" + QUALTRICS + NUMBERS + '"1\n",2\nSource: our own\n\nAnnual figures\nx,y\n' + NUMBERS
    with pytest.raises(DataError, match=r"lines='1:37' .* lines='39:'"):
        read(text, ["y"])
    assert (read(text, lines="1:37").height, read(text, lines="39:").height) == (31, 30)


@pytest.mark.parametrize(
    "form", [str, as_workbook, lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode())]
)
@pytest.mark.parametrize("lines", ["152:182", (152, 182), "152:", (152, None), "150:9999"])
def test_chosen_lines_keep_their_numbers(read, contents, form, lines):
    table = read(form("a,b\n" + "1,2\n" * 148 + "\n\n" + TABLES["numbers"]), lines=lines)
    assert contents(table) == {"x": X, "y": Y}
    assert table.where(0) == "row 153"


def test_chosen_lines_of_json(read):
    table = read("".join(json.dumps({"x": x}) + "\n" for x in X), lines="3:4")
    assert (table.column("x").values.tolist(), table.where(0)) == (X[2:4], "row 3")


@pytest.mark.parametrize("first", ["```json", "// exported today", "# two rows"])
def test_a_line_above_json_is_named(read, first):
    with pytest.raises(DataError, match=r"Line 1 .* not valid JSON"):
        read(first + '\n{"x": 1, "y": 2}\n{"x": 3, "y": 4}\n')


@pytest.mark.parametrize("lines", ["5", 5, "0:4", "9:3", "a:b", "1:2:3", (1,), range(1, 5)])
def test_a_bad_range_is_refused(lines):
    with pytest.raises(OptionError, match="first and the last line"):
        ReadOptions(lines=lines)


@forms
def test_a_range_past_the_end_is_refused(read, form):
    with pytest.raises(DataError, match="lines="):
        read(form(TABLES["numbers"]), lines="500:")


def test_lines_mean_nothing_for_a_frame():
    assert read_parts({"x": X}, ReadOptions(lines="1:5")).notes[0].kind == "unused_option"


@pytest.mark.parametrize("form", [str, padded])
@pytest.mark.parametrize("rows", [3, *range(145, 152), 400])
def test_a_streamed_file_is_read_the_same(saved, monkeypatch, form, rows):
    first = "Survey\n\nx,y\n" + QUALTRICS + NUMBERS * 20
    second = "".join(f"{row}.5,{row % 7}\n" for row in range(rows))
    path = saved(form(first + "\nAnnual figures\nx,y\n" + second))

    def outcome():
        with pytest.raises(DataError, match=r"lines='1:606' .* lines='608:'"):
            read_parts(path, expected=["y"])
        parts = read_parts(path, ReadOptions(lines="3:606"), expected=["y"])
        assert read_parts(path, ReadOptions(lines="608:"), expected=["y"]).rows_read == rows
        return parts.rows_read, parts.notes, parts.top.where(0), len(parts.tables)

    *whole, _ = outcome()
    monkeypatch.setenv("SUREFIT_STREAM_MB", "0.002")
    *streamed, count = outcome()
    assert streamed == whole and count > 2


def test_fit_takes_lines(saved):
    path = saved(TABLES["numbers"] + "\nAnnual figures\nx,y\n9,-40\n7,-31\n")
    expected = surefit.fit({"x": X, "y": Y}, "y").to_dict()["coefficients"]
    assert surefit.fit(path, "y", lines=(1, 31)).to_dict()["coefficients"] == expected


@pytest.mark.parametrize("end", ["", "\n"])
@pytest.mark.parametrize(("encoding", "town"), [("cp1250", "Plzeň Baťa"), ("mac_roman", "Genève Besançon")])
def test_an_old_code_page_is_not_taken_for_utf16(read, contents, encoding, town, end):
    saved = (TABLES["towns"].replace("Rome", town) + end).encode(encoding)
    with pytest.raises(DataError, match=r"Cannot tell the encoding .* encoding="):
        read(saved)
    assert contents(read(saved, encoding=encoding))["town"][0] == town


def test_a_deflate64_archive_is_not_called_damaged(read):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("table.csv", TABLES["numbers"])
    data = bytearray(packed.getvalue())
    for place in (8, data.index(b"PK\x01\x02") + 10):
        struct.pack_into("<H", data, place, 9)
    with pytest.raises(DataError, match=r"packed with Deflate64.* Unpack it first"):
        read(bytes(data))
