"""scikit-learn estimators on the same engine."""

from surefit.estimators.classifier import LogisticRegression
from surefit.estimators.regressors import LinearRegression

__all__ = ["LinearRegression", "LogisticRegression"]
