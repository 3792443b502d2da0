"""The statistical claims, by seeded simulation."""

import numpy as np
import pandas as pd
import pytest
from families.samples import FORMULA, OPTIONS, POSITIVE, sample
from inference.reference import fit, kinds_of_notes, summary
from scipy.special import expit

TRIALS = 150


def false_findings(draw, runs=TRIALS, **options):
    """The share of samples in which a column of noise gets p < 0.05. One in eight has a chance of 1 in 5,000."""
    models = (fit(draw(np.random.default_rng(seed)), formula="y ~ a + noise", **options) for seed in range(runs))
    p_values = np.array([model.coefficients.p_value["noise"] for model in models])
    assert np.isfinite(p_values).all()
    return np.mean(p_values < 0.05)


def rows(random, count=200):
    return pd.DataFrame({"a": random.normal(size=count), "noise": random.normal(size=count)})


@pytest.mark.parametrize("spread", [0.0, 1.3], ids=["equal exposures", "unequal exposures"])
def test_overdispersed_counts_give_no_false_findings(spread):
    """With unequal exposures the variance outgrows the mean, and one dispersion for all rows is not enough."""

    def draw(random):
        data = rows(random).assign(e=random.lognormal(1, spread, 200))
        return data.assign(y=random.poisson(data.e * np.exp(0.2 * data.a) * random.gamma(1.5, 1 / 1.5, 200)))

    assert false_findings(draw, exposure="e") < 0.11
    assert false_findings(draw, exposure="e", errors="classical") > 0.15


@pytest.mark.parametrize("model", ["poisson", "negbin", "gamma"])
def test_a_small_group_that_varies_more_gives_no_false_findings(model):
    def draw(random):
        data = rows(random, 300).assign(noise=np.arange(300) < 60).astype(float)
        means = 5 * random.gamma(shape := np.where(data.noise, 1.0, 20.0), 1 / shape)
        return data.assign(y=means if model == "gamma" else random.poisson(means))

    assert false_findings(draw, model=model) < 0.125
    assert false_findings(draw, model=model, errors="classical") > 0.15


@pytest.mark.parametrize(("count", "spread"), [(1000, 1.7), (8, 0.4)], ids=["a long tail", "few rows"])
def test_the_negative_binomial_gives_no_false_findings(count, spread):
    """With so long a tail HC2 gives about 8%, and more trials are needed to tell that from the limit."""

    def draw(random):
        return rows(random, count).assign(y=random.poisson(30 * random.lognormal(0, spread, count)))

    assert false_findings(draw, 3 * TRIALS, model="negbin") < 0.11
    assert false_findings(draw, model="negbin", errors="classical") > 0.125


@pytest.mark.parametrize(("model", "unit"), [("poisson", 1), ("negbin", 1), ("tweedie", 1e-6), ("tweedie", 1e6)])
def test_levels_with_no_counts_do_not_drive_the_chosen_penalty_to_nothing(model, unit):
    random = np.random.default_rng(1)
    level, x = random.integers(0, 40, 5400), random.normal(size=5400)
    y = unit * random.poisson(np.exp(-1 + 0.3 * x + random.normal(0, 1.2, 40)[level]))
    data = pd.DataFrame({"g": [f"g{each}" for each in level], "x": x, "y": y})
    assert fit(data[:400], target="y", model=model, l2="auto").predict(data).prediction.min() > 1e-3 * unit


def test_overdispersed_trials_give_no_false_findings():
    def draw(random):
        data = rows(random).assign(n=random.choice([3, 10, 150], 200))
        return data.assign(y=random.binomial(data.n, expit(0.5 * data.a + random.normal(0, 0.7, 200))))

    assert false_findings(draw, trials="n") < 0.11


def test_rates_in_any_unit_give_no_false_findings():
    def draw(random):
        return rows(random).assign(y=lambda data: 100.5 * random.poisson(np.exp(0.3 * data.a)))

    assert false_findings(draw, model="poisson") < 0.11


@pytest.mark.parametrize("name", ["poisson", "trials"])
def test_overdispersion_is_seldom_claimed_where_there_is_none(name):
    results = (summary(sample(name, 100, seed), formula=FORMULA, **OPTIONS[name]) for seed in range(100))
    assert sum("overdispersion" in kinds_of_notes(result) for result in results) <= 9


@pytest.mark.parametrize(("truth", "name"), [*zip(POSITIVE, POSITIVE, strict=True), ("negbin", "poisson")])
def test_intervals_cover_new_rows(truth, name):
    """Whole counts, and a lump at 0, can only be covered more often than asked."""
    model, new = (
        fit(sample(truth, 600, offset=True), formula=FORMULA, exposure="e", **OPTIONS[name]),
        sample(truth, 5000, 1, True),
    )
    limits = model.predict(new, interval=0.9)
    assert (new.y > limits.high).mean() == pytest.approx(0.04, abs=0.022)
    assert (new.y < limits.low).mean() < 0.065


def test_selection_allows_for_overdispersion():
    kept = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        data = (
            pd.DataFrame(random.normal(size=(200, 6))).add_prefix("x").assign(y=random.negative_binomial(1, 0.03, 200))
        )
        kept += len(summary(data, model="poisson", select="backward", inference=False)["coefficients"]) - 1
    assert kept <= 18  # AIC keeps 16% of noise. With the plain likelihood it would keep most of the 60.


def test_limits_hold_for_large_and_small_exposures_when_the_variance_outgrows_the_mean():
    random = np.random.default_rng(0)
    data = rows(random, 24_000).assign(e=random.lognormal(2, 1.8, 24_000))
    data["y"] = random.poisson(data.e * np.exp(0.2 * data.a) * random.gamma(2, 0.5, 24_000))
    model, new = fit(data[:4000], formula="y ~ a", exposure="e"), data[4000:]
    limits = model.predict(new, interval=0.95)
    covered = (new.y.to_numpy() >= limits["low"].to_numpy()) & (new.y.to_numpy() <= limits["high"].to_numpy())
    assert covered[new.e > new.e.quantile(0.9)].mean() == pytest.approx(0.95, abs=0.02)
    assert 0.94 < covered[new.e < new.e.median()].mean() < 0.99


@pytest.mark.parametrize("spread", [1.0, 4.0], ids=["equal variances", "a small group that varies more"])
def test_least_squares_gives_no_false_findings(spread):
    def draw(random):
        data = rows(random).assign(noise=1 * (np.arange(200) < 30))
        return data.assign(y=data.a + random.normal(size=200) * np.where(data.noise, spread, 1))

    assert false_findings(draw) < 1 / 8
    assert (false_findings(draw, errors="classical") > 0.15) == (spread > 1)
