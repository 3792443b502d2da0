"""Out-of-sample scores: leave-one-out where that is sound, and otherwise folds that redo every step."""

from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from surefit.arrays import Floats
from surefit.core.block import COSTLY_SIDE
from surefit.diagnose.leave_one_out import leave_one_out
from surefit.errors import OptionError, SurefitError
from surefit.fitting.estimation.degree import held_out_scores
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.setup.task import Task
from surefit.model.assessment import Scored, Scores
from surefit.notes import Note, counted, listed

LEAVE_ONE_OUT = "leave-one-out"
_FORWARD_FOLDS = 4  # so that each forecasts a sixth of the series
# A fit of so few cells takes milliseconds, and a search some ten times that, so this many refits go unnoticed.
_SMALL_CELLS, _SMALL_REFITS, _SEARCHED_REFITS = 50_000, 50, 20
# Finding terms gains some tens in the total log loss. With more rows than this, that is within its standard error.
_SEARCH_FLATTERS = 20_000
_MANY_ROWS = 1000  # Choosing one number gains about ½ in the total log loss, which is nothing beside that of so many.


@dataclass(frozen=True)
class Validation:
    scores: Scores  # none if the rows are too few
    method: str = ""
    reason: str | None = None  # why not leave-one-out
    notes: tuple[Note, ...] = ()


def validate(task: Task, fitted: Fit) -> Validation:
    """Score every row by a fit without it. `task` is as the user gave it, with whatever is `auto` still open."""
    # Leaving a row out is worked out from the optimum, so a fit that stopped short of it has no such figures.
    # A matched set fixes its number of events, so a row that is left out would always be predicted wrongly.
    asked = task.options.folds or isinstance(task.options.threshold, str)
    if not fitted.glm.converged or (fitted.glm.conditional and not asked):
        return Validation([])
    units, notes = _units_to_hold_out(task, fitted)
    if (task.options.folds or 0) > units:
        kind = {"rows": "rows", "clusters": "clusters", "forward": "dates that are forecast"}[task.holdout]
        raise OptionError(f"--folds {task.options.folds} is more than the {units:,} {kind}. Give fewer.")
    reason = "a class is too rare to leave out" if notes else _why_folds(task, fitted)
    folds = task.options.folds or min(_affordable_folds(task, fitted), units)
    if folds < 2:
        return Validation([], notes=notes)
    try:
        if reason is None and (left_out := leave_one_out(task, fitted, _affordable_refits(task, fitted))) is not None:
            if fitted.is_costly and (skipped := task.rows - left_out.reduce(attrgetter("rows"))):
                message = f"The out-of-sample figures leave out {counted(skipped, 'row')} that no other row predicts"
                notes = (Note("validation", (), f"{message}, such as a level's only one. --folds 5 includes them."),)
            return Validation([left_out], LEAVE_ONE_OUT, notes=notes)
        scores = held_out_scores(_for_folds(task, fitted), folds)
    except SurefitError as error:
        message = f"There are no out-of-sample figures, because a fold could not be fitted. {error.message}"
        return Validation([], notes=(*notes, Note("validation", (), message)))
    reason = "too many rows sway the fit to leave each out" if reason is None else reason
    style = {"clusters": "grouped ", "forward": "forward "}.get(task.holdout, "stratified " * bool(task.target.classes))
    return Validation(scores, f"{style}{folds}-fold", reason or None, notes)


def _units_to_hold_out(task: Task, fitted: Fit) -> tuple[int, tuple[Note, ...]]:
    """Return the number of rows, clusters or dates, and a note on any class that has only one."""
    # The fit has counted the classes. Unless rows are weighted or held out together, that spares two passes.
    by_rows = not task.provenance.weighted and task.holdout == "rows" and len(fitted.glm.parts) == 1
    if by_rows and not (task.target.classes and np.min(fitted.glm.problem.totals) < 2):  # type: ignore[arg-type]
        return task.rows, ()
    scheme, unit = task.cross_validation, "cluster" if task.holdout == "clusters" else "row"
    if not (rare := [task.target.numbered[k] for k in np.flatnonzero(scheme.too_rare())]):
        return scheme.units, ()
    message = (
        f"Too rare to validate, with one {unit}: {listed(rare)}. The out-of-sample figures leave that out. "
        "Gather more, or merge it into another class."
    )
    return scheme.units, (Note("rare_class", (task.target.type.name,), message),)


def _affordable_refits(task: Task, fitted: Fit) -> int:
    objective = fitted.glm.objective
    if objective.design.shape.rows * objective.size * len(fitted.glm.parts) <= _SMALL_CELLS:
        return _SEARCHED_REFITS if fitted.task.chosen else _SMALL_REFITS
    return _affordable_folds(task, fitted)


def _affordable_folds(task: Task, fitted: Fit) -> int:
    objective = fitted.glm.objective
    if task.holdout == "forward":
        return _FORWARD_FOLDS
    # Ten folds are usual. A fit that takes a good part of a second gets five, and one of several seconds three.
    if objective.has_hessian and objective.size > 2 * COSTLY_SIDE:
        return 3
    return 5 if fitted.found is not None or objective.design.shape.large or objective.size > COSTLY_SIDE / 2 else 10


def _why_folds(task: Task, fitted: Fit) -> str | None:
    options = task.options
    reasons = [
        (options.folds, ""),
        (task.holdout == "clusters", "the rows of a cluster are not independent"),
        (task.holdout == "forward", "a series is judged by its forecasts"),
        (options.select or options.l1, "the features were selected"),
        (fitted.found is not None and task.rows <= _SEARCH_FLATTERS, "the terms were searched for"),
        (options.firth, "Firth's penalty changes with every row"),
        (not fitted.glm.problem.has_leverages, "there are too many terms or classes for leverages"),
        (task.target.classes and _is_weak(fitted), "leaving one out would misrank a model this weak"),
    ]
    return next((reason for applies, reason in reasons if applies), None)


def _is_weak(fitted: Fit) -> bool:
    """Leaving a row out lowers its own class's intercept, by 1/(rows in it) + 1/(other rows). Where the scores
    vary little more than that, every row ranks below those of other classes, and the AUC falls towards 0."""
    totals = fitted.glm.problem.totals
    assert totals is not None
    shift = np.median(1 / totals + 1 / (totals.sum() - totals))
    if shift < 1e-4:
        return False

    def moments(block: Scored) -> Floats:
        return np.array([block.eta.sum(axis=1), np.square(block.eta).sum(axis=1)])

    mean, square = fitted.training_scores().reduce(moments) / fitted.rows.shape.rows
    return bool(np.sqrt(np.maximum(square - mean**2, 0)).mean() < 4 * shift)


def _for_folds(task: Task, fitted: Fit) -> Task:
    """What each fold fits. A costly search for l2 is not repeated where the rows are too many for it to flatter."""
    if (
        fitted.is_costly
        and "l2" in fitted.task.chosen
        and not fitted.penalties
        and fitted.glm.observations >= _MANY_ROWS
    ):
        return task.with_options(l2=fitted.task.options.l2)
    return task
