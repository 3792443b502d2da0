"""NIST's certified values for linear least squares."""

import json

import pytest

import surefit

SETS = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{number}" for number in range(1, 6))]


@pytest.mark.parametrize("name", SETS)
def test_thirteen_digits(shared, name):
    folder = shared / "data" / "nist"
    certified = json.loads((folder / "certified.json").read_text())[name]
    options = {"degree": certified["degree"], "intercept": certified["intercept"], "model": "linear"}
    result = surefit.fit(folder / f"{name}.csv", target="y", **options).to_dict()
    rows = result["coefficients"]
    assert [row["estimate"] for row in rows] == pytest.approx(list(map(float, certified["coef"])), rel=1e-13, abs=0)
    assert [row["std_error"] for row in rows] == pytest.approx(list(map(float, certified["stderr"])), rel=1e-11)
    assert result["training"]["residual_sd"] == pytest.approx(float(certified["residual_sd"]), rel=1e-12)
    assert result["training"]["r2"] == pytest.approx(float(certified["r_squared"]), rel=1e-11)
