"""The two ways to a page: from a fit just made, and from a model beside any rows."""

from typing import Any

from surefit.core.sources.threads import computing
from surefit.fitting.setup.reading import split_options
from surefit.fitting.setup.task import Task
from surefit.model.result import Result
from surefit.page import commands
from surefit.page.document import page
from surefit.page.reading import of_task
from surefit.page.study import Study
from surefit.tables import ReadOptions


def on_fit(result: Result, task: Task, data: Any, options: dict[str, Any]) -> bytes:
    reading = split_options(options)[1]
    with computing(task.options.threads):
        return page(of_task(result, task), [commands.fitting(result, data, reading, task.options.test)])


def on_rows(study: Study, data: Any, reading: ReadOptions, model_path: str | None = None) -> bytes:
    if study.refits:
        return page(study, [commands.fitting(study.result, data, reading)])
    # A model does not know the file that it was fitted to, and one saved without its options cannot say how.
    fitting = [commands.fitting(study.result, "TRAINING_DATA", ReadOptions())] * (study.facts.options is not None)
    return page(study, [*fitting, commands.evaluating(model_path, data, reading)])
