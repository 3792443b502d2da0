"""Parquet and Arrow files, from which any columns of a block of rows can be read directly."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from surefit.tables.files.content import Content
from surefit.tables.frames import arrow_sheet
from surefit.tables.sheet import Request, Sheet
from surefit.tables.words import refusing

PARQUET, ARROW = b"PAR1\x15", b"ARROW1\0\0"
_BUFFER_BYTES = 2**20  # of each column at a time, so that a large row group is never held whole
_LAGGING_PARTS = 2  # Threads take parts in order, but may ask for their rows so many parts late.


@contextmanager
def _reading(content: Content) -> Iterator[Any]:
    """Give the pyarrow module, and refuse a file that turns out to be damaged or changes while it is read."""
    import pyarrow.parquet

    complaint, errors = f"{content.label} is not a whole Parquet or Arrow file", (pyarrow.ArrowException, OSError)
    with content.unchanged(), refusing(complaint, "Save or copy it again.", errors):
        yield pyarrow


def read_columnar(content: Content, _: Request) -> Sheet:
    start = content.data[:8]
    with _reading(content) as arrow, content.for_arrow() as file:
        if start.startswith(PARQUET):
            table = arrow.parquet.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False).read()
        else:
            table = (arrow.ipc.open_file if start == ARROW else arrow.ipc.open_stream)(file).read_all()
    return arrow_sheet(content.label, table.schema, len(table), lambda places: [table.column(at) for at in places])


class Cursor:
    """How far some row groups have been decoded. They can be read only from their start, so the next part goes on."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.start_at(None, iter(()), 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cursor, ()

    def start_at(self, subject: Any, batches: Iterator[Any], row: int) -> None:
        self.subject, self.batches, self.held, self.first, self.end = subject, batches, list[Any](), row, row

    def advance(self, rows: range) -> None:
        """Decode up to the end of these rows, and let go of those well before them."""
        while self.end < rows.stop:
            self.held.append(next(self.batches))
            self.end += len(self.held[-1])
            while self.first + len(self.held[0]) <= rows.start - _LAGGING_PARTS * len(rows) and len(self.held) > 1:
                self.first += len(self.held.pop(0))


@dataclass(frozen=True)
class Columnar:
    """Some rows of such a file. It stores them in groups."""

    content: Content
    schema: Any
    metadata: Any  # of a Parquet file
    heights: Sequence[int]  # of the groups
    groups: range = range(0)  # those that hold the rows
    rows: range = range(0)
    cursor: Cursor = field(default_factory=Cursor)

    @staticmethod
    def of(content: Content) -> "Columnar | None":
        if not content.data[:8].startswith((PARQUET, ARROW)):
            return None
        with _reading(content) as arrow, content.for_arrow() as file:
            if content.data[: len(PARQUET)] == PARQUET:
                metadata = (parquet := arrow.parquet.ParquetFile(file)).metadata
                heights = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
                return Columnar(content, parquet.schema_arrow, metadata, heights)
            first = arrow.ipc.open_file(file, options=arrow.ipc.IpcReadOptions(included_fields=[0]))
            heights = [len(first.get_batch(group)) for group in range(first.num_record_batches)]
            return Columnar(content, arrow.ipc.open_file(file).schema, None, heights)

    def cut(self, size: int, cursor: Cursor) -> Iterator["Columnar"]:
        """Parts of about `size` bytes: small groups are joined, and a large one is split evenly."""
        step, starts, first = max(size // (8 * len(self.schema) or 1), 1), np.cumsum([0, *self.heights]).tolist(), 0
        for last in range(1, len(starts)):
            if (height := starts[last] - starts[first]) >= step or last == len(self.heights):
                ends = np.linspace(starts[first], starts[last], max(round(height / step), 1) + 1).astype(int).tolist()
                for rows in map(range, ends, ends[1:]):
                    yield replace(self, groups=range(first, last), rows=rows, cursor=cursor)
                first = last
        yield from [self] * (not self.heights)

    def sheet(self) -> Sheet:
        sheet = arrow_sheet(self.content.label, self.schema, len(self.rows), self._columns)
        return replace(sheet, rows_before=self.rows.start).with_keys(self.content.keys)

    def _columns(self, places: Sequence[int]) -> list[Any]:
        order, cursor = sorted(places), self.cursor
        subject = (id(self.content), self.groups, *order)
        with cursor.lock, _reading(self.content) as arrow:
            if cursor.subject != subject or cursor.first > self.rows.start:
                cursor.start_at(subject, self._batches(arrow, order), sum(self.heights[: self.groups.start]))
            cursor.advance(self.rows)
            table = arrow.Table.from_batches(cursor.held).slice(self.rows.start - cursor.first, len(self.rows))
        by_place = dict(zip(order, table.columns, strict=True))
        return [by_place[place] for place in places]

    def _batches(self, arrow: Any, places: list[int]) -> Iterator[Any]:
        with self.content.for_arrow() as file:
            if self.metadata is None:
                reader = arrow.ipc.open_file(file, options=arrow.ipc.IpcReadOptions(included_fields=places))
                yield from map(reader.get_batch, self.groups)
                return
            names = [self.schema.field(place).name for place in places]
            stored = arrow.parquet.ParquetFile(
                file, metadata=self.metadata, buffer_size=_BUFFER_BYTES, pre_buffer=False
            )
            yield from (batch.select(names) for batch in stored.iter_batches(len(self.rows), self.groups, names))
