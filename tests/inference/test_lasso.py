"""The lasso and the elastic net, by their optimality conditions and against scikit-learn."""

import numpy as np
import pytest
from inference.reference import KINDS, by_term, codes, column, design, draw, fit, sample, summary, table
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.linear_model import ElasticNet, LassoCV

import surefit


def target_of(kind, X, random):
    scores = X[:, :6] @ random.normal(size=(6, 3))
    scores = 2 * (scores - scores.mean(axis=0)) / scores.std(axis=0)
    if kind == "linear":
        return scores[:, 0] + random.normal(size=len(scores))
    return draw(random, scores[:, : 2 if kind == "binary" else 3])


def fitted(kind, X, y, weights=None, **options):
    if kind == "linear":
        return surefit.LinearRegression(**options).fit(X, y, weights)
    multiclass = "ovr" if kind == "ovr" else "multinomial"
    return surefit.LogisticRegression(multiclass=multiclass, **options).fit(X, y, weights)


def assert_optimal(kind, X, y, slopes, intercepts, l1, l2=0.0, scales=1.0, weights=1.0, tolerance=1e-5):
    slopes = np.atleast_2d(slopes)
    scores = X @ slopes.T + (0 if intercepts is None else intercepts)
    predicted = scores if kind == "linear" else softmax(scores, axis=1) if kind == "multinomial" else expit(scores)
    residuals = (predicted - (y[:, None] if len(slopes) == 1 else np.eye(3)[y])).T * weights
    gradient = (X.T @ residuals.T).T / scales + l2 * slopes * scales
    zero = slopes == 0
    assert zero.any()
    assert not zero.all()
    assert abs(gradient[zero]).max() <= l1 * (1 + tolerance)
    assert_allclose(gradient[~zero], -l1 * np.sign(slopes[~zero]), rtol=tolerance)
    if intercepts is not None:
        assert_allclose(residuals.sum(axis=1), 0, atol=tolerance * l1)


@pytest.mark.parametrize("l2", [0.0, 3.0])
@pytest.mark.parametrize("name", ["plain", "collinear", "wide", "sparse", "weighted", "no intercept", "mixed units"])
@pytest.mark.parametrize("kind", KINDS)
def test_optimality(kind, name, l2):
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 150) if name == "wide" else (150, 30)) + 0.5
    if name == "collinear":
        X[:, 6:10] = np.column_stack([X[:, 0], -2 * X[:, 1], X[:, 2] + X[:, 3], X[:, 4] + 1e-7 * X[:, 9]])
    if name == "sparse":
        X *= random.random(X.shape) < 0.2
    y, weights = target_of(kind, X, random), random.integers(1, 4, len(X)) if name == "weighted" else np.ones(len(X))
    X *= 10.0 ** np.linspace(-6, 6, 30) if name == "mixed units" else 1
    intercept = name != "no intercept"
    given = sparse.csr_array(X) if name == "sparse" else X
    model = fitted(kind, given, y, weights if name == "weighted" else None, l1=4.0, l2=l2, fit_intercept=intercept)
    scales = np.sqrt(np.diag(np.cov(X.T, aweights=weights, ddof=0)))
    scales = np.abs(X).max(axis=0) if name == "sparse" else scales
    assert model.converged_
    assert_optimal(kind, X, y, model.coef_, model.intercept_ if intercept else None, 4.0, l2, scales, weights)


@pytest.mark.parametrize("shape", ["tall", "very wide", "very wide and sparse"])
@pytest.mark.parametrize("kind", ["linear", "binary", "multinomial"])
def test_optimality_on_large_data(kind, shape):
    random = np.random.default_rng(0)
    X = random.normal(size=(20_000, 26) if shape == "tall" else (90, 6100))
    if "sparse" in shape:
        X[:, 6:] *= random.random((90, 6094)) < 0.03
    y, l1 = target_of(kind, X, random), 300.0 if shape == "tall" else 6.0
    model = fitted(kind, sparse.csr_array(X) if "sparse" in shape else X, y, l1=l1, scale="none")
    assert model.converged_
    assert_optimal(kind, X, y, model.coef_, model.intercept_, l1, tolerance=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_optimality_with_a_coefficient_for_every_level(kind):
    data = sample(kind)
    theta = column(summary(data, kind=kind, l1=3.0, folds=2), "estimate").reshape(-1, 6)
    scales = np.array([data.a.std(ddof=0), data.b.std(ddof=0), 1, 1, 1])
    assert_optimal(kind, design(data, "pqr")[:, 1:], codes(data), theta[:, 1:], theta[:, 0], 3.0, scales=scales)


def test_the_elastic_net_is_scikit_learns():
    random = np.random.default_rng(0)
    X = random.normal(size=(100, 20))
    y = target_of("linear", X, random)
    model, reference = fitted("linear", X, y, l1=15.0, l2=5.0, scale="none"), ElasticNet(0.2, l1_ratio=0.75, tol=1e-13)
    assert_allclose(model.coef_, reference.fit(X, y).coef_, rtol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
def test_a_huge_l1_leaves_only_the_intercept(kind):
    result = summary(sample(kind), kind=kind, l1=1e6, folds=2)
    assert not any(estimate for term, estimate in by_term(result).items() if term != "intercept")


@pytest.mark.parametrize("shape", [(150, 30), (60, 150)], ids=str)
def test_the_automatic_lasso_predicts_as_well_as_cross_validation(shape):
    ratios = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        X = random.normal(size=(shape[0] + 2000, shape[1]))
        y = target_of("linear", X, random)
        models = (surefit.LinearRegression(l1="auto"), LassoCV(alphas=30, eps=0.02))
        errors = [each.fit(X[:-2000], y[:-2000]).predict(X[-2000:]) - y[-2000:] for each in models]
        ratios.append(np.mean(errors[0] ** 2) / np.mean(errors[1] ** 2))
    assert np.mean(ratios) < 1.1


@pytest.mark.parametrize("kind", KINDS[1:])
def test_the_automatic_logistic_lasso_beats_no_penalty(kind):
    random = np.random.default_rng(0)
    X = random.normal(size=(2200, 25))
    data = table(X, target_of(kind, X, random))
    options = {"kind": kind, "model": "logistic", "inference": False}
    lasso, plain = fit(data[:200], l1="auto", **options), fit(data[:200], **options)
    assert (column(lasso.to_dict(), "estimate") == 0).sum() >= 5
    assert lasso.evaluate(data[200:])["log_loss"] < 0.95 * plain.evaluate(data[200:])["log_loss"]
