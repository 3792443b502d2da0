"""Seeded simulations that 95% intervals cover about 95%. The limits allow for the simulations' own error."""

import numpy as np
import pytest
import statsmodels.api as sm
from inference.reference import CLASSES, TRUTH, codes, design, draw, fit, sample, table, with_noise
from numpy.testing import assert_allclose
from scipy.special import expit, softmax


def assert_covers(hits, least=0.925, most=0.975):
    print(f"covered {np.mean(hits):.1%} of {np.size(hits):,}")
    assert least <= np.mean(hits) <= most


def within(values, low, high):
    return (np.asarray(low) <= values) & (values <= np.asarray(high))


@pytest.mark.parametrize(("kind", "rows"), [("linear", 15), ("binary", 150), ("multinomial", 200)])
def test_coefficients(kind, rows):
    truth, hits = TRUTH[1 : 3 if kind == "multinomial" else 2].ravel(), []
    for data in (sample(kind, rows, seed) for seed in range(50 if kind == "multinomial" else 100)):
        if data.g.nunique() == 3:
            found = fit(data, formula="y ~ .").coefficients
            hits.append(within(truth, found.low, found.high))
    assert_covers(hits)


@pytest.mark.parametrize("options", [{"errors": "hc3", "exclude": "site"}, {"cluster": "site"}], ids=str)
def test_robust_coefficients(options):
    random, hits, size = np.random.default_rng(0), [], 4 if "cluster" in options else 1
    for _ in range(100):
        X = random.normal(size=(50, 3)).repeat(size, axis=0) + random.normal(size=(50 * size, 3))
        y = X.sum(axis=1) + random.normal(size=50).repeat(size) * (0.5 + abs(X[:, 0]))
        found = fit(table(X, y).assign(site=np.arange(50).repeat(size)), **options).coefficients
        hits.append(within(np.array([0, 1, 1, 1]), found.low, found.high))
    assert_covers(hits, least=0.915)


@pytest.mark.filterwarnings("ignore:These rows are unlike")  # Among so many samples, a column differs by chance.
@pytest.mark.parametrize(
    ("rows", "noise", "options"),
    [(20, 0, {}), (40, 10, {"l2": 5.0}), (60, 25, {"l2": "auto"}), (30, 0, {"formula": "log(y) ~ ."})],
    ids=["plain", "ridge", "automatic ridge", "log target"],
)
def test_new_values(rows, noise, options):
    hits = []
    for seed in range(60):
        data = with_noise(sample("linear", rows + 200, seed), noise, seed)
        data["y"] = np.exp(data.y) if "formula" in options else data.y
        found = fit(data[:rows], **options).predict(data[rows:], interval=0.95)
        hits.append(within(data.y[rows:].to_numpy(), found.low, found.high))
    assert_covers(hits)


@pytest.mark.parametrize("options", [{"l1": "auto"}, {"select": "forward"}, {"l2": "auto"}], ids=str)
def test_new_values_after_choosing_among_many_terms(options):
    hits = []
    for seed in range(8):
        data = with_noise(sample("linear", 360, seed), 80 if "l2" in options else 30, seed)
        found = fit(data[:60], folds=4, **options).predict(data[60:], interval=0.95)
        hits.append(within(data.y[60:].to_numpy(), found.low, found.high))
    assert_covers(hits, least=0.9, most=0.985)


def test_new_values_of_an_unseen_level():
    random, hits = np.random.default_rng(0), []
    for _ in range(30):
        data = table(random.normal(size=(600, 1)), random.normal(size=600)).assign(
            g=[f"level {k}" for k in np.arange(120).repeat(5)]
        )
        data["y"] += data.x0 + 2 * random.normal(size=120).repeat(5)
        found = fit(data[:150]).predict(data[150:], interval=0.95)
        hits.append(within(data.y[150:].to_numpy(), found.low, found.high))
    assert_covers(hits)


@pytest.mark.parametrize(("kind", "options"), [("binary", {}), ("binary", {"l2": 1.0}), ("multinomial", {})], ids=str)
def test_probabilities(kind, options):
    new, hits = sample(kind, 50, 1000), []
    truth = softmax(design(new) @ TRUTH[: 2 if kind == "binary" else 3].T, axis=1)
    for seed in range(60):
        found = fit(sample(kind, 200, seed), formula="y ~ .", **options).predict(new, interval=0.95)
        hits.append(within(truth[:, kind == "binary" :], found.filter(like="low"), found.filter(like="high")))
    assert_covers(hits)


def test_one_vs_all_probabilities_are_covered_at_least_as_often():
    random, hits, truth = np.random.default_rng(0), [], np.array([[0.5, 0.3, 0.2], [0.1, 0.3, 0.6]])
    x = np.arange(200) % 2
    for _ in range(25):
        data = table(x[:, None], CLASSES[draw(random, np.log(truth)[x])])
        found = fit(data, kind="ovr").predict(data[:2], interval=0.95)
        hits.append(within(truth, found.filter(like="low"), found.filter(like="high")))
    assert_covers(hits, most=1)


def test_with_few_rows_the_error_of_a_prediction_is_that_of_hc2():
    data, new = sample("linear", 199), sample("linear", 20, 1)
    reference = sm.OLS(codes(data), design(data)).fit(cov_type="HC2", use_t=True)
    expected = reference.get_prediction(design(new)).conf_int(True, 0.05)
    assert_allclose(fit(data).predict(new, interval=0.95)[["low", "high"]], expected)


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_intervals_are_those_of_statsmodels(level):
    data, new = sample("linear"), sample("linear", 20, 1)
    expected = sm.OLS(codes(data), design(data)).fit().get_prediction(design(new)).conf_int(True, 1 - level)
    assert_allclose(fit(data, errors="classical").predict(new, interval=level)[["low", "high"]], expected)
    logged = fit(data.assign(y=np.exp(data.y)), formula="log(y) ~ .", errors="classical").predict(new, interval=level)
    assert_allclose(logged[["low", "high"]], np.exp(expected))
    data = sample("binary")
    reference = sm.Logit(codes(data), design(data)).fit(disp=0, tol=1e-12)
    expected = expit(reference.t_test(design(new)).conf_int(1 - level))
    assert_allclose(fit(data).predict(new, interval=level)[["low", "high"]], expected, rtol=1e-6)
