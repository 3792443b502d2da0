"""Fitting again with fewer rows, another penalty or another degree, and the losses that follow."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from surefit.core.arrays import Floats, Integers
from surefit.errors import SurefitError
from surefit.fitting.coefficients import Reading
from surefit.fitting.fit import Fit, fit
from surefit.fitting.folds import SEARCH_FOLDS, SEED, split, spread_rows
from surefit.fitting.task import Task
from surefit.model.assessment import Scored
from surefit.terms.features import Features

MOST_COEFFICIENTS = 1000
_RARE = 10
_MANY_COEFFICIENTS = 60  # past these, a curve is made from fewer fits


@dataclass(frozen=True)
class PenaltyPath:
    name: str  # l1 or l2
    amounts: Floats
    losses: Floats  # (amounts, 2): in training and out of sample
    estimates: Floats  # (amounts, outputs, terms), for one sd
    terms: list[str]


def joined(blocks: Sequence[Scored]) -> Scored:
    weights = [block.weights for block in blocks if block.weights is not None]
    return Scored(
        np.concatenate([block.scores for block in blocks], axis=1),
        np.concatenate([block.target for block in blocks]),
        np.concatenate(weights) if weights else None,
    )


def sampled(task: Task, count: int) -> Task:
    """About `count` rows, with a few of every class."""
    if task.rows <= count:
        return task
    rows, target = spread_rows(task.rows, count), task.features.outcome.target
    if task.target.classes:
        scarce = np.flatnonzero(np.bincount(target[rows], minlength=len(task.target.classes)) < _RARE)
        rows = np.unique(np.concatenate([rows, *(np.flatnonzero(target == each)[:_RARE] for each in scarce)]))
    return replace(task, features=task.features.take(rows))


def changed(task: Task, **options: Any) -> Task:
    return replace(task, options=replace(task.options, firth=False, solver="auto", **options))


def _loss(found: Fit, features: Features, scores: Floats) -> float:
    """The mean squared error, or the log loss."""
    outcome = features.outcome
    return float(np.average(found.predictor.losses(scores, outcome.target), weights=outcome.weights))


def _reported(task: Task, losses: Any) -> Floats:
    return np.sqrt(losses) if task.kind == "linear" else np.asarray(losses)


def losses_of(found: Fit) -> Floats:
    """The RMSE or log loss in training, and with each row left out; or each fold, where rows come in clusters."""
    task, features = found.task, found.task.features
    if features.outcome.groups is None:
        outside = _loss(found, features, np.concatenate([part.left_out_scores()[0] for part in found.parts]))
    else:
        folds = split(features, len(task.target.classes), task.counted, SEARCH_FOLDS)
        fits = ((fit(replace(task, features=training), final=False), held) for training, held in folds)
        outside = float(np.mean([_loss(each, held, each.scores(held)) for each, held in fits]))
    return _reported(task, [_loss(found, features, found.scores(features)), outside])


def penalty_path(task: Task) -> PenaltyPath:
    options, outcome = task.options, task.features.outcome
    weight = task.rows if outcome.weights is None else float(outcome.weights.sum())
    name, own = ("l1", options.l1) if options.l1 else ("l2", options.l2)
    low, high = (0.01, 10 * weight) if task.target.classes or task.rows > 200 else (0.001, 10 * weight)
    if name == "l1":
        # On standardised terms, no term is left past rows × the target's sd.
        high = weight * (0.5 if task.target.classes else float(outcome.target.std()))
        low = high / 1000
    if isinstance(own, float) and own:
        low, high = min(low, own / 10), max(high, own * 10)
    amounts, losses, estimates = np.geomspace(low, high, 13), [], []
    for amount in amounts:
        found = fit(changed(task, **{name: float(amount)}), final=False)
        losses.append(losses_of(found))
        estimates.append(np.concatenate([Reading(found, part).standardised for part in found.parts]))
    return PenaltyPath(name, amounts, np.array(losses), np.array(estimates), found.encoding.layout.names)


def learning_curve(task: Task, coefficients: int) -> tuple[Floats, Floats]:
    """Numbers of training rows, and at each the (training, held-out) loss averaged over folds."""
    many = coefficients > _MANY_COEFFICIENTS
    task = changed(task.slightly_penalised())
    least = min(max(2 * len(task.target.classes), 3, task.rows // 20) / task.rows, 0.5)
    shares, random = np.geomspace(least, 1, 6 if many else 8), np.random.default_rng(SEED)
    figures = []
    for training, held in islice(
        split(task.features, len(task.target.classes), task.counted, SEARCH_FOLDS), 2 if many else 5
    ):
        order = _shuffled(training, bool(task.target.classes), random)
        figures.append(np.full((len(shares), 3), np.nan))
        for at, share in enumerate(shares):
            part = training.take(np.sort(order[: max(round(share * len(order)), len(task.target.classes), 1)]))
            with suppress(SurefitError):
                found = fit(replace(task, features=part), final=False)
                figures[-1][at] = [found.task.rows, *(_loss(found, rows, found.scores(rows)) for rows in (part, held))]
    means = np.mean(figures, axis=0) if figures else np.empty((0, 3))
    means = means[np.isfinite(means).all(axis=1)]
    return means[:, 0], _reported(task, means[:, 1:])


def _shuffled(features: Features, classes: bool, random: np.random.Generator) -> Integers:
    """With one row of each class first."""
    order = random.permutation(len(features.outcome.target))
    firsts = np.unique(features.outcome.target[order], return_index=True)[1] if classes else order[:0]
    return np.concatenate([order[firsts], np.delete(order, firsts)])
