"""Whether a column of text holds numbers or dates, and which. `trained` is the model's type, when scoring."""

import numpy as np
import polars as pl

from surefit.notes import Note, counted
from surefit.tables.cells import Cells
from surefit.tables.columns import Column, ColumnType
from surefit.tables.dates import LOOKS_LIKE_DATE, parse_dates
from surefit.tables.numbers import parse_numbers
from surefit.tables.words import quoted

_MANY_VALUES = 20
_OPEN_TO_BOTH = r"^[-+]?[1-9]\d{0,2}(\.\d{3})?$"
_ORDER_NAMES = {"dmy": " (day first)", "mdy": " (month first)"}


def plain_numbers(cells: Cells, trained: ColumnType | None) -> pl.Series | None:
    """The common case, in one cast: every cell is a number as a program writes it."""
    series = cells.series
    if series.dtype != pl.String or cells.options.decimal == ",":
        return None
    if series.head(10).cast(pl.Float64, strict=False).null_count() > series.head(10).null_count():
        return None
    values = series.cast(pl.Float64, strict=False)
    if values.null_count() > series.null_count():
        return None
    settled = cells.options.decimal or cells.locale.settle(".", trained.decimal if trained else None)
    return values if settled == "." or not series.str.contains(_OPEN_TO_BOTH).all() else None


def finite(cells: Cells, values: np.ndarray) -> np.ndarray:
    if (infinite := np.isinf(values)).any():
        raise cells.error(
            f"has the infinite value {cells.at(int(infinite.argmax()))}. Correct it, or leave the cell empty."
        )
    return values


def _is_mostly(cells: Cells, parsed: pl.Series) -> bool:
    """Whether the cells that did not parse are faults among values, and the column no category."""
    values, words = int(parsed.sum()), int((~parsed).sum())
    return cells.rows_with(parsed) > cells.rows_with(~parsed) or values > max(_MANY_VALUES, 2 * words)


def _fault(
    cells: Cells, failed: pl.Series, noun: str, trained: ColumnType | None, remedy: str = ""
) -> Exception:
    count = cells.rows_with(failed)
    others = f" ({counted(count, 'such cell')} in all)" if count > 1 else ""
    otherwise = "" if trained else " Or give the column to --categorical or --exclude."
    return cells.error(
        f"holds {noun}s{' in the model' if trained else ''}, but {cells.first(failed)} is not one{others}. "
        f"Correct it or leave the cell empty{remedy}.{otherwise}"
    )


def as_numbers(cells: Cells, trained: ColumnType | None = None) -> Column | None:
    texts = cells.texts
    if not trained and len(texts) and not texts.str.contains(r"^\D{0,5}\d").any():
        return None
    parsed = parse_numbers(texts)
    infinite = texts.str.contains(r"(?i)^[-+−]?(inf|infinity|∞)$")
    unit = _usual_unit(cells, parsed)
    # A word after only some of the numbers may change their meaning, as in '3 or more' or '2 million'.
    strange = parsed["unit"].str.contains(r"^\p{L}") & (parsed["unit"] != unit)
    readable = (parsed["."].is_not_null() | parsed[","].is_not_null()) & ~strange | infinite
    if not readable.all():
        if trained or (_is_mostly(cells, readable) and (len(texts) > _MANY_VALUES or not unit.isalpha())):
            raise _fault(cells, ~readable, "number", trained)
        return None
    if infinite.any():
        raise cells.error(
            f"has the infinite value {cells.first(infinite)}. Correct it, or leave the cell empty."
        )
    decimal = _decimal_mark(cells, parsed, unit, trained)
    _check_units(cells, parsed, decimal, unit, trained)
    values = finite(cells, cells.spread(parsed[decimal]))
    notes: tuple[Note, ...] = ()
    reworded = texts.cast(pl.Float64, strict=False).ne_missing(parsed[decimal])
    if reworded.any():
        telling = reworded & parsed["."].ne_missing(parsed[","])
        at = (telling if telling.any() else reworded).arg_true()[0]
        message = f"{cells.name} was read as numbers: {quoted(texts[at])} is {parsed[decimal][at]:.15g}."
        notes = (Note("number", (cells.name,), message),)
    return Column(trained or ColumnType(cells.name, "number", decimal=decimal, unit=unit), values, notes)


def _usual_unit(cells: Cells, parsed: pl.DataFrame) -> str:
    units = parsed.select("unit", rows=pl.Series(cells.counts[cells.present])).drop_nulls()
    totals = units.group_by("unit").sum().sort("rows", "unit", descending=True)
    return totals["unit"][0] if totals.height else ""


def _decimal_mark(cells: Cells, parsed: pl.DataFrame, unit: str, trained: ColumnType | None) -> str:
    if given := cells.options.decimal:
        if parsed[given].has_nulls():
            raise cells.error(
                f"has {cells.first(parsed[given].is_null())}, which is not a number with --decimal '{given}'. "
                "Correct the cell or the option."
            )
        return given
    possible = [mark for mark in ".," if not parsed[mark].has_nulls()]
    if not possible:
        raise cells.error(
            f"mixes decimal marks: {cells.first(parsed[','].is_null())} and "
            f"{cells.first(parsed['.'].is_null())}. Write them all one way, or give it to --categorical."
        )
    if len(possible) == 1:
        return possible[0]
    differs = parsed["."] != parsed[","]
    if not differs.any():
        return cells.locale.decimal or "."
    seen = "." if "." in cells.texts.filter(differs)[0] else ","
    mark = cells.locale.settle(seen, trained.decimal if trained else None)
    if mark is None and unit in ("$", "£", "¥", "₹"):
        return "."
    if mark is None:
        raise cells.error(
            f"has {cells.first(differs)}, where '{seen}' could mark decimals or thousands. "
            "Name the decimal mark with --decimal . or --decimal ,"
        )
    return mark


def _check_units(
    cells: Cells, parsed: pl.DataFrame, decimal: str, unit: str, trained: ColumnType | None
) -> None:
    units = parsed["unit"]
    # A bare 12 beside $15 is dollars; beside 15% it could be 12% or 1200%.
    bare_counts = (units == "%").any()
    marked = (units != "") | ((parsed[decimal] != 0) & bare_counts)
    if units.filter(marked).n_unique() > 1:
        one = units.filter(marked)[0]
        raise cells.error(
            f"mixes units: {cells.first(marked & (units == one))} and {cells.first(marked & (units != one))}. "
            "Write them all in one unit."
        )
    if trained and unit and trained.unit and unit != trained.unit:
        raise cells.error(
            f"was in {quoted(trained.unit)} when the model was fitted, but has {cells.first(units == unit)}. "
            "Convert it, or remove the unit if it is the same."
        )


def as_dates(cells: Cells, trained: ColumnType | None = None) -> Column | None:
    texts, given = cells.texts, cells.options.date_format
    if not trained and not given and not _is_mostly(cells, texts.str.contains(LOOKS_LIKE_DATE)):
        return None
    learnt = trained.date_format if trained else ""
    forms = [given] if given else list(dict.fromkeys(filter(None, [learnt, "dmy", "mdy"])))
    readings = {form: parse_dates(texts, form) for form in forms}
    form = min(forms, key=lambda form: readings[form].null_count())
    days = readings[form]
    if days.has_nulls() or not (trained or len(days)):
        dated = days.is_not_null() | (
            parse_dates(texts, "dmy").is_not_null() | parse_dates(texts, "mdy").is_not_null()
        )
        if trained or _is_mostly(cells, dated):
            raise _fault(cells, days.is_null(), "date", trained, ", or describe the dates with --date-format")
        return None
    if not given and form != learnt:
        differs = readings["dmy"].ne_missing(readings["mdy"])
        # Nobody writes the month first with points.
        open_to_both = not readings["dmy"].has_nulls() and not readings["mdy"].has_nulls()
        if open_to_both and not texts.filter(differs).str.contains(r"^\d+\. ?\d+\. ?\d{4}").all():
            raise cells.error(
                f"has dates such as {cells.first(differs)}, where the day or the month could come first. "
                "Give --date-format dmy or --date-format mdy."
            )
        form = form if differs.any() else ""
    if trained:
        return Column(trained, cells.spread(days))
    return dated_column(cells.name, cells.spread(days), form)


def dated_column(name: str, days: np.ndarray, form: str = "") -> Column:
    message = f"{name} holds dates{_ORDER_NAMES.get(form, '')}, used as days since 1970-01-01."
    return Column(ColumnType(name, "date", date_format=form), days, (Note("date", (name,), message),))
