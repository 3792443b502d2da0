"""A paper's table in Markdown, LaTeX and HTML. In each, a user's text is escaped so that it stays text."""

import re
from html import escape

from surefit.notes import printable
from surefit.report.cells import aligned, column_widths
from surefit.report.paper import MARKS, PaperTable

# Also $ for mathematics, ^ for superscripts, and what makes a bare address a link.
_MARKDOWN_SPECIALS = re.compile(r"[\\`*_\[\]|~$^@]|:(?=//)|(?<=www)\.", re.IGNORECASE)
_LATEX_SPECIALS = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After \\, a bare [ or * would be taken for its argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"{\ttfamily\char34}",
        "²": r"\textsuperscript{2}",
    }
)
_NUMBER = re.compile(r"(<?-?[\d,.]+)(?:e([-+]\d+))?")
_RULE = "1px solid"
_FIGURE_SPACE = "\u2007"  # is as wide as a digit, and a browser does not collapse it


def markdown(table: PaperTable) -> str:
    rows = [list(map(_as_markdown, row)) for row in (table.titles, *table.padded(), *table.footer)]
    dashes = ("-" * (width - 1) for width in column_widths(rows))
    rows.insert(1, [f":{each}" if at < table.names else f"{each}:" for at, each in enumerate(dashes)])
    lines = (f"| {' | '.join(row)} |" for row in aligned(rows, table.names))
    return "\n".join([*lines, "", _as_markdown(table.footnote)])


def _as_markdown(text: str) -> str:
    return escape(_MARKDOWN_SPECIALS.sub(r"\\\g<0>", printable(text)), quote=False)


def latex(table: PaperTable) -> str:
    """Return a table that needs no package."""

    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    body = [
        line([*map(_as_latex, row[: table.names]), *map(_as_mathematics, row[table.names :])]) for row in table.rows
    ]
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\begin{{tabular}}{{{('l' * table.names).ljust(len(table.titles), 'r')}}}",
            r"\hline",
            line(list(map(_as_latex, table.titles))),
            r"\hline",
            *body,
            *[r"\hline"] * bool(table.footer),
            *(line(list(map(_as_latex, row))) for row in table.footer),
            r"\hline",
            r"\end{tabular}",
            rf"\par\smallskip{{}}{_as_latex(table.footnote)}",
            r"\end{table}",
        ]
    )


def _as_latex(text: str) -> str:
    """Escape the text, and keep two hyphens from merging into a dash."""
    return re.sub("-(?=-)", "-{}", printable(text).translate(_LATEX_SPECIALS))


def _as_mathematics(cell: str) -> str:
    """Set a cell's numbers as mathematics, for true minus signs and powers of ten."""

    def typeset(found: re.Match[str]) -> str:
        power = rf" \times 10^{{{int(found[2])}}}" if found[2] else ""
        return f"${found[1].replace(',', '{,}').replace('<', '{<}')}{power}$"

    return MARKS.sub(lambda marks: rf"\rlap{{{marks[0]}}}", _NUMBER.sub(typeset, cell))


def html(table: PaperTable) -> str:
    """Return a table whose styles are inline, which is what a word processor keeps when it is pasted."""

    def line(cells: list[str], tag: str = "td", rules: str = "") -> str:
        sides = ["left"] * table.names + ["right"] * len(cells)
        styled = (
            f'<{tag} style="text-align:{side};padding:2px 8px;white-space:nowrap{rules}">{_as_html(cell)}</{tag}>'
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
            f'<p style="font-size:smaller">{_as_html(table.footnote)}</p>',
        ]
    )


def _as_html(text: str) -> str:
    """Escape the text to ASCII, since a fragment cannot declare its encoding."""
    return escape(printable(text)).encode("ascii", "xmlcharrefreplace").decode()
