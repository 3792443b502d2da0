"""What a column means: one ordered list of rules, of which the first that applies gives its type and values."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from surefit.notes import Note
from surefit.tables.columns import Column
from surefit.tables.meaning import amounts, dates, durations, missing
from surefit.tables.meaning.cells import Cells
from surefit.tables.meaning.levels import as_category
from surefit.tables.meaning.spellings import FOOTNOTED, SIZES
from surefit.tables.meaning.strays import are_varied, holds_words
from surefit.tables.words import PADDING


def is_plainly_category(cells: Cells) -> bool:
    """Say whether the user or the frame declares the column a category, or it is text that is plainly words."""
    return cells.categorical or cells.dtype in (pl.Boolean, pl.Enum, pl.Categorical) or holds_words(cells)


def _plain_categories(cells: Cells) -> Column | None:
    return as_category(cells) if cells.trained or is_plainly_category(cells) else None


def _values_and_a_word(cells: Cells) -> Column | None:
    """Many different numbers or dates, and one repeated word or sign for those that are missing."""
    if not (found := missing.repeated_word(cells)):
        return None
    column = _read_without(cells, *found)
    return None if column.type.kind == "category" else column


def _footnoted_numbers(cells: Cells) -> Column | None:
    """Figures of which some have a statistical office's flags, such as p for provisional."""
    if cells.dtype is not pl.String or not (flagged := cells.texts.str.contains(FOOTNOTED)).any():
        return None
    # Letters after every number are units, as is bn, and a few recurring values are levels.
    bare = not cells.trained.unit if cells.trained else cells.texts.str.contains(r"\d$").any()
    sized = cells.texts.str.extract(FOOTNOTED, 2).is_in(list(SIZES)).any()
    if sized or not bare or not (cells.trained or are_varied(cells.counts[cells.present])):
        return None
    column = read_column(replace(cells, held=cells.series.str.strip_chars(PADDING).str.replace(FOOTNOTED, "$1")))
    message = f"{cells.name} was read as numbers, without footnote letters such as that of {cells.first(flagged)}."
    note = Note("number", (cells.name,), message)
    return (
        replace(column, notes=(note, *column.notes)) if column.type.kind == "number" and not column.type.unit else None
    )


# A new spelling is one more entry. Each has the kind of column that it gives, since a model's column is read by the
# rules of its kind alone. Those that are quick come first, so that a clean file meets no pattern.
RULES: tuple[tuple[str | None, Callable[[Cells], Column | None]], ...] = (
    ("category", _plain_categories),
    ("date", dates.typed_dates),
    ("number", durations.typed_durations),
    ("date", dates.compact_dates),  # 20240131
    ("date", dates.serial_dates),  # 45322
    ("number", amounts.plain_numbers),  # -1.5e3
    ("number", _footnoted_numbers),  # 35950 p
    (None, _values_and_a_word),  # 12.5, unknown
    ("date", dates.written_dates),  # 31 Jan 2024, 2012Q1
    ("number", durations.written_durations),  # 6:45, 3:41:07
    ("number", durations.worded_durations),  # 2h 50m
    ("number", amounts.written_numbers),  # 1.234,5 €, $12.5M
    ("category", as_category),
)


def read_column(cells: Cells) -> Column:
    """The column with its type: the one that all of its cells show, or that of the model in `cells.trained`."""
    if markers := missing.declared(cells):
        column = read_values(missing.blanked(cells, markers))
        column = missing.without_codes(replace(column, type=replace(column.type, missing=markers)))
    else:
        column = read_values(cells)
    if column.type.kind != "number":
        return column
    low, high = missing.extent(column.values)
    if low == -np.inf or high == np.inf:
        raise cells.infinity(cells.at(int(np.isinf(column.values).argmax())))
    if cells.trained or not cells.options.finds_missing:
        return column
    found = missing.placeholders(cells, column.values, low, high)
    codes, notes = found or missing.far_codes(cells, column.values, low, high)
    return _read_without(cells, codes, notes) if codes else Column(column.type, column.values, column.notes + notes)


def read_values(cells: Cells) -> Column:
    """The column by the first rule that applies. With a model's type, cells that do not fit it raise an error."""
    wanted = cells.trained and cells.trained.kind
    return next(column for kind, rule in RULES if wanted in (None, kind) and (column := rule(cells)))


def _read_without(cells: Cells, markers: tuple[str, ...], notes: tuple[Note, ...]) -> Column:
    column = read_column(replace(cells, options=replace(cells.options, na=(*cells.options.na, *markers))))
    return replace(column, notes=(*notes, *column.notes))
