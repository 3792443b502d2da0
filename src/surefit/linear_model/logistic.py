"""Logistic regression. scikit-learn's objective is C times the sum of the log losses, plus the penalty."""

from copy import copy
from dataclasses import replace
from itertools import cycle
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import hstack, issparse
from scipy.special import expit, log_softmax
from sklearn import linear_model
from sklearn.metrics import get_scorer

from surefit.arrays import EPSILON, Array, Floats, Integers
from surefit.errors import DataError, OptionError
from surefit.estimators.arguments import class_weights, number_classes
from surefit.families import family_for
from surefit.glm import Penalty, Problem
from surefit.glm.path import Path
from surefit.linear_model.adapter import Adapter, Training, iterations
from surefit.linear_model.validation import Routed, checked_penalties, parameters_of
from surefit.records import record
from surefit.response import class_type

_ABSENT = -50.0  # the score of a class with no weight, whose probability is then 0 to every digit


def _penalty(C: float, ratio: float) -> Penalty:
    return Penalty(float((1 - ratio) / C), float(ratio / C))


@record
class _Classes:
    """A problem of the classes that have weight, and the way back to all of them."""

    problem: Problem | None  # None if only one has
    present: Integers
    count: int
    features: int
    constant: float  # the value of a last column whose penalised slope is the intercept, or 0

    @staticmethod
    def of(numbered: Training, count: int, intercept: bool, constant: float, lasso: bool) -> "_Classes":
        rows, features = numbered.weighty(), numbered.X.shape[1]
        totals = (
            np.array([1, 1]) if count == 2 and rows.y.any() and not rows.y.all() else np.bincount(rows.y, None, count)
        )
        present = np.flatnonzero(totals)
        if len(present) < 2:
            return _Classes(None, present, count, features, constant)
        if constant:
            column = np.full((len(rows.y), 1), constant, rows.X.dtype if rows.X.dtype.kind == "f" else None)
            rows = replace(rows, X=hstack([rows.X, column], "csr") if issparse(rows.X) else np.hstack([rows.X, column]))
        family = family_for("logistic", len(present))
        assert family is not None
        target = rows.y if len(present) == count else np.searchsorted(present, rows.y)
        target, family = target.astype(class_type(len(present)), copy=False), family.under_lasso() if lasso else family
        return _Classes(rows.problem(target, family, intercept and not constant), present, count, features, constant)

    def for_all(self, found: Floats | None) -> Floats:
        """Return the (1 or classes, terms) intercepts and slopes, from those of the problem."""
        if found is not None and self.constant:
            found = np.column_stack([found[:, -1] * self.constant, found[:, 1:-1]])
        if found is not None and len(found) > 1:
            found[:, 0] -= found[:, 0].mean()
        if found is not None and len(self.present) == self.count:
            return found
        every = np.zeros((self.count, 1 + self.features))
        every[:, 0] = _ABSENT
        every[self.present] = 0 if found is None else np.vstack([-found, found]) / 2 if len(found) == 1 else found
        return every[1:] - every[:1] if self.count == 2 else every


class _Logistic(Adapter):
    classes_: Array
    class_weight: Any
    solver: str
    intercept_scaling: float
    max_iter: int

    @property
    def _kind(self) -> str | None:
        """The parameter `penalty`, which later versions lack."""
        return getattr(self, "penalty", "deprecated")

    def _ratio(self, given: float | None) -> float:
        return float(self._kind == "l1") if self._kind in ("l1", "l2") else given or 0.0

    def _numbered(self, given: Training) -> Training:
        """Return the rows with their classes' numbers as the target, and with the classes' weights."""
        self.classes_, numbers = number_classes(given.y)
        if len(self.classes_) < 2:
            raise DataError(
                "This solver needs samples of at least 2 classes in the data, but the data contains only one class: "
                f"{self.classes_[0]}."
            )
        if len(self.classes_) > 2 and (self.solver == "liblinear" or getattr(self, "multi_class", "") == "ovr"):
            raise OptionError(
                "The 'liblinear' solver does not support multiclass classification, nor does multi_class='ovr'. For "
                "one class against the rest, wrap the estimator in a OneVsRestClassifier."
            )
        if self.class_weight is None:
            return replace(given, y=numbers)
        by_class = class_weights(self.class_weight, self.classes_, np.bincount(numbers, given.weights))
        return Training(given.X, numbers, by_class[numbers] * (1.0 if given.weights is None else given.weights))

    def _classes(self, numbered: Training, ratio: float) -> _Classes:
        """liblinear's objective differs from the others': it penalises the intercept too."""
        constant = self.intercept_scaling if self.solver == "liblinear" and self.fit_intercept else 0.0
        return _Classes.of(numbered, len(self.classes_), self.fit_intercept, constant, ratio > 0)

    def _fit_at(self, numbered: Training, C: float, ratio: float) -> int:
        """Return the iterations."""
        classes = self._classes(numbered, ratio * (np.inf > C))
        if (problem := classes.problem) is None:
            self._set(numbered, classes.for_all(None))
            return 1
        found, fit = self._solve(problem, _penalty(C, ratio), self._start(problem))
        self._set(numbered, classes.for_all(found))
        return iterations(fit, self.max_iter)

    def _set(self, training: Training, coefficients: Floats) -> None:
        self.coef_, self.intercept_ = training.typed(coefficients[:, 1:]), training.typed(coefficients[:, 0])

    def decision_function(self, X: Any) -> Array:
        """Return the log-odds of `classes_[1]`, or (rows, classes) scores for three or more."""
        if (scores := self._quick_scores(X)) is None or scores.ndim < 2:
            return super().decision_function(X)  # type: ignore[misc]
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any) -> Array:
        """Return the (rows, classes) probabilities."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return expit(np.multiply.outer(scores, np.array([-1, 1], scores.dtype)))
        powers = np.exp(scores - scores.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> Array:
        """Return each row's likeliest class: of two that tie, the first."""
        scores = self.decision_function(X)
        return np.asarray(self.classes_)[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)]


class LogisticRegression(_Logistic, linear_model.LogisticRegression):
    """Binary or multinomial logistic regression, with a ridge, a lasso or an elastic net of the strength 1 / `C`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._fitting(X, y, sample_weight) as given:
            if self._kind == "elasticnet" and self.l1_ratio is None:
                raise OptionError("l1_ratio must be specified when penalty is elasticnet.")
            ratio = self._ratio(self.l1_ratio)
            count = self._fit_at(self._numbered(given), np.inf if self._kind is None else self.C, ratio)
        self.n_iter_ = np.array([count], np.int32)
        return self


class LogisticRegressionCV(_Logistic, linear_model.LogisticRegressionCV):
    """Logistic regression with the one of `Cs` and `l1_ratios` that scores best on the folds of `cv`."""

    C_: Any
    l1_ratio_: Any
    coefs_paths_: Any
    scores_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        with self._fitting(X, y, sample_weight) as given:
            numbered, routed = self._numbered(given), Routed.of(self, given, params)
            counted, listed = isinstance(self.Cs, Integral), np.ndim(self.l1_ratios) > 0
            self.Cs_ = np.logspace(-4, 4, self.Cs) if counted else checked_penalties("Cs", self.Cs, zero=False)
            self.l1_ratios_ = np.asarray(self.l1_ratios if listed else [None])
            ratios = list(map(self._ratio, self.l1_ratios_))
            if not ratios or not all(0 <= each <= 1 for each in ratios) or (self._kind == "elasticnet" and not listed):
                raise OptionError(
                    f"l1_ratios must be an array-like of numbers between 0 and 1; got {self.l1_ratios!r}."
                )
            folds = [self._fold(given, numbered, routed, *fold, ratios) for fold in routed.folds(self, given)]
            paths, scores, counts = map(np.array, zip(*folds, strict=True))
            # Of equal scores, that of the first C wins, and then that of the first ratio.
            by_fold = scores.transpose(0, 2, 1).reshape(len(scores), -1)
            rungs, mixes = np.divmod(
                by_fold.sum(axis=0).argmax() if self.refit else by_fold.argmax(axis=1), len(ratios)
            )
            C, ratio = float(np.mean(self.Cs_[rungs])), float(np.mean(np.take(ratios, mixes)))
            if self.refit:
                self._fit_at(numbered, C, ratio)
            else:
                self._set(numbered, paths[np.arange(len(paths)), mixes, rungs].mean(axis=0))
        paths = np.roll(paths, -1, axis=-1) if self.fit_intercept else paths[..., 1:]
        self._describe(C, ratio, paths, scores, counts, listed)
        return self

    def _fold(
        self, given: Training, numbered: Training, routed: Routed, rows: Integers, held: Integers, ratios: list[float]
    ) -> tuple[Floats, Floats, Array]:
        """Return the coefficients, the scores and the iterations, each as (ratios, Cs, …)."""
        training, found = numbered.take(rows), []
        for ratio in ratios:
            classes = self._classes(training, ratio)
            path = classes.problem and Path(
                classes.problem, control=replace(self._control(trial=True, roughly=not ratio), separable="wholly")
            )
            for C in self.Cs_:
                fit = path.fit(_penalty(C, ratio)) if path else None
                own = None if fit is None else fit.problem.as_given(fit.family.basis @ fit.start)
                found.append((classes.for_all(own), iterations(fit, self.max_iter) if fit else 1))
        coefficients, counts = map(np.array, zip(*found, strict=True))
        scores = self._scores(coefficients, given.take(held), numbered.y[held], routed.for_scoring(held))
        return tuple(each.reshape(len(ratios), -1, *each.shape[1:]) for each in (coefficients, scores, counts))  # type: ignore[return-value]

    def _scores(self, fits: Floats, held: Training, numbers: Array, passed: dict[str, Any]) -> Floats:
        """The usual scores are found for all fits at once, since a scorer's checks take longer than a fit."""
        if self.scoring not in (None, "warn", "accuracy", "neg_log_loss", "neg_brier_score"):
            scorer, model, scores = self._scorer_of_classes(), LogisticRegression(solver=self.solver), []
            model.classes_ = self.classes_
            for model.C, coefficients in zip(cycle(self.Cs_), fits):
                model._set(held, coefficients)
                scores.append(scorer(model, held.X, held.y, **passed))
            return np.array(scores)
        eta = (held.X @ fits[:, :, 1:].reshape(-1, held.X.shape[1]).T).T.reshape(*fits.shape[:2], -1) + fits[:, :, :1]
        binary, actual = eta.shape[1] == 1, (slice(None), numbers, np.arange(len(numbers)))
        if self.scoring not in ("neg_log_loss", "neg_brier_score"):
            return np.average((eta[:, 0] > 0 if binary else eta.argmax(axis=1)) == numbers, 1, held.weights)
        logs = log_softmax(np.concatenate([0 * eta, eta], axis=1) if binary else eta, axis=1)
        if self.scoring == "neg_log_loss":
            return np.average(np.maximum(logs[actual], np.log(EPSILON)), 1, passed.get("sample_weight"))
        misses = np.exp(logs)
        misses[actual] -= 1
        return -np.average(np.square(misses).sum(axis=1) / (1 + binary), 1, passed.get("sample_weight"))

    def _scorer_of_classes(self) -> Any:
        """Return a scorer whose metric knows every class, even in a fold that lacks some.

        As in scikit-learn, the last of two is the positive one for a metric that takes `labels`. For any other, such
        as average precision, it is the class 1 if there is one.
        """
        scorer = get_scorer(self.scoring)
        if not hasattr(scorer, "_kwargs"):
            return scorer
        taken, told, scorer = parameters_of(scorer), {"labels": self.classes_}, copy(scorer)
        if len(self.classes_) == 2 and ("labels" in taken or 1 not in self.classes_.tolist()):
            told["pos_label"] = self.classes_[1]
        scorer._kwargs = {name: value for name, value in told.items() if name in taken} | scorer._kwargs
        return scorer

    def _describe(self, C: float, ratio: float, paths: Floats, scores: Floats, counts: Array, listed: bool) -> None:
        """Set the attributes of the search, which are (folds, ratios, Cs, …) or in their older form by class.

        Releases before `use_legacy_attributes` have the older form and `penalty`. Those after it have neither.
        """
        if getattr(self, "use_legacy_attributes", hasattr(self, "penalty")) not in (True, "warn"):
            self.C_, self.l1_ratio_, self.coefs_paths_, self.scores_, self.n_iter_ = C, ratio, paths, scores, counts
            return
        paths, scores, counts = (each.swapaxes(1, 2) if listed else each[:, 0] for each in (paths, scores, counts))
        labels = self.classes_[1:] if len(self.classes_) == 2 else self.classes_
        self.C_ = np.full(len(labels), C)
        self.l1_ratio_ = np.full(len(labels), ratio if listed or not self.refit else None)
        self.coefs_paths_ = dict(zip(labels, np.moveaxis(paths, -2, 0), strict=True))
        self.scores_, self.n_iter_ = {label: scores.copy() for label in labels}, counts[None]
