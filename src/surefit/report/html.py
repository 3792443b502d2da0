"""A paper's table in HTML. Its styles are inline, which is what a word processor keeps when it is pasted."""

from html import escape

from surefit.report.paper import PaperTable
from surefit.tables import printable

_RULE = "1px solid"
_FIGURE_SPACE = "\u2007"


def html(table: PaperTable) -> str:
    def line(cells: list[str], tag: str = "td", rules: str = "") -> str:
        sides = ["left"] * table.names + ["right"] * len(cells)
        styled = (
            f'<{tag} style="text-align:{side};padding:2px 8px;white-space:nowrap{rules}">{_escaped(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=False)
        )
        return f"<tr>{''.join(styled)}</tr>"

    def section(rows: list[list[str]]) -> list[str]:
        return [line(row, rules=f";border-bottom:{_RULE}" * (row is rows[-1])) for row in rows]

    body = [[cell.rstrip(" ").ljust(len(cell), _FIGURE_SPACE) for cell in row] for row in table.padded()]
    return "\n".join(
        [
            '<table style="border-collapse:collapse;font-variant-numeric:tabular-nums">',
            f"<thead>{line(table.titles, 'th', f';border-top:{_RULE};border-bottom:{_RULE}')}</thead>",
            "<tbody>",
            *section(body),
            *section(list(table.footer)),
            "</tbody>",
            "</table>",
            f'<p style="font-size:smaller">{_escaped(table.footnote)}</p>',
        ]
    )


def _escaped(text: str) -> str:
    """In ASCII, since a fragment cannot declare its encoding."""
    return escape(printable(text)).encode("ascii", "xmlcharrefreplace").decode()
