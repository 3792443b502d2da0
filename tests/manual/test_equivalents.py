"""Runs the calls in the tables of docs/estimators.md and docs/coming-from.md, as they are written there."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from manual.pages import DOCS, table
from sklearn import linear_model, multiclass, pipeline, preprocessing
from sklearn.base import is_classifier

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")
SKLEARN = vars(linear_model) | vars(multiclass) | vars(pipeline) | vars(preprocessing)
ESTIMATORS = {"LinearRegression": surefit.LinearRegression, "LogisticRegression": surefit.LogisticRegression}


@pytest.fixture(scope="module")
def d():
    rng, rows = np.random.default_rng(0), 150
    a, b, g = rng.normal(1, 2, rows), rng.normal(0, 0.5, rows), rng.integers(0, 12, rows)
    return pd.DataFrame(
        {
            "a": a,
            "b": b,
            "g": g,
            "gappy": np.where(np.arange(rows) % 10, b, np.nan),
            "w": rng.uniform(0.5, 3, rows),
            "n": rng.integers(1, 5, rows),
            "y": 30 + 2 * a - b + 0.3 * g + rng.normal(0, 1 + abs(a) / 2),
            "won": (a - 2 + b + rng.logistic(size=rows) > 0).astype(int),
            "k": np.digitize(a + b + rng.normal(0, 2, rows), [0, 3]),
        }
    )


def run_to_the_optimum(estimator):
    tight = {"tol": 1e-12, "max_iter": 100_000, "random_state": 0}
    names = {name: name.rpartition("__")[2] for name in estimator.get_params()}
    return estimator.set_params(**{name: tight[last] for name, last in names.items() if last in tight})


def cases():
    for theirs, ours in table(DOCS / "estimators.md", "The same model as scikit-learn's"):
        for target in ["won", "k"] if "Logistic" in ours else ["y"]:
            yield theirs, ours, target, False
            # These wrappers take weights only through metadata routing.
            if not theirs.startswith(("make_pipeline", "OneVsRest")):
                yield theirs, ours, target, True


@pytest.mark.parametrize(("theirs", "ours", "target", "weighted"), list(cases()))
def test_an_estimator_predicts_as_its_scikit_learn_counterpart(d, theirs, ours, target, weighted):
    X, y = d[["a", "b"]].to_numpy(), d[target].to_numpy()
    weights = {"sample_weight": d.w.to_numpy()} if weighted else {}
    values = {"np": np, "a": 0.2, "r": 0.3, "C": 0.4, "m": d.w.sum() if weighted else len(d)}
    expected = run_to_the_optimum(eval(theirs, SKLEARN | values)).fit(X, y, **weights)
    found = eval(ours, ESTIMATORS | values).fit(X, y, **weights)
    method = "predict_proba" if is_classifier(found) else "predict"
    np.testing.assert_allclose(getattr(found, method)(X), getattr(expected, method)(X), rtol=0, atol=1e-6)


@pytest.mark.parametrize(("theirs", "ours"), [row[::2] for row in table(DOCS / "coming-from.md", "The same fits")])
def test_a_fit_has_the_estimates_and_errors_of_statsmodels(d, theirs, ours):
    names = {"np": np, "sm": sm, "smf": smf, "surefit": surefit, "d": d}
    expected, rows = eval(theirs, names), eval(f"surefit.fit(d, {ours})", names).to_dict()["coefficients"]
    # The two name and order their terms differently.
    pairs = sorted(zip(np.ravel(expected.params), np.ravel(expected.bse), strict=True))
    np.testing.assert_allclose(sorted((row["estimate"], row["std_error"]) for row in rows), pairs, rtol=1e-5)


def test_prediction_intervals_are_those_of_statsmodels(d):
    expected = smf.ols("y ~ a", d).fit().get_prediction(d).conf_int(obs=True)
    found = surefit.fit(d, formula="y ~ a", errors="classical").predict(d, interval=0.95)
    np.testing.assert_allclose(found[["low", "high"]], expected)


def test_the_aic_is_two_more_than_that_of_statsmodels(d):
    aic = surefit.fit(d, formula="y ~ a").to_dict()["training"]["aic"]
    assert aic == pytest.approx(smf.ols("y ~ a", d).fit().aic + 2)


@pytest.mark.parametrize("options", [{"errors": "hc3"}, {"cluster": "g", "errors": "hc1"}])
def test_robust_intervals_use_students_t_where_statsmodels_uses_the_normal(d, options):
    kind = {"cov_type": "cluster", "cov_kwds": {"groups": d.g}} if "cluster" in options else {"cov_type": "HC3"}
    rows = surefit.fit(d, formula="y ~ a", **options).to_dict()["coefficients"]
    ols = smf.ols("y ~ a", d)
    assert not ols.fit(**kind).use_t
    np.testing.assert_allclose([(row["low"], row["high"]) for row in rows], ols.fit(**kind, use_t=True).conf_int())
