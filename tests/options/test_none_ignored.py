"""An option has its documented effect, or the user is told that it has none. `test_pairs` shows the other effects."""

import re

import numpy as np
import pandas as pd
import pytest
from inference.reference import assert_alike, by_term, column, design, fit, sample, summary
from numpy.testing import assert_allclose

import surefit

WRITERS = {"csv": pd.DataFrame.to_csv, "parquet": pd.DataFrame.to_parquet, "xlsx": pd.DataFrame.to_excel}


def saved(data, storage, folder, **how):
    if storage == "frame":
        return data
    WRITERS[storage](data, folder / f"rows.{storage}", index=False, **how)
    return folder / f"rows.{storage}"


def what_the_user_is_told(data, **options):
    try:
        return " ".join(note.message for note in fit(data, **options).notes)
    except surefit.SurefitError as refusal:
        return str(refusal)


@pytest.mark.parametrize("options", [{"max_iter": 20, "tol": 0}, {"max_iter": 20}, {"tol": 1e-3}], ids=str)
def test_limits_on_iterations_are_not_lost_on_the_normal_equation(options):
    data = sample("linear")
    told = re.search(r"max.iter|\btol\b", what_the_user_is_told(data, **options))
    assert told or summary(data, **options)["solver"]["name"] != "normal"


@pytest.mark.parametrize("solver", ["newton", "gd", "cg", "bfgs", "lbfgs"])
@pytest.mark.parametrize("kind", ["linear", "binary"])
def test_a_tolerance_of_zero_runs_every_step(kind, solver):
    assert summary(sample(kind), solver=solver, max_iter=25, tol=0)["solver"]["iterations"] == 25


@pytest.mark.filterwarnings("ignore::surefit.FitWarning")
@pytest.mark.parametrize("solver", ["newton", "gd", "cg", "bfgs", "lbfgs"])
def test_a_tolerance_stops_at_the_first_small_gain(solver):
    data = sample("binary")
    estimator = surefit.LogisticRegression(solver=solver, tol=1e-3)
    gains = -np.diff(estimator.fit(data[["a", "b"]], data.y).cost_history_)
    assert gains[-1] < 1e-3 <= gains[:-1].min()


@pytest.mark.parametrize("scale", ["std", "range", "none"])
def test_descent_takes_the_given_rate_in_the_given_units(scale):
    data = sample("linear")[["a", "b", "y"]]
    X, rate = design(data, levels=""), 1e-4
    centre = np.append(0, X[:, 1:].mean(axis=0) * (scale != "none"))
    spread = np.append(1, {"std": X.std(axis=0), "range": np.ptp(X, axis=0), "none": np.ones(3)}[scale][1:])
    scaled, theta = (X - centre) / spread, np.zeros(3)
    for _ in range(5):
        theta -= rate * scaled.T @ (scaled @ theta - data.y) / len(X)
    result = summary(data, solver="gd", learning_rate=rate, max_iter=5, tol=0, scale=scale)
    assert_allclose(X @ column(result, "estimate"), scaled @ theta)


@pytest.mark.parametrize(
    "options",
    [{"multiclass": "ovr"}, {"scale": "none"}, {"missing": "drop"}, {"categorical": "g"}, {"threads": 1}],
    ids=str,
)
def test_an_option_that_already_holds_changes_nothing(options):
    """These need no word: the result is the very one that was asked for."""
    data = sample("binary")
    assert_alike(summary(data, **options)["coefficients"], summary(data)["coefficients"])


def test_the_positive_class_turns_the_signs():
    data = sample("binary")
    assert_allclose(column(summary(data, positive="0"), "estimate"), -column(summary(data), "estimate"))


@pytest.mark.parametrize(
    ("options", "terms"),
    [
        ({"features": ["a"]}, ["a"]),
        ({"exclude": ["a", "g"]}, ["b"]),
        ({"features": ["b"], "categorical": ["b"]}, ["b[1]", "b[2]"]),
        ({"formula": "y ~ b", "categorical": ["b"]}, ["b[1]", "b[2]"]),
        ({"formula": "y ~ .", "exclude": ["a", "g"]}, ["b"]),
    ],
    ids=str,
)
def test_options_that_choose_columns(options, terms):
    assert list(by_term(summary(sample("linear").assign(b=np.arange(200) % 3), **options))) == ["intercept", *terms]


def test_the_model_is_the_one_asked_for():
    assert summary(sample("binary"), model="linear")["model"] == "linear"


def test_inference_can_be_left_out_but_a_test_table_still_counts():
    data, new = sample("binary"), sample("binary", seed=1)
    result = summary(data, inference=False, test=new)
    assert np.isnan(column(result, "std_error")).all()
    assert result["validation"] is None
    assert result["test"]["log_loss"] == pytest.approx(fit(data).evaluate(new)["log_loss"])


@pytest.mark.parametrize(
    ("kind", "options", "named"),
    [
        ("linear", {"multiclass": "ovr"}, "multiclass="),
        ("linear", {"positive": "1"}, "positive="),
        ("multinomial", {"positive": "k1"}, "positive="),
        ("binary", {"positive": "7"}, "positive="),
        ("binary", {"learning_rate": 0.1}, "learning_rate="),
        ("binary", {"l2": {"a^2": 1}}, "l2="),
        ("binary", {"l2": {"intercept": 1}}, "l2="),
        ("binary", {"folds": 500}, "folds="),
        ("binary", {"folds": 3, "inference": False}, "folds="),
        ("binary", {"errors": "hc3", "inference": False}, "errors="),
        ("binary", {"threshold": "f1", "inference": False}, "threshold"),
        ("binary", {"errors": "hc3", "cluster": "g"}, "cluster="),
        ("binary", {"weights": "b", "counts": "b"}, "weights= or counts="),
        ("binary", {"formula": "y ~ a", "degree": 2}, "degree="),
        ("binary", {"formula": "y ~ a", "exclude": ["a"]}, "exclude="),
        ("binary", {"features": ["a"], "categorical": ["b"]}, "categorical="),
    ],
    ids=str,
)
def test_an_option_that_cannot_apply_is_refused(kind, options, named):
    with pytest.raises(surefit.SurefitError, match=named):
        fit(sample(kind), **options)


@pytest.mark.parametrize("storage", ["frame", "csv", "parquet", "xlsx"])
def test_overrides_for_cells_apply_to_text_in_any_storage(storage, tmp_path):
    rows = np.arange(60)
    days = pd.to_datetime({"year": 2020, "month": 1 + rows % 7, "day": 1 + rows % 9})
    plain = pd.DataFrame({"day": days, "x": 1 + (101 + rows % 11) / 1000, "y": rows * 37 % 101})
    written = plain.assign(day=days.dt.strftime("%d/%m/%Y"), x=[f"{x:.3f}".replace(".", ",") for x in plain.x])
    result = summary(saved(written, storage, tmp_path), date_format="dmy", decimal=",")
    assert_alike(by_term(result), by_term(summary(plain)))


@pytest.mark.parametrize(
    ("name", "value", "storage"),
    [
        *(("sheet", "absent", storage) for storage in ("frame", "csv", "parquet", "xlsx")),
        *(("separator", ";", storage) for storage in ("frame", "csv", "parquet", "xlsx")),
        *(("header", False, storage) for storage in ("frame", "csv", "parquet", "xlsx")),
        *(("encoding", "cp1251", storage) for storage in ("frame", "parquet", "xlsx")),
    ],
)
def test_an_override_that_does_not_fit_the_storage_is_mentioned(name, value, storage, tmp_path):
    assert name in what_the_user_is_told(saved(sample("linear", 30), storage, tmp_path), **{name: value})
