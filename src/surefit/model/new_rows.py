"""A new table, read as a model's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.model.flags import Flag
from surefit.model.result import Result
from surefit.notes import Note
from surefit.tables import Reader, ReadOptions, Table, TableParts, Wanted, read_parts
from surefit.terms.dataset import Dataset, Outcome
from surefit.terms.inputs import Category


def read_for(result: Result, data: Any, options: ReadOptions, *more: str, scoring: bool = True) -> TableParts:
    """The table, which must have the model's columns and `more`."""
    inputs = result.encoding.inputs
    needed = [*inputs, *more]
    texts = [*result.identifiers, *(name for name, found in inputs.items() if isinstance(found, Category))]
    texts += [] if result.linear else more
    table = read_parts(
        data, options, expected=needed, as_text=texts, as_numbers=set(needed) - set(texts), scoring=scoring
    )
    table.top.require(needed)
    return table


@dataclass(frozen=True)
class InputReaders:
    readers: dict[str, Reader]

    @staticmethod
    def of(result: Result, table: TableParts) -> "InputReaders":
        inputs = result.encoding.inputs
        readers = table.readers([Wanted(name, trained=found.type) for name, found in inputs.items()])
        return InputReaders(dict(zip(inputs, readers, strict=True)))

    def read(self, part: Table) -> Dataset:
        columns = {name: reader.read(part) for name, reader in self.readers.items()}
        return Dataset(columns, Outcome(np.zeros(part.height, np.uint8)))

    def notes(self, table: TableParts, flags: Sequence[Flag]) -> list[Note]:
        of_columns = (note for reader in self.readers.values() for note in reader.notes)
        return [*table.notes, *of_columns, *(flag.note() for flag in flags if flag.count)]
