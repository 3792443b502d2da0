"""What a model must remember for its intervals on new rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit.arrays import Floats
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.inference.uncertainty import Inference
from surefit.glm.dispersion import growing_dispersion
from surefit.model.intervals import MOST_STORED
from surefit.model.records import Training, Uncertainty, Validated
from surefit.stats.sandwich import compact_root
from surefit.tables import Column
from surefit.terms.encoding import Encoding
from surefit.terms.inputs import Number

_GAP_ROWS = 2000  # give the spread of a column's share to within about 2%


def stored_covariance(inferences: Sequence[Inference]) -> Uncertainty | None:
    """Return the covariance of the predictor's coefficients, unless it is too large to store."""
    covariances = [each.covariance for each in inferences]
    if not inferences or (root := _stacked(inferences, [each.root_for_new_rows for each in covariances])) is None:
        return None
    first, fitted = covariances[0], inferences[0].coefficients.fitted
    found = Uncertainty(root, 0.0, first.df)
    if len(inferences) == 1 and first.negative and (signed := _stacked(inferences, [first.root])) is not None:
        found = replace(found, of_estimates=signed, negative=first.negative)
    if absorbed := fitted.absorbed:
        # With too many levels to store, the estimates keep their covariance, and new rows have no intervals.
        whole = absorbed.encoding.layout.terms * max(root.shape[2], 1) <= MOST_STORED
        dispersion = first.dispersion if inferences[0].method == "classical" else first.row_dispersion
        if whole:
            found = replace(found, root=absorbed.with_effects(root), levels=dispersion * absorbed.variances)
    return found


def for_new_rows(
    found: Uncertainty, encoding: Encoding, inference: Inference, training: Training, validation: Validated | None
) -> Uncertainty:
    """Add to the stored covariance what else widens a new row's interval: its own noise, and any filled gaps."""
    first, fitted = inference.covariance, inference.coefficients.fitted
    found = replace(found, gaps=_gap_root(fitted, encoding))
    if fitted.task.family.of_probability:
        return found
    influence = first.coefficients.part.influence
    noise = first.row_dispersion * influence.rows / influence.objective.moments.weight  # of an average weight
    if validation:
        # This is the dispersion that the held-out rows show. For least squares it is their mean squared error.
        outside = (
            noise * first.coefficients.part.residual_df / influence.rows * validation.loss / np.float64(training.loss)
        )
        if fitted.task.holdout == "forward":
            # A series drifts, and its own rows do not show how far.
            noise = float(np.fmax(noise, outside))
        elif fitted.task.options.select:
            # Selection fits some of the noise. The folds, which select anew, show how much of it there really is.
            noise = float(np.fmax(noise, outside - noise * influence.df / influence.rows))
    if first.pearson and first.pearson.overdispersed and first.pearson.understates(first.row_dispersion):
        level, growth = growing_dispersion(first.coefficients.part, first.row_dispersion)
        scale = noise / first.row_dispersion
        return replace(found, noise=scale * level, growth=scale * growth)
    return replace(found, noise=noise)


def _stacked(inferences: Sequence[Inference], roots: Sequence[Floats]) -> Floats | None:
    """Return the parts' roots as one for the predictor, unless it is too large to store."""
    rank, coefficients = max(root.shape[2] for root in roots), inferences[0].coefficients
    if rank * sum(root.shape[0] * root.shape[1] for root in roots) > MOST_STORED:
        return None
    if absorbed := coefficients.fitted.absorbed:
        return absorbed.unshifted(coefficients.part, roots[0])
    return np.concatenate([np.pad(each, ((0, 0), (0, 0), (0, rank - each.shape[2]))) for each in roots])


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
