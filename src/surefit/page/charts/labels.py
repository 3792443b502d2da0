"""Users' names as a chart's labels: wrapped, never taken for mathematics, and never two alike."""

import re
from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len

from surefit.tables import printable

_MOST_LINES = 6  # A longer name is a paragraph, and keeps its start and its end.


def text(name: str, width: int = 40, lines: int = _MOST_LINES) -> str:
    """Return the name in lines of `width` cells, broken where its parts meet if it has any."""
    wrapped = [""]
    for part in re.split(r"(?<=[ _*/])|(?=\[)", printable(name)):
        for piece in list(part) if cell_len(part.rstrip()) > width else [part]:
            if wrapped[-1] and cell_len((wrapped[-1] + piece).rstrip()) > width:
                wrapped.append("")
            wrapped[-1] += piece
    if len(wrapped) > lines:
        wrapped = [*wrapped[: lines - 2], "…", *wrapped[-1:]]
    return "\n".join(map(str.rstrip, wrapped)).replace("$", r"\$")


def distinct(names: Sequence[str], width: int) -> list[str]:
    """Return their labels. Different names that would still look alike are numbered."""
    labels = {name: text(name, width) for name in names}
    repeats = Counter(labels.values())
    return [labels[name] + f" ({at})" * (repeats[labels[name]] > 1) for at, name in enumerate(names, start=1)]


def width_of(label: str) -> int:
    return max(map(cell_len, label.split("\n")))
