"""What single terms add to the linear predictor: along their columns, and in each new row."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from surefit.arrays import Array, Floats
from surefit.errors import OptionError
from surefit.model.covariance import Covariance
from surefit.model.result import Result
from surefit.notes import listed
from surefit.response import Response
from surefit.stats.hypotheses import critical_value
from surefit.tables import UNSEEN, Column
from surefit.tables.words import quoted
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Effect, Variable
from surefit.terms.encoding import Encoding
from surefit.terms.inputs import Category, Number

_POINTS = (101, 41)  # along a number, which draw a smooth curve, and along each of two
_MICROSECONDS_A_DAY = 86_400e6


def typical_rows(encoding: Encoding, count: int) -> Dataset:
    """Return rows in which each number has its mean, and each category the average of its levels."""
    columns = {
        name: Column(known.type, np.full(count, UNSEEN if isinstance(known, Category) else known.mean))
        for name, known in encoding.inputs.items()
    }
    return Dataset(columns, Response.unknown(count))


def parts_of(result: Result, data: Dataset) -> dict[str, Floats]:
    """Return each effect's (outputs, rows) part in η. That of an s() averages 0, and others are 0 in a typical row."""
    coefficients, origins = result.predictor.coefficients, origins_of(result)
    return {
        effect.name(): np.broadcast_to(share - origins[effect], (len(coefficients), data.rows))
        for effect, share in result.encoding.shares(data, coefficients).items()
    }


def origins_of(result: Result) -> dict[Effect, Floats | float]:
    """Return the share of each effect from which its part is measured."""
    typical = result.encoding.shares(typical_rows(result.encoding, 1), result.predictor.coefficients)
    return {effect: _origin(effect, share) for effect, share in typical.items()}


def _origin(effect: Effect, typical: Floats) -> Floats | float:
    return 0.0 if effect.smooths else np.nan_to_num(typical)


def curve(result: Result, name: str) -> pl.DataFrame:
    """Return the `value` of an s(), or of a number's own terms, over a grid of its columns, with its band."""
    encoding = result.encoding.explicit
    effects = _effects(encoding, name)
    data, forced, axes = _grid(encoding, effects)
    values, half = values_of(result, effects, data, forced)
    frames = []
    for at, label in enumerate(result.target.classes if result.family.by_class else [None]):
        if at != result.reference_class:
            named: dict[str, Any] = {"class": [label] * data.rows} if label else {}
            band = {"value": values[at], "low": values[at] - half[at], "high": values[at] + half[at]}
            frames.append(pl.DataFrame(named | axes | band, nan_to_null=True))
    return pl.concat(frames)


def values_of(
    result: Result, effects: Sequence[Effect], data: Dataset, forced: Mapping[Variable, Array], band: bool = True
) -> tuple[Floats, Floats]:
    """Return the (slopes, rows) part of these effects in η, and the half-width of its `band`, or NaN for none."""
    encoding, covariance = result.encoding.explicit, Covariance(result)
    chosen = encoding.layout.mask(slots for slots in encoding.layout.wholes if slots.effect in effects)
    root = covariance.of_bands[:, :, : band and covariance.of_bands.shape[2] - covariance.negative]
    # The coefficients and the columns of their root go through the same sums.
    stacked = np.concatenate([result.predictor.coefficients[:, : len(chosen), None], root], axis=2) * chosen[:, None]
    stacked = stacked if result.reference_class is None else stacked - stacked[result.reference_class]
    stacked = stacked[: len(stacked) - result.family.thresholds].transpose(0, 2, 1)
    flat = stacked.reshape(-1, len(chosen))
    shares = encoding.shares(data, flat, forced, effects)
    typical = encoding.shares(typical_rows(encoding, 1), flat, {}, effects)
    total = np.sum([shares[each] - _origin(each, typical[each]) for each in effects], axis=0)
    total = total.reshape(*stacked.shape[:2], data.rows)
    by_student = covariance.df(chosen) is not None
    df = result.uncertainty.df if result.uncertainty and by_student else None
    half = critical_value(result.facts.level, df or None) * np.linalg.norm(total[:, 1:], axis=1)
    return total[:, 0], half if root.size else np.full_like(half, np.nan)


def _effects(encoding: Encoding, name: str) -> list[Effect]:
    """Return the s() of this name or, for a column, its own terms, with any that make it differ by group."""
    wholes = [slots.effect for slots in encoding.layout.wholes]
    if named := [each for each in wholes if each.penalised and each.name().replace(" ", "") == name.replace(" ", "")]:
        return named
    own = [each for each in wholes if each.factors[0][0].role == "number" and each.factors[0][0].columns == (name,)]
    alone = [each for each in own if each.columns == (name,) and not each.categories]
    if found := [*alone, *[each for each in own if each.has_line and each.degree > 1][:1]]:
        return found
    known = dict.fromkeys(
        each.name() if each.penalised else each.columns[0] for each in wholes if each.numbers or each.penalised
    )
    raise OptionError(f"The model has no curve of {quoted(name)}." + f" It has {listed(known, 20)}." * bool(known))


def _grid(encoding: Encoding, effects: Sequence[Effect]) -> tuple[Dataset, dict[Variable, Array], dict[str, Array]]:
    """Return rows with each combination of the effects' values, what is forced in them, and those values by name."""
    categories = dict.fromkeys(variable for effect in effects for variable in effect.categories)
    numbers = dict.fromkeys(
        c for effect in effects for v, _ in effect.numbers for c in v.columns if isinstance(encoding.inputs[c], Number)
    )
    values: list[Array] = [_along(encoding, name, _POINTS[len(numbers) > 1]) for name in numbers]
    values += [np.arange(len(encoding.category(variable).levels)) for variable in categories]
    crossed: list[Array] = [each.ravel() for each in np.meshgrid(*values, indexing="ij")]
    data, axes = typical_rows(encoding, len(crossed[0])), dict[str, Array]()
    columns = dict(data.columns)
    for name, own in zip(numbers, crossed, strict=False):
        columns[name] = Column(columns[name].type, own)
        axes[name] = np.round(own * _MICROSECONDS_A_DAY).astype("M8[us]") if columns[name].type.kind == "date" else own
    forced = dict(zip(categories, crossed[len(numbers) :], strict=True))
    axes |= {variable.name: np.array(encoding.category(variable).levels)[own] for variable, own in forced.items()}
    taken = ("class", "value", "low", "high")
    return Dataset(columns, data.response), forced, {name + "_" * (name in taken): own for name, own in axes.items()}


def _along(encoding: Encoding, name: str, points: int) -> Floats:
    known = encoding.inputs[name]
    assert isinstance(known, Number)
    return np.unique(np.linspace(known.low or 0.0, known.high or 0.0, 2 if known.flag else points))
