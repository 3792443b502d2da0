"""The summary of a model, for one screen."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from math import isfinite

import numpy as np

from surefit.measures.records import NAMES, Measures
from surefit.model.records import Evaluation, Facts, Test
from surefit.model.result import Result
from surefit.notes import Note, counted, listed, number
from surefit.report.cells import GLUE, WIDTH, capital, count, grid, p_value, paragraph, width_of
from surefit.report.coefficients import MOST_ROWS, coefficient_rows, legend, listable, shortened, strongest
from surefit.report.costs import mistake_costs
from surefit.report.effects import of_interactions
from surefit.report.measures import approximations, confusion_lines, measure_columns, measure_rows, measure_sentences
from surefit.tables import printable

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
NO_EDF = 0.05  # An s() with fewer degrees of freedom is printed as having none.
_MOST_TESTS, _SHOWN_TESTS = 8, 6  # With more joint tests than the first, only so many of the clearest are shown.


def summary(result: Result, all_terms: bool = False, digits: int | None = None) -> str:
    """Return the text. To explain, the effects come first. To predict, the measures do."""
    effects = [
        _coefficients(result, all_terms, digits),
        _curves(result),
        of_interactions(result, all_terms),
        _joint_tests(result, all_terms),
    ]
    if result.facts.goal == "explain":
        decides = "threshold" in (result.facts.options or {})
        body = [*effects, _quality_in_brief(result), _confusion(result) if decides else []]
    else:
        body = [_quality(result), _confusion(result), *effects]
    return _joined([[*paragraph(title(result)), *paragraph(settings(result, all_terms))], *body, _notes(result.notes)])


def evaluation(result: Result, measures: Evaluation) -> str:
    columns = {f"On {counted(measures.rows.used, 'row')}": measures}
    rows = measure_rows(columns, result.family)
    if validation := result.facts.validation_for(measures.within_dates):
        rows = [
            own + other[1:2]
            for own, other in zip(rows, measure_rows({"In validation": validation}, result.family), strict=True)
        ]
    holds = ["The model holds: it is not clearly worse than in validation."] * (measures.verdict == "holds")
    table = [*grid(rows), *approximations(columns), *holds]
    heading = paragraph(f"How well the model predicts {measures.target}")
    return _joined(
        [
            heading,
            table,
            [*confusion_lines(measures, ""), *paragraph(" ".join(_cost(result, measures)))],
            _notes(measures.notes),
        ]
    )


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
    said += (
        [{"counts": "weights taken as counts", "relative": "relative weights"}[facts.weight_kind]]
        if facts.weight_kind
        else []
    )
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
    every = listable(result, zeros=all_terms)
    rows = every if all_terms or len(every) <= MOST_ROWS else strongest(result, every)
    table = coefficient_rows(result, rows, rows is every, digits)
    # The interval of the points is the first to give way, since `effects` has it too.
    shown = grid(table if width_of(table) <= WIDTH else [row[:-1] or row for row in table]) if rows else []
    if rows is not every:
        shown += paragraph(f"{shortened(result, rows, every)} --all shows every term.")
    return [*shown, *paragraph(legend(result, len(every)))]


def curve_rows(result: Result) -> list[list[str]]:
    """Return the column titles and a row for each s(). If they were found, the largest come first."""
    curves = result.facts.curves
    curves = tuple(sorted(curves, key=lambda each: -each.spread)) if result.facts.formula else curves
    rows = [
        [
            " for ".join(filter(None, (each.name, each.label))),
            f"{each.edf:.1f}",
            number(each.spread, 3) if each.edf >= NO_EDF else "0",
            *((statistic_text(each.test), p_value(each.test.p_value)) if each.test else ("", "")),
        ]
        for each in curves
    ]
    return [["Curve", "edf", "Size", "Test", "p-value"], *rows]


def curve_legend(result: Result) -> str:
    scale = result.family.link.scale.format(result.target.name)
    return f"edf: effective degrees of freedom, 1 for a straight line. Size: the term's standard deviation, in {scale}."


def _curves(result: Result) -> list[str]:
    lines = [*grid(curve_rows(result)), *paragraph(curve_legend(result))] if result.facts.curves else []
    if formula := result.facts.formula:  # It is not wrapped, since it is there to be copied.
        lines += [
            "The terms were found. These options give the same model:",
            f"--l2 each --formula {shlex.quote(printable(formula))}",
        ]
    return lines


def statistic_text(test: Test) -> str:
    name = "F" if test.statistic == "F" else "chi²"
    return f"{name}({', '.join(map(count, test.df))}) = {number(test.value) or 'infinite'}"


def joint_test_rows(result: Result, all_terms: bool) -> tuple[list[list[str]], str]:
    """Return the column titles and a row for each effect of several terms, and a remark if those are only some."""
    tested = shown = [(each, each.test) for each in result.facts.categories if each.test and each.test.df[0] > 1]
    if len(tested) > _MOST_TESTS and not all_terms:
        shown = sorted(tested, key=lambda pair: np.nan_to_num(pair[1].p_value))[:_SHOWN_TESTS]
    rows = [
        [" for ".join(filter(None, (each.name, each.label))), statistic_text(test), p_value(test.p_value)]
        for each, test in shown
    ]
    heading = "Whole category" if all(each.counts for each, _ in shown) else "Joint test of"
    more = f"These are the {len(shown)} clearest of {len(tested)}." * (len(shown) < len(tested))
    return [[heading, "Test", "p-value"], *rows], more


def _joint_tests(result: Result, all_terms: bool) -> list[str]:
    rows, more = joint_test_rows(result, all_terms)
    return [*grid(rows), *paragraph(more)] if rows[1:] else []


def _quality(result: Result) -> list[str]:
    if not (columns := measure_columns(result.facts)):
        return []
    return [
        *grid(measure_rows(columns, result.family)),
        *paragraph(" ".join([*remarks(result), *approximations(columns)])),
    ]


def _quality_in_brief(result: Result) -> list[str]:
    columns = measure_columns(result.facts)
    sentences = [
        " ".join(_likelihood(result, ("r2",))),
        " ".join([*measure_sentences(columns, result.family), *_cautions(result), *approximations(columns)]),
        *_failed_checks(result),
    ]
    return [line for sentence in sentences for line in paragraph(sentence)] if columns else []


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
    return [*lines, *paragraph(" ".join([said, *_cost(result, measures)]))]


def _cost(result: Result, measures: Measures) -> list[str]:
    costs = mistake_costs(result, measures)
    return [f"{capital(costs.sentence)}."] if costs else []


def _notes(notes: Iterable[Note]) -> list[str]:
    lines = [line for note in notes for line in paragraph(note.message, "- ")]
    return ["Notes", *lines] if lines else []
