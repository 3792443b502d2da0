"""Penalised terms against R's mgcv 1.8-41, whose values mgcv.R prints."""

import numpy as np
import pytest
from curves.wavy import wavy
from numpy.testing import assert_allclose

import surefit

# With s(group) alone: its edf, and z's estimate and standard error. Poisson's counts are then overdispersed.
LEVELS = {
    "linear": [9.8979, 0.53069, 0.12004],
    "logistic": [7.1781, 0.87219, 0.29619],
    "gamma": [10.113, 0.52858, 0.13073],
}
# With s(x) too: both edfs and z's figures; the curve at five points; and its standard errors there.
CURVES = {
    "linear": (
        [7.609, 10.53, 0.5669, 0.071119],
        [0.63283, 0.90835, 0.08573, -0.86103, -0.54341],
        [0.056916, 0.05591, 0.052199, 0.051383, 0.052592],
    ),
    "logistic": (
        [5.9921, 7.7483, 1.4043, 0.36788],
        [0.98395, 2.0755, 0.26613, -1.8898, -1.0164],
        [0.25198, 0.29418, 0.21736, 0.23491, 0.21446],
    ),
    "poisson": (
        [6.9985, 10.219, 0.51939, 0.10658],
        [0.64951, 0.93442, 0.2841, -1.0521, -0.52142],
        [0.080651, 0.072079, 0.082612, 0.1153, 0.10195],
    ),
    "gamma": (
        [7.709, 10.589, 0.53786, 0.070608],
        [0.60027, 0.99423, 0.045907, -0.85183, -0.60016],
        [0.056961, 0.055931, 0.052234, 0.051369, 0.052647],
    ),
}


def figures(model):
    result = model.to_dict()
    (z,) = (row for row in result["coefficients"] if row["term"] == "z")
    return [*(curve["edf"] for curve in result["curves"]), z["estimate"], z["std_error"]]


@pytest.mark.parametrize("family", LEVELS)
def test_penalised_levels_are_random_effects(family):
    model = surefit.fit(wavy(), f"{family} ~ z + s(group)", model=family, errors="classical")
    assert_allclose(figures(model), LEVELS[family], rtol=1e-3 if family == "linear" else 0.012)


@pytest.mark.parametrize("family", CURVES)
def test_a_curve_is_that_of_another_basis_to_within_its_error(family):
    model = surefit.fit(wavy(), f"{family} ~ s(x) + z + s(group)", model=family, errors="classical")
    expected, values, errors = CURVES[family]
    assert_allclose(figures(model)[:2], expected[:2], atol=0.5)
    assert_allclose(figures(model)[2:], expected[2:], rtol=0.03)
    curve = model.curve("x")[10::20]
    assert np.abs((curve["value"].to_numpy() - values) / errors).max() < 0.4
    assert_allclose((curve["high"] - curve["low"]) / 3.92, errors, rtol=0.2)
