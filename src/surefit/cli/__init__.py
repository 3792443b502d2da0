"""The `surefit` command: flags in, text and an exit status out."""

import gc
import os
import sys
import warnings

import click

from surefit.cli.commands import surefit
from surefit.errors import FitWarning, SurefitError


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    # Importing makes many objects and little garbage.
    gc.set_threshold(200_000)
    # The summary holds every note.
    warnings.simplefilter("ignore", FitWarning)
    try:
        status = surefit.main(prog_name="surefit", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = 2
    except click.ClickException as error:
        status = _fail(f"{error.format_message()} See --help.")
    except SurefitError as error:
        status = _fail(str(error))
    except MemoryError:
        status = _fail("There is not enough memory. Use fewer rows, features or levels, or a lower --degree.")
    except (click.Abort, KeyboardInterrupt):
        status = 130
    except OSError as error:
        # What is left in the buffer would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0 if isinstance(error, BrokenPipeError) else _fail(f"Cannot write the output: {error.strerror}.")
    # Searching the libraries' objects for cycles at exit would take a sixth of a short run.
    gc.freeze()
    sys.exit(status or 0)


def _fail(message: str) -> int:
    from surefit.tables import printable

    click.echo("surefit: " + "\n".join(map(printable, message.split("\n"))), err=True)
    return 2
