"""Parquet and Arrow files, from which any columns of a block of rows can be read directly."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from surefit.errors import DataError
from surefit.tables.files.content import Content
from surefit.tables.frames import arrow_sheet
from surefit.tables.sheet import Request, Sheet
from surefit.tables.words import first_line

PARQUET, ARROW = b"PAR1\x15", b"ARROW1\0\0"


@contextmanager
def _opened(content: Content) -> Iterator[tuple[Any, Any]]:
    """The pyarrow module, and the file."""
    import pyarrow.parquet

    with content.unchanged():
        try:
            with content.for_arrow() as file:
                yield pyarrow, file
        except MemoryError:
            raise
        except (pyarrow.ArrowException, OSError) as error:
            reason = f"is not a whole Parquet or Arrow file ({first_line(error)})"
            raise DataError(f"{content.label} {reason}. Save or copy it again.") from None


def read_columnar(content: Content, _: Request) -> Sheet:
    with _opened(content) as (arrow, file):
        if content.data[: len(PARQUET)] == PARQUET:
            table = arrow.parquet.ParquetFile(file).read()
        else:
            table = (arrow.ipc.open_file if content.data[: len(ARROW)] == ARROW else arrow.ipc.open_stream)(
                file
            ).read_all()
    return arrow_sheet(content.label, table.schema, len(table), lambda places: [table.column(at) for at in places])


class Recent:
    """The blocks that were read last. Parts are taken in order, so a block of several parts is decoded only once."""

    def __init__(self) -> None:
        self.lock, self.blocks = threading.Lock(), dict[Any, Any]()

    def __reduce__(self) -> tuple[Any, ...]:
        return Recent, ()


@dataclass(frozen=True)
class Columnar:
    """Some rows of such a file. It stores them in groups, each of which is read whole."""

    content: Content
    schema: Any
    metadata: Any  # of a Parquet file
    heights: Sequence[int]  # of the groups
    groups: range = range(0)  # those that hold the rows
    rows: range = range(0)
    recent: Recent = field(default_factory=Recent)

    @staticmethod
    def of(content: Content) -> "Columnar | None":
        if not content.data[:8].startswith((PARQUET, ARROW)):
            return None
        with _opened(content) as (arrow, file):
            if content.data[: len(PARQUET)] == PARQUET:
                metadata = (parquet := arrow.parquet.ParquetFile(file)).metadata
                heights = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
                return Columnar(content, parquet.schema_arrow, metadata, heights)
            first = arrow.ipc.open_file(file, options=arrow.ipc.IpcReadOptions(included_fields=[0]))
            heights = [len(first.get_batch(group)) for group in range(first.num_record_batches)]
            return Columnar(content, arrow.ipc.open_file(file).schema, None, heights)

    def cut(self, size: int, recent: Recent) -> Iterator["Columnar"]:
        """Parts of about `size` bytes: small groups are joined, and a large one is split evenly."""
        step, starts, first = max(size // (8 * len(self.schema) or 1), 1), np.cumsum([0, *self.heights]).tolist(), 0
        for last in range(1, len(starts)):
            if (height := starts[last] - starts[first]) >= step or last == len(self.heights):
                ends = np.linspace(starts[first], starts[last], max(round(height / step), 1) + 1).astype(int).tolist()
                for rows in map(range, ends, ends[1:]):
                    yield replace(self, groups=range(first, last), rows=rows, recent=recent)
                first = last
        yield from [self] * (not self.heights)

    def sheet(self) -> Sheet:
        sheet = arrow_sheet(self.content.label, self.schema, len(self.rows), self._columns)
        return replace(sheet, rows_before=self.rows.start).with_keys(self.content.keys)

    def _columns(self, places: Sequence[int]) -> list[Any]:
        order, blocks = sorted(places), self.recent.blocks
        key = (id(self.content), self.groups, *order)
        with self.recent.lock, self.content.unchanged():
            if key not in blocks:
                for stale in list(blocks)[:-1]:  # One more stays, for a thread that lags behind.
                    del blocks[stale]
                blocks[key] = self._read(order)
            block = blocks[key].slice(self.rows.start - sum(self.heights[: self.groups.start]), len(self.rows))
        return list(map(dict(zip(order, block.columns, strict=True)).get, places))

    def _read(self, places: list[int]) -> Any:
        with _opened(self.content) as (arrow, file):
            if self.metadata:
                names = [self.schema.field(place).name for place in places]
                parquet = arrow.parquet.ParquetFile(file, metadata=self.metadata, pre_buffer=False)
                return parquet.read_row_groups(self.groups, names).select(names)
            reader = arrow.ipc.open_file(file, options=arrow.ipc.IpcReadOptions(included_fields=places))
            return arrow.Table.from_batches(map(reader.get_batch, self.groups), reader.schema)
