"""From a solver's name to a solution, and what `auto` means. The solvers of large fits are loaded when one is made."""

from collections.abc import Callable

from surefit.arrays import Floats
from surefit.core.block import COSTLY_SIDE, MOST_HESSIAN_SIDE
from surefit.core.objective import Objective, Point
from surefit.errors import OptionError
from surefit.solvers.descent import Limits, Settings, Solution
from surefit.solvers.movement import Watch, is_steady
from surefit.solvers.newton import AMPLE, Convex, goal_of, newton
from surefit.solvers.prices import shuns_hessian

_NEWTON_CELLS = 100_000  # from here on, a Hessian is worth using for several iterations
# Within this share of the cost, and so many squared standard errors, a Hessian gives leverages to about 1%.
_ROUGH_SHARE, _MOST_ROUGH_DISTANCE = 3e-5, 0.01
_MOST_ITERATIONS = {"newton": AMPLE.iterations, "gd": 200_000}  # On large data gd gets a twentieth, or minutes.
_MOST_DESCENT = 5000  # iterations of any other


def automatic(objective: Objective) -> str:
    """Return the name of the quickest solver."""
    if objective.summary.normal:
        return "normal"
    small = objective.design.shape.cells < _NEWTON_CELLS and objective.size <= COSTLY_SIDE and objective.has_hessian
    if objective.family.quadratic or not small or shuns_hessian(objective) or objective.single:
        return "lbfgs"
    return "newton"


def solve(
    objective: Objective,
    start: Floats,
    settings: Settings,
    units: Callable[[], tuple[Floats, Floats]] | None = None,
    watch: Watch | None = None,
    to_last_digit: bool = False,
) -> Solution:
    """Minimise the objective from `start`. `units` gives the scaling in which gradient descent acts."""
    name = automatic(objective) if settings.solver == "auto" else settings.solver
    if name in ("normal", "newton", "bfgs") and not objective.has_hessian:
        raise OptionError(
            f"--solver {name} needs a square matrix of the {objective.size:,} coefficients, and the limit is "
            f"{MOST_HESSIAN_SIDE:,}. Use --solver auto."
        )
    if name == "normal":
        from surefit.solvers.normal import solve_normal

        if (solution := solve_normal(objective, to_last_digit)).converged:
            return solution
        # Refinement can run away, and a descent cannot.
        name = "lbfgs"
    limits = limits_for(objective, name, settings)
    if name == "newton":
        return newton(Likelihood(objective, watch), start, goal_of(objective), limits)
    if name == "gd":
        from surefit.solvers.directions import Scaling
        from surefit.solvers.gradient_descent import gradient_descent

        assert units is not None
        return gradient_descent(objective, start, Scaling.of(objective, *units()), settings.learning_rate, limits)
    from surefit.solvers.quasi_newton import quasi_newton

    return quasi_newton(name, objective, start, settings, limits, watch)


def solve_roughly(objective: Objective, start: Floats) -> Solution:
    """Descend until little of the cost is left to gain."""
    if automatic(objective) == "newton":
        return newton(_Roughly(objective), start, _MOST_ROUGH_DISTANCE)
    from surefit.solvers.quasi_newton import roughly

    return roughly(objective, start)


def limits_for(objective: Objective, name: str, settings: Settings) -> Limits:
    """Return when to stop short of the optimum. The usual limits are far beyond what a sound problem needs."""
    usual = _MOST_ITERATIONS.get(name, _MOST_DESCENT)
    if name == "gd" and objective.design.shape.large:
        usual //= 20
    if settings.tol is None or (settings.tol == 0 and settings.max_iter is None):
        return Limits(settings.max_iter or usual)
    return Limits(settings.max_iter or usual, settings.tol * objective.moments.weight)


class Likelihood(Convex):
    """A penalised likelihood, whose Newton step comes from Cholesky's factorisation of its Hessian."""

    def __init__(self, objective: Objective, watch: Watch | None = None) -> None:
        self.objective, self.watch = objective, watch

    def evaluate(self, theta: Floats) -> Point:
        return self.objective.evaluate(theta)

    def distance(self, point: Point, decrement: float) -> float:
        return self.objective.distance(point, decrement)

    def step(self, point: Point) -> Floats:
        self.factor = self.objective.curvature(point.theta)
        step = self.factor.solve(-point.gradient)
        if self.watch and self.factor.null.size and self.objective.is_singular(self.factor):
            self.watch(point.theta, step)
        return step

    def confirms(self, point: Point, step: Floats) -> bool:
        return not self.objective.is_singular(self.factor) and is_steady(self.objective, point, step, self.watch)


class _Roughly(Likelihood):
    def distance(self, point: Point, decrement: float) -> float:
        return max(
            super().distance(point, decrement),
            _MOST_ROUGH_DISTANCE * decrement / max(_ROUGH_SHARE * point.cost, 1e-300),
        )

    def confirms(self, point: Point, step: Floats) -> bool:
        return True
