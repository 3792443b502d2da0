"""Under the defaults, a term with no effect gets p < 0.05 in about 5% of seeded runs. `pytest -s` prints the shares."""

import numpy as np
import pandas as pd
import pytest
from inference.reference import by_term, summary
from scipy.signal import lfilter
from scipy.special import expit

RUNS = 300  # the share then has a standard error of 1.3%


def share_of_findings(name, make, terms, **options):
    runs = (by_term(summary(make(np.random.default_rng([seed, 7])), **options), "p_value") for seed in range(RUNS))
    shares = np.mean([[p_values[term] < 0.05 for term in terms] for p_values in runs], axis=0)
    print(f"{name}: {dict(zip(terms, shares.round(3).tolist(), strict=True))}")
    return shares


def test_gaps_in_a_confounder():
    def make(random):
        x = random.normal(size=600)
        z, y = 0.8 * x + 0.6 * random.normal(size=600), 2 * x + random.normal(size=600)
        return pd.DataFrame({"x": np.where(random.random(600) < 0.2, np.nan, x), "z": z, "y": y})

    assert 0.02 < share_of_findings("gaps", make, ["z"]) < 0.085


def test_levels_with_no_events():
    def make(random):
        group = np.repeat(["a", "b", "c", *(f"empty {k}" for k in range(60))], [150, 1000, 1000, *[20] * 60])
        events = random.random(len(group)) < np.select([group == "b", np.isin(group, ["a", "c"])], [0.05, 0.2])
        return pd.DataFrame({"g": group, "y": events * 1}).value_counts().reset_index()

    assert 0.02 < share_of_findings("empty levels", make, ["g[c]"], features="g", counts="count", folds=2) < 0.085


@pytest.mark.parametrize("kind", ["linear", "binary"])
def test_four_clusters(kind):
    def make(random):
        site, x = np.arange(240) % 4, random.normal(size=240)
        # The effect differs from site to site, and is 0 on average.
        score = 0.5 * random.normal(size=4)[site] + 0.4 * random.normal(size=4)[site] * x
        y = score + random.normal(size=240) if kind == "linear" else 1 * (random.random(240) < expit(score))
        return pd.DataFrame({"x": x, "site": site, "y": y})

    assert 0.02 < share_of_findings(f"four clusters, {kind}", make, ["x"], cluster="site") < 0.085


@pytest.mark.parametrize(
    ("rows", "correlation", "most"), [(120, 0.0, 0.085), (120, 0.7, 0.085), (120, 1.0, 0.085), (40, 0.3, 0.15)]
)
def test_a_series(rows, correlation, most):
    def make(random):
        x, y = lfilter([1], [1, -correlation], random.normal(size=(2, rows + 50)))[:, 50:]
        return pd.DataFrame({"date": pd.date_range("2010-01-01", periods=rows, freq="MS"), "x": x, "y": y})

    shares = share_of_findings(f"{rows} months with correlation {correlation}", make, ["x", "date"])
    assert (shares > 0.02).all() and (shares < most).all()


def test_sampling_weights_in_a_logistic_model():
    def make(random):
        weights, x = np.exp(random.normal(size=300)), random.normal(size=300)
        return pd.DataFrame({"x": x, "w": weights, "y": random.integers(2, size=300)})

    assert 0.02 < share_of_findings("sampling weights", make, ["x"], weights="w") < 0.085


@pytest.mark.parametrize("kind", ["linear", "binary"])
@pytest.mark.parametrize("rows", [30, 150])
def test_a_straight_line_is_seldom_told_that_it_underfits(kind, rows):
    verdicts = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        data = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "c"])
        y = data.a + random.logistic(size=rows)
        verdicts.append(summary(data.assign(y=y if kind == "linear" else y > 0), formula="y ~ a + b + c")["verdict"])
    assert verdicts.count("underfit") <= 3
