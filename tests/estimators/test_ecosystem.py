"""The estimators in scikit-learn's selectors and stores."""

import joblib
import numpy as np
import pytest
import skops.io
from inference.reference import sample, with_noise
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import ElasticNet

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 12))
    return X, X[:, :7] @ [5, 4, 3, 1, 0.8, 0.7, 0.6] + random.normal(size=300)


@pytest.mark.parametrize("unit", [1, 1e7])
def test_a_selector_keeps_all_that_a_lasso_does(rows, unit):
    getter = "auto" if unit == 1 else "feature_importances_"
    selector = SelectFromModel(surefit.LinearRegression(l1=60), importance_getter=getter).fit(rows[0] * unit, rows[1])
    assert list(selector.get_support(indices=True)) == list(range(7))


def test_a_selector_ranks_columns_that_have_several_terms(rows):
    frame = with_noise(sample("linear", 600), 2)
    frame.loc[::9, "a"] = np.nan
    selector = SelectFromModel(surefit.LinearRegression(l1=50), importance_getter="feature_importances_").fit(
        frame.drop(columns="y"), frame.y
    )
    assert list(selector.get_feature_names_out()) == ["a", "b", "g"]
    X = rows[0][:, :5]
    eliminator = RFE(
        surefit.LinearRegression(degree=2), n_features_to_select=2, importance_getter="feature_importances_"
    ).fit(X, X[:, 1] * X[:, 3] + rows[0][:, 9])
    assert list(eliminator.get_support(indices=True)) == [1, 3]


def test_coefficients_cannot_be_changed_in_vain(rows):
    model = surefit.LinearRegression().fit(*rows)
    with pytest.raises(surefit.OptionError, match="linear_model"):
        model.coef_ = 0 * model.coef_
    with pytest.raises(ValueError, match="read-only"):
        model.coef_[0] = 0


def test_not_converging_is_their_warning_too(rows):
    with pytest.warns(ConvergenceWarning):
        surefit.LinearRegression(solver="gd", learning_rate=0.01, max_iter=2).fit(*rows)


def test_a_threshold_rule_needs_nothing_else(rows):
    X, y = rows[0][:, 1:], rows[1] > 4
    model = surefit.LogisticRegression(threshold="cost:1,5").fit(X, y)
    assert 0.05 < model.threshold_ < 0.35
    assert np.array_equal(model.predict(X), model.predict_proba(X)[:, 1] >= model.threshold_)
    assert model.model_.to_dict()["goal"] == "predict"


@pytest.mark.parametrize("shared", [0, 3])
def test_both_penalties_chosen_do_about_as_well_as_the_better_alone(shared):
    def errors(random):
        X = random.normal(size=(2100, 60)) + shared * random.normal(size=(2100, 6)).repeat(10, axis=1)
        y = X[:, : 20 if shared else 3].sum(axis=1) + 3 * random.normal(size=2100)
        choices = ({"l1": "auto", "l2": "auto"}, {"l1": "auto"}, {"l2": "auto"})
        return [np.var(y - surefit.LinearRegression(**each).fit(X[:100], y[:100]).predict(X)) for each in choices]

    both, *alone = np.mean([errors(np.random.default_rng(seed)) for seed in range(12)], axis=0)
    assert both < min(1.04 * min(alone), max(alone))


def test_the_path_has_the_fit_at_each_penalty(rows):
    path = surefit.LinearRegression(l1="auto", scale="none").path(*rows)
    row = path.row(20, named=True)
    expected = ElasticNet(alpha=row["l1"] / 300, l1_ratio=1, tol=1e-12).fit(*rows)
    assert_allclose([row[f"x{place}"] for place in range(12)], expected.coef_, atol=1e-6)
    frame = sample("multinomial")
    assert "k1/g[q]" in surefit.fit(frame, "y", l2="auto").path(frame).columns


@pytest.mark.parametrize("kind", ["linear", "multinomial"])
@pytest.mark.parametrize("as_array", [False, True])
def test_it_is_saved_by_joblib_and_by_skops_on_trusting_its_own_class(kind, as_array, tmp_path):
    frame = sample(kind)
    X = frame[["a", "b"]].to_numpy() if as_array else frame.drop(columns="y")
    model = (surefit.LinearRegression if kind == "linear" else surefit.LogisticRegression)(inference=True).fit(
        X, frame.y
    )
    joblib.dump(model, tmp_path / "model.joblib")
    own = f"{type(model).__module__}.{type(model).__name__}"
    for loaded in (joblib.load(tmp_path / "model.joblib"), skops.io.loads(skops.io.dumps(model), trusted=[own])):
        assert np.array_equal(loaded.predict(X), model.predict(X))
        assert np.array_equal(loaded.coef_, model.coef_)
