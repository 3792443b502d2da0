"""A new table, read as a model's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from surefit.model.flags import Flag
from surefit.model.result import Result
from surefit.notes import Note
from surefit.response import Response
from surefit.tables import Reader, ReadOptions, Table, TableParts, Wanted, read_parts
from surefit.terms.dataset import Dataset
from surefit.terms.offsets import Offset, total_offset


def read_for(result: Result, data: Any, options: ReadOptions, *more: str, scoring: bool = True) -> TableParts:
    """The table, which must have the model's columns and `more`."""
    needed = [*result.columns, *more]
    texts = [*result.identifiers, *(name for name, type in result.columns.items() if type.kind == "category")]
    texts += more if result.target.classes else []
    table = read_parts(
        data, options, expected=needed, as_text=texts, as_numbers=set(needed) - set(texts), scoring=scoring
    )
    table.top.require(needed)
    return table


@dataclass(frozen=True)
class InputReaders:
    readers: dict[str, Reader]
    offsets: tuple[Offset, ...]

    @staticmethod
    def of(result: Result, table: TableParts) -> "InputReaders":
        readers = table.readers([Wanted(name, trained=type) for name, type in result.columns.items()])
        return InputReaders(dict(zip(result.columns, readers, strict=True)), result.offsets)

    def read(self, part: Table) -> Dataset:
        columns = {name: reader.read(part) for name, reader in self.readers.items()}
        return Dataset(columns, Response.unknown(part.height, total_offset(self.offsets, columns)))

    def notes(self, table: TableParts, flags: Sequence[Flag]) -> list[Note]:
        of_columns = (note for reader in self.readers.values() for note in reader.notes)
        return [*table.notes, *of_columns, *(flag.note() for flag in flags if flag.count)]
