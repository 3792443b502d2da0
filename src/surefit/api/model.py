"""Fitting a table, and what can be done with the fitted model."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surefit.core.sources.connection import connected
from surefit.core.sources.threads import computing
from surefit.errors import FitWarning, as_keywords
from surefit.fitting.decisions import WARNED
from surefit.fitting.goals import pursue
from surefit.fitting.setup.options import split_options
from surefit.fitting.setup.reading import TypedTable
from surefit.fitting.setup.task import Task
from surefit.model import file
from surefit.model.as_json import measures_json, result_json
from surefit.model.evaluation import evaluate, read_labelled
from surefit.model.new_rows import read_for
from surefit.model.result import Result
from surefit.model.scoring import Scorer
from surefit.notes import Note
from surefit.output import atomic_output, check_output, check_table_path, write_table
from surefit.report.formats import formatted
from surefit.tables import (
    ReadOptions,
    input_paths,
    like_input,
    printable,
)
from surefit.tables.frames import as_record, by_partition, is_dask_frame, like_record

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from surefit.export.record import RecordScorer


class Model:
    """A fitted model, with all that it needs to read and score new rows. It holds no training row."""

    def __init__(self, result: Result, sources: Iterable[Path] = ()) -> None:
        self.result = result
        self._sources = tuple(path.absolute() for path in sources)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model file's format, so that it opens in later releases."""
        return {"document": file.to_document(self.result), "sources": list(map(str, self._sources))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.result, self._sources = file.from_document(state["document"]), tuple(map(Path, state["sources"]))

    def __repr__(self) -> str:
        # A pipe on Windows may take few letters, and `print` would stop at a name or level with any other.
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return self.summary().encode(encoding, "backslashreplace").decode(encoding)

    def _repr_html_(self) -> str:
        from surefit.page.markup import notebook

        return notebook(self.result)

    def summary(self, all_terms: bool = False, *, format: str = "text") -> str:
        """The text that the command prints. A long table shows its strongest terms, unless `all_terms`.

        With the `format` markdown, latex or csv, it is the whole table of coefficients.
        """
        return formatted(self.result, format, all_terms)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return result_json(self.result)

    @property
    def notes(self) -> tuple[Note, ...]:
        """What surefit decided or found, each with its `kind`, `columns` and `message`."""
        return self.result.notes

    def predict(
        self,
        data: Any,
        interval: float | None = None,
        strict: bool = False,
        *,
        mean: bool = False,
        out: str | PathLike[str] | None = None,
        scheduler: str | None = None,
        **reading: Any,
    ) -> Any:
        """One row for each row of `data`, as a frame of the same kind (polars for a path).

        `interval` is a level such as 0.95. Unseen levels, new missing values and values far outside the
        training range are named in the column `flags`; with `strict` they are an error. With `out`, the rows
        are written to that file part by part, and nothing is returned. A model of a transformed target, such as
        log(y), predicts the median of y, or with `mean` its mean.
        """
        if out is not None:
            check_table_path(Path(out), [*self._sources, *input_paths(data)])
        plain = not (interval is not None or mean or reading or out or scheduler)
        if plain and (record := as_record(data)) and self._records and (row := self._records.predict(record)):
            return like_record(row, data)
        with computing(), connected(scheduler):
            table = read_for(self.result, data, ReadOptions(**reading))
            scorer = Scorer.of(self.result, table, interval, mean)
            if out is None and is_dask_frame(data):
                if strict:
                    scorer.predict(table, strict)
                return by_partition(data, table.top, lambda part: scorer(part)[0])
            predictions, notes = scorer.predict(table, strict)
            warn_of(note for note in notes if note.kind == "dropped_rows")
            return like_input(predictions, data) if out is None else write_table(predictions, Path(out))

    @cached_property
    def _records(self) -> "RecordScorer | None":
        from surefit.export.record import RecordScorer

        return RecordScorer.of(self.result)

    def evaluate(self, data: Any, *, scheduler: str | None = None, **reading: Any) -> dict[str, Any]:
        """The model's measures on rows that have the target."""
        with computing(), connected(scheduler):
            measures = evaluate(self.result, read_labelled(self.result, data, ReadOptions(**reading)))
        return measures_json(measures, self.result.family)

    def report(self, data: Any, path: str | PathLike[str], *, scheduler: str | None = None, **reading: Any) -> None:
        """Write one self-contained HTML page on what the model learned, and whether to believe it.

        On the rows that it was fitted to, the model is judged out of sample. On any others, by its own scores.
        """
        from surefit.page.reports import on_any_rows

        check_output(Path(path), [*self._sources, *input_paths(data)])
        with connected(scheduler):
            page = on_any_rows(self.result, data, ReadOptions(**reading))
        with atomic_output(Path(path)) as output:
            output.write(page)

    def plot(
        self, kind: str, data: Any, ax: "Axes | None" = None, feature: str | None = None, **reading: Any
    ) -> "Axes":
        """Draw one of the report's charts on `ax`, or on new axes, and return them.

        The kinds are importance, forest, effect and fit (both along `feature`, by default the strongest);
        predicted, residuals, qq and influence; roc, precision_recall, calibration, confusion and boundary;
        learning_curve, penalty and path; cost, learning_rates and contours.
        """
        from surefit.page import charts
        from surefit.page.reading import of_any_rows

        charts.check_kind(kind, feature)
        with computing():
            return charts.plot(kind, of_any_rows(self.result, data, ReadOptions(**reading)), ax, feature)

    def to_sql(
        self,
        dialect: str = "duckdb",
        table: str = "data",
        *,
        schema: str | None = None,
        identifiers: str | Sequence[str] | None = None,
    ) -> str:
        """One SELECT that gives the columns of `predict` from the raw table, for duckdb, sqlite or postgres.

        `identifiers` are the columns to copy, by default those that the training table had.
        """
        from surefit.export.sql import to_sql

        names = [identifiers] if isinstance(identifiers, str) else identifiers
        return to_sql(self.result, dialect, table, schema, names)

    def to_onnx(self) -> bytes:
        """An ONNX file's contents: an input for each raw column, and the columns of `predict` as outputs."""
        from surefit.export.onnx import to_onnx

        return to_onnx(self.result)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, which `surefit.load` and the commands read."""
        check_output(Path(path), self._sources)
        file.save(self.result, Path(path))


def fit(data: Any, target: str | None = None, **options: Any) -> Model:
    """Fit a regression model to a table.

    `data` is a path, a glob, a folder, a list, or a pandas, polars, Arrow or Dask frame. The options are those of
    `surefit fit --help`, with _ for -: `features`, `exclude`, `categorical`, `formula`, `goal`, `degree`, `model`,
    `power`, `order`, `trials`, `exposure`, `offset`, `positive`, `multiclass`, `intercept`, `l2`, `l1`, `scale`,
    `solver`, `learning_rate`, `max_iter`, `tol`, `weights`, `counts`, `missing`, `errors`, `cluster`, `time`, `lags`,
    `firth`, `select`, `threshold`, `folds`, `test`, `inference`, `threads`, `scheduler`, and for files `sheet`,
    `separator`, `encoding`, `decimal`, `header`, `date_format` and `na`.

    Raises a `SurefitError` for bad input, and warns with `FitWarning` of a decision that changes the estimate.
    """
    model = fit_with_task(data, {"target": target, **options})[0]
    warn_of(model.notes)
    return model


def fit_with_task(data: Any, options: dict[str, Any]) -> tuple[Model, Task]:
    """The model with the rows as they were read, so that a report need not read them again."""
    checked, reading = split_options(options)
    with computing(checked.threads), connected(checked.scheduler):
        result, task = pursue(TypedTable.read(data, checked, reading).task, checked, "explain")
        test = None if checked.test is None else evaluate(result, read_labelled(result, checked.test, reading))
    sources = [path for each in (data, checked.test) if each is not None for path in input_paths(each)]
    return Model(replace(result, facts=replace(result.facts, test=test)), sources), task


def load(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` or `surefit fit --out` wrote."""
    return Model(file.load(Path(path)))


def warn_of(notes: Iterable[Note]) -> None:
    for note in notes:
        if note.kind in WARNED:
            warnings.warn(printable(as_keywords(note.message)), FitWarning, stacklevel=3)
