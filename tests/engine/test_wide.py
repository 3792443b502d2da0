"""More terms than rows, and more coefficients than a Hessian is formed for."""

import numpy as np
import pandas as pd
import pytest
from engine.reference import KINDS, Oracle, fit, make, named, ridge_of, theta_of
from numpy.testing import assert_allclose
from scipy import sparse

import surefit
from surefit.core.block import MOST_HESSIAN_SIDE

WIDE = MOST_HESSIAN_SIDE + 100


def in_row_space(kind, X, y, found, scale):
    """With l2=1 the optimum lies in the span of the rows, where the problem is small. The distance from it."""
    spread = X.std(axis=0) if scale == "std" else np.ones(X.shape[1])
    left, sizes, right = np.linalg.svd((X - X.mean(axis=0)) / spread, full_matrices=False)
    theta = theta_of(found)
    slopes = theta[1:] * spread[:, None]
    inside = right[:-1] @ slopes
    oracle = Oracle(kind, (left * sizes)[:, :-1], y, ridge=1.0)
    outside = np.linalg.norm(slopes - right[:-1].T @ inside) / np.linalg.norm(slopes)
    return max(oracle.distance(np.vstack([theta[0] + X.mean(axis=0) @ theta[1:], inside])), outside)


def many_levels(rows=25_000):
    rng = np.random.default_rng(0)
    level, x = np.arange(rows) % WIDE, rng.normal(size=rows)
    indicators = sparse.csr_array((np.ones(rows), (np.arange(rows), level)))
    return sparse.hstack([sparse.csr_array(x[:, None]), indicators], "csr"), x, level, rng


@pytest.mark.parametrize("kind", KINDS)
def test_more_terms_than_rows_get_the_automatic_penalty(kind):
    X, y = make(kind, 15, 40)
    found = fit(kind, X, y)
    (note,) = found.model_.notes
    assert note.kind == "underdetermined" and found.l2_ == fit(kind, X, y, l2="auto").l2_
    assert Oracle(kind, X, y, ridge=ridge_of(X, found.l2_)).distance(theta_of(found)) < 1e-8


def test_as_many_terms_as_rows_interpolate():
    X, y = make("linear", 7)
    found = fit("linear", X, y)
    assert not found.model_.notes
    assert_allclose(found.predict(X), y, atol=1e-11)


def test_a_penalty_of_zero_keeps_the_first_terms():
    X, y = make("linear", 5, 8)
    found = fit("linear", X, y, l2=0)
    assert named(found, "collinear") == {"x4", "x5", "x6", "x7"}
    assert_allclose(found.predict(X), y, atol=1e-11)


@pytest.mark.parametrize("rows", [30, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_the_optimum_without_a_hessian(kind, rows):
    X, y = make(kind, rows, WIDE)
    found = fit(kind, X, y, l2=1)
    assert found.converged_
    assert in_row_space(kind, X, y, found, "std") < 1e-3


@pytest.mark.parametrize("columns", [2000, WIDE])
def test_an_unscaled_penalty_on_columns_in_mixed_units(columns):
    X, y = make("linear", 30, columns)
    X *= 10 ** np.random.default_rng(0).uniform(-3, 3, columns)
    found = fit("linear", X, y, l2=1, scale="none")
    shifted = X - X.mean(axis=0)
    best = shifted.T @ np.linalg.solve(shifted @ shifted.T + np.eye(30), y - y.mean())
    assert found.converged_
    assert_allclose(found.coef_, best, atol=1e-5 * np.abs(best).max())


def test_thousands_of_unpenalised_levels_give_the_within_estimate():
    X, x, level, rng = many_levels()
    y = x + rng.normal(size=WIDE)[level] + rng.normal(size=len(x))
    within = x - pd.Series(x).groupby(level).transform("mean").to_numpy()
    found = fit("linear", X, y)
    assert found.converged_ and "unchecked" in [note.kind for note in found.model_.notes]
    assert found.coef_[0] == pytest.approx(within @ y / (within @ within), abs=1e-3 / np.linalg.norm(within))


def test_separation_among_thousands_of_levels():
    X, x, _, _ = many_levels()
    found = fit("binary", X, x > 0.3)
    assert found.l2_ > 0 and found.score(X, x > 0.3) > 0.99
    with pytest.raises(surefit.SurefitError, match="separated"):
        fit("binary", X, x > 0.3, goal="explain")


def test_an_outlier_among_thousands_of_levels_is_not_separation():
    X, x, _, _ = many_levels(4 * WIDE)
    # Every level has two rows of each class: mostly, but not always, the larger x are the positive ones.
    noisy = (x + np.random.default_rng(1).normal(size=len(x))).reshape(4, WIDE)
    y = (noisy > np.median(noisy, axis=0)).ravel()
    X[y.argmax(), 0] = 100
    found = fit("binary", X, y, goal="explain")
    assert found.converged_ and len(named(found, "separation")) == 0


def test_a_penalty_of_zero_on_wide_classes_is_an_error():
    with pytest.raises(surefit.SurefitError, match="separated"):
        fit("binary", *make("binary", 30, WIDE), l2=0)


@pytest.mark.parametrize("solver", ["normal", "newton", "bfgs"])
def test_solvers_that_need_a_square_matrix_say_so(solver):
    with pytest.raises(surefit.SurefitError, match="solver='auto'"):
        fit("linear", *make("linear", 10, WIDE), solver=solver)


@pytest.mark.parametrize("seed", range(3))
def test_a_column_whose_only_value_is_tiny_does_not_ruin_new_rows(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(1300, 1000)) * (random.random((1300, 1000)) < 0.01)
    y = 0.3 * X[:, :300].sum(axis=1) + 0.4 * random.normal(size=1300)
    predicted = surefit.LinearRegression(l2="auto").fit(X[:300], y[:300]).predict(X[300:])
    assert np.mean((predicted - y[300:]) ** 2) < 1.05 * y[300:].var()
