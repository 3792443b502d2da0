"""Each kernel against the plain NumPy version."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from surefit.arrays import frozen
from surefit.core.block import Block
from surefit.core.matrix import Matrix, Units
from surefit.core.storage import Dense, Sparse
from surefit.core.tuned import TunedMatrix
from surefit.families.binary import Binary
from surefit.families.gamma import Gamma
from surefit.families.gaussian import Gaussian
from surefit.families.multinomial import Multinomial
from surefit.families.poisson import Poisson
from surefit.families.tweedie import Tweedie
from surefit.response import Response

FAMILIES = [Gaussian(), Binary(), Multinomial(4)]
SHAPES = [(1, 1), (31, 3), (32, 4), (33, 5), (300, 23), (129, 0), (70, 210)]


def both(rows, width, family=FAMILIES[0], extra=None, weighted=False):
    rng = np.random.default_rng(rows + width)
    target = rng.normal(size=rows)
    if not isinstance(family, Gaussian):
        target = rng.integers(family.classes, size=rows).astype(np.uint8)
    parts = {
        None: None,
        "csr": Sparse.of_csr(sparse.random(rows, 19, 0.3, "csr", random_state=1)),
        "codes": Sparse.of_codes((rng.integers(5, size=(rows, 2)) + np.array([0, 5])).astype(np.int32), 10),
    }
    weights = frozen(rng.uniform(0.1, 2, rows)) if weighted else None
    block = Block(Dense.of_array(rng.normal(3, 2, (rows, width))), parts[extra], Response(frozen(target), weights))
    block = block.between(rows // 40, rows)
    units = Units(rng.normal(3, 1, width), 2.0 ** rng.integers(-2, 2, width))
    plain = Matrix(block, units)
    return plain, TunedMatrix(block, units), rng.normal(size=(len(family.basis), plain.terms))


def close(got, expected):
    assert_allclose(got, expected, rtol=1e-12, atol=1e-13 * np.abs(expected).max())


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("extra", [None, "csr", "codes"])
def test_products_match_numpy(extra, weighted):
    for shape in SHAPES:
        plain, tuned, theta = both(*shape, extra=extra, weighted=weighted)
        weights, last = plain.block.response.weights, plain.block.response.target
        assert_array_equal(tuned.dense(), plain.dense())
        close(tuned.times(theta), plain.times(theta))
        close(tuned.gram(weights), plain.gram(weights))
        close(tuned.gram(weights, last), plain.gram(weights, last))
        (sums, distances), (expected, far) = (m.sums(np.full(shape[1], 0.7)) for m in (tuned, plain))
        for name, values in vars(expected).items():
            close(getattr(sums, name), values)
        assert_allclose(distances, far, rtol=1e-6)


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: type(family).__name__)
@pytest.mark.parametrize("extra", [None, "csr", "codes"])
def test_gradient_matches_numpy_at_mild_and_extreme_scores(family, extra):
    for shape in SHAPES:
        for size, weighted in [(0.1, False), (1, True), (300, False), (1e9, True)]:
            plain, tuned, theta = both(*shape, family, extra, weighted)
            loss, gradient = tuned.gradient(theta * size, family)
            expected_loss, expected = plain.gradient(theta * size, family)
            assert loss == pytest.approx(expected_loss, rel=1e-12, abs=1e-14)
            assert_allclose(gradient, expected, rtol=1e-10, atol=1e-12 * np.abs(expected).max() + 1e-250)


@pytest.mark.parametrize("family", [Poisson(), Tweedie(1.4), Gamma()], ids=repr)
def test_a_log_link_matches_numpy_and_never_overflows(family):
    for shape, extra, weighted in [((33, 5), None, False), ((300, 23), "csr", True), ((129, 0), "codes", False)]:
        plain, _, theta = both(*shape, extra=extra, weighted=weighted)
        normal = plain.response.target
        target = np.exp(9 * normal) if family == Gamma() else np.maximum(normal, 0) * 1e3
        block = replace(plain.block, response=Response(frozen(target), plain.response.weights, frozen(normal / 2)))
        plain, tuned = Matrix(block, plain.units), TunedMatrix(block, plain.units)
        for size in (0.01, 1):
            for got, expected in zip(
                tuned.gradient(theta * size, family), plain.gradient(theta * size, family), strict=True
            ):
                assert_allclose(got, expected, rtol=1e-10, atol=1e-12 * np.abs(expected).max())
        for size in (300, 1e9):
            loss, gradient = tuned.gradient(theta * size, family)
            assert 1e30 < loss < np.inf and np.isfinite(gradient).all()


def test_a_tiny_residual_keeps_its_digits():
    for score in np.linspace(-590, 590, 237):
        block = Block(Dense.of_array(np.empty((1, 0))), None, Response.unknown(1))
        _, gradient = TunedMatrix(block, Units(np.empty(0), np.empty(0))).gradient(np.array([[score]]), Binary())
        assert gradient[0, 0] == pytest.approx(1 / (1 + np.exp(-score)), rel=1e-15, abs=0)


def test_the_loss_of_many_tiles():
    for family in FAMILIES[1:]:
        plain, tuned, theta = both(9001, 4, family)
        assert tuned.gradient(theta, family)[0] == pytest.approx(plain.gradient(theta, family)[0], rel=1e-13)


def test_other_programs_still_compile():
    scope = {}
    exec("def double(x): return 2 * x", scope)
    scope["double"].__module__ = None
    assert numba.njit(scope["double"])(2) == 4


def test_storage_changes_no_bit():
    rng = np.random.default_rng(0)
    values = rng.integers(0, 100, (205, 7))
    target, theta = frozen(rng.integers(2, size=205).astype(np.uint8)), rng.normal(size=(1, 8))
    units = Units(np.full(7, 50.0), np.full(7, 1 / 32))
    kinds = ["f8", "f4", "i8", "i4", "i2", "i1", "u1", "u2", "f2", ">f8"]
    forms = [Dense.of_array(values.astype(kind, order=order)) for kind in kinds for order in "CF"]
    forms.append(Dense.of_array(np.repeat(values, 2, axis=1).astype(float)[:, ::2]))
    forms.append(Dense.of_array(np.hstack([values, values]).astype(float)[:, :7]))
    forms.append(Dense.of_array(values[::-1].astype(float)[::-1]))
    forms.append(Dense.of_columns([values[:, j].astype(kinds[j]) for j in range(7)], 205))
    results = [TunedMatrix(Block(form, None, Response(target)), units).gradient(theta, Binary()) for form in forms]
    for loss, gradient in results[1:]:
        assert loss == results[0][0]
        assert_array_equal(gradient, results[0][1])
