"""A model's results as frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from surefit.arrays import Floats
from surefit.diagnose.curves import along_penalty, penalty_ladder
from surefit.diagnose.recognition import task_of
from surefit.diagnose.refits import Refits
from surefit.errors import FitError
from surefit.fitting.setup.task import Task
from surefit.fitting.summary import summarise
from surefit.model.as_json import effect_json
from surefit.model.assessment import Scored
from surefit.model.covariance import Covariance
from surefit.model.evaluation import labelled_rows
from surefit.model.new_rows import read_for, target_names
from surefit.model.records import Drift, MarginalEffect
from surefit.model.result import Result
from surefit.model.scoring import Scorer
from surefit.tables import ReadOptions, TableParts

_PATH_RUNGS = 30  # which draw a smooth curve


def covariance_frame(result: Result) -> pl.DataFrame:
    """Return a column `term`, and then one for each coefficient. One that has no error has no covariance."""
    covariance, (outputs, terms, _) = Covariance(result), result.listed
    if not covariance.root.size:
        raise FitError("This model has no covariance: it has no standard errors, or over 2,000 coefficients.")
    root = covariance.of_estimates[outputs, terms]
    known = ~np.isnan(result.estimates.figure("std_error")[outputs, terms])
    values = root * np.where(np.arange(root.shape[1]) < root.shape[1] - covariance.negative, 1, -1) @ root.T
    values[~np.outer(known, known) | ((outputs[:, None] != outputs) & (not covariance.is_joint))] = np.nan
    names = [row.name for row in result.coefficients]
    columns = (
        pl.Series(name + "_" * (name == "term"), own, nan_to_null=True) for name, own in zip(names, values, strict=True)
    )
    return pl.DataFrame([pl.Series("term", names, pl.String), *columns])


def effects_frame(result: Result, effects: Sequence[MarginalEffect]) -> pl.DataFrame:
    texts = ["term", *["class"] * (len(result.target.classes) > 2), *["by"] * any(each.by for each in effects)]
    schema = dict.fromkeys(texts, str) | dict.fromkeys(("estimate", "std_error", "low", "high", "p_value"), float)
    return pl.DataFrame(list(map(effect_json, effects)), schema)


def drift_frame(table: Sequence[Drift]) -> pl.DataFrame:
    schema = {"column": str, "measure": str, "level": str, "training": float, "new": float, "drifted": bool}
    return pl.DataFrame({name: [getattr(row, name) for row in table] for name in schema}, schema)


def path_frame(result: Result, task: Task) -> pl.DataFrame:
    """Return the path over all of the task's rows. A term that has a loss's name gets a _ after it."""
    settled = Refits(result, task).settled
    name, amounts = penalty_ladder(settled, _PATH_RUNGS)
    fits, losses = zip(*along_penalty(settled, name, amounts.tolist()), strict=True)
    figures = {name: amounts, "training": np.array(losses)[:, 0], "validation": np.array(losses)[:, 1]}
    tables = [{row.name: row.estimate for row in summarise(each, task.options).coefficients} for each in fits]
    terms = {term + "_" * (term in figures): [table.get(term, 0.0) for table in tables] for term in tables[0]}
    return pl.DataFrame(figures | terms)


def augmenting(result: Result, data: Any, reading: ReadOptions) -> tuple[TableParts, pl.DataFrame]:
    """Return the table, and what `augment` adds to it."""
    table = read_for(result, data, reading, labelled=None)
    scorer = Scorer.of(result, table, None)
    added = pl.concat(scorer.predict(table, strict=False)[0])[:, len(scorer.identifiers) :].drop("flags")
    residuals, leverages, distances = np.full((3, added.height), np.nan)
    if all(map(table.top.find, target_names(result.target))):
        for block in labelled_rows(result, table, with_columns=True).scores.source:
            residuals[block.response.places] = _residuals(result, block)
        task = task_of(result, data, reading, placed=True) if result.facts.options else None
        if task and (found := Refits(result, task).influence()):
            leverages[found.places], distances[found.places] = found.leverage, found.cook
    figures = {"residual": residuals, "leverage": leverages, "cooks_distance": distances}
    return table, added.hstack([pl.Series(name, values, nan_to_null=True) for name, values in figures.items()])


def _residuals(result: Result, block: Scored) -> Floats:
    """Return the target less its mean or, among three classes or more, 1 less the probability of the row's own."""
    means, target = result.family.mean(block.eta), block.response.target
    return 1 - means[target, np.arange(block.rows)] if len(means) > 2 else target - means[-1]
