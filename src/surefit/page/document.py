"""A model's page: what goes into each of its sections."""

from surefit.diagnose.refits import MOST_COEFFICIENTS
from surefit.measures.records import NAMES
from surefit.model.as_json import plain
from surefit.page import controls, figures, listings, markup
from surefit.page.answer import answer, solving
from surefit.page.charts.curves import by_size
from surefit.page.charts.effects import interacting_pairs
from surefit.page.explanation import explanation
from surefit.page.findings import findings
from surefit.page.study import Study
from surefit.progress import step
from surefit.report.terminal import NO_EDF

_SCRIPTS = ("scorer.js", "controls.js", "threshold.js", "what-if.js", "playground.js")
_MOST_EFFECTS, _MOST_INTERACTIONS, _MOST_CURVES = 6, 4, 36  # that a reader will look through


def _scales(study: Study) -> list[str]:
    """Return what the linear predictor is called: once, or for each class that has its own."""
    family, target = study.family, study.result.target
    if family.by_class:
        return [f"the {'score' if family.relative else family.link.scale} of {label}" for label in study.classes]
    scale = family.link.scale.format(target.name)
    return [f"the {scale} of {target.positive or 'a higher class'}" if study.classes else scale]


@step("drawing the report")
def page(study: Study, commands: list[str]) -> bytes:
    def charts(*kinds: str) -> list[figures.Picture]:
        return list(filter(None, (figures.chart(study, kind) for kind in kinds)))

    facts, result = study.facts, study.result
    if not result.target.classes:
        fitting, residuals = (
            charts("fit", "predicted"),
            charts("residuals", "qq", "distribution", "serial", "influence"),
        )
    else:
        fitting = [*(charts("boundary") or charts("fit")), *charts("roc", "precision_recall", "confusion")]
        residuals = charts("calibration", "cuts")
    found = findings(study) if study.explains else []
    lead = [] if facts.formula else charts("forest")
    if found and all(each.curved for each in found):  # The coefficients of a curve mean nothing one by one.
        lead = list(filter(None, [figures.chart(study, "fit", found[0].change.column)]))
        fitting = [each for each in fitting if each.kind != "fit"]
    curves_first = sorted(found, key=lambda each: bool(each.contrasts))
    # An s() that has shrunk to nothing is only a row of its table.
    flat = {each.name for each in facts.curves} - {each.name for each in facts.curves if each.edf >= NO_EDF}
    smooths = [(name, effect) for name, effect in by_size(result).items() if name not in flat][:_MOST_CURVES]
    own_curves = {effect.columns[0] for _, effect in smooths if len(effect.columns) == 1}
    ranked = dict.fromkeys([each.change.column for each in curves_first] or study.ranked)
    drawn = [name for name in ranked if name not in own_curves][:_MOST_EFFECTS]
    effects = (figures.chart(study, "effect", name, small=True) for name in drawn)
    pairs = interacting_pairs(study)[: _MOST_INTERACTIONS if facts.degree == 1 else 1]
    playground = controls.playground(study)
    moving = {
        "target": {
            "column": result.target.type.name,
            "scales": _scales(study),
            "classes": result.target.numbered,
        },
        "threshold": controls.threshold(study),
        "whatIf": controls.what_if(study),
        "playground": playground and playground[0],
    }
    stored = study.refits and (facts.validation or (facts.training and not study.out_of_sample))
    title = "These rows" if study.refits is None else "Out of sample" if study.out_of_sample else "Training"
    return markup.document(
        "page.html",
        _SCRIPTS,
        title=f"{'Explaining' if study.explains else 'Predicting'} {result.target.type.name}",
        study=study,
        facts=facts,
        answer=answer(study),
        explanation=explanation(study, found) if found else None,
        assumptions=facts.checks if study.explains else (),
        solving=solving(facts),
        importance=charts("importance") if len(study.strengths) > 1 else [],
        coefficients=listings.coefficients(result),
        tests=listings.tests(result),
        forest=lead,
        curve_table=listings.curves(result),
        curves=[figures.chart(study, "curve", name, small=True) for name, e in smooths if len(e.factors) == 1],
        pairs=[figures.chart(study, "curve", name) for name, e in smooths if len(e.factors) > 1],
        interactions=[
            *filter(None, (figures.chart(study, "interaction", *pair) for pair in pairs)),
            *charts("absorbed"),
        ],
        effects=list(filter(None, effects)),
        quality=listings.quality(result, {} if stored else {title: study.measures}),
        fitting=fitting,
        residuals=residuals,
        tuning=charts("learning_curve", "penalty", "path"),
        most_refitted=MOST_COEFFICIENTS,
        criterion=NAMES[study.family.criterion],
        playground=playground and playground[1],
        optimisation=charts("cost", "learning_rates", "contours"),
        columns=listings.columns(result),
        commands=commands,
        moving=plain(moving),
    )
