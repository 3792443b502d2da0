"""Each row's loss out of sample, by which two models of the same rows are compared pair by pair."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.diagnose.sample import independent_units
from surefit.errors import SurefitError
from surefit.families import Family
from surefit.fitting.estimation.degree import held_out_scores
from surefit.fitting.estimation.fit import Fit, fit
from surefit.fitting.setup.task import Task
from surefit.glm.folds import SEARCH_FOLDS
from surefit.model.assessment import Scored
from surefit.stats.hypotheses import critical_value


@dataclass(frozen=True)
class RowLosses:
    family: Family
    scored: Scored  # η is NaN where leaving the row out cannot be told from the one fit
    counted: bool  # whether a weight stands for repeated rows, each of which is independent of the others
    clusters: Integers | None = None  # of rows that are not independent

    @cached_property
    def values(self) -> Floats:
        """Each row's loss, times its weight."""
        response = self.scored.response
        return response.weighted(self.family.prediction_losses(self.scored.eta, response.target))

    @property
    def total(self) -> float:
        return float(np.nansum(self.values))

    @property
    def unknown_share(self) -> float:
        return float(np.isnan(self.values).mean())

    def saved_by(self, other: "RowLosses", level: float) -> tuple[float, float]:
        """Return how much less the other's total loss is, and the half-width of the paired t interval of this level.

        A row that only the other cannot predict counts as badly as the worst of any.
        """
        known = ~np.isnan(self.values)
        after = np.where(np.isnan(other.values), np.fmax.reduce(np.fmax(other.values, self.values)), other.values)
        savings = (self.values - after)[known]
        if self.clusters is not None:
            savings = np.bincount(np.unique(self.clusters[known], return_inverse=True)[1], savings).astype(np.float64)
        repeated = self.counted and self.clusters is None
        copies = self.scored.response.frequencies[known] if repeated else np.ones(len(savings))
        df, deviations = max(copies.sum() - 1, 1), savings / copies - savings.sum() / copies.sum()
        return savings.sum(), float(critical_value(level, df) * np.sqrt(copies @ deviations**2 * (df + 1) / df))


def row_losses(task: Task, fitted: Fit | None = None, by_folds: bool = False) -> RowLosses | None:
    """Hold out what validation does, from the task's own fit if that is at hand. None if it cannot be fitted."""
    try:
        if task.holdout == "rows" and not by_folds:
            steps = (fitted or fit(task, final=False)).glm.left_out()
            blocks = [Scored.of(matrix.block, np.where(step.unsound, np.nan, step.moved)) for matrix, step in steps]
        else:
            blocks = [block for fold in held_out_scores(task, SEARCH_FOLDS) for block in fold]
    except SurefitError:
        return None
    if not blocks:
        return None
    scored = Scored.join(blocks)
    clusters = None if task.holdout == "rows" else independent_units(task, scored.response)
    return RowLosses(task.family, scored, task.counted, clusters)
