"""The records that hold measures."""

from dataclasses import dataclass, field, fields
from math import nan
from typing import Any, Protocol, Self


@dataclass(frozen=True, kw_only=True)
class Figures:
    """A value for each measure. It is NaN if the family has no such measure, or the rows do not define it."""

    loss: float = nan  # the mean of the family's own loss, by which any two fits of it can be compared
    rmse: float = nan
    mae: float = nan
    r2: float = nan
    deviance: float = nan  # the mean of the rows'
    deviance_explained: float = nan
    log_loss: float = nan
    accuracy: float = nan
    brier: float = nan
    auc: float = nan
    precision: float = nan
    recall: float = nan
    f1: float = nan

    def __getitem__(self, name: str) -> float:
        return getattr(self, name)


MEASURES = tuple(each.name for each in fields(Figures))
# Those that are shown, in order, as they are written within a sentence.
NAMES = {
    "deviance": "mean deviance",
    "deviance_explained": "deviance explained",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "auc": "AUC",
    "brier": "Brier score",
    "precision": "precision",
    "recall": "recall",
}


@dataclass(frozen=True, kw_only=True)
class Measures(Figures):
    """The measures of some rows, beside those of the model with no features."""

    std_errors: Figures = field(default_factory=Figures)
    baseline: Figures = field(default_factory=Figures)
    confusion: dict[str, dict[str, int | float]] | None = None  # by actual class, the rows of each predicted one
    tied_pairs: float = nan  # the share of the AUC's pairs
    auc_binned: bool = False


@dataclass(frozen=True)
class Yardstick:
    """What a tally needs beside the rows and their linear predictor."""

    null: tuple[float, ...]  # the linear predictor of the model with no features, before any offset
    spread: float  # about the size of an error, which keeps the sums small
    counted: bool  # whether weights stand for repeated rows
    threshold: float
    binned: bool  # whether the rows are too many to be ranked exactly
    labels: tuple[str, ...]  # of the classes, as they are numbered


class Tally(Protocol):
    def __add__(self, other: Any) -> Self: ...

    def measures(self) -> Measures: ...
