"""The estimators of a numeric target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from surefit.arrays import Floats, frozen
from surefit.core.sources.parts import starts_of
from surefit.core.sources.source import Source
from surefit.core.sources.threads import computing
from surefit.errors import DataError, OptionError
from surefit.estimators.arguments import as_our_errors, check_target, check_weights
from surefit.estimators.base import Regression
from surefit.estimators.documentation import documented
from surefit.estimators.samples import Sample, Samples
from surefit.families import Family, family_for
from surefit.fitting.setup.classes import choose_family
from surefit.fitting.setup.options import Options
from surefit.model.target import Target
from surefit.response import Response
from surefit.tables import ColumnType

_SHAPES = "of shape (terms,), and a float"


class _Regressor(RegressorMixin, Regression):
    def _target(self, samples: Samples, name: str, options: Options) -> tuple[Target, Family, Samples]:
        def as_floats(sample: Sample) -> Sample:
            with as_our_errors():
                return Sample(
                    sample.X, frozen(np.ascontiguousarray(sample.y, np.float64)), sample.weights, sample.offset
                )

        model, target, samples = options.model or "linear", Target(ColumnType(name, "number")), samples.map(as_floats)
        if (family := family_for(model, 0, power=options.power)) is None:
            raise OptionError(f"--model {model} is for classes. Give it to LogisticRegression.")
        if family.quadratic:
            return target, family, samples

        responses = samples.parts.map(attrgetter("response"))
        _check_range(family, name, responses, starts_of(samples.heights))
        if family.of_probability and self._weight_kind(samples, options) == "counts":
            return replace(target, trials="trials"), choose_family(model, target, options), samples.map(_of_trials)
        fractions = responses.reduce(lambda each: each.total(each.target % 1 != 0))
        return target, choose_family(model, target, options, whole=not fractions), samples

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """Return each row's mean."""
        return self._from_eta(X, offset, lambda eta: self._result.family.mean(eta)[0])


class LinearRegression(_Regressor):
    __doc__ = documented("Least squares, with optional penalties and polynomial terms.", _SHAPES)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return R²."""
        return float(r2_score(y, self.predict(X, offset), sample_weight=sample_weight))


@dataclass(kw_only=True, repr=False, eq=False)
class GeneralizedLinearRegression(_Regressor):
    __doc__ = documented(
        "A model of the mean of counts, amounts or shares. `fit`, `predict` and `score` take an `offset`.",
        _SHAPES,
        """model : {"poisson", "negbin", "gamma", "tweedie", "logistic", "probit", "linear"}, default="poisson"
        The first four have a log link. The next two are for shares from 0 to 1.
    power : float, default=None
        For "tweedie": the variance is as the mean to this power, from 1 to 2. None is 1.5.
""",
    )
    model: str = "poisson"
    power: float | None = None

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return D², the share of the deviance about the mean of `y` that the model explains."""
        eta = np.asarray(self._from_eta(X, offset, itemgetter(0)))[None]
        with computing(self.threads), as_our_errors():
            target = np.asarray(check_target(np.asarray(y), eta.T, type(self).__name__), np.float64)
            response, family = Response(target, check_weights(sample_weight, len(target))), self._result.family
            _check_range(family, "y", Source.of([response]), [0])
            null = np.broadcast_to(family.null_eta(family.baseline(family.totals(response))), eta.shape)
            deviance, whole = (response.total(family.losses(each, target)[0]) for each in (eta, null))
        return 1 - deviance / whole if whole > 0 else float(not deviance)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.model != "linear"
        return tags


def _of_trials(sample: Sample) -> Sample:
    """Take the counts beside shares as their trials. A row with none keeps its weight of 0."""
    assert sample.weights is not None
    return replace(sample, trials=frozen(np.where(sample.weights > 0, sample.weights, 1.0)))


def _check_range(family: Family, name: str, responses: Source[Response], starts: Sequence[int]) -> None:
    """Refuse the first target that the family cannot have, unless its row has no weight."""

    def first_wrong(response: Response, start: int) -> list[tuple[int, float]]:
        wrong = (family.outside(response.target) | ~np.isfinite(response.target)) & (response.prior_weights > 0)
        return [(start + int(row), response.target[row]) for row in np.flatnonzero(wrong)[:1]]

    for row, value in responses.map_with(first_wrong, starts).reduce(list)[:1]:
        from surefit.model.checks import valid_target

        shown = "NaN" if np.isnan(value) else f"{value:.15g}".replace("inf", "infinity")
        raise DataError(f"In row {row + 1:,}, {name} is {shown}, but {valid_target(family)}")
