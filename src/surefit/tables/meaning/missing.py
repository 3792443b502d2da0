"""Values that stand for a missing one: those that the user declares, and those that a column gives away."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from surefit.notes import Note, counted, listed
from surefit.tables.columns import Column, spelt
from surefit.tables.meaning import calendar
from surefit.tables.meaning.cells import Cells
from surefit.tables.meaning.spellings import INFINITY
from surefit.tables.meaning.strays import MANY_VALUES, are_varied
from surefit.tables.words import PADDING, folded, quoted

# What surveys and instruments write: -9, -98, -777, -99.9, -999.25. The digits alone are a sign of a code.
_NINES = re.compile(r"-(9+[6-9]?|8+|7{2,})(\.9+)?|-999\.25")
_SUSPECT = re.compile(
    r"(9{2,}\d|9[789]|8{3,}|7{3,}|-9+\d)(\.9+)?"
)  # These may as well be values, and are only asked about.
_MOST_CODES = 9  # such as -1 for refused, -2 for not known and so on, to -9
_APART = 5  # steps between neighbouring values, that must lie between 0 and them for small negative ones to be codes
_SMALL_CODES = -np.arange(1, _MOST_CODES + 1)
_SAMPLE_ROWS = 1000  # whose extremes leave only a few per cent of a long column to be sorted

Finding = tuple[tuple[str, ...], tuple[Note, ...]]  # markers, and the notes that tell of them


def declared(cells: Cells) -> tuple[str, ...]:
    """The markers that the model stores for this column, and those of `--na`, where `age=999` is for age alone."""
    stored = cells.trained.missing if cells.trained else ()
    if not cells.options.na:
        return stored
    given = (
        marker.rpartition("=") if "=" in marker[1:-1] else ("", "", marker)
        for marker in cells.options.na
        if marker != "none"
    )
    own = (value for column, _, value in given if folded(column) in ("", folded(cells.name)))
    return tuple(dict.fromkeys([*stored, *own]))


def blanked(cells: Cells, markers: tuple[str, ...]) -> Cells:
    """The cells, with those that spell a marker made empty."""
    series = cells.series if markers else None
    if series is None or series.dtype in (pl.Boolean, pl.Duration):
        return cells
    texts = series if series.dtype.is_numeric() else series.cast(pl.String).str.strip_chars(PADDING)
    marked = texts.cast(pl.Float64, strict=False).is_in(
        numeric_codes(markers) + [float(each) for each in markers if each.lower() in ("inf", "-inf")]
    )
    if texts.dtype == pl.String:
        marked |= texts.str.to_lowercase().is_in([marker.lower() for marker in markers])
    return replace(cells, held=pl.select(pl.when(~marked.fill_null(False)).then(series)).to_series())


def numeric_codes(markers: tuple[str, ...]) -> list[float]:
    """Return those of the markers that are numbers, also as single precision holds them."""
    codes = [float(marker) for marker in markers if re.fullmatch(r"[-+]?(\d{1,30}\.?\d*|\.\d+)", marker)]
    return sorted({*codes, *(float(np.float32(code)) for code in codes if code % 1)})


def _as_marker(value: float) -> str:
    """-99.9, even if single precision has made it -99.90000153."""
    return spelt(float(f"{value:.6g}") if value % 1 and float(np.float32(value)) == value else value)


def without_codes(column: Column) -> Column:
    """A column of numbers without its codes, which may have been written in another way, such as -200,0."""
    codes = numeric_codes(column.type.missing) if column.type.kind == "number" else []
    return replace(column, values=np.where(np.isin(column.values, codes), np.nan, column.values)) if codes else column


def repeated_word(cells: Cells) -> Finding | None:
    """The column's only text without a digit, if it recurs among many different values."""
    if not cells.options.finds_missing:
        return None
    wordy = ~cells.texts.str.contains(rf"\d|{INFINITY}")
    words, rows = cells.texts.filter(wordy).str.to_lowercase().unique(), cells.rows_with(wordy)
    if len(words) != 1 or rows < 2 or not are_varied(cells.counts[cells.present[~wordy.to_numpy()]]):
        return None
    return (words[0],), (_note(cells, quoted(cells.texts.filter(wordy)[0]), rows, "stands among many values"),)


def extent(values: np.ndarray) -> tuple[float, float]:
    """The lowest and highest of the values that are not NaN; ∞ and −∞ if there are none."""
    return float(np.fmin.reduce(values, initial=np.inf)), float(np.fmax.reduce(values, initial=-np.inf))


def outermost(values: np.ndarray) -> np.ndarray:
    """The rows with one of the few lowest or highest distinct values, which are all that `far_codes` looks at."""

    def beyond_the_middle(values: np.ndarray, among: np.ndarray) -> np.ndarray:
        distinct, ends = np.unique(among[~np.isnan(among)]), MANY_VALUES + _MOST_CODES
        low, high = (distinct[ends - 1], distinct[-ends]) if len(distinct) > ends else (np.inf, np.inf)
        return np.flatnonzero((values <= low) | (values >= high))

    # A sample's ends leave few rows beyond them, so there is little to sort.
    rows = beyond_the_middle(values, values[:: len(values) // _SAMPLE_ROWS + 1])
    return rows[beyond_the_middle(values[rows], values[rows])]


def far_codes(cells: Cells, values: np.ndarray, low: float, high: float) -> Finding:
    """Repeated negative codes far below all other values. Any other far values that look like codes get a note."""
    if not (_is_suspect(low) or _is_suspect(high) or (low < 0 and low.is_integer())):
        return (), ()
    ends = outermost(values)
    distinct, places = np.unique(values[ends], return_inverse=True)
    rows = np.bincount(places, None if cells.repeats is None else cells.repeats[ends])
    for count in range(min(_MOST_CODES, len(distinct) - 2), 0, -1):
        if rows[:count].sum() > count and _are_codes(distinct[:count], distinct[count:], rows[:count].min()):
            codes = tuple(map(_as_marker, distinct[:count].tolist()))
            _refuse_in_target(cells, codes)
            return codes, (_note(cells, listed(codes), rows[:count].sum(), "lies far below all other values"),)
    if not (codes := tuple(map(_as_marker, _suspects(distinct, rows).tolist()))):
        return (), ()
    # One large value may as well be real, where a code would recur.
    if low in numeric_codes(codes) or rows[np.isin(distinct, numeric_codes(codes))].sum() > 1:
        _refuse_in_target(cells, codes)
    message = (
        f"{listed(codes)} in {cells.name} lies far from all other values, and was used as a value. "
        f"If it means missing, give --na '{','.join(f'{cells.name}={code}' for code in codes)}'."
    )
    return (), (Note("missing_code", (cells.name,), message),)


def _is_suspect(value: float) -> bool:
    marker = _as_marker(value)
    return bool(_NINES.fullmatch(marker) or _SUSPECT.fullmatch(marker))


def _suspects(distinct: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The values that look like codes and are twice the others' range away, or else a few isolated negative ones."""
    others = distinct[[not _is_suspect(each) for each in distinct.tolist()]]
    if len(others) < 2:
        return others[:0]
    far = np.maximum(others[0] - distinct, distinct - others[-1]) > 2 * np.ptp(others)
    negative, rest = distinct < 0, distinct[distinct >= 0][:MANY_VALUES]
    few = 1 < negative.sum() <= _MOST_CODES and rows[negative].min() > 1 and not (distinct[negative] % 1).any()
    return distinct[far | (negative & (few and len(rest) == MANY_VALUES and rest[0] > np.ptp(rest)))]


def _refuse_in_target(cells: Cells, codes: tuple[str, ...]) -> None:
    """Leaving rows out by a feature's value biases nothing, but by the target's it does, and so would using a code."""
    if cells.role == "target":
        value = f"'{','.join(codes)}'" if codes[1:] else codes[0]
        raise cells.error(
            f"is the target, and has {listed(codes)} far from its other values. "
            f"If that means missing, give --na {value}. If it is a real value, give --na none."
        )


def placeholders(cells: Cells, values: np.ndarray, low: float, high: float) -> Finding | None:
    """What databases write for no date among dates such as 20240131."""
    codes = [end for end in (low, high) if end in (0, 99_991_231, 99_999_999) and 19e6 < high < 1e8]
    marked = np.isin(values, codes) if codes else None
    if marked is None or not calendar.is_compact_dates(cells.name, values[~marked]):
        return None
    rows = marked.sum() if cells.repeats is None else cells.repeats[marked].sum()
    return tuple(map(spelt, codes)), (_note(cells, listed(map(spelt, codes)), rows, "stands among dates"),)


def _are_codes(lowest: np.ndarray, others: np.ndarray, fewest_rows: float) -> bool:
    """Whether the `lowest` distinct values, of which the rarest has `fewest_rows`, stand apart from the others.

    Nines need only be the sole negative values, or lie further off than the others' range. Any other number must be
    twice as far off as the ten lowest of them spread, which spares a designed experiment's -80, 4 and 20 degrees.
    Unless it is -1 or in the hundreds, it must lie beyond their range too, which spares an early arrival's -5.
    Several small ones, or -1, must be all the negative values, and far from the positive, which spares basements.
    Or they must be common and skip numbers, as -1, -2 and -5 do, where the others skip none.
    """
    gap, code = others[0] - lowest[-1], lowest[-1]
    alone, beyond = others[0] >= 0, gap > np.ptp(others)
    isolated = len(others) >= MANY_VALUES and gap > 2 * np.ptp(others[:MANY_VALUES])
    if code >= 0:
        return False
    nines, positive = [bool(_NINES.fullmatch(_as_marker(each))) for each in lowest.tolist()], others[others > 0]
    small = alone and (nines | np.isin(lowest, _SMALL_CODES)).all()
    counting = len(others) >= _APART and (np.diff(others[:_APART]) == 1).all()
    if small and counting and fewest_rows >= _APART and np.diff(lowest).max(initial=0) > 2:
        return True
    if lowest[0] == -others[-1]:
        return False
    if all(nines) and lowest[0] != -8:
        return bool(alone or beyond or (isolated and code < -10))
    if small and len(positive) >= MANY_VALUES - 1 and (len(lowest) > 1 or (code == -1 and not (positive % 1).any())):
        return bool(positive[0] > min(_APART * np.median(np.diff(positive[:MANY_VALUES])), 2 * _MOST_CODES))
    return bool(len(lowest) == 1 and isolated and (beyond or (alone and (code == -1 or code <= -100))))


def _note(cells: Cells, marker: str, rows: float, reason: str) -> Note:
    message = f"In {cells.name}, {marker} {reason}, and was taken as missing ({counted(rows, 'row')})."
    return Note("missing_code", (cells.name,), f"{message} --na none turns that off.")
