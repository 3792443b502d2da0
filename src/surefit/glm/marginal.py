"""Penalties that are estimated together, by marginal likelihood (REML), with Wood and Fasiolo's Fellner-Schall update.

A ridge of strength λ on a block of terms says that their coefficients are drawn with the variance φ/λ, for the
dispersion φ. The marginal likelihood is greatest where that equals their sum of squares over their effective degrees of
freedom, and the update sets it so. Outside least squares, it works on the quadratic model of each of Newton's steps,
and the likelihood is Laplace's approximation, in which a penalty also moves the Hessian by moving the coefficients.

Many weak blocks would each fit its own noise. So the blocks of a kind may share a prior, as if each had a few more
coefficients with the variance that is typical of its kind. The Hessian is then taken as fixed, since its movement costs
a pass over the rows and changes no held-out loss.
"""

from dataclasses import dataclass
from math import inf

import numpy as np

from surefit.arrays import Floats, Integers, Mask
from surefit.core.factor import Factor, cholesky
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective, Point
from surefit.core.subset import narrowed
from surefit.errors import FitError
from surefit.glm.aliasing import candidates
from surefit.glm.influence import Spread
from surefit.glm.problem import Problem
from surefit.records import record
from surefit.solvers.descent import Limits
from surefit.solvers.newton import Convex, newton

MOST_SIZE = 1500  # coefficients. An update takes the cube of them, which is then a tenth of a second.
_PRIOR_DF = 3.0  # Held-out loss on public tables is level from 1 to 4, and a larger one is safer on few rows.
# Of a block's least and total curvature: a weaker penalty is lost in rounding, and a stronger one leaves nothing.
_WEAKEST, _STRONGEST = 1e-10, 1e5
_NO_DF = 1e-6  # residual degrees of freedom, which are then rounding error
# The likelihood may have a second peak with no terms, as for columns whose signal is in their slight differences. So
# least squares, whose updates are cheap and exact, starts this much weaker, but for the later kinds of block.
_WEAK_START = 1e-3
_MOST_UPDATES = 10  # on one quadratic model
# An update is stretched at most so many times more than the last, and to at most this change in the log of a strength.
_MOST_GROWTH, _LONGEST = 4.0, 2.0
_NUDGE = 1e-5  # in η, for a difference quotient that is good to five digits
_LIMITS = Limits(50)  # Ten of Newton's steps are usual. Past these, the likelihood is too flat for more to matter.


@record
class Blocks:
    owners: Integers  # by term, the number of its block, or −1 if its penalty is not estimated
    kinds: Integers | None = None  # by block, if those of a kind share a prior. Straight lines are of kind 0.
    spread: float = inf  # the scale of a half-normal prior on the standard deviation of each block's coefficients


@record
class Penalties:
    l2: Floats  # by term
    dfs: Floats  # by term, its share of the effective degrees of freedom
    start: Floats  # the coefficients under these penalties, as for `fit_glm`
    dispersion: float


def estimate_penalties(
    problem: Problem,
    blocks: Blocks,
    l2: Floats,
    tolerance: float,
    start: Floats | None = None,
    allowed: Mask | None = None,
) -> Penalties:
    """Return the penalties at which an update gains under the `tolerance` in the log marginal likelihood.

    `l2` has the penalties of the terms in no block, and a first guess for the others, or else 0.
    """
    whole = problem.objective(0 * l2, candidates(problem, l2, allowed).active, precise=False)
    theta = problem.start(whole)
    if start is not None and not whole.family.quadratic:
        theta = min(theta, whole.flat(start), key=lambda each: whole.evaluate(each).cost)
    objective, kept = whole, np.ones(len(whole.terms), bool)
    if whole.size > MOST_SIZE:
        # The rarest levels say least about their category's variance.
        levels = whole.terms > whole.design.shape.dense
        ranks = np.argsort(np.argsort(-np.where(levels, whole.moments.square[whole.terms], np.inf), kind="stable"))
        kept = ~levels | (ranks < MOST_SIZE // whole.outputs)
        objective = narrowed(whole, whole.terms[kept])
    terms = np.append(whole.terms[kept], whole.owners[len(whole.terms) :]).repeat(whole.outputs)
    entries = np.append(kept, np.ones(whole.family.thresholds, bool)).repeat(whole.outputs)
    function = _Marginal(problem, objective, blocks, terms, l2, tolerance)
    theta[entries] = newton(function, theta[entries], tolerance, _LIMITS).theta
    l2 = np.where(blocks.owners < 0, l2, np.append(function.strengths, 0)[blocks.owners])
    return Penalties(l2, _sums(terms, function.dfs, len(l2)), whole.by_term(theta), function.dispersion)


def _sums(places: Integers, values: Floats, count: int) -> Floats:
    return np.bincount(places, values, count).astype(np.float64, copy=False)


@dataclass
class _Point(Point):
    plain: Point  # without the penalty


class _Marginal(Convex):
    """The penalised likelihood, whose penalties are estimated anew before each of Newton's steps."""

    def __init__(
        self, problem: Problem, objective: Objective, blocks: Blocks, terms: Integers, l2: Floats, tolerance: float
    ) -> None:
        """`terms` has the problem's term for each entry of θ."""
        self.problem, self.objective, self.kinds, self.tolerance = problem, objective, blocks.kinds, tolerance
        self.spread = blocks.spread
        self.count, self.squares = int(blocks.owners.max()) + 1, np.square(problem.scales)[terms]
        # The entries of no block are counted in one more, whose strength is 0.
        self.owners = blocks.owners[terms] % (self.count + 1)
        self.fixed = np.where(self.owners < self.count, 0, l2[terms] * self.squares)
        # The weight of one observation. At first the blocks are taken to share as much variance as the noise has.
        self.unit = problem.moments.weight / problem.rows
        self.strengths = np.zeros(self.count + 1)
        self.strengths[blocks.owners] = l2
        usual = np.full(self.count, self.count * self.unit * objective.typical_curvature)
        usual[objective.family.quadratic & (True if blocks.kinds is None else blocks.kinds == 0)] *= _WEAK_START
        self.strengths = np.where(self.strengths[:-1] > 0, self.strengths[:-1], usual)
        self.last_update = np.zeros(self.count), np.ones(self.count)
        self.ridge, self.dfs, self.dispersion, self.gain = self._ridge(), np.zeros(len(terms)), self.unit, 0.0

    def _ridge(self) -> Floats:
        return self.fixed + np.append(self.strengths, 0)[self.owners] * self.squares

    def _by_block(self, values: Floats) -> Floats:
        return _sums(self.owners, values, self.count + 1)[:-1]

    def evaluate(self, theta: Floats) -> _Point:
        return self._penalised(self.objective.by_normal_equation(theta) or self.objective.evaluate(theta))

    def _penalised(self, plain: Point) -> _Point:
        slope = self.ridge * plain.theta
        return _Point(plain.theta, plain.cost + float(slope @ plain.theta) / 2, plain.gradient + slope, plain)

    def distance(self, point: Point, decrement: float) -> float:
        return max(decrement / self.dispersion / 2, self.gain)

    def step(self, point: Point) -> Floats:
        """Update the penalties, bring the point's cost and gradient up to date with them, and return the step."""
        assert isinstance(point, _Point)
        objective, plain = self.objective, point.plain
        hessian = objective.hessian(point.theta)
        curvatures, least = hessian.diagonal() / self.squares + self.unit * _WEAKEST, np.full(self.count + 1, np.inf)
        np.minimum.at(least, self.owners, curvatures)
        strongest = _STRONGEST * (self._by_block(curvatures) + self.unit * _WEAKEST)
        # Further updates spare Hessians, and so are made for as long as they take less time than one.
        affordable = np.clip(objective.design.shape.rows // objective.size, 2, _MOST_UPDATES)
        bending = None
        for _ in range(_MOST_UPDATES if objective.family.quadratic else affordable):
            step, factor = self._solve(hessian, plain)
            vars(point).update(vars(self._penalised(plain)))
            if not objective.family.quadratic and -point.gradient @ step > point.cost:
                break  # A quadratic model that promises to halve the cost does not hold so far, and would mislead.
            if bending is None and self.kinds is None and not objective.family.quadratic:
                bending = _log_determinant_gradient(objective, point.theta, factor)
            updated, slopes = self._update(point.theta + step, 0.0 if bending is None else factor.solve(bending))
            updated = self._extrapolated(updated) if self.kinds is None else updated
            updated = np.clip(updated, _WEAKEST * least[:-1], strongest)
            # The likelihood levels off as a fit comes to pass through its rows, and weaker penalties then gain nothing.
            slopes[slopes < 0] *= max(1 - self.dfs.sum() / self.problem.rows / objective.outputs, 0)
            self.gain = abs(float(slopes @ np.log(updated / self.strengths)))
            self.strengths = updated
            if self.gain < self.tolerance:
                break
        return step

    def _extrapolated(self, updated: Floats) -> Floats:
        """Return where the secant through the last two updates has its fixed point (Wegstein, 1958), on a log scale.

        It does not suit blocks that share a prior, since each then moves with the others.
        """
        step, (last_step, last_stretch) = np.log(updated / self.strengths), self.last_update
        shrinkage = 1 - np.divide(step, last_step, out=np.zeros_like(step), where=last_step != 0)
        stretch = last_stretch / np.maximum(shrinkage, 1 / _MOST_GROWTH)
        stretch = np.maximum(np.minimum(stretch, _LONGEST / np.maximum(np.abs(step), 1e-9)), 1)
        self.last_update = step, stretch
        return self.strengths * np.exp(stretch * step)

    def _solve(self, hessian: Floats, plain: Point) -> tuple[Floats, Factor]:
        """Return Newton's step under the present strengths and its factor. Note the dispersion and the `dfs`."""
        self.ridge, penalised = self._ridge(), hessian.copy()
        # A slight ridge on every term leaves no degrees of freedom to those that are collinear.
        damped = self.ridge + _WEAKEST * hessian.diagonal() + 1e-300
        penalised.flat[:: len(hessian) + 1] += damped
        if (factor := cholesky(penalised)) is None:
            raise FitError("The penalties cannot be estimated. Look for rows with extreme values.")
        step = -factor.solve(plain.gradient + self.ridge * plain.theta)
        self.dfs = np.maximum(1 - damped * np.einsum("ij,ij->i", factor.root, factor.root), 0)
        family, loss = self.objective.family, plain.cost
        if family.quadratic:
            loss = max(loss + float(step @ (plain.gradient + hessian @ step / 2)), 1e-13 * loss, 1e-300)
        if family.dispersion != "fixed":
            mean_deviance = max(2 * loss, 1e-300) / max(self.problem.rows - self.dfs.sum(), _NO_DF)
            least = self.unit / self.problem.summary.trials if family.dispersion == "checked" else 0.0
            self.dispersion = max(mean_deviance, least)
        return step, factor

    def _update(self, theta: Floats, bending: Floats | float) -> tuple[Floats, Floats]:
        """Return the next strengths, and the slopes of the log marginal likelihood in the logs of the present ones.

        `bending` is the inverse Hessian times the gradient of its log determinant. Its part of a slope joins whichever
        side of the update's ratio it adds to, so that the strengths stay positive.
        """
        dfs, strengths = self._by_block(self.dfs) + 1e-300, self.strengths
        squares = self._by_block(self.squares * theta**2) / self.dispersion + 1e-300
        more = self._by_block(self.squares * theta * bending)
        dfs, squares = dfs + strengths * np.maximum(more, 0), squares + np.maximum(-more, 0)
        dfs += self.dispersion / strengths / self.spread**2
        if (kinds := self.kinds) is None:
            return dfs / squares, (dfs - strengths * squares) / 2

        def mean(values: Floats) -> Floats:
            return _sums(kinds, values, 0)[kinds] / np.bincount(kinds)[kinds]

        # The mean strength of a kind is updated as if it were one block, and each block's share of it under the prior.
        typical = mean(strengths)
        shares = (dfs + _PRIOR_DF) / (squares + _PRIOR_DF / typical)
        updated = shares / mean(shares) * typical * mean(dfs) / mean(strengths * squares)
        return updated, (dfs + _PRIOR_DF - strengths * (squares + _PRIOR_DF / typical)) / 2


def _log_determinant_gradient(objective: Objective, theta: Floats, factor: Factor) -> Floats:
    """Return the gradient in θ of the log determinant of the penalised Hessian, which has this factor."""
    family, coefficients, spread = (
        objective.family,
        objective.coefficients(theta),
        Spread(objective.by_term(factor.root), False),
    )

    def of_block(matrix: Matrix) -> Floats:
        eta, target = matrix.linear_predictor(coefficients), matrix.response.target
        variances = matrix.weighted(((spread.of(matrix) @ family.contrasts.T) * family.contrasts.T).sum(axis=1).T)
        here, *nudged = (
            np.einsum("ij,ij->j", variances, np.array(list(family.curvature(each, target))))
            for each in (eta, *(eta + _NUDGE * output[:, None] for output in family.basis.T))
        )
        return matrix.transposed((np.array(nudged) - here) / _NUDGE)

    return objective.flat(objective.design.reduce(of_block))
