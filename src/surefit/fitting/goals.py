"""The goal of a fit: to explain, with valid p-values, or to predict. No one set of defaults can serve both."""

from collections.abc import Callable
from dataclasses import replace

from surefit.errors import DataError, FitError
from surefit.fitting.pipeline import run
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.task import CannotExplain, Task
from surefit.model.result import Result


def pursue(prepare: Callable[[Options], Task], given: Options, usual: str) -> tuple[Result, Task]:
    """Fit for the goal that was `given`, or else for the `usual` one as far as the data support it.

    `prepare` makes the task for options whose goal is settled, since that decides which rows are used.
    """
    goal = given.goal or ("predict" if given.penalised else usual)
    try:
        task = prepare(given.changed(goal=goal))
        try:
            return run(task, given)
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
    return run(replace(task, notes=(note, *task.notes)), given)
