"""Intervals from held-out residuals, against the known distributions of seeded data."""

import json

import numpy as np
import pandas as pd
import pytest
from inference.reference import fit
from scipy import stats

import surefit

pytestmark = pytest.mark.filterwarnings("ignore:These rows are unlike:surefit.FitWarning")
# For each kind of target, how it is drawn about x, and the options that fit it.
TARGETS = {
    "normal": (lambda random, x: x + random.normal(size=len(x)), {}),
    "skewed and spreading": (lambda random, x: x * random.lognormal(0, 0.7, len(x)), {}),
    "bent": (lambda random, x: x**3 * random.lognormal(0, 0.2, len(x)), {}),
    "with curves": (lambda random, x: x**3 * random.lognormal(0, 0.2, len(x)), {"goal": "predict"}),
    "logged": (lambda random, x: np.exp(x + x * random.normal(size=len(x)) / 5), {"formula": "log(y) ~ x"}),
    "gamma": (lambda random, x: np.exp(x / 3) * random.gamma(x**2, 1 / x**2), {"model": "gamma"}),
    "counts": (lambda random, x: random.poisson(np.exp(2 + x / 2) * random.gamma(3, 1, len(x))), {"model": "poisson"}),
}


def drawn(kind, rows, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame({"x": (x := random.uniform(1, 10, rows)), "y": TARGETS[kind][0](random, x)})


def covered(model, rows, level=0.9):
    found = model.predict(rows, interval=level)
    return rows.y.between(found.low, found.high)


@pytest.mark.parametrize("kind", TARGETS)
def test_each_fifth_of_the_predictions_is_covered_on_both_sides(kind):
    new = drawn(kind, 20_000, 1)
    found = fit(drawn(kind, 4000), **TARGETS[kind][1]).predict(new, interval=0.9)
    missed = pd.DataFrame({"below": new.y < found.low, "above": new.y > found.high})
    by_fifth = missed.groupby(pd.qcut(new.x, 5), observed=True).mean()
    assert by_fifth.max(axis=None) < 0.08 and 0.05 < missed.mean().sum() < 0.115
    assert kind == "normal" or (found.low < 0).mean() < 0.02


@pytest.mark.parametrize(("level", "within"), [(0.5, 0.02), (0.9, 0.012), (0.99, 0.006)])
def test_the_fewest_normal_rows_keep_their_level(level, within):
    new = drawn("normal", 2000, 99)
    shares = [covered(fit(drawn("normal", 200, seed)), new, level).mean() for seed in range(40)]
    assert np.mean(shares) == pytest.approx(level, abs=within)


def test_limits_are_the_true_quantiles_and_are_saved_without_any_row(tmp_path):
    data, new = drawn("skewed and spreading", 30_000), pd.DataFrame({"x": [2.0, 5.0, 9.0]})
    fit(data).save(path := tmp_path / "model.json")
    found = surefit.load(path).predict(new, interval=0.8)[["low", "high"]].to_numpy()
    assert found == pytest.approx(np.outer(new.x, stats.lognorm(0.7).interval(0.8)), rel=0.06)
    assert np.size(json.loads(path.read_text())["uncertainty"]["calibration"]["quantiles"]) <= 500


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ g"])
def test_rows_with_one_prediction_are_not_sorted_by_their_residuals(formula):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"g": random.choice(["p", "q"], 6000), "y": random.normal(size=6000)})
    data["y"] += 5 * (data.g == "p")
    assert covered(fit(data[:1000], formula=formula), data[1000:]).mean() == pytest.approx(0.9, abs=0.03)


def test_a_weight_counts_for_so_many_new_rows():
    data = drawn("normal", 6000).assign(w=np.tile([9.0, 1.0], 3000))
    data["y"] = data.x + (data.y - data.x) * np.where(data.w > 1, 3, 1)
    hits = covered(fit(data[:3000], formula="y ~ x", weights="w"), data[3000:])
    assert np.average(hits, weights=data.w[3000:]) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("model", ["linear", "tweedie"])
def test_a_lump_at_zero_is_covered(model):
    random, data = np.random.default_rng(0), drawn("skewed and spreading", 6000)
    data["y"] *= random.random(6000) < 0.6
    hits = covered(fit(data[:2000], model=model), new := data[2000:])
    assert hits[new.y == 0].all() and hits.mean() == pytest.approx(0.95, abs=0.02)


def test_a_known_cluster_has_a_narrow_interval_and_a_new_one_a_wide_one():
    data = drawn("normal", 4000).assign(site=np.arange(4000) % 100)
    data["y"] += np.random.default_rng(1).normal(0, 4, 100)[data.site]
    model, new = fit(data[:1000], formula="y ~ x", absorb="site", cluster="site"), data[1000:]
    assert covered(model, new).mean() == pytest.approx(0.9, abs=0.03)
    assert covered(model, new.assign(site=-1)).mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("rows", [150, 1500])
@pytest.mark.parametrize("formula", ["y ~ x + day", "y ~ x"])
@pytest.mark.filterwarnings("ignore:The model has clearly got worse:surefit.FitWarning")
def test_rows_within_the_dates_of_a_series_are_no_forecasts(rows, formula, tmp_path):
    data = drawn("normal", 2 * rows).assign(day=pd.date_range("2015-01-01", periods=2 * rows))
    data["y"] += 10 * np.exp(np.linspace(-8, 0, 2 * rows)) + 6 * np.sin(np.linspace(0, 5, 2 * rows))
    fit(data[::2], formula=formula, time="day").save(tmp_path / "model.json")
    model, new = surefit.load(tmp_path / "model.json"), data[1:-1:2]
    assert covered(model, new).mean() == pytest.approx(0.9, abs=0.06)

    later = new.assign(day=new.day + pd.Timedelta(days=2 * rows))
    inside, outside = (model.predict(each, interval=0.9).eval("high - low").mean() for each in (new, later))
    assert outside > 1.2 * inside

    found, errors = model.evaluate(new), new.y - model.predict(new).prediction
    assert (found["verdict"], found["within_dates"]) == ("holds", 1)
    assert found["validation"]["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=0.1)
    assert model.evaluate(new.assign(y=new.y + errors))["verdict"] == "worse"
    forecasts = model.to_dict()["validation"]
    assert model.evaluate(later)["validation"] == forecasts
    mixed = model.evaluate(pd.concat([new, later]))["validation"]["rmse"]
    assert mixed**2 == pytest.approx((found["validation"]["rmse"] ** 2 + forecasts["rmse"] ** 2) / 2)
