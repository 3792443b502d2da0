"""Who is timed. Each contender has settings from loose to tight, and the first that is right counts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import scipy.sparse as sp

import surefit

TOLERANCES = (1e-4, 1e-5, 1e-6, 1e-8)
MOST_ITERATIONS = 300


@dataclass(frozen=True)
class Contender:
    name: str
    settings: list[Callable[[], Any]]  # each makes an estimator
    features: Any  # X in the form that it takes; converting is not timed


def ours(work: Any) -> Contender:
    kind = surefit.LinearRegression if work.family == "linear" else surefit.LogisticRegression
    return Contender("surefit", [partial(kind, l2=work.l2, scale="none")], work.X)


def peers(work: Any) -> Iterator[Contender]:
    from glum import GeneralizedLinearRegressor
    from sklearn import linear_model

    matrix = _one_hot(work.X) if hasattr(work.X, "columns") else work.X
    dense, narrow = isinstance(matrix, np.ndarray), matrix.shape[1] <= 5000
    libraries = {"scikit-learn": linear_model}
    if find_spec("sklearnex") and dense:
        from sklearnex import linear_model as intelex

        libraries["intelex"] = intelex
    for library, models in libraries.items():
        if work.family == "linear":
            yield Contender(f"{library} Ridge", [partial(models.Ridge, alpha=work.l2)], matrix)
            continue
        solvers = ["lbfgs"] if library == "intelex" else ["newton-cholesky"] * narrow + ["lbfgs", "newton-cg"]
        for solver in solvers:
            make = partial(models.LogisticRegression, C=1 / work.l2, solver=solver, max_iter=MOST_ITERATIONS)
            yield Contender(f"{library} {solver}", [partial(make, tol=tol) for tol in TOLERANCES], matrix)
    if work.family != "multinomial" and narrow:
        family = "normal" if work.family == "linear" else "binomial"
        make = partial(GeneralizedLinearRegressor, family=family, alpha=work.l2 / len(work.y), l1_ratio=0)
        yield Contender("glum", [partial(make, gradient_tol=tol) for tol in TOLERANCES], work.X)


def _one_hot(frame: Any) -> Any:
    from sklearn.preprocessing import OneHotEncoder

    levels = OneHotEncoder().fit_transform(frame.select_dtypes("category"))
    return sp.hstack([sp.csr_matrix(frame.select_dtypes("number").to_numpy()), levels], format="csr")


def objective(work: Any, contender: Contender, fitted: Any) -> float:
    score = getattr(fitted, "decision_function", None) or getattr(fitted, "linear_predictor", None) or fitted.predict
    return work.objective(np.asarray(score(contender.features), np.float64), fitted.coef_)
