"""The table of coefficients for a paper: what it holds, whatever its markup."""

from dataclasses import dataclass
from typing import Any

from surefit.notes import counted, number
from surefit.report.coefficients import legend, odds_ratio, reference_class

Json = dict[str, Any]
_FIGURES = {
    "r2": "R²",
    "adjusted_r2": "adjusted R²",
    "residual_sd": "residual sd",
    "log_loss": "log loss",
    "auc": "AUC",
    "aic": "AIC",
}


@dataclass(frozen=True)
class PaperTable:
    titles: list[str]
    rows: list[list[str]]
    names: int  # how many leading columns hold the user's text; the others hold figures
    footnote: str


def paper_table(result: Json) -> PaperTable:
    names = ["Class", "Term"] if result["multiclass"] else ["Term"]
    odds = ["Odds ratio", "Its 95% interval"] if result["model"] == "logistic" else []
    titles = [*names, "Estimate", "Std. error", "95% interval", "p-value", *odds]
    rows = [[*(row[name.lower()] for name in names), *_figures(row)] for row in result["coefficients"]]
    return PaperTable(titles, rows, len(names), _footnote(result))


def _figures(row: Json) -> list[str]:
    p = row["p_value"]
    cells = [
        number(row["estimate"]),
        row["status"] or number(row["std_error"], 3),
        _interval(number(row["low"]), number(row["high"])),
        "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}",
    ]
    if "odds_ratio" not in row:
        return cells
    if row["term"] == "intercept" or row["status"] == "collinear":
        return [*cells, "", ""]
    return [*cells, odds_ratio(row["odds_ratio"]), _interval(odds_ratio(row["odds_low"]), odds_ratio(row["odds_high"]))]


def _interval(low: str, high: str) -> str:
    return f"{low} to {high}" if low and high else ""


def _footnote(result: Json) -> str:
    training = result["training"] or {}
    facts = [counted(result["rows"]["used"], "row")]
    facts += [f"{label} {number(training[key])}" for key, label in _FIGURES.items() if training.get(key) is not None]
    for name in ("l1", "l2"):
        if penalty := result[name]:
            facts.append(f"{name} penalty " + ("on some terms" if isinstance(penalty, dict) else f"{penalty:.4g}"))
    title = f"{result['model'].capitalize()} regression of {result['target']}{_outcome(result)}"
    sentences = [f"{title}: {', '.join(facts)}."]
    references = dict.fromkeys(
        f"{each['name']}[{each['reference']}]" + ("" if each["class"] is None else f" for {each['class']}")
        for each in result["categories"]
        if each["reference"] is not None
    )
    if references:
        sentences.append(f"Reference levels: {', '.join(references)}.")
    sentences.append(legend(result | {"marginal_effects": None}, len(result["coefficients"])))
    return " ".join(filter(None, sentences))


def _outcome(result: Json) -> str:
    if result["positive"] is not None:
        return f" being {result['positive']}"
    if result["multiclass"] == "ovr":
        return ", each class against the rest"
    if result["multiclass"] and (reference := reference_class(result)) is not None:
        return f", each class against {reference}"
    return ""
