"""Levels as people name and list them."""

import re
from collections.abc import Sequence

from surefit.tables import truth

_NUMBER = re.compile(r"(?<![\w.])-?\d{1,3}(?:,\d{3})+(?!\d)|(?<![\w.])-?\d+(?:\.\d+)?|\d+(?:\.\d+)?")
_BELOW = re.compile(r"<|≤|under|below|less|fewer|up to|以下|-inf", re.IGNORECASE)
_ABOVE = re.compile(r">|≥|\+|over|above|more|以上", re.IGNORECASE)
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6}


def find_level(levels: Sequence[str], asked: str) -> str | None:
    """Return the one level that is the same text, or else the same number, word or answer."""

    def loosely(label: str) -> object:
        try:
            return float(label)
        except ValueError:
            return label.strip().casefold()

    for same in (str, loosely, truth):
        matches = [label for label in levels if same(label) == same(asked) and same(label) is not None]
        if len(matches) == 1:
            return matches[0]
    return None


def natural_order(levels: Sequence[str]) -> list[int]:
    """Return the levels' places, with bands such as <25, 25-29 and 120+ in the order of their numbers.

    Only the alphabet's order is changed, since any other was declared. Levels without a number come last.
    """
    spelt = [level for level in levels if _NUMBER.search(level)]
    if spelt != sorted(spelt) or 2 * len(spelt) <= len(levels):
        return list(range(len(levels)))

    def key(level: str) -> tuple[bool, str, float, int]:
        if not (found := _NUMBER.search(level)):
            return True, "", 0, 0
        side = -1 if _BELOW.search(level) else int(bool(_ABOVE.search(level)))
        stem = re.sub(r"than|[\W_]", "", _ABOVE.sub("", _BELOW.sub("", level[: found.start()])))
        multiple = re.search(r"(?<=\d)[kKM]\b", level)
        return False, stem, float(found[0].replace(",", "")) * (_MULTIPLES[multiple[0]] if multiple else 1), side

    return sorted(range(len(levels)), key=lambda place: key(levels[place]))
