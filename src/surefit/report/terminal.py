"""The summary of a model, for one screen."""

from collections.abc import Iterator
from typing import Any

from surefit.notes import counted, listed, number
from surefit.report.cells import GLUE, count, grid, p_value, paragraph
from surefit.report.coefficients import MOST_ROWS, coefficient_rows, legend, listable, shortened, strongest
from surefit.report.measures import (
    LABELS,
    approximations,
    confusion_lines,
    measure_columns,
    measure_rows,
    measure_sentences,
)

Json = dict[str, Any]
_NO_VERDICT = {
    "gap": "It does better on its own rows than out of sample, but by too little to call overfitting.",
    "drift": "It does clearly worse on later rows than on its own.",
    "unchecked": "It does not overfit. It has too many terms, or too few rows, to be checked for curvature.",
}


def summary(result: Json, all_terms: bool = False) -> str:
    """To explain, the effects come first. To predict, the measures do."""
    effects = [_coefficients(result, all_terms), _category_tests(result, all_terms)]
    if result["goal"] == "explain":
        decides = result.get("options", {}).get("threshold") is not None
        body = [*effects, _quality_in_brief(result), _confusion(result) if decides else []]
    else:
        body = [_quality(result), _confusion(result), *effects]
    sections = [_heading(result), *body, _notes(result)]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def evaluation(measures: Json) -> str:
    columns = {f"On {counted(measures['rows']['used'], 'row')}": measures}
    title = paragraph(f"How well the model predicts {measures['target']}")
    sections = [
        title,
        [*grid(measure_rows(columns)), *approximations(columns)],
        confusion_lines(measures, ""),
        _notes(measures),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _heading(result: Json) -> list[str]:
    title = f"{result['model'].capitalize()} regression of {result['target']}"
    if result["positive"] is not None:
        title += f": the probability of {result['positive']}"
    elif result["classes"]:
        method = "one-vs-all" if result["multiclass"] == "ovr" else "multinomial"
        title += f" ({method}): {listed(result['classes'], 6)}"
    return [*paragraph(title), *paragraph(settings(result))]


def settings(result: Json) -> str:
    """The rows, penalties and solver, in a line."""
    rows, solver = result["rows"], result["solver"]
    facts = [counted(rows["used"], "row") + (f" of {rows['read']:,}" if rows["read"] != rows["used"] else "")]
    facts += [f"{role} from {result[role]}" for role in ("weights", "counts") if result.get(role)]
    facts += [
        {"counts": "weights taken as counts", "relative": "relative weights"}[kind]
        for kind in [result["weight_kind"]]
        if kind
    ]
    facts += [counted(result["clusters"], "cluster")] if result["clusters"] else []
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
    return f"{', '.join(facts)}, cost J = {number(solver['cost'], 6)}"


def _coefficients(result: Json, all_terms: bool) -> list[str]:
    every = listable(result, zeros=all_terms)
    rows = every if all_terms or len(every) <= MOST_ROWS else strongest(result, every)
    shown = grid(coefficient_rows(result, rows, rows is every)) if rows else []
    if rows is not every:
        shown += paragraph(f"{shortened(result, rows, every)} --all shows every term.")
    return [*shown, *paragraph(legend(result, len(every)))]


def _test(test: Json) -> str:
    name = "F" if test["statistic"] == "F" else "chi²"
    return f"{name}({', '.join(map(count, test['df']))}) = {number(test['value']) or 'infinite'}"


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
    title = "Whole category" if all(each["counts"] for each in shown) else "Joint test of"
    return [*grid([[title, "Test", "p-value"], *rows]), *more] if rows else []


def _quality(result: Json) -> list[str]:
    columns = measure_columns(result)
    if not columns:
        return []
    return [*grid(measure_rows(columns)), *paragraph(" ".join([*remarks(result), *approximations(columns)]))]


def _quality_in_brief(result: Json) -> list[str]:
    columns = measure_columns(result)
    sentences = [
        " ".join(_likelihood(result, ("r2",))),
        " ".join([*measure_sentences(columns), *_cautions(result), *approximations(columns)]),
    ]
    return [line for sentence in sentences for line in paragraph(sentence)] if columns else []


def remarks(result: Json) -> list[str]:
    """What goes below a table of measures."""
    return [*_likelihood(result), *_cautions(result)]


def _likelihood(result: Json, also: tuple[str, ...] = ()) -> Iterator[str]:
    training = result["training"] or {}
    names = {key: LABELS[key] for key in also} | {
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


def _cautions(result: Json) -> Iterator[str]:
    validation = result["validation"] or {}
    if result["transformed"]:
        yield f"Errors are in units of {result['target']}; predictions are turned back."
    if validation.get("reason"):
        yield f"Folds were used because {validation['reason']}."
    if result["verdict"] == "sound":
        yield "No sign of over- or underfitting.".replace(" ", GLUE)
    elif result["no_verdict"]:
        yield _NO_VERDICT[result["no_verdict"]]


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
