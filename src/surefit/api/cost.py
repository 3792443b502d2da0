"""The cost and its gradient in the course's notation, for checking one's own work."""

from typing import Any

import numpy as np

from surefit.arrays import Floats
from surefit.core.block import Block
from surefit.core.matrix import Matrix, Units
from surefit.core.storage import Dense
from surefit.errors import DataError, OptionError
from surefit.families import Family
from surefit.families.binary import Binary
from surefit.families.gaussian import Gaussian
from surefit.families.multinomial import Multinomial
from surefit.response import Response


def cost(theta: Any, X: Any, y: Any, model: str = "linear", l2: Any = 0.0, l1: float = 0.0) -> tuple[float, Floats]:
    """J(θ) and its gradient, which has the shape of `theta`.

        J = (1/m)·[Σ loss + ½·Σ l2·θⱼ² + l1·Σ|θⱼ|],  with j from 1

    `theta[0]` is the intercept, so `X` has no column of ones; nothing is scaled. `l2` is one number or one
    for each column. A logistic `y` is 0 or 1; for the softmax cost, `theta` has a column for each class and
    `y` numbers the classes from 0. Under `l1`, a coefficient of 0 adds nothing to the gradient.
    """
    if model not in ("linear", "logistic"):
        raise OptionError(f"model is 'linear' or 'logistic', not {model!r}.")
    given, features, target, ridge, lasso = (
        _numbers(name, values) for name, values in (("theta", theta), ("X", X), ("y", y), ("l2", l2), ("l1", l1))
    )
    features, target = features[:, None] if features.ndim == 1 else features, target.ravel()
    if features.ndim != 2 or len(features) != len(target) or not len(target):
        raise DataError(f"X must have one row for each of y's {len(target)} values, not the shape {features.shape}.")
    columns = features.shape[1]
    if given.ndim not in (1, 2) or len(given) != columns + 1:
        raise DataError(
            f"theta must have {columns + 1} entries, the intercept and one for each column of X, not the shape "
            f"{given.shape}. X takes no column of ones."
        )
    if ridge.shape not in ((), (columns,)) or lasso.ndim or (ridge < 0).any() or lasso < 0:
        raise OptionError(f"l1 is a number from 0, and l2 is one such number or {columns} of them.")
    coefficients = given.reshape(columns + 1, -1).T
    family, target = _family(model, len(coefficients), target)
    matrix = Matrix(Block(Dense.of_array(features), None, Response(target)), Units(np.zeros(columns), np.ones(columns)))
    loss, gradient = matrix.gradient(coefficients, family)
    slopes = coefficients[:, 1:]
    gradient[:, 1:] += ridge * slopes + lasso * np.sign(slopes)
    total = loss + np.sum(ridge * slopes**2) / 2 + lasso * np.abs(slopes).sum()
    return float(total) / len(target), gradient.T.reshape(given.shape) / len(target)


def _numbers(name: str, values: Any) -> Floats:
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values, np.float64)
    except (TypeError, ValueError):
        raise DataError(f"{name} must be numbers.") from None
    if not np.isfinite(array).all():
        raise DataError(f"{name} holds a NaN or an infinity. Give finite numbers.")
    return array


def _family(model: str, outputs: int, target: Floats) -> tuple[Family, Any]:
    classes = 0 if model == "linear" else max(outputs, 2)
    if not classes and outputs > 1:
        raise DataError("A linear model has one column of theta.")
    if classes and not np.isin(target, np.arange(classes)).all():
        raise DataError(f"For this theta, y must hold only the class numbers 0 to {classes - 1}.")
    family = Multinomial(outputs) if outputs > 1 else Binary() if classes else Gaussian()
    return family, target.astype(np.intp) if classes else target
