"""What the diagnosis found of each assumption of a model's intervals: straight lines, the variance and independence."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from surefit.diagnose.curvature import Curvature
from surefit.diagnose.sample import CHANCE, Sample
from surefit.fitting.setup.task import Task
from surefit.model.records import Check, Facts
from surefit.model.result import Result
from surefit.model.subgroups import subgroups, thirds
from surefit.notes import listed, number

_MOST_COLUMNS, _MOST_LEVELS = 40, 8  # that are tried, which keeps the test to some milliseconds
_UNEQUAL = 1.4  # a ratio of standard deviations, at which one variance is twice the other
_FEWEST_OF_A_GROUP = 10  # rows, without which its mean square is too far from normal for the test


def checks(result: Result, sample: Sample, curvature: Curvature, exact: bool) -> tuple[Check, ...]:
    """Return the checks that apply to the family of a result, which has the rest of its diagnosis already."""
    family, notes = result.family, {note.kind: note.message for note in result.notes}
    found = [_curvature(curvature, notes.get("underfit"))]
    if not family.class_count and family.dispersion in ("fixed", "checked"):
        found.append(_dispersion(result.facts, sample.task, notes.get("overdispersion")))
    elif not (family.class_count or exact):
        found.append(_variance(result, sample))
    if "assumption" in notes:
        fault = "Odds that are not proportional" if family.class_count else "Too many zeros"
        found.append(Check(fault, "fails", notes["assumption"]))
    return (*found, _dependence(result.facts, sample.task, notes.get("dependence")))


def _curvature(curvature: Curvature, underfit: str | None) -> Check:
    fault = "Curvature"
    if bent := [effect.factors[0][0].whole for effect in curvature.lacking if len(effect.factors) == 1]:
        names = listed(dict.fromkeys(replace(variable, basis=None).name for variable in bent), 4)
        spline = bent[0].name if bent[0].basis else f"ns({bent[0].name}, 3)"
        finding = f"The effect of {names} bends more than the model lets it."
        return Check(fault, "fails", finding, f"Try {spline} in a formula, and compare the two.")
    if underfit:
        return Check(fault, "fails", underfit)
    if not curvature.checked:
        finding = "These rows and this fit cannot test a further bend in every number."
        return Check(fault, "not checked", finding, "Try ns(x, 3) for a number x in a formula, and compare the two.")
    return Check(fault, "no sign", "No higher power of a number, or wider spline, fits clearly better.")


def _variance(result: Result, sample: Sample) -> Check:
    """Test for heteroscedasticity as Koenker does: have the squared Pearson residuals one mean in every group?"""
    fault, scored, encoding = "Unequal variance", sample.scored, result.encoding
    squares = scored.pearson_residuals(result.family, sample.task.counted) ** 2
    weights = scored.response.frequencies if sample.task.counted else np.ones(scored.rows)
    sums = np.array([np.ones(scored.rows), weights, weights * squares, squares, squares**2]).T
    names = [name for name in encoding.inputs if name not in encoding.private][:_MOST_COLUMNS]
    by_column = (subgroups(encoding.inputs[name], sample.rows.columns[name].values, _MOST_LEVELS) for name in names)
    tests = []
    for groups in (thirds("the prediction", scored.eta[0]), *by_column):
        totals = np.array(list(groups.values()), float) @ sums
        if (large := totals[:, 0] >= _FEWEST_OF_A_GROUP).sum() > 1:
            sizes, weight, weighted, first, second = totals[large].T
            means, rows = weighted / weight, sizes.sum()
            chi2 = sizes @ (means - sizes @ means / rows) ** 2 / (second.sum() / rows - (first.sum() / rows) ** 2)
            places = (place for place, kept in zip(groups, large, strict=True) if kept)
            tests.append((chdtrc(len(means) - 1, chi2), dict(zip(places, np.sqrt(means), strict=True))))
    if not tests:
        return Check(fault, "not checked", "There are too few residuals to compare their spread.")
    for p_value, spreads in sorted(tests, key=lambda test: test[0]):
        if p_value < CHANCE / len(tests) and max(spreads.values()) > _UNEQUAL * min(spreads.values()):
            return _unequal(fault, result, spreads, positive=scored.response.target.min() > 0)
    return Check(fault, "no sign", "The residuals' spread does not clearly differ with the prediction or a column.")


def _unequal(fault: str, result: Result, spreads: Mapping[str, float], positive: bool) -> Check:
    wide, narrow = max(spreads, key=spreads.__getitem__), min(spreads, key=spreads.__getitem__)
    times = f"{number(spreads[wide] / spreads[narrow], 2)} times as widely" if spreads[narrow] else "far more widely"
    finding = f"The residuals spread {times} where {wide} as where {narrow}."
    if result.facts.intervals not in ("classical", "quasi"):
        return Check(fault, "allowed for", f"{finding} The intervals are from robust errors.")
    logs = positive and result.family.quadratic and not result.target.transform and "prediction" in wide
    return Check(fault, "fails", finding, f"Give --errors hc2{f', or fit log({result.target.name})' * bool(logs)}.")


def _dispersion(facts: Facts, task: Task, overdispersed: str | None) -> Check:
    fault = "Overdispersion"
    if not facts.training or np.isnan(facts.training.dispersion):
        return Check(fault, "not checked", "The model leaves no residuals.")
    if not overdispersed:
        times = number(facts.training.dispersion / task.weight_unit, 3)
        return Check(fault, "no sign", f"The target varies {times} times as much as the model expects.")
    if facts.intervals == "classical":
        return Check(fault, "fails", overdispersed, "Give --errors quasi, and the intervals will allow for it.")
    return Check(fault, "allowed for", overdispersed)


def _dependence(facts: Facts, task: Task, within_groups: str | None) -> Check:
    fault, series = "Dependence in time", task.series
    if within_groups:
        return Check(fault, "fails", within_groups)
    if facts.cluster:
        finding = f"The errors let the rows of each {listed(facts.cluster_columns)} go together."
        return Check(fault, "allowed for", finding)
    if "hac" in (facts.intervals or ""):
        finding = f"Newey and West's errors let residuals that are near in {facts.time} go together."
        return Check(fault, "allowed for", finding)
    if series and series.timed and task.options.errors is None:
        return Check(fault, "no sign", f"In order of {series.time}, a residual does not clearly follow the one before.")
    remedy = "If they are a series, give --time and no --errors. If they come in groups, give --cluster."
    return Check(fault, "not checked", "The rows are taken to be independent.", remedy)
