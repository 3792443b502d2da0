"""The goal of a fit: what it defaults to, what it changes, and when the data cannot support it."""

import numpy as np
import pandas as pd
import pytest
from inference.reference import by_term, column, fit, kinds_of_notes, sample, summary, with_noise
from numpy.testing import assert_allclose

import surefit
from surefit.errors import as_keywords

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


def gappy(kind="linear", every=5):
    data = sample(kind)
    data.loc[::every, "a"] = np.nan
    data.loc[1::50, "g"] = None
    return data


@pytest.mark.parametrize(
    ("options", "goal"),
    [
        ({}, "explain"),
        ({"l2": 0}, "explain"),
        ({"l2": 1}, "predict"),
        ({"l1": "auto"}, "predict"),
        ({"l2": {"a": 1}}, "predict"),
    ],
    ids=str,
)
def test_the_default_goal(options, goal):
    data = sample("linear")
    assert summary(data, **options)["goal"] == goal
    for inference in (False, True):
        estimator = surefit.LinearRegression(inference=inference, **options).fit(data[["a", "b", "g"]], data.y)
        assert estimator.model_.to_dict()["goal"] == (goal if inference else "predict")


@pytest.mark.parametrize("kind", ["linear", "binary", "multinomial"])
def test_to_explain_an_incomplete_row_is_left_out(kind):
    data = gappy(kind)
    result, complete = summary(data), summary(data.dropna())
    assert result["coefficients"] == complete["coefficients"]
    assert [note["columns"] for note in result["notes"] if note["kind"] == "dropped_rows"] == [["a", "g"]]
    make = surefit.LinearRegression if kind == "linear" else surefit.LogisticRegression
    estimator = make(inference=True).fit(data[["a", "b", "g"]], data.y)
    assert estimator.model_.to_dict()["rows"] == result["rows"] == {"read": 200, "used": 156}
    assert_allclose(column(estimator.model_.to_dict(), "p_value"), column(result, "p_value"), rtol=1e-6)
    assert len(estimator.predict(data[["a", "b", "g"]])) == 200


@pytest.mark.parametrize("options", [{"goal": "predict"}, {"l2": 1.0}], ids=str)
def test_to_predict_gaps_are_filled_and_no_estimate_gets_an_interval(options):
    model = fit(gappy(), **options)
    result = model.to_dict()
    assert result["rows"]["used"] == 200 and "a[missing]" in by_term(result)
    assert all(np.isnan(column(result, key)).all() for key in ("p_value", "std_error", "low", "high"))
    assert result["training"]["overall_test"] is None and not any(each["test"] for each in result["categories"])
    assert np.isfinite(model.predict(gappy(), interval=0.9)["high"]).all()


def mostly_gaps():
    data = sample("binary")
    return data.assign(a=data.a.where(data.index % 3 == 0))


def one_class_has_gaps():
    data = sample("multinomial")
    return data.assign(a=data.a.where(data.y != "k2"))


def completely_separated():
    data = sample("binary")
    return data.assign(y=(data.a > 0) * 1)


@pytest.mark.parametrize(
    ("make", "reason", "way_back"),
    [
        (mostly_gaps, "missing", "--missing drop"),
        (one_class_has_gaps, "missing", "--missing drop"),
        (completely_separated, "separation", "--firth"),
        (lambda: with_noise(sample("linear", 12), 15), "underdetermined", "more rows"),
    ],
)
def test_data_that_cannot_explain_get_a_model_for_predicting(make, reason, way_back):
    data = make()
    result = summary(data)
    assert (result["goal"], result["rows"]["used"]) == ("predict", len(data))
    assert result["notes"][0]["kind"] == reason and way_back in result["notes"][0]["message"]
    assert np.isnan(column(result, "p_value")).all() and np.isnan(column(result, "low")).all()
    assert "goal" not in result["options"]
    with pytest.raises(surefit.FitError, match=f"{as_keywords(way_back)}.*goal='predict'"):
        fit(data, goal="explain")


def test_an_estimator_falls_back_in_the_same_way():
    data = one_class_has_gaps()
    estimator = surefit.LogisticRegression(inference=True).fit(data[["a", "b"]], data.y)
    assert estimator.model_.to_dict()["goal"] == "predict"
    assert estimator.predict_proba(data[["a", "b"]])[data.y == "k2", 2].min() > 0.5


def test_dropping_most_rows_is_allowed_when_it_is_asked_for():
    result = summary(mostly_gaps(), missing="drop")
    assert (result["goal"], result["rows"]["used"]) == ("explain", 67)


def test_rows_that_were_left_out_to_explain_come_back_to_predict():
    data = completely_separated()
    data.loc[::10, "b"] = np.nan
    assert summary(data)["rows"]["used"] == 200


def test_few_events_get_a_note_to_explain_and_a_penalty_to_predict():
    data = with_noise(sample("binary", 120), 10)
    explained, predicting = summary(data), summary(data, goal="predict", terms="plain")
    assert "few_events" in kinds_of_notes(explained) and explained["l2"] == 0
    assert not np.isnan(column(explained, "p_value")).any()
    assert "few_events" in kinds_of_notes(predicting) and predicting["l2"] == summary(data, l2="auto")["l2"]
    assert summary(data, goal="predict", l2=0)["l2"] == 0


def test_a_weak_model_is_a_fault_only_if_it_is_for_predicting():
    random = np.random.default_rng(0)
    treated = np.arange(2000) % 2
    trial = pd.DataFrame({"treated": treated, "y": 1 * (random.random(2000) < 0.17 - 0.04 * treated)})
    assert summary(trial)["verdict"] is None and summary(trial)["notes"] == []
    assert summary(trial, goal="predict")["verdict"] == "underfit"


def test_the_summary_leads_with_what_the_goal_asks_for():
    data = sample("binary")
    explained, predicting = fit(data).summary(), fit(data, goal="predict").summary()
    assert explained.index("Estimate") < explained.index("Out of sample (leave-one-out): log loss")
    assert "Actual" not in explained and "Actual" in fit(data, threshold=0.4).summary()
    assert predicting.index("Log loss") < predicting.index("Actual") < predicting.index("Estimate")


def test_each_column_of_figures_has_its_own_baseline():
    data = sample("linear")
    model = fit(data, test=data.assign(y=3 * data.y), goal="predict")
    (line,) = (line for line in model.summary().split("\n") if line.startswith("RMSE"))
    training, test = (model.to_dict()[name]["baseline"]["rmse"] for name in ("training", "test"))
    assert line.index(f"{training:.3f}") < line.index(f"{test:.3f}")


def test_a_long_table_folds_big_categories_before_anything_that_was_named():
    random = np.random.default_rng(0)
    data = with_noise(sample("linear", 900), 45).assign(state=[f"s{k % 60}" for k in range(900)])
    data["y"] += 20 * random.normal(size=60)[np.arange(900) % 60]
    shown = fit(data, formula="y ~ z0 + g + state").summary()
    assert "\nz0 " in shown and "g[r]" in shown and "state[s7]" not in shown and "59 of state" in shown
    assert "\nz44 " in fit(data, formula="y ~ . + z44").summary()
    assert "state[" in fit(data, formula="y ~ state").summary().split("These are")[0]


@pytest.mark.parametrize(
    ("labels", "said"), [(["well", "ill"], True), (["no", "yes"], False), ([2, 7], False)], ids=str
)
def test_a_positive_class_that_rarity_chose_is_said(labels, said):
    data = sample("binary")
    data["y"] = np.array(labels)[1 * (data.index % 4 == 0)]
    assert ("positive" in kinds_of_notes(summary(data))) == said
    assert "positive" not in kinds_of_notes(summary(data, positive=labels[1]))


@pytest.mark.parametrize(
    "options", [{"formula": "y ~ ."}, {"terms": "plain"}, {"terms": "plain", "cluster": "site"}], ids=str
)
def test_to_predict_a_model_that_overfits_gets_a_penalty(options):
    data = with_noise(sample("linear", 3100), 30).assign(site=np.arange(3100) // 2)
    old, new = data[:100], data[100:]
    model, bare = (fit(old, goal="predict", **options, **more) for more in ({}, {"l2": 0}))
    assert (bare.to_dict()["verdict"], bare.to_dict()["l2"]) == ("overfit", 0)
    assert model.to_dict()["l2"] > 0 and "underdetermined" in kinds_of_notes(model.to_dict())
    assert model.evaluate(new)["rmse"] < bare.evaluate(new)["rmse"]


def test_to_predict_a_sound_model_is_neither_penalised_nor_validated_unasked():
    model = fit(sample("linear", 1000), goal="predict", terms="plain")
    assert model.stages.so_far.facts.validation is None
    assert (model.to_dict()["verdict"], model.to_dict()["l2"]) == ("sound", 0)
