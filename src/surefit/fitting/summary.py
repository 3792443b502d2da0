"""What any fit has, with no inference: its estimates, its baseline, and how it was solved."""

from dataclasses import replace

import numpy as np

from surefit.arrays import Floats
from surefit.fitting.absorption_notes import absorbed_effects, absorption_notes
from surefit.fitting.decisions import decisions
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.inference.coefficients import Coefficients, shift_of
from surefit.fitting.setup.options import Options
from surefit.model.assessment import Scored
from surefit.model.records import Estimates, Facts, RateTrial, SolverRun, WholeEffect
from surefit.model.result import Result
from surefit.model.smearing import smearing_of
from surefit.model.target import Baseline
from surefit.response import Response
from surefit.terms.encoding import Encoding, PlainEncoding
from surefit.terms.layout import Slots

_PATH_POINTS = 200  # as many as a chart can show


def summarise(fitted: Fit, given: Options) -> Result:
    """Return the result of a fit whose options were `given` so by the user."""
    coefficients = [Coefficients(fitted, part) for part in fitted.glm.parts]
    task, options, first = fitted.task, fitted.task.options, fitted.glm
    l2 = options.l2 or float(first.terms.l2[first.terms.rescued].max(initial=0))
    facts = Facts(
        **vars(replace(task.provenance, rows=replace(task.provenance.rows, used=fitted.rows.shape.rows))),
        level=options.level,
        observations=first.observations if task.provenance.counts else None,
        absorbed=absorbed_effects(fitted),
        conditional=bool(first.conditional),
        goal=str(options.goal),
        l2=l2 if isinstance(l2, dict) else float(l2),  # type: ignore[arg-type]
        l1=float(options.l1),
        degree=int(options.degree),
        scale=options.scale,
        firth=options.firth,
        chosen=tuple(sorted(task.chosen)),
        solver=_solver(fitted),
        clusters=min(fitted.clusters, default=None),
        threshold_rule=options.threshold if isinstance(options.threshold, str) else None,
        options=given.given(),
        smearing=_smearing(fitted) if task.target.transform else None,
        categories=tuple(
            whole_effect(fitted, part, [slots])
            for part in range(len(fitted.glm.parts))
            for slots in fitted.encoding.layout.categorical
        ),
    )
    fields = ("shown", "statuses", "estimates", "standardised")
    estimates = Estimates(*(np.concatenate([getattr(each, name) for each in coefficients]) for name in fields))
    threshold = options.threshold if isinstance(options.threshold, float) else 0.5
    costs = ([cost / part.weight for cost in part.solution.costs] for part in fitted.glm.parts)
    return Result(
        task.target,
        _encoding(fitted),
        task.offsets,
        replace(
            fitted.predictor, shift=fitted.predictor.shift if fitted.absorbed else shift_of(fitted), threshold=threshold
        ),
        estimates,
        _baseline(fitted),
        facts,
        (*task.notes, *decisions(fitted), *absorption_notes(fitted)),
        tuple(map(tuple, costs)),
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


def _encoding(fitted: Fit) -> Encoding:
    """The means of a matrix's columns are known only once the fit has read the rows."""
    if not isinstance(fitted.encoding, PlainEncoding):
        return fitted.whole_encoding
    summary = fitted.glm.problem.summary
    means, sds = (
        each[1:] / summary.design.factors[1:] for each in (summary.moments.mean, summary.moments.variance**0.5)
    )
    return PlainEncoding(fitted.encoding.layout, means + shift_of(fitted), sds)


def _baseline(fitted: Fit) -> Baseline:
    task, problem = fitted.task, fitted.glm.problem
    sums, totals = problem.summary, [part.problem.totals for part in fitted.glm.parts]
    if task.target.classes:
        summary = task.family.baseline(np.array(totals)[0] if len(totals) == 1 else np.array(totals)[:, 1]).tolist()
    elif sums.normal and fitted.encoding.layout.intercept and not (task.offsets or fitted.absorbed):
        excess, square = sums.normal.cross[0] / sums.moments.weight, sums.normal.square / sums.moments.weight
        summary = [float(sums.normal.level + excess), float(np.sqrt(max(square - excess**2, 0.0)))]
    else:
        weight, total, _ = fitted.rows.responses.reduce(Response.moments)
        square = fitted.rows.responses.reduce(lambda each: each.moments(total / weight))[2]
        summary = [float(total / weight), float(np.sqrt(square / weight))]
    if not task.offsets:
        return Baseline(tuple(summary))
    if fitted.absorbed:
        # The model with no features has no absorbed effects either.
        problem = problem.on(
            replace(fitted.rows, blocks=fitted.rows.blocks.map(lambda block: replace(block, absorbed=None)))
        )
    return Baseline(tuple(summary), tuple((task.family.basis @ problem.null[:, 0]).tolist()))


def _solver(fitted: Fit) -> SolverRun:
    parts, first = fitted.glm.parts, fitted.glm.solution
    weight = parts[0].problem.moments.weight
    return SolverRun(
        name=first.name,
        converged=all(part.solution.converged for part in parts),
        iterations=max(part.solution.iterations for part in parts),
        passes=sum(part.design.passes for part in parts),
        cost=sum(part.solution.costs[-1] for part in parts) / weight,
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
    if (rule := smearing_of(fitted.task.target.transform)) is None:
        return None

    def sums(block: Scored) -> tuple[float, float]:
        return block.response.total(rule.of_residuals(block.response.target - block.eta[0])), block.response.total()

    total, weight = fitted.training_scores().reduce(sums)
    return total / weight
