"""What follows a table after a gap or a title: a second table, or a block of notes."""

import re

import numpy as np
import polars as pl

from surefit.errors import DataError
from surefit.tables.files.header import Head, Row, filled, is_value, is_word
from surefit.tables.sheet import Request
from surefit.tables.words import PADDING, folded, quoted

FOOTNOTE = re.compile(
    r"(foot)?notes?$|(data |数据|资料)?(sources?|notes?|quelle|fuente|来源|备?注|说明)\s*[:：]"
    r"|[*†#]+ ?[^\W\d]+ |©|```|\(\d+ rows?",
    re.IGNORECASE,
)
YEAR = re.compile(r"(?:19|20)\d\d(?:\.0)?")
_THOUSANDS = re.compile(r"\d{4}.*")
# Unlike a total or a mean, these are not checked against the rows above.
_STATISTIC = re.compile(
    r"(min|max)(imum)?|median|count|n|s\.?[de]\.?|sem|var(iance)?|st(d|andard)?\W*(dev|err)\w*|std|range|iqr|q[13]"
)
TOTAL = r"(?:grand |sub-?)?(?:totals?|totale|totaal|sum|summe|gesamt\w*|итого|всего|[合总總小][计計])"
_AVERAGE = r"(?:average|mean|mittelwert|moyenne|平均值?)"
SUMMARY = re.compile(rf"(?:{TOTAL}|(?P<average>{_AVERAGE})|all|overall)(\W.{{0,30}})?", re.IGNORECASE)
_DATE = re.compile(r"\d+([-/.])\d+\1\d")
_NEAR_ROWS = 10  # enough for the titles after a gap, a header and its first rows
_MOST_GAPS = 200  # Looking at more would slow down a file that has a gap after each group.
_NOTE_ROWS = 100  # fewer than the last stretch of a streamed text has


def texts_of(cells: pl.DataFrame) -> list[Row]:
    return [["" if cell is None else str(cell).strip(PADDING) for cell in row] for row in cells.rows()]


def refuse_second_table(
    cells: pl.DataFrame, marks: tuple[np.ndarray, ...], head: Head, request: Request, label: str, last: bool
) -> None:
    """Refuse another header or statistics below a gap, and the same header below a title or in another order.

    The `marks` are of the rows that are blank, that repeat the header, and that otherwise hold only its names.
    Unless these are the `last` cells of a file, more rows follow.
    """
    if not any(map(np.any, marks)):
        return
    blank, headers, shuffled = marks
    rows = np.flatnonzero(~blank)
    markers = {folded(marker.rpartition("=")[2]) for marker in request.options.na}
    starts = (np.flatnonzero(each)[:_MOST_GAPS] for each in (_after_gaps(rows), headers[rows], shuffled[rows]))
    for at in np.unique(np.concatenate(list(starts))):
        places = rows[max(at - _NEAR_ROWS, 0) : at + _NEAR_ROWS]
        near = dict(zip(places.tolist(), texts_of(cells[places]), strict=True))
        wide = [place for place, row in near.items() if not _is_title(row, head)]
        before, after = [place for place in wide if place < rows[at]], [place for place in wide if place >= rows[at]]
        if not before or not after:
            continue
        start, row = after[0], near[after[0]]
        titled = any(before[-1] < place < start for place in near)
        valued = [any(map(is_value, near[place])) for place in after[1:]] + [not last] * 3
        followed = sum(valued[:3]) > 1 and not markers.intersection(map(folded, row))
        other = followed and _is_header(row, [near[place] for place in before], near[after[:3][-1]], titled, head)
        other = other or _are_statistics([near[place] for place in after])
        moved = shuffled[start] and len(set(filled(row))) == len(set(filled(head.names)))
        if titled if headers[start] else moved or (other and _is_new(row, cells[:start])):
            # A note right under the first table belongs to it.
            first = int(rows[at]) if rows[at] - rows[at - 1] > 1 else before[-1] + 1
            end = max(place for place in near if place < first)
            raise DataError(
                f"{label} has a second table, which starts with {quoted(', '.join(filled(row)))}. Choose one: "
                f"--lines {request.options.span.start + 1}:{_line(cells, end + 1, head) - 1} reads the first, "
                f"and --lines {_line(cells, first, head)}: starts at the second."
            )


def _after_gaps(rows: np.ndarray) -> np.ndarray:
    """Mark the rows with more blank ones above them than is usual, since some files are double-spaced."""
    steps = np.diff(rows, prepend=rows[:1] - 1)
    return steps > min(steps[1:_NEAR_ROWS], default=1)


def _is_new(row: Row, above: pl.DataFrame) -> bool:
    """Whether none of a row's words is a level, or a sign of a missing value, that came before."""
    pairs = zip(above, row, strict=True)
    return not any(column.dtype == pl.String and is_word(cell) and (column == cell).any() for column, cell in pairs)


def _is_title(row: Row, head: Head) -> bool:
    return len(filled(row)) == 1 < head.profile.width and is_word(filled(row)[0])


def _are_statistics(rows: list[Row]) -> bool:
    """Whether most of the rows are named as statistics. One such name alone, as Max or SD, may be a level."""
    names = [folded(filled(row)[0]).rstrip(":.") for row in rows if any(map(is_value, row))]
    own = set(filter(_STATISTIC.fullmatch, names))
    count = len(own.union(filter(SUMMARY.fullmatch, names)))
    return bool(own) and count > 1 and 2 * count >= len(names)


def _is_header(row: Row, above: list[Row], below: Row, titled: bool, head: Head) -> bool:
    """Whether a row has names where the table or a row `below` has numbers, or years where those `above` have none."""
    names, values = filled(row), " ".join(filter(is_value, row)).split()
    if len(set(names)) < 2 or _is_marked(names[0]) or not all(map(YEAR.fullmatch, values)):
        return False
    if len(values) > 1 and set(np.diff(np.array(values, float))) == {1} and titled:
        return True
    # A single number in the thousands too often looks like a year by chance.
    like = YEAR if len(values) > 1 else _THOUSANDS
    if values and not any(like.fullmatch(each[at]) for each in above for at, cell in enumerate(row) if is_value(cell)):
        return True
    renamed = any(cell and cell == name for cell, name in zip(row, head.names, strict=False))
    words = [
        at for at, cell in enumerate(row) if is_word(cell) and (at in head.profile.value_columns or is_value(below[at]))
    ]
    return renamed or (not values and bool(words))


def _line(cells: pl.DataFrame, row: int, head: Head) -> int:
    """The line on which a row starts. In text, a line end within a cell counts too."""
    if head.breaks is None:
        return head.start + row + 1
    within = (column.str.count_matches("\n").sum() for column in cells[:row].select(pl.col(pl.String)))
    return head.start + row + 1 + head.breaks + int(sum(within))


def _is_marked(cell: str) -> bool:
    return bool(FOOTNOTE.match(cell)) or (len(cell) > 1 and cell.endswith((":", "：")))


def count_remarks(cells: pl.DataFrame, rows: np.ndarray, head: Head, scoring: bool) -> int:
    """Count the last rows that lie below a gap, if none of them could be data and one is surely a note."""
    tail = rows[-_NOTE_ROWS:]
    gaps = _after_gaps(tail)[1:]
    if not gaps.any() or not head.profile.value_columns:
        return 0
    count, sure, data = 0, False, cells[: tail[gaps.argmax()] + 1].head(_NOTE_ROWS)
    for back, (row, after_gap) in enumerate(zip(texts_of(cells[tail[1:]])[::-1], gaps[::-1], strict=True), 1):
        first, *others = filled(row)
        words = [cell for cell in head.profile.value_cells(row) if is_word(cell) and cell != ":"]
        if is_value(first):  # the number of a footnote, or a faulty row
            note = len(others) == 1 and len(others[0].split()) > 3 and len(first) < 3
        elif any(map(is_value, others)):  # such as a date of export
            stray = first in words or not any(_DATE.match(each[row.index(others[0])]) for each in texts_of(data))
            note = len(others) == 1 and (_is_marked(first) or (stray and bool(_DATE.match(others[0]))))
        else:  # A row to predict keeps its place though a word stands for one of its numbers.
            note = _is_marked(first) or (first in words if scoring else bool(words))
        slight = not is_value(first) and len(others) < min(2, head.profile.width // 2)
        if SUMMARY.fullmatch(first) or not (note or slight) or not _is_new(row, data):
            break
        sure = sure or note
        if after_gap and sure and (note or not others):
            count = back
    return count
