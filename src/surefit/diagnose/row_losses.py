"""Each row's loss out of sample, by which two models of the same rows are compared pair by pair."""

from dataclasses import dataclass

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.errors import SurefitError
from surefit.families import Family
from surefit.fitting.estimation.fit import Fit, fit
from surefit.fitting.setup.task import Task
from surefit.glm.folds import SEARCH_FOLDS
from surefit.model.assessment import Scored

_STRETCHES = 20  # of a series, which are taken as independent when a difference is judged


@dataclass(frozen=True)
class RowLosses:
    values: Floats  # weighted; NaN where leaving the row out cannot be told from the one fit
    frequencies: Floats
    units: Integers  # rows of one unit are not independent

    @staticmethod
    def of(family: Family, scored: Scored, units: Integers | None = None) -> "RowLosses":
        response = scored.response
        values = response.weighted(family.prediction_losses(scored.eta, response.target))
        return RowLosses(values, response.frequencies, np.arange(scored.rows) if units is None else units)

    @property
    def known(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    def saved_by(self, other: "RowLosses") -> Floats:
        """Return by unit how much less the other's loss is. A row that only the other lacks is as bad as any."""
        known = ~np.isnan(self.values)
        after = np.where(np.isnan(other.values), np.fmax.reduce(np.fmax(other.values, self.values)), other.values)
        units = np.unique(self.units[known], return_inverse=True)[1]
        return np.asarray(np.bincount(units, (self.values - after)[known]), np.float64)


def row_losses(task: Task, fitted: Fit | None = None, by_folds: bool = False) -> RowLosses | None:
    """Hold out what validation does, from the task's own fit if that is at hand. None if it cannot be fitted."""
    try:
        if task.holdout == "rows" and not by_folds:
            steps = list((fitted or fit(task, final=False)).glm.left_out())
            losses = RowLosses.of(task.family, Scored.join([Scored.of(m.block, step.moved) for m, step in steps]))
            unsound = np.concatenate([step.unsound for _, step in steps])
            return RowLosses(np.where(unsound, np.nan, losses.values), losses.frequencies, losses.units)
        blocks = [each for own, held in task.split(SEARCH_FOLDS) for each in fit(own, final=False).scores(held)]
    except SurefitError:
        return None
    if not blocks:
        return None
    scored = Scored.join(blocks)
    units = None if task.holdout == "rows" else np.asarray(scored.response.groups)
    if units is not None and task.holdout == "forward":
        units = units * _STRETCHES // task.features.groups
    return RowLosses.of(task.family, scored, units)
