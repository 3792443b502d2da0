"""What the program decides for the user, and the note that says so."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pytest

import surefit

X, Z, NOISE = np.random.default_rng(0).normal(size=(3, 60))
Y = 1 + 2 * X + NOISE


def line(*columns, y=Y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), *columns]), y)[0].tolist()


def with_cell(values, cell):
    return [cell, *map(repr, values[1:].tolist())]


def test_ordinary_data_gets_no_penalty_and_no_note(fit):
    result = fit({"x": X, "y": Y})
    assert list(result.estimates.values()) == pytest.approx(line(X))
    assert (result.json["l2"], result.json["notes"]) == (0, [])


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [("1", "0", "1"), ("yes", "no", "yes"), ("True", "False", "True"), ("7", "2", "7"), ("well", "ill", "ill")],
)
def test_two_values_are_classes_and_one_is_positive(fit, common, rare, positive):
    result = fit({"x": X, "y": np.where(Y > -0.5, common, rare)})
    assert (result.json["model"], result.json["positive"]) == ("logistic", positive)
    assert (result.estimates["x"] > 0) == (positive == common)


def test_a_few_whole_numbers_need_the_model_named(fit):
    columns = {"x": X, "y": np.arange(60) % 3}
    assert "--model" in fit(columns).refusal
    assert fit(columns, "--model linear").json["model"] == "linear"
    assert fit(columns, "--model logistic").json["classes"] == ["0", "1", "2"]
    assert fit({"x": X, "y": np.arange(60) % 13}).json["model"] == "linear"


def test_only_a_separated_term_loses_its_p_value(fit):
    columns = {"x": X, "rare": (Y > 3) * 1, "y": Y + 2 * Z > 1}
    columns["rare"] *= columns["y"]
    result = fit(columns)
    assert result.note("separation") == ["rare"]
    assert [row["term"] for row in result.json["coefficients"] if row["p_value"] is None] == ["rare"]
    with pytest.warns(surefit.FitWarning, match="rare"):
        surefit.fit("table.csv", target="y")
    assert "rare" in fit(columns, "--l2 0").refusal


def test_more_terms_than_rows_get_a_penalty(fit):
    columns = {f"x{place}": X[5 * place : 5 * place + 5] for place in range(9)} | {"y": Y[:5]}
    result = fit(columns)
    assert result.note("underdetermined") is not None
    assert result.estimates == pytest.approx(fit(columns, "--l2 auto").estimates)
    assert "more terms than rows" in fit(columns, "--goal explain").refusal


def test_a_redundant_term_is_zero_whatever_the_units(fit):
    result = fit({"x": X, "tiny": Z * 1e-12, "sum": 1e6 * (X + Z), "same": np.full(60, 4.0), "y": Y})
    assert sorted(result.note("collinear")) == ["same", "sum"]
    intercept, x, z = line(X, Z)
    assert result.estimates == pytest.approx({"intercept": intercept, "x": x, "tiny": z * 1e12, "sum": 0, "same": 0})
    assert [row["std_error"] for row in result.json["coefficients"]][-2:] == [None, None]


@pytest.mark.parametrize("last", ["0.5,", "Source: a survey", f"Total,{Y.sum()}"])
def test_a_row_that_is_no_observation_is_left_out_and_counted(run, fit, last):
    clean = fit({"x": X, "y": Y})
    Path("table.csv").write_text(Path("table.csv").read_text() + last + "\n")
    result = run("fit table.csv --target y --json")
    assert result.json["rows"] == {"read": 61, "used": 60}
    assert result.note("dropped_rows") is not None
    assert result.estimates == clean.estimates


@pytest.mark.parametrize("marker", ["", "NA", "n/a", "?", "-", "#DIV/0!"])
def test_a_missing_number_loses_its_row_or_gets_the_mean_and_an_indicator(fit, marker):
    result = fit({"x": with_cell(X, marker), "y": Y})
    assert result.note("dropped_rows") == ["x"]
    assert list(result.estimates.values()) == pytest.approx(line(X[1:], y=Y[1:]))
    result = fit({"x": with_cell(X, marker), "y": Y}, "--goal predict --terms plain")
    assert result.note("missing") == ["x"]
    expected = line([X[1:].mean(), *X[1:]], np.arange(60) == 0)
    assert result.estimates == pytest.approx(dict(zip(["intercept", "x", "x[missing]"], expected, strict=True)))


def test_a_missing_level_is_a_level_unless_its_rows_are_dropped(fit):
    columns = {"kind": ["new", "old", None] * 20, "y": Y}
    assert fit(columns, "--missing fill").estimates["kind[missing]"] == pytest.approx(Y[2::3].mean() - Y[::3].mean())
    assert fit(columns).json["rows"] == {"read": 60, "used": 40}


def test_identifiers_are_left_out(fit):
    result = fit({"customer_id": np.arange(60) * 3, "name": [f"Ann {n}x" for n in range(60)], "x": X, "y": Y})
    assert result.note("identifier") == ["customer_id", "name"]
    assert list(result.estimates) == ["intercept", "x"]


def test_spellings_merge_but_short_codes_do_not(fit):
    result = fit({"town": ["Nice", "Nice", "NICE ", "Lyon"] * 15, "gene": ["AA", "Aa", "aa"] * 20, "y": Y})
    assert result.note("spelling") == ["town"]
    assert list(result.estimates) == ["intercept", "town[Nice]", "gene[Aa]", "gene[aa]"]


def test_a_date_is_days_since_1970(fit):
    days = 19_000 + np.arange(60) * 5
    result = fit({"sold": [date(1970, 1, 1) + timedelta(int(day)) for day in days], "y": Y})
    assert result.note("date") == ["sold"]
    assert list(result.estimates.values()) == pytest.approx(line(days))


def test_the_iteration_limit_is_reported_and_divergence_refused(fit):
    stopped = fit({"x": X, "y": Y}, "--solver gd --learning-rate 0.01 --max-iter 3")
    assert stopped.json["solver"]["converged"] is False
    assert stopped.note("not_converged") is not None
    assert "learning" in fit({"x": X, "y": Y}, "--solver gd --learning-rate 30").refusal


def test_over_and_underfitting_name_the_option_that_helps(fit):
    def message(result, kind):
        return next(note["message"] for note in result.json["notes"] if note["kind"] == kind)

    noise = dict(zip(map("n{}".format, range(40)), np.random.default_rng(1).normal(size=(40, 60)), strict=True))
    assert "--goal predict" in message(fit({"x": X, **noise, "y": Y}), "overfit")
    assert "--degree" in message(fit({"x": X, "y": X**2 + NOISE / 10}), "underfit")


def test_the_names_of_terms(run, homes):
    result = run("fit homes.csv --json --formula", "log(price) ~ area + area^2 + log(area) + C(town) + age:area")
    assert {"intercept", "area", "area^2", "log(area)", "town[Nice]", "town[Paris]", "age*area"} == set(
        result.estimates
    )
    assert "town[Lyon]" in run("fit homes.csv --target price --features town --l2 1 --json").estimates
