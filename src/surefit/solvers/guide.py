"""The guide chooses the metric of a descent, and decides when the optimum has been reached."""

from collections.abc import Callable
from math import exp, inf, log

from surefit.core.arrays import Floats
from surefit.core.factor import Factor
from surefit.core.families import Linear
from surefit.core.objective import STEADY, Objective, Point
from surefit.solvers.directions import Metric, Scaling
from surefit.solvers.solution import CLOSE, EXACT

# Told of θ and a Newton step when the cost has all but settled and the scores have not. It may raise.
Watch = Callable[[Floats, Floats], None]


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
        self.goal = goal or (EXACT if objective.precise else CLOSE)
        self.metric: Metric = Scaling.diagonal(objective, start)
        self._source: Objective | None = None  # whose Hessian the metric is
        self._taken_at = start
        self._distances: list[float] = []  # in the present metric
        self._last_exact = inf

    def adopt(self, source: Objective, theta: Floats) -> None:
        """Take the Hessian of `source` at θ, or the exact one if a sample's is singular."""
        factor = source.curvature(theta, rough=source is not self.objective)
        if source is not self.objective and factor.dropped.any():
            source, factor = self.objective, self.objective.curvature(theta)
        self.metric, self._source, self._taken_at, self._distances = factor, source, theta, []

    def is_exact_at(self, point: Point) -> bool:
        constant = isinstance(self.objective.family, Linear)
        return self._source is self.objective and (constant or self._taken_at is point.theta)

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
            # The step that is still to be taken shrinks the distance as the last one did.
            goal /= min(max(10 * self._rate(1), 0.01), 1.0)
            if distance <= goal:
                # Since the Hessian was taken, no row's curvature has fallen by more than e^drift.
                goal *= exp(-min(self._drift(point), 100))
                if distance <= goal and self.objective.reach(newton) * self._thinning() <= STEADY:
                    return True
        if not self.objective.has_hessian:
            return (distance <= goal or (stuck and distance <= CLOSE * 1e-4)) and self._steady(point, newton)
        self._improve(point, inf if stuck or distance <= goal else self._iterations_left(distance, goal))
        return self.is_exact_at(point) and self.arrived(point, None)

    def is_close(self, point: Point) -> bool:
        """The verdict on a descent that was stopped from outside."""
        judge = Guide(self.objective, self._taken_at, goal=CLOSE)
        if self.objective.has_hessian:
            judge.adopt(self.objective, point.theta)
        return judge.arrived(point, None)

    def _exactly_arrived(self, point: Point, newton: Floats, distance: float, stuck: bool) -> bool:
        at_rounding = distance <= CLOSE and (stuck or distance > 0.9 * self._last_exact)
        self._last_exact = distance
        assert isinstance(self.metric, Factor)
        singular = bool(self.metric.dropped.any())
        if singular and self.watch:
            self.watch(point.theta, newton)
        if distance > max(self.goal, CLOSE) or singular:
            return False
        return self._steady(point, newton) and (distance <= self.goal or at_rounding)

    def _steady(self, point: Point, newton: Floats) -> bool:
        """A small decrement proves nothing if the rows that hold the curvature are about to lose it."""
        if self.objective.reach(newton) <= STEADY:
            return True
        farthest, owed = self.objective.movement(point.theta, newton)
        if farthest > STEADY and self.watch:
            self.watch(point.theta, newton)
        return owed <= -1e-6 * float(point.gradient @ newton)

    def _bounded(self, point: Point) -> bool:
        """With every term penalised the Hessian is at least the penalty, which bounds the decrement."""
        objective, moments = self.objective, self.objective.survey.moments
        if self._source or self._distances[-1] > self.goal:
            return False
        if not objective.ridge[objective.outputs * objective.has_intercept :].all():
            return False
        least = objective.penalty.copy()
        least[0] = min(moments.weight, point.cost) / 100
        decrement = point.gradient @ Scaling.of(objective, moments.mean, least).solve(point.gradient)
        return objective.distance(point, float(decrement)) <= self.goal

    def _rate(self, span: int) -> float:
        """By what factor the distance has shrunk in each of the last iterations."""
        recent = self._distances[-span - 1 :]
        return (recent[-1] / recent[0]) ** (1 / (len(recent) - 1)) if len(recent) > 1 and recent[0] > 0 else 1.0

    def _iterations_left(self, distance: float, goal: float) -> float:
        if len(self._distances) <= max(self.patience, 1 if self._source else 4):
            return 0.0
        return log(goal / distance) / log(min(max(self._rate(2 if self._source else 4), 1e-300), 0.99))

    def _drift(self, point: Point) -> float:
        assert self._source is not None
        change = point.theta - self._taken_at
        bound = self.objective.reach(change)
        return bound if bound <= STEADY else self._source.movement(point.theta, change)[0]

    def _thinning(self) -> float:
        """The most rows that one row of the metric's source stands for."""
        assert self._source is not None
        return 4 * self.objective.design.shape.rows / self._source.design.shape.rows

    def _improve(self, point: Point, iterations_left: float) -> None:
        objective, sampled = self.objective, self.objective.sampled

        def pays(source: Objective) -> bool:
            return iterations_left > 3 + source.hessian_work() / objective.pass_work()

        verifying = objective.precise and iterations_left == inf
        worth_a_sample = sampled is not None and self._source is not objective and not verifying and pays(sampled)
        if sampled and worth_a_sample and (self._source is None or self._drift(point) > STEADY):
            self.adopt(sampled, point.theta)
        elif pays(objective) and (iterations_left == inf or len(self._distances) > 2):
            self.adopt(objective, point.theta)
