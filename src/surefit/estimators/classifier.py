"""The estimator of a target with classes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from surefit.arrays import Array, Floats, frozen
from surefit.errors import DataError
from surefit.estimators.arguments import as_our_errors, class_weights, number_classes
from surefit.estimators.base import Regression
from surefit.estimators.documentation import documented
from surefit.estimators.samples import Sample, Samples
from surefit.families import Family
from surefit.fitting.setup.classes import check_classes, choose_family, in_order
from surefit.fitting.setup.options import Options
from surefit.model.target import Target
from surefit.response import class_type
from surefit.tables import ColumnType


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
        given = super()._options()
        del given["class_weight"]
        for name, usual in (("model", "logistic"), ("multiclass", "multinomial")):
            if str(given[name]) == usual:
                del given[name]
        if isinstance(self.threshold, str) and self.threshold.startswith(("f1", "youden", "cost")):
            given["inference"] = True
        return given

    @property
    def threshold_(self) -> float | None:
        """The probability from which `classes_[1]` is predicted; None for three classes or more."""
        return self._result.threshold

    def _options_for(self, y: Any) -> dict[str, Any]:
        if self.model != "ordinal" or self.order is not None or not hasattr(getattr(y, "dtype", None), "categories"):
            return self._options()
        import polars as pl

        from surefit.tables.series import series_of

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
        (fitted,) = (totals if by_class is None else totals * by_class).nonzero()
        labels = tuple(f"{label:.0f}" if isinstance(label, float) else str(label) for label in classes[fitted].tolist())
        check_classes(name, labels)
        held_as: Any = "boolean" if classes.dtype.kind == "b" else "number" if classes.dtype.kind in "iuf" else "text"
        positive = labels[1] if len(labels) == 2 else None
        target = Target(ColumnType(name, "category", labels), classes=labels, positive=positive, labels=held_as)
        family = choose_family(self.model, target, options)
        if "order" in family.options:
            target = replace(target, classes=in_order(name, labels, options.order, declared=False), positive=None)
            fitted = fitted[list(map(labels.index, target.classes))]
        self.classes_, self._fitted_classes = classes, fitted
        held = class_type(len(fitted))

        def numbered(sample: Sample) -> Sample:
            assert sample.classes is not None
            places, weights, numbers = classes.searchsorted(sample.classes), sample.weights, sample.y
            if by_class is not None:
                weights = by_class[places][numbers] * (1.0 if weights is None else weights)
            if places.tolist() != fitted.tolist() or len(fitted) < len(classes):
                renumbered = np.zeros(len(classes), held)
                renumbered[fitted] = np.arange(len(fitted))
                numbers = renumbered[places][numbers]
            return Sample(sample.X, frozen(numbers.astype(held, copy=False)), weights, sample.offset)

        return (
            target,
            family,
            Samples(samples.parts.kept(numbered), samples.heights, samples.weighted or by_class is not None),
        )

    def _class_weights(self, classes: Array, totals: Array) -> Floats:
        found = class_weights(self.class_weight, classes, totals)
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
    return Sample(sample.X, numbers, sample.weights, sample.offset, classes)


def _class_totals(sample: Sample) -> tuple[Array, Floats]:
    assert sample.classes is not None
    if sample.weights is None and len(sample.classes) == 2:
        positives = np.count_nonzero(sample.y)
        return sample.classes, np.array([len(sample.y) - positives, positives], np.float64)
    return sample.classes, np.bincount(sample.y, sample.weights).astype(np.float64)
