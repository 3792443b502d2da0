"""The user's overrides for reading a file."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from surefit.errors import OptionError

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}
_DECIMALS = {".": ".", ",": ",", "point": ".", "comma": ","}
OF_A_FORMAT = {
    "sheet": "workbooks",
    "separator": "separated text",
    "encoding": "text, Stata, SPSS and SAS",
    "header": "separated text and workbooks",
    "lines": "text and workbooks",
}


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is None is detected."""

    sheet: str | int | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    header: bool | None = None
    lines: str | None = None  # the first and the last to read, as in "1:61". They may be given as a pair.
    date_format: str | None = None
    na: tuple[str, ...] = ()  # more markers of a missing value. They may be given as one text, with commas.

    @property
    def finds_missing(self) -> bool:
        """Whether a column's own cells may show that a code or a word stands for a missing value."""
        return "none" not in self.na

    @property
    def span(self) -> slice:
        """The lines to read, counted from 0."""
        first, last = (self.lines or "1:").split(":")
        return slice(int(first) - 1, int(last) if last else None)

    def __post_init__(self) -> None:
        given: Any = self.lines
        if isinstance(given, tuple | list):
            object.__setattr__(self, "lines", ":".join("" if end is None else str(end) for end in given))
        given = self.na
        markers = given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
        object.__setattr__(self, "na", tuple(str(marker).strip() for marker in markers if marker is not None))
        if isinstance(self.sheet, bool) or not isinstance(self.sheet, str | int | None):
            raise OptionError(f"--sheet takes a sheet's name or its number from 1, not {self.sheet!r}.")
        if not isinstance(self.header, bool | None):
            raise OptionError(f"header is True or False (--header or --no-header), not {self.header!r}.")
        for name, check in _CHECKS.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check(str(value)))


def _separator(given: str) -> str:
    mark = _SEPARATORS.get(given.lower(), given)
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0':
        raise OptionError(f"--separator takes one punctuation mark, 'tab' or 'space', not {given!r}.")
    return mark


def _encoding(given: str) -> str:
    try:
        "a".encode(given)
    except (LookupError, ValueError):
        raise OptionError(f"--encoding {given!r} is not known. Usual ones are utf-8, utf-16, cp1252 and gbk.") from None
    return given


def _decimal(given: str) -> str:
    if given.lower() not in _DECIMALS:
        raise OptionError(f"--decimal takes '.' or ',', not {given!r}.")
    return _DECIMALS[given.lower()]


def _lines(given: str) -> str:
    found = re.fullmatch(r"([1-9][0-9]{0,14})?:([1-9][0-9]{0,14})?", given.replace(",", "").replace(" ", ""))
    if not found or (found[2] and int(found[2]) < int(found[1] or 1)):
        raise OptionError(f"--lines takes the first and the last line from 1, as in --lines 1:61, not {given!r}.")
    return f"{found[1] or 1}:{found[2] or ''}"


def _date_format(given: str) -> str:
    """A strftime pattern, or the order 'dmy', 'mdy' or 'ymd', to which DD/MM/YYYY and its like reduce."""
    if re.search("%[YyFDs]", given):
        return given
    order = "".join(dict.fromkeys(re.sub(r"[-/. ]", "", given.lower())))
    if order not in ("dmy", "mdy", "ymd"):
        raise OptionError(f"--date-format takes dmy, mdy, ymd or a pattern such as %d/%m/%Y, not {given!r}.")
    return order


_CHECKS = {
    "separator": _separator,
    "encoding": _encoding,
    "decimal": _decimal,
    "lines": _lines,
    "date_format": _date_format,
}


DETECTED = ReadOptions()  # with nothing overridden
