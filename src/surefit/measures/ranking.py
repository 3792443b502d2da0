"""How one class's scores rank against the others': the AUC and the best thresholds."""

from dataclasses import dataclass

import numpy as np

from surefit.arrays import Array, Floats, Mask

EXACT_ROWS = 500_000  # past this, log-odds are counted in bins
# A bin is the leading bits of a float32 distance from the log-odds of no features: 2048 to each power of two.
_LEAST, _MOST = np.array([2.0**-24, 63.0], np.float32)
_DROPPED_BITS = 12
_FIRST, _LAST = (int(end.view(np.int32)) >> _DROPPED_BITS for end in (_LEAST, _MOST))
_SIDE = _LAST - _FIRST + 1
_TIED = 1e-12  # a smaller relative difference between sums of weights is rounding error


@dataclass(frozen=True)
class Ranking:
    """The weight of positive and of negative rows at each distinct log-odds, or in each bin."""

    parts: list[tuple[Array, Array, Array]]
    centre: float | None  # of the bins, if there are any

    @staticmethod
    def of(log_odds: Floats, positive: Mask, weights: Floats, centre: float | None) -> "Ranking":
        if centre is None:
            # Equal rows must tie, though BLAS may round their scores differently.
            return Ranking([(log_odds.round(13), weights * positive, weights * ~positive)], None)
        distances = (log_odds - centre).astype(np.float32)
        steps = (np.abs(distances).clip(_LEAST, _MOST).view(np.int32) >> _DROPPED_BITS) - _FIRST
        # A negative distance flips every bit, which mirrors its bin below the centre.
        bins = (steps ^ (distances.view(np.int32) >> 31)) + _SIDE
        counts = np.bincount(2 * bins + positive, weights, 4 * _SIDE)
        return Ranking([(np.empty(0), counts[1::2], counts[::2])], centre)

    def __add__(self, other: "Ranking") -> "Ranking":
        if self.centre is None:
            return Ranking(self.parts + other.parts, None)
        ((none, positive, negative),), ((_, more_positive, more_negative),) = self.parts, other.parts
        return Ranking([(none, positive + more_positive, negative + more_negative)], self.centre)

    def ordered(self) -> tuple[Array, Array, Array]:
        """Return the rising log-odds, with the positive and the negative weight at each."""
        log_odds, positive, negative = map(np.concatenate, zip(*self.parts, strict=True))
        if self.centre is None:
            distinct, places = np.unique(log_odds, return_inverse=True)
            return distinct, np.bincount(places, positive), np.bincount(places, negative)
        middles = (2 * np.arange(_FIRST, _LAST + 1, dtype=np.int32) + 1 << _DROPPED_BITS - 1).view(np.float32)
        used = np.flatnonzero(positive + negative)
        return self.centre + np.append(-middles[::-1], middles)[used].astype(np.float64), positive[used], negative[used]

    def auc(self) -> tuple[float, float, float]:
        """Return the area under the ROC curve, DeLong's variance of it, and the share of pairs that tie.

        They are NaN if no row is positive, or none is negative.
        """
        _, positive, negative = self.ordered()
        positives, negatives = positive.sum(), negative.sum()
        beaten = (np.cumsum(negative) - negative / 2) / negatives
        beating = 1 - (np.cumsum(positive) - positive / 2) / positives
        area = positive @ beaten / positives
        variance = positive @ (beaten - area) ** 2 / (positives * (positives - 1))
        variance += negative @ (beating - area) ** 2 / (negatives * (negatives - 1))
        return float(area), float(variance), float(positive @ negative / (positives * negatives))

    def decisions(self) -> Floats:
        """Return (3, thresholds): each probability midway between two rows, rising, with its hits and false alarms."""
        log_odds, positive, negative = self.ordered()
        edges = np.concatenate([[0], 1 / (1 + np.exp(-log_odds)), [1]])
        counts = (np.append(np.cumsum(side[::-1])[::-1], 0) for side in (positive, negative))
        return np.array([(edges[:-1] + edges[1:]) / 2, *counts])

    def frontier(self) -> Floats:
        """Return the `decisions` that are the cheapest for some positive costs, which lie on the ROC curve's hull."""
        decisions = self.decisions()
        _, hits, alarms = decisions.tolist()
        # A threshold is beaten by its neighbour if only false alarms lie just above it, or only hits just below.
        possible = np.append(np.diff(hits) < 0, True) & np.append(True, np.diff(alarms) < 0)
        hull: list[int] = []
        for at in np.flatnonzero(possible).tolist():
            while len(hull) > 1:
                first, middle = hull[-2:]
                chord = (hits[first] - hits[at]) * (alarms[first] - alarms[middle])
                if (hits[first] - hits[middle]) * (alarms[first] - alarms[at]) <= chord * (1 + _TIED):
                    break
                hull.pop()
            hull.append(at)
        return decisions[:, hull]

    def best_threshold(self, rule: str, prices: tuple[float, float] | None) -> float:
        """Return the one that does best by 'f1', 'youden' or the `prices` of mistakes; of several, the middle one."""
        thresholds, hits, alarms = self.decisions()
        if prices:
            merit = prices[1] * hits - prices[0] * alarms
        else:
            merit = 2 * hits / (hits + alarms + hits[0]) if rule == "f1" else hits / hits[0] - alarms / alarms[0]
        best = np.flatnonzero(merit >= merit.max() - _TIED * abs(merit.max()))
        return float(thresholds[best[len(best) // 2]])
