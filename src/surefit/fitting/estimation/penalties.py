"""Which terms of a model share a penalty that is estimated from the rows."""

import numpy as np

from surefit.arrays import Integers
from surefit.glm.marginal import Blocks
from surefit.terms.layout import Layout

# Updates end at these gains in the log marginal likelihood: one that moves no test, one that moves no held-out loss,
# and one that leaves the residuals as they are.
TO_EXPLAIN, TO_PREDICT, TO_SEARCH = 1e-3, 0.1, 2.0
_LINES, _LEVELS, _CURVES, _PAIRS = range(4)  # the kinds of block that share a prior


def blocks_of(layout: Layout, l2: object) -> Blocks:
    """Return a block for each s() term. With `l2` as "each" every other effect has one too, and as "auto" one for all.

    A curve's straight line counts among those others.
    """
    owners, kinds = np.full(layout.terms, -1), list[int]()

    def add(terms: Integers, kind: int) -> None:
        if terms.size:
            owners[terms] = len(kinds)
            kinds.append(kind)

    for slots in layout.wholes:
        effect, terms = slots.effect, slots.terms
        numbers = any(variable.role == "number" for variable, _ in effect.factors)
        if effect.penalised:
            kind = _PAIRS if effect.degree > 1 else _CURVES if numbers else _LEVELS
            add(terms[effect.has_line :], kind)
            terms = terms[: effect.has_line]
        if l2 == "each":
            add(terms, _LINES if numbers else _LEVELS)
    if l2 == "auto":
        add(np.flatnonzero(owners < 0)[1:], _LINES)
    return Blocks(owners, np.array(kinds, np.intp) if l2 == "each" else None)
