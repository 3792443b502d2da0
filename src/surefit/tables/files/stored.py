"""A user's file on disk, which must stay as it was for as long as it is read.

It is never mapped into memory, because the system kills a process that touches the mapping of a file that has shrunk.
"""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from surefit.errors import DataError


@dataclass(frozen=True)
class Stored:
    """The bytes of one version of a file, read when they are asked for. It may be sent to a cluster's workers."""

    label: str
    path: Path  # absolute, and with no links
    status: os.stat_result
    machine: str = field(default_factory=platform.node)

    def __len__(self) -> int:
        return self.status.st_size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(len(self))
        with self.unchanged():
            try:
                with self.path.open("rb") as file:
                    file.seek(start)
                    return file.read(max(stop - start, 0))
            except OSError as error:
                raise DataError(f"Cannot read {self.label}: {error.strerror}.") from None

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Check the file before and after it is read. A change is reported in place of whatever error it led to."""
        self._check()
        try:
            yield
        finally:
            self._check()

    def _check(self) -> None:
        here = platform.node() == self.machine
        try:
            if _version(self.path.stat(), here) == _version(self.status, here):
                return
            cause = "was changed or replaced"
        except OSError as error:
            cause = f"was lost ({error.strerror})"
        elsewhere = "" if here else f" Or {platform.node()} does not see the same file, with the same size and time."
        raise DataError(
            f"{self.label} {cause} while it was being read. Run again when nothing writes to it, or on a copy."
            + elsewhere
        ) from None


def _version(status: os.stat_result, here: bool) -> tuple[int, ...]:
    """What tells one version from another. A different machine may see a copy, or keep coarser times.

    No program can set the ctime back. The inode's number is left out, because some network mounts make it up.
    """
    if here:
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return status.st_size, int(status.st_mtime)
