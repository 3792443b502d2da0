"""Choosing a penalty by cross-validation: the least out-of-sample loss along a path, on a scale that has no edge."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, inf, log10

import numpy as np

from surefit import progress
from surefit.arrays import Floats, Mask
from surefit.core.objective import Objective
from surefit.glm.aliasing import candidates
from surefit.glm.fit import Control
from surefit.glm.folds import SEARCH_FOLDS
from surefit.glm.judges import Judge, Trial, by_count_of_terms, by_fits, by_spectrum
from surefit.glm.path import Path
from surefit.glm.problem import Penalty, Problem
from surefit.glm.ridge_path import RidgePath
from surefit.glm.row_space import RowSpace
from surefit.glm.spectral_ridge import SpectralRidge
from surefit.solvers.prices import shuns_hessian

_RIDGE_SHARES = (1.0, 0.25, 0.04, 0.001)  # from all but a ridge to all but a lasso
_RUNGS_BELOW = 4  # of a sweep's ladder, which has two to a factor of ten

# A few rows that a wide margin separates, or a level with no counts, favour ever weaker penalties, and new rows then
# meet false certainty. So each squared factor of ten below 1, on standardised terms, counts as this much log loss:
# nothing beside that of many rows.
_DOUBT = 0.5
_HELD_OUT_ROWS = 1500  # past these, more folds barely change the choice
_WIDE_CELLS = 10_000_000  # up to so many, the rows are held densely and their products take under a second
_MANY_TERMS = 100  # With fewer, a fit at each penalty is as quick, and copes with terms that are all but collinear.
_MANY_ROWS = 5000  # With fewer, leaving each one out takes no time worth saving.
_MOST_LEVELS = 300  # Each row's leverages take a product with a square of this side, where its fit takes a few sums.
_ROWS_A_TERM = 100  # A flag of so many rows is seldom separated, and none of them has a leverage over 1%.
_TALL = 20  # rows a term, from which one fit's quadratic model holds over a wide range of penalties
_RISE, _RUINOUS = 1.002, 3.0  # times the least loss: the first is no longer noise, and the second will not come back
_MOSTLY_FREE = 0.9  # Until this share of the coefficients is free, freeing one more may yet bring the loss down.
# Shares of the loss. A gain of the first shows in no figure. One of the second is within the error of leaving a row out
# by a Newton step, and one of the third is lost in the luck of the folds.
_SLIGHT, _SLIGHT_BY_STEPS, _SLIGHT_IN_FOLDS = 2e-6, 5e-4, 0.01
_SMOOTH = 0.5  # Between neighbours that differ by more than this share, the loss is no parabola.
_TRUSTED = 250  # A parabola's promise is believed down to this small a part of its rise to the neighbours.
_GOLDEN = 0.38  # the section of an interval to try, where a parabola through its ends cannot be trusted


def _enough_folds(problem: Problem) -> int:
    return min(ceil(SEARCH_FOLDS * _HELD_OUT_ROWS / problem.design.shape.rows), SEARCH_FOLDS)


class _Search:
    """The out-of-sample loss at 10^exponent, for the exponents tried so far."""

    def __init__(self, judge: Judge, weak: float = -inf, doubt: float = 0.0, weight: float = 0.0) -> None:
        """An exponent below `weak` needs evidence: each squared step below it counts as a loss of `doubt`.

        Both are for a dispersion of 1. If the loss has units, they are scaled by the mean deviance over this `weight`.
        """
        self.judge, self.weak, self.doubt, self.weight = judge, weak, doubt, weight
        self.trials: dict[float, Trial] = {}

    def __call__(self, exponent: float) -> float:
        if exponent not in self.trials:
            trial = self.judge(exponent)
            sound = trial.sound and all(trial.pinned <= other.pinned for other in self.trials.values())
            unit = 2 * trial.loss / self.weight if self.weight and 0 < trial.loss < inf else 1.0
            loss = trial.loss + unit * self.doubt * max(self.weak + log10(unit) - exponent, 0) ** 2
            self.trials[exponent] = replace(trial, loss=loss, sound=sound)
        return self.trials[exponent].loss

    def descend(self, top: float, step: float, patience: int, most: int, reach: float = inf) -> None:
        """Lower the penalty until it no longer matters, or the loss has kept rising; but at least to `reach`."""
        rises = 0
        for index in range(most):
            exponent = top - index * step
            self(exponent)
            trial, earlier = self.trials[exponent], self.trials.get(top - (index - 1) * step)
            if earlier is None:
                continue
            if not trial.sound:
                self.trials[exponent] = replace(trial, loss=inf)
                break
            least = min(each.loss for each in self.trials.values())
            rises = rises + 1 if trial.loss > max(earlier.loss, _RISE * least) else 0
            hopeless = rises >= patience and (
                reach == inf or not trial.df < _MOSTLY_FREE or trial.loss > _RUINOUS * least
            )
            level = abs(trial.loss - earlier.loss) <= 1e-6 * trial.loss and not trial.df - earlier.df > 1e-4
            # Where a weak penalty needs evidence, each further step needs more, so a loss that has risen stays so.
            hopeless |= rises > 0 and exponent < self.weak - 0.99 and not self.weight
            if exponent < reach and (hopeless or (level and index > 8)):
                break

    @property
    def best(self) -> float:
        return min(self.trials, key=lambda exponent: (self.trials[exponent].loss, -exponent))

    def refine(self, step: float, rounds: int, slight: float, fewest: int = 0) -> float:
        """Close in on the best exponent by parabolas through it and its neighbours.

        After the `fewest` rounds, a parabola's lowest point is taken untried if it promises a gain of under
        the share `slight` of the loss.
        """
        for done in range(rounds):
            best = self.best
            below = max((each for each in self.trials if each < best), default=None)
            above = min((each for each in self.trials if each > best), default=None)
            if below is None or above is None or above - below < step / 50:
                break
            left, right = best - below, above - best
            fall, rise = self(below) - self(best), self(above) - self(best)
            move = (right**2 * fall - left**2 * rise) / (2 * (right * fall + left * rise) or inf)
            gain = (fall / left + rise / right) / (left + right) * move**2
            smooth = done >= fewest and max(fall, rise) < min(_SMOOTH, _TRUSTED * slight) * self(best)
            if smooth and gain < slight * self(best):
                return float(10 ** (best + move))
            if not abs(move) >= 0.1 * min(left, right) or max(left, right) > 5 * min(left, right):
                move = _GOLDEN * (right if right > left else -left)
            self(best + move)
            if not self.trials[best + move].sound:
                self.trials[best + move] = replace(self.trials[best + move], loss=inf)
        return float(10**self.best)


@progress.step("choosing l2")
def choose_l2(problems: Sequence[Problem], l1: float, allowed: Mask | None, grouped: bool) -> float:
    """Return the l2 of least out-of-sample loss for the `allowed` terms, holding out clusters if `grouped`."""
    first, family, moments = problems[0], problems[0].family, problems[0].moments
    # The penalty at which each term alone would be shrunk by about half.
    squares = moments.variance + (0 if first.layout.intercept else moments.mean**2)
    curvature = 1 if family.class_count else _under_unit_ridge(first).typical_curvature
    halving = (moments.weight * squares / first.scales**2)[1:] * curvature
    if not len(halving := halving[halving > 0]):
        return 1.0
    bottom, top, shape = log10(halving.min()), float(np.ceil(log10(halving.max()))), first.design.shape
    if not (l1 or grouped) and len(family.basis) == 1 and _is_tall(first) and not _has_costly_levels(first):
        return _by_sweeps(problems, allowed, bottom + log10(shape.terms / shape.rows), top + 2)
    judge, quick = _judge_of_l2(problems, l1, allowed, grouped)
    weak = bottom - log10(first.rows * curvature * first.summary.trials) if family.separable else -inf
    frequency, has_units = moments.weight / first.summary.trials, family.dispersion in ("estimated", "unknown")
    search = _Search(judge, weak, _DOUBT * frequency / first.rows, moments.weight * has_units)
    # Among classes a row's curvature is at most a quarter, so the first penalty that matters is weaker.
    top -= 2 if family.class_count else 0
    search.descend(top, 1.0, 3 if quick else 1, int(top - bottom) + 18, bottom if quick else inf)
    while search.best == max(search.trials) and search.best < log10(halving.sum()) + 4:
        search(search.best + 1)
    if not quick:
        return search.refine(1.0, 2, _SLIGHT_IN_FOLDS)
    return search.refine(1.0, 6, _SLIGHT if family.quadratic else _SLIGHT_BY_STEPS, fewest=1)


def _under_unit_ridge(problem: Problem) -> Objective:
    terms = problem.layout.terms
    return problem.objective(Penalty(1.0).ridge(terms), np.ones(terms, bool), precise=False)


def _is_tall(problem: Problem) -> bool:
    shape = problem.design.shape
    return shape.rows >= _MANY_ROWS and shape.rows > _TALL * shape.terms * problem.family.slopes


def _has_costly_levels(problem: Problem) -> bool:
    """Say whether sparse terms are so many that their leverages take far longer than the fit."""
    return not problem.has_hessian or problem.design.shape.sparse > _MOST_LEVELS


def _judge_of_l2(problems: Sequence[Problem], l1: float, allowed: Mask | None, grouped: bool) -> tuple[Judge, bool]:
    """Return the judge, and whether it leaves out single rows, which is both quick and smooth."""
    spaces = [RowSpace.of(problem) for problem in problems if not l1 and allowed is None]
    reduced = [space.problem for space in spaces if space]
    first = (problems := reduced or problems)[0]
    shape, unit_ridge = first.design.shape, Penalty(1.0).ridge(first.layout.terms)
    held = reduced or (min(_MANY_TERMS, 2 * shape.rows) < shape.terms <= _WIDE_CELLS / shape.rows)
    costly = shape.rows >= _MANY_ROWS and _has_costly_levels(first)
    if held and not costly and first.family.quadratic and not (l1 or grouped):
        active = candidates(first, unit_ridge, allowed).active
        return by_spectrum(SpectralRidge(first.objective(unit_ridge, active, False), first.counted)), True
    # With many rows, a fifth of them judge as well as all do, and in far less time where leverages are dear.
    ample = costly or (shape.rows >= _MANY_ROWS and len(first.family.basis) > 1)
    quick = first.has_leverages and not ample and not shuns_hessian(_under_unit_ridge(first))
    folds = SEARCH_FOLDS if grouped else 0 if quick else _enough_folds(first)
    return by_fits(problems, lambda l2: Penalty(l2, l1), allowed, folds, grouped), quick


def _by_sweeps(problems: Sequence[Problem], allowed: Mask | None, guess: float, top: float) -> float:
    """For many rows: each fit gives the loss at a whole ladder of penalties, until the best is near its own."""
    fitting = [Path(problem, control=Control("trial", allowed=allowed)) for problem in problems]
    for _ in range(8):
        fitted = [path.fit(Penalty(10**guess)) for path in fitting]
        steps = np.arange(-_RUNGS_BELOW, np.clip(2 * (top - guess), 2, 24) + 0.5) / 2
        paths = [RidgePath(part.influence) for part in fitted]
        losses = np.sum([path.losses(10**steps) for path in paths], axis=0)
        best = len(steps) - 1 - int(losses[::-1].argmin())
        if best in (0, len(steps) - 1):
            guess += steps[best]
            if guess >= top - 0.5 or losses[1] - losses[0] < 1e-9 * losses[0] * (best == 0):
                break
            continue
        # Between rungs, the loss is close to a parabola in the shrinkage.
        fine = np.linspace(steps[best - 1], steps[best + 1], 201)
        shrinkage = np.sum([path.shrinkage(10**fine) for path in paths], axis=0)
        parabola = np.polynomial.Polynomial.fit(shrinkage[::100], losses[best - 1 : best + 2], 2)
        guess += fine[parabola(shrinkage).argmin()]
        if problems[0].family.quadratic or losses[_RUNGS_BELOW] - losses[best] < 1e-3 * losses[best]:
            break
    return float(10**guess)


def choose_both(problems: Sequence[Problem], grouped: bool) -> tuple[float, float]:
    """Return the l1 and l2 of an elastic net. Its ridge is at most the one that is best alone."""
    alone = choose_l2(problems, 0.0, None, grouped)
    found = [(*choose_l1(problems, share * alone, grouped), share * alone) for share in _RIDGE_SHARES]
    l1, _, l2 = min(found, key=lambda each: each[1])
    return l1, l2


@progress.step("choosing l1")
def choose_l1(problems: Sequence[Problem], l2: Floats | float, grouped: bool) -> tuple[float, float]:
    """Return the lasso penalty of least out-of-sample loss beside this ridge penalty, and that loss."""
    first, shape, quick = problems[0], problems[0].design.shape, problems[0].has_leverages
    quick &= not (shape.rows >= _MANY_ROWS and _has_costly_levels(first))
    if not (largest := max(map(_emptying_l1, problems))):
        return 1.0, 0.0
    # With its zeros held, a lasso's leave-one-out loss is too hopeful once the terms in use approach the rows.
    crowded = 4 * shape.terms > shape.rows and (first.has_hessian or shape.rows < _MANY_ROWS)
    folds = SEARCH_FOLDS if crowded or grouped else 0 if quick else _enough_folds(first)
    if _is_tall(first) and _has_slight_leverages(first) and not (grouped or np.any(l2)):
        search = _Search(by_count_of_terms(problems))
    else:
        search = _Search(by_fits(problems, lambda l1: Penalty(l2, l1), None, folds, grouped))
    # The loss jumps whenever a term enters, so a fine ladder does better than interpolation.
    search.descend(log10(largest * 1.0001), 0.1 if quick else 0.25, 5 if quick else 2, 60 if quick else 24)
    return float(10**search.best), search(search.best)


def _has_slight_leverages(problem: Problem) -> bool:
    """Say whether no term rests on a few rows. One that did could be separated, which no count of terms would show."""
    moments = problem.moments
    if not problem.family.separable:
        return True
    assert moments.low is not None and moments.high is not None
    extents = np.maximum(moments.high - moments.mean, moments.mean - moments.low)
    return bool((_ROWS_A_TERM * extents**2 <= problem.rows * moments.variance)[~problem.summary.constant].all())


def _emptying_l1(problem: Problem) -> float:
    """Return the least l1 at which every slope is zero."""
    active = ~problem.summary.constant
    active[0] = problem.layout.intercept
    objective = problem.objective(np.zeros(len(active)), active, precise=False)
    slopes = objective.by_term(objective.evaluate(objective.flat(problem.null)).gradient) / problem.scales
    return float(np.abs(slopes[:, 1:]).max(initial=0))
