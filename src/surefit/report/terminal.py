"""The summary of a model, for one screen."""

from collections.abc import Iterator
from itertools import groupby
from math import inf
from typing import Any

from surefit.notes import counted, listed
from surefit.report.cells import GLUE, count, grid, number, p_value, paragraph
from surefit.report.measures import confusion_lines, measure_lines

Json = dict[str, Any]
MOST_ROWS, _SHOWN_ROWS = 40, 24  # a table with more rows than the first is cut to about the second

_INTERVALS = {
    "hc3": "Standard errors are HC3, which allows for unequal variances.",
    "clustered": "Standard errors are clustered by {cluster}.",
    "profile": "Intervals and p-values are from Firth's profile likelihood.",
    "penalised": "Intervals are from the penalised Hessian. Estimates are shrunk towards 0, so there are no p-values.",
}


def summary(result: Json, all_terms: bool = False) -> str:
    sections = [
        _heading(result),
        [*_coefficients(result, all_terms), *_legend(result)],
        _category_tests(result, all_terms),
        _quality(result),
        _confusion(result),
        _notes(result),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def evaluation(measures: Json) -> str:
    columns = {f"On {counted(measures['rows']['used'], 'row')}": measures}
    title = paragraph(f"How well the model predicts {measures['target']}")
    sections = [title, measure_lines(columns), confusion_lines(measures, ""), _notes(measures)]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _heading(result: Json) -> list[str]:
    title = f"{result['model'].capitalize()} regression of {result['target']}"
    if result["positive"] is not None:
        title += f": the probability of {result['positive']}"
    elif result["classes"]:
        method = "one-vs-all" if result["multiclass"] == "ovr" else "multinomial"
        title += f" ({method}): {listed(result['classes'], 6)}"
    rows, solver = result["rows"], result["solver"]
    facts = [counted(rows["used"], "row") + (f" of {rows['read']:,}" if rows["read"] != rows["used"] else "")]
    facts += [f"{role} from {result[role]}" for role in ("weights", "counts") if result.get(role)]
    for name in ("degree", "l1", "l2"):
        value = result[name]
        if isinstance(value, dict):
            facts.append(f"l2 on {listed(value, 4)}")
        elif value != (name == "degree") or name in result["chosen"]:
            facts.append(f"{name} {value:.4g}" + (" (chosen)" if name in result["chosen"] else ""))
    facts += ["Firth's method"] * result["firth"]
    rate = f" at learning rate {solver['learning_rate']:g}" if solver["learning_rate"] else ""
    outcome = "converged in" if solver["converged"] else "stopped after"
    iterative = f"{solver['name']}{rate} {outcome} {counted(solver['iterations'], 'iteration')}"
    facts.append("normal equation" if solver["name"] == "normal" else iterative)
    return [*paragraph(title), *paragraph(f"{', '.join(facts)}, cost J = {number(solver['cost'], 6)}")]


def _strongest(rows: list[Json]) -> list[Json]:
    """The intercept and the terms with the largest effect for one sd, in every class; numbers before levels."""
    strength: dict[str, float] = {}
    for row in rows:
        own = inf if row["standardised"] is None else abs(row["standardised"])
        strength[row["term"]] = max(own, strength.get(row["term"], 0))
    count = max(_SHOWN_ROWS * len(strength) // len(rows), 2)
    ranked = sorted(strength, key=lambda term: -strength[term])
    numbers = [term for term in ranked if "[" not in term][: count * 2 // 3]
    kept = list(dict.fromkeys([*numbers, *ranked]))[:count]
    return [row for row in rows if row["term"] in kept]


def _coefficients(result: Json, all_terms: bool) -> list[str]:
    listable = [row for row in result["coefficients"] if all_terms or not result["l1"] or row["estimate"]]
    rows = listable if all_terms or len(listable) <= MOST_ROWS else _strongest(listable)
    effects = (result["marginal_effects"] or {}).get("effects", [])
    points = {(effect["class"], effect["term"]): effect["points"] for effect in effects}
    references = _references(result) if rows is listable else {}
    interval = "95% interval" if result["model"] == "linear" else "Its 95% interval"
    lines = [["Term", "Estimate", "Std. error", "p-value", "Odds ratio", interval, "Points"]]
    for label, own in groupby(rows, lambda row: row["class"]):
        lines += [] if label is None else [[_class_heading(result, label)]]
        for row in own:
            if reference := references.get((label if result["multiclass"] == "ovr" else None, row["term"])):
                lines.append(reference)
            lines.append(_cells(row, points.get((label, row["term"]))))
    shown = grid(lines) if rows else []
    if rows is not listable:
        shown.append(f"These are the {len(rows)} strongest of {len(listable):,} coefficients; --all shows every one.")
    if zeros := len(result["coefficients"]) - len(listable):
        shown.append(f"The L1 penalty set {counted(zeros, 'more coefficient')} to 0.")
    return shown


def _cells(row: Json, points: float | None) -> list[str]:
    if row["status"] == "collinear":
        return [row["term"], "0", "collinear", "", "", "", ""]
    ratio, limits = "", [number(row["low"]), number(row["high"])]
    if "odds_ratio" in row:
        odds = (None if row["term"] == "intercept" else row[name] for name in ("odds_ratio", "odds_low", "odds_high"))
        ratio, *limits = map(_odds, odds)
    figures = [number(row["estimate"]), row["status"] or number(row["std_error"], 3), p_value(row["p_value"]), ratio]
    change = "" if points is None else ("+" if points > 0 else "") + number(points, 2)
    return [row["term"], *figures, " to ".join(limits) if all(limits) else "", change]


def _odds(ratio: float | None) -> str:
    """With enough digits to tell a ratio from 1."""
    if ratio is None:
        return ""
    return next((text for digits in range(3, 9) if float((text := number(ratio, digits)).replace(",", "")) != 1), "1")


def _class_heading(result: Json, label: str) -> str:
    if result["multiclass"] == "ovr":
        return f"{label} against the rest"
    reported = {row["class"] for row in result["coefficients"]}
    return label if result["classes"][0] in reported else f"{label} against {result['classes'][0]}"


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


def _legend(result: Json) -> list[str]:
    methods = (result["intervals"] or "").split(", ")
    said = [_INTERVALS[method].format(cluster=result.get("cluster")) for method in methods if method in _INTERVALS]
    if result["firth"] and methods == ["classical"]:
        said.append("The fit is too large for profile intervals, so these are Wald's.")
    if result["marginal_effects"] and result["marginal_effects"]["effects"]:
        whose = f"of {result['positive']}" if result["positive"] is not None else "of that class"
        said.insert(0, f"Points: how far one unit moves the probability {whose}, on average, in percentage points.")
    inflated = {row["term"]: row["vif"] for row in result["coefficients"] if (row["vif"] or 0) > 10}
    plain = [f"{term} ({number(vif, 2)})" for term, vif in inflated.items() if not set(term) & set("[^*")]
    if plain and result["degree"] == 1:
        said.append(f"Overlap with other terms inflates the variance of {listed(plain, 5)}.")
    return paragraph(" ".join(said))


def _test(test: Json) -> str:
    name = "F" if test["statistic"] == "F" else "χ²"
    return f"{name}({', '.join(map(count, test['df']))}) = {number(test['value']) or '∞'}"


def _category_tests(result: Json, all_terms: bool) -> list[str]:
    tested = [each for each in result["categories"] if each["test"] and each["test"]["df"][0] > 1]
    shown = (
        tested if all_terms or len(tested) <= 8 else sorted(tested, key=lambda each: each["test"]["p_value"] or 0)[:6]
    )
    rows = [
        [
            " for ".join(filter(None, (each["name"], each["class"]))),
            _test(each["test"]),
            p_value(each["test"]["p_value"]),
        ]
        for each in shown
    ]
    more = [f"These are the {len(shown)} clearest of {len(tested)}."] * (len(shown) < len(tested))
    return [*grid([["Whole category", "Test", "p-value"], *rows]), *more] if rows else []


def _quality(result: Json) -> list[str]:
    training, validation = result["training"], result["validation"]
    columns = {"Training": training}
    if validation:
        columns[validation["method"].capitalize()] = validation
    columns["Test file"] = result.get("test")
    columns = {name: measures for name, measures in columns.items() if measures}
    if not columns:
        return []
    return [*measure_lines(columns), *paragraph(" ".join(_remarks(result)))]


def _remarks(result: Json) -> Iterator[str]:
    training, validation = result["training"] or {}, result["validation"] or {}
    names = {
        "residual_sd": "residual sd",
        "adjusted_r2": "adjusted R²",
        "deviance": "deviance",
        "aic": "AIC",
        "bic": "BIC",
    }
    figures = [f"{label} {number(training[key])}" for key, label in names.items() if training.get(key) is not None]
    if test := training.get("overall_test"):
        figures.append(f"overall {_test(test)}, p{GLUE}{p_value(test['p_value'])}")
    if figures:
        yield f"{figures[0][0].upper()}{', '.join(figures)[1:]}."
    if result["transformed"]:
        yield f"Errors are in units of {result['target']}; predictions are turned back."
    if validation.get("reason"):
        yield f"Folds were used because {validation['reason']}."
    if training.get("auc_binned"):
        yield "The AUC is from fine bins."
    if result["verdict"] == "sound":
        yield "No sign of over- or underfitting."


def _confusion(result: Json) -> list[str]:
    measures = result["validation"] or result["training"]
    if not measures or result["model"] == "linear":
        return []
    lines = confusion_lines(measures, "Out of sample" if result["validation"] else "Training rows")
    if result["threshold"] is None:
        return lines
    rule = f", chosen out of sample by {result['threshold_rule']}" if result["threshold_rule"] else ""
    return [
        *lines,
        *paragraph(f"Predicts {result['positive']} when its probability is at least {result['threshold']:.4g}{rule}."),
    ]


def _notes(result: Json) -> list[str]:
    lines = [line for note in result["notes"] for line in paragraph(note["message"], "- ")]
    return ["Notes", *lines] if lines else []
