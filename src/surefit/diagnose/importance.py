"""How much a column matters: by how much the loss rises without it, with a 95% interval from the rows' differences."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from surefit.diagnose.row_losses import RowLosses, row_losses
from surefit.fitting.setup.task import Task
from surefit.glm.folds import SEED
from surefit.model.assessment import Scored
from surefit.model.records import Estimate
from surefit.model.result import Result
from surefit.model.scoring import eta_of
from surefit.terms.dataset import Dataset
from surefit.terms.encoding import Chunk

# The rows that one Newton step cannot leave out are those that a column decides, so past this share folds are used.
_MOST_UNSOUND = 0.005


def when_left_out(task: Task, columns: Iterable[str]) -> dict[str, Estimate] | None:
    """Return the rise out of sample when the model is fitted without each column, or None if a fit fails."""
    features = task.features.as_table().to_degree(int(task.options.degree))
    task = replace(task, features=features).with_options(degree=1, firth=False, solver="auto").slightly_penalised()
    present = row_losses(task)
    by_folds = present is None or present.unknown_share > _MOST_UNSOUND
    if (present := row_losses(task, by_folds=True) if by_folds else present) is None:
        return None
    rises = {}
    for name in columns:
        others = features.with_effects([effect for effect in features.effects if name not in effect.columns])
        if (without := row_losses(replace(task, features=others), by_folds=by_folds)) is None:
            return None
        rises[name] = _rise(present, without)
    return rises


def when_shuffled(result: Result, data: Dataset, columns: Iterable[str]) -> dict[str, Estimate]:
    """Return the rise on these rows when the model as it stands is given each column's values in a random order."""

    def losses(rows: Dataset) -> RowLosses:
        return RowLosses(result.family, Scored(eta_of(result, rows)[0], rows.response), bool(result.facts.counts))

    order = np.random.default_rng(SEED).permutation(data.rows)
    if absorbed := result.encoding.absorbed_by_size:
        # The slopes are learnt within the levels, so differences between those must not count.
        levels = Chunk(result.encoding, data, scoring=True).places(absorbed[0])
        order[np.argsort(levels, kind="stable")] = order[np.argsort(levels[order], kind="stable")]
    present, shuffled = losses(data), data.take(order)
    changed = ((name, replace(data, columns={**data.columns, name: shuffled.columns[name]})) for name in columns)
    return {name: _rise(present, losses(rows)) for name, rows in changed}


def _rise(present: RowLosses, other: RowLosses) -> Estimate:
    """Return the rise from one model to the other in the family's criterion, such as the RMSE."""
    saving, margin = present.saved_by(other, 0.95)
    rows = present.scored.response.frequencies[~np.isnan(present.values)].sum()
    totals = np.maximum(present.total - np.array([0, saving, saving + margin, saving - margin]), 0)
    before, *after = present.family.as_criterion(totals / rows)
    estimate, low, high = (float(each - before) for each in after)
    return Estimate(estimate=estimate, low=low, high=high)
