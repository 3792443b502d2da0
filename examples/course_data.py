"""Writes made-up stand-ins for the data of Andrew Ng's machine learning course into the current folder.

They have the names and formats of the course's files. A file that is already there is kept.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import RandomState
from scipy.io import savemat


def write_text(path: Path, *columns: np.ndarray) -> None:
    np.savetxt(path, np.column_stack(columns), fmt="%.6g", delimiter=",")


def profits(path: Path, rng: RandomState) -> None:
    population = 5 + rng.exponential(3.2, 97)
    write_text(path, population, -4 + 1.2 * population + rng.normal(0, 3, 97))


def houses(path: Path, rng: RandomState) -> None:
    area = rng.lognormal(7.55, 0.35, 47).round()
    bedrooms = np.clip(1.8 + area / 1500 + rng.normal(0, 0.6, 47), 1, 5).round()
    write_text(path, area, bedrooms, (70_000 + 135 * area + rng.normal(0, 60_000, 47)).round(-2))


def admissions(path: Path, rng: RandomState) -> None:
    scores = rng.uniform(30, 100, (100, 2))
    write_text(path, scores, 0.18 * (scores.sum(axis=1) - 124) + rng.logistic(size=100) > 0)


def chips(path: Path, rng: RandomState) -> None:
    radius, angle = np.sqrt(rng.uniform(0, 1, 118)), rng.uniform(0, 2 * np.pi, 118)
    write_text(path, radius * np.cos(angle), radius * np.sin(angle), radius + rng.normal(0, 0.12, 118) < 0.7)


def digits(path: Path, rng: RandomState) -> None:
    """Blends of ten random patterns of 20 by 20 pixels. As in the course, the labels run from 1 to 10."""
    patterns, labels = rng.uniform(size=(10, 400)) < 0.25, np.repeat(np.arange(10), 50)
    pixels = (np.eye(10)[labels] + rng.normal(0, 0.3, (len(labels), 10))) @ patterns / 3
    savemat(path, {"X": pixels, "y": (labels[:, None] + 1).astype(np.uint8)})


def dam(path: Path, rng: RandomState) -> None:
    arrays = {}
    for part, rows in (("", 12), ("val", 21), ("test", 21)):
        level = rng.permutation(np.linspace(-48, 40, rows) + rng.normal(0, 2, rows))[:, None]
        arrays |= {f"X{part}": level, f"y{part}": 7 + 0.4 * level + 0.007 * level**2 + rng.normal(0, 2.5, level.shape)}
    savemat(path, arrays)


WRITERS: dict[str, Callable[[Path, RandomState], None]] = {
    "ex1data1.txt": profits,
    "ex1data2.txt": houses,
    "ex2data1.txt": admissions,
    "ex2data2.txt": chips,
    "ex3data1.mat": digits,
    "ex5data1.mat": dam,
}

if __name__ == "__main__":
    for name, write in WRITERS.items():
        if Path(name).exists():
            print(f"Kept your {name}.")
        else:
            # Unlike default_rng, RandomState gives the same numbers in every NumPy release.
            write(Path(name), RandomState(0))
