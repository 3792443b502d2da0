"""Users' names as a chart's labels: wrapped, never taken for mathematics, and never two alike."""

import re
from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len

from surefit.tables import printable

_MOST_LINES = 6  # A longer name is a paragraph, and keeps its start and its end.


def text(name: str, width: int = 40) -> str:
    """Return the name in lines of `width` cells, broken where its parts meet if it has any."""
    lines = [""]
    for part in re.split(r"(?<=[ _*/])|(?=\[)", printable(name)):
        for piece in list(part) if cell_len(part.rstrip()) > width else [part]:
            if lines[-1] and cell_len((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    if len(lines) > _MOST_LINES:
        lines = [*lines[: _MOST_LINES - 3], "…", *lines[-2:]]
    return "\n".join(map(str.rstrip, lines)).replace("$", r"\$")


def distinct(names: Sequence[str], width: int) -> list[str]:
    """Return their labels. Different names that would still look alike are numbered."""
    labels = {name: text(name, width) for name in names}
    repeats = Counter(labels.values())
    return [labels[name] + f" ({at})" * (repeats[labels[name]] > 1) for at, name in enumerate(names, start=1)]


def width_of(label: str) -> int:
    return max(map(cell_len, label.split("\n")))
