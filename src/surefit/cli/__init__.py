"""The `surefit` command: flags in, text and an exit status out."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from surefit.cli.commands import surefit
from surefit.errors import FitWarning, SurefitError


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # Importing makes many objects and little garbage.
    gc.set_threshold(200_000)
    if _has_memory_limit():
        # Arrow's own allocator is the quicker, but reserves a gigabyte at once, which such a limit counts as used.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # The summary holds every note.
    warnings.simplefilter("ignore", FitWarning)
    try:
        with _tidy_when_stopped():
            # Given the arguments, Click expands no wildcard on Windows. Each that may be a glob is expanded by itself.
            status = surefit.main(sys.argv[1:] or ["--help"], "surefit", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        status = _fail(f"{error.format_message()} See --help.")
    except SurefitError as error:
        status = _fail(error.message)
    except MemoryError:
        status = _fail("There is not enough memory. Use fewer rows, features or levels, or a lower --degree.")
    except (click.Abort, KeyboardInterrupt) as stop:
        # Click takes any EOFError for Ctrl-D at a prompt, and surefit has no prompt.
        cut = isinstance(stop.__cause__, EOFError)
        status = _fail(f"A file or connection ended too soon ({stop.__cause__}). Try again.") if cut else 130
    except OSError as error:
        if error.filename or error.errno is None:  # A library's own has no number, and is no failure to print.
            status = _fail(f"Cannot use {error.filename or 'a file'}: {error.strerror or error}.")
        else:
            status = _lost_output(error)
    # Searching the libraries' objects for cycles at exit would take a sixth of a short run.
    gc.freeze()
    sys.exit(status or 0 if sys.argv[1:] else 2)


def _has_memory_limit() -> bool:
    if sys.platform == "win32":
        return False
    from resource import RLIM_INFINITY, RLIMIT_AS, RLIMIT_DATA, getrlimit

    return any(getrlimit(kind)[0] != RLIM_INFINITY for kind in (RLIMIT_AS, RLIMIT_DATA))


@contextmanager
def _tidy_when_stopped() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind the command as Ctrl-C does, so that it removes its unfinished files.

    A signal that is already ignored, as under nohup, stays so.
    """
    known = (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))
    numbers = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]

    def answer_with(handler: Any) -> None:
        for number in numbers:
            signal.signal(number, handler)

    def stop(number: int, _: Any) -> None:
        # `timeout` signals twice, and the second must not cut the tidying short.
        answer_with(lambda *_: None)
        raise SystemExit(128 + number)

    answer_with(stop)
    try:
        yield
    finally:
        answer_with(signal.SIG_DFL)


def _lost_output(error: OSError) -> int:
    # What is left in the buffer would fail again at exit.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0 if isinstance(error, BrokenPipeError) else _fail(f"Cannot write the output: {error.strerror}.")


def _fail(message: str) -> int:
    from surefit.notes import printable

    click.echo("surefit: " + "\n".join(map(printable, message.split("\n"))), err=True)
    return 2
