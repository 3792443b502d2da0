"""What a sheet's XML says beyond its values: its extent, hidden rows, merges, and formulas never calculated."""

import re
from collections import defaultdict
from dataclasses import dataclass
from xml.etree import ElementTree
from zipfile import ZipFile

from surefit.errors import DataError
from surefit.tables.files import limits

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_HIDDEN_ROW = re.compile(rb'row r="(\d+)"[^>]* hidden="(?:1|true)"')
_FORMULA = re.compile(rb'c r="([A-Z]{1,3})(\d+)"([^>/]*)><f\b[^>]*?(?:/>|>([^<]*)</f>)(?:<v>([^<]*))?')


@dataclass(frozen=True)
class Markup:
    """Rows count from 1, and columns from 0."""

    hidden: frozenset[int] = frozenset()
    uncalculated: frozenset[tuple[int, int]] = frozenset()  # row and column
    totals: frozenset[int] = frozenset()  # the rows in which such a formula adds up its own column


def markup_of(archive: ZipFile, name: str, label: str) -> Markup:
    """The markup of the sheet with this name. One whose rectangle would not fit in memory is refused."""
    book, links = (archive.read(member) for member in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels"))
    (sheet,) = (each for each in ElementTree.fromstring(book).iterfind(".//{*}sheet") if each.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    target = next(each.attrib["Target"] for each in ElementTree.fromstring(links) if each.get("Id") == link)
    xml = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")

    height, letters = 0, {b"A"}
    for start in range(0, len(xml), 2**22):
        if cells := _FILLED_CELL.findall(xml, start, start + 2**22):
            height, letters = max(height, int(cells[-1][1])), letters | {column for column, _ in cells}
    if height * (width := max(map(_place, letters)) + 1) > limits.SHEET_CELLS:
        raise DataError(
            f"A sheet of {label} spans {height:,} rows by {width:,} columns, and the limit is "
            f"{limits.SHEET_CELLS:,} cells. Delete stray cells far from the table."
        )

    # A program that cannot calculate leaves no value, or writes 0 and asks Excel to calculate on opening.
    formulas, asks = _FORMULA.findall(xml) if b"<f" in xml else [], re.search(rb'fullCalcOnLoad="(1|true)"', book)
    calculated = {column for column, *_, value in formulas if value and not (asks and value == b"0")}
    uncalculated, sums = set(), defaultdict(list)
    for column, row, attributes, formula, value in formulas:
        if (value == b"0" and column not in calculated) or (not value and b't="str"' not in attributes):
            uncalculated.add((int(row), _place(column)))
            if re.match(rb"SUBTOTAL\(|(SUM|AVERAGE)\(\$?%b\$?\d+:\$?%b" % (column, column), formula):
                sums[column].append(int(row))
    totals = {row for rows in sums.values() if len(rows) <= 2 for row in rows}  # With more, it is a running total.
    hidden = map(int, _HIDDEN_ROW.findall(xml) if b' hidden="' in xml else ())
    return Markup(frozenset(hidden), frozenset(uncalculated), frozenset(totals))


def merged_in_ods(archive: ZipFile, name: str) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """The first and last cell of each merged range in an OpenDocument sheet, counted from 0."""

    def count(element: ElementTree.Element, attribute: str) -> int:
        return max(int(element.get(f"{_ODS}number-{attribute}", 1)), 1)

    xml, merged, top = archive.read("content.xml"), [], 0
    sheets = ElementTree.fromstring(xml).iter(f"{_ODS}table") if b"-spanned" in xml else ()
    for row in (row for sheet in sheets if sheet.get(f"{_ODS}name") == name for row in sheet.iter(f"{_ODS}table-row")):
        left = 0
        for cell in row:
            height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
            if height * width > 1:
                merged.append(((top, left), (top + height - 1, left + width - 1)))
            left += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")
    return merged


def _place(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1
