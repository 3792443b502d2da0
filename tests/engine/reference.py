"""Answers that owe nothing to surefit, and the data that the engine's tests share."""

import warnings

import mpmath
import numpy as np
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit, logsumexp, softmax

import surefit

KINDS = ("linear", "binary", "multinomial")
SMALL, LARGE = 300, 90_000  # with six columns, either side of the switch to the compiled kernels


def respond(kind, signal, rng):
    """A target that depends on the columns of `signal`, which should be of about unit size."""
    theta = rng.normal(size=(signal.shape[1], 3)) / np.sqrt(signal.shape[1])
    scores = signal @ theta + [0.3, -0.2, 0]
    if kind == "linear":
        return scores[:, 0] + rng.normal(size=len(scores))
    if kind == "binary":
        return (rng.random(len(scores)) < expit(scores[:, 0])).astype(int)
    return (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def make(kind, rows=SMALL, columns=6, seed=0):
    """Correlated columns of unequal spread and mean, and a target."""
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    return signal * rng.uniform(0.5, 2, columns) + rng.uniform(-1, 1, columns), respond(kind, signal, rng)


def fit(kind, X, y, weights=None, **options):
    estimator = surefit.LinearRegression if kind == "linear" else surefit.LogisticRegression
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", surefit.FitWarning)
        return estimator(**options).fit(X, y, sample_weight=weights)


def fit_table(data, target="y", **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", surefit.FitWarning)
        return surefit.fit(data, target, **options)


def theta_of(estimator):
    """(1 + columns, outputs), with the intercept first."""
    return np.vstack([np.atleast_1d(estimator.intercept_), np.atleast_2d(estimator.coef_).T])


def named(model, kind):
    """What the notes of one kind name."""
    notes = getattr(model, "model_", model).notes
    return {column for note in notes if note.kind == kind for column in note.columns}


def figures(model, name="estimate"):
    return {row["term"]: row[name] for row in model.to_dict()["coefficients"]}


def ridge_of(X, l2, scale="std", weights=None):
    """The penalty on each coefficient in the units of X."""
    mean = np.average(X, axis=0, weights=weights)
    squares = {"std": np.average((X - mean) ** 2, axis=0, weights=weights), "range": np.ptp(X, axis=0) ** 2}
    return np.asarray(l2, float) * squares.get(scale, np.ones(X.shape[1]))


class Oracle:
    """The objective m·J written out densely, on standardised columns."""

    def __init__(self, kind, X, y, weights=None, ridge=0.0, intercept=True):
        X = np.asarray(X.toarray() if sparse.issparse(X) else X, float)
        self.kind, self.y, self.first = kind, np.asarray(y), int(not intercept)
        self.weights = np.ones(len(X)) if weights is None else np.asarray(weights, float)
        self.centre = np.median(X, axis=0) * intercept
        self.spread = np.sqrt(np.mean((X - self.centre) ** 2, axis=0))
        self.design = np.column_stack([np.ones(len(X)), (X - self.centre) / self.spread])[:, self.first :]
        self.ridge = np.append(0, ridge / self.spread**2)[self.first :]
        self.outputs = self.y.max() + 1 if kind == "multinomial" else 1

    def _inward(self, theta):
        theta = np.vstack([theta[0] + self.centre @ theta[1:], theta[1:] * self.spread[:, None]])[self.first :]
        return theta - theta.mean(axis=1, keepdims=True) if self.outputs > 1 else theta

    def _outward(self, beta):
        slopes = beta[1 - self.first :] / self.spread[:, None]
        return np.vstack([(1 - self.first) * beta[0] - self.centre @ slopes, slopes])

    def _cost(self, beta):
        scores, y = self.design @ beta, self.y
        if self.kind == "linear":
            losses = (scores[:, 0] - y) ** 2 / 2
        elif self.kind == "binary":
            losses = np.logaddexp(0, (1 - 2.0 * y) * scores[:, 0])
        else:
            losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
        return self.weights @ losses + self.ridge @ (beta**2).sum(axis=1) / 2

    def _newton(self, beta):
        """The Newton step and its decrement."""
        A, scores, outputs = self.design, self.design @ beta, range(self.outputs)
        p = scores if self.kind == "linear" else expit(scores) if self.kind == "binary" else softmax(scores, axis=1)
        seen = self.y[:, None] == outputs if self.outputs > 1 else self.y[:, None]
        gradient = (A.T @ (self.weights[:, None] * (p - seen)) + self.ridge[:, None] * beta).T.ravel()

        def part(a, b):
            curvature = 1.0 if self.kind == "linear" else p[:, a] * ((a == b) - p[:, b])
            return (A.T * (self.weights * curvature)) @ A + np.diag(self.ridge) * (a == b)

        hessian = np.block([[part(a, b) for b in outputs] for a in outputs])
        lengths = np.sqrt(np.diag(hessian))
        step = -np.linalg.lstsq(hessian / lengths / lengths[:, None], gradient / lengths, 1e-13)[0] / lengths
        return step.reshape(self.outputs, -1).T, -gradient @ step

    def cost(self, theta):
        return self._cost(self._inward(theta)) / self.weights.sum()

    def optimum(self):
        """By damped Newton steps. A multinomial's coefficients sum to zero over the classes."""
        beta = np.zeros((self.design.shape[1], self.outputs))
        for _ in range(100):
            step, decrement = self._newton(beta)
            while decrement > 1e-6 and self._cost(beta + step) > self._cost(beta):
                step /= 2
            beta += step
            if decrement < 1e-18:
                return self._outward(beta - beta.mean(axis=1, keepdims=True) if self.outputs > 1 else beta)
        raise AssertionError("the reference did not converge")

    def distance(self, theta):
        """How far θ is from the optimum, in standard errors, in the worst direction."""
        beta = self._inward(theta)
        variance = 2 * self._cost(beta) / self.weights.sum() if self.kind == "linear" else 1.0
        return float(np.sqrt(abs(self._newton(beta)[1]) / variance))


def centred(theta):
    return theta - theta.mean(axis=1, keepdims=True) if theta.shape[1] > 1 else theta


def separated_margins(X, y, intercept=True):
    """By a linear programme: the most (row, other class) margins that a direction widens while narrowing none."""
    X = np.asarray(X, float)
    X = X - np.median(X, axis=0) * intercept
    X = X / np.where(X.any(axis=0), np.abs(X).max(axis=0), 1)
    design = np.column_stack([np.ones(len(X)) * intercept, X])
    eye = np.eye(y.max() + 1)
    margins = [
        np.kron(eye[own] - eye[other], row)
        for row, own in zip(design, y, strict=True)
        for other in range(len(eye))
        if other != own
    ]
    count, size = np.shape(margins)
    limits = np.hstack([-np.array(margins), np.eye(count)])
    bounds = [(None, None)] * size + [(0, 1)] * count
    return round(-linprog(np.append(np.zeros(size), -np.ones(count)), limits, np.zeros(count), bounds=bounds).fun)


def exact_least_squares(columns, y, ridge=None):
    """From lists of mpmath numbers or floats, one a term, to 120 digits."""
    with mpmath.workdps(120):
        A = mpmath.matrix([list(column) for column in columns])
        gram = A * A.T + mpmath.diag(list(ridge or [0] * len(columns)))
        return np.array([float(value) for value in mpmath.lu_solve(gram, A * mpmath.matrix(list(map(float, y))))])


def exact_powers(x, degree):
    with mpmath.workdps(120):
        return [[mpmath.mpf(float(value)) ** power for value in x] for power in range(degree + 1)]
