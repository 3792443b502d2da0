"""Batch gradient descent is the textbook's iteration."""

import numpy as np
import pytest
from engine.reference import LARGE, SMALL, Oracle, fit, make, theta_of
from numpy.testing import assert_allclose
from scipy.special import expit

import surefit


def by_hand(kind, X, y, rate, steps, l2=0.0, scale="std"):
    """The coefficients in the units of X, and J before and after each step."""
    centre = X.mean(axis=0) * (scale != "none")
    spread = {"std": X.std(axis=0), "range": np.ptp(X, axis=0), "none": 1}[scale]
    design = np.column_stack([np.ones(len(X)), (X - centre) / spread])
    theta, costs = np.zeros(design.shape[1]), []
    for step in range(steps + 1):
        scores, pull = design @ theta, l2 * np.append(0, theta[1:])
        losses = (scores - y) ** 2 / 2 if kind == "linear" else np.logaddexp(0, scores) - y * scores
        costs.append((losses.sum() + pull @ theta / 2) / len(y))
        if step < steps:
            theta -= rate * (design.T @ ((scores if kind == "linear" else expit(scores)) - y) + pull) / len(y)
    return np.append(theta[0] - centre @ (theta[1:] / spread), theta[1:] / spread), costs


@pytest.mark.parametrize("rows", [SMALL, LARGE])
@pytest.mark.parametrize("scale", ["std", "range", "none"])
@pytest.mark.parametrize("kind", ["linear", "binary"])
def test_a_given_rate_is_the_plain_iteration(kind, scale, rows):
    X, y = make(kind, rows)
    found = fit(kind, X, y, solver="gd", learning_rate=0.05, max_iter=12, tol=0, l2=2, scale=scale)
    theta, costs = by_hand(kind, X, y, 0.05, 12, 2, scale)
    assert_allclose(theta_of(found)[:, 0], theta, rtol=1e-10)
    assert_allclose(found.cost_history_, costs, rtol=1e-12)
    assert (found.n_iter_, found.converged_) == (12, False)


def test_powers_are_scaled_after_they_are_taken():
    X, y = make("linear", columns=1)
    found = fit("linear", X, y, degree=3, solver="gd", learning_rate=0.1, max_iter=20, tol=0)
    assert_allclose(theta_of(found)[:, 0], by_hand("linear", X ** [1, 2, 3], y, 0.1, 20)[0], rtol=1e-10)


def test_tol_stops_at_the_first_small_gain():
    found = fit("binary", *make("binary"), solver="gd", learning_rate=0.3, tol=1e-4)
    gains = -np.diff(found.cost_history_)
    assert gains[-1] < 1e-4 <= gains[:-1].min()


def test_tol_zero_runs_every_step_even_at_the_optimum():
    found = fit("linear", *make("linear"), solver="gd", learning_rate=0.5, max_iter=500, tol=0)
    assert (found.n_iter_, len(found.cost_history_), found.converged_) == (500, 501, True)


@pytest.mark.parametrize(("kind", "rate"), [("linear", 0.3), ("binary", 3.0)])
def test_the_ladder_takes_the_largest_stable_rate(kind, rate):
    X, y = make(kind, columns=8)
    # Steps are stable below 2 / the largest curvature, which the log loss cuts to under a quarter.
    assert 2 < np.linalg.eigvalsh(np.corrcoef(X.T)).max() < 2 / 0.75
    found = fit(kind, X, y, solver="gd")
    assert found.model_.to_dict()["solver"]["learning_rate"] == rate
    assert_allclose(found.cost_history_[:11], by_hand(kind, X, y, rate, 10)[1], rtol=1e-12)
    assert Oracle(kind, X, y).distance(theta_of(found)) < 1e-5


@pytest.mark.parametrize("max_iter", [None, 5])
@pytest.mark.parametrize(("kind", "rate"), [("linear", 1.5), ("binary", 100), ("multinomial", 1e300)])
def test_divergence_is_an_error_that_names_the_rate(kind, rate, max_iter):
    with pytest.raises(surefit.SurefitError, match="diverges") as caught:
        fit(kind, *make(kind), solver="gd", learning_rate=rate, max_iter=max_iter)
    assert f"learning rate {rate:g}" in str(caught.value)


def test_unscaled_columns_that_defeat_the_ladder_are_an_error():
    X, y = make("linear")
    with pytest.raises(surefit.SurefitError, match="scale='std'"):
        fit("linear", X * 1000, y, solver="gd", scale="none")


def test_a_crawl_is_not_convergence():
    X, y = make("linear")
    assert not fit("linear", X, y, solver="gd", learning_rate=1e-14, max_iter=50).converged_
    X[:, 0] *= 1e-7
    assert not fit("linear", X, y, solver="gd", scale="none", max_iter=1500).converged_
