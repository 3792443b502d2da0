"""A fit: every step that the data decides, from features to coefficients. Validation repeats just this."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from surefit.core.arrays import Floats, frozen
from surefit.core.block import Block, Rows
from surefit.core.families import Binary, Linear, Multinomial
from surefit.fitting.estimate import Estimate, estimate
from surefit.fitting.penalties import choose_l1, choose_l2
from surefit.fitting.problem import Problem
from surefit.fitting.selection import select
from surefit.fitting.task import Task
from surefit.model.predictor import Predictor
from surefit.terms.centring import uncentre
from surefit.terms.encoding import Encoding
from surefit.terms.features import Features, TableFeatures


@dataclass(frozen=True)
class Fit:
    task: Task  # with the degree, penalties and features that were chosen
    encoding: Encoding
    parts: list[Estimate]  # one, or one a class for one-vs-all
    dropped: tuple[str, ...] = ()  # the effects that selection left out

    @cached_property
    def predictor(self) -> Predictor:
        design = self.parts[0].objective.design
        working = np.concatenate([part.objective.coefficients(part.solution.theta) for part in self.parts])
        return Predictor(self.task.kind, design.units.shift, working * design.factors)

    def scores(self, features: Features) -> Floats:
        return self.predictor.scores(features.scored(self.encoding), self.encoding.widen)


def fit(task: Task, final: bool = True) -> Fit:
    """With the degree already settled. A fit that is not `final` serves only to score held-out rows."""
    options = task.options
    expanded = task.features
    if isinstance(expanded, TableFeatures):
        expanded = expanded.to_degree(int(options.degree))
    # Penalties and gradient descent are defined on the raw powers.
    centred = not options.penalised and options.solver != "gd"
    found = _fit_encoded(task, expanded, centred, final)
    return _fit_encoded(task, expanded, False, final) if _needs_raw_powers(found) else found


def _needs_raw_powers(found: Fit) -> bool:
    if not found.encoding.centres:
        return False
    raw = uncentre(found.encoding.layout, found.encoding.centres, found.predictor.coefficients)
    return any(part.terms.l2.any() or raw[:, part.terms.collinear].any() for part in found.parts)


def _fit_encoded(task: Task, features: Features, centred: bool, final: bool) -> Fit:
    options = task.options
    encoding, rows = features.encode(centred)
    problems = _problems(task, encoding, rows)
    allowed = None
    dropped: tuple[str, ...] = ()
    if options.select:
        allowed = select(problems, backward=options.select == "backward")
        kept = [slots.effect for slots in encoding.layout.slots if allowed[slots.terms].any()]
        dropped = tuple(effect.name() for effect in encoding.effects if effect not in kept)
        if isinstance(features, TableFeatures):
            # The model must not ask for columns that it does not use.
            encoding, rows = features.only(kept).encode(centred)
            problems, allowed = _problems(task, encoding, rows), None
    l2, l1 = options.l2, options.l1
    if isinstance(l2, str):
        assert not isinstance(l1, str)
        l2 = choose_l2(problems, l1)
    if isinstance(l1, str):
        l1 = choose_l1(problems, problems[0].by_term(l2))
    parts = [estimate(problem, problem.by_term(l2), l1, final=final, allowed=allowed) for problem in problems]
    return Fit(replace(task, options=replace(options, l2=l2, l1=l1)), encoding, parts, dropped)


def _problems(task: Task, encoding: Encoding, rows: Rows) -> list[Problem]:
    problem = partial(Problem, layout=encoding.layout, options=task.options, counted=task.counted)
    classes = len(task.target.classes)
    if task.kind == "multinomial":
        return [problem(rows, family=Multinomial(classes, separate=bool(task.options.l1)))]
    if task.kind != "ovr":
        return [problem(rows, family=Binary() if classes else Linear())]

    def against_rest(number: int, block: Block) -> Block:
        return replace(block, target=frozen((block.target == number).view(np.uint8)))

    each = (replace(rows, blocks=rows.blocks.map(partial(against_rest, number))) for number in range(classes))
    return [problem(own, family=Binary()) for own in each]
