"""The rows that a separated level or flag makes certain.

No other change moves them, so they have no part in its effect.
"""

import numpy as np

from surefit.arrays import Mask
from surefit.model.records import STATUSES
from surefit.model.result import Result
from surefit.terms.dataset import Dataset
from surefit.terms.encoding import Chunk
from surefit.terms.inputs import Number


def certain_rows(result: Result, data: Dataset) -> dict[tuple[str, ...], Mask]:
    """Return the rows by the columns that decide them. Among three classes or more, a level rules out only some."""
    encoding, separated = result.encoding, np.zeros(result.encoding.layout.terms, bool)
    status = result.estimates.status[0] * (not result.family.by_class)
    separated[: len(status)] = status == STATUSES.index("separated")
    for slots, absorbed in zip(encoding.absorbed_slots, result.facts.absorbed, strict=True):
        separated[slots.terms.ravel()[list(absorbed.certain)]] = True
    found, chunk = dict[tuple[str, ...], Mask](), Chunk(encoding, data, scoring=True)
    for slots in encoding.layout.slots if separated[1:].any() and not separated[0] else ():
        effect, marks = slots.effect, separated[slots.terms]
        known = encoding.inputs[effect.columns[0]]
        flag = effect.degree == 1 and (effect.factors[0][0].is_flag or (isinstance(known, Number) and known.flag))
        if marks.any() and not effect.numbers:
            found[effect.columns] = found.get(effect.columns, False) | chunk.at_levels(slots, separated)
        elif marks.any() and flag:
            found[effect.columns] = found.get(effect.columns, False) | (chunk.product(effect) != 0)
    return found
