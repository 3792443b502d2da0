"""scikit-learn estimators on the same engine."""

from surefit.estimators.regression import LinearRegression, LogisticRegression

__all__ = ["LinearRegression", "LogisticRegression"]
