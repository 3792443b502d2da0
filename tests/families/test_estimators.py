"""The new families through scikit-learn's interface, and what a pickle holds."""

import pickle
import pickletools

import dask.array as da
import numpy as np
import pytest
from families.samples import FORMULA, OPTIONS, design, sample
from inference.reference import column, fit
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.utils.estimator_checks import check_estimator

import surefit
from surefit import GeneralizedLinearRegression, LinearRegression, LogisticRegression


def estimator(name, **options):
    return (LogisticRegression if name in ("probit", "ordinal") else GeneralizedLinearRegression)(
        **OPTIONS[name], **options
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", ["poisson", "gamma"])
def test_check_estimator(model):
    results = check_estimator(GeneralizedLinearRegression(model=model), on_fail=None, on_skip=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}


@pytest.mark.parametrize("rows", [300, 120_000])
@pytest.mark.parametrize(("name", "power"), [("poisson", 1), ("tweedie", 1.3), ("gamma", 2)])
def test_a_ridge_fit_and_its_score_are_scikit_learns(name, power, rows):
    data = sample(name, rows)
    X, weights = design(data)[:, 1:], data.n.to_numpy()
    peer = linear_model.TweedieRegressor(
        power=power, link="log", alpha=5 / weights.sum(), solver="newton-cholesky", tol=1e-10
    )
    peer.fit(X, data.y, weights)
    for stored in (X, sparse.csr_array(X)):
        found = estimator(name, l2=5, scale="none").fit(stored, data.y, weights)
        assert_allclose([found.intercept_, *found.coef_], [peer.intercept_, *peer.coef_], rtol=1e-5, atol=1e-6)
    assert found.score(X, data.y, weights) == pytest.approx(peer.score(X, data.y, weights), rel=1e-6)


@pytest.mark.parametrize("name", [name for name in OPTIONS if "trials" not in name])
def test_an_offset_is_fitted_needed_and_pickled(name):
    data = sample(name, offset=True)
    X, found = data[["a", "b", "g"]], estimator(name, inference=True)
    found.fit(X, data.y, offset=data.o)
    expected = fit(data, formula=FORMULA, offset="o", **OPTIONS[name])
    assert_allclose(column(found.model_.to_dict(), "std_error"), column(expected.to_dict(), "std_error"), rtol=1e-8)
    assert_allclose(found.predict(X, offset=data.o), expected.predict(data).prediction)
    assert_allclose(found.model_.predict(data.assign(offset=data.o)).prediction, expected.predict(data).prediction)
    with pytest.raises(surefit.OptionError, match="offset=0"):
        found.predict(X)
    assert_array_equal(pickle.loads(pickle.dumps(found)).predict(X, offset=data.o), found.predict(X, offset=data.o))


def test_a_dask_array_takes_an_offset():
    data = sample("poisson", offset=True)
    X, offset = design(data)[:, 1:], data.o.to_numpy()
    chunked, whole = da.from_array(X, chunks=(100, -1)), estimator("poisson").fit(X, data.y, offset=offset)
    found = estimator("poisson").fit(chunked, data.y.to_numpy(), offset=offset).predict(chunked, offset=offset)
    assert_allclose(found.compute(), whole.predict(X, offset=offset), rtol=1e-8)


def test_an_ordinal_estimator_keeps_its_classes_sorted():
    data = sample("ordinal")
    X, words = design(data)[:, 1:], np.array(["poor", "fair", "good", "best"])
    named, numbered = estimator("ordinal", order=list(words)).fit(X, words[data.y]), estimator("ordinal").fit(X, data.y)
    assert_allclose(named.predict_proba(X), numbered.predict_proba(X)[:, np.argsort(words)])
    assert_array_equal(named.predict(X), words[numbered.predict(X)])
    assert (named.coef_.shape, named.intercept_.shape) == ((1, 4), (3,))


def test_a_target_out_of_range_is_named_with_its_row():
    with pytest.raises(surefit.DataError, match="row 3, y is -1"):
        GeneralizedLinearRegression().fit([[1], [2], [3]], [1, 2, -1])


def test_a_pickle_names_none_of_the_inner_classes():
    data = sample("poisson")
    X = sparse.csr_array(design(data)[:, 1:])
    ridge = LinearRegression(l2=1, inference=True).fit(X, data.y)
    model = fit(data, formula="y ~ ns(a, 3) + g", model="negbin", exposure="e", test=data)
    for held, name in ((ridge, "surefit.estimators.regressors"), (model, "surefit.api.model")):
        texts = {text for _, text, _ in pickletools.genops(pickle.dumps(held)) if isinstance(text, str)}
        assert {text for text in texts if text.startswith("surefit.")} == {name}
    assert pickle.loads(pickle.dumps(model)).to_dict() == model.to_dict()
    assert_array_equal(pickle.loads(pickle.dumps(ridge)).predict(X), ridge.predict(X))
