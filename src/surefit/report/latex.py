"""A paper's table in LaTeX. It needs no package."""

import re

from surefit.report.paper import MARKS, PaperTable
from surefit.tables import printable

_SPECIALS = str.maketrans(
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


def latex(table: PaperTable) -> str:
    def line(cells: list[str]) -> str:
        return " & ".join(cells) + r" \\"

    body = [line([*map(_escaped, row[: table.names]), *map(_figure, row[table.names :])]) for row in table.rows]
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\begin{{tabular}}{{{('l' * table.names).ljust(len(table.titles), 'r')}}}",
            r"\hline",
            line(list(map(_escaped, table.titles))),
            r"\hline",
            *body,
            *[r"\hline"] * bool(table.footer),
            *(line(list(map(_escaped, row))) for row in table.footer),
            r"\hline",
            r"\end{tabular}",
            rf"\par\smallskip{{}}{_escaped(table.footnote)}",
            r"\end{table}",
        ]
    )


def _escaped(text: str) -> str:
    """Two hyphens would merge into a dash."""
    return re.sub("-(?=-)", "-{}", printable(text).translate(_SPECIALS))


def _figure(cell: str) -> str:
    """In mathematics, for true minus signs and powers of ten."""

    def typeset(found: re.Match[str]) -> str:
        power = rf" \times 10^{{{int(found[2])}}}" if found[2] else ""
        return f"${found[1].replace(',', '{,}').replace('<', '{<}')}{power}$"

    return MARKS.sub(lambda marks: rf"\rlap{{{marks[0]}}}", _NUMBER.sub(typeset, cell))
