"""A time that is written in two columns: the year, and its month, quarter or week."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit.arrays import Floats
from surefit.fitting.setup.series import GLANCE, are_whole, are_years, distinct, wants_series
from surefit.fitting.setup.task import Task
from surefit.tables import Column, ColumnType
from surefit.tables.meaning.spellings import MONTHS
from surefit.terms.dataset import Dataset
from surefit.terms.features import TableFeatures

_PARTS = {"month": 12, "quarter": 4, "qtr": 4, "week": 53}  # how many a year has
PART_OF_YEAR = re.compile(rf"(?i)(?:\b|_)({'|'.join(_PARTS)})(?:\b|_)")


def with_calendar(task: Task, others: Sequence[ColumnType]) -> tuple[Task, list[ColumnType]]:
    """Return the task and its `others`, which are no features, with one more column if two make a time in years."""
    features = task.features
    assert isinstance(features, TableFeatures)
    types = [*features.types, *others] if wants_series(task.options) and not task.options.time else []
    if not (parts := [(type, _PARTS[found[1].lower()]) for type in types if (found := PART_OF_YEAR.search(type.name))]):
        return task, list(others)
    sample = features.data.sample(GLANCE)
    seen = {type: distinct(_numbers(sample.columns[type.name])) for type in types if type.kind != "date"}
    years = [type for type, values in seen.items() if are_years(values) and are_whole(values)]
    parts = [(type, count) for type, count in parts if len(seen.get(type, ())) > 1 and seen[type][-1] <= count]
    if not years or not parts:
        return task, list(others)
    year, (part, count) = years[0], max(parts, key=lambda each: each[1])
    both = ColumnType(f"{year.name} and {part.name}", "number")

    def with_time(rows: Dataset) -> Dataset:
        values = _numbers(rows.columns[year.name]) + (_numbers(rows.columns[part.name]) - 1) / count
        return replace(rows, columns={**rows.columns, both.name: Column(both, values)})

    return replace(task, features=features.converted(with_time)), [*others, both]


def _numbers(column: Column) -> Floats:
    """Return a column's numbers, or those that its levels spell, as 'March' and 'Q3' do 3. Any other is NaN."""
    if column.type.kind != "category":
        return column.values
    spelt = (level.lower().removeprefix("q") for level in column.type.levels)
    return np.array([*(float(each) if each.isdecimal() else MONTHS.get(each, np.nan) for each in spelt), np.nan])[
        column.values
    ]
