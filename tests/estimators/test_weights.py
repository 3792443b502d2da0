"""A weight of three is the row three times over."""

import numpy as np
import pandas as pd
import pytest
from engine.reference import KINDS, LARGE, Oracle, fit, make, theta_of
from numpy.testing import assert_allclose

import surefit
from surefit import SurefitError


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options", [{}, {"l2": 3}, {"l2": 3, "scale": "range"}, {"l2": 1, "degree": 2}, {"l2": "auto"}, {"l1": 2}], ids=str
)
def test_weights_are_repeated_rows(kind, options):
    X, y = make(kind, 150, 2)
    counts = np.random.default_rng(0).integers(4, size=150)
    counts[X[:, 0].argmax()] = 0
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(group=np.resize(list("uvw"), 150))
    frame.loc[::7, "b"] = np.nan
    rows = np.repeat(np.arange(150), counts)
    for data, repeated in [(X, X[rows]), (frame, frame.iloc[rows])]:
        weighted, plain = fit(kind, data, y, counts, **options), fit(kind, repeated, y[rows], **options)
        assert_allclose(theta_of(weighted), theta_of(plain), atol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_rows_of_no_weight_are_absent_from_a_large_fit(kind):
    X, y = make(kind, 2 * LARGE)
    present = np.arange(len(y)) % 5 > 1
    X[~present] = 1e30
    assert Oracle(kind, X[present], y[present]).distance(theta_of(fit(kind, X, y, present))) < 1e-3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [1e-12, 1e9])
def test_the_size_of_equal_weights_changes_no_unpenalised_estimate(kind, size):
    X, y = make(kind)
    found = fit(kind, X, y, np.full(len(y), size))
    assert found.converged_ and Oracle(kind, X, y).distance(theta_of(found)) < 1e-7


@pytest.mark.parametrize("kind", ["binary", "multinomial"])
def test_class_weights_multiply_the_rows_weights(kind):
    X, y = make(kind)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    totals = np.bincount(y, weights)
    for given, by_class in [({1: 4}, np.array([1, 4, 1])), ("balanced", totals.mean() / totals)]:
        found = fit(kind, X, y, weights, class_weight=given, l2=5, scale="none")
        assert Oracle(kind, X, y, weights * by_class[y], ridge=5.0).distance(theta_of(found)) < 1e-8


def test_a_class_of_no_weight_has_probability_zero():
    X, y = make("multinomial")
    chances = fit("multinomial", X, y, y != 1).predict_proba(X)
    assert not chances[:, 1].any()
    assert_allclose(chances[:, [0, 2]], fit("binary", X[y != 1], y[y != 1]).predict_proba(X), rtol=1e-10)


@pytest.mark.parametrize("weights", [[1, -1, 1], [0, 0, 0], [1, np.nan, 1], [1, 1]], ids=str)
def test_bad_weights_are_refused(weights):
    with pytest.raises(SurefitError, match="weight"):
        fit("linear", [[1], [2], [4]], [1, 2, 3], weights)


@pytest.mark.parametrize("options", [{}, {"firth": True}, {"select": "backward"}, {"errors": "hc3"}])
def test_the_size_of_relative_weights_changes_no_inference(options):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(120, 3)), random.uniform(0.5, 3, 120)
    y = (X[:, 0] + random.logistic(size=120) > 0).astype(int)
    table = {"x0": X[:, 0], "x1": X[:, 1], "x2": X[:, 2], "y": y, "w": weights}
    expected = surefit.fit(table, "y", weights="w", **options).to_dict()["coefficients"]
    found = surefit.LogisticRegression(inference=True, **options).fit(X, y, 100.01 * weights).model_.to_dict()
    for key in ("estimate", "std_error", "low"):
        np.testing.assert_allclose([row[key] for row in found["coefficients"]], [row[key] for row in expected], 1e-6)
