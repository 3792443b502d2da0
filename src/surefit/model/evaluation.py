"""A model's measures on a table that has the target."""

from dataclasses import asdict, dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np

from surefit.core.arrays import Array, Floats, Mask
from surefit.core.sources.parts import Parts
from surefit.errors import DataError
from surefit.model.assessment import Assessor, Scored
from surefit.model.flags import Flag, flags_of, marks_of, merge_flags
from surefit.model.new_rows import InputReaders, read_for
from surefit.model.result import Result, plain
from surefit.model.scoring import scores_of
from surefit.model.target import Target
from surefit.notes import Note, counted, listed
from surefit.tables import MISSING, UNSEEN, Column, ReadOptions, Table, Wanted
from surefit.terms.dataset import Dataset, Outcome
from surefit.terms.effects import Variable

_TALLY_ROWS = 131_072  # in a block at least, since each hands over a large histogram


@dataclass(frozen=True)
class Labelled:
    """The rows of a table that have both the target and a prediction."""

    data: Parts[Dataset]
    scores: Parts[Scored]
    rows_read: int
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class _LabelledPart:
    data: Dataset
    scores: Scored
    flags: list[Flag]
    unlabelled: int


def evaluate(result: Result, rows: Labelled) -> dict[str, Any]:
    assessor = Assessor(
        result.target, result.predictor, result.baseline, bool(result.facts.get("counts")), rows.data.rows
    )
    extras: dict[str, Any] = {
        "target": result.target.variable.name,
        "rows": {"read": rows.rows_read, "used": rows.data.rows},
        "notes": [asdict(note) for note in rows.notes],
    }
    return plain(assessor.measures([rows.scores.cut(rows.data.rows // _TALLY_ROWS).source]) | extras)


def read_labelled(result: Result, data: Any, options: ReadOptions, with_columns: bool = False) -> Labelled:
    """Rows count by the model's column of weights or counts, if the table has it.

    The features are held only if asked for `with_columns`.
    """
    target, name = result.target, result.target.type.name
    table = read_for(result, data, options, name, scoring=False)
    column = result.facts.get("counts") or result.facts.get("weights")
    wanted = [Wanted(name, trained=target.type if result.linear else replace(target.type, levels=target.numbered))]
    wanted += [Wanted(column)] if column and table.top.find(column) else []
    (truths, *weighing), inputs = table.readers(wanted), InputReaders.of(result, table)

    def label(part: Table, start: int) -> _LabelledPart:
        (truth, known), features = _truth(target, part, truths.read(part).values), inputs.read(part)
        marks = {key: rows & known for key, rows in marks_of(result.encoding, features).items()}
        weights = checked_weights(part, weighing[0].read(part), known) if weighing else None
        scores = scores_of(result, features)[0]
        used = np.flatnonzero(known & ~np.isnan(scores[0]) & (True if weights is None else weights > 0))
        rows = Dataset(features.columns if with_columns else {}, Outcome(truth, weights)).take(used)
        scored = Scored(scores[:, used], rows.outcome.target, rows.outcome.weights)
        return _LabelledPart(rows, scored, flags_of(marks, part, start), int(np.count_nonzero(~known)))

    parts = table.only([*inputs.readers, *(each.name for each in wanted)]).map_with(label, table.starts).keep()
    heights, unlabelled = parts.reduce(lambda part: ([part.data.rows], part.unlabelled))
    if not any(heights):
        raise DataError(f"There are no rows to evaluate: none has both a value of {name} and a prediction.")
    notes = inputs.notes(table, parts.reduce(attrgetter("flags"), merge_flags))
    if unlabelled:
        notes.append(Note("dropped_rows", (name,), f"Left out {counted(unlabelled, 'row')} with no {name}."))
    rows, scores = (Parts.of(parts.map(attrgetter(field)), heights) for field in ("data", "scores"))
    return Labelled(rows, scores, table.rows_read, tuple(notes))


def _truth(target: Target, table: Table, values: Array) -> tuple[Array, Mask]:
    """The target as the model predicts it, and the rows that have one."""
    if not target.classes:
        truth = transformed(table, target.variable, values)
        return truth, ~np.isnan(truth)
    if (unseen := values == UNSEEN).any():
        row, name = int(unseen.argmax()), target.type.name
        raise DataError(
            f"In {table.where(row)}, {name} is '{table.raw(name)[row]}', which is not one of the model's "
            f"classes ({listed(target.classes)}). Correct or remove such rows."
        )
    return values.astype(np.uint8), values != MISSING


def transformed(table: Table, variable: Variable, values: Floats, used: Any = True) -> Floats:
    """A formula's function of a column, which must be defined wherever a used row has a value."""
    if not variable.functions:
        return values
    result = variable.apply(values)
    if (undefined := ~np.isfinite(result) & ~np.isnan(values) & used).any():
        row = int(undefined.argmax())
        advice = "Use log1p for values from 0, or leave" if "log" in variable.functions else "Leave"
        raise DataError(
            f"The formula's {variable.name} has no finite value in {table.where(row)}, where {variable.column} "
            f"is {values[row]:g}. {advice} out such rows."
        )
    return result


def checked_weights(table: Table, column: Column, used: Any) -> Floats:
    name = column.type.name
    if column.type.kind != "number":
        raise DataError(f"The weights or counts in {name} must be numbers. Name another column.")
    if (wrong := ~(column.values >= 0) & used).any():
        row = int(wrong.argmax())
        found = "missing" if np.isnan(column.values[row]) else f"{column.values[row]:g}"
        raise DataError(
            f"In {table.where(row)}, {name} is {found}, but a weight or count is 0 or more. "
            "Give it one; 0 leaves the row out."
        )
    return column.values
