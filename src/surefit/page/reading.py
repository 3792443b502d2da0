"""From a model and a table to a study, telling the rows that it was fitted to from any others."""

from operator import methodcaller
from typing import Any

from surefit.diagnose.recognition import task_of, was_fitted_to
from surefit.diagnose.refits import Refits
from surefit.fitting.setup.options import make_options
from surefit.fitting.setup.task import Task
from surefit.model.evaluation import evaluate, read_labelled
from surefit.model.result import Result
from surefit.page.study import Study
from surefit.tables import ReadOptions
from surefit.terms.features import TableFeatures


def of_task(result: Result, task: Task) -> Study:
    assert isinstance(task.features, TableFeatures)
    data = task.features.data.map(methodcaller("only", list(result.encoding.inputs)))
    return Study(result, data, Refits(result, task))


def of_any_rows(result: Result, data: Any, reading: ReadOptions) -> Study:
    options = make_options((result.facts.options or {}) | {"goal": result.facts.goal})
    named = options.target or options.formula
    if named and (task := task_of(result, data, reading)):
        return of_task(result, task)
    rows = read_labelled(result, data, reading, with_columns=True)
    study = Study(result, rows.data, evaluation=evaluate(result, rows))
    if named or result.facts.options is None:
        return study
    # An estimator's options name no columns.
    task = Task(study.plain_features(), result.target, result.family, options, result.facts, result.offsets)
    return of_task(result, task) if was_fitted_to(result, task) else study
