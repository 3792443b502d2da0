"""Each form of s() recovers its shape, and nothing that should not matter changes a fit."""

import numpy as np
import polars as pl
import pytest
from curves.wavy import wave, wavy
from numpy.testing import assert_allclose

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")
FORMULA = "linear ~ s(x) + s(hour, period=24) + s(group) + z + u + s(z, u)"


def predicted(model, rows):
    return model.predict(rows)["prediction"].to_numpy()


def noisy(rows, truth):
    return rows.with_columns(y=truth + np.random.default_rng(5).normal(0, 0.2, len(rows)))


@pytest.mark.parametrize(
    ("terms", "truth"),
    [
        ("s(x)", lambda rows: np.exp(-50 * (rows["x"] - 0.4) ** 2)),
        ("s(log(x))", lambda rows: np.sqrt(rows["x"])),
        ("s(x, by=side)", lambda rows: wave(rows["x"]) * (rows["side"] == "left") + (rows["side"] == "left")),
        ("s(hour, period=24)", lambda rows: wave(rows["hour"] / 24) + wave(rows["hour"] / 8) / 2),
        ("s(x) + s(z) + s(x, z)", lambda rows: 3 * rows["x"] * rows["z"] ** 2),
        ("group + side + s(group, side)", lambda rows: 1.0 * ((rows["group"] < "e") ^ (rows["side"] == "left"))),
    ],
)
def test_a_shape_is_recovered(terms, truth):
    rows, new = wavy(2000), wavy(500, seed=1)
    model = surefit.fit(noisy(rows, truth(rows)), f"y ~ {terms}")
    assert np.std(predicted(model, new) - truth(new).to_numpy()) < 0.04


def test_a_straight_line_shrinks_to_least_squares():
    x = np.arange(200.0)
    rows = {"x": x, "y": 2 * x + np.tile([1, -1, -1, 1], 50)}
    model = surefit.fit(rows, "y ~ s(x)")
    assert model.to_dict()["curves"][0]["edf"] == pytest.approx(1, abs=0.01)
    assert_allclose(predicted(model, rows), 2 * x, atol=1e-4)


def test_a_cycle_joins_its_ends():
    model = surefit.fit(noisy(wavy(), wave(wavy()["hour"] / 24)), "y ~ s(hour, period=24)")
    assert_allclose(*predicted(model, {"hour": [0.0, 24.0, 3.0, 51.0]}).reshape(2, 2).T, atol=1e-12)


@pytest.mark.parametrize("options", [{"formula": FORMULA}, {"target": "linear", "goal": "predict"}], ids=["s", "found"])
@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.with_columns(pl.col("x") * 1e6 + 1e9, pl.col("z") / 1e5),
        lambda rows: rows.with_columns(pl.col("group").replace({"a": "zz", "l": "0"})),
        lambda rows: rows.reverse(),
    ],
    ids=["units", "names", "order"],
)
def test_units_names_and_order_change_nothing(options, change):
    rows = wavy().select("x", "z", "u", "hour", "group", "linear").with_columns(pl.col("linear") * 1e3)
    first, changed = predicted(surefit.fit(rows, **options), rows), change(rows)
    second = predicted(surefit.fit(changed, **options), changed)
    assert_allclose(np.sort(second), np.sort(first), atol=0.01)


@pytest.mark.parametrize("options", [{"formula": FORMULA}, {"target": "linear", "goal": "predict"}], ids=["s", "found"])
def test_the_targets_unit_changes_nothing(options):
    rows = wavy().select("x", "z", "u", "hour", "group", "linear")
    first, second = (surefit.fit(rows.with_columns(pl.col("linear") * unit), **options) for unit in (1, 1e-7))
    assert_allclose(predicted(second, rows) * 1e7, predicted(first, rows), atol=1e-5)


@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_counts_are_repeated_rows(family):
    rows, formula = wavy(), f"{family} ~ s(x) + s(group)"
    repeated = rows[np.arange(len(rows)).repeat(rows["w"])]
    first, second = surefit.fit(rows, formula, counts="w"), surefit.fit(repeated, formula)
    assert_allclose(first.curve("x")["value"], second.curve("x")["value"], atol=2e-3)
    assert_allclose(first.curve("x")["high"], second.curve("x")["high"], atol=5e-3)


def test_the_size_of_weights_changes_nothing():
    rows = wavy().with_columns(v=pl.col("w") * 1e4)
    first, second = (surefit.fit(rows, "linear ~ s(x) + z", weights=name).curve("x") for name in "wv")
    assert_allclose(first.to_numpy(), second.to_numpy(), atol=1e-6)


def test_an_exposure_is_no_part_of_the_curve():
    rows = wavy(3000).with_columns(years=pl.col("x") * 20 + 1)
    rows = rows.with_columns(y=np.random.default_rng(0).poisson(rows["years"] * np.exp(wave(rows["x"]))))
    curve = surefit.fit(rows, "y ~ s(x)", exposure="years").curve("x")
    assert np.std(curve["value"].to_numpy() - wave(curve["x"].to_numpy())) < 0.04


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("grade", {}),
        ("grade", {"multiclass": "ovr"}),
        ("grade", {"order": "low,mid,top"}),
        ("logistic", {"model": "probit"}),
        ("poisson", {"model": "negbin"}),
        ("poisson", {"power": 1.5}),
        ("linear", {"cluster": "group"}),
    ],
    ids=str,
)
def test_every_family_tells_a_curve_from_noise(target, options, tmp_path):
    rows = wavy()
    model = surefit.fit(rows, f"{target} ~ s(x) + s(u)", **options)
    p_values = {name: [] for name in ("s(x)", "s(u)")}
    for curve in model.to_dict()["curves"]:
        p_values[curve["name"]].append(curve["test"]["p_value"])
    assert min(p_values["s(x)"]) < 1e-5 and min(p_values["s(u)"]) > 0.01
    model.save(tmp_path / "model.json")
    loaded = surefit.load(tmp_path / "model.json")
    assert loaded.predict(rows).equals(model.predict(rows)) and loaded.curve("x").equals(model.curve("x"))


def test_the_parts_add_up_to_the_prediction():
    rows = wavy()
    parts = surefit.fit(rows, FORMULA).predict(rows, parts=True)
    total = parts.select(pl.sum_horizontal(pl.col("^part.*$"))).to_series()
    assert_allclose(parts["baseline"] + total, parts["prediction"], atol=1e-9)


@pytest.mark.parametrize(("extrapolate", "is_level"), [("hold", True), ("continue", False)])
def test_beyond_its_range_a_curve_is_level_or_straight_and_the_row_is_flagged(extrapolate, is_level):
    far = surefit.fit(wavy(), "linear ~ s(x)", extrapolate=extrapolate).predict({"x": [2.0, 3.0, 4.0]})
    steps = np.diff(far["prediction"])
    assert steps[0] == pytest.approx(steps[1]) and (steps[0] == 0) == is_level
    assert all("x" in flags for flags in far["flags"])


@pytest.mark.parametrize(
    ("terms", "options", "cause"),
    [
        ("s(x)", {"l1": 1}, "l1="),
        ("s(x, k=1)", {}, "k"),
        ("s(x, period=0)", {}, "period"),
        ("s(x, z, u)", {}, "two"),
        ("s(x, by=nothing)", {}, "nothing"),
    ],
)
def test_a_refusal_names_its_cause(terms, options, cause):
    with pytest.raises(surefit.SurefitError, match=cause):
        surefit.fit(wavy(), f"linear ~ {terms}", **options)


@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_many_rows_give_the_fit_of_their_counts(family):
    """So many take the compiled kernels, and make their curves anew on each pass."""
    rows, formula = wavy(), f"{family} ~ s(x, k=20) + s(z, k=20) + s(u, k=4) + s(x, z) + s(hour, period=24)"
    counted = surefit.fit(rows.with_columns(w=300), formula, counts="w")
    repeated = surefit.fit(pl.concat([rows] * 300), formula)
    assert_allclose(repeated.curve("x").to_numpy(), counted.curve("x").to_numpy(), atol=5e-3)
