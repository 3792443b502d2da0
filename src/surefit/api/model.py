"""What can be done with a fitted model."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surefit.api.frames import augmenting, covariance_frame, drift_frame, effects_frame, path_frame
from surefit.core.sources.connection import connected
from surefit.core.sources.threads import computing
from surefit.diagnose.recognition import task_of
from surefit.errors import DataError, as_keywords
from surefit.model import file
from surefit.model.as_json import evaluation_json, result_json
from surefit.model.averages import average_effects
from surefit.model.contrasts import Hypothesis, hypothesis
from surefit.model.curves import curve
from surefit.model.evaluation import evaluate, read_labelled
from surefit.model.new_rows import drift_of, read_for
from surefit.model.records import AllMeasures
from surefit.model.result import Result, StagedResult
from surefit.model.scoring import Scorer
from surefit.notes import Note, warn_of
from surefit.output import atomic_output, check_output, check_table_path, write_table
from surefit.report.formats import coefficient_frame, formatted
from surefit.tables import ReadOptions, input_paths, like_input
from surefit.tables.frames import as_record, by_partition, is_dask_frame, like_record, to_pandas, with_columns
from surefit.tables.series import is_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from surefit.export.record import RecordScorer


class Model:
    """A fitted model, with all that it needs to read and score new rows.

    Its diagnosis may wait until it is printed, saved or asked for its measures. From then on it holds no training row.
    """

    def __init__(self, stages: StagedResult, sources: Iterable[Path] = (), pandas: bool = False) -> None:
        """`sources` are files that it must not overwrite. Its frames are of `pandas`, or else of polars."""
        self.stages, self._pandas = stages, pandas
        self._sources = tuple(path.absolute() for path in sources)
        self._files: list[Path] = []  # that it was loaded from or saved to, which only the model itself may replace

    @property
    def result(self) -> Result:
        """All that the fit found, with its diagnosis."""
        return self.stages.complete()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the model file's format, so that it opens in later releases."""
        return {
            "document": file.to_document(self.result),
            "sources": list(map(str, self._sources)),
            "pandas": self._pandas,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.stages = StagedResult(file.from_document(state["document"]))
        self._sources, self._pandas = tuple(map(Path, state["sources"])), state["pandas"]
        self._files = []

    def __repr__(self) -> str:
        return for_stdout(self.summary())

    def _repr_html_(self) -> str:
        from surefit.page.markup import notebook

        return notebook(self._with_keywords())

    def summary(self, all_terms: bool = False, *, format: str = "text", digits: int | None = None) -> str:
        """The text that the command prints. A long table shows its strongest terms, unless `all_terms`.

        With the `format` markdown, latex, html or csv, it is the whole table of coefficients. `digits` are decimals.
        """
        return formatted(self._with_keywords(), format, all_terms, digits)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return result_json(self.result)

    @property
    def notes(self) -> tuple[Note, ...]:
        """What surefit decided or found, each with its `kind`, `columns` and `message`."""
        return self._with_keywords().notes

    def _with_keywords(self) -> Result:
        """Return the result, with the options in its advice spelt as Python's keywords and not as flags."""
        result = self.result
        notes = tuple(replace(each, message=as_keywords(each.message)) for each in result.notes)
        checks = tuple(
            replace(each, finding=as_keywords(each.finding), remedy=as_keywords(each.remedy))
            for each in result.facts.checks
        )
        return replace(result, notes=notes, facts=replace(result.facts, checks=checks))

    @property
    def coefficients(self) -> Any:
        """The table of coefficients as a frame: of pandas, indexed by term, if the model was fitted to one."""
        frame = coefficient_frame(result := self.stages.so_far)
        return to_pandas(frame, [row.name for row in result.coefficients]) if self._pandas else frame

    @property
    def covariance(self) -> Any:
        """The covariance from which the coefficients' intervals are made. In polars the first column has the terms."""
        frame = covariance_frame(self.stages.with_covariance())
        return to_pandas(frame.drop("term"), frame["term"].to_list()) if self._pandas else frame

    @property
    def measures(self) -> AllMeasures:
        """How well it fits, as in `measures.training.aic` and `measures.validation.rmse`."""
        facts = self.result.facts
        return AllMeasures(facts.training, facts.validation, facts.test)

    def augment(self, data: Any, **reading: Any) -> Any:
        """The rows with their `prediction`, `residual`, `leverage` and `cooks_distance`.

        The last two are known only if these are the rows that the model was fitted to, which takes one more fit.
        """
        with computing():
            return with_columns(data, *augmenting(self.result, data, ReadOptions(**reading)))

    def path(self, data: Any, **reading: Any) -> Any:
        """A frame with a row for each amount of its penalty, `l1` or else `l2`: the losses, and every coefficient.

        `data` are the rows that the model was fitted to.
        """
        with computing():
            if (task := task_of(self.result, data, ReadOptions(**reading))) is None:
                raise DataError("A path is made by fitting again, so give it the rows that the model was fitted to.")
            frame = path_frame(self.result, task)
        return to_pandas(frame) if is_of(data, "pandas", "DataFrame") else frame

    def effects(
        self,
        data: Any,
        of: str | Sequence[str] = (),
        by: str | None = None,
        *,
        scheduler: str | None = None,
        **reading: Any,
    ) -> Any:
        """A frame of average effects on the target's mean: `of` some columns or all, over all rows or `by` group.

        An effect is a slope for a number, and a change from the reference for a level or a flag.
        """
        result = self.stages.with_covariance()
        with computing(), connected(scheduler):
            found = average_effects(result, data, ReadOptions(**reading), [of] if isinstance(of, str) else of or (), by)
        frame = effects_frame(result, found)
        return to_pandas(frame) if is_of(data, "pandas", "DataFrame") else frame

    def curve(self, name: str) -> Any:
        """A frame of the `value` that a column, or an s() like "s(a, b)", adds to the linear predictor, with a band."""
        result = self.stages.with_covariance()
        with computing():
            frame = curve(result, name)
        return to_pandas(frame) if self._pandas else frame

    def test(self, *hypotheses: str) -> Hypothesis:
        """Wald's test that all of these hold, as in `test("smoke = 0", "race[1] = race[3]")`.

        One contrast also has its `estimate` and interval. A category's or a spline's name stands for all of its terms.
        """
        with computing():
            return hypothesis(self.stages.with_covariance(), hypotheses)

    def predict(
        self,
        data: Any,
        interval: float | None = None,
        strict: bool = False,
        *,
        confidence: float | None = None,
        mean: bool = False,
        parts: bool = False,
        out: str | PathLike[str] | None = None,
        scheduler: str | None = None,
        **reading: Any,
    ) -> Any:
        """One row for each row of `data`, as a frame of the same kind (polars for a path, a dict or a list of dicts).

        `interval` is a level such as 0.95 for the row's value, and `confidence` one for its mean.
        Unseen levels, new missing values, and values or predictions far outside the
        training range are named in the column `flags`; with `strict` they are an error. With `out`, the rows
        are written to that file part by part, and nothing is returned. A model of a transformed target, such as
        log(y), predicts the median of y, or with `mean` its mean. With `parts`, further columns give each term's
        share of the linear predictor.
        """
        if out is not None:
            check_table_path(Path(out), [*self._sources, *self._files, *input_paths(data)])
        plain = interval is None and confidence is None and not (mean or parts or reading or out or scheduler)
        if plain and (record := as_record(data)) and self._records and (row := self._records.predict(record)):
            return like_record(row, data)
        result = self.stages.so_far if interval is None and confidence is None else self.result
        with computing(), connected(scheduler):
            table = read_for(result, data, ReadOptions(**reading))
            scorer = Scorer.of(result, table, interval, mean, confidence, parts)
            if out is None and is_dask_frame(data):
                if strict:
                    scorer.predict(table, strict)
                return by_partition(data, table.top, lambda part: scorer(part)[0])
            predictions, notes = scorer.predict(table, strict)
            warn_of(note for note in notes if note.kind in ("dropped_rows", "drift"))
            return like_input(predictions, data) if out is None else write_table(predictions, Path(out))

    @cached_property
    def _records(self) -> "RecordScorer | None":
        from surefit.export.record import RecordScorer

        return RecordScorer.of(self.stages.so_far)

    def evaluate(self, data: Any, *, scheduler: str | None = None, **reading: Any) -> dict[str, Any]:
        """The model's measures on rows that have the target, beside its `validation` in training, and a `verdict`."""
        with computing(), connected(scheduler):
            measures = evaluate(self.result, read_labelled(self.result, data, ReadOptions(**reading)))
        warn_of(note for note in measures.notes if note.kind in ("worse", "drift"))
        return evaluation_json(self.result, measures)

    def drift(self, data: Any, *, scheduler: str | None = None, **reading: Any) -> Any:
        """A frame of each column's gaps, mean, spread or shares in `training` and in these `new` rows.

        `drifted` marks a change that is too clear for chance, and large enough to matter. The rows need no target.
        """
        result = self.stages.so_far
        with computing(), connected(scheduler):
            frame = drift_frame(drift_of(result, read_for(result, data, ReadOptions(**reading))))
        return to_pandas(frame) if is_of(data, "pandas", "DataFrame") else frame

    def report(self, data: Any, path: str | PathLike[str], *, scheduler: str | None = None, **reading: Any) -> None:
        """Write one self-contained HTML page on what the model learned, and whether to believe it.

        On the rows that it was fitted to, the model is judged out of sample. On any others, by its own scores.
        """
        from surefit.page.reading import of_any_rows
        from surefit.page.reports import on_rows

        check_output(Path(path), [*self._sources, *self._files, *input_paths(data)])
        options = ReadOptions(**reading)
        with computing(), connected(scheduler):
            page = on_rows(of_any_rows(self.result, data, options), data, options)
        with atomic_output(Path(path)) as output:
            output.write(page)

    def plot(
        self, kind: str, data: Any, ax: "Axes | None" = None, feature: str | None = None, **reading: Any
    ) -> "Axes":
        """Draw one of the report's charts on `ax`, or on new axes, and return them.

        The kinds are importance, forest and absorbed; effect, curve, interaction and fit (each of `feature`, by default
        the most important); predicted, residuals, qq, distribution, serial and influence; roc, precision_recall,
        calibration, cuts, confusion and boundary; learning_curve, penalty and path; cost, learning_rates and contours.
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
        from surefit.export.sql.query import to_sql

        names = [identifiers] if isinstance(identifiers, str) else identifiers
        return to_sql(self.stages.so_far, dialect, table, schema, names)

    def to_onnx(self) -> bytes:
        """An ONNX file's contents: an input for each raw column or one for an array, and those of `predict` out."""
        from surefit.export.onnx import to_onnx

        return to_onnx(self.stages.so_far)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, which `surefit.load` and the commands read."""
        check_output(Path(path), self._sources)
        file.save(self.result, Path(path))
        self._files.append(Path(path).absolute())


def for_stdout(text: str) -> str:
    """A pipe on Windows may take few letters, and `print` would stop at a name or level with any other."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def load(path: str | PathLike[str]) -> Model:
    """Read a model that `Model.save` or `surefit fit --out` wrote."""
    model = Model(StagedResult(file.load(Path(path))))
    model._files.append(Path(path).absolute())
    return model
