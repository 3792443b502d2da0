"""Fitting a generalised linear model: `fit_glm` for one penalty, and `path.fit_path` for many.

Both take a `Problem`, which is a design matrix with its response and a family. Nothing here knows of options or notes.

    problem = Problem.of(X, Response(y, weights, offset), Poisson())
    fit = fit_glm(problem, Penalty(l2=1.0))
    fits = list(fit_path(problem, [Penalty(l1=amount) for amount in (30, 10, 3)], start=fit.start))
"""

from surefit.glm.fit import Control, GLMFit, fit_glm
from surefit.glm.problem import Penalty, Problem

__all__ = ["Control", "GLMFit", "Penalty", "Problem", "fit_glm"]
