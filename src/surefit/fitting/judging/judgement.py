"""How well a fit does: on its own rows, out of sample, and at which threshold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surefit.errors import FitError
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.inference import likelihood
from surefit.fitting.inference.uncertainty import Inference
from surefit.fitting.judging.leakage import giveaways
from surefit.fitting.judging.validation import LEAVE_ONE_OUT, Validation, validate
from surefit.fitting.judging.verdicts import Verdict, verdict
from surefit.fitting.setup.task import Task
from surefit.model.assessment import Assessor
from surefit.notes import Note
from surefit.stats.measures import ClassTally, Measures


@dataclass(frozen=True)
class Judgement:
    threshold: float
    facts: dict[str, Any]
    notes: tuple[Note, ...] = ()


def judge(task: Task, found: Fit, baseline: tuple[float, ...], inferences: list[Inference]) -> Judgement:
    options = task.options
    rule = options.threshold if isinstance(options.threshold, str) else None
    threshold = options.threshold if isinstance(options.threshold, float) else 0.5
    facts: dict[str, Any] = {"threshold_rule": rule} | dict.fromkeys(
        ("training", "validation", "verdict", "no_verdict")
    )
    if not options.inference:
        return Judgement(threshold, facts)
    # Leaving a row out is worked out from the optimum, so a fit that stopped short of it has no such figures.
    converged = all(part.solution.converged for part in found.parts)
    validation = validate(task, found) if converged else Validation([])
    assessor = Assessor(task.target, found.predictor, baseline, task.counted, task.rows)
    if rule:
        threshold = _by_rule(rule, assessor, validation)
    assessor = replace(assessor, predictor=replace(found.predictor, threshold=threshold))
    training = assessor.measures([found.training_scores()])
    training |= dict.fromkeys(likelihood.LINEAR if task.kind == "linear" else likelihood.LOGISTIC)
    if len(inferences) == 1:
        training |= likelihood.likelihood_figures(inferences[0], training)
    facts["training"] = training
    if not validation.scores:
        return Judgement(threshold, facts, validation.notes)
    outside: dict[str, Any] = {"method": validation.method, "reason": validation.reason}
    outside |= assessor.measures(validation.scores)
    if validation.method == LEAVE_ONE_OUT and task.kind != "linear":
        # Of two equal rows, each left out counts against its own class. Such a pair is a tie, not a miss.
        outside["auc"] += max(training["tied_pairs"] - outside["tied_pairs"], 0) / 2
    if task.holdout != "rows":
        outside["std_errors"] = _between_folds(assessor, validation, outside["std_errors"])
    leak = giveaways(found, outside)
    judged = Verdict(None, leak) if leak else verdict(found, training, outside)
    facts |= {"validation": outside, "verdict": judged.name, "no_verdict": judged.lacking}
    return Judgement(threshold, facts, (*validation.notes, *filter(None, [judged.note])))


def _between_folds(assessor: Assessor, validation: Validation, by_row: Measures) -> Measures:
    """Standard errors for rows that are not independent: from the folds' own figures, where those differ more."""
    folds = [assessor.measures([scores]) for scores in validation.scores]
    spreads = {key: np.std([fold[key] for fold in folds]) / np.sqrt(len(folds) - 1) for key in by_row}
    return {key: np.fmax(spreads[key], error) for key, error in by_row.items()}


def _by_rule(rule: str, assessor: Assessor, validation: Validation) -> float:
    name, _, given = rule.partition(":")
    false_positive, false_negative = map(float, (given or "1,1").split(","))
    tally = assessor.tally(validation.scores) if validation.scores else None
    if not isinstance(tally, ClassTally) or not tally.confusion.sum(axis=1).all():
        raise FitError(
            f"--threshold {rule} is chosen out of sample, which needs a converged fit and two rows of each "
            "class. Give a number instead."
        )
    return tally.rankings[0].best_threshold(name, (false_positive, false_negative))
