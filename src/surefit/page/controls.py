"""The figures behind the things that a reader can move. The scripts in static/ use them."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import expit

from surefit.arrays import Floats
from surefit.export.script import to_script
from surefit.export.spellings import ABSENT
from surefit.model.curves import origins_of
from surefit.model.flags import MEANING
from surefit.model.result import Result
from surefit.notes import printable
from surefit.page import figures
from surefit.page.charts import style, surface
from surefit.page.study import Study, of_sample
from surefit.tables.columns import SECONDS_IN
from surefit.tables.meaning.durations import MINUTES_FIRST
from surefit.terms.encoding import Encoding
from surefit.terms.inputs import Category, Input, Number, level_values

Json = dict[str, Any]
MOST_SCORED, MOST_FIELDS = 20_000, 1000  # coefficients and columns, past which a what-if form swells the page
_PENALTIES = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
_MOST_SLID_DEGREE = 12  # bounds the fits that are made beforehand, one for each degree and penalty
_SAME_LOSS = 5e-4  # as a share, which the four digits that are shown would hide


def threshold(study: Study) -> Json | None:
    """Return the slider's thresholds and those that some costs make cheapest, each with its hits and false alarms."""
    if (own := study.result.threshold) is None:
        return None
    steps, ranking = np.unique([*np.arange(10) / 1000, *np.arange(101) / 100, own]), study.ranking(1)
    _, hits, alarms = ranking.decisions()
    first_above = np.searchsorted(expit(ranking.ordered()[0]), steps)
    return {
        "steps": np.array([steps, hits[first_above], alarms[first_above]]).T,
        "start": int(np.searchsorted(steps, own)),
        "frontier": ranking.frontier().T,
        "costs": study.result.prices or (1.0, 1.0),
    }


def _field(study: Study, name: str, found: Input) -> Json:
    field: Json = {"name": printable(name), "kind": found.type.kind}
    if isinstance(found, Category):
        choices = list(enumerate(map(printable, found.levels)))
        # The pooled level is also that of any other.
        choices += [(len(found.levels), "(another level)")] * (not found.type.pool)
        choices += [(ABSENT, "(missing)")] * (not found.missing)
        return field | {"choices": choices, "value": int(np.argmax(found.counts))}
    width = (found.high or 0) - (found.low or 0) or abs(found.mean) or 1
    digits, whole = 2 - int(np.floor(np.log10(width))), not (study.sample.columns[name].values % 1 > 0).any()
    levels = level_values(found.type) if found.category else [0.0, 1.0] if found.flag else [found.mean]
    value = round(float(min(levels, key=lambda level: abs(level - found.mean))), min(digits, 0) if whole else digits)
    inside = found.low is None or found.high is None or found.low <= value <= found.high
    field["value"] = value if inside else found.mean
    if found.type.kind == "date":
        steps_a_day = 1 if whole else 24
        return field | {"kind": "date" if whole else "moment", "value": round(found.mean * steps_a_day) / steps_a_day}
    # A time such as 6:45 is typed as training had it.
    seconds = SECONDS_IN.get(found.type.unit)
    return field | {"clock": seconds and {"unit": seconds, "minutesFirst": found.type.date_format == MINUTES_FIRST}}


def _at_average_levels(study: Study) -> Result:
    """Return the model with its absorbed effects held at their average, so that the page holds no level's own."""
    result, whole = study.result, study.result.encoding
    explicit = result.predictor.coefficients[:, : whole.explicit.layout.terms].copy()
    # The last of each effect's widened coefficients is that of an unseen level.
    widths = [slots.width(scoring=True) for slots in whole.absorbed_slots]
    explicit[0, 0] += result.widened[0, -sum(widths) :][np.cumsum(widths) - 1].sum()
    inputs = {name: known for name, known in whole.inputs.items() if name not in whole.private}
    computed = {variable: known for variable, known in whole.computed.items() if variable.column in inputs}
    encoding = Encoding(inputs, whole.unexpanded, whole.centres, True, computed)
    encoding.held = whole.held
    return replace(result, encoding=encoding, predictor=replace(result.predictor, coefficients=explicit))


def what_if(study: Study) -> Json | None:
    result = _at_average_levels(study) if study.facts.absorbed else study.result
    encoding = result.encoding
    if not 0 < len(result.columns) <= MOST_FIELDS or result.predictor.coefficients.size > MOST_SCORED:
        return None
    coefficients, wholes, origins = result.predictor.coefficients, encoding.layout.wholes, origins_of(result)
    # The scorer's shares are of shifted terms.
    shift = result.predictor.shift
    shifted = np.pad(shift, (1, coefficients.shape[1] - 1 - len(shift))) * coefficients
    baselines = [np.ravel(origins[each.effect]) - shifted[:, each.terms.ravel()].sum(axis=1) for each in wholes]
    baselines += [np.full(len(coefficients), each.of(np.array(each.typical))) for each in result.offsets]
    fields = [_field(study, name, known) for name, known in encoding.inputs.items()]
    fields += [
        {"name": printable(each.type.name), "kind": "number", "value": float(f"{each.typical:.3g}")}
        for each in result.offsets
        if each.type.name not in encoding.inputs
    ]
    ranks, columns = {name: at for at, name in enumerate(study.ranked)}, list(result.columns)
    names = [*(slots.effect.name() for slots in wholes), *(each.type.name for each in result.offsets)]
    return {
        "model": to_script(result, encoding, result.predictor, explained=True),
        "fields": fields,
        "order": sorted(range(len(fields)), key=lambda at: ranks.get(columns[at], len(ranks))),
        "flags": {kind: f"has {finding}. {outcome}." for kind, (finding, outcome) in MEANING.items()},
        "terms": list(map(printable, names)),
        "baselines": np.array(baselines),
        "intercepts": coefficients[:, 0],
        "centred": bool(encoding.centres),
    }


def playground(study: Study) -> tuple[Json, figures.Picture] | None:
    """Return a fit for each degree and penalty, and a picture of the rows for the script to draw them under."""
    inputs, result = study.result.encoding.inputs, study.result
    numeric = all(isinstance(found, Number) and not found.flag for found in inputs.values())
    is_plain = numeric and len(inputs) in (1, 2) and not (result.encoding.absorbed or study.facts.curves)
    if not (study.refits and is_plain) or len(result.target.classes) > len(style.COLOURS):
        return None
    names, own_degree, own_l2 = list(inputs), study.facts.degree, study.facts.l2
    highest = 8 if len(names) == 1 else 6 if len(result.target.classes) < 5 else 3
    degrees = list(range(1, min(max(highest, own_degree), _MOST_SLID_DEGREE) + 1))
    # With no penalty at all, a high degree separates the classes.
    weakest, own_l2 = 1e-5 if study.family.separable else 0.0, own_l2 if isinstance(own_l2, float) else 0.0
    penalties = sorted({weakest, *_PENALTIES, own_l2 or weakest})
    most_rows = 1500 if len(study.classes) < 3 else 600  # which keep the dozens of fits to about a second
    grid, rows = study.refits.polynomials(study.plain_features(), most_rows, degrees, penalties)

    def scorer(fitted: Any, losses: Floats) -> Json:
        model = to_script(result, fitted.encoding, fitted.predictor, explained=False)
        return {"model": model, "losses": losses}

    def draw(ax: Axes) -> str:
        if len(names) == 1:
            surface.rows_along(ax, study, names[0])
        else:
            surface.rows_on_plane(ax, study, names)
        shading = " Shading runs from low (dark blue) to high (yellow)." * (len(names) == 2 and not study.classes)
        return f"Polynomials in the plain columns, each fitted beforehand.{shading}{of_sample(rows, study.data.rows)}"

    picture, truth = figures.picture("playground", "From underfit to overfit", draw), study.sample.response.target
    start = [min(own_degree, degrees[-1]) - 1, penalties.index(own_l2 or weakest)]
    # The first fit is the model only if it has its training loss, which a sample or an early stop would alter.
    first, training, criterion = grid[start[0]][start[1]], study.facts.training, study.family.criterion
    is_own = bool(first and training and np.isclose(first[1][0], training[criterion], _SAME_LOSS, 0))
    if is_own and first and study.facts.validation:  # That is more exact than the sliders' quick way.
        first[1][1] = study.facts.validation[criterion]
    return {
        "degrees": degrees,
        "penalties": penalties,
        "fits": [[each and scorer(*each) for each in of_degree] for of_degree in grid],
        "start": start,
        "isOwn": is_own,
        "threshold": result.threshold,
        "columns": len(names),
        "others": [each.typical for each in result.offsets if each.type.name not in inputs],
        "limits": picture.limits,
        "range": [float(truth.min()), float(truth.max())],
    }, picture
