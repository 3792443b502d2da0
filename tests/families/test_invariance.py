"""What must not change a fit of any family."""

import numpy as np
import pandas as pd
import pytest
from families.samples import FORMULA, OPTIONS, POSITIVE, sample
from inference.reference import column, summary
from numpy.testing import assert_allclose

from surefit.core import block


def figures(data, name, keys=("estimate", "std_error"), **options):
    result = summary(data, formula=FORMULA, **OPTIONS[name], **options)
    assert result["solver"]["converged"]
    return np.array([column(result, key) for key in keys])


@pytest.mark.parametrize("name", OPTIONS)
def test_the_order_of_rows_the_solver_and_the_kernels(name, monkeypatch):
    data = sample(name, offset=True)
    expected = figures(data, name, offset="o")
    assert_allclose(figures(data.sample(frac=1, random_state=0), name, offset="o"), expected, rtol=1e-7)
    for solver in ("newton", "gd", "cg", "bfgs", "lbfgs"):
        assert_allclose(figures(data, name, offset="o", solver=solver), expected, rtol=1e-5, atol=1e-6)
    monkeypatch.setattr(block, "TUNED_CELLS", 0)
    assert_allclose(figures(data, name, offset="o"), expected, rtol=1e-5)


@pytest.mark.parametrize("name", [name for name in OPTIONS if name != "shares"])
def test_counts_are_repeated_rows(name):
    data = sample(name, 120).assign(w=np.arange(120) % 3 + 1)
    assert_allclose(figures(data, name, counts="w"), figures(data.loc[data.index.repeat(data.w)], name), rtol=1e-6)


@pytest.mark.parametrize("unit", [1e-12, 1e15])
@pytest.mark.parametrize("name", ["poisson", "gamma", "tweedie"])
def test_the_targets_unit_moves_only_the_intercept(name, unit):
    data = sample(name)
    expected, found = (figures(data.assign(y=data.y * each), name, errors="hc3") for each in (1, unit))
    expected[0, 0] += np.log(unit)
    assert_allclose(found, expected, rtol=1e-7)


@pytest.mark.parametrize("name", POSITIVE)
def test_the_exposures_unit_moves_only_the_intercept(name):
    data = sample(name, offset=True)
    expected, found = (figures(data.assign(e=data.e * each), name, exposure="e") for each in (1, 1e12))
    expected[0, 0] -= np.log(1e12)
    assert_allclose(found, expected, rtol=1e-6)


def test_trials_are_so_many_rows_of_two_classes():
    data = sample("trials", 80)
    rows = data.loc[data.index.repeat(data.n)]
    rows = rows.assign(y=(rows.groupby(level=0).cumcount() < rows.y) * 1)
    for options in ({"errors": "classical"}, {"firth": True}, {"l2": 3.0}, {"l1": 3.0}):
        expected = column(summary(rows, formula=FORMULA, **options), "estimate")
        assert_allclose(figures(data, "trials", **options)[0], expected, rtol=1e-6, atol=1e-9)
    assert_allclose(figures(data.assign(y=data.y / data.n), "trials"), figures(data, "trials"), rtol=1e-10)


def test_the_names_of_ratings_change_nothing_and_their_order_turns_the_signs():
    data = sample("ordinal")
    words, expected = ["poor", "fair", "good", "best"], figures(data, "ordinal")
    named = data.assign(y=np.array(words)[data.y])
    assert_allclose(figures(named, "ordinal", order=words), expected)
    assert_allclose(figures(named.assign(y=pd.Categorical(named.y, words, ordered=True)), "ordinal"), expected)
    assert_allclose(figures(data.assign(y=data.y * 5), "ordinal"), expected)
    assert_allclose(figures(named, "ordinal", order=",".join(words[::-1]))[0, :4], -expected[0, :4])


def test_the_direction_of_ratings_does_not_change_the_robust_errors():
    data = sample("ordinal", 40)
    rising, falling = (figures(data.assign(y=y), "ordinal", errors="hc2")[1, :4] for y in (data.y, 3 - data.y))
    assert_allclose(falling, rising, rtol=1e-7)


def test_two_ordered_classes_are_a_logistic_model():
    data = sample("probit")
    logistic = column(summary(data, formula=FORMULA), "estimate")
    assert_allclose(figures(data, "ordinal")[0], [*logistic[1:], -logistic[0]], rtol=1e-8)
