"""From a text file's bytes to UTF-8, and to the separator between its cells."""

import codecs
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from surefit.core.sources.source import Source
from surefit.errors import DataError
from surefit.notes import Note, listed
from surefit.tables.files import limits
from surefit.tables.files.content import Content, spooled
from surefit.tables.sheet import Request, Sheet
from surefit.tables.words import folded, quoted

SAMPLE_BYTES = 2**16
_SAMPLE_LINES = 100
_SHOWN_LETTERS = 4  # Most Western languages have about so many accented letters in common use.
_SCAN_BYTES = 2**24  # that one thread or worker searches for letters outside ASCII
# A table holds few words. Offered more code pages, the detector mistakes Windows-1252 for them a third of the time.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "gb18030")
_SEP_LINE = re.compile(rb'"?sep=([^\r\n])"?[,;\t]*\r?\n', re.IGNORECASE)
_QUOTED = re.compile(r'(?<![^,;\t| \n])"[^"]*(?:""[^"]*)*(?:"|$)')
_CELL = re.compile(r'"(?:[^"]|"")*"(?!\S)|[^ \t]+')
_CELL_WITH_SPACES = re.compile(r"[^ \t]+(?: [^ \t]+)*")


def encoding_of(content: Content, given: str | None, kind: type[Source[int]] = Source) -> tuple[str, tuple[Note, ...]]:
    """Return the encoding that was given or that chardet finds, and a note if that is a guess."""
    if given or not (sample := _beyond_ascii(content, kind)):
        return codecs.lookup(given or "utf-8").name, ()
    import chardet

    found = chardet.detect(sample, max_bytes=SAMPLE_BYTES, include_encodings=_ENCODINGS, no_match_encoding=None)
    if found["encoding"] is None:
        raise DataError(
            f"Cannot tell the encoding of {content.label}. If it is text, give --encoding, such as cp1250 or "
            "mac_roman. If it is not text, unpack it, or save it as CSV, Excel or Parquet."
        )
    if (encoding := codecs.lookup(found["encoding"]).name).startswith("utf"):
        return encoding.removesuffix("-sig"), ()
    # The note is saved with a model, so it shows no word. In Chinese, even two characters may be a name.
    letters = Counter(re.findall(r"[^\0-\x7f]", sample.decode(encoding, "ignore")))
    shown = sorted(quoted(letter) for letter, _ in letters.most_common(_SHOWN_LETTERS if encoding == "cp1252" else 1))
    message = f"{content.label} was read as {encoding} text, with characters such as {listed(shown)}."
    return encoding, (Note("encoding", (), f"{message} If that is wrong, give --encoding."),)


def _beyond_ascii(content: Content, kind: type[Source[int]]) -> bytes:
    """Return a sample from where the text first leaves ASCII, which may be far down, or nothing if it never does."""

    def first_unusual(start: int) -> int:
        for chunk in content.chunks(start, start + _SCAN_BYTES):
            # As signed numbers, such bytes are negative. A zero is a sign of UTF-16.
            if (values := np.frombuffer(chunk, np.int8)).min() <= 0:
                return start + int((values <= 0).argmax())
            start += len(chunk)
        return len(content.data)

    first = kind.of(range(0, len(content.data) + 1, _SCAN_BYTES)).reduce(first_unusual, min)
    start = max(first - 1024, 0) // 4 * 4  # with some lines for context, and at a whole character of UTF-32
    return content.data[start : start + 2 * SAMPLE_BYTES] if first < len(content.data) else b""


def with_encoding_notes(sheet: Sheet, notes: tuple[Note, ...]) -> Sheet:
    """Add the notes of `encoding_of`, which concern only the columns that another encoding would change."""
    changed = sorted(
        name or f"c{place}"
        for place, (name, column) in enumerate(zip(sheet.names, sheet.columns, strict=False) if notes else (), 1)
        if not name.isascii() or (column.dtype == pl.String and column.str.contains(r"[^\x00-\x7f]").any())
    )
    return replace(sheet, notes=(*(replace(note, columns=tuple(changed)) for note in notes), *sheet.notes))


def has_plain_lines(content: Content, encoding: str) -> bool:
    """Whether the byte of a line feed ends each line, as it does not in UTF-16 or from an old Mac."""
    top = content.data[:SAMPLE_BYTES]
    return b"\0" not in "\n".encode(encoding) and 2 * (top.count(b"\r") - top.count(b"\r\n")) <= top.count(b"\n")


def as_utf8(content: Content, encoding: str) -> Content:
    """The content in UTF-8, with usual line ends and without a byte order mark."""
    plain = has_plain_lines(content, encoding)
    if plain and encoding == "utf-8" and content.data[:3] != codecs.BOM_UTF8:
        return content
    texts = (text.lstrip("\ufeff") for text in decoded(content, encoding))
    texts = (text if plain else re.sub(r"\r+\n|\r", "\n", text) for text in texts)
    return replace(content, data=spooled(text.encode(errors="replace") for text in texts))


def chosen_lines(content: Content, span: slice) -> Content:
    """Return a copy of some lines of a text that has plain line ends. Nothing after them is read."""
    start = content.after_lines(span.start)
    stop = span.stop and content.after_lines(span.stop - span.start, start)
    if not (data := spooled(content.chunks(start, stop))):
        raise DataError(f"{content.label} ends before line {span.start + 1:,}. Check --lines.")
    return replace(content, data=data, lines_before=span.start)


def decoded(content: Content, encoding: str = "utf-8") -> Iterator[str]:
    """The text, a chunk at a time."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=False)
    line = content.lines_before + 1
    try:
        for chunk in chain(content.chunks(), [b""]):
            yield decoder.decode(chunk, not chunk)
            line += chunk.count(b"\n")
    except UnicodeError as error:
        line += chunk[: getattr(error, "start", 0)].count(b"\n")
        raise DataError(
            f"Line {line:,} of {content.label} is not {encoding} text. "
            "Name the file's encoding with --encoding, such as cp1252 or gbk."
        ) from None


def lines_of(content: Content) -> Iterator[str]:
    """Return the lines of a text in UTF-8, each with its end. Only a line feed ends one."""
    deque(decoded(content), 0)  # This names the line of any byte that is not UTF-8.
    return map(bytes.decode, io.BytesIO(content.data[:]))


def sample_lines(content: Content) -> list[str]:
    lines = content.data[:SAMPLE_BYTES].decode(errors="replace").split("\n")
    whole = lines[:-1] if len(content.data) > SAMPLE_BYTES and len(lines) > 1 else lines
    return [line.rstrip("\r") for line in whole if line.strip()][:_SAMPLE_LINES]


def outside_quotes(content: Content) -> str:
    """The top of the text, with each quoted cell cut to one letter: what it holds says nothing of the dialect."""
    return _QUOTED.sub('"q"', content.data[: 4 * SAMPLE_BYTES].decode(errors="replace").replace("\0", ""))


def find_separator(content: Content, request: Request) -> tuple[Content, str]:
    """The content without its `sep=` line, and its separator: ' ' if aligned, '' for a single column.

    The columns that the user or the model named settle it, if just one mark sets any of them apart.
    """
    if declared := _SEP_LINE.match(content.data[:64]):
        content = replace(content, data=content.data[declared.end() - 1 :])
        return content, request.options.separator or declared[1].decode(errors="replace")
    lines, names = sample_lines(content), set(map(folded, request.expected))

    def sets_apart(mark: str) -> bool:
        cells = (cell for line in lines if mark in line.strip() for cell in (line.split(mark) if mark else [line]))
        return any(folded(cell).strip('"') in names for cell in cells)

    given = request.options.separator
    marks = [given] if given else list(filter(sets_apart, ",;\t|")) or list(filter(sets_apart, ["", " "]))[:1]
    if len(marks) == 1:
        return content, marks[0]
    import clevercsv

    sample = "\n".join(outside_quotes(content).splitlines()[:_SAMPLE_LINES])[: SAMPLE_BYTES // 4]
    if (dialect := clevercsv.Detector().detect(sample or "\n", delimiters=marks or list(",;\t| "))) is None:
        raise DataError(f"Cannot tell what separates the cells of {content.label}. Give --separator.")
    return content, dialect.delimiter or ""


def aligned_cell(content: Content) -> re.Pattern[str]:
    """What a cell looks like, in columns that are lined up with spaces."""
    sample = sample_lines(content)

    def regularity(cell: re.Pattern[str]) -> int:
        widths = Counter(len(cell.findall(line.removeprefix("#"))) for line in sample)
        return max((count for width, count in widths.items() if width > 1), default=0)

    # Where wide gaps alone give regular rows, a single space is part of a name such as New York.
    return max(_CELL, _CELL_WITH_SPACES, key=regularity)


def aligned_to_tabs(content: Content, cell: re.Pattern[str]) -> Content:
    """Return the text with one tab between its cells, and the same lines."""
    limits.check_lines(content.data[:], 1, content.label)
    lines = "".join(decoded(content)).replace("\r\n", "\n").split("\n")
    return replace(content, data="\n".join("\t".join(cell.findall(line.removeprefix("# "))) for line in lines).encode())
