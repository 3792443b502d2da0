"""The answer in plain words, and the few figures that carry it."""

from dataclasses import dataclass
from math import isfinite

import numpy as np

from surefit.measures.records import Measures
from surefit.notes import counted, listed, number
from surefit.page.explanation import predicted_change, share_text
from surefit.page.probes import changes
from surefit.page.study import Study
from surefit.report.cells import capital, count
from surefit.report.costs import mistake_costs

_WARNINGS = {"overfit", "underfit", "leakage", "not_converged", "separation", "underdetermined", "validation"}
_WARNINGS |= {"few_events", "few_clusters", "few_periods", "incidental_bias", "worse", "drift"}
_VERDICTS = {
    "not_converged": "The fit stopped before the optimum",
    "leakage": "Too good to trust: a column gives the answer away",
    "overfit": "It overfits",
    "underfit": "It underfits",
}
_EVALUATIONS: dict[str | None, tuple[str, bool]] = {
    "holds": ("It holds: not clearly worse than in validation", True),
    "worse": ("It has clearly got worse", False),
}


Figure = tuple[str, str, str]  # a label, a value and what to compare it with
Verdict = tuple[str, bool]  # the words, and whether they are good news


@dataclass(frozen=True)
class Answer:
    subject: str
    sentences: list[str]  # on how well it predicts
    verdict: Verdict | None
    figures: list[Figure]
    notes: list[tuple[str, str, bool]]  # each a kind, a message and whether it is a warning


def answer(study: Study) -> Answer:
    evaluation = study.evaluation
    quality, figures = (_of_classes if study.classes else _of_quantity)(study, study.headline)
    held_out = study.facts.validation or study.out_of_sample
    opening = "On rows that it was not fitted to," if held_out else "On its own training rows, which flatter it,"
    notes = [(note.kind, note) for note in study.result.notes]
    if evaluation:
        opening = f"{study.judged.capitalize()}, scored by the model as it stands,"
        earlier = [(f"{kind}, in training", note) for kind, note in notes]
        notes = [(note.kind, note) for note in evaluation.notes] + earlier
    shown = [(kind.replace("_", " "), note.message, note.kind in _WARNINGS) for kind, note in notes]
    sentences = [f"{opening} {quality}", _drivers(study)]
    return Answer(_subject(study), sentences, _verdict(study), figures, sorted(shown, key=lambda note: not note[2]))


def _verdict(study: Study) -> Verdict | None:
    """Return the page's one verdict, which is the gravest thing that is known."""
    if study.evaluation:
        return _EVALUATIONS.get(study.evaluation.verdict)
    kinds = {note.kind for note in study.result.notes}
    faults = [words for kind, words in _VERDICTS.items() if kind in kinds]
    if study.facts.test and study.facts.test.verdict == "worse":
        faults.append("It does clearly worse on the test file")
    faults += [
        f"Check the assumptions: {check.fault.lower()}" for check in study.facts.checks if check.status == "fails"
    ]
    if faults:
        return faults[0], False
    return ("No sign of over- or underfitting", True) if study.facts.verdict == "sound" else None


def auc_text(area: float) -> str:
    return "–" if not isfinite(area) else f"{area:.4f}" if area > 0.999 else f"{area:.3f}"


def _subject(study: Study) -> str:
    target, inputs = study.result.target, study.result.encoding.inputs
    what = target.type.name
    if target.positive is not None:
        what = f"the chance that {what} is {target.positive}"
    elif study.family.thresholds:
        what += f", which rises from {target.classes[0]} to {target.classes[-1]}"
    elif target.classes:
        what = f"whether {what} is {listed(target.classes, 6, conjunction='or')}"
    elif target.trials:
        what = f"{what} as a share of {target.trials}"
    source = (listed(inputs) or "no features") if len(inputs) <= 3 else counted(len(inputs), "column")
    does, facts = f"relates {source} to {what}" if study.explains else f"predicts {what} from {source}", study.facts
    copies = f" that stand for {count(facts.observations)}" if facts.observations else ""
    return f"This model {does}, and was fitted to {counted(facts.rows.used, 'row')}{copies}."


def _of_quantity(study: Study, measures: Measures) -> tuple[str, list[Figure]]:
    baseline, skill = measures.baseline, study.family.skill[0]
    explained, what = measures[skill], "variation" if skill == "r2" else "deviance"
    error, guess = number(measures.mae, 3), number(baseline.mae, 3)
    target = study.result.target
    unit = f" in {target.name}" if target.transform else ""

    def about(size: float) -> str:
        return f" (about {np.expm1(size):.0%})" if target.is_logged and size < 1 else ""

    constant = "with no features" if study.result.offsets else "for always guessing the mean"
    words = f"it is off by {error}{unit}{about(measures.mae)} on average, against {guess} {constant}."
    if isfinite(explained):
        words += f" It explains {share_text(explained) if explained > 0 else 'none'} of the {what}."
    share = "below −100%" if explained <= -1 else share_text(explained)
    label, beside = f"{what.capitalize()} explained" + " (R²)" * (skill == "r2"), "100% would be perfect"
    if study.facts.absorbed:
        words += f" That includes what the effects of {listed(each.name for each in study.facts.absorbed)} explain."
        beside = "including the absorbed effects"
        if study.refits and study.facts.training and isfinite(within := study.facts.training.within_r2):
            label, beside = "Explained by the terms in training (within R²)", f"{share} {beside}"
            share = share_text(within)
    return words, [
        (label, share, beside),
        (f"Average error (MAE){unit}{about(measures.mae)}", error, f"{guess} with no features"),
        (f"Root mean square error{unit}", number(measures.rmse, 3), f"{number(baseline.rmse, 3)} with no features"),
    ]


def _of_classes(study: Study, measures: Measures) -> tuple[str, list[Figure]]:
    result, baseline, positive = study.result, measures.baseline, study.result.target.positive
    sizes = {label: sum(row.values()) for label, row in (measures.confusion or {}).items()}
    commonest = max(sizes, key=sizes.__getitem__)
    right, guess = share_text(measures.accuracy), share_text(sizes[commonest] / sum(sizes.values()))
    words = f"it is right {right} of the time, against {guess} for always answering {commonest}."
    figures = [
        ("Accuracy", right, f"{guess} for always {commonest}"),
        ("Ranking (AUC)", auc_text(measures.auc), "0.5 is chance, 1 is perfect"),
        ("Log loss", number(measures.log_loss, 3), f"{number(baseline.log_loss, 3)} with no features"),
    ]
    if costs := mistake_costs(result, measures):
        words = f"{costs.sentence}. {capital(words)}"
        constant = f"{number(costs.of_constant, 3)} for always {costs.constant}"
        figures = [("Cost a row", number(costs.of_model, 3), constant), *figures[:2]]
    if result.threshold is not None:
        words += f" It answers {positive} from a probability of {result.threshold:.4g}, its threshold."
    if positive is not None and isfinite(measures.recall):
        words += f" It finds {share_text(measures.recall)} of the rows that are {positive}"
        words += f", and {share_text(measures.precision)} of those it picks are" * isfinite(measures.precision) + "."
    return words, figures


def _drivers(study: Study) -> str:
    importance, alone = study.importance, len(study.result.encoding.inputs) == 1
    names = [name for name, rise in importance.rises.items() if rise.low > 0 or alone][:3]
    if not names:
        first = next((name for name, rise in importance.rises.items() if rise.estimate > 0), None)
        return f"For predicting, {first} seems to matter most, but these rows leave that uncertain." if first else ""
    opening = "What matters most is" if importance.refitted else "It leans most on"
    ranking = f"{opening} {names[0]}{f', then {listed(names[1:])}' * bool(names[1:])}. " * (not alone)
    return (ranking + predicted_change(study, changes(study.result, names[0]).values())).strip()
