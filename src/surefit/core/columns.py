"""What the engine knows of a design's terms, apart from their values."""

import numpy as np

from surefit.arrays import Integers, Mask
from surefit.records import cached_property


class Columns:
    """The plain columns of a matrix. A formula's layout overrides what differs for categories and products.

    The intercept is term 0, even if the model has none.
    """

    has_categories = False

    def __init__(self, columns: int, intercept: bool) -> None:
        self.terms, self.intercept = 1 + columns, intercept

    @cached_property
    def order(self) -> Integers:
        """All terms in the order in which the later of two collinear ones gives way."""
        return np.arange(self.terms)

    @cached_property
    def indicators(self) -> Mask:
        """The terms that are never rescaled."""
        return np.zeros(self.terms, bool)

    @cached_property
    def degrees(self) -> Integers:
        """By term, the number of factors that it is the product of."""
        return np.minimum(np.arange(self.terms), 1)

    @cached_property
    def names(self) -> list[str]:
        return ["intercept", *(f"x{column}" for column in range(self.terms - 1))]

    def references(self, unpenalised: Mask, allowed: Mask, lost: Integers | None = None) -> Mask:
        """Return the unpenalised terms that are left out because a simpler effect already stands for them."""
        return np.zeros(self.terms, bool)

    def entangled(self, aliases: Integers, made_of: Mask) -> Mask:
        """Return the levels that make another effect's term collinear, and so stand for that too.

        `made_of` is (terms, aliases): which terms each of those collinear ones is a combination of.
        """
        return np.zeros(self.terms, bool)
