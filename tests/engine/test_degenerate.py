"""The smallest and the emptiest problems."""

import json

import numpy as np
import pandas as pd
import pytest
from engine.reference import KINDS, LARGE, SMALL, figures, fit, fit_table, make, named, theta_of
from numpy.testing import assert_allclose

import surefit

SOLVERS = ["auto", "newton", "cg", "bfgs", "lbfgs", "gd"]


def is_reportable(model):
    return json.dumps(model.to_dict(), allow_nan=False) and str(model)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("x", "y", "theta"),
    [([3], [7], [7, 0]), ([1, 3], [5, 9], [3, 2]), ([0, 1, 2], [0, 2, 1], [0.5, 0.5]), ([1, 2, 4], [0, 0, 0], [0, 0])],
)
def test_one_to_three_rows(x, y, theta, solver):
    found = fit("linear", np.array(x)[:, None], y, solver=solver, inference=True)
    assert found.converged_ and is_reportable(found.model_)
    assert_allclose(theta_of(found)[:, 0], theta, atol=1e-6)


@pytest.mark.parametrize(
    ("solver", "rows"), [*((solver, SMALL) for solver in SOLVERS), ("auto", LARGE), ("lbfgs", LARGE)]
)
@pytest.mark.parametrize("slopes", [np.arange(6.0), np.zeros(6)], ids=["plane", "constant"])
def test_a_perfect_fit_converges(slopes, rows, solver):
    X, _ = make("linear", rows)
    found = fit("linear", X, 0.1 + X @ slopes, solver=solver)
    assert found.converged_ and 0 <= found.cost_history_[-1] < 1e-20
    assert_allclose(theta_of(found)[:, 0], [0.1, *slopes], atol=1e-11)


def test_no_features_give_the_mean_or_the_log_odds():
    assert figures(fit_table(pd.DataFrame({"y": [1.5, 2.5, 8.0]}))) == pytest.approx({"intercept": 4})
    assert figures(fit_table(pd.DataFrame({"y": [0, 1, 1, 1]}))) == pytest.approx({"intercept": np.log(3)})


@pytest.mark.parametrize("l2", [None, 1])
@pytest.mark.parametrize("rows", [12, 180_000])
def test_constant_columns_leave_the_class_shares(rows, l2):
    X, y = np.tile([0.0, 0.1], (rows, 1)), np.resize([0, 1, 1, 2, 2, 2], rows)
    found = fit("multinomial", X, y, l2=l2)
    assert named(found, "collinear") == (set() if l2 else {"x0", "x1"})
    assert_allclose(found.predict_proba(X[:1])[0], [1 / 6, 2 / 6, 3 / 6], rtol=1e-9)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("kind", KINDS)
def test_zeros_and_no_intercept_leave_nothing_to_fit(kind, solver):
    y = np.arange(6) % (2 if kind == "binary" else 3)
    found = fit(kind, np.zeros((6, 2)), y, fit_intercept=False, solver=solver, inference=True)
    assert not theta_of(found).any() and is_reportable(found.model_)


def test_two_rows_of_two_classes():
    found = fit("binary", [[0.0], [1.0]], [0, 1], inference=True)
    assert named(found, "separation") == {"x0"} and is_reportable(found.model_)
    # The flag keeps its units, so the optimum has l2·θ = 1 − sigmoid(θ / 2).
    theta = found.coef_[0, 0]
    assert found.l2_ * theta == pytest.approx(1 / (1 + np.exp(theta / 2)), rel=1e-10)


@pytest.mark.parametrize("rows", [SMALL, LARGE])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_value_that_is_not_finite_is_located(value, word, kind, rows):
    X, y = make(kind, rows)
    X[rows - 2, 4] = value
    with pytest.raises(surefit.SurefitError, match=f"x4 .*{word} in row {rows - 1:,}"):
        fit(kind, X, y)
