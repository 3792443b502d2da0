"""A model's coefficients in each format of `show`."""

import polars as pl

from surefit.errors import OptionError
from surefit.model.as_json import coefficient_json, ratio_names
from surefit.model.result import Result
from surefit.output import csv_parts
from surefit.report.latex import latex
from surefit.report.markdown import markdown
from surefit.report.paper import paper_table
from surefit.report.terminal import summary
from surefit.tables.words import quoted


def formatted(result: Result, format: str, all_terms: bool) -> str:
    """Only the text leaves out the weak terms of a long table."""
    if format == "text":
        return summary(result, all_terms)
    if format == "csv":
        return "".join(csv_parts([coefficient_frame(result)], ",", False)).removesuffix("\n")
    if format in ("markdown", "latex"):
        return (markdown if format == "markdown" else latex)(paper_table(result))
    raise OptionError(f"There is no format {quoted(format)}. Give text, markdown, latex or csv.")


def coefficient_frame(result: Result) -> pl.DataFrame:
    names = ["term", "class"] if result.family.by_class else ["term"]
    figures = ["estimate", "std_error", "low", "high", "p_value", *ratio_names(result.family)]
    schema = {name: pl.Float64 if name in figures else pl.String for name in (*names, *figures, "status")}
    rows = [coefficient_json(row, result.family) for row in result.coefficients]
    return pl.DataFrame({name: [row[name] for row in rows] for name in schema}, schema)
