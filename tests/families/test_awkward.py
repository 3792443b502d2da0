"""Separation, targets out of range, and other rows that a family must cope with."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from families.samples import FORMULA, OPTIONS, sample
from inference.reference import by_term, fit, kinds_of_notes, summary
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import gammaln

import surefit


@pytest.mark.parametrize("level", ["p", "r"])
@pytest.mark.parametrize("name", [name for name in OPTIONS if name != "gamma"])
@pytest.mark.filterwarnings("ignore:These rows are unlike:surefit.FitWarning")
def test_a_level_of_zeros_is_separated_and_leaves_the_rest_as_it_was(name, level):
    data = sample(name, offset=True)
    data.loc[data.g == level, "y"] = 0
    options = OPTIONS[name] | {"formula": FORMULA, "offset": "o"}
    model, rest = fit(data, **options), summary(data[data.g != level], **options)
    result = model.to_dict()
    assert by_term(result, "status")[f"g[{level}]"] == "separated"
    assert by_term(result, "p_value")[f"g[{level}]"] is None
    assert by_term(result)["a"] == pytest.approx(by_term(rest)["a"], rel=1e-5)
    predicted = model.predict(data[data.g == level], interval=0.9)
    assert (1 - predicted.p_0 if "p_0" in predicted else predicted.prediction).mean() < 0.15
    with pytest.raises(surefit.FitError, match="separated by g"):
        fit(data, l2=0, **options)


def test_zeros_that_a_number_sets_apart_are_separated():
    data = sample("poisson").assign(b=lambda data: np.maximum(data.a - 1, 0), y=lambda data: data.y * (data.a <= 1))
    assert (
        by_term(summary(data.assign(b=data.b + data.a), formula=FORMULA, model="poisson"), "status")["b"] == "separated"
    )


def test_ratings_that_a_column_gives_away_get_a_model_for_predicting():
    data = sample("ordinal").assign(y=lambda data: np.digitize(data.a, [-1, 0, 1]))
    model = fit(data, formula=FORMULA, model="ordinal")
    assert (model.to_dict()["goal"], model.notes[0].kind) == ("predict", "separation")
    assert (model.predict(data).prediction == data.y).mean() > 0.95


@pytest.mark.parametrize(
    ("name", "column", "value", "words"),
    [
        ("poisson", "y", -2, "row 8.*y is -2.*0 or more"),
        ("negbin", "y", -0.5, "row 8.*y is -0.5"),
        ("gamma", "y", 0, "row 8.*y is 0.*above 0"),
        ("tweedie", "y", -1, "row 8.*y is -1"),
        ("shares", "y", 1.25, "row 8.*y is 1.25.*share from 0 to 1"),
        ("trials", "y", 40, "row 8.*y is 40.*trials in n"),
        ("trials", "n", -3, "row 8.*n is -3"),
        ("gamma", "e", 0, "row 8.*e is 0.*above 0"),
        ("gamma", "o", 365, "row 8.*o is 365.*exposure="),
    ],
)
def test_a_value_out_of_range_is_named_with_its_row(name, column, value, words):
    good = sample(name)
    bad = good.astype({column: float})
    bad.loc[7, column] = value
    options = OPTIONS[name] | {"formula": FORMULA, "exposure": "e", "offset": "o"}
    with pytest.raises(surefit.DataError, match=words):
        fit(bad, **options)
    with pytest.raises(surefit.DataError, match=words):
        fit(good, **options).evaluate(bad)


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"y": 0}, {"model": "poisson"}, "0 in every row"),
        ({"y": lambda data: data.g + "x"}, {"model": "poisson"}, "numeric target"),
        ({"y": lambda data: data.g + "x"}, {"model": "probit"}, "two classes"),
        ({"y": lambda data: data.g + "x"}, {"model": "ordinal"}, "order="),
        ({"y": lambda data: data.g + "x"}, {"order": ["px", "qx"]}, "leaves out rx"),
        ({"y": lambda data: data.g + "x"}, {"offset": "o"}, "one linear predictor"),
        ({}, {"model": "poisson", "power": 1.2}, "power= is for"),
        ({}, {"power": 3}, "from 1 to 2"),
        ({}, {"model": "poisson", "trials": "n"}, "trials= is for"),
        ({}, {"model": "ordinal", "intercept": False}, "cuts"),
        ({}, {"exposure": "g"}, "must be numbers"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(change, options, words):
    with pytest.raises(surefit.SurefitError, match=words):
        fit(sample("poisson").assign(**change), features=["a"], **options)


def test_rows_with_no_exposure_and_no_count_are_left_out_and_predict_nothing():
    data = sample("poisson", offset=True)
    data.loc[:4, ["e", "y"]] = 0
    model = fit(data, formula=FORMULA, exposure="e")
    assert model.to_dict()["rows"] == {"read": 300, "used": 295}
    predicted = model.predict(data[:3].assign(e=[0, np.nan, -1]), interval=0.9)
    assert predicted.iloc[0].tolist() == [0, 0, 0, ""]
    assert predicted.prediction[1:].isna().all() and set(predicted["flags"][1:]) == {"undefined: e"}
    with pytest.raises(surefit.DataError, match=r"\be\b"):
        model.predict(data.drop(columns="e"))


@pytest.mark.parametrize("name", ["poisson", "gamma", "trials"])
def test_a_saturated_model_converges_on_its_rows(name):
    data = {"g": list("abc"), "y": [1, 7, 4], "n": [9, 9, 9]}
    model = fit(data, features=["g"], **OPTIONS[name])
    assert model.to_dict()["solver"]["converged"]
    assert model.predict(data)["prediction"].to_numpy() * (9 if name == "trials" else 1) == pytest.approx([1, 7, 4])


def test_least_squares_says_when_it_predicts_negative_counts():
    data = sample("poisson").assign(y=lambda data: np.round(np.exp(1.5 * data.a)))
    assert "family" in kinds_of_notes(summary(data, formula=FORMULA, model="linear"))
    assert "family" not in kinds_of_notes(summary(data.assign(y=data.y + 100), formula=FORMULA, model="linear"))


def test_few_distinct_shares_are_never_classes():
    data = sample("poisson").assign(y=np.tile([0.0, 0.5, 1.0], 100))
    assert summary(data, formula=FORMULA, model="logistic")["classes"] is None


def test_probit_finds_separation_beside_a_row_of_mixed_trials():
    data = {"x": [0.034, -0.716, 1.755, -0.949, -0.419], "y": [10, 0, 4, 0, 0], "n": [18, 16, 4, 3, 17]}
    assert "separation" in kinds_of_notes(summary(data, target="y", trials="n", model="probit"))


@pytest.mark.parametrize("options", [{"cluster": "t"}, {"errors": "hac", "time": "t"}], ids=str)
def test_a_fit_with_no_rows_to_spare_has_no_sandwich(options):
    data = {"x": [0.0, 1.4, 0.7], "g": list("ddb"), "y": [0, 1, 0], "t": [0, 1, 2]}
    result = summary(data, target="y", features=["x", "g"], model="poisson", **options)
    assert set(by_term(result, "std_error").values()) == {None}


def test_a_table_of_two_totals_is_tested_and_not_called_overfit():
    result = summary({"arm": ["a", "b"], "y": [100, 150], "n": [1000, 1000]}, formula="y ~ arm", trials="n")
    assert by_term(result, "std_error")["arm[b]"] == pytest.approx(np.sqrt(1 / 100 + 1 / 900 + 1 / 150 + 1 / 850))
    assert "overfit" not in kinds_of_notes(result)


def test_a_fraction_among_successes_is_named_with_its_own_row():
    data = sample("trials").astype({"y": float})
    model, data.loc[5, "y"] = fit(data, formula=FORMULA, trials="n"), 0.5
    for use in (lambda: fit(data, formula=FORMULA, trials="n"), lambda: model.evaluate(data)):
        with pytest.raises(surefit.DataError, match=r"row 6.*0\.5.*whole numbers"):
            use()


def test_an_exposure_that_is_given_as_an_offset_is_refused():
    with pytest.raises(surefit.DataError, match="exposure="):
        fit(
            sample("negbin").assign(o=np.arange(sample("negbin").shape[0]) % 45),
            formula=FORMULA,
            offset="o",
            model="negbin",
        )


@pytest.mark.parametrize("order", [["low", "mid", "high"], [3, 1, 2], ["a", "b", "c"]], ids=str)
def test_an_ordered_category_gives_its_order_and_the_alphabet_does_not(order):
    data = sample("ordinal")
    ranks = np.searchsorted(np.unique(data.y)[1:3], data.y, side="right")
    y, X = pd.Series(pd.Categorical.from_codes(ranks, order, ordered=True)), data[["a"]]
    estimator = surefit.LogisticRegression(model="ordinal", l2=0)
    slope = estimator.fit(X, ranks).coef_[0, 0]
    assert estimator.fit(X, y).coef_[0, 0] == pytest.approx(slope)
    assert estimator.fit(X, pl.Series(list(map(str, y)), dtype=pl.Enum(list(map(str, order))))).coef_[
        0, 0
    ] == pytest.approx(slope)
    assert by_term(summary(X.assign(y=y), target="y", model="ordinal"), "estimate")["a"] == pytest.approx(slope)
    with pytest.raises(surefit.OptionError, match="order="):
        fit(X.assign(y=("x" + y.astype(str)).astype("category")), target="y", model="ordinal")


def test_a_negative_binomial_fit_beside_a_row_whose_mean_dwarfs_its_count():
    random = np.random.default_rng(0)
    x = np.append(random.normal(size=5000), 60.0)
    y = np.append(random.negative_binomial(1, 1 / (1 + np.exp(x[:-1]))), 0)
    fit = surefit.GeneralizedLinearRegression(model="negbin").fit(x[:, None], y)

    def loss(parameters):
        eta, theta = parameters[0] + parameters[1] * x, np.exp(parameters[2])
        log_total = np.logaddexp(eta, parameters[2])
        return -np.sum(
            gammaln(y + theta) - gammaln(theta) + theta * (parameters[2] - log_total) + y * (eta - log_total)
        )

    best = minimize(loss, [0, 1, 0], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-10}).x
    assert fit.converged_
    assert_allclose([fit.intercept_, *fit.coef_], best[:2], atol=1e-5)
