"""Offsets: columns that are added to the linear predictor with a coefficient of 1."""

from collections.abc import Mapping, Sequence

import numpy as np

from surefit.arrays import Floats, Mask, frozen
from surefit.graph import functions
from surefit.graph.nodes import Node, choose
from surefit.records import record
from surefit.tables import Column, ColumnType
from surefit.terms.expressions import Expression

_NO_EXPOSURE = -1e4  # stands for log 0. Its exponential is 0, whatever the terms add.
# Under a link, an offset that is larger than the first, or that varies by more than the second, is a factor beyond any
# in nature. It is most likely an exposure that lacks its log.
_LARGEST_OFFSET, _WIDEST_OFFSET = 100.0, 30.0


@record
class Offset:
    type: ColumnType
    logged: bool  # whether the column is an exposure, whose log is added
    typical: float = 0.0  # the column's mean in training
    expression: Expression | None = None  # of the column, if that is what is added

    @property
    def name(self) -> str:
        return self.expression.spelling if self.expression else self.type.name

    def of(self, values: Floats) -> Floats:
        """Return what is added for these values of the column: NaN for a missing one, or a negative exposure."""
        if self.expression:
            return self.expression.of({self.type.name: Column(self.type, values)})
        return np.where(values == 0, _NO_EXPOSURE, np.log(values)) if self.logged else values

    def node(self, cell: Node) -> Node:
        """Return what is added as a node of an export."""
        cell = functions.finite(cell)
        if self.expression:
            return self.expression.node(lambda _: cell)
        return choose((cell.equals(0.0), _NO_EXPOSURE), otherwise=functions.log(cell)) if self.logged else cell


def total_offset(offsets: Sequence[Offset], columns: Mapping[str, Column]) -> Floats | None:
    parts = [offset.of(columns[offset.type.name].values) for offset in offsets]
    return frozen(np.sum(parts, axis=0)) if parts else None


def implausible_offsets(offsets: Floats) -> Mask:
    """Return the rows whose offset cannot be meant under a link. A missing one is not marked."""
    return (np.abs(offsets) > _LARGEST_OFFSET) | (offsets > np.fmin.reduce(offsets, initial=np.inf) + _WIDEST_OFFSET)
