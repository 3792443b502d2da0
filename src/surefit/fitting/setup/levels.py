"""Which levels a model keeps: none that only left-out rows have, and none so rare that it would name a person."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from surefit.arrays import Array, Floats, Integers
from surefit.core.sources.source import Source
from surefit.fitting.setup.rows import TypedPart
from surefit.notes import Note
from surefit.tables import MISSING, Column, ColumnType, Reader
from surefit.tables.meaning.identifiers import are_addresses
from surefit.terms.inputs import with_levels

FEWEST_ROWS = 5  # a level's mean over fewer rows all but gives their targets away
_MANY_LEVELS = 50  # up to so many, such as states, a category's thin levels are still worth a term each
# A smaller table cannot have that many. There, text is taken for names once three rows in four have their own.
_FEWEST_NAMES, _OWN_SHARE = 20, 0.75
_POOL = "other"


def level_counts(parts: Source[TypedPart], names: Collection[str], counted: bool) -> dict[str, Array]:
    """The used rows of each level of these categories, which weights multiply only if they are `counted`."""

    def count(part: TypedPart) -> tuple[Array, ...]:
        weights = part.weights[part.used] if counted and part.weights is not None else None
        columns = (part.columns[name] for name in names)
        return tuple(
            np.bincount(np.add(part.of_used(c.values), 1, dtype=np.intp), weights, len(c.type.levels) + 1)[1:]
            for c in columns
        )

    return dict(zip(names, parts.reduce(count), strict=True)) if names else {}


def thinly_spread(parts: Source[TypedPart], readers: Mapping[str, Reader], counted: bool) -> dict[str, bool]:
    """The categories whose rare levels are to be pooled; and for each, whether any level is not rare."""
    suspects = [name for name, reader in readers.items() if len(reader.type.levels) > _FEWEST_NAMES]
    counts = level_counts(parts, suspects, counted)
    return {name: bool((own >= FEWEST_ROWS).any()) for name, own in counts.items() if _may_be_names(own)}


def _may_be_names(counts: Array) -> bool:
    levels = np.count_nonzero(counts)
    return bool(levels > _MANY_LEVELS or (levels > _FEWEST_NAMES and levels >= _OWN_SHARE * counts.sum()))


@dataclass(frozen=True)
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
        """Keep the levels with rows. If `pooling`, those with few become one."""
        type, kept = reader.type, counts >= FEWEST_ROWS if pooling else counts > 0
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
                f"{np.count_nonzero(rare):,} levels of {type.name} have under {FEWEST_ROWS} rows each. They were "
                f"pooled as '{pool}' and are not stored. To keep them apart, {remedy}."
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
    """An estimator's column, without the levels that no row has or that could name a person.

    It must keep its place among the columns, so one of addresses becomes a single level.
    """
    if (type := column.type).kind != "category":
        return column
    if are_addresses(type.levels[:_MANY_LEVELS]):
        note = Note("identifier", (type.name,), f"{type.name} identifies rows, and has no part in the fit.")
        return Column(replace(type, levels=(_POOL,), pool=_POOL), np.minimum(column.values, 0), (note,))
    counts = np.bincount(column.values + 1, frequencies, len(type.levels) + 1)[1:]
    return Recoding.of_category(column, counts, _may_be_names(counts), "encode the column yourself")(column)


def without_examples(notes: tuple[Note, ...]) -> tuple[Note, ...]:
    """The note on merged spellings quotes some, which may be of levels that are not to be stored."""
    return tuple(
        replace(note, message=f"Levels of {note.columns[0]} that differ only in spelling were merged.")
        if note.kind == "spelling"
        else note
        for note in notes
    )
