"""Predictions for a new table: one row for each of its rows, with whatever is unusual flagged."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from operator import itemgetter

import numpy as np
import polars as pl

from surefit.arrays import Array, Floats
from surefit.core.block import Block, Rows
from surefit.core.matrix import Matrix, Units
from surefit.core.sources.memory import streamed_from
from surefit.core.sources.parts import Parts
from surefit.core.sources.source import Source
from surefit.core.sources.spill import SpilledSource
from surefit.errors import OptionError
from surefit.model.curves import parts_of
from surefit.model.drift import drift_sums
from surefit.model.flags import flag_texts, flags_of, marks_of, refuse_flags
from surefit.model.intervals import check_level, limits
from surefit.model.new_rows import Findings, InputReaders
from surefit.model.result import Result
from surefit.model.smearing import smearing_of
from surefit.notes import Note
from surefit.tables import Table, TableParts
from surefit.tables.meaning.cells import in_type
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Effect
from surefit.terms.encoding import Chunk
from surefit.terms.layout import Layout


def eta_of(result: Result, data: Dataset) -> tuple[Floats, Rows]:
    """Return the linear predictor, which is NaN for a row that has no prediction, and the design matrix."""
    rows = result.encoding.rows(Parts.whole(data), scoring=True)
    eta = result.predictor.eta(rows, lambda _: result.widened.copy())
    eta[:, ~np.isfinite(eta).all(axis=0)] = np.nan
    return eta, rows


def explicit_matrix(result: Result, rows: Dataset | Block) -> Matrix:
    """Return the shifted design matrix of these rows, with a term for each unseen level and none for absorbed ones."""
    if isinstance(rows, Dataset):
        explicit = result.encoding.explicit
        rows = Chunk(explicit, rows, scoring=True).block(explicit.sparse_width(scoring=True), exactly=False)
    return Matrix(rows, Units(result.predictor.shift[: rows.dense.width], np.ones(rows.dense.width)))


def scoring_terms(layout: Layout) -> dict[Effect, range]:
    """Return the numbers of each effect's terms, when each category has one more level for the unseen."""
    ends = accumulate((slots.width(scoring=True) for slots in layout.by_term), initial=1)
    return {slots.effect: range(*span) for slots, span in zip(layout.by_term, pairwise(ends), strict=True)}


@dataclass(frozen=True)
class Scorer:
    """Predicts any part of one table."""

    result: Result
    level: float | None
    inputs: InputReaders
    identifiers: dict[str, pl.DataType]
    mean: bool  # of a transformed target, in place of its median
    with_parts: bool = False
    of_mean: bool = False  # whether the limits are for the mean, and not for the row's value

    @staticmethod
    def of(
        result: Result,
        table: TableParts,
        level: float | None,
        mean: bool = False,
        confidence: float | None = None,
        parts: bool = False,
    ) -> "Scorer":
        if mean:
            _check_mean(result)
        if level is not None and confidence is not None:
            raise OptionError("--interval is for a row's value, and --confidence for the mean. Give one of them.")
        if (level := level if confidence is None else confidence) is not None:
            check_level(result, level, "--interval" if confidence is None else "--confidence")
        top = table.top
        # Those that the training table had, and this table's own.
        known = {top.find(name) for name in result.identifiers}
        used = {top.find(name) for name in (*result.columns, *(each.name for each in result.target.columns))}
        copied = (name for name in top.names if name in known or (name not in used and table.is_identifier(name)))
        return Scorer(
            result,
            level,
            InputReaders.of(result, table, dated=level is not None and confidence is None),
            {name: top.raw(name).dtype for name in copied},
            mean,
            parts,
            confidence is not None,
        )

    def __call__(self, part: Table, start: int = 0) -> tuple[pl.DataFrame, Findings]:
        result, data = self.result, self.inputs.read(part)
        eta, design = eta_of(result, data)
        bounds = None if self.level is None else limits(result, data, design, eta, self.level, self.of_mean)
        if result.target.classes:
            outputs = _classes(result, eta, bounds)
        else:
            outputs = _values(result, eta, bounds, self.mean, self.of_mean)
        marks = marks_of(result, data, eta)
        columns = [*outputs, *(_parts(result, data, eta) if self.with_parts else ()), flag_texts(marks, part.height)]
        taken = {column.name for column in columns}
        copies = [
            in_type(part.raw(name), dtype).alias(f"{name}_" if name in taken else name)
            for name, dtype in self.identifiers.items()
        ]
        flags = flags_of(marks, part, start, result.encoding.private)
        return pl.DataFrame([*copies, *columns]), Findings(flags, drift_sums(result, data))

    def predict(self, table: TableParts, strict: bool) -> tuple[Source[pl.DataFrame], list[Note]]:
        """Every row is scored before any is handed over, so that a fault leaves no partial result."""
        found = table.only([*self.inputs.readers, *self.identifiers]).map_with(self, table.starts)
        size = 8 * sum(table.heights) * (3 * len(self.result.target.classes) + 5)
        held = isinstance(found, SpilledSource) and not self.identifiers and size <= streamed_from()
        found = Source.of(found.each(lambda scored: scored)) if held else found.keep()
        findings = found.reduce(itemgetter(1))
        if strict:
            refuse_flags(findings.flags)
        return found.map(itemgetter(0)), self.inputs.notes(self.result, table, findings)


def _numbers(name: str, values: Array) -> pl.Series:
    return pl.Series(name, np.ascontiguousarray(values), nan_to_null=True)


def _parts(result: Result, data: Dataset, eta: Floats) -> list[pl.Series]:
    """Return columns that add up to η: a baseline, each effect's part, and any offset."""
    parts = {f"part_{name}": own for name, own in parts_of(result, data).items()}
    if data.response.offset is not None:
        parts["part_" + " + ".join(each.name for each in result.offsets)] = data.response.offset[None]
    parts = {"baseline": eta - sum(parts.values())} | {name: own + 0 * eta for name, own in parts.items()}
    labels = [f"_{label}" for label in result.target.classes] if result.family.by_class else [""]
    return [_numbers(name + label, own[at]) for at, label in enumerate(labels) for name, own in parts.items()]


def _check_mean(result: Result) -> None:
    target = result.target
    if target.classes:
        raise OptionError("--mean is for a linear model. One of classes gives probabilities, so leave it out.")
    if target.transform and not smearing_of(target.transform):
        raise OptionError(f"--mean undoes a logarithm or a square root, and not {target.name}. Leave it out.")
    if target.transform and result.facts.smearing is None:
        raise OptionError("This model was saved without what --mean needs. Fit it again.")


def _values(
    result: Result, eta: Floats, bounds: tuple[Floats, Floats] | None, mean: bool, of_mean: bool
) -> list[pl.Series]:
    values = [result.target.undo(result.family.mean(eta)[0])]
    values += result.target.undo_limits(bounds[0][0], bounds[1][0]) if bounds else []
    if mean and result.facts.smearing is not None and (rule := smearing_of(result.target.transform)):
        means = [eta, *(bounds if bounds and of_mean else ())]
        values[: len(means)] = (rule.mean(each[0], result.facts.smearing) for each in means)
    return list(map(_numbers, ("prediction", "low", "high"), values))


def _classes(result: Result, eta: Floats, bounds: tuple[Floats, Floats] | None) -> list[pl.Series]:
    target, probabilities = result.target, result.family.mean(eta)
    places = {label: target.numbered.index(label) for label in target.classes}
    decided, undefined = pl.Series(result.predictor.decide(eta)), np.isnan(eta[0])
    decided = decided.set(pl.Series(undefined), None) if undefined.any() else decided
    columns = [pl.Series("prediction", target.as_held).gather(decided)]
    columns += [_numbers(f"p_{label}", probabilities[place]) for label, place in places.items()]
    if bounds:
        suffixes = {"": 1} if target.positive is not None else {f"_{label}": at for label, at in places.items()}
        for suffix, place in suffixes.items():
            columns += [_numbers(f"low{suffix}", bounds[0][place]), _numbers(f"high{suffix}", bounds[1][place])]
    return columns
