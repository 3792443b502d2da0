"""A category's levels: which spellings are one level, which are missing, and their order."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from decimal import Decimal

import numpy as np
import polars as pl

from surefit.notes import Note, listed
from surefit.tables.columns import MISSING, UNSEEN, Column, ColumnType
from surefit.tables.meaning.cells import Cells
from surefit.tables.meaning.numbers import spelt
from surefit.tables.words import MARKERS, folded, quoted, trimmed, truth

# Missing among numbers, but among words they are answers.
_ALSO_WORDS = {"none", "nil", "missing"}
_NUMERAL = re.compile(r"[-+]?([0-9]{1,40}\.?[0-9]{0,40}|\.[0-9]{1,40})([eE][-+]?[0-9]{1,2})?")
_PADDED = re.compile(r"0[0-9]+")
_MIDNIGHT = re.compile(r"(?<=^\d{4}-\d\d-\d\d)[ T]00:00:00(\.0+)?$")


def as_category(cells: Cells) -> Column:
    texts, counts = _spellings(cells), cells.counts.tolist()
    rows: Counter[str] = Counter()
    for text, count in zip(texts, counts, strict=True):
        if count:
            rows[trimmed(text)] += count
    words = _without_markers(rows)
    numeric = all(map(_NUMERAL.fullmatch, words))
    level_of = _numeral_levels(words) if numeric else _word_levels(words, rows)
    levels = list(dict.fromkeys(level_of.values()))
    if not isinstance(cells.series.dtype, pl.Enum):
        levels.sort(key=(lambda level: (Decimal(level), level)) if numeric else None)
    code_of = {level: code for code, level in enumerate(levels)}
    codes = [code_of[level_of[word]] if word in level_of else MISSING for word in map(trimmed, texts)]
    occurring = [text for text, count in zip(texts, counts, strict=True) if count]
    notes = () if numeric else _spelling_notes(cells.name, occurring, level_of)
    if "NA" in code_of:
        message = f"NA in {cells.name} was taken as a level, since its other levels are such codes too."
        notes += (Note("level", (cells.name,), message),)
    return Column(ColumnType(cells.name, "category", tuple(levels)), _spread(cells, codes), notes)


def as_known_category(cells: Cells, trained: ColumnType) -> Column:
    """Each value's level: the same text, or else the same word, number or answer."""
    fold = _folding(trained.levels)
    keys: list[Callable[[str], object]] = [str, fold, _number]
    if len(trained.levels) == 2 and set(map(truth, trained.levels)) == {True, False}:
        keys.append(lambda text: truth(spelt(float(text)) if _NUMERAL.fullmatch(text) else text))
    lookups = [(key, _unambiguous(map(key, trained.levels))) for key in keys]

    def code(text: str) -> int:
        for key, codes in lookups:
            if (found := codes.get(key(text))) is not None:
                return found
        return MISSING if missing(text) else UNSEEN

    missing = _marker_test(trained.levels)
    return Column(trained, _spread(cells, [code(trimmed(text)) for text in _spellings(cells)]))


def _unambiguous(keys: Iterable[object]) -> dict[object, int | None]:
    codes: dict[object, int | None] = {None: None}
    for code, key in enumerate(keys):
        codes[key] = None if key in codes else code
    return codes


def _number(text: str) -> Decimal | None:
    return Decimal(text) if _NUMERAL.fullmatch(text) else None


def _spellings(cells: Cells) -> list[str]:
    distinct, dtype = cells.distinct, cells.series.dtype
    if dtype == pl.Boolean:
        return [text.title() for text in distinct]
    if dtype.is_numeric():
        # Through text, so that a float32 0.1 is not spelt 0.10000000149.
        return distinct.cast(pl.String).to_list()
    texts: list[str] = distinct.to_list()
    if (cells.options.decimal or cells.locale.decimal) == ",":
        numerals = [text for text in map(trimmed, texts) if text.lower() not in MARKERS]
        if all(re.fullmatch(r"-?\d+(,\d+)?", text) for text in numerals):
            return [text.replace(",", ".") for text in texts]
    # A date is the same level whether it was typed, in a workbook or in text.
    return [_MIDNIGHT.sub("", text) for text in texts]


def _spread(cells: Cells, codes: list[int]) -> np.ndarray:
    return np.array([*codes, MISSING], np.int32).take(cells.codes)


def _marker_test(words: Iterable[str]) -> Callable[[str], bool]:
    """Tells whether a text means 'missing' in a column that holds these words."""
    others = [word for word in words if word.lower() not in MARKERS]
    if all(map(_NUMERAL.fullmatch, others)) and others:
        return lambda text: text.lower() in MARKERS
    # Sodium, and names.
    spared = {"Na", "Nan", "Nat", "NAT", "nat"}
    if others and all(re.fullmatch("[A-Z]{2,5}", word) for word in others) and None in map(truth, others):
        spared.add("NA")
    if any(set(word) == {"+"} for word in others):
        spared |= {"-", "--", "---"}
    markers = MARKERS - _ALSO_WORDS
    return lambda text: text.lower() in markers and text not in spared


def _without_markers(words: Iterable[str]) -> list[str]:
    missing = _marker_test(words)
    return [word for word in words if not missing(word)]


def _numeral_levels(words: list[str]) -> dict[str, str]:
    """4.0 is 4, but a code such as 007 keeps its zeros."""

    def level(word: str) -> str:
        return word if _PADDED.fullmatch(word) else spelt(int(word) if word.lstrip("-").isdigit() else float(word))

    return {word: level(word) for word in words}


def _folding(words: Iterable[str]) -> Callable[[str], str]:
    """Letter case tells short codes apart (AA, Aa, aa), unless all of them are yes or no."""

    def is_code(word: str) -> bool:
        return len(word) <= 2 and word.isalpha()

    answers = all(truth(word) is not None for word in words if is_code(word))
    return lambda word: word if is_code(word) and not (answers and truth(word) is not None) else folded(word)


def _word_levels(words: list[str], rows: Counter[str]) -> dict[str, str]:
    """Each word's level is its commonest spelling."""
    fold = _folding(words)
    chosen: dict[str, str] = {}
    for word in sorted(words, key=lambda word: (-rows[word], not word.istitle(), word)):
        chosen.setdefault(fold(word), word)
    return {word: chosen[fold(word)] for word in words}


def _spelling_notes(name: str, texts: list[str], level_of: dict[str, str]) -> tuple[Note, ...]:
    spellings = defaultdict(list)
    for text in texts:
        if (level := level_of.get(trimmed(text))) is not None:
            spellings[level].append(text)
    merged = [
        f"{quoted(text)} as {quoted(level)}"
        for level, variants in spellings.items()
        for text in variants
        if len(variants) > 1 and text != level
    ]
    if not merged:
        return ()
    message = f"Levels of {name} that differ only in letter case or spaces were merged: {listed(merged, 4)}."
    return (Note("spelling", (name,), message),)
