"""The Python functions: `fit`, `load`, `compare` and `cost`, and the `Model` that they return or take."""

from surefit.api.comparison import Comparison, compare
from surefit.api.cost import cost
from surefit.api.fitting import fit
from surefit.api.model import Model, load

__all__ = ["Comparison", "Model", "compare", "cost", "fit", "load"]
