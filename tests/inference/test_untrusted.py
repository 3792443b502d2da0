"""Penalties, collinearity, separation and Firth's fit: what is reported, and what must be null."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from inference.reference import KINDS, by_term, codes, column, design, kinds_of_notes, sample, solve, summary, table
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

import surefit

UNCERTAINTY = ("std_error", "p_value", "low", "high")


def nulls(result, key):
    return {row["term"] for row in result["coefficients"] if row[key] is None}


@pytest.mark.parametrize("kind", KINDS)
def test_a_ridge_has_labelled_intervals_and_no_tests(kind):
    data = sample(kind)
    result = summary(data, kind=kind, l2=5.0)
    ridge = 5 * np.array([0, data.a.var(ddof=0), data.b.var(ddof=0), 1, 1, 1])
    theta = solve(kind, design(data, "pqr"), codes(data), ridge)
    assert_allclose(column(result, "estimate"), theta.T.ravel(), atol=1e-7)
    assert result["intervals"] == "penalised"
    assert np.isnan(column(result, "p_value")).all()
    assert (column(result, "low") < column(result, "high")).all()
    assert result["training"]["overall_test"] is None
    assert all(category["test"] is None for category in result["categories"])


@pytest.mark.parametrize("kind", ["linear", "binary"])
def test_a_ridges_errors_come_from_the_penalised_hessian(kind):
    data = sample(kind)
    X, y, ridge = design(data, "pqr"), codes(data), np.array([0, 5, 5, 5, 5, 5])
    scores = X @ solve(kind, X, y, ridge)[:, 0]
    information = X.T * (1 if kind == "linear" else expit(scores) * expit(-scores)) @ X
    inverse = np.linalg.inv(information + np.diag(ridge))
    variance = ((y - scores) ** 2).sum() / (200 - np.trace(inverse @ information)) if kind == "linear" else 1
    assert_allclose(column(summary(data, l2=5.0, scale="none"), "std_error"), np.sqrt(variance * np.diag(inverse)))


@pytest.mark.parametrize("kind", KINDS)
def test_a_lasso_has_no_uncertainty(kind):
    result = summary(sample(kind), kind=kind, l1=2.0, folds=2)
    assert all(np.isnan(column(result, key)).all() for key in UNCERTAINTY)
    assert result["intervals"] is None
    assert result["training"]["overall_test"] is None


@pytest.mark.parametrize("kind", KINDS)
def test_a_collinear_term_is_zero_and_changes_nothing_else(kind):
    data = sample(kind)
    plain, result = summary(data, kind=kind), summary(data.assign(c=1e6 * data.a - data.b + 3, d=7.0), kind=kind)
    extra = np.array([row["term"] in "cd" for row in result["coefficients"]])
    assert not column(result, "estimate")[extra].any()
    for key in UNCERTAINTY:
        assert nulls(result, key) == {"c", "d"}
        assert_allclose(column(result, key)[~extra], column(plain, key), rtol=1e-6)
    assert result["training"]["aic"] == pytest.approx(plain["training"]["aic"])
    assert result["validation"]["method"] == "leave-one-out"


@pytest.mark.parametrize("kind", ["binary", "multinomial", "ovr"])
def test_only_a_separated_level_loses_its_p_value(kind):
    data = sample(kind)
    data.loc[data.index[data.y == data.y[0]][:8], "g"] = "first"
    result = summary(data, kind=kind)
    assert nulls(result, "p_value") == nulls(result, "std_error") == {"g[first]"}
    assert result["categories"][0]["reference"] == "p"
    assert "separation" in kinds_of_notes(result)
    with pytest.raises(surefit.SurefitError, match=r"g\[first\]"):
        summary(data, kind=kind, l2=0)


def test_an_exact_fit_has_no_errors():
    result = summary(table(np.array([[0.0, 1], [1, 3], [2, 2]]), [1.5, 2.5, 4.0]))
    assert all(np.isnan(column(result, key)).all() for key in UNCERTAINTY)


def test_a_fit_that_stopped_early_has_no_errors():
    result = summary(sample("binary"), solver="gd", max_iter=2)
    assert all(np.isnan(column(result, key)).all() for key in UNCERTAINTY)
    assert "not_converged" in kinds_of_notes(result)


def firth_minimum(X, y, start, fixed=None, value=0.0):
    """The least penalised loss and its place, by a general optimiser, with one coefficient held if asked."""

    def cost(free):
        scores = X @ (free if fixed is None else np.insert(free, fixed, value))
        information = X.T * (expit(scores) * expit(-scores)) @ X
        return np.logaddexp(0, (1 - 2 * y) * scores).sum() - np.linalg.slogdet(information)[1] / 2

    # The penalised loss is not convex, so one start is not enough.
    starts = [start] if fixed is None else [np.delete(factor * start, fixed) for factor in (1, 3)]
    found = min((optimize.minimize(cost, each, jac="3-point", tol=1e-9) for each in starts), key=lambda each: each.fun)
    return found.fun, found.x


@pytest.mark.parametrize("separation", ["none", "quasi", "complete"])
def test_firths_estimates_profile_limits_and_p_values(separation):
    random = np.random.default_rng(3)
    X = np.column_stack([np.ones(40), random.normal(size=40), np.arange(40) < 9])
    y = (X[:, 1] + (separation != "complete") * random.logistic(size=40) > 0) * 1
    y[:9] |= separation == "quasi"
    result = summary(table(X[:, 1:], y), firth=True)
    least, theta = firth_minimum(X, y, np.zeros(3))
    assert result["intervals"] == "profile"
    assert_allclose(column(result, "estimate"), theta, atol=1e-5)
    for term, row in enumerate(result["coefficients"]):
        low, high, null = (2 * (firth_minimum(X, y, theta, term, at)[0] - least) for at in (row["low"], row["high"], 0))
        assert_allclose([low, high], stats.chi2.ppf(0.95, 1), rtol=1e-5)
        assert row["p_value"] == pytest.approx(stats.chi2.sf(null, 1), rel=1e-4)


def test_firths_fit_of_a_two_by_two_table_adds_a_half_to_each_cell():
    data = pd.DataFrame({"x": [0, 0, 1], "y": [0, 1, 1], "n": [12, 5, 9]})
    expected = {"intercept": np.log(5.5 / 12.5), "x": np.log(9.5 / 0.5 * 12.5 / 5.5)}
    assert by_term(summary(data, counts="n", firth=True)) == pytest.approx(expected, rel=1e-6)


def test_firths_tests_of_several_terms_agree_with_those_of_one_under_separation():
    x = np.linspace(-1, 1, 40)
    data = pd.DataFrame({"g": np.where(x > 0, "q", "p"), "y": (x > 0) * 1})
    result = summary(data, firth=True)
    single = np.log(by_term(result, "p_value")["g[q]"])
    assert np.log(result["categories"][0]["test"]["p_value"]) == pytest.approx(single, rel=1e-3)
    assert np.log(result["training"]["overall_test"]["p_value"]) == pytest.approx(single, rel=1e-3)


def test_a_strong_effect_is_not_separation():
    x = np.linspace(-1, 1, 200)
    y = (x > 0) * 1
    y[[98, 101]] = 1, 0
    result, reference = summary(table(x[:, None], y)), sm.GLM(y, sm.add_constant(x), sm.families.Binomial()).fit()
    assert "separation" not in kinds_of_notes(result)
    assert_allclose(column(result, "std_error"), reference.bse, rtol=1e-4)


EXACT = [
    {"model": "linear"},
    {"model": "linear", "cluster": "g"},
    {"model": "linear", "absorb": "g"},
    {"model": "gamma"},
    {"model": "tweedie", "power": 1.5},
    {"model": "poisson", "errors": "hc1"},
]


def all_but_exact(model, slope=0.3, noise=0.0):
    x, z, error = np.random.default_rng(0).normal(size=(3, 200))
    eta = slope * x + noise * error
    return pd.DataFrame({"x": x, "z": z, "g": np.arange(200) % 25, "y": eta if model == "linear" else np.exp(eta)})


@pytest.mark.parametrize("slope", [0.3, 0.0])
@pytest.mark.parametrize("options", EXACT, ids=str)
def test_rounding_error_is_no_finding(options, slope):
    model = surefit.fit(all_but_exact(options["model"], slope), "y ~ x + z", **options)
    assert model.coefficients.estimate["x"] == pytest.approx(slope, abs=1e-12)
    assert model.coefficients[["p_value", "low", "high"]].isna().all(axis=None)
    assert np.isnan(model.test("z = 0").p_value)
    assert "gives y exactly" in str(model)
    assert "overall" not in str(model)


@pytest.mark.parametrize("options", EXACT, ids=str)
def test_slight_noise_is_still_tested(options):
    model = surefit.fit(all_but_exact(options["model"], noise=1e-7), "y ~ x + z", **options)
    assert model.coefficients.p_value["x"] < 1e-20 < 0.01 < model.coefficients.p_value["z"]


def test_exact_counts_keep_poissons_own_errors():
    data = pd.DataFrame({"x": [0, 1, 2, 3], "y": [10, 20, 40, 80]})
    error = np.sum(data.y * (data.x - np.average(data.x, weights=data.y)) ** 2) ** -0.5
    model = surefit.fit(data, "y ~ x", model="poisson")
    assert model.coefficients.p_value["x"] == pytest.approx(2 * stats.norm.sf(np.log(2) / error), rel=1e-5)
