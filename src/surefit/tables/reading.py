"""The way in: choose a reader by what a file holds, whatever its name."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from surefit import progress
from surefit.errors import DataError
from surefit.notes import Note, listed
from surefit.tables import formats, limits, text
from surefit.tables.delimited import read_delimited
from surefit.tables.forks import refuse_after_fork
from surefit.tables.frames import read_frame
from surefit.tables.options import ReadOptions
from surefit.tables.sheet import Request, Sheet
from surefit.tables.sources import Source, load, named_files
from surefit.tables.table import Table
from surefit.tables.words import quoted
from surefit.tables.workbooks import read_workbook

_SIGNATURES = {
    b"PAR1\x15": formats.read_parquet,
    b"ARROW1\0\0": formats.read_arrow,
    b"\xff\xff\xff\xff": formats.read_arrow,
    b"MATLAB 5.0 MAT": formats.read_matlab,
    b"MATLAB 7.3 MAT": formats.read_matlab,
    b"PK\x03\x04": read_workbook,
    b"\xd0\xcf\x11\xe0": read_workbook,
}
_SUFFIXES = {".parquet": formats.read_parquet, ".mat": formats.read_matlab}
_DETECTED = ReadOptions()


@progress.step("reading")
def read_table(
    data: Any,
    options: ReadOptions = _DETECTED,
    *,
    expected: Sequence[str] = (),
    as_text: Collection[str] = (),
    scoring: bool = False,
) -> Table:
    """Read a path, "-" for stdin, a glob, a list of these, a frame or a dict of columns.

    `expected` names columns that should be there, as a hint for finding the sheet and its header.
    Columns in `as_text` keep their cells as written. With `scoring`, an empty row inside a table stays.
    """
    refuse_after_fork()
    request = Request(options, expected, as_text, scoring)
    files = named_files(data)
    if files == []:
        raise DataError("The list of files is empty, so there are no rows.")
    sheets = [read_frame(data)] if files is None else [_read_file(load(file), request) for file in files]
    for sheet in sheets:
        limits.check_width(len(sheet.names), sheet.label)
    if not any(sheet.height and sheet.names for sheet in sheets):
        hint = " If its only row is data, give --no-header." if files and sheets[0].names else ""
        raise DataError(f"There are no rows of data in {listed(sheet.label for sheet in sheets)}.{hint}")
    return Table([sheet for sheet in sheets if sheet.height], options)


def _read_file(source: Source, request: Request) -> Sheet:
    for signature, reader in _SIGNATURES.items():
        if source.data[: len(signature)] == signature:
            return reader(source, request)
    if source.suffix in _SUFFIXES and len(source.data):
        return _SUFFIXES[source.suffix](source, request)
    source, encoding = text.as_utf8(source, request.options.encoding)
    if formats.is_json(source):
        sheet = formats.read_json(source, request)
    elif formats.is_libsvm(source) and not request.options.separator:
        sheet = formats.read_libsvm(source, request)
    else:
        sheet = read_delimited(source, request)
    if request.options.encoding or encoding.startswith("utf"):
        return sheet
    message = f"{source.label} was read as {encoding} text{_example(source)}. If that is wrong, give --encoding."
    return replace(sheet, notes=(Note("encoding", (), message), *sheet.notes))


def _example(source: Source) -> str:
    """The first word outside ASCII, from which a reader can see at once whether the encoding is right."""
    found = re.search(rb"[A-Za-z]{0,12}[\x80-\xff][A-Za-z\x80-\xff]{0,40}", source.data[: 2**16])
    return f", as in {quoted(found[0].decode(errors='ignore'))}" if found else ""
