"""The estimator of a target with classes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.class_weight import compute_class_weight

from surefit.arrays import Array, Floats, frozen
from surefit.errors import DataError
from surefit.estimators.arguments import as_our_errors, number_classes
from surefit.estimators.base import Regression
from surefit.estimators.documentation import documented
from surefit.estimators.samples import Sample, Samples
from surefit.families import Family
from surefit.fitting.setup.classes import check_classes, choose_family, in_order
from surefit.fitting.setup.options import Options
from surefit.model.target import Target
from surefit.response import class_type
from surefit.tables import ColumnType
from surefit.tables.series import series_of


@dataclass(kw_only=True, repr=False, eq=False)
class LogisticRegression(ClassifierMixin, Regression):
    __doc__ = documented(
        "Binary, multinomial, one-vs-all or ordinal logistic regression, and the probit model.",
        "of shapes (1, terms) and (1,), or with a row for each of 3 or more classes.\n"
        "        An ordinal model has one row, and its cuts as `intercept_`.",
        """model : {"logistic", "probit", "ordinal"}, default="logistic"
    order : list, default=None
        An ordinal model's classes from the lowest, unless they are numbers or `y` is an ordered category.
    multiclass : {"multinomial", "ovr"}, default="multinomial"
    class_weight : dict or "balanced", default=None
    threshold : float, "f1", "youden" or "cost:FP,FN", default=None
        `predict` gives `classes_[1]` from this probability; None is 0.5. A rule chooses it out of sample, as
        `threshold_`.
    firth : bool, default=False
        Firth's bias-reduced fit of two classes.
""",
    )
    model: str = "logistic"
    order: Any = None
    multiclass: str = "multinomial"
    class_weight: Mapping[Any, float] | str | None = None
    threshold: float | str | None = None
    firth: bool = False

    def _options(self) -> dict[str, Any]:
        unsaid = {("model", "logistic"), ("multiclass", "multinomial")}
        by_rule = str(self.threshold).startswith(("f1", "youden", "cost"))
        given = (super()._options() | ({"inference": True} if by_rule else {})).items()
        return {name: value for name, value in given if name != "class_weight" and (name, str(value)) not in unsaid}

    @property
    def threshold_(self) -> float | None:
        """The probability from which `classes_[1]` is predicted; None for three classes or more."""
        return self._result.threshold

    def _options_for(self, y: Any) -> dict[str, Any]:
        if self.model != "ordinal" or self.order is not None or not hasattr(getattr(y, "dtype", None), "categories"):
            return self._options()
        held = series_of(y).dtype
        return self._options() | ({"order": held.categories.to_list()} if isinstance(held, pl.Enum) else {})

    def _target(self, samples: Samples, name: str, options: Options) -> tuple[Target, Family, Samples]:
        samples = samples.map(_with_classes)
        found = samples.parts.each(_class_totals)
        classes: Array
        totals: Array
        classes, totals = found[0]
        if len(found) > 1:
            classes, places = np.unique(np.concatenate([own for own, _ in found]), return_inverse=True)
            totals = np.bincount(places, np.concatenate([own for _, own in found]))
        by_class = None if self.class_weight is None else self._class_weights(classes, totals)
        # A class of no weight is not fitted, and has probability 0.
        fitted = np.flatnonzero(totals if by_class is None else totals * by_class)
        labels = tuple(f"{label:.0f}" if isinstance(label, float) else str(label) for label in classes[fitted].tolist())
        check_classes(name, labels)
        target = Target(ColumnType(name, "category", labels), classes=labels)
        family = choose_family(self.model, target, options)
        if "order" in family.options:
            target = replace(target, classes=in_order(name, labels, options.order, declared=False))
            fitted = fitted[list(map(labels.index, target.classes))]
        elif len(labels) == 2:
            target = replace(target, positive=labels[1])
        self.classes_, self._fitted_classes = classes, fitted
        if classes.dtype.kind in "biuf":
            target = replace(target, labels="boolean" if classes.dtype.kind == "b" else "number")

        held = class_type(len(fitted))

        def numbered(sample: Sample) -> Sample:
            assert sample.classes is not None
            places, weights, numbers = np.searchsorted(classes, sample.classes), sample.weights, sample.y
            if by_class is not None:
                weights = by_class[places][numbers] * (1.0 if weights is None else weights)
            if not np.array_equal(places, fitted) or len(fitted) < len(classes):
                renumbered = np.zeros(len(classes), held)
                renumbered[fitted] = np.arange(len(fitted))
                numbers = renumbered[places][numbers]
            return Sample(sample.X, frozen(numbers.astype(held, copy=False)), weights, sample.offset)

        return target, family, replace(samples.map(numbered), weighted=samples.weighted or by_class is not None)

    def _class_weights(self, classes: Array, totals: Array) -> Floats:
        found = compute_class_weight(self.class_weight, classes=classes, y=classes)
        if self.class_weight == "balanced":
            found = np.divide(totals.mean(), totals, out=np.zeros(len(totals)), where=totals > 0)
        if not found.min() >= 0 or not (found * totals).any():
            raise DataError("class_weight must be 0 or more for every class, and above 0 for some.")
        return found

    def _by_class(self, values: Floats, absent: float) -> Floats:
        if self._fitted_classes.tolist() == list(range(len(self.classes_))):
            return values.T
        full = np.full((values.shape[1], len(self.classes_)), absent)
        full[:, self._fitted_classes] = values.T
        return full

    def decision_function(self, X: Any, offset: Any = None) -> Floats:
        """Return the linear predictor of `classes_[1]`, or (rows, classes) scores for three or more."""
        return self._from_eta(X, offset, self._decisions)

    def _decisions(self, eta: Floats) -> Floats:
        family = self._result.predictor.classifier
        if len(self.classes_) == 2:
            return eta[0] if self._fitted_classes[1] else -eta[0]
        if (reference := self._result.reference_class) is not None:
            eta = eta - eta[reference]  # as X @ coef_.T + intercept_ gives them
        if family.thresholds:
            eta = family.log_probabilities(eta)
        return self._by_class(np.concatenate([0 * eta, eta]) if len(eta) == 1 else eta, -np.inf)

    def predict_proba(self, X: Any, offset: Any = None) -> Floats:
        return self._from_eta(X, offset, lambda eta: self._by_class(self._result.family.mean(eta), 0.0))

    def predict_log_proba(self, X: Any, offset: Any = None) -> Floats:
        def logs(eta: Floats) -> Floats:
            return self._by_class(self._result.predictor.classifier.log_probabilities(eta), -np.inf)

        return self._from_eta(X, offset, logs)

    def predict(self, X: Any, offset: Any = None) -> Array:
        return self._from_eta(
            X, offset, lambda eta: self.classes_[self._fitted_classes][self._result.predictor.decide(eta)]
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return the accuracy."""
        return float(accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight))


def _with_classes(sample: Sample) -> Sample:
    with as_our_errors():
        classes, numbers = number_classes(sample.y)
    return replace(sample, y=numbers, classes=classes)


def _class_totals(sample: Sample) -> tuple[Array, Floats]:
    assert sample.classes is not None
    if sample.weights is None and len(sample.classes) == 2:
        positives = np.count_nonzero(sample.y)
        return sample.classes, np.array([len(sample.y) - positives, positives], np.float64)
    return sample.classes, np.bincount(sample.y, sample.weights).astype(np.float64)
