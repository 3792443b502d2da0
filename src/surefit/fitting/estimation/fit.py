"""A fit: every step that the data decides, from features to coefficients. Validation repeats just this."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.core.block import COSTLY_SIDE, MOST_HESSIAN_OUTPUTS, Rows
from surefit.core.sources.source import Source
from surefit.errors import OptionError
from surefit.fitting.estimation.support import NeedsPenalty, penalised, unpenalised
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.task import CannotExplain, Task
from surefit.glm import Control, GLMFit, Penalty, Problem, fit_glm
from surefit.model.predictor import Predictor
from surefit.notes import Note, listed
from surefit.records import cached_property, record
from surefit.response import Response
from surefit.solvers.descent import AUTOMATIC
from surefit.terms.centring import uncentre
from surefit.terms.encoding import Encoding
from surefit.terms.features import Features, TableFeatures
from surefit.terms.layout import Layout

if TYPE_CHECKING:
    from surefit.fitting.estimation.absorbed import Absorbed
    from surefit.glm.marginal import Penalties
    from surefit.model.assessment import Scored
    from surefit.terms.effects import Effect


@record
class Fit:
    task: Task  # with the degree, penalties, features and family's parameters that were chosen
    encoding: Encoding
    rows: Rows
    glm: GLMFit
    dropped: tuple[str, ...] = ()  # the effects that selection left out
    penalties: Sequence[Penalties] = ()  # of each part, if they were estimated by marginal likelihood
    found: Sequence[Effect] | None = None  # the effects that a search added
    absorbed: Absorbed | None = None  # if there are such effects, which `encoding` and `rows` then lack

    @property
    def is_costly(self) -> bool:
        return self.glm.size > COSTLY_SIDE

    @cached_property
    def predictor(self) -> Predictor:
        if self.absorbed:
            return self.absorbed.predictor(self.glm)
        return Predictor(self.task.family, self.glm.design.units.shift, self.glm.coefficients)

    @property
    def whole_encoding(self) -> Encoding:
        """That of the predictor."""
        return self.absorbed.encoding if self.absorbed else self.encoding

    @cached_property
    def clusters(self) -> list[int]:
        """How many the rows come in: of each kind, and of two kinds also the pairs. There may be none."""
        ways = range({0: 0, 1: 1, 2: 3}[len(self.task.provenance.cluster_columns)])
        spans = self.task.features.spans(len(ways))

        def count(response: Response) -> tuple[Integers, ...]:
            return tuple(np.bincount(response.grouping(way), minlength=spans[way]) for way in ways)

        if not (self.absorbed and ways):
            return spans
        return [int(np.count_nonzero(rows)) for rows in self.rows.responses.reduce(count)]

    def scores(self, features: Features) -> Source[Scored]:
        from surefit.model.assessment import Scored

        rows = features.scored(self.whole_encoding)
        score = self.predictor.scorer(rows.shape.dense, self.whole_encoding.widen)
        return self.predictor.design(rows).map(lambda matrix: Scored.of(matrix.block, score(matrix)))

    def training_scores(self) -> Source[Scored]:
        from surefit.model.assessment import Scored

        working = self.glm.working
        return self.glm.design.map(lambda matrix: Scored.of(matrix.block, matrix.linear_predictor(working)))

    def loss(self, scores: Source[Scored]) -> tuple[float, float]:
        """Return the weighted sum of the rows' losses, and that of their frequencies."""
        family = self.task.family

        def summarise(block: Scored) -> tuple[float, float]:
            response = block.response
            return response.total(family.prediction_losses(block.eta, response.target)), response.frequencies.sum()

        return scores.reduce(summarise)


def fit_task(task: Task, final: bool = True) -> Fit:
    """Fit, choosing whatever is `auto`. A choice is made again once the family's own parameter is known."""
    once = fit
    if task.options.degree == "auto":
        from surefit.fitting.estimation.degree import at_best_degree as once  # type: ignore[assignment]
    fitted = once(task, final)
    if (fitted.task.chosen or fitted.penalties or task.options.select) and fitted.task.family != task.family:
        fitted = once(replace(task, family=fitted.task.family), final)
    if not fitted.encoding.plain:
        from surefit.fitting.estimation.holding import is_held

        fitted.whole_encoding.held = fitted.whole_encoding.explicit.held = is_held(task, fitted)
    return fitted


def fit(task: Task, final: bool = True) -> Fit:
    """Fit with the degree already settled. A fit that is not `final` serves only to score held-out rows."""
    options, expanded = task.options, _expanded(task)
    if options.l2 == "each" or (isinstance(expanded, TableFeatures) and expanded.has_smooths):
        from surefit.fitting.estimation.smoothing import fit_smoothed

        return fit_smoothed(task, expanded, final)
    if isinstance(expanded, TableFeatures) and expanded.absorbed:
        fitted = _fit_within(task, expanded, True, final)
        return _fit_within(task, expanded, False, final) if _needs_raw_powers(fitted) else fitted
    # Penalties and gradient descent are defined on the raw powers.
    centred = not options.penalised and options.solver != "gd"
    try:
        fitted = _fit_encoded(task, expanded, centred, final)
        return _fit_encoded(task, expanded, False, final) if _needs_raw_powers(fitted) else fitted
    except NeedsPenalty as need:
        reason = need.reason
    if options.goal == "explain" and final:
        raise CannotExplain(reason, _way_back(task, reason), l2="auto")
    message = f"{reason.message}, so every term got the penalty that predicts best. --l2 0 forbids any."
    notes = (*task.notes, replace(reason, message=message))
    task = replace(task.with_options(l2="auto"), chosen=task.chosen | {"l2"}, notes=notes)
    return _fit_encoded(task, expanded, False, final)


def fit_along(task: Task, name: str, amounts: Sequence[float]) -> Iterator[Fit]:
    """Yield a trial fit at each of these amounts of the penalty `name`, along one path. The other stays as it is."""
    from surefit.glm.path import fit_path

    encoding, rows = _expanded(task).encode(centred=False)
    tasks = [task.with_options(**{name: float(amount)}) for amount in amounts]
    penalties = [Penalty(l2_by_term(encoding.layout, each.options.l2), float(each.options.l1)) for each in tasks]
    paths = (fit_path(problem, penalties, control=Control("trial")) for problem in _problems(tasks[0], encoding, rows))
    for each, parts in zip(tasks, zip(*paths, strict=True), strict=True):
        yield Fit(each, encoding, rows, as_one(parts, rows))


def as_one(parts: Sequence[GLMFit], rows: Rows) -> GLMFit:
    """Return the only fit, or those of all classes together."""
    if len(parts) == 1:
        return parts[0]
    from surefit.glm.one_vs_all import OneVsAllFit

    return OneVsAllFit(*(getattr(parts[0], each.name) for each in fields(GLMFit)), by_class=parts, rows=rows)


def _expanded(task: Task) -> Features:
    features = task.features
    return features.to_degree(int(task.options.degree)) if isinstance(features, TableFeatures) else features


def _way_back(task: Task, reason: Note) -> str:
    if task.family.slopes > MOST_HESSIAN_OUTPUTS:
        return "To explain, merge them into fewer."
    if reason.kind == "underdetermined":
        return "To explain, use fewer terms or more rows."
    return "To explain, --exclude what separates them" + (
        ", or give --firth." if "firth" in task.family.options else "."
    )


def _needs_raw_powers(fitted: Fit) -> bool:
    if not fitted.encoding.centres:
        return False
    if not any(part.terms.l2.any() or part.limit or part.terms.collinear.any() for part in fitted.glm.parts):
        return False
    raw = uncentre(fitted.encoding.layout, fitted.encoding.centres, fitted.glm.coefficients)
    numeric = slice(1, 1 + fitted.encoding.layout.dense)
    return any(
        part.terms.l2.any() or part.separated[:, numeric].any() or raw[:, part.terms.collinear].any()
        for part in fitted.glm.parts
    )


def _fit_within(task: Task, features: TableFeatures, centred: bool, final: bool) -> Fit:
    """No penalty is chosen, since the effects would escape it. Separated rows are gone before the usual fit."""
    from surefit.fitting.estimation.absorbed import Absorbed
    from surefit.glm.absorption.conditional import conditioned

    encoding = features.encoding(centred)
    absorbed = Absorbed.of(task, features, encoding)
    rows = absorbed.absorption.rows
    control = Control("inference" if final else "trial", separable="never", rescue=False)
    part = fit_glm(Problem(rows, encoding.layout, task.family, task.options.scale, task.counted), control=control)
    if absorbed.are_matched_sets(task):
        part, moves = conditioned(part, absorbed.slots[0].terms.size)
        rows, effects = part.design.rows, [absorbed.absorption.of_target[0] + moves]
        absorbed = replace(absorbed, absorption=replace(absorbed.absorption, rows=rows, of_target=effects))
    return Fit(task, encoding, rows, part, absorbed=absorbed)


def _fit_encoded(task: Task, features: Features, centred: bool, final: bool) -> Fit:
    options, grouped = task.options, task.holdout == "clusters"
    encoding, rows = features.encode(centred)
    problems, allowed = _problems(task, encoding, rows), None
    dropped: tuple[str, ...] = ()
    if options.select:
        from surefit.fitting.estimation.selection import select

        allowed = select(problems, encoding.layout, backward=options.select == "backward")
        kept = [slots.effect for slots in encoding.layout.slots if allowed[slots.terms].any()]
        dropped = tuple(slots.effect.name() for slots in encoding.layout.wholes if not allowed[slots.terms].any())
        if isinstance(features, TableFeatures):
            # The model must not ask for columns that it does not use.
            encoding, rows = features.only(kept).encode(centred)
            problems, allowed = _problems(task, encoding, rows), None
    l1, l2 = options.l1, options.l2
    starts: Sequence[Floats | None] = [None] * len(problems)
    if "auto" in (l1, l2):
        from surefit.glm.search import choose_both, choose_l1, choose_l2

        if l1 == l2:
            l1, l2 = choose_both(problems, grouped)
        if l2 == "auto":
            l2, warm = choose_l2(problems, float(l1), allowed, grouped)
            starts = warm if options.settings == AUTOMATIC else starts
        l1 = choose_l1(problems, l2_by_term(encoding.layout, l2), grouped)[0] if l1 == "auto" else l1
    ridge, l1 = l2_by_term(encoding.layout, l2), float(l1)
    if final:
        control = Control("inference" if options.inference else "final", options.settings, allowed)
    else:
        control = Control("trial", allowed=allowed)
    if options.may_be_penalised:
        parts = unpenalised(problems, encoding.layout, control, predicting=options.goal == "predict")
    else:
        parts = penalised(
            problems, encoding.layout, Penalty(ridge, l1, options.firth), control, starts, forbidden=l2 == 0
        )
    family = parts[0].family if task.family.has_own_parameter else task.family
    if family is not task.family or (l1, l2) != (options.l1, options.l2):
        task = replace(task, family=family, options=options.changed(l2=l2, l1=l1))
    return Fit(task, encoding, rows, as_one(parts, rows), dropped)


def _problems(task: Task, encoding: Encoding, rows: Rows) -> list[Problem]:
    return task.problems(encoding.layout, rows, _needs_hessian(task.options, rows))


def _needs_hessian(options: Options, rows: Rows) -> bool:
    """Say whether anything is wanted but a quick ridge fit, or a lasso that will use few of many terms."""
    if options.l1:
        return rows.shape.terms <= min(rows.shape.rows, COSTLY_SIDE)
    ridged = isinstance(options.l2, float) and options.l2 > 0
    ridged |= options.l2 == "auto" and rows.shape.sparse > COSTLY_SIDE
    # With more terms than rows, there will be a penalty unless one is forbidden.
    ridged |= rows.shape.terms > 2 * rows.shape.rows and options.l2 in (None, "auto") and options.goal == "predict"
    return not ridged or options.solver not in ("auto", "cg", "lbfgs") or options.inference


def l2_by_term(layout: Layout, l2: float | str | Mapping[str, float] | None) -> Floats | float:
    """Return the user's penalty as one amount, or one for each term. A column's name stands for all of its levels."""
    if l2 is None or isinstance(l2, float | int | str):
        return float(l2 or 0.0)
    known = {slots.effect.name(): slots.terms.ravel() for slots in layout.wholes}
    known |= {name: np.array([term]) for term, name in enumerate(layout.names) if term}
    loosely = {name.replace(" ", "").casefold(): terms for name, terms in known.items()}
    meant = {name: known.get(name, loosely.get(name.replace(" ", "").casefold())) for name in l2}
    if absent := [name for name, terms in meant.items() if terms is None]:
        reason = "The intercept is never penalised." if "intercept" in absent else f"The terms are {listed(known, 20)}."
        raise OptionError(f"--l2 names {listed(absent)}, which is not a term that can be penalised. {reason}")
    amounts = np.zeros(layout.terms)
    for name in sorted(l2, key=lambda name: -np.asarray(meant[name]).size):
        amounts[meant[name]] = l2[name]
    return amounts
