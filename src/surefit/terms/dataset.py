"""Typed columns with what is to be learned from them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from surefit.arrays import Integers
from surefit.records import record
from surefit.response import Response
from surefit.tables import Column


@record
class Dataset:
    columns: Mapping[str, Column]
    response: Response
    start: int = 0

    @property
    def rows(self) -> int:
        return len(self.response.target)

    def take(self, rows: Integers | slice) -> "Dataset":
        columns = {name: replace(column, values=column.values[rows]) for name, column in self.columns.items()}
        return Dataset(columns, self.response.take(rows))

    def between(self, start: int, stop: int) -> "Dataset":
        return replace(self.take(slice(start, stop)), start=self.start + start)

    def only(self, names: Sequence[str]) -> "Dataset":
        return replace(self, columns={name: self.columns[name] for name in names})

    @classmethod
    def join(cls, parts: Sequence["Dataset"]) -> "Dataset":
        columns = {
            name: Column(column.type, np.concatenate([part.columns[name].values for part in parts]))
            for name, column in parts[0].columns.items()
        }
        return Dataset(columns, Response.join([part.response for part in parts]))
