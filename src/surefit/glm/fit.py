"""`fit_glm`: settle which terms can be estimated, solve for them, and under separation go to the limit.

What only some fits need is imported where it is used.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.core.block import COSTLY_SIDE
from surefit.core.design import Design
from surefit.core.factor import Factor
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective
from surefit.core.sources.source import Source
from surefit.core.summary import Moments
from surefit.families import Family
from surefit.glm.aliasing import TermStatus, candidates, is_underdetermined, settle
from surefit.glm.problem import Penalty, Problem
from surefit.glm.row_space import RowSpace
from surefit.glm.separation import Separated, check_one_sided, solve_watched
from surefit.records import cached_property, record
from surefit.response import Response
from surefit.solvers.choice import automatic, limits_for, solve, solve_roughly
from surefit.solvers.descent import AUTOMATIC, Settings, Solution
from surefit.solvers.prices import shuns_hessian

if TYPE_CHECKING:
    from surefit.glm.influence import Conditional, Influence, LeftOut
    from surefit.glm.limit import Limit

# The l2 of terms that need some penalty where none is searched for: in a trial fit, or beside a penalty for each term.
_RESCUE = 1.0
_MOST_ROUNDS = 50  # of alternating between the coefficients and a family's own parameter, which takes about five


@record
class Control:
    """How to fit, as opposed to what."""

    # What the fit is for. For "inference" it ends at rounding error, as does a small "final" one. A "trial" is a step
    # of a search, and leaves the family's own parameters as they are. One that is "rough" only scores left-out rows.
    accuracy: Literal["inference", "final", "trial", "rough"] = "final"
    settings: Settings = AUTOMATIC
    allowed: Mask | None = None  # the terms that may be used, if not all
    # How far separated rows may be set aside. Beyond that, `Separated` is raised.
    separable: Literal["never", "partly", "wholly"] = "wholly"
    rescue: bool = True  # whether unpenalised terms get a slight penalty if they outnumber the rows

    @property
    def final(self) -> bool:
        return self.accuracy in ("inference", "final")


@record
class GLMFit:
    problem: Problem
    terms: TermStatus
    l1: float
    objective: Objective
    solution: Solution  # under separation, its costs are those of the limit
    limit: Limit | None = None  # only under separation
    rough: bool = False  # whether it stopped once its loss out of sample had settled
    conditional: Conditional | None = None  # that of the conditional likelihood, if the estimate is from that

    @property
    def family(self) -> Family:
        return self.problem.family

    @property
    def parts(self) -> Sequence[GLMFit]:
        """The models that were fitted apart: this one alone, unless it is one-vs-all."""
        return (self,)

    @property
    def design(self) -> Design:
        return self.objective.design

    @property
    def moments(self) -> Moments:
        return self.problem.moments

    @property
    def weight(self) -> float:
        """The sum of the rows' prior weights."""
        return self.problem.moments.weight

    @property
    def trials(self) -> float:
        """The mean number of trials of an observation."""
        return self.problem.summary.trials

    @property
    def observations(self) -> float:
        """The rows, or with counts those that they stand for."""
        return self.problem.rows

    @property
    def size(self) -> int:
        """The number of coefficients that were solved for."""
        return self.objective.size

    @property
    def converged(self) -> bool:
        return all(part.solution.converged for part in self.parts)

    @property
    def start(self) -> Floats:
        """The estimate as a start for another fit of the problem: (free outputs, all terms) in working units."""
        return self.objective.by_term(self.solution.theta)

    @property
    def working(self) -> Floats:
        """The (outputs, terms) coefficients in working units."""
        return self.objective.coefficients(self.solution.theta)

    @property
    def coefficients(self) -> Floats:
        """(outputs, terms) in the user's units, for terms less the design's `units.shift`."""
        return self.working * self.design.factors

    def left_out(self) -> Source[tuple[Matrix, LeftOut]]:
        """Return each block with what one Newton step without a row does to that row."""
        influence = self.influence
        return self.design.map(lambda matrix: (matrix, influence.without_each(matrix)))

    @property
    def loss(self) -> float:
        """The sum of the rows' losses, which is half the deviance: the cost without its L1 and L2 penalties."""
        theta = self.solution.theta
        penalty = self.objective.ridge @ theta**2 / 2
        if self.l1:
            penalty += _l1(self.problem, self.objective, self.l1) @ np.abs(theta)
        return max(self.solution.costs[-1] - float(penalty), 0.0)

    @cached_property
    def separated(self) -> Mask:
        """(outputs, terms): the coefficients that have no finite estimate."""
        shape = len(self.family.basis), self.problem.layout.terms
        return self.limit.undetermined[1] if self.limit else np.zeros(shape, bool)

    @property
    def _optimum(self) -> tuple[Objective, Floats]:
        return (self.limit.objective, self.limit.theta) if self.limit else (self.objective, self.solution.theta)

    def total(self, of_rows: Callable[[Floats, Response], Any]) -> Any:
        """Sum a function of (η, the response) over the blocks. A separated row has its infinite η."""
        objective, theta = self._optimum
        coefficients = objective.coefficients(theta)
        return objective.design.reduce(lambda matrix: of_rows(matrix.linear_predictor(coefficients), matrix.response))

    def _influence(self, expected: bool) -> Influence:
        from surefit.glm.influence import Influence

        objective, theta = self._optimum
        if self.l1:
            held = (theta == 0) & (_l1(self.problem, objective, self.l1) > 0)
            held[objective.outputs - 1 : objective.outputs] |= self.family.relative and objective.has_intercept
            objective = replace(objective, held=held)  # Of the classes' intercepts, only the differences matter.
        objective = replace(objective, expected=True) if expected else objective
        near = self.solution.before if self.rough and self.solution.name == "newton" else None
        return Influence(objective, theta, objective.curvature(theta if near is None else near), self.problem.counted)

    @cached_property
    def determined(self) -> Influence:
        """The influence on what the data determine, from which standard errors are made."""
        return self.conditional or self._influence(self.family.by_information and not self.family.canonical)

    @property
    def residual_df(self) -> float:
        """The observations less the effective number of coefficients."""
        return self.influence.rows - self.influence.df

    @cached_property
    def influence(self) -> Influence:
        """The influence on all coefficients, the separated ones included, from which leave-one-out is made."""
        same = not self.conditional and (self.family.canonical or not self.family.by_information)
        observed = self.determined if same else self._influence(False)
        if not self.limit:
            return observed
        root = self.limit.widened(observed.root)
        factor = Factor(root, np.zeros(root.shape[1], bool), root[:, :0], observed.factor.amplification)
        return replace(observed, objective=self.objective, theta=self.solution.theta, factor=factor)


def fit_glm(
    problem: Problem, penalty: Penalty | None = None, start: Floats | None = None, control: Control | None = None
) -> GLMFit:
    """Minimise the sum of the rows' weighted losses plus the penalty.

    `start` is the `start` of another fit of this problem. By default it is the fit with no features.
    """
    penalty, control = penalty or Penalty(), control or Control()
    if control.final and problem.family.has_own_parameter:
        trial, near = replace(control, accuracy="trial", settings=AUTOMATIC), start
        for _ in range(_MOST_ROUNDS):
            fit = _fit(problem, penalty, near, trial)
            if (family := fit.family.reestimated(fit.total)) is fit.family:
                break
            problem, near = problem.with_family(family), None if fit.limit else fit.start
    return _fit(problem, penalty, start, control)


def _fit(problem: Problem, penalty: Penalty, start: Floats | None, control: Control) -> GLMFit:
    l2, settings = penalty.ridge(problem.layout.terms), control.settings
    precise = control.accuracy == "inference" or (control.final and not problem.design.shape.large)
    terms = candidates(problem, l2, control.allowed)

    def start_of(objective: Objective) -> Floats:
        return problem.start(objective) if start is None else objective.flat(start)

    plain_ridge = not isinstance(penalty.l2, np.ndarray) and penalty.l2 and control.allowed is None
    sparing = penalty.l1 or penalty.positive
    if plain_ridge and not sparing and start is None and settings == AUTOMATIC and (space := RowSpace.of(problem)):
        reduced = _fit(space.problem, penalty, None, replace(control, accuracy="inference"))
        fit = _fit(problem, penalty, space.lifted(reduced.start), control)
        return replace(fit, solution=replace(fit.solution, costs=reduced.solution.costs[:-1] + fit.solution.costs))
    if sparing:
        from surefit.solvers.lasso import solve_lasso

        objective = problem.objective(l2, terms.active, precise)
        l1, limits = _l1(problem, objective, penalty.l1), limits_for(objective, "newton", settings)
        solution = solve_lasso(
            objective, l1, penalty.positive, start_of(objective), limits, control.accuracy == "rough"
        )
        return GLMFit(problem, terms, penalty.l1, objective, solution)
    if control.rescue and not penalty.firth and is_underdetermined(problem, terms):
        terms = _rescued(terms)
    watched = bool(problem.family.separable and not penalty.firth and np.count_nonzero(terms.free[1:]))
    try:
        if watched and not np.count_nonzero(terms.l2):
            check_one_sided(problem.objective(l2, terms.active, precise))
        # A warm start comes from a fit that had the same terms, and a ridge makes each of them estimable.
        known = start is not None and not terms.free[1:].any()
        settled, objective = (
            (terms, problem.objective(l2, terms.active, precise))
            if known
            else settle(problem, terms, precise, penalty.firth)
        )
        rough = control.accuracy == "rough" or (not control.final and objective.size > COSTLY_SIDE)
        if rough and (shuns_hessian(objective) or (objective.all_penalised and automatic(objective) == "newton")):
            return GLMFit(problem, settled, 0.0, objective, solve_roughly(objective, start_of(objective)), rough=True)
        if penalty.firth and settings.solver in ("auto", "newton"):
            from surefit.glm.firth import solve_firth

            solution = solve_firth(objective, start_of(objective), limits_for(objective, "newton", settings))
        else:
            solution = _solve(
                problem, objective, start_of(objective), settings, watched, control.accuracy == "inference"
            )
        return GLMFit(problem, settled, 0.0, objective, solution)
    except Separated as separation:
        if control.separable == "never":
            raise
        if problem.has_hessian:
            return _in_the_limit(problem, terms, separation, settings, precise, control.separable == "wholly")
        terms = _rescued(terms)
        return replace(_fit(problem, Penalty(terms.l2), None, control), terms=terms)


def _rescued(terms: TermStatus) -> TermStatus:
    rescued = terms.free & (np.arange(len(terms.l2)) > 0)
    return replace(terms, l2=np.where(rescued, _RESCUE, terms.l2), rescued=rescued)


def _solve(
    problem: Problem,
    objective: Objective,
    start: Floats,
    settings: Settings,
    watched: bool,
    to_last_digit: bool = False,
) -> Solution:
    """Only the quickest solver is `watched` for separation, so it goes before one that was asked for by name."""
    if watched:
        solution = solve_watched(objective, start)
        if settings == AUTOMATIC:
            return solution
    return solve(objective, start, settings, problem.units, None, to_last_digit)


def _in_the_limit(
    problem: Problem, terms: TermStatus, separation: Separated, settings: Settings, precise: bool, wholly: bool
) -> GLMFit:
    """Set aside what each separating direction decides, until the rest has an optimum."""
    from surefit.glm.limit import Limit, Support, deviations_from_average, set_aside

    remaining = problem.summary
    while True:
        remaining = problem.summary_of(set_aside(remaining.design, problem.family, separation))
        everything = problem.objective(terms.l2, terms.active, precise)
        support = Support.of(replace(everything, summary=remaining))
        settled, objective = settle(problem, terms, precise, lost=support.lost)
        factor = replace(objective, summary=remaining, precise=True).curvature(_level(problem, objective))
        limiting = replace(objective, summary=remaining, held=factor.dropped)
        start = np.where(factor.dropped, objective.origin, problem.start(objective))
        if factor.dropped.all() and not wholly:
            raise separation
        if factor.dropped.all():
            solution = Solution("newton", start, [0.0], True)
            break
        try:
            solution = _solve(problem, limiting, start, settings, watched=True)
            break
        except Separated as again:
            separation = again
    deviations = deviations_from_average(everything, objective.terms, support, problem.scales, problem.layout.degrees)
    limit = Limit(limiting, solution.theta, factor.null, objective, deviations)
    solution = replace(solution, theta=limit.shrunk, path=())
    return GLMFit(problem, settled, 0.0, objective, solution, limit)


def _level(problem: Problem, objective: Objective) -> Floats:
    """Return a θ at which every row that is not set aside has some curvature."""
    return objective.origin if problem.family.from_zero else problem.start(objective)


def _l1(problem: Problem, objective: Objective, l1: float) -> Floats:
    by_term = l1 * problem.scales
    by_term[0] = 0
    return objective.each(by_term)
