"""Every solver reaches the one optimum, and says so only when it has."""

import numpy as np
import pytest
import statsmodels.api as sm
from engine.reference import KINDS, LARGE, Oracle, centred, fit, make, ridge_of, theta_of
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import surefit

ITERATIVE = ("newton", "cg", "bfgs", "lbfgs", "gd")
PAIRS = [("linear", "normal"), *((kind, solver) for kind in KINDS for solver in ("auto", *ITERATIVE))]
PENALTIES = [  # l2, the same by column, scale
    (None, 0, "std"),
    (5, 5, "std"),
    (5, 5, "range"),
    (5, 5, "none"),
    ({"x1": 30, "x3": 2}, [0, 30, 0, 2], "std"),
]


@pytest.mark.parametrize(("kind", "solver"), PAIRS)
def test_small_fits_end_at_the_optimum(kind, solver):
    X, y = make(kind, 200, 4)
    uneven = np.random.default_rng(1).uniform(0.2, 3, len(y))
    for l2, amounts, scale in PENALTIES:
        for intercept, weights in [(True, None), (True, uneven), (False, uneven)]:
            oracle = Oracle(kind, X, y, weights, ridge_of(X, amounts, scale, weights), intercept)
            best = oracle.optimum()
            found = fit(kind, X, y, weights, l2=l2, scale=scale, fit_intercept=intercept, solver=solver)
            assert found.converged_
            assert_allclose(centred(theta_of(found)), best, rtol=0, atol=1e-6 if solver == "gd" else 1e-8)
            assert found.cost_history_[-1] == pytest.approx(oracle.cost(best), rel=1e-11)


@pytest.mark.parametrize(("kind", "solver"), PAIRS)
def test_large_fits_end_within_a_thousandth_of_a_standard_error(kind, solver):
    X, y = make(kind, LARGE)
    weights = np.random.default_rng(1).uniform(0.2, 3, LARGE)
    found = fit(kind, X, y, weights, l2=3000, solver=solver)
    assert found.converged_
    assert Oracle(kind, X, y, weights, ridge_of(X, 3000, "std", weights)).distance(theta_of(found)) < 1e-3


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_fit_with_standard_errors_ends_at_rounding_error(kind):
    X, y = make(kind, LARGE)
    assert Oracle(kind, X, y).distance(theta_of(fit(kind, X, y, inference=True))) < 1e-7


@pytest.mark.parametrize(("kind", "peer"), [("linear", sm.OLS), ("binary", sm.Logit), ("multinomial", sm.MNLogit)])
def test_the_default_is_the_classical_estimate(kind, peer):
    X, y = make(kind)
    expected = peer(y, sm.add_constant(X)).fit(**({} if kind == "linear" else {"disp": 0})).params.reshape(7, -1)
    if kind == "multinomial":
        expected = np.column_stack([np.zeros(7), expected])
    assert_allclose(theta_of(fit(kind, X, y)), expected, rtol=1e-9)


@pytest.mark.parametrize("l2", [None, 4])
def test_one_against_all_is_a_binary_fit_for_each_class(l2):
    X, y = make("multinomial")
    found = fit("multinomial", X, y, multiclass="ovr", l2=l2)
    best = np.hstack([Oracle("binary", X, y == each, ridge=ridge_of(X, l2 or 0)).optimum() for each in range(3)])
    assert_allclose(theta_of(found), best, rtol=1e-8)
    assert (found.predict(X) == (best[0] + X @ best[1:]).argmax(axis=1)).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("solver", ITERATIVE)
def test_a_stopped_fit_is_converged_only_if_it_is_at_the_optimum(kind, solver):
    X, y = make(kind)
    oracle, verdicts = Oracle(kind, X, y), set()
    for limit in [{"max_iter": steps} for steps in (1, 2, 3, 5, 8, 13, 2000)] + [{"tol": 1e-2}, {"tol": 1e-7}]:
        found = fit(kind, X, y, solver=solver, **limit)
        distance = oracle.distance(theta_of(found))
        assert distance < 1.01e-3 if found.converged_ else distance > 0.99e-3
        assert found.n_iter_ <= limit.get("max_iter", np.inf)
        assert [note.kind for note in found.model_.notes] == ([] if found.converged_ else ["not_converged"])
        assert (np.diff(found.cost_history_) <= 1e-14).all()
        verdicts.add(found.converged_)
    assert verdicts == ({True} if (kind, solver) == ("linear", "newton") else {True, False})


def test_the_iteration_limit_warns():
    with pytest.warns(surefit.FitWarning, match="short of the optimum"):
        surefit.LogisticRegression(max_iter=1).fit(*make("binary"))


@pytest.mark.parametrize("kind", KINDS)
def test_cost_is_the_objective_and_its_gradient(kind):
    X, y = make(kind, 40, 3)
    l2, model = np.array([0, 2, 7]), "linear" if kind == "linear" else "logistic"
    oracle = Oracle(kind, X, y, ridge=l2)
    theta = centred(np.random.default_rng(0).normal(size=(4, oracle.outputs)))
    value, gradient = surefit.cost(theta, X, y, model=model, l2=l2)
    assert value == pytest.approx(oracle.cost(theta), rel=1e-13)
    nudges = 1e-6 * np.eye(theta.size).reshape(-1, *theta.shape)
    slopes = [(oracle.cost(theta + nudge) - oracle.cost(theta - nudge)) / 2e-6 for nudge in nudges]
    assert_allclose(gradient.ravel(), slopes, atol=1e-8)


def test_minimising_cost_gives_the_unscaled_fit():
    X, y = make("binary")
    best = minimize(surefit.cost, np.zeros(7), (X, y, "logistic", 2.0), "BFGS", jac=True, tol=1e-10)
    assert_allclose(theta_of(fit("binary", X, y, l2=2, scale="none"))[:, 0], best.x, atol=1e-7)


def test_cost_is_finite_at_huge_scores():
    value, gradient = surefit.cost([0, 1e4], [[1.0], [-1.0]], [0, 0], model="logistic")
    assert (value, gradient.tolist()) == (5000, [0.5, 0.5])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([0], [[1], [2]], [0, 1]), "2 entries"),
        (([0, 0], [[1], [2]], [0]), "one row for each"),
        (([0, 0], [[1], [np.nan]], [0, 1]), "NaN"),
        (([0, 0], [[1], [2]], [1, 2], "logistic"), "class numbers"),
        (([0, 0], [[1], [2]], [0, 1], "linear", -1), "from 0"),
    ],
)
def test_cost_refuses_bad_input(arguments, cause):
    with pytest.raises(surefit.SurefitError, match=cause):
        surefit.cost(*arguments)
