"""Which of a sheet's first rows names the columns, and where the data starts."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile

from surefit.errors import DataError
from surefit.notes import Note, counted
from surefit.tables.meaning.spellings import UNIT
from surefit.tables.sheet import Request
from surefit.tables.words import MARKERS, PADDING, folded, quoted, trimmed

HEAD_ROWS = 100
_PROFILE_ROWS = 12
_VALUE = re.compile(r"[-+−(\s$€£¥￥₹]*[.,]?\d[-+\d.,:/'’\seETZ]*[%$€£)\s]*|[-+]?inf", re.ASCII | re.IGNORECASE)
_DEFAULT_NAME = re.compile(r"c[1-9]\d*")
_UNIT = re.compile(r"[(\[（].*[)\]）]|\D{1,12}[23]?")

Row = list[str]


@dataclass(frozen=True)
class Head:
    names: list[str]
    start: int
    headerless: bool = False
    notes: tuple[Note, ...] = ()


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date. Enough for layout; the column decides its type."""
    return _VALUE.fullmatch(cell.replace("\xa0", " ").replace("\u202f", " ")) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in MARKERS and not is_value(cell)


def filled(row: Row) -> list[str]:
    return [cell for cell in row if cell]


@dataclass(frozen=True)
class Profile:
    """What a row of data looks like: how many cells it fills, and which columns hold values."""

    width: int
    value_columns: list[int]

    @classmethod
    def of(cls, rows: list[Row]) -> "Profile":
        counts = sorted(len(filled(row)) for row in rows if any(row))
        width = counts[len(counts) * 3 // 4]
        wide = [row for row in rows if 2 * len(filled(row)) > width]
        late = wide[len(wide) // 2 :][-_PROFILE_ROWS:]
        columns = []
        for index in range(max(map(len, late))):
            cells = [row[index] for row in late if index < len(row) and row[index].lower() not in MARKERS]
            if cells and 2 * sum(map(is_value, cells)) >= len(cells):
                columns.append(index)
        return cls(width, columns)

    def value_cells(self, row: Row) -> list[str]:
        return [row[index] for index in self.value_columns if index < len(row) and row[index]]

    def is_wide(self, row: Row) -> bool:
        # The cell above row names is blank.
        return any(row) and 2 * (len(filled(row)) + (not row[0])) > self.width

    def could_name(self, row: Row) -> bool:
        return self.is_wide(row) and (not self.value_columns or any(map(is_word, self.value_cells(row))))

    def is_data(self, row: Row) -> bool:
        """True of a row that cannot be a title, or a detail such as 'Exported, 2024-01-31'."""
        cells, values = filled(row), self.value_cells(row)
        if not values or any(map(is_word, values)) or not self.is_wide(row):
            return False
        return len(cells) > 2 or is_value(cells[0])


def find_head(raw_rows: list[Row], request: Request, label: str) -> Head:
    rows = [[cell.strip(PADDING) for cell in row] for row in raw_rows]
    if not any(map(any, rows)):
        raise DataError(f"{label} is empty: it has no rows. Check that it was saved in full.")
    profile = Profile.of(rows)
    at = None if request.options.header is False else _header_row(rows, profile, request)
    if at is None:
        start = next(
            index
            for index, row in enumerate(rows)
            if profile.is_wide(row) or any(map(is_value, profile.value_cells(row)))
        )
        lengths = sorted(len(row) for row in rows[start:] if any(row))
        return Head([""] * lengths[len(lengths) * 3 // 4], start, True, _title_notes(rows[:start], label))
    names = [re.sub(r"\s*\n\s*", " ", trimmed(cell)) for cell in rows[at]]
    names[0] = names[0].removeprefix("# ") if not re.match(r"# of\b", names[0]) else names[0]
    notes, start = _title_notes(rows[:at], label), at + 1
    if start + 1 < len(rows) and _is_units(rows[start], profile):
        message = f"Row {start + 1} of {label} ({quoted(', '.join(filled(rows[start])))}) was skipped as units."
        notes, start = (*notes, Note("layout", (), message)), start + 1
    return Head(names, start, False, notes)


def with_row_names(head: Head, rows: list[Row]) -> Head:
    """R's write.table, and a printed frame, have no cell above the row names."""
    body = [row for row in rows if 2 * len(filled(row)) > len(head.names)]
    if not body or not all(head.names) or any(len(row) != len(head.names) + 1 for row in body):
        return head
    first = [row[0] for row in body]
    if len(set(first)) < len(first) or not any(row[-1] for row in body):
        return head
    message = "The header is one name short, so the first column was taken as row names."
    return replace(head, names=["", *head.names], notes=(*head.notes, Note("layout", (), message)))


def _header_row(rows: list[Row], profile: Profile, request: Request) -> int | None:
    expected = {folded(name) for name in request.expected}
    preamble = len(list(takewhile(lambda row: not profile.is_data(row), rows)))
    # One row more, since names can be numbers, such as years.
    hits = [len(expected.intersection(map(folded, row))) for row in rows[: preamble + 1]]
    if request.options.header is None and expected and not any(hits):
        defaults = all(map(_DEFAULT_NAME.fullmatch, expected))
        if defaults and not any(any(map(is_word, profile.value_cells(row))) for row in rows[:preamble]):
            return None
    candidates = [
        index
        for index, row in enumerate(rows[: preamble + 1])
        if profile.could_name(row) or (hits[index] and profile.is_wide(row)) or _counts_columns(row, rows)
    ]
    if not candidates:
        first = next(index for index, row in enumerate(rows) if profile.is_wide(row))
        return first if request.options.header else None

    def merit(index: int) -> tuple[int, bool, int, bool, int]:
        row = rows[index]
        distinct = len({*filled(row)}) + (not row[0] and index == candidates[0] and all(row[1:]))
        after_gap = bool(profile.value_columns) and index > 0 and not any(rows[index - 1])
        wordy = all(map(is_word, filled(row)))
        return hits[index], profile.could_name(row), distinct, after_gap and wordy, -index

    if not profile.value_columns and not any(hits):
        return candidates[0]
    return max(candidates, key=merit)


def _counts_columns(row: Row, rows: list[Row]) -> bool:
    """pandas names the columns of a bare array 0, 1, 2."""
    names = row[1:] if row and not row[0] else row
    counts = len(names) > 1 and names == [str(index) for index in range(len(names))]
    return counts and row is rows[0] and all("." in cell for later in rows[1:4] for cell in later[1:-1] or later)


def _is_units(row: Row, profile: Profile) -> bool:
    if filled(row) and all(re.fullmatch(r":?-{3,}:?", cell) for cell in filled(row)):
        return True  # The rule under a Markdown header.
    words = list(filter(is_word, profile.value_cells(row)))
    if not words or any(map(is_value, filled(row))) or not all(map(_UNIT.fullmatch, words)):
        return False
    # A single word may as well be a faulty first value, which must be reported.
    return len(words) > 1 or words[0][0] in "([（" or re.fullmatch(UNIT, words[0]) is not None


def _title_notes(rows: list[Row], label: str) -> tuple[Note, ...]:
    titles = [filled(row)[0] for row in rows if any(row)]
    if not titles:
        return ()
    message = f"Skipped {counted(len(titles), 'row')} above the table in {label}, from {quoted(titles[0])}."
    return (Note("layout", (), message),)
