"""The table of coefficients as cells of text, for the terminal and the page alike."""

from collections import Counter
from itertools import groupby
from math import inf
from typing import Any

from surefit.notes import counted, listed, number
from surefit.report.cells import p_value

Json = dict[str, Any]
MOST_ROWS, _SHOWN_ROWS = 40, 24  # a table with more rows than the first is cut to about the second

_FEWEST_TERMS = 4
_BIG_CATEGORY = 12  # terms; the months of a year are still read one by one
_INTERVALS = {
    "hc3": "Standard errors are HC3, which allows for unequal variances.",
    "clustered": "Standard errors are clustered by {cluster}.",
    "hac": "Standard errors are Newey and West's, over {lags} lags of {time}.",
    "profile": "Intervals and p-values are from Firth's profile likelihood.",
    "penalised": "Intervals are from the penalised Hessian. Estimates are shrunk towards 0, so there are no p-values.",
}


def listable(result: Json, zeros: bool = False) -> list[Json]:
    """The coefficients, but for those that an L1 penalty set to 0 unless `zeros`."""
    return [row for row in result["coefficients"] if zeros or not result["l1"] or row["estimate"]]


def strongest(result: Json, rows: list[Json]) -> list[Json]:
    """The rows that a long table keeps. The levels of big categories are the first to go.

    The intercept stays, with each number or small category that the user named. Any room that is left goes to the
    terms with the largest effect for one sd: first those whose interval excludes 0.
    """
    effects, strength = {row["term"]: row["effect"] for row in rows}, dict[str, tuple[bool, float]]()
    for row in rows:
        size = inf if row["standardised"] is None else abs(row["standardised"])
        clear = size == inf or row["low"] is None or row["high"] is None or row["low"] * row["high"] > 0
        strength[row["term"]] = max((clear and size > 0, size), strength.get(row["term"], (False, 0)))
    sizes, named = Counter(effects.values()), {"intercept", *result["named"]}
    small = [term for term, effect in effects.items() if sizes[effect] <= _BIG_CATEGORY]
    room = max(_SHOWN_ROWS * len(effects) // len(rows), _FEWEST_TERMS)
    kept = {term for term in small if effects[term] in named}
    if len(small) * len(rows) <= MOST_ROWS * len(effects):
        kept = set(small)
    if len(kept) < 2 or len(kept) < len(small):
        ranked = sorted(effects, key=lambda term: (sizes[effects[term]] <= _BIG_CATEGORY, strength[term]), reverse=True)
        kept.update([term for term in ranked if term not in kept][: max(room - len(kept), 0)])
    return [row for row in rows if row["term"] in kept]


def shortened(result: Json, shown: list[Json], every: list[Json]) -> str:
    """What a reader of only some terms must know."""
    terms = [{row["term"] for row in rows} for rows in (shown, every)]
    references = dict.fromkeys(
        f"{each['name']}[{each['reference']}]"
        for each in result["categories"]
        if each["reference"] is not None and any(f"{each['name']}[{level}]" in terms[0] for level in each["counts"])
    )
    against = f" Levels are against {listed(references, _SHOWN_ROWS)}." * bool(references)
    folded = Counter({row["term"]: row["effect"] for row in every if row["term"] not in terms[0]}.values())
    levels = [f"{count:,} of {effect}" for effect, count in folded.items() if count > _BIG_CATEGORY]
    rest = f"The others include {listed(levels, 4)}." if levels else "The others are weaker."
    return f"These are {len(terms[0])} of the {len(terms[1]):,} terms. {rest}{against}"


def coefficient_rows(result: Json, rows: list[Json], with_references: bool) -> list[list[str]]:
    """The column titles, then the rows. A row of one cell is a class's heading."""
    effects = (result["marginal_effects"] or {}).get("effects", [])
    points = {(effect["class"], effect["term"]): effect["points"] for effect in effects}
    references = _references(result) if with_references else {}
    interval = "95% interval" if result["model"] == "linear" else "Its 95% interval"
    lines = [["Term", "Estimate", "Std. error", "p-value", "Odds ratio", interval, "Points"]]
    for label, own in groupby(rows, lambda row: row["class"]):
        lines += [] if label is None else [[_class_heading(result, label)]]
        for row in own:
            if reference := references.get((label if result["multiclass"] == "ovr" else None, row["term"])):
                lines.append(reference)
            lines.append(_cells(row, points.get((label, row["term"]))))
    return lines


def _cells(row: Json, points: float | None) -> list[str]:
    if row["status"] == "collinear":
        return [row["term"], "0", "collinear", "", "", "", ""]
    ratio, limits = "", [number(row["low"]), number(row["high"])]
    if "odds_ratio" in row:
        odds = (None if row["term"] == "intercept" else row[name] for name in ("odds_ratio", "odds_low", "odds_high"))
        ratio, *limits = map(odds_ratio, odds)
    figures = [number(row["estimate"]), row["status"] or number(row["std_error"], 3), p_value(row["p_value"]), ratio]
    change = "" if points is None else ("+" if points > 0 else "") + number(points, 2)
    return [row["term"], *figures, " to ".join(limits) if all(limits) else "", change]


def odds_ratio(ratio: float | None) -> str:
    """With enough digits to tell a ratio from 1."""
    if ratio is None:
        return ""
    if ratio >= 1e5:
        return f"{ratio:.2e}"
    return next((text for digits in range(3, 9) if float((text := number(ratio, digits)).replace(",", "")) != 1), "1")


def _class_heading(result: Json, label: str) -> str:
    if result["multiclass"] == "ovr":
        return f"{label} against the rest"
    return label if (reference := reference_class(result)) is None else f"{label} against {reference}"


def reference_class(result: Json) -> str | None:
    """Of a multinomial model, the class that has no coefficients of its own, if there is one."""
    reported = {row["class"] for row in result["coefficients"]}
    return next((label for label in result["classes"] if label not in reported), None)


def _references(result: Json) -> dict[tuple[str | None, str], list[str]]:
    """The line of each category's reference level, by the term that it goes before."""
    lines = {}
    for category in result["categories"]:
        name, reference, counts = category["name"], category["reference"], category["counts"]
        others = [level for level in counts or () if level != reference]
        if reference is not None and others:
            line = [
                f"{name}[{reference}]",
                "reference",
                "",
                "",
                "",
                f"({counted(round(counts[reference], 1), 'row')})",
                "",
            ]
            lines[category["class"], f"{name}[{others[0]}]"] = line
    return lines


def legend(result: Json, listed_rows: int) -> str:
    methods = (result["intervals"] or "").split(", ")
    said = [
        _INTERVALS[method].format(cluster=result.get("cluster"), lags=result["lags"], time=result["time"])
        for method in methods
        if method in _INTERVALS
    ]
    if result["goal"] == "predict" and result["training"] and "penalised" not in methods and not result["l1"]:
        said.append("The model is for predicting, so it has no p-values.")
    if result["firth"] and methods == ["classical"]:
        said.append("The fit is too large for profile intervals, so these are Wald's.")
    if result["marginal_effects"] and result["marginal_effects"]["effects"]:
        whose = f"of {result['positive']}" if result["positive"] is not None else "of that class"
        said.insert(0, f"Points: how far one unit moves the probability {whose}, on average, in percentage points.")
    inflated = {row["term"]: row["vif"] for row in result["coefficients"] if (row["vif"] or 0) > 10}
    plain = [f"{term} ({number(vif, 2)})" for term, vif in inflated.items() if not set(term) & set("[^*")]
    if plain and result["degree"] == 1:
        said.append(f"Overlap with other terms inflates the variance of {listed(plain, 5)}.")
    if zeros := len(result["coefficients"]) - listed_rows:
        said.append(f"The L1 penalty set {counted(zeros, 'more coefficient')} to 0.")
    return " ".join(said)
