"""A term that adds nothing to the earlier ones is named and set to 0. One that adds a little is kept."""

import numpy as np
import pandas as pd
import pytest
from engine.reference import KINDS, SMALL, Oracle, figures, fit, fit_table, make, named, respond, ridge_of, theta_of
from numpy.testing import assert_allclose
from scipy import sparse

import surefit

TALL = 130_000
REDUNDANT = {  # in each, the third column
    "copy": lambda a, b, c: [a, b, a, c],
    "sum in other units": lambda a, b, c: [a * 1e-9, b * 1e12, a + b, c],
    "constant": lambda a, b, c: [a, b, 0 * a + 0.1, c],
    "constant but for rounding": lambda a, b, c: [a, b, (a + 0.1) - a, c],
    "offset": lambda a, b, c: [a, b, 1.8 * a + 1e9, c],
    "duration": lambda a, b, c: [1.7e9 + 1e6 * a, 1.7e9 + 1e6 * a + 1000 * b, 1000 * b, c],
    "small part": lambda a, b, c: [a, a + 1e-6 * b, b, c],
    "every level": lambda a, b, c: [a < -1, (a >= -1) & (a < 1), a >= 1, c],
}


def columns_and_target(kind, rows):
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(rows, 3))
    return columns.T, respond(kind, columns, rng)


@pytest.mark.parametrize("name", REDUNDANT)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("kind", "rows"), [*((kind, SMALL) for kind in KINDS), ("linear", TALL), ("binary", TALL)])
def test_the_later_column_is_left_out(kind, rows, form, name):
    columns, y = columns_and_target(kind, rows)
    X = np.column_stack(REDUNDANT[name](*columns))
    found = fit(kind, form(X), y)
    assert named(found, "collinear") == {"x2"}
    assert found.converged_ and not found.coef_[..., 2].any()
    theta, rest = np.delete(theta_of(found), 3, axis=0), np.delete(X, 2, axis=1)
    if name == "small part":
        theta[1], rest[:, 1] = theta[1] + theta[2], rest[:, 1] - rest[:, 0]
    assert Oracle(kind, rest, y).distance(theta) < 1e-3


@pytest.mark.parametrize("rows", [SMALL, TALL])
@pytest.mark.parametrize("gap", [1e-5, 1e-8])
@pytest.mark.parametrize("kind", KINDS)
def test_a_nearly_collinear_column_is_kept(kind, gap, rows):
    (a, b, c), y = columns_and_target(kind, rows)
    near = a + gap * b
    found = fit(kind, np.column_stack([a, near, c]), y)
    assert found.converged_ and not found.model_.notes
    theta = theta_of(found)
    theta[1] += theta[2]
    assert Oracle(kind, np.column_stack([a, near - a, c]), y).distance(theta) < 1e-3


@pytest.mark.parametrize("kind", KINDS)
def test_a_penalty_shares_the_effect_between_copies(kind):
    X, y = make(kind, columns=2)
    X = X[:, [0, 1, 0]]
    found = fit(kind, X, y, l2=1)
    assert not found.model_.notes
    assert_allclose(found.coef_[..., 0], found.coef_[..., 2], rtol=1e-10)
    assert Oracle(kind, X, y, ridge=ridge_of(X, 1)).distance(theta_of(found)) < 1e-8


def test_without_an_intercept_a_constant_takes_its_place():
    X, y = make("linear")
    found = fit("linear", np.column_stack([np.full(len(y), 2.0), X]), y, fit_intercept=False)
    assert_allclose(found.coef_, Oracle("linear", X, y).optimum()[:, 0] / [2, 1, 1, 1, 1, 1, 1], rtol=1e-11)


@pytest.mark.parametrize("rows", [SMALL, 200_000])
def test_regions_that_the_towns_determine(rows):
    rng = np.random.default_rng(0)
    town = rng.integers(9, size=rows)
    data = pd.DataFrame({"town": town, "region": town // 3, "y": np.sin(town) + rng.normal(size=rows)})
    model = fit_table(data, categorical=["town", "region"])
    assert named(model, "collinear") == {"region"}
    assert figures(model)["region[1]"] == 0 and figures(model, "std_error")["region[1]"] is None
    assert_allclose(model.predict(data)["prediction"], data.groupby("town")["y"].transform("mean"), atol=1e-10)


def test_it_is_a_warning_and_the_other_standard_errors_are_unchanged():
    X, y = make("linear", columns=2)
    data = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y})
    with pytest.warns(surefit.FitWarning, match="both"):
        model = surefit.fit(data.assign(both=data.a - data.b), "y")
    assert figures(model, "std_error") == pytest.approx(figures(fit_table(data), "std_error") | {"both": None})


@pytest.mark.parametrize("seed", range(12))
def test_nested_categories_beside_nearly_collinear_times_give_the_least_squares_fit(seed):
    random = np.random.default_rng(seed)
    rows = 6000
    plane = (200 * random.random(rows) ** 2).astype(int)
    month, day, hour, minute = (random.integers(1, most, rows) for most in (13, 29, 24, 60))
    table = {
        "month": month,
        "day": day,
        "clock": 100 * hour + minute,
        "carrier": [f"c{each % 13}" for each in plane],
        "plane": [f"p{each}" for each in plane],
        "hour": hour,
        "minute": minute,
        "moment": 15706 + np.round(30.4 * month) + day + hour / 24,
    }
    y = 0.1 * day + random.normal(size=200)[plane] + random.normal(size=rows)
    with pytest.warns(surefit.FitWarning, match="combination"):
        model = surefit.fit(table | {"y": y}, "y", folds=2)
    X = np.column_stack([np.eye(200)[plane], month, day, hour, minute, np.round(30.4 * month)])
    assert model.to_dict()["solver"]["name"] == "normal"
    np.testing.assert_allclose(model.predict(table)["prediction"], X @ np.linalg.lstsq(X, y)[0], atol=1e-7)
