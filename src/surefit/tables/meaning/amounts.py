"""The rules for numbers: as programs write them, and with marks, currencies, sizes and units as people do."""

from dataclasses import replace

import polars as pl

from surefit.notes import Note
from surefit.tables.columns import Column, ColumnType
from surefit.tables.meaning import strays
from surefit.tables.meaning.cells import Cells
from surefit.tables.meaning.numbers import looks_grouped, parse_numbers, size_and_unit
from surefit.tables.meaning.spellings import INFINITY
from surefit.tables.words import quoted

# A column that is all in one of these stays so: Chinese counts in 万, and the others may be kelvin or molar.
_OWN_SIZES = ("万", " K", " M")


def plain_numbers(cells: Cells) -> Column | None:
    if cells.numbers is None:
        return None
    decimal = cells.options.decimal or cells.locale.decimal or "."
    return Column(cells.trained or ColumnType(cells.name, "number", decimal=decimal), cells.numbers)


def written_numbers(cells: Cells) -> Column | None:
    """Numbers as text. The whole column settles the decimal mark, and must have one unit."""
    texts, trained = cells.texts, cells.trained
    if not trained and len(texts) and not texts.str.contains(r"^\D{0,5}\d").any():
        return None
    size = (
        size_and_unit(trained.unit)[0]
        if trained
        else next((s.strip() for s in _OWN_SIZES if texts.str.contains(rf"{s}元?$").all()), "")
    )
    parsed, infinite = parse_numbers(texts, size), texts.str.contains(INFINITY)
    unit = _usual_unit(cells, parsed)
    # A word after only some of the numbers may change their meaning, as in '3 or more'. 12B alone is a flat or a seat.
    strange = parsed["unit"].str.contains(r"^\p{L}") & (parsed["unit"] != unit)
    if not trained and not unit and parsed["size"].drop_nulls().is_in(["", "B"]).all():
        strange |= parsed["size"] == "B"
    if trained and not trained.unit:
        strange |= texts.str.contains(r"^[-\d.,]+m$")  # metres or millions
    readable = (parsed["."].is_not_null() | parsed[","].is_not_null()) & ~strange | infinite
    if not readable.all():
        worded = unit.isalpha() and len(texts) <= strays.FEW_LEVELS  # 1 room, 2 rooms
        if trained or (strays.is_mostly(cells, readable) and not worded and not strays.are_levels(cells, readable)):
            raise strays.fault(cells, ~readable, "number")
        return None
    if infinite.any():
        raise cells.infinity(cells.first(infinite))
    decimal = _decimal_mark(cells, parsed, unit)
    _check_units(cells, parsed, decimal, unit)
    found = replace(trained or ColumnType(cells.name, "number", unit=size + unit), decimal=decimal)
    return Column(found, cells.spread(parsed[decimal]), _reading_notes(cells, parsed, decimal))


def _reading_notes(cells: Cells, parsed: pl.DataFrame, decimal: str) -> tuple[Note, ...]:
    """Return a note on how one cell was read, unless all are plain numbers that a program wrote."""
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


def _decimal_mark(cells: Cells, parsed: pl.DataFrame, unit: str) -> str:
    """The column's own cells decide, then --decimal, then the rest of the file, and then the model."""
    possible = [mark for mark in ".," if not parsed[mark].has_nulls()]
    if not possible:
        raise cells.error(
            f"mixes decimal marks: {cells.first(parsed[','].is_null())} and "
            f"{cells.first(parsed['.'].is_null())}. Write them all one way, or give it to --categorical."
        )
    if len(possible) == 1:
        return possible[0]
    if cells.options.decimal:
        return cells.options.decimal
    differs = parsed["."] != parsed[","]
    if not differs.any():
        return cells.locale.decimal or "."
    seen = "." if "." in cells.texts.filter(differs)[0] else ","
    mark = cells.locale.settle(seen, cells.trained.decimal if cells.trained else None)
    if seen == mark and looks_grouped(cells.texts.to_list(), seen):
        mark = None
    if mark is None and seen == "," and unit in ("$", "£", "¥", "₹"):
        return "."
    if mark is None:
        raise cells.error(
            f"has {cells.first(differs)}, where '{seen}' could mark decimals or thousands. "
            "Name the decimal mark with --decimal . or --decimal ,"
        )
    return mark


def _check_units(cells: Cells, parsed: pl.DataFrame, decimal: str, unit: str) -> None:
    units, trained = parsed["unit"], cells.trained
    # A bare 12 beside $15 is dollars; beside 15% it could be 12% or 1200%.
    bare_counts = (units == "%").any()
    marked = (units != "") | ((parsed["size"] != "") & (unit == "m")) | ((parsed[decimal] != 0) & bare_counts)
    if units.filter(marked).n_unique() > 1:
        like_first = units == units.filter(marked)[0]
        raise cells.error(
            f"mixes units: {cells.first(marked & like_first)} and {cells.first(marked & ~like_first)}. "
            "Write them all in one unit, or give it to --categorical or --exclude."
        )
    if trained and unit and size_and_unit(trained.unit)[1] not in ("", unit):
        raise cells.error(
            f"was in {quoted(trained.unit)} in the model, but has {cells.first(units == unit)}. "
            "Convert it, or remove the unit if it is the same."
        )
