"""Estimating one problem: settle which terms can be estimated and how, then solve."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from surefit.core.arrays import Floats, Integers, Mask
from surefit.core.block import COSTLY_SIDE
from surefit.core.factor import Factor
from surefit.core.families import Linear
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective
from surefit.errors import FitError
from surefit.fitting.estimation.problem import Problem
from surefit.notes import listed
from surefit.solvers.choice import Settings, limits_for, shuns_hessian, solve, solve_roughly
from surefit.solvers.lasso import solve_lasso
from surefit.solvers.solution import Solution
from surefit.stats.covariance import Influence
from surefit.stats.limit import Limit, Support, deviations_from_average, set_aside
from surefit.stats.separation import Separated, check_one_sided, responsible, solve_watched
from surefit.terms.layout import Layout

# The l2 of terms that need some penalty where none is searched for: in a trial fit, or beside a penalty for each term.
_RESCUE = 1.0


@dataclass(frozen=True)
class Terms:
    """What has been decided for each term."""

    l2: Floats
    allowed: Mask  # False for those that selection left out, and for an intercept that is not wanted
    reference: Mask
    collinear: Mask
    rescued: Mask  # given a penalty, since they had no finite or unique estimate without one
    entangled: Mask  # levels that make another effect's term collinear, and so stand for that too

    @property
    def active(self) -> Mask:
        return self.allowed & ~self.reference & ~self.collinear

    @property
    def free(self) -> Mask:
        """Active and unpenalised."""
        return self.active & (self.l2 == 0)


@dataclass(frozen=True)
class Estimate:
    problem: Problem
    terms: Terms
    l1: float
    objective: Objective
    solution: Solution  # under separation, its costs are those of the limit
    limit: Limit | None = None  # only under separation

    @property
    def loss(self) -> float:
        """The sum of the rows' losses: the cost without its L1 and L2 penalties."""
        theta = self.solution.theta
        penalty = self.objective.ridge @ theta**2 / 2
        if self.l1:
            penalty += _pull(self.problem, self.objective, self.l1) @ np.abs(theta)
        return max(self.solution.costs[-1] - float(penalty), 0.0)

    @cached_property
    def separated(self) -> Mask:
        """(outputs, terms): the coefficients that have no finite estimate."""
        shape = len(self.objective.family.basis), self.problem.layout.terms
        return self.limit.undetermined[1] if self.limit else np.zeros(shape, bool)

    @cached_property
    def determined(self) -> Influence:
        """The influence on what the data determine, from which standard errors are made."""
        objective, theta = (
            (self.limit.objective, self.limit.theta) if self.limit else (self.objective, self.solution.theta)
        )
        if self.l1:
            objective = replace(objective, held=(theta == 0) & (_pull(self.problem, objective, self.l1) > 0))
        return Influence(objective, theta, objective.curvature(theta), self.problem.counted)

    @cached_property
    def influence(self) -> Influence:
        """The influence on all coefficients, the separated ones included, from which leave-one-out is made."""
        if not self.limit:
            return self.determined
        root = self.limit.widened(self.determined.root)
        factor = Factor(root, np.zeros(root.shape[1], bool), root[:, :0], self.determined.factor.amplification)
        return Influence(self.objective, self.solution.theta, factor, self.problem.counted)

    def leave_one_out(self) -> tuple[float, int]:
        """The sum of the rows' losses when each is left out, and for how many rows that is unsound."""
        influence, family = self.influence, self.objective.family

        def summarise(matrix: Matrix) -> tuple[float, int]:
            _, scores, _, leverage = influence.without_each(matrix)
            losses = matrix.weighted(family.losses(scores, matrix.block.target)[0])
            return float(losses.sum()), int((leverage > influence.most_leverage).sum())

        return self.objective.design.reduce(summarise)


def estimate(
    problem: Problem,
    l2: Floats,
    l1: float = 0.0,
    *,
    final: bool,
    allowed: Mask | None = None,
    near: Estimate | None = None,
    separable: Literal["never", "partly", "wholly"] = "wholly",
) -> Estimate:
    """Estimate the coefficients of the `allowed` terms under these penalties.

    One that is not `final` is a step of a search: it takes the quickest solver, starting `near` another.
    Separated rows are set aside as far as the problem is `separable`; beyond that, `Separated` is raised.
    """
    options = problem.options
    precise = final and (options.inference or not problem.survey.design.tuned)
    settings = options.settings if final else Settings()
    terms = candidates(problem, l2, allowed)
    if l1:
        objective = problem.objective(l2, terms.active, precise)
        limits = limits_for(objective, "lasso", settings)
        solution = solve_lasso(objective, _pull(problem, objective, l1), _start(problem, objective, near), limits)
        return Estimate(problem, terms, l1, objective, solution)
    if is_underdetermined(problem, terms) and options.l2 != 0 and not options.firth:
        terms = _rescued(terms)
    if options.firth and settings.solver == "auto":
        settings = replace(settings, solver="lbfgs")
    watched = not isinstance(problem.family, Linear) and not options.firth and bool(terms.free[1:].any())
    try:
        if watched and not terms.l2.any():
            check_one_sided(problem.objective(l2, terms.active, precise))
        settled, objective = _settle(problem, terms, precise)
        start, rough = _start(problem, objective, near), not final and objective.size > COSTLY_SIDE
        if (rough or problem.rough) and shuns_hessian(objective):
            return Estimate(problem, settled, 0.0, objective, solve_roughly(objective, start))
        solution = _solve(problem, objective, start, settings, watched)
        return Estimate(problem, settled, 0.0, objective, solution)
    except Separated as found:
        if options.l2 == 0:
            remedy = " or use --firth" if problem.family.basis.shape == (1, 1) else ""
            raise FitError(
                f"The classes are separated by {blamed(problem, found)[1]}, so no finite unpenalised "
                f"estimate exists. Leave out --l2 0{remedy}."
            ) from None
        if separable == "never":
            raise
        if problem.has_hessian:
            return _in_the_limit(problem, terms, found, settings, precise, separable == "wholly")
        terms = _rescued(terms)
        return replace(estimate(problem, terms.l2, final=final, allowed=allowed), terms=terms)


def candidates(problem: Problem, l2: Floats, allowed: Mask | None) -> Terms:
    """The terms before any is made a reference or found to depend on others."""
    layout = problem.layout
    allowed = np.ones(layout.terms, bool) if allowed is None else allowed.copy()
    allowed[0] = layout.intercept
    none = np.zeros(layout.terms, bool)
    # Beside an intercept a constant column can only be 0, under any penalty.
    constant = problem.survey.constant & (layout.intercept | (problem.survey.moments.mean == 0))
    constant[0] = False
    return Terms(l2, allowed, none, constant & allowed, none, none)


def with_references(layout: Layout, terms: Terms, lost: Integers | None = None) -> Terms:
    hidden = layout.references((terms.l2 == 0) & terms.allowed, terms.allowed, lost)
    return replace(terms, reference=hidden & ~terms.collinear)


def is_underdetermined(problem: Problem, terms: Terms) -> bool:
    """Whether there are more unpenalised terms than rows."""
    return bool(terms.free.sum() > problem.rows and with_references(problem.layout, terms).free.sum() > problem.rows)


def blamed(problem: Problem, found: Separated) -> tuple[Mask, str]:
    """The terms that are responsible for a separation, and their names."""
    everything = candidates(problem, np.zeros(problem.layout.terms), None)
    terms, enough = responsible(problem.objective(everything.l2, everything.active, precise=False), found)
    return terms, listed([*problem.layout.named(terms), *["other terms"] * (not enough)])


def _rescued(terms: Terms) -> Terms:
    rescued = terms.free & (np.arange(len(terms.l2)) > 0)
    return replace(terms, l2=np.where(rescued, _RESCUE, terms.l2), rescued=rescued)


def _solve(problem: Problem, objective: Objective, start: Floats, settings: Settings, watched: bool) -> Solution:
    """Only the quickest solver is `watched` for separation, so it goes before one that was asked for by name."""
    if watched:
        solution = solve_watched(objective, start)
        if settings == Settings():
            return solution
    return solve(objective, start, settings, problem.units(objective) if settings.solver == "gd" else None)


def _in_the_limit(
    problem: Problem, terms: Terms, found: Separated, settings: Settings, precise: bool, wholly: bool
) -> Estimate:
    """Set aside what each separating direction decides, until the rest has an optimum."""
    remaining = problem.survey
    while True:
        remaining = problem.survey_of(set_aside(remaining.design, found))
        everything = problem.objective(terms.l2, terms.active, precise)
        support = Support.of(replace(everything, survey=remaining))
        settled, objective = _settle(problem, terms, precise, support.lost)
        factor = replace(objective, survey=remaining, precise=True).curvature(np.zeros(objective.size))
        limiting = replace(objective, survey=remaining, held=factor.dropped)
        start = np.where(factor.dropped, 0.0, problem.start(objective))
        if factor.dropped.all() and not wholly:
            raise found
        if factor.dropped.all():
            solution = Solution("newton", start, start, [0.0], True)
            break
        try:
            solution = _solve(problem, limiting, start, settings, watched=True)
            break
        except Separated as again:
            found = again
    deviations = deviations_from_average(everything, objective.terms, support, problem.scales, problem.layout.degrees)
    limit = Limit(limiting, solution.theta, factor.null, objective, deviations)
    solution = replace(solution, theta=limit.shrunk, remainder=np.zeros(objective.size), path=())
    return Estimate(problem, settled, 0.0, objective, solution, limit)


def _pull(problem: Problem, objective: Objective, l1: float) -> Floats:
    return objective.each(l1 * problem.scales * (np.arange(problem.layout.terms) > 0))


def _start(problem: Problem, objective: Objective, near: Estimate | None) -> Floats:
    if near is None or not np.array_equal(near.objective.terms, objective.terms):
        return problem.start(objective)
    return near.solution.theta


def _settle(problem: Problem, terms: Terms, precise: bool, lost: Integers | None = None) -> tuple[Terms, Objective]:
    """Choose the references, and leave out the collinear terms.

    A term that has `lost` classes to separation is the last choice for either. Were it left out, the terms that
    stand for it would all be separated in its place.
    """
    terms = with_references(problem.layout, terms, lost)
    objective = ranked = problem.objective(terms.l2, terms.active, precise)
    if lost is not None:
        first, slopes = np.split(objective.terms, [objective.has_intercept])
        ranked = replace(objective, terms=np.append(first, slopes[np.argsort(-lost[slopes], kind="stable")]))
    if (factor := _singular_factor(problem, ranked)) is None:
        return terms, objective
    dropped = ranked.dropped_terms(factor)
    terms = replace(terms, collinear=terms.collinear | dropped, entangled=_entangled(problem.layout, ranked, factor))
    return terms, objective.without(dropped)


def _singular_factor(problem: Problem, objective: Objective) -> Factor | None:
    if not objective.has_hessian or shuns_hessian(objective):
        return None
    start, sampled = problem.start(objective), objective.sampled
    # Columns that are independent in a sample are so in all rows.
    if sampled is not None and not sampled.curvature(start).dropped.any():
        return None
    factor = objective.curvature(start)
    return factor if factor.dropped.any() else None


def _entangled(layout: Layout, objective: Objective, factor: Factor) -> Mask:
    """An effect's own interactions do not count: its test is made without them."""
    entangled = np.zeros(layout.terms, bool)
    for slots in layout.categorical:
        own = objective.each(layout.mask([slots]))
        related = objective.each(
            layout.mask(other for other in layout.categorical if other.effect.contains(slots.effect))
        )
        foreign = factor.null[:, ~related[factor.dropped]]
        entangled[slots.terms] = (np.abs(foreign[own]) > 1e-6 * np.abs(foreign).max(axis=0, initial=0)).any()
    return entangled
