"""Measures of scores against the truth, for training, validation and new data alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from surefit.core.arrays import Array, Floats, Integers
from surefit.core.block import Block
from surefit.core.sources.source import Source, add
from surefit.model.predictor import Predictor
from surefit.model.target import Target
from surefit.stats.measures import ClassTally, ErrorTally, Measures
from surefit.stats.ranking import EXACT_ROWS


@dataclass(frozen=True)
class Scored:
    """A block of rows with their scores."""

    scores: Floats
    target: Array
    weights: Floats | None
    start: int = 0

    @staticmethod
    def of(block: Block, scores: Floats) -> "Scored":
        return Scored(scores, block.target, block.weights, block.start)

    @property
    def rows(self) -> int:
        return len(self.target)

    def take(self, rows: Integers | slice) -> "Scored":
        return Scored(self.scores[:, rows], self.target[rows], None if self.weights is None else self.weights[rows])

    def between(self, start: int, stop: int) -> "Scored":
        return replace(self.take(slice(start, stop)), start=self.start + start)

    @classmethod
    def join(cls, blocks: Sequence["Scored"]) -> "Scored":
        weights = [block.weights for block in blocks if block.weights is not None]
        return Scored(
            np.concatenate([block.scores for block in blocks], axis=1),
            np.concatenate([block.target for block in blocks]),
            np.concatenate(weights) if weights else None,
        )


# The scores of some rows, such as a source for each fold.
Scores = Sequence[Source[Scored]]


@dataclass(frozen=True)
class Assessor:
    target: Target
    predictor: Predictor
    baseline: tuple[float, ...]
    counted: bool  # whether weights stand for repeated rows
    rows: int

    def tally(self, scores: Scores) -> ErrorTally | ClassTally:
        predictor, shares = self.predictor, np.array(self.baseline) if self.rows > EXACT_ROWS else None

        def summarise(block: Scored) -> ErrorTally | ClassTally:
            weights = np.ones(len(block.target)) if block.weights is None else block.weights
            if predictor.kind == "linear":
                level, spread = self.baseline
                return ErrorTally.of(block.scores[0], block.target, weights, self.counted, level, spread or 1.0)
            logs, predicted = predictor.log_probabilities(block.scores), predictor.decide(block.scores)
            return ClassTally.of(logs, predicted, block.target, weights, self.counted, shares)

        return reduce(add, (blocks.reduce(summarise) for blocks in scores))

    def measures(self, scores: Scores) -> Measures:
        tally = self.tally(scores)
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
