"""One figure for each column of X, by which scikit-learn's selectors can rank them."""

import numpy as np

from surefit.arrays import Floats
from surefit.model.result import Result


def column_importances(result: Result, names: list[str]) -> Floats:
    """Return the length of the standardised coefficients of all the terms that each column is in."""
    estimates = result.estimates
    sizes = np.where(np.isnan(estimates.standardised), estimates.estimate, estimates.standardised) * estimates.shown
    squares = np.square(sizes).sum(axis=0)
    if result.encoding.plain:
        return np.sqrt(squares[1:])
    own = (result.encoding.by_column.get(name, ()) for name in names)
    return np.sqrt([sum(squares[slots.terms].sum() for slots in each) for each in own])
