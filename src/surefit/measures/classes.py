"""Measures of a target with classes. Of two, the second is the positive one."""

from dataclasses import dataclass, replace

import numpy as np

from surefit.arrays import Array, Floats
from surefit.measures.means import Means
from surefit.measures.ranking import Ranking
from surefit.measures.records import MEASURES, Figures, Measures


@dataclass(frozen=True)
class ClassTally:
    means: Means  # of the log loss, the hits and the Brier score
    confusion: Array  # actual by predicted
    rankings: list[Ranking]  # the positive class, or each class against the rest
    labels: tuple[str, ...] = ()
    null: "ClassTally | None" = None  # that of the model with no features

    @staticmethod
    def of(
        logs: Floats, predicted: Array, target: Array, weights: Floats, counted: bool, shares: Floats | None
    ) -> "ClassTally":
        """`logs` is the logarithm of the probabilities, (classes, rows). With `shares`, ranks are binned about them."""
        classes, actual = len(logs), np.ravel(logs).take(target.astype(np.intp) * len(target) + np.arange(len(target)))
        if classes == 2:
            brier, odds = np.expm1(actual) ** 2, {1: logs[1] - logs[0]}
        else:
            brier = np.exp(2 * logs).sum(axis=0) - 2 * np.exp(actual) + 1
            odds = {k: each - np.log(np.maximum(-np.expm1(each), 1e-300)) for k, each in enumerate(logs)}
        centres = [None] * classes if shares is None else np.log(shares / (1 - shares)).tolist()
        cells = target.astype(np.intp) * classes + predicted
        return ClassTally(
            Means.of([-actual, (predicted == target).astype(np.float64), brier], weights, counted),
            np.bincount(cells, weights, classes**2).reshape(classes, classes),
            [Ranking.of(values, target == k, weights, centres[k]) for k, values in odds.items()],
        )

    def __add__(self, other: "ClassTally") -> "ClassTally":
        rankings = [a + b for a, b in zip(self.rankings, other.rankings, strict=True)]
        null = self.null + other.null if self.null and other.null else None
        return ClassTally(self.means + other.means, self.confusion + other.confusion, rankings, self.labels, null)

    def measures(self) -> Measures:
        """With three classes or more, AUC, precision, recall and F1 are the means over those that have them."""
        means, confusion = self.means, self.confusion
        values = dict(zip(("log_loss", "accuracy", "brier"), means.means, strict=True))
        errors = {name: means.error(slopes) for name, slopes in zip(values, np.eye(3), strict=True)}
        rated = slice(1, None) if len(confusion) == 2 else slice(None)
        areas = np.array([ranking.auc() for ranking in self.rankings]).T
        by_class, ties = {"auc": areas[:2]}, areas[2, ~np.isnan(areas[2])]
        for name, totals in (("precision", confusion.sum(axis=0)), ("recall", confusion.sum(axis=1))):
            share = np.diag(confusion) / totals
            by_class[name] = np.array([share, share * (1 - share) / totals])[:, rated]
        for name, (each, variances) in by_class.items():
            known = ~np.isnan(each)
            values[name] = each[known].sum() / known.sum()
            # The classes' AUCs share their rows, so their errors are taken to add.
            total = np.sqrt(variances[known]).sum() if name == "auc" else np.sqrt(variances[known].sum())
            errors[name] = total * np.sqrt(means.weight / means.rows) / known.sum()
        precision, recall = np.nan_to_num(by_class["precision"][0]), by_class["recall"][0]
        f1 = (2 * precision * recall / np.maximum(precision + recall, 1e-300))[~np.isnan(recall)]
        measures = Measures(
            **values,
            loss=values["log_loss"],
            f1=f1.sum() / np.float64(len(f1)),
            std_errors=Figures(loss=errors["log_loss"], **errors),
            tied_pairs=ties.sum() / np.float64(len(ties)),
            auc_binned=self.rankings[0].centre is not None,
        )
        if self.null is None:
            return measures
        null, counts = self.null.measures(), (map(_count, row) for row in confusion.tolist())
        return replace(
            measures,
            baseline=Figures(**{name: null[name] for name in MEASURES}),
            confusion={a: dict(zip(self.labels, row, strict=True)) for a, row in zip(self.labels, counts, strict=True)},
        )


def _count(weight: float) -> float:
    return int(weight) if weight % 1 == 0 else weight
