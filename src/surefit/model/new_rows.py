"""A new table, read as a model's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import add
from typing import Any

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.model.drift import drift_notes, drift_sums, drift_table
from surefit.model.flags import Flag
from surefit.model.records import Drift
from surefit.model.result import Result
from surefit.model.target import Target
from surefit.notes import Note
from surefit.response import Response
from surefit.tables import Reader, ReadOptions, Table, TableParts, Wanted, read_parts
from surefit.terms.dataset import Dataset
from surefit.terms.offsets import Offset, total_offset


def target_names(target: Target) -> list[str]:
    return [*(type.name for type in target.columns), *[str(target.trials)] * target.successes]


def read_for(
    result: Result, data: Any, options: ReadOptions, labelled: bool | None = False, by: Sequence[str] = ()
) -> TableParts:
    """Return the table, which must have the model's columns and those to group `by`.

    If it is `labelled` it must have the target's too. None leaves that open.
    """
    types, target = [*result.columns.values(), *(() if labelled is False else result.target.columns)], result.target
    needed = [*result.columns, *by, *(target_names(target) if labelled else ())]
    texts = [*result.identifiers, *(type.name for type in types if type.kind == "category")]
    table = read_parts(data, options, expected=needed, as_text=texts, trained=types, scoring=labelled is False)
    table.top.require(needed)
    return table


def within_dates(result: Result, data: Dataset) -> Mask:
    """Return the rows that lie within the dates of the model's series. One with no date is taken for a forecast."""
    if not (dates := result.facts.dates) or dates.type.name not in data.columns:
        return np.zeros(data.rows, bool)
    times = data.columns[dates.type.name].values
    return (times >= dates.first) & (times <= dates.last)


@dataclass(frozen=True)
class Findings:
    """What is unusual about some of a table's rows. Those of its parts add up."""

    flags: tuple[Flag, ...]
    drift: tuple[Floats, ...]  # as `drift_sums` gives them

    def __add__(self, later: "Findings") -> "Findings":
        return Findings(tuple(map(add, self.flags, later.flags)), tuple(map(add, self.drift, later.drift)))


@dataclass(frozen=True)
class InputReaders:
    readers: dict[str, Reader]
    offsets: tuple[Offset, ...]

    @staticmethod
    def of(result: Result, table: TableParts, dated: bool = False) -> "InputReaders":
        """If the rows are to be `dated`, a series' time is read too where the table has it, though it is no feature."""
        types = result.columns
        if dated and (dates := result.facts.dates) and table.top.find(dates.type.name):
            types = {dates.type.name: dates.type} | types
        readers = table.readers([Wanted(name, trained=type) for name, type in types.items()])
        return InputReaders(dict(zip(types, readers, strict=True)), result.offsets)

    def read(self, part: Table) -> Dataset:
        columns = {name: reader.read(part) for name, reader in self.readers.items()}
        return Dataset(columns, Response.unknown(part.height, total_offset(self.offsets, columns)))

    def notes(self, result: Result, table: TableParts, found: Findings) -> list[Note]:
        of_columns = (note for reader in self.readers.values() for note in reader.notes)
        of_flags = (flag.note() for flag in found.flags if flag.count)
        return [*table.notes, *of_columns, *of_flags, *drift_notes(drift_table(result, found.drift))]


def drift_of(result: Result, table: TableParts) -> tuple[Drift, ...]:
    """Return the table of drift, for rows that need have no target."""
    inputs = InputReaders.of(result, table)
    return drift_table(result, table.only(inputs.readers).reduce(lambda part: drift_sums(result, inputs.read(part))))
