"""`LinearRegression` and `LogisticRegression`."""

from collections.abc import Mapping
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_class_weight

from surefit.core.arrays import Array, Floats, frozen
from surefit.errors import DataError
from surefit.estimators.arguments import as_our_errors, number_classes
from surefit.estimators.base import Regression
from surefit.estimators.samples import Sample, Samples
from surefit.fitting.setup.targets import check_classes
from surefit.model.predictor import Predictor
from surefit.model.target import Target
from surefit.tables import ColumnType

_SHARED = """
    Parameters
    ----------
    l2 : float, "auto" or dict of term to float, default=None
        The ridge penalty. With `scale="none"` it is `Ridge`'s alpha and 1/C. None is no penalty unless the
        data need one to predict well, and 0 forbids any.
    l1 : float or "auto", default=0
        The lasso penalty, on the sum of the losses as `l2` is.
    degree : int or "auto", default=1
        Adds all powers and products of the numeric columns up to this degree.
    scale : {"auto", "std", "range", "none"}, default="auto"
        The units in which penalties and gradient descent act. `coef_` is always in the units of X.
    fit_intercept : bool, default=True
    solver : {"auto", "normal", "newton", "gd", "cg", "bfgs", "lbfgs"}, default="auto"
    learning_rate, max_iter, tol : default=None
        By default the rate of "gd" is chosen, and every solver runs to the optimum.
    select : {"backward", "forward"}, default=None
        Stepwise selection by AIC.
    inference : bool, default=False
        Whether `model_` gets standard errors and out-of-sample figures.
    errors : {"classical", "hc3", "hac"}, default=None
        By default, those that the rows need.
    goal : {"explain", "predict"}, default=None
        By default "explain" with `inference=True` and no penalty, and otherwise "predict".
    missing : {"drop", "fill"}, default=None
        What happens to a frame's row that lacks a feature. By default it is dropped to explain, and filled to predict.
    weight_kind : {"counts", "relative"}, default=None
        What `sample_weight` means. By default whole numbers are counts of rows, and any others are relative.
    threads : int, default=None
        All cores by default. The result does not depend on it.
    {own}
    Attributes
    ----------
    coef_, intercept_ : {shapes}
    term_names_ : what each entry of `coef_` multiplies
    n_iter_, converged_, cost_history_ : the solver's course, with J before the first iteration and after each
    l2_, l1_, degree_ : the values that were used
    model_ : surefit.Model, to print or save
    """


class LinearRegression(RegressorMixin, Regression):
    __doc__ = "Least squares, with optional penalties and polynomial terms.\n" + _SHARED.replace("{own}", "").replace(
        "{shapes}", "of shape (terms,), and a float"
    )

    def __init__(
        self,
        *,
        l2: float | str | Mapping[str, float] | None = None,
        l1: float | str = 0.0,
        degree: int | str = 1,
        scale: str = "auto",
        fit_intercept: bool = True,
        solver: str = "auto",
        learning_rate: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        select: str | None = None,
        inference: bool = False,
        errors: str | None = None,
        goal: str | None = None,
        missing: str | None = None,
        weight_kind: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.l2, self.l1, self.degree, self.scale, self.fit_intercept = l2, l1, degree, scale, fit_intercept
        self.solver, self.learning_rate, self.max_iter, self.tol = solver, learning_rate, max_iter, tol
        self.select, self.inference, self.errors, self.threads = select, inference, errors, threads
        self.goal, self.missing, self.weight_kind = goal, missing, weight_kind

    def _target(self, samples: Samples, name: str) -> tuple[Target, Samples]:
        def as_floats(sample: Sample) -> Sample:
            with as_our_errors():
                return replace(sample, y=frozen(np.ascontiguousarray(sample.y, np.float64)))

        return Target(ColumnType(name, "number")), samples.map(as_floats)

    def predict(self, X: Any) -> Floats:
        return self._from_scores(X, itemgetter(0))


class LogisticRegression(ClassifierMixin, Regression):
    __doc__ = "Binary, multinomial or one-vs-all logistic regression.\n" + _SHARED.replace(
        "{own}",
        """multiclass : {"multinomial", "ovr"}, default="multinomial"
    class_weight : dict or "balanced", default=None
    threshold : float, "f1", "youden" or "cost:FP,FN", default=None
        `predict` gives `classes_[1]` from this probability; None is 0.5. A rule needs `inference=True`.
    firth : bool, default=False
        Firth's bias-reduced fit of two classes.
""",
    ).replace("{shapes}", "of shapes (1, terms) and (1,), or with a row for each of 3 or more classes")
    _option_names = (*Regression._option_names, "multiclass", "threshold", "firth")

    def __init__(
        self,
        *,
        l2: float | str | Mapping[str, float] | None = None,
        l1: float | str = 0.0,
        degree: int | str = 1,
        scale: str = "auto",
        fit_intercept: bool = True,
        multiclass: str = "multinomial",
        class_weight: Mapping[Any, float] | str | None = None,
        threshold: float | str | None = None,
        firth: bool = False,
        solver: str = "auto",
        learning_rate: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        select: str | None = None,
        inference: bool = False,
        errors: str | None = None,
        goal: str | None = None,
        missing: str | None = None,
        weight_kind: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.l2, self.l1, self.degree, self.scale, self.fit_intercept = l2, l1, degree, scale, fit_intercept
        self.multiclass, self.class_weight, self.threshold, self.firth = (
            multiclass,
            class_weight,
            threshold,
            firth,
        )
        self.solver, self.learning_rate, self.max_iter, self.tol = solver, learning_rate, max_iter, tol
        self.select, self.inference, self.errors, self.threads = select, inference, errors, threads
        self.goal, self.missing, self.weight_kind = goal, missing, weight_kind

    def _target(self, samples: Samples, name: str) -> tuple[Target, Samples]:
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
        self.classes_, self._fitted_classes = classes, fitted
        target = Target(ColumnType(name, "category", labels), (), labels, labels[1] if len(labels) == 2 else None)
        if classes.dtype.kind in "biuf":
            target = replace(target, labels="boolean" if classes.dtype.kind == "b" else "number")

        def numbered(sample: Sample) -> Sample:
            assert sample.classes is not None
            places, weights, numbers = np.searchsorted(classes, sample.classes), sample.weights, sample.y
            if by_class is not None:
                weights = by_class[places][numbers] * (1.0 if weights is None else weights)
            if not np.array_equal(places, fitted) or len(fitted) < len(classes):
                numbers = np.searchsorted(fitted, places)[numbers]
            return Sample(sample.X, frozen(numbers.astype(np.uint8, copy=False)), weights)

        return target, replace(samples.map(numbered), weighted=samples.weighted or by_class is not None)

    def _class_weights(self, classes: Array, totals: Array) -> Floats:
        found = compute_class_weight(self.class_weight, classes=classes, y=classes)
        if self.class_weight == "balanced":
            found = np.divide(totals.mean(), totals, out=np.zeros(len(totals)), where=totals > 0)
        if not found.min() >= 0 or not (found * totals).any():
            raise DataError("class_weight must be 0 or more for every class, and above 0 for some.")
        return found

    def _by_class(self, values: Floats, absent: float) -> Floats:
        if len(values) == len(self.classes_):
            return values.T
        full = np.full((values.shape[1], len(self.classes_)), absent)
        full[:, self._fitted_classes] = values.T
        return full

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of `classes_[1]`, or (rows, classes) scores for three or more."""
        return self._from_scores(X, self._decisions)

    def _decisions(self, scores: Floats) -> Floats:
        if len(self.classes_) == 2:
            return scores[0]
        if self._predictor.kind == "multinomial":
            # As X @ coef_.T + intercept_ gives them, where one class is the reference.
            for reference in np.flatnonzero(~self.coef_.any(axis=1) & (self.intercept_ == 0))[:1]:
                scores = scores - scores[reference]
        return self._by_class(np.concatenate([0 * scores, scores]) if len(scores) == 1 else scores, -np.inf)

    @property
    def _predictor(self) -> Predictor:
        return self.model_.result.predictor

    def predict_proba(self, X: Any) -> Floats:
        return self._from_scores(X, lambda scores: self._by_class(self._predictor.probabilities(scores), 0.0))

    def predict_log_proba(self, X: Any) -> Floats:
        return self._from_scores(X, lambda scores: self._by_class(self._predictor.log_probabilities(scores), -np.inf))

    def predict(self, X: Any) -> Array:
        return self._from_scores(X, lambda scores: self.classes_[self._fitted_classes][self._predictor.decide(scores)])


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
