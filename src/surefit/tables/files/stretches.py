"""Cutting a long separated text into stretches of whole rows, which can be read side by side."""

import csv
import io
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise, product
from typing import Any

import numpy as np

from surefit.core.sources.source import Source
from surefit.notes import Note
from surefit.tables.files import limits, text
from surefit.tables.files.content import Content
from surefit.tables.files.delimited import Dialect, find_dialect, read_rows
from surefit.tables.files.footer import Above
from surefit.tables.files.header import is_value
from surefit.tables.files.sections import YEAR
from surefit.tables.sheet import Request, Sheet

_TOP_BYTES = 2**22  # from which the dialect is found: the header and some rows of even a very wide table
_LOOK_BYTES, _LOOK_ROWS = 2**16, 20  # after a cut, to see that rows start there
_MOST_SKIPPED = 200  # lines, in search of that
_TAIL_LINES = 150  # enough for any footer


@dataclass(frozen=True)
class Stretch:
    content: Content
    start: int
    stop: int
    lines_before: int
    encoding: str
    dialect: Dialect
    notes: tuple[Note, ...] = ()  # on the encoding

    def read(self, request: Request, above: Above | None = None) -> Sheet:
        content = text.as_utf8(self.content.between(self.start, self.stop, self.lines_before), self.encoding)
        if self.dialect.aligned:
            content = text.aligned_to_tabs(content, self.dialect.aligned)
        sheet = read_rows(content, self.dialect, request, above)
        return text.with_encoding_notes(sheet, self.notes).with_keys(content.keys)


def top_of(content: Content, encoding: str) -> Content:
    """Whole lines from the start, in UTF-8."""
    top = content.between(0, _TOP_BYTES).data[:]
    whole = top[: top.rfind(b"\n") + 1] if len(top) < len(content.data) else top
    return text.as_utf8(replace(content, data=whole), encoding)


def cut(content: Content, encoding: str, size: int, kind: type[Source[Any]], request: Request) -> list[Stretch]:
    """Return stretches of about `size` bytes below the header, and a short last one that holds any footer."""
    marks = range(0, len(content.data), size)
    counts = kind.of(marks).each(lambda start: _count_lines(content, start, start + size))
    if 0 in counts[:-1] or not content.data[-_LOOK_BYTES:].strip():
        deque(limits.within_rows(content.chunks(), content.label), 0)
    lines_at_marks = list(accumulate(counts, initial=content.lines_before))

    def lines_before(start: int) -> int:
        return lines_at_marks[start // size] + _count_lines(content, start - start % size, start)

    dialect = find_dialect(top_of(content, encoding), request)[1]
    first = content.after_lines(dialect.header_lines)
    above_footer = max(lines_before(_end_of_cells(content, dialect.separator)) - _TAIL_LINES, content.lines_before)
    block = bisect_right(lines_at_marks, above_footer) - 1
    tail = content.after_lines(above_footer - lines_at_marks[block], block * size)
    cuts = {_row_start(content, mark, dialect) for mark in (*marks, tail) if first < mark <= tail}
    spans = pairwise(sorted({first, *cuts, len(content.data)}))
    return [Stretch(content, start, stop, lines_before(start), encoding, dialect) for start, stop in spans]


def _end_of_cells(content: Content, separator: str) -> int:
    """Return where the text ends, but for the empty rows that a spreadsheet may leave."""
    for start in reversed(range(0, len(content.data), _LOOK_BYTES)):
        if filled := content.data[start : start + _LOOK_BYTES].rstrip(f'{separator}" \r\n'.encode()):
            return start + len(filled)
    return 0


def _count_lines(content: Content, start: int, stop: int) -> int:
    chunks = content.chunks(start, stop)
    return sum(int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n"))) for chunk in chunks)


def _row_start(content: Content, mark: int, dialect: Dialect) -> int:
    """The start of a line after `mark` that is not within a quoted cell, as far as the next rows show.

    If that is ever wrong, the stretch before it ends with an open quote, which is an error. A row with a number other
    than a year is preferred, so that the header of a second table stays with the gap or title that gives it away.
    """
    start = content.after_lines(1, mark)
    lines = list(islice(io.BytesIO(content.between(start, start + 4 * _LOOK_BYTES).data[:]), 2 * _MOST_SKIPPED))
    texts, starts = [line.decode("latin-1") for line in lines], list(accumulate(map(len, lines), initial=start))
    for width, valued in product((len(dialect.head.names), None), (True, False)):
        for skipped in range(min(len(lines), _MOST_SKIPPED)):
            cells = (cell.strip('" \r\n') for cell in texts[skipped].split(dialect.separator))
            if valued and not any(is_value(cell) and not YEAR.fullmatch(cell) for cell in cells):
                continue
            if all(islice(_sound_rows(texts[skipped:], dialect.separator, width), _LOOK_ROWS)):
                return starts[skipped]
    return start


def _sound_rows(lines: list[str], separator: str, width: int | None) -> Iterator[bool]:
    """Whether each row has its quotes in pairs, and `width` cells. The last may be cut short, so it is left out."""
    reader, first = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for row in reader:
            if reader.line_num < len(lines):
                quotes = sum(line.count('"') for line in lines[first : reader.line_num])
                yield quotes % 2 == 0 and width in (len(row), None)
            first = reader.line_num
    except csv.Error:
        yield False
