"""Readers of the formats that carry their own types and are read whole: JSON, MATLAB and LIBSVM."""

import io
import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from surefit.errors import DataError
from surefit.notes import Note, listed
from surefit.tables.files import limits, text
from surefit.tables.files.content import Content
from surefit.tables.series import from_objects
from surefit.tables.sheet import Request, Sheet
from surefit.tables.words import quoted, refusing

_LIBSVM_LINE = re.compile(r"\s*[-+]?[\d.]+([eE][-+]?\d+)?(\s+qid:\d+)?(\s+\d+:[-+.\deE]+)*\s*(#.*)?")
_FEATURE = re.compile(r"x([1-9]\d{0,8})")


def is_json(content: Content) -> bool:
    """A comment or a Markdown fence above it is let pass here, so that the error is about that line."""
    return re.match(rb'((```|//|/\*|#).*\n)?\s*(\[\s*)?\{\s*["}]', content.data[:4096]) is not None


def read_json(content: Content, _: Request) -> Sheet:
    """One object a line, or one list of objects. The json module keeps each value's type, row by row."""
    is_list, written = content.data[:4096].lstrip().startswith(b"["), 0
    documents = ["".join(text.decoded(content))] if is_list else map(str.rstrip, text.lines_of(content))
    columns: dict[str, list[Any]] = {}
    numbers: list[int] = []
    for line, document in enumerate(documents, content.lines_before + 1):
        try:
            parsed = json.loads(document) if document else []
        except (ValueError, RecursionError) as error:
            line += getattr(error, "lineno", 1) - 1
            raise DataError(
                f"Line {line:,} of {content.label} is not valid JSON. Write one whole object on each line."
            ) from None
        for record in parsed if isinstance(parsed, list) else [parsed]:
            if not isinstance(record, dict):
                raise DataError(f"{content.label} has {quoted(record)} where a row should be a JSON object.")
            written += len(record)
            limits.check_matrix(len(numbers), max(len(columns), len(record)), content.label)
            if limits.is_hollow(len(numbers) * len(columns), written):
                raise DataError(
                    f"The first {len(numbers):,} rows of {content.label} have {len(columns):,} different keys, so its "
                    "table would be almost empty. Give each row the same keys, and make what differs a value."
                )
            for name, value in record.items():
                values = columns.setdefault(name, [])
                values.extend([None] * (len(numbers) - len(values)))
                values.append(value)
            numbers.append(len(numbers) + 1 if is_list else line)
    limits.check_matrix(len(numbers), len(columns), content.label)
    series = [from_objects(values + [None] * (len(numbers) - len(values))) for values in columns.values()]
    return Sheet(content.label, list(columns), series, len(numbers), np.array(numbers))


def read_matlab(content: Content, _: Request) -> Sheet:
    from scipy.io import loadmat, whosmat

    with refusing(f"Cannot read {content.label} as a MATLAB file", "Save it with save -v7."):
        shapes = {name: shape for name, shape, _ in whosmat(io.BytesIO(content.data[:]))}
        wanted = [next((name for name in pair if name in shapes), "") for pair in ("Xx", "yY")]
        if not wanted[0] or len(shapes[wanted[0]]) != 2:
            raise DataError(
                f"{content.label} needs a matrix X and a vector y, but holds {listed(map(quoted, shapes))}."
            )
        for name in filter(None, wanted):
            limits.check_matrix(max(shapes[name]), int(np.prod(shapes[name])) // max(*shapes[name], 1), content.label)
        stored = loadmat(io.BytesIO(content.data[:]), variable_names=wanted)
        arrays = [stored[name] for name in wanted if name]
        features, *target = (np.asarray(a.toarray() if hasattr(a, "toarray") else a) for a in arrays)
    if any(array.dtype.kind not in "biuf" for array in (features, *target)):
        raise DataError(f"X and y in {content.label} must hold real numbers.")
    if target and target[0].shape not in ((len(features), 1), (1, len(features))):
        raise DataError(
            f"In {content.label}, X has {len(features):,} rows but y has the shape {target[0].shape}. "
            "y needs one value for each row of X."
        )
    return _matrix_sheet(content.label, features, target[0].ravel() if target else None, 1)


def is_libsvm(content: Content) -> bool:
    if b":" not in content.data[: 2**16]:
        return False
    lines = [line for line in text.sample_lines(content) if not line.startswith("#")][:5]
    lines[-1:] = [line.rpartition(" ")[0] if len(line) > 2**15 else line for line in lines[-1:]]
    return any(":" in line for line in lines) and all(map(_LIBSVM_LINE.fullmatch, lines))


def read_libsvm(content: Content, request: Request) -> Sheet:
    from sklearn.datasets import load_svmlight_file

    with refusing(f"{content.label} is not valid LIBSVM text", "Lines look like '1 3:0.5 7:2'."):
        # Columns keep the file's own numbers, so that every file of a set agrees on them.
        matrix, target = load_svmlight_file(io.BytesIO(content.data[:]), zero_based=True)
    first = 0 if 0 in matrix.indices or "x0" in request.expected else 1
    # A feature that is zero throughout does not appear in the file.
    known = [int(found[1]) for name in request.expected if (found := _FEATURE.fullmatch(name))]
    width = max([matrix.shape[1] - 1, *known]) + 1
    limits.check_matrix(len(target), width - first, content.label)
    matrix.resize(len(target), width)
    sheet = _matrix_sheet(content.label, matrix.toarray(order="F")[:, first:], target, first)
    if first or not known or "x0" in request.expected:
        return sheet
    message = f"{content.label} numbers its features from 0, but the model has no x0. Check that the numbers agree."
    return replace(sheet, notes=(Note("layout", (), message),))


def _matrix_sheet(label: str, features: np.ndarray, target: np.ndarray | None, first: int) -> Sheet:
    limits.check_width(features.shape[1], label)
    columns = {f"x{number}": column for number, column in enumerate(features.T, first)}
    if target is not None:
        columns["y"] = target
    series = [pl.Series(np.ascontiguousarray(column, np.float64)) for column in columns.values()]
    return Sheet(label, list(columns), series, len(features))
