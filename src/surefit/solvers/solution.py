"""What every solver returns."""

from dataclasses import dataclass

from surefit.arrays import Floats

# Squared distances from the optimum, in standard errors.
CLOSE = 1e-6
EXACT = 1e-14


@dataclass(frozen=True)
class Solution:
    name: str
    theta: Floats
    remainder: Floats  # what float64 cannot hold of θ
    costs: list[float]  # m·J at the start and after each iteration
    converged: bool
    learning_rate: float | None = None
    trials: tuple[tuple[float, list[float]], ...] = ()  # the learning rates tried, with their costs
    path: tuple[Floats, ...] = ()  # θ at each of `costs`, if it has two entries and so can be drawn
    before: Floats | None = None  # θ before the last step of a descent, where Newton's method took its last Hessian

    @property
    def iterations(self) -> int:
        return len(self.costs) - 1
