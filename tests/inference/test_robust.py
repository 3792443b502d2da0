"""HC2, HC3 and clustered errors, relative weights and counts."""

import numpy as np
import pytest
import statsmodels.api as sm
from inference.reference import (
    KINDS,
    assert_alike,
    codes,
    column,
    cr2,
    design,
    fit,
    hotelling_df,
    sample,
    solve,
    summary,
    table,
    with_noise,
)
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, softmax

FIGURES = ("coefficients", "training", "validation", "categories", "verdict", "threshold", "l2", "degree", "positive")


def sandwich(kind, X, y, weights, groups=None):
    """HC3 errors, or with groups those of R's vcovCL(type="HC1"), against the first class."""
    if kind == "ovr":
        return np.concatenate([sandwich("binary", X, (y == k) * 1, weights, groups) for k in range(3)])
    scores = X @ solve(kind, X, y, weights=weights)
    if kind == "linear":
        residuals, curvature = scores - y[:, None], np.ones((len(y), 1, 1))
    else:
        p = expit(scores) if kind == "binary" else softmax(scores, axis=1)[:, 1:]
        identity = np.eye(p.shape[1])
        residuals, curvature = p - np.eye(y.max() + 1)[y, 1:], p[:, :, None] * (identity - p[:, None, :])
    outputs = residuals.shape[1]
    rows = np.einsum("ab,ij->iabj", np.eye(outputs), X).reshape(len(y), outputs, -1)
    weighted = weights[:, None, None] * curvature @ rows
    bread = np.linalg.inv(np.tensordot(rows, weighted, ((0, 1), (0, 1))))
    if groups is None:
        hat = weighted @ bread @ rows.transpose(0, 2, 1)
        residuals = np.linalg.solve(np.eye(outputs) - hat, residuals[:, :, None])[:, :, 0]
    gradients = np.einsum("i,ia,iaj->ij", weights, residuals, rows)
    if groups is not None:
        count = len(np.unique(groups))
        gradients = np.array([gradients[groups == each].sum(axis=0) for each in np.unique(groups)])
        gradients *= np.sqrt(count / (count - 1) * (len(y) - 1) / (len(y) - len(bread)))
    return np.linalg.norm(gradients @ bread, axis=0)


def figures(result):
    effects = result["marginal_effects"] and result["marginal_effects"]["effects"]
    notes = [note["message"] for note in result["notes"]]
    return {key: result[key] for key in FIGURES} | {"effects": effects, "notes": notes}


def repeated(data):
    return data.loc[data.index.repeat(data.n)].drop(columns="n").reset_index(drop=True)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_robust_errors_are_the_sandwich(kind, clustered, weighted):
    data, random = sample(kind), np.random.default_rng(1)
    data["w"], data["site"] = random.uniform(1, 9, 200) if weighted else 1.0, random.integers(25, size=200)
    options = {"cluster": "site", "errors": "hc1"} if clustered else {"errors": "hc3"}
    result = summary(data, kind=kind, features=["a", "b", "g"], weights="w" if weighted else None, **options)
    expected = sandwich(kind, design(data), codes(data), data.w.to_numpy(), data.site if clustered else None)
    assert_allclose(column(result, "std_error"), expected, rtol=1e-6)
    assert result["intervals"] == ("clustered" if clustered else "hc3")


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("kind", ["linear", "binary", "multinomial"])
def test_robust_errors_from_the_compiled_kernels(kind, clustered):
    data = with_noise(sample(kind, 26_000), 18)
    X, groups = np.column_stack([design(data), data.filter(like="z")]), np.arange(26_000) % 97 if clustered else None
    result = (
        summary(data.assign(site=groups), cluster="site", errors="hc1") if clustered else summary(data, errors="hc3")
    )
    assert_allclose(column(result, "std_error"), sandwich(kind, X, codes(data), np.ones(len(X)), groups), rtol=1e-6)


@pytest.mark.parametrize("clustered", [False, True])
def test_robust_tests_of_a_linear_model_are_those_of_statsmodels(clustered):
    data = sample("linear").assign(site=np.arange(200) % 17)
    model = sm.OLS(codes(data), design(data))
    if clustered:
        result = summary(data, cluster="site", errors="hc1")
        reference = model.fit(cov_type="cluster", cov_kwds={"groups": data.site}, use_t=True)
    else:
        result, reference = summary(data, errors="hc3", exclude="site"), model.fit(cov_type="HC3", use_t=True)
    assert_allclose(column(result, "p_value"), reference.pvalues)
    assert_allclose(column(result, "low"), reference.conf_int()[:, 0])
    assert_allclose(result["training"]["overall_test"]["p_value"], reference.f_test(np.eye(5)[1:]).pvalue)
    assert_allclose(result["categories"][0]["test"]["p_value"], reference.f_test(np.eye(5)[3:]).pvalue)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("clustered", [False, True])
def test_the_default_errors_and_tests_are_those_of_bell_and_mccaffrey(clustered, weighted):
    data, random = sample("linear", 80), np.random.default_rng(1)
    data["w"], data["site"] = random.uniform(1, 9, 80) if weighted else 1.0, random.integers(15, size=80)
    options = {"weights": "w" if weighted else None, "cluster": "site" if clustered else None}
    result, reference = (
        summary(data, features=["a", "b", "g"], **options),
        sm.WLS(codes(data), design(data), data.w).fit(),
    )
    X, estimates = reference.model.wexog, reference.params
    groups = data.site.to_numpy() if clustered else np.arange(80)
    covariance, dfs = cr2(X, reference.wresid, groups), [hotelling_df(X, groups, [term]) for term in range(5)]
    errors = np.sqrt(np.diag(covariance))
    assert result["intervals"] == ("cr2" if clustered else "hc2")
    assert_allclose(column(result, "std_error"), errors)
    assert_allclose(column(result, "df"), dfs)
    assert_allclose(column(result, "statistic"), estimates / errors)
    assert_allclose(column(result, "p_value"), 2 * stats.t.sf(abs(estimates / errors), dfs))
    assert_allclose(column(result, "low"), estimates - stats.t.ppf(0.975, dfs) * errors)
    for test, terms in ((result["training"]["overall_test"], [1, 2, 3, 4]), (result["categories"][0]["test"], [3, 4])):
        df, count = hotelling_df(X, groups, terms), len(terms)
        wald = estimates[terms] @ np.linalg.solve(covariance[np.ix_(terms, terms)], estimates[terms])
        assert_allclose([test["value"], *test["df"]], [wald / count * (df - count + 1) / df, count, df - count + 1])


def test_fewer_clusters_than_slopes_leave_no_overall_test():
    for seed in range(8):
        data = sample("linear", seed=seed).assign(site=np.arange(200) % 4)
        assert summary(data, cluster="site")["training"]["overall_test"] is None


def test_weighted_classes_have_errors_with_no_more_rows_than_coefficients():
    """A row of twelve classes has eleven residuals."""
    random = np.random.default_rng(0)
    data = table(random.normal(size=(60, 5)), list("abcdefghijkl") * 5).assign(w=random.uniform(1, 2, 60))
    assert np.isfinite(column(summary(data, weights="w"), "std_error")).all()


def test_relative_weights_are_those_of_weighted_least_squares():
    data = sample("linear").assign(w=np.random.default_rng(1).uniform(1, 9, 200))
    data.loc[:9, "w"] = 0
    result, used = summary(data, weights="w", errors="classical"), data[10:]
    reference = sm.WLS(codes(used), design(used), used.w).fit()
    assert result["rows"]["used"] == 190
    assert_allclose(column(result, "std_error"), reference.bse)
    assert_allclose(column(result, "p_value"), 2 * stats.t.sf(abs(reference.tvalues), 185))
    expected = {
        "r2": reference.rsquared,
        "adjusted_r2": reference.rsquared_adj,
        "residual_sd": np.sqrt(reference.scale),
        "aic": reference.aic + 2,
    }
    assert {key: result["training"][key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"l2": 3.0}, {"errors": "hc3"}, {"l1": 2.0, "l2": 1.0, "folds": 3}], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_the_scale_of_relative_weights_does_not_matter(kind, options):
    data, weights = sample(kind), np.random.default_rng(1).uniform(1, 9, 200)
    small, large = (
        figures(summary(data.assign(w=weights * unit), kind=kind, weights="w", **options)) for unit in (1e-6, 1e6)
    )
    # As in R, the residual sd is that of a row of weight 1.
    for name in ("residual_sd", "dispersion"):
        small["training"][name] = large["training"][name] = None
    assert_alike(small, large)


@pytest.mark.parametrize(
    "options",
    [{}, {"l2": 3.0}, {"l2": "auto"}, {"errors": "hc3"}, {"cluster": "site"}, {"degree": 2}, {"intercept": False}],
    ids=str,
)
@pytest.mark.parametrize("kind", KINDS)
def test_counts_are_repeated_rows_in_every_figure(kind, options):
    data = sample(kind, 90).assign(n=np.random.default_rng(1).integers(1, 6, 90), site=np.arange(90) % 9)
    options = options | {"kind": kind, "features": ["a", "b", "g"]}
    short, long = summary(data, counts="n", **options), summary(repeated(data), **options)
    assert_alike(figures(short), figures(long), 1e-5)


@pytest.mark.parametrize("options", [{"threshold": "f1"}, {"threshold": "cost:1,4"}], ids=str)
def test_counts_are_repeated_rows_for_a_threshold(options):
    data = sample("binary", 90).assign(n=np.random.default_rng(1).integers(1, 6, 90))
    short, long = summary(data, counts="n", **options), summary(repeated(data), **options)
    assert short["threshold"] == pytest.approx(long["threshold"])


@pytest.mark.parametrize("options", [{"firth": True}, {"select": "backward"}, {"l1": "auto"}], ids=str)
def test_counts_are_repeated_rows_in_a_chosen_model(options):
    data = with_noise(sample("binary", 60), 2).assign(n=np.random.default_rng(1).integers(1, 6, 60))
    short, long = summary(data, counts="n", folds=2, **options), summary(repeated(data), folds=2, **options)
    for key in ("coefficients", "training"):
        assert_alike(short[key], long[key], 1e-5)


def test_counts_are_repeated_rows_in_the_verdict():
    random = np.random.default_rng(0)
    data = sample("linear", 24)[["a"]].assign(n=50)
    data["y"] = data.a + 0.35 * data.a**2 + random.normal(size=24)
    assert summary(data, counts="n")["verdict"] == summary(repeated(data))["verdict"]


@pytest.mark.parametrize("kind", KINDS)
def test_counts_are_repeated_rows_in_intervals_and_evaluation(kind):
    data = sample(kind, 90).assign(n=np.random.default_rng(1).integers(1, 6, 90))
    data.loc[::9, "a"] = np.nan
    short, long = fit(data, kind=kind, counts="n", missing="fill"), fit(repeated(data), kind=kind, missing="fill")
    new = sample(kind, 20, seed=5).replace({"g": {"r": "unseen"}})
    new.loc[::3, "b"] = np.nan
    assert_allclose(*(model.predict(new, interval=0.9).select_dtypes(float) for model in (short, long)), rtol=1e-6)
    first, second = short.evaluate(data), long.evaluate(repeated(data))
    unweighted = {"rows": 0, "drift": 0}  # These two are of the table's own rows.
    assert_alike(first | unweighted, second | unweighted)
