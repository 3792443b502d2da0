"""Cross-validation's one scheme of seeded folds: by cluster, forward in time, or else stratified by class.

A row's fold follows from its cluster, or from its rank in its class, so the parts can be dealt separately
and how the rows are stored changes nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from math import ceil
from typing import Any, Literal

import numpy as np

from surefit.arrays import GOLDEN, Array, Floats, Integers, Mask
from surefit.core.sources.source import Source
from surefit.records import cached_property, record
from surefit.response import Response

SEED = 20_111_010  # any fixed number, so that a fit is the same in every run
SEARCH_FOLDS = 5  # where every step of a search or curve is fitted on each
_FIRST_TRAINED = 1 / 3  # of a series, before the first forecast; a fit on less would say little of the whole

# What is held out: single rows, whole clusters, or all rows after some date.
Holdout = Literal["rows", "clusters", "forward"]


@record
class Fold:
    """Each function takes a part's response and its entry in `places`, and gives the rows' frequencies on its side."""

    training: Callable[[Response, Any], Floats]
    held_out: Callable[[Response, Any], Floats]
    places: Sequence[Any]


@record
class CrossValidation:
    responses: Source[Response]
    classes: int  # 0 for a numeric target
    counted: bool
    holdout: Holdout

    @cached_property
    def _groups(self) -> int:
        return self.responses.reduce(Response.group_count, max)

    @cached_property
    def _repeated(self) -> bool:
        """Whole counts are rows repeated, whose copies go to different folds."""
        if not self.counted or self.holdout != "rows":
            return False
        return self.responses.reduce(lambda each: each.weights is not None and not (each.frequencies % 1).any(), min)

    @cached_property
    def _counts(self) -> Integers:
        """(parts, classes) copies of rows. A numeric target is one class."""
        repeated, classes = self._repeated, self.classes

        def count(response: Response) -> Integers:
            return np.bincount(_strata(response, classes), response.frequencies if repeated else None, classes)

        return np.array(self.responses.each(count), np.int64)

    @property
    def units(self) -> int:
        """How many things there are to deal."""
        if self.holdout == "rows":
            return int(self._counts.sum())
        return self._groups - self._first_forecast if self.holdout == "forward" else self._groups

    @property
    def _first_forecast(self) -> int:
        return ceil(_FIRST_TRAINED * self._groups)

    def too_rare(self) -> Mask:
        """Return the classes that one fold would hold whole, so that they cannot be both learned and tested."""
        classes = self.classes
        if not classes or self.holdout != "clusters":
            return self._counts.sum(axis=0) < 2 if classes else np.zeros(0, bool)

        def extremes(response: Response) -> Floats:
            assert response.groups is not None
            sides = np.full((2, classes), -np.inf)
            for side, sign in zip(sides, (1, -1), strict=True):
                np.maximum.at(side, response.target, sign * response.groups.astype(np.float64))
            return sides

        highest, lowest = self.responses.reduce(extremes, lambda a, b: np.maximum(a, b))
        return highest + lowest <= 0

    def folds(self, count: int) -> Iterator[Fold]:
        """Yield up to so many. A class that training would lack is not held out, and an empty fold is passed over."""
        if self.holdout == "forward":
            yield from self._forward(count)
            return
        totals, ranks = self._counts.sum(axis=0), list(np.cumsum(self._counts, axis=0) - self._counts)
        order = np.random.default_rng(SEED).permutation(self._groups) if self.holdout == "clusters" else None
        for number in range(count):
            clusters = None if order is None else order % count == number
            assignment = _Assignment(number, count, self.classes, self._repeated, totals, clusters)
            held = self.responses.map_with(assignment.held_by_class, ranks).reduce(lambda counts: counts)
            if held[allowed := held < totals].any():
                yield Fold(
                    partial(assignment.frequencies, allowed, False),
                    partial(assignment.frequencies, allowed, True),
                    ranks,
                )

    def _forward(self, count: int) -> Iterator[Fold]:
        """Yield each stretch of later periods, with all that came before it, if that has every class."""
        classes, edges = self.classes, np.linspace(self._first_forecast, self._groups, count + 1).round().astype(int)
        for start, stop in pairwise(np.unique(edges).tolist()):
            fold = Fold(partial(_in_periods, 0, start), partial(_in_periods, start, stop), [None] * len(self.responses))

            def sizes(response: Response, fold: Fold = fold) -> Floats:
                trained, held = (side(response, None) for side in (fold.training, fold.held_out))
                return np.append(
                    np.bincount(response.target, trained, classes) if classes else trained.any(), held.any()
                )

            if self.responses.reduce(sizes).all():
                yield fold


def _in_periods(start: int, stop: int, response: Response, _: None) -> Array:
    assert response.groups is not None
    within = (response.groups >= start) & (response.groups < stop)
    return within if response.weights is None else within * response.frequencies


def _strata(response: Response, classes: int) -> Integers:
    return response.target if classes else np.zeros(response.rows, np.uint8)


@record
class _Assignment:
    """One fold's rows. Each run of `folds` copies in a class gives one to every fold, starting at a random one."""

    number: int
    folds: int
    classes: int
    repeated: bool
    totals: Integers  # of each class
    clusters: Mask | None  # those in this fold, if whole ones are held out

    def _copies(self, response: Response) -> Integers:
        return response.frequencies.astype(np.int64) if self.repeated else np.ones(response.rows, np.int64)

    def _held(self, response: Response, ranks: Integers) -> Integers:
        """How many of each row's copies are in the fold. `ranks` counts each class's in earlier parts."""
        if self.clusters is not None:
            return self.clusters[response.groups].astype(np.int64)
        strata, copies = _strata(response, self.classes), self._copies(response)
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

    def held_by_class(self, response: Response, ranks: Integers) -> Integers:
        return np.bincount(_strata(response, self.classes), self._held(response, ranks), len(ranks)).astype(np.int64)

    def frequencies(self, allowed: Mask, holding: bool, response: Response, ranks: Integers) -> Floats:
        held = self._held(response, ranks) * allowed[_strata(response, self.classes)]
        amounts = held if holding else self._copies(response) - held
        return amounts.astype(np.float64) * (1.0 if self.repeated else response.frequencies)


def _scrambled(counts: Integers) -> Integers:
    """A random number for each count, by two rounds of multiplying and folding the high bits down."""
    bits = (counts + SEED).astype(np.uint64) * GOLDEN
    bits = (bits ^ bits >> np.uint64(32)) * GOLDEN
    return (bits >> np.uint64(33)).astype(np.int64)
