"""From the document of an earlier format version to that of the present one."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from surefit.arrays import Floats
from surefit.model.as_json import Json
from surefit.model.records import FIGURES


def from_version_1(document: Json) -> Json:
    """Add what version 2 records, with the values that version 1 always took."""
    predictor, table, spread = document["predictor"], document["table"], document["uncertainty"]
    target = document["target"]
    places, shape = (np.array(table["output"], int), np.array(table["term"], int)), np.shape(predictor["coefficients"])
    estimates = {
        name: np.full(shape, 0.0 if name in ("shown", "status", "estimate") else np.nan)
        for name in ("shown", "status", *FIGURES)
    }
    for name, values in estimates.items():
        values[places] = np.array(table.get(name, 1), np.float64)
    return document | {
        "target": target | {"transform": _expression(target["type"]["name"], target["functions"])},
        "effects": [list(map(_variable, effect)) for effect in document.get("effects", ())],
        "centres": list(map(_variable, document.get("centres", ()))),
        "absorbed": [],
        "computed": [],
        "offsets": [],
        "predictor": predictor | {"family": {"kind": predictor["kind"]}},
        "estimates": estimates,
        "baseline": {"summary": document["baseline"]},
        "facts": _facts(document),
        "uncertainty": spread
        and {"root": spread["root"], "noise": spread["noise"], "df": spread["freedom"], "gaps": None},
    }


def from_version_2(document: Json, unpacked: Callable[[Json], Floats]) -> Json:
    """Give each coefficient the degrees of freedom and the statistic from which its saved p-value was made.

    An absorbed effect of several categories keeps its whole grid, and all levels count as connected. No model
    had found terms.
    """
    document = document | {"cells": [None] * len(document.get("absorbed", ())), "links": []}
    if (options := document["facts"].get("options")) and options.get("goal") == "predict":
        document |= {"facts": document["facts"] | {"options": options | {"terms": "plain"}}}
    estimates, spread = document["estimates"], dict(document["uncertainty"] or {})
    if estimates["std_error"] is None or not spread:
        return document | {"estimates": estimates | {"statistic": None, "df": None}}
    values, errors, p_values = (np.array(estimates[name], np.float64) for name in ("estimate", "std_error", "p_value"))
    dfs = spread.pop("dfs", None)
    dfs = np.where(np.isnan(errors), np.nan, unpacked(dfs) if dfs else spread["df"] or np.nan)
    # A p-value could come from other errors than those shown, or from Firth's profile. One that is 0 tells neither.
    sizes = -stdtrit(np.nan_to_num(dfs, nan=np.inf), p_values / 2)
    statistics = np.where(p_values == 0, values / np.where(errors > 0, errors, np.nan), np.copysign(sizes, values))
    return document | {"estimates": estimates | {"statistic": statistics, "df": dfs}, "uncertainty": spread or None}


def _expression(column: str, functions: list[str]) -> Json | None:
    """Version 1 lists the functions of one column, the innermost first."""
    expression: Json = {"operator": "column", "text": column}
    for function in functions:
        expression = {"operator": function, "operands": [expression]}
    return expression if functions else None


def _variable(variable: Json) -> Json:
    return variable | {"expression": _expression(variable["column"], variable["functions"])}


def _in_probability(effect: Json) -> Json:
    return effect | {"estimate": effect["points"] and effect["points"] / 100}


def _facts(document: Json) -> Json:
    facts, notes = document["facts"], {note["kind"] for note in document["notes"]}
    options, training, marginal = facts.get("options"), facts["training"], facts["marginal_effects"]
    # These defaults make the report's refits, and the command that it prints, give the same model.
    defaults = {"scale": "std"} | ({"missing": "fill"} if any(each["missing"] for each in document["inputs"]) else {})

    def labelled(entries: list[Json]) -> list[Json]:
        return [entry | {"label": entry["class"]} for entry in entries]

    return facts | {
        "goal": "predict" if options and (options.get("l1") or options.get("l2")) else "explain",
        "no_verdict": "gap" if facts["validation"] and not facts["verdict"] and "leakage" not in notes else None,
        "options": None if options is None else defaults | options,
        "training": training and training | {"deviance": None, "residual_deviance": training.get("deviance")},
        "categories": labelled(facts["categories"]),
        "marginal_effects": marginal
        and marginal | {"effects": list(map(_in_probability, labelled(marginal["effects"])))},
    }
