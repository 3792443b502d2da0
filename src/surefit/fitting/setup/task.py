"""A task: everything that a fit needs, whichever way it came in."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from surefit.core.arrays import Integers
from surefit.core.sources.parts import spread_rows
from surefit.fitting.setup.options import Options
from surefit.model.predictor import Kind
from surefit.model.target import Target
from surefit.notes import Note
from surefit.terms.dataset import Outcome
from surefit.terms.features import Features

_FEW = 10
# What validation holds out: single rows, whole clusters, or all rows after some date.
Holdout = Literal["rows", "clusters", "forward"]


class CannotExplain(Exception):
    """The data cannot support valid effects. `remedy` is the way back, and `changes` the options for predicting."""

    def __init__(self, reason: Note, remedy: str, **changes: Any) -> None:
        self.reason, self.remedy, self.changes = reason, remedy, changes


@dataclass(frozen=True)
class Series:
    """The column that orders the rows. Each row's group is its period: its date's rank, or a run of very many dates."""

    time: str
    dates_a_period: float = 1.0
    panel: bool = False  # whether a date has several rows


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
    holdout: Holdout = "rows"
    series: Series | None = None

    @property
    def kind(self) -> Kind:
        if len(self.target.classes) <= 2:
            return "binary" if self.target.classes else "linear"
        return "ovr" if self.options.multiclass == "ovr" else "multinomial"

    @property
    def clusters(self) -> int:
        """0 if the rows do not come in clusters."""
        return self.features.groups if self.options.cluster else 0

    def slightly_penalised(self) -> "Task":
        """For trial fits, which a slight penalty spares the search for separation and for a penalty."""
        if not self.target.classes or self.options.penalised:
            return self
        return replace(self, options=replace(self.options, l2=0.01))

    def sampled(self, count: int) -> "Task":
        """For trial fits: about `count` rows in memory, with a few of every class."""
        features, classes = self.features.sample(count), len(self.target.classes)
        if not classes or features.rows == self.rows:
            return replace(self, features=features)
        scarce = np.flatnonzero(np.bincount(features.outcome.target, minlength=classes) < _FEW)

        def firsts(outcome: Outcome, start: int) -> list[Integers]:
            return [start + np.flatnonzero(outcome.target == each)[:_FEW] for each in scarce]

        if len(scarce):
            found = self.features.outcomes.map_with(firsts, self.features.data.starts)
            rows = found.reduce(list, lambda a, b: [np.append(*pair)[:_FEW] for pair in zip(a, b, strict=True)])
            features = self.features.take(np.unique(np.concatenate([spread_rows(self.rows, count), *rows])))
        return replace(self, features=features)

    @property
    def rows(self) -> int:
        return self.features.rows
