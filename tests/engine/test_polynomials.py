"""Powers and products, against arithmetic of 120 digits."""

import numpy as np
import pytest
from engine.reference import Oracle, exact_least_squares, exact_powers, fit, make, named, ridge_of, theta_of
from numpy.testing import assert_allclose

HARD = {
    "years": (np.arange(1950.0, 2021), 10),
    "like Filip": (np.random.default_rng(0).uniform(-9, -3, 82), 10),
    "timestamps": (1.7e9 + 86400 * np.arange(60.0), 5),
    "millionths": (np.random.default_rng(0).uniform(1e-6, 2e-6, 50), 5),
    "skewed": (np.random.default_rng(0).lognormal(0, 1.5, 80), 7),
}


def wave(x):
    return np.sin(2 * (x - x.mean()) / x.std()) + 0.01 * np.random.default_rng(1).normal(size=len(x))


@pytest.mark.parametrize("name", HARD)
def test_hard_polynomials_keep_twelve_digits(name):
    x, degree = HARD[name]
    found = fit("linear", x[:, None], wave(x), degree=degree)
    assert found.converged_ and not found.model_.notes
    assert_allclose(theta_of(found)[:, 0], exact_least_squares(exact_powers(x, degree), wave(x)), rtol=1e-12)
    assert_allclose(found.predict(x[:, None]), np.polynomial.Chebyshev.fit(x, wave(x), degree)(x), atol=1e-8)


@pytest.mark.parametrize("name", HARD)
def test_a_penalty_acts_on_the_standardised_raw_powers(name):
    x, degree = HARD[name]
    ridge = [0, *ridge_of(x[:, None] ** np.arange(1, degree + 1), 1e-3)]
    found = fit("linear", x[:, None], wave(x), degree=degree, l2=1e-3)
    assert_allclose(theta_of(found)[:, 0], exact_least_squares(exact_powers(x, degree), wave(x), ridge), rtol=1e-10)


def test_powers_without_an_intercept():
    x = HARD["years"][0]
    found = fit("linear", x[:, None], wave(x), degree=4, fit_intercept=False)
    assert_allclose(found.coef_, exact_least_squares(exact_powers(x, 4)[1:], wave(x)), rtol=1e-12)


def test_an_exact_polynomial_is_recovered():
    x = np.arange(21.0)[:, None]
    assert_allclose(theta_of(fit("linear", x, (x ** np.arange(6)).sum(axis=1), degree=5)), 1, rtol=1e-13)


def test_a_penalty_on_the_high_powers_alone():
    X, y = make("linear", columns=1)
    powers = X ** np.arange(1, 5)
    found = fit("linear", X, y, degree=4, l2={"x0^3": 1000, "x0^4": 1000})
    best = Oracle("linear", powers, y, ridge=ridge_of(powers, [0, 0, 1000, 1000])).optimum()
    assert_allclose(theta_of(found), best, rtol=1e-10)


@pytest.mark.parametrize("rows", [400, 60_000])
@pytest.mark.parametrize("kind", ["linear", "binary", "multinomial"])
def test_products_are_the_terms_that_they_are_named(kind, rows):
    X, y = make(kind, rows, 2)
    found = fit(kind, X, y, degree=3)
    a, b = X.T
    terms = {"x0": a, "x1": b, "x0^2": a**2, "x0*x1": a * b, "x1^2": b**2}
    terms |= {"x0^3": a**3, "x0^2*x1": a**2 * b, "x0*x1^2": a * b**2, "x1^3": b**3}
    assert set(found.term_names_) == set(terms)
    expanded = np.column_stack([terms[name] for name in found.term_names_])
    assert Oracle(kind, expanded, y).distance(theta_of(found)) < (1e-8 if rows == 400 else 1e-3)


def test_a_logistic_polynomial_of_years_equals_that_of_decades():
    rng = np.random.default_rng(0)
    years = rng.integers(1990, 2021, (500, 1))
    y = rng.random(500) < 0.5 + 0.3 * np.sin(years[:, 0] / 4)
    decades = ((years - 2005) / 10) ** np.arange(1, 7)
    best = Oracle("binary", decades, y).optimum()[:, 0]
    assert_allclose(fit("binary", years, y, degree=6).decision_function(years), best[0] + decades @ best[1:], atol=1e-9)


def test_three_values_support_only_a_square():
    x = np.repeat([2001.0, 2005, 2010], 5)
    found = fit("linear", x[:, None], wave(x), degree=4)
    assert named(found, "collinear") == {"x0"}
    assert_allclose(theta_of(found)[:, 0], [*exact_least_squares(exact_powers(x, 2), wave(x)), 0, 0], rtol=1e-10)
