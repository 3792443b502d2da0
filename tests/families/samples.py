"""A seeded table for each family, with the options that fit it and statsmodels' family for it."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.special import expit, ndtr

FORMULA = "y ~ a + b + g"
_LOG, _PROBIT = sm.families.links.Log(), sm.families.links.Probit()
OPTIONS = {
    "poisson": {"model": "poisson"},
    "negbin": {"model": "negbin"},
    "gamma": {"model": "gamma"},
    "tweedie": {"model": "tweedie", "power": 1.3},
    "probit": {"model": "probit"},
    "trials": {"trials": "n"},
    "probit trials": {"trials": "n", "model": "probit"},
    "shares": {"model": "logistic"},
    "ordinal": {"model": "ordinal"},
}
PEERS = {
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(_LOG),
    "tweedie": sm.families.Tweedie(_LOG, 1.3),
    "probit": sm.families.Binomial(_PROBIT),
    "trials": sm.families.Binomial(),
    "probit trials": sm.families.Binomial(_PROBIT),
    "shares": sm.families.Binomial(),
}
POSITIVE = ("poisson", "negbin", "gamma", "tweedie")


def design(data):
    return np.column_stack([np.ones(len(data)), data.a, data.b, data.g == "q", data.g == "r"]).astype(float)


def drawn(name, eta, trials, random):
    mean = np.exp(eta)
    return {
        "poisson": lambda: random.poisson(mean),
        "negbin": lambda: random.poisson(mean * random.gamma(2, 1 / 2, len(eta))),
        "gamma": lambda: random.gamma(3, mean / 3),
        # A Poisson number of gamma amounts, with the power 1.3 and a dispersion of 2.
        "tweedie": lambda: random.gamma(random.poisson(mean**0.7 / 1.4) * 7 / 3, 0.6 * mean**0.3),
        "probit": lambda: (random.random(len(eta)) < ndtr(eta - 0.7)) * 1,
        "trials": lambda: random.binomial(trials, expit(eta - 0.7)),
        "probit trials": lambda: random.binomial(trials, ndtr(eta - 0.7)),
        "shares": lambda: random.beta(5 * expit(eta - 0.7), 5 * expit(0.7 - eta)),
        "ordinal": lambda: np.digitize(eta + random.logistic(size=len(eta)), [-0.5, 0.7, 2]),
    }[name]()


def sample(name, rows=300, seed=0, offset=False):
    """`a` and `g` matter, and `b` does not. With `offset`, so does the column `o`, which is the log of `e`."""
    random = np.random.default_rng(seed)
    a, exposure = random.normal(size=rows), random.uniform(0.5, 2, rows)
    data = pd.DataFrame(
        {"a": a, "b": 50 + 8 * a + 15 * random.normal(size=rows), "g": random.choice(list("pqr"), rows)}
    )
    data = data.assign(
        n=random.integers(1, 12, rows), e=exposure, o=np.log(exposure), site=random.integers(40, size=rows)
    )
    return data.assign(
        y=drawn(name, design(data) @ [0.7, 0.4, 0, 0.3, -0.3] + offset * data.o.to_numpy(), data.n, random)
    )
