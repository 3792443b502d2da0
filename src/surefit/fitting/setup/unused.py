"""The columns that the model does not use, which may yet show that the rows are a series or come in groups."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from surefit.core.sources.source import Source
from surefit.errors import DataError
from surefit.fitting.setup.calendar import PART_OF_YEAR
from surefit.fitting.setup.rows import TypedPart
from surefit.fitting.setup.series import GLANCE, are_whole, are_years, could_order, distinct
from surefit.tables import Column, Reader, TableParts, Wanted
from surefit.tables.meaning.cells import TEXT
from surefit.tables.meaning.identifiers import is_row_names
from surefit.tables.meaning.rules import is_plainly_category, read_column

FEWEST_GROUPS = 8  # Fewer are a feature that the model lacks, and too few to cluster by.
_MOST_COLUMNS = 50  # that are looked at. Dates and identifiers stand among the first, and each slows a small fit.


def first_rows(table: TableParts, names: Sequence[str]) -> dict[str, Column]:
    """Return those of the columns that hold dates, labels, whole numbers or a counter, and so no mere measurement.

    Row numbers that a program added when it saved the table must change nothing, and are passed over.
    """
    found, rows = {}, min(GLANCE, table.top.sheets[0].height) if table.tables.streamed else GLANCE
    for name in names[:_MOST_COLUMNS]:
        with suppress(DataError):  # Only a column that is used may stop a fit.
            cells = table.top.cells(name).head(rows)
            few = cells.dtype in (*TEXT, pl.Boolean) and len(cells.labels) < FEWEST_GROUPS
            if few and is_plainly_category(cells) and not PART_OF_YEAR.search(name):
                continue
            column = read_column(cells)
            if column.type.kind != "number":
                found[name] = column
            elif are_whole(values := distinct(column.values)) or could_order(column):
                found |= {name: column} if are_years(values) or not is_row_names(name) else {}
    return found


def possible_times(table: TableParts, first: Mapping[str, Column], absorbs: bool, units: float) -> dict[str, Reader]:
    """Return readers of the columns that could order a series or be a panel's periods.

    Beside absorbed effects, any whole numbers could. A date with far more rows than there may be `units` could not.
    """
    found = {}
    for name, column in first.items():
        numeric, part = column.type.kind == "number", PART_OF_YEAR.search(name)
        if column.type.kind == "date" and len(distinct(column.values)) * units < (~column.absent).sum() / 2:
            continue
        if part or could_order(column) or (numeric and (absorbs or are_years(distinct(column.values)))):
            with suppress(DataError):
                (reader,) = table.readers([Wanted(name)])
                if part or reader.type.kind != "category":
                    found[name] = reader
    return found


def of_used_rows(first: Mapping[str, Column], parts: Source[TypedPart]) -> dict[str, Column]:
    """Return the columns without the rows that the fit leaves out, so that they go with its first rows."""
    if not (rows := min((len(column.values) for column in first.values()), default=0)):
        return {}
    used = np.flatnonzero(parts.pick([0]).reduce(lambda part: part.used[:rows].copy()))
    return {name: replace(column, values=column.values[used]) for name, column in first.items() if len(used)}
