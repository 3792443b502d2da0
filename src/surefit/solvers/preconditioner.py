"""The preconditioner of a descent: an approximation M to the Hessian, which is replaced when a better one pays."""

from math import inf, log

from surefit.arrays import Floats
from surefit.core.objective import Objective, Point
from surefit.records import cached_property
from surefit.solvers.directions import Metric, Scaling
from surefit.solvers.elimination import LargestCategory
from surefit.solvers.kronecker import has_kronecker, kronecker_factor
from surefit.solvers.movement import STEADY, farthest
from surefit.solvers.prices import gradient_price, hessian_price

_MOST_ITERATIONS = 500  # A descent that takes more in one metric gets the exact Hessian, whatever that costs.
_MOST_SAMPLE_HESSIANS = 6  # A sample whose Hessian keeps going stale is failing to stand for the rows.
_NEWTON_ITERATIONS = 3  # about what is left of a descent once it has the exact Hessian
# The pace of a descent is judged over so many iterations. Under a diagonal it is less even, and takes one more.
_PACE_SPAN = 3
_RENEWALS = (4, 10, 20, 40, 80)  # iterations. The curvature changes most in the first few.
_SLOWEST_PACE = 0.99  # A descent that has stalled counts as this slow, so that the iterations left are finite.


class Preconditioner:
    """M improves from a diagonal, through the Hessian of a sample of the rows, to the exact Hessian.

    A better one is bought when the iterations that it would save cost more than it does. Progress is measured by the
    distance: the Newton decrement gᵀM⁻¹g, as a squared number of standard errors from the optimum.
    """

    def __init__(self, objective: Objective, start: Floats, patience: float = 0) -> None:
        """`patience` is the number of iterations for which even a slow descent keeps its metric."""
        self.objective, self.patience = objective, patience
        self.source: Objective | None = None  # whose Hessian the metric is; None for the diagonal
        self.taken_at = start
        self.distances: list[float] = []  # after each iteration in the present metric
        self._drifted = (start, 0.0)  # a θ, and how far its scores are from those at `taken_at`
        self._samples_left = _MOST_SAMPLE_HESSIANS

    @cached_property
    def metric(self) -> Metric:
        """M, which is the diagonal until another is taken."""
        return Scaling.diagonal(self.objective, self.taken_at)

    def take_over(self, other: "Preconditioner") -> None:
        """Go on with the metric that a descent on a stand-in ended with."""
        if other.source:
            self.patience = 0
            self.adopt(other.source, other.taken_at)
        else:
            self.metric, self.patience = other.metric, self.patience - len(other.distances)

    def adopt(self, source: Objective, theta: Floats) -> None:
        """Take the Hessian of `source` at θ, or the exact one if a sample's is singular."""
        factor = source.curvature(theta)
        if source is not self.objective and source.is_singular(factor):
            source, factor = self.objective, self.objective.curvature(theta)
        self.metric, self.source, self.taken_at, self.distances = factor, source, theta, []
        self._drifted = (theta, 0.0)

    def eliminate(self, theta: Floats) -> None:
        """Take the Hessian at θ through its Schur complement, if it has one. It steers, but proves no convergence."""
        if LargestCategory.dominates(self.objective):
            self.metric = LargestCategory.at(self.objective, theta)

    def approximate(self, theta: Floats) -> None:
        """Take what the design's structure offers in place of a Hessian that is too large or too costly."""
        if has_kronecker(self.objective):
            self.metric = kronecker_factor(self.objective)
        elif not (self.objective.has_hessian and self.objective.family.of_probability):
            # The rows of a probability have much the same curvature, so for them a diagonal does nearly as well.
            self.eliminate(theta)

    def renew_elimination(self, point: Point) -> None:
        """Take it anew at ever longer intervals, unless the Hessian is constant."""
        due = len(self.distances) in _RENEWALS and not self.objective.family.quadratic
        if due and isinstance(self.metric, LargestCategory):
            self.eliminate(point.theta)

    def is_exact_at(self, point: Point) -> bool:
        """Whether M is the Hessian of all the rows at this point."""
        constant = self.objective.family.quadratic
        return self.source is self.objective and (constant or self.taken_at is point.theta)

    def pace(self, span: int) -> float:
        """The factor by which the distance has shrunk in each of the last `span` iterations."""
        recent = self.distances[-span - 1 :]
        return (recent[-1] / recent[0]) ** (1 / (len(recent) - 1)) if len(recent) > 1 and recent[0] > 0 else 1.0

    def iterations_left(self, excess: float) -> float:
        """How many, at the present pace, shrink the distance by the factor `excess`; 0 if it is too early to say."""
        span = _PACE_SPAN if self.source else _PACE_SPAN + 1
        if len(self.distances) <= max(self.patience, span - 1 if self.source else span):
            return 0.0
        if len(self.distances) > _MOST_ITERATIONS:
            return inf
        return log(excess) / -log(min(max(self.pace(span), 1e-300), _SLOWEST_PACE))

    def drift(self, point: Point) -> float:
        """How far any score has moved since M was taken. Measuring that may take a pass over the rows."""
        if self.source is None:
            return inf
        theta, drift = self._drifted
        if (further := self.objective.reach(point.theta - theta)) <= STEADY:
            return drift + further
        self._drifted = point.theta, farthest(self.source, point.theta - self.taken_at)
        return self._drifted[1]

    @property
    def measured_drift(self) -> float:
        """The drift when it was last measured."""
        return self._drifted[1]

    def improve(self, point: Point, iterations_left: float, excess: float) -> None:
        """Take a better Hessian if it pays, given the factor `excess` by which the distance has yet to shrink.

        With infinitely many `iterations_left`, one is taken at any price.
        """
        objective, sampled = self.objective, self.objective.sampled
        if not iterations_left:
            return

        def pays(source: Objective, iterations: float) -> bool:
            return iterations_left > iterations + hessian_price(source) / gradient_price(objective)

        verifying = objective.precise and iterations_left == inf
        if sampled and self._samples_left and self.source is not objective and not verifying:
            # An iteration with a sample's Hessian shrinks the distance by about two thirds of its rows a term.
            pace = log(sampled.design.shape.rows / len(objective.terms) / 1.5)
            if pays(sampled, log(max(excess, 1)) / pace) and self.drift(point) > STEADY:
                self._samples_left -= 1
                self.adopt(sampled, point.theta)
                return
        if pays(objective, _NEWTON_ITERATIONS):
            self.adopt(objective, point.theta)
