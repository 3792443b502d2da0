"""How the same numbers are ordered, stored, scaled or shared among threads never changes the answer."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from engine.reference import KINDS, LARGE, SMALL, Oracle, fit, make, ridge_of, theta_of
from numpy.testing import assert_array_equal
from scipy import sparse

from surefit.core import block

pytestmark = [pytest.mark.parametrize("rows", [SMALL, LARGE]), pytest.mark.parametrize("kind", KINDS)]


@cache
def problem(kind, rows, l2=None):
    """Small whole numbers, which every storage holds exactly."""
    X, y = make(kind, rows)
    X = np.round(X * 8).clip(-127, 127)
    return X, y, Oracle(kind, X, y, ridge=ridge_of(X, l2 or 0))


def check(oracle, found, theta=None, small=1e-8):
    assert found.converged_ and not found.model_.notes
    assert oracle.distance(theta_of(found) if theta is None else theta) < (1e-3 if len(oracle.y) == LARGE else small)


def test_row_order(kind, rows):
    X, y, oracle = problem(kind, rows)
    for order in (np.argsort(y), np.argsort(-X[:, 0]), np.random.default_rng(0).permutation(rows)):
        check(oracle, fit(kind, X[order], y[order]))


def test_block_size(kind, rows, monkeypatch):
    X, y, oracle = problem(kind, rows)
    monkeypatch.setattr(block, "TUNED_CELLS", 0)
    monkeypatch.setattr(block, "_FEWEST_BLOCK_ROWS", 1)
    counts = set()
    for cells in (X.size // 37, X.size // 3, 10**9):
        monkeypatch.setattr(block, "BLOCK_CELLS", (cells, cells))
        counts.add(block.Shape(*X.shape).blocks)
        check(oracle, fit(kind, X, y, inference=rows == SMALL), small=1e-6)
    assert len(counts) == 3


def test_threads_change_no_bit(kind, rows):
    X, y, _ = problem(kind, rows)
    one, *others = (fit(kind, X, y, threads=threads) for threads in (1, 2, 7))
    for other in others:
        assert_array_equal(theta_of(other), theta_of(one))
        assert_array_equal(other.cost_history_, one.cost_history_)


@pytest.mark.parametrize("l2", [None, 50])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_units(kind, rows, l2, form):
    X, y, oracle = problem(kind, rows, l2)
    units = np.array([1e-9, 1e12, -3.7, 1e-4, 1e6, 1])
    found = fit(kind, form(X * units), y, l2=l2)
    check(oracle, found, theta_of(found) * np.append(1, units)[:, None])


@pytest.mark.parametrize("l2", [None, 50])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_offsets(kind, rows, l2, form):
    X, y, oracle = problem(kind, rows, l2)
    offsets = np.array([1.7e9, -1e6, 2000, 0, 1e12, 5])
    found = fit(kind, form(X + offsets), y, l2=l2)
    # The intercept is now a difference of huge numbers, so read it from the score at the old origin.
    theta = theta_of(found)
    theta[0] = (found.predict if kind == "linear" else found.decision_function)(offsets[None])
    check(oracle, found, theta)


def test_dense_storage(kind, rows):
    X, y, oracle = problem(kind, rows)
    mixed = {f"c{j}": X[:, j].astype(code) for j, code in enumerate(["f8", "f4", "i8", "i4", "i2", "i1"])}
    forms = [X.astype(code) for code in ("f4", "f2", "i8", "i1", ">f8")]
    forms += [np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], X[::-1].copy()[::-1]]
    expected = fit(kind, X, y)
    check(oracle, expected)
    for form in (*forms, pd.DataFrame(mixed), pl.DataFrame(mixed)):
        assert np.abs(theta_of(fit(kind, form, y)) - theta_of(expected)).max() < 1e-13


def test_sparse_storage(kind, rows):
    X, y, oracle = problem(kind, rows)
    plain = sparse.csr_array(X)
    halves = sparse.csr_array((np.repeat(plain.data / 2, 2), np.repeat(plain.indices, 2), 2 * plain.indptr), X.shape)
    for form in (plain, plain.astype("f4"), plain.astype("i2"), sparse.csc_matrix(X), halves):
        check(oracle, fit(kind, form, y))
