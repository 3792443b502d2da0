"""Users' names as a chart's labels: wrapped, never taken for mathematics, and never two alike."""

import re
from collections.abc import Sequence

from rich.cells import cell_len

from surefit.notes import printable
from surefit.report.cells import abridged

_MOST_LINES = 4  # A longer name is a paragraph.


def text(name: str, width: int = 40, lines: int = _MOST_LINES) -> str:
    return distinct([name], width, lines)[0]


def distinct(names: Sequence[str], width: int, lines: int = _MOST_LINES) -> list[str]:
    """Return the names in about so many lines of `width` cells. A longer one loses what it shares with the others."""
    return [_wrapped(name, width) for name in abridged([printable(name) for name in names], width * lines)]


def _wrapped(name: str, width: int) -> str:
    """Break it where its parts meet, if it has any."""
    lines = [""]
    for part in re.split(r"(?<=[ _*/…])|(?=\[)|(?<=\D\.)", name):
        for piece in list(part) if cell_len(part.rstrip()) > width else [part]:
            if lines[-1] and cell_len((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return "\n".join(map(str.rstrip, lines)).replace("$", r"\$")


def width_of(label: str) -> int:
    return max(map(cell_len, label.split("\n")))
