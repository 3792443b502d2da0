"""A fit: every step that the data decides, from features to coefficients. Validation repeats just this."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import itemgetter, methodcaller

import numpy as np

from surefit.core.arrays import Floats, Mask
from surefit.core.block import COSTLY_SIDE, Rows
from surefit.core.design import Design
from surefit.core.families import Binary, Linear, Multinomial
from surefit.core.matrix import Matrix
from surefit.core.sources.source import Source
from surefit.fitting.estimation.estimate import Estimate, estimate
from surefit.fitting.estimation.penalties import choose_l1, choose_l2
from surefit.fitting.estimation.problem import Problem
from surefit.fitting.estimation.selection import select
from surefit.fitting.estimation.support import NeedsPenalty, unpenalised
from surefit.fitting.setup.task import CannotExplain, Task
from surefit.model.assessment import Scored
from surefit.model.predictor import Predictor
from surefit.notes import Note
from surefit.terms.centring import uncentre
from surefit.terms.encoding import Encoding
from surefit.terms.features import Features, TableFeatures


@dataclass(frozen=True)
class Fit:
    task: Task  # with the degree, penalties and features that were chosen
    encoding: Encoding
    rows: Rows
    parts: list[Estimate]  # one, or one a class for one-vs-all
    dropped: tuple[str, ...] = ()  # the effects that selection left out

    @property
    def _working(self) -> Floats:
        return np.concatenate([part.objective.coefficients(part.solution.theta) for part in self.parts])

    @property
    def is_costly(self) -> bool:
        return self.parts[0].objective.size > COSTLY_SIDE

    @cached_property
    def predictor(self) -> Predictor:
        design = self.parts[0].objective.design
        return Predictor(self.task.kind, design.units.shift, self._working * design.factors)

    @cached_property
    def design(self) -> Design:
        """Of the training rows with all their classes."""
        own = self.parts[0].objective.design
        return Design(self.rows, own.units, own.tuned) if self.task.kind == "ovr" else own

    def scores(self, features: Features) -> Source[Scored]:
        rows = features.scored(self.encoding)
        score = self.predictor.scorer(rows.shape.dense, self.encoding.widen)
        return self.predictor.design(rows).map(lambda matrix: Scored.of(matrix.block, score(matrix)))

    def training_scores(self) -> Source[Scored]:
        working = self._working
        return self.design.map(lambda matrix: Scored.of(matrix.block, matrix.scores(working)))

    def left_out_scores(self) -> tuple[Source[Scored], Source[Mask]]:
        """Each row's scores after one Newton step without it, and the rows for which that step is unsound."""
        influences = [part.influence for part in self.parts]

        def score(matrix: Matrix) -> tuple[Scored, Mask]:
            scores, unsound = [], np.zeros(matrix.block.rows, bool)
            for number, influence in enumerate(influences):
                _, own, _, leverage = influence.without_each(matrix.against(number) if len(influences) > 1 else matrix)
                scores.append(own)
                unsound |= leverage > influence.most_leverage
            return Scored.of(matrix.block, np.concatenate(scores)), unsound

        found = self.design.map(score).keep()
        return found.map(itemgetter(0)), found.map(itemgetter(1))

    def loss(self, scores: Source[Scored]) -> tuple[float, float]:
        """The weighted sum of the squared errors or log losses, and that of the weights."""
        predictor = self.predictor

        def summarise(block: Scored) -> tuple[float, float]:
            weights = np.ones(block.rows) if block.weights is None else block.weights
            return float(predictor.losses(block.scores, block.target) @ weights), float(weights.sum())

        return scores.reduce(summarise)


def fit(task: Task, final: bool = True) -> Fit:
    """With the degree already settled. A fit that is not `final` serves only to score held-out rows."""
    options = task.options
    expanded = task.features
    if isinstance(expanded, TableFeatures):
        expanded = expanded.to_degree(int(options.degree))
    # Penalties and gradient descent are defined on the raw powers.
    centred = not options.penalised and options.solver != "gd"
    try:
        found = _fit_encoded(task, expanded, centred, final)
        return _fit_encoded(task, expanded, False, final) if _needs_raw_powers(found) else found
    except NeedsPenalty as need:
        reason = need.reason
    if options.goal == "explain" and final:
        raise CannotExplain(reason, _way_back(task, reason), l2="auto")
    message = f"{reason.message}, so every term got the penalty that predicts best. --l2 0 forbids any."
    notes = (*task.notes, replace(reason, message=message))
    task = replace(task, options=replace(options, l2="auto"), chosen=task.chosen | {"l2"}, notes=notes)
    return _fit_encoded(task, expanded, False, final)


def _way_back(task: Task, reason: Note) -> str:
    if reason.kind == "underdetermined":
        return "To explain, use fewer terms or more rows."
    return "To explain, --exclude what separates them" + (", or give --firth." if task.kind == "binary" else ".")


def _needs_raw_powers(found: Fit) -> bool:
    if not found.encoding.centres:
        return False
    raw = uncentre(found.encoding.layout, found.encoding.centres, found.predictor.coefficients)
    numeric = slice(1, 1 + found.encoding.layout.dense)
    return any(
        part.terms.l2.any() or part.separated[:, numeric].any() or raw[:, part.terms.collinear].any()
        for part in found.parts
    )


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
        l2 = choose_l2(problems, l1, allowed)
    if isinstance(l1, str):
        l1 = choose_l1(problems, problems[0].by_term(l2))
    if options.may_be_penalised:
        parts = unpenalised(problems, allowed, final)
    else:
        parts = [estimate(problem, problem.by_term(l2), l1, final=final, allowed=allowed) for problem in problems]
    return Fit(replace(task, options=replace(options, l2=l2, l1=l1)), encoding, rows, parts, dropped)


def _problems(task: Task, encoding: Encoding, rows: Rows) -> list[Problem]:
    problem = partial(
        Problem, layout=encoding.layout, options=task.options, counted=task.counted, grouped=task.holdout == "clusters"
    )
    classes = len(task.target.classes)
    if task.kind == "multinomial":
        return [problem(rows, family=Multinomial(classes, separate=bool(task.options.l1)))]
    if task.kind != "ovr":
        return [problem(rows, family=Binary() if classes else Linear())]
    each = (replace(rows, blocks=rows.blocks.map(methodcaller("against", number))) for number in range(classes))
    return [problem(own, family=Binary()) for own in each]
