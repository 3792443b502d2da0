"""The records of a fit. A number that does not apply, or cannot be trusted, is NaN, and anything else is None."""

from dataclasses import dataclass, replace
from math import nan
from typing import Any, Literal

import numpy as np

from surefit.arrays import Floats, Integers, Mask
from surefit.measures.records import MEASURES, Figures, Measures
from surefit.notes import Note
from surefit.records import record
from surefit.tables import ColumnType
from surefit.terms.effects import Term

STATUSES = (None, "collinear", "separated")
FIGURES = ("estimate", "std_error", "statistic", "df", "p_value", "low", "high", "vif", "standardised")
MOST_STORED = 4_000_000  # numbers in a covariance root: 2,000 coefficients


@record
class Estimates:
    """The coefficients that users read, and what is known of them. Each array is (outputs, terms)."""

    shown: Mask  # False for a reference, and for whatever else is not reported
    status: Integers  # places in STATUSES
    estimate: Floats
    standardised: Floats  # the estimate for one standard deviation of the term
    std_error: Floats | None = None
    statistic: Floats | None = None  # t or z, which with `df` gives the p-value
    df: Floats | None = None  # of Student's t, or NaN for the normal distribution
    p_value: Floats | None = None
    low: Floats | None = None
    high: Floats | None = None
    vif: Floats | None = None

    def figure(self, name: str) -> Floats:
        """Return one of the FIGURES, all NaN if the fit does not have it."""
        values = getattr(self, name)
        return np.broadcast_to(nan, self.shown.shape) if values is None else values


@dataclass(frozen=True)
class Coefficient:
    """One row of the table of coefficients."""

    term: Term
    output: int
    place: int  # the term's number
    label: str | None  # the class, if each has coefficients of its own
    status: str | None
    estimate: float
    std_error: float
    statistic: float
    df: float
    p_value: float
    low: float
    high: float
    vif: float
    standardised: float

    @property
    def name(self) -> str:
        """The term's, after its class if it has one."""
        return self.term.name if self.label is None else f"{self.label}/{self.term.name}"

    @property
    def ratios(self) -> list[float]:
        """The exponentials of the estimate and its limits."""
        with np.errstate(over="ignore"):
            return np.exp([self.estimate, self.low, self.high]).tolist()


@dataclass(frozen=True)
class Calibration:
    """How the Pearson residuals of held-out rows are distributed along the linear predictor."""

    knots: list[float]  # rising values of the linear predictor
    quantiles: list[list[float]]  # at each knot, for even normal scores from −reach to reach
    reach: float
    fit_variance: float  # the part of their variance that is the error of an average row's fitted mean
    zeros: list[float] | None = None  # at each knot, the share of targets that are 0, if none is negative


@dataclass(frozen=True)
class Uncertainty:
    """What the intervals of new rows are made from."""

    root: Floats  # (outputs, terms, rank): the predictor's coefficients have the covariance root · rootᵀ
    noise: float = 0.0  # the dispersion of a new row about its mean, or 0 if intervals are for the mean
    df: float | None = None  # of Student's t, or None for the normal distribution
    gaps: Floats | None = None  # (outputs, inputs, rank): likewise a root, for what a missing number would have added
    # The root from which the estimates' own errors are made, if it is another. CR1 by two kinds of cluster is a
    # difference of covariances, so its last `negative` columns are taken off.
    of_estimates: Floats | None = None
    negative: int = 0
    levels: Floats | None = None  # by term, the variance of each absorbed effect
    growth: float = 0.0  # Only in an old file: under a log link, a new row's variance is noise · V(μ) + growth · μ².
    forecast: float = 0.0  # the further dispersion of a row outside a series' dates
    design_effect: float = 1.0  # of a series: its coefficients' variance over that from independent rows
    calibration: Calibration | None = None  # which stands in for the family's distribution and the noise


@dataclass(frozen=True, kw_only=True)
class Test:
    statistic: Literal["chi2", "F"]
    value: float = nan
    df: tuple[int | float, ...]
    p_value: float = nan

    @staticmethod
    def of(chi2: float, count: float, df: float | None) -> "Test":
        """Return the test of a χ² statistic on `count` coefficients; by F if a variance was estimated on `df`."""
        from scipy.special import chdtrc, fdtrc

        if df is None:
            return Test(statistic="chi2", value=float(chi2), df=(count,), p_value=float(chdtrc(count, max(chi2, 0))))
        value = float(chi2 / count)
        return Test(statistic="F", value=value, df=(count, df), p_value=float(fdtrc(count, df, max(value, 0))))


@record
class RowCounts:
    read: int
    used: int


@dataclass(frozen=True)
class RateTrial:
    learning_rate: float
    costs: tuple[float, ...]


@record(kw_only=True)
class SolverRun:
    name: str
    converged: bool
    iterations: int
    passes: int  # over all the rows
    cost: float = nan  # J
    learning_rate: float | None = None
    trials: tuple[RateTrial, ...] = ()
    path: list[list[float]] | None = None  # the intercept and the slope at some iterations, if there are no others


@dataclass(frozen=True, kw_only=True)
class Training(Measures):
    """The measures of the training rows, and the figures that follow from the likelihood."""

    residual_sd: float = nan
    adjusted_r2: float = nan
    within_r2: float = nan  # the share of what absorbed effects leave that the terms explain
    residual_deviance: float = nan
    null_deviance: float = nan
    dispersion: float = nan  # Pearson's
    theta: float = nan  # the negative binomial's
    aic: float = nan
    bic: float = nan
    overall_test: Test | None = None


@dataclass(frozen=True, kw_only=True)
class Validated(Measures):
    method: str
    reason: str | None = None  # why it is not leave-one-out


@record
class Dates:
    """The column that orders a series, and the span of its training rows."""

    type: ColumnType
    first: float
    last: float


@dataclass(frozen=True)
class Drift:
    """One figure of a column, in the training rows and in new ones."""

    column: str
    measure: Literal["missing", "mean", "sd", "share"]
    training: float = nan
    new: float = nan
    drifted: bool = False  # whether the change is too clear for chance, and large enough to matter
    level: str | None = None  # of a category, that whose share has changed most, unless its levels are private


@dataclass(frozen=True, kw_only=True)
class Evaluation(Measures):
    target: str
    rows: RowCounts
    within_dates: float = 0.0  # the share of them that lie within a series' dates
    verdict: Literal["holds", "worse"] | None = None  # against the validation in training, if that can be told
    drift: tuple[Drift, ...] = ()
    notes: tuple[Note, ...] = ()


@dataclass(frozen=True)
class AllMeasures:
    """The measures of the training rows, out of sample, and of a test file. A model may lack any of them."""

    training: Training | None
    validation: Validated | None
    test: Evaluation | None


@dataclass(frozen=True, kw_only=True)
class WholeEffect:
    """An effect of several terms: a category, an interaction with one, or a number's powers or spline."""

    name: str
    reference: str | None = None
    counts: dict[str, float] | None = None  # the rows of each level, for a category by itself
    label: str | None = None  # the class, if each has a model of its own
    test: Test | None = None
    vif: float = nan


@dataclass(frozen=True, kw_only=True)
class Curve:
    """An s() term."""

    name: str
    edf: float  # its effective degrees of freedom, of which a straight line has 1
    spread: float  # the standard deviation of what it adds to the linear predictor
    label: str | None = None  # the class, if each has a model of its own
    test: Test | None = None  # that it adds nothing


@dataclass(frozen=True)
class AbsorbedEffect:
    name: str
    levels: int  # of the rows that were fitted
    df: int  # what it adds to the intercept and the larger effects
    certain: tuple[int, ...] = ()  # the places of the levels whose effect would be infinite


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """Something that is computed from the coefficients, with its error."""

    estimate: float = nan
    std_error: float = nan
    low: float = nan
    high: float = nan
    p_value: float = nan


@dataclass(frozen=True, kw_only=True)
class MarginalEffect(Estimate):
    """An average slope or change of the target's mean."""

    term: str
    column: str = ""
    label: str | None = None  # the class, if there are more than two
    by: str | None = None  # the group of rows, if it is not of all


@dataclass(frozen=True)
class MarginalEffects:
    rows: int  # that they are averaged over
    effects: tuple[MarginalEffect, ...]


@dataclass(frozen=True)
class Check:
    """What the diagnosis found of one assumption of the intervals."""

    fault: str  # what is looked for
    status: Literal["no sign", "allowed for", "fails", "not checked"]
    finding: str
    remedy: str = ""


@record(kw_only=True)
class Provenance:
    """Where the rows came from."""

    rows: RowCounts
    named: tuple[str, ...] = ()  # the effects whose columns the user named
    weight_kind: Literal["counts", "relative"] | None = None  # of an estimator's weights
    gaps: dict[str, float] | None = None  # by column, the share of the rows that were left out for lacking it
    array_width: int | None = None  # if they were those of an array
    weights: str | None = None  # This and the rest are columns.
    counts: str | None = None
    cluster: str | None = None
    second_cluster: str | None = None

    @property
    def weighted(self) -> bool:
        return bool(self.weights or self.counts or self.weight_kind)

    @property
    def cluster_columns(self) -> list[str]:
        return list(filter(None, (self.cluster, self.second_cluster)))


@record(kw_only=True)
class Facts(Provenance):
    """All else that a fit found. docs/model-file.md describes each field."""

    goal: str
    l2: float | dict[str, float]
    l1: float
    degree: int
    scale: str
    firth: bool
    chosen: tuple[str, ...]
    solver: SolverRun
    observations: float | None = None  # that the rows stand for, if they have counts
    level: float = 0.95  # of the intervals
    absorbed: tuple[AbsorbedEffect, ...] = ()
    conditional: bool = False  # whether the likelihood is conditional on the events in each absorbed level
    clusters: int | None = None  # of two kinds, the fewer
    time: str | None = None
    lags: int | None = None
    threshold_rule: str | None = None
    training: Training | None = None
    validation: Validated | None = None
    dates: Dates | None = None  # of a series that was validated by forecasts
    interpolation: Validated | None = None  # its validation on rows within those dates
    test: Evaluation | None = None
    verdict: str | None = None
    no_verdict: str | None = None
    checks: tuple[Check, ...] = ()  # only if the goal is to explain
    options: dict[str, Any] | None = None  # those that the user gave, unless an old file lacks them
    intervals: str | None = None
    categories: tuple[WholeEffect, ...] = ()
    curves: tuple[Curve, ...] = ()
    formula: str | None = None  # that which gives the same model, if its terms were found
    smearing: float | None = None
    marginal_effects: MarginalEffects | None = None

    def validation_for(self, within_dates: float) -> Validated | None:
        """Return the measures to expect of new rows, of which this share lie within a series' dates."""
        inside, outside = self.interpolation, self.validation
        if not (within_dates and inside and outside) or within_dates == 1:
            return inside if within_dates and inside else outside

        def mixed(one: Figures, other: Figures) -> dict[str, Any]:
            shares = np.array([within_dates, 1 - within_dates])
            means = {name: float(shares @ [one[name], other[name]]) for name in MEASURES}
            return means | {"rmse": float(np.sqrt(shares @ np.square([one.rmse, other.rmse])))}

        both = Validated(**mixed(inside, outside), method=f"{inside.method} and {outside.method}")
        errors, baseline = mixed(inside.std_errors, outside.std_errors), mixed(inside.baseline, outside.baseline)
        return replace(both, std_errors=Figures(**errors), baseline=Figures(**baseline))
