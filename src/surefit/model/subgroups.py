"""Splitting rows by one column, into groups that a sentence can name."""

import numpy as np

from surefit.arrays import Array, Floats, Mask
from surefit.terms.inputs import Category, Input
from surefit.terms.level_names import natural_order


def thirds(name: str, values: Floats) -> dict[str, Mask]:
    ordered, step = np.sort(values), (len(values) - 1) // 3
    low, high = ordered[step], ordered[-1 - step]
    lowest, highest = values <= low, (values >= high) & (values > low)
    return {f"{name} is low": lowest, f"{name} is middling": ~(lowest | highest), f"{name} is high": highest}


def subgroups(known: Input, values: Array, most: int) -> dict[str, Mask]:
    """Return the rows of the `most` commonest levels, of a flag's two values, or of a number's thirds."""
    name = known.type.name
    if isinstance(known, Category):
        places, common = known.places(values), known.commonest(most)
        return {
            f"{name} is {known.levels[at]}": places == at
            for at in natural_order(known.levels)
            if known.levels[at] in common
        }
    return (
        {f"{name} is {value}": values == value for value in (0, 1)}
        if known.flag
        else thirds(name, known.filled(values))
    )
