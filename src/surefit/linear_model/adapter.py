"""What the classes share: their checked arguments, the way into the engine and back, and quick predictions."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from math import isfinite
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse
from sklearn import get_config
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_consistent_length, validate_data

from surefit.arrays import Array, Floats, Integers, frozen
from surefit.core.sources.threads import computing
from surefit.errors import DataError
from surefit.estimators.arguments import check_features, check_matrix, check_target, check_weights, is_frame, is_plain
from surefit.families import Family
from surefit.glm import Control, GLMFit, Penalty, Problem, fit_glm
from surefit.glm.least_squares import shortest
from surefit.glm.separation import Separated
from surefit.linear_model.parameters import check_parameters
from surefit.records import cached_property, record
from surefit.response import Response
from surefit.solvers.descent import AUTOMATIC, Settings

USUAL_TOL = 1e-4  # scikit-learn's default. With a smaller one, even a large fit goes on to rounding error.
_SLIGHT_RIDGE = 1e-8  # on standardised terms, where separation leaves no finite estimate without one


@record
class Training:
    """The arguments of `fit`."""

    X: Any  # an array or a CSR matrix
    y: Array
    weights: Floats | None

    @property
    def total(self) -> float:
        return len(self.y) if self.weights is None else float(self.weights.sum())

    @cached_property
    def targets(self) -> Floats:
        """(targets, rows)."""
        return np.asarray(self.y[None] if self.y.ndim == 1 else self.y.T, np.float64)

    def take(self, rows: Integers) -> "Training":
        """A run of rows is not copied."""
        run = len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all()
        chosen = slice(rows[0], rows[-1] + 1) if run else rows
        return Training(self.X[chosen], self.y[chosen], None if self.weights is None else self.weights[chosen])

    def weighty(self) -> "Training":
        return self if self.weights is None or self.weights.all() else self.take(np.flatnonzero(self.weights))

    def problem(self, target: Array, family: Family, intercept: bool, direct: bool = False) -> Problem:
        response = Response(
            frozen(np.ascontiguousarray(target)), None if self.weights is None else frozen(self.weights)
        )
        return Problem.of(self.X, response, family, bool(intercept), scale="none", counted=False, direct=direct)

    def typed(self, values: Any) -> Any:
        """Return results in single precision, if X is."""
        return np.asarray(values, np.float32 if self.X.dtype == np.float32 else np.float64, "C")[()]


class Adapter:
    """Comes before scikit-learn's class among the bases."""

    _usual_iterations: ClassVar[int] = 100  # the default of `max_iter`
    coef_: Any
    intercept_: Any
    fit_intercept: bool

    @contextmanager
    def _fitting(self, X: Any, y: Any, weights: Any, several: bool = False) -> Iterator[Training]:
        """Yield the checked arguments. `y` may have `several` columns."""
        if not get_config()["skip_parameter_validation"]:
            check_parameters(self)
        if is_frame(X):
            X = check_matrix(validate_data(self, X, accept_sparse="csr", ensure_all_finite=False))
        else:
            X = check_features(self, X, reset=True)
        X = X if X.dtype.kind in "fiub" else X.astype(np.float64)
        if several and y is not None and not issparse(y) and (y := np.asarray(y)).ndim == 2:
            check_consistent_length(X, y := check_array(y, input_name="y"))
        else:
            y = check_target(y, X, type(self).__name__)
        training = Training(X, y, check_weights(weights, len(y)))
        if weights is not None:  # The engine never sees a row of no weight.
            check_array(
                X[np.flatnonzero(training.weights == 0)],
                accept_sparse=True,
                ensure_min_samples=0,
                input_name="X",
                estimator=self,
            )
        if not training.total:
            raise DataError("Every sample weight is zero, so there are no rows to fit.")
        try:
            with computing():
                yield training
        except DataError:
            # The engine finds a cell that is not finite. Programs expect scikit-learn's own message for it.
            check_array(X, accept_sparse=True, input_name="X", estimator=self)
            raise

    def _control(self, trial: bool = False, roughly: bool = False) -> Control:
        """`max_iter` counts other solvers' iterations, so it binds only if it was lowered to stop the fit early."""
        most, tight = getattr(self, "max_iter", None), getattr(self, "tol", USUAL_TOL) < USUAL_TOL
        settings = Settings(max_iter=max(most, 1)) if most is not None and most < self._usual_iterations else AUTOMATIC
        accuracy = ("rough" if roughly and not tight else "trial") if trial else "inference" if tight else "final"
        return Control(accuracy, settings, separable="never", rescue=False)  # type: ignore[arg-type]

    def _start(self, problem: Problem, outputs: Any = slice(None)) -> Floats | None:
        """Return the coefficients that are already there, if the fit is to start from those `outputs` of them."""
        if not getattr(self, "warm_start", False) or not hasattr(self, "coef_"):
            return None
        slopes = np.atleast_2d(self.coef_.toarray() if issparse(self.coef_) else self.coef_)
        intercepts = np.broadcast_to(getattr(self, "intercept_", 0.0), len(slopes)) * problem.layout.intercept
        given = np.column_stack([intercepts, slopes]).astype(np.float64)[outputs]
        fits = given.shape == (len(problem.family.basis), problem.layout.terms)
        return problem.family.basis.T @ problem.in_working_units(given) if fits else None

    def _solve(self, problem: Problem, penalty: Penalty, start: Floats | None) -> tuple[Floats, GLMFit]:
        """Return the (outputs, terms) intercepts and slopes, and their fit."""
        fit, control = None, self._control()
        try:
            fit = fit_glm(problem, penalty, start, control)
        except Separated:
            self._warn("has no finite unpenalised estimate, since some rows are separated, and got a slight penalty")
        # A penalty that is lost in rounding is none.
        lost = not penalty.l1 and penalty.l2 < _SLIGHT_RIDGE and control.settings is AUTOMATIC
        if fit is None or (lost and problem.family.separable and not fit.solution.converged):
            slight = _SLIGHT_RIDGE * problem.moments.variance / problem.scales**2
            fit = fit_glm(problem, Penalty(np.maximum(slight, 1e-300)), start, control)
        if not fit.solution.converged:
            self._warn(f"did not converge in {fit.solution.iterations} iterations. Increase max_iter")
        return problem.as_given(shortest(fit, fit.working)), fit

    def _warn(self, finding: str) -> None:
        warnings.warn(f"{type(self).__name__} {finding}.", ConvergenceWarning, stacklevel=4)

    def _publish(self, training: Training, coefficients: Floats, flat: bool) -> None:
        """Set the attributes of a regressor, whose `coef_` is a vector if it is `flat`."""
        self.coef_ = training.typed(coefficients[0, 1:] if flat else coefficients[:, 1:])
        intercepts = coefficients[0, 0] if training.y.ndim == 1 else coefficients[:, 0]
        self.intercept_ = training.typed(intercepts) if self.fit_intercept else 0.0

    def _quick_scores(self, X: Any) -> Array | None:
        """Return X·coefᵀ + intercept, unless anything about X needs a check or a message."""
        slopes = getattr(self, "coef_", None)
        if not (is_plain(X) and type(slopes) is np.ndarray and X.shape[1] == slopes.shape[-1]):
            return None
        with np.errstate(all="ignore"):
            scores = X @ slopes.T + self.intercept_
            # BLAS may pass over a column whose slope is 0, and so over a NaN in it.
            sound = isfinite(scores.sum()) and (slopes.all() or isfinite(X.sum()))
        return scores if sound and not hasattr(self, "feature_names_in_") else None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.array_api_support, tags.input_tags.sparse = False, True
        return tags


class RegressorAdapter(Adapter):
    def predict(self, X: Any) -> Array:
        """Return the linear predictor of each row."""
        return super().predict(X) if (scores := self._quick_scores(X)) is None else scores  # type: ignore[misc]


def iterations(fit: GLMFit, most: int | None) -> int:
    """Return those of the fit, from 1 to `max_iter`, since programs compare them with that to tell convergence."""
    return max(min(fit.solution.iterations, most or fit.solution.iterations), 1)
