"""From the engine's working coefficients to those that the user reads."""

import numpy as np

from surefit.arrays import Floats, Integers, Mask
from surefit.fitting.estimation.fit import Fit
from surefit.glm.fit import GLMFit
from surefit.model.records import STATUSES
from surefit.records import cached_property, record
from surefit.terms.centring import raw_root, uncentre
from surefit.terms.features import MatrixFeatures


def shift_of(fitted: Fit) -> Floats:
    """What the model takes off each numeric term, a sparse matrix's columns included."""
    features, shift = fitted.task.features, fitted.glm.design.units.shift
    if isinstance(features, MatrixFeatures) and features.sparse:
        return np.zeros(features.sparse) if features.origin is None else features.origin
    return shift


@record
class Coefficients:
    """One part's coefficients: of raw terms, in the user's units, against a reference class if it has one."""

    fitted: Fit
    part: GLMFit

    @cached_property
    def has_reference(self) -> bool:
        """Only a penalty on the whole model gives each class coefficients of its own."""
        if not self.part.family.relative or self.part.l1:
            return False
        terms = self.part.terms
        return not np.count_nonzero(terms.l2[terms.active]) or bool(np.count_nonzero(terms.free[1:]))

    @property
    def reference(self) -> int:
        """The class that the others are measured against, if there is one."""
        target = self.fitted.task.target
        asked = target.classes.index(target.reference) if target.reference else 0
        return self.part.limit.undetermined[0] if self.part.limit else asked

    @cached_property
    def shown(self) -> Mask:
        """(outputs, terms)."""
        terms = self.part.terms
        shown = (terms.allowed & ~terms.reference)[None].repeat(len(self.part.family.basis), axis=0)
        if self.has_reference:
            shown[self.reference] = False
        if self.part.family.thresholds:
            shown[1:, 1:] = False
        if self.fitted.absorbed:
            shown[:, 0] = False  # The effects take the intercept's place.
        return shown

    @cached_property
    def estimable(self) -> Mask:
        """(outputs, terms): the coefficients that have a finite estimate of their own."""
        return self.shown & self.part.terms.active & ~self.part.separated

    @cached_property
    def estimates(self) -> Floats:
        """(outputs, terms). The intercept may be a small difference of large numbers, so it keeps any extra digits."""
        objective, solution, shift = self.part.objective, self.part.solution, shift_of(self.fitted)
        high, low = objective.coefficients(solution.theta) * objective.design.factors, None
        if solution.remainder is None:
            high[:, 0] -= high[:, 1 : 1 + len(shift)] @ shift
        else:
            from surefit.core import doubled

            low = objective.coefficients(solution.remainder) * objective.design.factors
            moved = np.flatnonzero(np.append(1, shift))
            multipliers = np.append(1, -shift)[moved], np.zeros(1)
            high[:, 0], low[:, 0] = doubled.total(doubled.multiply((high[:, moved], low[:, moved]), multipliers), 1)
        encoding = self.fitted.encoding
        values = uncentre(encoding.layout, encoding.centres, high, low)
        if objective.family.relative and self.part.l1:
            values[:, 0] -= values[:, 0].mean()
        return self._reported(values) + 0.0

    def _reported(self, values: Floats) -> Floats:
        return self.part.family.reported(values - values[self.reference] if self.has_reference else values)

    @property
    def statuses(self) -> Integers:
        """(outputs, terms) places in STATUSES."""
        places = np.zeros(self.shown.shape, np.int8)
        if np.count_nonzero(self.part.terms.collinear):
            places[:, self.part.terms.collinear] = STATUSES.index("collinear")
        if self.part.limit:
            places[self.part.separated & self.part.terms.active] = STATUSES.index("separated")
        return places

    @property
    def standardised(self) -> Floats:
        """The estimates for one standard deviation of each term. That of a raw power is not known if it was centred."""
        spread = self.part.problem.spreads.copy()
        spread[0] = np.nan
        if (encoding := self.fitted.encoding).centres:
            spread[encoding.layout.degrees > 1] = np.nan
        return self.estimates * spread

    def shifted(self, root: Floats) -> Floats:
        """Columns over θ as (outputs, terms, columns) over the predictor's coefficients."""
        basis, by_term = self.part.family.basis, self.part.objective.by_term(root)
        by_output = by_term if len(basis) == 1 else np.tensordot(basis, by_term, 1)
        return by_output * self.part.design.factors[:, None]

    def raw(self, shifted: Floats) -> Floats:
        """Turn a root for the predictor's coefficients into one for the `estimates`."""
        encoding = self.fitted.encoding
        return self._reported(raw_root(encoding.layout, encoding.centres, shift_of(self.fitted), shifted))
