"""The summary of a model, for one screen."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from math import isfinite

from surefit.measures.records import NAMES, Measures
from surefit.model.records import Evaluation, Facts
from surefit.model.result import Result
from surefit.notes import Note, counted, listed, number, printable
from surefit.report.cells import GLUE, WIDTH, Table, capital, p_value, paragraphs
from surefit.report.coefficients import coefficient_table
from surefit.report.costs import mistake_costs
from surefit.report.effects import curve_table, interaction_table, joint_test_table, statistic_text
from surefit.report.measures import approximations, confusion_lines, measure_columns, measure_sentences, measure_table

_NO_VERDICT = {
    "gap": "It does better on its own rows than out of sample, but by too little to call overfitting.",
    "drift": "It does clearly worse on later rows than on its own.",
    "unchecked": "It does not overfit. It has too many terms, or too few rows, to be checked for curvature.",
}
_UNCHECKED_PANEL = "It was not checked for curvature. To do so, compare it with a model that has ns(x, 3) for x."
FIGURE_NAMES = NAMES | {
    "residual_sd": "residual sd",
    "within_r2": "within R²",
    "adjusted_r2": "adjusted R²",
    "residual_deviance": "deviance",
    "dispersion": "dispersion",
    "theta": "theta",
    "aic": "AIC",
    "bic": "BIC",
}


def summary(result: Result, all_terms: bool = False, digits: int | None = None) -> str:
    """Return the text. To explain, the effects come first. To predict, the measures do."""
    tests = filter(None, [interaction_table(result, all_terms), joint_test_table(result, all_terms)])
    effects = [_coefficients(result, all_terms, digits), _curves(result), *map(Table.lines, tests)]
    if result.facts.goal == "explain":
        decides = "threshold" in (result.facts.options or {})
        body = [*effects, _quality_in_brief(result), _confusion(result) if decides else []]
    else:
        quality = measure_table(measure_columns(result.facts), result.family, remarks(result))
        body = [quality.lines() if quality.titles[1:] else [], _confusion(result), *effects]
    return _joined([paragraphs([title(result), settings(result, all_terms)]), *body, _notes(result.notes)])


def evaluation(result: Result, measures: Evaluation) -> str:
    """Return the measures on new rows, beside those of the model's validation."""
    table = measure_table({f"On {counted(measures.rows.used, 'row')}": measures}, result.family)
    if validation := result.facts.validation_for(measures.within_dates):
        earlier = measure_table({"In validation": validation}, result.family)
        rows = [[*own, other[1]] for own, other in zip(table.rows, earlier.rows, strict=True)]
        table = Table([*table.titles, earlier.titles[1]], rows, table.remarks)
    holds = ["The model holds: it is not clearly worse than in validation."] * (measures.verdict == "holds")
    heading = paragraphs([f"How well the model predicts {measures.target}"])
    confusion = [*confusion_lines(measures, ""), *paragraphs(_cost(result, measures))]
    return _joined([heading, [*table.lines(), *holds], confusion, _notes(measures.notes)])


def _joined(sections: Iterable[list[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def title(result: Result) -> str:
    target, words = result.target, result.family.words
    heading = f"{words.title} regression of {target.name}"
    if target.positive is not None:
        return f"{heading}: the probability of {target.positive}"
    if target.classes:
        return f"{heading} ({words.method}): {listed(target.classes, 6)}"
    return heading + (f" out of {target.trials}" if target.trials else "")


def settings(result: Result, in_full: bool = True) -> str:
    """Return the rows and penalties in a line, with the solver if it is wanted `in_full` or is of any interest."""
    facts, solver, rows = result.facts, result.facts.solver, result.facts.rows
    said = [counted(rows.used, "row") + (f" of {rows.read:,}" if rows.read != rows.used else "")]
    said += [f"{role} from {name}" for role, name in roles(result) if role not in ("cluster", "trials")]
    if facts.weight_kind:
        said.append("weights taken as counts" if facts.weight_kind == "counts" else "relative weights")
    said += [counted(facts.clusters, "cluster")] if facts.clusters else []
    said += [f"{name} {value:g}" for name, value in result.family.settings.items()]
    said += tuning(facts)
    said += ["Firth's method"] * facts.firth
    named = {"solver", "max_iter", "tol"} & (facts.options or {}).keys()
    if facts.goal == "explain" and solver.converged and not (in_full or named):
        return ", ".join(said)
    rate = f" at learning rate {solver.learning_rate:g}" if solver.learning_rate else ""
    outcome = "converged in" if solver.converged else "stopped after"
    iterative = f"{solver.name}{rate} {outcome} {counted(solver.iterations, 'iteration')}"
    said.append("normal equation" if solver.name == "normal" else iterative)
    return f"{', '.join(said)}, cost J = {number(solver.cost, 6)}"


def tuning(facts: Facts) -> Iterator[str]:
    """Yield the degree and the penalties, where they were given or chosen."""
    for name, value in (("degree", facts.degree), ("l1", facts.l1), ("l2", facts.l2)):
        if isinstance(value, dict):
            yield "a penalty for each term" if name in facts.chosen else f"l2 on {listed(value, 4)}"
        elif value != (name == "degree") or name in facts.chosen:
            yield f"{name} {value:.4g}" + (" (chosen)" if name in facts.chosen else "")


def roles(result: Result) -> list[tuple[str, str]]:
    """Return what each column served as that is neither the target nor a feature, with its name."""
    facts = result.facts
    columns = [
        ("weights", facts.weights),
        ("counts", facts.counts),
        *(("cluster", name) for name in facts.cluster_columns),
        ("trials", result.target.trials),
    ]
    columns += [("exposure" if offset.logged else "offset", offset.name) for offset in result.offsets]
    return [(role, name) for role, name in columns if name]


def _coefficients(result: Result, all_terms: bool, digits: int | None) -> list[str]:
    table = coefficient_table(result, all_terms, digits, " --all shows every term.")
    if table.width > WIDTH:  # The interval of the points is the first to give way, since `effects` has it too.
        table = Table(table.titles[:-1], [row[:-1] or row for row in table.rows], table.remarks)
    return table.lines()


def _curves(result: Result) -> list[str]:
    lines = table.lines() if (table := curve_table(result)) else []
    if formula := result.facts.formula:  # It is not wrapped, since it is there to be copied.
        lines += [
            "The terms were found. These options give the same model:",
            f"--l2 each --formula {shlex.quote(printable(formula))}",
        ]
    return lines


def _quality_in_brief(result: Result) -> list[str]:
    columns = measure_columns(result.facts)
    sentences = [
        " ".join(_likelihood(result, ("r2",))),
        " ".join([*measure_sentences(columns, result.family), *_cautions(result), *approximations(columns)]),
        *_failed_checks(result),
    ]
    return paragraphs(sentences) if columns else []


def _failed_checks(result: Result) -> Iterator[str]:
    """Yield the faults in the assumptions that no note tells of."""
    told = {note.message for note in result.notes}
    for check in result.facts.checks:
        in_verdict = check.fault == "Curvature" and result.facts.verdict == "underfit"
        if check.status == "fails" and check.finding not in told and not in_verdict:
            yield f"{check.finding} {check.remedy}"


def remarks(result: Result) -> list[str]:
    """Return what goes below a table of measures."""
    return [*_likelihood(result), *_cautions(result)]


def training_figures(result: Result, keys: Sequence[str]) -> list[str]:
    """Return those of these figures of the training rows that the model has, each with its name."""
    training = result.facts.training
    return [f"{FIGURE_NAMES[key]} {number(training[key])}" for key in keys if training and isfinite(training[key])]


def _likelihood(result: Result, also: tuple[str, ...] = ()) -> Iterator[str]:
    training = result.facts.training
    figures = training_figures(result, (*also, *result.family.shown_statistics, "aic", "bic"))
    if training and (test := training.overall_test):
        figures.append(f"overall {statistic_text(test)}, p{GLUE}{p_value(test.p_value)}")
    if figures:
        yield f"{capital(', '.join(figures))}."


def _cautions(result: Result) -> Iterator[str]:
    facts = result.facts
    if result.target.transform:
        yield f"Errors are in units of {result.target.name}; predictions are turned back."
    if facts.validation and facts.validation.reason:
        yield f"Folds were used because {facts.validation.reason}."
    if facts.verdict == "sound" and not (facts.test and facts.test.verdict == "worse"):
        yield "No sign of over- or underfitting.".replace(" ", GLUE)
    elif facts.no_verdict:
        panel = facts.absorbed and facts.no_verdict == "unchecked"
        yield _UNCHECKED_PANEL if panel else _NO_VERDICT[facts.no_verdict]


def _confusion(result: Result) -> list[str]:
    facts = result.facts
    if not (measures := facts.validation or facts.training):
        return []
    lines = confusion_lines(measures, "Out of sample" if facts.validation else "Training rows")
    if result.threshold is None:
        return lines
    rule = f", chosen out of sample by {facts.threshold_rule}" if facts.threshold_rule else ""
    said = f"Predicts {result.target.positive} when its probability is at least {result.threshold:.4g}{rule}."
    return [*lines, *paragraphs([" ".join([said, *_cost(result, measures)])])]


def _cost(result: Result, measures: Measures) -> list[str]:
    costs = mistake_costs(result, measures)
    return [f"{capital(costs.sentence)}."] if costs else []


def _notes(notes: Iterable[Note]) -> list[str]:
    lines = paragraphs((note.message for note in notes), "- ")
    return ["Notes", *lines] if lines else []
