"""The goal of a fit: to explain, with valid p-values, or to predict. No one set of defaults can serve both."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from surefit import progress
from surefit.errors import DataError, FitError
from surefit.fitting.estimation.fit import Fit, fit_task
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.task import CannotExplain, Task
from surefit.fitting.summary import summarise
from surefit.model.result import Result


class Estimated(NamedTuple):
    result: Result  # with the estimates, and no standard errors or measures
    task: Task  # with its family settled, and whatever is `auto` still open
    fit: Fit


def estimate(task: Task, given: Options) -> Estimated:
    """Fit the task. `given` are the options as the user gave them."""
    if automatic := [
        name for name in ("terms", "degree", "l1", "l2") if getattr(task.options, name) in ("auto", "each")
    ]:
        task = replace(task, chosen=frozenset(automatic))
    with progress.step("fitting"):
        fitted = fit_task(task)
    task = task if task.family is fitted.task.family else replace(task, family=fitted.task.family)
    return Estimated(summarise(fitted, given), task, fitted)


def pursue(prepare: Callable[[Options], Task], given: Options, usual: str) -> Estimated:
    """Fit for the goal that was `given`, or else for the `usual` one as far as the data support it.

    `prepare` makes the task for options whose goal is settled, since that decides which rows are used.
    """
    goal = given.goal or ("predict" if given.penalised else usual)
    try:
        task = prepare(given.changed(goal=goal))
        try:
            return estimate(task, given)
        except (DataError, FitError):
            if not task.matched:
                raise
        # Nothing can be learnt within those levels, so they were no matched sets.
        return pursue(prepare, given.changed(absorb=("none",)), usual)
    except CannotExplain as obstacle:
        reason, remedy, changes = obstacle.reason, obstacle.remedy, obstacle.changes
    if given.goal:
        raise FitError(f"{reason.message}, so no effect has a valid estimate. {remedy} Or give --goal predict.")
    how = "with the penalty that does that best" if changes else "with the gaps filled"
    note = replace(
        reason, message=f"{reason.message}. So this model is for predicting, {how}, and has no p-values. {remedy}"
    )
    task = prepare(given.changed(goal="predict", **changes))
    return estimate(replace(task, notes=(note, *task.notes)), given)
