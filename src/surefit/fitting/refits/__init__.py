"""Fitting a model again to see how it behaves: with fewer rows, other penalties or degrees, or rows held out.

The report draws the records that these give, and fits nothing by itself.
"""

from surefit.fitting.refits.assumptions import Check, checks
from surefit.fitting.refits.importance import when_left_out, when_shuffled
from surefit.fitting.refits.recognition import task_of, was_fitted_to
from surefit.fitting.refits.refits import MOST_COEFFICIENTS, Refits, most_scored

__all__ = [
    "MOST_COEFFICIENTS",
    "Check",
    "Refits",
    "checks",
    "most_scored",
    "task_of",
    "was_fitted_to",
    "when_left_out",
    "when_shuffled",
]
