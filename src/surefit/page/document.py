"""The whole page: its sections in order, with the style and scripts inside it."""

import base64
import hashlib
from importlib.metadata import distributions
from importlib.resources import files

from markupsafe import Markup

from surefit.fitting.refits import MOST_COEFFICIENTS
from surefit.measures.records import NAMES
from surefit.model.as_json import plain
from surefit.page import controls, figures, listings, markup
from surefit.page.answer import answer, solving
from surefit.page.study import Study
from surefit.progress import step

_SCRIPTS = ("scorer.js", "page.js", "threshold.js", "what-if.js", "playground.js")
_MOST_EFFECTS = 6


def _static(name: str) -> str:
    return (files("surefit.page") / "static" / name).read_text(encoding="utf-8")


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
        checks = charts("fit", "predicted", "residuals", "qq", "influence")
    else:
        checks = [
            *(charts("boundary") or charts("fit")),
            *charts("roc", "precision_recall", "calibration", "confusion"),
        ]
    effects = (figures.chart(study, "effect", name) for name in list(study.strengths)[:_MOST_EFFECTS])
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
    script = "\n".join(map(_static, _SCRIPTS))
    html = markup.render(
        "page.html",
        study=study,
        facts=facts,
        answer=answer(study),
        solving=solving(facts),
        importance=charts("importance") if len(study.strengths) > 1 else [],
        coefficients=listings.coefficients(result),
        forest=charts("forest"),
        effects=list(filter(None, effects)),
        quality=listings.quality(result, {} if stored else {title: study.measures}),
        checks=checks,
        tuning=charts("learning_curve", "penalty", "path"),
        most_refitted=MOST_COEFFICIENTS,
        criterion=NAMES[study.family.criterion],
        playground=playground and playground[1],
        optimisation=charts("cost", "learning_rates", "contours"),
        columns=listings.columns(result),
        commands=commands,
        moving=plain(moving),
        version=next((each.version for each in distributions(name="surefit")), ""),
        style=Markup(_static("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return html.encode(errors="backslashreplace")
