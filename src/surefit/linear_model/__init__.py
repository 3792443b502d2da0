"""scikit-learn's linear models on surefit's engine. Changing the import is the whole migration.

Each class derives from scikit-learn's own, and so has the parameters and defaults of the version that is installed.
Only its fitting is replaced.
"""

from surefit.linear_model.conversion import register
from surefit.linear_model.generalised import GammaRegressor, PoissonRegressor, TweedieRegressor
from surefit.linear_model.lasso import ElasticNet, ElasticNetCV, Lasso, LassoCV
from surefit.linear_model.logistic import LogisticRegression, LogisticRegressionCV
from surefit.linear_model.ridge import LinearRegression, Ridge, RidgeCV

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "GammaRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "PoissonRegressor",
    "Ridge",
    "RidgeCV",
    "TweedieRegressor",
]

register([globals()[name] for name in __all__])
