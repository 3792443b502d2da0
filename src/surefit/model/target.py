"""What a model predicts."""

from collections.abc import Sequence
from math import floor, log10
from typing import Literal

import numpy as np

from surefit.arrays import Floats
from surefit.records import record
from surefit.tables import ColumnType
from surefit.terms.expressions import Expression

MARGIN = 0.5  # of a training range. A prediction or a feature that is further beyond it is not ordinary.


def plausible_range(low: float, high: float) -> tuple[float, float] | None:
    """Return the limits of an ordinary prediction for a target of this range, rounded so as to tell no row's value."""
    if not 0 < (width := high - low) < np.inf:
        return None
    digits = 1 - floor(log10(width))
    return round(low - MARGIN * width, digits), round(high + MARGIN * width, digits)


@record
class Baseline:
    """The training rows' target, and the model with no features that every measure is compared with."""

    summary: tuple[float, ...]  # the mean and standard deviation, or the share of each numbered class
    null: tuple[float, ...] | None = None  # that model's intercepts, if an offset keeps them from following from those
    # A quantity's prediction is flagged outside these limits, which are in the target's own units.
    plausible: tuple[float, float] | None = None


@record
class Target:
    type: ColumnType
    transform: Expression | None = None  # what a formula fits in its place, which predictions undo
    classes: tuple[str, ...] = ()
    positive: str | None = None
    labels: Literal["text", "number", "boolean"] = "text"  # how the user's frame held the classes
    trials: str | None = None  # the column of trials, if the target is their share that succeeded
    successes: bool = False  # whether the target's column counts those instead
    outcome: Expression | None = None  # if the target is no column of the table, but is computed from some
    sources: tuple[ColumnType, ...] = ()  # those columns
    reference: str | None = None  # the class that the user chose to measure the others against

    @property
    def name(self) -> str:
        """The name of what is fitted, with any function of it."""
        return self.transform.spelling if self.transform else self.type.name

    @property
    def is_logged(self) -> bool:
        """Whether what is fitted is just the natural logarithm, so that its differences are ratios."""
        return self.name == f"log({self.type.name})"

    @property
    def columns(self) -> tuple[ColumnType, ...]:
        """The columns that a table needs to have the target."""
        return self.sources or (self.type,)

    def undo(self, values: Floats) -> Floats:
        return self.transform.undo(values) if self.transform else values

    def undo_limits(self, low: Floats, high: Floats) -> list[Floats]:
        """A transform that falls, such as log(100 − y), turns them round."""
        low, high = self.undo(low), self.undo(high)
        return [np.where(low > high, high, low), np.where(low > high, low, high)] if self.transform else [low, high]

    @property
    def numbered(self) -> tuple[str, ...]:
        """The classes as the engine numbers them: of two, the positive one is 1."""
        return tuple(sorted(self.classes, key=lambda label: label == self.positive))

    @property
    def as_held(self) -> Sequence[str | bool | int | float]:
        """The `numbered` classes in the type that the user's frame held, which predictions have too."""
        if self.labels == "text":
            return self.numbered
        if self.labels == "boolean":
            return [label == "True" for label in self.numbered]
        whole = all(label.lstrip("-").isdigit() and abs(int(label)) < 2**63 for label in self.numbered)
        return [int(label) if whole else float(label) for label in self.numbered]
