"""The table of coefficients for a paper: what it holds, whatever its markup."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import isnan

from surefit.model.records import Coefficient, Curve
from surefit.model.result import Result
from surefit.notes import counted
from surefit.report.cells import count, decimals_for, fixed, interval, percent
from surefit.report.coefficients import compared_with, legend, listable, ratio_texts, reference_levels
from surefit.report.terminal import training_figures, tuning

FIGURES = ("r2", "adjusted_r2", "within_r2", "residual_sd", "log_loss", "auc", "deviance_explained", "theta", "aic")
_CAVEATS = (
    "few_clusters",
    "cluster_effects",
    "few_periods",
    "incidental_bias",
    "exact",
    "dependence",
    "selection",
    "separation",
)
EDF = "An s() is a penalised term, shown by its effective degrees of freedom (edf), which are 1 for a straight line."
MARKS = re.compile(r"[*)†]+$")  # what hangs to the right of a figure, so that the digits of a column stay in line


@dataclass(frozen=True)
class PaperTable:
    titles: list[str]
    rows: list[list[str]]
    names: int  # how many leading columns hold the user's text; the others hold figures
    footnote: str
    footer: Sequence[list[str]] = ()  # rows below a rule, whose cells are all text

    def padded(self) -> list[list[str]]:
        """Return the rows for a font of fixed width, with room in every figure for the longest of the marks."""
        widths = [
            [len(found[0]) if (found := MARKS.search(cell)) else 0 for cell in row[self.names :]] for row in self.rows
        ]
        most = max((width for row in widths for width in row), default=0)
        return [
            [
                *row[: self.names],
                *(cell + " " * (most - width) for cell, width in zip(row[self.names :], own, strict=True)),
            ]
            for row, own in zip(self.rows, widths, strict=True)
        ]


def paper_table(result: Result, digits: int | None = None) -> PaperTable:
    """Every figure has `digits` decimals: by default, enough for the smallest standard error."""
    family, level, known = result.family, percent(result.facts.level), result.coefficients
    decimals = decimals_for(map(precision, known)) if digits is None else digits
    names = ["Class", "Term"] if family.by_class else ["Term"]
    ratios = [family.words.ratio, f"Its {level} interval"] if family.link.ratio else []
    titles, rows = [*names, "Estimate", "Std. error", f"{level} interval", "p-value", *ratios], []
    for label, name, row in with_references(result):
        figures = _figures(row, decimals) if row else ["reference", *[""] * 5]
        rows.append([*[str(label)] * family.by_class, name, *figures][: len(titles)])
    for each in result.facts.curves:
        figures = [edf_text(each), "", "", paper_p_value(each.test.p_value) if each.test else "", "", ""]
        rows.append([*[each.label or "all"] * family.by_class, each.name, *figures][: len(titles)])
    return PaperTable(titles, rows, len(names), _footnote(result))


def edf_text(curve: Curve) -> str:
    return f"edf {curve.edf:.1f}"


def precision(row: Coefficient) -> float:
    """Return the size that a coefficient's last digits should show."""
    return abs(row.estimate) if isnan(row.std_error) else row.std_error


def with_references(result: Result) -> Iterator[tuple[str | None, str, Coefficient | None]]:
    """Yield each coefficient with its class and name. A category's begin with its reference, which has none."""
    for label, of_class in groupby(listable(result, zeros=True), lambda row: row.label):
        references = reference_levels(result, label)
        for row in of_class:
            if row.term.levels and (whole := references.pop(row.term.effect.name(), None)):
                yield label, f"{whole.name}[{whole.reference}]", None
            yield label, row.term.name, row


def _figures(row: Coefficient, decimals: int) -> list[str]:
    ratio, *limits = ratio_texts(row, decimals)
    return [
        fixed(row.estimate, decimals),
        row.status or fixed(row.std_error, decimals),
        interval(fixed(row.low, decimals), fixed(row.high, decimals)),
        paper_p_value(row.p_value),
        ratio,
        interval(*limits),
    ]


def paper_p_value(value: float) -> str:
    return "" if isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"


def caveats(result: Result) -> list[str]:
    """Return the notes without which the p-values, or their absence, would mislead. Advice on options is left out."""
    said = [note.message for note in result.notes if note.kind in _CAVEATS]
    said += ["The terms were chosen from the same rows."] * bool(result.facts.formula)
    return [
        sentence
        for message in said
        for sentence in re.split(r"(?<=\.) (?=[A-Z-])", message)
        if " --" not in f" {sentence}"
    ]


def _footnote(result: Result) -> str:
    facts, target = result.facts, result.target
    figures = [
        counted(facts.rows.used, "row")
        + f" that stand for {count(facts.observations or 0)}" * bool(facts.observations),
        *training_figures(result, FIGURES),
    ]
    figures += tuning(facts)
    outcome = "" if target.positive is None else f" being {target.positive}"
    outcome += "" if (other := compared_with(result)) is None else f", each class against {other}"
    sentences = [f"{result.family.words.title} regression of {target.name}{outcome}: {', '.join(figures)}."]
    sentences += [legend(result, len(result.coefficients), with_points=False), EDF * bool(facts.curves)]
    return " ".join(filter(None, [*sentences, *caveats(result)]))
