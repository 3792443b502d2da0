"""Out-of-sample scores: leave-one-out where that is sound, and otherwise folds that redo every step."""

from copy import deepcopy
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from surefit import progress
from surefit.core.arrays import Floats
from surefit.core.sources.source import Source
from surefit.errors import OptionError, SurefitError
from surefit.fitting.estimation.degree import fit_task
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.estimation.folds import Dealer
from surefit.fitting.judging.leave_one_out import leave_one_out
from surefit.fitting.setup.task import Task
from surefit.model.assessment import Scored, Scores
from surefit.notes import Note, counted, listed

LEAVE_ONE_OUT = "leave-one-out"
_FORWARD_FOLDS = 4  # so that each forecasts a sixth of the series
# A fit of so few cells takes milliseconds, and a search some ten times that, so this many refits go unnoticed.
_SMALL_CELLS, _SMALL_REFITS, _SEARCHED_REFITS = 50_000, 50, 20
_MANY_ROWS = 1000  # Choosing one number gains about ½ in the total log loss, which is nothing beside that of so many.


@dataclass(frozen=True)
class Validation:
    scores: Scores  # none if the rows are too few
    method: str = ""
    reason: str | None = None  # why not leave-one-out
    notes: tuple[Note, ...] = ()


def validate(task: Task, found: Fit) -> Validation:
    """`task` is as the user gave it, with whatever is `auto` still open."""
    dealer, name, grouped = Dealer(task), task.target.type.name, task.holdout == "clusters"
    rare = [task.target.numbered[k] for k in np.flatnonzero(dealer.too_rare())]
    notes: tuple[Note, ...] = ()
    if rare:
        unit = "cluster" if grouped else "row"
        message = f"Too rare to validate, with one {unit}: {listed(rare)}. The out-of-sample figures leave that out."
        notes = (Note("rare_class", (name,), f"{message} Gather more, or merge it into another class."),)
    reason = "a class is too rare to leave out" if rare else _why_folds(task, found)
    most = dealer.units
    if (task.options.folds or 0) > most:
        kind = {"rows": "rows", "clusters": "clusters", "forward": "dates that are forecast"}[task.holdout]
        raise OptionError(f"--folds {task.options.folds} is more than the {most:,} {kind}. Give fewer.")
    folds = task.options.folds or min(_affordable_folds(task, found), most)
    try:
        if (
            reason is None
            and most > 1
            and (left_out := leave_one_out(task, found, _affordable_refits(task, found))) is not None
        ):
            if passed_over := task.rows - left_out.reduce(attrgetter("rows")):
                message = (
                    f"The out-of-sample figures leave out {counted(passed_over, 'row')} that no other row predicts"
                )
                notes = (Note("validation", (), f"{message}, such as a level's only one. --folds 5 includes them."),)
            return Validation([left_out], LEAVE_ONE_OUT, notes=notes)
        scores = _held_out(dealer, _for_folds(task, found), folds) if folds > 1 else []
    except SurefitError as error:
        message = f"There are no out-of-sample figures, because a fold could not be fitted. {error}"
        return Validation([], notes=(*notes, Note("validation", (), message)))
    reason = "too many rows sway the fit to leave each out" if reason is None else reason
    style = {"clusters": "grouped ", "forward": "forward "}.get(task.holdout, "stratified " * bool(task.target.classes))
    return Validation(scores, f"{style}{folds}-fold", reason or None, notes)


def _affordable_refits(task: Task, found: Fit) -> int:
    objective = found.parts[0].objective
    if objective.design.shape.rows * objective.size * len(found.parts) <= _SMALL_CELLS:
        return _SEARCHED_REFITS if found.task.chosen else _SMALL_REFITS
    return _affordable_folds(task, found)


def _affordable_folds(task: Task, found: Fit) -> int:
    objective = found.parts[0].objective
    if task.holdout == "forward":
        return _FORWARD_FOLDS
    if objective.has_hessian and objective.size > 2000:
        return 3
    return 5 if objective.design.tuned or objective.size > 500 else 10


def _why_folds(task: Task, found: Fit) -> str | None:
    options = task.options
    reasons = [
        (options.folds, ""),
        (task.holdout == "clusters", "the rows of a cluster are not independent"),
        (task.holdout == "forward", "a series is judged by its forecasts"),
        (options.select or options.l1, "the features were selected"),
        (options.firth, "Firth's penalty changes with every row"),
        (not found.parts[0].problem.has_leverages, "there are too many terms or classes for leverages"),
        (task.kind != "linear" and _is_weak(found), "leaving one out would misrank a model this weak"),
    ]
    return next((reason for applies, reason in reasons if applies), None)


def _is_weak(found: Fit) -> bool:
    """Leaving a row out lowers its own class's intercept, by 1/(rows in it) + 1/(other rows). Where the scores
    vary little more than that, every row ranks below those of other classes, and the AUC falls towards 0."""
    totals = found.parts[0].problem.totals
    assert totals is not None
    shift = np.median(1 / totals + 1 / (totals.sum() - totals))
    if shift < 1e-4:
        return False

    def moments(block: Scored) -> Floats:
        return np.array([block.scores.sum(axis=1), np.square(block.scores).sum(axis=1)])

    mean, square = found.training_scores().reduce(moments) / found.task.rows
    return bool(np.sqrt(np.maximum(square - mean**2, 0)).mean() < 4 * shift)


def _for_folds(task: Task, found: Fit) -> Task:
    """What each fold fits. A costly search for l2 is not repeated where the rows are too many for it to flatter."""
    if found.is_costly and "l2" in found.task.chosen and found.parts[0].problem.rows >= _MANY_ROWS:
        return replace(task, options=replace(task.options, l2=found.task.options.l2))
    return task


def _held_out(dealer: Dealer, task: Task, folds: int) -> Scores:
    scores: list[Source[Scored]] = []
    for training, held in dealer.split(folds):
        with progress.step(f"validating, fold {len(scores) + 1} of {folds}"):
            found = fit_task(replace(task, features=training), final=False)
            # A target that is a copy does not hold the fold's columns in their store.
            scores.append(found.scores(held).map(deepcopy).keep())
        # Or two folds' copies of the rows would be held at once.
        del found, training, held
    return scores
