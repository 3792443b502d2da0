"""Every value of every option meets every other, and gets the right answer or an expected refusal."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from options.cases import (
    CLASSES,
    CLUSTERED,
    NUMERIC,
    REFUSALS,
    ROBUST,
    RULES,
    conflicts,
    covering_design,
    label,
    plainest,
    refusable_pairs,
    work_of,
)
from options.checks import errors_of, excessive
from options.oracle import Problem, effects_of
from options.running import ROWS, run, table

import surefit

DESIGN = covering_design(seed=0)
SHAPES = ("tiny", "aliased", "exact", "rare")
# Those that `surefit.fit` takes, less the laborious ones, which with no optimum take long.
AWKWARD = [case._replace(storage="frame", folds=2) for case in DESIGN if case.weights != "class_weight"]
AWKWARD = [case for case in AWKWARD if work_of(case._asdict()) < 10]
SHORT = {
    117: "gradient descent stops at 1.2 times the distance that is allowed",
    130: "validation searches anew without a row, which the oracle does not",
}

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("number", range(len(DESIGN)), ids=map(label, DESIGN))
def test_the_answer_is_right(number, tmp_path, request):
    case = DESIGN[number]
    if number in SHORT:
        request.applymarker(pytest.mark.xfail(reason=SHORT[number], raises=AssertionError))
    data = table(case, seed=[0, number])
    errors = excessive(errors_of(case, data, *run(case, data, tmp_path)))
    assert not errors


@pytest.mark.parametrize("pair", refusable_pairs(), ids=lambda pair: label(plainest(pair)))
def test_the_refusal_names_the_option(pair, tmp_path):
    case = plainest(pair)
    with pytest.raises(surefit.SurefitError) as refusal:
        run(case, table(case, seed=0), tmp_path)
    assert any(re.search(REFUSALS[conflict], str(refusal.value)) for conflict in conflicts(case))


def made_awkward(case, data, shape):
    if shape == "tiny":
        return data[:7]
    data = data[: ROWS // 5].copy()
    if shape == "aliased":
        return data.assign(x1=2 * data.x0, x2=1.0)
    if shape == "exact":
        return data.assign(x0=np.log(data.y) if case.family == "gamma" else data.y * 1.0)
    if case.family in CLASSES:
        data.loc[2:, "y"] = data.y.where(data.y != data.y[0], data.y[data.y != data.y[0]].iloc[0])
    else:
        usual = int(case.family == "gamma")
        data["y"] = data.y.where((data.y != usual).cumsum() <= 2, usual)
    return data.assign(g=data.g.mask(data.index == 0, "alone")) if "g" in data else data


def spare_rows(problem):
    return len(problem.y) - problem.X.any(axis=0).sum()


def needs_residuals(problem):
    """A dispersion is estimated from them, and so is a sandwich."""
    case = problem.case
    return case.family in NUMERIC or case.errors in ROBUST or (problem.relative and not case.errors)


def may_fall_in_one_fold(problem):
    """Whether some class has a single row or, since clusters are dealt whatever their classes, only two clusters."""
    by_class = problem.rows.groupby("y")
    return by_class.site.nunique().min() <= 2 if problem.case.errors in CLUSTERED else by_class.size().min() == 1


# The only refusals that awkward data may get: a pattern for the message, and the cause that must really hold.
EXCUSES = {
    # A target that never varies has no finite estimate.
    "only one class|is [01] in every row": lambda case, problem: np.ptp(problem.y) == 0,
    # The user asked for valid estimates. By default these two change the goal instead.
    "more terms than rows.*goal": lambda case, problem: case.goal == "explain" and spare_rows(problem) < 0,
    "classes are completely separated": lambda case, problem: case.goal == "explain" and problem.is_separated(),
    # The full model, from which the search starts, has no AIC.
    "select.*more rows than terms": lambda case, problem: case.select == "backward" and spare_rows(problem) <= 0,
    # No fold can both learn that class and be judged on it.
    "threshold.*two rows of each": lambda case, problem: case.threshold in RULES and may_fall_in_one_fold(problem),
    # Conjugate gradient, asked for by name, may not converge on as many terms as rows.
    "threshold.*a converged fit": lambda case, problem: case.solver == "cg" and spare_rows(problem) <= 1,
    # Intervals need an error, and the unpenalised terms leave no residual to estimate it from.
    "no intervals": lambda case, problem: (
        needs_residuals(problem) and case.penalty in (None, "l2 per term") and spare_rows(problem) <= 0
    ),
}


def is_excused(refusal, case, data):
    problem = Problem(case, data, effects_of(case, 2 if case.terms == "degree 2" else 1))
    return any(re.search(pattern, str(refusal)) and holds(case, problem) for pattern, holds in EXCUSES.items())


def check_sanity(case, data):
    model, means, _ = run(case, data, None)
    result = json.loads(json.dumps(model.to_dict(), allow_nan=False))
    assert result["solver"]["converged"] or case.stop
    assert all(row["estimate"] is not None for row in result["coefficients"])
    assert all(row["p_value"] is None or 0 <= row["p_value"] <= 1 for row in result["coefficients"])
    assert str(model)
    assert np.isfinite(means).all()
    if result["solver"]["converged"]:
        bounds = model.predict(data, interval=0.9)
        assert (bounds.filter(like="low").to_numpy() <= bounds.filter(like="high").to_numpy()).all()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("number", range(len(AWKWARD)), ids=map(label, AWKWARD))
def test_awkward_data_gets_a_sane_answer_or_a_refusal(number, shape):
    """No oracle knows these answers, but one is due unless the refusal is among the EXCUSES."""
    case = AWKWARD[number]
    data = made_awkward(case, table(case, seed=[1, number]), shape)
    try:
        check_sanity(case, data)
    except surefit.SurefitError as refusal:
        if not is_excused(refusal, case, data):
            raise


@pytest.mark.filterwarnings("ignore::surefit.FitWarning")
def test_a_lasso_that_empties_some_classes_of_one_vs_all_still_answers():
    data = pd.DataFrame({"x": [1.0, 2, 3, 4, 5, 6], "y": list("abcabc")})
    model = surefit.fit(data, "y", multiclass="ovr", l1=1, intercept=False)
    assert np.isfinite(model.predict(data).filter(like="p_").to_numpy()).all()


def test_a_lasso_with_nothing_left_still_answers():
    data = table(plainest({("family", "binary")}), seed=0)
    model = surefit.fit(data, "y", l1=1e6, intercept=False)
    assert str(model)
    assert (model.predict(data).p_1 == 0.5).all()
