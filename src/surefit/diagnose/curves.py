"""The loss in training and out of sample, against the penalty and against the number of rows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from operator import truediv

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.errors import OptionError, SurefitError
from surefit.fitting.coefficients import Coefficients
from surefit.fitting.estimation.fit import Fit, fit, fit_along
from surefit.fitting.setup.task import Task
from surefit.glm.folds import SEARCH_FOLDS, SEED
from surefit.model.assessment import Scored
from surefit.response import Response
from surefit.terms.features import Features, TableFeatures

_MANY_COEFFICIENTS = 60  # past these, a curve is made from fewer fits
_LADDER_ROWS = 10_000  # show the target's spread well enough
_PENALTIES = 13  # two for each factor of ten, over the usual range


@dataclass(frozen=True)
class PenaltyPath:
    name: str  # l1 or l2
    amounts: Floats
    losses: Floats  # (amounts, 2): the family's criterion in training and out of sample
    estimates: Floats  # (amounts, slopes of a term, terms), for one sd
    terms: list[str]


def _loss(fitted: Fit, features: Features) -> float:
    return truediv(*fitted.loss(fitted.scores(features)))


def _fits(task: Task, name: str, amounts: Sequence[float]) -> Iterator[Fit]:
    """Yield the fit at each falling amount. With no penalty powers are centred, so that fit is no part of the path."""
    yield from fit_along(task, name, [amount for amount in amounts if amount])
    yield from (fit(task.with_options(**{name: 0.0}), final=False) for amount in amounts if not amount)


def along_penalty(task: Task, name: str, amounts: Sequence[float]) -> list[tuple[Fit, Floats]]:
    """Return the fit at each of these rising amounts, with its criterion in training and out of sample.

    That is with each row left out or, for clusters or a series, each fold.
    """
    task, falling = task.with_options(firth=False, solver="auto"), amounts[::-1]
    fits = list(_fits(task, name, falling))
    if task.holdout == "rows":
        scores = (each.glm.left_out().map(lambda at: Scored.of(at[0].block, at[1].moved)) for each in fits)
        totals = np.array(list(map(Fit.loss, fits, scores)))
    else:
        totals = np.zeros((len(fits), 2))
        for training, held in task.split(SEARCH_FOLDS):
            totals += [each.loss(each.scores(held)) for each in _fits(training, name, falling)]
    losses = np.array([[_loss(each, task.features) for each in fits], totals[:, 0] / totals[:, 1]]).T
    return list(zip(fits, task.family.as_criterion(losses), strict=True))[::-1]


def penalty_ladder(task: Task, rungs: int) -> tuple[str, Floats]:
    """Return the model's own kind of penalty, and amounts from one that barely acts to one that leaves nothing."""
    if task.absorbs:
        raise OptionError("Absorbed effects cannot go with a penalty, so the model has no path.")
    if task.options.l2 == "each" or (isinstance(task.features, TableFeatures) and task.features.has_smooths):
        raise OptionError("The model's terms have penalties of their own, so it has no path.")
    options, response, family = task.options, task.features.sample(_LADDER_ROWS).response, task.family
    weight = task.features.responses.reduce(Response.total)
    name, own = ("l1", options.l1) if options.l1 else ("l2", options.l2)
    # The loss of a numeric target has its units, and so the penalties that matter do.
    null = family.null_eta(family.baseline(family.totals(response)))[:, None]
    curvature = 1.0 if family.class_count else float(next(family.information(null))[0])
    low, high = curvature * (0.01 if family.class_count or task.rows > 200 else 0.001), 10 * curvature * weight
    if name == "l1":
        # On standardised terms, no term is left past rows × the sd of the loss's derivative.
        derivatives = family.losses(null.repeat(response.rows, 1), response.target)[1]
        spread = 0.5 if family.class_count else float(derivatives.std())
        low, high = spread * weight / 1000, spread * weight
    if isinstance(own, float) and own:
        low, high = min(low, own / 10), max(high, own * 10)
    return name, np.geomspace(low, high, rungs)


def penalty_path(task: Task) -> PenaltyPath:
    (name, amounts), family = penalty_ladder(task, _PENALTIES), task.family
    fits, losses = zip(*along_penalty(task, name, amounts.tolist()), strict=True)
    by_part = ([Coefficients(each, part).standardised for part in each.glm.parts] for each in fits)
    estimates = np.array(list(map(np.concatenate, by_part)))
    sloped = estimates[:, : estimates.shape[1] - family.thresholds]
    return PenaltyPath(name, amounts, np.array(losses), sloped, fits[0].encoding.layout.names)


def learning_curve(task: Task, coefficients: int) -> tuple[Floats, Floats]:
    """Return numbers of training rows, and at each the (training, held-out) loss averaged over folds."""
    many = coefficients > _MANY_COEFFICIENTS
    task = task.slightly_penalised().with_options(firth=False, solver="auto")
    least = min(max(2 * len(task.target.classes), 3, task.rows // 20) / task.rows, 0.5)
    shares, random = np.geomspace(least, 1, 6 if many else 8), np.random.default_rng(SEED)
    figures = []
    for trained, held in islice(task.split(SEARCH_FOLDS), 2 if many else 5):
        training = trained.features
        order = _shuffled(training, bool(task.target.classes), random)
        figures.append(np.full((len(shares), 3), np.nan))
        for at, share in enumerate(shares):
            part = training.take(np.sort(order[: max(round(share * len(order)), len(task.target.classes), 1)]))
            with suppress(SurefitError):
                fitted = fit(replace(task, features=part), final=False)
                figures[-1][at] = [fitted.task.rows, *(_loss(fitted, rows) for rows in (part, held))]
    means = np.mean(figures, axis=0) if figures else np.empty((0, 3))
    means = means[np.isfinite(means).all(axis=1)]
    return means[:, 0], task.family.as_criterion(means[:, 1:])


def _shuffled(features: Features, classes: bool, random: np.random.Generator) -> Integers:
    """Return the rows in a random order, but with one of each class first."""
    order = random.permutation(len(features.response.target))
    firsts = np.unique(features.response.target[order], return_index=True)[1] if classes else order[:0]
    return np.concatenate([order[firsts], np.delete(order, firsts)])
