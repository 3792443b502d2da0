"""Frames, contrasts, comparisons and kinds of error, against statsmodels."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from inference.reference import fit, sample
from numpy.testing import assert_allclose
from scipy.stats import chi2

import surefit


def with_groups(kind):
    data, random = sample(kind, 300), np.random.default_rng(1)
    return data.assign(firm=random.integers(30, size=300), year=random.integers(25, size=300), order=np.arange(300.0))


@pytest.fixture(scope="module")
def data():
    return with_groups("linear")


def test_coefficients_and_covariance_are_frames_of_the_users_kind(data):
    model, reference = (
        surefit.fit(data, "y ~ a * b + g", level=0.9, errors="classical"),
        smf.ols("y ~ a * b + g", data).fit(),
    )
    order = ["Intercept", "a", "b", "g[T.q]", "g[T.r]", "a:b"]
    assert_allclose(model.coefficients[["low", "high"]], reference.conf_int(0.1).loc[order])
    assert_allclose(model.covariance, reference.cov_params().loc[order, order], atol=1e-14)
    assert model.measures.training.adjusted_r2 == pytest.approx(reference.rsquared_adj)
    assert isinstance(surefit.fit(pl.from_pandas(data), "y ~ a").covariance, pl.DataFrame)


@pytest.mark.parametrize("kind", ["linear", "binary"])
def test_augment(kind):
    rows = with_groups(kind).set_axis(np.arange(300)[::-1])
    rows.loc[7, "a"] = np.nan
    reference = (
        smf.ols("y ~ a + g", rows) if kind == "linear" else smf.glm("y ~ a + g", rows, family=sm.families.Binomial())
    ).fit()
    found, influence = fit(rows, formula="y ~ a + g").augment(rows), reference.get_influence()
    assert found.index.equals(rows.index)
    assert np.isnan(found.leverage[7])
    found = found.drop(7)
    assert_allclose(found.residual, found.y - reference.fittedvalues, atol=1e-7)
    assert_allclose(found.leverage, influence.hat_matrix_diag, 1e-4)
    assert_allclose(found.cooks_distance, influence.cooks_distance[0], 1e-4)


def test_new_rows_have_no_leverage(data):
    found = fit(data[:200], formula="y ~ a").augment(data[200:])
    assert found.leverage.isna().all()
    assert_allclose(found.residual, found.y - found.prediction)


@pytest.mark.parametrize("errors", ["classical", "hc1", "hc3"])
@pytest.mark.parametrize(
    "hypotheses",
    [["a = 0"], ["g[q] = g[r]"], ["2 * a - b = 1"], ["a = 1", "g[q] + g[r] = 0"], ["intercept + 50 * b = 0"]],
)
def test_a_contrast(data, errors, hypotheses):
    reference = smf.ols("y ~ a + b + g", data).fit(cov_type={"classical": "nonrobust"}.get(errors, errors), use_t=True)
    theirs = ", ".join(hypotheses).replace("[", "[T.").replace("intercept", "Intercept")
    found = fit(data, formula="y ~ a + b + g", errors=errors).test(*hypotheses)
    assert found.p_value == pytest.approx(reference.f_test(theirs).pvalue)
    if len(hypotheses) == 1:
        assert found.std_error == pytest.approx(reference.t_test(theirs).sd.item())


def test_a_category_stands_for_its_terms_and_a_reference_is_zero(data):
    model = fit(data, formula="y ~ a + g")
    assert model.test("g = 0").p_value == pytest.approx(model.test("g[q] = 0", "g[r] = g[p]").p_value)


@pytest.mark.parametrize(
    ("hypotheses", "reason"),
    [
        (["c = 0"], "not a term"),
        (["a * b = 0"], "by a number"),
        (["a = 0", "a = 1"], "contradict"),
        (["g[p] = 0"], "reference"),
    ],
)
def test_a_bad_hypothesis(data, hypotheses, reason):
    with pytest.raises(surefit.OptionError, match=reason):
        fit(data, formula="y ~ a + b + g").test(*hypotheses)


def test_a_penalised_model_has_no_test(data):
    found = fit(data, formula="y ~ a + g", l2=3).test("a = 0")
    assert np.isnan(found.p_value)
    assert found.reason


def test_two_kinds_of_cluster(data):
    groups = data[["firm", "year"]].to_numpy()
    reference = smf.ols("y ~ a + b", data).fit(cov_type="cluster", cov_kwds={"groups": groups})
    model = fit(data, formula="y ~ a + b", cluster=["firm", "year"], errors="hc1")
    assert_allclose(model.covariance, reference.cov_params())
    assert model.test("a = b").df == (1, 24)


def test_newey_west(data):
    reference = smf.ols("y ~ a", data).fit(cov_type="HAC", cov_kwds={"maxlags": 4, "use_correction": True})
    model = fit(data.sample(frac=1, random_state=0), formula="y ~ a", errors="hac", time="order", lags=4)
    assert_allclose(model.covariance, reference.cov_params())


def test_an_interval_for_the_mean(data):
    reference = smf.ols("y ~ a + g", data).fit().get_prediction(data).conf_int(alpha=0.2)
    assert_allclose(
        fit(data, formula="y ~ a + g", errors="classical").predict(data, confidence=0.8)[["low", "high"]], reference
    )


@pytest.mark.parametrize(
    ("large", "theirs"), [("a + b + g", None), ("poly(a, 3)", "a + I(a**2) + I(a**3)"), ("a | firm", "a + C(firm)")]
)
def test_an_f_test_between_models(data, large, theirs):
    (found,) = surefit.compare([fit(data, formula=f"y ~ {each}", errors="classical") for each in (large, "a")]).tests
    value, p_value, _ = smf.ols(f"y ~ {theirs or large}", data).fit().compare_f_test(smf.ols("y ~ a", data).fit())
    assert (found.method, found.value, found.p_value) == ("F", pytest.approx(value), pytest.approx(p_value))


def test_by_default_what_the_larger_model_adds_gets_walds_test(data):
    small, large = (fit(data, formula=formula) for formula in ("y ~ a", "y ~ a + b + g"))
    (found,), expected = surefit.compare(small, large).tests, large.test("b = 0", "g = 0")
    assert (found.method, found.value, found.df) == ("Wald", pytest.approx(expected.value), pytest.approx(expected.df))


@pytest.mark.parametrize(("errors", "theirs"), [(None, "HC2"), ("hc1", "HC1")])
@pytest.mark.parametrize(
    ("small", "large", "plainly", "added"),
    [
        ("a", "poly(a, 3)", "a + I(a**2) + I(a**3)", [2, 3]),
        ("a:g", "a * g", "a * g", [1, 2]),
        ("g - 1", "g + a", "g + a", [3]),
    ],
    ids=["a curve", "other slopes", "no intercept"],
)
def test_walds_test_however_the_larger_model_is_written(data, small, large, plainly, added, errors, theirs):
    reference = smf.ols(f"y ~ {plainly}", data).fit(cov_type=theirs)
    expected = reference.f_test(np.eye(len(reference.params))[added]).fvalue
    (found,) = surefit.compare([fit(data, formula=f"y ~ {each}", errors=errors) for each in (small, large)]).tests
    count, df = found.df
    hotelling = 1 if errors else df / (df + count - 1)
    assert (found.method, count, found.value) == ("Wald", len(added), pytest.approx(hotelling * expected))


def test_a_likelihood_ratio_and_a_wald_test():
    rows, formulas = with_groups("binary"), ("y ~ a", "y ~ a * g")
    small, large = (smf.logit(formula, rows).fit(disp=0) for formula in formulas)
    (found,) = surefit.compare([fit(rows, formula=formula) for formula in formulas]).tests
    assert found.p_value == pytest.approx(chi2.sf(2 * (large.llf - small.llf), 4))
    clustered = [fit(rows, formula=formula, cluster="firm") for formula in formulas]
    assert surefit.compare(clustered).tests[0].p_value == pytest.approx(clustered[1].test("g = 0", "a:g = 0").p_value)


@pytest.mark.parametrize(
    ("rows", "options", "reason"),
    [
        (slice(1, 201), {"formula": "y ~ a + b"}, "different rows"),
        (slice(150), {"formula": "y ~ a + b"}, "different rows"),
        (slice(200), {"formula": "b ~ a + g"}, "different targets"),
        (slice(200), {"formula": "y ~ b + g"}, "special case"),
        (slice(200), {"formula": "y ~ a + b", "l2": 1}, "penalised"),
    ],
)
def test_no_test_between_models_that_have_none(data, rows, options, reason):
    comparison = surefit.compare(fit(data[:200], formula="y ~ a"), fit(data[rows], **options))
    assert np.isnan(comparison.tests[0].p_value)
    assert reason in " ".join(comparison.summary().split())


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "html"])
def test_a_papers_table_has_even_digits_and_the_reference(data, format):
    models = [fit(data, formula=formula) for formula in ("y ~ a", "y ~ a + g")]
    for text in (models[1].summary(format=format, digits=2), surefit.compare(models).summary(format=format, digits=2)):
        assert "reference" in text
        assert "300" in text
        assert all(f"{abs(value):.2f}" in text for value in models[1].coefficients.estimate)


def test_a_name_stays_text_in_html(data):
    model = fit(data.rename(columns={"a": "<b>&"}), formula="y ~ `<b>&`")
    assert all("&lt;b&gt;&amp;" in each.summary(format="html") for each in (model, surefit.compare(model, model)))


@pytest.mark.parametrize("errors", [None, "classical"])
@pytest.mark.parametrize(("small", "large"), [("a:b", "poly(a, 2):b"), ("a - 1", "ns(a, 3) - 1")])
def test_no_test_where_the_new_terms_are_not_what_the_larger_adds(data, small, large, errors):
    (found,) = surefit.compare([fit(data, formula=f"y ~ {each}", errors=errors) for each in (small, large)]).tests
    assert found.reason


def test_a_higher_degree_beside_robust_errors(data):
    small, large = (fit(data, formula=f"y ~ poly(a, {degree})", errors="hc1") for degree in (2, 3))
    assert surefit.compare(small, large).tests[0].p_value == pytest.approx(large.test("poly(a,3)[3] = 0").p_value)


def test_a_table_says_why_it_has_no_p_value(data):
    model = fit(data.assign(few=1 * (data.firm < 1)), formula="y ~ a + few", cluster="firm")
    assert "a single cluster settles" in model.summary(format="markdown")
    assert "†" in surefit.compare(model).summary()


def test_a_table_says_that_few_clusters_bear_on_a_term(data):
    model = fit(data.assign(few=1 * (data.firm < 2)), formula="y ~ a + few", cluster="firm")
    assert "very few clusters of firm" in model.summary(format="markdown")
    assert "†" not in surefit.compare(model).summary()


def test_limits_are_in_order_under_a_transform_that_falls(data):
    found = fit(data, formula="log(20 - y) ~ a").predict(data, interval=0.9)
    assert ((found.low < found.prediction) & (found.prediction < found.high)).all()
