"""A model's coefficients in each format of `show`, and several models' in each of `compare`."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from surefit.arrays import Array
from surefit.choices import FORMATS
from surefit.errors import OptionError
from surefit.model.as_json import ratio_names
from surefit.model.nesting import NestedTest
from surefit.model.records import STATUSES
from surefit.model.result import Result
from surefit.output import csv_parts
from surefit.report.cells import NARROWEST_NAME, Table, abridged, paragraphs
from surefit.report.comparison import comparison_table
from surefit.report.markups import html, latex, markdown
from surefit.report.paper import paper_table
from surefit.report.terminal import summary
from surefit.tables.words import quoted

_MARKUPS = {"markdown": markdown, "latex": latex, "html": html}
_MOST_DIGITS = 17


def formatted(result: Result, format: str, all_terms: bool, digits: int | None = None) -> str:
    """Return the coefficients in this format. Only text leaves out weak terms, and only CSV ignores `digits`."""
    _check(format, digits)
    if format == "text":
        return summary(result, all_terms, digits)
    return _csv(coefficient_frame(result)) if format == "csv" else _MARKUPS[format](paper_table(result, digits))


def compared(results: Sequence[Result], tests: Sequence[NestedTest], format: str, digits: int | None) -> str:
    _check(format, digits)
    table = comparison_table(results, tests, digits)
    if format == "text":
        (title, *targets), *footer = table.footer
        rows = [*table.padded(), [""], [title, *abridged(targets, NARROWEST_NAME)], *footer]
        return "\n".join([*Table(table.titles, rows).lines(), "", *paragraphs([table.footnote])])
    if format == "csv":
        frames = (
            coefficient_frame(each).insert_column(0, pl.lit(at).alias("model")) for at, each in enumerate(results, 1)
        )
        return _csv(pl.concat(frames, how="diagonal"))
    return _MARKUPS[format](table)


def _check(format: str, digits: int | None) -> None:
    if format not in FORMATS:
        raise OptionError(f"There is no format {quoted(format)}. Give text, markdown, latex, html or csv.")
    if digits is not None and (isinstance(digits, bool) or digits not in range(_MOST_DIGITS + 1)):
        raise OptionError(f"--digits takes a whole number from 0 to {_MOST_DIGITS}, not {digits!r}.")


def _csv(frame: pl.DataFrame) -> str:
    return "".join(csv_parts([frame], ",", False)).removesuffix("\n")


def coefficient_columns(result: Result) -> dict[str, Array]:
    """Return the table of coefficients as arrays: of floats, with NaN where there is none, or of text."""
    (outputs, numbers, terms), estimates, family = result.listed, result.estimates, result.family
    names = ("estimate", "std_error", "low", "high", "p_value", "statistic", "df")
    figures = np.array([estimates.figure(name) for name in names])[:, outputs, numbers]
    if ratios := ratio_names(family):
        with np.errstate(over="ignore"):
            figures = np.vstack([figures[:5], np.exp(figures[[0, 2, 3]]), figures[5:]])
    figures[np.isinf(figures)] = np.nan
    columns = {"term": np.array([term.name for term in terms], object)}
    columns |= {"class": np.array(result.target.classes, object)[outputs]} if family.by_class else {}
    columns |= zip((*names[:5], *ratios), figures, strict=False)
    columns["status"] = np.array(STATUSES, object)[estimates.status[outputs, numbers]]
    return columns | {"statistic": figures[-2], "df": figures[-1]}


def coefficient_frame(result: Result) -> pl.DataFrame:
    return pl.DataFrame(
        [
            pl.Series(name, own.tolist(), pl.String) if own.dtype == object else pl.Series(name, own, nan_to_null=True)
            for name, own in coefficient_columns(result).items()
        ]
    )
