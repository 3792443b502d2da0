"""A model's measures on a table that has the target."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from surefit.core.arrays import Floats
from surefit.errors import DataError
from surefit.model.assessment import Assessor, Scored
from surefit.model.result import Result, plain
from surefit.model.scoring import features_of, notes_on, read_for, scores_of
from surefit.notes import Note, counted, listed
from surefit.tables import MISSING, UNSEEN, ReadOptions, Table
from surefit.terms.dataset import Dataset, Outcome
from surefit.terms.effects import Variable


@dataclass(frozen=True)
class Labelled:
    """The rows of a table that have both the target and a prediction."""

    data: Dataset
    scores: Floats
    rows_read: int
    notes: tuple[Note, ...]


def evaluate(result: Result, rows: Labelled) -> dict[str, Any]:
    outcome, counts = rows.data.outcome, bool(result.facts.get("counts"))
    assessor = Assessor(result.target, result.predictor, result.baseline, counts, rows.data.rows)
    extras: dict[str, Any] = {
        "target": result.target.variable.name,
        "rows": {"read": rows.rows_read, "used": rows.data.rows},
        "notes": [asdict(note) for note in rows.notes],
    }
    return plain(assessor.measures(Scored(rows.scores, outcome.target, outcome.weights).split()) | extras)


def read_labelled(result: Result, data: Any, options: ReadOptions) -> Labelled:
    """Rows count by the model's column of weights or counts, if the table has it."""
    target, name = result.target, result.target.type.name
    table = read_for(result, data, options, name, scoring=False)
    if result.linear:
        truth = transformed(table, target.variable, table.column_as(target.type).values)
        known = ~np.isnan(truth)
    else:
        truth = table.column_as(replace(target.type, levels=target.numbered)).values
        if (unseen := truth == UNSEEN).any():
            row = int(unseen.argmax())
            raise DataError(
                f"In {table.where(row)}, {name} is '{table.raw(name)[row]}', which is not one of the model's "
                f"classes ({listed(target.classes)}). Correct or remove such rows."
            )
        known = truth != MISSING
    features, flags = features_of(result, table)
    flags = [replace(flag, rows=flag.rows & known) for flag in flags if (flag.rows & known).any()]
    notes = notes_on(table, features, flags)
    if not known.all():
        notes.append(Note("dropped_rows", (name,), f"Left out {counted(int((~known).sum()), 'row')} with no {name}."))
    column = result.facts.get("counts") or result.facts.get("weights")
    weights = read_weights(table, column, known) if column and table.find(column) else None
    scores, _ = scores_of(result, features)
    used = np.flatnonzero(known & ~np.isnan(scores[0]) & (True if weights is None else weights > 0))
    if not len(used):
        raise DataError(f"There are no rows to evaluate: none has both a value of {name} and a prediction.")
    outcome = Outcome(truth if result.linear else truth.astype(np.uint8), weights)
    return Labelled(Dataset(features.columns, outcome).take(used), scores[:, used], table.rows_read, tuple(notes))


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


def read_weights(table: Table, name: str, used: Any) -> Floats:
    column = table.column(name)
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
