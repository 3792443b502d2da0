"""Asking a model about made-up rows: a typical one, with some of its columns varied."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefit.arrays import Array, Floats
from surefit.model.intervals import limits
from surefit.model.result import Result
from surefit.model.scoring import eta_of
from surefit.notes import listed
from surefit.response import Response
from surefit.tables import MISSING, Column, ColumnType
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Variable
from surefit.terms.encoding import Encoding
from surefit.terms.inputs import Category, Input, Number, level_values
from surefit.terms.level_names import natural_order
from surefit.terms.smooths import Smooth

_MOST_PROBED = 100  # columns
_POINTS = 60  # along a number, which draw a smooth curve
# An axis ends a quarter of its length past the outer hundredth of the rows, or a long tail would squeeze all the rest.
_TAIL, _PAST_TAIL = 0.01, 0.25


def code_of(category: Category, level: str) -> int:
    return category.type.levels.index(level) if level in category.type.levels else MISSING


def typical(found: Input) -> float:
    """A number's mean, a flag's commoner value, or the code of a category's commonest level."""
    if isinstance(found, Category):
        return code_of(found, found.levels[int(np.argmax(found.counts))])
    if found.category:
        known = level_values(found.type)
        return float(known[np.abs(known - found.mean).argmin()])
    return float(round(found.mean)) if found.flag else found.mean


def ordinary_values(found: Number, rows: Dataset) -> Floats:
    """Return a flag's two values, or a low, a middle and a high one of those that a number has in these rows."""
    if found.flag:
        return np.array([0.0, 1.0])
    return np.quantile(found.filled(rows.columns[found.type.name].values), [0.1, 0.5, 0.9], method="nearest")


def _column(found: Input, values: Array) -> Column:
    return Column(found.type, values.astype(np.int32 if isinstance(found, Category) else np.float64))


def _held_at(result: Result, name: str) -> float:
    """Return a column's typical value, but no level that is separated: its predictions are all certain."""
    found = result.encoding.inputs[name]
    if not isinstance(found, Category) or not any(note.kind == "separation" for note in result.notes):
        return typical(found)
    separated = {row.term.name for row in result.coefficients if row.status == "separated"}
    return next((code_of(found, at) for at in found.commonest() if f"{name}[{at}]" not in separated), typical(found))


def held_levels(result: Result, name: str) -> str:
    """Say which levels a typical row has, of the categories and flags that this column interacts with."""
    slots, said = result.encoding.explicit.by_column.get(name, []), []
    for other in dict.fromkeys(column for each in slots for column in each.effect.columns if column != name):
        found, value = result.encoding.inputs[other], int(_held_at(result, other))
        if isinstance(found, Category) or found.flag:
            said.append(
                f"{other} is {(*found.type.levels, 'missing')[value] if isinstance(found, Category) else value}"
            )
    return listed(said, 3)


def typical_rows(result: Result, varied: Mapping[str, Array]) -> Dataset:
    rows = len(next(iter(varied.values())))
    columns = {
        name: _column(found, varied[name] if name in varied else np.full(rows, _held_at(result, name)))
        for name, found in result.encoding.inputs.items()
    }
    offset = sum(each.of(np.full(rows, each.typical)) for each in result.offsets)
    return Dataset(columns, Response.unknown(rows, np.asarray(offset) if result.offsets else None))


def answers(result: Result, eta: Floats) -> Floats:
    """(1, rows) values in the target's own units, or (classes, rows) probabilities."""
    return result.target.undo(result.family.mean(eta))


def curve(
    result: Result, name: str, values: Array, noise: bool = False, held: Mapping[str, float] | None = None
) -> tuple[Floats, list[Floats]]:
    """Return the answers along one column, and their limits if the model has any: of the mean, unless with `noise`."""
    data = typical_rows(result, {name: values} | {key: np.full(len(values), at) for key, at in (held or {}).items()})
    eta, rows = eta_of(result, data)
    if not result.has_intervals:
        return answers(result, eta), []
    bounds = limits(result, data, rows, eta, result.facts.level, of_mean=not noise)
    return answers(result, eta), result.target.undo_limits(*bounds)


def strengths(result: Result, data: Dataset) -> dict[str, float]:
    """By column, strongest first: how far it moves a row's score from the average, on average.

    An absolute deviation, since a standard one would rank a column by its single oddest row.
    """
    inputs, eta, found = result.encoding.inputs, eta_of(result, data)[0], {}
    weights = data.response.weights
    for name in _candidates(result):
        level = _column(inputs[name], np.full(data.rows, typical(inputs[name])))
        change = eta - eta_of(result, replace(data, columns={**data.columns, name: level}))[0]
        change = change - change.mean(axis=0) if result.family.by_class else change
        deviations = np.abs(change - np.average(change, 1, weights, keepdims=True))
        found[name] = float(np.nan_to_num(np.average(deviations, 1, weights).mean()))
    noise = 1e-12 * float(np.abs(eta).max())
    return {name: found[name] for name in sorted(found, key=lambda name: -found[name]) if found[name] > noise}


def _candidates(result: Result) -> list[str]:
    """Of very many columns, those with the largest standardised estimates."""
    layout = result.encoding.explicit.layout
    if len(result.encoding.inputs) <= _MOST_PROBED:
        return [name for name in result.encoding.inputs if name not in result.encoding.private]
    sizes = np.nan_to_num(np.abs(result.estimates.standardised) * result.estimates.shown).max(axis=0)
    ranked = sorted(layout.slots, key=lambda slots: -np.square(sizes[slots.terms]).sum())
    return list(dict.fromkeys(name for slots in ranked for name in slots.effect.columns))[: _MOST_PROBED // 4]


def span(values: Floats) -> tuple[float, float]:
    """Return the range of those that are known, widened if it is a single value."""
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    return (low, high) if high > low else (low - 1, high + 1)


def familiar(result: Result, data: Dataset) -> Dataset:
    """The rows, with a typical value in place of any that training never saw."""
    columns = {}
    for name, found in result.encoding.inputs.items():
        values = data.columns[name].values
        if category := found if isinstance(found, Category) else found.category:
            values = np.where(category.places(values) == len(category.levels), typical(found), values)
        columns[name] = _column(found, values if isinstance(found, Category) or found.missing else found.filled(values))
    return replace(data, columns=columns)


@dataclass(frozen=True)
class Grid:
    """Some values of a variable: numbers, or the places of a category's levels."""

    name: str
    values: Array
    labels: Sequence[str] = ()  # if they are levels, or a flag's two values
    type: ColumnType | None = None  # if they are a column's own
    remark: str = ""  # on what is left out


def grid_of(encoding: Encoding, variable: Variable, rows: Dataset, most_levels: int, points: int = _POINTS) -> Grid:
    """Return the commonest levels, or numbers over the range of these rows, or over one period of a cycle."""
    known, inner = encoding.inputs[variable.column], replace(variable, basis=None)
    if variable.role == "category":
        levels, common = encoding.category(variable).levels, encoding.category(variable).commonest(most_levels)
        places = [at for at in natural_order(levels) if levels[at] in common]
        some = f" These are the {len(places)} commonest of the {len(levels):,} levels of {inner.name}."
        remark = some * (len(places) < len(levels))
        return Grid(inner.name, np.array(places), [levels[at] for at in places], remark=remark)
    if inner.is_flag or inner.role == "missing" or (isinstance(known, Number) and known.flag and not inner.expression):
        return Grid(inner.name, np.array([0.0, 1.0]), ("0", "1"))
    values = encoding.values(inner, rows)
    (least, most), (low, high) = span(values), np.nanquantile(values, [_TAIL, 1 - _TAIL])
    reach = _PAST_TAIL * (high - low) or np.inf
    low, high = max(least, low - reach), min(most, high + reach)
    remark = f" The axis leaves out the extremes of {inner.name}." * bool(high - low < most - least)
    if isinstance(variable.basis, Smooth) and 0 < variable.basis.period < high - low:
        high, remark = low + variable.basis.period, " This is one period of the cycle."
    return Grid(inner.name, np.linspace(low, high, points), (), None if inner.expression else known.type, remark)
