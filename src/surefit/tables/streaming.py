"""Files and frames that are too large for memory, or that a cluster reads, as sheets of a bounded size."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from math import ceil
from typing import Any

import polars as pl

from surefit.core.sources.memory import part_bytes, streamed_from
from surefit.core.sources.parts import spread_rows, starts_of
from surefit.core.sources.source import Source
from surefit.core.sources.spill import SpilledSource
from surefit.notes import Note
from surefit.tables.files import stretches, text
from surefit.tables.files.columnar import Columnar, Cursor
from surefit.tables.files.content import Content, load, peek
from surefit.tables.files.footer import Sums
from surefit.tables.files.labels import Codebook
from surefit.tables.files.readers import binary_reader, check_sheets, read_file, text_reader
from surefit.tables.frames import read_frame, readable_frame
from surefit.tables.meaning.identifiers import SAMPLE_ROWS
from surefit.tables.meaning.numbers import loose_numbers
from surefit.tables.parts import TableParts
from surefit.tables.sheet import Request, Sheet
from surefit.tables.table import Files, Table

_TOP_PARTS = 8
_ON_A_CLUSTER = 4  # times the usual part, since each is a task
_WHOLE_PARTS = 2  # a text up to so many parts long is not cut


def size_of(content: Content) -> float:
    """About the bytes that a file's table takes in memory."""
    if columnar := Columnar.of(content):
        return 8 * sum(columnar.heights) * len(columnar.schema)
    return _text_size(*peek(content)[:2])


def _text_size(start: Content, size: float) -> float:
    top = start.data[: text.SAMPLE_BYTES]
    cells, letters = sum(map(top.count, b",;\t| \n")), len(top.translate(None, b",;\t| \n0123456789.-"))
    return size * (8 * cells + letters) / max(len(top), 1)


@dataclass
class _Plan:
    """What to read for each part. A text's last few rows are read afterwards, since one may total all others."""

    kind: type[Source[Any]]
    request: Request
    pieces: list[Columnar | Callable[[], Sheet]] = field(default_factory=list)
    tails: list[tuple[range, stretches.Stretch]] = field(default_factory=list)
    cursor: Cursor = field(default_factory=Cursor)

    def add(self, content: Content) -> None:
        local = self.kind is SpilledSource
        size = part_bytes() * (1 if local else _ON_A_CLUSTER)
        if columnar := Columnar.of(content):
            self.pieces += columnar.cut(size, self.cursor)
        elif not self._add_text(content, size, local):
            self.pieces.append(partial(read_file, content, self.request))

    def _add_text(self, content: Content, size: int, local: bool) -> bool:
        """Whether it is a long text that could be cut. A copy unpacked or recoded here is of no use to a cluster."""
        request, (top, unpacked, packed) = self.request, peek(content)
        copied = packed or request.options.lines
        if _text_size(top, unpacked) <= _WHOLE_PARTS * size or binary_reader(top) or (copied and not local):
            return False
        content = load(content) if packed else content
        encoding, notes = text.encoding_of(content, request.options.encoding, self.kind)
        if not text.has_plain_lines(content, encoding):
            if not local:
                return False
            content, encoding = text.as_utf8(content, encoding), "utf-8"
        if request.options.lines:
            content = text.chosen_lines(content, request.options.span)
        if text_reader(top := stretches.top_of(content, encoding), request) or not top.data:
            return False
        if len(found := stretches.cut(content, encoding, size, self.kind, request)) < 2:
            return False
        *found, tail = (replace(stretch, notes=notes) for stretch in found)
        self.tails.append((range(len(self.pieces), len(self.pieces) + len(found)), tail))
        self.pieces += [partial(stretch.read, request) for stretch in found]
        return True

    def sheets(self) -> Source[list[Sheet]]:
        """Text is parsed here, once. Columnar files stay where they are."""
        parsed = self.kind.of(self.pieces).map(lambda piece: piece if isinstance(piece, Columnar) else piece())
        if not all(isinstance(piece, Columnar) for piece in self.pieces):
            parsed = parsed.keep()
        sheets = parsed.map(lambda piece: piece.sheet() if isinstance(piece, Columnar) else piece)
        ends = {own[-1]: tail.read(self.request, partial(_sums, sheets.pick(own))) for own, tail in self.tails}
        return sheets.map_with(lambda sheet, end: [sheet, *filter(None, [end])], map(ends.get, range(len(sheets))))


def _sums(sheets: Source[Sheet], place: int, decimal: str | None) -> Sums:
    return sheets.reduce(
        lambda s: Sums.of(loose_numbers(s.columns[place], decimal)) if place < len(s.columns) else Sums()
    )


def stream_files(files: Sequence[Content], kind: type[Source[Any]], request: Request) -> TableParts:
    plan = _Plan(kind, request)
    for file in files:
        plan.add(file)
    return _table(plan.sheets(), request)


def stream_lazy_frame(frame: pl.LazyFrame, request: Request) -> TableParts | pl.DataFrame:
    """The frame itself, if it turns out small. Its query runs once."""
    with readable_frame():
        width = max(len(frame.collect_schema()), 1)
        rows, held, size = max(part_bytes() // (8 * width), 1), [], 0.0
        in_batches = getattr(frame, "collect_batches", None)  # from polars 1.34 on
        batches = iter(in_batches(chunk_size=rows) if in_batches else frame.collect().iter_slices(rows))
        for batch in batches:
            held.append(batch)
            if (size := size + max(batch.estimated_size(), 8 * batch.height * width)) > streamed_from():
                return stream_frames(SpilledSource.of_stream(map(read_frame, chain(_emptying(held), batches))), request)
        return pl.concat(held) if held else pl.DataFrame(schema=frame.collect_schema())


def _emptying(items: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    while items:
        yield items.pop(0)


def stream_frames(sheets: Source[Sheet], request: Request) -> TableParts:
    """Of the parts of one frame."""
    starts = starts_of(sheets.each(lambda sheet: sheet.height))
    return _table(sheets.map_with(lambda sheet, start: [replace(sheet, rows_before=start)], starts), request)


def _table(parts: Source[list[Sheet]], request: Request) -> TableParts:
    def outline(sheet: Sheet) -> tuple[Sheet, Any]:
        """The sheet without its cells, and whatever sets it apart from other parts."""
        return replace(sheet, columns=(), row_numbers=None), (*sheet.names, *map(str, sheet.dtypes()), sheet.locale)

    outlines = parts.each(lambda sheets: list(map(outline, sheets)))
    sheets = [sheet for own in outlines for sheet, _ in own]
    check_sheets(sheets, hint=False)
    codebook = Codebook(sheets, request)
    parts = parts.map(lambda own: list(map(codebook.applied, own)))
    heights = [sum(sheet.height for sheet, _ in own) for own in outlines]
    filled = [index for index, height in enumerate(heights) if height]
    kinds = {kind: index for index in reversed(filled) for sheet, kind in outlines[index] if sheet.height}
    shown = sorted({*kinds.values(), *(filled[at] for at in spread_rows(len(filled), _TOP_PARTS))})
    options, rows = request.options, ceil(SAMPLE_ROWS / len(shown))
    files = Files.of([sheet for sheet in sheets if sheet.height])
    tops = parts.pick(shown).reduce(lambda own: [sheet.head(rows) for sheet in own if sheet.height])
    tables = parts.pick(filled).map(lambda own: Table([sheet for sheet in own if sheet.height], options, files))
    read, notes = sum(sheet.height + sheet.left_out for sheet in sheets), (*_once_each(sheets), *codebook.notes)
    return TableParts(tables, [heights[at] for at in filled], Table(tops, options, files), read, notes)


def _once_each(sheets: Sequence[Sheet]) -> list[Note]:
    """Return the notes of the sheets. One that several parts of a file make is given once, with all of its columns."""
    notes: dict[tuple[str, str], Note] = {}
    for sheet in sheets:
        for note in sheet.notes:
            gist = re.sub(r"[\d,]+( rows?)?", "", note.message) if note.kind == "layout" else note.message
            if (first := notes.setdefault((sheet.label, gist), note)).columns != note.columns:
                notes[sheet.label, gist] = replace(first, columns=tuple(sorted({*first.columns, *note.columns})))
    return list(notes.values())
