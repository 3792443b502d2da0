"""One line on stderr that says what a long job is doing. It appears only at a terminal, and leaves no trace."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ContextDecorator, contextmanager
from contextvars import ContextVar
from typing import TextIO

QUIET_SECONDS = 1.0
_CLEAR = "\r\x1b[K"


class _Line(threading.Thread):
    def __init__(self, stream: TextIO) -> None:
        super().__init__(daemon=True)
        self.stream, self.done, self.began = stream, threading.Event(), time.monotonic()
        self.steps: list[str] = []
        self.passes = 0

    def run(self) -> None:
        if self.done.wait(QUIET_SECONDS):
            return
        while not self.done.is_set():
            parts = [*self.steps[-2:], *[f"pass {self.passes:,}"] * bool(self.passes)]
            text = f"surefit: {', '.join(parts) or 'working'} ({time.monotonic() - self.began:.0f} s)"
            print(_CLEAR + text[:79], end="", file=self.stream, flush=True)
            self.done.wait(0.2)
        print(_CLEAR, end="", file=self.stream, flush=True)


_line: ContextVar[_Line | None] = ContextVar("progress", default=None)


def is_watched() -> bool:
    return bool(sys.stderr and sys.stderr.isatty())


@contextmanager
def shown() -> Iterator[None]:
    if _line.get() or not is_watched():
        yield
        return
    line = _Line(sys.stderr)
    token = _line.set(line)
    line.start()
    try:
        yield
    finally:
        _line.reset(token)
        line.done.set()
        line.join()


class step(ContextDecorator):
    """Steps nest, and the innermost two are shown. `doing` must hold none of the user's text."""

    def __init__(self, doing: str) -> None:
        self.doing = doing

    def __enter__(self) -> None:
        if line := _line.get():
            line.steps.append(self.doing)

    def __exit__(self, *_: object) -> None:
        if line := _line.get():
            line.steps.pop()


def count_pass() -> None:
    if line := _line.get():
        line.passes += 1


def announce(message: str) -> None:
    """A line of its own, which stays."""
    if is_watched():
        print(f"{_CLEAR}surefit: {message}", file=sys.stderr)
