"""The cross-tabulations of categories solve, and have the determinant of, the dense matrix that they stand for."""

import numpy as np
import pytest

from surefit.solvers.crossings import Crossings

SIZES = [(40,), (40, 9), (700, 30), (40, 9, 5)]


def design(sizes, rows=900):
    random = np.random.default_rng(len(sizes))
    levels = np.column_stack([random.permutation(np.arange(rows) % size) for size in sizes])
    indicators = np.hstack([np.eye(size)[own] for own, size in zip(levels.T, sizes, strict=True)])
    return levels, indicators, random.gamma(2, size=rows), random.normal(size=(rows, 3))


def solved(crossings, sizes, indicators, weights, columns):
    sums = np.split(columns.T @ (weights[:, None] * indicators), np.cumsum(sizes[:-1]), axis=1)
    return np.hstack(crossings.solve(sums, weights @ columns**2)).T


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_the_effects_give_the_fitted_values_of_least_squares(sizes):
    levels, indicators, weights, columns = design(sizes)
    crossings, root = Crossings.of(levels, weights, sizes, len(levels)), np.sqrt(weights)[:, None]
    expected, _, rank, _ = np.linalg.lstsq(root * indicators, root * columns)
    effects = solved(crossings, sizes, indicators, weights, columns)
    np.testing.assert_allclose(indicators @ effects, indicators @ expected, atol=1e-7)
    assert 1 + sum(crossings.degrees_of_freedom()) == rank


@pytest.mark.parametrize("sizes", SIZES, ids=str)
def test_a_ridge_gives_the_solution_and_determinant_of_the_dense_matrix(sizes):
    levels, indicators, weights, columns = design(sizes)
    ridges = [0.5, 3.0, 0.01][: len(sizes)]
    crossings = Crossings.of(levels, weights, sizes, len(levels)).with_ridge(ridges)
    dense = indicators.T @ (weights[:, None] * indicators) + np.diag(np.repeat(ridges, sizes))
    expected = np.linalg.solve(dense, indicators.T @ (weights[:, None] * columns))
    np.testing.assert_allclose(solved(crossings, sizes, indicators, weights, columns), expected, atol=1e-7)
    assert crossings.log_determinant() == pytest.approx(np.linalg.slogdet(dense)[1], rel=1e-10)


def test_blocks_of_rows_add_up():
    sizes = SIZES[-1]
    levels, _, weights, _ = design(sizes)
    whole, first, rest = (Crossings.of(levels[at], weights[at], sizes, 900) for at in np.s_[:, :300, 300:])
    ridges = [1.0] * len(sizes)
    assert (first + rest).with_ridge(ridges).log_determinant() == pytest.approx(
        whole.with_ridge(ridges).log_determinant()
    )
