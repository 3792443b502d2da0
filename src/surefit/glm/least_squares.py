"""Least squares of several targets from one factorisation, and the shortest of many equally good estimates."""

from dataclasses import replace

import numpy as np

from surefit.arrays import Floats
from surefit.core.design import Design
from surefit.core.matrix import Matrix
from surefit.families.gaussian import Gaussian
from surefit.glm.aliasing import candidates
from surefit.glm.fit import Control, GLMFit, fit_glm
from surefit.glm.problem import Penalty, Problem
from surefit.glm.row_space import RowSpace

_REFINED = 1e3  # If a factor amplifies rounding by more, a solution is corrected from its residuals.
_WIDEST_GAP = 1e4  # Beside columns that are so many times shorter, a slope counts for 10⁻⁸ in the length of them all.
_TOLERANCE = 1e-9  # of the target, and of a column of the median length
_UNSETTLED = 1e-5  # A column that can still fit a larger share of the target shows that LSQR stopped short.


def of_rows(values: Floats, matrix: Matrix) -> Floats:
    """Return a block's share of (…, rows) values."""
    return values[..., matrix.block.start : matrix.block.start + matrix.block.rows]


def cross_products(design: Design, targets: Floats, theta: Floats | None = None) -> Floats:
    """Return the (targets, terms) XᵀW·y, or that of the residuals which the coefficients θ leave."""

    def summarise(matrix: Matrix) -> Floats:
        own = of_rows(targets, matrix)
        return matrix.transposed(matrix.weighted(own if theta is None else own - matrix.times(theta)))

    return design.reduce(summarise)


def solve_targets(problem: Problem, l2: float, targets: Floats, control: Control) -> Floats | None:
    """Return the (targets, terms) working coefficients, or None if the problem is too large to factorise.

    The first of the (targets, rows) `targets` is the problem's own. With no penalty, the slopes are the shortest.
    """
    if space := RowSpace.of(problem):
        reduced = solve_targets(space.problem, l2, targets, replace(control, accuracy="inference"))
        assert reduced is not None
        # The rows' products square the condition number, which one correction makes up for.
        theta = space.lifted(reduced)
        left = targets - np.hstack(problem.design.map(lambda matrix: matrix.times(theta)).each(np.asarray))
        fitted = np.hstack(space.problem.design.map(lambda matrix: matrix.times(reduced)).each(np.asarray))
        fit = fit_glm(space.problem, Penalty(l2), control=control)
        return theta + space.lifted(_others(fit, left + fitted) - reduced)
    if not problem.summary.normal:
        return None
    fit = fit_glm(problem, Penalty(l2), control=control)
    theta = fit.working if len(targets) == 1 else np.vstack([fit.working, _others(fit, targets[1:])])
    return shortest(fit, theta)


def _others(fit: GLMFit, targets: Floats) -> Floats:
    objective, factor = fit.objective, fit.objective.curvature(fit.solution.theta)
    theta = np.zeros((len(targets), objective.design.shape.terms))
    levels = targets[:, :: len(targets[0]) // 64 + 1].mean(axis=1) * objective.has_intercept
    targets = targets - levels[:, None]
    for done in range(1 if factor.amplification < _REFINED else 3):
        force = cross_products(objective.design, targets, theta if done else None) - objective.penalty * theta
        theta[:, objective.terms] += force[:, objective.terms] @ factor.root @ factor.root.T
    theta[:, 0] += levels
    return theta


def shortest(fit: GLMFit, theta: Floats) -> Floats:
    """Return the (…, terms) working coefficients with the same linear predictors and the shortest slopes as given.

    An unpenalised fit leaves out each collinear term. This shares its effect among those that it is made of.
    """
    if not np.count_nonzero(fit.terms.collinear):
        return theta
    problem = fit.problem
    varying = candidates(problem, fit.terms.l2, None).active
    if not (fit.terms.collinear & varying).any():
        return theta
    objective = replace(problem.objective(np.zeros(len(varying)), varying, precise=True), family=Gaussian())
    null, factors = objective.by_term(objective.curvature(objective.origin).null)[0], problem.design.factors[1:]
    amounts = np.linalg.lstsq(null[1:] * factors[:, None], (theta[:, 1:] * factors).T, rcond=0)[0]
    return theta - (null @ amounts).T


def shortest_by_iteration(problem: Problem, target: Floats) -> tuple[Floats, bool]:
    """Return those of a problem that is too large to factorise, by Paige and Saunders' LSQR, and whether it ended.

    LSQR cannot see a column beside a far longer one, so the wide gaps between their lengths are narrowed first.
    """
    from scipy.sparse.linalg import LinearOperator, lsqr

    design, moments = problem.design, problem.moments
    means = moments.mean[1:] * problem.layout.intercept
    roots = np.sqrt(np.concatenate([each.prior_weights for each in design.rows.responses]))
    lengths = np.sqrt(moments.weight * (moments.variance[1:] + (moments.mean[1:] - means) ** 2)) / design.factors[1:]
    if not (order := np.argsort(lengths)[np.count_nonzero(lengths == 0) :]).size:
        return problem.null, True
    units = np.full(len(lengths), np.inf)
    units[order] = np.cumprod(np.append(1, np.maximum(lengths[order[1:]] / lengths[order[:-1]] / _WIDEST_GAP, 1)))
    lengths, factors = (lengths / units)[order], design.factors[1:] * units

    def working(slopes: Floats) -> Floats:
        return np.append(-means @ (slopes / factors), slopes / factors)[None]

    def times(slopes: Floats) -> Floats:
        theta = working(slopes)
        return roots * np.hstack(design.map(lambda matrix: matrix.times(theta)[0]).each(np.asarray))

    def transposed(values: Floats) -> Floats:
        sums = design.reduce(lambda matrix: matrix.transposed(of_rows(roots * values, matrix)[None])[0])
        return (sums[1:] - means * sums[0]) / factors

    level = np.average(target, weights=roots**2) * problem.layout.intercept
    operator = LinearOperator((len(target), len(means)), times, transposed, dtype=np.float64)
    centred, tolerance = roots * (target - level), _TOLERANCE * np.median(lengths) / lengths[-1]
    slopes = lsqr(operator, centred, atol=tolerance, btol=_TOLERANCE, conlim=0, iter_lim=20_000)[0]
    theta, left = working(slopes), transposed(centred - times(slopes))[order] / lengths
    theta[0, 0] += level
    return theta, bool(np.abs(left).max() <= _UNSETTLED * np.linalg.norm(centred))
