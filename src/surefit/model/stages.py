"""A result whose costlier parts are computed when they are first asked for."""

import threading
from collections.abc import Callable

from surefit.model.result import Result

Step = Callable[[Result], Result]


class StagedResult:
    """Each step is taken once, by whichever thread asks first. The steps hold the rows, which go with the last one."""

    def __init__(self, result: Result, *steps: Step) -> None:
        """The last of the `steps` is the diagnosis. With none, the result is complete."""
        self.so_far = result  # always enough to predict, and for the table of coefficients
        self._steps, self._lock = list(steps), threading.Lock()

    def with_covariance(self) -> Result:
        """Return the result with the covariance of its estimates and its joint tests."""
        return self._advance(leaving=1)

    def complete(self) -> Result:
        """Return the result with its diagnosis too."""
        return self._advance(leaving=0)

    def _advance(self, leaving: int) -> Result:
        with self._lock:
            while len(self._steps) > leaving:
                # A step is dropped only once it has ended, so one that is interrupted is taken again.
                self.so_far = self._steps[0](self.so_far)
                del self._steps[0]
            return self.so_far
