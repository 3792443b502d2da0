"""A model's coefficients in each format of `show`."""

from typing import Any

import polars as pl

from surefit.errors import OptionError
from surefit.output import csv_parts
from surefit.report.latex import latex
from surefit.report.markdown import markdown
from surefit.report.paper import paper_table
from surefit.report.terminal import summary
from surefit.tables.words import quoted

Json = dict[str, Any]


def formatted(result: Json, format: str, all_terms: bool) -> str:
    """Only the text leaves out the weak terms of a long table."""
    if format == "text":
        return summary(result, all_terms)
    if format == "csv":
        return "".join(csv_parts([coefficient_frame(result)], ",", False)).removesuffix("\n")
    if format in ("markdown", "latex"):
        return (markdown if format == "markdown" else latex)(paper_table(result))
    raise OptionError(f"There is no format {quoted(format)}. Give text, markdown, latex or csv.")


def coefficient_frame(result: Json) -> pl.DataFrame:
    names = ["term", "class"] if result["multiclass"] else ["term"]
    figures = ["estimate", "std_error", "low", "high", "p_value"]
    figures += ["odds_ratio", "odds_low", "odds_high"] if result["model"] == "logistic" else []
    schema = {name: pl.Float64 if name in figures else pl.String for name in (*names, *figures, "status")}
    return pl.DataFrame({name: [row[name] for row in result["coefficients"]] for name in schema}, schema)
