"""Checks of what a model's intervals assume: straight lines, equal variance, independence and the dispersion.

Each finds a fault in about one sound model of a hundred, and only a fault that is large enough to matter.
"""

from dataclasses import dataclass, replace
from itertools import chain
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np

from surefit.diagnose.flexibility import highest_powers, wider_splines
from surefit.diagnose.refits import MOST_VALIDATED, Refits
from surefit.errors import SurefitError
from surefit.fitting.goals import estimate
from surefit.fitting.pipeline import infer, with_joint_tests
from surefit.fitting.setup.task import CannotExplain, Task
from surefit.glm.dispersion import Pearson
from surefit.model.assessment import Scored
from surefit.model.records import Test
from surefit.model.result import Result
from surefit.model.scoring import eta_of
from surefit.model.subgroups import subgroups, thirds
from surefit.notes import listed, number
from surefit.terms.effects import Effect

_CHANCE = 0.01  # of a false alarm, shared among the columns that a check tries
_MOST_POWERS, _MOST_COLUMNS, _MOST_LEVELS = 40, 40, 8  # that are tried
_SLIGHTEST_BEND = 0.001  # the share of what is unexplained that a power must explain, which binds from 7,000 rows
_UNEQUAL = 1.4  # a ratio of standard deviations, at which one variance is twice the other
_SPREAD_ROWS, _FEWEST_OF_A_GROUP = 5000, 10
_EXACT = 1e-9  # times the target's spread: smaller residuals are rounding error

Status = Literal["no sign", "allowed for", "fails", "not checked"]


@dataclass(frozen=True)
class Check:
    fault: str  # what is looked for
    status: Status
    finding: str
    remedy: str = ""


def checks(refits: Refits) -> list[Check]:
    """Return those that apply to the model's family."""
    family, found = refits.result.family, [_curvature(refits)]
    if not family.class_count:
        found.append(_dispersion(refits) if family.dispersion in ("fixed", "checked") else _spread(refits))
    fault = "Odds that are not proportional" if family.class_count else "Too many zeros"
    found += [Check(fault, "fails", note.message) for note in refits.result.notes if note.kind == "assumption"]
    return [*found, _dependence(refits)]


def _is_exact(result: Result) -> bool:
    training = result.facts.training
    return bool(training and training.rmse <= _EXACT * training.baseline.rmse)


def _curvature(refits: Refits) -> Check:
    """Add each number's next power and widen each spline, and test those by errors that hold under unequal
    variances.
    """
    result, task, fault = refits.result, refits.settled, "Curvature"
    task = task if task.absorbs else task.sampled(MOST_VALIDATED)
    features = task.features.as_table().to_degree(int(task.options.degree))
    bends = [[Effect(((variable, power + 1),))] for variable, power in highest_powers(features).items()]
    if not (bends := [*bends, *wider_splines(features)]):
        return Check(fault, "no sign", "No number has an effect by itself, so there is no line that could bend.")
    if _is_exact(result):
        return Check(fault, "no sign", "The model gives the target exactly.")
    robust = result.facts.intervals == "classical" and result.family.quadratic
    errors = "hc2" if robust else task.options.errors
    task = task.with_options(degree=1, firth=False, solver="auto", max_iter=None, learning_rate=None, errors=errors)
    task = replace(task, features=replace(features, effects=[*features.effects, *chain(*bends)]))
    tests = _tests_of([each[0].whole for each in bends], task) if len(bends) <= _MOST_POWERS else []
    found = sorted(
        (test for test in tests if test.p_value < _CHANCE / len(tests) and test.chi2 > _SLIGHTEST_BEND * task.rows),
        key=attrgetter("p_value"),
    )
    worst = (found[0].effect if found else bends[0][0].whole).factors[0][0]
    remedy = f"Try {worst.name if worst.basis else f'ns({worst.name}, 3)'} in a formula, and compare the two."
    if found:
        names = listed(dict.fromkeys(replace(test.effect.factors[0][0], basis=None).name for test in found), 4)
        slight = " That is too little to matter for predicting." * (result.facts.verdict == "sound")
        return Check(fault, "fails", f"The effect of {names} bends more than the model lets it.{slight}", remedy)
    if underfit := next((note for note in result.notes if note.kind == "underfit"), None):
        return Check(fault, "fails", underfit.message)
    if not tests:
        return Check(fault, "not checked", "These rows cannot test a further bend in every number.", remedy)
    tried = dict.fromkeys(test.effect.name() for test in tests)
    others = [name for each in bends if (name := each[0].whole.name()) not in tried]
    untested = f" These rows cannot test {listed(others, 4)}." * bool(others)
    return Check(fault, "no sign", f"Adding {listed(tried, 4)} shows no clear bend.{untested}")


class _Bend(NamedTuple):
    effect: Effect
    chi2: float
    p_value: float


def _tests_of(effects: list[Effect], task: Task) -> list[_Bend]:
    """Return those that the task's fit can make: of a power for each class, and of a spline as a whole."""
    try:
        inferred = infer(estimate(task, task.options), task.options)
        result = with_joint_tests(inferred, inferred.result)
    except (SurefitError, CannotExplain):
        return []
    splines = {effect.name(): effect for effect in effects if effect.factors[0][0].basis}
    rows = (row for row in result.coefficients if row.term.effect in effects and row.std_error)
    wholes = ((splines[each.name], each.test) for each in result.facts.categories if each.name in splines)
    tests = [_Bend(row.term.effect, (row.estimate / row.std_error) ** 2, row.p_value) for row in rows]
    tests += [
        _Bend(e, test.value * (test.df[0] if test.statistic == "F" else 1), test.p_value) for e, test in wholes if test
    ]
    return [test for test in tests if np.isfinite(test.p_value)]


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
    for grouping in () if _is_exact(result) else (thirds("the prediction", eta[0]), *by_column):
        groups = {place: rows for place, rows in grouping.items() if rows.sum() >= _FEWEST_OF_A_GROUP}
        if len(groups) > 1:
            means = {place: np.average(squares[rows], weights=weights[rows]) for place, rows in groups.items()}
            sizes, used = np.array([rows.sum() for rows in groups.values()]), np.any(list(groups.values()), axis=0)
            between = sizes @ (list(means.values()) - np.average(list(means.values()), weights=sizes)) ** 2
            found.append((Test.of(between / squares[used].var(), len(groups) - 1, None).p_value, means))
    if not found:
        return Check(fault, "not checked", "There are too few residuals to compare their spread.")
    clear = [means for p_value, means in sorted(found, key=lambda each: each[0]) if p_value < _CHANCE / len(found)]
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
    result, part, fault = refits.result, refits.whole.glm, "Overdispersion"
    if part.residual_df < 1:
        return Check(fault, "not checked", "The model leaves no residuals.")
    pearson, words = Pearson.of(part, part.residual_df), result.family.words
    finding = f"The target varies {number(pearson.dispersion, 3)} times as much as the model expects."
    if not pearson.overdispersed:
        return Check(fault, "no sign", finding)
    if result.facts.intervals == "classical":
        return Check(fault, "fails", finding, "Give --errors quasi, and the intervals will allow for it.")
    return Check(fault, "allowed for", f"{finding} The intervals are widened to match.", words.overdispersed)


def _dependence(refits: Refits) -> Check:
    """The fit has made this check, if it knew the order of the rows."""
    facts, series, fault = refits.result.facts, refits.task.series, "Dependence in time"
    if within := next((note for note in refits.result.notes if note.kind == "dependence"), None):
        return Check(fault, "fails", within.message)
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
