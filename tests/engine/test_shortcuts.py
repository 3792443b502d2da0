"""Each quicker method gives the answer of the plain one, or of an independent oracle."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import surefit
from surefit.core.sources import memory

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


def correlated(rows, columns, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    X[:, 1:] += 0.8 * X[:, :-1].copy()
    return X, X[:, :10] @ random.normal(size=10) / 3, random


def residuals(fitted, X, y):
    if hasattr(fitted, "classes_"):
        return (fitted.predict_proba(X) - (y[:, None] == fitted.classes_))[:, -len(fitted.coef_) :]
    return (fitted.predict(X) - y)[:, None]


def targets(eta, random):
    return {
        surefit.LinearRegression: eta + random.normal(size=len(eta)),
        surefit.LogisticRegression: (random.random(len(eta)) < expit(eta)).astype(int),
        surefit.GeneralizedLinearRegression: random.poisson(np.exp(eta / 2)),
    }


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("scale", ["none", "std"])
def test_the_space_of_the_rows_holds_the_optimum(intercept, scale):
    X, eta, random = correlated(60, 700)
    X, weights = X * random.lognormal(size=700) + 3, random.integers(1, 4, 60)
    X[1] = X[0]
    spread = np.sqrt(np.cov(X.T, fweights=weights, ddof=0).diagonal()) if scale == "std" else 1.0
    for kind, y in [*targets(eta, random).items(), (surefit.LogisticRegression, np.arange(60) % 3)]:
        fitted = kind(l2=5.0, scale=scale, fit_intercept=intercept).fit(X, y, weights)
        pull = 5 * np.atleast_2d(fitted.coef_) * spread**2
        assert fitted.converged_ and np.all(np.diff(fitted.cost_history_) <= 1e-12)
        assert_allclose((weights * residuals(fitted, X, y).T) @ X, -pull, atol=1e-5 * np.abs(pull).max())


@pytest.mark.parametrize(("rows", "columns", "classes"), [(3000, 200, 40), (2400, 12, 300)])
def test_many_unequal_classes_reach_the_optimum(rows, columns, classes):
    X, _, random = correlated(rows, columns)
    scores = X @ random.normal(size=(columns, classes)) / columns**0.5 - np.log(np.arange(1, classes + 1))
    y = np.argmax(scores + random.gumbel(size=scores.shape), axis=1)
    y[:classes] = np.arange(classes)
    fitted = surefit.LogisticRegression(l2=2.0, scale="none").fit(X, y)
    assert_allclose(fitted.predict_proba(X), softmax(X @ fitted.coef_.T + fitted.intercept_, axis=1), atol=1e-12)
    assert fitted.converged_
    assert_allclose(residuals(fitted, X, y).T @ X, -2 * fitted.coef_, atol=1e-3)


def test_hundreds_of_classes_are_saved_and_need_a_ridge(tmp_path):
    random, y = np.random.default_rng(0), np.arange(1200) % 300
    data = pd.DataFrame(random.normal(size=(300, 8))[y] + random.normal(0, 0.1, (1200, 8))).assign(
        y=[f"c{k}" for k in y]
    )
    surefit.fit(data, "y", l2=0.1, inference=False).save(tmp_path / "model.json")
    model = surefit.load(tmp_path / "model.json")
    assert model.evaluate(data)["accuracy"] == (model.predict(data).prediction == data.y).mean() > 0.95
    with pytest.raises(surefit.OptionError, match="300 classes"):
        surefit.fit(data, "y", l2=0)


def test_numpy_and_the_kernels_agree(monkeypatch):
    X, eta, random = correlated(60_000, 10)
    for kind, y in [*targets(eta, random).items(), (surefit.LogisticRegression, np.digitize(eta + X[:, 0], [-1, 1]))]:
        fits = []
        for cells in (1e9, 0):
            monkeypatch.setattr("surefit.core.block.TUNED_CELLS", cells)
            one, two = (kind(l2=1.0, threads=threads).fit(X, y).coef_ for threads in (1, 2))
            assert np.array_equal(one, two)
            fits.append(one)
        assert_allclose(*fits, atol=1e-4)


@pytest.mark.parametrize("shape", [(100, 2000), (6000, 150)], ids=["wide", "tall"])
def test_the_lasso_meets_its_conditions_and_its_search_predicts_well(shape):
    rows, columns = shape
    X, eta, random = correlated(2 * rows, columns)
    for kind, y in targets(2 * eta, random).items():
        fitted = kind(l1="auto", scale="none").fit(X[:rows], y[:rows])
        gradient, slopes = (residuals(fitted, X, y)[:rows].T @ X[:rows])[0] / fitted.l1_, fitted.coef_.ravel()
        assert_allclose(gradient[slopes != 0], -np.sign(slopes[slopes != 0]), atol=1e-3)
        assert np.abs(gradient).max() < 1 + 1e-3
        others = [kind(l1=fitted.l1_ * each, scale="none").fit(X[:rows], y[:rows]) for each in (0.1, 10)]
        errors = [np.square(residuals(each, X, y)[rows:]).mean() for each in (fitted, *others)]
        assert errors[0] < min(errors[1:]) * 1.02


def test_rare_levels_keep_a_lasso_that_is_chosen_on_many_rows():
    random = np.random.default_rng(0)
    level = random.integers(400, size=12_000)
    y = random.random(12_000) < expit(random.normal(-2, 1.5, 400)[level])
    X = pd.DataFrame({"g": pd.Categorical(level)})
    assert surefit.LogisticRegression(l1="auto").fit(X, y).predict_proba(X).min() > 1e-3


def test_a_few_rows_are_predicted_as_among_many():
    X, eta, random = correlated(1000, 10)
    for kind, y in targets(eta, random).items():
        fitted = kind(l2=1.0).fit(X + 1e6, y)
        predict = getattr(fitted, "predict_proba", fitted.predict)
        assert_allclose(predict(X[:2] + 1e6), predict(X + 1e6)[:2], rtol=1e-13)
        with pytest.raises(surefit.DataError, match="NaN"):
            predict(np.full((1, 10), np.nan))


def test_clusters_taken_in_several_passes_give_the_same_errors(monkeypatch):
    X, eta, random = correlated(900, 10)
    data = pd.DataFrame(X).assign(
        g=random.choice(list("abc"), 900), unit=random.integers(300, size=900), y=eta > X[:, 9] * 9
    )
    data["y"] ^= random.random(900) < 0.2

    def figures():
        rows = surefit.fit(data, "y", cluster="unit").to_dict()["coefficients"]
        return [(row["std_error"], row["p_value"]) for row in rows]

    whole = figures()
    monkeypatch.setattr("surefit.stats.groups.MOST_SUMS", 100)
    assert_allclose(figures(), whole, rtol=1e-9)


def test_a_table_is_held_only_where_there_is_ample_room(monkeypatch):
    monkeypatch.delenv("SUREFIT_STREAM_MB", raising=False)
    assert memory.free_memory() > 0
    monkeypatch.setattr(memory, "free_memory", lambda: 10e9)
    assert [memory.is_held(size) for size in (1e9, 2e9)] == [True, False]
    monkeypatch.setenv("SUREFIT_STREAM_MB", "500")
    assert [memory.is_held(size) for size in (4e8, 1e9)] == [True, False]


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("weight", [1.0, 1e-30, 1e16])
@pytest.mark.parametrize("gap", [1.0, 1e-5], ids=["plain", "two columns that float32 cannot tell apart"])
def test_single_precision_steers_and_never_decides(classes, weight, gap):
    X, eta, random = correlated(6000, 20)
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    y = np.digitize(eta + random.logistic(size=6000), np.linspace(-2, 2, classes + 1)[1:-1])
    quick, plain = (
        surefit.LogisticRegression(l2=1e-6 * weight, solver=solver).fit(X, y, np.full(6000, weight))
        for solver in ("auto", "newton")
    )
    assert quick.converged_ and np.all(np.diff(quick.cost_history_) <= 1e-7)
    assert_allclose(quick.predict_proba(X), plain.predict_proba(X), atol=1e-9)


def test_separation_is_found_after_a_start_in_single_precision():
    X, eta, _ = correlated(6000, 20)
    with pytest.raises(surefit.FitError, match="separated"):
        surefit.LogisticRegression(l2=0).fit(X, eta > 0)
