"""A model's measures on a table that has the target."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import attrgetter
from typing import Any

import numpy as np

from surefit.arrays import Array, Mask
from surefit.core.sources.parts import Parts
from surefit.core.sources.source import add
from surefit.errors import DataError
from surefit.measures.ranking import EXACT_ROWS
from surefit.measures.records import NAMES, Measures, Tally, Yardstick
from surefit.model.assessment import Scored, Scores
from surefit.model.checks import (
    carries_nothing,
    checked_offset,
    checked_target,
    checked_weights,
    outcome_reader,
    refuse,
)
from surefit.model.drift import drift_sums, drift_table
from surefit.model.flags import flags_of, marks_of
from surefit.model.new_rows import Findings, InputReaders, read_for, within_dates
from surefit.model.records import Drift, Evaluation, RowCounts
from surefit.model.result import Result
from surefit.model.scoring import eta_of
from surefit.model.target import Target
from surefit.notes import Note, counted, listed, number
from surefit.response import Response, class_type
from surefit.tables import MISSING, UNSEEN, Reader, ReadOptions, Table, TableParts, Wanted
from surefit.terms.dataset import Dataset

_FEWEST_JUDGED = 20  # rows, under which a measure's standard error means little
# A model is worse by a tenth of its error, or by five points of accuracy, if that is also so many standard errors.
_WORSE, _LESS_ACCURATE, _CLEAR = 0.1, 0.05, 3.0
_STILL_HOLDS = 1.25  # times the error in validation. A larger one that chance could explain gets no verdict.
_TALLY_ROWS = 131_072  # in a block at least, since each hands over a large histogram


@dataclass(frozen=True)
class Labelled:
    """The rows of a table that have both the target and a prediction."""

    data: Parts[Dataset]
    scores: Parts[Scored]
    rows_read: int
    within_dates: float  # the share of them that lie within a series' dates
    drift: tuple[Drift, ...]
    notes: tuple[Note, ...]


@dataclass(frozen=True)
class _LabelledPart:
    data: Dataset
    scores: Scored
    findings: Findings
    unlabelled: int
    within_dates: int


def tally_of(result: Result, scores: Scores, counted: bool, rows: int) -> Tally:
    """Return the sums from which the measures of so many `rows` follow. Weights that are `counted` repeat a row."""
    family, summary = result.family, result.baseline.summary
    null = result.baseline.null or tuple(family.null_eta(np.array(summary)))
    threshold, binned = result.predictor.threshold, rows > EXACT_ROWS
    yardstick = Yardstick(null, summary[-1] or 1.0, counted, threshold, binned, result.target.numbered)
    tallies = (each.reduce(lambda block: family.tally(block.eta, block.response, yardstick)) for each in scores)
    return reduce(add, tallies)


def measures_of(result: Result, scores: Scores, counted: bool, rows: int) -> Measures:
    """Return the measures of that tally, with the confusion matrix in the order in which the classes are shown."""
    measures, classes = tally_of(result, scores, counted, rows).measures(), result.target.classes
    if not (counts := measures.confusion):
        return measures
    return replace(measures, confusion={a: {b: counts[a][b] for b in classes} for a in classes})


def evaluate(result: Result, rows: Labelled) -> Evaluation:
    counted_rows = bool(result.facts.counts or (result.target.trials and not result.facts.weights))
    blocks = rows.scores.cut(rows.data.rows // _TALLY_ROWS).source
    measures = measures_of(result, [blocks], counted_rows, rows.data.rows)
    counts = RowCounts(rows.rows_read, rows.data.rows)
    found = Evaluation(
        **vars(measures),
        target=result.target.name,
        rows=counts,
        within_dates=rows.within_dates,
        drift=rows.drift,
        notes=rows.notes,
    )
    return _with_verdict(result, found) if rows.data.rows >= _FEWEST_JUDGED else found


def _with_verdict(result: Result, found: Evaluation) -> Evaluation:
    """Compare it with the validation in training or, for a model that has none, with having no features."""
    key, validation = result.family.criterion, result.facts.validation_for(found.within_dates)
    expected, source = (
        (validation, "in validation") if validation else (Measures(**vars(found.baseline)), "with no features")
    )
    # A few rows that are predicted with false certainty make the error of a log loss as large as its rise.
    for name, rise, least in (
        (key, found[key] - expected[key], _WORSE * expected[key]),
        ("accuracy", expected.accuracy - found.accuracy if validation else np.nan, _LESS_ACCURATE),
    ):
        if rise > max(least, _CLEAR * np.hypot(found.std_errors[name], np.nan_to_num(expected.std_errors[name]))):
            figures = f"{NAMES[name]} is {number(found[name])} on these rows, against {number(expected[name])} {source}"
            note = Note("worse", (), f"The model has clearly got worse: {figures}. Fit it again on rows like these.")
            return replace(found, verdict="worse", notes=(note, *found.notes))
    return replace(found, verdict="holds" if validation and found[key] <= _STILL_HOLDS * expected[key] else None)


def read_labelled(result: Result, data: Any, options: ReadOptions, with_columns: bool = False) -> Labelled:
    return labelled_rows(result, read_for(result, data, options, labelled=True), with_columns)


def labelled_rows(result: Result, table: TableParts, with_columns: bool, by: Reader | None = None) -> Labelled:
    """Rows count by the model's column of weights or counts, if the table has it.

    The features, and each row's place, are held only if asked for `with_columns`. `by` reads the rows' groups.
    """
    target, family, name = result.target, result.family, result.target.type.name
    column = result.facts.counts or result.facts.weights
    sources = [Wanted(each.name, trained=each) for each in target.sources]
    sources = sources or [Wanted(name, trained=replace(target.type, levels=target.numbered))]
    amounts = [Wanted(each) for each in (column, target.trials) if each and table.top.find(each)]
    found, inputs = table.readers([*sources, *amounts]), InputReaders.of(result, table, dated=True)
    readers = {each.name: reader for each, reader in zip(amounts, found[len(sources) :], strict=True)}
    readers[name] = outcome_reader(target.outcome, found[: len(sources)]) if target.outcome else found[0]

    def label(part: Table, start: int) -> _LabelledPart:
        features, columns = inputs.read(part), {each: reader.read(part) for each, reader in readers.items()}
        values, trials = columns[name].values, columns.get(target.trials or "")
        truth, known = _classes(target, part, values) if target.classes else (values, ~np.isnan(values))
        eta = eta_of(result, features)[0]
        marks = {key: rows & known for key, rows in marks_of(result, features, eta).items()}
        weights = checked_weights(part, columns[column], known) if column and column in columns else None
        used = known & ~np.isnan(eta[0]) & (True if weights is None else weights > 0)
        for amount in filter(None, [trials, *(features.columns[o.type.name] for o in result.offsets if o.logged)]):
            used &= ~carries_nothing(columns[name], amount) & ~np.isnan(amount.values)
        truth = truth if target.classes else checked_target(part, target, family, values, trials, used)
        offset = checked_offset(part, result.offsets, family, features.columns, used)
        places = start + np.arange(part.height) if with_columns else None
        response = Response(truth, weights, offset, by.read(part).values if by else None, places=places)
        response = response.of_trials(trials.values if trials else None)
        rows = Dataset(features.columns if with_columns else {}, response).take(kept := np.flatnonzero(used))
        findings = Findings(flags_of(marks, part, start, result.encoding.private), drift_sums(result, features))
        unlabelled, within = int(np.sum(~known)), int(np.sum(used & within_dates(result, features)))
        return _LabelledPart(rows, Scored(eta[:, kept], rows.response), findings, unlabelled, within)

    needed = [*inputs.readers, *(each.name for each in (*sources, *amounts)), *([by.type.name] if by else [])]
    parts = table.only(needed).map_with(label, table.starts).keep()
    heights, unlabelled, within, findings = parts.reduce(
        lambda part: ([part.data.rows], part.unlabelled, part.within_dates, part.findings)
    )
    if not any(heights):
        raise DataError(f"There are no rows to evaluate: none has both a value of {name} and a prediction.")
    notes = inputs.notes(result, table, findings)
    if unlabelled:
        notes.append(Note("dropped_rows", (name,), f"Left out {counted(unlabelled, 'row')} with no {name}."))
    rows, scores = (Parts.of(parts.map(attrgetter(field)), heights) for field in ("data", "scores"))
    drift = drift_table(result, findings.drift)
    return Labelled(rows, scores, table.rows_read, within / rows.rows, drift, tuple(notes))


def _classes(target: Target, table: Table, values: Array) -> tuple[Array, Mask]:
    """Return each row's class number, and the rows that have one."""
    if target.outcome:
        wrong = (values != 0) & (values != 1) & ~np.isnan(values)
        refuse(table, wrong, target.name, values, "the model's classes are 0 and 1.")
        return (values == int(target.positive == target.classes[1])).view(np.uint8), ~np.isnan(values)
    if (unseen := values == UNSEEN).any():
        row, name = int(unseen.argmax()), target.type.name
        raise DataError(
            f"In {table.where(row)}, {name} is '{table.raw(name)[row]}', which is not one of the model's "
            f"classes ({listed(target.classes)}). Correct or remove such rows."
        )
    return values.astype(class_type(len(target.classes))), values != MISSING
