"""The figures behind the things that a reader can move. The scripts in static/ use them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from surefit.export.script import to_script
from surefit.page import figures, probes
from surefit.page.charts import style, surface
from surefit.page.study import Study, of_sample
from surefit.tables import printable
from surefit.terms.effects import Effect, Variable
from surefit.terms.features import TableFeatures
from surefit.terms.inputs import Category, Input, Number

Json = dict[str, Any]
MOST_SCORED, MOST_FIELDS = 20_000, 1000  # coefficients and columns of the what-if form
_PENALTIES = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
_MOST_SLID_DEGREE = 12


def threshold(study: Study) -> Json | None:
    """The weight of each class at or above each threshold of the slider."""
    predictor = study.result.predictor
    if study.result.threshold is None:
        return None
    scored = study.scored
    steps = np.unique([*np.arange(10) / 1000, *np.arange(101) / 100, predictor.threshold])
    reached = np.searchsorted(steps, study.family.mean(scored.eta)[1], side="right") - 1
    alarms, hits = (
        np.bincount(reached, scored.response.prior_weights * (scored.response.target == at), len(steps))[::-1].cumsum()[
            ::-1
        ]
        for at in (0, 1)
    )
    costs = (study.facts.threshold_rule or "").partition(":")[2] or "1,1"
    return {
        "steps": steps,
        "start": int(np.searchsorted(steps, predictor.threshold)),
        "hits": hits,
        "alarms": alarms,
        "costs": list(map(float, costs.split(","))),
    }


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
    if not 0 < len(result.columns) <= MOST_FIELDS or study.size > MOST_SCORED:
        return None
    rows, coefficients = probes.familiar(result, study.sample), result.predictor.coefficients
    ordered = encoding.layout.by_term
    shares = [encoding.share(each, rows, coefficients) for each in ordered]
    offsets = [np.full((len(coefficients), rows.rows), each.of(np.array(each.typical))) for each in result.offsets]
    averages = np.array([np.average(each, 1, rows.response.weights) for each in (*shares, *offsets)])
    shift = result.predictor.shift
    averages[: len(shift)] -= (coefficients[:, 1 : 1 + len(shift)] * shift).T
    fields = [_field(study, name, known) for name, known in encoding.inputs.items()]
    fields += [
        {"name": printable(each.type.name), "kind": "number", "strength": 0.0, "value": float(f"{each.typical:.3g}")}
        for each in result.offsets
        if each.type.name not in encoding.inputs
    ]
    names = [*(slots.effect.name() for slots in ordered), *(each.type.name for each in result.offsets)]
    return {
        "model": to_script(result.target, encoding, result.predictor, result.offsets, with_shares=True),
        "fields": fields,
        "terms": list(map(printable, names)),
        "averages": averages,
        "intercepts": coefficients[:, 0],
        "centred": bool(encoding.centres),
    }


def playground(study: Study) -> tuple[Json, figures.Picture] | None:
    """A fit for each degree and penalty, and a picture of the rows for the script to draw them under."""
    inputs, result = study.result.encoding.inputs, study.result
    numeric = all(isinstance(found, Number) and not found.flag for found in inputs.values())
    if (
        study.refits is None
        or result.encoding.absorbed
        or len(inputs) not in (1, 2)
        or not numeric
        or len(result.target.classes) > len(style.COLOURS)
    ):
        return None
    names, own_degree, own_l2 = list(inputs), study.facts.degree, study.facts.l2
    features = TableFeatures(
        study.data, study.types, [Effect.of(Variable(name)) for name in names], result.encoding.layout.intercept
    )
    highest = 8 if len(names) == 1 else 6 if len(result.target.classes) < 5 else 3
    degrees = list(range(1, min(max(highest, own_degree), _MOST_SLID_DEGREE) + 1))
    # With no penalty at all, a high degree separates the classes.
    weakest, own_l2 = 1e-5 if len(study.family.escapes) else 0.0, own_l2 if isinstance(own_l2, float) else 0.0
    penalties = sorted({weakest, *_PENALTIES, own_l2 or weakest})
    grid, rows = study.refits.polynomials(features, 1500 if len(study.classes) < 3 else 600, degrees, penalties)
    fits = [
        [
            each
            and {
                "model": to_script(result.target, each.encoding, each.predictor, result.offsets, False),
                "losses": each.losses,
            }
            for each in of_degree
        ]
        for of_degree in grid
    ]

    def draw(ax: Axes) -> str:
        if len(names) == 1:
            surface.rows_along(ax, study, names[0])
        else:
            surface.rows_on_plane(ax, study, names)
        style.finish(ax)
        shading = " Shading runs from low (dark blue) to high (yellow)." * (
            not result.target.classes and len(names) == 2
        )
        return f"Polynomials in the plain columns, each fitted beforehand.{shading}{of_sample(rows, study.data.rows)}"

    picture, truth = figures.picture("playground", "From underfit to overfit", draw), study.sample.response.target
    start = [min(own_degree, degrees[-1]) - 1, penalties.index(own_l2 or weakest)]
    scales = {"limits": picture.limits, "range": [float(truth.min()), float(truth.max())], "colours": style.COLOURS}
    return {
        "degrees": degrees,
        "penalties": penalties,
        "fits": fits,
        "start": start,
        "threshold": result.threshold,
        "columns": len(names),
        "others": [each.typical for each in result.offsets if each.type.name not in inputs],
        **scales,
    }, picture
