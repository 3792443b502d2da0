"""The whole page: its sections in order, with the style and scripts inside it."""

import base64
import hashlib
from importlib.metadata import distributions
from importlib.resources import files

from markupsafe import Markup

from surefit.model.result import plain
from surefit.page import controls, figures, listings, markup, refits
from surefit.page.answer import answer, solving
from surefit.page.study import Study
from surefit.progress import step

_SCRIPTS = ("scorer.js", "page.js", "threshold.js", "what-if.js", "playground.js")
_MOST_EFFECTS = 6


def _static(name: str) -> str:
    return (files("surefit.page") / "static" / name).read_text(encoding="utf-8")


@step("drawing the report")
def page(study: Study, commands: list[str]) -> bytes:
    def charts(*kinds: str) -> list[figures.Picture]:
        return list(filter(None, (figures.chart(study, kind) for kind in kinds)))

    facts, result = study.facts, study.result
    if result.linear:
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
            "name": facts["target"],
            "column": result.target.type.name,
            "functions": result.target.functions,
            "classes": result.target.numbered,
        },
        "threshold": controls.threshold(study),
        "whatIf": controls.what_if(study),
        "playground": playground and playground[0],
    }
    stored = study.task and (facts["validation"] or (facts["training"] and not study.out_of_sample))
    title = "These rows" if study.task is None else "Out of sample" if study.out_of_sample else "Training"
    script = "\n".join(map(_static, _SCRIPTS))
    html = markup.render(
        "page.html",
        study=study,
        facts=facts,
        answer=answer(study),
        solving=solving(facts),
        importance=charts("importance") if len(study.strengths) > 1 else [],
        coefficients=listings.coefficients(facts),
        forest=charts("forest"),
        effects=list(filter(None, effects)),
        quality=listings.quality(facts, {} if stored else {title: study.measures}),
        checks=checks,
        tuning=charts("learning_curve", "penalty", "path"),
        most_refitted=refits.MOST_COEFFICIENTS,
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
