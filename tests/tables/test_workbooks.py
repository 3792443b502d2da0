"""What a workbook holds beyond plain cells."""

import io
import re
import zipfile
from datetime import date, time, timedelta

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

from surefit.errors import DataError


def workbook(rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(packed := io.BytesIO())
    return packed.getvalue()


def edited(book, old, new):
    with zipfile.ZipFile(io.BytesIO(book)) as source, zipfile.ZipFile(packed := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(old, new, source.read(name)))
    return packed.getvalue()


def test_merged_cells_and_hidden_rows(read, contents):
    def change(sheet):
        for span in ("A1:C1", "A2:A3", "B2:C2", "A4:A5", "B6:C6", "A8:C8"):
            sheet.merge_cells(span)
        sheet.row_dimensions[5].hidden = True

    rows = [["Trial"], ["dose", "Score"], [None, "a", "b"], [5, 1, 2], [None, 3, 4], [9, 7], [], ["Source: our own"]]
    table = read(workbook(rows, change))
    assert contents(table) == {"dose": [5, 5, 9], "a": [1, 3, 7], "b": [2, 4, 7]}
    assert any("1 hidden row" in note.message for note in table.notes)


def test_a_remark_merged_over_numbers_is_not_spread(read):
    book = workbook([["g", "y"], ["a", 1], ["Part two"], ["b", 2]], lambda sheet: sheet.merge_cells("A3:B3"))
    assert read(book).column("y").values[[0, 2]].tolist() == [1, 2]


def test_merged_cells_in_opendocument(read, contents):
    frame = pd.DataFrame({"g": list("aabbb"), "k": range(5), "y": 1.5})
    frame.set_index(["g", "k"]).to_excel(packed := io.BytesIO(), engine="odf")
    assert contents(read(packed.getvalue())) == frame.to_dict("list")


def test_a_running_total_costs_no_row(read):
    rows = [["y", "sum"], *([n, f"=SUM(B$1:B{n})+A{n + 1}"] for n in range(1, 6))]
    assert read(workbook(rows)).column("y").values.tolist() == [1, 2, 3, 4, 5]


def test_times_and_durations_are_hours(read, contents):
    def change(sheet):
        sheet["C2"].number_format = sheet["C3"].number_format = "h:mm"

    rows = [["start", "run", "shift"], [time(6, 45), timedelta(hours=30), 1.5], [time(0), timedelta(minutes=90), 0.25]]
    assert contents(read(workbook(rows, change))) == {"start": [6.75, 0], "run": [30, 1.5], "shift": [36, 6]}


def test_half_converted_dates_are_refused_but_a_mere_mixture_is_read(read):
    table = read(workbook([["day", "y"], [date(2021, 10, 1), 1], ["19/01/2021", 2]]))
    assert table.column("y").values.tolist() == [1, 2]
    with pytest.raises(DataError, match=r"'day'.*half converted: '19/01/2021'"):
        table.column("day")
    mixed = read(workbook([["day", "y"], [date(1970, 1, 20), 1], ["19/01/1970", 2]]))
    assert mixed.column("day").values.tolist() == [19, 18]


def by_xlsxwriter(rows, result=0):
    with xlsxwriter.Workbook(packed := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            for place, cell in enumerate(row):
                sheet.write(number, place, cell, *[None, result] * str(cell).startswith("="))
    return packed.getvalue()


@pytest.mark.parametrize("save", [workbook, by_xlsxwriter])
def test_formulas_that_were_never_calculated(read, save):
    rows = [["g", "x", "y"], ["a", 1, 2], ["b", "=C3*2", 4], ["c", 5, 7], ["Total", None, "=SUM(C2:C4)"]]
    table = read(save(rows))
    assert table.column("y").values.tolist() == [2, 4, 7]
    with pytest.raises(DataError, match=r"'x'.*never calculated, in row 3.*exclude="):
        table.column("x")


def test_calculated_formulas_are_values(read, contents):
    rows = [["x", "y"], [1, 2], ["=B3*2", 4]]
    assert contents(read(by_xlsxwriter(rows, 8)))["x"] == [1, 8]
    assert contents(read(edited(by_xlsxwriter(rows), b' fullCalcOnLoad="1"', b"")))["x"] == [1, 0]
    assert contents(read(edited(by_xlsxwriter(rows, "#N/A"), b"#N/A", b"#SPILL!")))["x"] == [1, None]


def test_a_number_beside_words_is_never_in_doubt(read):
    rows = [["x", "note"], *([n + 0.125, "0,5"] for n in range(1, 12)), ["unknown", "1"], ["unknown", "1"]]
    assert read(workbook(rows)).column("x").values[0] == 1.125


@pytest.mark.parametrize(("old", "message"), [(rb"<sheet [^>]*>", "no sheet"), (rb"<row.*</row>", "empty")])
def test_a_workbook_without_cells(read, old, message):
    with pytest.raises(DataError, match=message):
        read(edited(workbook([["x"], [1]]), old, b""))
