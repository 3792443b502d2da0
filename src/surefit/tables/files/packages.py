"""Readers of the files of statistical packages, whose value labels become levels: Stata, SPSS, SAS and Weka's ARFF."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from surefit.errors import DataError
from surefit.notes import Note, listed
from surefit.tables.files import limits, text
from surefit.tables.files.content import Content
from surefit.tables.series import as_written, from_objects
from surefit.tables.sheet import Request, Sheet
from surefit.tables.words import first_line, folded, quoted


def read_statistical(function: str, content: Content, request: Request) -> Sheet:
    """`function` is pyreadstat's for the format. The codes that a file declares missing are missing."""
    try:
        import pyreadstat
    except ImportError:
        raise DataError(f"{content.label} is a Stata, SPSS or SAS file. Install surefit[stats] to read it.") from None
    try:
        with content.open() as file:
            values, meta = getattr(pyreadstat, function)(file, output_format="dict")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        raise DataError(f"Cannot read {content.label} ({first_line(error)}). Save or copy it again.") from None
    columns, notes = [], []
    as_text, as_numbers = set(map(folded, request.as_text)), set(map(folded, request.as_numbers))
    for name, cells in values.items():
        codes, labels = from_objects(list(cells)), meta.variable_value_labels.get(name, {})
        held = set(codes.drop_nulls().unique()) - {""} if labels else set()
        labelled = {code: str(labels[code]) for code in sorted(held & set(labels))}
        if labelled and folded(name) not in as_numbers:
            if len(labelled) == len(held) or folded(name) in as_text:
                codes = _levels(codes, {code: labelled.get(code, as_written(code)) for code in sorted(held)})
            else:
                shown = listed((f"{as_written(code)} is {quoted(label)}" for code, label in labelled.items()), 4)
                message = f"Only some values of {name} have labels ({shown}), so it was read as it is coded."
                notes.append(Note("level", (name,), f"{message} Give --na any code that means missing."))
        columns.append(codes)
    return Sheet(content.label, list(values), columns, len(columns[0]) if columns else 0, notes=tuple(notes))


def _levels(codes: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
    """A category whose levels are in the order of the labels."""
    return codes.replace_strict(labels, default=None).cast(pl.Enum(list(dict.fromkeys(labels.values()))))


def is_arff(content: Content) -> bool:
    return re.match(rb"(?i)(\s*%.*\n)*\s*@relation\b", content.data[: text.SAMPLE_BYTES]) is not None


def read_arff(content: Content, _: Request) -> Sheet:
    # SciPy's reader refuses text attributes, sparse rows and letters outside ASCII. This one refuses only dates.
    from sklearn.externals import _arff

    written = re.sub(
        r"""(?im)^(@attribute\s+('.*?'|".*?"|\S+)\s+)date\b.*""", r"\1string", "".join(text.decoded(content))
    )
    try:
        stored = _arff.loads(written, return_type=_arff.DENSE_GEN)
        limits.check_matrix(written.count("\n"), len(stored["attributes"]), content.label)
        rows = list(stored["data"])
    except _arff.ArffException as error:
        raise DataError(f"{content.label} is not valid ARFF ({first_line(error)}). Correct it.") from None
    columns = [from_objects(list(cells)) for cells in zip(*rows, strict=True)]
    for place, (_, kind) in enumerate(stored["attributes"] * bool(rows)):
        if isinstance(kind, list):
            columns[place] = _levels(columns[place], {level: level for level in kind if level is not None})
    return Sheet(content.label, [name for name, _ in stored["attributes"]], columns, len(rows))
