"""Which terms can be estimated: not a reference level, a constant, or a combination of earlier terms (an alias)."""

from dataclasses import replace

import numpy as np

from surefit.arrays import Floats, Integers, Mask
from surefit.core.columns import Columns
from surefit.core.factor import Factor
from surefit.core.objective import Objective
from surefit.glm.problem import Problem
from surefit.records import cached_property, record
from surefit.solvers.prices import shuns_hessian

_NO_PART = 1e-6  # A smaller share of a null vector is rounding error.


@record
class TermStatus:
    """What has been decided for each term."""

    l2: Floats
    allowed: Mask  # False for those that selection left out, and for an intercept that is not wanted
    reference: Mask
    collinear: Mask
    rescued: Mask  # given a penalty, since they had no finite or unique estimate without one
    entangled: Mask  # levels that make another effect's term collinear, and so stand for that too

    @cached_property
    def active(self) -> Mask:
        return self.allowed & ~(self.reference | self.collinear)

    @cached_property
    def free(self) -> Mask:
        """Active and unpenalised."""
        return self.active & (self.l2 == 0)


def candidates(problem: Problem, l2: Floats, allowed: Mask | None) -> TermStatus:
    """Return the terms before any is made a reference or found to depend on others."""
    layout = problem.layout
    allowed = ~np.zeros(layout.terms, bool) if allowed is None else allowed.copy()
    allowed[0] = layout.intercept
    # Beside an intercept a constant column can only be 0, under any penalty.
    none, constant = np.zeros(layout.terms, bool), problem.summary.constant & allowed
    constant[0] = False
    idle = constant if layout.intercept else constant & (problem.moments.mean == 0)
    return TermStatus(l2, allowed, none, idle | (problem.negligible & (l2 > 0)), none, none)


def with_references(layout: Columns, terms: TermStatus, lost: Integers | None = None) -> TermStatus:
    """Return the terms with a reference level for each unpenalised category."""
    if not layout.has_categories:
        return terms
    hidden = layout.references((terms.l2 == 0) & terms.allowed, terms.allowed, lost)
    return replace(terms, reference=hidden & ~terms.collinear)


def is_underdetermined(problem: Problem, terms: TermStatus) -> bool:
    """Whether there are more unpenalised terms than rows."""
    return problem.layout.terms > problem.rows and bool(
        with_references(problem.layout, terms).free.sum() > problem.rows
    )


def settle(
    problem: Problem, terms: TermStatus, precise: bool, firth: bool = False, lost: Integers | None = None
) -> tuple[TermStatus, Objective]:
    """Choose the references, and leave out the collinear terms.

    A term that has `lost` classes to separation is the last choice for either. Were it left out, the terms that
    stand for it would all be separated in its place.
    """
    terms = with_references(problem.layout, terms, lost)
    objective = ranked = problem.objective(terms.l2, terms.active, precise, firth)
    if lost is not None:
        first, slopes = np.split(objective.terms, [objective.has_intercept])
        ranked = replace(objective, terms=np.append(first, slopes[np.argsort(-lost[slopes], kind="stable")]))
    if (factor := _singular_factor(problem, ranked)) is None:
        return terms, objective
    dropped = ranked.dropped_terms(factor)
    shares = ranked.by_term(np.abs(factor.null)).max(axis=0)
    aliases = ranked.each(np.arange(len(dropped)))[factor.dropped]
    entangled = problem.layout.entangled(aliases, shares > _NO_PART * shares.max(axis=0))
    return replace(terms, collinear=terms.collinear | dropped, entangled=entangled), objective.without(dropped)


def _singular_factor(problem: Problem, objective: Objective) -> Factor | None:
    if not objective.has_hessian or shuns_hessian(objective):
        return None
    start = problem.start(objective)
    sampled = None if objective.summary.normal else objective.sampled or objective.single
    # Columns that are independent in a sample, or in single precision, are so in all rows.
    if sampled is not None and not sampled.curvature(start).dropped.any():
        return None
    factor = objective.curvature(start)
    return factor if factor.null.size else None
