"""The result of a fit. It holds no training row."""

from copy import deepcopy
from dataclasses import asdict, dataclass
from math import isfinite
from typing import Any

import numpy as np

from surefit.core.arrays import Array, Floats
from surefit.model.predictor import Predictor
from surefit.model.target import Target
from surefit.notes import Note
from surefit.terms.encoding import Encoding

NUMBERS = ("output", "term", "status")
STATUSES = (None, "collinear", "separated")
FIGURES = ("estimate", "std_error", "p_value", "low", "high", "vif", "standardised")


@dataclass(frozen=True)
class Uncertainty:
    root: Floats  # (outputs, terms, rank): the predictor's coefficients have the covariance root · rootᵀ
    noise: float = 0.0  # of a linear model: the variance of a new row about its mean
    freedom: float | None = None  # of Student's t, or None for the normal distribution
    gaps: Floats | None = (
        None  # (outputs, inputs, rank): likewise, a root for what each missing number would have added
    )


@dataclass(frozen=True)
class Result:
    target: Target
    encoding: Encoding
    predictor: Predictor
    table: dict[str, Array]  # by reported coefficient: its NUMBERS and FIGURES
    baseline: tuple[float, ...]  # the training target's mean and spread, or the share of each numbered class
    facts: dict[str, Any]  # what `to_dict` passes on as it is
    notes: tuple[Note, ...]
    costs: tuple[tuple[float, ...], ...]  # J at the start and after each iteration, for each model solved
    uncertainty: Uncertainty | None = None
    identifiers: tuple[str, ...] = ()

    @property
    def linear(self) -> bool:
        return self.predictor.kind == "linear"

    def to_dict(self) -> dict[str, Any]:
        target, kind = self.target, self.predictor.kind
        head = {
            "model": "linear" if self.linear else "logistic",
            "target": target.variable.name,
            "transformed": bool(target.functions),
            "classes": list(target.classes) or None,
            "positive": target.positive,
            "multiclass": kind if kind in ("multinomial", "ovr") else None,
            "threshold": self.predictor.threshold if kind == "binary" else None,
            "coefficients": self._coefficients(),
        }
        return plain(head | deepcopy(self.facts) | {"notes": [asdict(note) for note in self.notes]})

    def _coefficients(self) -> list[dict[str, Any]]:
        table, names = self.table, self.encoding.layout.names
        effects = np.full(len(names), "intercept", object)
        for slots in self.encoding.layout.slots:
            effects[slots.terms] = slots.effect.name()
        several = self.predictor.kind in ("multinomial", "ovr")
        columns = {
            "term": [names[term] for term in table["term"]],
            "effect": [effects[term] for term in table["term"]],
            "class": [self.target.classes[output] if several else None for output in table["output"]],
            "status": [STATUSES[status] for status in table["status"]],
            **{name: table[name].tolist() for name in FIGURES},
        }
        if not self.linear:
            with np.errstate(over="ignore"):
                ratios = zip(("odds_ratio", "odds_low", "odds_high"), ("estimate", "low", "high"), strict=True)
                columns |= {name: np.exp(table[source]).tolist() for name, source in ratios}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def plain(value: Any) -> Any:
    """As JSON can hold it: Python's own types, with None for a number that is not finite."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not isfinite(value) else value
