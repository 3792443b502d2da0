"""Files and frames that are too large for memory, or that a cluster reads, as sheets of a bounded size."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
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

_TOP_PARTS = 8  # from all over a table, whose first rows make the sample in which identifiers are looked for
_ON_A_CLUSTER = 4  # times the usual part, since each is a task
_WHOLE_PARTS = 2  # a text up to so many parts long is not cut


def size_of(content: Content) -> float:
    """Estimate the bytes that a file's table takes in memory."""
    if columnar := Columnar.of(content):
        return 8 * sum(columnar.heights) * len(columnar.schema)
    return _text_size(*peek(content)[:2])


def _text_size(start: Content, size: float) -> float:
    top = start.data[: text.SAMPLE_BYTES]
    cells, letters = sum(map(top.count, b",;\t| \n")), len(top.translate(None, b",;\t| \n0123456789.-"))
    return size * (8 * cells + letters) / max(len(top), 1)


def stream_files(files: Sequence[Content], kind: type[Source[Any]], request: Request) -> TableParts:
    """Cut the files into parts. Text is parsed here, once, and columnar files stay where they are."""
    size, cursor = part_bytes() * (1 if kind is SpilledSource else _ON_A_CLUSTER), Cursor()
    pieces: list[Columnar | Callable[[], Sheet]] = []
    tails: dict[range, stretches.Stretch] = {}  # the last few rows of each long text, by the parts above them
    for content in files:
        if columnar := Columnar.of(content):
            pieces += columnar.cut(size, cursor)
        elif len(found := _stretches(content, size, kind, request)) > 1:
            tails[range(len(pieces), len(pieces) + len(found) - 1)] = found[-1]
            pieces += [partial(stretch.read, request) for stretch in found[:-1]]
        else:
            pieces.append(partial(read_file, content, request))
    parsed = kind.of(pieces).map(lambda piece: piece if isinstance(piece, Columnar) else piece())
    if not all(isinstance(piece, Columnar) for piece in pieces):
        parsed = parsed.keep()
    sheets = parsed.map(lambda piece: piece.sheet() if isinstance(piece, Columnar) else piece)
    # A tail is read last, since one of its rows may total all others. It joins the part above it.
    ends = {above[-1]: [tail.read(request, partial(_sums, sheets.pick(above)))] for above, tail in tails.items()}
    parts = sheets.map_with(lambda sheet, end: [sheet, *end], (ends.get(at, []) for at in range(len(sheets))))
    return _table(parts, request)


def _stretches(content: Content, size: int, kind: type[Source[Any]], request: Request) -> list[stretches.Stretch]:
    """Cut a long separated text, and nothing else. A copy unpacked or recoded here is of no use to a cluster."""
    (top, unpacked, packed), local = peek(content), kind is SpilledSource
    copied = packed or request.options.lines
    if _text_size(top, unpacked) <= _WHOLE_PARTS * size or binary_reader(top) or (copied and not local):
        return []
    content = load(content)
    encoding, notes = text.encoding_of(content, request.options.encoding, kind)
    if not text.has_plain_lines(content, encoding):
        if not local:
            return []
        content, encoding = text.as_utf8(content, encoding), "utf-8"
    if request.options.lines:
        content = text.chosen_lines(content, request.options.span)
    if text_reader(top := stretches.top_of(content, encoding), request) or not top.data:
        return []
    return [replace(stretch, notes=notes) for stretch in stretches.cut(content, encoding, size, kind, request)]


def _sums(sheets: Source[Sheet], place: int, decimal: str | None) -> Sums:
    return sheets.reduce(
        lambda s: Sums.of(loose_numbers(s.columns[place], decimal)) if place < len(s.columns) else Sums()
    )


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
                earlier = (held.pop(0) for _ in range(len(held)))  # Each is let go once it is on disk.
                return stream_frames(SpilledSource.of_stream(map(read_frame, chain(earlier, batches))), request)
        return pl.concat(held) if held else pl.DataFrame(schema=frame.collect_schema())


def stream_frames(sheets: Source[Sheet], request: Request) -> TableParts:
    """Return the table whose parts are these pieces of one frame."""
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
