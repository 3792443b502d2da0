"""From a task to its result: fit, infer, validate, choose the threshold, and say what was found."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from surefit import progress
from surefit.core.arrays import Array, Floats
from surefit.fitting.decisions import decisions, undetermined, untested
from surefit.fitting.estimation.degree import fit_task
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.inference.coefficients import Reading, shift_of
from surefit.fitting.inference.errors import Errors, choose_errors
from surefit.fitting.inference.marginal import marginal_effects
from surefit.fitting.inference.new_rows import smearing, uncertainty
from surefit.fitting.inference.uncertainty import Inference, can_infer
from surefit.fitting.judging.judgement import judge
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.task import Task
from surefit.model.result import FIGURES, Result
from surefit.terms.effects import Variable
from surefit.terms.encoding import Encoding, PlainEncoding
from surefit.terms.layout import Slots


def run(task: Task, given: Options) -> tuple[Result, Task]:
    """Return the result, and the task with what it holds out settled. `given` are the user's own options."""
    options = task.options
    options.check_model(task.kind, task.target.type.name)
    automatic = (name for name in ("degree", "l1", "l2") if getattr(options, name) == "auto")
    task = replace(task, chosen=frozenset(automatic))
    with progress.step("fitting"):
        found = fit_task(task)
    settings, encoding, errors = _settings(found), _encoding(found), choose_errors(found)
    if errors.method == "hac" or options.time:
        task, found = replace(task, holdout="forward"), replace(found, task=replace(found.task, holdout="forward"))
    readings = [Reading(found, part) for part in found.parts]
    inferences: list[Inference] = []
    if all(map(can_infer, readings)):
        inferences = [Inference(reading, errors, _biased(found, given)) for reading in readings]
    baseline = _baseline(found)
    judgement = judge(task, found, baseline, inferences)
    facts = settings | _dependence(task, errors) | task.facts | judgement.facts
    facts["options"] = given.given()
    facts["intervals"] = inferences[0].method if inferences else None
    facts["categories"] = list(_categories(found, inferences))
    facts["smearing"] = smearing(found)
    facts["marginal_effects"] = marginal_effects(found) if inferences and task.kind != "linear" else None
    table = _table(readings, inferences)
    doubts = (*errors.notes, *undetermined(found, table), *untested(found, inferences)) if inferences else ()
    result = Result(
        task.target,
        encoding,
        replace(found.predictor, shift=shift_of(found), threshold=judgement.threshold),
        table,
        baseline,
        facts,
        (*found.task.notes, *decisions(found), *doubts, *judgement.notes),
        tuple(
            tuple(np.divide(part.solution.costs, part.problem.survey.moments.weight).tolist()) for part in found.parts
        ),
        uncertainty(encoding, inferences, facts["validation"]),
        task.identifiers,
    )
    return result, task


def _biased(found: Fit, given: Options) -> bool:
    """Whether the estimates are bent by a penalty or by filled gaps that the user did not ask for."""
    filled = any(each.missing for each in found.encoding.inputs.values())
    return (given.l2 is None and "l2" in found.task.chosen) or (given.missing is None and filled)


def _dependence(task: Task, errors: Errors) -> dict[str, Any]:
    series = task.series if task.holdout == "forward" else None
    lags = round(errors.lags * series.dates_a_period) if series and errors.method == "hac" else None
    return {"clusters": task.clusters or None, "time": series and series.time, "lags": lags}


def _encoding(found: Fit) -> Encoding:
    if not isinstance(found.encoding, PlainEncoding):
        return found.encoding
    survey = found.parts[0].problem.survey
    return found.encoding.with_means((survey.moments.mean / survey.design.factors)[1:] + shift_of(found))


def _baseline(found: Fit) -> tuple[float, ...]:
    totals = [part.problem.totals for part in found.parts if part.problem.totals is not None]
    if totals:
        weights = totals[0] if len(totals) == 1 else np.array(totals)[:, 1]
        return tuple((weights / weights.sum()).tolist())
    survey = found.parts[0].problem.survey
    if survey.normal is None or not found.encoding.layout.intercept:
        mean = found.task.features.average(lambda target: target)
        return mean, float(np.sqrt(found.task.features.average(lambda target: (target - mean) ** 2)))
    offset, square = (
        survey.normal.cross[0] / survey.moments.weight,
        survey.normal.square / survey.moments.weight,
    )
    return float(survey.normal.level + offset), float(np.sqrt(max(square - offset**2, 0.0)))


def _settings(found: Fit) -> dict[str, Any]:
    options, parts = found.task.options, found.parts
    solutions, rescued = [part.solution for part in parts], parts[0].terms.rescued
    solver = {
        "name": solutions[0].name,
        "converged": all(solution.converged for solution in solutions),
        "iterations": max(solution.iterations for solution in solutions),
        "passes": sum(part.objective.design.passes for part in parts),
        "cost": sum(part.solution.costs[-1] / part.problem.survey.moments.weight for part in parts),
        "learning_rate": solutions[0].learning_rate,
        "trials": [
            {"learning_rate": rate, "costs": np.divide(costs, parts[0].problem.survey.moments.weight)}
            for rate, costs in solutions[0].trials
        ],
        "path": _path(found),
    }
    return {
        "goal": options.goal,
        "rows": {"read": found.task.rows, "used": found.task.rows},
        "named": [],
        "weight_kind": None,
        "l2": options.l2 or float(parts[0].terms.l2[rescued].max(initial=0)),
        "l1": options.l1,
        "degree": options.degree,
        "scale": options.scale,
        "firth": options.firth,
        "chosen": sorted(found.task.chosen),
        "solver": solver,
    }


def _path(found: Fit) -> Floats | None:
    """Of a model with an intercept and one slope: both at up to 200 iterations, the early ones closest together."""
    part = found.parts[0]
    if not part.solution.path or len(found.parts) > 1 or list(part.objective.terms) != [0, 1]:
        return None
    steps = np.unique(np.geomspace(1, len(part.solution.path), 200).round().astype(int)) - 1
    path = np.array(part.solution.path)[steps] * part.objective.design.factors[:2]
    path[:, 0] -= path[:, 1] * shift_of(found)[:1].sum()
    return path


def _table(readings: list[Reading], inferences: list[Inference]) -> dict[str, Array]:
    """Class after class, with the terms in the user's order."""
    order = readings[0].found.encoding.layout.order
    outputs, places = np.nonzero(np.concatenate([reading.shown for reading in readings])[:, order])
    table: dict[str, Array] = {"output": outputs, "term": order[places]}
    figures: list[dict[str, Array]] = [
        {"estimate": reading.estimates, "standardised": reading.standardised, "status": reading.statuses}
        for reading in readings
    ]
    for own, inference in zip(figures, inferences, strict=False):
        own |= inference.figures()
    unknown = np.full(readings[0].estimates.shape, np.nan)
    for name in ("status", *FIGURES):
        table[name] = np.concatenate([own.get(name, unknown) for own in figures])[outputs, table["term"]]
    return table


def _categories(found: Fit, inferences: list[Inference]) -> Iterator[dict[str, Any]]:
    """An entry for each effect with a category, and for each number that has powers."""
    encoding = found.encoding
    groups = [[slots] for slots in encoding.layout.categorical] + (_powers(encoding) if inferences else [])
    for index, part in enumerate(found.parts):
        for group in groups:
            effect = group[0].effect
            entry: dict[str, Any] = {"name": effect.name(), "reference": None, "counts": None}
            entry["class"] = found.task.target.classes[index] if found.task.kind == "ovr" else None
            if effect.degree == 1 and effect.categories:
                category, references = encoding.category(effect.categories[0]), part.terms.reference[group[0].terms]
                entry["counts"] = dict(zip(category.levels, category.counts, strict=True))
                entry["reference"] = category.levels[int(references.argmax())] if references.any() else None
            yield entry | (inferences[index].whole(group) if inferences else {"test": None, "vif": None})


def _powers(encoding: Encoding) -> list[list[Slots]]:
    """For each number with several powers, those, lowest first."""
    by_variable: dict[Variable, list[Slots]] = {}
    for slots in sorted(encoding.layout.slots, key=lambda slots: slots.effect.degree):
        if len(slots.effect.factors) == 1:
            by_variable.setdefault(slots.effect.factors[0][0], []).append(slots)
    return [group for group in by_variable.values() if len(group) > 1]
