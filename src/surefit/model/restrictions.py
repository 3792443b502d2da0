"""The linear restrictions that make one model another, such as those that straighten ns(x, 4) into x.

A model keeps no rows, so both are evaluated on made-up ones. What the smaller's terms cannot reproduce of the larger's
linear predictor must then be 0.
"""

from dataclasses import replace

import numpy as np

from surefit.arrays import Array, Floats
from surefit.model.covariance import Covariance
from surefit.model.result import Result
from surefit.model.scoring import explicit_matrix
from surefit.response import Response
from surefit.tables import Column
from surefit.terms.dataset import Dataset
from surefit.terms.inputs import Category, Input, Number, level_values

_ROWS_A_TERM, _MOST_TERMS = 50, 300  # Each level then has rows, and the decompositions take under a second.
_ROUNDING = 1e-7  # of the largest singular value


def restrictions(small: Result, large: Result) -> tuple[Floats, Floats] | None:
    """Return the restrictions' values in the larger and a root of their covariance, unless it has too many terms."""
    terms, covariance = large.encoding.explicit.layout.terms, Covariance(large)
    if terms > _MOST_TERMS or not covariance.root.size:
        return None
    random, both = np.random.default_rng(0), (small.encoding.inputs, large.encoding.inputs)
    cells = {
        name: _cells([inputs[name] for inputs in both if name in inputs], random.random(terms * _ROWS_A_TERM))
        for name in both[1]
    }
    try:
        inner, outer = (_terms(each, cells) for each in (small, large))
    except ValueError:
        return None  # One model's levels, such as '$5', are not spelt as the other's numbers.
    known = np.isfinite(inner).all(axis=1) & np.isfinite(outer).all(axis=1)
    inner, outer = inner[known] / np.abs(inner[known]).max(axis=0, initial=1e-300), outer[known]
    left = outer - inner @ np.linalg.lstsq(inner, outer, rcond=None)[0]
    values = (large.predictor.coefficients[:, :terms] @ left.T).ravel()
    basis, sizes, turn = np.linalg.svd(np.vstack(left @ covariance.root), full_matrices=False)
    kept = sizes > _ROUNDING * sizes[0]
    return values @ basis[:, kept], sizes[kept, None] * turn[kept]


def _cells(inputs: list[Input], shares: Floats) -> Array:
    """Return a column's made-up cells: names of levels if either model has those, and otherwise numbers."""
    for known in inputs:
        if levels := known.type.levels or (("0", "1") if isinstance(known, Number) and known.flag else ()):
            return np.array(levels)[(shares * len(levels)).astype(int)]
    assert isinstance(known, Number)
    return (known.low or 0.0) + shares * ((known.high or 0.0) - (known.low or 0.0))


def _terms(result: Result, cells: dict[str, Array]) -> Floats:
    """Return the model's (rows, terms) design matrix for these cells."""
    encoding, columns = result.encoding.explicit, {}
    for name, known in encoding.inputs.items():
        values = cells[name]
        if values.dtype.kind == "U":
            levels, places = np.unique(values, return_inverse=True)
            if isinstance(known, Category):
                values = np.array([known.type.levels.index(level) for level in levels])[places]
            else:
                values = level_values(replace(known.type, levels=tuple(levels)))[places]
        columns[name] = Column(known.type, values)
    data = Dataset(columns, Response.unknown(len(next(iter(cells.values())))))
    of_terms = np.eye(encoding.layout.terms)
    of_terms[0, 0] = encoding.layout.intercept
    return explicit_matrix(result, data).times(encoding.widen(of_terms)).T
