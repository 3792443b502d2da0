"""What the two estimators share."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from surefit.api.model import Model, warn_of
from surefit.core.arrays import Array, Floats, frozen
from surefit.core.sources.source import Source
from surefit.core.sources.threads import computing
from surefit.errors import DataError
from surefit.estimators.arguments import (
    as_our_errors,
    check_features,
    is_frame,
    numeric_columns,
)
from surefit.estimators.columns import refuse_not_finite, typed_columns
from surefit.estimators.features import matrix_features, table_features
from surefit.estimators.samples import Sample, Samples, by_block, is_dask, samples_of, streamed_if_mapped
from surefit.fitting.estimation.problem import MissingValue
from surefit.fitting.pipeline import run
from surefit.fitting.setup.options import Options, make_options
from surefit.fitting.setup.task import Task
from surefit.model.result import Result
from surefit.model.scoring import scores_of
from surefit.model.target import Target
from surefit.notes import Note
from surefit.terms.dataset import Dataset, Outcome
from surefit.terms.encoding import PlainEncoding
from surefit.terms.features import Features, matrix_block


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

    def _target(self, samples: Samples, name: str) -> tuple[Target, Samples]:
        """The samples come back with `y` and the weights as the engine takes them."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array (mapped or Dask's too), a sparse matrix or a frame. A weight of 3 is the row thrice."""
        given = {name: getattr(self, name) for name in self._option_names}
        options = make_options(given | {"intercept": self.fit_intercept})
        name = y.name if hasattr(y, "index") and isinstance(getattr(y, "name", None), str) and y.name else "y"
        with computing(options.threads):
            with as_our_errors():
                samples = samples_of(self, X, y, sample_weight)
                if samples.weighted and samples.all_weights(lambda weights: not weights.any()):
                    raise DataError("Every sample weight is zero, so there are no rows to fit.")
                target, samples = self._target(samples, name)
            samples = streamed_if_mapped(samples)
            try:
                result = self._run(samples, target, options, as_table=options.degree != 1)
            except MissingValue:
                if samples.parts.streamed or not is_frame(X):
                    raise
                result = self._run(samples, target, options, as_table=True)
        warn_of(result.notes)
        self._publish(result)
        return self

    def _run(self, samples: Samples, target: Target, options: Options, as_table: bool) -> Result:
        # Only whole numbers can be counts. A class's weight does not make its rows any more numerous.
        whole = getattr(self, "class_weight", None) is None
        counted = samples.all_weights(lambda weights: whole and not (weights % 1).any())
        if not counted and (options.firth or options.select):
            # These weigh the loss against the number of terms, so the size of relative weights must not matter.
            samples = samples.with_mean_weight_one()
        names = self._names() if hasattr(self, "feature_names_in_") else None
        features: Features | None = None if as_table else matrix_features(samples, self.n_features_in_, names, options)
        notes: tuple[Note, ...] = ()
        if features is None:
            features, notes = table_features(samples, self._names(), options)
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

    def _from_scores(self, X: Any, convert: Callable[[Floats], Array]) -> Any:
        """For a Dask array, a lazy one."""
        check_is_fitted(self)
        with as_our_errors():
            if is_dask(X):
                return by_block(self, X, lambda block: convert(self._scores(block)))
            X = check_features(self, X, reset=False)
        return convert(self._scores(X))

    def _scores(self, X: Any) -> Floats:
        with computing(self.threads):
            whole = Sample(X, frozen(np.zeros(X.shape[0], np.uint8)), None)
            scores = streamed_if_mapped(Samples(Source.of([whole]), [X.shape[0]], False)).parts.each(self._scores_of)
        return scores[0] if len(scores) == 1 else np.concatenate(scores, axis=1)

    def _scores_of(self, sample: Sample) -> Floats:
        result, X, nothing = self.model_.result, sample.X, Outcome(sample.y)
        matrix = numeric_columns(X) if is_frame(X) else X
        if matrix is not None and isinstance(result.encoding, PlainEncoding):
            scores = result.predictor.scores(matrix_block(matrix, nothing).split())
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
