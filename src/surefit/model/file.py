"""The model file: JSON with a format version. Loading it runs no code. docs/model-file.md describes it."""

import base64
import json
import zlib
from dataclasses import asdict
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
from surefit.output import atomic_output
from surefit.tables import ColumnType
from surefit.terms.effects import Effect, Variable
from surefit.terms.encoding import Encoding
from surefit.terms.inputs import Category, Input, Number

FORMAT, VERSION = "surefit-model", 2
Json = dict[str, Any]
_ROOTS = ("root", "gaps")


def save(result: Result, path: Path) -> None:
    document = plain(_document(result))
    document["checksum"] = _checksum(document)
    fields = (f' "{key}": {json.dumps(value, allow_nan=False)}' for key, value in document.items())
    with atomic_output(path) as file:
        file.write(("{\n" + ",\n".join(fields) + "\n}\n").encode())


def _checksum(document: Json) -> int:
    """Of the values and not the bytes, so that a tool may indent the file, or write 1.0 as 1."""
    content = json.loads(json.dumps(document | {"checksum": None}), parse_int=float)
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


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
        "uncertainty": uncertainty and vars(uncertainty) | {name: _packed(vars(uncertainty)[name]) for name in _ROOTS},
    }


def _packed(values: Floats | None) -> Json | None:
    if values is None:
        return None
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
    damaged = ModelFileError(f"The model file {path} is damaged or was edited. Copy or fit it again.")
    if document.get("checksum") != _checksum(document):
        raise damaged
    try:
        return _result(_from_version_1(document) if version == 1 else document)
    except (LookupError, TypeError, ValueError, AttributeError, zlib.error):
        raise damaged from None


def _from_version_1(document: Json) -> Json:
    """Add what version 2 records, with the values that version 1 always took."""
    facts, notes = document["facts"], {note["kind"] for note in document["notes"]}
    options = facts.get("options", {})
    penalised = bool(options.get("l1") or options.get("l2"))
    added: Json = dict.fromkeys(("clusters", "time", "lags", "weight_kind", "smearing")) | {
        "goal": "predict" if penalised else "explain",
        "named": [],
        "no_verdict": "gap" if facts["validation"] and not facts["verdict"] and "leakage" not in notes else None,
    }
    if "options" in facts:
        # So that the report's refits, and the command that it prints, make the same model.
        defaults = {"scale": "std"} | (
            {"missing": "fill"} if any(each["missing"] for each in document["inputs"]) else {}
        )
        added["options"] = defaults | options
    return document | {
        "facts": facts | added,
        "uncertainty": document["uncertainty"] and document["uncertainty"] | {"gaps": None},
    }


def _result(document: Json) -> Result:
    target, predictor = document["target"], document["predictor"]
    table = {name: np.array(document["table"][name], np.float64) for name in FIGURES}
    table |= {name: np.array(document["table"][name], np.int64) for name in NUMBERS}
    return Result(
        Target(**_arguments(target, type=ColumnType.from_dict(target["type"]))),
        _encoding(document),
        Predictor(**predictor | {name: np.array(predictor[name], np.float64) for name in ("shift", "coefficients")}),
        table,
        tuple(document["baseline"]),
        document["facts"],
        tuple(Note(**_arguments(note)) for note in document["notes"]),
        tuple(map(tuple, document["costs"])),
        document["uncertainty"] and _uncertainty(document["uncertainty"]),
        tuple(document["identifiers"]),
    )


def _arguments(fields: Json, **converted: Any) -> Json:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()} | converted


def _input(fields: Json) -> Input:
    type = ColumnType.from_dict(fields["type"])
    if type.kind == "category":
        return Category(**_arguments(fields, type=type))
    category = fields.get("category")
    return Number(**_arguments(fields, type=type, category=category and Category(**_arguments(category, type=type))))


def _variable(fields: Json) -> Variable:
    return Variable(fields["column"], fields["role"], tuple(fields["functions"]))


def _encoding(document: Json) -> Encoding:
    inputs = {found.type.name: found for found in map(_input, document["inputs"])}
    effects = [Effect(tuple((_variable(each), each["power"]) for each in factors)) for factors in document["effects"]]
    centres = {_variable(fields): fields["centre"] for fields in document["centres"]}
    return Encoding(inputs, effects, centres, document["intercept"])


def _uncertainty(fields: Json) -> Uncertainty:
    return Uncertainty(**_arguments(fields, **{name: fields[name] and _unpacked(fields[name]) for name in _ROOTS}))


def _unpacked(fields: Json) -> Floats:
    data = zlib.decompressobj().decompress(base64.b64decode(fields["data"]), 8 * MOST_STORED)
    return np.frombuffer(data, "<f8").reshape(fields["shape"])
