"""Absorbed effects whose levels are nested, sparse or not connected, and terms that are extreme beside them."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("model", ["logistic", "poisson"])
def test_a_skewed_column_is_no_separation(seed, model):
    random = np.random.default_rng(seed)
    x, a = random.lognormal(0, 2, 500), random.integers(10, size=500)
    y = random.random(500) < expit(x - 1) if model == "logistic" else random.poisson(np.exp(1 - x / 2))
    absorbed, terms = (surefit.fit({"x": x, "a": a, "y": y}, f, model=model) for f in ("y ~ x | a", "y ~ x + C(a)"))
    assert absorbed.coefficients["estimate"][0] == pytest.approx(terms.coefficients["estimate"][1], rel=1e-6)
    assert "separation" not in [note.kind for note in absorbed.notes]


@pytest.mark.parametrize("between", [1e4, 1e7, 1e9])
@pytest.mark.parametrize("effects", ["a", "a + b"])
def test_a_slope_that_varies_far_more_between_levels_than_within(between, effects):
    random = np.random.default_rng(0)
    (a, b), (x, noise), apart = random.integers(40, size=(2, 900)), random.normal(size=(2, 900)), random.normal(size=40)
    data = {"a": a, "b": b, "level": apart[a], "y": 2 * x + noise}
    plain, far = (surefit.fit(data | {"x": x + by * apart[a]}, f"y ~ x + level | {effects}") for by in (0, between))
    assert_allclose(far.coefficients["estimate"], plain.coefficients["estimate"], rtol=1e-6)
    assert far.coefficients["status"].to_list() == [None, "collinear"]


@pytest.mark.parametrize("effects", ["w + f + f:t", "f:t + f", "w + f:t + t"])
def test_nested_effects_are_counted_once(effects):
    random = np.random.default_rng(0)
    w, f, t = (random.integers(size, size=800) for size in (70, 12, 4))
    x, y = random.normal(size=(2, 800))
    model = surefit.fit({"w": w, "f": f, "t": t, "x": x, "y": y}, f"y ~ x | {effects}", errors="classical")
    indicators = np.hstack([np.eye(48)[4 * f + t], *[np.eye(70)[w]] * ("w" in effects)])
    assert model.coefficients["df"][0] == 800 - 1 - np.linalg.matrix_rank(indicators)


def two_markets():
    """Workers 0 to 9 move among firms 0 to 2, and the others among firms 3 to 5. Worker 20 has one row."""
    random = np.random.default_rng(0)
    worker = np.append(np.arange(160) // 8, 20)
    firm = 3 * (worker >= 10) + random.integers(3, size=161)
    return pl.DataFrame({"worker": worker, "firm": firm, "x": random.normal(size=161), "y": random.normal(size=161)})


def test_levels_that_no_rows_connect_are_flagged_and_have_no_interval(tmp_path):
    surefit.fit(two_markets(), "y ~ x | worker + firm").save(tmp_path / "model.json")
    new = {"worker": [0, 0, 20, 20, 99], "firm": [1, 4, 4, 1, 1], "x": [0.0] * 5}
    found = surefit.load(tmp_path / "model.json").predict(new, interval=0.9)
    assert found["flags"].to_list() == ["", "undetermined: firm", "", "undetermined: firm", "unseen: worker"]
    assert found["low"].is_null().to_list() == [False, True, False, True, False]


def test_the_file_and_the_query_follow_the_pairs_that_occur(tmp_path):
    random, pair = np.random.default_rng(0), np.arange(6000) // 3
    data = pl.DataFrame({"firm": pair, "city": pair * 7 % 1999, "x": random.normal(size=6000)})
    data = data.with_columns(y=pl.col("x") + random.normal(size=2000)[pair] + random.normal(size=6000))
    model, by_firm = (surefit.fit(data, f"y ~ x | {effect}") for effect in ("firm:city", "firm"))
    model.save(tmp_path / "model.json")
    assert (tmp_path / "model.json").stat().st_size < 300_000 and len(model.to_sql()) < 400_000
    again = surefit.load(tmp_path / "model.json")
    assert_allclose(again.predict(data)["prediction"], by_firm.predict(data)["prediction"], atol=1e-9)
    assert again.predict({"firm": 0, "city": 7, "x": 0.0})["flags"][0] == "undetermined: city"


@pytest.mark.parametrize("formula", ["y ~ x + shut | a", "y ~ x + shut | a + b", "y ~ x + mixed | a + b"])
def test_rows_that_separation_makes_zero_are_predicted_so(formula):
    random = np.random.default_rng(0)
    (a, b), x, shut = random.integers(12, size=(2, 500)), random.normal(size=500), random.random(500) < 0.1
    y = random.poisson(np.exp(1.5 + x / 3)) * ~shut
    data = pl.DataFrame({"a": a, "b": b, "x": x, "shut": shut, "mixed": shut + x + a, "y": y})
    found = surefit.fit(data, formula, model="poisson").predict(data)["prediction"].to_numpy()
    others = surefit.fit(data.filter(~shut), f"y ~ x |{formula.partition('|')[2]}", model="poisson")
    assert found[shut].max() < 1e-9
    assert_allclose(found[~shut], others.predict(data.filter(~shut))["prediction"], rtol=1e-6)


def test_a_new_wave_of_the_same_subjects_is_not_the_training_rows():
    data = two_markets()
    model, wave = surefit.fit(data, "y ~ x | worker"), data.with_columns(pl.col("y").reverse())
    assert model.augment(data)["leverage"].null_count() == 1
    assert model.augment(wave)["leverage"].null_count() == wave.height


@pytest.mark.parametrize(("errors", "method"), [("classical", "F"), ("hc2", "classical F"), (None, "Box's F")])
def test_more_absorbed_effects_are_tested(errors, method):
    random, (state, year) = np.random.default_rng(0), np.divmod(np.arange(200), 10)
    data = {"state": state, "year": 2000 + year, "x": random.normal(size=200), "y": year / 3 + random.normal(size=200)}

    def test(formula, errors):
        return surefit.compare(*(surefit.fit(data, f, errors=errors) for f in ("y ~ x | state", formula))).tests[0]

    found = test("y ~ x | state + year", errors)
    assert found.method == method and found.p_value < 0.001
    assert found.value == pytest.approx(test("y ~ x + C(year) | state", "classical").value)
