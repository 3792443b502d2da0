"""Which of a sheet's first rows names the columns, and where the data starts."""

import re
from dataclasses import dataclass, replace
from itertools import takewhile

from surefit.errors import DataError
from surefit.notes import Note, counted
from surefit.tables.meaning.spellings import UNIT
from surefit.tables.sheet import Request
from surefit.tables.words import MARKERS, PADDING, folded, trimmed

HEAD_ROWS = 100  # in which the header must lie, and which show the decimal mark
_PROFILE_ROWS = 12  # the last of those, which are surely data and show what a row of it looks like
_LABEL_ROWS = 3  # under a header: a question, its unit and its code
_VALUE = re.compile(r"[-+−(\s$€£¥￥₹]*[.,]?\d[-+\d.,:/'’\seETZ]*[%$€£)\s]*|[-+]?inf", re.ASCII | re.IGNORECASE)
_DEFAULT_NAME = re.compile(r"c[1-9]\d*")
_UNIT = re.compile(r"[(\[（].*[)\]）]|\D{1,12}[23]?")
_LABEL = re.compile(r"\D+|(?:[\W\d]*[^\W\d]){10}.*", re.DOTALL)  # It has too many letters for '<0.5' or '12 kg'.
_SURE_LABEL = re.compile(r"\w!!\w|\w ?\?$")  # of the US census, or a question
_SURE_UNIT = re.compile(rf"[(\[（].*|{UNIT}")
_SIGN = re.compile(r"[/%°^²³µ$€£¥]|^\w{1,2}$(?<![A-Z]{2})|^[a-z]+[^s]s$")  # as in 'mol/l', 'mV' and 'years'
# An address, or a reason why a value is missing, shows a row to be data.
_ANSWER = re.compile(r"(?i)\S+@\S+|refused|declined|absent|unknown|withdr[ae]wn?|no answer|((did )?not|don.t) \w+")
_QUALTRICS = re.compile(r"""\{["']ImportId["']""")

Row = list[str]


@dataclass(frozen=True)
class Head:
    names: list[str]
    start: int  # the rows of the file above the data
    profile: "Profile"
    headerless: bool = False
    notes: tuple[Note, ...] = ()
    labels: tuple[Row, ...] = ()  # the rows between the names and the data
    breaks: int | None = None  # in text, the line ends within the cells above the data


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
    """The rows are the first of those that the user chose."""
    rows, above = [[cell.strip(PADDING) for cell in row] for row in raw_rows], request.options.span.start
    if not any(map(any, rows)):
        if request.options.lines:
            raise DataError(f"{label} has no table at the start of --lines {request.options.lines}.")
        raise DataError(f"{label} is empty: it has no rows. Check that it was saved in full.")
    rows = _first_table(rows, request)
    profile = Profile.of(rows)
    at = None if request.options.header is False else _header_row(rows, profile, request)
    if at is None:
        start = next(
            index
            for index, row in enumerate(rows)
            if profile.is_wide(row) or any(map(is_value, profile.value_cells(row)))
        )
        lengths = sorted(len(row) for row in rows[start:] if any(row))
        notes = _title_notes(rows[:start], above, label)
        return Head([""] * lengths[len(lengths) * 3 // 4], above + start, profile, True, notes)
    names = [re.sub(r"\s*\n\s*", " ", trimmed(cell)) for cell in rows[at]]
    names[0] = names[0].removeprefix("# ") if not re.match(r"# of\b", names[0]) else names[0]
    notes, start = _title_notes(rows[:at], above, label), at + 1
    labels = _labels(list(takewhile(rows[at].__ne__, rows[start:])), profile)
    if labels:
        skipped = f"Skipped {counted(len(labels), 'row')} of labels or units in {label}"
        notes += (Note("layout", (), f"{skipped}, from row {above + start + 1:,}."),)
    return Head(names, above + start + len(labels), profile, False, notes, tuple(labels))


def _first_table(rows: list[Row], request: Request) -> list[Row]:
    """Leave out what follows a table with a wanted column, since a second table could outvote it."""
    expected = set(map(folded, request.expected))
    for at, row in enumerate(rows):
        if expected.intersection(map(folded, row)) and len(filled(row)) > 1 and not any(map(is_value, row)):
            end = at + 1 + len(list(takewhile(lambda row: any(map(is_value, row)), rows[at + 1 :])))
            ended = end < len(rows) and len(filled(rows[end])) < 2
            return rows[:end] if end - at > _PROFILE_ROWS // 2 and ended else rows
    return rows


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


def _labels(rows: list[Row], profile: Profile) -> list[Row]:
    """The rows of labels or units with which the rows under a header start."""
    top = rows[:-1][:_LABEL_ROWS]
    for count, row in enumerate(top, 1):
        if any(row) and all(map(_QUALTRICS.match, filled(row))):
            return top[:count]
    return top[: next((at for at, row in enumerate(top) if not _is_labels(row, rows[at + 1 :], profile)), len(top))]


def _is_labels(row: Row, below: list[Row], profile: Profile) -> bool:
    if filled(row) and all(re.fullmatch(r":?-{3,}:?", cell) for cell in filled(row)):
        return True  # The rule under a Markdown header.
    words = list(filter(is_word, profile.value_cells(row)))
    if any(map(is_value, row)) or any(map(_ANSWER.fullmatch, row)):
        return False
    # A word that comes again in its column is a level, or stands for a missing value.
    if any(cell == other and is_word(cell) for later in below for cell, other in zip(row, later, strict=False)):
        return False
    if not words:  # Over columns of text, only questions stand out, and only if no more of them follow.
        asked = [sum(bool(_SURE_LABEL.search(cell)) for cell in each) for each in (row, *below[:_PROFILE_ROWS])]
        return 2 * asked[0] > len(filled(row)) > 1 and not any(asked[1:])
    # A single word may as well be a faulty first value, which must be reported.
    units = any(map(_SURE_UNIT.fullmatch, words)) or (len(words) > 1 and any(map(_SIGN.search, words)))
    if (units and all(map(_UNIT.fullmatch, words))) or any(map(_SURE_LABEL.search, words)):
        return True
    # Labels leave no column of numbers out, and are not all bare words or codes, such as 'lost' and 'BDL'.
    labels = set(filter(_LABEL.fullmatch, words))
    worded = any(" " in word or not (word.islower() or word.isupper()) for word in labels)
    return worded and len(words) == len(profile.value_columns) and len(labels) > max(1, len(set(words)) / 2)


def _title_notes(rows: list[Row], above: int, label: str) -> tuple[Note, ...]:
    """Notes are saved with a model, so they give the numbers of rows and never their cells."""
    titles = [number for number, row in enumerate(rows, above + 1) if any(row)]
    if not titles:
        return ()
    message = f"Skipped {counted(len(titles), 'row')} above the table in {label}, from row {titles[0]:,}."
    return (Note("layout", (), message),)
