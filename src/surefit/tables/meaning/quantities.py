"""Whether a column of text holds numbers or dates, and which. `trained` is the model's type, when scoring."""

import re
from functools import cache

import numpy as np
import polars as pl

from surefit.notes import Note, counted
from surefit.tables.columns import Column, ColumnType
from surefit.tables.meaning.cells import Cells
from surefit.tables.meaning.dates import ANY_DATE, LOOKS_LIKE_DATE, parse_dates
from surefit.tables.meaning.numbers import INFINITY, LOOKALIKES, NUMBER, looks_grouped, may_be_thousands, parse_numbers
from surefit.tables.words import MARKERS, PADDING, quoted

_MANY_VALUES = 20
_GLANCE = 20  # cells, which spare a long column of numbers from being looked at one by one
_PLAIN_MARKS = str.maketrans(LOOKALIKES)
_ORDER_NAMES = {"dmy": " (day first)", "mdy": " (month first)"}


def holds_words(cells: Cells) -> bool:
    """Whether the cells are text that is plainly neither numbers nor dates, so that none of it need be parsed."""
    if cells.series.dtype != pl.String or cells.options.date_format or _seem_quantities(cells.series):
        return False
    return are_words(cells.distinct.to_list(), cells.counts)


def are_words(texts: list[str], rows: np.ndarray) -> bool:
    """Whether too few of these distinct texts have the form of a number or a date for their column to hold those."""
    if _seem_quantities(texts):
        return False
    found = list(map(_is_quantity, texts))
    if True not in found:
        return False in found
    return not _outweigh(*(rows[[each is side for each in found]] for side in (True, False)))


def _seem_quantities(texts: pl.Series | list[str]) -> bool:
    """Whether there are many texts, and a glance at a few shows numbers or dates alone."""
    step = len(texts) // _GLANCE
    found = {_is_quantity(texts[row] or "") for row in range(0, len(texts), step)} if step > _GLANCE else set()
    return found - {None} == {True}


def _is_quantity(text: str) -> bool | None:
    """Whether a text has the form of a number or a date. For a marker of a missing value, it is None."""
    text = text.strip(PADDING)
    if text.lower() in MARKERS:
        return None
    return bool(_any_quantity().match(text if text.isascii() else text.translate(_PLAIN_MARKS)))


@cache
def _any_quantity() -> re.Pattern[str]:
    """The patterns by which polars parses numbers and dates, in Python's syntax."""
    unnamed = re.sub(r"\(\?<\w+>", "(?:", f"{NUMBER}|{INFINITY}|{ANY_DATE}")
    return re.compile(unnamed.replace(r"\p{L}", r"[^\W\d_]"))


def plain_numbers(cells: Cells) -> pl.Series | None:
    """The common case, without a pattern: each cell is a marker, or a number as a program writes it."""
    if cells.series.dtype != pl.String:
        return None
    if cells.series.null_count() == len(cells.series):
        return cells.series.cast(pl.Float64)
    cells.need_threads()
    comma = (cells.options.decimal or cells.locale.decimal) == ","
    for texts in (cells.series.head(20), cells.series):
        if comma and texts.str.contains(".", literal=True).any():
            return None
        texts = texts.str.strip_chars(PADDING)
        texts = texts.str.replace(",", ".", literal=True) if comma else texts
        values = texts.cast(pl.Float64, strict=False)
        if values.null_count() > texts.null_count():
            words = texts.filter(values.is_null()).drop_nulls().str.to_lowercase()
            if not words.is_in(list(MARKERS)).all():
                return None
    return None if may_be_thousands(texts.filter(values.is_not_nan())) else values


def finite(cells: Cells, values: np.ndarray) -> np.ndarray:
    if (infinite := np.isinf(values)).any():
        raise _infinity(cells, cells.at(int(infinite.argmax())))
    return values


def _infinity(cells: Cells, place: str) -> Exception:
    return cells.error(f"has the infinite value {place}. Correct it, or leave the cell empty.")


def _is_mostly(cells: Cells, parsed: pl.Series) -> bool:
    """Whether the cells that did not parse are faults among values, and the column no category."""
    counts, chosen = cells.counts[cells.present], parsed.to_numpy()
    return _outweigh(counts[chosen], counts[~chosen])


def _outweigh(values: np.ndarray, words: np.ndarray) -> bool:
    """Whether values fill half of the rows or are far more varied than the words, given the rows of each of them."""
    return bool(values.sum() >= max(words.sum(), 1) or len(values) > max(_MANY_VALUES, 2 * len(words)))


def _fault(cells: Cells, failed: pl.Series, noun: str, trained: ColumnType | None, remedy: str = "") -> Exception:
    count = cells.rows_with(failed)
    others = f" ({counted(count, 'such cell')} in all)" if count > 1 else ""
    otherwise = "" if trained else ", or give the column to --categorical or --exclude"
    return cells.error(
        f"holds {noun}s{' in the model' if trained else ''}, but {cells.first(failed)} is not one{others}. "
        f"Correct it or leave the cell empty{remedy}{otherwise}."
    )


def as_numbers(cells: Cells, trained: ColumnType | None = None) -> Column | None:
    texts = cells.texts
    if not trained and len(texts) and not texts.str.contains(r"^\D{0,5}\d").any():
        return None
    parsed = parse_numbers(texts)
    infinite = texts.str.contains(INFINITY)
    unit = _usual_unit(cells, parsed)
    # A word after only some of the numbers may change their meaning, as in '3 or more' or '2 million'.
    strange = parsed["unit"].str.contains(r"^\p{L}") & (parsed["unit"] != unit)
    readable = (parsed["."].is_not_null() | parsed[","].is_not_null()) & ~strange | infinite
    if not readable.all():
        if trained or (_is_mostly(cells, readable) and (len(texts) > _MANY_VALUES or not unit.isalpha())):
            raise _fault(cells, ~readable, "number", trained)
        return None
    if infinite.any():
        raise _infinity(cells, cells.first(infinite))
    decimal = _decimal_mark(cells, parsed, unit, trained)
    _check_units(cells, parsed, decimal, unit, trained)
    values = finite(cells, cells.spread(parsed[decimal]))
    found = trained or ColumnType(cells.name, "number", decimal=decimal, unit=unit)
    return Column(found, values, _reading_notes(cells, parsed, decimal))


def _reading_notes(cells: Cells, parsed: pl.DataFrame, decimal: str) -> tuple[Note, ...]:
    """Shows how one cell was read, unless they are plain numbers that a program wrote."""
    reworded = cells.texts.cast(pl.Float64, strict=False).ne_missing(parsed[decimal])
    telling = parsed["."].ne_missing(parsed[","])
    sure = cells.options.decimal or cells.locale.decimal or cells.locale.separator == ","
    if not reworded.any() and (sure or not telling.any()):
        return ()
    at = (telling if telling.any() else reworded).arg_true()[0]
    message = f"{cells.name} was read as numbers: {quoted(cells.texts[at])} is {parsed[decimal][at]:.15g}."
    return (Note("number", (cells.name,), message),)


def _usual_unit(cells: Cells, parsed: pl.DataFrame) -> str:
    units = parsed.select("unit", rows=pl.Series(cells.counts[cells.present])).drop_nulls()
    totals = units.group_by("unit").sum().sort("rows", "unit", descending=True)
    return totals["unit"][0] if totals.height else ""


def _decimal_mark(cells: Cells, parsed: pl.DataFrame, unit: str, trained: ColumnType | None) -> str:
    if given := cells.options.decimal:
        if parsed[given].has_nulls():
            raise cells.error(
                f"has {cells.first(parsed[given].is_null())}, which does not fit --decimal '{given}'. "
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
    if seen == mark == "." and not cells.locale.decimal and looks_grouped(cells.texts.to_list()):
        mark = None
    if mark is None and seen == "," and unit in ("$", "£", "¥", "₹"):
        return "."
    if mark is None:
        raise cells.error(
            f"has {cells.first(differs)}, where '{seen}' could mark decimals or thousands. "
            "Name the decimal mark with --decimal . or --decimal ,"
        )
    return mark


def _check_units(cells: Cells, parsed: pl.DataFrame, decimal: str, unit: str, trained: ColumnType | None) -> None:
    units = parsed["unit"]
    # A bare 12 beside $15 is dollars; beside 15% it could be 12% or 1200%.
    bare_counts = (units == "%").any()
    marked = (units != "") | ((parsed[decimal] != 0) & bare_counts)
    if units.filter(marked).n_unique() > 1:
        like_first = units == units.filter(marked)[0]
        raise cells.error(
            f"mixes units: {cells.first(marked & like_first)} and {cells.first(marked & ~like_first)}. "
            "Write them all in one unit."
        )
    if trained and unit and trained.unit and unit != trained.unit:
        raise cells.error(
            f"was in {quoted(trained.unit)} in the model, but has {cells.first(units == unit)}. "
            "Convert it, or remove the unit if it is the same."
        )


def as_dates(cells: Cells, trained: ColumnType | None = None) -> Column | None:
    texts, given = cells.texts, cells.options.date_format
    if not trained and not given and not _is_mostly(cells, texts.str.contains(LOOKS_LIKE_DATE)):
        return None
    # Nobody writes the month first with points.
    dotted = texts.str.contains(r"^\d\d?\. ?\d\d?\. ?\d{4}").any()
    preferred = given or ("dmy" if dotted else trained.date_format if trained else "")
    forms = [given] if given else list(dict.fromkeys(filter(None, [preferred, "dmy", "mdy"])))
    readings = {form: parse_dates(texts, form) for form in forms}
    form = min(forms, key=lambda form: readings[form].null_count())
    days = readings[form]
    if days.has_nulls() or not (trained or len(days)):
        dated = pl.DataFrame([days, *(parse_dates(texts, order).alias(order) for order in ("dmy", "mdy"))])
        if trained or _is_mostly(cells, dated.max_horizontal().is_not_null()):
            raise _fault(cells, days.is_null(), "date", trained, ", or describe the dates with --date-format")
        return None
    if form != preferred:
        differs = readings["dmy"].ne_missing(readings["mdy"])
        if differs.any() and not readings["dmy"].has_nulls() and not readings["mdy"].has_nulls():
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
