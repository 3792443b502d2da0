"""Arrays, sparse matrices and frames: read where they are, and never written to."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from engine.reference import KINDS, LARGE, SMALL, Oracle, fit, make, theta_of
from numpy.testing import assert_allclose
from scipy import sparse

import surefit


def unsorted(X):
    plain = sparse.csr_array(X[:, ::-1])
    return sparse.csr_array((plain.data, X.shape[1] - 1 - plain.indices, plain.indptr), X.shape)


def untidy(kind, library="pandas"):
    X, y = make(kind, columns=2)
    columns = {"a": np.where(np.arange(SMALL) % 9, X[:, 0], np.nan), "b": X[:, 1], "g": np.resize(list("uvwv"), SMALL)}
    return (pd.DataFrame(columns).astype({"g": "category"}) if library == "pandas" else pl.DataFrame(columns)), y


@pytest.mark.parametrize("rows", [SMALL, LARGE])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, unsorted, pd.DataFrame])
@pytest.mark.parametrize("kind", ["linear", "binary"])
def test_inputs_are_not_written_to(kind, form, rows):
    X, y = make(kind, rows)
    X[:, 0] += 1e6
    given = form(X), y, np.random.default_rng(0).uniform(1, 2, rows)

    def contents():
        stored = (given[0].data, given[0].indices) if form is unsorted else (np.asarray(given[0]),)
        return [each.tobytes() for each in (*stored, *given[1:])]

    before = contents()
    fit(kind, *given, **({} if kind == "linear" else {"class_weight": "balanced"})).predict(given[0])
    assert contents() == before


@pytest.mark.parametrize("kind", ["linear", "binary"])
@pytest.mark.parametrize("case", ["C", "F", "float32", "pandas", "polars", "a zero weight"])
@pytest.mark.usefixtures("kernels")
def test_no_full_copy_of_x(kind, case):
    X, y = make(kind, 120_000, 30)
    forms = {"F": np.asfortranarray, "float32": np.float32, "pandas": pd.DataFrame, "polars": pl.DataFrame}
    data = forms.get(case, np.asarray)(X)
    weights = np.arange(len(y), dtype=float) / len(y) if case == "a zero weight" else None
    fit(kind, data, y, weights).predict(data)  # compiling takes memory too
    tracemalloc.start()
    try:
        fit(kind, data, y, weights, threads=2).predict(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes / 2


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_has_its_gaps_filled_and_its_categories_coded(kind, library):
    frame, y = untidy(kind, library)
    a, b, g = (np.asarray(frame[name]) for name in "abg")
    found = fit(kind, frame, y)
    assert list(found.term_names_) == ["a", "a[missing]", "b", "g[u]", "g[v]", "g[w]"]
    assert list(found.feature_names_in_) == ["a", "b", "g"] and not found.coef_[..., 3].any()
    coded = np.column_stack([np.where(np.isnan(a), np.nanmean(a), a), np.isnan(a), b, g == "v", g == "w"])
    assert Oracle(kind, coded, y).distance(np.delete(theta_of(found), 4, axis=0)) < 1e-8
    assert_allclose(found.predict(frame[:1]), found.predict(frame)[:1], rtol=1e-12)


def test_an_array_may_not_have_gaps():
    X, y = make("linear")
    found = fit("linear", X, y)
    X[3, 2] = np.nan
    for form in (X, sparse.csr_array(X)):
        with pytest.raises(surefit.SurefitError, match="NaN"):
            fit("linear", form, y)
        with pytest.raises(surefit.SurefitError, match="NaN"):
            found.predict(form)


@pytest.mark.parametrize("source", ["array", "sparse", "frame"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_saved_model_and_the_pickle_predict_as_the_estimator(kind, source, tmp_path):
    X, y = make(kind)
    X[:, 0] += 1e6
    table = pd.DataFrame(X).add_prefix("x")
    data = sparse.csr_array(X) if source == "sparse" else X
    if source == "frame":
        data = table = untidy(kind)[0]
    found = fit(kind, data, y, inference=True)
    found.model_.save(tmp_path / "model.json")
    loaded = surefit.load(tmp_path / "model.json")
    assert loaded.to_dict() == found.model_.to_dict()
    predicted = loaded.predict(table)
    assert_allclose(predicted["prediction"], pickle.loads(pickle.dumps(found)).predict(data), atol=1e-8)
    if kind != "linear":
        assert_allclose(predicted.filter(like="p_"), found.predict_proba(data), atol=1e-8)
