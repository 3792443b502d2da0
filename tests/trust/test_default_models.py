"""With no option given, a model predicts new rows about as well as scikit-learn's, or better."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn import datasets, linear_model
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning", "ignore::sklearn.exceptions.ConvergenceWarning")


def one_hot(random, rows=3000):
    codes = [(levels * random.random(rows) ** 2).astype(int) for levels in (10, 50, 200)]
    score = sum(0.7 * random.normal(size=200)[each] for each in codes) - 1
    columns = [sparse.csr_array((np.ones(rows), (np.arange(rows), each))) for each in codes]
    return sparse.hstack(columns, "csr"), random.random(rows) < expit(score)


def tf_idf(random, rows=1500, words=3000):
    topic, usage = random.integers(2, size=rows), np.exp(0.4 * random.normal(size=(2, words))) / np.arange(1, words + 1)
    counts = random.poisson(60 * (usage / usage.sum(axis=1, keepdims=True))[topic])
    return TfidfTransformer().fit_transform(sparse.csr_array(counts)), topic


def embeddings(random, rows=1500, columns=128, classes=3, distance=3):
    label = random.integers(classes, size=rows)
    X = random.normal(size=(rows, columns)) + distance * random.normal(size=(classes, columns))[label] / np.sqrt(
        columns
    )
    return (X / np.sqrt(np.arange(1, columns + 1)) @ np.linalg.qr(random.normal(size=(columns, columns)))[0]).astype(
        np.float32
    ), label


DATA = {
    "one-hot": one_hot,
    "tf-idf": tf_idf,
    "embeddings": embeddings,
    "all but separated": lambda random: embeddings(random, 4500, 128, 2),
    "cancer": lambda _: datasets.load_breast_cancer(return_X_y=True),
    "wine": lambda _: datasets.load_wine(return_X_y=True),
    "digits": lambda _: datasets.load_digits(return_X_y=True),
}


@pytest.mark.parametrize("name", DATA)
def test_the_held_out_log_loss_is_within_a_tenth_of_scikit_learns(name):
    ours, theirs = [], []
    for seed in range(3):
        X, y = DATA[name](np.random.default_rng(seed))
        X, new, y, truth = train_test_split(X, y, test_size=1 / 3, random_state=seed, stratify=y)
        peers = [
            linear_model.LogisticRegression(),
            make_pipeline(StandardScaler(with_mean=not sparse.issparse(X)), linear_model.LogisticRegression()),
        ]
        ours.append(log_loss(truth, surefit.LogisticRegression().fit(X, y).predict_proba(new)))
        theirs.append([log_loss(truth, peer.fit(X, y).predict_proba(new)) for peer in peers])
    print(f"{name}: {np.mean(ours):.3f} against {np.mean(theirs, axis=0).round(3)}")
    assert np.mean(ours) < 1.1 * np.mean(theirs, axis=0).min()


def test_a_few_separable_rows_give_no_false_certainty():
    ours, theirs = [], []
    for seed in range(20):
        X, y = embeddings(np.random.default_rng(seed), 520, 4, 2)
        X, new, y, truth = train_test_split(X, y, train_size=20, random_state=seed, stratify=y)
        peer = make_pipeline(StandardScaler(), linear_model.LogisticRegression())
        ours.append(log_loss(truth, surefit.LogisticRegression().fit(X, y).predict_proba(new)))
        theirs.append(log_loss(truth, peer.fit(X, y).predict_proba(new)))
    assert np.mean(ours) < 1.1 * np.mean(theirs)


def test_least_squares_with_almost_as_many_terms_as_rows_is_penalised_only_to_predict():
    random = np.random.default_rng(0)
    X = random.normal(size=(1050, 45))
    y = X @ random.normal(size=45) / 3 + random.normal(size=1050)
    default, *plain = (
        surefit.LinearRegression(**options).fit(X[:50], y[:50]) for options in ({}, {"l2": 0}, {"goal": "explain"})
    )
    peer = linear_model.LinearRegression().fit(X[:50], y[:50])
    assert default.score(X[50:], y[50:]) > peer.score(X[50:], y[50:]) + 0.1
    assert_allclose([each.coef_ for each in plain], [peer.coef_] * 2, rtol=1e-8)


def test_a_category_with_one_class_in_each_level_is_named_as_the_cause():
    random = np.random.default_rng(0)
    shop = random.integers(30, size=600)
    data = pd.DataFrame({"x": random.normal(size=600), "shop": [f"s{k}" for k in shop], "y": shop % 2})
    assert [note.columns for note in surefit.fit(data, "y").notes if note.kind == "separation"] == [("shop",)]


def test_ordinary_data_stays_unpenalised():
    X, y = embeddings(np.random.default_rng(0), 2000, 20, 2, distance=1)
    estimator = surefit.LogisticRegression().fit(X, y)
    assert (estimator.l2_, estimator.model_.notes) == (0, ())


@pytest.mark.parametrize("options", [{"l2": 3.0}, {"l1": 2.0}, {"l2": "auto"}], ids=str)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_a_category_and_its_one_hot_columns_give_one_model(form, options):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": random.normal(size=300), "g": random.choice(list("abcd"), 300, p=[0.7, 0.2, 0.07, 0.03])}
    )
    y, columns = (
        frame.x + 2 * (frame.g == "c") + random.normal(size=300),
        form(pd.get_dummies(frame, dtype=float).to_numpy()),
    )
    first, second = (surefit.LinearRegression(**options).fit(X, y).predict(X) for X in (frame, columns))
    assert_allclose(first, second, atol=1e-6)


@pytest.mark.parametrize("rows", [200, 150_000])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_automatic_scale_of_each_kind_of_column(form, rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 4)) * 7
    X[:, 1], X[:, 2], X[:, 3] = (
        X[:, 1] > -5,
        X[:, 2] * (random.random(rows) < 0.4),
        X[:, 3] * (random.random(rows) < 0.6),
    )
    y, scales = (
        X.sum(axis=1) + random.normal(size=rows),
        np.array([X[:, 0].std(), 1, abs(X[:, 2]).max(), X[:, 3].std()]),
    )
    expected = linear_model.Ridge(rows / 10).fit(X / scales, y).coef_ / scales
    assert_allclose(surefit.LinearRegression(l2=rows / 10).fit(form(X), y).coef_, expected, rtol=1e-8)
