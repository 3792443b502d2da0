"""Filling the templates. Whatever is not marked as markup is escaped."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from surefit.model.result import Result
from surefit.page import listings
from surefit.report.terminal import settings, title
from surefit.tables import printable


def _visible(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _with_flags(sentence: str) -> Markup:
    """A line must not break inside a flag."""
    escaped = str(escape(printable(sentence)))
    return Markup(re.sub(r"(?<!\S)--[a-z][\w-]*( auto\b| drop\b| hc3\b)?", r'<code class="flag">\g<0></code>', escaped))


def _breakable(name: str) -> Markup:
    """A narrow column breaks a long name where its parts meet."""
    pieces = re.split(r"(?=\[)|(?<=[_*])", printable(name)) if len(name) > 16 else [printable(name)]
    return Markup("<wbr>").join(pieces)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("surefit.page"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"with_flags": _with_flags, "breakable": _breakable}
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def notebook(result: Result) -> str:
    tables = filter(None, [listings.coefficients(result)[0], listings.quality(result, {})])
    return render("notebook.html", title=title(result), heading=settings(result), tables=tables, notes=result.notes)
