"""Data larger than memory: streamed on this machine, and on a Dask cluster of two worker processes."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import psutil
from timing import best_time
from workloads import GAP, dense

import surefit

FILE_ROWS = 4_000_000
CAP = 1_500_000_000  # bytes of private memory that the system allows a process
STREAMED = {"SUREFIT_STREAM_MB": "400"}
TARGETS = {"linear": ("y", "c"), "logistic": ("c", "y")}


def _write(folder: Path, seed: int) -> tuple[Path, Path]:
    """4 and 40 million rows of 20 columns with two targets, each as one Parquet file."""
    work = dense(FILE_ROWS, 20, "linear", seed)
    sd, random = work.X.std(axis=0), np.random.default_rng(seed)
    slopes = random.standard_normal(20) / sd / 4
    centre = work.X.mean(axis=0) @ slopes
    for index in range(10):
        X = work.X + 0.1 * sd * random.standard_normal(work.X.shape) * (np.arange(20) % 5 != 2)
        signal = X @ slopes - centre
        targets = {"y": signal + random.standard_normal(FILE_ROWS), "c": signal + random.logistic(size=FILE_ROWS) > 1}
        pl.DataFrame(X).with_columns(**targets).write_parquet(folder / f"{index}.parquet")
    pl.scan_parquet([folder / f"{index}.parquet" for index in range(10)]).sink_parquet(folder / "all.parquet")
    for index in range(1, 10):
        (folder / f"{index}.parquet").unlink()
    os.sync()
    return folder / "0.parquet", folder / "all.parquet"


def _watched(*arguments: object, cap: int | None = None, **variables: str) -> tuple[float, float, str]:
    """A command's seconds, its peak private memory in MB, and its output."""

    def limit() -> None:
        if cap:
            resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

    with tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        command = [sys.executable, "-m", "surefit", *map(str, arguments)]
        process = psutil.Popen(command, stdout=output, env=os.environ | variables, preexec_fn=limit)
        while process.poll() is None:
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.02)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return time.perf_counter() - start, peak / 1e6, output.read()


def _differences(found: dict[str, Any], expected: dict[str, Any]) -> str:
    def worst(key: str) -> float:
        pairs = zip(found["coefficients"], expected["coefficients"], strict=True)
        return max(abs(a[key] / b[key] - 1) for a, b in pairs)

    return f"estimates differ by {worst('estimate'):.0e}, standard errors by {worst('std_error'):.0e}"


def streaming(seed: int) -> None:
    print("\nsurefit fit on one Parquet file of 20 columns, whole process, with standard errors and leave-one-out")
    with tempfile.TemporaryDirectory() as name:
        small, large = _write(folder := Path(name), seed)

        def run(label: str, rows: float, *arguments: object, **how: Any) -> Any:
            seconds, peak, output = _watched(*arguments, **how)
            result = json.loads(output or "{}")
            passes = f"   passes: {result['solver']['passes']}" if "solver" in result else ""
            print(
                f"  {label:44}{seconds:7.1f} s {seconds / rows * 1e9:5.0f} ns a row {peak:6.0f} MB{passes}", flush=True
            )
            return result

        scan, _ = best_time(lambda: pl.scan_parquet(large).sum().collect(engine="streaming"), 0)
        print(f"  {'one scan of 40 million rows by polars':44}{scan:7.1f} s")
        for kind, (target, other) in TARGETS.items():
            options = ("--target", target, "--exclude", other, "--json", "--out", folder / "model.json")
            _watched("fit", small, *options)  # compiles the kernels
            whole = run(f"{kind}, 4 million rows, in memory", 4e6, "fit", small, *options, SUREFIT_STREAM_MB="1e6")
            print(f"    {_differences(run(f'{kind}, 4 million rows', 4e6, 'fit', small, *options, **STREAMED), whole)}")
            streamed = run(f"{kind}, 40 million rows", 4e7, "fit", large, *options, **STREAMED)
            if psutil.virtual_memory().available > 16e9:
                whole = run(f"{kind}, 40 million rows, in memory", 4e7, "fit", large, *options, SUREFIT_STREAM_MB="1e6")
                print(f"    {_differences(streamed, whole)}")
        run(f"logistic, 40 million rows, capped at {CAP / 1e9} GB", 4e7, "fit", large, *options, cap=CAP)
        run("evaluate, 40 million rows", 4e7, "evaluate", folder / "model.json", large, "--json")
        run("predict, 40 million rows", 4e7, "predict", folder / "model.json", large, "--out", folder / "p.parquet")


def cluster(seed: int) -> None:
    import dask.array as da
    from distributed import Client, wait

    from surefit.core.sources.connection import local_cluster

    work, parts = dense(FILE_ROWS, 20, "binary", seed), 16
    with local_cluster(2) as workers, Client(workers) as client, tempfile.TemporaryDirectory() as folder:
        da.to_npy_stack(f"{folder}/X", da.from_array(work.X, (FILE_ROWS // parts, -1)))
        da.to_npy_stack(f"{folder}/y", da.from_array(work.y, FILE_ROWS // parts))
        X, y = client.persist([da.from_npy_stack(f"{folder}/{name}", None) for name in "Xy"])
        wait([X, y])
        print(f"\nlogistic on a Dask array of 4 million x 20 in {parts} chunks, held by two workers")
        seconds, fitted = best_time(lambda: surefit.LogisticRegression(l2=work.l2, scale="none").fit(X, y), 10)
        _passes(X, y)
        found = {"surefit": (seconds, fitted)} | _peers_on_a_cluster(X, y)
        costs = {}
        for name, (_, each) in found.items():
            slopes = np.ravel(each.coef_)
            costs[name] = work.objective(work.X @ slopes + each.intercept_, slopes)
        for name, (taken, _) in found.items():
            gap = costs[name] / np.nanmin(list(costs.values())) - 1
            verdict = "" if gap <= GAP else "  misses the optimum"
            print(f"  {name:44}{taken:9.3f} s   gap {gap:7.1e} {taken / seconds:6.1f}x{verdict}", flush=True)


def _peers_on_a_cluster(X: Any, y: Any) -> dict[str, tuple[float, Any]]:
    from dask import compute
    from dask_ml.linear_model import LogisticRegression as DaskML
    from sklearn.linear_model import LogisticRegression

    peers = {
        "dask-ml newton": lambda: DaskML(solver="newton").fit(X, y),
        "dask-ml lbfgs": lambda: DaskML(solver="lbfgs").fit(X, y),
        # Its default solver runs for many minutes if it is not stopped.
        "dask-ml admm, 2 iterations": lambda: DaskML(max_iter=2).fit(X, y),
        "collecting, then scikit-learn": lambda: LogisticRegression(solver="newton-cholesky").fit(*compute(X, y)),
    }
    found = {}
    for name, fit in peers.items():
        start = time.perf_counter()
        fitted = fit()
        found[name] = time.perf_counter() - start, fitted
    seconds, fitted = best_time(peers["dask-ml newton"], 0)
    return found | {"dask-ml newton": (seconds, fitted)}


def _passes(X: Any, y: Any) -> None:
    """The seconds and bytes of each reduction in a fit with inference, by the function that asked for it."""
    import cloudpickle

    from surefit.core.sources.cluster import ClusterSource

    reduce, totals = ClusterSource.reduce, {}

    def timed(source: Any, summarise: Any, *merge: Any) -> Any:
        start, frame = time.perf_counter(), sys._getframe(1)
        while Path(frame.f_code.co_filename).stem in ("source", "design", "cluster") or "<" in frame.f_code.co_name:
            frame = frame.f_back
        result = reduce(source, summarise, *merge)
        figures = [
            1,
            time.perf_counter() - start,
            len(cloudpickle.dumps((source.fetch, summarise))),
            len(cloudpickle.dumps(result)),
        ]
        totals[frame.f_code.co_name] = np.add(totals.get(frame.f_code.co_name, 0), figures)
        return result

    ClusterSource.reduce = timed
    seconds, _ = best_time(lambda: totals.clear() or surefit.LogisticRegression(inference=True).fit(X, y), 0)
    ClusterSource.reduce = reduce
    print(f"  with standard errors and leave-one-out: {seconds:.2f} s. Each reduction, on average:")
    for name, (count, taken, sent, received) in totals.items():
        sizes = f"{sent / count:10,.0f} bytes a task {received / count:12,.0f} bytes back"
        print(f"    {name:26}{count:3.0f} x {taken / count:6.3f} s {sizes}")
