"""Whether a model holds a new number at the edge of its training range, or continues beyond it."""

from typing import Any

import numpy as np

from surefit.fitting.estimation.fit import Fit
from surefit.fitting.setup.task import Task

_JUDGED_ROWS = 500  # give a variance to a tenth, where a factor of ten is looked for


def is_held(task: Task, fitted: Fit) -> bool:
    """Say whether it is held. By default it is where nobody chose how the model goes on, or it would do so steeply."""
    options, transform = task.options, task.target.transform
    if options.extrapolate:
        return options.extrapolate == "hold"
    logged = task.family.link.ratio == "rate" or bool(
        transform and any("log" in each.operator for each in transform.walk())
    )
    to_predict = options.goal == "predict" and not task.of_estimator
    is_flexible = options.terms == "auto" or fitted.task.options.l2 == "each"
    return options.degree == "auto" or ((is_flexible or (logged and to_predict)) and not _columns_cancel(fitted))


def _columns_cancel(fitted: Fit) -> bool:
    """Say whether columns all but cancel, as a spectrum's do, so that to hold some of them would be a gross error.

    Of n rows, about 2 would lie beyond the others' range in a column, by some 0.4 of its standard deviation. Holding
    then costs 4% of the predictions' variance if that of the columns' parts is n/10 times as large.
    """
    features = fitted.task.features.as_table()
    data, by_columns = features.data.sample(_JUDGED_ROWS), dict[tuple[str, ...], Any]()
    for effect, share in fitted.encoding.shares(data, fitted.glm.coefficients).items():
        if effect.numbers:
            by_columns[effect.columns] = by_columns.get(effect.columns, 0) + share
    apart, together = sum(np.var(each, axis=-1).sum() for each in by_columns.values()), sum(by_columns.values())
    return len(by_columns) > 1 and apart > (10 + features.rows / 10) * np.var(together, axis=-1).sum()
