"""From a table and the user's options to a task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from surefit.arrays import Floats, frozen
from surefit.core.design import load_kernels_meanwhile
from surefit.core.sources.parts import Parts
from surefit.core.sources.source import Source
from surefit.errors import OptionError, SurefitError
from surefit.families import family_for
from surefit.fitting.setup.columns import Choice, check_levels, choose_columns, roles_of
from surefit.fitting.setup.levels import Recoding, level_counts, thinly_spread
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.rows import Roles, TypedPart, UsedRows, check_classes_kept, completed
from surefit.fitting.setup.series import with_periods
from surefit.fitting.setup.targets import read_target, trials_of
from surefit.fitting.setup.task import Task
from surefit.model.checks import checked_offset
from surefit.model.records import Provenance, RowCounts
from surefit.notes import Note, listed
from surefit.response import Response
from surefit.tables import ColumnType, ReadOptions, TableParts, input_paths, read_parts
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Effect
from surefit.terms.features import TableFeatures
from surefit.terms.formula import categories_in, names_in
from surefit.terms.inputs import codes_of
from surefit.terms.offsets import Offset

_LARGE_BYTES = 50_000_000  # A fit of such a file all but surely needs the kernels, and reading it hides their loading.


@dataclass(frozen=True)
class TypedTable:
    """A table whose columns have been chosen and typed. Which rows are used still depends on the goal."""

    table: TableParts
    choice: Choice
    roles: Roles
    effects: list[Effect]
    parts: Source[TypedPart]
    pooled: frozenset[str]  # the categories whose rare levels become one

    @staticmethod
    def read(data: Any, options: Options, reading: ReadOptions) -> "TypedTable":
        table = _read(data, options, reading)
        choice = choose_columns(table, options)
        roles, effects = roles_of(table, choice, options)
        parts = table.only(roles.names).map(roles.read).keep()
        unnamed = {name: reader for name, reader in roles.features.items() if name not in choice.named}
        thin = thinly_spread(parts, unnamed, bool(options.counts))
        if identifiers := [name for name, has_common_level in thin.items() if not has_common_level]:
            effects = [effect for effect in effects if not set(effect.columns) & set(identifiers)]
            roles = replace(
                roles, features={name: each for name, each in roles.features.items() if name not in identifiers}
            )
            choice = replace(choice, identifiers=(*choice.identifiers, *identifiers))
        return TypedTable(table, choice, roles, effects, parts, frozenset(thin))

    def task(self, options: Options) -> Task:
        table, roles, formula = self.table, self.roles, self.choice.formula
        variables = list(
            dict.fromkeys(replace(v, basis=None) for effect in self.effects for v, _ in effect.numbers if v.functions)
        )
        parts = self.parts.map(
            partial(completed, needed=list(roles.features) * options.drops_gaps, variables=variables)
        )
        parts = parts if parts.streamed else parts.keep()
        used = UsedRows.of(parts, roles, options)
        if used.incomplete and options.missing is None:
            self._check_classes_kept(parts, options, used.notes)
        target = read_target(table, parts, formula.target, roles, options)
        options.check_family(target.family, formula.target.column)
        offsets = self._offsets(parts)
        counts_are_trials = bool(target.target.trials) and not options.trials
        recodings = self._recodings(parts, options)
        unit = used.weight / sum(used.by_part) if options.weights else 1.0
        times = [reader.type for name, reader in roles.times.items() if name not in recodings]

        def dataset(part: TypedPart) -> Dataset:
            weights = None if part.weights is None or counts_are_trials else frozen(part.weights / unit)
            groups = None if used.cluster_numbers is None else used.cluster_numbers[part.clusters]
            columns = {name: recoding(part.columns[name]) for name, recoding in recodings.items()}
            columns |= {type.name: part.columns[type.name] for type in times}
            offset = checked_offset(part.table, offsets, target.family, part.amounts, part.used)
            response, trials = (
                Response(frozen(target.read(part)), weights, offset, groups),
                trials_of(target.target, part),
            )
            whole = Dataset(columns, response.of_trials(trials.values if trials else None))
            return whole if part.used.all() else whole.take(np.flatnonzero(part.used))

        rows, types = Parts.of(parts.map(dataset).keep(), used.by_part), [each.type for each in recodings.values()]
        check_levels(types)
        notes = [
            *table.notes,
            *target.notes,
            *(note for each in recodings.values() for note in each.notes),
            *used.notes,
        ]
        if identifiers := self.choice.identifiers:
            message = f"Left out of the fit as identifying rows, and copied into predictions: {listed(identifiers)}."
            notes.append(
                Note("identifier", identifiers, f"{message} To use such a column, name it among the features.")
            )
        weighing = roles.weights.type.name if roles.weights and not counts_are_trials else None
        provenance = Provenance(
            rows=RowCounts(table.rows_read, rows.rows),
            named=tuple(effect.name() for effect in self.effects if self.choice.named.issuperset(effect.columns)),
            weights=weighing if options.weights else None,
            counts=weighing if options.counts else None,
            cluster=roles.cluster.type.name if roles.cluster else None,
        )
        features = TableFeatures(rows, types, self.effects, formula.intercept and options.intercept)
        task = Task(
            features,
            target.target,
            target.family,
            options,
            provenance,
            offsets,
            not options.weights,
            unit,
            identifiers,
            tuple(notes),
        )
        if options.cluster and not _tells_clusters_apart(rows, [type for type in types if type.levels]):
            task = replace(task, holdout="clusters")
        return with_periods(task, times, roles.time)

    def _offsets(self, parts: Source[TypedPart]) -> tuple[Offset, ...]:
        def offset(type: ColumnType, logged: bool) -> Offset:
            total, rows = parts.reduce(lambda part: (part.amounts[type.name].values[part.used].sum(), part.used.sum()))
            return Offset(type, logged, float(total / rows))

        readers = ((self.roles.exposure, True), (self.roles.offset, False))
        return tuple(offset(reader.type, logged) for reader, logged in readers if reader)

    def _check_classes_kept(self, complete: Source[TypedPart], options: Options, notes: Sequence[Note]) -> None:
        try:
            reader = read_target(self.table, self.parts, self.choice.formula.target, self.roles, options)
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
        categories = {variable.column for effect in self.effects for variable in effect.categories}
        return {name for name in categories if self.roles.features[name].type.kind != "category"}

    def _recodings(self, parts: Source[TypedPart], options: Options) -> dict[str, Recoding]:
        readers = self.roles.features
        categories = [name for name, reader in readers.items() if reader.type.kind == "category"]
        found = {name: Recoding(reader.type, reader.notes) for name, reader in readers.items()}
        for name, counts in level_counts(parts, categories, bool(options.counts)).items():
            found[name] = Recoding.of_category(readers[name], counts, name in self.pooled)
        return found | {name: Recoding.of_number_and_category(readers[name], parts) for name in self._dual}


def _read(data: Any, options: Options, reading: ReadOptions) -> TableParts:
    if options.formula is None and options.target is None:
        raise OptionError("Say what to predict, with --target COLUMN or --formula.")
    named = names_in(options.formula) if options.formula else [options.target or ""]
    if sum(path.stat().st_size for path in input_paths(data) if path.is_file()) > _LARGE_BYTES:
        load_kernels_meanwhile()
    # Codes keep their spelling: as numbers, 1.1 and 1.10 would be one.
    codes = [piece for name in options.categorical for piece in (name, *name.split(","))]
    codes += categories_in(options.formula) if options.formula else []
    codes += filter(None, [options.cluster, named[0] if options.model and family_for(options.model, 2) else None])
    return read_parts(data, reading, expected=named, as_text=codes)


def _tells_clusters_apart(rows: Parts[Dataset], types: Sequence[ColumnType]) -> bool:
    """Whether some category has each level in one cluster only, so that it could say nothing of a held-out one."""

    def extremes(part: Dataset) -> list[Floats]:
        """For each category, the highest cluster of each level, and minus the lowest."""
        assert part.response.groups is not None
        found = [np.full((2, len(type.levels) + 1), -np.inf) for type in types]
        for type, own in zip(types, found, strict=True):
            for side, sign in zip(own, (1.0, -1.0), strict=True):
                np.maximum.at(side, codes_of(type, part.columns[type.name].values), sign * part.response.groups)
        return found

    found = rows.source.reduce(extremes, lambda first, more: list(map(np.maximum, first, more))) if types else []
    return any((own[:, :-1].sum(axis=0) <= 0).all() for own in found)
