"""Whether one column, or a few together, give the target away."""

from collections.abc import Sequence

import numpy as np

from surefit.arrays import Array, Floats
from surefit.core.sources.parts import spread_rows
from surefit.fitting.estimation.fit import Fit
from surefit.glm.folds import SEED
from surefit.measures.records import Measures
from surefit.notes import Note, listed
from surefit.terms.dataset import Dataset
from surefit.terms.features import TableFeatures

_MOST_TOGETHER = 5  # columns; the sum of more is a model, and no longer an accounting identity
_SCREENED_ROWS = 200  # which rule out most columns before all rows are ranked
_EXACT = 1e-5  # of the target's variance: what rounding a total to three digits leaves
_EXACT_ROWS, _EXACT_COLUMNS = 2000, 200  # bound the work of looking for such a sum


def leakage(fitted: Fit, validation: Measures) -> Note | None:
    """Return a note on any such columns. They are looked for only in a good model that has others to fall back on."""
    task, features = fitted.task, fitted.task.features
    if not isinstance(features, TableFeatures) or len(fitted.encoding.inputs) < 2 or task.rows < 20:
        return None
    skill, good = task.family.skill
    if not validation[skill] > good:
        return None
    data = features.data.sample(20_000)
    if task.target.classes:  # Rows that tie must not stand in the order of their classes.
        data = data.take(np.random.default_rng(SEED).permutation(data.rows))
    check = _determines_class if task.target.classes else _determines_number
    columns = ((name, data.columns[name]) for name in fitted.encoding.inputs)
    names = tuple(name for name, own in columns if check(own.values, own.type.kind == "category", data.response.target))
    target = task.target.type.name
    if names:
        message = f"By itself, {listed(names, conjunction='or')} all but gives {target} away. If it is"
    elif not task.target.classes and (names := _in_an_identity(data.take(spread_rows(data.rows, _EXACT_ROWS)), fitted)):
        message = f"Together, {listed(names)} give {target} exactly. If they are"
    else:
        return None
    return Note("leakage", names, f"{message} not known at the time of predicting, use --exclude.")


def _in_an_identity(data: Dataset, fitted: Fit) -> tuple[str, ...]:
    """Return the few columns of which the target is a weighted sum, or a product or ratio, if there are any."""
    names = [name for name in fitted.encoding.inputs if data.columns[name].type.kind != "category"]
    if not 2 <= len(names) <= _EXACT_COLUMNS:
        return ()
    values = np.array([fitted.task.target.undo(data.response.target), *(data.columns[name].values for name in names)])
    values = values[:, np.isfinite(values).all(axis=0)]
    # A product is a sum of logarithms, in the rows where it is not 0.
    positive = values[:, values[0] > 0]
    loggable = positive.min(axis=1, initial=1) > 0
    logged = [name for name, kept in zip(names, loggable[1:], strict=True) if kept]
    return _summands(values, names) or _summands(np.log(positive[loggable]), logged)


def _summands(values: Floats, names: Sequence[str]) -> tuple[str, ...]:
    """Return the few names whose weighted sum is the target. `values` has that first, and then a row for each name."""
    if values.shape[1] < 2 * len(values) + 10 or not np.ptp(values[0]):
        return ()
    spreads = np.maximum(values.std(axis=1, keepdims=True), 1e-300)
    target, *columns = (values - values.mean(axis=1, keepdims=True)) / spreads
    design = np.reshape(columns, (len(names), len(target))).T
    slopes = np.linalg.lstsq(design, target, rcond=None)[0]
    needed = tuple(name for name, slope in zip(names, slopes, strict=True) if slope**2 > _EXACT)
    return needed if np.mean((target - design @ slopes) ** 2) < _EXACT and 1 < len(needed) <= _MOST_TOGETHER else ()


def _determines_number(values: Array, category: bool, target: Floats) -> bool:
    if category:
        places = np.subtract(values, values.min(), dtype=np.intp)
        counts = np.bincount(places)
        if 5 * np.count_nonzero(counts) > len(target):
            return False
        return bool(np.var(target - (np.bincount(places, target) / counts).take(places)) < 0.005 * np.var(target))
    known = ~np.isnan(values)
    if known.mean() < 0.9:
        return False
    pair = np.array([values[known], target[known]])
    # By ranks too, since the log or the square of the target gives it away just as well. A few rows mostly rule it out.
    few = pair[:, :: max(len(pair[0]) // _SCREENED_ROWS, 1)]
    return _r2(pair) > 0.995 or (_r2(_ranks(few)) > 0.99 and _r2(_ranks(pair)) > 0.9995)


def _r2(pair: Array) -> float:
    return float(np.corrcoef(pair)[0, 1] ** 2)


def _ranks(rows: Floats) -> Array:
    return np.array([np.sort(each).searchsorted(each) for each in rows])


def _determines_class(values: Array, category: bool, target: Array) -> bool:
    """Say whether the class hardly ever changes, once the rows are sorted by this column."""
    order = np.argsort(values, kind="stable")
    changes = target[order][1:] != target[order][:-1]
    counts = np.bincount(target)
    if category:
        changes &= values[order][1:] == values[order][:-1]
    stray = int(changes.sum()) - (0 if category else np.count_nonzero(counts) - 1)
    minority = len(target) - counts.max()
    return minority >= 5 and stray <= 0.02 * minority and (not category or 5 * len(np.unique(values)) <= len(target))
