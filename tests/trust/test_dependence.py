"""Errors and validation for rows that are not independent, against statsmodels and closed forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from inference.reference import assert_alike, by_term, column, fit, kinds_of_notes, sample, summary
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter

import surefit


def series(rows=240, correlation=0.8, seed=0):
    random = np.random.default_rng(seed)
    x, noise = lfilter([1], [1, -correlation], random.normal(size=(2, rows)))
    return pd.DataFrame({"date": pd.date_range("2000-01-01", periods=rows, freq="MS"), "x": x, "y": 0.5 * x + noise})


def panel(clusters=30, seed=0):
    random = np.random.default_rng(seed)
    state, x = np.arange(8 * clusters) // 8, random.normal(size=8 * clusters)
    y = x + 5 * random.normal(size=clusters)[state] + random.normal(size=len(x))
    return pd.DataFrame({"state": [f"s{k:02}" for k in state], "year": np.arange(len(x)) % 8, "x": x, "y": y})


@pytest.mark.parametrize("lags", [0, 6])
@pytest.mark.parametrize("kind", ["linear", "binary"])
def test_newey_and_wests_errors(kind, lags):
    data = series() if kind == "linear" else series().assign(y=lambda rows: 1 * (rows.y > 0))
    reference = (smf.ols if kind == "linear" else smf.logit)("y ~ x", data).fit(
        disp=0, cov_type="HAC", cov_kwds={"maxlags": lags, "use_correction": True}
    )
    result = summary(data.sample(frac=1, random_state=0), formula="y ~ x", errors="hac", lags=lags, time="date")
    assert_allclose(column(result, "std_error"), reference.bse, rtol=1e-6)


def test_a_series_is_found_whatever_the_order_of_its_rows():
    result = summary(series())
    assert (result["intervals"], result["time"], result["validation"]["method"]) == ("hac", "date", "forward 4-fold")
    assert [note["columns"] for note in result["notes"] if note["kind"] == "autocorrelation"] == [["date"]]
    assert_alike(summary(series().sample(frac=1, random_state=1)), result)
    assert_alike(by_term(result, "std_error"), by_term(summary(series(), lags=result["lags"]), "std_error"))


@pytest.mark.parametrize(
    "change",
    [lambda rows: rows, lambda rows: rows.drop(columns="date").assign(year=np.arange(1780, 2020))],
    ids=["date", "year"],
)
def test_a_time_that_is_not_in_the_formula_still_orders_the_rows(change):
    assert summary(change(series()), formula="y ~ x")["intervals"] == "hac"


@pytest.mark.parametrize(
    ("data", "options", "errors"),
    [
        (series(correlation=0.0), {}, "hac"),
        (series(), {"errors": "classical"}, "classical"),
        (series(), {"exclude": "date"}, "hc2"),
        (series().assign(date=lambda rows: rows.date.dt.to_period("Y").dt.start_time), {}, "hc2"),
        (series().assign(date="soon"), {"formula": "y ~ x"}, "hc2"),
    ],
    ids=["independent", "classical", "excluded", "shared dates", "no dates"],
)
def test_only_a_series_that_persists_is_validated_forward(data, options, errors):
    result = summary(data, **options)
    assert (result["intervals"], result["validation"]["method"]) == (errors, "leave-one-out")
    assert "autocorrelation" not in kinds_of_notes(result)


def test_a_time_in_decimals_orders_the_rows():
    data = series().drop(columns="date").assign(time=1990 + np.arange(240) / 12)
    assert summary(data, formula="y ~ x")["intervals"] == "hac"


@pytest.mark.parametrize(("followed", "errors"), [(False, "hc2"), (True, "hac")])
def test_a_date_of_birth_that_is_no_feature_orders_the_rows_only_if_the_residuals_follow_it(followed, errors):
    days = np.random.default_rng(1).choice(20_000, 240, replace=False)
    born = pd.Timestamp("1950-01-01") + pd.to_timedelta(np.sort(days) if followed else days, "D")
    assert summary(series().drop(columns="date").assign(birth_date=born), formula="y ~ x")["intervals"] == errors


def test_an_event_that_no_test_could_judge_gets_no_p_value():
    result = summary(series().assign(event=lambda rows: 1 * (rows.index == 60)))
    assert by_term(result, "p_value")["event"] is None and by_term(result, "p_value")["x"] is not None
    assert [note["columns"] for note in result["notes"] if note["kind"] == "few_periods"] == [["event"]]


def test_an_event_of_two_dates_gets_one_degree_of_freedom():
    result = summary(series().assign(event=lambda rows: 1 * rows.index.isin([30, 80])), lags=4)
    assert by_term(result, "df")["event"] == pytest.approx(1, abs=0.1) and by_term(result, "p_value")["event"] > 0.05
    assert [note["columns"] for note in result["notes"] if note["kind"] == "few_periods"] == [["event"]]


@pytest.mark.parametrize(
    ("months", "effect", "shares"),
    [([30, 80], 0, (0, 0.1)), (range(114, 120), 0, (0, 0.1)), (range(96, 120), 4, (0.8, 1))],
    ids=str,
)
def test_an_event_is_found_only_if_it_had_an_effect(months, effect, shares):
    event, found = 1 * np.isin(np.arange(120), months), []
    for seed in range(50):
        data = series(120, 0.7, seed).assign(event=event)
        model = fit(data.assign(y=data.y + effect * event), formula="y ~ x + event")
        found.append(model.coefficients.p_value["event"])
    assert np.isfinite(found).all() and shares[0] <= np.mean(np.less(found, 0.05)) <= shares[1]


def shops(shared):
    data = series(120).loc[np.arange(960) // 8].reset_index(drop=True)
    return data.assign(y=shared * data.y + np.random.default_rng(2).normal(size=960))


@pytest.mark.parametrize("shared", [0.0, 1.0])
def test_shocks_that_the_shops_of_a_date_share_are_allowed_for_or_get_a_note(shared):
    used, unused = (summary(shops(shared), formula=formula) for formula in ("y ~ x + date", "y ~ x"))
    assert (used["intervals"], unused["intervals"]) == ("hac" if shared else "hc2", "hc2")
    advice = [note["message"].split(". ")[-1] for note in unused["notes"] if note["kind"] == "dependence"]
    assert len(advice) == bool(shared) and all("time" in each and "date" in each for each in advice)


@pytest.mark.parametrize("shared", [0.0, 1.0])
def test_the_shops_of_a_date_get_driscoll_and_kraays_errors_on_request(shared):
    data = shops(shared)
    assert summary(data, time="date")["intervals"] == summary(data, errors="hac")["intervals"] == "hac"
    reference = smf.ols("y ~ x", data).fit(
        cov_type="hac-groupsum", cov_kwds={"time": np.arange(960) // 8, "maxlags": 4, "use_correction": "hac"}
    )
    assert_allclose(column(summary(data, formula="y ~ x", time="date", lags=4), "std_error"), reference.bse, rtol=1e-6)


def test_a_panels_sums_by_date_never_shrink_an_error():
    random, shop = np.random.default_rng(3), np.arange(960) % 8
    data = series(120).loc[np.arange(960) // 8].reset_index(drop=True).assign(area=random.normal(size=8)[shop])
    data["y"] += 0.3 * random.normal(size=8)[shop] + 0.3 * random.normal(size=960)
    found, classical = (by_term(summary(data, errors=errors), "std_error") for errors in ("hac", "classical"))
    assert found["area"] == pytest.approx(1.005 * classical["area"], rel=0.005) and found["x"] > 3 * classical["x"]


def test_very_many_dates_share_periods(monkeypatch):
    exact = summary(series(6000))
    monkeypatch.setattr("surefit.fitting.setup.series._MOST_PERIODS", 300)
    assert_allclose(column(summary(series(6000)), "std_error"), column(exact, "std_error"), rtol=0.15)
    independent, classical = (summary(series(6000, 0.0), errors=errors) for errors in (None, "classical"))
    assert independent["intervals"] == "hac" and "autocorrelation" not in kinds_of_notes(independent)
    assert_allclose(column(independent, "std_error"), column(classical, "std_error"), rtol=0.15)


def test_forward_validation_forecasts_each_stretch_from_the_rows_before_it():
    data, errors = series(), []
    for start in range(80, 240, 40):
        later = data[start : start + 40]
        errors += list(smf.ols("y ~ x", data[:start]).fit().predict(later) - later.y)
    model = fit(data, formula="y ~ x")
    assert model.to_dict()["validation"]["rmse"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    predicted = model.predict(data[["x"]], interval=0.95)  # With no dates, they are taken for forecasts.
    assert (predicted.high - predicted.low).mean() / 2 > 1.96 * model.to_dict()["validation"]["rmse"]


@pytest.mark.filterwarnings("ignore:These rows are unlike:surefit.FitWarning")
def test_intervals_cover_later_rows_of_a_series():
    covered = []
    for seed in range(40):
        data = series(150, 0.95, seed)
        predicted = fit(data[:120]).predict(data[120:], interval=0.95)
        covered.append(data.y[120:].between(predicted.low, predicted.high).mean())
    assert np.mean(covered) > 0.9


def test_an_estimator_finds_a_series_too():
    data = series()
    model = surefit.LinearRegression(inference=True).fit(data[["date", "x"]], data.y).model_
    assert_alike(model.to_dict()["coefficients"], summary(data)["coefficients"])


@pytest.mark.parametrize(
    ("options", "words"),
    [({"errors": "hac"}, "time="), ({"time": "g"}, "holds text"), ({"lags": 3, "errors": "hc3"}, "lags=")],
    ids=str,
)
def test_hac_options_that_cannot_apply_are_refused(options, words):
    with pytest.raises(surefit.OptionError, match=words):
        fit(sample("linear"), **options)


@pytest.mark.parametrize("kind", ["linear", "binary", "multinomial"])
@pytest.mark.parametrize(("errors", "fewest"), [(None, 3.5), ("hc1", 4)])
def test_clustered_tests_use_students_t_in_every_model(kind, errors, fewest):
    result = summary(sample(kind).assign(site=np.arange(200) % 5), formula="y ~ a + b", cluster="site", errors=errors)
    dfs = column(result, "df")
    assert fewest <= dfs.min() and dfs.max() <= 4
    expected = 2 * stats.t.sf(abs(column(result, "estimate") / column(result, "std_error")), dfs)
    assert_allclose(column(result, "p_value"), expected)
    assert result["clusters"] == 5 and ("few_clusters" in kinds_of_notes(result)) == (errors == "hc1")


@pytest.mark.parametrize("effects", ["state", "name"])
@pytest.mark.parametrize("errors", [None, "hc1"])
def test_the_clusters_own_effects_have_no_errors_and_rows_are_held_out(effects, errors):
    data = panel().assign(name=lambda rows: "the " + rows.state)
    result = summary(data, formula=f"y ~ x + {effects}", cluster="state", errors=errors)
    reference = smf.ols("y ~ x + state", data).fit(cov_type="cluster", cov_kwds={"groups": data.index // 8})
    # Within a state the hat matrix of x has one eigenvalue, which is the state's share in the variation of x.
    x = data.x - data.groupby("state").x.transform("mean")
    scores, shares = ((x * each / (x @ x)).groupby(data.state).sum() for each in (reference.resid, x))
    cr2 = np.sqrt(np.sum(scores**2 / (1 - shares)))
    assert {term: error for term, error in by_term(result, "std_error").items() if error} == {
        "x": pytest.approx(reference.bse["x"] if errors else cr2)
    }
    assert result["categories"][0]["test"] is None and result["training"]["overall_test"] is None
    assert result["validation"]["r2"] > 0.9 and result["verdict"] == "sound"


def test_one_hot_columns_of_the_clusters_have_no_errors():
    data = panel(8)
    result = summary(data.join(pd.get_dummies(data.state, dtype=float)), exclude="year", cluster="state")
    assert [term for term, p in by_term(result, "p_value").items() if p is not None] == ["x"]


@pytest.mark.parametrize(("treated", "df"), [(1, None), (2, 1.16), (15, 28), (29, None)])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_treatment_of_few_clusters_gets_few_degrees_of_freedom_and_of_one_no_p_value(treated, df, as_text):
    data = panel()
    data["law"] = np.array(["no", "yes"] if as_text else [0, 1])[1 * (data.index < 8 * treated)]
    result, law = summary(data, formula="y ~ x + law", cluster="state"), "law[yes]" if as_text else "law"
    p_values = by_term(result, "p_value")
    assert (p_values[law] is not None, p_values["x"] is not None) == (df is not None, True)
    assert df is None or by_term(result, "df")[law] == pytest.approx(df, rel=0.02)


def test_a_joint_test_needs_more_clusters_than_coefficients():
    def of_years(clusters, errors=None):
        result = summary(panel(clusters), formula="y ~ x + C(year)", cluster="state", errors=errors)
        test = result["categories"][0]["test"]
        assert any("no joint test of" in note["message"] for note in result["notes"]) == (test is None)
        return test and test["df"]

    assert of_years(7) is None
    # In a balanced design Hotelling's test has as many as there are clusters, less the coefficients.
    assert of_years(10) == pytest.approx([7, 3], abs=0.1) and of_years(40) == pytest.approx([7, 33], abs=0.1)
    assert of_years(10, "hc1") is None and of_years(25, "hc1") is None and of_years(40, "hc1") == [7, 39]


def test_a_blank_cluster_is_a_missing_value():
    data = panel()
    data.loc[::20, "state"] = None
    assert summary(data, cluster="state")["coefficients"] == summary(data.dropna(), cluster="state")["coefficients"]


@pytest.mark.parametrize("huge", [1e6, 1e9])
@pytest.mark.parametrize("options", [{"errors": "hc3"}, {"cluster": "site"}], ids=str)
def test_one_huge_target_leaves_the_other_robust_errors_alone(options, huge):
    data = sample("linear").assign(site=np.arange(200) % 40)
    spoilt = data.assign(y=data.y.mask(data.index == data.index[data.g == "r"][0], huge))
    first, second = (by_term(summary(rows, features=["g"], **options), "std_error") for rows in (data, spoilt))
    assert (second["intercept"], second["g[q]"]) == pytest.approx((first["intercept"], first["g[q]"]), rel=1e-4)


def test_weights_in_a_logistic_model_get_robust_errors():
    data = sample("binary").assign(w=np.arange(200) % 3 + 1)
    result = summary(data, weights="w")
    assert result["coefficients"] == summary(data, weights="w", errors="hc2")["coefficients"]
    assert "--counts w" in result["notes"][0]["message"]
    assert "--counts" not in summary(data.assign(w=data.w + 0.5), weights="w")["notes"][0]["message"]


@pytest.mark.parametrize(("kind", "option"), [("counts", "counts"), ("relative", "weights"), (None, "counts")])
def test_an_estimators_weights_mean_what_they_are_said_to(kind, option):
    data = sample("binary").assign(w=np.arange(200) % 3 + 1)
    estimator = surefit.LogisticRegression(inference=True, weight_kind=kind).fit(data[["a", "b", "g"]], data.y, data.w)
    result = estimator.model_.to_dict()
    assert result["weight_kind"] == (kind or "counts")
    assert_allclose(column(result, "std_error"), column(summary(data, **{option: "w"}), "std_error"), rtol=1e-6)
