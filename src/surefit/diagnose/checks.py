"""Checks of what a model's intervals assume: straight lines, equal variance, independence and the dispersion.

Each finds a fault in about one sound model of a hundred, and only a fault that is large enough to matter.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from surefit.diagnose.assumptions import CHANCE
from surefit.diagnose.refits import MOST_COEFFICIENTS, MOST_VALIDATED, Refits
from surefit.diagnose.underfitting import most_curved, wider_model
from surefit.model.assessment import Scored
from surefit.model.records import Test
from surefit.model.scoring import eta_of
from surefit.model.subgroups import subgroups, thirds
from surefit.notes import listed, number

_MOST_COLUMNS, _MOST_LEVELS = 40, 8  # that are tried
_UNEQUAL = 1.4  # a ratio of standard deviations, at which one variance is twice the other
_SPREAD_ROWS, _FEWEST_OF_A_GROUP = 5000, 10

Status = Literal["no sign", "allowed for", "fails", "not checked"]


@dataclass(frozen=True)
class Check:
    fault: str  # what is looked for
    status: Status
    finding: str
    remedy: str = ""


def checks(refits: Refits) -> list[Check]:
    """Return those that apply to the model's family."""
    result, family = refits.result, refits.result.family
    found = [_curvature(refits)]
    if not family.class_count:
        found.append(_dispersion(refits) if family.dispersion in ("fixed", "checked") else _spread(refits))
    if message := result.note("assumption"):
        found.append(
            Check("Odds that are not proportional" if family.class_count else "Too many zeros", "fails", message)
        )
    return [*found, _dependence(refits)]


def _curvature(refits: Refits) -> Check:
    """The verdict's trial of a wider model, on more rows. A gain that is too small for underfitting counts here."""
    result, fault = refits.result, "Curvature"
    if result.note("exact"):
        return Check(fault, "no sign", "The model gives the target exactly.")
    # A sample would leave each absorbed level with a row or two.
    wider = wider_model(refits.whole, refits.task.rows if refits.task.absorbs else MOST_VALIDATED, MOST_COEFFICIENTS)
    if wider.task and (variable := most_curved(wider.task, result.encoding.effects)):
        slight = " That is too little to matter for predicting." * (not wider.underfits)
        finding = f"The effect of {replace(variable, basis=None).name} bends more than the model lets it.{slight}"
        spline = variable.name if variable.basis else f"ns({variable.name}, 3)"
        return Check(fault, "fails", finding, f"Try {spline} in a formula, and compare the two.")
    if message := result.note("underfit") or (wider.underfits and wider.advice):
        return Check(fault, "fails", message)
    if not wider.checked:
        finding = "There are too many terms, or too few rows, to try a further bend in every number."
        return Check(fault, "not checked", finding, "Try ns(x, 3) for a number x in a formula, and compare the two.")
    return Check(fault, "no sign", "No higher power of a number, or wider spline, does clearly better out of sample.")


def _spread(refits: Refits) -> Check:
    """Koenker's test, of whether the squared Pearson residuals have one mean in each of some groups."""
    result, fault = refits.result, "Unequal variance"
    data = refits.task.features.as_table().data.sample(_SPREAD_ROWS)
    eta = eta_of(result, data)[0]
    squares = Scored(eta, data.response).pearson_residuals(result.family, refits.task.counted) ** 2
    weights, found = data.response.frequencies if refits.task.counted else np.ones(data.rows), []
    columns = [each for each in result.encoding.inputs.items() if each[0] not in result.encoding.private][
        :_MOST_COLUMNS
    ]
    by_column = (subgroups(known, data.columns[name].values, _MOST_LEVELS) for name, known in columns)
    for grouping in () if result.note("exact") else (thirds("the prediction", eta[0]), *by_column):
        groups = {place: rows for place, rows in grouping.items() if rows.sum() >= _FEWEST_OF_A_GROUP}
        if len(groups) > 1:
            means = {place: np.average(squares[rows], weights=weights[rows]) for place, rows in groups.items()}
            sizes, used = np.array([rows.sum() for rows in groups.values()]), np.any(list(groups.values()), axis=0)
            between = sizes @ (list(means.values()) - np.average(list(means.values()), weights=sizes)) ** 2
            found.append((Test.of(between / squares[used].var(), len(groups) - 1, None).p_value, means))
    if not found:
        return Check(fault, "not checked", "There are too few residuals to compare their spread.")
    clear = [means for p_value, means in sorted(found, key=lambda each: each[0]) if p_value < CHANCE / len(found)]
    for means in clear:
        wide, narrow = max(means, key=means.__getitem__), min(means, key=means.__getitem__)
        if (ratio := np.sqrt(means[wide] / means[narrow])) > _UNEQUAL:
            times = f"{number(ratio, 2)} times as widely" if np.isfinite(ratio) else "far more widely"
            finding = f"The residuals spread {times} where {wide} as where {narrow}."
            if result.facts.intervals not in ("classical", "quasi"):
                return Check(fault, "allowed for", f"{finding} The intervals are from robust errors.")
            logs = result.family.quadratic and not result.target.transform and data.response.target.min() > 0
            other = f", or fit log({result.target.name})" * bool(logs and "prediction" in wide)
            return Check(fault, "fails", finding, f"Give --errors hc2{other}.")
    return Check(fault, "no sign", "The residuals' spread does not clearly differ with the prediction or a column.")


def _dispersion(refits: Refits) -> Check:
    """The diagnosis has made this check."""
    result, fault, training = refits.result, "Overdispersion", refits.result.facts.training
    if not training or np.isnan(training.dispersion):
        return Check(fault, "not checked", "The model leaves no residuals.")
    if not (message := result.note("overdispersion")):
        times = number(training.dispersion / refits.task.weight_unit, 3)
        return Check(fault, "no sign", f"The target varies {times} times as much as the model expects.")
    if result.facts.intervals == "classical":
        return Check(fault, "fails", message, "Give --errors quasi, and the intervals will allow for it.")
    return Check(fault, "allowed for", message)


def _dependence(refits: Refits) -> Check:
    """The diagnosis has made this check, if the fit knew the order of the rows."""
    facts, series, fault = refits.result.facts, refits.task.series, "Dependence in time"
    if message := refits.result.note("dependence"):
        return Check(fault, "fails", message)
    if facts.cluster:
        return Check(
            fault, "allowed for", f"The errors let the rows of each {listed(facts.cluster_columns)} go together."
        )
    if "hac" in (facts.intervals or ""):
        return Check(
            fault, "allowed for", f"Newey and West's errors let residuals that are near in {facts.time} go together."
        )
    if series and series.timed and refits.task.options.errors is None:
        return Check(fault, "no sign", f"In order of {series.time}, a residual does not clearly follow the one before.")
    remedy = "If they are a series, give --time and no --errors. If they come in groups, give --cluster."
    return Check(fault, "not checked", "The rows are taken to be independent.", remedy)
