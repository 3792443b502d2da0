"""Natural splines: a term with a basis of any width, whose knots are learnt and stored."""

import numpy as np
import pytest
from inference.reference import by_term, column, fit, sample, summary
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

import surefit


def curved(rows=200):
    return sample("linear", rows).assign(y=lambda data: data.y + 2 * np.sin(2 * data.a))


def test_the_basis_is_that_of_r():
    """R 4.2: coef(lm(y ~ splines::ns(x, 3)))."""
    data = {"x": [1, 2, 4, 5, 7, 11, 12, 20], "y": [3.1, 4.7, 4.2, 6.5, 9.9, 7.3, 8.8, 2.4]}
    assert_allclose(
        column(summary(data, formula="y ~ ns(x, df=3)"), "estimate"),
        [3.07075650776, 6.16186913183, 5.83389896300, -2.72635762421],
        rtol=1e-9,
    )


@pytest.mark.parametrize("width", [1, 2, 5])
def test_the_fit_is_least_squares_among_natural_cubic_splines_and_is_straight_beyond_the_ends(width, tmp_path):
    data = curved()
    basis = CubicSpline(np.quantile(data.a, np.linspace(0, 1, width + 1)), np.eye(width + 1), bc_type="natural")
    best = np.linalg.lstsq(basis(data.a), data.y, rcond=None)[0]
    fit(data, formula=f"y ~ ns(a, {width})").save(tmp_path / "model.json")
    model, end = surefit.load(tmp_path / "model.json"), data.a.max()
    assert_allclose(model.predict(data[:9]).prediction, basis(data.a[:9]) @ best, rtol=1e-9)
    assert model.predict({"a": [end + 50]})["prediction"][0] == pytest.approx((basis(end) + 50 * basis(end, 1)) @ best)


def test_its_terms_are_tested_and_selected_together():
    data = curved()
    whole, without = (
        summary(data, formula=f"y ~ {terms}ns(b, 3)", errors="classical") for terms in ("ns(a, 4) + ", "")
    )
    gain = without["training"]["residual_deviance"] - whole["training"]["residual_deviance"]
    assert whole["categories"][0]["name"] == "ns(a, 4)"
    assert whole["categories"][0]["test"]["value"] == pytest.approx(gain / 4 / whole["training"]["dispersion"])
    noisy = data.assign(b=np.random.default_rng(3).normal(size=200))
    selected = summary(noisy, formula="y ~ ns(a, 4) + ns(b, 3)", select="backward")
    assert list(by_term(selected)) == ["intercept", *(f"ns(a, 4)[{k}]" for k in range(1, 5))]


def test_counts_place_the_knots_as_repeated_rows_would():
    data = curved(60).assign(w=np.arange(60) % 4 + 1)
    found, expected = (
        summary(data, formula="y ~ g * ns(a, 3)", counts="w"),
        summary(data.loc[data.index.repeat(data.w)], formula="y ~ g * ns(a, 3)"),
    )
    assert_allclose(column(found, "estimate"), column(expected, "estimate"), rtol=1e-8)


def test_knots_that_tie_leave_collinear_terms():
    result = summary(curved().assign(a=lambda data: np.maximum(data.a, 0.5)), formula="y ~ ns(a, 4)")
    assert list(by_term(result, "status").values()) == [None, None, None, "collinear", "collinear"]
