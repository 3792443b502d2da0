"""NIST's certified values for linear least squares, and the same accuracy on such data where those are absent."""

import json

import mpmath
import numpy as np
import pytest
from statsmodels.datasets import longley

import surefit

SETS = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{number}" for number in range(1, 6))]


@pytest.mark.parametrize("name", SETS)
def test_thirteen_digits(shared, name):
    folder = shared / "data" / "nist"
    certified = json.loads((folder / "certified.json").read_text())[name]
    options = {"degree": certified["degree"], "intercept": certified["intercept"], "model": "linear"}
    result = surefit.fit(folder / f"{name}.csv", target="y", errors="classical", **options).to_dict()
    rows = result["coefficients"]
    assert [row["estimate"] for row in rows] == pytest.approx(list(map(float, certified["coef"])), rel=1e-13, abs=0)
    assert [row["std_error"] for row in rows] == pytest.approx(list(map(float, certified["stderr"])), rel=1e-11)
    assert result["training"]["residual_sd"] == pytest.approx(float(certified["residual_sd"]), rel=1e-12)
    assert result["training"]["r2"] == pytest.approx(float(certified["r_squared"]), rel=1e-11)


def like(name):
    """The same difficulty as NIST's set of that name: (columns, target, degree)."""
    random, steps = np.random.default_rng(0), np.arange(21.0)
    if name == "Longley":
        table = longley.load_pandas()
        return {key: values.to_numpy() for key, values in table.exog.items()}, table.endog.to_numpy(), 1
    if name == "Filip":
        x = random.uniform(-9, -3, 82)
        return {"x": x}, np.tanh(x + 6) + random.normal(0, 0.003, 82), 10
    if name == "Pontius":
        x = np.tile(np.arange(1, 21) * 150_000.0, 2)
        return {"x": x}, 7e-4 + 7e-7 * x - 3e-15 * x**2 + random.normal(0, 2e-4, 40), 2
    return {"x": steps}, np.vander(steps, 6).sum(axis=1) + np.round(random.normal(0, 2e7, 21)), 5


@pytest.mark.parametrize("name", ["Longley", "Filip", "Pontius", "Wampler"])
def test_thirteen_digits_against_exact_arithmetic(name):
    columns, target, degree = like(name)
    model = surefit.fit(columns | {"y": target}, "y", degree=degree, model="linear", errors="classical")
    rows = model.to_dict()["coefficients"]
    with mpmath.workdps(120):
        terms = [
            [mpmath.mpf(value) ** power for value in each]
            for each in columns.values()
            for power in range(1, degree + 1)
        ]
        X, y = mpmath.matrix([[1] * len(target), *terms]).T, mpmath.matrix(target.tolist())
        inverse = (X.T * X) ** -1
        estimates = inverse * X.T * y
        variance = mpmath.norm(y - X * estimates) ** 2 / (X.rows - X.cols)
        errors = [float(mpmath.sqrt(variance * inverse[at, at])) for at in range(X.cols)]
    assert [row["estimate"] for row in rows] == pytest.approx(list(map(float, estimates)), rel=1e-13, abs=0)
    assert [row["std_error"] for row in rows] == pytest.approx(errors, rel=1e-11)
