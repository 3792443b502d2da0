"""The table of coefficients for a paper: what it holds, whatever its markup."""

from dataclasses import dataclass
from math import isnan

from surefit.model.records import Coefficient
from surefit.model.result import Result
from surefit.notes import counted, number
from surefit.report.coefficients import compared_with, legend, ratio_texts
from surefit.report.terminal import training_figures

_FIGURES = ("r2", "adjusted_r2", "residual_sd", "log_loss", "auc", "deviance_explained", "theta", "aic")


@dataclass(frozen=True)
class PaperTable:
    titles: list[str]
    rows: list[list[str]]
    names: int  # how many leading columns hold the user's text; the others hold figures
    footnote: str


def paper_table(result: Result) -> PaperTable:
    family = result.family
    names = ["Class", "Term"] if family.by_class else ["Term"]
    ratios = [family.words.ratio, "Its 95% interval"] if family.link.ratio else []
    titles = [*names, "Estimate", "Std. error", "95% interval", "p-value", *ratios]
    rows = [[*[str(row.label)] * family.by_class, row.term.name, *_figures(row)] for row in result.coefficients]
    return PaperTable(titles, [row[: len(titles)] for row in rows], len(names), _footnote(result))


def _figures(row: Coefficient) -> list[str]:
    ratio, *limits = ratio_texts(row)
    return [
        number(row.estimate),
        row.status or number(row.std_error, 3),
        _interval(number(row.low), number(row.high)),
        "" if isnan(row.p_value) else "<0.001" if row.p_value < 0.001 else f"{row.p_value:.3f}",
        ratio,
        _interval(*limits),
    ]


def _interval(low: str, high: str) -> str:
    return f"{low} to {high}" if low and high else ""


def _footnote(result: Result) -> str:
    facts, target = result.facts, result.target
    figures = [counted(facts.rows.used, "row"), *training_figures(result, _FIGURES)]
    for name, penalty in (("l1", facts.l1), ("l2", facts.l2)):
        if penalty:
            figures.append(f"{name} penalty " + ("on some terms" if isinstance(penalty, dict) else f"{penalty:.4g}"))
    outcome = "" if target.positive is None else f" being {target.positive}"
    outcome += "" if (other := compared_with(result)) is None else f", each class against {other}"
    sentences = [f"{result.family.words.title} regression of {target.variable.name}{outcome}: {', '.join(figures)}."]
    references = dict.fromkeys(
        f"{each.name}[{each.reference}]" + ("" if each.label is None else f" for {each.label}")
        for each in facts.categories
        if each.reference is not None
    )
    if references:
        sentences.append(f"Reference levels: {', '.join(references)}.")
    sentences.append(legend(result, len(result.coefficients), with_points=False))
    return " ".join(filter(None, sentences))
