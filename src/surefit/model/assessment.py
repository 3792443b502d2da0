"""Measures of scores against the truth, for training, validation and new data alike."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from surefit.core.arrays import Array, Floats
from surefit.core.source import MemorySource, Source
from surefit.model.predictor import Predictor
from surefit.model.target import Target
from surefit.stats.measures import ClassTally, ErrorTally, Measures
from surefit.stats.ranking import EXACT_ROWS

_BLOCK_ROWS = 131_072


@dataclass(frozen=True)
class Scored:
    """A block of rows with their scores."""

    scores: Floats
    target: Array
    weights: Floats | None

    def split(self) -> Source["Scored"]:
        # Few blocks, since each hands over a large histogram.
        rows, count = len(self.target), ceil(len(self.target) / _BLOCK_ROWS)
        spans = [slice(rows * index // count, rows * (index + 1) // count) for index in range(count)]
        weights = [None if self.weights is None else self.weights[span] for span in spans]
        return MemorySource.of(
            [Scored(self.scores[:, s], self.target[s], w) for s, w in zip(spans, weights, strict=True)]
        )


@dataclass(frozen=True)
class Assessor:
    target: Target
    predictor: Predictor
    baseline: tuple[float, ...]
    counted: bool  # whether weights stand for repeated rows
    rows: int

    def tally(self, blocks: Source[Scored]) -> ErrorTally | ClassTally:
        predictor, shares = self.predictor, np.array(self.baseline) if self.rows > EXACT_ROWS else None

        def summarise(block: Scored) -> ErrorTally | ClassTally:
            weights = np.ones(len(block.target)) if block.weights is None else block.weights
            if predictor.kind == "linear":
                level, spread = self.baseline
                return ErrorTally.of(block.scores[0], block.target, weights, self.counted, level, spread or 1.0)
            logs, predicted = predictor.log_probabilities(block.scores), predictor.decide(block.scores)
            return ClassTally.of(logs, predicted, block.target, weights, self.counted, shares)

        return blocks.reduce(summarise)

    def measures(self, blocks: Source[Scored]) -> Measures:
        tally = self.tally(blocks)
        measures = tally.measures()
        if isinstance(tally, ClassTally):
            places = {label: self.target.numbered.index(label) for label in self.target.classes}
            measures["confusion"] = {
                actual: {predicted: _count(tally.confusion[row, column]) for predicted, column in places.items()}
                for actual, row in places.items()
            }
            measures["baseline"] = self._without_features(tally.confusion.sum(axis=1))
        return measures

    def _without_features(self, totals: Floats) -> Measures:
        """The measures of giving every row the training shares of the classes: one row a class suffices."""
        logs = np.log(np.array(self.baseline))[:, None].repeat(len(totals), axis=1)
        predicted = self.predictor.decide(logs[1:] - logs[:1] if len(totals) == 2 else logs)
        measures = ClassTally.of(logs, predicted, np.arange(len(totals)), totals, True, None).measures()
        return {
            name: value for name, value in measures.items() if name not in ("confusion", "std_errors", "tied_pairs")
        }


def _count(weight: float) -> float:
    return int(weight) if float(weight).is_integer() else float(weight)
