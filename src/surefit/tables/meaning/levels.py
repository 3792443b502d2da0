"""A category's levels: which spellings are one level, which are missing, and their order."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from decimal import Decimal
from itertools import compress, filterfalse, product

import numpy as np
import polars as pl

from surefit.notes import Note, listed
from surefit.tables.columns import MISSING, UNSEEN, Column, ColumnType, spelt
from surefit.tables.meaning.cells import Cells
from surefit.tables.meaning.spellings import NUMERAL
from surefit.tables.words import MARKERS, folded, quoted, trimmed, truth

# These three are missing among numbers, but among words they are answers.
_MARKERS_AMONG_WORDS = MARKERS - {"none", "nil", "missing"}
_CAPITALS = re.compile("[A-Z]{2,5}")
_CODE = re.compile(r"(?<!\S)\S*\d\S*")
_NUMERAL = re.compile(NUMERAL)
_MIDNIGHT = re.compile(r"(?<=^\d{4}-\d\d-\d\d)[ T]00:00:00(\.0+)?$")


def as_category(cells: Cells) -> Column:
    """Return the column with the levels that its cells show, or with those of the model."""
    name, texts, exact = cells.name, _spellings(cells), cells.role == "key"
    if cells.trained:
        return Column(cells.trained, _spread(cells, _known_codes(texts, cells.trained)))
    if cells.are_rising_integers:  # Each has one spelling, so no rule has anything to decide.
        return Column(ColumnType(name, "category", tuple(texts)), cells.codes)
    words, counts = list(map(_word, texts)), cells.counts.tolist()
    rows: dict[str, float] = {}
    for word, count in zip(words, counts, strict=True):
        if count:
            rows[word] = rows.get(word, 0) + count
    present = list(filterfalse(_marker_test(rows, cells.typed), rows))
    # As keys, 12e3 and 120e2 are two codes.
    if numeric := all(map(_NUMERAL.fullmatch, present)) and not (exact and "e" in "".join(present).lower()):
        level_of = _numeral_levels(present)
    else:
        level_of = {word: word for word in present} if exact else _word_levels(present, rows)
    levels = list(dict.fromkeys(level_of.values()))
    if cells.dtype is not pl.Enum:
        levels.sort(key=(lambda level: (Decimal(level), level)) if numeric else None)
    code_of = {level: code for code, level in enumerate(levels)}
    codes = [code_of[level_of[word]] if word in level_of else MISSING for word in words]
    notes: tuple[Note, ...] = ()
    if not numeric and len(levels) < len(words):
        notes = _spelling_notes(name, list(compress(texts, counts)), level_of)
        if markers := [quoted(word) for word in rows if word and word not in level_of]:
            notes += (Note("marker", (name,), f"In {name}, {listed(markers, 4)} was taken as missing."),)
    if "NA" in code_of and not cells.typed:
        message = f"NA in {name} was taken as a level, since most of its other levels are such codes too."
        notes += (Note("level", (name,), message),)
    return Column(ColumnType(name, "category", tuple(levels), key=exact and not numeric), _spread(cells, codes), notes)


def _known_codes(texts: list[str], trained: ColumnType) -> list[int]:
    """Return each text's place among a model's levels: the same text, or else the same word, number or answer."""
    exact = dict(zip(trained.levels, range(len(trained.levels)), strict=True))
    codes = [exact.get(text, UNSEEN) for text in texts]
    if UNSEEN not in codes:
        return codes
    match = _matching(trained)
    return [match(_word(text)) if code == UNSEEN else code for text, code in zip(texts, codes, strict=True)]


def _spread(cells: Cells, codes: list[int]) -> np.ndarray:
    """Return a code for each row, from one for each label."""
    return np.array([*codes, MISSING], np.int32).take(cells.codes)


def _word(text: str) -> str:
    """A date is the same level whether it was typed, in a workbook or in text."""
    return trimmed(_MIDNIGHT.sub("", text) if ":" in text else text)


def _matching(trained: ColumnType) -> Callable[[str], int]:
    levels = trained.levels
    # Where letter case tells two levels apart, a new spelling may well be a third.
    folding = str if trained.key else _folding(levels)
    keys: list[Callable[[str], object]] = [str, *[folding] * (len(set(map(folding, levels))) == len(levels)), _number]
    if len(levels) == 2 and set(map(truth, levels)) == {True, False}:
        keys.append(lambda text: truth(spelt(float(text)) if _NUMERAL.fullmatch(text) else text))
    lookups, missing = [(key, _unambiguous(map(key, levels))) for key in keys], _marker_test(levels)

    def code(text: str) -> int:
        for spelling, (key, codes) in product(dict.fromkeys([text, text.removesuffix(".")]), lookups):
            if (found := codes.get(key(spelling))) is not None:
                return found
        return MISSING if missing(text) else UNSEEN

    return code


def _unambiguous(keys: Iterable[object]) -> dict[object, int | None]:
    codes: dict[object, int | None] = {None: None}
    for code, key in enumerate(keys):
        codes[key] = None if key in codes else code
    return codes


def _number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMERAL.fullmatch(text) else None


def _spellings(cells: Cells) -> list[str]:
    """Return the labels, with a point for the decimal comma if all of them are numbers."""
    texts = cells.labels
    if (cells.options.decimal or cells.locale.decimal) == ",":
        numerals = [text for text in map(trimmed, texts) if text.lower() not in MARKERS]
        if all(re.fullmatch(r"-?\d+(,\d+)?", text) for text in numerals):
            return [text.replace(",", ".") for text in texts]
    return texts


def _marker_test(words: Iterable[str], typed: bool = False) -> Callable[[str], bool]:
    """Return a test of whether a text means 'missing' in a column that holds these words."""
    others = [word for word in words if word.lower() not in MARKERS]
    if all(map(_NUMERAL.fullmatch, others)) and others:
        return lambda text: text.lower() in MARKERS
    if typed:
        return lambda text: not text
    # Sodium, and names.
    spared = {"Na", "Nan", "Nat", "NAT", "nat"}
    if 2 * sum(bool(_CAPITALS.fullmatch(word)) and truth(word) is None for word in others) > len(others):
        spared.add("NA")
    if any(not word.strip("+") for word in others):
        spared |= {"-", "--", "---"}
    return lambda text: text.lower() in _MARKERS_AMONG_WORDS and text not in spared


def _numeral_levels(words: list[str]) -> dict[str, str]:
    """4.0 is 4, but a code such as 007 keeps its zeros, and so does 1.10 in a column that also has 1.1."""
    fractions = [float(word) for word in filterfalse(str.isdigit, words) if float(word) % 1]
    are_codes = len(set(fractions)) < len(fractions)

    def level(word: str) -> str:
        if are_codes and float(word) % 1:
            return word
        return spelt(int(word) if word.lstrip("-").isdigit() else float(word))

    return {word: word if word.isdigit() else level(word) for word in words}


def _folding(words: Iterable[str]) -> Callable[[str], object]:
    """Return what the spellings of one level share.

    Letter case tells short codes apart (AA, Aa, aa), unless all of them are yes or no. Codes with digits keep their
    case too, which tells accounts apart in some systems.
    """

    def is_code(word: str) -> bool:
        return len(word) <= 2 and word.isalpha()

    answers = all(truth(word) is not None for word in words if is_code(word))

    def shared(word: str) -> object:
        if is_code(word) and not (answers and truth(word) is not None):
            return word
        return folded(word), *(code.rstrip(".") for code in _CODE.findall(word))

    return shared


def _word_levels(words: list[str], rows: dict[str, float]) -> dict[str, str]:
    """Each word's level is its commonest spelling. One with a stray full stop has at most half as many rows."""
    if len({folded(word).rstrip(".") for word in words}) == len(words):
        return dict(zip(words, words, strict=True))
    folding = _folding(words)
    key_of = {word: folding(word) for word in words}
    for word in words:
        if word.endswith(".") and word[:-1] in key_of and 2 * rows[word] <= rows[word[:-1]]:
            key_of[word] = key_of[word[:-1]]
    chosen: dict[object, str] = {}
    for word in sorted(words, key=lambda word: (-rows[word], not word.istitle(), word)):
        chosen.setdefault(key_of[word], word)
    return {word: chosen[key] for word, key in key_of.items()}


def _spelling_notes(name: str, texts: list[str], level_of: dict[str, str]) -> tuple[Note, ...]:
    spellings = defaultdict(list)
    for text in texts:
        if (level := level_of.get(_word(text))) is not None:
            spellings[level].append(_MIDNIGHT.sub("", text))
    merged = [
        f"{quoted(text)} as {quoted(level)}"
        for level, variants in spellings.items()
        for text in variants
        if len(variants) > 1 and text != level
    ]
    if not merged:
        return ()
    message = (
        f"Levels of {name} that differ only in letter case, spaces or a full stop were merged: {listed(merged, 4)}."
    )
    return (Note("spelling", (name,), message),)
