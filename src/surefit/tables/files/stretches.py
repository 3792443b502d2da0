"""Cutting a long separated text into stretches of whole rows, which can be read side by side."""

import codecs
import csv
import io
import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np

from surefit.core.sources.source import Source
from surefit.errors import DataError
from surefit.notes import Note
from surefit.tables.files import text
from surefit.tables.files.content import Bytes, Content, spooled
from surefit.tables.files.delimited import Dialect, find_dialect, read_rows
from surefit.tables.files.footer import Above
from surefit.tables.sheet import Request, Sheet

_TOP_BYTES = 2**22
_LOOK_BYTES, _LOOK_ROWS = 2**16, 20  # after a cut, to see that rows start there
_MOST_SKIPPED = 200  # lines, in search of that
_SCAN_BYTES = 2**19  # counted at a time, within the processor's cache
_TAIL_LINES = 150  # enough for any footer


@dataclass(frozen=True)
class Stretch:
    content: Content
    start: int
    stop: int
    lines_before: int
    encoding: str
    dialect: Dialect

    def read(self, request: Request, above: Above | None = None) -> Sheet:
        content = _between(self.content, self.start, self.stop, self.lines_before)
        if self.encoding not in ("utf-8", "utf-8-sig"):
            content = text.with_text(content, text.decoded(content, self.encoding))
        if self.dialect.aligned:
            content = text.aligned_to_tabs(content, self.dialect.aligned)
        return read_rows(content, self.dialect.after(self.lines_before), request, above)


def _between(content: Content, start: int, stop: int, lines_before: int = 0) -> Content:
    data = content.data[start:stop]
    _let_go(content, start, len(data))
    return Content(content.label, data, content.suffix, lines_before)


def _let_go(content: Content, start: int, size: int) -> None:
    """The system keeps the pages of a mapped temporary file if it can, but they no longer count as this process's."""
    if isinstance(content.data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED") and size:
        content.data.madvise(mmap.MADV_DONTNEED, start - start % mmap.PAGESIZE, size)


def top_of(content: Content, size: int = _TOP_BYTES) -> Content:
    """Whole lines from the start."""
    top = _between(content, 0, size)
    return (
        replace(top, data=top.data[: top.data.rfind(b"\n", 0, size) + 1 or None]) if size < len(content.data) else top
    )


def _is_wide(content: Content) -> bool:
    top = content.data[:_LOOK_BYTES]
    return 32 * top.count(b"\0") > len(top)


def has_plain_lines(content: Content) -> bool:
    """Whether the byte of a line feed ends each line, as it does not in UTF-16 or from an old Mac."""
    return not _is_wide(content) and re.search(rb"\r[^\n]", content.data[:_LOOK_BYTES]) is None


def with_plain_lines(content: Content, given: str | None) -> tuple[Content, tuple[Note, ...]]:
    """A copy in UTF-8, and any note on the encoding that it had."""
    encoding = text.encoding_of(_between(content, 0, _LOOK_BYTES) if _is_wide(content) else content, given)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    starts = range(0, len(content.data) + 1, 2**20)
    chunks = (decoder.decode(_between(content, at, at + 2**20).data[:], at == starts[-1]).encode() for at in starts)
    try:
        copy = Content(content.label, spooled(chunks), content.suffix)
    except UnicodeError:
        raise DataError(f"{content.label} is not all {encoding} text. Name its encoding with --encoding.") from None
    return copy, text.encoding_notes(copy, encoding, given)


def cut(
    content: Content, size: int, kind: type[Source[Any]], request: Request
) -> tuple[list[Stretch], tuple[Note, ...]]:
    """Stretches of about `size` bytes and a short last one, with the notes on the top of the text."""
    marks = range(0, len(content.data), size)
    counts, unusual = kind.of(marks).reduce(
        lambda start: _scan(content, start, size),
        lambda first, more: (first[0] + more[0], (first[1] + more[1])[:_LOOK_BYTES]),
    )
    top, given = top_of(content), request.options.encoding
    telling = replace(
        top, data=top_of(content, 2**12).data[:].rpartition(b"\n")[0] + b"\n" + unusual.rpartition(b"\n")[0]
    )
    encoding = text.encoding_of(telling, given)
    notes = text.encoding_notes(text.as_utf8(telling, encoding)[0], encoding, given)
    dialect = find_dialect(text.as_utf8(top, encoding)[0], request)[1]

    data, lines_at_marks = content.data, list(accumulate(counts, initial=0))
    first = len(codecs.BOM_UTF8) if data[:3] == codecs.BOM_UTF8 else 0
    for _ in range(dialect.skipped_lines):
        first = data.find(b"\n", first) + 1 or len(data)
    tail = _near_the_end(data, dialect.separator)
    cuts = {_row_start(content, mark, dialect) for mark in (*marks, tail) if first < mark <= tail}

    def lines_before(start: int) -> int:
        return lines_at_marks[start // size] + _between(content, start - start % size, start).data[:].count(b"\n")

    spans = pairwise(sorted({first, *cuts, len(data)}))
    stretches = [Stretch(content, start, stop, lines_before(start), encoding, dialect) for start, stop in spans]
    return stretches, (*notes, *dialect.head.notes)


def _near_the_end(data: Bytes, separator: str) -> int:
    """A place above any footer, and above the empty rows that a spreadsheet may leave."""
    end, filled = len(data), b""
    while end and not filled:
        start = max(end - _LOOK_BYTES, 0)
        filled = data[start:end].rstrip(f'{separator}" \r\n'.encode())
        end = start + len(filled)
    for _ in range(_TAIL_LINES):
        end = max(data.rfind(b"\n", 0, end), 0)
    return end


def _scan(content: Content, start: int, size: int) -> tuple[list[int], bytes]:
    """The number of lines in these bytes, and some whole ones from the first that is not ASCII."""
    lines, unusual, stop = 0, None, min(start + size, len(content.data))
    for at in range(start, stop, _SCAN_BYTES):
        values = np.frombuffer(content.data[at : min(at + _SCAN_BYTES, stop)], np.int8)
        lines += int(np.count_nonzero(values == ord("\n")))
        if unusual is None and values.min() < 0:
            first = content.data.rfind(b"\n", 0, at + int((values < 0).argmax())) + 1
            unusual = b"".join(content.data[first : first + _LOOK_BYTES].rpartition(b"\n")[:2])
    _let_go(content, start, stop - start)
    return [lines], unusual or b""


def _row_start(content: Content, mark: int, dialect: Dialect) -> int:
    """The start of a line after `mark` that is not within a quoted cell, as far as the next rows show.

    If that is ever wrong, the stretch before it ends with an open quote, which is an error.
    """
    start = content.data.find(b"\n", mark) + 1 or len(content.data)
    lines = list(islice(io.BytesIO(_between(content, start, start + 4 * _LOOK_BYTES).data[:]), 2 * _MOST_SKIPPED))
    texts, starts = [line.decode("latin-1") for line in lines], list(accumulate(map(len, lines), initial=start))
    for width in (len(dialect.head.names), None):
        for skipped in range(min(len(lines), _MOST_SKIPPED)):
            if all(islice(_sound_rows(texts[skipped:], dialect.separator, width), _LOOK_ROWS)):
                return starts[skipped]
    return start


def _sound_rows(lines: list[str], separator: str, width: int | None) -> Iterator[bool]:
    """Whether each row has its quotes in pairs, and `width` cells. The last may be cut short, so it is left out."""
    reader, first = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    try:
        for row in reader:
            if reader.line_num < len(lines):
                yield sum(line.count('"') for line in lines[first : reader.line_num]) % 2 == 0 and width in (
                    len(row),
                    None,
                )
            first = reader.line_num
    except csv.Error:
        yield False
