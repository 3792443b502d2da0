"""The folds and scores of the classes that choose their own penalty."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import process_routing

from surefit.arrays import Integers
from surefit.errors import DataError, OptionError
from surefit.linear_model.adapter import Training
from surefit.records import record


@record
class Routed:
    """What `fit` passes on to the splitter and the scorer."""

    to_splitter: Mapping[str, Any]
    to_scorer: Mapping[str, Any]

    @staticmethod
    def of(estimator: Any, training: Training, params: Mapping[str, Any]) -> "Routed":
        weights = {} if training.weights is None else {"sample_weight": training.weights}
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(estimator, "fit", **weights, **params)
            return Routed(routed["splitter"]["split"], routed.get("scorer", {}).get("score", {}))
        if params:
            raise OptionError(
                f"Passing {', '.join(params)} to {type(estimator).__name__}.fit is only supported if "
                "enable_metadata_routing=True. Set that with sklearn.set_config."
            )
        return Routed({}, weights)

    def folds(self, estimator: Any, training: Training) -> list[tuple[Integers, Integers]]:
        """Return the rows that each fold trains on and holds out. One with no weight on either side is left out."""
        splitter = check_cv(estimator.cv, training.y, classifier=is_classifier(estimator))
        rows, weights = np.arange(len(training.y)), training.weights
        folds = [(rows[own], rows[held]) for own, held in splitter.split(training.X, training.y, **self.to_splitter)]
        if weighty := [fold for fold in folds if weights is None or all(weights[side].any() for side in fold)]:
            return weighty
        raise DataError("No fold of cv has weight both in its training rows and in those held out. Shuffle the rows.")

    def taken_by(self, scorer: Any) -> "Routed":
        """Return it without weights that the scorer cannot take, as in scikit-learn's searches."""
        if not self.to_scorer or get_config()["enable_metadata_routing"] or "sample_weight" in parameters_of(scorer):
            return self
        warnings.warn(f"The scoring {scorer} does not support sample_weight, so it weighs rows alike.", stacklevel=4)
        return replace(self, to_scorer={})

    def for_scoring(self, rows: Integers) -> dict[str, Any]:
        return {name: np.asarray(value)[rows] if np.ndim(value) else value for name, value in self.to_scorer.items()}


def parameters_of(scorer: Any) -> Mapping[str, Any]:
    """Return those of a scorer's metric, or its own if it is a plain function."""
    return signature(getattr(scorer, "_score_func", scorer)).parameters


def checked_penalties(name: str, given: Any, zero: bool) -> Any:
    """Return them as an array. Each must be a number above 0, or with `zero` also 0."""
    for at, value in enumerate(values := list(given) if np.ndim(given) else [given]):
        if not isinstance(value, int | float | np.number):
            raise TypeError(f"{name}[{at}] must be an instance of float, not {type(value).__name__}.")
        if not (value >= 0 if zero else value > 0):
            raise OptionError(f"{name}[{at}] == {value}, must be {'>=' if zero else '>'} 0.0.")
    return np.array(values, np.float64)
