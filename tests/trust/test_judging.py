"""Tests of whole terms, leave-one-out in fragile fits, verdicts, and intervals for unusual rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from inference.reference import by_term, fit, kinds_of_notes, loss_of, sample, summary, table, with_noise
from numpy.testing import assert_allclose
from scipy.special import expit

import surefit


def whole_tests(result):
    return {each["name"]: each["test"] for each in result["categories"]}


@pytest.mark.parametrize("formula", ["b * g", "g * h + a", "b * g * h"])
def test_a_category_beside_an_interaction_gets_the_type_two_test(formula):
    data = sample("linear", 300).assign(
        h=np.random.default_rng(5).choice(["u", "v"], 300), b=lambda rows: rows.b + 2000
    )
    expected = sm.stats.anova_lm(smf.ols(f"y ~ {formula}", data.assign(b=data.b - 2050)).fit(), typ=2)
    tests = whole_tests(summary(data, formula=f"y ~ {formula}", errors="classical"))
    assert tests["g"]["df"][0] == 2
    for name, test in tests.items():
        assert test["value"] == pytest.approx(expected.F[name.replace("*", ":")], rel=1e-6)


def test_an_empty_cell_does_not_take_away_the_type_two_test():
    data = sample("linear", 300).assign(h=np.random.default_rng(5).choice(["u", "v"], 300))
    data = data[(data.g != "r") | (data.h != "v")]
    small, large = (smf.ols(formula, data).fit().ssr for formula in ("y ~ h", "y ~ g + h"))
    variance = data.groupby(["g", "h"]).y.transform(lambda y: y - y.mean()).pow(2).sum() / (len(data) - 5)
    test = whole_tests(summary(data, formula="y ~ g * h", errors="classical"))["g"]
    assert test["value"] == pytest.approx((small - large) / 2 / variance)


def test_the_powers_of_a_number_are_tested_together_without_its_interactions():
    data = sample("linear")
    small, large, full = (smf.ols(f"y ~ b {more}", data).fit() for more in ("", "+ a + I(a**2)", "+ a + I(a**2) + a:b"))
    test = whole_tests(summary(data, formula="y ~ a * b + a^2", errors="classical"))["a"]
    assert (test["value"], test["df"]) == (pytest.approx((small.ssr - large.ssr) / 2 / full.scale), [2, 195])


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_each_use_of_a_column_has_its_own_role(dated, tmp_path):
    data = sample("linear", 300).assign(year=2000 + np.arange(300) % 6)
    if dated:
        data["year"] = pd.to_datetime(data.year.astype(str), format="%Y")
    days = (data.year - pd.Timestamp(0)).dt.days if dated else data.year
    reference = smf.ols("y ~ a + C(year) + g * trend", data.assign(trend=days - days.mean())).fit()
    fit(data, formula="y ~ a + g + C(year) + g:year").save(tmp_path / "model.json")
    model = surefit.load(tmp_path / "model.json")
    assert {"g[p]*year", "year[2003-01-01]" if dated else "year[2003]"} <= set(by_term(model.to_dict()))
    assert_allclose(model.predict(data).prediction, reference.fittedvalues, atol=1e-8)
    later = data[:1].assign(year=pd.Timestamp("2006-01-01") if dated else 2006)
    assert model.predict(later, interval=0.9)["flags"].tolist() == ["unseen: year"]


def test_the_dot_leaves_a_converted_column_to_its_category():
    data = sample("linear").assign(zip=np.arange(200) % 3)
    assert list(by_term(summary(data, formula="y ~ . + C(zip)")))[-2:] == ["zip[1]", "zip[2]"]
    assert "zip" not in by_term(summary(data, formula="y ~ . + C(zip)"))
    assert "zip[1]" in by_term(summary(data, formula="y ~ C(zip) + g * zip - zip"))


def real_refits(data, **options):
    losses = []
    for row in data.index:
        predicted = fit(data.drop(row), inference=False, **options).predict(data.loc[[row]]).iloc[0]
        losses.append(
            -np.log(predicted[f"p_{data.y[row]}"]) if "p_1" in predicted else (predicted.prediction - data.y[row]) ** 2
        )
    return np.mean(losses)


@pytest.mark.parametrize("seed", [0, 2, 3, 4])
def test_leave_one_out_with_rare_events_is_that_of_real_refits(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(60, 3))
    data = table(X, 1 * (random.random(60) < expit(X[:, 0] + X[:, 1] - 3)))
    assert loss_of(summary(data)["validation"]) == pytest.approx(real_refits(data), rel=0.03)


@pytest.mark.parametrize("l2", [1.0, 5.0, "auto"])
def test_leave_one_out_with_a_penalty_and_an_outlier_is_that_of_real_refits(l2):
    random = np.random.default_rng(0)
    X = random.normal(size=(20, 3))
    data = table(X, X.sum(axis=1) + random.normal(size=20))
    data.loc[0, "x0"] = 30
    assert loss_of(summary(data, l2=l2)["validation"]) == pytest.approx(real_refits(data, l2=l2), rel=0.01)


def test_a_fit_that_most_rows_sway_gets_folds():
    validation = summary(with_noise(sample("binary", 400), 80))["validation"]
    assert (validation["method"], validation["reason"]) == (
        "stratified 10-fold",
        "too many rows sway the fit to leave each out",
    )


@pytest.mark.parametrize(
    "options",
    [
        {"formula": "y ~ a + g"},
        {"cluster": "site"},
        {"select": "backward"},
        {"l1": 1.0},
        {"firth": True},
        {"time": "site"},
    ],
    ids=str,
)
def test_curvature_is_found_under_every_kind_of_fit(options):
    data = sample("linear", 400).assign(site=np.arange(400) % 40)
    data["y"] += 1.5 * data.a**2
    options = options | ({} if "formula" in options else {"features": ["a", "b", "g"]})
    assert summary(data.assign(y=data.y > 1) if "firth" in options else data, **options)["verdict"] == "underfit"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a + b", {}),
        ("y ~ a + b | pair", {}),
        ("y ~ a + b", {"cluster": "pair"}),
        ("won ~ a + b", {}),
        ("won ~ a + b | pair", {}),
        ("rank ~ a + b", {"model": "ordinal"}),
        ("rank ~ a + b", {"model": "logistic"}),
    ],
    ids=str,
)
def test_the_column_that_bends_is_named_before_one_that_goes_with_it(formula, options):
    random, rows = np.random.default_rng(0), 2000
    a = random.normal(size=rows)
    b = 0.7 * a + 0.7 * random.normal(size=rows)
    y = a + b + 0.5 * b**2 + random.gumbel(size=rows)
    won = (y == y.reshape(-1, 2).max(axis=1).repeat(2)) * 1
    data = {"a": a, "b": b, "y": y, "won": won, "rank": np.digitize(y, [0, 2]), "pair": np.arange(rows) // 2}
    assert surefit.fit(data, formula, **options).result.facts.checks[0].remedy.startswith("Try ns(b, 3)")


def test_a_curve_that_inflates_its_own_robust_error_is_found_by_a_refit():
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, 300))
    data = {"a": a, "b": b, "y": a + b**2 + noise > 1, "g": random.choice(3, 300), "w": random.uniform(0.5, 2, 300)}
    assert surefit.fit(data, "y ~ a + b", weights="w").to_dict()["verdict"] == "underfit"


def test_curvature_is_found_in_an_array():
    x = np.random.default_rng(0).normal(size=(200, 2))
    assert (
        surefit.LinearRegression(inference=True).fit(x, x[:, 0] + x[:, 1] ** 2).model_.to_dict()["verdict"]
        == "underfit"
    )


def test_a_clear_curve_in_few_rows_underfits_whatever_the_gap():
    x = np.linspace(-48, 40, 12) ** 3 / 48**2
    result = summary(table(x[:, None], 0.01 * (x + 35) ** 2 + np.cos(np.arange(12))))
    assert loss_of(result["validation"]) > 1.5 * loss_of(result["training"])
    assert result["verdict"] == "underfit"


def test_there_is_no_all_clear_where_curvature_was_not_checked():
    model = fit(with_noise(sample("linear", 9000), 400))
    assert model.to_dict()["verdict"] is None and "curvature" in model.summary()


def test_overfitting_is_no_reason_to_penalise_effects():
    (note,) = summary(with_noise(sample("linear", 120), 45))["notes"]
    assert "does not bias the effects" in note["message"] and "--goal predict" in note["message"]
    assert "--l2" not in note["message"] and "penal" not in note["message"]


@pytest.mark.parametrize("combine", [lambda a, b: a + 2 * b, lambda a, b: (a * b).round(2)], ids=["sum", "product"])
def test_a_few_columns_that_give_the_target_exactly_are_named(combine):
    data = with_noise(pd.DataFrame(np.random.default_rng(0).uniform(5, 50, (80, 3)), columns=["a", "b", "c"]), 2)
    notes = summary(data.assign(y=combine(data.a, data.b)))["notes"]
    assert [note["columns"] for note in notes if note["kind"] == "leakage"] == [["a", "b"]]
    assert "leakage" not in kinds_of_notes(
        summary(data.assign(y=combine(data.a, data.b) * (1 + 0.01 * np.sin(data.index))))
    )


@pytest.mark.parametrize("formula", ["y ~ u + v + w", "y ~ u + v + log(w)", "y ~ u * w + v + v^2"])
@pytest.mark.parametrize("absent", [["u"], ["u", "v"], ["w"]], ids=str)
@pytest.mark.filterwarnings("ignore:These rows are unlike:surefit.FitWarning")
def test_the_interval_of_a_row_with_a_new_gap_covers_its_value(formula, absent, tmp_path):
    random = np.random.default_rng(0)
    u = random.normal(size=3000)
    data = pd.DataFrame({"u": u, "v": u + 0.3 * random.normal(size=3000), "w": random.uniform(1, 9, 3000)})
    data["y"] = 3 * data.u + 3 * data.v + 2 * data.w + random.normal(size=3000)
    fit(data[:1000], formula=formula).save(tmp_path / "model.json")
    predicted = surefit.load(tmp_path / "model.json").predict(
        data[1000:].assign(**dict.fromkeys(absent, np.nan)), interval=0.9
    )
    assert data.y[1000:].between(predicted.low, predicted.high).mean() == pytest.approx(0.91, abs=0.045)


def test_a_new_gap_widens_a_probabilitys_interval_and_that_of_an_arrays_model():
    data = sample("binary", 2000)
    model = surefit.LogisticRegression(inference=True).fit(data[["a", "b"]].to_numpy(), data.y).model_
    predicted = model.predict({"x0": [0.0, None], "x1": [50.0, 50.0]}, interval=0.95)
    known, unknown = predicted["high"] - predicted["low"]
    assert known < 0.06 and unknown > 0.5


@pytest.mark.parametrize("function", ["log", "log1p", "sqrt"])
def test_the_mean_of_a_transformed_target_is_duans(function):
    data = sample("linear").assign(y=lambda rows: np.exp(rows.y / 3 + 1))
    undo = {"log": np.exp, "log1p": np.expm1, "sqrt": np.square}[function]
    reference = smf.ols(f"np.{function}(y) ~ a", data).fit()
    expected = undo(reference.fittedvalues.to_numpy()[:, None] + reference.resid.to_numpy()).mean(axis=1)
    assert_allclose(fit(data, formula=f"{function}(y) ~ a").predict(data, mean=True).prediction, expected)


@pytest.mark.parametrize(("kind", "formula"), [("binary", "y ~ a"), ("linear", "exp(y) ~ a")])
def test_a_mean_that_cannot_be_given_is_refused(kind, formula):
    with pytest.raises(surefit.OptionError, match="mean=True"):
        fit(sample(kind), formula=formula).predict(sample(kind), mean=True)
