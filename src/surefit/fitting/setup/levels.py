"""Which levels a model keeps: none that only left-out rows have, and none so rare that it would name a person."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from surefit.arrays import Array, Floats, Integers, Mask
from surefit.core.sources.source import Source
from surefit.fitting.setup.rows import TypedPart
from surefit.notes import Note
from surefit.records import record
from surefit.tables import MISSING, Column, ColumnType, Reader
from surefit.tables.columns import level_counts
from surefit.tables.words import is_address
from surefit.terms.inputs import with_levels

FEWEST_ROWS = 5  # a level's mean over fewer rows all but gives their targets away
_MANY_LEVELS = 50  # up to so many, such as states, a category's thin levels are still worth a term each
# A smaller table cannot have that many. There, text is taken for names once three rows in four have their own.
_FEWEST_NAMES, _OWN_SHARE = 20, 0.75
_POOL = "other"


def rows_by_level(parts: Source[TypedPart], names: Collection[str], counted: bool) -> dict[str, Array]:
    """The used rows of each level of these categories, which weights multiply only if they are `counted`."""

    def count(part: TypedPart) -> tuple[Array, ...]:
        weights = part.weights[part.used] if counted and part.weights is not None else None
        columns = (part.columns[name] for name in names)
        return tuple(level_counts(part.of_used(each.values), len(each.type.levels), weights) for each in columns)

    return dict(zip(names, parts.reduce(count), strict=True)) if names else {}


def wholly_private(parts: Source[TypedPart], readers: Mapping[str, Reader], counted: bool) -> list[str]:
    """The categories of which no level may be stored."""
    many = [name for name, reader in readers.items() if len(reader.type.levels) > _FEWEST_NAMES]
    counts = rows_by_level(parts, many, counted)
    return [name for name, own in counts.items() if not own[~_private(readers[name].type, own)].any()]


def _private(type: ColumnType, counts: Array) -> Mask:
    """The levels that could name a person: any address, and the rare ones among many."""
    levels = np.count_nonzero(counts)
    many = levels > _MANY_LEVELS or (levels > _FEWEST_NAMES and levels >= _OWN_SHARE * counts.sum())
    return np.array(list(map(is_address, type.levels)), bool) | (many & (counts < FEWEST_ROWS))


@record
class Recoding:
    """A column's type as the model stores it, and how its values get there."""

    type: ColumnType
    notes: tuple[Note, ...]
    codes: Integers | None = None  # by old code, the new one; MISSING takes the last entry

    def __call__(self, column: Column) -> Column:
        return Column(self.type, column.values if self.codes is None else self.codes[column.values], self.notes)

    @staticmethod
    def of_category(
        reader: Reader | Column, counts: Array, pooling: bool, remedy: str = "name the column among the features"
    ) -> "Recoding":
        """Keep the levels with rows. If `pooling`, those that could name a person become one."""
        type, kept = reader.type, (counts > 0) & ~_private(reader.type, counts) if pooling else counts > 0
        if kept.all():
            return Recoding(type, reader.notes)
        levels = [level for level, keep in zip(type.levels, kept, strict=True) if keep]
        notes = without_examples(reader.notes)
        pool, codes = "", np.full(len(kept) + 1, MISSING, np.int32)
        if (rare := ~kept & (counts > 0)).any():
            pool = next((level for level in levels if level.casefold() == _POOL), _POOL)
            levels += [pool] * (pool not in levels)
            codes[:-1][rare] = levels.index(pool)
            message = (
                f"{np.count_nonzero(rare):,} levels of {type.name} have under {FEWEST_ROWS} rows each, or are "
                f"addresses. They were pooled as '{pool}' and are not stored. "
                f"To keep them apart, {remedy}."
            )
            notes += (Note("rare_levels", (type.name,), message),)
        codes[:-1][kept] = np.arange(np.count_nonzero(kept))
        return Recoding(replace(type, levels=tuple(levels), pool=pool), notes, codes)

    @staticmethod
    def of_number_and_category(reader: Reader, parts: Source[TypedPart]) -> "Recoding":
        name = reader.type.name
        values = parts.reduce(lambda part: np.unique(part.columns[name].values[part.used]), np.union1d)
        return Recoding(with_levels(reader.type, values[~np.isnan(values)]), reader.notes)


def with_storable_levels(column: Column, frequencies: Floats | None) -> Column:
    """An estimator's column, without the levels that no row has or that could name a person."""
    if (type := column.type).kind != "category":
        return column
    counts = level_counts(column.values, len(type.levels), frequencies)
    return Recoding.of_category(column, counts, True, "encode the column yourself")(column)


def without_examples(notes: tuple[Note, ...]) -> tuple[Note, ...]:
    """The note on merged spellings quotes some, which may be of levels that are not to be stored."""
    return tuple(
        replace(note, message=f"Levels of {note.columns[0]} that differ only in spelling were merged.")
        if note.kind == "spelling"
        else note
        for note in notes
    )
