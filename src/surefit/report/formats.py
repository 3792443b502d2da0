"""A model's coefficients in each format of `show`, and several models' in each of `compare`."""

from collections.abc import Sequence

import polars as pl

from surefit.choices import FORMATS
from surefit.errors import OptionError
from surefit.model.as_json import coefficient_json, ratio_names
from surefit.model.nesting import NestedTest
from surefit.model.result import Result
from surefit.output import csv_parts
from surefit.report.cells import grid, paragraph
from surefit.report.comparison import comparison_table
from surefit.report.html import html
from surefit.report.latex import latex
from surefit.report.markdown import markdown
from surefit.report.paper import paper_table
from surefit.report.terminal import summary
from surefit.tables.words import quoted

_MARKUPS = {"markdown": markdown, "latex": latex, "html": html}
_MOST_DIGITS = 17


def formatted(result: Result, format: str, all_terms: bool, digits: int | None = None) -> str:
    """Only the text leaves out the weak terms of a long table, and only CSV has all digits whatever is asked."""
    _check(format, digits)
    if format == "text":
        return summary(result, all_terms, digits)
    return _csv(coefficient_frame(result)) if format == "csv" else _MARKUPS[format](paper_table(result, digits))


def compared(results: Sequence[Result], tests: Sequence[NestedTest], format: str, digits: int | None) -> str:
    _check(format, digits)
    table = comparison_table(results, tests, digits)
    if format == "text":
        lines = grid([table.titles, *table.padded(), [""], *table.footer])
        return "\n".join([*lines, "", *paragraph(table.footnote)])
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


def coefficient_frame(result: Result) -> pl.DataFrame:
    names = ["term", "class"] if result.family.by_class else ["term"]
    figures = ["estimate", "std_error", "low", "high", "p_value", *ratio_names(result.family)]
    schema = {name: pl.Float64 if name in figures else pl.String for name in (*names, *figures, "status")}
    schema |= dict.fromkeys(("statistic", "df"), pl.Float64)
    rows = [coefficient_json(row, result.family) for row in result.coefficients]
    return pl.DataFrame({name: [row[name] for row in rows] for name in schema}, schema)
