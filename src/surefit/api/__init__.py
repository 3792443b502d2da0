"""The Python functions: `fit`, `load` and `cost`, and the `Model` that they return."""

from surefit.api.cost import cost
from surefit.api.model import Model, fit, load

__all__ = ["Model", "cost", "fit", "load"]
