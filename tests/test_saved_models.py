"""Model files of every format version open whole, and predict what they did when they were saved.

models/write.py wrote the files, and those of a released version are never written again. Each has its summary, and its
predictions for new.csv, beside it.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from frames_alike import assert_frames_close
from scipy import stats

import surefit
from surefit.model.file import VERSION

FOLDER = Path(__file__).parent / "models"
MODELS = sorted(FOLDER.glob("version-*/*.model.json"))


def holds(found, saved):
    """A later release may add keys, and nothing else."""
    if isinstance(saved, dict):
        return all(key in found and holds(found[key], value) for key, value in saved.items())
    if isinstance(saved, list):
        return len(found) == len(saved) and all(map(holds, found, saved))
    return found == (pytest.approx(saved, rel=1e-12) if isinstance(saved, float) else saved)


def test_every_version_has_examples():
    assert {path.parent.name for path in MODELS} == {f"version-{number}" for number in range(1, VERSION + 1)}


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_saved_model_is_whole(path):
    model, name = surefit.load(path), path.name.removesuffix(".model.json")
    assert holds(model.to_dict(), json.loads(path.with_name(f"{name}.result.json").read_text()))
    assert model.to_dict()["target"] in model.summary(all_terms=True)
    predictions = model.predict(FOLDER / "new.csv", interval=0.9)
    saved = pl.read_csv(path.with_name(f"{name}.predictions.csv"), schema=predictions.schema)
    assert_frames_close(predictions, saved.with_columns(pl.col("flags").fill_null("")), 1e-9)
    if (covariance := path.with_name(f"{name}.covariance.csv")).exists():
        assert_frames_close(model.covariance, pl.read_csv(covariance, schema=model.covariance.schema), 1e-10)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_saved_p_value_follows_from_its_statistic_and_degrees_of_freedom(path, tmp_path):
    surefit.load(path).save(tmp_path / "again.json")
    for row in surefit.load(tmp_path / "again.json").to_dict()["coefficients"]:
        implied = row["statistic"] and 2 * stats.t.sf(abs(row["statistic"]), row["df"] or np.inf)
        assert implied == (row["p_value"] and pytest.approx(row["p_value"], rel=1e-6))


@pytest.mark.parametrize("path", sorted(FOLDER.glob("version-*/*.pickle")), ids=lambda path: path.parent.name)
def test_a_pickle_predicts_what_it_did(path):
    for fitted, rows, saved in pickle.loads(path.read_bytes()):
        found = fitted.predict(rows)
        found = found["prediction"].to_list() if isinstance(found, pl.DataFrame) else found.tolist()
        assert found == (saved if isinstance(saved[0], str) else pytest.approx(saved, rel=1e-12))
