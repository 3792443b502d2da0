"""From separated text to cells. polars reads the body; the csv module reads the head and irregular files."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import polars as pl

from surefit.errors import DataError
from surefit.tables.files import limits, text
from surefit.tables.files.content import Content
from surefit.tables.files.footer import Above, blank_rows, body_of, nothing_above
from surefit.tables.files.header import HEAD_ROWS, Head, find_head, with_row_names
from surefit.tables.files.rows import checked
from surefit.tables.meaning.identifiers import is_id_name
from surefit.tables.meaning.numbers import Locale, looks_grouped, shown_decimal
from surefit.tables.sheet import Request, Sheet
from surefit.tables.words import folded

_HEAD_BYTES = 2**18
_NO_SEPARATOR = "\x1f"
_MARKER = "NA"  # polars takes one marker of a missing value for a column, and this is by far the commonest.
_LIKE_ZLIB = re.compile(rb"x[\x01^\x9c\xda]")  # polars would try to unpack a text that starts so.
_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,14})")
_PLAIN = re.compile(rf"{_WHOLE.pattern}|[-+]?(0|[1-9][0-9]*|(?=\.[0-9]))(?=[.eE])(\.[0-9]*)?([eE][-+]?[0-9]+)?")


@dataclass(frozen=True)
class Dialect:
    """What the top of a text shows about all of it."""

    separator: str
    aligned: re.Pattern[str] | None  # a cell, if spaces line up the columns
    head: Head
    locale: Locale
    types: list[type[pl.DataType]]
    spaced_quotes: bool  # polars takes the quotes in `a, "b"` for part of the value
    skipped_lines: int
    skipped_rows: int

    def after(self, lines: int) -> "Dialect":
        """For a stretch of data that starts after so many lines."""
        head = replace(self.head, start=lines - self.skipped_lines + self.skipped_rows)
        return replace(self, head=head, skipped_lines=0, skipped_rows=0)


def read_delimited(content: Content, request: Request) -> Sheet:
    content, dialect = find_dialect(content, request)
    return read_rows(content, dialect, request, nothing_above)


def find_dialect(content: Content, request: Request) -> tuple[Content, Dialect]:
    """The text as `read_rows` takes it, and its dialect."""
    content, found = text.find_separator(content, request)
    aligned = text.aligned_cell(content) if found == " " else None
    if aligned:
        content = text.aligned_to_tabs(content, aligned)
    separator = "\t" if aligned else found or _NO_SEPARATOR
    rows, line_ends = _head_rows(content, separator)
    limits.check_width(max(map(len, rows), default=0), content.label)
    head = find_head(rows, request, content.label)
    skipped = head.start - content.lines_before
    sample = rows[skipped:]
    # Otherwise an extra cell in every row more likely comes from an unquoted 1,200.
    if separator == "\t" or b'\n"' in content.data[:_HEAD_BYTES]:
        head = with_row_names(head, sample)
    locale = Locale(shown_decimal(cell for row in sample for cell in row), found, doubtful=found == ";")
    types = _column_types(head, sample, locale, request)
    opening = f'{separator} "'
    spaced = opening.encode() in content.data[:_HEAD_BYTES] and opening in text.outside_quotes(content)
    lines = line_ends[skipped - 1] - content.lines_before if skipped else 0
    head = replace(head, breaks=lines - skipped)
    return content, Dialect(separator, aligned, head, locale, types, spaced, lines, skipped)


def read_rows(content: Content, dialect: Dialect, request: Request, above: Above | None) -> Sheet:
    """`above` is None if more rows follow; else it tells of those before, which a last row may total."""
    head, separator = dialect.head, dialect.separator
    _check_size(content, len(dialect.types))
    cells = None if dialect.spaced_quotes else _read_regular(content, dialect)
    regular = cells is not None
    if cells is None:
        cells = _read_irregular(content, dialect)
    sheet = body_of(cells, head, request, content.label, dialect.locale, above)
    sheet = checked(sheet, content, separator, dialect.skipped_lines - head.start, regular, above is nothing_above)
    sheet = replace(sheet, obeys=("separator", "encoding", "header", "lines"))
    return _without_empty_lines(sheet, content, dialect) if request.scoring and len(head.names) > 1 else sheet


def _without_empty_lines(sheet: Sheet, content: Content, dialect: Dialect) -> Sheet:
    """A row of empty cells is a row to predict. A line without even a separator is none, as in R and pandas."""
    blank = blank_rows(pl.DataFrame(sheet.columns))
    if not blank.any() or sheet.row_numbers is None:
        return sheet
    widths = np.array([len(row) for row, _ in _all_records(content, dialect)])
    places = sheet.row_numbers - 1 - dialect.head.start + dialect.skipped_rows
    kept = ~blank | (widths.take(places, mode="clip") > 1)
    columns = [column.filter(kept) for column in sheet.columns]
    return replace(sheet, columns=columns, height=int(kept.sum()), row_numbers=sheet.row_numbers[kept])


def _check_size(content: Content, width: int) -> None:
    """This comes before parsing, since polars pads short rows and makes many copies of a cell that it refuses."""
    data, most = content.data[:], limits.LINE_BYTES
    limits.check_lines(data, width, content.label)
    for start in range(0, len(data) - most, most):
        if data.find(b"\n", start, start + most) < 0:
            line = content.lines_before + data.count(b"\n", 0, start) + 1
            raise DataError(f"Line {line:,} of {content.label} is longer than the limit of {most >> 20} MiB. Cut it.")


def _records(lines: Iterable[str], separator: str, origin: Content, whole: bool) -> Iterator[tuple[list[str], int]]:
    """Each row with the number of its last line."""
    # A line after the end shows whether a quote was left open, which the csv module lets pass.
    end, label = "\x1e", origin.label
    # As for polars, a carriage return by itself ends no line.
    lines = (each[:-2].replace("\r", " ") + each[-2:] if "\r" in each else each for each in lines)
    reader = csv.reader(chain(lines, [end]), delimiter=separator, skipinitialspace=True)
    line, previous_limit = origin.lines_before, csv.field_size_limit(limits.CELL_LENGTH)
    try:
        for row in reader:
            if row and row[-1].endswith(end):
                if whole and row != [end]:
                    raise DataError(f"A quote in line {line + 1:,} of {label} is never closed. Close it.")
                return
            line = origin.lines_before + reader.line_num
            yield row, line
    except csv.Error:
        raise DataError(
            f"A cell in line {line + 1:,} of {label} is longer than the limit of "
            f"{limits.CELL_LENGTH:,} characters. Check the line's quotes, and --separator."
        ) from None
    finally:
        csv.field_size_limit(previous_limit)


def _all_records(content: Content, dialect: Dialect) -> Iterator[tuple[list[str], int]]:
    return _records(text.lines_of(content), dialect.separator, content, True)


def _head_rows(content: Content, separator: str) -> tuple[list[list[str]], list[int]]:
    size = _HEAD_BYTES
    while True:
        whole = size >= len(content.data)
        lines = (line.decode(errors="replace") for line in io.BytesIO(content.data[:size]))
        lines = (line.removesuffix("\n") + "\n" for line in lines if whole or line.endswith("\n"))
        found = list(islice(_records(lines, separator, content, whole), HEAD_ROWS))
        if whole or len(found) >= 10:
            return [row for row, _ in found], [line for _, line in found]
        size *= 8


def _column_types(head: Head, sample: list[list[str]], locale: Locale, request: Request) -> list[type[pl.DataType]]:
    """A guess at which columns polars can parse as it reads. One later cell that disagrees undoes it."""
    as_text = {folded(name) for name in request.as_text}
    decimal = request.options.decimal or locale.decimal or ("." if locale.separator == "," else None)
    types: list[type[pl.DataType]] = []
    for index, name in enumerate(head.names):
        cells = [row[index] for row in sample if index < len(row) and row[index] not in ("", _MARKER)]
        # After whole numbers in the hundreds, a later 1.200 would be in doubt.
        whole = decimal != "." or (all(map(_WHOLE.fullmatch, cells)) and looks_grouped([*cells, "1.001"]))
        pattern, number = (_WHOLE, pl.Int64) if whole else (_PLAIN, pl.Float64)
        kept = not cells or folded(name) in as_text or is_id_name(name) or looks_grouped(cells)
        types.append(number if not kept and all(map(pattern.fullmatch, cells)) else pl.String)
    return types + [pl.String] * (max(map(len, sample), default=0) - len(types))


def _read_regular(content: Content, dialect: Dialect) -> pl.DataFrame | None:
    """The cells, with the guessed types if they hold and else as text. None if the rows are too irregular."""
    source, skipped = content.data[:], dialect.skipped_lines
    if len(source) < _HEAD_BYTES and source.count(b"\n") <= skipped:
        return None  # With no line after the header, polars 1 would take that for a row.
    if _LIKE_ZLIB.match(source):
        source, skipped = b"\n" + source, skipped + 1
    names = [f"column_{index}" for index in range(len(dialect.types))]
    as_text: list[type[pl.DataType]] = [pl.String] * len(names)
    for types in [as_text] if dialect.types == as_text else [dialect.types, as_text]:
        markers = {name: _MARKER for name, dtype in zip(names, types, strict=True) if dtype != pl.String}
        with suppress(pl.exceptions.PolarsError):
            cells = pl.read_csv(
                source,
                has_header=False,
                separator=dialect.separator,
                skip_lines=skipped,
                schema=dict(zip(names, types, strict=True)),
                null_values=markers or None,
            )
            # A row of nothing but markers must not pass for a blank one.
            if not (markers and blank_rows(cells).any() and _MARKER.encode() in source):
                return cells
    return None


def _read_irregular(content: Content, dialect: Dialect) -> pl.DataFrame:
    """Rows of any length, and quotes in the middle of a cell. Cells past the header's share one column."""
    width = len(dialect.head.names)
    schema = {f"column_{index}": pl.String for index in range(width + 1)}
    body = islice(_all_records(content, dialect), dialect.skipped_rows, None)
    batches = [pl.DataFrame(schema=schema)]
    while rows := [
        [*row[:width], *[""] * (width - len(row)), " ".join(row[width:])] for row, _ in islice(body, 50_000)
    ]:
        batches.append(pl.DataFrame(rows, schema=schema, orient="row"))
    return pl.concat(batches).select(pl.all().replace("", None))
