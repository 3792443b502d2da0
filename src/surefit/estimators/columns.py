"""An array or a frame as typed columns, matched by position as everywhere in scikit-learn.

A frame's columns are typed by the rules in `tables.meaning`, as they are for `surefit.fit` and a model's `predict`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from surefit.arrays import Array, Floats, frozen
from surefit.core.sources.parts import Parts
from surefit.core.sources.source import Source
from surefit.errors import DataError, OptionError
from surefit.estimators.arguments import as_our_errors, number_classes
from surefit.estimators.samples import Sample, Samples
from surefit.fitting.setup.columns import check_levels
from surefit.fitting.setup.levels import with_storable_levels
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.rows import check_classes_kept, gap_shares, left_out_notes
from surefit.model.result import Result
from surefit.model.scoring import eta_of
from surefit.notes import Note
from surefit.tables import Column, ColumnType, are_numbers_or_flags, frame_column
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Effect, Variable
from surefit.terms.features import TableFeatures
from surefit.terms.roles import in_their_roles


def typed_columns(X: Any, names: Sequence[str], types: Sequence[ColumnType] | None = None) -> dict[str, Column]:
    """`types` are those of a fitted model, which may not use every column."""
    if issparse(X):
        raise OptionError(
            "A sparse matrix cannot give powers (degree), products or levels. Pass X.toarray(), or a frame."
        )
    wanted = dict.fromkeys(names) if types is None else {type.name: type for type in types}
    if isinstance(X, np.ndarray):
        refuse_not_finite(X)
        found = ((name, values) for name, values in zip(names, X.T, strict=True) if name in wanted)
        return {name: Column(ColumnType(name, "number"), np.ascontiguousarray(v, np.float64)) for name, v in found}
    if not X.shape[0]:
        raise DataError("X has no rows. Pass at least one.")
    held = (values for _, values in X.items()) if hasattr(X, "iloc") else getattr(X, "get_columns", lambda: X.columns)()
    columns = {name: values for name, values in zip(names, held, strict=True) if name in wanted}
    try:
        typed = {name: frame_column(name, values, wanted[name]) for name, values in columns.items()}
    except DataError as error:
        if not error.options:
            raise
        remedy = "An estimator has no such options, so convert the column, drop it or make it categorical in X."
        raise DataError(f"{error.message} {remedy}") from None
    levels = {name: set(column.type.levels) for name, column in typed.items() if column.type.kind == "category"}
    flags = types is None and levels and all(own <= {"False", "True"} for own in levels.values())
    if flags and all(map(are_numbers_or_flags, columns.values())):
        # Such a frame is a matrix, like those of `pd.get_dummies`, so its booleans are 0 and 1 as an array's are.
        typed |= {name: frame_column(name, columns[name], ColumnType(name, "number")) for name in levels}
    return typed


def refuse_not_finite(values: Array) -> None:
    if not np.isfinite(values).all():
        found = "NaN" if np.isnan(values).any() else "infinity"
        raise DataError(f"X contains {found}. Correct it; missing values are filled only in a data frame.")


def without_gaps(
    samples: Samples, names: Sequence[str], options: Options, classes: bool
) -> tuple[Samples, list[Note], dict[str, float]]:
    """Give no weight to the rows of a frame that lack a feature. The target may be of `classes`."""
    (sample,) = samples.parts
    weights = sample.response.prior_weights
    gaps = {name: column.absent & (weights > 0) for name, column in typed_columns(sample.X, names).items()}
    incomplete = np.any(list(gaps.values()), axis=0)
    if not incomplete.any():
        return samples, [], {}
    left_out = {("features", name): int(rows.sum()) for name, rows in (gaps | {None: incomplete}).items()}
    weighty, weights = weights > 0, frozen(weights * ~incomplete)
    notes = left_out_notes(left_out, int(np.count_nonzero(weights)), options)
    if classes and options.missing is None:
        with as_our_errors():
            labels, numbers = number_classes(sample.y)
        check_classes_kept(labels.tolist(), np.bincount(numbers, weighty), np.bincount(numbers, weights), notes)
    complete = replace(samples, parts=Source.of([replace(sample, weights=weights)]), weighted=True)
    return complete, notes, gap_shares(left_out, int(np.count_nonzero(weights)))


def table_features(
    samples: Samples, names: Sequence[str], options: Options, counted: bool
) -> tuple[TableFeatures, tuple[Note, ...]]:
    def dataset(sample: Sample) -> Dataset:
        whole = Dataset(typed_columns(sample.X, names), sample.response)
        used = whole if sample.weights is None or sample.weights.all() else whole.take(np.flatnonzero(sample.weights))
        counts = used.response.weights if counted else None
        return replace(used, columns={name: with_storable_levels(each, counts) for name, each in used.columns.items()})

    data = Parts.of(samples.parts.map(dataset).keep())
    described = data.source.pick([0]).reduce(lambda part: [(each.type, each.notes) for each in part.columns.values()])
    types, notes = [type for type, _ in described], [note for _, own in described for note in own]
    check_levels(types)
    effects = in_their_roles([Effect.of(Variable(name)) for name in names], types)
    return TableFeatures(data, types, effects, options.intercept), tuple(notes)


def eta_of_columns(result: Result, sample: Sample, names: Sequence[str]) -> Floats:
    """Return the linear predictor of rows that need encoding, or whose gaps need filling."""
    if issparse(sample.X) and result.encoding.plain:
        refuse_not_finite(sample.X.data)
    columns = typed_columns(sample.X, names, [each.type for each in result.encoding.inputs.values()])
    return eta_of(result, Dataset(columns, sample.response))[0]
