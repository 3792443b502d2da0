"""Records as JSON. It is made here, at the edge, and nothing in surefit reads it back but the model file."""

from dataclasses import fields, is_dataclass
from math import isfinite
from typing import Any

import numpy as np

from surefit.families import Family
from surefit.measures.records import MEASURES, Measures
from surefit.model.records import FIGURES, Coefficient, Estimate, Evaluation, MarginalEffect, Training
from surefit.model.result import Result

Json = dict[str, Any]


def plain(value: Any) -> Any:
    """Return the value in Python's own types, with a dict for a record, and None for a number that is not finite."""
    if isinstance(value, float):
        return float(value) if isfinite(value) else None
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return plain({each.name: getattr(value, each.name) for each in fields(value)}) if is_dataclass(value) else value


def result_json(result: Result) -> Json:
    """Return what `--json` prints."""
    target, family, facts = result.target, result.family, result.facts
    head = {
        "model": family.model,
        **family.settings,
        "target": target.name,
        "transformed": bool(target.transform),
        "classes": list(target.classes) or None,
        "positive": target.positive,
        "multiclass": family.kind if family.by_class else None,
        "threshold": result.threshold,
        "trials": target.trials,
        "exposure": next((offset.type.name for offset in result.offsets if offset.logged), None),
        "offset": next((offset.name for offset in result.offsets if not offset.logged), None),
        "coefficients": [coefficient_json(row, family) for row in result.coefficients],
    }
    body = plain(facts) | {"notes": plain(result.notes)}
    for name in ("training", "validation", "interpolation", "test"):
        body[name] = measures_json(getattr(facts, name), family)
    del body["dates"]
    for entry in body["categories"]:
        entry["class"] = entry.pop("label")
    for entry in body["absorbed"]:
        del entry["certain"]
    if facts.marginal_effects:
        body["marginal_effects"]["effects"] = [
            effect_json(each) | ({"points": plain(100 * each.estimate)} if family.of_probability else {})
            for each in facts.marginal_effects.effects
        ]
    return head | body


def evaluation_json(result: Result, measures: Evaluation) -> Json:
    """Return what `evaluate --json` prints: the measures of the new rows, with the validation in training."""
    return measures_json(measures, result.family) | {
        "validation": measures_json(result.facts.validation_for(measures.within_dates), result.family)
    }


def effect_json(effect: MarginalEffect) -> Json:
    figures = {each.name: getattr(effect, each.name) for each in fields(Estimate)}
    return {"term": effect.term, "class": effect.label, "by": effect.by} | plain(figures)


def ratio_names(family: Family) -> list[str]:
    """Return the keys of `Coefficient.ratios`, if they mean anything under the family's link."""
    return [f"{family.link.ratio}_{end}" for end in ("ratio", "low", "high")] if family.link.ratio else []


def coefficient_json(row: Coefficient, family: Family) -> Json:
    names = {"term": row.term.name, "effect": row.term.effect.whole.name(), "class": row.label, "status": row.status}
    figures = {name: getattr(row, name) for name in FIGURES} | dict(zip(ratio_names(family), row.ratios, strict=False))
    return names | plain(figures)


def measures_json(measures: Measures | None, family: Family) -> Any:
    """Return only the measures that the family has."""
    if measures is None:
        return None
    absent = {*MEASURES, *["auc_binned"] * (not measures.auc_binned)} - {*family.measures}
    absent |= set() if family.class_count else {"confusion", "tied_pairs"}

    def relevant(figures: Json) -> Json:
        return {name: value for name, value in figures.items() if name not in absent}

    document = relevant(plain(measures))
    document["std_errors"].pop("f1")
    if isinstance(measures, Training) and family.class_count:
        document["deviance"] = document["residual_deviance"]
    return document | {name: relevant(document[name]) for name in ("std_errors", "baseline")}
