"""Choosing a reader by what a file holds, whatever its name."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from surefit.errors import DataError
from surefit.notes import listed
from surefit.tables.files import formats, limits, text
from surefit.tables.files.content import Content, load
from surefit.tables.files.delimited import read_delimited
from surefit.tables.files.workbooks import read_workbook
from surefit.tables.sheet import Request, Sheet

_Reader = Callable[[Content, Request], Sheet]
_SIGNATURES: dict[bytes, _Reader] = {
    b"PAR1\x15": formats.read_parquet,
    b"ARROW1\0\0": formats.read_arrow,
    b"\xff\xff\xff\xff": formats.read_arrow,
    b"MATLAB 5.0 MAT": formats.read_matlab,
    b"MATLAB 7.3 MAT": formats.read_matlab,
    b"PK\x03\x04": read_workbook,
    b"\xd0\xcf\x11\xe0": read_workbook,
}
_SUFFIXES: dict[str, _Reader] = {".parquet": formats.read_parquet, ".mat": formats.read_matlab}


def read_file(content: Content, request: Request) -> Sheet:
    with content.unchanged():
        return _read(load(content), request)


def _read(content: Content, request: Request) -> Sheet:
    if reader := _binary_reader(content):
        return reader(content, request)
    content, encoding = text.as_utf8(content, request.options.encoding)
    sheet = _text_reader(content, request)(content, request)
    notes = text.encoding_notes(content, encoding, request.options.encoding)
    return replace(sheet, notes=(*notes, *sheet.notes), obeys=(*sheet.obeys, "encoding"))


def is_separated_text(top: Content, request: Request) -> bool:
    return not _binary_reader(top) and _text_reader(top, request) is read_delimited


def _binary_reader(content: Content) -> _Reader | None:
    for signature, reader in _SIGNATURES.items():
        if content.data[: len(signature)] == signature:
            return reader
    return _SUFFIXES.get(content.suffix) if len(content.data) else None


def _text_reader(content: Content, request: Request) -> _Reader:
    if formats.is_json(content):
        return formats.read_json
    return formats.read_libsvm if formats.is_libsvm(content) and not request.options.separator else read_delimited


def check_sheets(sheets: Sequence[Sheet], hint: bool) -> None:
    for sheet in sheets:
        limits.check_width(len(sheet.names), sheet.label)
    if not any(sheet.height and sheet.names for sheet in sheets):
        advice = " If its only row is data, give --no-header." if hint and sheets[0].names else ""
        labels = dict.fromkeys(sheet.label for sheet in sheets)
        raise DataError(f"There are no rows of data in {listed(labels)}.{advice}")
