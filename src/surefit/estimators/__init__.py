"""scikit-learn estimators on the same engine."""

from surefit.estimators.classifier import LogisticRegression
from surefit.estimators.regressors import GeneralizedLinearRegression, LinearRegression

__all__ = ["GeneralizedLinearRegression", "LinearRegression", "LogisticRegression"]
