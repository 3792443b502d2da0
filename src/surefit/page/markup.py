"""Filling the templates. Whatever is not marked as markup is escaped."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distributions
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from surefit.model.result import Result
from surefit.notes import printable
from surefit.page import listings
from surefit.report.coefficients import coefficient_table
from surefit.report.effects import curve_table
from surefit.report.terminal import settings, title


def _visible(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _prose(sentence: str) -> Markup:
    """Escape a sentence, and keep a line from breaking inside a flag, or inside a number with an exponent."""
    flag = r"(?<![^\s(])--[a-z][\w-]*( (auto|drop|std|hc3|classical|negbin|logistic)\b)?"
    escaped = re.sub(flag, r'<code class="flag">\g<0></code>', str(escape(printable(sentence))))
    return Markup(re.sub(r"(?<![\w.])-?\d[\d.]*e[-+]\d+", r'<span class="whole">\g<0></span>', escaped))


def _breakable(name: str) -> Markup:
    """Escape a name, and let a narrow column break a long one where its parts meet."""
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
    environment.filters |= {"prose": _prose, "breakable": _breakable}
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def _static(name: str) -> str:
    return (files("surefit.page") / "static" / name).read_text(encoding="utf-8")


def document(template: str, scripts: Sequence[str] = (), **values: Any) -> bytes:
    """Return a whole page, with its style and scripts inside it. No other script may run there."""
    script = "\n".join(map(_static, ["page.js", *scripts]))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style = Markup(_static("theme.css") + _static("page.css"))
    version = next((each.version for each in distributions(name="surefit")), "")
    page = render(template, version=version, style=style, script=Markup(script), script_hash=digest, **values)
    return page.encode(errors="backslashreplace")


def notebook(result: Result) -> str:
    tables = filter(None, [coefficient_table(result), curve_table(result), listings.quality(result, {})])
    return render("notebook.html", title=title(result), heading=settings(result), tables=tables, result=result)
