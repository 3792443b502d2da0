"""A task: everything that a fit needs, whichever way it came in."""

from collections.abc import Iterator, Mapping
from dataclasses import field, replace
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np

from surefit.arrays import Integers
from surefit.core.block import Rows
from surefit.core.sources.parts import spread_rows
from surefit.errors import OptionError
from surefit.families import Family
from surefit.fitting.setup.options import Options
from surefit.glm.problem import Problem
from surefit.model.records import Dates, Provenance
from surefit.model.target import Target
from surefit.notes import Note
from surefit.records import record
from surefit.response import Response
from surefit.tables import Column
from surefit.terms.features import Features, TableFeatures

if TYPE_CHECKING:
    from surefit.glm.folds import CrossValidation, Holdout
    from surefit.terms.layout import Layout
    from surefit.terms.offsets import Offset

_FEW = 10  # rows of each class that a sample keeps, so that every fold has some
_SLIGHT = 0.01  # an l2 that keeps estimates finite, and barely moves those that already are


class CannotExplain(Exception):
    """The data cannot support valid effects. `remedy` is the way back, and `changes` the options for predicting."""

    def __init__(self, reason: Note, remedy: str, **changes: Any) -> None:
        self.reason, self.remedy, self.changes = reason, remedy, changes


@record
class Series:
    """The column that orders the rows. Each row's group is its period: its date's rank, or a run of very many dates."""

    dates: Dates
    dates_a_period: float = 1.0
    panel: bool = False  # whether a date has several rows
    doubtful: bool = False  # whether the residuals must decide, as for what may be a dose, or dates that rows share
    timed: bool = True  # whether it is known for a time, by its values or its name, so that forecasts are of interest

    @property
    def time(self) -> str:
        return self.dates.type.name


@record
class Task:
    features: Features
    target: Target
    family: Family
    options: Options
    provenance: Provenance
    offsets: tuple["Offset", ...] = ()
    counted: bool = True  # whether weights stand for repeated rows
    weight_unit: float = 1.0  # the mean of the user's relative weights
    identifiers: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    chosen: frozenset[str] = frozenset()  # the options that were `auto`
    holdout: "Holdout" = "rows"
    series: Series | None = None
    of_estimator: bool = False  # whether it comes from an estimator, which follows scikit-learn's ways
    matched: bool = False  # whether a term was taken for matched sets, and so was absorbed unasked
    unused: Mapping[str, Column] = field(default_factory=dict)  # the first rows of columns that may hold clusters

    @property
    def cross_validation(self) -> "CrossValidation":
        from surefit.glm.folds import CrossValidation

        return CrossValidation(self.features.responses, self.family.class_count, self.counted, self.holdout)

    def split(self, folds: int) -> Iterator[tuple["Task", Features]]:
        """Yield for each fold the task on its training rows, and its held-out ones."""
        for fold in self.cross_validation.folds(folds):
            sides = (self.features.subset(side, fold.places) for side in (fold.training, fold.held_out))
            yield replace(self, features=next(sides)), next(sides)

    def problems(self, layout: "Layout", rows: Rows, direct: bool) -> list[Problem]:
        """Return the problem of each model that is fitted apart. `direct` is as for `Problem`."""
        options, problems = self.options, []
        if self.family.intercept_names(self.target.classes) and not layout.intercept:
            raise OptionError(f"The cuts of --model {self.family.model} are its intercepts. Leave out --no-intercept.")
        for family, number in self.family.parts():
            own = rows if number is None else replace(rows, blocks=rows.blocks.map(methodcaller("against", number)))
            family = family.under_lasso() if options.l1 else family
            problems.append(Problem(own, layout, family, options.scale, self.counted, direct))
        return problems

    def with_options(self, **changes: Any) -> "Task":
        return replace(self, options=self.options.changed(**changes))

    @property
    def absorbs(self) -> bool:
        return isinstance(self.features, TableFeatures) and bool(self.features.absorbed)

    def slightly_penalised(self) -> "Task":
        """Return the task for trial fits, which a slight penalty spares the search for separation and for a penalty."""
        if self.options.penalised or self.absorbs or not self.family.separable:
            return self
        return self.with_options(l2=_SLIGHT)

    def sampled(self, count: int) -> "Task":
        """For trial fits: about `count` rows in memory, with a few of every class."""
        features, classes = self.features.sample(count), len(self.target.classes)
        if not classes or features.rows == self.rows:
            return replace(self, features=features)
        scarce = np.flatnonzero(np.bincount(features.response.target, minlength=classes) < _FEW)

        def firsts(response: Response, start: int) -> list[Integers]:
            return [start + np.flatnonzero(response.target == each)[:_FEW] for each in scarce]

        if len(scarce):
            found = self.features.responses.map_with(firsts, self.features.data.starts)
            rows = found.reduce(list, lambda a, b: [np.append(*pair)[:_FEW] for pair in zip(a, b, strict=True)])
            features = self.features.take(np.unique(np.concatenate([spread_rows(self.rows, count), *rows])))
        return replace(self, features=features)

    @property
    def rows(self) -> int:
        return self.features.rows
