"""Which level a cell means, as look-up tables. The answers come from the reader that `predict` uses."""

import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from statistics import mode

import numpy as np

from surefit.graph.nodes import Node, lookup, lower, numeral, read_text
from surefit.tables import MISSING, UNSEEN, frame_column
from surefit.tables.meaning.spellings import NUMERAL
from surefit.tables.words import MARKERS
from surefit.terms.inputs import Category

ABSENT = -1  # the place of a missing value, where training had none
_ANSWERS = ("true", "false", "t", "f", "yes", "no", "y", "n")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_SHORT = 3  # up to this length, letter case can change the meaning: AA and Aa, or NaN and Nan


def place_of(category: Category) -> Node:
    """Return the cell's place among the levels, the place for any unseen level, or ABSENT."""
    unseen, levels = int(category.places(np.array(UNSEEN))), category.type.levels
    numbers = _numbers((*levels, *category.type.missing))
    words = (*levels, *(f"{level}." for level in levels), *category.type.missing, *MARKERS, *_ANSWERS)
    texts = sorted({each for word in words for each in _spellings(word)})
    places = _places(category, [*texts, *map(repr, numbers)])

    by_number = {number: places[repr(number)] for number in numbers if places[repr(number)] != unseen}
    alike = defaultdict(list)
    for text in texts:
        alike[text.translate(_ASCII_LOWER)].append(text)
    usual = {key: mode(places[text] for text in group) for key, group in alike.items()}
    exceptions = {text: places[text] for key, group in alike.items() for text in group if places[text] != usual[key]}
    by_word = {key: place for key, place in usual.items() if place != unseen}

    cell = read_text(category.type)
    return lookup(cell, exceptions, lookup(lower(cell), by_word, lookup(numeral(cell), by_number, unseen)))


def _spellings(word: str) -> set[str]:
    found = {word, word.lower(), word.upper(), word.title(), word.capitalize(), word.casefold()}
    if len(word) <= _SHORT:
        found.update(map("".join, product(*({letter.lower(), letter.upper()} for letter in word))))
    if re.fullmatch(r"\d{4}-\d\d-\d\d", word):
        found.update((f"{word} 00:00:00", f"{word}T00:00:00"))
    return found | {unicodedata.normalize("NFD", text) for text in found}


def _numbers(levels: Iterable[str]) -> list[float]:
    """Return the levels that are numbers, with 0 and 1 for no and yes. Doubles cannot tell long codes apart."""
    numerals = (level for level in levels if re.fullmatch(NUMERAL, level))
    exact = (float(level) for level in numerals if not re.fullmatch(r"[-+]?0*[1-9]\d{15,}", level))
    return sorted({0.0, 1.0, *exact})


def _places(category: Category, texts: list[str]) -> dict[str, int]:
    codes = frame_column(category.type.name, texts, category.type).values
    places = category.places(codes)
    places = np.where((codes == MISSING) & (places == len(category.levels)), ABSENT, places)
    return dict(zip(texts, places.tolist(), strict=True))
