"""Filling the templates. Whatever is not marked as markup is escaped."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from surefit.model.result import Result
from surefit.page import listings
from surefit.tables import printable


def _visible(value: Any) -> Any:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("surefit.page"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def notebook(result: Result) -> str:
    facts = result.to_dict()
    tables = [listings.coefficients(facts)[0], listings.quality(facts, {})]
    return render("notebook.html", facts=facts, heading=listings.heading(facts), tables=filter(None, tables))
