"""HC2 and CR2 against clubSandwich 0.5.8, and the conditional likelihood against survival's clogit."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


def schools():
    """Clusters of unequal size, a skewed column and a rare level, so that the adjustments are large."""
    random, rows = np.random.default_rng(1), 600
    g = np.unique(np.sort(random.integers(24, size=rows) ** 2 // 24), return_inverse=True)[1]
    x, z = random.lognormal(size=rows), random.normal(size=rows)
    k = random.choice(list("abcd"), rows, p=[0.5, 0.3, 0.17, 0.03])
    h, w, s = random.integers(15, size=rows), random.lognormal(0, 0.7, rows), random.integers(120, size=rows)
    y = z + random.normal(size=g.max() + 1)[g] + random.normal(size=rows) * (1 + x / 3)
    c = random.poisson(np.exp(0.5 * random.normal(size=g.max() + 1)[g] + 0.3 * z))
    b = 1 * (random.logistic(size=rows) + z + random.normal(size=g.max() + 1)[g] > 0)
    features = {"g": g, "pair": g // 2, "t": g % 2, "x": x, "z": z, "k": k, "h": h, "w": w, "s": s}
    return pl.DataFrame(features | {"y": y, "c": c, "b": b})


def figures(formula, data=None, **options):
    """Return the errors and degrees of freedom of the first two slopes, and the test of k."""
    found = surefit.fit(schools() if data is None else data, formula, **options).to_dict()
    slopes = [row for row in found["coefficients"] if row["term"] != "intercept"][:2]
    test = next(each["test"] for each in found["categories"] if each["name"] == "k") or NO_TEST
    return np.array([*(row[name] for name in ("std_error", "df") for row in slopes), test["value"], test["df"][-1]])


NO_TEST = {"value": np.nan, "df": [np.nan]}
BY_G = {"cluster": "g"}
WITHIN_G = [0.08655972, 0.06548071, 3.507274, 10.91271, 0.2460211, 7.378492]
# From coef_test and Wald_test with vcovCR(type = "CR2"), where a row is its own cluster if none is named.
EXACT = [
    ("y ~ x + t + k", {}, [0.08547054, 0.2003517, 4.118108, 506.2499, 0.4241088, 74.24109]),
    ("y ~ x + t + k", BY_G, [0.08221416, 0.5860538, 3.469672, 12.10733, 0.3570129, 7.514443]),
    ("y ~ x + z + k | g", BY_G, WITHIN_G),
    ("y ~ x + z + k + C(g)", BY_G, WITHIN_G),
    ("c ~ x + t + k", {"model": "poisson"}, [0.01949466, 0.08555227, 2.330551, 468.5128, 1.090192, 74.6769]),
]
# With unequal working weights, clubSandwich takes another square root. It also has absorbed effects as terms.
NEAR = [
    ("c ~ x + t + k", BY_G | {"model": "poisson"}, [0.01952746, 0.3102889, 2.136079, 12.0054]),
    ("b ~ z + t + k", BY_G, [0.08696125, 0.4602368, 10.97499, 12.09152]),
    ("y ~ x + t + k | pair", BY_G, [0.07339709, 0.6276928, 3.540268, 6.592409]),
    ("y ~ x + t + k | h", BY_G, [0.07992646, 0.5841505, 3.614732, 12.2112]),
    ("y ~ x + z + k | g + h", BY_G, [0.08510823, 0.06765373, 3.672473, 10.78735]),
    ("y ~ x + z + k | s", {}, [0.1042833, 0.08633464, 4.74552, 167.4071]),
    ("y ~ x + z + k | s + h", {}, [0.1004618, 0.08676266, 5.175546, 168.62]),
]


@pytest.mark.parametrize(("formula", "options", "expected"), EXACT)
def test_errors_and_tests_are_those_of_club_sandwich(formula, options, expected):
    assert_allclose(figures(formula, **options), expected, rtol=1e-5)


@pytest.mark.parametrize(("formula", "options", "expected"), NEAR)
def test_other_errors_are_within_a_percent_and_have_no_more_freedom(formula, options, expected):
    ratios = figures(formula, **options)[:4] / expected
    assert_allclose(ratios[:2], 1, rtol=0.01)
    assert (ratios[2:] > 0.7).all() and (ratios[2:] < 1.001).all()


@pytest.mark.parametrize(("formula", "options", "expected"), EXACT + NEAR[:2])
def test_the_cheaper_sums_of_large_fits_are_close_and_safe(formula, options, expected, monkeypatch):
    monkeypatch.setattr("surefit.stats.clusters._MOST_STEPS", 0)
    monkeypatch.setattr("surefit.stats.freedom._EXACT_WORK", 0)
    monkeypatch.setattr("surefit.stats.sandwich._COUNTED_CELLS", 1000)
    ratios = figures(formula, **options)[:4] / expected[:4]
    assert_allclose(ratios[:2], 1, rtol=0.04)
    assert (ratios[2:] > 0.15).all() and (ratios[2:] < 1.001).all()


def test_hc2_is_cr2_with_a_row_for_a_cluster():
    data = schools().with_row_index("own")
    assert_allclose(figures("y ~ x + t + k", data, weights="w", cluster="own"), figures("y ~ x + t + k", weights="w"))


def test_two_groups_get_welchs_error():
    y, x = np.random.default_rng(0).normal(size=40), np.arange(40) < 9
    row = surefit.fit({"x": 1 * x, "y": y}, "y").to_dict()["coefficients"][1]
    assert row["std_error"] == pytest.approx(np.sqrt(y[x].var(ddof=1) / 9 + y[~x].var(ddof=1) / 31))
    assert row["df"] == pytest.approx((1 / 9 + 1 / 31) ** 2 / (1 / (81 * 8) + 1 / (961 * 30)))


def test_a_row_of_leverage_one_takes_the_pooled_variance():
    y = np.random.default_rng(0).normal(size=30)
    row = surefit.fit({"x": 1 * (np.arange(30) == 7), "y": y}, "y").to_dict()["coefficients"][1]
    assert row["std_error"] == pytest.approx(np.delete(y, 7).std(ddof=1) * np.sqrt(1 + 1 / 29))


@pytest.mark.parametrize("formula", ["y ~ x + t + k", "y ~ x + z + k | h", "b ~ z + x + k | s"])
@pytest.mark.parametrize("options", [{}, BY_G])
def test_counts_and_the_order_of_rows_change_nothing(formula, options):
    data = schools().with_columns(n=1 + pl.col("h") % 2)
    repeated = data[np.random.default_rng(0).permutation(np.repeat(np.arange(600), data["n"]))]
    found, expected = figures(formula, data, counts="n", **options), figures(formula, repeated, **options)
    assert_allclose(found.astype(float), expected.astype(float), rtol=1e-6)  # A normal test has no df.


@pytest.mark.parametrize("options", [{}, BY_G, {"cluster": "g,h"}, {"cluster": "g,h", "errors": "hc1"}])
def test_all_figures_come_from_one_covariance(options):
    model = surefit.fit(schools(), "y ~ x + z + k", **options)
    table, found = model.coefficients, model.to_dict()
    assert_allclose(np.sqrt(model.covariance.drop("term").to_numpy().diagonal()), table["std_error"])
    assert model.test("z = 0").p_value == pytest.approx(table["p_value"][2])
    assert model.effects(schools(), of="z")["p_value"][0] == pytest.approx(table["p_value"][2])
    assert model.test("k = 0").p_value == pytest.approx(found["categories"][0]["test"]["p_value"])


@pytest.mark.parametrize("formula", ["y ~ x + z + k", "y ~ x + z + k + C(g) + C(h)"])
def test_two_kinds_of_cluster_never_give_less_than_one(formula):
    g, h, both, turned = (figures(formula, cluster=by) for by in ("g", "h", "g,h", "h,g"))
    assert (both[:2] >= np.maximum(g, h)[:2] * (1 - 1e-9)).all() and (both[:2] <= np.hypot(g, h)[:2] * 1.2).all()
    assert_allclose(both, turned)


@pytest.mark.parametrize(
    ("small", "large", "same"),
    [
        ("y ~ z + k", "y ~ poly(z, 3) + k", "y ~ z + z^2 + z^3 + k"),
        ("y ~ poly(z, 2)", "y ~ poly(z, 4)", "y ~ poly(z, 2) + z^3 + z^4"),
        ("y ~ h + x", "y ~ C(h) + x", "y ~ h + x + " + " + ".join(f"I(h == {h})" for h in range(2, 15))),
        ("y ~ z | s", "y ~ poly(z, 2) | s", "y ~ z + z^2 | s"),
        ("b ~ z + C(k, ref=b)", "b ~ poly(z, 2) + k", "b ~ z + z^2 + k"),
    ],
)
def test_models_are_compared_however_the_larger_is_written(small, large, same):
    inner, outer, added = (surefit.fit(schools(), formula, errors="hc3") for formula in (small, large, same))
    (found,), (expected,) = (surefit.compare(inner, each).tests for each in (outer, added))
    assert found.method == "Wald" and found.df == expected.df and found.value == pytest.approx(expected.value)


@pytest.mark.parametrize("formula", ["b ~ z + x + k | s", "b ~ z + x + k + C(s)"])
def test_matched_sets_are_those_of_clogit(formula):
    model = surefit.fit(schools(), formula)
    assert_allclose(model.coefficients["estimate"][:2], [1.018887, 0.05095009], rtol=1e-6)
    assert_allclose(model.coefficients["std_error"][:2], [0.1232197, 0.0511074], rtol=1e-6)
    training = model.measures.training
    assert_allclose([training.aic, training.overall_test.value], [387.6623, 96.70509], rtol=1e-6)
    assert "conditional" in [note.kind for note in model.notes]


def test_matched_pairs_give_the_ratio_of_the_discordant_ones_and_its_likelihood_ratio():
    exposed = np.repeat([[1, 0], [0, 1], [1, 1], [0, 0]], [30, 10, 15, 20], axis=0)
    data = {"x": exposed.ravel(), "pair": np.arange(150) // 2, "case": np.tile([1, 0], 75)}
    model = surefit.fit(data, "case ~ x | pair")
    assert model.coefficients["odds_ratio"][0] == pytest.approx(3)
    assert model.coefficients["std_error"][0] == pytest.approx(np.sqrt(1 / 30 + 1 / 10))
    assert model.predict(data)["p_1"].sum() == pytest.approx(75)
    test = surefit.compare(surefit.fit(data, "case ~ 1 | pair"), model).tests[0]
    assert test.value == pytest.approx(2 * (30 * np.log(1.5) + 10 * np.log(0.5)))
    with pytest.raises(surefit.OptionError, match="odds ratios"):
        model.effects(data)
