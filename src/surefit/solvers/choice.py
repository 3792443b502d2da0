"""From a solver's name to a solution, and what `auto` means."""

from dataclasses import dataclass, replace

from surefit.arrays import Floats
from surefit.core.block import COSTLY_SIDE, MOST_HESSIAN_SIDE
from surefit.core.objective import Objective, Point
from surefit.errors import OptionError
from surefit.solvers.convergence import ConvergenceTest, Watch
from surefit.solvers.descent import Limits, LineSearchMethod, descend
from surefit.solvers.directions import BFGS, ConjugateGradient, LimitedBFGS, Metric, Onward, Steepest
from surefit.solvers.gradient_descent import gradient_descent
from surefit.solvers.normal import solve_normal
from surefit.solvers.preconditioner import Preconditioner
from surefit.solvers.prices import gradient_price, hessian_in_iterations, hessian_price
from surefit.solvers.solution import Solution

DIRECTIONS = {"newton": Steepest, "cg": ConjugateGradient, "bfgs": BFGS, "lbfgs": LimitedBFGS}
_NEWTON_CELLS = 100_000  # from here on, a Hessian is worth using for several iterations
_DESCENT = 50  # iterations, about what a penalised fit takes with no Hessian
_ROUGH = 2e-4  # of the cost: what a fit may still have to gain when only its held-out loss is wanted
# Within this share of the cost, and so many squared standard errors, a Hessian gives leverages to about 1%.
_ROUGH_NEWTON, _MOST_ROUGH_DISTANCE = 3e-5, 0.01
_SINGLE_ROUNDING = 1e-9  # squared standard errors for each row: far enough above what float32 can resolve
_MOST_HEAD_START = 30  # iterations on a stand-in, which is ample unless the classes are separated
_MOST_ROUGH = 300  # iterations; a search goes no lower than a penalty that needs more
_MOST_ITERATIONS = {"newton": 300, "lbfgs": 5000, "gd": 200_000}  # On large data gd gets a twentieth, or minutes.
_PATIENCE = 300  # iterations before a solver that was asked for by name is helped with a Hessian


@dataclass(frozen=True)
class Settings:
    solver: str = "auto"
    learning_rate: float | None = None
    max_iter: int | None = None
    tol: float | None = None


def shuns_hessian(objective: Objective) -> bool:
    """Whether a penalty on every term makes a costly Hessian needless."""
    if not objective.all_penalised or objective.summary.normal:
        return False
    return not objective.has_hessian or hessian_in_iterations(objective) > _DESCENT


def automatic(objective: Objective) -> str:
    """Return the name of the quickest solver."""
    if not objective.has_hessian or shuns_hessian(objective):
        return "lbfgs"
    if objective.family.quadratic:
        return "normal" if objective.summary.normal else "lbfgs"
    small = objective.design.shape.cells < _NEWTON_CELLS and objective.size <= COSTLY_SIDE
    return "newton" if small and not objective.single else "lbfgs"


def solve(
    objective: Objective,
    start: Floats,
    settings: Settings,
    units: Metric | None = None,
    watch: Watch | None = None,
) -> Solution:
    """Minimise the objective from `start`. `units` is the scaling in which gradient descent acts."""
    name = automatic(objective) if settings.solver == "auto" else settings.solver
    if name in ("normal", "newton", "bfgs") and not objective.has_hessian:
        raise OptionError(
            f"--solver {name} needs a square matrix of the {objective.size:,} coefficients, and the limit is "
            f"{MOST_HESSIAN_SIDE:,}. Use --solver auto."
        )
    if name == "normal":
        if (solution := solve_normal(objective)).converged:
            return solution
        # Refinement can run away, and a descent cannot.
        name = "lbfgs"
    limits = limits_for(objective, name, settings)
    if name == "gd":
        assert units is not None
        return gradient_descent(objective, start, units, settings.learning_rate, limits)
    hurried = name == "lbfgs" and (settings.solver == "auto" or objective.design.shape.large)
    preconditioner = Preconditioner(objective, start, _patience(objective) if hurried else _PATIENCE)
    direction = Onward if name == "newton" and settings.solver == "auto" else DIRECTIONS[name]
    method = LineSearchMethod(name, direction, ConvergenceTest(preconditioner, watch))
    if hurried and objective.single and settings == Settings():
        return _after_single_precision(method, start, limits)
    if not objective.has_hessian or (hurried and shuns_hessian(objective)):
        preconditioner.approximate(start)
    first = _head_start(objective, start, preconditioner) if hurried else objective.evaluate(start)
    return descend(method, first, limits)


def solve_roughly(objective: Objective, start: Floats) -> Solution:
    """Descend until little of the cost is left to gain, with no proof of convergence."""
    if automatic(objective) == "newton":
        first = objective.evaluate(start)
        goal = min(objective.distance(first, _ROUGH_NEWTON * first.cost), _MOST_ROUGH_DISTANCE)
        test = ConvergenceTest(Preconditioner(objective, start), goal=goal, vouch=False)
        return descend(LineSearchMethod("newton", Onward, test), first, Limits(_MOST_ROUGH))
    objective = objective.single or objective
    first = objective.evaluate(start)
    goal = objective.distance(first, _ROUGH * first.cost)
    return descend(_steering(objective, start, goal), first, Limits(_MOST_ROUGH))


def _steering(objective: Objective, start: Floats, goal: float) -> LineSearchMethod:
    """Return L-BFGS that stops at the distance `goal` in whatever metric it has."""
    preconditioner = Preconditioner(objective, start, _patience(objective))
    if objective.has_hessian and not shuns_hessian(objective):
        preconditioner.adopt(objective, start)
    else:
        preconditioner.approximate(start)
    return LineSearchMethod("lbfgs", LimitedBFGS, ConvergenceTest(preconditioner, goal=goal, vouch=False))


def _after_single_precision(method: LineSearchMethod, start: Floats, limits: Limits) -> Solution:
    """Go as far as single precision reaches, and from there on with the same metric and memory."""
    objective = method.test.objective
    single, rows = objective.single, max(objective.moments.weight, objective.design.shape.rows)
    assert single is not None
    steering = _steering(single, start, _SINGLE_ROUNDING * rows)
    # Without a penalty the classes may be separated, which only the exact descent looks out for.
    early = descend(
        steering, single.evaluate(start), Limits(_MOST_ROUGH if objective.all_penalised else _MOST_HEAD_START)
    )
    theta = early.theta if early.costs[-1] <= early.costs[0] else start
    method.preconditioner.take_over(steering.preconditioner)
    method.direction = steering.direction
    solution = descend(method, objective.evaluate(theta), limits)
    objective.design.passes, single.design.passes = objective.design.passes + single.design.passes, 0
    return replace(solution, costs=[cost for cost in early.costs[:-1] if cost > solution.costs[0]] + solution.costs)


def _patience(objective: Objective) -> float:
    """A shunned Hessian is bought only once the iterations have cost as much, which at worst doubles the time."""
    return hessian_in_iterations(objective) if shuns_hessian(objective) else 0


def limits_for(objective: Objective, name: str, settings: Settings) -> Limits:
    """Return when to stop short of the optimum. The usual limits are far beyond what a sound problem needs."""
    usual = _MOST_ITERATIONS.get(name, _MOST_ITERATIONS["lbfgs"])
    if name == "gd" and objective.design.shape.large:
        usual //= 20
    if settings.tol is None or (settings.tol == 0 and settings.max_iter is None):
        return Limits(settings.max_iter or usual)
    return Limits(settings.max_iter or usual, settings.tol * objective.moments.weight)


def _head_start(objective: Objective, start: Floats, preconditioner: Preconditioner) -> Point:
    """Begin at the optimum of the sample, in the metric of its Hessian."""
    sampled = objective.sampled
    if sampled is None or shuns_hessian(objective):
        if objective.has_hessian and not shuns_hessian(objective):
            preconditioner.adopt(objective, start)
        return objective.evaluate(start)
    # The sample's optimum is itself this far from the true one, so it is not worth reaching exactly.
    error = objective.size * objective.design.shape.rows / sampled.design.shape.rows
    steering, first = _steering(sampled, start, error / 30), sampled.evaluate(start)
    decrement = float(first.gradient @ steering.preconditioner.metric.solve(first.gradient))
    if sampled.distance(first, decrement) < 2 * error:  # A warm start is then nearer than the sample's optimum.
        preconditioner.adopt(sampled, start)
        return objective.evaluate(start)
    theta, rough = descend(steering, first, Limits(_MOST_HEAD_START)).theta, steering.preconditioner
    point = objective.evaluate(theta)
    if not point.cost < 1.05 * first.cost:
        point = objective.evaluate(start)
    # A Hessian from nearer the optimum saves a few passes.
    preconditioner.adopt(
        sampled, point.theta if hessian_price(sampled) < 4 * gradient_price(objective) else rough.taken_at
    )
    return point
