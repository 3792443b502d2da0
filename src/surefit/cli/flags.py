"""The flags that commands share. Those of options are made from the options' own definitions."""

from collections.abc import Callable, Iterable
from dataclasses import Field, fields
from functools import partial, reduce
from pathlib import Path
from typing import Any

import click

from surefit.choices import FORMATS
from surefit.fitting.setup.options import Options
from surefit.option import FILE, NAMES, SWITCH, Kind, flag, one_of
from surefit.tables.options import ReadOptions

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _flag(name: str, default: Any, kind: Kind, help: str) -> Decorator:
    """Return the flag of an option. Its value is None unless it is given."""
    if kind is SWITCH:
        opposite = f"/--no-{name}" if default is not False else ""
        return click.option(flag(name) + opposite, is_flag=True, default=None, help=help)
    shown = partial(click.option, flag(name), metavar=kind.metavar, help=help)
    if kind is NAMES:
        return shown(multiple=True, callback=lambda _, __, given: given or None)
    if kind is FILE:
        return shown(type=click.Path(readable=False))
    offered = kind.words or [word for word in kind.metavar.split("|") if word.isalnum() and word.islower()]
    return shown(
        help=f"{kind.wanted}.  {help}" if kind.words and kind.metavar == "NAME" else help,
        shell_complete=lambda _, __, start: [word for word in offered if word.startswith(start)],
    )


def _flags(options: Iterable[Field[Any]]) -> Decorator:
    flags = [_flag(each.name, each.default, **each.metadata) for each in options if each.metadata["help"]]
    return lambda command: reduce(lambda decorated, each: each(decorated), reversed(flags), command)


def output(name: str, kind: str, help: str) -> Decorator:
    """A file to write. A shell completes file names only for Click's own path type."""
    return click.option(name, metavar=kind, type=click.Path(readable=False, path_type=Path), help=help)


data = click.argument("data", nargs=-1, required=True, type=click.Path(readable=False, allow_dash=True))
saved_model = click.argument("model_path", metavar="MODEL", type=click.Path(readable=False))
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
all_terms = click.option("--all", "all_terms", is_flag=True, help="Show every term of a long table.")
table_format = click.option(
    "--format", type=click.Choice(FORMATS, case_sensitive=False), help="Text, or a table for a paper.  [text]"
)
digits = click.option("--digits", metavar="N", type=int, help="The decimals of each figure.  [enough for the errors]")
dialect = _flag("dialect", None, one_of(("duckdb", "sqlite", "postgres")), "For SQL: the engine.  [duckdb]")
fitting, reading = _flags(fields(Options)), _flags(fields(ReadOptions))
scheduler = _flags([Options.__dataclass_fields__["scheduler"]])
