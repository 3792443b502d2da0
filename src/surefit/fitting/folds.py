"""Dealing rows into seeded folds: by cluster if there are clusters, else evenly within each class."""

from collections.abc import Iterator

import numpy as np

from surefit.core.arrays import Floats, Integers, Mask, spread
from surefit.terms.dataset import Outcome
from surefit.terms.features import Features

SEED = 20_111_010
SEARCH_FOLDS = 5  # where every step of a search or curve is fitted on each


def spread_rows(rows: int, count: int) -> Integers:
    """About `count` rows from all over, in order."""
    return np.unique(spread(np.arange(count), rows))


def units(outcome: Outcome, counted: bool) -> int:
    """How many things there are to deal."""
    if outcome.groups is not None:
        return int(outcome.groups.max()) + 1
    return int(_copies(outcome, counted).sum())


def _copies(outcome: Outcome, counted: bool) -> Integers:
    """Whole counts are rows repeated, whose copies go to different folds."""
    weights = outcome.weights
    if counted and weights is not None and outcome.groups is None and (weights % 1 == 0).all():
        return weights.astype(np.int64)
    return np.ones(len(outcome.target), np.int64)


def too_rare(outcome: Outcome, classes: int, counted: bool) -> Mask:
    """The classes that one fold would hold whole, so that they cannot be both learned and tested."""
    if not classes:
        return np.zeros(0, bool)
    if outcome.groups is None:
        return np.bincount(outcome.target, _copies(outcome, counted), classes) < 2
    return np.bincount(np.unique(outcome.groups * classes + outcome.target) % classes, minlength=classes) < 2


def split(features: Features, classes: int, counted: bool, folds: int) -> Iterator[tuple[Features, Features]]:
    """Training and held-out rows for each fold. A class that training would lack is not held out."""
    outcome, random = features.outcome, np.random.default_rng(SEED)
    copies = _copies(outcome, counted)
    if outcome.groups is not None:
        first = random.permutation(units(outcome, counted))[outcome.groups]
    else:
        order = random.permutation(len(copies))
        order = order[np.argsort(outcome.target[order], kind="stable")] if classes else order
        first = np.empty_like(copies)
        first[order] = np.cumsum(copies[order]) - copies[order]

    def part(amounts: Integers) -> Features:
        rows = np.flatnonzero(amounts)
        weights: Floats | None = amounts[rows].astype(np.float64) if copies.max() > 1 else None
        return features.take(rows, weights)

    for fold in range(folds):
        held = (first + copies - 1 - fold) // folds - (first - 1 - fold) // folds
        if classes:
            held[(np.bincount(outcome.target, copies - held, classes) == 0)[outcome.target]] = 0
        if held.any():
            yield part(copies - held), part(held)
