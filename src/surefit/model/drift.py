"""Whether new rows are unlike those that a model was fitted to: in a column's mean, spread, gaps or levels."""

from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np
from scipy.special import chdtrc, rel_entr

from surefit.arrays import Array, Floats
from surefit.model.records import Drift
from surefit.model.result import Result
from surefit.notes import Note, listed, number
from surefit.tables.words import quoted
from surefit.terms.dataset import Dataset
from surefit.terms.inputs import Category, Number

FEWEST_ROWS = 30  # With fewer, the normal and χ² approximations of the tests are too rough.
# A change must be too clear for chance, however many columns there are, and large enough to matter. The customary
# alarm of a population stability index of 0.1 is a shift of a third of a standard deviation, or a spread that is a
# quarter wider.
_CLEAR, _CHANCE = 4.0, 6e-5  # standard errors, and their p-value
_INDEX, _GAPS = 0.1, 0.05  # that index, and a change in the share of rows with a gap
_FEWEST_EXPECTED = 5  # rows of a level, under which it is counted with the other rare ones
_ROUNDING = 1e-6  # of a standard deviation: the most that a constant's sums can show
_MOST_NAMED = 5  # findings that are spelt out, which keeps the note to a few lines


def drift_sums(result: Result, data: Dataset) -> tuple[Floats, ...]:
    """Return for each column its rows and gaps, and then a number's moments or the rows of each level.

    If the fit left out the rows with a gap, those count only as gaps.
    """
    inputs, sums = result.encoding.inputs, []
    absent = {name: data.columns[name].absent for name in inputs}
    dropped = [absent[name] for name in result.facts.gaps or () if name in absent and absent[name].any()]
    for name, known in inputs.items():
        values, gaps = data.columns[name].values, np.count_nonzero(absent[name])
        values = values[~np.any([absent[name], *dropped], axis=0)] if gaps or dropped else values
        sums.append(np.append(np.array([data.rows, gaps], np.float64), _summary(known, values)))
    return tuple(sums)


def _summary(known: Number | Category, values: Array) -> Array:
    if isinstance(known, Category):
        return np.bincount(known.places(values), minlength=len(known.levels) + 1)[:-1]
    deviations = (values - known.mean) / (_spread(known) or 1.0)
    squares = np.square(deviations)
    return np.array([len(values), deviations.sum(), squares.sum(), squares @ squares])


def drift_table(result: Result, sums: Sequence[Floats]) -> tuple[Drift, ...]:
    """Return each figure that can be compared, for each column that the model reads."""
    columns = zip(result.encoding.inputs.items(), sums, strict=True)
    return tuple(row for (name, known), own in columns if own[0] for row in _of_column(result, name, known, own))


def drift_notes(table: Sequence[Drift]) -> list[Note]:
    found = [row for row in table if row.drifted]
    findings = list(map(_finding, found[:_MOST_NAMED]))
    if others := dict.fromkeys(row.column for row in found[_MOST_NAMED:]):
        findings.append(f"{listed(others)} changed too")
    columns, said = tuple(dict.fromkeys(row.column for row in found)), "; ".join(findings)
    return [Note("drift", columns, f"These rows are unlike those of the fit: {said}.")] * bool(found)


def _finding(row: Drift) -> str:
    if row.measure in ("mean", "sd"):
        verb = "averages" if row.measure == "mean" else "has a standard deviation of"
        return f"{row.column} {verb} {number(row.new)}, against {number(row.training)}"
    level = "at one of its levels" if row.level is None else quoted(row.level)
    return (
        f"{row.column} is {level if row.measure == 'share' else 'missing'} in {row.new:.0%}, against {row.training:.0%}"
    )


def _of_column(result: Result, name: str, known: Number | Category, sums: Floats) -> Iterator[Drift]:
    facts, (rows, gaps) = result.facts, sums[:2].tolist()
    trained = facts.rows.used
    before = (facts.gaps or {}).get(name, known.missing / trained)
    pooled = (gaps + before * trained) / (rows + trained)
    least = max(_GAPS, _CLEAR * sqrt(pooled * (1 - pooled) * (1 / rows + 1 / trained)))
    yield Drift(name, "missing", before, gaps / rows, rows >= FEWEST_ROWS and abs(gaps / rows - before) > least)
    # The model's means and shares are by weight, and new rows need have none. Later dates are to be expected.
    if facts.weighted or result.target.trials or known.type.kind == "date":
        return
    if isinstance(known, Category):
        yield from _of_levels(name, known, sums[2:], name in result.encoding.private)
    elif sums[2] and (sd := _spread(known)):
        yield from _of_number(name, known, sd, sums[2:], trained)


def _of_number(name: str, known: Number, sd: float, sums: Floats, trained: int) -> Iterator[Drift]:
    """The `sums` are of the powers 0, 1, 2 and 4 of the deviations from the training mean, in units of `sd`."""
    count, (shift, square, fourth) = sums[0], sums[1:] / sums[0]
    variance = 0.0 if square - shift**2 < _ROUNDING**2 * max(square, 1) else square - shift**2
    mean, enough = float(known.mean + sd * shift), count >= FEWEST_ROWS
    least = max(sqrt(_INDEX), _CLEAR * sqrt(max(variance, 1) / count + 1 / trained))
    yield Drift(name, "mean", known.mean, mean, bool(enough and abs(shift) > least))
    if known.sd is None or known.flag:
        return
    rows = 1 / (1 / count + 1 / trained)
    if variance > 1:
        # The error of a variance's logarithm follows from the kurtosis, which is taken as no less than the normal's.
        clear = np.log(variance) > _CLEAR * np.sqrt((max(fourth / square**2, 3) - 1) / rows)
    else:
        clear = _is_narrower(known, sd, mean, variance, rows)
    large = variance**2 + 1 > 2 * variance * (1 + _INDEX)  # The index of two normal variances is (v + 1/v)/2 − 1.
    yield Drift(name, "sd", sd, sd * sqrt(variance), bool(enough and clear and large))


def _is_narrower(known: Number, sd: float, mean: float, variance: float, rows: float) -> bool:
    """Say whether chance cannot explain a variance of this share of the training rows'.

    New rows may just lack the rare large values, and cannot show their kurtosis. So this is Hoeffding's bound, from
    the training range. A constant needs none, unless it is at 0 or an end of the range, where most rows may have been.
    """
    low, high = (known.low, known.high) if known.low is not None and known.high is not None else (-np.inf, np.inf)
    if not variance and min(abs(mean - lump) for lump in (0, low, high)) > _ROUNDING * sd:
        return True
    usual = (sd / max(high - known.mean, known.mean - low, sd)) ** 2
    divergence = rel_entr(variance * usual, usual) + rel_entr(1 - variance * usual, 1 - usual)
    return bool(np.exp(-rows * divergence) < _CHANCE)


def _spread(known: Number) -> float | None:
    """Half the range stands in for the standard deviation of an old model, and is never less."""
    return known.sd if known.sd is not None or known.low is None or known.high is None else (known.high - known.low) / 2


def _of_levels(name: str, known: Category, counts: Floats, private: bool) -> Iterator[Drift]:
    """Pearson's test of the two sets of counts. Less what chance gives, it estimates the stability index."""
    table = np.array([known.counts, counts])[:, : len(counts) - bool(known.missing)]
    sizes = table.sum(axis=1)
    if not sizes.all():
        return
    common = table.sum(axis=0) * sizes.min() / sizes.sum() >= _FEWEST_EXPECTED
    merged = np.column_stack([table[:, common], table[:, ~common].sum(axis=1)])
    merged = merged[:, merged.any(axis=0)]
    expected = np.outer(sizes, merged.sum(axis=0)) / sizes.sum()
    statistic, df = float(np.sum((merged - expected) ** 2 / expected)), merged.shape[1] - 1
    large = sizes[1] >= FEWEST_ROWS and df and (statistic - df) * (1 / sizes).sum() > _INDEX
    shares = table / sizes[:, None]
    at = int(np.abs(shares[1] - shares[0]).argmax())
    (before, now), drifted = shares[:, at].tolist(), bool(large and chdtrc(df, statistic) < _CHANCE)
    yield Drift(name, "share", before, now, drifted, None if private else known.levels[at])
