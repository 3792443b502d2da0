"""Each class gives what scikit-learn's own gives once that is run to its optimum, and calls none of its solvers."""

import inspect
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ShuffleSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

from surefit import linear_model as ours

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def sample(rows=120, columns=6):
    random = np.random.default_rng(0)
    X = (random.normal(size=(rows, columns)) + random.normal(size=(rows, 1))) * (random.random((rows, columns)) < 0.7)
    eta = (X[:, 0] - X[:, 1] + X[:, 2] / 2) / 2
    return (
        X,
        random.integers(1, 4, rows),
        {
            "number": 5 + eta + random.normal(size=rows),
            "several": eta[:, None] * [1, -2, 0] + random.normal(size=(rows, 3)),
            "binary": np.where(2 * eta + random.logistic(size=rows) > 0, "yes", "no"),
            "classes": np.digitize(2 * eta + random.logistic(size=rows), [-1, 1]),
            "count": random.poisson(np.exp(eta)),
            "amount": random.gamma(8, (6 + eta) / 8),
        },
    )


CASES = [
    ("LinearRegression", "number", {}),
    ("LinearRegression", "several", {"fit_intercept": False}),
    ("Ridge", "several", {"alpha": np.array([0.1, 30, 0.1])}),
    ("Ridge", "number", {"alpha": 20, "positive": True}),
    ("Lasso", "several", {"alpha": 0.05}),
    ("ElasticNet", "number", {"alpha": 0.05, "positive": True}),
    ("RidgeCV", "several", {"alphas": np.logspace(-1, 3, 9), "alpha_per_target": True, "store_cv_results": True}),
    ("RidgeCV", "number", {"alphas": np.logspace(-1, 3, 9), "scoring": "neg_mean_absolute_error"}),
    ("RidgeCV", "number", {"alphas": np.logspace(-1, 3, 9), "cv": 3}),
    ("LassoCV", "number", {"eps": 0.05}),
    (
        "LassoCV",
        "number",
        {"eps": 0.05, "fit_intercept": False, "positive": True, "cv": ShuffleSplit(3, train_size=0.5, random_state=0)},
    ),
    ("ElasticNetCV", "number", {"eps": 0.05, "l1_ratio": [0.3, 0.9]}),
    ("LogisticRegression", "binary", {"C": 0.3, "class_weight": {"no": 1, "yes": 3}}),
    ("LogisticRegression", "classes", {"solver": "newton-cg"}),
    (
        "LogisticRegression",
        "binary",
        {"penalty": "l1", "l1_ratio": 1, "solver": "liblinear", "C": 0.3, "intercept_scaling": 0.5},
    ),
    ("LogisticRegression", "classes", {"penalty": "elasticnet", "l1_ratio": 0.5, "solver": "saga", "C": 0.1}),
    ("LogisticRegressionCV", "binary", {"Cs": [0.01, 0.1, 1], "scoring": "roc_auc", "cv": 3}),
    ("LogisticRegressionCV", "classes", {"Cs": [0.01, 0.1, 1], "scoring": "neg_log_loss", "refit": False}),
    ("PoissonRegressor", "count", {"alpha": 0.1}),
    ("GammaRegressor", "amount", {"alpha": 0.1}),
    *(("TweedieRegressor", "amount", {"alpha": 0.1, "power": power}) for power in (0, 1.3, 3)),
    ("TweedieRegressor", "amount", {"power": 0, "link": "log"}),
    ("TweedieRegressor", "amount", {"power": 1, "link": "identity"}),
]
COMPARED = (
    "coef_",
    "intercept_",
    "alpha_",
    "alphas_",
    "mse_path_",
    "best_score_",
    "cv_results_",
    "C_",
    "rank_",
    "singular_",
)


def to_the_optimum(estimator):
    tight = {"tol": 1e-11, "max_iter": 50_000}
    return estimator.set_params(**{name: value for name, value in tight.items() if name in estimator.get_params()})


@pytest.mark.parametrize("form", ["dense and sparse", "weighted", "wide"])
@pytest.mark.parametrize(("name", "target", "parameters"), CASES)
def test_it_is_their_fit(name, target, parameters, form):
    if form == "wide" and ("Regressor" in name or parameters.get("solver") == "saga"):
        pytest.skip("Their solver does not reach the optimum there.")
    changed = (name, form, parameters.get("cv")) == ("RidgeCV", "weighted", 3) or (
        "CV" in name and "positive" in parameters
    )
    if changed and tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9):
        pytest.skip("Older releases leave weights out of the score, and signs out of the ladder of penalties.")
    X, weights, targets = sample(30, 520) if form == "wide" else sample()
    given = {"sample_weight": weights} if form == "weighted" else {}
    with warnings.catch_warnings(action="ignore"):
        expected = to_the_optimum(getattr(theirs, name)(**parameters)).fit(X, targets[target], **given)
    tight = {"tol": 1e-8} if "CV" in name and name != "RidgeCV" else {}
    for stored in [X, sparse.csr_array(X)] if form == "dense and sparse" else [X]:
        found = getattr(ours, name)(**parameters | tight).fit(stored, targets[target], **given)
        for attribute in COMPARED[: -2 if sparse.issparse(stored) else None]:
            if hasattr(expected, attribute):
                assert_allclose(getattr(found, attribute), getattr(expected, attribute), 1e-4, 2e-5, err_msg=attribute)
        assert found.score(X, targets[target]) == pytest.approx(expected.score(X, targets[target]), abs=1e-4)


@parametrize_with_checks(
    [getattr(ours, name)() for name in ours.__all__ if "CV" not in name]
    + [ours.RidgeCV(), ours.LassoCV(cv=3), ours.ElasticNetCV(cv=3), ours.LogisticRegressionCV(cv=3, Cs=3)]
)
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_the_protocol(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ours.__all__)
def test_it_has_their_parameters_and_none_of_their_fitting(name):
    own, other = getattr(ours, name), getattr(theirs, name)
    assert inspect.signature(own) == inspect.signature(other)
    assert all(
        inspect.unwrap(getattr(own, each)).__module__.startswith("surefit")
        for each in ("fit", "path")
        if hasattr(own, each)
    )


@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV"])
def test_the_quick_path_is_close_to_the_exact_one(name):
    X, _, targets = sample(400, 80)
    quick, exact = (getattr(ours, name)(tol=tol).fit(X, targets["number"]) for tol in (1e-4, 1e-10))
    assert_allclose(quick.mse_path_, exact.mse_path_, 2e-4)


def test_collinear_columns_in_any_units_share_their_effect():
    X, _, targets = sample()
    X = np.column_stack([X, 3 * X[:, 0] + 100, X[:, 1] - X[:, 2]])
    expected = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-10) @ targets["several"]
    assert_allclose(ours.LinearRegression().fit(X, targets["several"]).coef_, expected.T, atol=1e-10)
    assert ours.LinearRegression().fit(X[:, :6] * [1e9, 1, 1, 1, 1, 1e-3], targets["number"]).rank_ == 6


def test_a_sparse_matrix_too_wide_to_factorise_gets_the_shortest_slopes():
    X = sparse.random(40, 7000, 0.02, "csr", random_state=0)
    y = np.random.default_rng(0).normal(size=40)
    expected = np.linalg.pinv(X.toarray() - X.toarray().mean(axis=0), rcond=1e-10) @ y
    assert_allclose(ours.LinearRegression().fit(X, y).coef_, expected, atol=1e-7)


def test_single_precision_frames_and_assigned_coefficients():
    X, _, targets = sample()
    frame = pd.DataFrame(X.astype(np.float32), columns=list("abcdef"))
    model = ours.LogisticRegression().fit(frame, targets["binary"])
    assert model.coef_.dtype == model.predict_proba(frame).dtype == np.float32
    model.coef_, model.intercept_ = 0 * model.coef_, np.zeros(1)
    assert set(model.predict(frame)) == {"no"}


def test_a_low_limit_on_iterations_warns_and_a_warm_start_goes_on():
    X, _, targets = sample()
    model = ours.LogisticRegression(max_iter=1, warm_start=True)
    with pytest.warns(ConvergenceWarning):
        for _ in range(8):
            model.fit(X, targets["classes"])
    assert_allclose(model.coef_, ours.LogisticRegression().fit(X, targets["classes"]).coef_, atol=1e-8)


def test_a_large_fit_keeps_its_warm_start():
    X, _, targets = sample(200_000, 24)
    model = ours.LogisticRegression(warm_start=True).fit(X, targets["binary"])
    cold, slopes = model.n_iter_[0], model.coef_.copy()
    assert model.fit(X, targets["binary"]).n_iter_[0] == 1 < cold
    assert_allclose(model.coef_, slopes, atol=1e-5)
