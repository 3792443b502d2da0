"""Seeded data, and plain NumPy answers that share no code with the package."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_softmax, softmax

import surefit

KINDS = ("linear", "binary", "multinomial", "ovr")
TERMS = ["intercept", "a", "b", "g[q]", "g[r]"]
CLASSES = np.array(["k0", "k1", "k2"])
# Of TERMS, for each class. A linear or binary target has the second row.
TRUTH = np.array([[0, 0, 0, 0, 0], [0.9, 0.8, -0.02, 0.5, -0.4], [-1.0, -0.5, 0.02, 0.2, 0.6]])


def fit(data, target="y", kind=None, **options):
    if kind == "ovr":
        options["multiclass"] = "ovr"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", surefit.FitWarning)
        return surefit.fit(data, None if "formula" in options else target, **options)


def summary(data, **options):
    return fit(data, **options).to_dict()


def draw(random, scores):
    """A class number for each row of scores."""
    return (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def sample(kind, rows=200, seed=0):
    """Two correlated numbers in unlike units, a category, and a target that follows TRUTH."""
    random = np.random.default_rng(seed)
    a = random.normal(size=rows)
    data = pd.DataFrame(
        {"a": a, "b": 50 + 8 * a + 15 * random.normal(size=rows), "g": random.choice(["p", "q", "r"], rows)}
    )
    scores = design(data) @ TRUTH.T
    if kind == "linear":
        return data.assign(y=scores[:, 1] + random.normal(size=rows))
    return data.assign(y=draw(random, scores[:, :2]) if kind == "binary" else CLASSES[draw(random, scores)])


def with_noise(data, columns, seed=0):
    noise = np.random.default_rng([seed, 1]).normal(size=(len(data), columns))
    return pd.concat([data, pd.DataFrame(noise, data.index, [f"z{k}" for k in range(columns)])], axis=1)


def table(X, y):
    return pd.DataFrame(X, columns=[f"x{k}" for k in range(X.shape[1])]).assign(y=y)


def design(data, levels="qr"):
    return np.column_stack([np.ones(len(data)), data.a, data.b, *(data.g == level for level in levels)])


def codes(data):
    return data.y.to_numpy() if data.y.dtype.kind in "if" else np.searchsorted(CLASSES, data.y.to_numpy(str))


def column(result, key):
    return np.array([row[key] for row in result["coefficients"]], float)


def by_term(result, key="estimate"):
    return {row["term"]: row[key] for row in result["coefficients"]}


def kinds_of_notes(result):
    return [note["kind"] for note in result["notes"]]


def assert_alike(first, second, tolerance=1e-6):
    """Nested dictionaries and lists are equal, their floats to a relative tolerance."""
    first, second = flat(first), flat(second)
    assert first.keys() == second.keys()
    near = {key: pytest.approx(leaf, tolerance, 1e-9) if type(leaf) is float else leaf for key, leaf in second.items()}
    different = {key: (first[key], second[key]) for key in first if first[key] != near[key]}
    assert not different, different


def flat(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, item in items for name, leaf in flat(item, f"{path}/{key}").items()}


def solve(kind, X, y, ridge=0.0, weights=None, start=None):
    """(terms, outputs) coefficients by Newton's method. A softmax has a column for every class."""
    weights = np.ones(len(y)) if weights is None else weights
    ridge = np.broadcast_to(ridge, X.shape[1])
    if kind == "linear":
        root = np.sqrt(weights)
        stacked = np.vstack([X * root[:, None], np.diag(np.sqrt(ridge))])
        return np.linalg.lstsq(stacked, np.append(y * root, 0 * ridge))[0][:, None]
    if kind == "ovr":
        return np.hstack([solve("binary", X, y == k, ridge, weights) for k in range(y.max() + 1)])
    outputs = 1 if kind == "binary" else y.max() + 1
    truth = y[:, None] if kind == "binary" else np.eye(outputs)[y]
    theta = np.zeros((X.shape[1], outputs)) if start is None else start.copy()

    def cost(theta):
        return weights @ losses(kind, X @ theta, y) + ridge @ (theta**2).sum(axis=1) / 2

    for _ in range(200):
        p = expit(X @ theta) if kind == "binary" else softmax(X @ theta, axis=1)
        gradient = X.T @ (weights[:, None] * (p - truth)) + ridge[:, None] * theta
        curvature = weights[:, None, None] * (p[:, :, None] * (np.eye(outputs) - p[:, None, :]))
        hessian = np.block([[X.T * curvature[:, a, b] @ X for b in range(outputs)] for a in range(outputs)])
        hessian += np.diag(np.tile(ridge, outputs))
        step = np.linalg.lstsq(hessian, gradient.T.ravel(), rcond=1e-13)[0].reshape(outputs, -1).T
        if np.vdot(step, gradient) < 1e-13:
            return theta - step
        while cost(theta - step) > cost(theta) + 1e-9:
            step /= 2
        theta -= step
    raise AssertionError("The reference fit did not converge.")


def adjusted_rows(X, groups):
    """For each group, its (I − H)^(−1/2)·X·(XᵀX)⁻¹ in its own rows and 0 elsewhere, as (groups, rows, terms)."""
    moves = np.linalg.pinv(X).T
    adjusted = np.zeros((len(np.unique(groups)), *X.shape))
    for each, own in zip(adjusted, groups == np.unique(groups)[:, None], strict=True):
        values, vectors = np.linalg.eigh(np.eye(own.sum()) - X[own] @ moves[own].T)
        each[own] = vectors / np.sqrt(values) @ vectors.T @ moves[own]
    return adjusted


def cr2(X, residuals, groups):
    """Bell and McCaffrey's covariance, which is HC2 if each row is a group. Weight both by roots of any weights."""
    moves = residuals @ adjusted_rows(X, groups)
    return moves.T @ moves


def hotelling_df(X, groups, terms):
    """Pustejovsky and Tipton's degrees of freedom of that for some terms, which for one are Satterthwaite's."""
    unit = np.linalg.inv(np.linalg.cholesky(np.linalg.inv(X.T @ X)[np.ix_(terms, terms)]))
    p = (np.eye(len(X)) - X @ np.linalg.pinv(X)) @ adjusted_rows(X, groups)[:, :, terms] @ unit.T
    products = np.einsum("gis,hit->ghst", p, p, optimize=True)
    variance = np.sum(products * products.swapaxes(2, 3)) + np.sum(np.einsum("ghss->gh", products) ** 2)
    return len(terms) * (len(terms) + 1) / variance


def losses(kind, scores, y):
    """Each row's squared error or log loss."""
    if kind == "linear":
        return (scores[:, 0] - y) ** 2
    if kind == "binary":
        return np.logaddexp(0, (1 - 2.0 * y) * scores[:, 0])
    logs = log_softmax(-np.logaddexp(0, -scores) if kind == "ovr" else scores, axis=1)
    return -logs[np.arange(len(y)), y]


def refitted_scores(kind, X, y, ridge=0.0, weights=None):
    """Each row's scores from a real fit without it."""
    weights = np.ones(len(y)) if weights is None else weights
    start = solve(kind, X, y, ridge, weights)
    without = (weights * (np.arange(len(y)) != row) for row in range(len(y)))
    return np.array([x @ solve(kind, X, y, ridge, each, start) for x, each in zip(X, without, strict=True)])


def loss_of(measures):
    return measures["rmse"] ** 2 if "rmse" in measures else measures["log_loss"]
