"""Measures of a linear predictor against the truth, for training, validation and new data alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.core.block import Block
from surefit.core.sources.source import Source, add
from surefit.families import Family
from surefit.measures.records import Measures, Tally, Yardstick
from surefit.model.predictor import Predictor
from surefit.model.target import Baseline, Target
from surefit.response import Response


@dataclass(frozen=True)
class Scored:
    """A block of rows with their linear predictor."""

    eta: Floats  # (outputs, rows)
    response: Response
    start: int = 0

    @staticmethod
    def of(block: Block, eta: Floats) -> "Scored":
        return Scored(eta, block.response, block.start)

    @property
    def rows(self) -> int:
        return self.response.rows

    def pearson_residuals(self, family: Family, counted: bool) -> Floats:
        """Return the Pearson residuals of a numeric target, which for least squares are the errors.

        A `counted` weight adds no precision.
        """
        response, information = self.response, next(family.information(self.eta))
        precision = response.prior_weights / response.frequencies if counted else response.prior_weights
        errors = -family.losses(self.eta, response.target)[1][0] * np.sqrt(precision)
        return np.divide(errors, np.sqrt(information), out=np.zeros(self.rows), where=information > 0)

    def take(self, rows: Integers | slice) -> "Scored":
        return Scored(self.eta[:, rows], self.response.take(rows))

    def between(self, start: int, stop: int) -> "Scored":
        return replace(self.take(slice(start, stop)), start=self.start + start)

    @classmethod
    def join(cls, blocks: Sequence["Scored"]) -> "Scored":
        eta = np.concatenate([block.eta for block in blocks], axis=1)
        return Scored(eta, Response.join([block.response for block in blocks]))


# Some scored rows, such as a source for each fold.
Scores = Sequence[Source[Scored]]


@dataclass(frozen=True)
class Assessor:
    target: Target
    predictor: Predictor
    baseline: Baseline
    counted: bool  # whether weights stand for repeated rows
    rows: int

    def tally(self, scores: Scores) -> Tally:
        from surefit.measures.ranking import EXACT_ROWS

        family, summary = self.predictor.family, self.baseline.summary
        null = self.baseline.null or tuple(family.null_eta(np.array(summary)))
        threshold, binned = self.predictor.threshold, self.rows > EXACT_ROWS
        yardstick = Yardstick(null, summary[-1] or 1.0, self.counted, threshold, binned, self.target.numbered)
        tallies = (each.reduce(lambda block: family.tally(block.eta, block.response, yardstick)) for each in scores)
        return reduce(add, tallies)

    def measures(self, scores: Scores) -> Measures:
        measures, classes = self.tally(scores).measures(), self.target.classes
        if not (counts := measures.confusion):
            return measures
        return replace(measures, confusion={a: {b: counts[a][b] for b in classes} for a in classes})
