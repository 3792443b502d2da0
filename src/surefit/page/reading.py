"""From a model and a table to a study, telling the rows that it was fitted to from any others."""

from contextlib import suppress
from dataclasses import replace
from operator import methodcaller
from typing import Any

import numpy as np

from surefit.errors import SurefitError
from surefit.fitting.refits import Refits
from surefit.fitting.setup.options import make_options
from surefit.fitting.setup.reading import TypedTable
from surefit.fitting.setup.task import CannotExplain, Task
from surefit.model.evaluation import Labelled, read_labelled
from surefit.model.result import Result
from surefit.page.study import Study
from surefit.tables import ReadOptions
from surefit.terms.effects import Effect, Variable
from surefit.terms.features import TableFeatures
from surefit.terms.inputs import Category, Input


def of_task(result: Result, task: Task) -> Study:
    assert isinstance(task.features, TableFeatures)
    return Study(
        result, task.features.data.map(methodcaller("only", list(result.encoding.inputs))), Refits(result, task)
    )


def of_any_rows(result: Result, data: Any, reading: ReadOptions) -> Study:
    options = make_options((result.facts.options or {}) | {"goal": result.facts.goal})
    if options.target or options.formula:
        # Other rows need not make a task at all: they may have one class, or lack an excluded column.
        with suppress(SurefitError, CannotExplain):
            task = TypedTable.read(data, options, reading).task(options)
            task = replace(task, holdout="forward") if result.facts.time and task.series else task
            if _was_fitted_to(result, task):
                return of_task(result, task)
        return of_new_rows(result, read_labelled(result, data, reading, with_columns=True))
    # An estimator's options name no columns.
    study, encoding = of_new_rows(result, read_labelled(result, data, reading, with_columns=True)), result.encoding
    roles = (
        Variable(name, "category" if isinstance(found, Category) else "number")
        for name, found in encoding.inputs.items()
    )
    features = TableFeatures(study.data, study.types, list(map(Effect.of, roles)), encoding.layout.intercept)
    task = Task(features, result.target, result.family, options, result.facts, result.offsets)
    return of_task(result, task) if result.facts.options is not None and _was_fitted_to(result, task) else study


def _was_fitted_to(result: Result, task: Task) -> bool:
    """A model keeps no rows, so they are recognised by their number, and by every column's mean or counts."""
    assert isinstance(task.features, TableFeatures)
    if task.rows != result.facts.rows.used or task.target.numbered != result.target.numbered:
        return False
    features, inputs = task.features, task.features.inputs
    if not result.target.classes:
        mean = features.average(lambda target: target)
        same = abs(mean - result.baseline.summary[0]) <= 1e-9 * (abs(mean) + result.baseline.summary[1])
    else:
        totals = features.responses.reduce(
            lambda each: np.bincount(each.target, each.weights, len(result.baseline.summary))
        )
        same = np.allclose(totals / totals.sum(), result.baseline.summary, rtol=1e-9, atol=0)
    return bool(same) and all(_alike(known, inputs.get(name)) for name, known in result.encoding.inputs.items())


def _alike(known: Input, found: Input | None) -> bool:
    if isinstance(known, Category):
        same = isinstance(found, Category) and (known.type.levels, known.levels) == (found.type.levels, found.levels)
        return same and isinstance(found, Category) and np.allclose(known.counts, found.counts)
    if found is None or isinstance(found, Category):
        return False
    return abs(known.mean - found.mean) <= 1e-9 * max(abs(found.low or 0), abs(found.high or 0))


def of_new_rows(result: Result, rows: Labelled) -> Study:
    return Study(result, rows.data, notes=rows.notes)
