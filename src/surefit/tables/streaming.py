"""Files and frames that are too large for memory, or that a cluster reads, as sheets of a bounded size."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from math import ceil
from typing import Any

import polars as pl

from surefit.core.sources.parts import spread_rows, starts_of
from surefit.core.sources.source import Source
from surefit.core.sources.spill import SpilledSource, part_bytes, streamed_from
from surefit.notes import Note
from surefit.tables.files import formats, stretches
from surefit.tables.files.content import GZIP, Content, Guard, load
from surefit.tables.files.footer import Sums
from surefit.tables.files.readers import check_sheets, is_separated_text, read_file
from surefit.tables.frames import read_frame, readable_frame
from surefit.tables.meaning.identifiers import SAMPLE_ROWS
from surefit.tables.meaning.numbers import loose_numbers
from surefit.tables.parts import TableParts
from surefit.tables.sheet import LazyColumns, Request, Sheet
from surefit.tables.table import Table

_SCANS: dict[bytes, tuple[str, Callable[..., pl.LazyFrame]]] = {
    b"PAR1\x15": ("Parquet", pl.scan_parquet),
    b"ARROW": ("Arrow", pl.scan_ipc),
}
_TOP_PARTS = 8
_ON_A_CLUSTER = 4  # times the usual part, since each is a task
_WHOLE_PARTS = 2  # a text up to so many parts long is not cut


@dataclass(frozen=True)
class _Columnar:
    """Some rows of a file from which any rows and columns can be read directly."""

    label: str
    unchanged: Guard
    kind: str
    scan: pl.LazyFrame
    schema: pl.Schema
    start: int
    rows: int

    @staticmethod
    def of(content: Content) -> "_Columnar | None":
        if (signature := content.data[:5]) not in _SCANS:
            return None
        kind, scanner = _SCANS[signature]
        with content.unchanged(), formats.whole_file(content.label, kind):
            scan = scanner(content.for_polars, glob=False)
            rows = scan.select(pl.len()).collect().item()
            return _Columnar(content.label, content.unchanged, kind, scan, scan.collect_schema(), 0, rows)

    def cut(self, size: int) -> Iterator["_Columnar"]:
        step = max(size // (8 * len(self.schema) or 1), 1)
        return (replace(self, start=at, rows=min(step, self.rows - at)) for at in range(0, max(self.rows, 1), step))

    def sheet(self) -> Sheet:
        columns = LazyColumns(len(self.schema), self._read, self.schema.dtypes())
        return Sheet(self.label, self.schema.names(), columns, self.rows, rows_before=self.start)

    def _read(self, places: Sequence[int]) -> list[pl.Series]:
        with self.unchanged(), formats.whole_file(self.label, self.kind):
            return self.scan.select(pl.nth(places)).slice(self.start, self.rows).collect().get_columns()


def size_of(content: Content) -> float:
    """About the bytes that a file's table takes in memory."""
    if columnar := _Columnar.of(content):
        return 8 * columnar.rows * len(columnar.schema)
    return _text_size(content)


def _text_size(content: Content) -> float:
    if content.data[:2] == GZIP:
        # gzip's own count stops at 4 GiB.
        return max(int.from_bytes(content.data[-4:], "little"), 2 * len(content.data))
    top = content.data[: 2**16]
    cells, letters = sum(map(top.count, b",;\t| \n")), len(top.translate(None, b",;\t| \n0123456789.-"))
    return len(content.data) * (8 * cells + letters) / max(len(top), 1)


@dataclass
class _Plan:
    """What to read for each part. A text's last few rows are read afterwards, since one may total all others."""

    kind: type[Source[Any]]
    request: Request
    pieces: list[_Columnar | Callable[[], Sheet]] = field(default_factory=list)
    tails: list[tuple[range, stretches.Stretch]] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def add(self, content: Content) -> None:
        local = self.kind is SpilledSource
        size = part_bytes() * (1 if local else _ON_A_CLUSTER)
        if columnar := _Columnar.of(content):
            self.pieces += columnar.cut(size)
        elif _text_size(content) <= _WHOLE_PARTS * size or not self._add_text(content, size, local):
            self.pieces.append(partial(read_file, content, self.request))

    def _add_text(self, content: Content, size: int, local: bool) -> bool:
        """A copy that is unpacked or recoded here is of no use to a cluster's workers."""
        request = self.request
        recoded: tuple[Note, ...] = ()
        content = load(content) if local and content.data[:2] == GZIP else content
        if content.data[:2] == GZIP or not is_separated_text(stretches.top_of(content, 2**17), request):
            return False
        if not stretches.has_plain_lines(content):
            if not local:
                return False
            content, recoded = stretches.with_plain_lines(content, request.options.encoding)
            request = replace(request, options=replace(request.options, encoding="utf-8"))
        found, notes = stretches.cut(content, size, self.kind, request)
        if len(found) < 2:
            return False
        first = len(self.pieces)
        self.pieces += [partial(stretch.read, request) for stretch in found[:-1]]
        self.tails.append((range(first, len(self.pieces)), found[-1]))
        self.notes += (*recoded, *notes)
        return True

    def sheets(self) -> Source[list[Sheet]]:
        """Text is parsed here, once. Columnar files stay where they are."""
        parsed = self.kind.of(self.pieces).map(lambda piece: piece if isinstance(piece, _Columnar) else piece())
        if not all(isinstance(piece, _Columnar) for piece in self.pieces):
            parsed = parsed.keep()
        sheets = parsed.map(lambda piece: piece.sheet() if isinstance(piece, _Columnar) else piece)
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
    return _table(plan.sheets(), request, len(files) > 1, plan.notes)


def stream_lazy_frame(frame: pl.LazyFrame, request: Request) -> TableParts | pl.DataFrame:
    """The frame itself, if it turns out small. Its query runs once."""
    with readable_frame():
        width = max(len(frame.collect_schema()), 1)
        batches, held, size = iter(frame.collect_batches(chunk_size=max(part_bytes() // (8 * width), 1))), [], 0.0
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
    return _table(sheets.map_with(lambda sheet, start: [replace(sheet, rows_before=start)], starts), request, False)


def _table(parts: Source[list[Sheet]], request: Request, several: bool, notes: Iterable[Note] = ()) -> TableParts:
    def outline(sheet: Sheet) -> tuple[Sheet, Any]:
        """The sheet without its cells, and whatever sets it apart from other parts."""
        return replace(sheet, columns=(), row_numbers=None), (
            tuple(sheet.names),
            tuple(sheet.dtypes()),
            sheet.locale,
        )

    outlines = parts.each(lambda sheets: list(map(outline, sheets)))
    sheets = [sheet for own in outlines for sheet, _ in own]
    check_sheets(sheets, hint=False)
    heights = [sum(sheet.height for sheet, _ in own) for own in outlines]
    filled = [index for index, height in enumerate(heights) if height]
    kinds = {kind: index for index in reversed(filled) for sheet, kind in outlines[index] if sheet.height}
    shown = sorted({*kinds.values(), *(filled[at] for at in spread_rows(len(filled), _TOP_PARTS))})
    options, rows = request.options, ceil(SAMPLE_ROWS / len(shown))
    tops = parts.pick(shown).reduce(lambda own: [sheet.head(rows) for sheet in own if sheet.height])
    tables = parts.pick(filled).map(lambda own: Table([sheet for sheet in own if sheet.height], options, several))
    # The parts of a file may each make the same remark.
    remarks: dict[tuple[str, str], Note] = {}
    for sheet in sheets:
        for note in sheet.notes:
            gist = re.sub(r"[\d,]+( rows?)?", "", note.message) if note.kind == "layout" else note.message
            remarks.setdefault((sheet.label, gist), note)
    read = sum(sheet.height + sheet.left_out for sheet in sheets)
    return TableParts(
        tables, [heights[at] for at in filled], Table(tops, options, several), read, (*notes, *remarks.values())
    )
