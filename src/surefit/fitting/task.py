"""A task: everything that a fit needs, whichever way it came in."""

from dataclasses import dataclass, field, replace
from typing import Any

from surefit.fitting.options import Options
from surefit.model.predictor import Kind
from surefit.model.target import Target
from surefit.notes import Note
from surefit.terms.features import Features


@dataclass(frozen=True)
class Task:
    features: Features
    target: Target
    options: Options
    counted: bool = True  # whether weights stand for repeated rows
    weight_unit: float = 1.0  # the mean of the user's relative weights
    identifiers: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    facts: dict[str, Any] = field(default_factory=dict)
    chosen: frozenset[str] = frozenset()  # the options that were `auto`

    @property
    def kind(self) -> Kind:
        if len(self.target.classes) <= 2:
            return "binary" if self.target.classes else "linear"
        return "ovr" if self.options.multiclass == "ovr" else "multinomial"

    def slightly_penalised(self) -> "Task":
        """For trial fits, which a slight penalty spares the search for separation."""
        if not self.target.classes or self.options.penalised:
            return self
        return replace(self, options=replace(self.options, l2=0.01))

    @property
    def rows(self) -> int:
        return self.features.rows
