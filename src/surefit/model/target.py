"""What a model predicts."""

from dataclasses import dataclass
from typing import Literal

from surefit.tables import ColumnType
from surefit.terms.effects import Variable


@dataclass(frozen=True)
class Baseline:
    """The training rows' target, and the model with no features that every measure is compared with."""

    summary: tuple[float, ...]  # the mean and standard deviation, or the share of each numbered class
    null: tuple[float, ...] | None = None  # that model's intercepts, if an offset keeps them from following from those


@dataclass(frozen=True)
class Target:
    type: ColumnType
    functions: tuple[str, ...] = ()  # a formula's transform, which predictions undo
    classes: tuple[str, ...] = ()
    positive: str | None = None
    labels: Literal["text", "number", "boolean"] = "text"  # how the user's frame held the classes
    trials: str | None = None  # the column of trials, if the target is their share that succeeded
    successes: bool = False  # whether the target's column counts those instead

    @property
    def variable(self) -> Variable:
        return Variable(self.type.name, functions=self.functions)

    @property
    def numbered(self) -> tuple[str, ...]:
        """The classes as the engine numbers them: of two, the positive one is 1."""
        return tuple(sorted(self.classes, key=lambda label: label == self.positive))
