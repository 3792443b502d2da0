"""Dealing rows into seeded folds: by cluster, forward in time, or else evenly within each class.

A row's fold follows from its cluster, or from its rank in its class, so the parts can be dealt separately
and how the rows are stored changes nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from math import ceil

import numpy as np

from surefit.core.arrays import Floats, Integers, Mask
from surefit.fitting.setup.task import Task
from surefit.terms.dataset import Outcome
from surefit.terms.features import Choice, Features

SEED = 20_111_010
SEARCH_FOLDS = 5  # where every step of a search or curve is fitted on each
_FIRST_TRAINED = 1 / 3  # of a series, before the first forecast; a fit on less would say little of the whole


@dataclass(frozen=True)
class Dealer:
    task: Task

    @cached_property
    def _repeated(self) -> bool:
        """Whole counts are rows repeated, whose copies go to different folds."""
        features = self.task.features
        if not self.task.counted or self.task.holdout != "rows":
            return False
        return features.outcomes.reduce(lambda each: each.weights is not None and not (each.weights % 1).any(), min)

    @cached_property
    def _counts(self) -> Integers:
        """(parts, classes) copies of rows. A numeric target is one class."""
        repeated, classes = self._repeated, len(self.task.target.classes)

        def count(outcome: Outcome) -> Integers:
            return np.bincount(_strata(outcome, classes), outcome.weights if repeated else None, classes)

        return np.array(self.task.features.outcomes.each(count), np.int64)

    @property
    def units(self) -> int:
        """How many things there are to deal."""
        if self.task.holdout == "rows":
            return int(self._counts.sum())
        groups = self.task.features.groups
        return groups - self._first_forecast if self.task.holdout == "forward" else groups

    @property
    def _first_forecast(self) -> int:
        return ceil(_FIRST_TRAINED * self.task.features.groups)

    def too_rare(self) -> Mask:
        """The classes that one fold would hold whole, so that they cannot be both learned and tested."""
        classes, features = len(self.task.target.classes), self.task.features
        if not classes or self.task.holdout != "clusters":
            return self._counts.sum(axis=0) < 2 if classes else np.zeros(0, bool)

        def extremes(outcome: Outcome) -> Floats:
            assert outcome.groups is not None
            found = np.full((2, classes), -np.inf)
            for side, sign in zip(found, (1, -1), strict=True):
                np.maximum.at(side, outcome.target, sign * outcome.groups.astype(np.float64))
            return found

        highest, lowest = features.outcomes.reduce(extremes, lambda a, b: np.maximum(a, b))
        return highest + lowest <= 0

    def split(self, folds: int) -> Iterator[tuple[Features, Features]]:
        """Training and held-out rows for each fold. A class that training would lack is not held out."""
        if self.task.holdout == "forward":
            yield from self._forward(folds)
            return
        features, classes, totals = self.task.features, len(self.task.target.classes), self._counts.sum(axis=0)
        ranks = np.cumsum(self._counts, axis=0) - self._counts
        order = np.random.default_rng(SEED).permutation(features.groups) if self.task.holdout == "clusters" else None
        for number in range(folds):
            fold = _Fold(
                number, folds, classes, self._repeated, totals, None if order is None else order % folds == number
            )
            held = features.outcomes.map_with(fold.held_by_class, ranks).reduce(lambda counts: counts)
            allowed = held < totals
            if held[allowed].any():
                training, tested = (partial(fold.choose, allowed, holding) for holding in (False, True))
                yield features.subset(training, ranks), features.subset(tested, ranks)

    def _forward(self, folds: int) -> Iterator[tuple[Features, Features]]:
        """Each stretch of later periods, with all that came before it, if that has every class."""
        features, classes = self.task.features, len(self.task.target.classes)
        edges = np.linspace(self._first_forecast, features.groups, folds + 1).round().astype(int)
        for start, stop in pairwise(np.unique(edges).tolist()):

            def count(outcome: Outcome, start: int = start, stop: int = stop) -> Integers:
                earlier, later = (_in_periods(outcome, span)[0] for span in ((0, start), (start, stop)))
                return np.append(np.bincount(_strata(outcome, classes)[earlier], minlength=classes or 1), len(later))

            if features.outcomes.reduce(count).all():
                spans = ([span] * len(features.outcomes) for span in ((0, start), (start, stop)))
                yield features.subset(_in_periods, next(spans)), features.subset(_in_periods, next(spans))


def _in_periods(outcome: Outcome, span: tuple[int, int]) -> Choice:
    assert outcome.groups is not None
    return np.flatnonzero((outcome.groups >= span[0]) & (outcome.groups < span[1])), None


def _strata(outcome: Outcome, classes: int) -> Integers:
    return outcome.target if classes else np.zeros(len(outcome.target), np.uint8)


@dataclass(frozen=True)
class _Fold:
    """Each run of `folds` copies in a class gives one to every fold, starting at a random one."""

    number: int
    folds: int
    classes: int
    repeated: bool
    totals: Integers  # of each class
    clusters: Mask | None  # those in this fold, if whole ones are held out

    def _copies(self, outcome: Outcome) -> Integers:
        weights = outcome.weights if self.repeated else None
        return np.ones(len(outcome.target), np.int64) if weights is None else weights.astype(np.int64)

    def _held(self, outcome: Outcome, ranks: Integers) -> Integers:
        """How many of each row's copies are in the fold. `ranks` counts each class's in earlier parts."""
        if self.clusters is not None:
            return self.clusters[outcome.groups].astype(np.int64)
        strata, copies = _strata(outcome, self.classes), self._copies(outcome)
        order, within = np.argsort(strata, kind="stable"), np.bincount(strata, copies, len(ranks)).astype(np.int64)
        ends = np.empty_like(copies)
        ends[order] = np.cumsum(copies[order])
        ends += (ranks - np.cumsum(within) + within)[strata]
        return self._held_among_first(ends, strata) - self._held_among_first(ends - copies, strata)

    def _held_among_first(self, count: Integers, strata: Integers) -> Integers:
        runs, rest = np.divmod(count, self.folds)
        # A class's last, short run goes on from where the last class's ended, which makes the folds equal.
        last = runs == (self.totals // self.folds)[strata]
        first = np.where(last, (np.cumsum(self.totals) - self.totals)[strata], _scrambled(runs))
        return runs + ((self.number - first) % self.folds < rest)

    def held_by_class(self, outcome: Outcome, ranks: Integers) -> Integers:
        return np.bincount(_strata(outcome, self.classes), self._held(outcome, ranks), len(ranks)).astype(np.int64)

    def choose(self, allowed: Mask, holding: bool, outcome: Outcome, ranks: Integers) -> Choice:
        held = self._held(outcome, ranks) * allowed[_strata(outcome, self.classes)]
        amounts = held if holding else self._copies(outcome) - held
        rows = np.flatnonzero(amounts)
        return rows, amounts[rows].astype(np.float64) if self.repeated else None


def _scrambled(counts: Integers) -> Integers:
    """A random number for each count, by two rounds of multiplying and folding the high bits down."""
    bits = (counts + SEED).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return (bits >> np.uint64(33)).astype(np.int64)
