"""From a model and a table to a study, telling the rows that it was fitted to from any others."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.errors import DataError, SurefitError
from surefit.fitting.columns import task_from_table
from surefit.fitting.options import make_options
from surefit.fitting.task import Task
from surefit.model.evaluation import read_weights, transformed
from surefit.model.result import Result
from surefit.model.scoring import features_of, notes_on, read_for, scores_of
from surefit.notes import Note, counted, listed
from surefit.page.study import Study
from surefit.tables import MISSING, UNSEEN, ReadOptions
from surefit.terms.dataset import Dataset, Outcome
from surefit.terms.effects import Effect, Variable
from surefit.terms.features import TableFeatures
from surefit.terms.inputs import Category, Input


def of_task(result: Result, task: Task) -> Study:
    assert isinstance(task.features, TableFeatures)
    data = task.features.data
    return Study(result, replace(data, columns={name: data.columns[name] for name in result.encoding.inputs}), task)


def of_any_rows(result: Result, data: Any, reading: ReadOptions) -> Study:
    options = make_options(result.facts.get("options", {}))
    if options.target or options.formula:
        # Other rows need not make a task at all: they may have one class, or lack an excluded column.
        with suppress(SurefitError):
            task = task_from_table(data, options, reading)
            if _was_fitted_to(result, task):
                return of_task(result, task)
        return of_new_rows(result, data, reading)
    # An estimator's options name no columns.
    study, encoding = of_new_rows(result, data, reading), result.encoding
    roles = (
        Variable(name, "category" if isinstance(found, Category) else "number")
        for name, found in encoding.inputs.items()
    )
    features = TableFeatures(study.data, list(map(Effect.of, roles)), encoding.layout.intercept)
    task = Task(features, result.target, options)
    return of_task(result, task) if "options" in result.facts and _was_fitted_to(result, task) else study


def _was_fitted_to(result: Result, task: Task) -> bool:
    """A model keeps no rows, so they are recognised by their number, and by every column's mean or counts."""
    assert isinstance(task.features, TableFeatures)
    if task.rows != result.facts["rows"]["used"] or task.target.numbered != result.target.numbered:
        return False
    outcome, inputs = task.features.outcome, task.features.inputs
    if result.linear:
        mean = np.average(outcome.target, weights=outcome.weights)
        same = abs(mean - result.baseline[0]) <= 1e-9 * (abs(mean) + result.baseline[1])
    else:
        totals = np.bincount(outcome.target, outcome.weights, len(result.baseline))
        same = np.allclose(totals / totals.sum(), result.baseline, rtol=1e-9, atol=0)
    return bool(same) and all(_alike(known, inputs.get(name)) for name, known in result.encoding.inputs.items())


def _alike(known: Input, found: Input | None) -> bool:
    if isinstance(known, Category):
        same = isinstance(found, Category) and (known.type.levels, known.levels) == (found.type.levels, found.levels)
        return same and isinstance(found, Category) and np.allclose(known.counts, found.counts)
    if found is None or isinstance(found, Category):
        return False
    return abs(known.mean - found.mean) <= 1e-9 * max(abs(found.low or 0), abs(found.high or 0))


def of_new_rows(result: Result, data: Any, reading: ReadOptions) -> Study:
    """The rows that `evaluate` measures."""
    target, name = result.target, result.target.type.name
    table = read_for(result, data, reading, name, scoring=False)
    if result.linear:
        truth = transformed(table, target.variable, table.column_as(target.type).values)
        known = ~np.isnan(truth)
    else:
        truth = table.column_as(replace(target.type, levels=target.numbered)).values
        if (unseen := truth == UNSEEN).any():
            raise DataError(
                f"In {table.where(int(unseen.argmax()))}, {name} is not one of the model's classes "
                f"({listed(target.classes)}). Correct or remove such rows."
            )
        known = truth != MISSING
    features, flags = features_of(result, table)
    notes = notes_on(table, features, flags)
    if not known.all():
        notes.append(Note("dropped_rows", (name,), f"Left out {counted(int((~known).sum()), 'row')} with no {name}."))
    column = result.facts.get("counts") or result.facts.get("weights")
    weights = read_weights(table, column, known) if column and table.find(column) else None
    usable = known & ~np.isnan(scores_of(result, features)[0][0]) & (True if weights is None else weights > 0)
    if not usable.any():
        raise DataError(f"There are no rows to show: none has both a value of {name} and a prediction.")
    outcome = Outcome(truth if result.linear else truth.astype(np.uint8), weights)
    return Study(result, Dataset(features.columns, outcome).take(np.flatnonzero(usable)), notes=tuple(notes))
