"""Whether one model is a special case of another on the same rows, and the test between them."""

from dataclasses import dataclass, replace
from math import nan
from operator import attrgetter

import numpy as np

from surefit.arrays import Floats
from surefit.model.covariance import Covariance
from surefit.model.records import STATUSES, Test
from surefit.model.restrictions import restrictions
from surefit.model.result import Result
from surefit.terms.effects import Effect, Variable


@dataclass(frozen=True, kw_only=True)
class NestedTest:
    """The test between two neighbouring models. Without a `method` there is none, for the `reason` given."""

    models: tuple[int, int]  # their numbers, from 1
    method: str | None = None  # F, likelihood ratio or Wald; for absorbed effects also classical F or Box's F
    statistic: str | None = None
    value: float = nan
    df: tuple[int | float, ...] | None = None
    p_value: float = nan
    reason: str | None = None

    @property
    def why_none(self) -> str:
        """The `reason` as a sentence."""
        return f"There is no test between ({self.models[0]}) and ({self.models[1]}): {self.reason}."


def nested_test(first: Result, second: Result, models: tuple[int, int]) -> NestedTest:
    small, large = sorted((first, second), key=_coefficients)
    if reason := _obstacle(small, large):
        return NestedTest(models=models, reason=reason)
    count, outer, inner = _coefficients(large) - _coefficients(small), large.facts.training, small.facts.training
    assert outer and inner
    if large.facts.intervals not in ("classical", "quasi") or large.facts.firth:
        absorbs_more = set(large.encoding.absorbed) - set(small.encoding.effects)
        return _of_absorbed(small, large, models) if absorbs_more else _by_wald(small, large, models)
    df, gain = large.uncertainty.df if large.uncertainty else None, inner.residual_deviance - outer.residual_deviance
    if large.family.has_own_parameter:
        gain = inner.aic - outer.aic + 2 * count  # The deviances are each at their own value of it.
    elif df:
        gain /= np.float64(outer.residual_deviance / df if large.family.quadratic else outer.dispersion)
    return NestedTest(models=models, method="F" if df else "likelihood ratio", **vars(Test.of(max(gain, 0), count, df)))


def _of_absorbed(small: Result, large: Result, models: tuple[int, int]) -> NestedTest:
    """Absorbed effects have no errors from which to make Wald's test, so the fall in deviance is judged by F.

    Box showed that F on 1 and clusters − 1 degrees of freedom is safe however the rows of a cluster go together.
    """
    facts, outer, inner = large.facts, large.facts.training, small.facts.training
    assert outer and inner and large.uncertainty
    count = _coefficients(large) - _coefficients(small)
    df = (facts.observations or facts.rows.used) - _coefficients(large)
    dispersion = outer.residual_deviance / df if large.family.quadratic else np.nan_to_num(outer.dispersion, nan=1.0)
    gain = max(inner.residual_deviance - outer.residual_deviance, 0) / dispersion
    if facts.clusters or facts.intervals == "hac":
        return NestedTest(models=models, method="Box's F", **vars(Test.of(gain / count, 1, large.uncertainty.df)))
    return NestedTest(models=models, method="classical F", **vars(Test.of(gain, count, df)))


def _by_wald(small: Result, large: Result, models: tuple[int, int]) -> NestedTest:
    """The likelihood takes rows as independent and alike, so beside other errors the larger's estimates are tested."""
    layout, known = large.encoding.explicit.layout, set(small.encoding.effects)
    added = layout.mask(slots for slots in layout.slots if slots.effect not in known)
    added[0] = not small.encoding.layout.intercept
    involved, covariance = added & _estimated(large), Covariance(large)
    count = _coefficients(large) - _coefficients(small)
    found: tuple[Floats, Floats] | None = large.estimates.estimate[involved], covariance.of_estimates[involved]
    if involved.sum() != count or not known <= set(large.encoding.effects):
        found = restrictions(small, large)
    if found is None or len(found[0]) != count:
        return NestedTest(models=models, reason="beside robust errors, the larger must only add terms to the smaller")
    test, reason = covariance.test(*found, count, involved)
    if reason:
        return NestedTest(models=models, reason=reason)
    return NestedTest(models=models, method="Wald", **vars(test))


def _estimated(result: Result) -> np.ndarray:
    return result.estimates.shown & (result.estimates.status != STATUSES.index("collinear"))


def _coefficients(result: Result) -> int:
    absorbed = result.facts.absorbed
    return int(_estimated(result).sum()) + sum(each.df for each in absorbed) + bool(absorbed)


def _obstacle(small: Result, large: Result) -> str | None:
    both = small, large

    def differ(of: str) -> bool:
        return attrgetter(of)(small) != attrgetter(of)(large)

    shared = {name: large.encoding.inputs.get(name, known) for name, known in small.encoding.inputs.items()}
    offsets = [{(each.name, each.logged) for each in result.offsets} for result in both]
    if differ("target.name") or differ("target.trials"):
        return f"they have different targets, {small.target.name} and {large.target.name}"
    if differ("target.positive") and small.target.positive and large.target.positive:
        return f"they predict different classes, {small.target.positive} and {large.target.positive}"
    if differ("family.kind") or differ("family.model") or differ("family.settings"):
        return "they are different kinds of model"
    if differ("facts.conditional") or (large.facts.conditional and differ("encoding.absorbed")):
        return "their likelihoods are not conditional on the same sets of rows"
    if differ("facts.rows.used"):
        return f"they were fitted to different rows, {small.facts.rows.used:,} and {large.facts.rows.used:,} of them"
    if differ("facts.weights") or differ("facts.counts") or offsets[0] != offsets[1]:
        return "they have different weights or offsets"
    if differ("target.classes") or not (
        small.has_baseline(np.array(large.baseline.summary)) and small.has_inputs(shared)
    ):
        return "they were fitted to different rows"
    if any(each.facts.curves for each in both):
        return "an s() is smoothed by the same rows, so compare their AIC, or read its own test"
    if _coefficients(small) == _coefficients(large) or not _is_within(small, large):
        return "neither is a special case of the other with fewer coefficients, so compare their AIC"
    if len(large.family.parts()) > 1:
        return "models of one class against all have no likelihood"
    if any(each.facts.l1 or each.facts.l2 or not each.facts.intervals or each.facts.goal != "explain" for each in both):
        return "a model that is penalised, is for predicting or has no errors has no valid test"
    if large.estimates.shown.any() and not np.isfinite(large.estimates.figure("p_value")).any():
        return "the larger has no valid p-values"
    return None


def _is_within(small: Result, large: Result) -> bool:
    """Say whether each effect of the smaller is a combination of the larger's."""
    effects = large.encoding.effects
    constant = large.encoding.layout.intercept or any(not each.numbers for each in effects)
    if small.encoding.layout.intercept > constant:
        return False
    known = {*effects, *[Effect()] * constant}
    return all(
        effect in known or any(_spans(other, effect, known) for other in effects) for effect in small.encoding.effects
    )


def _spans(outer: Effect, inner: Effect, beside: set[Effect]) -> bool:
    """Say whether one effect can stand for another, as ns(x, 3) can for x, and a:b for the category a."""
    spare = dict(outer.factors)
    for variable, power in inner.factors:
        match = next((each for each in spare.items() if _covers(*each, variable, power, outer, beside)), None)
        if match is None:
            return False
        del spare[match[0]]
    return all(variable.role == "category" for variable in spare)


def _covers(outer: Variable, its_power: int, inner: Variable, power: int, effect: Effect, beside: set[Effect]) -> bool:
    if (outer, its_power) == (inner, power):
        return True
    plain = replace(inner, basis=None)
    if outer.role == "category":  # Any function of a number is a combination of its levels.
        return inner.role == "number" and (
            replace(outer, role="number") == plain or (not outer.expression and inner.columns == (outer.column,))
        )
    if replace(outer, basis=None) != plain or (inner.basis and power > 1) or (outer.basis and its_power > 1):
        return False
    if bool(outer.basis) != bool(inner.basis) and effect.with_power(outer, 0) not in beside:
        return False  # A basis leaves out the constant, which the column itself has.
    if inner.basis and inner.basis.kind == "ns" and inner.basis.width > 1:
        return bool(outer.basis and outer.basis.kind == "ns" and set(inner.basis.knots) <= set(outer.basis.knots))
    degree = inner.basis.column if inner.basis else power
    if outer.basis:
        return degree <= (outer.basis.width if outer.basis.kind == "poly" else 1)
    return (
        its_power >= degree
        and all(effect.with_power(outer, lower + 1) in beside for lower in range(degree))
        and bool(inner.basis)
    )
