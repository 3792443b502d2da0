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

Span = tuple[tuple[int, int], tuple[int, int]]  # the first and last cell of a merged range, counted from 0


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

    height, letters, written = 0, {b"A"}, 0
    for start in range(0, len(xml), 2**22):
        if cells := _FILLED_CELL.findall(xml, start, start + 2**22):
            height, letters = max(height, int(cells[-1][1])), letters | {column for column, _ in cells}
            written += len(cells)
    check_span(height, max(map(_place, letters)) + 1, written, label)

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


def merged_in_ods(archive: ZipFile, label: str) -> dict[str, list[Span]]:
    """The merged ranges of each OpenDocument sheet. All are loaded at once, so none may be too large."""

    def count(element: ElementTree.Element, attribute: str) -> int:
        return max(int(element.get(f"{_ODS}number-{attribute}", 1)), 1)

    sheets: dict[str, list[Span]] = {}
    merged: list[Span] = []
    top = width = written = 0
    for _, element in ElementTree.iterparse(archive.open("content.xml")):
        if element.tag == f"{_ODS}table":
            sheets[element.get(f"{_ODS}name", "")], merged = merged, []
            top = width = written = 0
        elif element.tag == f"{_ODS}table-row":
            left, bottom, before = 0, top + count(element, "rows-repeated"), written
            for cell in element:
                down, across = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                if down * across > 1:
                    merged.append(((top, left), (top + down - 1, left + across - 1)))
                left += count(cell, "columns-repeated")
                if len(cell) or any("}value" in key or key.endswith(("-value", "}formula")) for key in cell.attrib):
                    width, written = max(width, left), written + 1
            if written > before:
                check_span(bottom, width, written, label)
            top = bottom
            element.clear()
    return sheets


def check_span(height: int, width: int, written: int, label: str) -> None:
    """Refuse a sheet whose rectangle is too large, or is large for the cells that are written out."""
    if height * width > limits.SHEET_CELLS or limits.is_hollow(height * width, written):
        raise DataError(
            f"A sheet of {label} spans {height:,} rows by {width:,} columns, and the limit is {limits.SHEET_CELLS:,} "
            f"cells, or {limits.ANY_CELLS:,} if it is almost empty. Delete stray cells far from the table."
        )


def _place(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1
