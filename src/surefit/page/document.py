"""A model's page: what goes into each of its sections."""

from collections.abc import Iterable
from itertools import islice

from surefit.diagnose.refits import MOST_COEFFICIENTS
from surefit.measures.records import NAMES
from surefit.model.as_json import plain
from surefit.page import controls, figures, listings, markup, probes
from surefit.page.answer import answer
from surefit.page.charts.curves import by_size
from surefit.page.charts.effects import interacting_pairs
from surefit.page.explanation import explanation, modifier
from surefit.page.findings import by_evidence, findings
from surefit.page.study import Study
from surefit.progress import step
from surefit.report.cells import Table
from surefit.report.coefficients import coefficient_table
from surefit.report.effects import NO_EDF, curve_table
from surefit.report.terminal import settings
from surefit.terms.effects import Effect

_SCRIPTS = ("scorer.js", "controls.js", "threshold.js", "what-if.js", "playground.js")
_MOST_EFFECTS, _MOST_INTERACTIONS, _MOST_CURVES = 6, 4, 36  # that a reader will look through


def _scales(study: Study) -> list[str]:
    """Return what the linear predictor is called: once, or for each class that has its own."""
    family, target = study.family, study.result.target
    if family.by_class:
        return [f"the {'score' if family.relative else family.link.scale} of {label}" for label in study.classes]
    scale = family.link.scale.format(target.name)
    return [f"the {scale} of {target.positive or 'a higher class'}" if study.classes else scale]


def _lead(study: Study) -> tuple[str, ...]:
    """Return the kind and the columns of the chart that goes beside the findings. It must show the first of them."""
    first = next(iter(findings(study.result, 1)), None)
    if first and (other := modifier(study.result, first.change.column)):
        return "interaction", first.change.column, other
    if not first or any(each.on_link for each in first.contrasts):
        return ("forest",)
    return ("fit", first.change.column) if first.curved and not study.classes else ("effect", first.name)


def _curves(study: Study) -> dict[str, Effect]:
    """Return each s() that has a chart. One that has shrunk to nothing is only a row of its table."""
    kept = {each.name for each in study.facts.curves if each.edf >= NO_EDF}
    return dict([(name, effect) for name, effect in by_size(study.result).items() if name in kept][:_MOST_CURVES])


def _features(study: Study, curves: Iterable[Effect]) -> list[str]:
    """Return the main columns, and parts of dates, that have no curve of their own."""
    drawn = {effect.factors[0][0].name for effect in curves if len(effect.factors) == 1 or effect.has_line}
    columns = by_evidence(study.result) if study.explains else study.ranked
    names = (name for column in columns for name in probes.changes(study.result, column) if name not in drawn)
    return list(islice(names, _MOST_EFFECTS))


def _quality(study: Study) -> Table | None:
    if study.evaluation:
        return listings.quality(study.result, {"These rows": study.evaluation}, with_remarks=False)
    stored = study.headline is study.facts.validation or study.headline is study.facts.training
    title = "Out of sample" if study.out_of_sample else "Training"
    return listings.quality(study.result, {} if stored else {title: study.headline})


@step("drawing the report")
def page(study: Study, commands: list[str]) -> bytes:
    drawn = set[tuple[str, ...]]()

    def chart(kind: str, *columns: str, small: bool = False) -> list[figures.Picture]:
        """Return it, unless it does not apply or is on the page already. A page has only one fitted curve."""
        if (key := (kind, *sorted(columns) * (kind != "fit"))) in drawn:
            return []
        drawn.add(key)
        return list(filter(None, [figures.chart(study, kind, *columns, small=small)]))

    def charts(*kinds: str) -> list[figures.Picture]:
        return [picture for kind in kinds for picture in chart(kind)]

    facts, result, curves = study.facts, study.result, _curves(study)
    lead = chart(*_lead(study)) or chart("forest") if study.explains else []
    if not result.target.classes:
        fitting = charts("fit", "predicted")
        residuals = charts("residuals", "qq", "distribution", "serial", "influence")
    else:
        fitting = [*(chart("boundary") or chart("fit")), *charts("roc", "precision_recall", "confusion")]
        residuals = charts("calibration", "cuts")
    pairs = interacting_pairs(study)[: _MOST_INTERACTIONS if facts.degree == 1 else 1]
    playground = controls.playground(study)
    moving = {
        "target": {"column": result.target.type.name, "scales": _scales(study), "classes": study.classes},
        "threshold": controls.threshold(study),
        "whatIf": controls.what_if(study),
        "playground": playground and playground[0],
    }
    return markup.document(
        "page.html",
        _SCRIPTS,
        title=f"{'Explaining' if study.explains else 'Predicting'} {result.target.type.name}",
        study=study,
        facts=facts,
        answer=answer(study),
        explanation=explanation(study) if study.explains else None,
        assumptions=facts.checks if study.explains else (),
        settings=settings(result),
        importance=charts("importance") if len(study.ranked) > 1 else [],
        coefficients=coefficient_table(result),
        all_coefficients=listings.all_coefficients(result),
        tests=listings.tests(result),
        lead=lead,
        curve_table=curve_table(result),
        curves=[p for name, each in curves.items() if len(each.factors) == 1 for p in chart("curve", name, small=True)],
        pairs=[picture for name, each in curves.items() if len(each.factors) > 1 for picture in chart("curve", name)],
        beside_table=[
            *([] if facts.formula else chart("forest")),
            *(picture for pair in pairs for picture in chart("interaction", *pair)),
            *chart("absorbed"),
        ],
        effects=[each for name in _features(study, curves.values()) for each in chart("effect", name, small=True)],
        quality=_quality(study),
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
