"""Nothing that a fit writes holds a level that names a person, or one that only left-out rows have."""

import numpy as np
import pandas as pd
import pytest
from inference.reference import by_term, fit, kinds_of_notes, summary

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


def bills(rows=200, regulars=0):
    """Addresses that are about 85% distinct, one of them in two spellings, and some people who come often."""
    random = np.random.default_rng(0)
    person = np.arange(rows) % int(0.85 * rows)
    email = np.array([f"p{k}@clinic.example" for k in person], object)
    email[-1] = email[-1].upper()
    email[: 8 * regulars] = np.repeat([f"firm {k}" for k in range(regulars)], 8)
    age = random.integers(20, 80, rows)
    return pd.DataFrame({"email": email, "age": age, "y": 9 * age + random.normal(0, 30, rows)})


def all_that_is_written(model, data, folder):
    model.save(folder / "model.json")
    model.report(data, folder / "report.html")
    files = [(folder / name).read_text("utf-8") for name in ("model.json", "report.html")]
    return "".join([*files, model.to_sql(), model.to_onnx().decode("latin-1"), model.summary(True)]).lower()


@pytest.mark.parametrize(("rows", "regulars"), [(40, 0), (200, 0), (200, 3)])
def test_addresses_are_stored_nowhere(rows, regulars, tmp_path):
    data = bills(rows, regulars)
    model = fit(data, test=data.assign(email="new@clinic.example"))
    assert "@clinic" not in all_that_is_written(model, data, tmp_path)
    assert ("rare_levels" if regulars else "identifier") in kinds_of_notes(model.to_dict())


def test_rare_levels_are_fitted_and_predicted_as_one():
    data = bills(regulars=3)
    pooled = data.assign(email=data.email.where(data.email.str.startswith("firm"), "other"))
    model = fit(data)
    assert by_term(model.to_dict()) == pytest.approx(by_term(summary(pooled)))
    pd.testing.assert_frame_equal(model.predict(data, 0.9, strict=True), fit(pooled).predict(pooled, 0.9))


def test_a_level_called_other_takes_the_rare_ones():
    data = bills(regulars=3).replace({"firm 1": "Other"})
    assert [term for term in by_term(summary(data)) if "email" in term] == ["email[firm 0]", "email[firm 2]"]


def test_the_gaps_of_a_column_that_only_identifies_cost_no_rows():
    data = bills()
    assert summary(data.assign(email=data.email.where(data.index % 5 > 0)))["rows"]["used"] == 200


@pytest.mark.parametrize(
    "options", [{"features": ["email", "age"]}, {"formula": "y ~ . + email"}, {"categorical": "email"}], ids=str
)
def test_a_column_that_was_named_keeps_its_levels(options):
    assert "email[p7@clinic.example]" in by_term(summary(bills(), folds=2, **options))


def test_an_estimator_pools_the_same_levels():
    data = bills(regulars=3)
    assert len(surefit.LinearRegression(l2=1.0).fit(data[["email", "age"]], data.y).coef_) == 5


@pytest.mark.parametrize("lacking", ["y", "x", "w"])
def test_levels_and_classes_of_left_out_rows_are_stored_nowhere(lacking, tmp_path):
    random = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "g": random.choice(["north", "south"], 80),
            "x": random.normal(size=80),
            "w": 1,
            "y": random.choice(["no", "yes"], 80),
        }
    )
    data.loc[:1, ["g", "y"]] = [["withheld", "withheld too"], ["WITHHELD", "withheld too"]]
    data.loc[:1, lacking] = 0 if lacking == "w" else None
    assert "withheld" not in all_that_is_written(fit(data, counts="w"), data, tmp_path)


def test_an_estimator_stores_no_level_of_a_row_with_no_weight(tmp_path):
    data = pd.DataFrame({"g": ["withheld", *["north", "south"] * 10], "y": np.arange(21.0)})
    surefit.LinearRegression().fit(data[["g"]], data.y, data.index > 0).model_.save(tmp_path / "model.json")
    assert "withheld" not in (tmp_path / "model.json").read_text()
