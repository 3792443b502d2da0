"""Estimating one problem: settle which terms can be estimated and how, then solve."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from surefit.core.arrays import Floats, Integers, Mask
from surefit.core.factor import Factor
from surefit.core.families import Linear
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective
from surefit.errors import FitError
from surefit.fitting.estimation.problem import Problem
from surefit.notes import listed
from surefit.solvers.choice import Settings, limits_for, shuns_hessian, solve
from surefit.solvers.lasso import solve_lasso
from surefit.solvers.solution import Solution
from surefit.stats.covariance import Influence
from surefit.stats.separation import FEW_TERMS, Separated, check_among, one_sided_terms, solve_watched
from surefit.terms.layout import Layout

RESCUE = 1.0  # the l2 of a term that has no finite or unique estimate without one
_MOST_TRIED_SINGLY = 20


@dataclass(frozen=True)
class Terms:
    """What has been decided for each term."""

    l2: Floats
    allowed: Mask  # False for those that selection left out, and for an intercept that is not wanted
    reference: Mask
    collinear: Mask
    separated: Mask
    underdetermined: Mask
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
    solution: Solution

    @property
    def loss(self) -> float:
        """The sum of the rows' losses: the cost without its L1 and L2 penalties."""
        theta = self.solution.theta
        penalty = self.objective.ridge @ theta**2 / 2 + _pull(self.problem, self.objective, self.l1) @ np.abs(theta)
        return max(self.solution.costs[-1] - float(penalty), 0.0)

    @cached_property
    def influence(self) -> Influence:
        objective, theta = self.objective, self.solution.theta
        if self.l1:
            objective = replace(objective, held=(theta == 0) & (_pull(self.problem, objective, self.l1) > 0))
        return Influence(objective, theta, objective.curvature(theta), self.problem.counted)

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
) -> Estimate:
    """One that is not `final` is a step of a search: it takes the quickest solver, starting `near` another."""
    options, layout = problem.options, problem.layout
    precise = final and (options.inference or not problem.survey.design.tuned)
    settings = options.settings if final else Settings()
    allowed = np.ones(layout.terms, bool) if allowed is None else allowed.copy()
    allowed[0] = layout.intercept
    none = np.zeros(layout.terms, bool)
    # Beside an intercept a constant column can only be 0, under any penalty.
    constant = problem.survey.constant & (layout.intercept | (problem.survey.moments.mean == 0))
    constant[0] = False
    terms = Terms(l2, allowed, none, constant & allowed, none, none, none)
    if l1:
        objective = problem.objective(l2, terms.active, precise)
        limits = limits_for(objective, "lasso", settings)
        solution = solve_lasso(objective, _pull(problem, objective, l1), _start(problem, objective, near), limits)
        return Estimate(problem, terms, l1, objective, solution)
    terms, objective = _settle(problem, terms, precise)
    if options.firth and settings.solver == "auto":
        settings = replace(settings, solver="lbfgs")
    while _may_separate(problem, terms):
        try:
            solution = solve_watched(objective, _start(problem, objective, near))
        except Separated as found:
            terms = _separated(problem, terms, _responsible(objective, found))
            objective = problem.objective(terms.l2, terms.active, precise)
        else:
            if settings == Settings():
                return Estimate(problem, terms, 0.0, objective, solution)
            break
    units = problem.units(objective) if settings.solver == "gd" else None
    return Estimate(problem, terms, 0.0, objective, solve(objective, _start(problem, objective, near), settings, units))


def _pull(problem: Problem, objective: Objective, l1: float) -> Floats:
    return objective.each(l1 * problem.scales * (np.arange(problem.layout.terms) > 0))


def _start(problem: Problem, objective: Objective, near: Estimate | None) -> Floats:
    if near is None or not np.array_equal(near.objective.terms, objective.terms):
        return problem.start(objective)
    return near.solution.theta


def _may_separate(problem: Problem, terms: Terms) -> bool:
    return not isinstance(problem.family, Linear) and not problem.options.firth and bool(terms.free[1:].any())


def _settle(problem: Problem, terms: Terms, precise: bool) -> tuple[Terms, Objective]:
    """All that can be known before solving. The order matters: a separated level cannot be the reference,
    and a column that is left out as collinear is not to blame for a separation."""
    layout, options = problem.layout, problem.options

    def with_references(terms: Terms) -> Terms:
        hidden = layout.references((terms.l2 == 0) & terms.allowed, terms.allowed)
        return replace(terms, reference=hidden & ~terms.collinear)

    def with_one_sided(terms: Terms, among: Mask) -> Terms:
        if not _may_separate(problem, terms) or not among.any():
            return terms
        found = one_sided_terms(problem.objective(terms.l2, terms.active & among, precise))
        return _separated(problem, terms, found)

    if with_references(terms).free.sum() > problem.rows and options.l2 != 0 and not options.firth:
        rescued = terms.free & (np.arange(layout.terms) > 0)
        terms = replace(terms, l2=np.where(rescued, RESCUE, terms.l2), underdetermined=rescued)
    levels = layout.mask(slots for slots in layout.categorical if slots.effect.degree == 1)
    terms = with_references(with_one_sided(terms, levels))
    objective = problem.objective(terms.l2, terms.active, precise)
    if (factor := _singular_factor(problem, objective)) is not None:
        dropped = objective.dropped_terms(factor)
        terms = replace(terms, collinear=terms.collinear | dropped, entangled=_entangled(layout, objective, factor))
        objective = objective.without(dropped)
    settled = with_one_sided(terms, ~levels)
    if settled is not terms:
        objective = problem.objective(settled.l2, settled.active, precise)
    return settled, objective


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
    entangled = np.zeros(layout.terms, bool)
    for slots in layout.categorical:
        own = objective.each(layout.mask([slots]))
        foreign = factor.null[:, ~own[factor.dropped]]
        entangled[slots.terms] = (np.abs(foreign[own]) > 1e-6 * np.abs(foreign).max(axis=0, initial=0)).any()
    return entangled


def _separated(problem: Problem, terms: Terms, found: Mask) -> Terms:
    if not found.any():
        return terms
    if problem.options.l2 == 0:
        remedy = " or use --firth" if problem.family.basis.shape == (1, 1) else ""
        raise FitError(
            f"The classes are separated by {listed(problem.layout.named(found))}, so no finite unpenalised "
            f"estimate exists. Leave out --l2 0 to have just those terms penalised{remedy}."
        )
    return replace(terms, l2=np.where(found, RESCUE, terms.l2), separated=terms.separated | found)


def _responsible(objective: Objective, found: Separated) -> Mask:
    """The fewest of the direction's terms that separate as many rows by themselves, the strongest first."""
    ranked = np.argsort(-found.strength, kind="stable")[: np.count_nonzero(found.strength)]

    def suffice(terms: Integers) -> bool:
        try:
            if objective.has_hessian or len(terms) * objective.outputs <= FEW_TERMS:
                check_among(objective, terms)
        except Separated as again:
            return again.margins >= found.margins
        return False

    enough = 1
    while enough < len(ranked) and not suffice(ranked[:enough]):
        enough *= 2
    bounds = enough // 2 + 1, min(enough, len(ranked))
    needed = ranked[: bisect_left(range(len(ranked)), True, *bounds, key=lambda count: suffice(ranked[:count]))]
    # The last of them is needed, but a stronger one may not be.
    for term in needed[-2::-1] if len(needed) <= _MOST_TRIED_SINGLY else ():
        if suffice(others := needed[needed != term]):
            needed = others
    return np.isin(np.arange(len(found.strength)), needed)
