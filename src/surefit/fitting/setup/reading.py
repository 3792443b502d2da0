"""From a table and the user's options to a task."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from surefit.arrays import Integers, frozen
from surefit.core.design import load_kernels_meanwhile
from surefit.core.sources.parts import Parts
from surefit.core.sources.source import Source
from surefit.errors import OptionError, SurefitError
from surefit.families import family_for
from surefit.fitting.setup.absorbing import with_absorbed
from surefit.fitting.setup.calendar import with_calendar
from surefit.fitting.setup.clusters import are_nested, cluster_numbering
from surefit.fitting.setup.columns import Choice, check_levels, choose_columns, roles_of
from surefit.fitting.setup.levels import Recoding, rows_by_level, wholly_private, without_examples
from surefit.fitting.setup.options import Options, make_options
from surefit.fitting.setup.panels import as_panel
from surefit.fitting.setup.references import with_references
from surefit.fitting.setup.rows import Roles, TypedPart, UsedRows, check_classes_kept, completed
from surefit.fitting.setup.series import wants_series, with_periods
from surefit.fitting.setup.targets import read_target, trials_of
from surefit.fitting.setup.task import Task
from surefit.fitting.setup.unused import first_rows, of_used_rows
from surefit.model.checks import checked_offset
from surefit.model.records import Provenance, RowCounts
from surefit.notes import Note, listed
from surefit.records import record
from surefit.response import Response
from surefit.tables import Column, ColumnType, ReadOptions, TableParts, input_paths, read_parts
from surefit.terms.dataset import Dataset
from surefit.terms.features import TableFeatures
from surefit.terms.formula import Formula
from surefit.terms.grammar import Syntax
from surefit.terms.inputs import codes_of
from surefit.terms.offsets import Offset

_LARGE_BYTES = 50_000_000  # A fit of such a file all but surely needs the kernels, and reading it hides their loading.


@record
class TypedTable:
    """A table whose columns have been chosen and typed. Which rows are used still depends on the goal."""

    table: TableParts
    choice: Choice
    roles: Roles
    formula: Formula  # with each variable in its role
    parts: Source[TypedPart]
    pooled: frozenset[str]  # the categories whose rare levels become one
    unused: dict[str, Column]  # the first rows of other columns that could be times or clusters

    @staticmethod
    def read(data: Any, options: Options, reading: ReadOptions) -> "TypedTable":
        syntax = Syntax(options.formula) if options.formula else None
        table = _read(data, syntax, options, reading)
        choice = choose_columns(table, syntax, options)
        unused = first_rows(table, choice.spare) if wants_series(options) else {}
        roles, formula = roles_of(table, choice, options, unused)
        parts = table.only(roles.names).map(partial(roles.read, streamed=table.tables.streamed)).keep()
        unnamed = {name: reader for name, reader in roles.features.items() if name not in formula.named}
        if identifiers := wholly_private(parts, unnamed, bool(options.counts)):
            formula = replace(
                formula, effects=tuple(e for e in formula.effects if not set(e.columns) & set(identifiers))
            )
            roles = replace(
                roles, features={name: each for name, each in roles.features.items() if name not in identifiers}
            )
            choice = replace(
                choice, identifiers=(*choice.identifiers, *identifiers), passed_over=(*choice.passed_over, *identifiers)
            )
        return TypedTable(table, choice, roles, formula, parts, frozenset(unnamed), unused)

    def task(self, options: Options, placed: bool = False) -> Task:
        """Return the task. If it is `placed`, each row's response says where in the table it stands."""
        table, roles = self.table, self.roles
        expressions = list(dict.fromkeys(v.expression for v in self.formula.variables if v.expression))
        parts = self.parts.map(
            partial(completed, needed=list(roles.features) * options.drops_gaps, expressions=expressions)
        )
        parts = parts if parts.streamed else parts.keep()
        used = UsedRows.of(parts, options)
        if used.gaps and options.missing is None:
            self._check_classes_kept(parts, options, used.notes)
        target = read_target(table, parts, roles, options)
        # An offset in a formula must suit the family as --offset would.
        asked = options.changed(offset=options.offset or "") if roles.offsets and not options.exposure else options
        asked.check_family(target.family, target.target.name)
        offsets = tuple(_with_typical(each, parts) for each in roles.offsets)
        clusters = cluster_numbering(parts, roles.clusters)
        counts_are_trials = bool(target.target.trials) and not options.trials
        recodings = self._recodings(parts, options)
        unit = used.weight / sum(used.by_part) if options.weights else 1.0
        times = [reader.type for name, reader in roles.times.items() if name not in recodings]

        def dataset(part: TypedPart, start: int) -> Dataset:
            weights = None if part.weights is None or counts_are_trials else frozen(part.weights / unit)
            columns = {name: recoding(part.columns[name]) for name, recoding in recodings.items()}
            columns |= {type.name: part.columns[type.name] for type in times}
            offset = checked_offset(part.table, offsets, target.family, part.amounts, part.used)
            (groups, crossed), trials = clusters(part), trials_of(target.target, part)
            places = start + np.arange(len(part.used)) if placed else None
            response = Response(frozen(target.read(part)), weights, offset, groups, crossed=crossed, places=places)
            whole = Dataset(columns, response.of_trials(trials.values if trials else None))
            return whole if part.used.all() else whole.take(np.flatnonzero(part.used))

        rows = Parts.of(parts.map_with(dataset, table.starts).keep(), used.by_part)
        types = {name: each.type for name, each in recodings.items()}
        responses = rows.source.map(attrgetter("response"))
        formula, of_absorbing = with_absorbed(self.formula, types, target.family, options, responses)
        check_levels(types[column] for effect in formula.effects for column in effect.columns)
        features = TableFeatures(
            rows,
            list(types.values()),
            formula.effects,
            formula.intercept and options.intercept,
            absorbed=formula.absorbed,
        )
        absorbed = {column for effect in formula.absorbed for column in effect.columns}
        of_columns = (
            note
            for name, each in recodings.items()
            for note in (without_examples if name in absorbed else tuple)(each.notes)
        )
        read = set(roles.names) - (roles.times.keys() - {roles.time})
        of_table = (note for note in table.notes if not note.columns or not read.isdisjoint(note.columns))
        others = filter(None, (roles.weights, *roles.clusters, *roles.amounts.values()))
        of_others = (n for each in others if each.type.name not in recodings for n in without_examples(each.notes))
        notes = (*of_table, *of_others, *target.notes, *of_columns, *used.notes, *self._identifier_notes, *of_absorbing)
        provenance = self._provenance(used, options, counts_are_trials)
        categories = {name: type for name, type in types.items() if type.levels}
        by_cluster = roles.clusters and not (
            provenance.cluster in categories or _tells_clusters_apart(rows, [*categories.values()])
        )
        task = Task(
            features,
            target.target,
            target.family,
            options,
            provenance,
            offsets,
            counted=not options.weights,
            weight_unit=unit,
            identifiers=self.choice.identifiers,
            notes=notes,
            holdout="clusters" if by_cluster else "rows",
            matched=bool(formula.absorbed) and not (self.formula.absorbed or of_absorbing),
            unused=of_used_rows(self.unused, parts),
        )
        task, times = with_calendar(task, times)
        return with_references(as_panel(task, times) or with_periods(task, times, roles.time), formula.references)

    @property
    def _identifier_notes(self) -> list[Note]:
        if not (names := self.choice.passed_over):
            return []
        message = f"Left out of the fit as identifying rows, and copied into predictions: {listed(names)}."
        return [Note("identifier", names, f"{message} To use such a column, name it among the features.")]

    def _provenance(self, used: UsedRows, options: Options, counts_are_trials: bool) -> Provenance:
        weighing = self.roles.weights.type.name if self.roles.weights and not counts_are_trials else None
        first, second, *_ = (*(reader.type.name for reader in self.roles.clusters), None, None)
        return Provenance(
            rows=RowCounts(self.table.rows_read, sum(used.by_part)),
            named=tuple(
                effect.name() for effect in self.formula.effects if self.formula.named.issuperset(effect.columns)
            ),
            weights=weighing if options.weights else None,
            counts=weighing if options.counts else None,
            cluster=first,
            second_cluster=second,
            gaps=used.gaps or None,
        )

    def _check_classes_kept(self, complete: Source[TypedPart], options: Options, notes: Sequence[Note]) -> None:
        try:
            reader = read_target(self.table, self.parts, self.roles, options)
        except SurefitError:
            return  # The complete rows alone may be free of that fault, and they are read next.
        if classes := reader.target.numbered:
            before, after = (
                parts.reduce(lambda part: np.bincount(reader.read(part)[part.used], minlength=len(classes)))
                for parts in (self.parts, complete)
            )
            check_classes_kept(classes, before, after, notes)

    @property
    def _dual(self) -> set[str]:
        """The numbers and dates that are categories too."""
        categories = {v.column for v in self.formula.variables if v.role == "category" and not v.expression}
        return {name for name in categories if self.roles.features[name].type.kind != "category"}

    def _recodings(self, parts: Source[TypedPart], options: Options) -> dict[str, Recoding]:
        readers = self.roles.features
        categories = [name for name, reader in readers.items() if reader.type.kind == "category"]
        found = {name: Recoding(reader.type, reader.notes) for name, reader in readers.items()}
        for name, counts in rows_by_level(parts, categories, bool(options.counts)).items():
            found[name] = Recoding.of_category(readers[name], counts, name in self.pooled)
        return found | {name: Recoding.of_number_and_category(readers[name], parts) for name in self._dual}


def split_options(given: Mapping[str, Any]) -> tuple[Options, ReadOptions]:
    """Return the options of the fit and those of reading, both checked."""
    if given.get("weight_kind"):
        raise OptionError("weight_kind is for an estimator's sample_weight. Name a column with --weights or --counts.")
    known = ReadOptions.__dataclass_fields__
    own = make_options({name: value for name, value in given.items() if name not in known}, known)
    own = own.changed(terms="auto", l2="each") if own.leaves_terms_open else own
    return own, ReadOptions(**{name: value for name, value in given.items() if name in known})


def _read(data: Any, syntax: Syntax | None, options: Options, reading: ReadOptions) -> TableParts:
    if options.formula is None and options.target is None:
        raise OptionError("Say what to predict, with --target COLUMN or --formula.")
    named = syntax.names if syntax else [options.target or ""]
    if sum(path.stat().st_size for path in input_paths(data) if path.is_file()) > _LARGE_BYTES:
        load_kernels_meanwhile()
    # Codes keep their spelling: as numbers, 1.1 and 1.10 would be one.
    codes = [
        piece
        for name in (*options.categorical, *options.clusters, *(options.absorb or ()), *(options.reference or ()))
        for piece in (name, *name.split(","))
    ]
    codes += [each.text for each in syntax.categories if each.operator == "column"] if syntax else []
    codes += named[:1] if options.model and family_for(options.model, 2) else []
    return read_parts(data, reading, expected=named, as_text=codes)


def _tells_clusters_apart(rows: Parts[Dataset], types: Sequence[ColumnType]) -> bool:
    """Whether some category has each level in one cluster only, so that it could say nothing of a held-out one."""

    def pairs(part: Dataset) -> list[tuple[Integers, Integers]]:
        return [(codes_of(type, part.columns[type.name].values), part.response.grouping(0)) for type in types]

    return any(are_nested(rows.source, pairs, [len(type.levels) for type in types]))


def _with_typical(offset: Offset, parts: Source[TypedPart]) -> Offset:
    total, rows = parts.reduce(lambda part: (part.amounts[offset.type.name].values[part.used].sum(), part.used.sum()))
    return replace(offset, typical=float(total / rows))
