"""Linear, logistic and generalised linear regression that is right by default and fast."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from surefit.errors import (
    ClusterError,
    DataError,
    DivergenceError,
    FitError,
    FitWarning,
    ModelFileError,
    OptionError,
    OutputError,
    SurefitError,
)

if TYPE_CHECKING:
    from surefit.api import Comparison, Model, compare, fit, load
    from surefit.api.cost import cost
    from surefit.estimators import GeneralizedLinearRegression, LinearRegression, LogisticRegression

__version__ = "0.3.0"
__all__ = [
    "ClusterError",
    "Comparison",
    "DataError",
    "DivergenceError",
    "FitError",
    "FitWarning",
    "GeneralizedLinearRegression",
    "LinearRegression",
    "LogisticRegression",
    "Model",
    "ModelFileError",
    "OptionError",
    "OutputError",
    "SurefitError",
    "compare",
    "cost",
    "fit",
    "load",
]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, and the command never needs it.
    if name not in __all__:
        raise AttributeError(f"module 'surefit' has no attribute {name!r}")
    return getattr(import_module("surefit.estimators" if name.endswith("Regression") else "surefit.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
