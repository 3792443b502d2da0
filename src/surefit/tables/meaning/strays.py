"""A column of text in which only some cells are numbers or dates: a category, or values with faults among them."""

import re
from functools import cache

import numpy as np
import polars as pl

from surefit.notes import counted
from surefit.tables.meaning import spellings
from surefit.tables.meaning.cells import SHORT, Cells
from surefit.tables.words import MARKERS, PADDING

MANY_VALUES = 10  # Rating scales have fewer.
FEW_LEVELS = 20  # Up to so many values can each be a level.
_GLANCE = 20  # cells, which spare a long column of numbers from being looked at one by one
# Slips of the hand are rarer and less varied than this: 3 different ones that make up a fiftieth of the values, or 20.
_FEWEST_CODES, _SHARE_OF_CODES = 3, 0.02
_BOUND = r"^(?:[<>≤≥]=? ?\d|\d+ ?(?:\+$|[-–] ?\d+$|or |and ))"  # as in 3+, <5, 5-9 and '3 or more'
_CODE = r"^[\p{L}\d][\p{L}\d./ _-]*$"
_PLAIN_MARKS = str.maketrans(spellings.LOOKALIKES)


def are_varied(rows: np.ndarray) -> bool:
    """Whether distinct values with so many rows each are measurements: they are many, or seldom recur."""
    return len(rows) >= MANY_VALUES or MANY_VALUES <= 2 * len(rows) > rows.sum()


def holds_words(cells: Cells) -> bool:
    """Whether the cells are text of which too little has the form of a number or a date for any to need parsing."""
    if cells.dtype is not pl.String or cells.options.date_format:
        return False
    if len(cells.held) > SHORT and set(map(_is_quantity, cells.sample(_GLANCE).labels)) - {None} == {True}:
        return False
    found = list(map(_is_quantity, cells.labels))
    if True not in found:
        return False in found
    values, words = (cells.counts[[each is side for each in found]] for side in (True, False))
    return not _outweigh(values, words) and not (len(words) <= _FEWEST_CODES and are_varied(values))


def _is_quantity(text: str) -> bool | None:
    """Whether a text has the form of a number or a date. For a marker of a missing value, it is None."""
    text = text.strip(PADDING)
    if text.lower() in MARKERS:
        return None
    if text.isalpha():  # The pattern is slow to fail.
        return text.lower() in ("inf", "infinity")
    return bool(_any_quantity().match(text if text.isascii() else text.translate(_PLAIN_MARKS)))


@cache
def _any_quantity() -> re.Pattern[str]:
    """The patterns by which polars parses numbers and dates, in Python's syntax."""
    return re.compile(re.sub(r"\(\?<\w+>", "(?:", spellings.ANY_QUANTITY).replace(r"\p{L}", r"[^\W\d_]"))


def is_mostly(cells: Cells, parsed: pl.Series) -> bool:
    """Whether the `parsed` ones of the texts outweigh the others."""
    rows, chosen = cells.counts[cells.present], parsed.to_numpy()
    return _outweigh(rows[chosen], rows[~chosen])


def _outweigh(values: np.ndarray, words: np.ndarray) -> bool:
    """Whether values fill half of the rows or are far more varied than the words, given the rows of each of them."""
    return bool(values.sum() >= max(words.sum(), 1) or len(values) > max(FEW_LEVELS, 2 * len(words)))


def are_levels(cells: Cells, parsed: pl.Series) -> bool:
    """Whether the texts that did not parse make the column a category: 3+ beside 0, 1, 2, or PC 1700 beside 34007."""
    strays, rows = cells.texts.filter(~parsed), cells.counts[cells.present]
    if len(rows) <= FEW_LEVELS and not are_varied(rows[parsed.to_numpy()]):
        return bool(rows[~parsed.to_numpy()].max() > 1 or strays.str.contains(_BOUND).all())
    if cells.texts.filter(parsed).str.contains(r"^0\d").sum() >= _FEWEST_CODES:
        return True  # Only codes are padded with zeros.
    # With a unit, a bound or a letter in place of a digit, as in 12 kg, 3 or more and 12OO, a cell is still a quantity.
    codes = strays.str.contains(_CODE) & ~strays.str.contains(rf"{spellings.NUMBER}|{_BOUND}|^\D*$|^[\d.OolI]*$")
    return codes.sum() >= np.clip(_SHARE_OF_CODES * len(rows), _FEWEST_CODES, FEW_LEVELS)


def fault(cells: Cells, failed: pl.Series, noun: str, remedy: str = "") -> Exception:
    """The error for texts that are not what the rest of their column is."""
    count = cells.rows_with(failed)
    others = f" ({counted(count, 'such cell')} in all)" if count > 1 else ""
    otherwise = "" if cells.trained else ", or give the column to --categorical or --exclude"
    return cells.error(
        f"holds {noun}s{' in the model' if cells.trained else ''}, but {cells.first(failed)} is not one{others}. "
        f"Correct it, give it to --na if it means missing{remedy}{otherwise}."
    )
