"""An axis of days since 1970, with its ticks where years, months, weeks, days or hours begin.

matplotlib's own would follow the epoch and the time zone in a user's settings.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import Formatter, Locator

from surefit.report.cells import FIRST_DAY, LAST_DAY

_DAYS = {"m": 1 / 1440, "h": 1 / 24, "D": 1.0, "M": 30.44, "Y": 365.25}
_STEPS = {
    "m": (1, 5, 15, 30),
    "h": (1, 3, 6, 12),
    "D": (1, 2, 7, 14),
    "M": (1, 2, 3, 6),
    "Y": (1, 2, 5, 10, 20, 50, 100, 500, 5000),
}


def _moments(days: Sequence[float]) -> np.ndarray:
    return np.round(np.clip(days, FIRST_DAY, LAST_DAY) / _DAYS["m"]).astype("M8[m]")


class DateTicks(Locator):
    def __init__(self, most: int) -> None:
        self.most = most

    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        low, high = np.clip(sorted(self.axis.get_view_interval()), FIRST_DAY, LAST_DAY)
        unit, step = next(
            (u, n) for u, steps in _STEPS.items() for n in steps if high - low <= self.most * n * _DAYS[u]
        )
        first, last = _moments([low, high]).astype(f"M8[{unit}]")
        starts = np.arange(first, last + 1)
        if unit == "D":  # Counted from the first of each month, and not too near the next one.
            day = (starts - starts.astype("M8[M]")).astype(int)
            starts = starts[(day % step == 0) & ((day < 28) | (step < 7))]
        else:
            starts = starts[(starts.astype(int) + 1970 * (unit == "Y")) % step == 0]
        return (starts.astype("M8[m]").astype(int) * _DAYS["m"]).tolist()


class DateLabels(Formatter):
    ticks: Sequence[float] = ()

    def set_locs(self, locs: Sequence[float]) -> None:
        self.ticks = locs

    def __call__(self, value: float, _: int | None = None) -> str:
        """Write a tick only as finely as the axis's ticks need."""
        ticks = _moments([*self.ticks, value])
        unit = next(unit for unit in ("Y", "M", "D", "m") if (ticks.astype(f"M8[{unit}]") == ticks).all())
        return str(ticks[-1].astype(f"M8[{unit}]")).replace("T", "\n")
