"""The message for a design matrix or target that holds a NaN, an infinity or a number too large to square."""

from typing import Any

import numpy as np

from surefit.core.block import Block, Rows
from surefit.core.columns import Columns
from surefit.errors import DataError, MissingValue


def not_finite(rows: Rows, layout: Columns) -> DataError:
    """Why a sum over the rows was not finite: the first cell that is not, or else the largest one."""

    def worst(block: Block) -> list[tuple[float, int, int, float]]:
        cells = [(block.response.target[:, None], -1), (block.dense.read(), 1)]
        found: list[tuple[float, int, int, Any]] = []
        for values, first in cells:
            if values.size:
                sizes = np.nan_to_num(np.abs(values, dtype=np.float64), nan=np.inf, posinf=np.inf)
                row, column = np.unravel_index(sizes.argmax(), sizes.shape)
                found.append((-sizes[row, column], block.start + int(row), first + int(column), values[row, column]))
        if block.sparse and block.sparse.entries:
            stored = block.sparse.csr().tocoo()
            sizes = np.nan_to_num(np.abs(stored.data), nan=np.inf, posinf=np.inf)
            at = int(sizes.argmax())
            term = 1 + block.dense.width + int(stored.col[at])
            found.append((-sizes[at], block.start + int(stored.row[at]), term, stored.data[at]))
        return found

    _, row, term, value = min(rows.blocks.reduce(worst))
    name = "The target" if term < 0 else layout.names[term]
    if np.isnan(value) and term < 0:
        return DataError(f"The target is NaN in row {row + 1:,}. Drop such rows.")
    if np.isnan(value):
        return MissingValue(
            f"{name} is NaN in row {row + 1:,}. Fill or drop missing values, or pass a data frame to have them filled."
        )
    if np.isinf(value):
        return DataError(f"{name} reaches infinity in row {row + 1:,}. Correct the value, or rescale its column.")
    return DataError(f"{name} is {value:g} in row {row + 1:,}, too large to be squared. Rescale its column.")
