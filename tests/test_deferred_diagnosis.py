"""Diagnosis waits until it is asked for, and is the same whenever that is."""

import copy
import gc
import pickle
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import surefit
from surefit.core.sources.threads import thread_count
from surefit.diagnose import deferral

FORMULAS = ["y ~ x + z + g", "event ~ x * g + z", "y ~ x + z | g"]


def columns(rows=200):
    random = np.random.default_rng(3)
    x, z, g = random.normal(size=rows), random.normal(size=rows), random.integers(0, 4, rows)
    y = x + z**2 + g + random.normal(size=rows)
    event = (random.random(rows) < 1 / (1 + np.exp(-x))).astype(float)
    return {"x": x, "z": z, "g": np.array(list("abcd"))[g], "w": random.uniform(1, 2, rows), "y": y, "event": event}


@pytest.fixture
def diagnoses(monkeypatch):
    """For each diagnosis that is made, its number of threads and a weak reference to a column of its rows."""
    made, diagnose = [], deferral.with_diagnosis

    def watched(inferred, result):
        made.append((thread_count(), weakref.ref(next(iter(inferred.task.features.responses)).target.base)))
        return diagnose(inferred, result)

    monkeypatch.setattr(deferral, "with_diagnosis", watched)
    return made


@pytest.mark.parametrize("formula", FORMULAS)
def test_coefficients_predictions_and_tests_need_no_diagnosis_and_are_not_changed_by_it(diagnoses, formula):
    frame = pl.DataFrame(columns())
    model = surefit.fit(frame, formula)

    def answers():
        frames = model.coefficients, model.predict(frame), model.covariance, model.effects(frame, "x")
        return [each.rows() for each in frames], repr(model.test("x = 0", "z = 0")), model.to_sql()

    before = answers()
    assert not diagnoses
    assert model.measures.validation.method
    assert answers() == before


ASKING = {
    "repr": lambda model, frame, path: repr(model),
    "to_dict": lambda model, frame, path: model.to_dict(),
    "notes": lambda model, frame, path: model.notes,
    "measures": lambda model, frame, path: model.measures,
    "save": lambda model, frame, path: model.save(path / "model.json"),
    "pickle": lambda model, frame, path: pickle.dumps(model),
    "copy": lambda model, frame, path: copy.copy(model),
    "compare": lambda model, frame, path: surefit.compare(model, model),
    "evaluate": lambda model, frame, path: model.evaluate(frame),
    "interval": lambda model, frame, path: model.predict(frame, 0.9),
}


@pytest.mark.parametrize("ask", ASKING)
def test_it_is_made_once_on_the_fits_threads_and_the_rows_are_then_let_go(diagnoses, tmp_path, ask):
    frame = pl.DataFrame(columns())
    model = surefit.fit(frame, FORMULAS[0], threads=7)
    ASKING[ask](model, frame, tmp_path)
    ((threads, rows),) = diagnoses
    model.to_dict()
    gc.collect()
    assert (len(diagnoses), threads, rows()) == (1, 7, None)


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("holder", [dict, pl.DataFrame, lambda arrays: pd.DataFrame(arrays, copy=False)])
def test_changing_the_frame_meanwhile_changes_nothing(monkeypatch, holder, formula):
    arrays = columns()
    model = surefit.fit(holder(arrays), formula, weights="w")
    for values in arrays.values():
        values[:] = values[0]
    monkeypatch.setattr(deferral, "_MOST_HELD_CELLS", 0)
    at_once = surefit.fit(holder(columns()), formula, weights="w")
    assert model.to_dict() == at_once.to_dict()
    assert model.predict(columns(), 0.9).equals(at_once.predict(columns(), 0.9))


@pytest.mark.parametrize("holder", [np.array, np.asfortranarray, sparse.csr_array, pd.DataFrame])
def test_changing_an_estimators_arguments_meanwhile_changes_nothing(diagnoses, holder):
    def arguments():
        found = columns()
        return holder(np.column_stack([found["x"], found["z"]])), found["y"], found["w"], found["event"]

    X, *vectors = arguments()
    estimator = surefit.LinearRegression(inference=True).fit(X, *vectors)
    assert estimator.predict(X, 0).shape == (200,) and not diagnoses
    (X.data if sparse.issparse(X) else getattr(X, "iloc", X))[:] = 0
    for values in vectors:
        values[:] = 1
    expected = surefit.LinearRegression(inference=True).fit(*arguments()).model_.to_dict()
    assert pickle.loads(pickle.dumps(estimator)).model_.to_dict() == estimator.model_.to_dict() == expected
    assert expected["validation"] and len(diagnoses) == 2


def test_threads_that_ask_together_share_one_diagnosis(diagnoses):
    model, together = surefit.fit(columns(), FORMULAS[1]), threading.Barrier(6)

    def ask(number):
        together.wait()
        if number % 2:
            model.test("x = 0")
        return model.to_dict()

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(ask, range(6)))
    assert len(diagnoses) == 1
    assert answers == [surefit.fit(columns(), FORMULAS[1]).to_dict()] * 6


def test_a_diagnosis_that_is_interrupted_is_made_again(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    model = surefit.fit(columns(), FORMULAS[0])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("surefit.diagnose.diagnosis.validate", interrupt)
        model.to_dict()
    assert model.to_dict() == surefit.fit(columns(), FORMULAS[0]).to_dict()


def test_rows_that_are_streamed_or_too_many_to_hold_are_diagnosed_at_once(diagnoses, monkeypatch, tmp_path):
    pl.DataFrame(columns()).write_parquet(tmp_path / "rows.parquet")
    with monkeypatch.context() as patch:
        patch.setenv("SUREFIT_STREAM_MB", "0.001")
        surefit.fit(tmp_path / "rows.parquet", FORMULAS[0])
    assert len(diagnoses) == 1
    monkeypatch.setattr(deferral, "_MOST_HELD_CELLS", 500)
    surefit.fit(columns(), FORMULAS[0])
    assert len(diagnoses) == 2


def test_options_that_validation_refuses_fail_in_the_fit():
    with pytest.raises(surefit.OptionError, match="more than the 200 rows"):
        surefit.fit(columns(), FORMULAS[0], folds=201)
    with pytest.raises(surefit.FitError, match="chosen out of sample"):
        surefit.fit(columns(), FORMULAS[1], threshold="f1", solver="gd", max_iter=1)


def test_a_fit_without_inference_loads_none_of_its_code():
    script = """
import sys
from surefit.fitting.goals import pursue
from surefit.fitting.setup.reading import TypedTable, split_options

options, reading = split_options({"target": "y", "inference": False})
pursue(TypedTable.read({"x": [1, 2, 3, 5], "y": [1.5, 2, 4, 4.5]}, options, reading).task, options, "explain")
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    packages = ("diagnose", "stats", "fitting.inference", "page", "report", "export", "api")
    found = [name for name in loaded if name.startswith(tuple(f"surefit.{each}" for each in packages))]
    assert not found


def test_a_fit_of_arrays_loads_no_reader_of_tables():
    script = """
import sys, numpy, surefit
surefit.LogisticRegression().fit(numpy.random.default_rng(0).normal(size=(200, 3)), numpy.arange(200) % 2)
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in loaded if name.startswith(("surefit.tables.", "polars", "numba"))] == [
        "surefit.tables.columns"
    ]


def test_a_plain_fit_with_its_summary_loads_none_of_the_slow_parts_of_scipy():
    script = """
import sys, surefit
str(surefit.fit({"x": list(range(40)), "y": [row * 7 % 11 for row in range(40)]}, "y"))
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"scipy.optimize", "scipy.interpolate", "scipy.stats", "numba"} & set(loaded)
