"""The answer in plain words, and the few figures that carry it."""

from dataclasses import dataclass
from math import isfinite

import numpy as np

from surefit.measures.records import Measures
from surefit.model.records import Facts
from surefit.notes import counted, listed, number
from surefit.page import probes
from surefit.page.study import Study
from surefit.report.cells import day
from surefit.terms.inputs import Category

_WARNINGS = {"overfit", "underfit", "leakage", "not_converged", "separation", "underdetermined", "validation"}
_WARNINGS |= {"few_events", "few_clusters", "few_periods"}
_SOLVERS = {
    "gd": "Gradient descent",
    "newton": "Newton's method",
    "cg": "Conjugate gradient",
    "bfgs": "BFGS",
    "lbfgs": "L-BFGS",
}
_VERDICTS = {
    "not_converged": "The fit stopped before the optimum",
    "leakage": "Too good to trust: a column gives the answer away",
    "overfit": "It overfits",
    "underfit": "It underfits",
}


@dataclass(frozen=True)
class Answer:
    title: str
    sentences: list[str]
    verdict: tuple[str, bool] | None  # the words, and whether they are good news
    figures: list[tuple[str, str, str]]  # each a label, a value and what to compare it with
    notes: list[tuple[str, str, bool]]  # each a kind, a message and whether it is a warning


def answer(study: Study) -> Answer:
    facts, name = study.facts, study.result.target.type.name
    measures = facts.validation if study.refits and facts.validation else study.measures
    quality, figures = (_of_classes if study.classes else _of_quantity)(study, measures)
    if study.refits is None:
        opening = f"{study.judged.capitalize()}, scored by the model as it stands,"
    else:
        opening = (
            "On rows that it was not fitted to,"
            if study.out_of_sample
            else "On its own training rows, which flatter it,"
        )
    sentences = [_subject(study), f"{opening} {quality}", *_drivers(study)]
    kinds = {note.kind for note in study.result.notes}
    verdict = next(((words, False) for kind, words in _VERDICTS.items() if kind in kinds), None)
    if verdict is None and facts.verdict == "sound":
        verdict = "No sign of over- or underfitting", True
    notes = [(note.kind.replace("_", " "), note.message, note.kind in _WARNINGS) for note in study.result.notes]
    if study.refits is None:
        verdict, notes = None, [(f"{kind}, in training", message, warning) for kind, message, warning in notes]
        notes = [*((note.kind.replace("_", " "), note.message, False) for note in study.notes), *notes]
    return Answer(f"Predicting {name}", sentences, verdict, figures, sorted(notes, key=lambda note: not note[2]))


def solving(facts: Facts) -> str:
    solver = facts.solver
    settings = [f"degree {facts.degree}"] * (facts.degree != 1)
    for name, amount in (("l1", facts.l1), ("l2", facts.l2)):
        if amount:
            settings.append(f"{name} on {listed(amount, 4)}" if isinstance(amount, dict) else f"{name} = {amount:.4g}")
    end = f"The cost J is {number(solver.cost, 6)}" + (f", with {listed(settings)}." if settings else ".")
    if solver.name == "normal":
        return f"The normal equation gives the optimum at once, so there are no iterations to show. {end}"
    rate = f", at a learning rate of {solver.learning_rate:g}," if solver.learning_rate else ""
    outcome = "reached the optimum in" if solver.converged else "stopped short of the optimum after"
    name = _SOLVERS.get(solver.name, f"The {solver.name} solver")
    return f"{name}{rate} {outcome} {counted(solver.iterations, 'iteration')}. {end}"


def auc_text(area: float) -> str:
    return "–" if not isfinite(area) else f"{area:.4f}" if area > 0.999 else f"{area:.3f}"


def _subject(study: Study) -> str:
    target, inputs = study.result.target, study.result.encoding.inputs
    what = target.type.name
    if target.positive is not None:
        what = f"the chance that {what} is {target.positive}"
    elif target.classes:
        what = f"whether {what} is {' or '.join(listed(target.classes, 6).rsplit(' and ', 1))}"
    elif target.trials:
        what = f"{what} as a share of {target.trials}"
    source = (listed(inputs) or "no features") if len(inputs) <= 3 else counted(len(inputs), "column")
    return f"This model predicts {what} from {source}, and was fitted to {counted(study.facts.rows.used, 'row')}."


def _percent(share: float) -> str:
    if not isfinite(share):
        return "–"
    return "under 0.1%" if 0 < share < 0.0005 else "over 99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def _of_quantity(study: Study, measures: Measures) -> tuple[str, list[tuple[str, str, str]]]:
    baseline, skill = measures.baseline, study.family.skill[0]
    explained, what = measures[skill], "variation" if skill == "r2" else "deviance"
    error, guess = number(measures.mae, 3), number(baseline.mae, 3)
    unit = f" in {study.result.target.name}" if study.result.target.transform else ""
    if study.result.target.name == f"log({study.result.target.type.name})" and measures.mae < 1:
        unit += f" (about {np.expm1(measures.mae):.0%})"
    words = f"it is off by {error}{unit} on average, against {guess} for always guessing the mean."
    if isfinite(explained):
        words += f" It explains {_percent(explained) if explained > 0 else 'none'} of the {what}."
    share = "below −100%" if explained <= -1 else _percent(explained)
    return words, [
        (f"{what.capitalize()} explained" + " (R²)" * (skill == "r2"), share, "100% would be perfect"),
        ("Average error (MAE)", error, f"{guess} with no features"),
        ("Root mean square error", number(measures.rmse, 3), f"{number(baseline.rmse, 3)} with no features"),
    ]


def _of_classes(study: Study, measures: Measures) -> tuple[str, list[tuple[str, str, str]]]:
    baseline, positive = measures.baseline, study.result.target.positive
    right, guess = _percent(measures.accuracy), _percent(baseline.accuracy)
    words = f"it is right {right} of the time, against {guess} for always giving the same answer."
    if positive is not None and isfinite(measures.recall):
        words += f" It finds {_percent(measures.recall)} of the rows that are {positive}"
        words += (
            "." if not isfinite(measures.precision) else f", and {_percent(measures.precision)} of those it picks are."
        )
    return words, [
        ("Accuracy", right, f"{guess} with no features"),
        ("Ranking (AUC)", auc_text(measures.auc), "0.5 is chance, 1 is perfect"),
        ("Log loss", number(measures.log_loss, 3), f"{number(baseline.log_loss, 3)} with no features"),
    ]


def _drivers(study: Study) -> list[str]:
    names = list(study.strengths)[:3]
    if not names:
        return []
    ranking = f"What matters most is {names[0]}, then {listed(names[1:])}. " if len(names) > 1 else ""
    return [(ranking + _contrast(study, names[0])).strip()]


def _value_text(value: float, dated: bool) -> str:
    if dated:
        return day(value)
    return f"{value:,.6g}" if value % 1 == 0 else number(value, 3).replace("-", "−")


def _contrast(study: Study, name: str) -> str:
    """What the strongest column does, between two ordinary values of it."""
    result, found = study.result, study.result.encoding.inputs[name]
    if isinstance(found, Category):
        labels = list(found.commonest(10))
        values = np.array([probes.code_of(found, label) for label in labels])
    else:
        values = np.quantile(found.filled(study.sample.columns[name].values), [0.1, 0.5, 0.9], method="nearest")
        values = np.array([0.0, 1.0]) if found.flag else values
        labels = [_value_text(value, found.type.kind == "date") for value in values]
    answers = probes.curve(result, name, values)[0]
    at = 1 if len(answers) == 2 else int(np.ptp(answers, axis=1).argmax())
    ends = [int(answers[at].argmin()), int(answers[at].argmax())]
    first, last = ends if isinstance(found, Category) else sorted(ends)
    before, after = (
        _percent(each) if study.family.of_probability else number(each, 4) for each in answers[at, [first, last]]
    )
    if before == after or not np.isfinite(answers).all():
        return ""
    what = f"the chance of {study.classes[at]}" if study.classes else "the prediction"
    start = "For an otherwise typical row, as" if len(result.encoding.inputs) > 1 else "As"
    return f"{start} {name} goes from {labels[first]} to {labels[last]}, {what} goes from {before} to {after}."
