"""The estimators as scikit-learn's tools use them."""

import pickle
import re

import numpy as np
import pytest
from engine.reference import KINDS, LARGE, SMALL, fit, make, theta_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

from surefit import GeneralizedLinearRegression, LinearRegression, LogisticRegression, SurefitError


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [LinearRegression(), LogisticRegression(), LinearRegression(l2=1, degree=2), LogisticRegression(multiclass="ovr")],
    ids=repr,
)
def test_check_estimator(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
    if not get_tags(estimator).input_tags.sparse:
        failed.pop("check_sample_weight_equivalence_on_sparse_data", None)  # scikit-learn 1.6.0 ignores that tag.
    assert failed == {}
    assert sum(each["status"] == "passed" for each in results) > 40


@pytest.mark.parametrize("kind", KINDS)
def test_an_unscaled_penalty_is_alpha_or_one_over_c(kind):
    X, y = make(kind)
    peer = linear_model.LogisticRegression(C=0.25, solver="newton-cholesky", tol=1e-12)
    peer = (linear_model.Ridge(alpha=4) if kind == "linear" else peer).fit(X, y)
    found = fit(kind, X, y, l2=4, scale="none")
    assert (found.coef_.shape, np.shape(found.intercept_)) == (peer.coef_.shape, np.shape(peer.intercept_))
    assert_allclose(theta_of(found), theta_of(peer), atol=1e-8)


def test_a_grid_search_over_a_pipeline_agrees_with_ridge():
    X, y = make("linear", 40, 12)
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), step), {name: [0.1, 10, 1000]}, cv=3).fit(X, y)
        for step, name in [(LinearRegression(), "linearregression__l2"), (linear_model.Ridge(), "ridge__alpha")]
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], rtol=1e-9)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-9)


@pytest.mark.parametrize("rows", [SMALL, LARGE])
@pytest.mark.parametrize("l2", [None, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_predictions_follow_from_the_coefficients(kind, l2, rows):
    X, y = make(kind, rows)
    found = fit(kind, X, y, l2=l2)
    scores = X @ found.coef_.T + found.intercept_
    assert_allclose((found.predict if kind == "linear" else found.decision_function)(X), scores.squeeze(), atol=1e-12)
    if kind != "linear":
        chances = expit(scores * [-1, 1]) if kind == "binary" else softmax(scores, axis=1)
        assert_allclose(found.predict_proba(X), chances, rtol=1e-11)
        assert_allclose(found.predict_log_proba(X), np.log(chances), atol=1e-11)
        assert_array_equal(found.predict(X), chances.argmax(axis=1))


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_predicts_alike_and_holds_no_rows(kind):
    X, y = make(kind, LARGE)
    found = fit(kind, X, y, l2={"x1": 3.0})
    stored = pickle.dumps(found)
    assert len(stored) < 20_000
    assert_array_equal(pickle.loads(stored).predict(X), found.predict(X))
    fresh = clone(found)
    assert fresh.get_params() == found.get_params() and not hasattr(fresh, "coef_")


@pytest.mark.parametrize(
    "labels",
    [np.array([100, -100], np.int8), [True, False], [1, -1], [7.0, 2.0], [2**60 + 1, 2**60], ["no", "Yes"], ["a", "A"]],
    ids=str,
)
def test_classes_are_sorted_and_keep_their_type(labels):
    X, y = make("binary")
    labels = np.array(labels)
    found, plain = fit("binary", X, labels[1 - y]), fit("binary", X, y)
    assert_array_equal(found.classes_, labels[::-1], strict=True)
    assert_array_equal(found.coef_, plain.coef_)
    assert_array_equal(found.predict(X), labels[1 - plain.predict(X)], strict=True)


def test_the_threshold_decides():
    X, y = make("binary")
    found = fit("binary", X, y, threshold=0.8)
    assert_array_equal(found.predict(X), found.predict_proba(X)[:, 1] >= 0.8)


@pytest.mark.parametrize(
    "y", [[1, 1, 1, 1], [0, 1, 0], [0, 1, np.nan, 1], [0.5, 1.5, 2.2, 1], np.array(["a", None, "b", "a"])], ids=str
)
def test_a_bad_target_is_our_error(y):
    with pytest.raises(SurefitError):
        LogisticRegression().fit(np.arange(4.0)[:, None], y)


@pytest.mark.parametrize("estimator", [LinearRegression, LogisticRegression, GeneralizedLinearRegression])
def test_each_parameter_has_an_entry_in_the_docstring(estimator):
    entries = re.findall(r"^ *([\w, ]+) : ", estimator.__doc__, re.MULTILINE)
    assert set(estimator().get_params()) <= {name for entry in entries for name in entry.split(", ")}
