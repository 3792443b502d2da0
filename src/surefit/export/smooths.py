"""An s() term for an export: all its columns together, as one polynomial for each stretch or cell of a grid."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import prod

import numpy as np

from surefit.arrays import Floats
from surefit.graph import nodes
from surefit.graph.nodes import Node
from surefit.records import record
from surefit.terms.smooths import Smooth


@record
class Axis:
    """Where a row lies along one of the term's columns."""

    place: Node  # its stretch, or its level
    run: Node | None  # how far into the stretch
    pieces: Floats  # (powers, the term's columns, places), as `Smooth.pieces`

    @staticmethod
    def of_number(value: Node, basis: Smooth) -> "Axis":
        below = ((value < knot, at) for at, knot in enumerate(basis.knots))
        place, (starts, lengths) = nodes.choose(*below, otherwise=len(basis.knots)), basis.stretches
        run = (value - nodes.pick(starts.tolist(), place)) * nodes.pick((1 / lengths).tolist(), place)
        return Axis(place, run, basis.pieces)

    @staticmethod
    def of_levels(place: Node, count: int) -> "Axis":
        return Axis(place, None, np.eye(count)[None])


def surface(axes: Sequence[Axis]) -> Callable[[Floats], Node]:
    """Return the function from the term's coefficients, with an axis for each of these, to its value."""
    first, *others = axes
    cell = reduce(lambda outer, each: nodes.combine(outer, each.pieces.shape[2], each.place), others, first.place)

    def horner(table: Floats, runs: Sequence[Node | None]) -> Node:
        if not runs:
            return nodes.pick(table.tolist(), cell)
        return reduce(lambda higher, lower: higher * runs[0] + lower, [horner(each, runs[1:]) for each in table[::-1]])  # type: ignore[operator]

    def value(coefficients: Floats) -> Node:
        for axis in axes:
            coefficients = np.tensordot(coefficients, axis.pieces, (0, 1))
        count = 2 * len(axes)
        table = coefficients.transpose(*range(0, count, 2), *range(1, count, 2))
        return horner(table.reshape(*table.shape[: len(axes)], prod(table.shape[len(axes) :])), [a.run for a in axes])

    return value
