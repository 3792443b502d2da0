"""From an Excel or OpenDocument workbook to the cells of one sheet."""

import io
import re
import zipfile
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from surefit.errors import DataError
from surefit.notes import Note, counted, listed
from surefit.tables.files import limits
from surefit.tables.files.content import ZIP, Content, chunks_of
from surefit.tables.files.footer import body_of
from surefit.tables.files.header import HEAD_ROWS, find_head
from surefit.tables.files.markup import Markup, Span, check_span, markup_of, merged_in_ods
from surefit.tables.meaning.numbers import Locale, shown_decimal
from surefit.tables.series import as_written, from_objects, unreadable
from surefit.tables.sheet import Request, Sheet
from surefit.tables.words import MARKERS, folded, quoted, refusing

# Excel's day 0. A duration of over a day that is formatted as a time of day comes as a date in the weeks after it.
_DAY_0, _LONGEST_AS_A_DATE = datetime(1899, 12, 31), timedelta(60)
_IN_DOUBT = re.compile(r"^-?\d+\.\d{3}$")
_DAY_AND_MONTH = re.compile(r"\s*(\d\d?)[-/.](\d\d?)[-/.]\d\d")


@dataclass(frozen=True)
class _Grid:
    name: str
    rows: list[list[Any]]
    merged: list[Span]
    markup: Markup

    def head(self, first: int) -> list[list[str]]:
        return [list(map(as_written, row)) for row in self.rows[first : first + HEAD_ROWS]]


def read_workbook(content: Content, request: Request) -> Sheet:
    remedy = "If it is damaged or has a password, save it again."
    with refusing(f"{content.label} is not a workbook that can be read", remedy):
        grid, label, notes = _chosen_sheet(content, request)
    rows, markup, head = grid.rows, grid.markup, find_head(grid.head(request.options.span.start), request, label)
    for row, place in markup.uncalculated:
        if row <= len(rows) and place < len(rows[0]):
            rows[row - 1][place] = 0.0
    for row in (row for row in markup.totals if head.start < row <= len(rows)):
        rows[row - 1 : row] = [[""] * len(rows[0])]
        notes += (Note("dropped_rows", (), f"Left out row {row:,} of {label}, which totals the rows above it."),)
    cells = map(_as_held, zip(*rows[head.start :], strict=True))
    sheet = body_of(pl.DataFrame({str(at): each for at, each in enumerate(cells)}), head, request, label, Locale())

    # A value is spread sideways only now, since titles are merged over all columns. Words are not spread over numbers.
    numbers = np.asarray(sheet.row_numbers).tolist()
    kept = set(numbers)
    for (top, left), (bottom, right) in grid.merged:
        for row, place in product(range(top, bottom + 1), range(left + 1, right + 1)):
            if row + 1 in kept and (type(rows[row][left]) is not str or sheet.columns[place].dtype == pl.String):
                rows[row][place] = rows[row][left]
    columns = [_column(list(column)) for column in zip(*(rows[number - 1] for number in numbers), strict=True)]
    for row, place in sorted(markup.uncalculated, reverse=True):
        if row in kept and place < len(columns):
            reason = f"has a formula that was never calculated, in row {row:,}. Open and save the workbook in Excel"
            columns[place] = unreadable(reason, len(numbers))
    if hidden := len(markup.hidden & kept):
        notes += (Note("layout", (), f"{label} has {counted(hidden, 'hidden row')}, used like the others."),)
    texts = (cell for column in columns if column.dtype == pl.String for cell in column.head(HEAD_ROWS))
    locale = Locale(shown_decimal(cell for cell in texts if cell and "," in cell), doubtful=True)
    obeys = ("sheet", "header", "lines")
    return replace(sheet, columns=columns, locale=locale, notes=(*notes, *sheet.notes), obeys=obeys)


def _chosen_sheet(content: Content, request: Request) -> tuple[_Grid, str, tuple[Note, ...]]:
    """The sheet that was asked for or that has the wanted columns, its label, and any note on the choice."""
    import python_calamine as calamine

    data, label, span = content.data[:], content.label, request.options.span
    archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(ZIP) else None
    if archive and sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
        limit = f"{limits.WORKBOOK_BYTES / 2**30:g} GiB"
        raise DataError(f"{label} unpacks to more than the limit of {limit}. Save the sheet as CSV.")
    members = archive.namelist() if archive else []
    for member in members:
        if archive and archive.getinfo(member).file_size > limits.ROW_BYTES:
            deque(limits.within_rows(chunks_of(archive.open(member)), label), 0)
    in_ods = merged_in_ods(archive, label) if archive and "mimetype" in members else None
    book = calamine.load_workbook(io.BytesIO(data))

    def load(name: str, height: int | None = span.stop) -> _Grid:
        markup = markup_of(archive, name, label) if archive and "xl/workbook.xml" in members else Markup()
        sheet = book.get_sheet_by_name(name, load_merged_cells=in_ods is None)
        bottom, right = sheet.end or (0, 0)
        check_span(bottom + 1, right + 1, len(data), label)  # A binary workbook shows its extent only now.
        ranges = sheet.merged_cell_ranges if in_ods is None else in_ods[name]
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, nrows=height)
        last = len(rows) - 1, len(rows[0]) - 1 if rows else -1
        merged = [(first, (min(end[0], last[0]), min(end[1], last[1]))) for first, end in ranges]
        for (top, left), (bottom, right) in merged:
            for row in range(top + 1, bottom + 1) if left <= right else ():
                rows[row][left] = rows[top][left]
        return _Grid(name, rows, merged, markup)

    names: list[str] = book.sheet_names
    notes: tuple[Note, ...] = ()
    if (wanted := request.options.sheet) is not None:
        choices = {str(number): name for number, name in enumerate(names, 1)}
        choices |= {} if isinstance(wanted, int) else {folded(name): name for name in names}
        if (name := choices.get(folded(str(wanted)))) is None:
            known = listed(map(quoted, names), 20)
            raise DataError(f"{label} has no sheet {quoted(wanted)}. Give --sheet one of {known}, or a number from 1.")
    elif not names:
        raise DataError(f"The workbook {label} has no sheet. Check that it was saved in full.")
    else:
        usual = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
        shown = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == usual]
        tops = {name: load(name, span.start + HEAD_ROWS).head(span.start) for name in shown if len(shown) > 1}
        heads = {name: rows for name, rows in tops.items() if rows}
        expected = set(map(folded, request.expected))
        hits = {name: max(len(expected & set(map(folded, row))) for row in rows) for name, rows in heads.items()}
        name, *rivals = [name for name in hits if hits[name] == max(hits.values())] or (shown or names)[:1]
        if rivals:
            known = listed(map(quoted, (name, *rivals)), 20)
            raise DataError(f"{label} has several sheets: {known}. Choose one with --sheet.")
        if len(hits) > 1:
            notes = (Note("layout", (), f"Read the sheet {quoted(name)} of {label}; --sheet chooses another."),)
    return load(name), label if len(names) == 1 else f"sheet {quoted(name)} of {label}", notes


def _column(cells: list[Any]) -> pl.Series:
    """A column of one type keeps it. Times, and any mixture, become the text that a CSV file would hold."""
    texts = [cell for cell in cells if type(cell) is str and cell.strip().lower() not in MARKERS]
    values = [cell for cell in cells if type(cell) is not str]
    days = [cell for cell in values if isinstance(cell, date)]
    # Where the month comes first, Excel takes 03/01 for a date in March, and leaves 19/01 as text.
    left = [found for found in map(_DAY_AND_MONTH.match, texts if days else ()) if found]
    numbers = [sorted(map(int, found.groups())) for found in left]
    months, swapped = {month for month, _ in numbers}, {day.day for day in days}
    if months & swapped and max(swapped) <= 12 and all(day > 12 for _, day in numbers):
        return unreadable(
            f"has dates that Excel half converted: {quoted(left[0].string)} stayed text, and in the others it swapped "
            "the day and the month. Import the original again with this column as text",
            len(cells),
        )
    temporal = values and all(isinstance(cell, date | time | timedelta) for cell in values)
    if temporal and all(timedelta() < _since_day_0(day) < _LONGEST_AS_A_DATE for day in days):
        return _as_held(cell if type(cell) is str else _clock(cell) for cell in cells)
    if texts or not values:
        # A number is never in doubt, but its text could be: 1.234 becomes 1.2340.
        return _as_held(cell if type(cell) is str else _IN_DOUBT.sub(r"\g<0>0", as_written(cell)) for cell in cells)
    series = _as_held("" if type(cell) is str else cell for cell in cells)
    whole = series.dtype == pl.Float64 and ((series % 1 == 0) & (series.abs() < 1e15)).all()
    return series.cast(pl.Int64) if whole else series


def _as_held(cells: Iterable[Any]) -> pl.Series:
    return from_objects([None if cell == "" else cell for cell in cells])


def _since_day_0(cell: date | time) -> timedelta:
    moment = datetime.combine(_DAY_0, cell) if isinstance(cell, time) else datetime.fromisoformat(cell.isoformat())
    return moment - _DAY_0


def _clock(cell: date | time | timedelta) -> str:
    seconds = (cell if isinstance(cell, timedelta) else _since_day_0(cell)).total_seconds()
    minutes, second = divmod(abs(seconds), 60)
    return f"{'-' * (seconds < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{second:06.3f}".removesuffix(".000")
