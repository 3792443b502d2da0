"""A model beside some rows: what every chart and control is made from. Each part is worked out when first needed."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np

from surefit.core.arrays import Floats, Integers
from surefit.core.sources.parts import Parts, spread_rows
from surefit.errors import OptionError, SurefitError
from surefit.fitting.estimation.fit import Fit, fit
from surefit.fitting.estimation.folds import Dealer
from surefit.fitting.judging.validation import LEAVE_ONE_OUT, validate
from surefit.fitting.setup.task import Task
from surefit.model.assessment import Assessor, Scored, Scores
from surefit.model.result import Result, plain
from surefit.model.scoring import scores_of
from surefit.notes import Note, counted
from surefit.page import probes, refits
from surefit.tables import ColumnType
from surefit.terms.dataset import Dataset
from surefit.terms.features import TableFeatures

MOST_POINTS = 1500  # in one chart
_MOST_VALIDATED = 100_000  # past so many rows, validation is repeated only if it is cheap
_MOST_SCORES = 2_000_000
_CHEAP = 3e9  # rows × coefficients²


class NotApplicable(OptionError):
    """A chart or control that this model, or these rows, cannot have."""


@dataclass(frozen=True)
class Study:
    result: Result
    data: Parts[Dataset]
    task: Task | None = None  # only if these are the rows that the model was fitted to
    notes: tuple[Note, ...] = ()  # on reading any other rows

    @cached_property
    def facts(self) -> dict[str, Any]:
        return self.result.to_dict()

    @property
    def counted(self) -> bool:
        return self.task.counted if self.task else bool(self.facts.get("counts"))

    @cached_property
    def sample(self) -> Dataset:
        return self.data.sample(MOST_POINTS)

    @property
    def types(self) -> list[ColumnType]:
        return [found.type for found in self.result.encoding.inputs.values()]

    @cached_property
    def strengths(self) -> dict[str, float]:
        return probes.strengths(self.result, self.sample)

    @cached_property
    def settled(self) -> Task:
        """The task, with whatever was searched for fixed at what was found."""
        if self.task is None:
            raise NotApplicable("It is made by fitting again, so give it the rows that the model was fitted to.")
        features, chosen = self.task.features, {name: self.facts[name] for name in self.facts["chosen"]}
        if self.task.options.select and isinstance(features, TableFeatures):
            features, chosen = features.only(self.result.encoding.effects), chosen | {"degree": 1}
        return replace(self.task, features=features, options=replace(self.task.options, select=None, **chosen))

    @property
    def size(self) -> int:
        return int(self.result.predictor.coefficients.size)

    @property
    def cheap(self) -> bool:
        rows = self.data.rows
        return rows <= _MOST_VALIDATED or (rows * self.size**2 <= _CHEAP and rows <= self._most_scored)

    @property
    def _most_scored(self) -> int:
        """Past so many rows, charts of the scores are drawn from a sample."""
        return max(_MOST_SCORES // len(self.result.predictor.coefficients), _MOST_VALIDATED)

    @cached_property
    def refit(self) -> Fit:
        return fit(self.settled, final=False)

    @cached_property
    def trial(self) -> Task:
        """The settled task, on few enough rows to fit it dozens of times."""
        task = self.settled
        if self.size > refits.MOST_COEFFICIENTS:
            raise NotApplicable(f"It takes many fits, and so is for up to {refits.MOST_COEFFICIENTS:,} coefficients.")
        return task.sampled(int(np.clip(4e8 / self.size**2, 1500, 10_000)))

    @cached_property
    def penalty_path(self) -> refits.PenaltyPath:
        if self.result.encoding.layout.terms == 1:
            raise NotApplicable("The model has no term to penalise. Give it a feature.")
        return refits.penalty_path(self.trial)

    @cached_property
    def _held_out(self) -> tuple[Scores, str] | None:
        task, method = self.task, (self.facts["validation"] or {}).get("method")
        if task is None or not self.facts["solver"]["converged"] or (task.options.inference and not method):
            return None
        try:
            if task.rows > _MOST_VALIDATED and not (self.cheap and method == LEAVE_ONE_OUT):
                return self._one_fold()
            validation = validate(task, self.refit)
        except SurefitError:
            return None
        return (validation.scores, f"out of sample ({validation.method})") if validation.scores else None

    def _one_fold(self) -> tuple[Scores, str]:
        task, dealer = self.settled, Dealer(self.settled)
        training, held = next(dealer.split(min(max(task.rows // _MOST_VALIDATED, 5), dealer.units)))
        scores = fit(replace(task, features=training), final=False).scores(held)
        return [scores], f"out of sample (on {counted(held.rows, 'row')} held out of one more fit)"

    @property
    def out_of_sample(self) -> bool:
        return self._held_out is not None

    @cached_property
    def _scores(self) -> list[Parts[Scored]]:
        """What the model is judged by: scores out of sample for its training rows, and its own for any others."""
        result = self.result
        own = self.data.source.map(
            lambda part: Scored(scores_of(result, part)[0], part.outcome.target, part.outcome.weights)
        )
        return [Parts.of(source.keep()) for source in (self._held_out[0] if self._held_out else [own])]

    @property
    def _judged_rows(self) -> int:
        return sum(parts.rows for parts in self._scores)

    @cached_property
    def scored(self) -> Scored:
        """Those scores, or a sample of very many."""
        return Scored.join(
            [each.sample(ceil(each.rows * self._most_scored / self._judged_rows)) for each in self._scores]
        )

    @property
    def judged(self) -> str:
        """What `measures` are of, as the end of a sentence."""
        if self._held_out:
            return self._held_out[1]
        return "on the training rows" if self.task else f"on the {counted(self.data.rows, 'row')} given"

    @property
    def where(self) -> str:
        """What `scored` is, as the end of a sentence."""
        return self.judged + f", from a sample of {self.scored.rows:,}" * (self.scored.rows < self._judged_rows)

    @cached_property
    def measures(self) -> dict[str, Any]:
        result = self.result
        assessor = Assessor(result.target, result.predictor, result.baseline, self.counted, self._judged_rows)
        return plain(assessor.measures([parts.source for parts in self._scores]))


def shown_rows(rows: int) -> Integers:
    return spread_rows(rows, MOST_POINTS)


def of_sample(shown: int, rows: int) -> str:
    return "" if shown == rows else f" Drawn from a sample of {shown:,} of the {rows:,} rows."


def weights_of(scored: Scored) -> Floats:
    return np.ones(len(scored.target)) if scored.weights is None else scored.weights
