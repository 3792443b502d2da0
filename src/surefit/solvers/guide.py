"""The guide chooses the metric of a descent, and decides when the optimum has been reached."""

from collections.abc import Callable
from math import exp, inf, log

from surefit.core.arrays import Floats
from surefit.core.factor import Factor
from surefit.core.families import Linear
from surefit.core.objective import Objective, Point
from surefit.solvers.directions import Metric, Scaling
from surefit.solvers.movement import STEADY, farthest, unsteady_curvature
from surefit.solvers.prices import gradient_price, hessian_price
from surefit.solvers.solution import CLOSE, EXACT

# Told of θ and a Newton step when the cost has all but settled and the scores have not. It may raise.
Watch = Callable[[Floats, Floats], None]

_MOST_DRIFT = 15.0  # a Hessian from scores further away than this vouches for nothing
_MOST_IN_ONE_METRIC = 500  # iterations


class Guide:
    """Metrics improve from a diagonal, through the Hessian of a sample, to the exact Hessian.

    A better one is bought when the iterations that it would save cost more than it does, and whenever the
    present one is too poor to vouch for convergence.
    """

    def __init__(
        self,
        objective: Objective,
        start: Floats,
        watch: Watch | None = None,
        *,
        patience: float = 0,
        goal: float = 0,
        vouch: bool = True,
    ) -> None:
        """`patience` is the number of iterations for which even a slow descent keeps its metric.

        Without `vouch`, any metric's word is taken: that is for finding a place to start from.
        """
        self.objective, self.watch, self.patience, self.vouch = objective, watch, patience, vouch
        # An exact Newton step is still to come, and squares the distance over the number of rows.
        self.goal = goal or (max(EXACT, 1e-16 * objective.design.shape.rows) if objective.precise else CLOSE)
        self.metric: Metric = Scaling.diagonal(objective, start)
        self._source: Objective | None = None  # whose Hessian the metric is
        self.taken_at = start
        self._distances: list[float] = []  # in the present metric
        self._drifted = (start, 0.0)  # a θ, and how far its scores are from those at `taken_at`
        self._last_exact = inf
        self._samples_left = 6  # a sample that keeps going stale is failing to stand for the rows

    def adopt(self, source: Objective, theta: Floats) -> None:
        """Take the Hessian of `source` at θ, or the exact one if a sample's is singular."""
        factor = source.curvature(theta)
        if source is not self.objective and source.is_singular(factor):
            source, factor = self.objective, self.objective.curvature(theta)
        self.metric, self._source, self.taken_at, self._distances = factor, source, theta, []
        self._drifted = (theta, 0.0)

    def is_exact_at(self, point: Point) -> bool:
        constant = isinstance(self.objective.family, Linear)
        return self._source is self.objective and (constant or self.taken_at is point.theta)

    def arrived(self, point: Point, step: Floats | None, stuck: bool = False) -> bool:
        """Whether θ + step is the optimum. If not, the metric may have changed. `stuck`: no step helps."""
        newton = -self.metric.solve(point.gradient)
        decrement = -float(point.gradient @ newton)
        if step is not None:
            decrement = max(decrement, -float(point.gradient @ step))
        distance = self.objective.distance(point, decrement)
        self._distances.append(distance)
        if not self.vouch and distance <= self.goal:
            return True
        if self.is_exact_at(point):
            return self._exactly_arrived(point, newton, distance, stuck)
        # A diagonal may overstate the curvature by orders of magnitude.
        goal = self.goal if self._source else self.goal * 1e-4
        if self._bounded(point):
            return True
        if self._source and not self.objective.precise:
            goal, vouched = self._goal_in_an_inexact_metric(point, newton, distance)
            if vouched:
                return True
        if not self.objective.has_hessian:
            settled = distance <= goal or (stuck and distance <= CLOSE * 1e-4)
            if self.watch and (settled or stuck or len(self._distances) in (20, 100, 500)):
                self.watch(point.theta, newton)
            return settled and self._steady(point, newton)
        self._improve(point, inf if stuck or distance <= goal else self._iterations_left(distance / goal), distance)
        return self.is_exact_at(point) and self.arrived(point, None)

    def is_close(self, point: Point) -> bool:
        """The verdict on a descent that was stopped from outside."""
        judge = Guide(self.objective, self.taken_at, goal=CLOSE)
        if self.objective.has_hessian:
            judge.adopt(self.objective, point.theta)
        return judge.arrived(point, None)

    def _goal_in_an_inexact_metric(self, point: Point, newton: Floats, distance: float) -> tuple[float, bool]:
        """The distance at which a sample's or an earlier Hessian can vouch for convergence, and whether it does."""
        # The step that is still to be taken shrinks the distance about as the last ones did.
        goal = self.goal / min(max(2 * self._rate(1), 2 * self._rate(2), 0.002), 1.0)
        drift = self._drift(point) if distance <= goal else self._known_drift(point)
        if drift > _MOST_DRIFT:
            return goal, False
        # Since the Hessian was taken, no row's curvature has fallen by more than e^drift.
        goal *= exp(min(1 - drift, 0))
        if distance > goal:
            return goal, False
        # There is no separation if the true Newton step, which may be this much longer, moves no score far.
        moves = self.objective.reach(newton) * self._thinning() * (exp(drift) if self.watch else 1) / STEADY
        return (goal, True) if moves <= 1 else (distance / moves**2, False)

    def _exactly_arrived(self, point: Point, newton: Floats, distance: float, stuck: bool) -> bool:
        at_rounding = distance <= CLOSE and (stuck or distance > 0.9 * self._last_exact)
        self._last_exact = distance
        assert isinstance(self.metric, Factor)
        singular = self.objective.is_singular(self.metric)
        if singular and self.watch:
            self.watch(point.theta, newton)
        if distance > max(self.goal, CLOSE) or singular:
            return False
        return self._steady(point, newton) and (distance <= self.goal or at_rounding)

    def _steady(self, point: Point, newton: Floats) -> bool:
        """A small decrement proves nothing if the rows that hold the curvature are about to lose it."""
        if self.objective.reach(newton) <= STEADY or farthest(self.objective, newton) <= STEADY:
            return True
        if self.watch:
            self.watch(point.theta, newton)
        return unsteady_curvature(self.objective, point.theta, newton) <= -1e-6 * float(point.gradient @ newton)

    def _bounded(self, point: Point) -> bool:
        """With every term penalised the Hessian is at least the penalty, which bounds the decrement."""
        objective, moments = self.objective, self.objective.survey.moments
        if self._source or self._distances[-1] > self.goal:
            return False
        if not objective.all_penalised:
            return False
        least = objective.penalty.copy()
        least[0] = min(moments.weight, point.cost) / 100
        decrement = point.gradient @ Scaling.of(objective, moments.mean, least).solve(point.gradient)
        return objective.distance(point, float(decrement)) <= self.goal

    def _rate(self, span: int) -> float:
        """By what factor the distance has shrunk in each of the last iterations."""
        recent = self._distances[-span - 1 :]
        return (recent[-1] / recent[0]) ** (1 / (len(recent) - 1)) if len(recent) > 1 and recent[0] > 0 else 1.0

    def _iterations_left(self, excess: float) -> float:
        """At the present pace, until the distance has shrunk by the factor `excess`."""
        if len(self._distances) <= max(self.patience, 2 if self._source else 4):
            return 0.0
        if len(self._distances) > _MOST_IN_ONE_METRIC:
            return inf
        return log(excess) / -log(min(max(self._rate(3 if self._source else 4), 1e-300), 0.99))

    def _drift(self, point: Point) -> float:
        """How far the scores have moved since the metric was taken."""
        if self._source is None:
            return inf
        theta, drift = self._drifted
        if (further := self.objective.reach(point.theta - theta)) <= STEADY:
            return drift + further
        self._drifted = point.theta, farthest(self._source, point.theta - self.taken_at)
        return self._drifted[1]

    def _known_drift(self, point: Point) -> float:
        """Measured once, early, so that a stale metric is replaced while there is much to gain."""
        return self._drift(point) if self.vouch and len(self._distances) == 3 else self._drifted[1]

    def _thinning(self) -> float:
        """The most rows that one row of the metric's source stands for."""
        assert self._source is not None
        return 4 * self.objective.design.shape.rows / self._source.design.shape.rows

    def _improve(self, point: Point, iterations_left: float, distance: float) -> None:
        objective, sampled = self.objective, self.objective.sampled
        if not iterations_left:
            return

        def pays(source: Objective, iterations: float) -> bool:
            return iterations_left > iterations + hessian_price(source) / gradient_price(objective)

        verifying = objective.precise and iterations_left == inf
        if sampled and self._samples_left and self._source is not objective and not verifying:
            # An iteration with a sample's Hessian shrinks the distance by about its rows a term.
            pace = log(sampled.design.shape.rows / len(objective.terms) / 1.5)
            if pays(sampled, log(max(distance / self.goal, 1)) / pace) and self._drift(point) > STEADY:
                self._samples_left -= 1
                self.adopt(sampled, point.theta)
                return
        if pays(objective, 3):
            self.adopt(objective, point.theta)
