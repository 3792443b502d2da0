"""The flags that commands share or pass on. Their values are checked where Python's keywords are."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from surefit.choices import CHOICES, FORMATS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*flags: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for each in reversed(flags):
            command = each(command)
        return command

    return decorate


def _value(name: str, kind: str, help: str, words: str = "") -> Decorator:
    """A shell completes `words`, or else the plain words of a `kind` such as `N|auto`."""
    offered = words.split() or [word for word in kind.split("|") if word.isalnum() and word.islower()]

    def complete(_: click.Context, __: click.Parameter, start: str) -> list[str]:
        return [word for word in offered if word.startswith(start)]

    return click.option(name, metavar=kind, help=help, shell_complete=complete)


def _choice(name: str, help: str) -> Decorator:
    """A flag that takes one of its CHOICES. If they are many, they are listed in the help's text."""
    words = list(CHOICES[name.removeprefix("--")])
    if len(words) > 4:
        return _value(name, "NAME", f"{', '.join(words[:-1])} or {words[-1]}.  {help}", " ".join(words))
    return _value(name, "|".join(words), help)


def output(name: str, kind: str, help: str) -> Decorator:
    """A file to write. A shell completes file names only for Click's own path type."""
    return click.option(name, metavar=kind, type=click.Path(readable=False, path_type=Path), help=help)


def _names(name: str, help: str) -> Decorator:
    return click.option(name, metavar="A,B", multiple=True, callback=lambda _, __, given: given or None, help=help)


def _switch(names: str, help: str) -> Decorator:
    return click.option(names, is_flag=True, default=None, help=help)


data = click.argument("data", nargs=-1, required=True, type=click.Path(readable=False, allow_dash=True))
saved_model = click.argument("model_path", metavar="MODEL", type=click.Path(readable=False))
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
all_terms = click.option("--all", "all_terms", is_flag=True, help="Show every term of a long table.")
table_format = click.option(
    "--format", type=click.Choice(FORMATS, case_sensitive=False), help="Text, or a table for a paper.  [text]"
)
digits = click.option("--digits", metavar="N", type=int, help="The decimals of each figure.  [enough for the errors]")
dialect = _value("--dialect", "duckdb|sqlite|postgres", "For SQL: the engine.  [duckdb]")
scheduler = _value("--scheduler", "ADDRESS|local", "Work on a Dask cluster whose workers can read the files.")

reading = _together(
    _value("--sheet", "NAME", "The sheet of a workbook, by name or by number from 1."),
    _value("--separator", "CHAR", "Between the cells of a text file, or 'tab' or 'space'.  [detected]", "tab space"),
    _value("--encoding", "NAME", "Of the text in a file, such as cp1252.  [detected]"),
    _value("--decimal", ".|,", "The decimal mark.  [detected]"),
    _switch("--header/--no-header", "Whether the first row holds the names.  [detected]"),
    _value("--lines", "FIRST:LAST", "Read only these lines of a text file or rows of a sheet, with the header.  [all]"),
    _value("--date-format", "FORMAT", "dmy, mdy, ymd, or a pattern such as %d/%m/%Y.  [detected]", "dmy mdy ymd"),
    _value("--na", "A,B|none", "More markers of a missing value, such as -200,age=999; 'none' stops finding them."),
)

fitting = _together(
    _value("--target", "COLUMN", "What to predict. A file with no header has the columns c1, c2, ..."),
    _names("--features", "The columns to predict from.  [all others]"),
    _names("--exclude", "Columns to leave out."),
    _names("--categorical", "Numeric columns to treat as categories."),
    _value("--formula", "TEXT", "Such as 'log(price) ~ area + area^2 + C(zip)', for --target and --features."),
    _names("--absorb", "Categories with a fixed effect for each level, or 'none'.  [any of over 1,000 levels]"),
    _value("--reference", "COLUMN=LEVEL,...", "The level that a category's others are measured against.  [the first]"),
    _choice("--goal", "Valid effects, or the best predictions.  [explain; with a penalty, predict]"),
    _value("--degree", "N|auto", "Add all powers and products of the numeric columns up to this degree.  [1]"),
    _choice("--model", "[linear or logistic, from the target]"),
    _value("--power", "X", "For tweedie: the variance is as the mean to this power, from 1 to 2.  [1.5]"),
    _names("--order", "For ordinal: the classes from the lowest.  [by their numbers, or the frame's order]"),
    _value("--trials", "COLUMN", "The target is successes out of this column, or their share of it."),
    _value("--exposure", "COLUMN", "Such as years at risk. Its log is added to the score, and it implies poisson."),
    _value("--offset", "COLUMN", "This column is added to the score as it is."),
    _value("--positive", "CLASS", "The class that a binary model predicts.  [1, true or yes; else the rarer]"),
    _choice("--multiclass", "One softmax model, or one binary model a class.  [multinomial]"),
    _switch("--intercept/--no-intercept", "Whether the model has an intercept.  [it has]"),
    _value("--l2", "X|auto|TERM=X,...", "The ridge penalty; 0 forbids any.  [none unless needed]"),
    _value("--l1", "X|auto", "The lasso penalty, which sets coefficients to 0.  [0]"),
    _choice("--scale", "The units in which penalties and gradient descent act.  [auto]"),
    _choice("--solver", "[auto]"),
    _value("--learning-rate", "X", "For gd.  [the best of 0.001, 0.003 ... 3]"),
    _value("--max-iter", "N", "Stop after this many iterations."),
    _value("--tol", "X", "Stop once an iteration lowers the cost by less; 0 runs all --max-iter steps."),
    _value("--weights", "COLUMN", "Relative weights; 0 leaves a row out."),
    _value("--counts", "COLUMN", "How many rows each row stands for."),
    _choice("--missing", "What to do with a row that lacks a feature.  [drop to explain, fill to predict]"),
    _choice("--errors", "The kind of standard errors.  [what the rows need]"),
    _value("--level", "X", "Of the intervals.  [0.95]"),
    _value("--cluster", "A[,B]", "Cluster the standard errors by one column or two, and the folds by the first."),
    _value("--time", "COLUMN", "Order the rows by this column, for hac and for validation.  [a series' date]"),
    _value("--lags", "N", "How far hac errors look back.  [by Andrews' rule]"),
    _switch("--firth", "Firth's bias-reduced binary fit, with profile intervals."),
    _choice("--select", "Choose the features stepwise, by AIC."),
    _value("--threshold", "P|f1|youden|cost:FP,FN", "Predict the positive class from this probability.  [0.5]"),
    _value("--folds", "K", "Validate by K folds.  [leave-one-out where that is sound]"),
    click.option(
        "--test", metavar="FILE", type=click.Path(readable=False), help="Also measure the model on this file."
    ),
    _switch("--inference/--no-inference", "Whether to work out standard errors and measures.  [yes]"),
    _value("--threads", "N", "How many to use; the result is the same.  [all that it may]"),
)
