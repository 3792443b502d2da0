"""Notes on what a fit assumes and its residuals contradict. None of them changes a figure.

Each check finds a fault in at most one sound model of a hundred, and only a fault that is large enough to matter.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, ndtr

from surefit.arrays import Array, Floats, Integers
from surefit.core.matrix import Matrix
from surefit.core.sources.parts import Parts
from surefit.diagnose.sample import CHANCE, Sample
from surefit.families.quantity import LogLinear
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.inference.covariance import FitCovariance
from surefit.fitting.setup.unused import FEWEST_GROUPS
from surefit.model.assessment import Scored
from surefit.notes import Note, counted, listed, number
from surefit.response import Response
from surefit.stats.clusters import cr1
from surefit.stats.groups import Groups
from surefit.tables import Column
from surefit.terms.dataset import Dataset
from surefit.terms.encoding import Chunk

_UNDERSTATED = 1.3  # A variance that is less short leaves a test at 5% under 8.6%.
_EXCESS_ZEROS, _SHARE_OF_ROWS = 1.25, 0.05  # They are far too many at this ratio, if the excess is this share of rows.
_MOST_SCORES = 300  # for the test of proportional odds, which then takes some milliseconds
_LEAST_DEPARTURE = 0.005  # of χ² a row. Odds ratios for one sd then differ between the cuts by about a fifth.
_ROUNDING = 1e-9  # of the largest count: what an exact fit of 0 may be off by


def assumption_notes(sample: Sample, covariance: FitCovariance) -> Iterator[Note]:
    fitted = sample.fitted
    family, name, pearson = fitted.task.family, fitted.task.target.type.name, covariance.pearson
    if pearson and pearson.exact:
        return
    if pearson and pearson.overdispersed and pearson.dispersion > 1 and family.dispersion in ("fixed", "checked"):
        allowed = "do not allow" if covariance.errors.method == "classical" else "allow"
        message = (
            f"{name} varies {number(pearson.dispersion, 3)} times as much as a "
            f"{family.words.distribution} would. The standard errors {allowed} for that. {family.words.overdispersed}"
        )
        yield Note("overdispersion", (name,), message.strip())
    if fitted.task.options.goal != "explain":
        return
    if pearson and isinstance(family, LogLinear) and family.dispersion in ("fixed", "checked"):
        yield from _excess_zeros(fitted, family)
    if family.thresholds:
        yield from _unequal_odds(fitted, sample.rows)
    if fitted.task.options.errors is None and not (fitted.task.options.cluster or fitted.glm.conditional):
        yield from _dependence(fitted, covariance)


def below_zero(fitted: Fit) -> Iterator[Note]:
    """Yield the advice of another family, if least squares predicts less than nothing for what looks like counts."""
    task, name = fitted.task, fitted.task.target.type.name

    def are_counts(target: Array) -> bool:
        return bool(target.min() >= 0 and not (target % 1).any())

    def negatives(block: Scored) -> tuple[int, int]:
        target = block.response.target
        return int(np.count_nonzero(block.eta < -_ROUNDING * target.max())), not are_counts(target)

    if not task.family.quadratic or task.target.transform:
        return
    # The first rows rule out most targets, with no pass over the others.
    if task.features.responses.pick([0]).reduce(lambda each: are_counts(each.target[:100])):
        rows, others = fitted.training_scores().reduce(negatives)
        if rows and not others:
            message = f"The model predicts below 0 for {counted(rows, 'row')}, though {name} is never negative."
            advice = "For counts, use --model poisson; for costs, --model gamma or tweedie."
            yield Note("family", (name,), f"{message} {advice}")


def _excess_zeros(fitted: Fit, family: LogLinear) -> Iterator[Note]:
    """Compare the number of zeros with that which the fitted distribution expects."""

    def sums(eta: Floats, response: Response) -> Floats:
        chance = np.exp(-family.losses(eta, np.zeros(response.rows))[0])  # The loss of a 0 is −log P(0).
        by_row = response.target == 0, chance, chance * (1 - chance), None
        return np.array(list(map(response.total, by_row)))

    seen, expected, variance, rows = fitted.glm.total(sums)
    large = seen > _EXCESS_ZEROS * expected and seen - expected > _SHARE_OF_ROWS * rows
    if large and ndtr((expected - seen) / np.sqrt(variance)) < CHANCE:
        name, other = fitted.task.target.type.name, "--model negbin, or " * (not family.has_own_parameter)
        message = (
            f"{name} is 0 in {seen / rows:.0%} of the rows, and the model expects {expected / rows:.0%}. Its effects "
            f"on the mean may hold, but its chances of each count do not. Try {other}a model of {name} > 0 beside one "
            "of the other rows."
        )
        yield Note("assumption", (name,), message)


def _unequal_odds(fitted: Fit, sample: Dataset) -> Iterator[Note]:
    """Test each effect for slopes that differ from cut to cut, by Rao's score test."""
    part, layout, cuts = fitted.glm, fitted.encoding.layout, fitted.task.family.thresholds
    terms = np.flatnonzero(part.terms.active & ~part.separated.any(axis=0))[1:]
    if not 0 < len(terms) * cuts <= _MOST_SCORES:
        return
    block = Chunk(fitted.encoding, sample, scoring=False).block(fitted.encoding.sparse_width(False), exactly=False)
    matrix = Matrix(block, part.design.units)
    eta, columns = matrix.linear_predictor(part.influence.coefficients), matrix.all_dense()[np.append(0, terms)]
    # The free outputs are the first cut and the gaps between the cuts, so the model gives a gap no slopes.
    scores = (part.family.basis.T @ matrix.weighted(part.family.losses(eta, block.response.target)[1])) @ columns.T
    by_contrast = (matrix.weighted(each) for each in part.family.information(eta))
    information = part.family.combined(np.array([columns * each @ columns.T for each in by_contrast]))
    information = information.transpose(2, 0, 3, 1).reshape(scores.size, -1)
    places = np.arange(scores.size).reshape(scores.shape)

    def statistic(free: Integers) -> float:
        own = scores.ravel()[free]
        return float(own @ np.linalg.lstsq(information[np.ix_(free, free)], own, rcond=None)[0])

    held, found = np.append(places[0], places[1:, 0]), []
    weights = block.response.prior_weights
    # Sampling weights make the scores vary by Kish's design effect more than the information says.
    scale = 1.0 if fitted.task.counted else weights @ weights / weights.sum()
    for slots in layout.wholes:
        added = places[1:, 1:][:, np.isin(terms, slots.terms)].ravel()
        chi2 = (statistic(np.append(held, added)) - statistic(held)) / scale
        if chdtrc(len(added), chi2) < CHANCE / len(layout.wholes) and chi2 > _LEAST_DEPARTURE * weights.sum():
            found.append(slots.effect)
    if found:
        message = (
            f"The odds are not proportional: the effect of {listed(each.name() for each in found)} differs from cut to "
            "cut, so one odds ratio misleads. Try --model logistic, which gives each class effects of its own."
        )
        yield Note("assumption", tuple(dict.fromkeys(column for each in found for column in each.columns)), message)


def _dependence(fitted: Fit, covariance: FitCovariance) -> Iterator[Note]:
    """Name the columns, unused or absorbed, within which the rows go together."""
    task, ratios = fitted.task, dict[str, float]()
    if task.series and not task.series.doubtful:
        return  # The months or years of a series go together for that reason alone.
    if groupings := {name: groups for name, each in task.unused.items() if (groups := _groups_of(each)) is not None}:
        rows = task.features.first(len(next(iter(groupings.values()))))
        scored = Scored.join(list(fitted.scores(replace(task.features, data=Parts.whole(rows)))))  # type: ignore[arg-type]
        residuals = scored.response.weighted(task.family.losses(scored.eta, scored.response.target)[1])
        if task.counted and task.provenance.weighted:
            residuals /= np.sqrt(scored.response.frequencies)
        residuals = np.nan_to_num(residuals - np.nanmean(residuals, axis=1, keepdims=True))
        for name, groups in groupings.items():
            ordered, tried = task.unused[name].type.kind == "number", len(groupings) * len(residuals)
            ratios[name] = max(_design_effect(each, groups, ordered, tried) for each in residuals)
    if fitted.absorbed and (covariance.coefficients.estimable & ~covariance.degenerate).any():
        ratios |= _within_levels(fitted, covariance)
    sizes = {name: len(groups) / (groups.max() + 1) for name, groups in groupings.items()}
    # The ratio is about 1 + (size − 1)·ρ, and the highest intraclass correlation ρ marks the likeliest cause.
    names = [name for name, ratio in ratios.items() if ratio > _UNDERSTATED]
    if names := sorted(names, key=lambda name: (1 - ratios[name]) / (sizes.get(name, np.inf) - 1)):
        dated = names[0] in task.unused and task.unused[names[0]].type.kind == "date" and not task.provenance.cluster
        kept = "".join(f"{each}," for each in task.provenance.cluster_columns[:1])
        option = "--time " if dated else f"--cluster {kept}"
        message = (
            f"The residuals go together within {listed(names, 4)}, which the errors do not allow for, so they may be "
            f"{number(ratios[names[0]] ** 0.5, 2)} times too small. Give {option}{names[0]}."
        )
        yield Note("dependence", tuple(names), message)


def _groups_of(column: Column) -> Integers | None:
    """Return each row's group, in the order of the values, if there are enough groups and rows share them."""
    values, groups = np.unique(column.values, return_inverse=True)
    return groups if FEWEST_GROUPS <= len(values) <= 0.9 * len(groups) else None


def _design_effect(residuals: Floats, groups: Integers, ordered: bool, tried: int) -> float:
    """Return how many times as much the groups' sums vary as independent rows would let them, or 0 if by chance.

    If the groups are `ordered`, a residual that changes smoothly with them shows a measurement that the model lacks,
    and not clusters. So only the differences between neighbours count.
    """
    sums, squares, fourths = (np.bincount(groups, each) for each in (residuals, residuals**2, (residuals**2) ** 2))
    df = squares.sum() ** 2 / np.sum(squares**2 - fourths)  # of the χ² that varies as much as random signs would
    ratio, sizes = sums @ sums / squares.sum(), np.bincount(groups)
    if ordered:
        steps, weights = np.diff(sums / sizes), 1 / (1 / sizes[1:] + 1 / sizes[:-1])
        ratio = min(ratio, np.mean(steps**2 * weights) * len(groups) / squares.sum())
    return float(ratio) if chdtrc(df, df * ratio) < CHANCE / tried else 0.0


def _within_levels(fitted: Fit, covariance: FitCovariance) -> dict[str, float]:
    """Return how many times as large a variance would be if it were clustered by each absorbed category.

    An absorbed effect takes out its levels' means, but not what successive rows of a level have in common.
    """
    assert fitted.absorbed
    influence, clustered_by, found = fitted.glm.determined, fitted.task.provenance.cluster_columns, {}
    measurable = ~covariance.degenerate[covariance.coefficients.estimable]
    slopes, shown = covariance.classical_root[measurable], np.square(covariance.root[measurable])
    for at, (slots, weights) in enumerate(zip(fitted.absorbed.slots, fitted.absorbed.absorption.weights, strict=True)):
        name, *others = slots.effect.columns
        if (count := int(np.count_nonzero(weights))) >= FEWEST_GROUPS and not others and name not in clustered_by:
            clustered = np.square(slopes @ cr1(Groups(influence, len(weights), -1 - at), check=False).root)
            ratio = float((clustered.sum(axis=1) / shown.sum(axis=1)).max())
            found[name] = ratio * (chdtrc(count - 1, count * ratio) < CHANCE / len(slopes))
    return found
