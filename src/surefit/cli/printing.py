"""Results to standard output."""

import json
import sys
from typing import Any

import click

from surefit.streams import write_whole


def print_json(result: dict[str, Any]) -> None:
    click.echo(json.dumps(result, indent=2, allow_nan=False))


def print_document(text: str) -> None:
    """Print in UTF-8 whatever the locale, since an escaped letter would change a level or a name."""
    if sys.stdout.isatty():
        from surefit.notes import printable

        click.echo("\n".join(map(printable, text.split("\n"))), nl=False)
    else:
        write_whole(sys.stdout.buffer, text.encode())


def print_table(text: str, format: str | None) -> None:
    if format in (None, "text"):
        click.echo(text)
    else:
        print_document(text + "\n")
