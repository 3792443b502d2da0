"""A model beside some rows: what every chart and control is made from. Each part is worked out when first needed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil, isfinite

import numpy as np

from surefit.arrays import Array, Floats
from surefit.core.sources.parts import Parts
from surefit.diagnose.importance import when_left_out, when_shuffled
from surefit.diagnose.refits import MOST_COEFFICIENTS, Refits, most_scored
from surefit.errors import OptionError
from surefit.families import Family
from surefit.measures.classes import ClassTally
from surefit.measures.ranking import Ranking
from surefit.measures.records import Measures, Tally
from surefit.model.assessment import Scored
from surefit.model.changes import Change
from surefit.model.evaluation import tally_of
from surefit.model.marginal import average_predictions
from surefit.model.records import Estimate, Evaluation, Facts
from surefit.model.result import Result
from surefit.model.scoring import eta_of
from surefit.notes import counted
from surefit.page import probes
from surefit.page.findings import moving_columns
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Effect, Variable
from surefit.terms.features import TableFeatures
from surefit.terms.inputs import Category

MOST_POINTS = 1500  # in one chart, since more would hide one another and swell the page
_ALIKE = 10  # rows of each distinct score, on average, that make the rows a table of cells
_MOST_REFITTED, _MOST_REFITTED_IF_WIDE, _WIDE = 24, 10, 100  # columns, each of which takes a fit; and coefficients
_MOST_SHUFFLED = 100  # columns, each of which takes a pass over the sample
_MOST_SLOPES = 1_000_000  # rows × outputs², which an average of probabilities works out for each value


class NotApplicable(OptionError):
    """A chart or control that this model, or these rows, cannot have."""


@dataclass(frozen=True)
class Importance:
    rises: dict[str, Estimate]  # in the loss, by column, the largest first
    refitted: bool  # whether the model was fitted without each, or else was given it shuffled
    rows: int


@dataclass(frozen=True)
class Study:
    result: Result
    data: Parts[Dataset]
    refits: Refits | None = None  # only if these are the rows that the model was fitted to
    evaluation: Evaluation | None = None  # only if they are any others

    @property
    def facts(self) -> Facts:
        return self.result.facts

    @property
    def family(self) -> Family:
        return self.result.family

    @property
    def classes(self) -> tuple[str, ...]:
        """The classes in the order of their numbers. A numeric target has none."""
        return self.result.target.numbered

    @property
    def counted(self) -> bool:
        return self.refits.task.counted if self.refits else bool(self.facts.counts)

    @cached_property
    def sample(self) -> Dataset:
        return self.data.sample(MOST_POINTS)

    def plain_features(self) -> TableFeatures:
        """Return the rows with each of the model's columns as an effect by itself, whatever its terms are."""
        inputs, intercept = self.result.encoding.inputs, self.result.encoding.layout.intercept
        variables = (Variable(name, "category" if isinstance(inputs[name], Category) else "number") for name in inputs)
        types = [each.type for each in inputs.values()]
        return TableFeatures(self.data, types, list(map(Effect.of, variables)), intercept)

    @cached_property
    def averaged(self) -> Dataset:
        """The rows over which the summary's effects are averaged, or else the sample."""
        kept = self.facts.marginal_effects
        return self.data.sample(kept.rows) if kept else self.sample

    @property
    def exposure(self) -> str:
        """What the mean is proportional to, if anything."""
        offsets = self.result.offsets
        is_rate = all(each.logged for each in offsets) and not self.family.of_probability
        return " × ".join(each.name for each in offsets if is_rate)

    def predictions(self, change: Change, values: Array, held: Mapping[str, float] | None = None) -> dict[int, Floats]:
        """Return by class the (3, values) average prediction and its limits, if every row had each value.

        Any `held` columns are set too. The predictions are in the target's own units, for one unit of any exposure.
        """
        if self.facts.conditional:
            raise NotApplicable("A conditional fit has no valid probabilities. Use the 'forest' chart.")
        rows = self.averaged if change.values else self.sample
        if rows.rows > (most := max(_MOST_SLOPES // len(self.result.predictor.coefficients) ** 2, 1)):
            rows = self.data.sample(most)
        rows = probes.with_values(self.result, rows, {key: np.full(rows.rows, at) for key, at in (held or {}).items()})
        figures, target = average_predictions(self.result, rows, change, values), self.result.target
        if self.exposure and rows.response.offset is not None:
            figures /= np.average(np.exp(rows.response.offset), weights=rows.response.weights)
        undone = (np.array([target.undo(means), *target.undo_limits(*limits)]) for means, *limits in figures)
        return dict(enumerate(undone, start=len(self.classes) == 2))

    @property
    def explains(self) -> bool:
        """Whether the effects are the answer. A user who set a threshold is after decisions."""
        facts = self.facts
        wanted = facts.goal == "explain" and "threshold" not in (facts.options or {})
        return bool(wanted and self.refits and facts.intervals and self.result.encoding.explicit.effects)

    @cached_property
    def importance(self) -> Importance:
        """Columns are left out in turn if there are several, and time to try them all. Otherwise they are shuffled."""
        names, rises = moving_columns(self.result)[:_MOST_SHUFFLED], None
        few = 1 < len(names) <= (_MOST_REFITTED if self.size <= _WIDE else _MOST_REFITTED_IF_WIDE)
        if self.refits and few and not self.facts.absorbed and self.size <= MOST_COEFFICIENTS:
            rises = when_left_out(self.refits.trial, names)
        rows = self.refits.trial.rows if self.refits and rises else self.sample.rows
        found = rises or when_shuffled(self.result, self.sample, names)
        known = [name for name in names if isfinite(found[name].estimate)]
        ranked = {name: found[name] for name in sorted(known, key=lambda name: -found[name].estimate)}
        return Importance(ranked, bool(rises), rows)

    @property
    def ranked(self) -> list[str]:
        """The columns that change a prediction, the most important first."""
        return list(dict.fromkeys([*self.importance.rises, *moving_columns(self.result)]))

    @property
    def size(self) -> int:
        return int(self.result.predictor.coefficients.size)

    def refitted(self, often: bool = False) -> Refits:
        """Return the refits, for a chart that needs one or, if `often`, dozens."""
        if self.refits is None:
            raise NotApplicable("It is made by fitting again, so give it the rows that the model was fitted to.")
        if often and self.facts.absorbed:
            raise NotApplicable("It is made from fits to some rows, which would leave absorbed effects too few each.")
        if often and self.size > MOST_COEFFICIENTS:
            raise NotApplicable(f"It takes many fits, and so is for up to {MOST_COEFFICIENTS:,} coefficients.")
        return self.refits

    @property
    def out_of_sample(self) -> bool:
        return bool(self.refits and self.refits.held_out)

    @cached_property
    def _scores(self) -> list[Parts[Scored]]:
        """What the model is judged by: scores out of sample for its training rows, and its own for any others."""
        result, held_out = self.result, self.refits and self.refits.held_out
        own = self.data.source.map(lambda part: Scored(eta_of(result, part)[0], part.response))
        return [Parts.of(source.keep()) for source in (held_out[0] if held_out else [own])]

    @property
    def _judged_rows(self) -> int:
        return sum(parts.rows for parts in self._scores)

    @cached_property
    def scored(self) -> Scored:
        """Those scores, or a sample of very many."""
        share = most_scored(self.result) / self._judged_rows
        return Scored.join([each.sample(ceil(each.rows * share)) for each in self._scores])

    @cached_property
    def for_binning(self) -> tuple[Scored, str]:
        """The scores by which rows are put into bins, and what they are, as the end of a sentence.

        Leaving a row out moves its score against its own outcome. Where many rows are alike, a bin's edge would then
        part them by outcome, so they keep the model's own scores, which so many rows leave little room to flatter.
        """
        rows_meant = self.sample.response.total() if self.counted else self.sample.rows
        distinct = len(np.unique(eta_of(self.result, self.sample)[0][-1].round(10)))
        if self.out_of_sample and distinct * _ALIKE <= rows_meant:
            rows = self.data.sample(most_scored(self.result))
            return Scored(eta_of(self.result, rows)[0], rows.response), "on the training rows"
        return self.scored, self.where

    @property
    def judged(self) -> str:
        """What `tally` is of, as the end of a sentence."""
        if self.refits and self.refits.held_out:
            return f"out of sample ({self.refits.held_out[1]})"
        return "on the training rows" if self.refits else f"on the {counted(self.data.rows, 'row')} given"

    @property
    def where(self) -> str:
        """What `scored` is, as the end of a sentence."""
        return self.judged + f", from a sample of {self.scored.rows:,}" * (self.scored.rows < self._judged_rows)

    @cached_property
    def tally(self) -> Tally:
        return tally_of(self.result, [parts.source for parts in self._scores], self.counted, self._judged_rows)

    def ranking(self, number: int) -> Ranking:
        """Return how one class ranks against the rest, as the AUC has it. Of two classes only the second has one."""
        assert isinstance(self.tally, ClassTally)
        return self.tally.rankings[number if len(self.classes) > 2 else 0]

    @property
    def headline(self) -> Measures:
        """The measures that the terminal prints, unless the fit was made without any."""
        if self.evaluation:
            return self.evaluation
        return self.facts.validation or (None if self.out_of_sample else self.facts.training) or self.tally.measures()


def binned_means(along: Floats, count: int, weights: Floats, *values: Array) -> Floats:
    """Sort the rows into up to `count` bins at quantiles of `along`. Return each bin's weight and mean `values`."""
    bins = np.searchsorted(np.quantile(along, np.arange(1, count) / count), along)
    totals = np.bincount(bins, weights)
    return np.array([totals, *(np.bincount(bins, weights * each) / totals for each in values)])[:, totals > 0]


def of_sample(shown: int, rows: int) -> str:
    return "" if shown == rows else f" Drawn from a sample of {shown:,} of the {rows:,} rows."
