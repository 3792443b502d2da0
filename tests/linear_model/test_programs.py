"""What programs that were written for scikit-learn pass to the classes, and do with them afterwards."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model as theirs
from sklearn.ensemble import StackingClassifier, VotingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import average_precision_score, f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from surefit import linear_model as ours

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
recent = pytest.mark.skipif(
    tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9), reason="Older releases score folds in other ways."
)

random = np.random.default_rng(0)
X = random.normal(size=(90, 4))
Y = X @ [1, -1, 0.5, 0] + random.normal(size=90)
WEIGHTS = random.integers(1, 4, 90).astype(float)
ALPHAS, CS = np.logspace(-1, 3, 9), [0.001, 0.1, 10]


def target_of(name):
    return Y > 0 if "Logistic" in name else np.exp(Y / 2)


def both(name, X, y, weights=None, **parameters):
    return [getattr(module, name)(**parameters).fit(X, y, sample_weight=weights) for module in (ours, theirs)]


@pytest.mark.parametrize("name", ours.__all__)
def test_a_sparse_frame_is_fitted_as_a_dense_one(name):
    dense = pd.DataFrame(X * (X > 0), columns=list("abcd"))
    frame = dense.astype(pd.SparseDtype(float, 0))
    found, expected = (getattr(ours, name)().fit(each, target_of(name)) for each in (frame, dense))
    assert list(found.feature_names_in_) == list("abcd")
    assert_allclose(found.coef_, expected.coef_, atol=1e-6)
    assert found.score(frame, target_of(name)) == pytest.approx(expected.score(dense, target_of(name)))


@pytest.mark.parametrize("kind", [bool, np.uint8, object])
@pytest.mark.parametrize(
    "model", [ours.RidgeCV(cv=3), ours.RidgeCV(), ours.LassoCV(), ours.Ridge(), ours.PoissonRegressor()], ids=repr
)
def test_a_target_of_any_type_is_its_numbers(model, kind):
    y = (Y > 0).astype(float)
    expected = model.fit(X, y).coef_, model.score(X, y)
    assert_allclose(model.fit(X, y.astype(kind)).coef_, expected[0])
    assert model.score(X, y.astype(kind)) == pytest.approx(expected[1])


@recent
@pytest.mark.parametrize("name", [name for name in ours.__all__ if "CV" in name])
def test_a_fold_of_no_weight_is_left_out(name):
    y, weights = target_of(name), WEIGHTS * (np.arange(90) >= 30)
    tight = {"alphas": ALPHAS} if name == "RidgeCV" else {"tol": 1e-9}
    found = getattr(ours, name)(cv=KFold(3), **tight).fit(X, y, sample_weight=weights)
    expected = getattr(theirs, name)(cv=KFold(2), **tight).fit(X[30:], y[30:], sample_weight=weights[30:])
    assert_allclose(found.coef_, expected.coef_, atol=1e-5)
    with pytest.raises(ValueError, match="No fold of cv has weight"):
        found.fit(X, y, sample_weight=np.arange(90) < 30)


def largest_miss(model, X, y):
    return -np.abs(model.predict(X) - y).max()


@recent
@pytest.mark.parametrize("scoring", ["neg_max_error", largest_miss])
def test_a_scorer_that_takes_no_weights_gets_none(scoring):
    with pytest.warns(UserWarning, match="does not support sample_weight") as caught:
        found, expected = both("RidgeCV", X, Y, WEIGHTS, alphas=ALPHAS, cv=3, scoring=scoring)
    assert len(caught) == 2
    assert (found.alpha_, found.best_score_) == pytest.approx((expected.alpha_, expected.best_score_))


@pytest.mark.filterwarnings("ignore:One or more of the test scores are non-finite")
def test_a_penalty_that_cannot_be_scored_is_passed_over():
    with pytest.warns(UserWarning, match="Scoring failed"):
        found, expected = both("RidgeCV", X, np.exp(Y), alphas=ALPHAS, cv=3, scoring="neg_mean_poisson_deviance")
    assert (found.alpha_, found.best_score_) == pytest.approx((expected.alpha_, expected.best_score_))


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_callable_scorer_gets_the_penalty_and_the_frame():
    def scoring(model, X, y):
        return -((model.predict(X) - y)[X["a"] > 0] ** 2).median() - abs(np.log(model.alpha / 10))

    found, expected = both("RidgeCV", pd.DataFrame(X, columns=list("abcd")), pd.Series(Y), cv=3, scoring=scoring)
    assert (found.alpha_, found.best_score_) == pytest.approx((10, expected.best_score_))
    model = ours.LogisticRegressionCV(Cs=CS, l1_ratios=[0, 1], scoring=lambda model, X, y: -abs(model.C - 0.1))
    assert pytest.approx(0.1) == model.fit(X, Y > 0).C_


@recent
@pytest.mark.parametrize("labels", [(0, 1), (1, 2), (-1, 1), (False, True), ("no", "yes")])
@pytest.mark.parametrize(
    "scoring", ["average_precision", "f1", "recall", "roc_auc", "balanced_accuracy", make_scorer(f1_score)], ids=str
)
def test_the_positive_class_is_theirs(scoring, labels):
    y, settings = np.take(labels, Y > 0.7), {"Cs": CS, "cv": 3, "tol": 1e-10, "use_legacy_attributes": False}
    found = ours.LogisticRegressionCV(scoring=scoring, **settings).fit(X, y)
    if scoring == "average_precision" and 1 not in labels:
        scoring = make_scorer(average_precision_score, response_method="decision_function", pos_label="yes")
    assert_allclose(found.scores_, theirs.LogisticRegressionCV(scoring=scoring, **settings).fit(X, y).scores_)


@recent
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("scoring", ["f1_macro", "top_k_accuracy", "d2_log_loss_score"])
def test_a_metric_knows_the_classes_that_a_fold_lacks(scoring):
    y = np.take(list("abc"), np.digitize(Y, [-1, 1]))
    folds = [(np.arange(90), np.flatnonzero(y != "b"))]
    found, expected = both("LogisticRegressionCV", X, y, Cs=CS, cv=folds, tol=1e-10, scoring=scoring)
    assert_allclose(found.scores_["a"], expected.scores_["a"], 1e-5)


@pytest.mark.parametrize(("penalty", "shape"), [(True, (1,)), (False, ())])
def test_the_form_of_the_attributes_in_a_release_without_the_choice(monkeypatch, penalty, shape):
    model = ours.LogisticRegressionCV(Cs=CS)
    for name in ["use_legacy_attributes"] + ["penalty"] * (not penalty):
        vars(model).pop(name, None)
    monkeypatch.setattr("surefit.linear_model.parameters._defaults", lambda _: {})
    vars(model).update({"penalty": "l2"} if penalty else {})
    assert np.shape(model.fit(X, Y > 0).C_) == shape


@pytest.mark.parametrize(
    ("power", "link", "y"), [(-1, "auto", Y + 2), (-2, "auto", Y - 2), (-1, "log", Y + 2), (0.5, "log", np.exp(Y))]
)
def test_the_unusual_powers_of_tweedie(power, link, y):
    found, expected = both("TweedieRegressor", X, y, WEIGHTS, power=power, link=link, alpha=0.1, tol=1e-10)
    assert_allclose(found.predict(X), expected.predict(X), atol=1e-5)
    assert found.score(X, y, WEIGHTS) == pytest.approx(expected.score(X, y, WEIGHTS), abs=1e-5)


def test_a_deviance_that_falls_without_end_keeps_its_means_above_zero():
    with pytest.warns(ConvergenceWarning):
        model = ours.TweedieRegressor(power=-1, alpha=0.1).fit(X, np.exp(Y / 2))
    assert model.predict(X).min() > -1e-12
    assert model.score(X, np.exp(Y / 2)) > 0.3


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("name", "parameters"), [("PoissonRegressor", {}), ("TweedieRegressor", {"power": 1.5})])
def test_a_target_of_zeros(name, parameters, intercept):
    found, expected = both(name, X, np.zeros(90), fit_intercept=intercept, tol=1e-10, **parameters)
    assert found.intercept_ == expected.intercept_ == (-np.inf if intercept else 0)
    assert_allclose(found.predict(X), expected.predict(X), 1e-6)


def converted(model, **how):
    skl2onnx, onnxruntime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    rows = X.astype(np.float32)
    session = onnxruntime.InferenceSession(skl2onnx.to_onnx(model, rows[:1], **how).SerializeToString())
    return session.run(None, {"X": rows})


@pytest.mark.parametrize(
    "model",
    [getattr(ours, name)() for name in ours.__all__ if "Logistic" not in name]
    + [
        make_pipeline(StandardScaler(), ours.TweedieRegressor(power=1.5)),
        GridSearchCV(ours.Ridge(), {"alpha": [1, 10]}),
        VotingRegressor([("ridge", ours.Ridge()), ("counts", ours.PoissonRegressor())]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_skl2onnx_converts_a_regressor(model):
    assert_allclose(converted(model.fit(X, np.exp(Y / 2)))[0].ravel(), model.predict(X), atol=1e-5)


@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
@pytest.mark.parametrize(
    "model",
    [
        ours.LogisticRegression(),
        ours.LogisticRegressionCV(Cs=CS),
        OneVsRestClassifier(ours.LogisticRegression()),
        StackingClassifier([("first", ours.LogisticRegression())], ours.LogisticRegression()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_skl2onnx_converts_a_classifier(model, cuts):
    labels, by_class = converted(model.fit(X, np.digitize(Y, cuts)))
    assert_array_equal(labels, model.predict(X))
    assert_allclose(pd.DataFrame(by_class), model.predict_proba(X), atol=1e-5)
    assert_allclose(converted(model, options={type(model): {"zipmap": False}})[1], model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("first", [True, False])
def test_skl2onnx_is_imported_by_the_program_before_or_after_the_model(first):
    pytest.importorskip("skl2onnx")
    program = f"""
import importlib.util, pickle, sys, numpy
{"import skl2onnx" * first}
model = pickle.load(sys.stdin.buffer)
assert importlib.util.find_spec("skl2onnx") and ("skl2onnx" in sys.modules) == {first}
import skl2onnx
assert type(skl2onnx.__loader__) is type(numpy.__loader__)
skl2onnx.to_onnx(model, numpy.zeros((1, 4), "float32"))
"""
    subprocess.run([sys.executable, "-c", program], input=pickle.dumps(ours.Ridge().fit(X, Y)), check=True)
