"""The benchmark's other jobs: choosing a penalty, inference, the command, storage, memory and scaling."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from large import cluster, streaming
from questions import questions
from switching import switching
from timing import best_time
from workloads import WORKLOADS, dense

import surefit

PANDAS_AND_SKLEARN = """
import sys, pandas
from sklearn.linear_model import LogisticRegression
table = pandas.read_csv(sys.argv[1])
print(LogisticRegression(solver="newton-cholesky", C=float("inf")).fit(table.drop(columns="y"), table["y"]).coef_)
"""
PANDAS_AND_STATSMODELS = """
import sys, pandas, statsmodels.api as sm
table = pandas.read_csv(sys.argv[1])
print(sm.Logit(table["y"], sm.add_constant(table.drop(columns="y"))).fit().summary())
"""
FIRST_CALL = """
import time, numpy, surefit
X = numpy.random.default_rng(0).normal(size=({}, 20))
make, y = surefit.LogisticRegression, X[:, 0] > X[:, 1] + numpy.random.default_rng(1).logistic(size=len(X))
start = time.perf_counter()
make().fit(X, y)
print(time.perf_counter() - start)
"""


def _compare(title: str, ours: Callable[[], Any], peers: dict[str, Callable[[], Any]], quality: Any = None) -> None:
    print(f"\n{title}")
    seconds, result = best_time(ours, 10)
    for name, action in {"surefit": None, **peers}.items():
        taken, found = (seconds, result) if action is None else best_time(action)
        print(f"  {name:44}{taken:9.4f} s {taken / seconds:6.1f}x   {quality(found) if quality else ''}", flush=True)


def _ridge(**options: Any) -> Any:
    return surefit.LogisticRegression(**{"l2": 1.0, "scale": "none"} | options)


def auto_penalty(seed: int) -> None:
    from sklearn.linear_model import LogisticRegressionCV, RidgeCV
    from sklearn.metrics import log_loss

    work, half = dense(200_000, 100, "binary", seed), 100_000
    X, y = work.X[:half], work.y[:half]
    peer = LogisticRegressionCV(solver="newton-cholesky", scoring="neg_log_loss")
    _compare(
        "l2='auto', logistic, 100,000 x 100",
        lambda: surefit.LogisticRegression(l2="auto").fit(X, y),
        {"LogisticRegressionCV newton-cholesky": lambda: peer.fit(X, y)},
        lambda fitted: f"held-out log loss {log_loss(work.y[half:], fitted.predict_proba(work.X[half:])):.6f}",
    )
    work = dense(200_000, 100, "linear", seed)
    X, y = work.X[:half], work.y[:half]
    _compare(
        "l2='auto', linear, 100,000 x 100",
        lambda: surefit.LinearRegression(l2="auto").fit(X, y),
        {"RidgeCV, 50 values": lambda: RidgeCV(np.logspace(-3, 6, 50)).fit(X, y)},
        lambda fitted: f"held-out MSE {np.mean((fitted.predict(work.X[half:]) - work.y[half:]) ** 2):.6f}",
    )


def inference(seed: int) -> None:
    from glum import GeneralizedLinearRegressor

    work = WORKLOADS["logistic-mid"](seed)

    def ours() -> Any:
        rows = surefit.LogisticRegression(inference=True).fit(work.X, work.y).model_.to_dict()["coefficients"]
        return [row["std_error"] for row in rows]

    def glum() -> Any:
        fitted = GeneralizedLinearRegressor(family="binomial", alpha=0).fit(work.X, work.y)
        return fitted.std_errors(work.X, work.y, robust=False, dispersion=1.0)

    title = "logistic-mid, unpenalised, with standard errors (surefit also validates)"
    _compare(title, ours, {"glum fit and std_errors": glum}, lambda errors: f"first slope's error {errors[1]:.6g}")


def lasso_path(seed: int) -> None:
    from glum import GeneralizedLinearRegressor
    from skglm import SparseLogisticRegression

    work = dense(100_000, 100, "binary", seed)
    X, y = (work.X - work.X.mean(axis=0)) / work.X.std(axis=0), work.y
    ladder = np.abs(X.T @ (y - y.mean())).max() * np.logspace(-0.1, -3, 20)

    def ours() -> Any:
        return [surefit.LogisticRegression(l1=l1, scale="none").fit(X, y) for l1 in ladder][-1]

    def glum() -> Any:
        settings = {"alpha": list(ladder / len(y)), "alpha_search": True, "l1_ratio": 1, "gradient_tol": 1e-6}
        return GeneralizedLinearRegressor(family="binomial", **settings).fit(X, y)

    def skglm() -> Any:
        model, columns = SparseLogisticRegression(tol=1e-6, warm_start=True), np.asfortranarray(X)
        return [model.set_params(alpha=l1 / len(y)).fit(columns, y) for l1 in ladder][-1]

    def cost(fitted: Any) -> str:
        theta = np.append(fitted.intercept_, fitted.coef_)
        return f"last J {surefit.cost(theta, X, y, 'logistic', l1=ladder[-1])[0]:.10f}"

    _compare("a lasso path of 20 penalties, logistic, 100,000 x 100", ours, {"glum": glum, "skglm": skglm}, cost)


def command(seed: int) -> None:
    def process(*arguments: str) -> Callable[[], Any]:
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    scripts = {
        "logistic-tall": ("scikit-learn", PANDAS_AND_SKLEARN),
        "logistic-small": ("statsmodels", PANDAS_AND_STATSMODELS),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (library, script) in scripts.items():
            work, path = WORKLOADS[name](seed), str(Path(folder) / f"{name}.csv")
            pl.DataFrame(work.X).with_columns(y=work.y).write_csv(path)
            os.sync()  # or the disk is still being written while the first contender runs
            ours = process("-m", "surefit", "fit", path, "--target", "y")
            _compare(
                f"surefit fit on {name} as CSV, whole process",
                ours,
                {f"pandas and {library}": process("-c", script, path)},
            )


def storage(seed: int) -> None:
    work = WORKLOADS["logistic-mid"](seed)
    forms = {
        "C order, float64": lambda: (work.X, {}),
        "Fortran order": lambda: (np.asfortranarray(work.X), {}),
        "float32": lambda: (work.X.astype(np.float32), {}),
        "pandas frame": lambda: (pd.DataFrame(work.X).add_prefix("x"), {}),
        "polars frame": lambda: (pl.DataFrame(work.X), {}),
        "unpenalised, with the separation check": lambda: (work.X, {"l2": None}),
    }
    print("\nlogistic-mid in other forms, against the first; and the peak memory on top of X")
    first = None
    for name, make in forms.items():
        X, options = make()
        seconds, fitted = best_time(lambda X=X, options=options: _ridge(**options).fit(X, work.y), 1.5)
        tracemalloc.start()
        _ridge(**options).fit(X, work.y)
        peak = tracemalloc.get_traced_memory()[1] / (X.nbytes if isinstance(X, np.ndarray) else work.X.nbytes)
        tracemalloc.stop()
        first = first or seconds
        print(f"  {name:44}{seconds:9.4f} s {seconds / first:6.2f}x   {peak:.1%} of X", flush=True)
    from sklearn.linear_model import LogisticRegression

    peer = LogisticRegression(solver="newton-cholesky").fit(work.X[:5000], work.y[:5000])
    peers = {"scikit-learn": lambda: peer.predict_proba(work.X)}
    _compare("predict_proba on logistic-mid", lambda: fitted.predict_proba(work.X), peers)


def scaling(seed: int) -> None:
    work = dense(10_000_000, 20, "binary", seed)
    print("\nlogistic, 20 columns, by rows and threads")
    for rows, threads in [(100_000, None), (1_000_000, None), (10_000_000, None), (1_000_000, 1)]:
        X, y = work.X[:rows], work.y[:rows]
        seconds, _ = best_time(lambda X=X, y=y, threads=threads: _ridge(threads=threads).fit(X, y), 1.5)
        label = f"{rows:,} rows, {threads or os.cpu_count()} threads"
        print(f"  {label:44}{seconds:9.4f} s {seconds / rows * 1e9:6.1f} ns a row", flush=True)


def first_call(_seed: int) -> None:
    print("\nthe first logistic fit of a process, 20 columns")
    for rows in (100_000, 3_000_000):
        with tempfile.TemporaryDirectory() as cache:
            for state in ("in a new install", "from then on"):
                time.sleep(0.3)
                run, start = [sys.executable, "-c", FIRST_CALL.format(rows)], time.perf_counter()
                seconds = float(subprocess.check_output(run, env=os.environ | {"NUMBA_CACHE_DIR": cache}))
                whole = time.perf_counter() - start
                print(f"  {f'{rows:,} rows, {state}':44}{seconds:9.4f} s, and the process {whole:.2f} s", flush=True)


JOBS = {
    job.__name__.replace("_", "-"): job
    for job in (
        auto_penalty,
        inference,
        questions,
        switching,
        lasso_path,
        command,
        storage,
        scaling,
        first_call,
        streaming,
        cluster,
    )
}
