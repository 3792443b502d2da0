"""The parts of a date, from its days since 1970.

They take only arithmetic and `floor`, which arrays and an export's nodes both have, so no engine's calendar is asked.
"""

from typing import Any

from surefit.graph.functions import floor

_LATE = 5e-4  # seconds. A float of days can fall short of the moment that it stands for, by far less than this.
_DAYS_BEFORE_1970 = 719_468.0  # from 1 March of the year 0. Years that begin in March end with their leap day.
_DAYS_A_CENTURY, _DAYS_A_YEAR, _DAYS_A_MONTH = 36_524.25, 365.25, 30.6  # on average, within the next longer span


def _whole(count: Any, length: float) -> Any:
    """Return how many whole spans a whole number holds. The eighth keeps rounding from crossing a span's end."""
    return floor((count + 0.125) * (1 / length))


def _hours(days: Any) -> Any:
    return _whole(floor(days * 86_400.0 + _LATE), 3600.0)


def _from_march(days: Any) -> tuple[Any, Any]:
    """Return the year that began in March, and the whole months since then."""
    day = _whole(_hours(days), 24.0) + _DAYS_BEFORE_1970
    century = _whole(day + 0.75, _DAYS_A_CENTURY)
    day = day - floor(century * _DAYS_A_CENTURY)
    year = _whole(day + 0.75, _DAYS_A_YEAR)
    return century * 100.0 + year, _whole(day - floor(year * _DAYS_A_YEAR) + 0.4, _DAYS_A_MONTH)


def _year(days: Any) -> Any:
    year, months = _from_march(days)
    return year + _whole(months + 2.0, 12.0)


def _remainder(count: Any, length: float) -> Any:
    return count - _whole(count, length) * length


def _month(days: Any) -> Any:
    return _remainder(_from_march(days)[1] + 2.0, 12.0) + 1.0


def _weekday(days: Any) -> Any:
    """Return 1 for Monday, as ISO 8601 has it. 1970 began on a Thursday."""
    return _remainder(_whole(_hours(days), 24.0) + 3.0, 7.0) + 1.0


def _hour(days: Any) -> Any:
    return _remainder(_hours(days), 24.0)


PARTS = {"year": _year, "month": _month, "weekday": _weekday, "hour": _hour}
CATEGORIES = ("month", "weekday", "hour")  # where they stand alone
NAMES = {
    "month": ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
}
