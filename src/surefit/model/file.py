"""The model file: JSON with a format version. Loading it runs no code. docs/model-file.md describes it."""

import base64
import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from surefit.arrays import Floats
from surefit.errors import ModelFileError
from surefit.families import family_of_kind
from surefit.model.as_json import Json, plain
from surefit.model.migration import from_version_1, from_version_2
from surefit.model.predictor import Predictor
from surefit.model.records import FIGURES, MOST_STORED, Calibration, Estimates, Facts, Uncertainty
from surefit.model.result import Result
from surefit.model.target import Baseline, Target
from surefit.notes import Note
from surefit.output import atomic_output
from surefit.terms.bases import Basis
from surefit.terms.effects import Effect, Variable
from surefit.terms.encoding import Encoding, Link, PlainEncoding
from surefit.terms.expressions import Expression
from surefit.terms.inputs import Category, Number
from surefit.terms.layout import PlainLayout
from surefit.terms.occurring import Occurring
from surefit.terms.offsets import Offset
from surefit.terms.smooths import Smooth

FORMAT, VERSION = "surefit-model", 3
_ROOTS = ("root", "gaps", "of_estimates", "levels")


def save(result: Result, path: Path) -> None:
    document = plain(to_document(result))
    document["checksum"] = _checksum(document)
    fields = (f' "{key}": {json.dumps(value, allow_nan=False)}' for key, value in document.items())
    with atomic_output(path) as file:
        file.write(("{\n" + ",\n".join(fields) + "\n}\n").encode())


def _checksum(document: Json) -> int:
    """Return the CRC of the values and not the bytes, so that a tool may indent the file, or write 1.0 as 1."""
    content = json.loads(json.dumps(document | {"checksum": None}), parse_int=float)
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


def to_document(result: Result) -> Json:
    """Return the file's contents in Python's own types, but with the large tables as arrays. A pickle holds this."""
    predictor, uncertainty = result.predictor, result.uncertainty
    records = ("target", "identifiers", "offsets", "baseline", "facts", "notes", "costs")
    return {
        "format": FORMAT,
        "version": VERSION,
        **{name: plain(getattr(result, name)) for name in records},
        **_encoding_document(result.encoding),
        "predictor": vars(predictor) | {"family": {"kind": predictor.family.kind} | plain(predictor.family)},
        "estimates": dict(vars(result.estimates)),
        "uncertainty": uncertainty
        and {k: _packed(v) if k in _ROOTS else plain(v) for k, v in vars(uncertainty).items()},
    }


def _encoding_document(encoding: Encoding) -> Json:
    if isinstance(encoding, PlainEncoding):
        names = encoding.layout.given_names
        matrix = {
            "names": None if names is None else list(map(str, names)),
            "means": encoding.means,
            "sds": encoding.sds,
        }
        return {"intercept": encoding.layout.intercept, "matrix": matrix}
    return {
        "intercept": encoding.layout.intercept,
        "inputs": plain(list(encoding.inputs.values())),
        "effects": _effects_document(encoding.unexpanded),
        "penalised": [at for at, effect in enumerate(encoding.unexpanded) if effect.penalised],
        "held": encoding.held,
        "absorbed": _effects_document(encoding.absorbed),
        "cells": [slots.cells and slots.cells.codes for slots in encoding.absorbed_slots],
        "links": [dict(vars(link)) for link in encoding.links],
        "computed": [plain(variable) | {"category": plain(found)} for variable, found in encoding.computed.items()],
        "centres": [plain(variable) | {"centre": centre} for variable, centre in encoding.centres.items()],
    }


def _effects_document(effects: Sequence[Effect]) -> list[list[Json]]:
    return [[plain(variable) | {"power": power} for variable, power in effect.factors] for effect in effects]


def _packed(values: Floats | None) -> Json | None:
    if values is None:
        return None
    data = base64.b64encode(zlib.compress(values.astype("<f8").tobytes(), 1)).decode()
    return {"shape": list(values.shape), "data": data}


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
        return from_document(document)
    except (LookupError, TypeError, ValueError, AttributeError, StopIteration, zlib.error, msgspec.ValidationError):
        raise damaged from None


def from_document(document: Json) -> Result:
    """Return the result that `to_document` describes, in this or any earlier version."""
    document = from_version_1(document) if document["version"] == 1 else document
    document = from_version_2(document, _unpacked) if document["version"] < 3 else document
    target, predictor, estimates = _record(Target, document["target"]), document["predictor"], document["estimates"]
    family = family_of_kind(predictor["family"]["kind"], len(target.classes), predictor["family"])
    figures = {name: np.asarray(estimates[name], np.float64) for name in FIGURES if estimates[name] is not None}
    shift, coefficients = (np.asarray(predictor[name], np.float64) for name in ("shift", "coefficients"))
    return Result(
        target,
        _encoding(document),
        _record(tuple[Offset, ...], document["offsets"]),
        Predictor(family, shift, coefficients, predictor["threshold"]),
        Estimates(np.asarray(estimates["shown"], bool), np.asarray(estimates["status"], np.int8), **figures),
        _record(Baseline, document["baseline"]),
        _record(Facts, document["facts"]),
        _record(tuple[Note, ...], document["notes"]),
        tuple(map(tuple, document["costs"])),
        document["uncertainty"] and _uncertainty(document["uncertainty"]),
        tuple(document["identifiers"]),
    )


def _uncertainty(fields: Json) -> Uncertainty:
    roots: Json = {name: fields.get(name) and _unpacked(fields[name]) for name in _ROOTS}
    return Uncertainty(**fields | roots | {"calibration": _record(Calibration | None, fields.get("calibration"))})


def _record(kind: Any, value: Any) -> Any:
    """Return JSON as a record, with every field's type checked. A null takes the field's default."""

    def without_nulls(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: without_nulls(item) for key, item in value.items() if item is not None}
        return list(map(without_nulls, value)) if isinstance(value, list) else value

    return msgspec.convert(without_nulls(value), kind, strict=False)


def _variable(fields: Json) -> Variable:
    basis = fields.get("basis")
    basis = basis and _record(Basis if basis["kind"] in ("ns", "poly") else Smooth, basis)
    expression = fields.get("expression") and _record(Expression, fields["expression"])
    role = _record(Literal["number", "category", "missing"], fields["role"])
    return Variable(_record(str, fields["column"]), role, expression, basis)


def _encoding(document: Json) -> Encoding:
    if matrix := document.get("matrix"):
        means, sds = (np.asarray(matrix[name], np.float64) for name in ("means", "sds"))
        return PlainEncoding(PlainLayout(len(means), matrix["names"], document["intercept"]), means, sds)
    inputs = [_record(Category if each["type"]["kind"] == "category" else Number, each) for each in document["inputs"]]
    effects, absorbed = (
        [Effect(tuple((_variable(each), int(each["power"])) for each in own)) for own in document[key]]
        for key in ("effects", "absorbed")
    )
    for at in document.get("penalised", ()):
        effects[at] = Effect(effects[at].factors, penalised=True)
    centres = {_variable(each): each["centre"] for each in document["centres"]}
    computed = {_variable(each): _record(Category, each["category"]) for each in document["computed"]}
    cells = {
        e: Occurring(np.array(c, np.int64)) for e, c in zip(absorbed, document["cells"], strict=True) if c is not None
    }
    named = {each.type.name: each for each in inputs}
    encoding = Encoding(named, effects, centres, document["intercept"], computed, absorbed, cells=cells)
    encoding.held = encoding.explicit.held = bool(document.get("held"))
    encoding.links = [
        Link(each["first"], each["second"], np.array(each["of_first"], np.intp), np.array(each["of_second"], np.intp))
        for each in document["links"]
    ]
    return encoding


def _unpacked(fields: Json) -> Floats:
    data = zlib.decompressobj().decompress(base64.b64decode(fields["data"]), 8 * MOST_STORED)
    return np.frombuffer(data, "<f8").reshape(fields["shape"])
