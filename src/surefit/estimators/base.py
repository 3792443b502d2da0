"""What the estimators share. Whatever a fit of a matrix does not need is imported where it is used."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from math import isfinite
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from surefit.arrays import Array, Floats, frozen
from surefit.core.block import Block
from surefit.core.sources.source import Source
from surefit.core.sources.threads import computing
from surefit.errors import DataError, FitWarning, MissingValue, OptionError
from surefit.estimators.arguments import (
    as_our_errors,
    check_by_row,
    check_features,
    is_frame,
    is_plain,
    numeric_columns,
)
from surefit.estimators.samples import (
    Sample,
    Samples,
    by_block,
    is_dask,
    matrix_features,
    samples_of,
    streamed_if_mapped,
)
from surefit.families import Family
from surefit.fitting.goals import pursue
from surefit.fitting.setup.options import Options, make_options
from surefit.fitting.setup.task import Task
from surefit.model.records import Provenance, RowCounts
from surefit.model.result import Result, StagedResult
from surefit.model.target import Target
from surefit.notes import Note, warn_of
from surefit.response import Response
from surefit.tables import ColumnType
from surefit.terms.features import Features, MatrixFeatures

if TYPE_CHECKING:
    from surefit.api.model import Model
    from surefit.terms.offsets import Offset

_FEW_CELLS = 2000  # BLAS works on so few with one thread, and so needs no holding back.


class NotConverged(FitWarning, ConvergenceWarning):
    """A solver stopped short of the optimum."""


def _cannot_assign(name: str) -> OptionError:
    return OptionError(
        f"{name} cannot be assigned, since predictions come from the whole fitted model. For a model that follows "
        "coefficients of your own, use the classes of surefit.linear_model."
    )


def _fit(prepare: Callable[[Options], Task], options: Options, usual: str) -> tuple[StagedResult, Task]:
    if options.inference:
        from surefit.diagnose.deferral import fit_in_stages

        return fit_in_stages(prepare, options, usual)
    result, task, _ = pursue(prepare, options, usual)
    return StagedResult(result), task


# A dataclass's constructor only stores its arguments, which is what scikit-learn asks of one.
@dataclass(kw_only=True, repr=False, eq=False)
class Regression(BaseEstimator):
    l2: float | str | Mapping[str, float] | None = None
    l1: float | str = 0.0
    degree: int | str = 1
    terms: str | None = None
    scale: str = "auto"
    fit_intercept: bool = True
    solver: str = "auto"
    learning_rate: float | None = None
    max_iter: int | None = None
    tol: float | None = None
    select: str | None = None
    inference: bool = False
    errors: str | None = None
    goal: str | None = None
    missing: str | None = None
    weight_kind: str | None = None
    threads: int | None = None

    def _target(self, samples: Samples, name: str, options: Options) -> tuple[Target, Family, Samples]:
        """Return the target and its family, and the samples with `y` and the weights as the engine takes them."""
        raise NotImplementedError

    def _options(self) -> dict[str, Any]:
        """Return the parameters that are options of a fit, under their names there."""
        given = {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}
        given["intercept"] = given.pop("fit_intercept")
        return given

    def _options_for(self, y: Any) -> dict[str, Any]:
        """Return the options, with any that the target itself declares."""
        return self._options()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit to an array (mapped or Dask's too), a sparse matrix or a frame. A weight of 3 is the row thrice.

        `offset` is added to each row's linear predictor. For an exposure, give its log.
        """
        stages = self._fitted(X, y, sample_weight, offset)[0]
        result = stages.so_far
        for note in result.notes:
            warn_of([note], NotConverged if note.kind == "not_converged" else FitWarning)
        self._result, self._stages = result, stages
        return self

    def path(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Any:
        """Return a frame of the losses, and every coefficient, at each amount of the penalty, `l1` or else `l2`.

        The estimator itself is not fitted.
        """
        from surefit.api.frames import path_frame
        from surefit.tables.frames import to_pandas

        stages, task = clone(self)._fitted(X, y, sample_weight, offset)
        with computing(self.threads):
            frame = path_frame(stages.so_far, task)
        return to_pandas(frame) if hasattr(X, "iloc") else frame

    def _fitted(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> tuple[StagedResult, Task]:
        options = make_options(self._options_for(y))
        name = y.name if hasattr(y, "index") and isinstance(getattr(y, "name", None), str) and y.name else "y"
        with computing(options.threads):
            with as_our_errors():
                samples = samples_of(self, X, y, sample_weight, offset)
                if samples.weighted and samples.all_weights(lambda weights: not weights.any()):
                    raise DataError("Every sample weight is zero, so there are no rows to fit.")
            prepare = partial(self._task, samples, name, offset is not None)
            # A rule for the threshold turns on `options.inference` too, but is no wish to explain.
            usual = "explain" if self.inference else "predict"
            try:
                return _fit(partial(prepare, options.degree != 1 or options.terms == "auto"), options, usual)
            except MissingValue:
                if samples.parts.streamed or not is_frame(X):
                    raise
                return _fit(partial(prepare, True), options, usual)

    def _task(self, samples: Samples, name: str, has_offset: bool, as_table: bool, options: Options) -> Task:
        rows, notes, gaps = sum(samples.heights), list[Note](), dict[str, float]()
        kind = self._weight_kind(samples, options)
        if options.drops_gaps and not samples.parts.streamed and is_frame(samples.parts.first.X):
            from surefit.estimators.columns import without_gaps

            samples, notes, gaps = without_gaps(samples, self._names(), options, is_classifier(self))
        with as_our_errors():
            target, family, samples = self._target(samples, name, options)
        (options.changed(offset="offset") if has_offset else options).check_family(family, name)
        offsets = (self._offset(samples, family),) if has_offset else ()
        samples = streamed_if_mapped(samples)
        # Firth's penalty and selection weigh the loss against the number of terms, so they need true relative weights.
        if kind == "relative" and (options.weight_kind or options.firth or options.select):
            samples = samples.with_mean_weight_one()
        names = self._names() if hasattr(self, "feature_names_in_") else None
        features: Features | None = None if as_table else matrix_features(samples, self.n_features_in_, names, options)
        if features is None:
            from surefit.estimators.columns import table_features

            features, of_columns = table_features(samples, self._names(), options, kind != "relative")
            notes += of_columns
        unnamed = names is None and (
            isinstance(features, MatrixFeatures) or not any(type.levels for type in features.types)
        )
        width = self.n_features_in_ if unnamed else None
        provenance = Provenance(
            rows=RowCounts(rows, features.rows), weight_kind=kind, gaps=gaps or None, array_width=width
        )
        task = Task(
            features,
            target,
            family,
            options,
            provenance,
            offsets,
            kind != "relative",
            notes=tuple(notes),
            of_estimator=True,
        )
        if not options.inference:
            return task
        from surefit.fitting.setup.series import with_periods

        return with_periods(task)

    def _offset(self, samples: Samples, family: Family) -> Offset:
        """Return the column from which `model_` reads the offset."""
        from surefit.terms.offsets import Offset, implausible_offsets

        offsets, name = samples.parts.map(lambda sample: np.asarray(sample.offset)), "offset"
        if not family.quadratic and offsets.reduce(lambda each: bool(implausible_offsets(each).any()), max):
            size = offsets.reduce(lambda each: np.abs(each).max(), max)
            raise DataError(
                f"offset reaches {size:g}, but is added to the linear predictor. For an exposure, give its log."
            )
        while hasattr(self, "feature_names_in_") and name in self.feature_names_in_:
            name += "_"
        return Offset(ColumnType(name, "number"), False, float(offsets.reduce(np.sum) / sum(samples.heights)))

    def _weight_kind(self, samples: Samples, options: Options) -> Any:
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

    @property
    def _estimates(self) -> Floats:
        """(outputs, terms) in the user's order. They cannot be written to, since predictions would not follow."""
        estimates = self._result.estimates
        return frozen(np.where(estimates.shown, estimates.estimate, 0.0)[:, self._result.encoding.layout.order])

    @property
    def coef_(self) -> Floats:
        """The slopes, in the units of X."""
        result, values = self._result, self._estimates
        slopes = values[: len(values) - result.family.thresholds, 1:]
        return slopes if result.target.classes else slopes[0]

    @coef_.setter
    def coef_(self, _: Any) -> None:
        raise _cannot_assign("coef_")

    @property
    def intercept_(self) -> Any:
        return self._estimates[:, 0] if self._result.target.classes else self._estimates[0, 0]

    @intercept_.setter
    def intercept_(self, _: Any) -> None:
        raise _cannot_assign("intercept_")

    @property
    def feature_importances_(self) -> Floats:
        """For each column of X, the length of the standardised coefficients of its terms."""
        from surefit.estimators.importance import column_importances

        return column_importances(self._result, self._names())

    @property
    def penalty(self) -> str | None:
        """By this, `SelectFromModel` knows to keep every term that a lasso did."""
        return "l1" if self.l1 else "l2" if self.l2 else None

    @property
    def cost_history_(self) -> Any:
        costs = list(map(np.array, self._result.costs))
        return costs[0] if len(costs) == 1 else costs

    n_iter_ = property(attrgetter("_result.facts.solver.iterations"))
    converged_ = property(attrgetter("_result.facts.solver.converged"))
    l2_, l1_, degree_ = (property(attrgetter(f"_result.facts.{name}")) for name in ("l2", "l1", "degree"))

    @property
    def model_(self) -> Model:
        """The fit as a model to print or save. Its table of coefficients is made only when it is asked for."""
        from surefit.api.model import Model

        return Model(self._stages)

    @property
    def term_names_(self) -> Array:
        """What each entry of `coef_` multiplies."""
        layout = self._result.encoding.layout
        return np.array(layout.names, dtype=object)[layout.order[1:]]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model file's format, so that it opens in later releases."""
        from surefit.model.file import to_document

        state = dict(vars(self))
        return state | {"_result": to_document(stages.complete())} if (stages := state.pop("_stages", None)) else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        from surefit.model.file import from_document

        self.__dict__.update(state)
        if "_result" in state:
            self._result = from_document(state["_result"])
            self._stages = StagedResult(self._result)

    def _from_eta(self, X: Any, offset: Any, convert: Callable[[Floats], Array]) -> Any:
        """Return a function of the linear predictor. For a Dask array it is lazy."""
        if offset is None and (eta := self._eta_of_few(X)) is not None:
            return convert(eta)
        check_is_fitted(self)
        if self._result.offsets and offset is None:
            raise OptionError("The model was fitted with an offset, so new rows need one too. For none, give offset=0.")
        if offset is not None and "offset" not in self._result.family.options:
            raise OptionError("An offset is for a model with one linear predictor. Leave it out.")
        with as_our_errors():
            if is_dask(X):
                return by_block(self, X, offset, lambda block, own: convert(self._eta(block, own)))
            X = check_features(self, X, reset=False)
        return convert(self._eta(X, offset))

    def _eta_of_few(self, X: Any) -> Floats | None:
        """Return η for a few rows, as a service asks for it, unless anything about them needs a check or a message."""
        result: Result | None = getattr(self, "_result", None)
        if result is None or not (is_plain(X) and X.size <= _FEW_CELLS and X.shape[1] == self.n_features_in_):
            return None
        if not result.encoding.plain or result.offsets or hasattr(self, "feature_names_in_"):
            return None
        with np.errstate(all="ignore"):
            eta = result.predictor.eta_of_few(X)
            return eta if isfinite(eta.sum()) else None

    def _eta(self, X: Any, offset: Any) -> Floats:
        with computing(self.threads):
            with as_our_errors():
                whole = Sample(X, Response.unknown(X.shape[0]).target, None, check_by_row(offset, X.shape[0], "offset"))
            eta = streamed_if_mapped(Samples(Source.of([whole]), [X.shape[0]], False)).parts.each(self._eta_of)
        return eta[0] if len(eta) == 1 else np.concatenate(eta, axis=1)

    def _eta_of(self, sample: Sample) -> Floats:
        result, X = self._result, sample.X
        matrix = numeric_columns(X) if is_frame(X) else X
        if matrix is not None and result.encoding.plain:
            eta = result.predictor.eta(Block.of_matrix(matrix, sample.response).split())
            if np.isfinite(eta).all():
                return eta
        from surefit.estimators.columns import eta_of_columns

        return eta_of_columns(result, sample, self._names())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_result")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.degree == 1 and self.terms != "auto"
        return tags
