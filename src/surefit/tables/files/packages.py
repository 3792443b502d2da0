"""The files of statistical packages: Stata, SPSS and SAS."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from surefit.errors import DataError
from surefit.notes import Note
from surefit.tables.columns import SECONDS_IN
from surefit.tables.files.content import Content
from surefit.tables.files.labels import no_answers, without
from surefit.tables.series import as_written, from_objects, unreadable
from surefit.tables.sheet import Request, Sheet
from surefit.tables.words import folded, quoted, refusing, trimmed

_DAY = 86_400
_YEAR = 365 * _DAY  # A clock's format on more seconds than these shows the time of a moment, and no duration.
_MOST_CODES = 1000  # Of those without a label, enough to show that no other file labels them all.
_RECORD = 80  # the bytes in each record of a SAS transport file
_SAS = (
    (r"DATE|DAY|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MINGUO|J?NENGO[TW]*|H(EB)?DATE|(NL|J)DATE\w*|MON(NAME|TH|YY)", "date"),
    (r"QTRR?|(WEEK|WORD)DAT[EX]|WEEKDAY|(YY)?WEEK[UVW]|YEAR|YYMON|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?).?", "date"),
    (r"\w\w?8601DA|...DF(D[DEN]|DWN|M[NY]|W[DK]X)", "date"),
    (
        r"DATETIME|(DATE|MDY)AMPM|DT(DATE|MONYY|WKDATX|WEEKV|YEAR|YYQC)|\w\w?8601(D[NTXZ]|LX)|NLDATM\w*|...DFDT",
        "moment",
    ),
    (r"TIME|HHMM|HOUR|MMSS|JTIME[HMSW]+", "duration"),
    (r"TOD|TIMEAMPM|NLTIM(E|AP)|\w\w?8601(T[MXZ]|LZ)", "clock"),
)
_SAS_FORMATS = tuple((rf"({names})\d*\.?\d*", kind, _DAY if kind == "date" else 1) for names, kind in _SAS)
# For each of pyreadstat's readers, the day from which it counts and its formats. Each has what its numbers are, and
# the seconds in one of them or, for periods, how many make a year. Stata's %ty is the year, which stays a number.
_FORMATS: dict[str, tuple[str, tuple[tuple[str, str, float], ...]]] = {
    "read_dta": (
        "1960-01-01",
        (
            (r"%-?t[cC]([Hh]{2}|MM|mm|SS|ss|\.s+|[aApP]\.?[mM]\.?|[Hh:._+ ]|!.)+", "clock", 0.001),
            (r"%-?t[cC].*", "moment", 0.001),
            (r"%-?t?d.*", "date", _DAY),
            *((f"%-?t{letter}.*", "period", count) for letter, count in {"w": 52, "m": 12, "q": 4, "h": 2}.items()),
        ),
    ),
    "read_sav": (
        "1582-10-14",
        (
            (r"([AEJS]?DATE|QYR|MOYR|WKYR)[\d.]*", "date", 1),
            (r"(DATETIME|YMDHMS)[\d.]*", "moment", 1),
            (r"[DM]?TIME[\d.]*", "duration", 1),
        ),
    ),
    "read_sas7bdat": ("1960-01-01", _SAS_FORMATS),
    "read_xport": ("1960-01-01", _SAS_FORMATS),
}
# A byte that fits no character is shown as Windows-1252 has it, or else Latin-1, so that no two texts become one.
_STRAYS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(256)}


def read_statistical(function: str, content: Content, request: Request) -> Sheet:
    """`function` is pyreadstat's for the format. The codes that a file declares missing are missing."""
    strays: list[str] = []
    values, meta, decoded = _parsed(function, content, request.options.encoding, strays)
    height = max(map(len, values.values()), default=0)
    if function == "read_xport":
        _check_transport(content, height, sum(meta.variable_storage_width.values()))
    names, columns, notes, labels, held = [], [], list[Note](), {}, {}
    for stored, cells in values.items():
        name, column = decoded(stored), from_objects(list(cells))
        own = {
            decoded(code): trimmed(decoded(label)) for code, label in meta.variable_value_labels.get(stored, {}).items()
        }
        if column.dtype == pl.String:
            texts = column.drop_nulls().unique()
            column = column.replace(texts, [decoded(text) or None for text in texts])
        else:
            own = {code: label for code, label in own.items() if not isinstance(code, str)}  # such as Stata's .a
        origin, formats = _FORMATS[function]
        form = meta.original_variable_types.get(stored) or ""
        form = form if function == "read_dta" else form.upper()
        timed = next((rest for pattern, *rest in formats if re.fullmatch(pattern, form)), None)
        if timed and column.dtype != pl.String and not _taken_as_counted(name, timed[0], request):
            missing, said = no_answers(name, {code: own[code] for code in own if (column == code).any()}, request)
            column, notes = _times(without(column, missing), form, origin, *timed), notes + said
        elif own:
            codes = set(column.drop_nulls().unique())
            labels[name], held[name] = own, {*codes & set(own), *sorted(codes - set(own))[:_MOST_CODES]}
        names.append(name)
        columns.append(column)
    if strays:
        # The note is saved with a model, so it shows a character and no word.
        shown = quoted(min(strays))
        message = f"Some text in {content.label} is not in its encoding, and was read with characters such as {shown}."
        notes.append(Note("encoding", (), f"{message} If that is wrong, give --encoding."))
    return Sheet(
        content.label, names, columns, height, notes=tuple(notes), obeys=("encoding",), labels=labels, codes=held
    )


def _parsed(
    function: str, content: Content, encoding: str | None, strays: list[str]
) -> tuple[Any, Any, Callable[[Any], Any]]:
    """The values, their description, and what decodes their texts. It adds what a stray byte became to `strays`."""
    try:
        import pyreadstat
    except ImportError:
        raise DataError(f"{content.label} is a Stata, SPSS or SAS file. Install surefit[stats] to read it.") from None

    def parse(given: str | None) -> tuple[Any, Any]:
        with content.open() as file:
            read = getattr(pyreadstat, function)
            values, meta = read(file, output_format="dict", disable_datetime_conversion=True, encoding=given)
            return values, meta

    def decoded(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        try:
            text = value.encode("latin-1").decode(encoding or "utf-8", "surrogateescape")
        except UnicodeError:
            raise DataError(f"{content.label} is not {encoding} text. Give another --encoding, or none.") from None
        if (mended := text.translate(_STRAYS)) != text:
            strays.extend(_STRAYS[ord(letter)] for letter in text if ord(letter) in _STRAYS)
        return mended

    errors = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)
    if not encoding:
        with suppress(*errors):
            return *parse(None), lambda value: value
    with refusing(f"Cannot read {content.label}", "Save or copy it again.", errors):
        # Latin-1 passes every byte on. pyreadstat knows other names for encodings, and stops at the first stray byte.
        return *parse("ISO-8859-1"), decoded


def _check_transport(content: Content, height: int, width: int) -> None:
    """pyreadstat takes whatever follows the header for rows, and drops the last if it is not whole."""
    data = content.data[:]
    if data.count(b"HEADER RECORD*******MEMB") > 1:
        raise DataError(f"{content.label} holds several data sets. Save the one to read in a file of its own.")
    header = re.search(rb"HEADER RECORD\*{7}OBS(?:V8 +HEADER RECORD!{7} *(\d{1,15}) )?", data)
    rest = data[header.start() + _RECORD + height * width :] if header else b""
    if (
        len(data) % _RECORD
        or rest.strip(b" \0")
        or (header and int(header[1] or 0) > height + len(rest) // max(width, 1))
    ):
        raise DataError(f"{content.label} is cut short after {height:,} rows. Save or copy it again.")


def _taken_as_counted(name: str, kind: Any, request: Request) -> bool:
    """Whether a model has the column as plain numbers, as it does if its own file did not show them to be times."""
    trained = request.trained.get(folded(name))
    if trained is None or trained.kind == "date" or trained.unit in SECONDS_IN:
        return False
    is_dated = any(re.match(r"\d+-\d", level) for level in trained.levels)
    return trained.kind == "number" or not (is_dated or kind in ("duration", "clock"))


def _times(counts: pl.Series, form: str, origin: str, kind: Any, step: Any) -> pl.Series:
    """The numbers as the dates, moments or durations that their format shows."""
    numbers = counts.cast(pl.Float64).to_numpy()
    seconds = numbers * (_YEAR / step if kind == "period" else step)
    if (far := np.abs(seconds) > 8000 * _YEAR).any():  # Python's dates end with the year 9999.
        return unreadable(f"has {as_written(counts[int(far.argmax())])}, which is no {form} date. Correct it", len(far))
    if kind == "period":
        years, within = np.divmod(np.floor(np.nan_to_num(numbers)).astype(np.int64), int(step))
        months, days = (0, 7 * within) if step == 52 else (within * 12 // step, 0)
        first = (np.datetime64(origin, "M") + 12 * years + months).astype("M8[D]") + days
        return pl.Series(np.where(np.isnan(numbers), np.datetime64("NaT", "D"), first))
    if kind == "clock":
        seconds = np.where(np.abs(seconds) > _YEAR, seconds % _DAY, seconds)
    if is_dated := kind in ("date", "moment"):
        seconds = seconds + np.datetime64(origin, "s").astype(np.int64)
    ticks = pl.Series(np.round(seconds * 1e6), nan_to_null=True).cast(pl.Int64)
    if is_dated:
        return ticks.cast(pl.Datetime("us")).cast(pl.Date if kind == "date" else pl.Datetime("us"))
    return (
        (ticks * 1000).cast(pl.Time) if ticks.is_between(0, _DAY * 10**6 - 1).all() else ticks.cast(pl.Duration("us"))
    )
