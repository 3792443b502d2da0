"""Out-of-sample scores: leave-one-out where that is sound, and otherwise folds that redo every step."""

from dataclasses import dataclass, replace

import numpy as np

from surefit import progress
from surefit.core.arrays import Floats
from surefit.core.source import MemorySource, Source
from surefit.errors import OptionError, SurefitError
from surefit.fitting.degree import fit_task
from surefit.fitting.estimate import Estimate
from surefit.fitting.fit import Fit
from surefit.fitting.folds import split, too_rare, units
from surefit.fitting.task import Task
from surefit.model.assessment import Scored
from surefit.notes import Note, listed

LEAVE_ONE_OUT = "leave-one-out"


@dataclass(frozen=True)
class Validation:
    blocks: Source[Scored] | None  # None if the rows are too few
    method: str = ""
    reason: str | None = None  # why not leave-one-out
    notes: tuple[Note, ...] = ()


def training_scores(found: Fit) -> Source[Scored]:
    def scores(part: Estimate) -> Floats:
        coefficients = part.objective.coefficients(part.solution.theta)
        return np.concatenate(part.objective.design.reduce(lambda matrix: [matrix.scores(coefficients)]), axis=1)

    return _beside_truth(found, list(map(scores, found.parts)))


def _beside_truth(found: Fit, by_part: list[Floats]) -> Source[Scored]:
    outcome = found.task.features.outcome
    return Scored(np.concatenate(by_part), outcome.target, outcome.weights).split()


def validate(task: Task, found: Fit, training: Source[Scored]) -> Validation:
    """`task` is as the user gave it, with whatever is `auto` still open."""
    outcome, name = task.features.outcome, task.target.type.name
    rare = [task.target.numbered[k] for k in np.flatnonzero(too_rare(outcome, len(task.target.classes), task.counted))]
    notes: tuple[Note, ...] = ()
    if rare:
        unit = "row" if outcome.groups is None else "cluster"
        message = f"Too rare to validate, with one {unit}: {listed(rare)}. The out-of-sample figures leave that out."
        notes = (Note("rare_class", (name,), f"{message} Gather more, or merge it into another class."),)
    reason = "a class is too rare to leave out" if rare else _why_folds(task, found, training)
    if reason is None:
        found_scores = [part.left_out_scores() for part in found.parts]
        if not any(unsound for _, unsound in found_scores):
            return Validation(_beside_truth(found, [scores for scores, _ in found_scores]), LEAVE_ONE_OUT)
        reason = "some rows have a leverage near 1"
    most = units(outcome, task.counted)
    if (task.options.folds or 0) > most:
        kind = "rows" if outcome.groups is None else "clusters"
        raise OptionError(f"--folds {task.options.folds} is more than the {most:,} {kind}. Give fewer.")
    folds = task.options.folds or min(_affordable_folds(found), most)
    try:
        blocks = _held_out(task, folds) if folds > 1 else []
    except SurefitError as error:
        message = f"There are no out-of-sample figures, because a fold could not be fitted. {error}"
        return Validation(None, notes=(*notes, Note("validation", (), message)))
    style = "grouped " if outcome.groups is not None else "stratified " if task.target.classes else ""
    return Validation(MemorySource.of(blocks) if blocks else None, f"{style}{folds}-fold", reason or None, notes)


def _affordable_folds(found: Fit) -> int:
    objective = found.parts[0].objective
    if objective.has_hessian and objective.size > 2000:
        return 3
    return 5 if objective.design.tuned or objective.size > 500 else 10


def _why_folds(task: Task, found: Fit, training: Source[Scored]) -> str | None:
    options = task.options
    reasons = [
        (options.folds, ""),
        (options.cluster, "the rows of a cluster are not independent"),
        (options.select or options.l1, "the features were selected"),
        (options.firth, "Firth's penalty changes with every row"),
        (not found.parts[0].problem.has_leverages, "there are too many terms or classes for leverages"),
        (task.kind != "linear" and _is_weak(found, training), "leaving one out would misrank a model this weak"),
    ]
    return next((reason for applies, reason in reasons if applies), None)


def _is_weak(found: Fit, training: Source[Scored]) -> bool:
    """Leaving a row out lowers its own class's intercept, by 1/(rows in it) + 1/(other rows). Where the scores
    vary little more than that, every row ranks below those of other classes, and the AUC falls towards 0."""
    totals = found.parts[0].problem.totals
    assert totals is not None
    shift = np.median(1 / totals + 1 / (totals.sum() - totals))
    if shift < 1e-4:
        return False
    scores = np.concatenate(training.reduce(lambda block: [block.scores]), axis=1)
    return bool(scores.std(axis=1).mean() < 4 * shift)


def _held_out(task: Task, folds: int) -> list[Scored]:
    blocks: list[Scored] = []
    for training, held in split(task.features, len(task.target.classes), task.counted, folds):
        with progress.step(f"validating, fold {len(blocks) + 1} of {folds}"):
            scores = fit_task(replace(task, features=training), final=False).scores(held)
        blocks.append(Scored(scores, held.outcome.target, held.outcome.weights))
    return blocks
