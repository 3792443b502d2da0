"""A paper's table in Markdown."""

import re

from rich.cells import cell_len

from surefit.report.paper import PaperTable
from surefit.tables import printable

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# Also $ for mathematics, ^ for superscripts, and what makes a bare address a link.
_MARKUP = re.compile(r"[\\`*_\[\]|~$^@]|:(?=//)|(?<=www)\.", re.IGNORECASE)


def markdown(table: PaperTable) -> str:
    rows = [list(map(_escaped, row)) for row in (table.titles, *table.padded(), *table.footer)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rule = [":" + "-" * (width - 1) if at < table.names else "-" * (width - 1) + ":" for at, width in enumerate(widths)]

    def line(row: list[str]) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = (cell + gaps[at] if at < table.names else gaps[at] + cell for at, cell in enumerate(row))
        return f"| {' | '.join(cells)} |"

    return "\n".join([*map(line, (rows[0], rule, *rows[1:])), "", _escaped(table.footnote)])


def _escaped(text: str) -> str:
    return re.sub("[&<>]", lambda found: _ENTITIES[found[0]], _MARKUP.sub(r"\\\g<0>", printable(text)))
