"""Newton's method with a line search, which for a generalised linear model is iteratively reweighted least squares.

What is minimised says how its step is found: by Cholesky's factorisation, by eliminating categories, or under an L1
penalty by coordinate descent.
"""

from abc import ABC, abstractmethod
from math import inf

from surefit.arrays import Floats
from surefit.core.objective import Objective, Point
from surefit.solvers.descent import CLOSE, EXACT, NEWTON_FLATNESS, Limits, Solution, descend, search_line

AMPLE = Limits(300)  # A sound problem takes about ten iterations, and a separated one some dozens.
STALLED = 0.9  # The method converges quadratically, so a distance that shrinks by less is rounding error.
_ROUNDING_A_ROW = 1e-16  # An exact Newton step squares the distance over the number of rows.


class Convex(ABC):
    """A function that Newton's method can minimise."""

    @abstractmethod
    def evaluate(self, theta: Floats) -> Point:
        """Return the cost and its gradient."""

    @abstractmethod
    def step(self, point: Point) -> Floats:
        """Return the step to the minimum of the quadratic model at this point."""

    def distance(self, point: Point, decrement: float) -> float:
        """Return the Newton decrement as a squared number of standard errors."""
        return decrement

    def longest(self, step: Floats) -> float:
        """Return how many times this step the line search may go."""
        return inf

    def confirms(self, point: Point, step: Floats) -> bool:
        """Say whether a small decrement here shows an optimum, as it does not on the way to infinity."""
        return True


def goal_of(objective: Objective) -> float:
    """Return the distance from which a last step of Newton's ends as near to the optimum as this objective needs."""
    return max(EXACT, _ROUNDING_A_ROW * objective.design.shape.rows) if objective.precise else CLOSE


def newton(function: Convex, start: Floats, goal: float = EXACT, limits: Limits = AMPLE) -> Solution:
    """Minimise the function. The last step is the first whose distance is under the `goal`."""
    return descend(_Newton(function, goal), function.evaluate(start), limits)


class _Newton:
    name = "newton"

    def __init__(self, function: Convex, goal: float) -> None:
        self.function, self.goal, self.distance = function, goal, inf

    def last_step(self, point: Point) -> Floats | None:
        function, earlier = self.function, self.distance
        self.step = step = function.step(point)
        self.distance = distance = function.distance(point, abs(float(point.gradient.dot(step))))
        if distance > self.goal and distance > CLOSE:
            return None
        arrived = function.confirms(point, step) and (distance <= self.goal or distance > STALLED * earlier)
        return step if arrived else None

    def advance(self, point: Point) -> Point | None:
        function = self.function
        return search_line(function.evaluate, point, self.step, NEWTON_FLATNESS, function.longest(self.step))

    def is_close(self, point: Point) -> bool:
        return _Newton(self.function, max(self.goal, CLOSE)).last_step(point) is not None
