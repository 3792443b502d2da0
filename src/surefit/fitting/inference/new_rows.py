"""What a model must remember for its intervals on new rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit.arrays import Floats
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.inference.uncertainty import Inference
from surefit.model.records import MOST_STORED, Uncertainty
from surefit.model.result import Result
from surefit.stats.sandwich import compact_root
from surefit.tables import Column
from surefit.terms.encoding import Encoding
from surefit.terms.inputs import Number

_GAP_ROWS = 2000  # give the spread of a column's share to within about 2%


def stored_covariance(inferences: Sequence[Inference]) -> Uncertainty | None:
    """Return the covariance of the predictor's coefficients, unless it is too large to store."""
    first, absorbed = inferences[0].covariance, inferences[0].covariance.fitted.absorbed
    roots = [each.covariance.predictor_root() for each in inferences]
    rank = max(root.shape[2] for root in roots)
    if rank * sum(root.shape[0] * root.shape[1] for root in roots) > MOST_STORED:
        return None
    root = np.concatenate([np.pad(each, ((0, 0), (0, 0), (0, rank - each.shape[2]))) for each in roots])
    found = Uncertainty(absorbed.unshifted(first.part, root) if absorbed else root, 0.0, first.df)
    if len(inferences) == 1 and (negative := first.sandwich.negative):
        signed = first.predictor_root(signed=True)
        signed = absorbed.unshifted(first.part, signed) if absorbed else signed
        found = replace(found, of_estimates=signed, negative=negative) if signed.size <= MOST_STORED else found
    # With too many levels to store, the estimates keep their covariance, and new rows have no intervals.
    if absorbed and absorbed.encoding.layout.terms * max(rank, 1) <= MOST_STORED:
        dispersion = first.dispersion if inferences[0].method == "classical" else first.row_dispersion
        return replace(found, root=absorbed.with_effects(found.root), levels=dispersion * absorbed.variances)
    return found


def for_new_rows(result: Result, inference: Inference) -> Uncertainty:
    """Add to the stored covariance what else widens a new row's interval: its own noise, a forecast's, and gaps."""
    first, fitted, facts = inference.covariance, inference.covariance.fitted, result.facts
    assert result.uncertainty and facts.training
    found = replace(result.uncertainty, gaps=_gap_root(fitted, result.encoding))
    if fitted.task.family.of_probability:
        return found
    influence = first.part.influence
    noise = first.row_dispersion * influence.rows / first.part.weight  # of an average weight
    # This turns a loss into the dispersion that it shows. For least squares that is the mean squared error.
    per_loss = noise * first.part.residual_df / influence.rows / np.float64(facts.training.loss)
    if (inside := facts.interpolation or facts.validation) and fitted.task.options.select:
        # Selection fits some of the noise. The folds, which select anew, show how much of it there really is.
        noise = float(np.fmax(noise, per_loss * inside.loss - noise * influence.df / influence.rows))
    if facts.dates and facts.validation:
        # A series drifts, and its own rows do not show how far.
        found = replace(found, forecast=float(np.fmax(per_loss * facts.validation.loss - noise, 0)))
        # The sandwich's root is whitened, so independent rows would give each of its rows the dispersion.
        variance = np.square(first.sandwich.root).sum() / np.float64(len(first.sandwich.root) * first.row_dispersion)
        found = replace(found, design_effect=float(np.fmax(variance, 1)))
    return replace(found, noise=noise)


def _gap_root(fitted: Fit, encoding: Encoding) -> Floats | None:
    """(outputs, inputs, rank): a root of the mean squares and products of what each column adds to the scores.

    That is what a row loses when the column's mean stands in for its value. A column that had gaps in training has an
    indicator, and the residuals already show what they cost.
    """
    coefficients = fitted.predictor.coefficients
    if not encoding.inputs or (len(coefficients) * len(encoding.inputs)) ** 2 > MOST_STORED:
        return None
    data = fitted.task.features.sample(_GAP_ROWS).as_table().data.sample(_GAP_ROWS)
    weights = data.response.prior_weights
    lost = np.zeros((len(coefficients), len(encoding.inputs), data.rows))
    for place, (name, number) in enumerate(encoding.inputs.items()):
        if isinstance(number, Number) and not number.missing:
            filled = replace(data, columns={**data.columns, name: Column(number.type, np.full(data.rows, number.mean))})
            known, unknown = (encoding.share_of_column(name, rows, coefficients) for rows in (data, filled))
            lost[:, place] = (known - unknown) * np.sqrt(weights / weights.sum())
    return compact_root(np.nan_to_num(lost).reshape(-1, data.rows).T).reshape(*lost.shape[:2], -1)
