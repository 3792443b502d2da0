"""How one class's scores rank against the others': the AUC and the best thresholds."""

from dataclasses import dataclass

import numpy as np

from surefit.core.arrays import Array, Floats, Mask

EXACT_ROWS = 500_000  # past this, log-odds are counted in bins
_BINS_A_UNIT, _BINNED_REACH = 2048, 24


@dataclass(frozen=True)
class Ranking:
    """The weight of positive and of negative rows at each distinct log-odds, or in each bin."""

    parts: list[tuple[Array, Array, Array]]
    binned: bool

    @staticmethod
    def of(log_odds: Floats, positive: Mask, weights: Floats, binned: bool) -> "Ranking":
        if not binned:
            return Ranking([(log_odds, weights * positive, weights * ~positive)], False)
        bins = ((log_odds.clip(-_BINNED_REACH, _BINNED_REACH) + _BINNED_REACH) * _BINS_A_UNIT).astype(np.intp)
        counts = np.bincount(2 * bins + positive, weights, 2 * (2 * _BINNED_REACH * _BINS_A_UNIT + 1))
        return Ranking([(np.empty(0), counts[1::2], counts[::2])], True)

    def __add__(self, other: "Ranking") -> "Ranking":
        if not self.binned:
            return Ranking(self.parts + other.parts, False)
        ((none, positive, negative),), ((_, more_positive, more_negative),) = self.parts, other.parts
        return Ranking([(none, positive + more_positive, negative + more_negative)], True)

    def ordered(self) -> tuple[Array, Array, Array]:
        """Rising log-odds, with the positive and the negative weight at each."""
        log_odds, positive, negative = map(np.concatenate, zip(*self.parts, strict=True))
        if self.binned:
            used = np.flatnonzero(positive + negative)
            return (used + 0.5) / _BINS_A_UNIT - _BINNED_REACH, positive[used], negative[used]
        distinct, places = np.unique(log_odds, return_inverse=True)
        return distinct, np.bincount(places, positive), np.bincount(places, negative)

    def auc(self) -> tuple[float, float]:
        """The area under the ROC curve, and DeLong's variance of it. NaN if a side has no rows."""
        _, positive, negative = self.ordered()
        positives, negatives = positive.sum(), negative.sum()
        beaten = (np.cumsum(negative) - negative / 2) / negatives
        beating = 1 - (np.cumsum(positive) - positive / 2) / positives
        area = positive @ beaten / positives
        variance = positive @ (beaten - area) ** 2 / (positives * (positives - 1))
        variance += negative @ (beating - area) ** 2 / (negatives * (negatives - 1))
        return float(area), float(variance)

    def best_threshold(self, rule: str, costs: tuple[float, float] = (1, 1)) -> float:
        """The probability, midway between two rows, that does best by 'f1', 'youden' or 'cost'."""
        log_odds, positive, negative = self.ordered()
        hits, alarms = (np.append(np.cumsum(side[::-1])[::-1], 0) for side in (positive, negative))
        if rule == "f1":
            merit = 2 * hits / (hits + alarms + hits[0])
        elif rule == "youden":
            merit = hits / hits[0] - alarms / alarms[0]
        else:
            merit = costs[1] * hits - costs[0] * alarms
        edges = np.concatenate([[0], 1 / (1 + np.exp(-log_odds)), [1]])
        best = np.flatnonzero(merit >= merit.max() - 1e-12 * abs(merit.max()))
        chosen = best[len(best) // 2]
        return float(edges[chosen] + edges[chosen + 1]) / 2
