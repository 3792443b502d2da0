"""What the two estimators share."""

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from surefit.api.model import Model, warn_of
from surefit.core.arrays import Array, Floats, frozen
from surefit.core.threads import computing
from surefit.estimators.arguments import (
    as_our_errors,
    check_features,
    check_target,
    check_weights,
    is_frame,
    numeric_columns,
)
from surefit.estimators.columns import refuse_not_finite, typed_columns
from surefit.fitting.columns import in_their_roles
from surefit.fitting.options import Options, make_options
from surefit.fitting.pipeline import run
from surefit.fitting.problem import MissingValue
from surefit.fitting.task import Task
from surefit.model.result import Result
from surefit.model.scoring import scores_of
from surefit.model.target import Target
from surefit.notes import Note
from surefit.terms.dataset import Dataset, Outcome
from surefit.terms.effects import Effect, Variable
from surefit.terms.encoding import PlainEncoding
from surefit.terms.features import Features, MatrixFeatures, TableFeatures


class Regression(BaseEstimator):
    _option_names: tuple[str, ...] = (
        "degree",
        "l2",
        "l1",
        "scale",
        "solver",
        "learning_rate",
        "max_iter",
        "tol",
    )
    _option_names += ("select", "errors", "inference", "threads")
    fit_intercept: bool
    threads: int | None

    def _outcome(self, y: Array, weights: Floats | None, name: str) -> tuple[Target, Outcome]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array, a sparse matrix or a data frame. A weight of 3 is the row three times over."""
        given = {name: getattr(self, name) for name in self._option_names}
        options = make_options(given | {"intercept": self.fit_intercept})
        name = y.name if isinstance(getattr(y, "name", None), str) and y.name else "y"
        with computing(options.threads):
            with as_our_errors():
                X = check_features(self, X, reset=True)
                y = check_target(y, X, self)
                target, outcome = self._outcome(y, check_weights(sample_weight, len(y)), name)
            try:
                result = self._run(X, target, outcome, options, as_table=options.degree != 1)
            except MissingValue:
                if not is_frame(X):
                    raise
                result = self._run(X, target, outcome, options, as_table=True)
        warn_of(result.notes)
        self._publish(result)
        return self

    def _run(self, X: Any, target: Target, outcome: Outcome, options: Options, as_table: bool) -> Result:
        names = self._names() if is_frame(X) else None
        matrix = X if names is None else numeric_columns(X)
        features: Features
        notes: tuple[Note, ...] = ()
        if as_table or matrix is None:
            columns = typed_columns(X, self._names())
            effects = in_their_roles([Effect.of(Variable(name)) for name in columns], columns)
            features = TableFeatures(Dataset(columns, outcome), effects, options.intercept)
            notes = tuple(note for column in columns.values() for note in column.notes)
        else:
            features = MatrixFeatures.of(matrix, outcome, names, options.intercept)
        if outcome.weights is not None and not outcome.weights.all():
            rows = np.flatnonzero(outcome.weights)
            features = features.choose(rows) if isinstance(features, MatrixFeatures) else features.take(rows)
        # Only whole numbers can be counts. A class's weight does not make its rows any more numerous.
        weights = outcome.weights
        counted = weights is None or (getattr(self, "class_weight", None) is None and not (weights % 1).any())
        return run(Task(features, target, options, counted, notes=notes))

    def _names(self) -> list[str]:
        named = getattr(self, "feature_names_in_", None)
        return [f"x{column}" for column in range(self.n_features_in_)] if named is None else list(named)

    def _publish(self, result: Result) -> None:
        table, layout, solver = result.table, result.encoding.layout, result.facts["solver"]
        estimates = np.zeros(result.predictor.coefficients.shape)
        estimates[table["output"], table["term"]] = table["estimate"]
        coefficients, costs = estimates[:, layout.order[1:]], [np.array(costs) for costs in result.costs]
        self.coef_ = coefficients[0] if result.linear else coefficients
        self.intercept_ = estimates[0, 0] if result.linear else estimates[:, 0].copy()
        self.cost_history_ = costs[0] if len(costs) == 1 else costs
        self.n_iter_, self.converged_ = solver["iterations"], solver["converged"]
        self.l2_, self.l1_, self.degree_ = (result.facts[name] for name in ("l2", "l1", "degree"))
        self.model_ = Model(result)

    @property
    def term_names_(self) -> Array:
        """What each entry of `coef_` multiplies."""
        layout = self.model_.result.encoding.layout
        return np.array(layout.names, dtype=object)[layout.order[1:]]

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        result = self.model_.result
        with as_our_errors():
            X = check_features(self, X, reset=False)
        with computing(self.threads):
            matrix = numeric_columns(X) if is_frame(X) else X
            nothing = Outcome(frozen(np.zeros(X.shape[0], np.uint8)))
            if matrix is not None and isinstance(result.encoding, PlainEncoding):
                scores = result.predictor.scores(MatrixFeatures.of(matrix, nothing, None, False).block.split())
                if np.isfinite(scores).all():
                    return scores
                if not is_frame(X):
                    refuse_not_finite(X.data if issparse(X) else X)
            columns = typed_columns(X, self._names(), [found.type for found in result.encoding.inputs.values()])
            return scores_of(result, Dataset(columns, nothing))[0]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = getattr(self, "degree", 1) == 1
        return tags
