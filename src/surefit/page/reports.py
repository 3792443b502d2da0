"""The three ways to a page: from a fit just made, from rows to evaluate, and from rows that may be either."""

from typing import Any

from surefit.core.sources.threads import computing
from surefit.fitting.setup.reading import split_options
from surefit.fitting.setup.task import Task
from surefit.model.evaluation import Labelled
from surefit.model.result import Result
from surefit.page import commands
from surefit.page.document import page
from surefit.page.reading import of_any_rows, of_new_rows, of_task
from surefit.page.study import Study
from surefit.tables import ReadOptions


def on_fit(result: Result, task: Task, data: Any, options: dict[str, Any]) -> bytes:
    reading = split_options(options)[1]
    with computing(task.options.threads):
        return page(of_task(result, task), [commands.fitting(result, data, reading, task.options.test)])


def on_new_rows(result: Result, rows: Labelled, data: Any, reading: ReadOptions, model_path: str) -> bytes:
    with computing():
        return _evaluation(of_new_rows(result, rows), data, reading, model_path)


def on_any_rows(result: Result, data: Any, reading: ReadOptions) -> bytes:
    with computing():
        study = of_any_rows(result, data, reading)
        if study.refits is None:
            return _evaluation(study, data, reading, None)
        return page(study, [commands.fitting(result, data, reading)])


def _evaluation(study: Study, data: Any, reading: ReadOptions, model_path: str | None) -> bytes:
    # A model does not know the file that it was fitted to, and one saved without its options cannot say how.
    fitting = [commands.fitting(study.result, "TRAINING_DATA", ReadOptions())] * (study.facts.options is not None)
    return page(study, [*fitting, commands.evaluating(model_path, data, reading)])
