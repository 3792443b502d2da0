"""Columns, cells and rows of very different sizes, against closed forms in 120 digits."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model as theirs

from surefit import linear_model as ours

ROWS = 24
ALPHAS = (0.1, 10.0, 1000.0)
KINDS = ["seconds", "nanoseconds", "one minute", "cell", "row", "graded", "start and end", "repeated rows"]


def sample(kind, columns, rows=ROWS):
    random = np.random.default_rng(1)
    X = random.normal(size=(rows, columns))
    Y = X[:, :2] + X[:, 2:4] + random.normal(size=(rows, 2))
    seconds = np.round(1.7e9 + 3e7 * X[:, 2])
    match kind:
        case "seconds" | "repeated rows":
            X[:, 2] = seconds
        case "nanoseconds":
            X[:, 2] = 1e9 * seconds
        case "one minute":
            X[:, 2] = np.round(1.7e9 + 20 * X[:, 2])
        case "cell":
            X[5, 7] = 1e10
        case "row":
            X[5] *= 1e6
        case "graded":
            X[:, :12] *= 10.0 ** np.arange(12)
        case "start and end":
            X[:, 2], X[:, 9] = seconds, seconds + np.round(100 * X[:, 9])
    if kind == "repeated rows":
        X[-3:] = X[:3]
    return X, Y


def products(left, right):
    """Return left·rightᵀ of two arrays of mpmath's numbers, on which its own matrices are several times as slow."""
    return np.array([[mpmath.fdot(row, other) for other in right] for row in left])


def inverse_root(gram):
    """Return L⁻¹, where L·Lᵀ is a positive definite array of mpmath's numbers, by Cholesky's method."""
    upper = np.hstack([gram, np.eye(len(gram), dtype=int)])
    for row in range(len(gram)):
        used = slice(row, len(gram) + row + 1)
        upper[row, used] -= products([upper[:row, row]], upper[:row, used].T)[0]
        upper[row, used] /= mpmath.sqrt(upper[row, row])
    return upper[:, len(gram) :]


def exact(X, Y, intercept):
    """Return a ridge's slopes and its leave-one-out errors, from the dual form, for no penalty and each of ALPHAS."""

    def centred(values):
        return values - values.sum(axis=0) / ROWS if intercept else values

    with mpmath.workdps(120):
        Z, Y = (centred(np.frompyfunc(mpmath.mpf, 1, 1)(each)) for each in (X, Y))
        gram, found = products(Z, Z), {}
        for alpha in (0, *ALPHAS):
            # The dual coefficients are H·Y, where H is root·rootᵀ.
            root = centred(inverse_root(gram + np.eye(ROWS) * (alpha or 1e-30)).T * mpmath.mpf(1))
            dual = products(root, products(Y.T, root.T))
            errors = dual / (root**2).sum(axis=1, keepdims=True)
            found[alpha] = products(dual.T, Z.T).astype(float), errors.astype(float)
    return found


def assert_same_effects(X, found, expected):
    spread = np.median(np.abs(X - np.median(X, axis=0)), axis=0)
    assert_allclose(found * spread, expected * spread, 1e-5, 1e-5)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("columns", [14, 30, 250])
@pytest.mark.parametrize("kind", KINDS)
def test_least_squares_is_exact(kind, columns, intercept):
    X, Y = sample(kind, columns)
    expected = exact(X, Y, intercept)
    for stored in (X.copy(), sparse.csr_array(X)):
        for alpha, model in ((0, ours.LinearRegression()), (10.0, ours.Ridge(10.0))):
            slopes = expected[alpha][0]
            model.set_params(fit_intercept=intercept)
            assert_same_effects(X, model.fit(stored, Y).coef_, slopes)
            assert_same_effects(X, model.fit(stored, Y[:, 0]).coef_, slopes[0])
        model = ours.RidgeCV(ALPHAS, fit_intercept=intercept, store_cv_results=True).fit(stored, Y)
        errors = np.stack([expected[alpha][1] for alpha in ALPHAS], axis=-1)
        assert_allclose(np.sqrt(model.cv_results_), np.abs(errors), 1e-4, 1e-4)
        assert_same_effects(X, model.coef_, expected[model.alpha_][0])


@pytest.mark.parametrize("columns", [14, 30, 250])
def test_the_singular_values_beside_a_unix_time(columns):
    X, Y = sample("seconds", columns)
    model = ours.LinearRegression().fit(X, Y)
    assert model.rank_ == min(columns, ROWS - 1)
    assert_allclose(model.singular_, np.linalg.svd(X - X.mean(axis=0), compute_uv=False), 1e-6, 1e-6)


@pytest.mark.parametrize("unit", [1, 1e3, 1e9])
@pytest.mark.parametrize(("rows", "columns", "density"), [(100, 7000, 0.02), (1510, 3100, 1)])
def test_a_unix_time_among_too_many_columns_to_factorise(rows, columns, density, unit):
    """So long a column is as free as the intercept, and the other slopes are the shortest for what those two leave."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns)) * (random.random((rows, columns)) < density)
    time, y = random.normal(size=(2, rows))
    X[:, 0], free = unit * (1.7e9 + 3e7 * time), np.linalg.qr(np.column_stack([np.ones(rows), time]))[0]
    left = X[:, 1:] - free @ (free.T @ X[:, 1:])
    model = ours.LinearRegression().fit(X if density == 1 else sparse.csr_array(X), y)
    assert_allclose(model.coef_[1:], left.T @ np.linalg.solve(left @ left.T + free @ free.T, y), atol=1e-7)
    assert_allclose(model.predict(X), y, atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV"])
@pytest.mark.parametrize("cell", [1e4, 1e7, 1e10])
def test_the_folds_of_a_lasso_beside_one_huge_cell(name, cell):
    X, Y = sample("plain", 8, rows=100)
    X[3, 0] = cell
    for ladder in ({}, {"alphas": np.geomspace(3, 0.02, 12)}):
        expected = getattr(theirs, name)(tol=1e-10, precompute=False, **ladder).fit(X, Y[:, 0])
        found = getattr(ours, name)(**ladder).fit(X, Y[:, 0])
        assert_allclose(found.mse_path_, expected.mse_path_, 1e-3)
        errors = expected.mse_path_.mean(axis=1)  # Penalties that leave every slope at 0 tie.
        assert errors[np.isclose(expected.alphas_, found.alpha_)] == pytest.approx([errors.min()])


@pytest.mark.parametrize("unit", [1, 1e3, 1e9])
@pytest.mark.parametrize("name", ["Ridge", "LogisticRegression", "PoissonRegressor"])
def test_a_descent_on_wide_sparse_columns_beside_a_unix_time(name, unit):
    """The penalty on a slope is as good as none once its column is 10⁴ long, and the dense fit has a Hessian."""
    random = np.random.default_rng(0)
    X = sparse.random(100, 7000, 0.02, random_state=0).toarray()
    X[:, 0] = 1e4 * (time := random.normal(size=100))
    y = time + random.normal(size=100) > 0
    expected = getattr(ours, name)().fit(X, y).coef_
    X[:, 0] = unit * (1.7e9 + 3e7 * time)
    assert_allclose(getattr(ours, name)().fit(sparse.csr_array(X), y).coef_[..., 1:], expected[..., 1:], atol=1e-6)


@pytest.mark.parametrize("size", [1e-160, 1e-300])
@pytest.mark.parametrize("name", ["Ridge", "RidgeCV", "ElasticNet", "LogisticRegression", "PoissonRegressor"])
def test_a_penalty_on_a_tiny_column_leaves_the_fit_of_the_others(name, size):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 3))
    y = (X @ [1, 2, 3] + random.normal(size=200) > 0).astype(float)
    X[:, 0] *= size
    kind = getattr(ours, name)
    options = {"alpha": 0.01} if name == "ElasticNet" else {}
    fit, without = kind(**options).fit(X, y), kind(**options).fit(X[:, 1:], y)
    assert_allclose(fit.coef_[..., 1:], without.coef_, rtol=1e-6)
    assert_allclose(fit.predict(X), without.predict(X[:, 1:]), atol=1e-6)
    assert np.abs(fit.coef_[..., 0]).max() < 1000 * size
