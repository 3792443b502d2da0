"""Whether new rows are unlike those that a model was fitted to: in a column's mean, its gaps or its levels."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import chdtrc

from surefit.arrays import Array, Floats
from surefit.model.result import Result
from surefit.notes import Note, listed, number
from surefit.tables.words import quoted
from surefit.terms.dataset import Dataset
from surefit.terms.inputs import Category, Number

FEWEST_ROWS = 30  # With fewer, the normal and χ² approximations of the tests are too rough.
# A change must be too clear for chance, however many columns there are, and large enough to matter. The customary
# alarm of a population stability index of 0.1 is a shift of a third of a standard deviation.
_CLEAR, _CHANCE = 4.0, 6e-5  # standard errors, and their p-value
_INDEX, _GAPS = 0.1, 0.05  # that index, and a change in the share of rows with a gap
_FEWEST_EXPECTED = 5  # rows of a level, under which it is counted with the other rare ones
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
    deviations = values - known.mean
    return np.array([len(values), deviations.sum(), deviations @ deviations])


def drift_notes(result: Result, sums: Sequence[Floats]) -> list[Note]:
    found = [
        (name, finding)
        for (name, known), own in zip(result.encoding.inputs.items(), sums, strict=True)
        if own[0] >= FEWEST_ROWS
        for finding in _findings(result, name, known, own)
    ]
    columns = tuple(dict.fromkeys(name for name, _ in found))
    findings = [finding for _, finding in found[:_MOST_NAMED]]
    if others := dict.fromkeys(name for name, _ in found[_MOST_NAMED:]):
        findings.append(f"{listed(others)} changed too")
    said = "; ".join(findings)
    return [Note("drift", columns, f"These rows are unlike those of the fit: {said}.")] * bool(found)


def _findings(result: Result, name: str, known: Number | Category, sums: Floats) -> Iterator[str]:
    facts, (rows, gaps) = result.facts, sums[:2]
    trained = facts.rows.used
    before = (facts.gaps or {}).get(name, known.missing / trained)
    pooled = (gaps + before * trained) / (rows + trained)
    if abs(gaps / rows - before) > max(_GAPS, _CLEAR * np.sqrt(pooled * (1 - pooled) * (1 / rows + 1 / trained))):
        yield f"{name} is missing in {gaps / rows:.0%}, against {before:.0%}"
    # The model's means and shares are by weight, and new rows need have none. Later dates are to be expected.
    if facts.weighted or result.target.trials or known.type.kind == "date":
        return
    if isinstance(known, Category):
        yield from _of_levels(name, known, sums[2:], name in result.encoding.private)
    elif (count := sums[2]) >= FEWEST_ROWS and (sd := _spread(known)):
        shift = sums[3] / count
        error = np.sqrt(max(sums[4] / count - shift**2, sd**2) / count + sd**2 / trained)
        if abs(shift) > max(np.sqrt(_INDEX) * sd, _CLEAR * error):
            yield f"{name} averages {number(known.mean + shift)}, against {number(known.mean)}"


def _spread(known: Number) -> float | None:
    """Half the range stands in for the standard deviation of an old model, and is never less."""
    return known.sd if known.sd is not None or known.low is None or known.high is None else (known.high - known.low) / 2


def _of_levels(name: str, known: Category, counts: Floats, private: bool) -> Iterator[str]:
    """Pearson's test of the two sets of counts. Less what chance gives, it estimates the stability index."""
    table = np.array([known.counts, counts])[:, : len(counts) - bool(known.missing)]
    sizes = table.sum(axis=1)
    if sizes[1] < FEWEST_ROWS:
        return
    common = table.sum(axis=0) * sizes.min() / sizes.sum() >= _FEWEST_EXPECTED
    merged = np.column_stack([table[:, common], table[:, ~common].sum(axis=1)])
    merged = merged[:, merged.any(axis=0)]
    expected = np.outer(sizes, merged.sum(axis=0)) / sizes.sum()
    statistic, df = float(np.sum((merged - expected) ** 2 / expected)), merged.shape[1] - 1
    if df and (statistic - df) * (1 / sizes).sum() > _INDEX and chdtrc(df, statistic) < _CHANCE:
        before, now = table / sizes[:, None]
        at = int(np.abs(now - before).argmax())
        level = "at one of its levels" if private else quoted(known.levels[at])
        yield f"{name} is {level} in {now[at]:.0%}, against {before[at]:.0%}"
