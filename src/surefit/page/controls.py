"""The figures behind the things that a reader can move. The scripts in static/ use them."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from surefit.errors import SurefitError
from surefit.fitting.estimation.fit import fit
from surefit.fitting.setup.task import Task
from surefit.model.predictor import Predictor
from surefit.page import figures, probes, refits
from surefit.page.charts import style, surface
from surefit.page.study import Study, of_sample, weights_of
from surefit.tables import printable
from surefit.terms.effects import Effect, Variable
from surefit.terms.encoding import Encoding
from surefit.terms.features import TableFeatures
from surefit.terms.inputs import Category, Input, Number, level_values

Json = dict[str, Any]
MOST_SCORED, MOST_FIELDS = 20_000, 1000  # coefficients and columns of the what-if form
_PENALTIES = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
_MOST_SLID_DEGREE = 12


def threshold(study: Study) -> Json | None:
    """The weight of each class at or above each threshold of the slider."""
    predictor = study.result.predictor
    if predictor.kind != "binary":
        return None
    scored = study.scored
    steps = np.unique([*np.arange(10) / 1000, *np.arange(101) / 100, predictor.threshold])
    reached = np.searchsorted(steps, predictor.probabilities(scored.scores)[1], side="right") - 1
    alarms, hits = (
        np.bincount(reached, weights_of(scored) * (scored.target == at), len(steps))[::-1].cumsum()[::-1]
        for at in (0, 1)
    )
    costs = (study.facts["threshold_rule"] or "").partition(":")[2] or "1,1"
    return {
        "steps": steps,
        "start": int(np.searchsorted(steps, predictor.threshold)),
        "hits": hits,
        "alarms": alarms,
        "costs": list(map(float, costs.split(","))),
    }


def _scorer(encoding: Encoding, predictor: Predictor) -> Json:
    """The model file's recipe, with the coefficients of an unseen level added after those of each category."""
    columns, effects = {name: at for at, name in enumerate(encoding.inputs)}, []
    for slots in encoding.layout.by_term:
        numbers = [
            [columns[v.column], power, encoding.centres.get(v, 0), v.functions, v.role == "missing"]
            for v, power in slots.effect.numbers
        ]
        categories = [
            [columns[v.column], len(levels) + 1, _values_of_levels(encoding.category(v))]
            for v, levels in zip(slots.effect.categories, slots.levels, strict=True)
        ]
        effects.append([numbers, categories])
    return {
        "kind": predictor.kind,
        "threshold": predictor.threshold,
        "means": [found.mean if isinstance(found, Number) else None for found in encoding.inputs.values()],
        "effects": effects,
        "shift": predictor.shift,
        "coefficients": encoding.widen(predictor.coefficients),
    }


def _values_of_levels(category: Category) -> list[float | None] | None:
    """For a number that is a category too, the value of each level. The form gives any other category's place."""
    if category.type.kind == "category":
        return None
    values = dict(zip(category.type.levels, level_values(category.type).tolist(), strict=True))
    return [values.get(level) for level in category.levels]


def _field(study: Study, name: str, found: Input) -> Json:
    field: Json = {"name": printable(name), "kind": found.type.kind, "strength": study.strengths.get(name, 0.0)}
    if isinstance(found, Category):
        # The pooled level is also that of any other.
        levels = [*map(printable, found.levels), *["(another level)"] * (not found.type.pool)]
        return field | {"levels": levels, "value": int(np.argmax(found.counts))}
    width = (found.high or 0) - (found.low or 0) or abs(found.mean) or 1
    digits = 2 - int(np.floor(np.log10(width)))
    whole = found.type.kind == "date" or not (study.sample.columns[name].values % 1 > 0).any()
    value = round(probes.typical(found), min(digits, 0) if whole else digits)
    inside = found.low is None or found.high is None or found.low <= value <= found.high
    return field | {"value": value if inside else found.mean, "low": found.low, "high": found.high}


def what_if(study: Study) -> Json | None:
    result, encoding = study.result, study.result.encoding
    if not 0 < len(encoding.inputs) <= MOST_FIELDS or study.size > MOST_SCORED:
        return None
    rows, coefficients = probes.familiar(result, study.sample), result.predictor.coefficients
    ordered = encoding.layout.by_term
    averages = np.array(
        [np.average(encoding.share(each, rows, coefficients), 1, rows.outcome.weights) for each in ordered]
    )
    shift = result.predictor.shift
    averages[: len(shift)] -= (coefficients[:, 1 : 1 + len(shift)] * shift).T
    return {
        "model": _scorer(encoding, result.predictor),
        "fields": [_field(study, name, found) for name, found in encoding.inputs.items()],
        "terms": [printable(slots.effect.name()) for slots in ordered],
        "averages": averages,
        "centred": bool(encoding.centres),
    }


def playground(study: Study) -> tuple[Json, figures.Picture] | None:
    """A fit for each degree and penalty, and a picture of the rows for the script to draw them under."""
    inputs, result = study.result.encoding.inputs, study.result
    numeric = all(isinstance(found, Number) and not found.flag for found in inputs.values())
    if (
        study.task is None
        or len(inputs) not in (1, 2)
        or not numeric
        or len(result.target.classes) > len(style.COLOURS)
    ):
        return None
    names, own_degree, own_l2 = list(inputs), study.facts["degree"], study.facts["l2"]
    features = TableFeatures(
        study.data, study.types, [Effect.of(Variable(name)) for name in names], result.encoding.layout.intercept
    )
    task = replace(study.settled, features=features).sampled(1500 if len(result.target.classes) < 3 else 600)
    highest = 8 if len(names) == 1 else 6 if len(result.target.classes) < 5 else 3
    degrees = list(range(1, min(max(highest, own_degree), _MOST_SLID_DEGREE) + 1))
    # With no penalty at all, a high degree separates the classes.
    weakest, own_l2 = 0.0 if result.linear else 1e-5, own_l2 if isinstance(own_l2, float) else 0.0
    penalties = sorted({weakest, *_PENALTIES, own_l2 or weakest})
    fits = [[_slid(task, degree, l2) for l2 in penalties] for degree in degrees]

    def draw(ax: Axes) -> str:
        if len(names) == 1:
            surface.rows_along(ax, study, names[0])
        else:
            surface.rows_on_plane(ax, study, names)
        style.finish(ax)
        shading = " Shading runs from low (dark blue) to high (yellow)." * (result.linear and len(names) == 2)
        return (
            f"Polynomials in the plain columns, each fitted beforehand.{shading}{of_sample(task.rows, study.data.rows)}"
        )

    picture, truth = figures.picture("playground", "From underfit to overfit", draw), study.sample.outcome.target
    start = [min(own_degree, degrees[-1]) - 1, penalties.index(own_l2 or weakest)]
    scales = {"limits": picture.limits, "range": [float(truth.min()), float(truth.max())], "colours": style.COLOURS}
    return {
        "degrees": degrees,
        "penalties": penalties,
        "fits": fits,
        "start": start,
        "threshold": result.predictor.threshold,
        **scales,
    }, picture


def _slid(task: Task, degree: int, l2: float) -> Json | None:
    try:
        found = fit(refits.changed(task, degree=degree, l2=l2, l1=0.0), final=False)
        return {"model": _scorer(found.encoding, found.predictor), "losses": refits.losses_of(found)}
    except SurefitError:
        return None
