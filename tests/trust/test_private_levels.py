"""What could name a person stays out of the model, its notes and its report, and a model file is never overwritten."""

import pickle
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.FitWarning")


def people(names):
    x, y = np.random.default_rng(0).normal(size=(2, len(names)))
    return pl.DataFrame({"who": names, "x": x, "y": y})


ADDRESSES = [f"secret{at % 8}@corp.example" for at in range(200)]
UUIDS = [str(uuid.UUID(int=0xFACADE << 96 | at % 8)) for at in range(200)]
SOME_RARE = [*(f"Client {at % 60} Ltd" for at in range(300)), *(f"Secret {letter}" for letter in "abc")]
SOME_ADDRESSES = [f"login {at % 30}" if at < 180 else f"secret{at % 3}@corp.example" for at in range(210)]
PLAIN_UUIDS = [each.replace("-", "") for each in UUIDS]
HIDDEN = pytest.mark.parametrize(
    ("names", "secret"),
    [
        (ADDRESSES, "secret"),
        (UUIDS, "facade"),
        (PLAIN_UUIDS, "facade"),
        (SOME_ADDRESSES, "secret"),
        (SOME_RARE, "Secret"),
    ],
)


@HIDDEN
def test_addresses_and_rare_levels_are_stored_only_if_named(names, secret, tmp_path):
    (model := surefit.fit(people(names), "y")).save(tmp_path / "model.json")
    assert secret not in (tmp_path / "model.json").read_text() + model.to_sql()
    assert {note.kind for note in model.notes} & {"identifier", "rare_levels"}
    assert secret in str(surefit.fit(people(names), "y ~ x + who").to_dict())


@HIDDEN
@pytest.mark.parametrize("dtype", [object, "category"])
def test_an_estimator_stores_none_either(names, secret, dtype):
    X = pd.DataFrame(people(names).to_dict(as_series=False)).astype({"who": dtype})
    fitted = surefit.LinearRegression().fit(X, X.pop("y"))
    assert secret.encode() not in pickle.dumps(fitted)
    assert np.ptp(fitted.predict(X.tail(3).assign(x=0.0))) == 0


@pytest.mark.parametrize(
    ("formula", "options"),
    [("ill ~ x | who", {}), ("y ~ x | who", {"goal": "predict"}), ("y ~ x | who:half", {})],
)
def test_no_note_or_report_names_an_absorbed_level(formula, options, tmp_path):
    at = np.arange(480)
    data = people([f"secret{each}" for each in at // 40]).with_columns(half=at % 2, spread=1 + 4 * (at < 40))
    data = data.with_columns(y=pl.col("y") * pl.col("spread"), ill=(pl.col("y") > 0) & (at >= 40))
    later = data.with_columns(who=np.select([at % 3 == 0, at % 3 == 1], ["secret3", "secret99"], data["who"]))
    model = surefit.fit(data, formula, test=later, **options)
    for rows in (data, later):
        model.report(rows, tmp_path / "report.html")
        assert "secret" not in (tmp_path / "report.html").read_text("utf-8")
    assert "secret" not in model.summary(all_terms=True) + str(model.to_dict())


def test_a_column_that_the_model_does_not_use_gets_no_note():
    model = surefit.fit(people(ADDRESSES), "y ~ x")
    assert not model.notes and model.predict(people(ADDRESSES)).columns[0] == "who"


def test_a_report_does_not_replace_the_models_own_file(tmp_path):
    data, path = people(ADDRESSES), tmp_path / "model.json"
    (model := surefit.fit(data, "y")).save(path)
    saved = path.read_bytes()
    for each in (model, surefit.load(path)):
        with pytest.raises(surefit.SurefitError, match="overwritten"):
            each.report(data, path)
    surefit.load(path).save(path)
    assert path.read_bytes() == saved
