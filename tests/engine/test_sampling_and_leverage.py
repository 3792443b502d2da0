"""The kernels that draw a sample and that give the leverages, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from surefit.arrays import frozen
from surefit.core.block import Block
from surefit.core.matrix import Units
from surefit.core.storage import KINDS, Dense, Sparse
from surefit.core.tuned import TunedMatrix, gather
from surefit.response import Response


@pytest.mark.parametrize("extra", [None, "csr", "codes"])
@pytest.mark.parametrize(("rows", "width"), [(2, 1), (33, 3), (34, 4), (300, 23), (129, 0), (70, 210)])
def test_quadratic_forms(rows, width, extra):
    rng = np.random.default_rng(rows)
    parts = {
        None: None,
        "csr": Sparse.of_csr(sparse.random(rows, 19, 0.3, "csr", random_state=1)),
        "codes": Sparse.of_codes((rng.integers(5, size=(rows, 2)) + np.array([5, 0])).astype(np.int32), 10),
    }
    X, units = rng.normal(3, 2, (rows, width)), Units(rng.normal(3, 1, width), 2.0 ** rng.integers(-2, 2, width))
    block = Block(Dense.of_array(X), parts[extra], Response(frozen(np.zeros(rows)))).between(1, rows)
    beside = [parts[extra].csr().toarray()] if extra else []
    design = np.column_stack([np.ones(rows), (X - units.shift) * units.factor, *beside])[1:]
    roots = rng.normal(size=(2, design.shape[1], design.shape[1]))
    for got, root in zip(TunedMatrix(block, units).quadratic(root @ root.T for root in roots), roots, strict=True):
        assert_allclose(got, ((design @ root) ** 2).sum(axis=1), rtol=1e-11)


def test_gather_reads_every_storage():
    values = np.random.default_rng(0).integers(0, 100, (50, len(KINDS)))
    rows = np.array([39, 0, 7, 7, 20])
    forms = [Dense.of_array(values.astype(kind, order=order)) for kind in KINDS for order in "CF"]
    forms.append(Dense.of_array(values[::-1].astype(float)[::-1]))
    forms.append(Dense.of_columns([column.astype(kind) for column, kind in zip(values.T, KINDS, strict=True)], 50))
    for form in forms:
        assert_array_equal(gather(form.between(10, 50), rows), values[10:][rows])


def population(weighted, rows=60_000):
    """A block whose one column is the row's number, its rows' distances, and their chances."""
    rng = np.random.default_rng(0)
    target, distances = (rng.random(rows) < 0.1).astype(np.uint8), rng.exponential(size=rows).astype(np.float32)
    distances[[3, 4]] = np.inf, np.nan
    weights = frozen(rng.uniform(0.5, 2, rows)) if weighted else None
    block = Block(Dense.of_array(np.arange(float(rows))[:, None]), None, Response(frozen(target), weights))
    rates = np.array([0.02, 0.2])
    chances = rates[target] * (1 + np.nan_to_num(distances, nan=500, posinf=500).astype(float))
    return block, distances, rates, np.minimum(chances * (weights if weighted else 1), 1)


def plainly(block):
    return TunedMatrix(block, Units(np.zeros(block.dense.width), np.ones(block.dense.width)))


@pytest.mark.parametrize("weighted", [False, True])
def test_a_sample_stands_for_all_rows(weighted):
    block, distances, rates, chances = population(weighted)
    sample = plainly(block).draw(distances, rates, 500.0)
    rows = sample.dense.read()[:, 0].astype(int)
    weights = block.response.weights if weighted else np.ones(block.rows)
    assert_array_equal(sample.response.target, block.response.target[rows])
    assert_allclose(sample.response.weights, (weights / chances)[rows], rtol=1e-6)
    assert set(np.flatnonzero(chances == 1)) <= set(rows)
    everyone = np.arange(block.rows)
    for group in (everyone % 2, everyone % 7, everyone * 5 // block.rows, block.response.target):
        assert_allclose(np.bincount(group[rows], sample.response.weights), np.bincount(group, weights), rtol=0.12)


def test_a_sample_does_not_depend_on_the_blocks():
    block, distances, rates, _ = population(True)
    spans = [(0, 1), (1, 777), (777, block.rows)]
    joined = Block.join([plainly(block.between(a, b)).draw(distances[a:b], rates, 500.0) for a, b in spans])
    whole = plainly(block).draw(distances, rates, 500.0)
    assert_array_equal(joined.dense.read(), whole.dense.read())
    assert_array_equal(joined.response.weights, whole.response.weights)
