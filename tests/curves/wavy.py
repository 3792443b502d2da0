"""A seeded table with a curve, a cycle, a pair and a category, and a target for each family."""

import numpy as np
import polars as pl
from scipy.special import expit


def wave(x):
    return np.sin(2 * np.pi * x)


def wavy(rows=600, seed=0):
    random = np.random.default_rng(seed)
    x, z, u = random.random((3, rows))
    hour, group = random.uniform(0, 24, rows), random.integers(0, 12, rows)
    eta = wave(x) + 0.5 * z + 0.4 * random.normal(size=12)[group]
    return pl.DataFrame(
        {
            "x": x,
            "z": z,
            "u": u,
            "hour": hour,
            "group": np.array(list("abcdefghijkl"))[group],
            "side": random.choice(["left", "right"], rows),
            "w": random.integers(1, 4, rows),
            "linear": eta + 0.5 * random.normal(size=rows),
            "logistic": (random.random(rows) < expit(2 * eta)).astype(int),
            "poisson": random.poisson(np.exp(eta)),
            "gamma": random.gamma(4, np.exp(eta) / 4),
            "grade": np.array(["low", "mid", "top"])[np.digitize(2 * eta + random.logistic(size=rows), [-1, 1.5])],
        }
    )
