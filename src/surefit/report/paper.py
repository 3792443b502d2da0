"""The table of coefficients for a paper: what it holds, whatever its markup."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan

from surefit.model.records import Coefficient, Curve
from surefit.model.result import Result
from surefit.notes import counted
from surefit.report.cells import Table, count, decimals_for, fixed, interval, percent
from surefit.report.coefficients import compared_with, legend, listable, ratio_texts, with_references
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
class PaperTable(Table):
    names: int = 1  # how many leading columns hold the user's text; the others hold figures
    footer: Sequence[list[str]] = ()  # rows below a rule, whose cells are all text

    @property
    def footnote(self) -> str:
        return " ".join(filter(None, self.remarks))

    def padded(self) -> list[list[str]]:
        """Return the rows for a font of fixed width, with room in every figure for the longest of the marks."""
        marks = {cell: len("".join(MARKS.findall(cell))) for row in self.rows for cell in row[self.names :]}
        most = max(marks.values(), default=0)
        padded = {cell: cell + " " * (most - own) for cell, own in marks.items()}
        return [[*row[: self.names], *(padded[cell] for cell in row[self.names :])] for row in self.rows]


def paper_table(result: Result, digits: int | None = None) -> PaperTable:
    """Return a model's table, with `digits` decimals: by default, enough for the smallest standard error."""
    family, level, known = result.family, percent(result.facts.level), result.coefficients
    decimals = decimals_for(map(precision, known)) if digits is None else digits
    names = ["Class", "Term"] if family.by_class else ["Term"]
    ratios = [family.words.ratio, f"Its {level} interval"] if family.link.ratio else []
    titles, rows = [*names, "Estimate", "Std. error", f"{level} interval", "p-value", *ratios], []
    for label, name, row in with_references(result, listable(result, zeros=True)):
        figures = _figures(row, decimals) if isinstance(row, Coefficient) else ["reference", *[""] * 5]
        rows.append([*[str(label)] * family.by_class, name, *figures][: len(titles)])
    for each in result.facts.curves:
        figures = [edf_text(each), "", "", paper_p_value(each.test.p_value) if each.test else "", "", ""]
        rows.append([*[each.label or "all"] * family.by_class, each.name, *figures][: len(titles)])
    return PaperTable(titles, rows, _footnote(result), len(names))


def edf_text(curve: Curve) -> str:
    return f"edf {curve.edf:.1f}"


def precision(row: Coefficient) -> float:
    """Return the size that a coefficient's last digits should show."""
    return abs(row.estimate) if isnan(row.std_error) else row.std_error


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
    sentences = (sentence for message in said for sentence in re.split(r"(?<=\.) (?=[A-Z-])", message))
    return [sentence for sentence in sentences if " --" not in f" {sentence}"]


def _footnote(result: Result) -> list[str]:
    facts, target = result.facts, result.target
    copies = f" that stand for {count(facts.observations)}" if facts.observations else ""
    figures = [counted(facts.rows.used, "row") + copies, *training_figures(result, FIGURES), *tuning(facts)]
    outcome = "" if target.positive is None else f" being {target.positive}"
    outcome += "" if (other := compared_with(result)) is None else f", each class against {other}"
    sentences = [f"{result.family.words.title} regression of {target.name}{outcome}: {', '.join(figures)}."]
    sentences += [legend(result, len(result.coefficients), with_points=False), EDF * bool(facts.curves)]
    return [*sentences, *caveats(result)]
