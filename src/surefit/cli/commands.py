"""The commands. Each imports what it needs when it runs, so that --help is quick."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import click

from surefit import __version__
from surefit.cli import flags
from surefit.cli.printing import print_document, print_json, print_table
from surefit.errors import DivergenceError, OptionError, OutputError
from surefit.streams import write_whole

_report = flags.output("--report", "PAGE.html", "Write a page of charts that opens offline.")


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Click would turn a reader that has seen enough into exit status 1.
            sys.stdout = None
            raise SystemExit(0) from None


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="%(prog)s %(version)s")
def surefit() -> None:
    """Linear, logistic and generalised linear regression, from a file to a model and its predictions.

    \b
    Example:
      surefit fit homes.csv --target price --out homes.json
      surefit predict homes.json new.csv --out prices.csv
    """


@surefit.command()
@flags.data
@flags.fitting
@flags.reading
@flags.output("--out", "MODEL.json", "Save the model.")
@_report
@flags.as_json
@flags.all_terms
def fit(
    data: tuple[str, ...], out: Path | None, report: Path | None, as_json: bool, all_terms: bool, **options: Any
) -> None:
    """Fit a model to the table in DATA: files, a glob, or - for standard input.

    \b
    Examples:
      surefit fit homes.csv --target price --out homes.json --report homes.html
      surefit fit loans.xlsx --target defaulted --exclude name --threshold cost:1,5
      surefit fit homes.csv --formula "log(price) ~ ." --l2 auto
    """
    from surefit.api.fitting import fit_with_task
    from surefit.core.sources.connection import connected
    from surefit.core.sources.threads import computing
    from surefit.fitting.setup.reading import split_options
    from surefit.output import atomic_output, check_output
    from surefit.report.formats import formatted
    from surefit.tables import input_paths

    for path in filter(None, (out, report)):
        check_output(path, input_paths([*data, *filter(None, [options["test"]])]))
    if out and report and os.path.realpath(out) == os.path.realpath(report):
        raise OutputError("--out and --report name the same file. Give each its own.")
    checked = split_options(options)[0]
    with computing(checked.threads), connected(checked.scheduler):
        with _drawing_divergence(report):
            model, task = fit_with_task(list(data), options)
        if report:
            from surefit.page.reports import on_fit

            page = on_fit(model.result, task, list(data), options)
    if report:
        # The page takes its name only once the model is saved, so that a failure leaves neither.
        with atomic_output(report) as output:
            output.write(page)
            output.flush()
            if out:
                model.save(out)
    elif out:
        model.save(out)
    if as_json:
        print_json(model.to_dict())
    else:
        click.echo(formatted(model.result, "text", all_terms, None))


@contextmanager
def _drawing_divergence(report: Path | None) -> Iterator[None]:
    """A descent that diverges is still an error, but its costs are what a learner wants to see."""
    try:
        yield
    except DivergenceError as error:
        if report:
            from surefit.output import atomic_output
            from surefit.page.divergence import divergence_page

            with atomic_output(report) as output:
                output.write(divergence_page(error))
            error.args = (f"{error.message} The costs are drawn in {report}.",)
        raise


@surefit.command()
@flags.saved_model
@flags.data
@flags.output("--out", "FILE", "A .csv, .tsv, .parquet or .xlsx file; with a *, one for each part.  [CSV on stdout]")
@click.option("--interval", metavar="LEVEL", type=float, help="Add intervals for each row's value, such as 0.95.")
@click.option("--confidence", metavar="LEVEL", type=float, help="Add intervals for its mean instead.")
@click.option("--mean", is_flag=True, help="For a target such as log(y): the mean of y, and not its median.")
@click.option("--parts", is_flag=True, help="Add each term's share of the linear predictor.")
@click.option("--strict", is_flag=True, help="Refuse unseen levels, new missing values and extrapolation.")
@flags.reading
@flags.scheduler
def predict(
    model_path: str,
    data: tuple[str, ...],
    out: Path | None,
    interval: float | None,
    confidence: float | None,
    mean: bool,
    parts: bool,
    strict: bool,
    scheduler: str | None,
    **reading: Any,
) -> None:
    """Predict each row of DATA, in order. Columns are matched by name.

    \b
    Example:
      surefit predict homes.json new.csv --interval 0.95 --out prices.xlsx
    """
    from surefit.core.sources.connection import connected
    from surefit.core.sources.threads import computing
    from surefit.model import file
    from surefit.model.new_rows import read_for
    from surefit.model.scoring import Scorer
    from surefit.notes import printable
    from surefit.output import check_table_path, write_table
    from surefit.tables import ReadOptions, input_paths

    if out:
        check_table_path(out, [Path(model_path), *input_paths(list(data))])
    result = file.load(Path(model_path))
    with connected(scheduler):
        with computing():
            table = read_for(result, list(data), ReadOptions(**reading))
            predictions, notes = Scorer.of(result, table, interval, mean, confidence, parts).predict(table, strict)
        for note in notes:
            click.echo(f"surefit: {printable(note.message)}", err=True)
        write_table(predictions, out)


@surefit.command()
@flags.saved_model
@flags.data
@_report
@flags.as_json
@flags.reading
@flags.scheduler
def evaluate(
    model_path: str, data: tuple[str, ...], report: Path | None, as_json: bool, scheduler: str | None, **reading: Any
) -> None:
    """Measure a model on rows that have the target.

    \b
    Example:
      surefit evaluate homes.json sold-since.csv
    """
    from surefit.core.sources.connection import connected
    from surefit.core.sources.threads import computing
    from surefit.model import evaluation, file
    from surefit.model.as_json import evaluation_json
    from surefit.output import atomic_output, check_output
    from surefit.report import terminal
    from surefit.tables import ReadOptions, input_paths

    if report:
        check_output(report, [Path(model_path), *input_paths(list(data))])
    result, options = file.load(Path(model_path)), ReadOptions(**reading)
    with computing(), connected(scheduler):
        rows = evaluation.read_labelled(result, list(data), options, with_columns=bool(report))
        measures = evaluation.evaluate(result, rows)
        if report:
            from surefit.page.reports import on_rows
            from surefit.page.study import Study

            page = on_rows(Study(result, rows.data, evaluation=measures), list(data), options, model_path)
    if report:
        with atomic_output(report) as output:
            output.write(page)
    if as_json:
        print_json(evaluation_json(result, measures))
    else:
        click.echo(terminal.evaluation(result, measures))


@surefit.command()
@flags.saved_model
@flags.as_json
@flags.table_format
@flags.digits
@flags.all_terms
def show(model_path: str, as_json: bool, format: str | None, digits: int | None, all_terms: bool) -> None:
    """Print a saved model's summary, or its coefficients for a paper.

    \b
    Examples:
      surefit show homes.json --all
      surefit show homes.json --format latex > table.tex
    """
    from surefit import api
    from surefit.core.sources.source import Source
    from surefit.output import write_table
    from surefit.report.formats import coefficient_frame, formatted

    _check_one_output(as_json, format)
    model = api.load(model_path)
    if format == "csv":
        write_table(Source.of([coefficient_frame(model.result)]), None)
    elif as_json:
        print_json(model.to_dict())
    else:
        print_table(formatted(model.result, format or "text", all_terms, digits), format)


@surefit.command()
@flags.saved_model
@flags.data
@click.option("--of", metavar="A,B", multiple=True, help="The columns whose effects are wanted.  [all]")
@click.option("--by", metavar="COLUMN", help="Average within each group of this column.")
@flags.as_json
@flags.reading
@flags.scheduler
def effects(
    model_path: str,
    data: tuple[str, ...],
    of: tuple[str, ...],
    by: str | None,
    as_json: bool,
    scheduler: str | None,
    **reading: Any,
) -> None:
    """Average each column's effect on the target's mean over the rows of DATA.

    \b
    Example:
      surefit effects births.json births.csv --of smoke --by race
    """
    from surefit.core.sources.connection import connected
    from surefit.core.sources.threads import computing
    from surefit.model import file
    from surefit.model.as_json import effect_json
    from surefit.model.averages import average_effects
    from surefit.report.effects import effects_text
    from surefit.tables import ReadOptions

    result = file.load(Path(model_path))
    with computing(), connected(scheduler):
        found = average_effects(result, list(data), ReadOptions(**reading), of, by)
    if as_json:
        print_json({"effects": list(map(effect_json, found))})
    else:
        click.echo(effects_text(result, found, by))


@surefit.command()
@click.argument("model_paths", metavar="MODEL...", nargs=-1, required=True, type=click.Path(readable=False))
@flags.as_json
@flags.table_format
@flags.digits
@_report
def compare(
    model_paths: tuple[str, ...], report: Path | None, as_json: bool, format: str | None, digits: int | None
) -> None:
    """Put saved models side by side, and test each against the one before.

    \b
    Example:
      surefit compare small.json large.json --format latex > table.tex
    """
    from surefit import api
    from surefit.output import check_output

    _check_one_output(as_json, format)
    if report:
        check_output(report, list(map(Path, model_paths)))
    comparison = api.compare(*map(api.load, model_paths))
    if report:
        comparison.report(report)
    if as_json:
        print_json(comparison.to_dict())
    else:
        print_table(comparison.summary(format=format or "text", digits=digits), format)


def _check_one_output(as_json: bool, format: str | None) -> None:
    if as_json and format:
        raise OptionError("--json and --format each choose the output. Give only one.")


@surefit.command()
@flags.saved_model
@click.option("--to", required=True, type=click.Choice(["sql", "onnx"], case_sensitive=False), help="What to write.")
@flags.dialect
@click.option("--table", metavar="NAME", help="For SQL: the table or view to score.  [data]")
@click.option("--schema", metavar="NAME", help="For SQL: the table's schema.")
@click.option("--identifiers", metavar="A,B", help="For SQL: the columns to copy, or '' for none.  [the model's]")
@flags.output("--out", "FILE", "Where to write it.  [stdout]")
def export(model_path: str, to: str, out: Path | None, **sql: Any) -> None:
    """Write a model as SQL or ONNX, to predict without surefit.

    \b
    Examples:
      surefit export homes.json --to sql --dialect postgres --table homes
      surefit export homes.json --to onnx --out homes.onnx
    """
    from surefit import api
    from surefit.output import atomic_output, check_output

    given = {name: value for name, value in sql.items() if value is not None}
    if to == "onnx" and given:
        raise OptionError(f"--{next(iter(given))} is for SQL. Leave it out, or give --to sql.")
    if "identifiers" in given:
        given["identifiers"] = list(filter(None, map(str.strip, given["identifiers"].split(","))))
    if out:
        check_output(out, [Path(model_path)])
    model = api.load(model_path)
    if to == "sql" and not out:
        print_document(model.to_sql(**given))
        return
    content = model.to_onnx() if to == "onnx" else model.to_sql(**given).encode()
    with atomic_output(out) if out else nullcontext(sys.stdout.buffer) as output:
        if to == "onnx" and output.isatty():
            raise OutputError("An ONNX file is binary, and would garble the terminal. Give --out model.onnx.")
        write_whole(output, content)
