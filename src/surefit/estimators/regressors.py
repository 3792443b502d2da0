"""The estimators of a numeric target."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from surefit.arrays import Floats, frozen
from surefit.core.sources.parts import starts_of
from surefit.errors import DataError, OptionError
from surefit.estimators.arguments import as_our_errors
from surefit.estimators.base import Regression
from surefit.estimators.documentation import documented
from surefit.estimators.samples import Sample, Samples
from surefit.families import Family, family_for
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.targets import choose_family
from surefit.model.checks import valid_target
from surefit.model.target import Target
from surefit.tables import ColumnType

_SHAPES = "of shape (terms,), and a float"


class _Regressor(RegressorMixin, Regression):
    def _target(self, samples: Samples, name: str, options: Options) -> tuple[Target, Family, Samples]:
        def as_floats(sample: Sample) -> Sample:
            with as_our_errors():
                return replace(sample, y=frozen(np.ascontiguousarray(sample.y, np.float64)))

        model, target, samples = options.model or "linear", Target(ColumnType(name, "number")), samples.map(as_floats)
        if (family := family_for(model, 0, power=options.power)) is None:
            raise OptionError(f"--model {model} is for classes. Give it to LogisticRegression.")
        if family.quadratic:
            return target, family, samples

        def faults(sample: Sample, start: int) -> tuple[list[tuple[int, float]], bool]:
            rows = np.flatnonzero(family.outside(sample.y) & (sample.response.prior_weights > 0))[:1]
            return [(start + row, sample.y[row]) for row in rows], bool((sample.y % 1).any())

        wrong, fractions = samples.parts.map_with(faults, starts_of(samples.heights)).reduce(lambda each: each)
        for row, value in wrong[:1]:
            raise DataError(f"In row {row + 1:,}, {name} is {value:.15g}, but {valid_target(family)}")
        return target, choose_family(model, target, options, whole=not fractions), samples

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """Return each row's mean."""
        return self._from_eta(X, offset, lambda eta: self._result.family.mean(eta)[0])


class LinearRegression(_Regressor):
    __doc__ = documented("Least squares, with optional penalties and polynomial terms.", _SHAPES)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return R²."""
        return float(r2_score(y, self.predict(X, offset), sample_weight=sample_weight))
