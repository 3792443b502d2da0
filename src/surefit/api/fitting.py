"""Fitting a table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import polars as pl

from surefit.api.model import Model
from surefit.core.sources.connection import connected
from surefit.core.sources.threads import computing
from surefit.diagnose.deferral import fit_in_stages
from surefit.fitting.setup.reading import TypedTable, split_options
from surefit.fitting.setup.task import Task
from surefit.model.evaluation import evaluate, read_labelled
from surefit.model.result import StagedResult
from surefit.notes import warn_of
from surefit.tables import input_paths
from surefit.tables.series import is_of

Names = str | Sequence[str]


def fit(
    data: Any,
    target: str | None = None,
    *,
    formula: str | None = None,
    features: Names | None = None,
    exclude: Names | None = None,
    categorical: Names | None = None,
    absorb: Names | None = None,
    reference: Mapping[str, Any] | str | None = None,
    goal: Literal["explain", "predict"] | None = None,
    terms: Literal["auto", "plain"] | None = None,
    extrapolate: Literal["hold", "continue"] | None = None,
    degree: int | Literal["auto"] | None = None,
    model: Literal["linear", "logistic", "probit", "ordinal", "poisson", "negbin", "gamma", "tweedie"] | None = None,
    power: float | None = None,
    order: Sequence[Any] | None = None,
    trials: str | None = None,
    exposure: str | None = None,
    offset: str | None = None,
    positive: Any = None,
    multiclass: Literal["multinomial", "ovr"] | None = None,
    intercept: bool | None = None,
    l2: float | str | Mapping[str, float] | None = None,
    l1: float | Literal["auto"] | None = None,
    scale: Literal["auto", "std", "range", "none"] | None = None,
    solver: Literal["auto", "normal", "gd", "newton", "cg", "bfgs", "lbfgs"] | None = None,
    learning_rate: float | None = None,
    max_iter: int | None = None,
    tol: float | None = None,
    weights: str | None = None,
    counts: str | None = None,
    missing: Literal["fill", "drop"] | None = None,
    errors: Literal["classical", "quasi", "hc1", "hc2", "hc3", "hac"] | None = None,
    level: float | None = None,
    cluster: Names | None = None,
    time: str | None = None,
    lags: int | None = None,
    firth: bool | None = None,
    select: Literal["backward", "forward"] | None = None,
    threshold: float | str | None = None,
    folds: int | None = None,
    test: Any = None,
    inference: bool | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    sheet: str | int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header: bool | None = None,
    lines: str | tuple[int | None, int | None] | None = None,
    date_format: str | None = None,
    na: Names | None = None,
    **misspelt: Any,
) -> Model:
    """Fit a regression model to a table.

    `data` is a path, a glob, a folder, a list, or a pandas, polars, Arrow or Dask frame. `target` is a column's name
    or, if it has a ~, a formula such as "log(price) ~ ns(area, 3) + C(zip)".
    The other options are those of `surefit fit --help`, with _ for -, and None is each one's default.

    Raises a `SurefitError` for bad input, and warns with `FitWarning` of a decision that changes the estimate.
    """
    given = {name: value for name, value in locals().items() if value is not None and name not in ("data", "misspelt")}
    if isinstance(target, str) and "~" in target and formula is None and not _has_column(data, target):
        given["formula"] = given.pop("target")
    fitted = fit_with_task(data, given | misspelt, at_once=False)[0]
    warn_of(fitted.stages.so_far.notes)
    return fitted


def _has_column(data: Any, name: str) -> bool:
    """Say whether a frame has it. A file's names are not known until it is read."""
    return not isinstance(data, pl.LazyFrame) and name in (
        data if isinstance(data, Mapping) else list(getattr(data, "columns", ()))
    )


def fit_with_task(data: Any, options: dict[str, Any], at_once: bool = True) -> tuple[Model, Task]:
    """Return the model with the rows as they were read, so that a report need not read them again.

    Unless its diagnosis is wanted `at_once`, that may wait until it is asked for.
    """
    checked, reading = split_options(options)
    with computing(checked.threads), connected(checked.scheduler):
        stages, task = fit_in_stages(TypedTable.read(data, checked, reading).task, checked, "explain", at_once)
        if checked.test is not None:
            result = stages.complete()
            test = evaluate(result, read_labelled(result, checked.test, reading))
            stages = StagedResult(replace(result, facts=replace(result.facts, test=test)))
    sources = [path for each in (data, checked.test) if each is not None for path in input_paths(each)]
    return Model(stages, sources, is_of(data, "pandas", "DataFrame")), task
