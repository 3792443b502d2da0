"""Average effects over a user's table: of all its rows, or of each group."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from surefit.arrays import Mask
from surefit.core.sources.parts import Parts
from surefit.errors import DataError, OptionError
from surefit.model.changes import Change, changes_of
from surefit.model.evaluation import labelled_rows
from surefit.model.marginal import marginal_effects
from surefit.model.new_rows import InputReaders, read_for, target_names
from surefit.model.records import MarginalEffect
from surefit.model.result import Result
from surefit.model.scoring import eta_of
from surefit.notes import listed
from surefit.tables import Reader, ReadOptions, Table, TableParts, Wanted
from surefit.tables.words import folded, quoted
from surefit.terms.dataset import Dataset
from surefit.terms.level_names import natural_order

_MOST_GROUPS = 200  # A column with more is a measurement, whose effects are a curve and not a table.


def average_effects(
    result: Result, data: Any, options: ReadOptions, of: Sequence[str], by: str | None
) -> list[MarginalEffect]:
    """Average over the rows that the fit would have used: those with the features and any target."""
    if result.facts.conditional:
        raise OptionError(
            "A conditional fit has no valid effects on the probability, since it leaves out each level's own. "
            "Read its odds ratios, or fit --model linear."
        )
    if by is not None and not isinstance(by, str):
        raise OptionError(f"--by takes one column's name, not {by!r}. For several, first join them into one.")
    changes, table = _changes(result, of), read_for(result, data, options, None, [by] if by else [])
    groups = table.readers([Wanted(table.top.resolve(by), categorical=True)])[0] if by else None
    levels = groups.type.levels if groups else ()
    if len(levels) > _MOST_GROUPS:
        raise OptionError(
            f"--by {by} makes {len(levels):,} groups, and the limit is {_MOST_GROUPS}. Put it in bands first."
        )
    if all(map(table.top.find, target_names(result.target))):
        rows = labelled_rows(result, table, True, groups).data
    else:
        rows = _unlabelled(result, table, groups)
    complete = [name for name, known in result.encoding.inputs.items() if not known.missing]
    rows = _taking(
        rows, lambda part: ~np.any([part.columns[name].absent for name in complete] or [np.zeros(part.rows)], axis=0)
    )
    if not rows.rows:
        raise DataError("There are no rows to average over: each lacks a feature, or has no prediction.")
    if not groups:
        return marginal_effects(result, rows, changes)
    by_group = ((levels[code], _taking(rows, partial(_is_in, code))) for code in natural_order(levels))
    effects = [
        replace(each, by=level)
        for level, own in by_group
        if own.rows
        for each in marginal_effects(result, own, changes)
    ]
    order = {term: place for place, term in enumerate(term for change in changes for term in change.terms)}
    return sorted(effects, key=lambda each: order[each.term])


def _changes(result: Result, of: Sequence[str]) -> list[Change]:
    """Return the changes of the named columns or computed variables, or of all."""
    every = [change for column in result.encoding.inputs for change in changes_of(result, column) if change.terms]

    def names(change: Change) -> set[str]:
        return {folded(change.column), folded(change.variable.name if change.variable else change.column)}

    known = {name for change in every for name in names(change)}
    wanted = [piece for name in of for piece in ([name] if folded(name) in known else name.split(","))]
    if absent := [name for name in wanted if folded(name) not in known]:
        features = listed(dict.fromkeys(change.column for change in every), 20) or "no column"
        raise OptionError(f"--of names {listed(map(quoted, absent))}, but the model has effects of {features}.")
    return [change for name in dict.fromkeys(map(folded, wanted)) for change in every if name in names(change)] or every


def _unlabelled(result: Result, table: TableParts, groups: Reader | None) -> Parts[Dataset]:
    inputs = InputReaders.of(result, table)

    def read(part: Table) -> Dataset:
        rows = inputs.read(part)
        rows = replace(rows, response=replace(rows.response, groups=groups.read(part).values if groups else None))
        return rows.take(np.flatnonzero(~np.isnan(eta_of(result, rows)[0][0])))

    return Parts.of(table.only([*inputs.readers, *([groups.type.name] if groups else [])]).map(read).keep())


def _is_in(code: int, part: Dataset) -> Mask:
    return part.response.grouping(0) == code


def _taking(rows: Parts[Dataset], chosen: Callable[[Dataset], Mask]) -> Parts[Dataset]:
    def take(part: Dataset) -> Dataset:
        return part if (marks := chosen(part)).all() else part.take(np.flatnonzero(marks))

    return Parts.of(rows.source.map(take).keep())
