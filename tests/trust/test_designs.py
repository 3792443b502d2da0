"""The design of the rows chooses the errors, and the residuals only add notes."""

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter
from scipy.special import ndtr

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


def result(data, formula, **options):
    return surefit.fit(data, formula, **options).to_dict()


def noted(found, kind):
    return [note["columns"] for note in found["notes"] if note["kind"] == kind]


def grid(units, periods):
    random, (a, b) = np.random.default_rng(0), np.divmod(np.arange(units * periods), periods)
    x, y = random.normal(size=(2, len(a)))
    return pl.DataFrame({"a": a, "b": b, "year": 2001 + b, "half": a % 2, "rest": a // 2, "x": x, "y": y})


@pytest.mark.parametrize(
    ("shape", "formula", "clusters"),
    [
        ((12, 8), "y ~ x | a + year", ["a", None]),
        ((12, 8), "y ~ x + C(a) + year", ["a", None]),
        ((12, 8), "y ~ x | a", ["a", None]),
        ((12, 8), "y ~ x | rest:half + year", ["rest:half", None]),
        ((12, 8), "y ~ x | a + b", ["a", "b"]),
        ((30, 2), "y ~ x | a + b", ["a", None]),
        ((8, 40), "y ~ x + year | a", ["a", "year"]),
        ((12, 8), "y ~ x + C(a)", ["a", None]),
        ((4, 30), "y ~ x | a", ["a", None]),
        ((4, 30), "y ~ x + C(a)", [None, None]),
        ((12, 8), "y ~ x | half + year", [None, None]),
        ((8, 8), "y ~ x + C(a) + b", [None, None]),
        ((12, 8), "y ~ x + C(a) + b", ["a", None]),
        ((12, 8), "y ~ C(a) + C(b)", [None, None]),
    ],
)
def test_a_panel_is_clustered_by_its_units(shape, formula, clusters):
    data = grid(*shape).sample(fraction=0.9, shuffle=True, seed=0)
    data = data.drop("year") if "b" in formula else data
    found = result(data, formula)
    assert {found["cluster"], found["second_cluster"]} == set(clusters)
    assert found["intervals"] == ("cr2" if clusters[0] else "hc2")
    assert result(data, formula, errors="hc2")["intervals"] == "hc2"


def test_a_panel_has_the_errors_of_naming_its_clusters():
    unasked, asked = (result(grid(12, 8), "y ~ x | a + year", **options) for options in ({}, {"cluster": "a"}))
    assert unasked["coefficients"] == asked["coefficients"]


@pytest.mark.parametrize("formula", ["y ~ law | a + year", "y ~ law + C(a) + C(year)"])
@pytest.mark.parametrize("kept", [1.0, 0.8])
def test_a_law_of_one_state_has_no_error(formula, kept):
    data = grid(30, 12).with_columns(law=(pl.col("a") == 4) & (pl.col("b") > 5)).sample(fraction=kept, seed=0)
    (row,) = (row for row in result(data, formula)["coefficients"] if row["effect"] == "law")
    assert row["std_error"] is None and row["p_value"] is None


def walks(correlation):
    x, y = lfilter([1], [1, -correlation], np.random.default_rng(3).normal(size=(2, 150)))
    return {"x": x, "y": y}


@pytest.mark.parametrize("name", ["t", "wave", "dose", "id"])
def test_the_residuals_decide_for_a_counter_of_any_name(name):
    found = result(walks(0.9) | {name: np.arange(150)}, "y ~ x")
    assert found["coefficients"] == result(walks(0.9) | {"k": np.arange(150)}, "y ~ x", time="k")["coefficients"]
    assert result(walks(0.0) | {name: np.arange(150)}, "y ~ x")["intervals"] == "hc2"


@pytest.mark.parametrize("times", [1850 + np.arange(150), np.datetime64("2020-01-01") + np.arange(150)])
def test_dates_and_years_of_any_name_make_a_series(times):
    found = result(walks(0.0) | {"q": times}, "y ~ x")
    assert (found["intervals"], found["time"], found["validation"]["method"]) == ("hac", "q", "leave-one-out")


def test_a_category_beside_a_date_for_each_row_is_no_panel():
    data = walks(0.0) | {"date": np.datetime64("2020-01-01") + np.arange(150), "day": np.arange(150) % 7}
    assert result(data, "y ~ x + date + C(day)")["intervals"] == "hac"


def test_small_levels_in_which_the_target_never_varies_are_no_matched_sets():
    dog, x = np.arange(80) // 4, np.random.default_rng(0).normal(size=80)
    found = result({"dog": dog, "x": x, "y": dog % 2}, "y ~ x + C(dog)")
    assert not found["conditional"] and noted(found, "separation")


@pytest.mark.parametrize(
    "months", [np.arange(1, 13), ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]]
)
@pytest.mark.parametrize("terms", ["", "+ year + C(month)", "+ C(year)"])
def test_years_and_their_months_are_one_time(months, terms):
    at = np.random.default_rng(0).permutation(150)
    data = {name: values[at] for name, values in walks(0.7).items()} | {"year": 2000 + at // 12}
    data["month"] = np.array(months)[at % 12]
    assert (
        result(data, f"y ~ x {terms}")["coefficients"]
        == result(data | {"k": at}, f"y ~ x {terms}", time="k")["coefficients"]
    )
    panel = pl.concat([pl.DataFrame(data).with_columns(shop=shop, y=pl.col("y").shuffle(shop)) for shop in range(10)])
    assert result(panel, f"y ~ x + C(shop) {terms}")["cluster"] == "shop"


@pytest.mark.parametrize("options", [{"weights": "w"}, {"intercept": False}, {"model": "probit"}])
def test_pairs_that_cannot_be_conditioned_on_have_no_p_values(options):
    x = np.random.default_rng(0).normal(size=200)
    data = {"x": x, "pair": np.arange(200) // 2, "w": 1 + np.arange(200) % 3, "y": np.arange(200) % 2}
    found = result(data, "y ~ x + C(pair)", **options)
    assert noted(found, "incidental_bias") == [["pair"]] and not any(row["p_value"] for row in found["coefficients"])


def test_a_class_that_is_wholly_separated_leaves_the_others_their_clustered_errors():
    data = {"x": np.arange(12.0), "g": list("abc") * 4, "y": list("ppppqqqqrrrr")}
    assert result(data, "y ~ x", multiclass="ovr", cluster="g")["intervals"] == "cr2"


def test_row_names_and_a_rank_order_nothing():
    assert result(walks(0.9) | {"Unnamed: 0": np.arange(150)}, "y ~ x")["intervals"] == "hc2"
    assert result(pl.DataFrame(walks(0.0)).sort("y").with_row_index("rank"), "y ~ x")["intervals"] == "hc2"


def test_rows_of_a_subject_get_a_note_and_a_missing_measurement_does_not():
    random, subject = np.random.default_rng(0), np.arange(400) // 4
    age = random.integers(20, 60, 400)
    data = {"subject": random.permutation(100)[subject], "age": age, "x": subject % 2}
    noise = random.normal(size=400)
    assert noted(result(data | {"y": noise + random.normal(size=100)[subject]}, "y ~ x"), "dependence") == [["subject"]]
    assert not noted(result(data | {"y": noise + age / 10}, "y ~ x"), "dependence")


def test_successive_rows_of_an_absorbed_level_get_a_note():
    x, y = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(2, 60, 20))).reshape(2, -1)
    assert noted(result({"firm": np.arange(1200) // 20, "x": x, "y": y}, "y ~ x | firm"), "dependence") == [["firm"]]


@pytest.mark.parametrize("seed", range(3))
def test_odds_that_are_not_proportional_are_named(seed):
    random = np.random.default_rng(seed)
    x, g, noise = random.normal(size=1200), random.integers(2, size=1200), random.logistic(size=1200)
    data = {"x": x, "g": g}
    sound, spread = (
        result(data | {"y": np.digitize(x + each, [-1, 0, 1])}, "y ~ x + g", model="ordinal")
        for each in (noise, noise * (1 + g))
    )
    assert not noted(sound, "assumption") and sound["verdict"] == "sound"
    assert "g" in noted(spread, "assumption")[0] and spread["verdict"] != "sound"


@pytest.mark.parametrize("model", ["poisson", "negbin"])
def test_far_too_many_zeros_are_named(model):
    random = np.random.default_rng(0)
    x = random.normal(size=1500)
    counts = random.poisson(np.exp(2.2 + 0.2 * x))
    assert not noted(result({"x": x, "y": counts}, "y ~ x", model=model), "assumption")
    found = result({"x": x, "y": counts * (random.random(1500) < 0.7)}, "y ~ x", model=model)
    assert noted(found, "assumption") == [["y"]] and found["verdict"] != "sound"


def test_a_short_probit_curve_has_rs_errors_and_no_advice():
    dose = np.array([1.0, 1.7, 2.1, 3.0, 4.2, 4.6])
    data = {"dose": dose, "n": np.full(6, 50), "dead": np.rint(50 * ndtr(dose - 2.8) + [1, -1, 1, 0, -1, 1])}
    model = surefit.fit(data, "dead ~ dose", trials="n", model="probit")
    assert model.to_dict()["intervals"] == "classical" and not model.notes
    assert "cost J" not in model.summary() and "cost J" in model.summary(all_terms=True)
