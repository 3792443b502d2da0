"""What any fit has, with no inference: its estimates, its baseline, and how it was solved."""

from __future__ import annotations

from dataclasses import replace
from math import sqrt
from typing import TYPE_CHECKING

import numpy as np

from surefit.arrays import Floats
from surefit.fitting.coefficients import Coefficients, shift_of
from surefit.fitting.decisions import decisions
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.setup.options import Options
from surefit.model.predictor import Predictor
from surefit.model.records import AbsorbedEffect, Curve, Estimates, Facts, RateTrial, SolverRun, WholeEffect
from surefit.model.result import Result
from surefit.model.target import Baseline, plausible_range
from surefit.response import Response
from surefit.terms.encoding import Encoding, PlainEncoding
from surefit.terms.layout import Slots

if TYPE_CHECKING:
    from surefit.model.assessment import Scored

_PATH_POINTS = 200  # as many as a chart can show


def summarise(fitted: Fit, given: Options) -> Result:
    """Return the result of a fit whose options were `given` so by the user."""
    task, options, first = fitted.task, fitted.task.options, fitted.glm
    l2 = options.l2 or float(first.terms.l2[first.terms.rescued].max(initial=0))
    curves: tuple[Curve, ...] = ()
    formula = None
    if fitted.penalties:
        from surefit.fitting.curves import amounts, curves_of, formula_of

        curves, formula, l2 = curves_of(fitted), formula_of(fitted), amounts(fitted) if isinstance(l2, str) else l2
    notes, absorbed = (*task.notes, *decisions(fitted)), tuple[AbsorbedEffect, ...]()
    if fitted.absorbed or fitted.encoding.layout.has_categories:
        from surefit.fitting.absorption_notes import absorbed_effects, absorption_notes

        notes, absorbed = (*notes, *absorption_notes(fitted)), absorbed_effects(fitted)
    provenance, used = task.provenance, fitted.rows.shape.rows
    if used != provenance.rows.used:
        provenance = replace(provenance, rows=replace(provenance.rows, used=used))
    facts = Facts(
        **vars(provenance),
        level=options.level,
        observations=first.observations if task.provenance.counts else None,
        absorbed=absorbed,
        conditional=bool(first.conditional),
        goal=str(options.goal),
        l2=l2 if isinstance(l2, dict) else float(l2),  # type: ignore[arg-type]
        l1=float(options.l1),
        degree=int(options.degree),
        scale=options.scale,
        firth=options.firth,
        chosen=tuple(sorted(task.chosen)),
        solver=_solver(fitted),
        clusters=min(fitted.clusters) if task.provenance.cluster_columns else None,
        threshold_rule=options.threshold if isinstance(options.threshold, str) else None,
        options=given.given(),
        curves=curves,
        formula=formula,
        smearing=_smearing(fitted) if task.target.transform else None,
        categories=tuple(
            whole_effect(fitted, part, [slots])
            for part in range(len(fitted.glm.parts))
            for slots in fitted.encoding.layout.categorical
            if not slots.effect.penalised
        ),
    )
    threshold = options.threshold if isinstance(options.threshold, float) else 0.5
    predictor, shift = fitted.predictor, shift_of(fitted)
    return Result(
        task.target,
        _encoding(fitted, shift),
        task.offsets,
        Predictor(predictor.family, predictor.shift if fitted.absorbed else shift, predictor.coefficients, threshold),
        _estimates(fitted),
        _baseline(fitted),
        facts,
        notes,
        tuple([tuple(np.divide(part.solution.costs, part.weight).tolist()) for part in first.parts]),
        identifiers=task.identifiers,
    )


def whole_effect(fitted: Fit, part: int, group: list[Slots]) -> WholeEffect:
    """Describe a category, or a number's several terms, in one part of the fit."""
    effect, label = group[0].effect, fitted.task.target.classes[part] if len(fitted.glm.parts) > 1 else None
    if effect.degree > 1 or not effect.categories:
        return WholeEffect(name=effect.name(), label=label)
    category = fitted.encoding.category(effect.categories[0])
    references = fitted.glm.parts[part].terms.reference[group[0].terms]
    reference = category.levels[int(references.argmax())] if references.any() else None
    counts = dict(zip(category.levels, category.counts, strict=True))
    return WholeEffect(name=effect.name(), reference=reference, counts=counts, label=label)


def _estimates(fitted: Fit) -> Estimates:
    parts = [Coefficients(fitted, part) for part in fitted.glm.parts]
    arrays = [(each.shown, each.statuses, each.estimates, each.standardised) for each in parts]
    return Estimates(*(arrays[0] if len(parts) == 1 else map(np.concatenate, zip(*arrays, strict=True))))


def _encoding(fitted: Fit, shift: Floats) -> Encoding:
    """The means of a matrix's columns are known only once the fit has read the rows."""
    if not isinstance(fitted.encoding, PlainEncoding):
        return fitted.whole_encoding
    problem = fitted.glm.problem
    means = (problem.moments.mean / problem.design.factors)[1:]
    return PlainEncoding(fitted.encoding.layout, means + shift, problem.spreads[1:])


def _baseline(fitted: Fit) -> Baseline:
    task, problem = fitted.task, fitted.glm.problem
    sums = problem.summary
    if task.target.classes:
        totals = np.array([part.problem.totals for part in fitted.glm.parts])
        summary = task.family.baseline(totals[0] if len(totals) == 1 else totals[:, 1]).tolist()
    elif sums.normal and fitted.encoding.layout.intercept and not (task.offsets or fitted.absorbed):
        excess, square = sums.normal.cross.item(0) / sums.moments.weight, sums.normal.square / sums.moments.weight
        summary = [sums.normal.level + excess, sqrt(max(square - excess * excess, 0.0))]
    else:
        weight, total, _ = fitted.rows.responses.reduce(Response.moments)
        square = fitted.rows.responses.reduce(lambda each: each.moments(total / weight))[2]
        summary = [float(total / weight), float(np.sqrt(square / weight))]
    if not task.offsets:
        return Baseline(tuple(summary), plausible=_plausible(fitted))
    if fitted.absorbed:
        # The model with no features has no absorbed effects either.
        problem = problem.on(
            replace(fitted.rows, blocks=fitted.rows.blocks.map(lambda block: replace(block, absorbed=None)))
        )
    return Baseline(tuple(summary), tuple((task.family.basis @ problem.null[:, 0]).tolist()), _plausible(fitted))


def _plausible(fitted: Fit) -> tuple[float, float] | None:
    task = fitted.task
    if task.family.of_probability:
        return None
    ends = task.features.responses.reduce(lambda each: [each.target.min(), each.target.max()])
    low, high = sorted(task.target.undo(np.array([min(ends), max(ends)], np.float64)).tolist())
    return plausible_range(low, high)


def _solver(fitted: Fit) -> SolverRun:
    first, weight = fitted.glm.solution, fitted.glm.weight
    runs = [
        (each.solution.converged, each.solution.iterations, each.design.passes, each.solution.costs[-1])
        for each in fitted.glm.parts
    ]
    converged, iterations, passes, costs = zip(*runs, strict=True)
    return SolverRun(
        name=first.name,
        converged=all(converged),
        iterations=max(iterations),
        passes=sum(passes),
        cost=sum(costs) / weight,
        learning_rate=first.learning_rate,
        trials=tuple(RateTrial(rate, tuple(np.divide(costs, weight).tolist())) for rate, costs in first.trials),
        path=None if (path := _path(fitted)) is None else path.tolist(),
    )


def _path(fitted: Fit) -> Floats | None:
    """Return the intercept and the one slope at some iterations, the early ones closest together, if that is all."""
    part = fitted.glm
    if not part.solution.path or len(fitted.glm.parts) > 1 or list(part.objective.terms) != [0, 1]:
        return None
    steps = np.unique(np.geomspace(1, len(part.solution.path), _PATH_POINTS).round().astype(int)) - 1
    path = np.array(part.solution.path)[steps] * part.design.factors[:2]
    path[:, 0] -= path[:, 1] * shift_of(fitted)[:1].sum()
    return path


def _smearing(fitted: Fit) -> float | None:
    """The mean over the residuals that turns a transformed target's prediction into its mean, if it has one."""
    from surefit.model.smearing import smearing_of

    if (rule := smearing_of(fitted.task.target.transform)) is None:
        return None

    def sums(block: Scored) -> tuple[float, float]:
        return block.response.total(rule.of_residuals(block.response.target - block.eta[0])), block.response.total()

    total, weight = fitted.training_scores().reduce(sums)
    return total / weight
