"""Telling the rows that a model was fitted to from any others."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.errors import SurefitError
from surefit.fitting.estimation.fit import fit
from surefit.fitting.setup.options import make_options
from surefit.fitting.setup.reading import TypedTable
from surefit.fitting.setup.task import CannotExplain, Task
from surefit.fitting.summary import summarise
from surefit.model.result import Result
from surefit.response import Response
from surefit.tables import ReadOptions
from surefit.terms.features import TableFeatures


def task_of(result: Result, data: Any, reading: ReadOptions, placed: bool = False) -> Task | None:
    """Return the task that made the model, if the table has the very rows that it was fitted to."""
    settled = {"goal": result.facts.goal} | ({} if result.facts.absorbed else {"absorb": "none"})
    options = make_options((result.facts.options or {}) | settled)
    target = result.target.type
    reading = replace(reading, na=(*reading.na, *(f"{target.name}={marker}" for marker in target.missing)))
    # Other rows need not make a task at all: they may have one class, or lack an excluded column.
    with suppress(SurefitError, CannotExplain):
        task = TypedTable.read(data, options, reading).task(options, placed)
        forward = task.series and result.facts.validation and result.facts.validation.method.startswith("forward")
        task = replace(task, holdout="forward") if forward else task
        return task if was_fitted_to(result, task) else None
    return None


def was_fitted_to(result: Result, task: Task) -> bool:
    """Recognise the rows by their number, and by every column's mean or counts, since a model keeps none of them."""
    assert isinstance(task.features, TableFeatures)
    inputs, responses = task.features.inputs, task.features.responses
    if task.target.numbered != result.target.numbered or not result.has_inputs(inputs):
        return False
    if result.facts.absorbed:
        # A new wave of a panel has the same levels, and may have the same terms. Which rows count, only a fit tells.
        again = summarise(fit(task), task.options)
        found, saved = (each.estimates.estimate[each.estimates.shown] for each in (again, result))
        alike = found.shape == saved.shape and np.allclose(found, saved, 1e-6, 0)
        alike |= again.facts.conditional != result.facts.conditional
        return alike and result.has_baseline(np.array(again.baseline.summary))
    if result.target.classes:
        totals = responses.reduce(lambda each: np.bincount(each.target, each.weights, len(result.baseline.summary)))
        summary = totals / totals.sum()
    else:
        weight, total, _ = responses.reduce(Response.moments)
        summary = np.array([total / weight])
    return task.rows == result.facts.rows.used and result.has_baseline(summary)
