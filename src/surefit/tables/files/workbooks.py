"""From an Excel or OpenDocument workbook to the cells of one sheet."""

import io
import re
import zipfile
import zlib
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from surefit.errors import DataError
from surefit.notes import Note, listed
from surefit.tables.files import limits
from surefit.tables.files.content import Content
from surefit.tables.files.footer import body_of
from surefit.tables.files.header import HEAD_ROWS, find_head
from surefit.tables.meaning.identifiers import is_id_name
from surefit.tables.meaning.numbers import Locale, may_be_thousands, shown_decimal
from surefit.tables.sheet import Request, Sheet
from surefit.tables.words import MARKERS, first_line, folded, quoted

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')


def read_workbook(content: Content, request: Request) -> Sheet:
    import fastexcel

    data = content.data[:]
    try:
        if data.startswith(b"PK"):
            _check_size(data, content.label)
        book = fastexcel.read_excel(data)
        name, notes = _choose_sheet(book, request, content.label)
        grid = _grid(book, name)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DataError(
            f"{content.label} is not a workbook that can be read ({first_line(error)}). If it is an archive, "
            "unpack it; if it is damaged or has a password, save it again."
        ) from None
    label = content.label if len(book.sheet_names) == 1 else f"sheet {quoted(name)} of {content.label}"
    head = find_head(_rows(grid), request, label)
    sheet = body_of(grid.slice(head.start), head, request, label, Locale())
    as_text = set(map(folded, request.as_text))

    @cache
    def numeric_cells() -> pl.DataFrame:
        # Read as true or false, a number has a value and a text has none.
        return _load(book, name, "boolean").to_polars()[np.asarray(sheet.row_numbers) - 1]

    columns = []
    for place, (title, column) in enumerate(zip(sheet.names, sheet.columns, strict=True)):
        values = column.set(column.str.to_lowercase().is_in(list(MARKERS)).fill_null(False), None)
        kept = bool(title) and (is_id_name(title) or folded(title) in as_text)
        if not kept and may_be_thousands(values):
            kept = (values.str.contains(r"\.") & numeric_cells().to_series(place).is_null()).any()
        columns.append(column if kept or (typed := _typed(values)) is None else typed)
    texts = (cell for column in columns if column.dtype == pl.String for cell in column.head(HEAD_ROWS))
    locale = Locale(shown_decimal(cell for cell in texts if cell and "," in cell), doubtful=True)
    return replace(sheet, columns=columns, locale=locale, notes=(*notes, *sheet.notes), obeys=("sheet", "header"))


def _check_size(data: bytes, label: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise DataError(
                f"{label} unpacks to more than the limit of {limits.WORKBOOK_BYTES / 2**30:g} GiB. "
                "Save the sheet as CSV."
            )
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                height, width = _extent(archive, member)
                if height * width > limits.SHEET_CELLS:
                    raise DataError(
                        f"A sheet of {label} spans {height:,} rows by {width:,} columns, and the limit is "
                        f"{limits.SHEET_CELLS:,} cells. Delete stray cells far from the table."
                    )


def _extent(archive: zipfile.ZipFile, member: str) -> tuple[int, int]:
    """The rectangle that the reader would allocate, which one stray cell can make vast."""
    height, letters = 0, {b"A"}
    with archive.open(member) as stream:
        while chunk := stream.read(2**22):
            if cells := _FILLED_CELL.findall(chunk):
                height = max(height, int(cells[-1][1]))
                letters.update(column for column, _ in cells)
    last = max(letters, key=lambda column: (len(column), column))
    return height, sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last)))


def _choose_sheet(book: Any, request: Request, label: str) -> tuple[str, tuple[Note, ...]]:
    names: list[str] = book.sheet_names
    if (wanted := request.options.sheet) is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        by_name = {folded(name): name for name in names}
        if found := (by_number if isinstance(wanted, int) else by_number | by_name).get(folded(str(wanted))):
            return found, ()
        raise DataError(
            f"{label} has no sheet {quoted(wanted)}. Give --sheet one of {listed(map(quoted, names), 20)}, "
            "or a number from 1."
        )
    if len(names) == 1:
        return names[0], ()
    expected, hits = set(map(folded, request.expected)), {}
    for name in names:
        sheet = _load(book, name, "string", HEAD_ROWS)
        if sheet.visible == "visible" and sheet.height and sheet.width:
            hits[name] = max(len(expected.intersection(map(folded, row))) for row in _rows(sheet.to_polars()))
    best = [name for name in hits if hits[name] == max(hits.values())] or names[:1]
    if len(best) > 1:
        raise DataError(f"{label} has several sheets: {listed(map(quoted, best), 20)}. Choose one with --sheet.")
    message = f"Read the sheet {quoted(best[0])} of {label}; --sheet chooses another."
    return best[0], (Note("layout", (), message),) if len(hits) > 1 else ()


def _load(book: Any, name: str, dtype: str, rows: int | None = None) -> Any:
    return book.load_sheet(name, header_row=None, skip_rows=0, n_rows=rows, dtypes=dtype)


def _rows(grid: pl.DataFrame) -> list[list[str]]:
    return [[cell or "" for cell in row] for row in grid.head(HEAD_ROWS).rows()]


def _grid(book: Any, name: str) -> pl.DataFrame:
    """Every cell as text. fastexcel rounds a number that it gives as text, so numbers are read again."""
    texts, numbers = _load(book, name, "string").to_polars(), _load(book, name, "float").to_polars()
    columns = []
    for text, number in zip(texts.get_columns(), numbers.get_columns(), strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(number.cast(pl.String).zip_with(rounded, text))
    return pl.DataFrame(columns)


def _typed(column: pl.Series) -> pl.Series | None:
    """The column as booleans, or as numbers that no decimal mark can change, if that is what it held."""
    if column.drop_nulls().is_in(["true", "false"]).all() and column.count():
        return column == "true"
    numbers = column.cast(pl.Float64, strict=False)
    codes = column.str.contains(r"^0\d|^\d{16,}$").any()
    return None if codes or numbers.null_count() > column.null_count() or not column.count() else numbers
