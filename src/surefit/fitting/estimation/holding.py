"""Whether a model holds a new number at the edge of its training range, or continues beyond it."""

from dataclasses import replace

import numpy as np

from surefit.arrays import Floats
from surefit.core.matrix import Matrix
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.setup.task import Task
from surefit.tables import Column
from surefit.terms.encoding import Chunk
from surefit.terms.inputs import Number

_JUDGED_ROWS = 2000  # The gaps between the outermost values are about as wide in any more.


def is_held(task: Task, fitted: Fit) -> bool:
    """Say whether it is held. By default it is where nobody chose how the model goes on, or it would do so steeply."""
    options, transform = task.options, task.target.transform
    if options.extrapolate:
        return options.extrapolate == "hold"
    logged = task.family.link.ratio == "rate" or bool(
        transform and any("log" in each.operator for each in transform.walk())
    )
    if options.degree == "auto" or (logged and options.goal == "predict" and not task.of_estimator):
        return True
    return (options.terms == "auto" or fitted.task.options.l2 == "each") and not _holding_doubles_the_loss(fitted)


def _holding_doubles_the_loss(fitted: Fit) -> bool:
    """Say whether it would, if each row were left out and held within the range of the others.

    That happens where the fit is all but exact, and where columns all but cancel, as those of a spectrum do.
    """
    glm, encoding = fitted.glm, fitted.encoding
    if not glm.family.quadratic or fitted.absorbed or not glm.problem.has_leverages:
        return False
    data = fitted.task.features.as_table().data.sample(_JUDGED_ROWS)
    held, is_outermost = dict(data.columns), np.zeros(data.rows, bool)
    for name in (name for name, known in encoding.inputs.items() if isinstance(known, Number)):
        values = held[name].values
        if len(ordered := np.sort(values[~np.isnan(values)])) > 2:
            held[name] = Column(held[name].type, np.clip(values, ordered[1], ordered[-2]))
            is_outermost |= (values < ordered[1]) | (values > ordered[-2])
    if not len(rows := np.flatnonzero(is_outermost)):
        return False
    chunks = (Chunk(encoding, each.take(rows), scoring=False) for each in (data, replace(data, columns=held)))
    own, moved = (Matrix(each.block(encoding.sparse_width(False), False), glm.design.units) for each in chunks)
    coefficients = glm.objective.coefficients(glm.solution.theta)
    eta = own.linear_predictor(coefficients)
    shift = moved.linear_predictor(coefficients) - eta

    def doubles(eta: Floats) -> bool:
        family, response = glm.family, own.response
        before, after = (response.total(family.losses(each, response.target)[0]) for each in (eta, eta + shift))
        return after - before > before + glm.loss

    # The second test needs a Hessian, which the first mostly spares.
    return doubles(eta) and doubles(glm.influence.without_each(own).moved)
