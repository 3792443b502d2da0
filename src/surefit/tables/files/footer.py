"""Which rows below the header are not data: blank rows, repeated headers, footnotes and totals."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from surefit.notes import Note, counted
from surefit.tables.files.header import Head, Row, filled, is_value, is_word
from surefit.tables.files.sections import FOOTNOTE, SUMMARY, TOTAL, count_remarks, refuse_second_table, texts_of
from surefit.tables.meaning.numbers import Locale, loose_numbers
from surefit.tables.sheet import Request, Sheet
from surefit.tables.words import PADDING

_TAIL_ROWS = 50  # in which footnotes are looked for: fewer than the last stretch of a streamed text has
_SAMPLE_ROWS = 20  # from the top, which are enough to show whether a column holds words or numbers
_SUMMARY_ROWS = 4  # such as a subtotal, a total, a grand total and a mean
_SUBTOTAL_ROWS = 1000  # from the top, within which a table that has subtotals shows its first
_SUBTOTAL = rf"(?i)^\s*(\S+ )?{TOTAL}[:：]?\s*$"


@dataclass(frozen=True)
class Sums:
    """What is needed of a column's numbers to check a total or a mean. The sums of stretches add up."""

    count: int = 0
    nonzero: int = 0
    total: float = 0.0
    low: float = np.inf
    high: float = -np.inf

    @staticmethod
    def of(values: np.ndarray) -> "Sums":
        known = values[np.abs(values) < 1e300]
        ends = known.min(initial=np.inf), known.max(initial=-np.inf)
        return Sums(len(known), int(np.count_nonzero(known)), known.sum(), *ends)

    def __add__(self, other: "Sums") -> "Sums":
        ends = min(self.low, other.low), max(self.high, other.high)
        return Sums(self.count + other.count, self.nonzero + other.nonzero, self.total + other.total, *ends)


# A column's place and the decimal mark, to its sums over the rows of a file that were read earlier.
Above = Callable[[int, str | None], Sums]


def nothing_above(place: int, decimal: str | None) -> Sums:
    return Sums()


def body_of(
    cells: pl.DataFrame, head: Head, request: Request, label: str, locale: Locale, above: Above | None = nothing_above
) -> Sheet:
    """The rows of data among the `cells` below a header. Without `above` more rows follow, so there is no footer."""
    blank, named = blank_rows(cells), _repeated_headers(cells, head.names, in_order=False)
    headers = _repeated_headers(cells, head.names) if named.any() else named
    refuse_second_table(cells, (blank, headers, named & ~headers), head, request, label, above is not None)
    for labels in head.labels if headers.any() else ():
        headers |= _repeated_headers(cells, labels)
    rows = np.flatnonzero(~blank & ~headers)
    end = len(rows) - (count_remarks(cells, rows, head, request.scoring) if above else 0)
    end -= _count_footnotes(cells, rows[:end], request.scoring) if above else 0
    notes = list(head.notes)
    if headers.any():
        notes.append(Note("layout", (), f"Left out rows of {label} that repeat its header."))
    if end < len(rows):
        first = head.start + rows[end] + 1
        message = f"Left out {counted(len(rows) - end, 'row')} of footnotes in {label}, from row {first:,}."
        notes.append(Note("dropped_rows", (), message))
    decimal = request.options.decimal or locale.decimal
    summaries = _count_summaries(cells, rows[:end], decimal, above, request.scoring) if above else 0
    for row in rows[end - summaries : end]:
        message = f"Left out row {head.start + row + 1:,} of {label}, which totals the rows above it."
        notes.append(Note("dropped_rows", (), message))
    kept = rows[: end - summaries]
    left_out = len(rows) - len(kept)
    notes += _subtotal_notes(cells, kept, head, label)
    if request.scoring and (len(kept) or not above):
        kept = np.flatnonzero(~headers[: kept[-1] + 1 if above else None])
    body = cells.head(len(kept)) if not len(kept) or kept[-1] + 1 == len(kept) else cells[kept]
    numbers, columns = kept + head.start + 1, body.get_columns()
    return Sheet(label, head.names, columns, len(kept), numbers, left_out, head.headerless, locale, tuple(notes))


def _repeated_headers(cells: pl.DataFrame, names: list[str], in_order: bool = True) -> np.ndarray:
    """Joining files leaves the header of each."""
    named = [(column, name) for column, name in zip(cells, names, strict=False) if name]
    found = np.full(cells.height, len(named) > 1 and all(column.dtype == pl.String for column, _ in named))
    for column, name in named:
        if found.any():
            texts = column.str.strip_chars(PADDING + '"')
            found &= (texts == name if in_order else texts.is_in(filled(names))).fill_null(False).to_numpy()
    return found


def _subtotal_notes(cells: pl.DataFrame, kept: np.ndarray, head: Head, label: str) -> list[Note]:
    """Rows that call themselves totals but could not be shown to be. They may be data, so they stay."""
    rows = np.union1d(kept[:_SUBTOTAL_ROWS], kept[-_TAIL_ROWS:])
    for column in cells.select(pl.col(pl.String)).get_columns():
        for at in column.gather(rows).str.contains(_SUBTOTAL).arg_true().head(1):
            message = (
                f"Row {head.start + rows[at] + 1:,} of {label} is called a total but does "
                "not add up all the others, so it was kept. Delete such rows if they are not data."
            )
            return [Note("layout", (), message)]
    return []


def blank_rows(cells: pl.DataFrame) -> np.ndarray:
    blank = np.ones(cells.height, bool)
    # Numbers come first: one full column of them settles it at no cost.
    for column in sorted(cells.get_columns(), key=lambda column: column.dtype == pl.String):
        empty = column.is_null()
        if column.dtype == pl.String:
            empty |= column.str.strip_chars(PADDING) == ""
        blank &= empty.to_numpy()
        if not blank.any():
            break
    return blank


def _holds_values(sample: list[Row], index: int) -> bool:
    cells = [row[index] for row in sample if row[index]]
    return sum(map(is_value, cells)) > sum(map(is_word, cells))


def _count_footnotes(cells: pl.DataFrame, rows: np.ndarray, scoring: bool) -> int:
    if len(rows) < 2 or not any(map(is_word, filled(texts_of(cells[int(rows[-1])])[0])[:1])):
        return 0
    tail = rows[1:][-_TAIL_ROWS:]
    sample = texts_of(cells[rows[: min(_SAMPLE_ROWS, (len(rows) + 1) // 2)]])
    gaps = np.diff(rows[-len(tail) - 1 :]) > 1
    count = 0
    for back, (row, after_gap) in enumerate(zip(texts_of(cells[tail])[::-1], gaps[::-1], strict=True), 1):
        first, *others = [index for index, cell in enumerate(row) if cell]
        cell, above = row[first], [data[first] for data in sample]
        if not is_word(cell) or SUMMARY.fullmatch(cell):
            break
        marked = FOOTNOTE.match(cell) and not any(map(FOOTNOTE.match, above))
        lone = not others and sum(map(any, zip(*sample, strict=True))) > 1
        out_of_place = _holds_values(sample, first) and len(re.findall(r"[^\W\d]", cell)) > 2
        prose = len(cell.split()) > max(len(text.split()) for text in above) + (0 if after_gap else 2)
        # A row to predict may hold nothing but a long name.
        prose = prose and (after_gap or not scoring)
        if marked or ((lone or (after_gap and not others)) and (out_of_place or prose)):
            count = back
        elif any(is_value(row[index]) and _holds_values(sample, index) for index in others) or not lone:
            break
    return count


def _count_summaries(cells: pl.DataFrame, rows: np.ndarray, decimal: str | None, earlier: Above, scoring: bool) -> int:
    """Count the last of these rows that hold totals or means of the others."""

    def with_sums(back: int) -> Iterator[tuple[float, Sums]]:
        """Yield each number of the row that is so far from the end, with the sums of those above it."""
        for place, cell in enumerate(texts_of(cells[int(rows[-back])])[0]):
            if is_value(cell):
                values = loose_numbers(cells.to_series(place), decimal)
                yield values[rows[-back]], earlier(place, decimal) + Sums.of(values[rows[:-back]])

    labels: list[tuple[int, re.Match[str]]] = []
    while len(labels) < min(_SUMMARY_ROWS, len(rows) - 2) and (label := _label(cells, int(rows[-1 - len(labels)]))):
        labels.append(label)
    for back, (place, word) in reversed(list(enumerate(labels, 1))):
        among_values = _holds_values(texts_of(cells[rows[:-back][:_SAMPLE_ROWS]]), place)
        if among_values or _is_summary(with_sums(back), bool(word["average"])):
            return back
    if len(rows) <= 4:  # So few rows add up by chance: 1, 2, 3.
        return 0
    last = texts_of(cells[int(rows[-1])])[0]
    # A row to predict that fills every column keeps its place, even if it happens to be a sum.
    if any(map(is_word, last)) or (scoring and all(last)):
        return 0
    return int(_is_bare_total(with_sums(1), one_is_enough=len(rows) > 9 and not all(last)))


def _label(cells: pl.DataFrame, row: int) -> tuple[int, re.Match[str]] | None:
    """Return a row's word for a total or a mean, with its place, unless it is one of its column's ordinary values."""
    for place, cell in enumerate(texts_of(cells[row])[0]):
        if word := SUMMARY.fullmatch(cell):
            column = cells.to_series(place)
            return (place, word) if (column == column[row]).sum() == 1 else None
    return None


def _is_summary(numbers: Iterator[tuple[float, Sums]], average: bool) -> bool:
    """Say whether a labelled row's numbers are all means or, beside a total, mostly sums and means."""
    sums, means = [], []
    for value, known in numbers:
        # A spreadsheet adds the numbers that it holds, and saves them rounded.
        sums.append(known.nonzero > 1 and abs(value - known.total) <= 2e-3 * abs(value))
        means.append(known.count > 1 and abs(value - known.total / known.count) <= 0.02 * (known.high - known.low))
    if average:
        return bool(means) and all(means)
    return any(sums) and 2 * int(np.logical_or(sums, means).sum()) >= len(sums)


def _is_bare_total(numbers: Iterator[tuple[float, Sums]], one_is_enough: bool) -> bool:
    """Say whether all numbers of a row without a label are exact sums, and two are of too many values for chance."""
    sums = 0
    for value, known in numbers:
        if not np.isclose(value, known.total, rtol=1e-9, atol=0):
            return False
        sums += int(known.nonzero > 2 and value != 0)
    return sums >= (1 if one_is_enough else 2)
