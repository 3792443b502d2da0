"""Large data on which a careless sample, or a careless test of convergence, goes wrong."""

import numpy as np
import pytest
from engine.reference import KINDS, LARGE, SMALL, Oracle, fit, make, respond, theta_of
from numpy.testing import assert_allclose
from scipy.special import expit


def periodic(kind, X, y, rng):
    X[:, 1] = np.arange(LARGE) % 2
    X[::233, 2] *= 100  # a Fibonacci stride is the worst for a golden-ratio sample
    return X, respond(kind, X, rng), None


def heavy_tails(kind, X, y, rng):
    X = rng.standard_cauchy(X.shape)
    return X, respond(kind, np.tanh(X), rng), None


def sentinels(kind, X, y, rng):
    X[rng.choice(LARGE, 3), 0] = X[rng.choice(LARGE, 300), 1:3] = X[: LARGE * 3 // 5, 3] = 999999999
    return X, y, None


def rare_flags(kind, X, y, rng):
    X[:, 3:] = 0
    for column, size in [(3, 1e-6), (4, 1), (5, 1e6)]:
        chosen = rng.choice(LARGE, 6)
        X[chosen, column], y[chosen] = size, np.arange(6) % (3 if kind == "multinomial" else 2)
    return X, y, None


def rare_events(kind, X, y, rng):
    rare = rng.random(LARGE) < expit(X[:, 0] / X[:, 0].std() - 9.5)
    return X, y + 1e6 * rare if kind == "linear" else np.where(rare, y.max(), y % y.max()), None


def strong_effects(kind, X, y, rng):
    return X, respond(kind, 200 * X, rng), None


def nearly_collinear(kind, X, y, rng):
    X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
    return X, y, None


def extreme_weights(kind, X, y, rng):
    weights = rng.lognormal(0, 4, LARGE)
    return X, y, weights / weights.mean()


def weightless_majority(kind, X, y, rng):
    far = np.arange(LARGE) < 0.9 * LARGE
    return X + 1e4 * far[:, None], y, np.where(far, 1e-16, 1.0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "spoil",
    [
        periodic,
        heavy_tails,
        sentinels,
        rare_flags,
        rare_events,
        strong_effects,
        nearly_collinear,
        extreme_weights,
        weightless_majority,
    ],
)
def test_the_fit_ends_within_a_thousandth_of_a_standard_error(kind, spoil):
    X, y, weights = spoil(kind, *make(kind, LARGE), np.random.default_rng(1))
    found = fit(kind, X, y, weights, l2=0)
    assert found.converged_ and {note.kind for note in found.model_.notes} <= {"few_events"}
    assert Oracle(kind, X, y, weights).distance(theta_of(found)) < 1e-3


@pytest.mark.parametrize("rows", [SMALL, LARGE])
@pytest.mark.parametrize("solver", ["auto", "cg", "bfgs", "lbfgs"])
def test_one_far_row_on_its_own_side_changes_nothing(solver, rows):
    """On the way it holds nearly all of its column's curvature, so that the decrement is small too early."""
    X, y = make("binary", rows)
    others = Oracle("binary", X[1:], y[1:])
    X[0, 0], y[0] = 999999999, others.optimum()[1, 0] > 0
    found = fit("binary", X, y, solver=solver)
    assert found.converged_ and not found.model_.notes
    assert others.distance(theta_of(found)) < 1e-3


def test_a_nearly_perfect_fit_keeps_its_small_cost():
    X, noise = make("linear", LARGE)
    y = 1000 + X @ np.arange(6.0) + 1e-6 * noise
    found, oracle = fit("linear", X, y), Oracle("linear", X, y)
    assert oracle.distance(theta_of(found)) < 1e-3
    assert_allclose(found.cost_history_[-1], oracle.cost(theta_of(found)), rtol=1e-6)
