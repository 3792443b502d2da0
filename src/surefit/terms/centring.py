"""Powers are taken of centred variables, and the coefficients are turned back exactly.

Of years or of Filip's x, the raw powers are so nearly collinear that rounding them costs half the digits.
The centred powers span the same model.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product
from math import comb, frexp, isfinite, ldexp, prod

import numpy as np

from surefit.arrays import Array, Floats
from surefit.tables import Column
from surefit.terms.effects import Effect, Variable
from surefit.terms.inputs import Input, Number
from surefit.terms.layout import Layout

Centres = Mapping[Variable, float]


def choose_centres(effects: Sequence[Effect], inputs: Mapping[str, Input], intercept: bool) -> Centres:
    """Return a centre for each variable that has products, and all of whose lower terms are in the model."""
    wanted = {
        variable for effect in effects if effect.degree > 1 for variable, _ in effect.numbers if not variable.basis
    }
    if not wanted:
        return {}
    present = {*effects, Effect()} if intercept else set(effects)
    for effect in effects:
        for variable, power in effect.numbers:
            if effect.categories or effect.with_power(variable, power - 1) not in present:
                wanted.discard(variable)
    centres = {}
    for variable in dict.fromkeys(v for effect in effects for v, _ in effect.numbers if v in wanted):
        found = inputs[variable.column]
        plain = len(variable.columns) == 1 and not variable.is_flag
        if plain and isinstance(found, Number) and not found.flag and found.low != found.high:
            low, mean, high = variable.apply(
                {variable.column: Column(found.type, np.array([found.low, found.mean, found.high]))}
            )
            if isfinite(high - low) and high > low:
                # A round centre leaves whole numbers whole.
                grid = ldexp(1.0, frexp(min(high - low, abs(mean) or 1.0))[1] - 6)
                centres[variable] = round(mean / grid) * grid
    return centres


def _expansion(layout: Layout, centres: Centres) -> Iterator[tuple[int, int, Fraction]]:
    """Yield (raw term, centred term, multiplier), from (x − c)ᵏ = Σ C(k, j)·(−c)ᵏ⁻ʲ·xʲ for j < k."""
    places = {slots.effect: int(slots.terms) for slots in layout.slots if not slots.levels} | {Effect(): 0}
    for effect, term in places.items():
        centred = [(variable, power) for variable, power in effect.factors if variable in centres]
        for lowered in product(*(range(power + 1) for _, power in centred)):
            raw, multipliers = effect, []
            for (variable, power), low in zip(centred, lowered, strict=True):
                raw = raw.with_power(variable, low)
                multipliers.append(comb(power, low) * Fraction(-centres[variable]) ** (power - low))
            if raw != effect:
                yield places[raw], term, Fraction(prod(multipliers))


def uncentre(layout: Layout, centres: Centres, high: Floats, low: Floats | None = None) -> Floats:
    """Return the (…, terms) coefficients of the raw terms, from those of the centred ones.

    If the coefficients come as `high` and `low` parts, in twice the precision, the sums are made in exact fractions.
    """
    if not centres:
        return high
    numeric, exact = np.s_[..., : 1 + layout.dense], np.vectorize(Fraction, [object])
    centred: Array = high[numeric] if low is None else exact(high[numeric]) + exact(low[numeric])
    raw = centred.copy()
    for target, source, multiplier in _expansion(layout, centres):
        raw[..., target] += (float(multiplier) if low is None else multiplier) * centred[..., source]
    return np.concatenate([raw.astype(np.float64), high[..., 1 + layout.dense :]], axis=-1)


def raw_root(layout: Layout, centres: Centres, shift: Floats, root: Floats) -> Floats:
    """Return an (outputs, terms, rank) root of the raw terms' covariance, from one for centred and shifted terms."""
    values = root.transpose(0, 2, 1).copy()
    values[:, :, 0] -= values[:, :, 1 : 1 + len(shift)] @ shift
    return uncentre(layout, centres, values).transpose(0, 2, 1)
