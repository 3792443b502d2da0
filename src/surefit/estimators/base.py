"""What the two estimators share."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_is_fitted

from surefit.api.model import Model, warn_of
from surefit.core.arrays import Array, Floats, frozen
from surefit.core.sources.source import Source
from surefit.core.sources.threads import computing
from surefit.errors import DataError, OptionError
from surefit.estimators.arguments import (
    as_our_errors,
    check_features,
    is_frame,
    numeric_columns,
)
from surefit.estimators.columns import refuse_not_finite, typed_columns
from surefit.estimators.features import matrix_features, table_features, without_gaps
from surefit.estimators.samples import Sample, Samples, by_block, is_dask, samples_of, streamed_if_mapped
from surefit.fitting.estimation.problem import MissingValue
from surefit.fitting.goals import pursue
from surefit.fitting.setup.options import Options, make_options
from surefit.fitting.setup.series import with_periods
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
    _option_names += ("goal", "missing", "weight_kind", "select", "errors", "inference", "threads")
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
            usual = "explain" if options.inference else "predict"
            try:
                result = pursue(partial(self._task, samples, name, options.degree != 1), options, usual)[0]
            except MissingValue:
                if samples.parts.streamed or not is_frame(X):
                    raise
                result = pursue(partial(self._task, samples, name, True), options, usual)[0]
        warn_of(result.notes)
        self._publish(result)
        return self

    def _task(self, samples: Samples, name: str, as_table: bool, options: Options) -> Task:
        rows, notes = sum(samples.heights), list[Note]()
        kind = self._weight_kind(samples, options)
        if options.drops_gaps and not samples.parts.streamed and is_frame(next(iter(samples.parts)).X):
            samples, notes = without_gaps(samples, self._names(), options, is_classifier(self))
        with as_our_errors():
            target, samples = self._target(samples, name)
        samples = streamed_if_mapped(samples)
        # Firth's penalty and selection weigh the loss against the number of terms, so they need true relative weights.
        if kind == "relative" and (options.weight_kind or options.firth or options.select):
            samples = samples.with_mean_weight_one()
        names = self._names() if hasattr(self, "feature_names_in_") else None
        features: Features | None = None if as_table else matrix_features(samples, self.n_features_in_, names, options)
        if features is None:
            features, of_columns = table_features(samples, self._names(), options)
            notes += of_columns
        facts = {"rows": {"read": rows, "used": features.rows}, "weight_kind": kind}
        return with_periods(Task(features, target, options, kind != "relative", notes=tuple(notes), facts=facts))

    def _weight_kind(self, samples: Samples, options: Options) -> str | None:
        """Unless it is given, whole numbers are counts. A class's weight never makes its rows any more numerous."""
        if getattr(self, "class_weight", None) is not None:
            if options.weight_kind == "counts":
                raise OptionError("class_weight makes the weights relative. Leave it out, or weight_kind='counts'.")
            return "relative"
        if not samples.weighted:
            return None
        return options.weight_kind or (
            "counts" if samples.all_weights(lambda weights: not (weights % 1).any()) else "relative"
        )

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
