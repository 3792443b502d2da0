"""What the value labels of Stata and SPSS make of a column. All files settle it together, since each has its own."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from surefit.notes import Note, listed
from surefit.tables.series import as_written
from surefit.tables.sheet import LazyColumns, Request, Sheet
from surefit.tables.words import MARKERS, folded, quoted

Labels = Mapping[Any, str]  # by code
_LEAST_CODE = 7  # Surveys count their codes for no answer down from 9.
# No answer, after the code and one word at most: "-9. Refused" and "Age unknown", but not "None missing".
_NO_ANSWER = re.compile(
    r"\W*(\d+\s*[-.:=)\]]\W*)?(?P<word>(?!no\b|no[nt]|never)[a-z]+\W+)??"
    r"((missing|refus(ed|al)|declined|unknown|(don.?t|do not|doesn.?t) know|dk|n/?a|niu|iap|inap(plicable)?|skipped"
    r"|no (answer|response|data)|non.?response|prefer not|does not apply"
    r"|not (known|applicable|available|answered|asked|ascertained|stated|reported|recorded|in universe)"
    r"|keine angabe|weiss nicht|verweigert|ne sait pas|refus|no sabe|no contesta)\b|缺失|不知道|拒绝回答|不适用)"
)


def _is_no_answer(label: str, code: Any) -> bool:
    """After another word, the code must be one that no small count or scale has: 0 may be "Loan declined"."""
    found = _NO_ANSWER.match(folded(label))
    return bool(found and not (found["word"] and code in range(_LEAST_CODE)))


def no_answers(name: str, labels: Labels, request: Request) -> tuple[list[Any], list[Note]]:
    """Return those of a number's codes that are labelled as missing, and a note if there are any."""
    found = {code: label for code, label in labels.items() if _is_no_answer(label, code)}
    if not found or not request.options.finds_missing:
        return [], []
    message = f"In {name}, a code that stands for no answer was taken as missing ({_shown(found)})."
    return list(found), [Note("missing_code", (name,), f"{message} --na none turns that off.")]


def without(codes: pl.Series, missing: Sequence[Any]) -> pl.Series:
    return codes.replace([code for code in codes.unique() if code in missing], None) if missing else codes


@dataclass(frozen=True)
class Coding:
    """How one column's codes are read."""

    missing: Sequence[Any]
    levels: Labels  # none, if they stay as they are coded
    by_label: bool  # whether the files give one label different codes, so that each goes by its own

    def read(self, codes: pl.Series, own: Labels) -> pl.Series:
        if not (codes.dtype.is_numeric() or codes.dtype == pl.String):
            return codes
        codes = without(codes, [code for code in self.missing if code not in own or _is_no_answer(own[code], code)])
        if not self.levels:
            return codes
        known = {**self.levels, **_levels(own)} if self.by_label else self.levels
        held = {code: known.get(code, as_written(code)) for code in codes.drop_nulls().unique().sort()}
        order = pl.Enum(list(dict.fromkeys([*self.levels.values(), *held.values()])))
        return codes.replace_strict(held, default=None, return_dtype=pl.String).cast(order)


class Codebook:
    """The coding of every column that has labels in any of the sheets."""

    def __init__(self, sheets: Sequence[Sheet], request: Request) -> None:
        labelled = defaultdict(list)
        for sheet in sheets:
            for name in sheet.labels:
                labelled[folded(name)].append((name, sheet))
        self.notes: list[Note] = []
        self._codings = {key: self._coding(own, request) for key, own in labelled.items()}

    def _coding(self, files: Sequence[tuple[str, Sheet]], request: Request) -> Coding:
        name, held = files[0][0], {code for spelling, sheet in files for code in sheet.codes[spelling]}
        labels, used, code_of, moved, reworded = dict[Any, str](), dict[Any, str](), dict[str, Any](), "", ""
        for spelling, sheet in files:
            for code, level in _levels(own := sheet.labels[spelling]).items():
                if code_of.setdefault(folded(level), code) != code:
                    moved = f"{quoted(level)} has another code in {sheet.label}, so labels tell its levels apart"
                if folded(first := labels.setdefault(code, own[code])) != folded(own[code]):
                    reworded = f"{quoted(own[code])} in {sheet.label} has the code of {quoted(first)}, and became that"
                if code in held and (code not in used or _is_no_answer(own[code], code)):
                    used[code] = own[code]
        trained, levels = request.trained.get(folded(name)), _levels(labels)
        if trained:
            # A model has a level by the name that its own files gave it, and may have taken a marker as missing.
            for code, label in labels.items():
                known = [each for each in (label, _coded(label, code), levels[code]) if each in trained.levels]
                levels[code] = known[0] if known else label if folded(label) in MARKERS else levels[code]
            used = {code: label for code, label in used.items() if levels[code] not in trained.levels}
        missing, notes = no_answers(name, used, request)
        is_category = trained.kind == "category" if trained else len(missing) < len(used) == len(held)
        if (is_category and not trained) or any(isinstance(code, str) for code in labels):
            missing, notes = [], []
        self.notes += notes
        if is_category or (not trained and folded(name) in map(folded, request.as_text)):
            message = f"The files disagree on the labels of {name}: {moved or reworded}."
            self.notes += [Note("level", (name,), message)] * bool(moved or reworded)
            return Coding(missing, levels, bool(moved))
        if not trained and (others := {code: label for code, label in used.items() if code not in missing}):
            message = f"Only some values of {name} have labels ({_shown(others)}), so it was read as it is coded."
            self.notes.append(Note("level", (name,), f"{message} Give --na any code that means missing."))
        return Coding(missing, {}, False)

    def applied(self, sheet: Sheet) -> Sheet:
        """The sheet with levels for codes. Its `labels` are then those levels."""
        if not self._codings:
            return sheet
        codings = {name: self._codings[folded(name)] for name in sheet.names if folded(name) in self._codings}

        def read(place: int, codes: pl.Series) -> pl.Series:
            name = sheet.names[place]
            return codings[name].read(codes, sheet.labels.get(name, {})) if name in codings else codes

        columns = LazyColumns(len(sheet.names), lambda places: map(read, places, sheet.at(places)))
        return replace(sheet, columns=columns, labels={name: coding.levels for name, coding in codings.items()})


def _levels(labels: Labels) -> dict[Any, str]:
    """A name for each code that no other has, in the order of the codes."""
    names = {code: labels[code] or as_written(code) for code in sorted(labels, key=lambda c: (type(c) is str, c))}
    uses = Counter(folded(name).removesuffix(".") for name in names.values())
    return {
        code: _coded(name, code) if uses[folded(name).removesuffix(".")] > 1 else name for code, name in names.items()
    }


def _coded(label: str, code: Any) -> str:
    return f"{label} (code {as_written(code)})"


def _shown(labels: Labels) -> str:
    return listed((f"{as_written(code)} is {quoted(label)}" for code, label in labels.items()), 4)
