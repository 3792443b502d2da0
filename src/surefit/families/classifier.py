"""What the families of a target with classes share. The loss is minus the log of the actual class's probability."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from surefit.arrays import Array, Floats
from surefit.families.base import Family, null_predictor
from surefit.families.links import LOGIT, ProbabilityLink
from surefit.records import cached_property
from surefit.response import Response

if TYPE_CHECKING:
    from surefit.graph.nodes import Node
    from surefit.measures.records import Tally, Yardstick


@dataclass(frozen=True)
class Classifier(Family):
    classes: int = 2

    link: ClassVar[ProbabilityLink] = LOGIT
    measures = ("log_loss", "accuracy", "brier", "auc", "precision", "recall", "f1")
    criterion, skill = "log_loss", ("auc", 0.98)
    of_probability = from_zero = True

    @cached_property
    def class_count(self) -> int:
        return self.classes

    def totals(self, response: Response) -> Floats:
        """Return the weight of each class."""
        if self.classes == 2 and response.weights is None:
            positives = np.count_nonzero(response.target)
            return np.array([response.rows - positives, positives], np.float64)
        return np.bincount(response.target, response.weights, self.classes).astype(np.float64)

    def baseline(self, totals: Floats) -> Floats:
        return totals / totals.sum()

    @abstractmethod
    def log_probabilities(self, eta: Floats) -> Floats:
        """Return (classes, rows)."""

    def mean(self, eta: Floats) -> Floats:
        return np.exp(self.log_probabilities(eta))

    def mean_and_slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        if self.classes == 2:
            return super().mean_and_slopes(eta)
        # A row's loss is minus the log of its class's probability.
        slopes = [self.losses(eta, np.full(eta.shape[1], number))[1] for number in range(self.classes)]
        probabilities = self.mean(eta)
        return probabilities, -probabilities[:, None] * np.nan_to_num(slopes, posinf=0, neginf=0)

    def decide(self, eta: Floats, threshold: float) -> Array:
        """Return each row's predicted class number."""
        return (eta if self.by_class else self.log_probabilities(eta)).argmax(axis=0)

    def decision_node(self, eta: list[Node], probabilities: list[Node], threshold: float) -> Node:
        """Return `decide` for an export, for a row that has a prediction."""
        from surefit.graph import nodes

        merits = eta if self.by_class else probabilities
        best = nodes.largest(merits)
        return nodes.choose(*((merit >= best, k) for k, merit in enumerate(merits[:-1])), otherwise=self.classes - 1)

    def limits(self, eta: Floats, covariance: Floats, critical: Floats, dispersion: float) -> tuple[Floats, Floats]:
        """The limits are by the delta method on the log-odds of each class against all others."""
        logs = self.log_probabilities(eta)
        odds, errors = np.empty((2, *logs.shape))
        for number in range(self.classes):
            others = np.where(np.arange(self.classes)[:, None] == number, -np.inf, logs)
            rest = np.logaddexp.reduce(others, axis=0)
            slopes = -np.exp(others - rest)
            slopes[number] = 1
            odds[number], errors[number] = logs[number] - rest, self._error_of(slopes, eta, covariance)
        return LOGIT.inverse(odds - critical * errors), LOGIT.inverse(odds + critical * errors)

    def _error_of(self, weights: Floats, eta: Floats, covariance: Floats) -> Floats:
        """Return the standard error of the log-probabilities' sum with these (classes, rows) weights."""
        derivatives = (self.losses(eta, np.full(eta.shape[1], number))[1] for number in range(self.classes))
        slopes = weights if self.by_class else sum(map(np.multiply, weights, derivatives))
        return np.sqrt(np.maximum(np.einsum("ai,abi,bi->i", slopes, covariance, slopes), 0))

    def as_criterion(self, loss: Any) -> Any:
        return loss

    def tally(self, eta: Floats, response: Response, yardstick: Yardstick) -> Tally:
        from surefit.measures.classes import ClassTally

        null = null_predictor(response, yardstick)
        shares = self.mean(np.array(yardstick.null)[:, None])[:, 0] if yardstick.binned else None

        def of(eta: Floats, target: Array, weights: Floats, shares: Floats | None) -> ClassTally:
            predicted = self.decide(eta, yardstick.threshold)
            return ClassTally.of(self.log_probabilities(eta), predicted, target, weights, yardstick.counted, shares)

        tally = of(eta, response.target, response.prior_weights, shares)
        if response.offset is None:  # Every row then has the same prediction, so one row a class suffices.
            baseline = of(null.repeat(self.classes, 1), np.arange(self.classes), tally.confusion.sum(axis=1), None)
        else:
            baseline = of(null, response.target, response.prior_weights, shares)
        return replace(tally, labels=yardstick.labels, null=baseline)
