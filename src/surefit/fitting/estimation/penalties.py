"""Choosing a penalty by the out-of-sample loss, on a scale that has no edge."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil, inf, log10

import numpy as np

from surefit import progress
from surefit.core.arrays import Floats, Mask, spread
from surefit.core.block import Block
from surefit.core.families import Linear
from surefit.core.matrix import Matrix
from surefit.fitting.estimation.estimate import Estimate, candidates, estimate
from surefit.fitting.estimation.folds import SEARCH_FOLDS
from surefit.fitting.estimation.problem import Problem
from surefit.solvers.choice import shuns_hessian
from surefit.stats.ridge_path import RidgePath
from surefit.stats.wide_ridge import WideRidge

_RUNGS_BELOW = 4  # of a sweep's ladder, which has two to a factor of ten

# A few rows that a wide margin separates favour ever weaker penalties, and new rows then meet false certainty. So each
# squared factor of ten below 1, on standardised terms, counts as this much log loss: nothing beside that of many rows.
_DOUBT = 0.5
_HELD_OUT_ROWS = 1500  # past these, more folds barely change the choice
_WIDE_CELLS = 10_000_000  # up to so many, the rows are held densely and their products take under a second
Fitter = Callable[[Problem, float, Estimate | None], Estimate]


@dataclass(frozen=True)
class _Trial:
    loss: float
    freedom: float  # the share of the coefficients that the penalty leaves free; NaN if it is not known
    sound: bool
    pinned: int = 0  # rows whose leverage rounds to 1 under a ridge, so that their error is lost


class _Search:
    """The out-of-sample loss at 10^exponent. Each fit starts from the nearest one so far."""

    def __init__(
        self, problems: Sequence[Problem], fit: Fitter, by_folds: bool, quick: bool, weak: float = -inf
    ) -> None:
        """Leave-one-out serves if it is `quick`, and unless the search must go `by_folds`.

        An exponent below `weak` needs evidence.
        """
        self.fit, self.quick, self.weak = fit, quick, weak
        enough = min(ceil(SEARCH_FOLDS * _HELD_OUT_ROWS / problems[0].survey.design.shape.rows), SEARCH_FOLDS)
        folds = SEARCH_FOLDS if by_folds or problems[0].grouped else 0 if quick else enough
        self.held = [(problem, fold) for problem in problems for fold in range(folds)]
        self.problems = [_without_held_out(*each) for each in self.held] or problems
        self.trials: dict[float, _Trial] = {}
        self.parts: dict[float, list[Estimate]] = {}

    def __call__(self, exponent: float) -> float:
        if exponent not in self.trials:
            nearest = min(self.parts, key=lambda other: abs(other - exponent), default=None)
            starts = [None] * len(self.problems) if nearest is None else self.parts[nearest]
            parts = [self.fit(each, 10**exponent, near) for each, near in zip(self.problems, starts, strict=True)]
            found = list(map(_held_out, parts, self.held) if self.held else map(_leave_one_out, parts))
            freedom = float(np.mean([trial.freedom for trial in found]))
            pinned = sum(trial.pinned for trial in found)
            sound = all(trial.sound for trial in found) and all(pinned <= t.pinned for t in self.trials.values())
            unit = self.problems[0].survey.moments.weight / self.problems[0].rows
            doubt = _DOUBT * unit * max(self.weak - exponent, 0) ** 2
            self.trials[exponent] = _Trial(sum(trial.loss for trial in found) + doubt, freedom, sound, pinned)
            # Only θ is needed again, so the factors are let go.
            self.parts[exponent] = [replace(part, objective=replace(part.objective)) for part in parts]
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
            rises = rises + 1 if trial.loss > max(earlier.loss, 1.002 * least) else 0
            # While many directions are still held back, freeing one of them may yet bring the loss down.
            hopeless = rises >= patience and (reach == inf or not trial.freedom < 0.9 or trial.loss > 3 * least)
            level = abs(trial.loss - earlier.loss) <= 1e-6 * trial.loss and not trial.freedom - earlier.freedom > 1e-4
            if exponent < reach and (hopeless or (level and index > 8)):
                break

    @property
    def best(self) -> float:
        return min(self.trials, key=lambda exponent: (self.trials[exponent].loss, -exponent))

    def refine(self, step: float, rounds: int) -> float:
        """Close in on the best exponent by parabolas through it and its neighbours."""
        for _ in range(rounds):
            best = self.best
            below = max((each for each in self.trials if each < best), default=None)
            above = min((each for each in self.trials if each > best), default=None)
            if below is None or above is None or above - below < step / 50:
                break
            left, right = best - below, above - best
            fall, rise = self(below) - self(best), self(above) - self(best)
            move = (right**2 * fall - left**2 * rise) / (2 * (right * fall + left * rise) or inf)
            if not abs(move) >= 0.1 * min(left, right) or max(left, right) > 5 * min(left, right):
                move = 0.38 * (right if right > left else -left)
            self(best + move)
            if not self.trials[best + move].sound:
                self.trials[best + move] = replace(self.trials[best + move], loss=inf)
        return float(10**self.best)


class _WideSearch(_Search):
    """For least squares with far more terms than rows, which needs no fit at all."""

    def __init__(self, problem: Problem, active: Mask) -> None:
        self.quick, self.trials = True, {}
        self.ridge = WideRidge(problem.objective(problem.by_term(1.0), active, precise=False), problem.counted)

    def __call__(self, exponent: float) -> float:
        if exponent not in self.trials:
            loss, freedom, pinned = self.ridge.leave_one_out(10**exponent)
            self.trials[exponent] = _Trial(loss, freedom, not pinned)
        return self.trials[exponent].loss


@progress.step("choosing l2")
def choose_l2(problems: Sequence[Problem], l1: float, allowed: Mask | None = None) -> float:
    """The ridge penalty of least out-of-sample loss, for the `allowed` terms."""

    def fit(problem: Problem, l2: float, near: Estimate | None) -> Estimate:
        return estimate(problem, problem.by_term(l2), l1, final=False, allowed=allowed, near=near)

    first, moments = problems[0], problems[0].survey.moments
    # The penalty at which each term alone would be shrunk by about half.
    squares = moments.variance + (0 if first.layout.intercept else moments.mean**2)
    halving = (moments.weight * squares / first.scales**2)[1:]
    halving = halving[halving > 0]
    if not len(halving):
        return 1.0
    bottom = log10(halving.min())
    top, shape = float(np.ceil(log10(halving.max()))), first.survey.design.shape
    plain = first.has_hessian and first.family.basis.shape == (1, 1) and not (l1 or first.grouped)
    if plain and shape.large and shape.rows > 20 * shape.terms:
        return _by_sweeps(problems, fit, bottom + log10(shape.terms / shape.rows), top + 2)
    if first.totals is None and not (l1 or first.grouped) and 2 * shape.rows < shape.terms <= _WIDE_CELLS / shape.rows:
        search: _Search = _WideSearch(first, candidates(first, first.by_term(1.0), allowed).active)
    else:
        everything = first.objective(first.by_term(1.0), np.ones(first.layout.terms, bool), precise=False)
        weak = -inf if first.totals is None else bottom - log10(first.rows)
        search = _Search(problems, fit, False, first.has_leverages and not shuns_hessian(everything), weak)
    search.descend(top, 1.0, 3 if search.quick else 1, int(top - bottom) + 16, bottom if search.quick else inf)
    while search.best == max(search.trials) and search.best < log10(halving.sum()) + 4:
        search(search.best + 1)
    return search.refine(1.0, 6 if search.quick else 2)


def _by_sweeps(problems: Sequence[Problem], fit: Fitter, guess: float, top: float) -> float:
    """For many rows: each fit gives the loss at a whole ladder of penalties, until the best is near its own."""
    parts: list[Estimate | None] = [None] * len(problems)
    for _ in range(8):
        fitted = [fit(problem, 10**guess, near) for problem, near in zip(problems, parts, strict=True)]
        parts = list(fitted)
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
        if isinstance(problems[0].family, Linear) or losses[_RUNGS_BELOW] - losses[best] < 1e-3 * losses[best]:
            break
    return float(10**guess)


@progress.step("choosing l1")
def choose_l1(problems: Sequence[Problem], l2: Floats) -> float:
    # With its zeros held, a lasso's leave-one-out loss is too hopeful once the terms in use approach the rows.
    shape = problems[0].survey.design.shape
    by_folds = 4 * shape.terms > shape.rows and (problems[0].has_hessian or shape.rows < 5000)
    search = _Search(
        problems,
        lambda each, l1, near: estimate(each, l2, l1, final=False, near=near),
        by_folds,
        problems[0].has_leverages,
    )
    largest = max(map(_emptying_l1, problems))
    if not largest:
        return 1.0
    # The loss jumps whenever a term enters, so a fine ladder does better than interpolation.
    search.descend(log10(largest * 1.0001), 0.1 if search.quick else 0.25, 5 if search.quick else 2, 60)
    return float(10**search.best)


def _emptying_l1(problem: Problem) -> float:
    """The least l1 at which every coefficient is zero."""
    active = ~problem.survey.constant
    active[0] = problem.layout.intercept
    objective = problem.objective(np.zeros(len(active)), active, precise=False)
    slopes = objective.evaluate(problem.start(objective)).gradient / objective.each(problem.scales)
    return float(np.abs(slopes[objective.outputs * objective.has_intercept :]).max(initial=0))


def _leave_one_out(part: Estimate) -> _Trial:
    loss, unsound = part.leave_one_out()
    # A few rows of high leverage, such as a level's only one, barely move the total.
    sound = unsound <= 0.01 * part.objective.design.shape.rows + 1
    pinned = unsound if isinstance(part.objective.family, Linear) and not part.l1 else 0
    return _Trial(loss, part.influence.freedom / max(part.influence.root.shape[1], 1), sound, pinned)


def _is_held_out(block: Block, fold: int, grouped: bool) -> Mask:
    if grouped and block.groups is not None:
        return block.groups % SEARCH_FOLDS == fold
    return spread(np.arange(block.start, block.start + block.rows), SEARCH_FOLDS) == fold


def _without_held_out(problem: Problem, fold: int) -> Problem:
    """The held-out rows weigh next to nothing, and the others make up for them."""

    grouped = problem.grouped

    def reweigh(block: Block) -> Block:
        weights = np.where(_is_held_out(block, fold, grouped), 1e-12, SEARCH_FOLDS / (SEARCH_FOLDS - 1))
        return replace(block, weights=weights if block.weights is None else weights * block.weights)

    rows = problem.survey.design.rows
    rows = replace(rows, blocks=rows.blocks.map(reweigh))
    without = Problem(rows, problem.layout, problem.family, problem.options, problem.counted, grouped)
    without.rough = True
    return without


def _held_out(part: Estimate, held: tuple[Problem, int]) -> _Trial:
    (whole, fold), coefficients = held, part.objective.coefficients(part.solution.theta)
    family, grouped = whole.family, whole.grouped

    def summarise(matrix: Matrix) -> float:
        losses = family.losses(matrix.scores(coefficients), matrix.block.target)[0]
        return float(matrix.weighted(losses) @ _is_held_out(matrix.block, fold, grouped))

    return _Trial(whole.survey.design.reduce(summarise), np.nan, part.solution.converged)
