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
from surefit.tables import ColumnType, atomic_output
from surefit.terms.effects import Effect, Variable
from surefit.terms.encoding import Encoding
from surefit.terms.inputs import Category, Input, Number

FORMAT, VERSION = "surefit-model", 1
Json = dict[str, Any]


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
    damaged = ModelFileError(f"The model file {path} is damaged or was edited. Copy or fit it again.")
    if document.get("checksum") != _checksum(document):
        raise damaged
    try:
        return _result(document)
    except (LookupError, TypeError, ValueError, AttributeError, zlib.error):
        raise damaged from None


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
    kind = Category if type.kind == "category" else Number
    return kind(**_arguments(fields, type=type))


def _variable(fields: Json) -> Variable:
    return Variable(fields["column"], fields["role"], tuple(fields["functions"]))


def _encoding(document: Json) -> Encoding:
    inputs = {found.type.name: found for found in map(_input, document["inputs"])}
    effects = [Effect(tuple((_variable(each), each["power"]) for each in factors)) for factors in document["effects"]]
    centres = {_variable(fields): fields["centre"] for fields in document["centres"]}
    return Encoding(inputs, effects, centres, document["intercept"])


def _uncertainty(fields: Json) -> Uncertainty:
    data = zlib.decompressobj().decompress(base64.b64decode(fields["root"]["data"]), 8 * MOST_STORED)
    return Uncertainty(**_arguments(fields, root=np.frombuffer(data, "<f8").reshape(fields["root"]["shape"])))
