"""From a text file's bytes to UTF-8, and to the separator between its cells."""

import codecs
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit.errors import DataError
from surefit.notes import Note
from surefit.tables.files.content import Content
from surefit.tables.sheet import Request
from surefit.tables.words import folded, quoted

_SAMPLE_BYTES = 2**16
_SAMPLE_LINES = 60
# A table holds few words. Offered more code pages, chardet mistakes Windows-1252 for them half the time.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "gb18030")
_SEP_LINE = re.compile(rb'"?sep=([^\r\n])"?[,;\t]*\r?\n', re.IGNORECASE)
_CELL = re.compile(r'"(?:[^"]|"")*"(?!\S)|[^ \t]+')
_CELL_WITH_SPACES = re.compile(r"[^ \t]+(?: [^ \t]+)*")


def as_utf8(content: Content, encoding: str | None) -> tuple[Content, str]:
    """The content in UTF-8 with usual line ends, and the encoding that it had."""
    encoding = encoding_of(content, encoding)
    if encoding != "utf-8" or content.data[:3] == codecs.BOM_UTF8:
        content = with_text(content, decoded(content, encoding).lstrip("\ufeff"))
    if re.search(rb"\r[^\n]", content.data[:_SAMPLE_BYTES]):
        content = replace(content, data=re.sub(rb"\r+\n|\r", b"\n", content.data[:]))
    return content, encoding


def with_text(content: Content, text: str) -> Content:
    return replace(content, data=text.encode(errors="replace"))


def decoded(content: Content, encoding: str = "utf-8") -> str:
    try:
        return str(content.data[:], encoding)
    except UnicodeError as error:
        line = content.data[: getattr(error, "start", 0)].count(b"\n") + 1 + content.lines_before
        raise DataError(
            f"Line {line:,} of {content.label} is not {encoding} text. "
            "Name the file's encoding with --encoding, such as cp1252 or gbk."
        ) from None


def encoding_of(content: Content, given: str | None) -> str:
    return codecs.lookup(given or _detected(content)).name


def encoding_notes(content: Content, encoding: str, given: str | None) -> tuple[Note, ...]:
    """With the first word outside ASCII, from which a reader can see at once whether the encoding is right."""
    if given or encoding.startswith("utf"):
        return ()
    found = re.search(rb"[A-Za-z]{0,12}[\x80-\xff][A-Za-z\x80-\xff]{0,40}", content.data[:_SAMPLE_BYTES])
    example = f", as in {quoted(found[0].decode(errors='ignore'))}" if found else ""
    message = f"{content.label} was read as {encoding} text{example}. If that is wrong, give --encoding."
    return (Note("encoding", (), message),)


def _detected(content: Content) -> str:
    # ASCII needs no decoding, and importing chardet takes longer than a small fit.
    if all(np.frombuffer(chunk, np.int8).min() > 0 for chunk in content.chunks()):
        return "utf-8"
    import chardet

    data = content.data[:]
    found = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS, compat_names=False)
    if found["encoding"] is None:
        raise DataError(
            f"{content.label} is not text, or a table in a format that surefit reads. "
            "Save it as CSV, Excel or Parquet or, if it is text, give --encoding."
        )
    return found["encoding"]


def sample_lines(content: Content) -> list[str]:
    lines = content.data[:_SAMPLE_BYTES].decode(errors="replace").split("\n")
    whole = lines[:-1] if len(content.data) > _SAMPLE_BYTES and len(lines) > 1 else lines
    return [line.rstrip("\r") for line in whole if line.strip()][:_SAMPLE_LINES]


def find_separator(content: Content, request: Request) -> tuple[Content, str]:
    """The content without its `sep=` line, and its separator: ' ' if aligned, '' for a single column."""
    if declared := _SEP_LINE.match(content.data[:64]):
        content = replace(content, data=content.data[declared.end() - 1 :])
        return content, request.options.separator or declared[1].decode(errors="replace")
    if request.options.separator:
        return content, request.options.separator
    lines = sample_lines(content)
    marks = _candidates(lines, request.expected)
    if len(marks) < 2:
        return content, "".join(marks)
    import clevercsv

    sample = "\n".join(lines)[: _SAMPLE_BYTES // 4].replace("\0", "")
    dialect = clevercsv.Detector().detect(sample, delimiters=marks)
    if dialect is None or not dialect.delimiter:
        raise DataError(f"Cannot tell what separates the cells of {content.label}. Give --separator.")
    return content, dialect.delimiter


def _candidates(lines: list[str], expected: Sequence[str]) -> list[str]:
    """The marks that occur throughout and, if any does, set apart a name that the model needs."""
    names = set(map(folded, expected))

    def names_a_cell(mark: str) -> bool:
        cells = (cell for line in lines if mark in line.strip() for cell in line.split(mark))
        return any(folded(cell).strip('"') in names for cell in cells)

    bare = [line.strip(" ") for line in re.sub(r'"[^"\n]*"', "q", "\n".join(lines)).split("\n")]
    marks = [mark for mark in ",;\t| " if 3 * sum(mark in line for line in bare) >= len(bare)]
    if named := [mark for mark in marks if names and names_a_cell(mark)]:
        marks = named
    elif any(folded(line).strip('"') in names for line in lines):
        return []
    return [mark for mark in marks if mark != " "] or marks


def aligned_cell(content: Content) -> re.Pattern[str]:
    """What a cell looks like, in columns that are lined up with spaces."""
    sample = sample_lines(content)

    def regularity(cell: re.Pattern[str]) -> int:
        widths = Counter(len(cell.findall(line.removeprefix("#"))) for line in sample)
        return max((count for width, count in widths.items() if width > 1), default=0)

    # Where wide gaps alone give regular rows, a single space is part of a name such as New York.
    return max(_CELL, _CELL_WITH_SPACES, key=regularity)


def aligned_to_tabs(content: Content, cell: re.Pattern[str]) -> Content:
    lines = decoded(content).replace("\r\n", "\n").split("\n")
    return with_text(content, "\n".join("\t".join(cell.findall(line.removeprefix("# "))) for line in lines))
