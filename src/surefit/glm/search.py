"""Choosing one penalty: a ridge by marginal likelihood where that applies, and otherwise by cross-validation.

Cross-validation finds the least out-of-sample loss along a path, on a scale that has no edge.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, inf, log10

import numpy as np

from surefit import progress
from surefit.arrays import Floats, Mask
from surefit.core.objective import Objective
from surefit.glm.fit import Control, fit_glm
from surefit.glm.folds import SEARCH_FOLDS
from surefit.glm.judges import Judge, Trial, by_count_of_terms, by_fits
from surefit.glm.marginal import MOST_SIZE, Blocks, Penalties, estimate_penalties
from surefit.glm.problem import Penalty, Problem
from surefit.glm.row_space import RowSpace

_RIDGE_SHARES = (1.0, 0.25, 0.04, 0.001)  # from all but a ridge to all but a lasso

# A few rows that a wide margin separates, or a level with no counts, favour ever weaker penalties, and new rows then
# meet false certainty. So each squared factor of ten below 1, on standardised terms, counts as this much log loss:
# nothing beside that of many rows.
_DOUBT = 0.5
# The scale of a prior on the spread of standardised log odds or log rates. Classes that a few rows separate favour ever
# weaker penalties, and new rows then meet false certainty. Held-out loss is level from 2.5 to 5.
_SPREAD = 4.0
_HELD_OUT_ROWS = 1500  # past these, more folds barely change the choice
_MANY_ROWS = 5000  # With fewer, leaving each one out takes no time worth saving.
_MOST_LEVELS = 300  # Each row's leverages take a product with a square of this side, where its fit takes a few sums.
_ROWS_A_TERM = 100  # A flag of so many rows is seldom separated, and none of them has a leverage over 1%.
_TALL = 20  # rows a term, from which only the sum of the leverages matters
_RISE = 1.002  # times the least loss, which is no longer noise
_QUICK_SIZE = 300  # coefficients. Outside least squares, folds take a fraction of the time of the Hessians of more.
_SETTLED = 0.01  # A smaller gain in the log marginal likelihood moves no held-out loss.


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
            unit = 2 * trial.loss / self.weight if self.weight and 0 < trial.loss < inf else 1.0
            loss = trial.loss + unit * self.doubt * max(self.weak + log10(unit) - exponent, 0) ** 2
            self.trials[exponent] = replace(trial, loss=loss)
        return self.trials[exponent].loss

    def descend(self, top: float, step: float, patience: int, most: int) -> None:
        """Lower the penalty until it no longer matters, or the loss has kept rising."""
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
            level = abs(trial.loss - earlier.loss) <= 1e-6 * trial.loss and not trial.df - earlier.df > 1e-4
            if rises >= patience or (level and index > 8):
                break

    @property
    def best(self) -> float:
        return min(self.trials, key=lambda exponent: (self.trials[exponent].loss, -exponent))

    def refine(self) -> float:
        """Return the penalty at the lowest point of the parabola through the best exponent and its two neighbours."""
        best = self.best
        fall, rise = (self.trials[at].loss - self(best) if at in self.trials else inf for at in (best - 1, best + 1))
        return float(10 ** (best + (fall - rise) / (2 * (fall + rise)) if 0 < fall + rise < inf else best))


@progress.step("choosing l2")
def choose_l2(
    problems: Sequence[Problem], l1: float, allowed: Mask | None, grouped: bool
) -> tuple[float, Sequence[Floats | None]]:
    """Return the l2 for the `allowed` terms, and any start for each problem's fit under it.

    The marginal likelihood needs a Hessian, independent rows and no lasso, and takes the coefficients to be alike in
    size, which they are not in their own units. Clusters are held out whole if `grouped`.
    """
    first, family, moments, cold = problems[0], problems[0].family, problems[0].moments, [None] * len(problems)
    # The penalty at which each term alone would be shrunk by about half.
    squares = moments.variance + (0 if first.layout.intercept else moments.mean**2)
    curvature = 1 if family.class_count else _under_unit_ridge(first).typical_curvature
    halving = (moments.weight * squares / first.scales**2)[1:] * curvature
    if not len(halving := halving[halving > 0]):
        return 1.0, cold
    spaces = [RowSpace.of(problem) for problem in problems if not l1 and allowed is None]
    narrow = [space.problem for space in spaces if space] or problems
    terms, most = narrow[0].layout.terms, MOST_SIZE if family.quadratic else _QUICK_SIZE
    if not (l1 or grouped) and first.scale != "none" and terms * family.slopes <= most:
        found = [_by_marginal_likelihood(problem, allowed) for problem in narrow]
        l2 = float(np.exp(np.mean([np.log(each.l2[1]) for each in found])))
        return l2, [each.start for each in found] if narrow is problems else cold
    bottom, top = log10(halving.min()), float(np.ceil(log10(halving.max())))
    folds = SEARCH_FOLDS if grouped else _enough_folds(first)
    weak = bottom - log10(first.rows * curvature * first.summary.trials) if family.separable else -inf
    frequency, has_units = moments.weight / first.summary.trials, family.dispersion in ("estimated", "unknown")
    judge = by_fits(narrow, lambda l2: Penalty(l2, l1), allowed, folds, grouped)
    search = _Search(judge, weak, _DOUBT * frequency / first.rows, moments.weight * has_units)
    # Among classes a row's curvature is at most a quarter, so the first penalty that matters is weaker.
    top -= 2 if family.class_count else 0
    # Terms in their own units come in one after another, and the loss may rise between them.
    search.descend(top, 1.0, 1 + (int(top - bottom) if first.scale == "none" else 0), int(top - bottom) + 18)
    while search.best == max(search.trials) and search.best < log10(halving.sum()) + 4:
        search(search.best + 1)
    return search.refine(), cold


def _by_marginal_likelihood(problem: Problem, allowed: Mask | None) -> Penalties:
    """Many rows need little penalty, so a fit under a slight one spares the search most of its Hessians."""
    terms, family, start = problem.layout.terms, problem.family, None
    if _is_tall(problem) and not family.quadratic:
        slight = Penalty(problem.moments.weight / problem.rows)
        start = fit_glm(problem, slight, control=Control("rough", allowed=allowed)).start
    one = Blocks(np.minimum(np.arange(terms), 1) - 1, spread=_SPREAD if family.separable else inf)
    return estimate_penalties(problem, one, np.zeros(terms), _SETTLED, start, allowed)


def _under_unit_ridge(problem: Problem) -> Objective:
    terms = problem.layout.terms
    return problem.objective(Penalty(1.0).ridge(terms), np.ones(terms, bool), precise=False)


def _is_tall(problem: Problem) -> bool:
    shape = problem.design.shape
    return shape.rows >= _MANY_ROWS and shape.rows > _TALL * shape.terms * problem.family.slopes


def _has_costly_levels(problem: Problem) -> bool:
    """Say whether sparse terms are so many that their leverages take far longer than the fit."""
    return not problem.has_hessian or problem.design.shape.sparse > _MOST_LEVELS


def choose_both(problems: Sequence[Problem], grouped: bool) -> tuple[float, float]:
    """Return the l1 and l2 of an elastic net. Its ridge is at most the one that is best alone."""
    alone = choose_l2(problems, 0.0, None, grouped)[0]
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
