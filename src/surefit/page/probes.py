"""Asking a model what if: the values of a variable that are worth trying, and the rows with some columns set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefit.arrays import Array, Floats
from surefit.model.changes import Change, changes_of
from surefit.model.result import Result
from surefit.report.cells import value_text
from surefit.tables import Column, ColumnType
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Variable
from surefit.terms.encoding import Encoding
from surefit.terms.inputs import Number
from surefit.terms.level_names import natural_order
from surefit.terms.smooths import Smooth

MOST_LEVELS = 24  # along an axis, which the hours of a day need
_POINTS = 100  # along a number, which draw a smooth curve
# An axis ends a quarter of its length past the outer hundredth of the rows, or a long tail would squeeze all the rest.
_TAIL, _PAST_TAIL = 0.01, 0.25
_FEW = (0.1, 0.5, 0.9)  # quantiles, which are far apart and still ordinary


def with_values(result: Result, rows: Dataset, varied: Mapping[str, Array]) -> Dataset:
    types = {name: result.encoding.inputs[name].type for name in varied}
    return replace(rows, columns={**rows.columns, **{name: Column(types[name], varied[name]) for name in varied}})


def span(values: Floats) -> tuple[float, float]:
    """Return the range of those that are known, widened if it is a single value."""
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    return (low, high) if high > low else (low - 1, high + 1)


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


def changes(result: Result, column: str) -> dict[str, Change]:
    """Return the changes of a column, and of its parts such as a date's month, by their names."""
    return {variable_of(each).name: each for each in changes_of(result, column) if each.terms}


def variable_of(change: Change) -> Variable:
    return change.variable or Variable(change.column, "category" if change.levels else "number")


def grid_for(result: Result, change: Change, rows: Dataset, most_levels: int) -> Grid:
    """Return the grid of what is changed, with levels coded as the change codes them."""
    grid = grid_of(result.encoding, variable_of(change), rows, most_levels)
    codes = dict(zip(change.levels, change.values, strict=False))
    return replace(grid, values=np.array([codes[at] for at in grid.values])) if codes else grid


def few_values(result: Result, change: Change, rows: Dataset, most_levels: int) -> Grid:
    """Return the commonest levels, or a low, a middle and a high one of the values that a number has in these rows."""
    if (grid := grid_for(result, change, rows, most_levels)).labels:
        return grid
    values = np.unique(np.nanquantile(result.encoding.values(variable_of(change), rows), _FEW, method="nearest"))
    dated = bool(grid.type and grid.type.kind == "date")
    return Grid(grid.name, values, [value_text(value, dated, 4) for value in values])
