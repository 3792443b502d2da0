"""Under the defaults, a test at 5% finds a term with no effect in about 5% of seeded runs, and finds a real one.

A p-value that is withheld counts as no finding. `pytest -s` prints the shares.
"""

from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.signal import lfilter
from scipy.special import expit

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")
RUNS, REAL_RUNS = 200, 40  # The share of false findings then has a standard error of 1.5%.


def persistent(random, correlation, *shape):
    return lfilter([1], [1, -correlation], random.normal(size=(*shape[:-1], shape[-1] + 40)))[..., 40:]


def uneven_arms(random, effect):
    x = np.arange(90) < 15
    return {"x": 1 * x, "y": effect * x + np.where(x, 2.5, 1) * random.normal(size=90)}, "y ~ x", {}


def gaps_in_a_confounder(random, effect):
    z = random.normal(size=300)
    x = 0.8 * z + 0.6 * random.normal(size=300)
    y = effect * x + 2 * z + random.normal(size=300)
    return {"x": x, "z": np.where(random.random(300) < 0.2, np.nan, z), "y": y}, "y ~ x + z", {}


def survey(binary, random, effect):
    x = random.normal(size=400)
    y = effect * x + random.logistic(size=400)
    return {"x": x, "w": random.lognormal(size=400), "y": y > 0 if binary else y}, "y ~ x", {"weights": "w"}


def overdispersed(random, effect):
    x = random.normal(size=250)
    return {"x": x, "y": random.poisson(random.gamma(1.5, np.exp(1 + effect * x)))}, "y ~ x", {"model": "poisson"}


def short_table(random, effect):
    x = random.normal(size=14)
    y = random.binomial(60, expit(effect * x + 0.5 * random.normal(size=14)))
    return {"x": x, "n": np.full(14, 60), "y": y}, "y ~ x", {"trials": "n"}


def cluster_trial(binary, random, effect):
    school = np.repeat(np.arange(14), np.geomspace(8, 90, 14).astype(int))
    x = (random.permutation(14) % 2)[school]
    y = effect * x + 0.6 * random.normal(size=14)[school] + random.logistic(size=len(x))
    return {"x": x, "school": school, "y": y > 0 if binary else y}, "y ~ x", {"cluster": "school"}


def paired_clusters(random, effect):
    village = np.repeat(np.arange(16), random.integers(5, 30, 16))
    y = effect * (village % 2) + random.normal(size=16)[village] + random.normal(size=len(village))
    return {"x": village % 2, "village": village, "pair": village // 2, "y": y}, "y ~ x | pair", {"cluster": "village"}


def laws(treated, formula, random, effect):
    state, year = np.divmod(np.arange(300), 12)
    x = 1 * ((state < treated) & (year >= random.integers(3, 10, 25)[state]))
    y = effect * x + random.normal(size=25)[state] + persistent(random, 0.75, 25, 12).ravel()
    return {"x": x, "state": np.char.add("s", state.astype(str)), "year": 1990 + year, "y": y}, formula, {}


def shared_weather(random, effect):
    shop, day = np.divmod(np.arange(600), 50)
    x = random.normal(size=50)[day]
    y = effect * x + random.normal(size=50)[day] + random.normal(size=600)
    columns = {"x": x, "shop": shop, "date": np.datetime64("2024-01-01") + day, "y": y}
    return columns, "y ~ x + date + C(shop)", {}


def flows(random, effect):
    (a, b), x = np.divmod(np.arange(400), 20), random.normal(size=400)
    mean = np.exp(3 + effect * x + random.normal(size=20)[a] / 2 + random.normal(size=20)[b] / 2)
    return {"x": x, "a": a, "b": b, "y": random.poisson(random.gamma(2, mean))}, "y ~ x | a + b", {"model": "poisson"}


def matched_sets(random, effect):
    x = random.normal(size=(70, 3))
    case = (effect * x + random.gumbel(size=x.shape)).argmax(axis=1)[:, None] == np.arange(3)
    return {"x": x.ravel(), "set": np.arange(210) // 3, "y": case.ravel()}, "y ~ x + C(set)", {}


def months(correlation, random, effect):
    x, noise = persistent(random, correlation, 2, 100)
    dates = (np.datetime64("2010-01") + np.arange(100)).astype("M8[D]")
    return {"x": x, "when": dates, "y": effect * x + noise}, "y ~ x", {}


# Each design, with an effect that it must find in most runs.
DESIGNS = {
    "arms of unequal size and spread": (uneven_arms, 2.3),
    "gaps in a confounder": (gaps_in_a_confounder, 0.4),
    "sampling weights, linear": (partial(survey, False), 0.5),
    "sampling weights, logistic": (partial(survey, True), 0.6),
    "overdispersed counts": (overdispersed, 0.25),
    "a short table of trials": (short_table, 0.7),
    "14 unequal clusters, linear": (partial(cluster_trial, False), 1.6),
    "14 unequal clusters, logistic": (partial(cluster_trial, True), 1.7),
    "clusters in pairs": (paired_clusters, 2.0),
    "a panel, absorbed": (partial(laws, 12, "y ~ x | state + year"), 1.6),
    "a panel, as terms": (partial(laws, 12, "y ~ x + state + C(year)"), 1.6),
    "a panel whose years are not in the model": (partial(laws, 12, "y ~ x | state"), 1.4),
    "a panel with three treated states": (partial(laws, 3, "y ~ x | state + year"), 5.0),
    "weather that all shops share": (shared_weather, 0.65),
    "flows between places": (flows, 0.2),
    "matched sets": (matched_sets, 0.6),
    "a series": (partial(months, 0.6), 0.6),
    "random walks": (partial(months, 1.0), None),
}


def is_found(columns, formula, options):
    rows = surefit.fit(pl.DataFrame(columns, nan_to_null=True), formula, **options).coefficients.to_dicts()
    row = next(row for row in rows if row["term"] == "x")
    if row["p_value"] is None:
        return False
    assert row["statistic"] == pytest.approx(row["estimate"] / row["std_error"])
    assert row["p_value"] == pytest.approx(2 * stats.t.sf(abs(row["statistic"]), row["df"] or np.inf))
    return row["p_value"] < 0.05


@pytest.mark.parametrize("name", DESIGNS)
def test_a_test_is_valid_and_has_power(name):
    make, effect = DESIGNS[name]
    false = np.mean([is_found(*make(np.random.default_rng([seed, 7]), 0.0)) for seed in range(RUNS)])
    real = [is_found(*make(np.random.default_rng([seed, 8]), effect)) for seed in range(REAL_RUNS if effect else 0)]
    print(f"{name}: {false:.1%} false, {np.mean(real or 0):.0%} found")
    assert false <= 0.09 and (not effect or np.mean(real) >= 0.7)


def test_a_whole_category_beside_unequal_spreads():
    group = np.repeat(list("abcdef"), [6, 8, 10, 30, 40, 50])
    spread, found = np.where(np.isin(group, ["a", "b"]), 3.0, 1.0), []
    for seed in range(RUNS):
        y = spread * np.random.default_rng(seed).normal(size=len(group))
        found.append(surefit.fit({"g": group, "y": y}, "y").to_dict()["categories"][0]["test"]["p_value"] < 0.05)
    assert 0.01 <= np.mean(found) <= 0.09


def test_levels_with_no_events_leave_the_others_valid():
    group, found = np.repeat(["a", "b", "c", *(f"empty {k}" for k in range(60))], [150, 1000, 1000, *[20] * 60]), []
    for seed in range(RUNS):
        chance = np.select([group == "b", np.isin(group, ["a", "c"])], [0.05, 0.2])
        data = pl.DataFrame({"g": group, "y": 1 * (np.random.default_rng(seed).random(len(group)) < chance)})
        model = surefit.fit(data.group_by("g", "y", maintain_order=True).len(), "y ~ g", counts="len")
        found += [row["p_value"] < 0.05 for row in model.coefficients.to_dicts() if row["term"] == "g[c]"]
    assert len(found) == RUNS and 0.01 <= np.mean(found) <= 0.09


def test_the_interval_for_the_mean_of_a_rare_level_covers_it():
    group, covered = np.repeat(["a", "b"], [80, 3]), []
    for seed in range(RUNS):
        model = surefit.fit({"g": group, "y": np.random.default_rng(seed).normal(size=83)}, "y")
        limits = model.predict({"g": ["a", "b"]}, confidence=0.95)
        covered.append((limits["low"] * limits["high"] < 0).to_numpy())
    assert np.abs(np.mean(covered, axis=0) - 0.95).max() < 0.04


@pytest.mark.parametrize("kind", ["linear", "binary"])
@pytest.mark.parametrize("rows", [30, 150])
def test_a_straight_line_is_seldom_told_that_it_underfits(kind, rows):
    verdicts = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        data = dict(zip("abc", random.normal(size=(rows, 3)).T, strict=True))
        y = data["a"] + random.logistic(size=rows)
        model = surefit.fit(data | {"y": y if kind == "linear" else y > 0}, "y ~ a + b + c")
        verdicts.append(model.to_dict()["verdict"])
    assert verdicts.count("underfit") <= 3
