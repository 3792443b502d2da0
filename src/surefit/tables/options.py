"""The user's overrides for reading a file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from surefit.option import SWITCH, Kind, OptionSet, option, require

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}
_DECIMALS = {".": ".", ",": ",", "point": ".", "comma": ","}
_ORDERS = ("dmy", "mdy", "ymd")
OF_A_FORMAT = {
    "sheet": "workbooks",
    "separator": "separated text",
    "encoding": "text, Stata, SPSS and SAS",
    "header": "separated text and workbooks",
    "lines": "text and workbooks",
}


def _sheet(given: Any) -> Any:
    require(isinstance(given, str | int) and not isinstance(given, bool))
    return given


def _separator(given: Any) -> str:
    mark = _SEPARATORS.get(str(given).lower(), str(given))
    require(len(mark) == 1 and mark.isascii() and not mark.isalnum() and mark not in '"\r\n\0')
    return mark


def _encoding(given: Any) -> str:
    try:
        "a".encode(str(given))
    except LookupError:
        raise ValueError from None
    return str(given)


def _decimal(given: Any) -> str:
    require(str(given).lower() in _DECIMALS)
    return _DECIMALS[str(given).lower()]


def _lines(given: Any) -> str:
    """Return the first and the last as in "1:61". They may be given as a pair."""
    if isinstance(given, tuple | list):
        given = ":".join("" if end is None else str(end) for end in given)
    found = re.fullmatch(r"([1-9][0-9]{0,14})?:([1-9][0-9]{0,14})?", re.sub("[, ]", "", str(given)))
    if not found or (found[2] and int(found[2]) < int(found[1] or 1)):
        raise ValueError
    return f"{found[1] or 1}:{found[2] or ''}"


def _date_format(given: Any) -> str:
    """Return a strftime pattern, or the order 'dmy', 'mdy' or 'ymd', to which DD/MM/YYYY and its like reduce."""
    if re.search("%[YyFDs]", str(given)):
        return str(given)
    require((order := "".join(dict.fromkeys(re.sub(r"[-/. ]", "", str(given).lower())))) in _ORDERS)
    return order


def _markers(given: Any) -> tuple[str, ...]:
    markers = given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
    return tuple(str(marker).strip() for marker in markers if marker is not None)


@dataclass(frozen=True, init=False)
class ReadOptions(OptionSet):
    """Whatever is None is detected."""

    sheet: str | int | None = option(
        None,
        Kind(_sheet, "a sheet's name or its number from 1", "NAME"),
        "The sheet of a workbook, by name or by number from 1.",
    )
    separator: str | None = option(
        None,
        Kind(_separator, "one punctuation mark, 'tab' or 'space'", "CHAR", ("tab", "space")),
        "Between the cells of a text file, or 'tab' or 'space'.  [detected]",
    )
    encoding: str | None = option(
        None,
        Kind(_encoding, "a known encoding, such as utf-8, utf-16, cp1252 or gbk", "NAME"),
        "Of the text in a file, such as cp1252.  [detected]",
    )
    decimal: str | None = option(None, Kind(_decimal, "'.' or ','", ".|,"), "The decimal mark.  [detected]")
    header: bool | None = option(None, SWITCH, "Whether the first row holds the names.  [detected]")
    lines: str | None = option(
        None,
        Kind(_lines, "the first and the last line from 1, as in --lines 1:61", "FIRST:LAST"),
        "Read only these lines of a text file or rows of a sheet, with the header.  [all]",
    )
    date_format: str | None = option(
        None,
        Kind(_date_format, "dmy, mdy, ymd or a pattern such as %d/%m/%Y", "FORMAT", _ORDERS),
        "dmy, mdy, ymd, or a pattern such as %d/%m/%Y.  [detected]",
    )
    na: tuple[str, ...] = option(
        (),
        Kind(_markers, "markers", "A,B|none"),
        "More markers of a missing value, such as -200,age=999; 'none' stops finding them.",
    )

    @property
    def finds_missing(self) -> bool:
        """Whether a column's own cells may show that a code or a word stands for a missing value."""
        return "none" not in self.na

    @property
    def span(self) -> slice:
        """The lines to read, counted from 0."""
        first, last = (self.lines or "1:").split(":")
        return slice(int(first) - 1, int(last) if last else None)


DETECTED = ReadOptions()  # with nothing overridden
