"""Standard errors, tests and likelihood figures against statsmodels and closed forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from inference.reference import CLASSES, KINDS, TERMS, by_term, codes, column, design, fit, sample, summary, with_noise
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from statsmodels.stats.outliers_influence import variance_inflation_factor

import surefit


def classical(kind, X, y):
    if kind == "linear":
        return [sm.OLS(y, X).fit()]
    if kind == "multinomial":
        return [sm.MNLogit(y, X).fit(disp=0, tol=1e-12)]
    targets = [y] if kind == "binary" else [(y == k) * 1 for k in range(3)]
    return [sm.Logit(each, X).fit(disp=0, tol=1e-12) for each in targets]


def as_in_r(kind):
    """Only a numeric target has to ask for the classical errors."""
    return {"errors": "classical"} if kind == "linear" else {}


def assert_same_table(result, references):
    for key, name in (("estimate", "params"), ("std_error", "bse"), ("p_value", "pvalues")):
        expected = np.concatenate([np.asarray(getattr(each, name)).T.ravel() for each in references])
        assert_allclose(
            column(result, key), expected, rtol=1e-5 if key == "p_value" else 1e-6, atol=1e-300, err_msg=key
        )
    limits = np.concatenate([np.asarray(each.conf_int()).reshape(-1, 2) for each in references])
    assert_allclose(np.column_stack([column(result, "low"), column(result, "high")]), limits, rtol=1e-6)
    if result["model"] == "logistic":
        for key, source in (("odds_ratio", "estimate"), ("odds_low", "low"), ("odds_high", "high")):
            assert_allclose(column(result, key), np.exp(column(result, source)))


@pytest.mark.parametrize("kind", KINDS)
def test_coefficient_table(kind):
    data = sample(kind)
    result = summary(data, kind=kind, **as_in_r(kind))
    assert_same_table(result, classical(kind, design(data), codes(data)))
    classes = {"multinomial": CLASSES[1:], "ovr": CLASSES}.get(kind, [None])
    named = [(row["class"], row["term"]) for row in result["coefficients"]]
    assert named == [(label, term) for label in classes for term in TERMS]


@pytest.mark.parametrize("kind", KINDS)
def test_without_an_intercept_the_first_category_keeps_every_level(kind):
    data = sample(kind)
    result = summary(data, kind=kind, intercept=False, **as_in_r(kind))
    assert_same_table(result, classical(kind, design(data, "pqr")[:, 1:], codes(data)))


@pytest.mark.parametrize("kind", KINDS)
def test_polynomial_terms_are_those_of_the_raw_powers(kind):
    data = sample(kind, 400)
    X = np.column_stack([design(data), data.a**2, data.a * data.b, data.b**2])
    assert_same_table(summary(data, kind=kind, degree=2, **as_in_r(kind)), classical(kind, X, codes(data)))


@pytest.mark.parametrize("kind", ["linear", "binary", "multinomial"])
def test_data_large_enough_for_the_compiled_kernels(kind):
    data = with_noise(sample(kind, 26_000), 18)
    X = np.column_stack([design(data), data.filter(like="z")])
    result, (reference,) = summary(data, **as_in_r(kind)), classical(kind, X, codes(data))
    assert_same_table(result, [reference])
    assert result["training"]["aic"] == pytest.approx(reference.aic + 2 * (kind == "linear"), rel=1e-9)


@pytest.mark.parametrize("form", [np.asarray, csr_array, pd.DataFrame])
@pytest.mark.parametrize("kind", ["linear", "binary", "multinomial"])
def test_estimators_with_inference(kind, form):
    data = sample(kind)
    estimator = surefit.LinearRegression if kind == "linear" else surefit.LogisticRegression
    result = estimator(inference=True, **as_in_r(kind)).fit(form(design(data)[:, 1:]), codes(data)).model_.to_dict()
    assert_same_table(result, classical(kind, design(data), codes(data)))


@pytest.mark.parametrize("intercept", [True, False])
def test_figures_of_a_linear_model(intercept):
    data = sample("linear").drop(columns="g")
    training = summary(data, intercept=intercept, errors="classical")["training"]
    reference = smf.ols("y ~ a + b" + ("" if intercept else " - 1"), data).fit()
    # R counts the residual variance as a parameter, and statsmodels does not.
    expected = {
        "r2": reference.rsquared,
        "adjusted_r2": reference.rsquared_adj,
        "residual_sd": np.sqrt(reference.scale),
        "aic": reference.aic + 2,
        "bic": reference.bic + np.log(len(data)),
    }
    assert {key: training[key] for key in expected} == pytest.approx(expected)
    test = training["overall_test"]
    assert test["df"] == [reference.df_model, reference.df_resid]
    assert_allclose([test["value"], test["p_value"]], [reference.fvalue, reference.f_pvalue])


@pytest.mark.parametrize("kind", ["binary", "multinomial"])
def test_figures_of_a_logistic_model(kind):
    data = sample(kind)
    training, (reference,) = summary(data)["training"], classical(kind, design(data), codes(data))
    shares = np.bincount(codes(data))
    expected = {
        "deviance": -2 * reference.llf,
        "null_deviance": -2 * shares @ np.log(shares / len(data)),
        "aic": reference.aic,
        "bic": reference.bic,
    }
    assert {key: training[key] for key in expected} == pytest.approx(expected)
    assert training["overall_test"]["df"] == [reference.df_model]
    assert_allclose(training["overall_test"]["p_value"], reference.llr_pvalue, rtol=1e-4)


def test_a_category_has_its_reference_counts_and_f_test():
    data = sample("linear")
    (category,) = summary(data, errors="classical")["categories"]
    value, p_value, _ = smf.ols("y ~ a + b + g", data).fit().compare_f_test(smf.ols("y ~ a + b", data).fit())
    assert (category["reference"], category["counts"]) == ("p", data.g.value_counts().to_dict())
    assert_allclose([category["test"]["value"], category["test"]["p_value"]], [value, p_value])


@pytest.mark.parametrize("kind", ["binary", "multinomial", "ovr"])
def test_a_category_has_a_wald_test_over_all_classes(kind):
    data = sample(kind)
    categories = summary(data, kind=kind)["categories"]
    for category, reference in zip(categories, classical(kind, design(data), codes(data)), strict=True):
        estimates = reference.params.T.ravel()
        own = np.arange(len(estimates)) % 5 >= 3
        statistic = estimates[own] @ np.linalg.solve(reference.cov_params()[np.ix_(own, own)], estimates[own])
        assert (category["test"]["value"], category["test"]["df"]) == (pytest.approx(statistic), [own.sum()])


def test_the_frames_own_order_gives_the_reference():
    data = sample("linear")
    result = summary(data.assign(g=pd.Categorical(data.g, ["r", "p", "q"])), errors="classical")
    assert result["categories"][0]["reference"] == "r"
    assert_same_table(result, classical("linear", design(data, "pq"), codes(data)))


def test_variance_inflation():
    data = sample("linear")
    data["b"] += 20 * (data.g == "q")
    result, X = summary(data), design(data)
    assert_allclose(column(result, "vif")[1:], [variance_inflation_factor(X, k) for k in range(1, 5)])
    correlation, det = np.corrcoef(X[:, 1:].T), np.linalg.det
    generalised = det(correlation[:2, :2]) * det(correlation[2:, 2:]) / det(correlation)
    assert result["categories"][0]["vif"] == pytest.approx(generalised)


def test_variance_inflation_does_not_depend_on_the_names_of_the_classes():
    data = sample("multinomial")
    swapped = data.assign(y=data.y.replace({"k1": "k2", "k2": "k1"}))
    first, second = summary(data), summary(swapped)
    assert first["categories"][0]["vif"] == pytest.approx(second["categories"][0]["vif"])
    assert_allclose(np.sort(column(first, "vif")), np.sort(column(second, "vif")))


@pytest.mark.parametrize("kind", ["binary", "multinomial"])
def test_marginal_effects_of_numbers(kind):
    data = sample(kind)
    (reference,) = classical(kind, design(data), codes(data))
    effects = summary(data)["marginal_effects"]["effects"]
    points = [row["points"] for row in effects if row["term"] in ("a", "b")]
    assert_allclose(points, 100 * reference.get_margeff().margeff[:2].ravel(), rtol=1e-6)


@pytest.mark.parametrize("kind", ["binary", "multinomial", "ovr"])
@pytest.mark.filterwarnings("ignore:These rows are unlike:surefit.FitWarning")
def test_marginal_effects_follow_a_column_through_all_its_terms(kind):
    data = sample(kind, 400).assign(flag=np.arange(400) % 2, b=lambda data: data.b + 50)
    model = fit(data, kind=kind, formula="y ~ a*g + a^2 + log(b) + flag*a")

    def mean(label, **changes):
        return 100 * model.predict(data.assign(**changes))[f"p_{label or 1}"].mean()

    effects = model.to_dict()["marginal_effects"]["effects"]
    assert {row["term"] for row in effects} == {"a", "b", "flag", "g[q]", "g[r]"}
    for row in effects:
        term, label = row["term"], row["class"]
        if term in ("a", "b"):
            expected = (mean(label, **{term: data[term] + 1e-4}) - mean(label, **{term: data[term] - 1e-4})) / 2e-4
        elif term == "flag":
            expected = mean(label, flag=1) - mean(label, flag=0)
        else:
            expected = mean(label, g=term[2]) - mean(label, g="p")
        assert row["points"] == pytest.approx(expected, rel=1e-5)


def test_a_missing_number_is_its_mean_and_an_indicator():
    data = sample("linear")
    data.loc[::7, "a"] = np.nan
    result = summary(data, missing="fill", errors="classical")
    assert "can bias" in result["notes"][0]["message"]
    X = np.insert(design(data.fillna({"a": data.a.mean()})), 2, data.a.isna(), axis=1)
    assert list(by_term(result))[1:3] == ["a", "a[missing]"]
    assert_same_table(result, classical("linear", X, codes(data)))
