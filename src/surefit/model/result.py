"""The result of a fit. It holds no training row."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.families import Family
from surefit.model.predictor import Predictor
from surefit.model.records import FIGURES, STATUSES, Coefficient, Estimates, Facts, Uncertainty
from surefit.model.target import Baseline, Target
from surefit.notes import Note
from surefit.records import cached_property, record
from surefit.tables import ColumnType
from surefit.terms.effects import Term
from surefit.terms.encoding import Encoding
from surefit.terms.inputs import Input, are_alike

if TYPE_CHECKING:
    from surefit.terms.offsets import Offset


@record
class Result:
    target: Target
    encoding: Encoding
    offsets: tuple["Offset", ...]
    predictor: Predictor
    estimates: Estimates
    baseline: Baseline
    facts: Facts
    notes: tuple[Note, ...]
    costs: tuple[tuple[float, ...], ...]  # J at the start and after each iteration, for each model solved
    uncertainty: Uncertainty | None = None
    identifiers: tuple[str, ...] = ()

    @property
    def family(self) -> Family:
        return self.predictor.family

    @cached_property
    def columns(self) -> dict[str, ColumnType]:
        """All that a prediction reads: the features, and then any offsets."""
        features = {name: each.type for name, each in self.encoding.inputs.items()}
        return features | {offset.type.name: offset.type for offset in self.offsets if offset.type.name not in features}

    @cached_property
    def widened(self) -> Floats:
        """The predictor's coefficients, with one more for each category's unseen levels."""
        return self.encoding.widen(self.predictor.coefficients)

    @property
    def threshold(self) -> float | None:
        """The probability from which the positive class is predicted, if there is one."""
        return None if self.target.positive is None else self.predictor.threshold

    @property
    def prices(self) -> tuple[float, float] | None:
        """The costs of a false alarm and of a miss, if the threshold was chosen by them."""
        name, _, given = (self.facts.threshold_rule or "").partition(":")
        alarm, _, miss = given.partition(",")
        return (float(alarm), float(miss)) if name == "cost" else None

    @cached_property
    def reference_class(self) -> int | None:
        """The number of the class that the other classes' coefficients are measured against, if there is one."""
        unshown = np.flatnonzero(~self.estimates.shown.any(axis=1))
        return int(unshown[0]) if self.family.relative and len(unshown) else None

    @property
    def has_intervals(self) -> bool:
        """Whether new rows can have any."""
        return bool(self.uncertainty and self.uncertainty.root.shape[1] == self.encoding.layout.terms)

    @cached_property
    def interacting(self) -> list[str]:
        """The columns that are in a product with another, so that no one coefficient is their effect."""
        products = (effect for effect in self.encoding.explicit.effects if len(effect.factors) > 1)
        columns = {column for effect in products for column in effect.columns}
        return [name for name in self.encoding.inputs if name in columns] if columns else []

    def has_inputs(self, inputs: Mapping[str, Input]) -> bool:
        """Say whether each column of this model has the same mean or counts among these."""
        return all(are_alike(known, inputs.get(name)) for name, known in self.encoding.inputs.items())

    def has_baseline(self, summary: Floats) -> bool:
        """Say whether the target has these shares of its classes or, if it is a number, this mean."""
        own = np.array(self.baseline.summary)
        size = own if self.target.classes else np.abs(own).sum()
        return bool((np.abs(own[: len(summary)] - summary) <= 1e-9 * size).all())

    @cached_property
    def listed(self) -> tuple[Integers, Integers, list[Term]]:
        """The output, the number and the description of the term in each row of the table of coefficients.

        It goes class after class, with the terms in the user's order. Any named intercepts come last.
        An s() has no rows in it.
        """
        layout, named = self.encoding.explicit.layout, self.family.intercept_names(self.target.classes)
        outputs, places = np.nonzero((self.estimates.shown & ~layout.smooth)[:, layout.listed])
        if named:
            outputs, places = np.array([outputs, places])[:, np.argsort(places == 0, kind="stable")]
        numbers = layout.listed[places]
        terms = [
            replace(layout.described[0], label=named[output]) if named and not number else layout.described[number]
            for output, number in zip(outputs.tolist(), numbers.tolist(), strict=True)
        ]
        return outputs, numbers, terms

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        """The rows of that table."""
        (outputs, numbers, terms), estimates, classes = self.listed, self.estimates, self.target.classes
        figures = (each[outputs, numbers].tolist() for each in (estimates.status, *map(estimates.figure, FIGURES)))
        return [
            Coefficient(term, output, number, classes[output] if self.family.by_class else None, STATUSES[status], *own)
            for term, output, number, status, *own in zip(
                terms, outputs.tolist(), numbers.tolist(), *figures, strict=True
            )
        ]


class StagedResult:
    """A result whose costlier parts are computed when they are first asked for.

    Each step is taken once, by whichever thread asks first. The steps hold the rows, which go with the last one.
    """

    def __init__(self, result: Result, *steps: Callable[[Result], Result]) -> None:
        """The last of the `steps` is the diagnosis. With none, the result is complete."""
        self.so_far = result  # always enough to predict, and for the table of coefficients
        self._steps, self._lock = list(steps), threading.Lock()

    def with_covariance(self) -> Result:
        """Return the result with the covariance of its estimates and its joint tests."""
        return self._advance(leaving=1)

    def complete(self) -> Result:
        """Return the result with its diagnosis too."""
        return self._advance(leaving=0)

    def _advance(self, leaving: int) -> Result:
        with self._lock:
            while len(self._steps) > leaving:
                # A step is dropped only once it has ended, so one that is interrupted is taken again.
                self.so_far = self._steps[0](self.so_far)
                del self._steps[0]
            return self.so_far
