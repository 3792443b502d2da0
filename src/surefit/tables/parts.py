"""A table in parts: one if it is held in memory, and many if it is streamed."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from surefit.core.block import LARGE_CELLS
from surefit.core.sources.parts import starts_of
from surefit.core.sources.source import Source
from surefit.errors import DataError
from surefit.notes import Note
from surefit.tables.columns import Column, ColumnType
from surefit.tables.meaning.cells import Role
from surefit.tables.meaning.digest import MOST_VALUES, Digest, looked_up, read_as
from surefit.tables.meaning.identifiers import Census
from surefit.tables.meaning.rules import read_column
from surefit.tables.options import OF_A_FORMAT
from surefit.tables.table import Table


class Wanted(NamedTuple):
    """A column, to be read by what it holds, as a category, or by a model's type."""

    name: str
    categorical: bool = False
    trained: ColumnType | None = None
    role: Role = "feature"


class Reader(NamedTuple):
    """A column's type, and its values in any part."""

    type: ColumnType
    notes: tuple[Note, ...]
    read: Callable[[Table], Column]


class TableParts:
    def __init__(
        self, tables: Source[Table], heights: Sequence[int], top: Table, rows_read: int, notes: tuple[Note, ...]
    ) -> None:
        """`top` has the first rows of enough parts to show every name, and every way in which a column is held."""
        self.tables, self.heights, self.top, self.rows_read, self.notes = tables, heights, top, rows_read, notes
        for name, formats in OF_A_FORMAT.items():
            if getattr(top.options, name) is not None and not any(name in sheet.obeys for sheet in top.sheets):
                message = f"--{name} is for {formats}, so it had no effect on {top.sheets[0].label}."
                self.notes += (Note("unused_option", (), message),)
        self._identifies: dict[str, bool] = {}

    def only(self, names: Iterable[str]) -> Source[Table]:
        """The parts, with these columns at hand."""
        wanted = list(dict.fromkeys(names))
        return self.tables.map(lambda table: table.only(wanted)) if self.tables.streamed else self.tables

    @property
    def starts(self) -> list[int]:
        return starts_of(self.heights)

    def where(self, row: int) -> str:
        index = bisect_right(self.starts, row) - 1
        within = row - self.starts[index]
        return self.tables.pick([index]).reduce(lambda table: table.where(within))

    def is_identifier(self, name: str) -> bool:
        if name not in self._identifies:
            self._identifies[name] = self.top.is_identifier(name, self._census if self.tables.streamed else None)
        return self._identifies[name]

    def _census(self, name: str) -> Census:
        return self.tables.reduce(lambda table: Census.of(table.raw(name)))

    def readers(self, wanted: Sequence[Wanted]) -> list[Reader]:
        """Each column with the type that all of its cells show. Of several faulty ones, the first is reported."""
        if not self.tables.streamed:
            small = self.top.height * len(wanted) < LARGE_CELLS  # too quick to be worth threads
            return list(map(self._of_whole, wanted)) if small else Source.of(wanted).each(self._of_whole)
        found = zip(wanted, self._digests(wanted, extremes=True), strict=True)
        return [self._of_parts(each, digest) for each, digest in found]

    def _of_whole(self, wanted: Wanted) -> Reader:
        column = self.top.column(*wanted)
        return Reader(column.type, column.notes, lambda _: column)

    def _digests(self, wanted: Sequence[Wanted], extremes: bool) -> list[Digest]:
        # A model's numbers that are held as such need no look at more than the top, which spares a Parquet file a pass.
        of_numbers = (each for each in wanted if extremes and each.trained and each.trained.kind == "number")
        held = (each for each in of_numbers if self.top.raw(each.name).dtype.is_numeric())
        found = {each: Digest.of(self.top.cells(*each), 0, extremes) for each in held}
        if rest := [each for each in wanted if each not in found]:
            by_part = self.only(each.name for each in rest).map_with(
                lambda table, start: tuple(Digest.of(table.cells(*each), start, extremes) for each in rest), self.starts
            )
            found |= zip(rest, by_part.reduce(lambda digests: digests), strict=True)
        return [found[each] for each in wanted]

    def _of_parts(self, wanted: Wanted, digest: Digest) -> Reader:
        """The extremes alone are believed only if they show sound numbers or dates. If not, all cells are tabulated."""
        try:
            reader = self._from_digest(wanted, digest)
            if digest.complete or reader.type.kind != "category":
                return reader
        except DataError:
            if digest.complete:
                raise
        (digest,) = self._digests([wanted], extremes=False)
        reader = self._from_digest(wanted, digest)
        if reader.type.kind == "category" and not wanted.trained and not digest.complete:
            raise DataError(
                f"{reader.type.name} has over {MOST_VALUES:,} levels, which is too many. "
                "Leave it out with --exclude, or merge its rare levels."
            )
        return reader

    def _from_digest(self, wanted: Wanted, digest: Digest) -> Reader:
        cells = digest.cells(self.top.cells(*wanted), self.where)
        column = read_column(cells)
        if not digest.complete:
            return Reader(column.type, column.notes, lambda table: read_as(table.cells(*wanted), column.type))
        known = cells.series
        return Reader(column.type, column.notes, lambda table: looked_up(table.cells(*wanted), known, column))
