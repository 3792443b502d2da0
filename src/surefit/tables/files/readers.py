"""Choosing a reader by what a file holds, whatever its name."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from surefit.errors import DataError
from surefit.notes import listed
from surefit.tables.files import arff, formats, limits, packages, text
from surefit.tables.files.columnar import ARROW, PARQUET, read_columnar
from surefit.tables.files.content import ZIP, Content, load
from surefit.tables.files.delimited import read_delimited
from surefit.tables.files.workbooks import read_workbook
from surefit.tables.sheet import Request, Sheet

_Reader = Callable[[Content, Request], Sheet]
# How each binary format starts.
_SIGNATURES: dict[bytes, _Reader] = {
    b"|".join([PARQUET, ARROW, rb"\xff\xff\xff\xff"]): read_columnar,
    rb"MATLAB \d\.\d MAT|[\0\n\x14\x1e(2]\0\0\0.{8}\0\0\0\0.\0\0\0": formats.read_matlab,
    ZIP + rb"|\xd0\xcf\x11\xe0": read_workbook,
    rb"<stata_dta>|[h-s][\x01\x02]\x01": partial(packages.read_statistical, "read_dta"),
    rb"\$FL[23]@": partial(packages.read_statistical, "read_sav"),
    rb"\0{12}\xc2\xea\x81\x60": partial(packages.read_statistical, "read_sas7bdat"),
    rb"HEADER RECORD\*{7}LIB": partial(packages.read_statistical, "read_xport"),
}


def read_file(content: Content, request: Request) -> Sheet:
    with content.unchanged():
        return _read(load(content), request).with_keys(content.keys)


def _read(content: Content, request: Request) -> Sheet:
    if reader := binary_reader(content):
        return reader(content, request)
    options = request.options
    encoding, notes = text.encoding_of(content, options.encoding)
    content = text.as_utf8(content, encoding)
    content = text.chosen_lines(content, options.span) if options.lines else content
    if reader := text_reader(content, request):
        content = replace(content, data=content.data[:])
        limits.check_lines(content.data[:], 1, content.label)
    sheet = (reader or read_delimited)(content, request)
    return replace(text.with_encoding_notes(sheet, notes), obeys=(*sheet.obeys, "encoding", "lines"))


def binary_reader(content: Content) -> _Reader | None:
    start = content.data[:32]
    return next((reader for signature, reader in _SIGNATURES.items() if re.match(signature, start, re.DOTALL)), None)


def text_reader(content: Content, request: Request) -> _Reader | None:
    """None for separated text."""
    if formats.is_json(content):
        return formats.read_json
    if arff.is_arff(content):
        return arff.read_arff
    return formats.read_libsvm if formats.is_libsvm(content) and not request.options.separator else None


def check_sheets(sheets: Sequence[Sheet], hint: bool) -> None:
    for sheet in sheets:
        limits.check_width(len(sheet.names), sheet.label)
    if not any(sheet.height and sheet.names for sheet in sheets):
        advice = " If its only row is data, give --no-header." if hint and sheets[0].names else ""
        labels = dict.fromkeys(sheet.label for sheet in sheets)
        raise DataError(f"There are no rows of data in {listed(labels)}.{advice}")
