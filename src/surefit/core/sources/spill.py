"""A source that keeps its blocks in a temporary file, and maps each into memory only while it is in use."""

import mmap
import pickle
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any, ClassVar, TypeVar

import numpy as np

from surefit.core.sources.source import Source, T
from surefit.errors import OutputError
from surefit.streams import write_whole

U = TypeVar("U")

_ALIGNMENT = 64  # bytes: a cache line, at which each mapped array then starts


@contextmanager
def on_temporary_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"Cannot keep a working copy of the data in the temporary folder {tempfile.tempdir or ''}: "
            f"{error.strerror}. Free some space there, or set TMPDIR to a folder on a larger disk."
        ) from None


class SpilledSource(Source[T]):
    streamed: ClassVar[bool] = True

    @staticmethod
    def of_stream(blocks: Iterable[U]) -> Source[U]:
        """Of blocks that can be made only once, and in order."""
        spill = _Spill()
        return SpilledSource([(spill.write(block), None) for block in blocks], _read)

    def keep(self) -> Source[T]:
        return SpilledSource([(record, None) for record in self.each(_Spill().write)], _read)


@dataclass(frozen=True, eq=False)
class _Region:
    """What was written for one block."""

    spill: "_Spill"
    offset: int
    size: int


# A pickle and then its arrays, each as a span of a region.
_Record = list[tuple[_Region, int, int]]

# The regions that a thread last mapped, with their addresses: a block made from them need not copy their arrays.
_latest = threading.local()


class _Spill:
    """The file has no name, so the system removes it however the process ends."""

    def __init__(self) -> None:
        with on_temporary_disk():
            self.file: IO[bytes] = tempfile.TemporaryFile(buffering=0, prefix="surefit-")  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self._lock, self._end = threading.Lock(), 0

    def write(self, block: Any) -> _Record:
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(block, 5, buffer_callback=buffers.append)
        views = [memoryview(pickled), *(buffer.raw() for buffer in buffers)]
        spans = dict(enumerate(map(_already_written, views)))
        starts, size = {}, 0
        for index in (index for index, span in spans.items() if span is None):
            starts[index] = size + -size % _ALIGNMENT if len(views[index]) else 0
            size = max(size, starts[index] + len(views[index]))
        with self._lock, on_temporary_disk():
            region = _Region(self, self._end, size)
            self._end += size + -size % mmap.ALLOCATIONGRANULARITY
            for index, start in starts.items():
                self.file.seek(region.offset + start)
                write_whole(self.file, views[index])
        return [span or (region, starts[index], len(views[index])) for index, span in spans.items()]


def _address(buffer: Any) -> int:
    return np.frombuffer(buffer, np.uint8).ctypes.data


def _already_written(view: memoryview) -> tuple[_Region, int, int] | None:
    for references in getattr(_latest, "mappings", ()):
        region, mapping = (reference() for reference in references)
        if region and mapping and 0 <= (start := _address(view) - _address(mapping)) < len(mapping):
            return region, start, len(view)
    return None


def _read(record: _Record, _: None) -> Any:
    mappings = {
        region: mmap.mmap(region.spill.file.fileno(), region.size, access=mmap.ACCESS_READ, offset=region.offset)
        for region in {region for region, _, _ in record}
    }
    _latest.mappings = [(weakref.ref(region), weakref.ref(mapping)) for region, mapping in mappings.items()]
    pickled, *buffers = (memoryview(mappings[region])[start : start + size] for region, start, size in record)
    return pickle.loads(pickled, buffers=buffers)
