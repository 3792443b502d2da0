"""Checks of parameters, and warnings of those that contradict one another, or that scikit-learn is about to change.

The classes take their parameters from it, so its next release changes them too. Each warning opens with the words by
which programs filter scikit-learn's.
"""

import warnings
from collections.abc import Iterator
from functools import cache
from inspect import signature
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils._param_validation import validate_parameter_constraints

_IN_TRANSITION = getattr(LogisticRegression(), "penalty", "deprecated") == "deprecated"


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    return {name: parameter.default for name, parameter in signature(kind).parameters.items()}


def check_parameters(estimator: Any) -> None:
    """Check those that are not at their defaults. Checking them all would take a third of a small fit's time."""
    given = ((name, getattr(estimator, name), usual) for name, usual in _defaults(estimator.__class__).items())
    if changed := {name: value for name, value, usual in given if value is not usual}:
        validate_parameter_constraints(estimator._parameter_constraints, changed, type(estimator).__name__)
    if isinstance(estimator, LogisticRegression):
        for message in _contradictions(vars(estimator)):
            warnings.warn(message, UserWarning, stacklevel=5)
        for message in _changes(vars(estimator)) if _IN_TRANSITION else ():
            warnings.warn(message, FutureWarning, stacklevel=5)


def _contradictions(given: dict[str, Any]) -> Iterator[str]:
    penalty, ratio = given.get("penalty"), given.get("l1_ratio")
    if "penalty" in given and penalty is None and given["C"] not in (1, np.inf):
        yield "Setting penalty=None will ignore the C that was given."
    if penalty in ("l1", "l2") and ratio is not None and ratio != (penalty == "l1"):
        if 0 < ratio < 1:
            yield f"l1_ratio parameter is only used when penalty is 'elasticnet'. Got (penalty={penalty}), which holds."
        else:
            yield f"Inconsistent values: penalty={penalty} with l1_ratio={ratio}. The first holds."


def _changes(given: dict[str, Any]) -> Iterator[str]:
    if given.get("penalty", "deprecated") != "deprecated":
        yield "'penalty' was deprecated by scikit-learn. Give l1_ratio, or C=np.inf for none."
    for name in ("l1_ratio", "l1_ratios"):
        if given.get(name, 0) is None and given.get("penalty") == "deprecated":
            yield f"'{name}=None' was deprecated by scikit-learn. For a ridge, give 0."
    if "C" in given and given.get("n_jobs") is not None:
        yield "'n_jobs' has no effect, and scikit-learn will remove it."
    unsettled = {
        "l1_ratios": "The default value for l1_ratios will change to (0.0,) in scikit-learn",
        "scoring": "The default value of the parameter 'scoring' will change to 'neg_log_loss' in scikit-learn",
        "use_legacy_attributes": "The default value of use_legacy_attributes will change from True in scikit-learn",
    }
    for name, change in unsettled.items():
        if isinstance(given.get(name), str) and given[name] == "warn":
            yield f"{change}, and so here. Give it a value."
