"""Time surefit beside its peers on the workloads: `make bench`, or `python bench/run.py [WORKLOAD...]`.

A time counts only if the fit's objective is within the workloads' GAP of the best one seen.
"""

import argparse
import multiprocessing
import os
import platform
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import everyday
import numpy as np
from chart import draw
from contenders import Contender, objective, ours, peers
from extras import JOBS
from timing import best_time
from workloads import GAP, WORKLOADS

PATIENCE = 1.25  # a peer is stopped once it has taken this many times as long as the best one so far


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: float
    cost: float
    passes: int | None = None


def time_ours(work: Any) -> Timing:
    contender = ours(work)
    seconds, fitted = best_time(lambda: contender.settings[0]().fit(work.X, work.y))
    return Timing("surefit", seconds, objective(work, contender, fitted), fitted.model_.result.facts.solver.passes)


def _time_peer(work: Any, contender: Contender, target: float, pipe: Any) -> None:
    for make in contender.settings:
        pipe.send(None)
        start = time.perf_counter()
        fitted = make().fit(contender.features, work.y)
        seconds = time.perf_counter() - start
        pipe.send(timing := Timing(contender.name, seconds, objective(work, contender, fitted)))
        if timing.cost <= target:
            pipe.send("repeating")
            again, _ = best_time(lambda make=make: make().fit(contender.features, work.y))
            pipe.send(Timing(contender.name, min(seconds, again), timing.cost))
            break
        if np.max(getattr(fitted, "n_iter_", None) or 0) >= (getattr(fitted, "max_iter", None) or np.inf):
            break
    pipe.send("done")


def time_peer(work: Any, contender: Contender, target: float, limit: float) -> Timing | None:
    """In a child process, so that a hopeless fit can be stopped. Its last finished fit, if any."""
    context = multiprocessing.get_context("fork")
    receiving, sending = context.Pipe(duplex=False)
    child = context.Process(target=_time_peer, args=(work, contender, target, sending))
    child.start()
    sending.close()
    timing, wait = None, None
    while receiving.poll(wait) and (message := receiving.recv()) != "done":
        wait = limit if message is None else None
        timing = message if isinstance(message, Timing) else timing
    child.kill()
    child.join()
    return timing


def race(name: str, work: Any, gap: float, alone: bool) -> tuple[float, str] | None:
    own = time_ours(work)
    timings, limit = [own], 60.0
    for contender in [] if alone else sorted(peers(work), key=lambda each: "newton-ch" not in each.name):
        timing = time_peer(work, contender, own.cost * (1 + gap), limit)
        timings.append(timing or Timing(contender.name, np.inf, np.nan))
        if timing and timing.cost <= own.cost * (1 + gap):
            limit = min(limit, PATIENCE * timing.seconds + 1)
    least = np.nanmin([timing.cost for timing in timings])
    reads = ""
    if isinstance(work.X, np.ndarray) and work.X.size > 1e6:
        vector = np.ones(work.X.shape[1])
        reads = f", {own.seconds / best_time(lambda: work.X @ vector, 0.5)[0]:.1f} reads of X"
    print(f"\n{name}: {work.X.shape[0]:,} x {work.X.shape[1]:,}; surefit's passes: {own.passes}{reads}")
    for timing in timings:
        excess = timing.cost / least - 1
        verdict = f"{timing.seconds / own.seconds:6.1f}x" if excess <= gap else "  misses the optimum"
        figures = (
            f"{timing.seconds:9.4f} s   gap {excess:7.1e} {verdict}"
            if timing.seconds < np.inf
            else "  stopped: slower than the best peer"
        )
        print(f"  {timing.name:30}{figures}")
    if rivals := [timing for timing in timings[1:] if timing.cost / least - 1 <= gap]:
        best = min(rivals, key=lambda timing: timing.seconds)
        ratio = f"{best.seconds / own.seconds:.1f}x" if own.cost / least - 1 <= gap else "none: surefit missed it"
        print(f"  ratio to the fastest peer at the optimum ({best.name}): {ratio}", flush=True)
        return (best.seconds / own.seconds, best.name) if own.cost / least - 1 <= gap else None
    return None


def describe_machine() -> None:
    def installed(package: str) -> str:
        try:
            return f"{package} {version(package)}"
        except PackageNotFoundError:
            return f"no {package}"

    packages = ("surefit", "numpy", "numba", "scikit-learn", "glum", "scikit-learn-intelex")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    print(", ".join(map(installed, packages)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="names, or their starts; default: all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=float, default=1.0, help="times the usual rows of the everyday jobs")
    parser.add_argument("--alone", action="store_true", help="time only surefit")
    parser.add_argument("--chart", type=Path, help="draw the ratios to this image")
    arguments = parser.parse_args()

    warnings.simplefilter("ignore")
    describe_machine()
    ratios, known = {}, [*everyday.JOBS, *WORKLOADS, *JOBS]
    for start in (start for start in arguments.workloads if not any(name.startswith(start) for name in known)):
        parser.error(f"{start} starts none of {', '.join(known)}")
    for name in (name for name in known if name.startswith(tuple(arguments.workloads) or "")):
        if name in JOBS:
            JOBS[name](arguments.seed)
        elif name in WORKLOADS:
            ratios[name] = race(name, WORKLOADS[name](arguments.seed), GAP, arguments.alone)
        else:
            # In a new process, so that no job inherits another's threads or memory, and the peers can still be forked.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                ratio, peer, line = pool.submit(everyday.race, name, arguments.seed, arguments.size).result()
            ratios[name] = (ratio, peer) if ratio else None
            print(line, flush=True)
    if arguments.chart:
        draw({name: ratio for name, ratio in ratios.items() if ratio}, arguments.chart)


if __name__ == "__main__":
    main()
