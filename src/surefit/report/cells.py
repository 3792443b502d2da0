"""Numbers and tables as plain text."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from math import floor, isfinite, isnan, log10

from rich.cells import cell_len

from surefit.notes import number
from surefit.tables import printable

WIDTH = 100
GLUE = "\xa0"  # a space at which `paragraph` does not break
NARROWEST_NAME = 24  # cells. A table that leaves its names fewer cannot fit the screen, and so gives them twice that.


def count(value: float) -> str:
    return f"{value:,.0f}" if float(value).is_integer() else number(value)


def day(days: float) -> str:
    """From days since 1970, kept within the calendar."""
    return str(date(1970, 1, 1) + timedelta(days=min(max(days, -719_000), 2_932_000)))


def value_text(value: float, dated: bool = False, digits: int = 6) -> str:
    """Return a column's value. One of four digits may be a year, and so has no comma."""
    if dated:
        return day(value)
    return (
        f"{value:.{digits}g}" if abs(value) < 10**4 else number(value, 1 if value % 1 == 0 and value < 1e10 else digits)
    )


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def p_value(value: float) -> str:
    if isnan(value):
        return ""
    return f"{value:.3f}" if value >= 0.001 else f"{value:.0e}" if value >= 1e-99 else "<1e-99"


def percent(level: float) -> str:
    return f"{100 * level:.10g}%"


def decimals_for(values: Iterable[float]) -> int:
    """Return the decimals, from 3 to 6, that give the smallest of these errors two digits."""
    smallest = min((value for value in values if value > 0), default=1.0)
    return min(max(1 - floor(log10(smallest)), 3 if smallest < 10 else 1), 6)


def fixed(value: float, decimals: int) -> str:
    """Return a number with so many decimals, so that a column's digits line up, unless they would not show it."""
    if not isfinite(value):
        return ""
    hidden = abs(value) >= 1e12 or (decimals >= 6 and 0 < abs(value) < 10.0**-decimals)
    return f"{value:.2e}" if hidden else f"{round(value, decimals) + 0.0:,.{decimals}f}"


def interval(low: str, high: str) -> str:
    return f"{low} to {high}" if low and high else ""


def grid(rows: Sequence[Sequence[str]]) -> list[str]:
    """Names to the left and figures to the right, lined up by their width on screen. Empty columns go.

    A row of one cell is a heading, and may run across the others.
    """
    cells = [[printable(cell) for cell in row] for row in rows]
    full = [row for row in cells if len(row) > 1]
    room = WIDTH - width_of([["", *row[1:]] for row in full])
    room = room if room >= NARROWEST_NAME else 2 * NARROWEST_NAME
    for row, name in zip(full, abridged([row[0] for row in full], room), strict=True):
        row[0] = name
    widths = _widths(full)

    def line(row: list[str]) -> str:
        gaps = {at: " " * (widths[at] - cell_len(row[at])) for at in widths}
        return "  ".join(gaps[at] + row[at] if at else row[at] + gaps[at] for at in widths).rstrip()

    return [line(row) if len(row) > 1 else row[0] for row in cells]


def _widths(rows: Sequence[Sequence[str]]) -> dict[int, int]:
    """Return those of the names, and of each other column that has more than a title."""
    columns = enumerate(zip(*(row for row in rows if len(row) > 1), strict=True))
    return {at: max(map(cell_len, column)) for at, column in columns if at == 0 or any(column[1:])}


def width_of(rows: Sequence[Sequence[str]]) -> int:
    """Return the width of their `grid` if no name were cut."""
    return sum(width + 2 for width in _widths(rows).values()) - 2


def abridged(names: Sequence[str], width: int) -> list[str]:
    """Cut each name to so many cells. The words that most of the names share go first, from the middle outwards.

    Names that would then look alike stay whole.
    """
    if all(cell_len(name) <= width for name in names):
        return list(names)
    words = {name: re.findall(r"[^\W_]{1,12}[ _.]?|.", name) for name in names}
    shared, cut = Counter(word for own in words.values() for word in set(own)), {}
    for name, own in words.items():
        cut[name], kept = name, list(own)
        for at in sorted(range(len(own)), key=lambda at: (-shared[own[at]], abs(2 * at - len(own)))):
            if cell_len(cut[name]) > width:
                kept[at] = "…"
                cut[name] = re.sub("…+", "…", "".join(kept))
    alike = Counter(cut.values())
    return [cut[name] if alike[cut[name]] == 1 else name for name in names]


def paragraph(text: str, bullet: str = "") -> list[str]:
    """A flag stays on one line with the word after it."""
    glued = re.sub(r"(--[\w-]+) ", rf"\1{GLUE}", printable(text))
    wrapper = textwrap.TextWrapper(WIDTH, bullet, " " * len(bullet), break_on_hyphens=False)
    return [line.replace(GLUE, " ") for line in wrapper.wrap(glued)]
