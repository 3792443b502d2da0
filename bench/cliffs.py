"""Sweep rows, columns, classes and levels for each family and penalty, to find where time jumps or a peer wins.

`python bench/cliffs.py [FAMILY...]`. A peer runs as people run it, at its default tolerance, so this finds cliffs and
is no measure at equal accuracy. Either side is stopped after a few seconds.
"""

import argparse
import signal
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import sklearn.linear_model as sk
from scipy.special import expit
from sklearn.preprocessing import OneHotEncoder

import surefit

ROWS, COLUMNS, MOST_CELLS = (150, 2000, 30_000), (20, 300, 1500, 5000), 10_000_000
LEVELS, ROWS_OF_LEVELS = (30, 1000, 5000, 8000), 50_000
FAMILIES = ("linear", "binary", "3 classes", "30 classes", "poisson", "negbin", "gamma", "tweedie", "probit", "ordinal")
PATIENCE = 4.0  # seconds


def target(family: str, signals: Callable[[], np.ndarray], rng: np.random.Generator) -> np.ndarray:
    eta = signals()
    if family.endswith("classes"):
        scores = np.array([signals() for _ in range(int(family.split()[0]))])
        return np.argmax(2 * scores + rng.gumbel(size=scores.shape), axis=0)
    return {
        "linear": lambda: eta + rng.normal(size=len(eta)),
        "binary": lambda: rng.random(len(eta)) < expit(2 * eta),
        "probit": lambda: rng.normal(size=len(eta)) < eta,
        "ordinal": lambda: np.digitize(2 * eta + rng.logistic(size=len(eta)), [-2, 0, 2]),
        "poisson": lambda: rng.poisson(np.exp(eta / 2)),
        "negbin": lambda: rng.poisson(np.exp(eta / 2) * rng.gamma(2, 1, len(eta))),
        "gamma": lambda: rng.gamma(2, np.exp(eta / 2)),
        "tweedie": lambda: rng.gamma(2 * rng.poisson(np.exp(eta / 2))),
    }[family]()


def tables(family: str) -> Iterator[tuple[str, Any, Any, np.ndarray]]:
    """Yield a name, X for surefit, X for the peer, and y."""
    rng = np.random.default_rng(0)
    for rows, columns in product(ROWS, COLUMNS):
        if rows * columns <= MOST_CELLS:
            X = rng.normal(size=(rows, columns))
            X[:, 1:] += 0.5 * X[:, :-1].copy()
            yield f"{rows} x {columns}", X, X, target(family, lambda X=X: X[:, :15] @ rng.normal(size=15) / 4, rng)
    for levels in LEVELS:
        codes = rng.integers(levels, size=(ROWS_OF_LEVELS, 2)) % [levels, 12]
        frame = pd.DataFrame(codes, columns=["many", "few"]).astype("category")
        y = target(family, lambda levels=levels, codes=codes: rng.normal(size=levels)[codes[:, 0]], rng)
        yield f"{levels} levels", frame, OneHotEncoder().fit_transform(codes), y


def ours(family: str) -> Any:
    if family in ("binary", "probit", "ordinal") or family.endswith("classes"):
        return partial(surefit.LogisticRegression, model=family if family in ("probit", "ordinal") else "logistic")
    return partial(surefit.GeneralizedLinearRegression, model=family)


def peer(family: str, penalty: str, l1: float, rows: int) -> Any:
    """Return scikit-learn's estimator for the job, if it has one."""
    if family == "linear":
        searches = {"l2 auto": sk.RidgeCV(np.logspace(-2, 6, 30)), "l1 auto": sk.LassoCV()}
        return ({"l2": sk.Ridge(), "l1": sk.Lasso(l1 / rows)} | searches)[penalty]
    if family == "binary" and penalty == "l1":
        return sk.LogisticRegression(C=1 / l1, l1_ratio=1, solver="liblinear")
    if (family == "binary" or family.endswith("classes")) and penalty.startswith("l2"):
        return sk.LogisticRegression(max_iter=1000) if penalty == "l2" else sk.LogisticRegressionCV(max_iter=1000)
    power = {"poisson": 1, "gamma": 2, "tweedie": 1.5}.get(family)
    return sk.TweedieRegressor(power=power, alpha=1 / rows, max_iter=1000) if power and penalty == "l2" else None


def seconds(estimator: Any, X: Any, y: np.ndarray) -> float:
    def stop(*_: Any) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, stop)
    times: list[float] = []
    try:
        while len(times) < 2 and sum(times) < 0.7:
            signal.setitimer(signal.ITIMER_REAL, PATIENCE)
            start = time.perf_counter()
            estimator.fit(X, y)
            times.append(time.perf_counter() - start)
    except TimeoutError:
        return np.inf
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return min(times)


def sweep(family: str, alone: bool) -> None:
    print(f"\n{family:14}" + "".join(f"{each:>19}" for each in ("l2", "l1", "l2 auto", "l1 auto")))
    for name, X, theirs, y in tables(family):
        l1 = 0.1 * float(
            np.abs(theirs.T @ (y - y.mean() if "classes" not in family else (y == 0) - np.mean(y == 0))).max()
        )
        line = f"{name:14}"
        for penalty, amount in {"l2": 1.0, "l1": l1, "l2 auto": "auto", "l1 auto": "auto"}.items():
            own = seconds(ours(family)(scale="none", **{penalty[:2]: amount}), X, y)
            rival = None if alone else peer(family, penalty, l1, len(y))
            time.sleep(0.05)
            line += f"{own:10.4f} s" + (f"{seconds(rival, theirs, y) / own:6.1f}x" if rival else " " * 7)
        print(line, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=FAMILIES)
    parser.add_argument("--alone", action="store_true", help="time only surefit")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for each in arguments.families:
        sweep(each, arguments.alone)
