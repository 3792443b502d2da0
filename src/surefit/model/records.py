"""The records of a fit. A number that does not apply, or cannot be trusted, is NaN, and anything else is None."""

from dataclasses import dataclass
from math import nan
from typing import Any, Literal

import numpy as np

from surefit.arrays import Floats, Integers, Mask
from surefit.measures.records import Measures
from surefit.notes import Note
from surefit.stats.hypotheses import Test
from surefit.terms.effects import Term

STATUSES = (None, "collinear", "separated")
FIGURES = ("estimate", "std_error", "p_value", "low", "high", "vif", "standardised")


@dataclass(frozen=True)
class Estimates:
    """The coefficients that users read, and what is known of them. Each array is (outputs, terms)."""

    shown: Mask  # False for a reference, and for whatever else is not reported
    status: Integers  # places in STATUSES
    estimate: Floats
    standardised: Floats  # the estimate for one standard deviation of the term
    std_error: Floats | None = None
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
    label: str | None  # the class, if each has coefficients of its own
    status: str | None
    estimate: float
    std_error: float
    p_value: float
    low: float
    high: float
    vif: float
    standardised: float

    @property
    def ratios(self) -> list[float]:
        """The exponentials of the estimate and its limits."""
        with np.errstate(over="ignore"):
            return np.exp([self.estimate, self.low, self.high]).tolist()


@dataclass(frozen=True)
class Uncertainty:
    """What the intervals of new rows are made from."""

    root: Floats  # (outputs, terms, rank): the predictor's coefficients have the covariance root · rootᵀ
    noise: float = 0.0  # the dispersion of a new row about its mean, or 0 if intervals are for the mean
    df: float | None = None  # of Student's t, or None for the normal distribution
    gaps: Floats | None = None  # (outputs, inputs, rank): likewise a root, for what a missing number would have added
    growth: float = 0.0  # under a log link, a new row's variance is noise · V(μ) + growth · μ²


@dataclass(frozen=True)
class RowCounts:
    read: int
    used: int


@dataclass(frozen=True)
class RateTrial:
    learning_rate: float
    costs: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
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


@dataclass(frozen=True, kw_only=True)
class Evaluation(Measures):
    target: str
    rows: RowCounts
    notes: tuple[Note, ...] = ()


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
class MarginalEffect:
    term: str
    label: str | None = None  # the class, if there are more than two
    points: float = nan


@dataclass(frozen=True)
class MarginalEffects:
    rows: int  # that they are averaged over
    effects: tuple[MarginalEffect, ...]


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """Where the rows came from."""

    rows: RowCounts
    named: tuple[str, ...] = ()  # the effects whose columns the user named
    weight_kind: Literal["counts", "relative"] | None = None  # of an estimator's weights
    weights: str | None = None  # This and the next two are columns.
    counts: str | None = None
    cluster: str | None = None


@dataclass(frozen=True, kw_only=True)
class Facts(Provenance):
    """All else that a fit found. docs/fitting.md describes each field."""

    goal: str
    l2: float | dict[str, float]
    l1: float
    degree: int
    scale: str
    firth: bool
    chosen: tuple[str, ...]
    solver: SolverRun
    clusters: int | None = None
    time: str | None = None
    lags: int | None = None
    threshold_rule: str | None = None
    training: Training | None = None
    validation: Validated | None = None
    test: Evaluation | None = None
    verdict: str | None = None
    no_verdict: str | None = None
    options: dict[str, Any] | None = None  # those that the user gave, unless an old file lacks them
    intervals: str | None = None
    categories: tuple[WholeEffect, ...] = ()
    smearing: float | None = None
    marginal_effects: MarginalEffects | None = None
