"""Predictions for a new table: one row for each of its rows, with whatever is unusual flagged."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from surefit.core.arrays import Array, Floats, Integers, Mask
from surefit.core.block import Rows
from surefit.errors import DataError
from surefit.model.intervals import check_level, limits
from surefit.model.result import Result
from surefit.model.target import Target
from surefit.notes import Note, counted, listed
from surefit.tables import MISSING, ReadOptions, Table, read_table
from surefit.terms.dataset import Dataset, Outcome
from surefit.terms.inputs import Category

# How far beyond the training range, in widths of it, a value is still ordinary. Powers run off sooner.
_MARGIN, _MARGIN_OF_POWERS = 0.5, 0.1
_MEANING = {
    "unseen": ("a level that training never saw", "The average effect is used"),
    "missing": ("a missing value, which training never had", "The average is used"),
    "extrapolated": ("a value far outside the training range", "The model is extrapolated"),
    "undefined": ("a value for which the model's terms are not defined", "There is no prediction"),
}


@dataclass(frozen=True)
class Flag:
    kind: str
    column: str
    rows: Mask

    def place(self, table: Table) -> str:
        count, first = int(self.rows.sum()), int(self.rows.argmax())
        cell = "" if self.kind == "missing" else f" ('{str(table.raw(self.column)[first])[:60]}')"
        where = table.where(first) + cell
        return f"In {where}" if count == 1 else f"In {counted(count, 'row')}, the first being {where}"

    def note(self, table: Table) -> Note:
        fault, remedy = _MEANING[self.kind]
        return Note(self.kind, (self.column,), f"{self.place(table)}, {self.column} has {fault}. {remedy}.")


def read_for(result: Result, data: Any, options: ReadOptions, *more: str, scoring: bool = True) -> Table:
    """The table, which must have the model's columns and `more`."""
    inputs = result.encoding.inputs
    needed = [*inputs, *more]
    texts = [*result.identifiers, *(name for name, found in inputs.items() if isinstance(found, Category))]
    table = read_table(data, options, expected=needed, as_text=texts, scoring=scoring)
    table.require(needed)
    return table


def features_of(result: Result, table: Table) -> tuple[Dataset, list[Flag]]:
    encoding = result.encoding
    columns = {name: table.column_as(found.type) for name, found in encoding.inputs.items()}
    numbers = {factor for effect in encoding.effects for factor in effect.numbers}
    curved = {variable.column for variable, power in numbers if power > 1}
    marks: dict[tuple[str, str], Mask] = {}
    for name, found in encoding.inputs.items():
        values = columns[name].values
        if isinstance(found, Category):
            absent, unknown = values == MISSING, found.places(values) == len(found.levels)
            marks["unseen", name], marks["missing", name] = unknown & ~absent, unknown & absent
        else:
            marks["missing", name] = np.isnan(values) & (not found.missing)
            marks["extrapolated", name] = found.outside(values, _MARGIN_OF_POWERS if name in curved else _MARGIN)
    for variable, power in sorted(numbers, key=lambda factor: (factor[0].name, factor[1])):
        if variable.functions or power > 1:
            filled = encoding.number(variable).filled(columns[variable.column].values)
            undefined = ~np.isfinite(variable.apply(filled) ** power)
            marks["undefined", variable.column] = marks.get(("undefined", variable.column), False) | undefined
    flags = [Flag(kind, name, rows) for (kind, name), rows in marks.items() if rows.any()]
    return Dataset(columns, Outcome(np.zeros(table.height, np.uint8))), flags


def scores_of(result: Result, data: Dataset) -> tuple[Floats, Rows]:
    """NaN for a row that has no prediction."""
    rows = result.encoding.rows(data, scoring=True)
    scores = result.predictor.scores(rows, result.encoding.widen)
    scores[:, ~np.isfinite(scores).all(axis=0)] = np.nan
    return scores, rows


def predict(result: Result, table: Table, level: float | None, strict: bool) -> tuple[pl.DataFrame, list[Note]]:
    if level is not None:
        check_level(result, level)
    data, flags = features_of(result, table)
    if strict and flags:
        first = min(flags, key=lambda flag: int(flag.rows.argmax()))
        others = dict.fromkeys(flag.column for flag in flags if flag.column != first.column)
        also = f" It would also refuse values of {listed(others)}." if others else ""
        raise DataError(
            f"{first.place(table)}, {first.column} has {_MEANING[first.kind][0]}, and --strict refuses it.{also} "
            "Correct the data, or leave out --strict."
        )
    scores, design = scores_of(result, data)
    bounds = None if level is None else limits(result, design, scores, level)
    outputs = _values(result, scores, bounds) if result.linear else _classes(result, scores, bounds)
    columns = [*outputs, _flag_texts(flags, table.height)]
    taken = {column.name for column in columns}
    copied = _identifiers(result, table)
    identifiers = [table.raw(name).alias(f"{name}_" if name in taken else name) for name in copied]
    return pl.DataFrame([*identifiers, *columns]), notes_on(table, data, flags)


def _identifiers(result: Result, table: Table) -> list[str]:
    """Those that the training table had, and this table's own."""
    known = {table.find(name) for name in result.identifiers}
    used = {table.find(name) for name in (*result.encoding.inputs, result.target.type.name)}
    return [name for name in table.names if name in known or (name not in used and table.is_identifier(name))]


def notes_on(table: Table, data: Dataset, flags: list[Flag]) -> list[Note]:
    of_columns = (note for column in data.columns.values() for note in column.notes)
    return [*table.notes, *of_columns, *(flag.note(table) for flag in flags)]


def _numbers(name: str, values: Array) -> pl.Series:
    return pl.Series(name, np.ascontiguousarray(values), nan_to_null=True)


def _values(result: Result, scores: Floats, bounds: tuple[Floats, Floats] | None) -> list[pl.Series]:
    named = zip(("prediction", "low", "high"), (scores, *(bounds or ())), strict=False)
    return [_numbers(name, result.target.variable.undo(values[0])) for name, values in named]


def _classes(result: Result, scores: Floats, bounds: tuple[Floats, Floats] | None) -> list[pl.Series]:
    target, probabilities = result.target, result.predictor.probabilities(scores)
    places = {label: target.numbered.index(label) for label in target.classes}
    decided = pl.Series(result.predictor.decide(scores)).set(pl.Series(np.isnan(scores[0])), None)
    columns = [_labels(target).gather(decided)]
    columns += [_numbers(f"p_{label}", probabilities[place]) for label, place in places.items()]
    if bounds:
        suffixes = {"": 1} if target.positive is not None else {f"_{label}": at for label, at in places.items()}
        for suffix, place in suffixes.items():
            columns += [
                _numbers(f"low{suffix}", bounds[0][place]),
                _numbers(f"high{suffix}", bounds[1][place]),
            ]
    return columns


def _labels(target: Target) -> pl.Series:
    labels = pl.Series("prediction", target.numbered)
    if target.labels == "boolean":
        return labels == "True"
    if target.labels == "text":
        return labels
    whole = labels.cast(pl.Int64, strict=False)
    return labels.cast(pl.Float64) if whole.has_nulls() else whole


def _flag_texts(flags: list[Flag], height: int) -> pl.Series:
    """Each distinct set of flags is spelt once."""
    texts, places = [""], np.zeros(height, np.int64)
    for flag in flags:
        found: Integers
        found, within = np.unique(places[flag.rows], return_inverse=True)
        places[flag.rows] = len(texts) + within
        texts += ["; ".join(filter(None, (texts[place], f"{flag.kind}: {flag.column}"))) for place in found]
    return pl.Series("flags", texts).gather(places)
