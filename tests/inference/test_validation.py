"""Leave-one-out against real refits; folds; rare classes; verdicts."""

import numpy as np
import pandas as pd
import pytest
from inference.reference import (
    CLASSES,
    KINDS,
    codes,
    design,
    fit,
    kinds_of_notes,
    loss_of,
    losses,
    refitted_scores,
    sample,
    summary,
    table,
    with_noise,
)
from scipy.special import expit

import surefit


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("l2", [0.0, 4.0])
@pytest.mark.parametrize("kind", KINDS)
def test_leave_one_out_stands_for_real_refits(kind, l2, weighted):
    data, weights = sample(kind, 120), np.random.default_rng(1).uniform(0.3, 3, 120) if weighted else np.ones(120)
    options = {"weights": "w"} if weighted else {"exclude": "w"}
    result = summary(data.assign(w=weights), kind=kind, l2=l2, scale="none", **options)
    X, y = design(data, "pqr" if l2 else "qr"), codes(data)
    scores = refitted_scores(kind, X, y, l2 * (np.arange(X.shape[1]) > 0), weights / weights.mean())
    refitted = np.average(losses(kind, scores, y), weights=weights)
    optimism = refitted - loss_of(result["training"])
    assert result["validation"]["method"] == "leave-one-out"
    assert loss_of(result["validation"]) == pytest.approx(refitted, abs=optimism * (1e-8 if kind == "linear" else 0.06))


@pytest.mark.parametrize("kind", ["linear", "binary"])
def test_leave_one_out_from_the_compiled_kernels(kind):
    data = with_noise(sample(kind, 26_000), 18)
    model, X, y = fit(data), np.column_stack([design(data), data.filter(like="z")]), codes(data)
    scores = X @ [row["estimate"] for row in model.to_dict()["coefficients"]]
    p, curvature = (scores, 1.0) if kind == "linear" else (expit(scores), expit(scores) * expit(-scores))
    spread = np.einsum("ij,ji->i", X, np.linalg.solve(X.T * curvature @ X, X.T))
    expected = losses(kind, (scores + spread * (p - y) / (1 - curvature * spread))[:, None], y).mean()
    assert loss_of(model.to_dict()["validation"]) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_as_many_folds_as_rows_are_real_refits(kind):
    data = sample(kind, 30).drop(columns="g")
    X, y = np.column_stack([np.ones(30), data.a, data.b]), codes(data)
    refitted = losses(kind, refitted_scores(kind, X, y, [0, 2, 2]), y).mean()
    validation = summary(data, kind=kind, l2=2.0, scale="none", folds=30)["validation"]
    assert loss_of(validation) == pytest.approx(refitted, rel=1e-5)


def test_too_many_terms_for_a_hessian_get_folds_and_no_errors():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(3, 6100)), random.normal(size=3)
    centred = X - X.mean(axis=0)
    remainder = np.linalg.inv(centred @ centred.T + 1000 * np.eye(3)) @ (np.eye(3) - 1 / 3)
    result = surefit.LinearRegression(l2=1000.0, scale="none", inference=True).fit(X, y).model_.to_dict()
    assert loss_of(result["validation"]) == pytest.approx(np.mean((remainder @ y / np.diag(remainder)) ** 2), rel=1e-4)
    assert all(row["std_error"] is None for row in result["coefficients"])


def test_a_fold_holds_out_whole_clusters():
    data = sample("linear").assign(site=np.arange(200) % 5)
    X, y, errors = design(data), codes(data), []
    for held in (data.site == site for site in range(5)):
        errors += list(X[held] @ np.linalg.lstsq(X[~held], y[~held])[0] - y[held])
    validation = summary(data, cluster="site")["validation"]
    assert (validation["method"], loss_of(validation)) == ("grouped 5-fold", pytest.approx(np.mean(np.square(errors))))


def test_folds_are_stratified_and_seeded():
    data = pd.DataFrame({"y": np.random.default_rng(0).permutation(100) < 20})
    result = summary(data, folds=5)
    assert result["validation"]["log_loss"] == pytest.approx(result["training"]["log_loss"])
    assert summary(sample("binary"), folds=5) == summary(sample("binary"), folds=5)
    with pytest.raises(surefit.SurefitError, match="folds"):
        summary(data, folds=101)


def test_a_row_with_a_coefficient_to_itself_is_not_scored_by_its_own_fit():
    data = sample("linear", 100)
    data.loc[0, ["g", "y"]] = "only", 100.0
    result = summary(data)
    assert result["training"]["rmse"] < 1.2
    assert result["validation"]["rmse"] == pytest.approx(10, rel=0.05)


@pytest.mark.parametrize("options", [{"select": "forward"}, {"select": "backward"}, {"l1": "auto"}], ids=str)
@pytest.mark.parametrize("kind", ["linear", "binary"])
def test_selection_on_pure_noise_does_not_look_good(kind, options):
    ratios = []
    for seed in range(2):
        random = np.random.default_rng(seed)
        y = random.normal(size=100) if kind == "linear" else random.integers(2, size=100)
        validation = summary(table(random.normal(size=(100, 12)), y), folds=3, **options)["validation"]
        ratios.append(loss_of(validation) / loss_of(validation["baseline"]))
    assert np.mean(ratios) > 1


def test_a_model_that_knows_nothing_ranks_as_chance_does():
    areas = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        validation = summary(table(random.normal(size=(60, 5)), random.integers(2, size=60)), l2="auto")["validation"]
        areas += [0.5 if validation["auc"] is None else validation["auc"]]
    assert min(areas) > 0.2
    assert np.mean(areas) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("features", [["g"], ["g", "h"]], ids=str)
@pytest.mark.parametrize("kind", ["binary", "multinomial"])
def test_the_out_of_sample_auc_of_tied_rows(kind, features):
    # The cells differ clearly in every class's share. Leaving a row out would swap two that did not.
    random = np.random.default_rng(0)
    g, h = random.integers(3, size=3000), random.integers(2, size=3000)
    share = 0.1 + 0.25 * g + 0.12 * h
    y = np.where(random.random(3000) < share, 0, 1 + (kind == "multinomial") * random.integers(2, size=3000))
    data = pd.DataFrame({"g": np.array(list("pqr"))[g], "h": h == 1, "y": CLASSES[y]})
    result = summary(data, features=features)
    assert result["validation"]["auc"] == pytest.approx(result["training"]["auc"], abs=0.02)


def test_class_weights_do_not_keep_a_row_in_its_own_fit():
    areas, y = [], np.arange(200) < 16
    for seed in range(6):
        X = np.random.default_rng(seed).normal(size=(200, 12))
        model = surefit.LogisticRegression(class_weight="balanced", l2=1.0, inference=True).fit(X, y).model_
        areas.append(model.to_dict()["validation"]["auc"])
    assert np.mean(areas) < 0.58


@pytest.mark.parametrize("kind", KINDS)
def test_the_test_option_is_evaluate(kind):
    model = fit(sample(kind), kind=kind, test=sample(kind, seed=1))
    evaluated = model.evaluate(sample(kind, seed=1))
    assert evaluated.pop("validation")["std_errors"] == model.to_dict()["validation"]["std_errors"]
    assert model.to_dict()["test"] == evaluated


def test_a_class_of_one_row_is_named_and_left_out():
    data = sample("multinomial")
    data.loc[0, "y"] = "lonely"
    result = summary(data)
    assert "lonely" in result["notes"][kinds_of_notes(result).index("rare_class")]["message"]
    assert sum(sum(row.values()) for row in result["validation"]["confusion"].values()) == 199
    assert result["validation"]["log_loss"] < 1.2


@pytest.mark.parametrize("kind", KINDS)
def test_ordinary_data_gets_no_verdict(kind):
    for seed in range(3):
        assert summary(sample(kind, 500, seed), kind=kind)["notes"] == []


def test_a_small_correct_model_is_not_called_overfit():
    verdicts = [summary(sample("linear", 40, seed))["verdict"] for seed in range(10)]
    assert verdicts.count("overfit") <= 2


def test_a_model_that_is_worse_than_no_features_is_not_told_to_add_terms():
    result = summary(sample("binary", 50, 1))
    assert result["validation"]["log_loss"] > 1.05 * result["validation"]["baseline"]["log_loss"]
    assert not any("--degree" in note["message"] for note in result["notes"])


@pytest.mark.parametrize("kind", KINDS)
def test_overfitting_is_named_with_its_cure(kind):
    """A penalty biases the effects, so it is advised only for prediction."""
    data = with_noise(sample(kind, 120), 45 if kind == "linear" else 22)
    results = summary(data, kind=kind), summary(data, kind=kind, goal="predict", l2=0)
    explaining, predicting = (each["notes"][kinds_of_notes(each).index("overfit")]["message"] for each in results)
    assert "--goal predict" in explaining and "--l2" not in explaining
    assert "--l2 auto" in predicting


@pytest.mark.parametrize("kind", ["linear", "binary"])
def test_underfitting_is_named_with_its_cure(kind):
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 1))
    y = x[:, 0] + 2 * x[:, 0] ** 2 + random.normal(size=300)
    (note,) = summary(table(x, y if kind == "linear" else y > 1.5))["notes"]
    assert (note["kind"], "--degree 2" in note["message"]) == ("underfit", True)


@pytest.mark.parametrize("options", [{}, {"l2": 1.0}, {"degree": 2}])
def test_found_terms_are_advised_only_where_the_options_allow_them(options):
    x = np.linspace(-2, 2, 300)[:, None]
    y = np.sin(2 * x[:, 0]) + np.random.default_rng(0).normal(0, 0.1, 300)
    (message,) = (note["message"] for note in summary(table(x, y), **options)["notes"] if note["kind"] == "underfit")
    assert ("--terms auto" in message) == (not options)


@pytest.mark.parametrize("leak", ["number", "category", "is missing"])
@pytest.mark.parametrize("kind", ["binary", "multinomial"])
def test_a_feature_that_gives_the_class_away_is_named(kind, leak):
    data = sample(kind)
    jitter = np.random.default_rng(0).normal(size=200)
    values = {
        "number": codes(data) + 0.01 * jitter,
        "category": np.array(["sent", "kept", "lost"])[codes(data)],
        "is missing": np.choose(codes(data), [np.nan, jitter, jitter + 20]),
    }
    notes = summary(data.assign(after=values[leak]))["notes"]
    assert [note["columns"] for note in notes if note["kind"] == "leakage"] == [["after"]]


@pytest.mark.parametrize("function", [np.negative, np.exp], ids=["multiple", "exponential"])
def test_a_feature_that_gives_the_number_away_is_named(function):
    data = sample("linear")
    notes = summary(data.assign(after=function(data.y / 5)))["notes"]
    assert [note["columns"] for note in notes if note["kind"] == "leakage"] == [["after"]]


def test_features_that_give_the_number_away_keep_their_own_names():
    data = sample("linear")
    notes = summary(data.assign(**{"profit and loss": -data.y, "after": 2 * data.y}))["notes"]
    assert any("By itself, profit and loss or after all but gives y away" in note["message"] for note in notes)


@pytest.mark.parametrize("seed", range(3))
def test_a_class_that_is_all_but_impossible_does_not_spoil_the_out_of_sample_loss(seed):
    # The grade varies only within one class, where a wide margin leaves its effect on the others undetermined.
    random = np.random.default_rng(seed)
    wind = random.uniform(10, 150, 3000)
    felt = wind + 4 * random.logistic(size=3000)
    kind = np.where(wind > 64, "gale", np.array(["calm", "breeze", "storm"])[np.digitize(felt, [20, 40])])
    kind[(wind > 64) & (wind < 80) & (random.random(3000) < 0.2)] = "storm"
    grade = np.where(wind > 64, np.digitize(wind, [80, 95, 115, 135]) + 1.0, np.nan)
    with pytest.warns(surefit.FitWarning):
        result = surefit.fit({"wind": wind, "grade": grade, "kind": kind}, "kind", missing="fill").to_dict()
    assert result["validation"]["log_loss"] < 1.2 * result["training"]["log_loss"]
    assert [note["columns"] for note in result["notes"] if note["kind"] == "separation"] == [["grade"]]


def test_an_estimate_that_says_nothing_is_named():
    data = sample("binary")
    result = summary(data.assign(twin=data.a + 1e-6 * np.random.default_rng(1).normal(size=200)))
    assert [note["columns"] for note in result["notes"] if note["kind"] == "undetermined"] == [["a", "twin"]]
