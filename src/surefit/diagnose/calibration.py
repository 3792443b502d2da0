"""The quantiles of held-out residuals along the prediction, from which the intervals of new rows are made.

This is conformal prediction, normalised and local. Each Pearson residual is divided by the usual size of those with a
like prediction, and at each knot the quantiles are taken over its nearest neighbours.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from surefit.arrays import Floats
from surefit.core.sources.parts import Parts
from surefit.families import Family
from surefit.model.assessment import Scored, Scores
from surefit.model.records import Calibration
from surefit.response import Response

_FEWEST_ROWS = 200  # With fewer, under five residuals lie beyond each limit of a 95% interval.
_MOST_ROWS = 50_000  # give each knot's 90% interval its coverage to half a point
# Each knot is the mean prediction between two of these shares of the rows. They crowd where predictions thin out.
_EDGES = ndtr(np.linspace(-2.3, 2.3, 19))
_QUANTILES = 25  # at even normal scores, between which a lognormal's are straight to 1%
# A knot has this many times rows^⅔ neighbours: half of 200 rows, and a tenth of 27,000. That is the rate at which the
# bias and the variance of a local mean balance, and the factor gave the best interval scores on public tables.
_NEIGHBOURS = 3
_BEYOND = 2  # rows lie beyond the last quantile, so that it is no one row's residual


def calibration(family: Family, scores: Scores, counted: bool, fit_variance: float) -> Calibration | None:
    """Return None if the rows are too few. `fit_variance` is what the fit's own error adds to a squared residual."""
    if (rows := _equally_weighted(scores, counted)) is None:
        return None
    order = np.argsort(rows.eta[0])
    eta, target = rows.eta[0, order], rows.response.target[order]
    residuals = rows.pearson_residuals(family, counted)[order]
    knots = np.unique([each.mean() for each in np.split(eta, (_EDGES * rows.rows).astype(int)) if len(each)])
    # Leaving a row out moves its prediction away from its target. Among rows that are otherwise alike, such as those
    # of one level, the nearest would then have like residuals. So all within two standard errors count as equally near.
    slack = 2 * np.sqrt(fit_variance / next(family.information(rows.eta)).mean())
    count = round(_NEIGHBOURS * rows.rows ** (2 / 3))
    # A knot's nearest neighbours are a run of the rows: the one that reaches least far from it.
    reaches = (np.maximum(knot - eta[:-count], eta[count:] - knot).min() + slack for knot in knots)
    windows = [_within(eta - knot, reach) for knot, reach in zip(knots, reaches, strict=True)]
    scales = np.array([_scale(eta[near] - at, residuals[near], slack) for at, near in zip(knots, windows, strict=True)])
    normalised = np.divide(residuals, own := np.interp(eta, knots, scales), out=np.zeros(rows.rows), where=own > 0)
    reach = -float(ndtri(_BEYOND / (count + 1)))
    shares = ndtr(np.linspace(-reach, reach, _QUANTILES))
    quantiles = scales[:, None] * [_weibull(np.sort(normalised[near]), shares) for near in windows]
    zeros = None if target.min() < 0 else [float(np.mean(target[near] == 0)) for near in windows]
    return Calibration(knots.tolist(), quantiles.tolist(), reach, fit_variance, zeros)


def _within(rising: Floats, reach: float) -> slice:
    return slice(rising.searchsorted(-reach), rising.searchsorted(reach, "right"))


def _weibull(rising: Floats, shares: Floats) -> Floats:
    """Return quantiles at positions that count the new row as one more, which is conformal prediction's correction."""
    return np.interp(shares * (len(rising) + 1), np.arange(1, len(rising) + 1), rising)


def _equally_weighted(scores: Scores, counted: bool) -> Scored | None:
    """Return a systematic sample in proportion to the weights, which repeats counted rows exactly."""
    rows = Scored.join([Parts.of(each).sample(_MOST_ROWS // len(scores)) for each in scores])
    weights = rows.response.frequencies * np.isfinite(rows.eta[0])
    total = weights.sum()
    # Relative weights are worth Kish's effective number of rows.
    if (total if counted else total**2 / (weights @ weights)) < _FEWEST_ROWS:
        return None
    size = min(round(total), _MOST_ROWS) if counted else rows.rows
    drawn = np.searchsorted(np.cumsum(weights), (np.arange(size) + 0.5) * total / size)
    return Scored(rows.eta[:, drawn], Response(rows.response.target[drawn]))


def _scale(distances: Floats, residuals: Floats, slack: float) -> float:
    """Return the size of a residual at distance 0, by a line, since an outer knot's neighbours lie to one side."""
    sizes, middle = np.abs(residuals), distances.mean()
    usual, centred = sizes.mean(), distances - middle
    slope = centred @ sizes / (centred @ centred + len(sizes) * slack**2)
    # A line that runs down to 0 would claim that the outermost rows are predicted exactly.
    return float(max(usual - slope * middle, usual / 2))
