"""The convergence test of a descent: whether the Newton decrement shows that the optimum has been reached."""

from math import exp, inf

from surefit.arrays import Floats
from surefit.core.factor import Factor
from surefit.core.objective import Point
from surefit.solvers.descent import CLOSE
from surefit.solvers.directions import Scaling
from surefit.solvers.movement import STEADY, Watch, is_steady
from surefit.solvers.newton import STALLED, goal_of
from surefit.solvers.preconditioner import Preconditioner
from surefit.solvers.prices import hessian_in_iterations

# With no exact last step the goal is so much nearer, which takes so many more iterations.
_WITHOUT_NEWTON, _FEW_ITERATIONS = 1e-6, 5
_DIAGONAL_MARGIN = 1e-4  # A diagonal may overstate the curvature, and so understate the distance, by this factor.
_MOST_DRIFT = 15.0  # A Hessian from scores further away than this vouches for nothing.
_DRIFT_CHECK = 3  # The drift is measured at this iteration, so that a stale metric goes while there is much to gain.
_FASTEST_PACE = 0.002  # However fast the last steps were, the next is trusted to shrink the distance no further.
_WATCHED_ITERATIONS = (20, 100, 500)  # Without a Hessian, separation is looked for at these, since each look is a fit.
_THINNEST = 4  # A row of a weighted sample stands for at most so many times the average.


class ConvergenceTest:
    """It judges the distance gᵀM⁻¹g, in squared standard errors, for the gradient g and the preconditioner M.

    Where M is too poor to vouch for convergence, it asks for a better one.
    """

    def __init__(
        self, preconditioner: Preconditioner, watch: Watch | None = None, *, goal: float = 0, vouch: bool = True
    ) -> None:
        """`goal` is the distance to reach. Without `vouch`, any metric's word is taken: that is for finding a start."""
        self.preconditioner, self.watch, self.vouch = preconditioner, watch, vouch
        self.objective = objective = preconditioner.objective
        self.goal = goal or goal_of(objective)
        self._last_exact = inf

    def arrived(self, point: Point, step: Floats | None, stuck: bool = False, newton: Floats | None = None) -> bool:
        """Whether θ + step is the optimum. If not, the metric may have changed. It is `stuck` if no step helps.

        `newton` is −M⁻¹·g, if that is known.
        """
        preconditioner = self.preconditioner
        newton = -preconditioner.metric.solve(point.gradient) if newton is None else newton
        decrement = abs(float(point.gradient @ newton))
        if step is not None:
            decrement = max(decrement, -float(point.gradient @ step))
        distance = self.objective.distance(point, decrement)
        preconditioner.distances.append(distance)
        if not self.vouch and distance <= self.goal:
            return True
        if distance > max(self.goal, CLOSE) and not self.watch and preconditioner.is_exact_at(point):
            self._last_exact = distance
            return False
        if not (self.objective.has_hessian or self.watch) and distance > max(self.goal, CLOSE):
            return False
        if preconditioner.is_exact_at(point):
            return self._exactly_arrived(point, newton, distance, stuck)
        goal = self.goal if preconditioner.source else self.goal * _DIAGONAL_MARGIN
        if self._bounded(point, distance):
            return True
        if preconditioner.source and (not self.objective.precise or self._spares_last_hessian):
            goal, vouched = self._goal_in_an_inexact_metric(point, newton, distance)
            if vouched:
                return True
        if not self.objective.has_hessian:
            settled = distance <= goal or (stuck and distance <= CLOSE * _DIAGONAL_MARGIN)
            if self.watch and (settled or stuck or len(preconditioner.distances) in _WATCHED_ITERATIONS):
                self.watch(point.theta, newton)
            return settled and is_steady(self.objective, point, newton, self.watch)
        left = inf if stuck or distance <= goal else preconditioner.iterations_left(distance / goal)
        preconditioner.improve(point, left, distance / self.goal)
        return preconditioner.is_exact_at(point) and self.arrived(point, None)

    @property
    def _spares_last_hessian(self) -> bool:
        """Whether a precise fit gets to rounding error sooner by more iterations than by one more exact Hessian."""
        source = self.preconditioner.source
        of_all_rows = source is self.objective or (source is not None and source is self.objective.single)
        return of_all_rows and hessian_in_iterations(self.objective) > _FEW_ITERATIONS

    def is_close(self, point: Point) -> bool:
        """The verdict on a descent that was stopped from outside, by the exact Hessian if there is one."""
        fresh = Preconditioner(self.objective, self.preconditioner.taken_at)
        if self.objective.has_hessian:
            fresh.adopt(self.objective, point.theta)
        return ConvergenceTest(fresh, goal=CLOSE).arrived(point, None)

    def _goal_in_an_inexact_metric(self, point: Point, newton: Floats, distance: float) -> tuple[float, bool]:
        """The distance at which a sample's or an earlier Hessian can vouch for convergence, and whether it does."""
        preconditioner = self.preconditioner
        assert preconditioner.source is not None
        # The step that is still to be taken shrinks the distance at least half as fast as the last ones did.
        goal = self.goal * (_WITHOUT_NEWTON if self.objective.precise else 1.0)
        goal /= min(max(2 * preconditioner.pace(1), 2 * preconditioner.pace(2), _FASTEST_PACE), 1.0)
        due = distance <= goal or (self.vouch and len(preconditioner.distances) == _DRIFT_CHECK)
        drift = preconditioner.drift(point) if due else preconditioner.measured_drift
        if drift > _MOST_DRIFT:
            return goal, False
        # Since the Hessian was taken, no row's curvature has fallen by more than e^drift.
        goal *= exp(min(1 - drift, 0))
        if distance > goal:
            return goal, False
        # There is no separation if the true Newton step, which may be this much longer, moves no score far.
        thinning = _THINNEST * self.objective.design.shape.rows / preconditioner.source.design.shape.rows
        moves = self.objective.reach(newton) * thinning * (exp(drift) if self.watch else 1) / STEADY
        return (goal, True) if moves <= 1 else (distance / moves**2, False)

    def _exactly_arrived(self, point: Point, newton: Floats, distance: float, stuck: bool) -> bool:
        """The test under the exact Hessian, which also accepts a close point that rounding keeps from the goal."""
        at_rounding = distance <= CLOSE and (stuck or distance > STALLED * self._last_exact)
        self._last_exact, factor = distance, self.preconditioner.metric
        assert isinstance(factor, Factor)
        singular = self.objective.is_singular(factor)
        if singular and self.watch:
            self.watch(point.theta, newton)
        if distance > max(self.goal, CLOSE) or singular:
            return False
        return is_steady(self.objective, point, newton, self.watch) and (distance <= self.goal or at_rounding)

    def _bounded(self, point: Point, distance: float) -> bool:
        """With every term penalised the Hessian is at least the penalty P, so gᵀP⁻¹g bounds the decrement."""
        objective, moments = self.objective, self.objective.moments
        if self.preconditioner.source or distance > self.goal or not objective.all_penalised:
            return False
        least = objective.penalty.copy()
        least[0] = min(moments.weight, point.cost) / 100  # The intercept has no penalty, and far more curvature.
        decrement = float(point.gradient @ Scaling.of(objective, moments.mean, least).solve(point.gradient))
        return objective.distance(point, decrement) <= self.goal
