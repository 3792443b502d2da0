"""Every value of every option meets every other, and gets the right answer or an expected refusal."""

import json
import re

import numpy as np
import pytest
from options.cases import (
    ALL_PAIRS,
    FOR_FIT,
    INEXPRESSIBLE,
    REFUSALS,
    answerable_pairs,
    conflicts,
    covering_design,
    label,
    pairs_in,
    pairs_shown,
    plainest,
    refusable_pairs,
    work_of,
)
from options.checks import errors_of, excessive
from options.running import ROWS, run, table

import surefit

DESIGN = covering_design(seed=0)
SHAPES = ("tiny", "aliased", "exact", "rare")

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_every_pair_is_answered_or_refused_for_its_own_sake():
    assert not any(conflicts(case) for case in DESIGN)
    answered = set().union(*map(pairs_shown, DESIGN))
    assert answered == set(answerable_pairs())
    assert answered | set(refusable_pairs()) | INEXPRESSIBLE == set(ALL_PAIRS)
    for pair in refusable_pairs():
        assert pair in pairs_in(plainest(pair))
        assert pair not in REFUSALS or conflicts(plainest(pair)) == {pair}


def test_few_pairs_are_refused_without_being_listed():
    """The normal equation is for linear models, and these are for logistic ones."""
    for_classes = [("firth", True), ("weights", "class_weight")]
    for_classes += [("threshold", value) for value in (0.3, "f1", "youden", "cost:1,3")]
    assert set(refusable_pairs()) - REFUSALS.keys() == {frozenset({("solver", "normal"), each}) for each in for_classes}


@pytest.mark.parametrize("number", range(len(DESIGN)), ids=map(label, DESIGN))
def test_the_answer_is_right(number, tmp_path):
    case = DESIGN[number]
    data = table(case, seed=[0, number])
    errors = excessive(errors_of(case, data, *run(case, data, tmp_path)))
    assert not errors


@pytest.mark.parametrize("pair", refusable_pairs(), ids=lambda pair: label(plainest(pair)))
def test_the_refusal_names_the_option(pair, tmp_path):
    case = plainest(pair)
    with pytest.raises(surefit.SurefitError) as refusal:
        run(case, table(case, seed=0), tmp_path)
    assert any(re.search(REFUSALS[conflict], str(refusal.value)) for conflict in conflicts(case))


def made_awkward(data, shape):
    if shape == "tiny":
        return data[:7]
    data = data[: ROWS // 5].copy()
    if shape == "aliased":
        return data.assign(x1=2 * data.x0, x2=1.0)
    if shape == "exact":
        return data.assign(x0=data.y * 1.0)
    data.loc[2:, "y"] = data.y.where(data.y != data.y[0], data.y[data.y != data.y[0]].iloc[0])
    return data.assign(g=data.g.mask(data.index == 0, "alone")) if "g" in data else data


def answers(case, data):
    """Whether the fit was made. Any other exception than a refusal is left to fail the test."""
    try:
        model, means, _ = run(case, data, None)
    except surefit.SurefitError:
        return False
    result = json.loads(json.dumps(model.to_dict(), allow_nan=False))
    assert all(row["estimate"] is not None for row in result["coefficients"])
    assert all(row["p_value"] is None or 0 <= row["p_value"] <= 1 for row in result["coefficients"])
    assert str(model)
    assert np.isfinite(means).all()
    try:
        bounds = model.predict(data, interval=0.9)
    except surefit.SurefitError:
        return True
    assert (bounds.filter(like="low").to_numpy() <= bounds.filter(like="high").to_numpy()).all()
    return True


@pytest.mark.parametrize("shape", SHAPES)
def test_awkward_data_gets_a_sane_answer_or_a_refusal(shape):
    """No oracle knows these answers. The laborious cases are left out, as with no optimum they take long."""
    cases = [case._replace(storage="frame", folds=2) for case in DESIGN if case.storage in FOR_FIT]
    cases = [case for case in cases if work_of(case._asdict()) < 10][SHAPES.index(shape) :: len(SHAPES)][:5]
    assert sum(answers(case, made_awkward(table(case, seed), shape)) for seed, case in enumerate(cases)) >= 2


def test_a_lasso_with_nothing_left_still_answers():
    data = table(plainest({("family", "binary")}), seed=0)
    model = surefit.fit(data, "y", l1=1e6, intercept=False)
    assert str(model)
    assert (model.predict(data).p_1 == 0.5).all()
