"""Numbers and tables as plain text."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from math import floor, isfinite, isnan, log10

from rich.cells import cell_len

from surefit.notes import number, printable

WIDTH = 100
GLUE = "\xa0"  # a space at which `paragraphs` does not break
NARROWEST_NAME = 24  # cells. A table that leaves its names fewer cannot fit the screen, and so gives them twice that.
FIRST_DAY, LAST_DAY = -719_000, 2_932_000  # from 1970, of the years 1 to 9999


@dataclass(frozen=True)
class Table:
    """Cells of text, which the terminal, the page and a paper each lay out in their own way."""

    titles: list[str]
    rows: list[list[str]]  # A row of one cell is a heading, and may run across the columns.
    remarks: Sequence[str] = ()  # the paragraphs below it

    def trimmed(self) -> "Table":
        """Return it without the columns of figures that have only a title."""
        kept = [at for at in range(len(self.titles)) if at == 0 or any(row[at] for row in self.rows if row[1:])]
        titles, *rows = ([row[at] for at in kept] if row[1:] else row for row in (self.titles, *self.rows))
        return Table(titles, rows, self.remarks)

    @property
    def width(self) -> int:
        """Its width on screen if no name were cut."""
        table = self.trimmed()
        return sum(width + 2 for width in column_widths([table.titles, *table.rows])) - 2

    def lines(self) -> list[str]:
        """Return it for the terminal, with the names cut as far as the screen needs."""
        table = self.trimmed()
        rows = [list(map(printable, row)) for row in (table.titles, *table.rows)] if self.rows else []
        named = [row for row in rows if row[1:]]
        room = WIDTH - sum(width + 2 for width in column_widths(named)[1:])
        names = abridged([row[0] for row in named], room if room >= NARROWEST_NAME else 2 * NARROWEST_NAME)
        for row, name in zip(named, names, strict=True):
            row[0] = name
        return [*("  ".join(row).rstrip() for row in aligned(rows)), *paragraphs(self.remarks)]


def count(value: float) -> str:
    return f"{value:,.0f}" if float(value).is_integer() else number(value)


def day(days: float) -> str:
    """Return the date that is so many days after 1970 began, kept within the calendar."""
    return str(date(1970, 1, 1) + timedelta(days=min(max(days, FIRST_DAY), LAST_DAY)))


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


def column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    """Return the width on screen of each column, in which headings do not count."""
    return [max(map(cell_len, column)) for column in zip(*(row for row in rows if row[1:]), strict=True)]


def aligned(rows: Sequence[Sequence[str]], names: int = 1) -> Iterator[list[str]]:
    """Yield the rows padded to their columns' widths: so many `names` to the left, and figures to the right."""
    widths = column_widths(rows) or [0]
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=False)]
        yield [cell + gaps[at] if at < names else gaps[at] + cell for at, cell in enumerate(row)]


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


def paragraphs(texts: Iterable[str], bullet: str = "") -> list[str]:
    """Return the lines of these texts, each wrapped by itself. A flag stays on one line with the word after it."""
    glued = (re.sub(r"(--[\w-]+) ", rf"\1{GLUE}", printable(text)) for text in texts)
    wrapper = textwrap.TextWrapper(WIDTH, bullet, " " * len(bullet), break_on_hyphens=False)
    return [line.replace(GLUE, " ") for text in glued for line in wrapper.wrap(text)]
