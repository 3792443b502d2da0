"""What a column's cells mean."""

from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from whole_tables import read_table

from surefit.errors import DataError
from surefit.tables import MISSING, UNSEEN, ColumnType, ReadOptions, truth
from surefit.tables.meaning.rules import read_column


def table_of(cells, name="v", **options):
    return read_table({name: cells}, ReadOptions(**options))


def day(*parts):
    return (date(*parts) - date(1970, 1, 1)).days


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([".11019", "-1e3", " +2 ", "5."], [0.11019, -1000, 2, 5]),
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1.234,5", "0,25"], [1234.5, 0.25]),
        (["1\u202f234,5", "2 000"], [1234.5, 2000]),
        (["1'234.50", "12,34,567"], [1234.5, 1234567]),
        (["$1,200", "($300)", "-$5", "$(7)"], [1200, -300, -5, -7]),
        (["12,5 €", "3 €", "4"], [12.5, 3, 4]),
        (["7.1%", "0", "-20 %"], [0.071, 0, -0.2]),
        (["−4", "5-", "１２．５"], [-4, -5, 12.5]),
        (["12 kg", "7.5kg"], [12, 7.5]),
        (["1", "NA", "n/a", "?", "-", "#DIV/0!", " ", "None"], [1] + [np.nan] * 7),
    ],
)
def test_numbers(cells, values):
    np.testing.assert_array_equal(table_of(cells).column("v").values, values)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "12OO"], "'12OO' in row 3"),
        (["1", "-inf"], "infinite value '-inf' in row 2"),
        ([1.0, np.inf], "infinite value 'inf' in row 2"),
        (["1,234", "2,500"], "decimal="),
        (["1.200", "850"], "decimal="),
        (["1.5", "2,5"], "mixes decimal marks"),
        (["$5", "€6"], "mixes units"),
        (["5%", "6"], "mixes units"),
        (["01/02/2024", "03/04/2024"], "date_format="),
        (["2024-01-31", "2024-02-30", "2024-03-01"], "'2024-02-30' in row 2"),
        (["13/01/2024", "01/13/2024"], "date_format="),
        ([[1], [2]], "exclude="),
    ],
)
def test_doubtful_cells_are_refused(cells, message):
    with pytest.raises(DataError, match=f"Column 'v'.*{message}"):
        table_of(cells).column("v")


def test_the_file_settles_a_mark_before_three_digits(read, contents):
    assert contents(read("a;b\n1.200;0,5\n2.345;1\n"))["a"] == [1200, 2345]
    assert contents(read("a;b\n1.200;0.5\n2.345;1\n"))["a"] == [1.2, 2.345]
    assert contents(read('a,b\n"1,200",1.234\n"2,345",2\n')) == {"a": [1200, 2345], "b": [1.234, 2]}
    assert contents(read("a;b\n1.200;1\n", decimal=","))["a"] == [1200]
    for text in ("a;b\n1.234;1\n", "a,b\n1.200,1\n850,2\n", 'a,b\n$1.234,"0,5"\n'):
        with pytest.raises(DataError, match="decimal="):
            read(text).column("a")


def test_a_type_holds_for_the_whole_file(read):
    assert read("a,b\n" + "1,2\n" * 500 + "1.5,2\n").column("a").values[-1] == 1.5
    assert read("a;b\n" + "1;0,5\n" * 500 + "1.200;2\n").column("a").values[-1] == 1200
    with pytest.raises(DataError, match="'l' in row 502"):
        read("a,b\n" + "1,2\n" * 500 + "l,2\n").column("a")


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024", "1/31/24", "31-Jan-24"),
        *("31 January 2024", "Jan 31, 2024", "Wed, 31st Jan 2024", "2024年1月31日", "31. Januar 2024"),
        *("2024-01-31T00:00:00Z", "2024-01-30 18:30:00-05:30", "1/31/2024 12:00 AM"),
    ],
)
def test_dates(cell):
    column = table_of([cell, ""]).column("v")
    assert (column.type.kind, column.notes[0].kind) == ("date", "date")
    np.testing.assert_array_equal(column.values, [day(2024, 1, 31), np.nan])


def test_times_months_and_given_formats():
    assert table_of(["1970-01-02 18:00"]).column("v").values[0] == 1.75
    assert table_of(["2024-02", "2024-03"]).column("v").values[0] == day(2024, 2, 1)
    assert table_of(["01.02.2024"]).column("v").values[0] == day(2024, 2, 1)
    assert table_of([20240201], "sale_date").column("sale_date").values[0] == day(2024, 2, 1)
    assert table_of([20240201]).column("v").type.kind == "number"
    for form in ("mdy", "MM/DD/YYYY", "%m/%d/%Y"):
        assert table_of(["01/02/2024"], date_format=form).column("v").values[0] == day(2024, 1, 2)


@pytest.mark.parametrize(
    ("cells", "levels", "codes"),
    [
        (["Rome", "paris ", "Paris", "ROME", "Rome"], ("Paris", "Rome"), [1, 0, 0, 1, 1]),
        (["Zu\u0308rich", "Zürich"], ("Zürich",), [0, 0]),
        (["Rome", "Ｒｏｍｅ"], ("Rome",), [0, 0]),
        (["AA", "Aa", "aa", "aa "], ("AA", "Aa", "aa"), [0, 1, 2, 2]),
        (["Y", "y", "N", "Y"], ("N", "Y"), [1, 1, 0, 1]),
        (["No", "NO", "yes", "No"], ("No", "yes"), [0, 0, 1, 0]),
        (["EU", "NA", "AS"], ("AS", "EU", "NA"), [1, 2, 0]),
        (["male", "NA", "n/a", None], ("male",), [0, MISSING, MISSING, MISSING]),
        (["M", "F", "NA"], ("F", "M"), [1, 0, MISSING]),
        (["YES", "NO", "NA"], ("NO", "YES"), [1, 0, MISSING]),
        (["None", "Brick"], ("Brick", "None"), [1, 0]),
        (["+", "-"], ("+", "-"), [0, 1]),
        (["2011-12", "2012-13"], ("2011-12", "2012-13"), [0, 1]),
        (["1 room", "2 rooms", "3 rooms"], ("1 room", "2 rooms", "3 rooms"), [0, 1, 2]),
        ([True, None, False], ("False", "True"), [1, MISSING, 0]),
    ],
)
def test_levels(cells, levels, codes):
    """As in a text file, which has no nulls but words."""
    column = read_column(replace(table_of(cells).cells("v"), typed=False))
    assert (column.type.levels, column.values.tolist(), column.values.dtype) == (levels, codes, np.int32)


@pytest.mark.parametrize("cells", [[10, 4, None], [10.0, 4.0, np.nan], ["10", "4.0", "NA"]])
def test_numbers_as_a_category(cells):
    column = table_of(cells).column("v", categorical=True)
    assert (column.type.levels, column.values.tolist()) == (("4", "10"), [1, 0, MISSING])


def test_codes_keep_their_zeros(read):
    table = read("zip,id\n" + "10001,1\n" * 200 + "02134,007\n", as_text=["ZIP"])
    assert table.column("zip", categorical=True).type.levels == ("02134", "10001")
    assert table.raw("id")[-1] == "007"


@pytest.mark.parametrize(
    ("levels", "cells", "codes"),
    [
        (("4", "6"), [6.0, 5.0, None], [1, UNSEEN, MISSING]),
        (("4", "6"), ["4.0", " 6", "NA"], [0, 1, MISSING]),
        (("02134", "10001"), [2134], [0]),
        (("Paris", "Rome"), ["ROME ", "Oslo", ""], [1, UNSEEN, MISSING]),
        (("AA", "Aa"), ["Aa", "aa"], [1, UNSEEN]),
        (("EU", "NA"), ["NA"], [1]),
        (("female", "male"), ["NA"], [MISSING]),
        (("False", "True"), ["TRUE", "no", "1"], [1, 0, 1]),
        (("No", "Yes"), [True, False], [1, 0]),
        (("a", "b"), [None], [MISSING]),
    ],
)
def test_scoring_matches_levels(levels, cells, codes):
    assert table_of(cells).column("V", trained=ColumnType("V", "category", levels)).values.tolist() == codes


def test_scoring_reads_by_the_models_type(read):
    german = read("a;d\n1.200,5;31/01/2024\n")
    number, dated = german.column("a").type, german.column("d").type
    one_row = read("a;d\n1.200;01/02/2024\n", scoring=True)
    assert one_row.column(number.name, trained=number).values[0] == 1200
    assert one_row.column(dated.name, trained=dated).values[0] == day(2024, 2, 1)
    american = read('a,d\n"1,200.5",1/31/2024\n', scoring=True)
    assert american.column(number.name, trained=number).values[0] == 1200.5
    assert american.column(dated.name, trained=dated).values[0] == day(2024, 1, 31)
    blank = read("a,d,e\n,,1\n", scoring=True)
    assert np.isnan(
        [blank.column(number.name, trained=number).values, blank.column(dated.name, trained=dated).values]
    ).all()


@pytest.mark.parametrize(
    ("trained", "cell", "message"),
    [
        (ColumnType("v", "number"), "large", "'large' in row 1"),
        (ColumnType("v", "number", unit="$"), "€5", "was in '\\$'"),
        (ColumnType("v", "date"), 2024, "'2024' in row 1"),
        (ColumnType("v", "date"), "01/02/2024", "date_format="),
    ],
)
def test_scoring_refuses_what_does_not_fit(trained, cell, message):
    with pytest.raises(DataError, match=message):
        table_of([cell]).column(trained.name, trained=trained)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("customer_id", [11, 12, 15], True),
        ("PassengerId", ["7", "NA", "9"], True),
        ("order no", ["A1", "17", "23"], True),
        ("name", [f"person {n}x" for n in range(30)], True),
        ("index", [0, 1, 2, 3], True),
        ("index", [104, 99, 120], False),
        ("store_id", [1, 1, 2, 2], False),
        ("paid", [1, 2, 3], False),
        ("week number", [1, 2, 3], False),
        ("%", [10, 20, 30], False),
        ("town", ["a", "b", "c", "d"], False),
        ("price", [f"${n},000" for n in range(1, 30)], False),
        ("price", [*map(str, range(30)), "12OO"], False),
        ("sold", [f"{n} Jan 2024" for n in range(1, 30)], False),
        ("", [f"2024-01-{n:02}" for n in range(1, 30)], False),
    ],
)
def test_identifiers(name, cells, expected):
    table = table_of(cells, name)
    assert table.is_identifier(table.names[0]) is expected


def test_truth():
    assert [truth(word) for word in ("YES", "是", "1", "Non", "0", "maybe")] == [True] * 3 + [False] * 2 + [None]


def test_scoring_reads_a_spreadsheets_serial_numbers_as_dates(read):
    trained = ColumnType("d", "date")
    column = read("d,x\n45322,1\n25568.5,2\n", scoring=True).column(trained.name, trained=trained)
    assert column.values.tolist() == [19753, -0.5]
    assert "45322 is 2024-01-31" in column.notes[0].message
    for doubtful in ("2024", "19753", "1706659200"):
        with pytest.raises(DataError, match="holds dates in the model"):
            read(f"d,x\n{doubtful},1\n", scoring=True).column(trained.name, trained=trained)
