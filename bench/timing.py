"""How one action is timed."""

import time
from collections.abc import Callable
from typing import Any

PAUSE = 0.3  # seconds for another library's threads to stop spinning


def best_time(action: Callable[[], Any], budget: float = 3.0, most: int = 500) -> tuple[float, Any]:
    """The least of at least two runs, and of as many more as fit in the budget; and the last result."""
    times: list[float] = []
    time.sleep(PAUSE)
    while len(times) < 2 or (sum(times) < budget and len(times) < most):
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
    return min(times), result
