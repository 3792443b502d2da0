"""Finding the table in a text file."""

import re

import pytest

from surefit.errors import DataError
from surefit.tables import ColumnType
from surefit.tables.files import limits

BODY = "1.5,10\n2.5,30\n4,20\n"
CLEAN = {"x": [1.5, 2.5, 4], "y": [10, 30, 20]}


@pytest.mark.parametrize("expected", [(), ("y",)])
@pytest.mark.parametrize(
    "text",
    [
        "Sales\n\nx,y\n" + BODY,
        "Sales,\n2024,\n,\nx,y\n" + BODY,
        "Report,Sales\nExported,2024-01-31\n\nx,y\n" + BODY,
        "Size,Size\nx,y\n" + BODY,
        "x,y\n(m),(kg)\n" + BODY,
        "x,y\n-,$\n" + BODY,
        "# x,y\n" + BODY,
        "x,y\n1.5,10\n\n  \n,\n2.5,30\n4,20\n,\n\n",
        "x,y,\n1.5,10,\n2.5,30,\n4,20,\n",
        "x,y\n1.5,10,\n2.5,30,\n4,20,\n",
        "x,y\n1.5,10\n2.5,30,,\n4,20",
        ",,\n,x,y\n,1.5,10\n,2.5,30\n,4,20\n",
        '"x", "y"\n"1.5", "10"\n"2.5", "30"\n"4", "20"\n',
        "x,y\n" + BODY + "\nSource: registry, second edition, 2024\n",
        "x,y\n" + BODY + "Provisional figures,\n",
        "x,y\n" + BODY + "Total,60\n",
        "sep=;\nx;y\n1,5;10\n2,5;30\n4;20\n",
        "x     y\n1,5   10\n2,5   30\n4     20\n".replace(",", "."),
        "```\n| x | y |\n|---|---|\n| 1.5 | 10 |\n| 2.5 | 30 |\n| 4 | 20 |\n```\n",
        ("x,y\n" + BODY).replace("\n", "\r"),
    ],
)
def test_the_table_is_found(read, contents, text, expected):
    assert contents(read(text, expected)) == CLEAN


def test_a_file_without_a_header_has_numbered_columns(read, contents):
    assert contents(read(BODY)) == {"c1": CLEAN["x"], "c2": CLEAN["y"]}
    assert contents(read("a,1\nb,2\n")) == {"c1": ["a", "b"], "c2": [1, 2]}
    assert contents(read("a,u\nb,v\n", ["c2"])) == {"c1": ["a", "b"], "c2": ["u", "v"]}
    assert contents(read("1,5;2,5\n3,5;4\n7;1,25\n")) == {"c1": [1.5, 3.5, 7], "c2": [2.5, 4, 1.25]}


def test_names_can_be_numbers(read):
    text = "town,2019,2020\na,1,2\nb,3,5\n"
    assert read(text, ["2020"]).names == read(text, header=True).names == ("town", "2019", "2020")
    assert read("0,1\n0.5,1.5\n2.5,0.5\n").names == ("0", "1")
    assert read("0,1\n2,5\n3,4\n").height == 3
    assert read("a,b\nc,d\n", header=False).height == 2


@pytest.mark.parametrize("text", [",x,y\n0,1.5,10\n1,2.5,30\n2,4,20\n", '"x" "y"\n"1" 1.5 10\n"2" 2.5 30\n"3" 4 20\n'])
def test_row_names_are_an_identifier(read, contents, text):
    table = read(text)
    assert [table.is_identifier(name) for name in table.names] == [True, False, False]
    assert table.names == ("row", "x", "y")
    assert contents(table)["x"] == CLEAN["x"]


def test_aligned_text(read, contents):
    assert contents(read("city       y\nNew York   1\nRome       2\n"))["city"] == ["New York", "Rome"]
    assert contents(read("x    y\n1,5  2,5\n3,5  4\n", ["y"])) == {"x": [1.5, 3.5], "y": [2.5, 4]}
    with pytest.raises(DataError, match=r"Row 3 .* too few cells"):
        read("a  b  c\n1  2  3\n4     6\n7  8  9\n")


def test_one_column_keeps_its_commas_and_spaces(read, contents):
    assert contents(read("x\n1,5\n2,5\n", ["x"])) == {"x": [1.5, 2.5]}
    assert contents(read("home town\nNew York\n", ["home town"])) == {"home town": ["New York"]}


@pytest.mark.parametrize("last", ["Total,10,26", "合计,10,26", ",10,26", "Mean,2.5,6.5", "Sum,10,26\nMean,2.5,6.5"])
def test_totals_are_left_out_and_counted(read, last):
    table = read(f"g,x,y\na,1,5\nb,2,8\na,3,6\nb,4,7\n{last}\n")
    assert (table.height, table.rows_read) == (4, 5 + last.count("\n"))
    assert {note.kind for note in table.notes} == {"dropped_rows"}


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1,2\n2,4\n3,6\n",
        "grade,year,y\nGood,2007,5\nPoor,2009,1\nGood,2008,7\nAverage,2008,3\n",
        "town,x\nRome,1\nParis,2\nNew York,\n",
        "x,y\n0,0\n0,0\n1,0\n0,1\n1,1\n",
    ],
)
def test_an_ordinary_last_row_stays(read, text):
    table = read(text)
    assert (table.height, table.notes) == (text.count("\n") - 1, ())


def test_a_total_that_does_not_add_up_stays_with_a_note(read):
    table = read("firm,y\nShell,4\nBP,5\nTotal,3\n")
    assert table.height == 3
    assert re.match("Row 4 .* is called a total", table.notes[0].message)


def test_scoring_keeps_empty_rows_inside_the_table(read, contents):
    assert contents(read("x,z\n,\n1,2\n,\n3,4\n\n", scoring=True))["x"] == [None, 1, None, 3]
    assert contents(read("x\n1\n\n3\n", ["x"], scoring=True))["x"] == [1, None, 3]


def test_rows_are_numbered_as_in_the_file(read):
    assert read("Title\n\nx,y\n1,2\n\n3,4\n").where(1) == "row 6"


def test_a_quote_inside_a_cell_is_text(read, contents):
    assert contents(read('pipe,y\n5" iron,1\nlead,2\n6" iron,3\n'))["pipe"] == ['5" iron', "lead", '6" iron']
    assert contents(read('t,y\n"a\nb",1\n"c ""d""",2\n'))["t"] == ["a\nb", 'c "d"']


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("x,y\n", "no rows"),
        ('t,y\na,1\n"b,2\nc,3\n', "line 3 .* never closed"),
        ('t,y\na,1\n"b,2\nc,3\n"d,4\ne,5\n', "row 3 .* 3 lines that look like rows"),
        ("x,y\n1,2\n1,200,5\n3,4\n", "Row 3 .* more cells"),
        ("town,y\nRome,1,200\nOslo,2,500\n", "Row 2 .* more cells"),
        ("x,y\n" + "1,2\n" * 300 + "1,200,5\n", "Row 302 .* more cells"),
        (bytes(range(256)) * 4, "not text"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_refused(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text)


def test_a_short_row_is_noted(read):
    assert "first row 3" in read("a,b,c\n1,2,3\n4,5\n7,8,\n").notes[0].message
    assert read("a,b,c\n1,2,3\n4,5,\n").notes == ()


def test_only_columns_that_are_asked_for_raise(read):
    table = read("a,a,b,y\n1,2,3,4\n2,1,oops,5\n3,3,4,7\n")
    assert table.column("y").values.tolist() == [4, 5, 7]
    with pytest.raises(DataError, match="same name, 'a'"):
        table.column("a", trained=ColumnType("a", "number"))


def test_names_are_found_in_any_case_unless_two_differ_only_so(read):
    table = read(" Price ,t,T\n1,2,3\n")
    assert [table.find(name) for name in ("price ", "t", " T", "u")] == ["Price", "t", "T", None]
    with pytest.raises(DataError, match=r"'pirce'.*Did you mean 'Price'.*Price, t and T"):
        table.resolve("pirce")


def test_limits(read, monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", 3)
    monkeypatch.setattr(limits, "CELL_LENGTH", 10)
    with pytest.raises(DataError, match="4 columns"):
        read("a,b,c,d\n1,2,3,4\n")
    for rows in (1, 300):
        with pytest.raises(DataError, match="longer than the limit"):
            read("a,b\n" + "t,1\n" * rows + "t" * 11 + ",2\n")


def test_a_table_far_below_blank_lines_is_not_called_empty(read):
    with pytest.raises(DataError, match="most are blank"):
        read("\n" * 3_000_000 + "x,y\n" + BODY)


def test_scoring_skips_empty_lines_between_rows_of_several_cells(read, contents):
    table = read('Title\n\nx,z\n1,"a\n\nb"\n\n,\n  \n3,c\n', ["x"], scoring=True)
    assert contents(table)["x"] == [1, None, 3]
    assert table.where(2) == "row 8"


@pytest.mark.parametrize("text", ["x,z\n1,1\n1,1\n1,1\n1,1\n4,4\n", "name,x\na,1\nb,2\nc,3\nd,4\nJan van der Berg,\n"])
def test_scoring_keeps_a_last_row_that_may_be_data(read, text):
    assert read(text, ["x"]).height == 4
    assert read(text, ["x"], scoring=True).height == 5


def test_all_absent_columns_are_named_with_a_remedy(read):
    with pytest.raises(DataError, match=r"no columns 'area' and 'age' .* Add a first row"):
        read("1,2\n3,4\n").require(["area", "age"])
    with pytest.raises(DataError, match=r"no column 'c3' .* by its place"):
        read("1,2\n3,4\n").require(["c2", "c3"])
