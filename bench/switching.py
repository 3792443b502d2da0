"""Each class of `surefit.linear_model` beside scikit-learn's of the same name and parameters, on three sizes."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import sklearn.linear_model
from threadpoolctl import threadpool_limits
from timing import best_time
from workloads import dense

import surefit.linear_model

SHAPES = ((500, 10), (10_000, 300), (300_000, 50))
# With the kind of target, and the parameters that differ from the defaults.
CLASSES: dict[str, tuple[str, dict[str, Any]]] = {
    "LinearRegression": ("number", {}),
    "Ridge": ("number", {}),
    "Lasso": ("number", {"alpha": 0.01}),
    "ElasticNet": ("number", {"alpha": 0.01}),
    "LogisticRegression": ("class", {}),
    "PoissonRegressor": ("count", {"alpha": 0.001}),
    "GammaRegressor": ("amount", {"alpha": 0.001}),
    "TweedieRegressor": ("count", {"alpha": 0.001, "power": 1.5}),
    "RidgeCV": ("number", {"alphas": np.logspace(-3, 3, 20)}),
    "LassoCV": ("number", {}),
    "ElasticNetCV": ("number", {}),
    "LogisticRegressionCV": ("class", {}),
}


def data(rows: int, columns: int, seed: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Correlated columns, standardised as a careful user of scikit-learn would have them."""
    rng, X = np.random.default_rng(seed), dense(rows, columns, "binary", seed).X
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    eta = X @ (rng.standard_normal(columns) * (np.arange(columns) % 3 == 0))
    eta /= eta.std()
    return X, {
        "number": eta + rng.standard_normal(rows),
        "class": 2 * eta + rng.logistic(size=rows) > 0,
        "count": rng.poisson(np.exp(eta / 2)),
        "amount": rng.gamma(2, np.exp(eta / 2)),
    }


def switching(seed: int) -> None:
    warnings.simplefilter("ignore")
    for shape in SHAPES:
        print(f"\nswitching on {shape[0]:,} x {shape[1]}: surefit, scikit-learn, their ratio, and the gain in score")
        X, targets = data(*shape, seed)
        for name, (kind, parameters) in CLASSES.items():
            given = X, targets[kind]
            own, other = (
                getattr(module, name)(**parameters) for module in (surefit.linear_model, sklearn.linear_model)
            )
            ours, theirs = (best_time(partial(model.fit, *given), 0.4)[0] for model in (own, other))
            with threadpool_limits(1):  # Its two pools of threads can hinder one another.
                theirs = min(theirs, best_time(partial(other.fit, *given), 0.4)[0])
            gain = own.score(*given) - other.score(*given)
            print(f"  {name:40}{ours:9.5f} s {theirs:9.5f} s {theirs / ours:7.2f}x {gain:+9.1e}", flush=True)
