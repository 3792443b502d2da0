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
from surefit.tables.files.header import HEAD_ROWS, Head, Row, find_head, with_row_names
from surefit.tables.files.rows import checked
from surefit.tables.meaning.identifiers import is_id_name
from surefit.tables.meaning.numbers import Locale, looks_grouped, shown_decimal
from surefit.tables.sheet import Request, Sheet
from surefit.tables.words import folded

_HEAD_BYTES = 2**18  # enough for the first hundred rows of a few hundred columns
_NO_SEPARATOR = "\x1f"
_MARKER = "NA"  # polars takes one marker of a missing value for a column, and this is by far the commonest.
_LIKE_ZLIB = re.compile(rb"x[\x01^\x9c\xda]")  # polars would try to unpack a text that starts so.
_LONE_RETURN = re.compile(r"\r(?!\n|\Z)")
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
    header_lines: int  # all that lie above the data, with any titles and labels


def read_delimited(content: Content, request: Request) -> Sheet:
    content, dialect = find_dialect(content, request)
    start, lines_before = content.after_lines(dialect.header_lines), content.lines_before + dialect.header_lines
    return read_rows(content.between(start, len(content.data), lines_before), dialect, request, nothing_above)


def find_dialect(content: Content, request: Request) -> tuple[Content, Dialect]:
    """Return the text, with tabs for any spaces that line it up, and its dialect."""
    content, found = text.find_separator(content, request)
    aligned = text.aligned_cell(content) if found == " " else None
    if aligned:
        content = text.aligned_to_tabs(content, aligned)
    separator = "\t" if aligned else found or _NO_SEPARATOR
    rows, line_ends = _head_rows(content, separator)
    limits.check_width(max(map(len, rows), default=0), content.label)
    if not any(map(any, rows)):  # A text that is mostly blank lines is refused as that, and not as empty.
        limits.check_lines(content.data[:], 1, content.label)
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
    return content, Dialect(separator, aligned, head, locale, types, spaced, lines)


def read_rows(content: Content, dialect: Dialect, request: Request, above: Above | None) -> Sheet:
    """Read whole rows from below the header: all of them, or one stretch of a long text.

    `above` is None if more rows follow. Otherwise it has the sums of earlier stretches, which a last row may total.
    """
    head = replace(dialect.head, start=content.lines_before - (dialect.head.breaks or 0))
    _check_size(content, len(dialect.types))
    regular = None if dialect.spaced_quotes else _read_regular(content, dialect)
    cells = _read_irregular(content, dialect) if regular is None else regular
    sheet = body_of(cells, head, request, content.label, dialect.locale, above)
    sheet = checked(sheet, content, dialect.separator, head.start, regular is not None, above is nothing_above)
    sheet = replace(sheet, obeys=("separator", "encoding", "header", "lines"))
    if not request.scoring or len(head.names) < 2 or not (blank := blank_rows(pl.DataFrame(sheet.columns))).any():
        return sheet
    # A row of empty cells is a row to predict. A line without even a separator is none, as in R and pandas.
    widths = np.array([len(row) for row, _ in _records(text.lines_of(content), dialect.separator, content)])
    numbers = np.asarray(sheet.row_numbers)
    kept = ~blank | (widths.take(numbers - head.start - 1, mode="clip") > 1)
    columns = [column.filter(kept) for column in sheet.columns]
    return replace(sheet, columns=columns, height=int(kept.sum()), row_numbers=numbers[kept])


def _check_size(content: Content, width: int) -> None:
    """This comes before parsing, since polars pads short rows and makes many copies of a cell that it refuses."""
    data, most = content.data[:], limits.LINE_BYTES
    limits.check_lines(data, width, content.label)
    for start in range(0, len(data) - most, most):
        if data.find(b"\n", start, start + most) < 0:
            line = content.lines_before + data.count(b"\n", 0, start) + 1
            raise DataError(f"Line {line:,} of {content.label} is longer than the limit of {most >> 20} MiB. Cut it.")


def _records(lines: Iterable[str], separator: str, origin: Content, whole: bool = True) -> Iterator[tuple[Row, int]]:
    """Yield each row with the number of its last line. If the lines are the `whole` text, no quote may stay open."""
    # A line after the end shows whether a quote was left open, which the csv module lets pass.
    end, label = "\x1e", origin.label
    # As for polars, a carriage return by itself ends no line.
    lines = (_LONE_RETURN.sub(" ", each) if "\r" in each else each for each in lines)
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


def _head_rows(content: Content, separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the first rows, and the last line of each. Long rows take more of the text, until there are ten."""
    size = _HEAD_BYTES
    while True:
        whole = size >= len(content.data)
        lines = (each.decode(errors="replace") for each in io.BytesIO(content.data[:size]) if whole or b"\n" in each)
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
    """Return the cells, with the guessed types if they hold and else as text.

    None leaves them to the csv module: the rows are too irregular for polars, or a cell may be over the limit.
    """
    source, skipped = content.data[:], 0
    if _LIKE_ZLIB.match(source):
        source, skipped = b"\n" + source, 1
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
                lengths = (column.str.len_bytes() for column in cells.select(pl.col(pl.String)))
                return None if any((each > limits.CELL_LENGTH).any() for each in lengths) else cells
    return None


def _read_irregular(content: Content, dialect: Dialect) -> pl.DataFrame:
    """Rows of any length, and quotes in the middle of a cell. Cells past the header's share one column."""
    width = len(dialect.head.names)
    schema = {f"column_{index}": pl.String for index in range(width + 1)}
    body = _records(text.lines_of(content), dialect.separator, content)
    batches = [pl.DataFrame(schema=schema)]
    while rows := [
        [*row[:width], *[""] * (width - len(row)), " ".join(row[width:])] for row, _ in islice(body, 50_000)
    ]:
        batches.append(pl.DataFrame(rows, schema=schema, orient="row"))
    return pl.concat(batches).select(pl.all().replace("", None))
