"""One or more sheets as a single table whose columns are typed on demand."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from surefit.errors import DataError
from surefit.notes import listed, printable
from surefit.records import cached_property, record
from surefit.tables.columns import SECONDS_IN, Column, ColumnType
from surefit.tables.meaning.cells import Cells, Role, in_one_type
from surefit.tables.meaning.identifiers import ROW_NAMES, SAMPLE_ROWS, Census, is_identifier
from surefit.tables.meaning.missing import blanked, declared
from surefit.tables.meaning.numbers import Locale
from surefit.tables.meaning.rules import read_column, read_values
from surefit.tables.options import ReadOptions
from surefit.tables.sheet import Sheet
from surefit.tables.words import PADDING, folded, quoted, trimmed


class _Names:
    """Finds names, minding letter case and outer spaces only between two that differ in nothing else."""

    def __init__(self, places: dict[str, list[int]]) -> None:
        self.places = places

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        alike = defaultdict(list)
        for name in self.places:
            alike[folded(name)].append(name)
        return alike

    def find(self, name: str) -> str | None:
        if name in self.places:
            return name
        alike = self._alike.get(folded(name), [])
        if len(alike) > 1:
            alike = [other for other in alike if trimmed(other) == trimmed(name)]
        return alike[0] if len(alike) == 1 else None


def _names_of(sheet: Sheet) -> _Names:
    """A column without a name gets one, or is left out if it is empty too."""
    places: dict[str, list[int]] = {}
    taken: set[str] = set()
    for place, name in enumerate(sheet.names):
        if not name.strip(PADDING):
            column, taken = sheet.columns[place], taken or set(map(folded, sheet.names))
            if column.dtype == pl.String:
                column = column.str.strip_chars(PADDING).replace("", None)
            if column.null_count() == len(column) and not (sheet.headerless and place + 1 < len(sheet.names)):
                continue
            name = f"c{place + 1}" if sheet.headerless or places else ROW_NAMES
            while name in taken:
                name += "_"
        places.setdefault(name, []).append(place)
    return _Names(places)


@record
class Files:
    several: bool  # whether a row's place must name its file
    locale: Locale | None  # None if 1.200 can mean one thing in each file

    @staticmethod
    def of(sheets: Sequence[Sheet]) -> "Files":
        first, *others = {sheet.locale for sheet in sheets}
        unlike = any(locale.decimal == "," or locale.doubtful for locale in (first, *others))
        return Files(len({sheet.label for sheet in sheets}) > 1, first if not others else None if unlike else Locale())

    def where(self, sheets: Sequence[Sheet], row: int) -> str:
        """Return words such as 'row 17' or 'row 17 of b.csv', for a row of these sheets that is counted from 0."""
        for sheet in sheets:
            if row < sheet.height:
                return f"row {sheet.row_number(row)}" + (f" of {sheet.label}" if self.several else "")
            row -= sheet.height
        raise IndexError(row)


class Table:
    def __init__(self, sheets: Sequence[Sheet], options: ReadOptions, files: Files | None = None) -> None:
        """`files` tells of the whole table, if these sheets are only a part of it."""
        self.sheets, self.options, self._files = sheets, options, files or Files.of(sheets)
        self._parts = [(sheet, _names_of(sheet)) for sheet in sheets]
        self._names = self._parts[0][1]
        for _, names in self._parts[1:]:
            if new := {name: own for name, own in names.places.items() if self._names.find(name) is None}:
                self._names = _Names(self._names.places | new)
        self._typed = not any("header" in sheet.obeys for sheet in sheets)  # Only text and workbooks have one to find.
        self.where = partial(self._files.where, sheets)
        self._cells: dict[tuple[str, bool, Role], Cells] = {}
        self.names = tuple(self._names.places)
        self.height = sum(sheet.height for sheet in sheets)
        self.rows_read = self.height + sum(sheet.left_out for sheet in sheets)
        self.notes = tuple(note for sheet in sheets for note in sheet.notes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.sheets, self.options, self._files)

    def find(self, name: str) -> str | None:
        """The table's own spelling of a name."""
        return self._names.find(name)

    def resolve(self, name: str) -> str:
        if (found := name if name in self._names.places else self.find(name)) is None:
            raise self._lacks([name])
        return found

    def require(self, names: Iterable[str]) -> None:
        """Refuse a table that lacks any of these columns, naming all that it lacks."""
        if absent := [name for name in names if self.find(name) is None]:
            raise self._lacks(absent)

    def _lacks(self, absent: list[str]) -> DataError:
        sheet, name = self._parts[0][0], absent[0]
        by_place = name[:1] == "c" and name[1:].isdecimal()
        close = difflib.get_close_matches(folded(name), list(map(folded, self.names)), n=3)
        nearest = [quoted(other) for other in self.names if folded(other) in close]
        subject = "is no column" if len(absent) == 1 else "are no columns"
        message = f"There {subject} {listed(map(quoted, absent), 30)} in {sheet.label}."
        if nearest and len(absent) == 1:
            message += f" Did you mean {' or '.join(nearest[:3])}?"
        message += f" The columns are {listed((printable(other[:60]) for other in self.names), 20)}."
        if sheet.headerless and by_place:
            message += " Without a header, a column is known by its place, so keep an unused one, even if empty."
        elif sheet.headerless:
            message += " Add a first row with the names or, if it has one, give --header."
        elif sheet.row_numbers is not None and len(self.names) == 1:
            message += " If that should be several, give --separator."
        elif sheet.row_numbers is not None and by_place:
            message += " If the first row is data, give --no-header."
        elif sheet.locale.separator and not all(text.isascii() for text in (name, *self.names)):
            message += " If the names look garbled, give --encoding."
        return DataError(message)

    def raw(self, name: str) -> pl.Series:
        """The cells as given. A number keeps its spelling under an id-like name or one in `as_text`."""
        pieces = [sheet.columns[place] for sheet, place in zip(self.sheets, self._places(name), strict=True)]
        return (pieces[0] if len(pieces) == 1 else pl.concat(in_one_type(pieces))).alias(self.resolve(name))

    def only(self, names: Iterable[str]) -> "Table":
        """Return the table with just these columns, which are read now if they were not yet."""
        found = {name: self._places(name) for name in names}
        sheets = [
            replace(sheet, names=list(found), columns=sheet.at([places[index] for places in found.values()]))
            for index, sheet in enumerate(self.sheets)
        ]
        return Table(sheets, self.options, self._files)

    def is_identifier(self, name: str, census: Callable[[str], Census] | None = None) -> bool:
        """If these rows are only a sample, `census` tells of a whole column."""
        (sheet, names), name = self._parts[0], self.resolve(name)
        if len(places := names.places.get(name, [])) != 1:
            return False
        if (written := sheet.names[places[0]]) in sheet.index and written.startswith("__index_level_"):
            return True
        if sheet.headerless or written.strip(PADDING):
            # An index with a name identifies rows only if it seldom repeats, like a column that is called #.
            called = "#" if written in sheet.index else name
            return is_identifier(self.cells(name), called, census and partial(census, name))
        # Row names start again in each file.
        first = Cells(name, sheet.held(places[0]), self.options, sheet.locale, self.where)
        return is_identifier(first, "#" if any(sheet.names[: places[0]]) else "")

    def column(
        self, name: str, categorical: bool = False, trained: ColumnType | None = None, role: Role = "feature"
    ) -> Column:
        """The column, with the type that all of its cells show, or read by a model's type."""
        return read_column(self.cells(name, categorical, trained, role))

    def cells(
        self, name: str, categorical: bool = False, trained: ColumnType | None = None, role: Role = "feature"
    ) -> Cells:
        """If they may be numbers, the cells of files with different decimal marks are each read in their own."""
        if not trained and (cells := self._cells.get((name, categorical, role))):
            return cells
        name, locale = self.resolve(name), self._files.locale
        held = self.sheets[0].held(self._places(name)[0]) if len(self.sheets) == 1 else self.raw(name)
        cells = Cells(name, held, self.options, locale or Locale(), self.where, self._typed, categorical, trained, role)
        if not locale and cells.may_be_numeric:
            cells.held = self._in_own_locales(name)
        # Of a longer column only a sample is looked at before it is read, and what its cells remember would be large.
        if not trained and self.height <= SAMPLE_ROWS:
            self._cells[name, categorical, role] = cells
        return cells

    def _in_own_locales(self, name: str) -> pl.Series:
        pieces, start = [], 0
        for sheet, place in zip(self.sheets, self._places(name), strict=True):
            piece = sheet.columns[place]
            cells = Cells(name, piece, self.options, sheet.locale, lambda row, start=start: self.where(start + row))  # type: ignore[misc]
            column = read_values(blanked(cells, declared(cells))) if piece.dtype == pl.String else None
            is_amount = column and column.type.kind == "number" and column.type.unit not in SECONDS_IN
            pieces.append(pl.Series(column.values, nan_to_null=True) if column and is_amount else piece)
            start += sheet.height
        return pl.concat(in_one_type(pieces))

    def _places(self, name: str) -> list[int]:
        """The column's place in each sheet."""
        name, found = self.resolve(name), []
        for sheet, names in self._parts:
            if (spelling := names.find(name)) is None:
                raise DataError(
                    f"There is no column {quoted(name)} in {sheet.label}, though another file has it. "
                    "Add it there, or give it to --exclude."
                )
            if len(places := names.places[spelling]) > 1:
                raise DataError(
                    f"Columns {listed(place + 1 for place in places)} of {sheet.label} have the same name, "
                    f"{quoted(name)}. Rename them, or give the name to --exclude."
                )
            found += places
        return found
