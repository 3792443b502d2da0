"""The model file: JSON with a format version. Loading it runs no code. docs/model-file.md describes it."""

import base64
import json
import zlib
from dataclasses import asdict
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from surefit.core.arrays import Floats
from surefit.errors import ModelFileError
from surefit.model.intervals import MOST_STORED
from surefit.model.predictor import Predictor
from surefit.model.result import FIGURES, NUMBERS, Result, Uncertainty, plain
from surefit.model.target import Target
from surefit.notes import Note
from surefit.tables import ColumnType, atomic_output
from surefit.terms.effects import FUNCTIONS, MOST_DEGREE, Effect, Variable
from surefit.terms.encoding import Encoding
from surefit.terms.inputs import Category, Input, Number

FORMAT, VERSION = "surefit-model", 1
Json = dict[str, Any]


def save(result: Result, path: Path) -> None:
    fields = (f' "{key}": {json.dumps(value, allow_nan=False)}' for key, value in plain(_document(result)).items())
    text = "{\n" + ",\n".join(fields) + "\n}\n"
    with atomic_output(path) as file:
        file.write(text.encode())


def _document(result: Result) -> Json:
    encoding, uncertainty = result.encoding, result.uncertainty
    return {
        "format": FORMAT,
        "version": VERSION,
        "target": asdict(result.target),
        "identifiers": result.identifiers,
        "inputs": [asdict(found) for found in encoding.inputs.values()],
        "intercept": encoding.layout.intercept,
        "effects": [[asdict(v) | {"power": power} for v, power in effect.factors] for effect in encoding.effects],
        "centres": [asdict(variable) | {"centre": centre} for variable, centre in encoding.centres.items()],
        "predictor": vars(result.predictor),
        "table": result.table,
        "baseline": result.baseline,
        "facts": result.facts,
        "notes": [asdict(note) for note in result.notes],
        "costs": result.costs,
        "uncertainty": uncertainty and vars(uncertainty) | {"root": _packed(uncertainty.root)},
    }


def _packed(values: Floats) -> Json:
    data = base64.b64encode(zlib.compress(values.astype("<f8").tobytes(), 1)).decode()
    return {"shape": values.shape, "data": data}


def load(path: Path) -> Result:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ModelFileError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from None
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        if FORMAT.encode() in content[:100]:
            raise ModelFileError(f"The model file {path} is cut short or damaged. Copy or fit it again.") from None
        document = None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ModelFileError(f"{path} is not a surefit model file. Give one that `surefit fit --out` wrote.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ModelFileError(
            f"{path} has format version {version}, newer than this surefit reads ({VERSION}). Upgrade surefit."
        )
    try:
        return _result(document)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, zlib.error) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")[:100]
        raise ModelFileError(f"The model file {path} is damaged ({reason}). Copy or fit it again.") from None


def _require(condition: object, part: str) -> None:
    if not condition:
        raise ValueError(f"its {part} is not valid")


def _result(document: Json) -> Result:
    _require(document["version"] == VERSION, "version")
    target, encoding = _target(document["target"]), _encoding(document)
    predictor = _predictor(document["predictor"], target, encoding)
    table = {name: np.array(document["table"][name], np.float64) for name in FIGURES}
    table |= {name: np.array(document["table"][name], np.int64) for name in NUMBERS}
    baseline = tuple(map(float, document["baseline"]))
    _require(len(baseline) == max(len(target.classes), 2), "baseline")
    result = Result(
        target,
        encoding,
        predictor,
        table,
        baseline,
        dict(document["facts"]),
        tuple(Note(str(n["kind"]), tuple(map(str, n["columns"])), str(n["message"])) for n in document["notes"]),
        tuple(tuple(map(float, costs)) for costs in document["costs"]),
        document["uncertainty"] and _uncertainty(document["uncertainty"], predictor),
        tuple(map(str, document["identifiers"])),
    )
    result.to_dict()
    return result


def _functions(fields: Json) -> tuple[str, ...]:
    _require(set(fields["functions"]) <= set(FUNCTIONS), "function")
    return tuple(fields["functions"])


def _target(fields: Json) -> Target:
    classes, positive, labels = tuple(map(str, fields["classes"])), fields["positive"], fields["labels"]
    _require(positive in classes if len(classes) == 2 else positive is None, "positive class")
    _require(labels in ("text", "number", "boolean") and len(set(classes)) == len(classes), "target")
    for label in classes if labels == "number" else ():
        float(label)
    return Target(ColumnType.from_dict(fields["type"]), _functions(fields), classes, positive, labels)


def _input(fields: Json) -> Input:
    type, missing = ColumnType.from_dict(fields["type"]), int(fields["missing"])
    if type.kind != "category":
        low, high = (None if fields[end] is None else float(fields[end]) for end in ("low", "high"))
        return Number(type, float(fields["mean"]), low, high, missing, bool(fields["flag"]))
    found = Category(type, tuple(map(str, fields["levels"])), tuple(map(float, fields["counts"])), missing)
    _require(len(found.levels) == len(found.counts) and min(found.counts) > 0, "list of levels")
    found.places(np.zeros(0, np.int32))
    return found


def _encoding(document: Json) -> Encoding:
    inputs = {found.type.name: found for found in map(_input, document["inputs"])}

    def variable(fields: Json) -> Variable:
        roles = ("category",) if isinstance(inputs[fields["column"]], Category) else ("number", "missing")
        _require(fields["role"] in roles and fields.get("power", 1) in range(1, MOST_DEGREE + 1), "list of terms")
        return Variable(fields["column"], fields["role"], _functions(fields))

    effects = [Effect(tuple((variable(f), int(f["power"])) for f in factors)) for factors in document["effects"]]
    _require(all(effect.factors for effect in effects), "list of terms")
    centres = {variable(fields): float(fields["centre"]) for fields in document["centres"]}
    return Encoding(inputs, effects, centres, bool(document["intercept"]))


def _predictor(fields: Json, target: Target, encoding: Encoding) -> Predictor:
    shift, coefficients = (np.array(fields[name], np.float64) for name in ("shift", "coefficients"))
    classes, layout = len(target.classes), encoding.layout
    _require(fields["kind"] in {0: ("linear",), 2: ("binary",)}.get(classes, ("multinomial", "ovr")), "kind")
    shapes = ((layout.dense,), (classes if classes > 2 else 1, layout.terms))
    finite = np.isfinite(shift).all() and np.isfinite(coefficients).all()
    _require(finite and (shift.shape, coefficients.shape) == shapes, "table of coefficients")
    return Predictor(fields["kind"], shift, coefficients, float(fields["threshold"]))


def _uncertainty(fields: Json, predictor: Predictor) -> Uncertainty:
    shape = tuple(map(int, fields["root"]["shape"]))
    _require(len(shape) == 3 and shape[:2] == predictor.coefficients.shape, "covariance")
    _require(0 <= prod(shape) <= MOST_STORED, "covariance")
    data = zlib.decompressobj().decompress(base64.b64decode(fields["root"]["data"]), 8 * prod(shape) + 1)
    freedom = None if fields["freedom"] is None else float(fields["freedom"])
    return Uncertainty(np.frombuffer(data, "<f8").reshape(shape), float(fields["noise"]), freedom)
