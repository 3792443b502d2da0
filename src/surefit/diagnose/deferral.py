"""A fit whose diagnosis waits until it is asked for, on a copy of the rows that the user cannot change."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from surefit.core.sources.parts import Parts
from surefit.core.sources.threads import computing
from surefit.diagnose.diagnosis import with_diagnosis
from surefit.diagnose.verdicts import may_overfit
from surefit.fitting.goals import pursue
from surefit.fitting.pipeline import Inferred, infer, with_joint_tests
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.task import Task
from surefit.model.result import Result, StagedResult
from surefit.notes import Note
from surefit.terms.features import TableFeatures

# 100 MB, which is less than Python takes with our libraries. More is diagnosed at once, and so is neither copied nor
# held.
_MOST_HELD_CELLS = 12_500_000


def fit_in_stages(
    prepare: Callable[[Options], Task], given: Options, usual: str, at_once: bool = False
) -> tuple[StagedResult, Task]:
    """Fit as `pursue` does, and add any inference. The diagnosis waits if it can, unless it is wanted `at_once`.

    A model that is asked to predict, and overfits with no penalty, is fitted again with one.
    """
    if not given.inference:
        result, task, _ = pursue(prepare, given, usual)
        return StagedResult(result), task
    # These options ask for validation, and any error that they cause must come from the fit itself.
    at_once = at_once or bool(given.folds) or given.test is not None or isinstance(given.threshold, str)
    estimated = pursue(prepare if at_once else lambda options: _with_own_rows(prepare(options)), given, usual)
    inferred = infer(estimated, given)
    steps = (partial(_on_threads, step, inferred) for step in (with_joint_tests, with_diagnosis))
    staged = StagedResult(inferred.result, *steps)
    # Curves are kept only up to a limit of their own.
    rows, has_smooths = inferred.fit.rows, inferred.fit.encoding.layout.has_smooths
    if at_once or not _can_hold(inferred.task) or (rows.shape.cells > _MOST_HELD_CELLS and not has_smooths):
        staged.complete()
    facts = inferred.result.facts
    is_open = given.goal == "predict" and given.may_be_penalised and not (facts.l2 or facts.absorbed)
    if is_open and may_overfit(inferred.fit) and staged.complete().facts.verdict == "overfit":
        return fit_in_stages(partial(_noting_penalty, prepare), given.changed(l2="auto"), usual, at_once)
    return staged, inferred.task


def _noting_penalty(prepare: Callable[[Options], Task], options: Options) -> Task:
    task = prepare(options)
    message = "With no penalty the model overfits, so every term got the one that predicts best. --l2 0 forbids any."
    return replace(task, notes=(*task.notes, Note("underdetermined", (), message)))


def _on_threads(step: Callable[[Inferred, Result], Result], inferred: Inferred, result: Result) -> Result:
    with computing(inferred.task.options.threads):
        return step(inferred, result)


def _can_hold(task: Task) -> bool:
    features = task.features
    if not features.data.in_memory:
        return False
    if isinstance(features, TableFeatures):
        return features.rows * (1 + len(features.types)) <= _MOST_HELD_CELLS
    return features.data.source.reduce(lambda block: block.shape.cells) <= _MOST_HELD_CELLS


def _with_own_rows(task: Task) -> Task:
    """Copy the columns and the response, which may be views of the user's frame or arrays, if they can be held."""
    if not _can_hold(task):
        return task
    features: Any = task.features
    copies = features.data.source.map(lambda part: replace(part.take(np.arange(part.rows)), start=part.start)).keep()
    return replace(task, features=replace(features, data=Parts(copies, features.data.heights)))
