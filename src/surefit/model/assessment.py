"""Rows with their linear predictor, from which measures and residuals are made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.core.block import Block
from surefit.core.sources.source import Source
from surefit.families import Family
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
