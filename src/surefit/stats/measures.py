"""How well predictions do. Tallies of blocks add up, and every measure comes with its standard error."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.core.arrays import Array, Floats
from surefit.stats.ranking import Ranking

Measures = dict[str, Any]


@dataclass(frozen=True)
class _Means:
    """Weighted means of some values by row, with what their sampling covariance needs."""

    weight: float
    sums: Floats
    squares: Floats  # Σ a·v·vᵀ for v = (1, values), with a = w for repeated rows and w² for weighted ones

    @staticmethod
    def of(values: list[Floats], weights: Floats, counted: bool) -> "_Means":
        stacked = np.array([np.ones(len(weights)), *values])
        heavy = stacked * weights
        return _Means(float(weights.sum()), heavy[1:].sum(axis=1), heavy @ (stacked if counted else heavy).T)

    def __add__(self, other: "_Means") -> "_Means":
        return _Means(self.weight + other.weight, self.sums + other.sums, self.squares + other.squares)

    @property
    def means(self) -> Floats:
        return self.sums / self.weight

    @property
    def rows(self) -> float:
        """The number of equal rows that would be as informative."""
        return self.weight**2 / self.squares[0, 0]

    def error(self, slopes: Any) -> float:
        """The standard error of a function of the means that has these slopes."""
        centred = np.append(-(self.means @ slopes), slopes)
        variance = max(centred @ self.squares @ centred, 0) / self.weight**2
        return float(np.sqrt(variance * self.rows / np.float64(self.rows - 1)))


@dataclass(frozen=True)
class ErrorTally:
    """For a numeric target. `level` and `unit` are near its mean and spread, and keep the sums small."""

    means: _Means
    unit: float

    @staticmethod
    def of(
        predicted: Floats, target: Floats, weights: Floats, counted: bool, level: float, unit: float
    ) -> "ErrorTally":
        errors, deviations = (predicted - target) / unit, (target - level) / unit
        return ErrorTally(
            _Means.of([errors**2, np.abs(errors), deviations, deviations**2, np.abs(deviations)], weights, counted),
            unit,
        )

    def __add__(self, other: "ErrorTally") -> "ErrorTally":
        return ErrorTally(self.means + other.means, self.unit)

    def measures(self) -> Measures:
        squared, absolute, offset, square, deviation = self.means.means
        spread, error = square - offset**2, self.means.error
        spread = spread if spread > 1e-13 * square else np.nan
        share = squared / spread**2
        return {
            "rmse": np.sqrt(squared) * self.unit,
            "mae": absolute * self.unit,
            "r2": 1 - squared / spread,
            "std_errors": {
                "rmse": error([0.5 / np.sqrt(squared or 1.0), 0, 0, 0, 0]) * self.unit,
                "mae": error([0, 1, 0, 0, 0]) * self.unit,
                "r2": error([-1 / spread, 0, -2 * offset * share, share, 0]),
            },
            "baseline": {
                "rmse": np.sqrt(square) * self.unit,
                "mae": deviation * self.unit,
                "r2": 1 - square / spread,
            },
        }


@dataclass(frozen=True)
class ClassTally:
    """For classes. With two, the second is the positive one."""

    means: _Means
    confusion: Array  # actual by predicted
    rankings: list[Ranking]  # the positive class, or each class against the rest

    @staticmethod
    def of(
        logs: Floats, predicted: Array, target: Array, weights: Floats, counted: bool, shares: Floats | None
    ) -> "ClassTally":
        """`logs` is the logarithm of the probabilities, (classes, rows). With `shares`, ranks are binned about them."""
        classes, own = len(logs), logs[target, np.arange(len(target))]
        if classes == 2:
            brier, odds = np.expm1(own) ** 2, {1: logs[1] - logs[0]}
        else:
            brier = np.exp(2 * logs).sum(axis=0) - 2 * np.exp(own) + 1
            odds = {k: each - np.log(np.maximum(-np.expm1(each), 1e-300)) for k, each in enumerate(logs)}
        centres = [None] * classes if shares is None else np.log(shares / (1 - shares)).tolist()
        cells = target.astype(np.intp) * classes + predicted
        return ClassTally(
            _Means.of([-own, (predicted == target).astype(np.float64), brier], weights, counted),
            np.bincount(cells, weights, classes**2).reshape(classes, classes),
            [Ranking.of(values, target == k, weights, centres[k]) for k, values in odds.items()],
        )

    def __add__(self, other: "ClassTally") -> "ClassTally":
        rankings = [a + b for a, b in zip(self.rankings, other.rankings, strict=True)]
        return ClassTally(self.means + other.means, self.confusion + other.confusion, rankings)

    def measures(self) -> Measures:
        means, confusion = self.means, self.confusion
        found: Measures = dict(zip(("log_loss", "accuracy", "brier"), means.means, strict=True))
        errors = {name: means.error(slopes) for name, slopes in zip(found, np.eye(3), strict=True)}
        rated = slice(1, None) if len(confusion) == 2 else slice(None)
        areas = np.array([ranking.auc() for ranking in self.rankings]).T
        by_class, ties = {"auc": areas[:2]}, areas[2, ~np.isnan(areas[2])]
        found["tied_pairs"] = ties.sum() / np.float64(len(ties))
        for name, totals in (("precision", confusion.sum(axis=0)), ("recall", confusion.sum(axis=1))):
            share = np.diag(confusion) / totals
            by_class[name] = np.array([share, share * (1 - share) / totals])[:, rated]
        for name, (values, variances) in by_class.items():
            known = ~np.isnan(values)
            found[name] = values[known].sum() / known.sum()
            # The classes' AUCs share their rows, so their errors are taken to add.
            total = np.sqrt(variances[known]).sum() if name == "auc" else np.sqrt(variances[known].sum())
            errors[name] = total * np.sqrt(means.weight / means.rows) / known.sum()
        precision, recall = np.nan_to_num(by_class["precision"][0]), by_class["recall"][0]
        f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-300))[~np.isnan(recall)]
        found |= {"f1": f1.sum() / np.float64(len(f1)), "confusion": confusion.tolist(), "std_errors": errors}
        return found | ({"auc_binned": True} if self.rankings[0].centre is not None else {})
