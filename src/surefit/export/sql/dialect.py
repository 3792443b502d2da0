"""The graph's operations in SQL, as far as the engines agree. SQLGlot does all quoting."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from math import isinf, isnan
from typing import Any, ClassVar

import sqlglot
from sqlglot import exp

from surefit.errors import OptionError
from surefit.graph.nodes import SEPARATOR, Constant
from surefit.notes import UNPRINTABLE
from surefit.tables import ColumnType
from surefit.tables.columns import SECONDS_IN
from surefit.tables.meaning.calendar import COMPACT
from surefit.tables.meaning.durations import MINUTES_FIRST
from surefit.tables.words import MARKERS, PADDING, quoted

SOURCE = "source"  # the alias of the user's table
_DAY, _TIME = "[0-9]{4}-[0-9]{2}-[0-9]{2}", "[ T][0-9]{2}:[0-9]{2}(:[0-9]{2}([.][0-9]+)?)?"
ISO_MOMENT, ISO_ZONED = f"{_DAY}({_TIME})?", _DAY + _TIME + "(Z|[-+][0-9]{2}(:?[0-9]{2})?)"
SECONDS_A_DAY = SECONDS_IN["days"]
SHORT_TABLE = 32  # up to this many entries, a plain CASE is quick, and easier to read


class SqlDialect(ABC):
    name: ClassVar[str]  # SQLGlot's
    title: ClassVar[str]
    infinity: ClassVar[str]
    most_columns: ClassVar[int | None] = None
    fence: ClassVar[str] = "OFFSET 0"  # keeps the optimiser from copying a step's expressions into each of their uses
    # By operation, how many leading operands its SQL names more than once. Each must then be a column of its own.
    repeating: ClassVar[Mapping[str, int]] = {"lookup": 1, "pick": 1, "numeral": 1}

    def __init__(self) -> None:
        self._generator = sqlglot.Dialect.get_or_raise(self.name).generator()

    def _written(self, expression: exp.Expression, text: str) -> str:
        if "\0" in text:
            raise OptionError(f"SQL cannot hold the NUL character in {quoted(text)}. Remove it, and fit again.")
        return self._generator.generate(expression, copy=False)

    def identifier(self, name: str) -> str:
        return self._written(exp.Identifier(this=name, quoted=True), name)

    def identity(self, name: str) -> bytes:
        """Return a key that is equal for two names which the engine takes for one column."""
        return name.encode().lower()

    def column(self, name: str) -> str:
        # Unqualified, SQLite would take the name of an absent column for a string.
        return f"{SOURCE}.{self.identifier(name)}"

    def string(self, text: str) -> str:
        return self._written(exp.Literal.string(text), text)

    def characters(self, text: str) -> str:
        return " || ".join(f"chr({ord(character)})" for character in text)

    def text(self, text: str) -> str:
        """Control characters go by number, since editors and text files change them."""
        parts = re.split(f"((?:(?!\0){UNPRINTABLE})+)", text)
        written = [self.characters(part) if at % 2 else self.string(part) for at, part in enumerate(parts) if part]
        return self.string(text) if len(parts) == 1 else f"({' || '.join(written)})"

    def double(self, value: float) -> str:
        """Write a number with an exponent, without which the engine would take it for a decimal."""
        digits = repr(value) if "e" in repr(value) else f"{value!r}e0"
        return f"({digits})" if digits.startswith("-") else digits

    def constant(self, value: Constant) -> str:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, int):
            return str(value).upper() if value >= 0 else f"({value})"
        if isinf(value):
            return self.infinity if value > 0 else f"(-{self.infinity})"
        return "NULL" if isnan(value) else self.double(value)

    def key(self, value: Any) -> Any:
        """Return a value in the form in which a cell is compared with it."""
        return value

    def read_text(self, column: ColumnType) -> str:
        padding = self.characters(PADDING.replace("\0", ""))
        return f"coalesce(trim({self.as_text(self.column(column.name))}, {padding}), '')"

    def read_number(self, column: ColumnType) -> str:
        cell = self.column(column.name)
        text = f"trim({self.as_text(cell)})"
        markers = ", ".join(map(self.text, map(self.key, sorted(MARKERS | {each.lower() for each in column.missing}))))
        value = self._date(cell, text, column) if column.kind == "date" else self._number(text, column)
        from_text = f"WHEN {self.lower(text)} NOT IN ({markers}) THEN coalesce({value}, {self.infinity})"
        typed = "" if column.kind == "date" else self.typed_number(cell, SECONDS_IN.get(column.unit, SECONDS_A_DAY))
        return f"CASE {f'{typed} {from_text}'.lstrip()} END"

    def _number(self, text: str, column: ColumnType) -> str:
        # Beside decimal commas, a point may mark thousands, so it is made unreadable.
        number = self.numeral(f"replace(replace({text}, '.', '?'), ',', '.')" if column.decimal == "," else text)
        return f"coalesce({number}, {self._clock(text, column)})" if column.unit in SECONDS_IN else number

    def _clock(self, text: str, column: ColumnType) -> str:
        """Read a time such as 6:45 or 3:41:07 as a number in the column's unit."""
        rest = f"ltrim({text}, '0123456789')"
        pieces = f"substr({text}, 1, length({text}) - length({rest}))", f"substr({rest}, 2, 2)", f"substr({rest}, 5)"
        first, second, third = map(self.numeral, pieces)
        short = 1 if column.date_format == MINUTES_FIRST else 60
        return (
            f"CASE WHEN {rest} LIKE ':__' THEN ({first} * 60 + {second}) * {short} "
            f"WHEN {rest} LIKE ':__:__%' THEN ({first} * 60 + {second}) * 60 + {third} END "
            f"/ {self.double(SECONDS_IN[column.unit])}"
        )

    def _date(self, cell: str, text: str, column: ColumnType) -> str:
        if column.date_format in ("ymd", *COMPACT.values()):
            digits = 8 if column.date_format == "ymd" else len(column.date_format) + 2
            full = f"{text} || '{'00000001000000'[digits:]}'"
            marks = ("", "'-' || ", "'-' || ", "' ' || ", "':' || ", "':' || ")
            spans = zip(marks, (1, 5, 7, 9, 11, 13), (4, 2, 2, 2, 2, 2), strict=True)
            dashed = " || ".join(f"{mark}substr({full}, {start}, {length})" for mark, start, length in spans)
            compact = f"length({text}) = {digits} AND ltrim({text}, '0123456789') = ''"
            text = f"CASE WHEN {compact} THEN {dashed} ELSE {text} END"
        if column.date_format.startswith("%Y-%d"):  # Such text only looks like ISO.
            return f"CASE WHEN NOT {self.is_text(cell)} THEN {self.days(text)} END"
        return self.days(text)

    @abstractmethod
    def as_text(self, cell: str) -> str:
        """Spell a cell of any type: a number with all its digits, and a date in ISO form."""

    @abstractmethod
    def is_text(self, cell: str) -> str: ...

    @abstractmethod
    def typed_number(self, cell: str, seconds: float) -> str:
        """The WHEN clauses for numbers, booleans and durations, whose unit has so many seconds. NaN becomes NULL."""

    @abstractmethod
    def numeral(self, text: str) -> str: ...

    @abstractmethod
    def days(self, text: str) -> str:
        """Read an ISO date as days since 1970 in UTC, and any other text as NULL."""

    @abstractmethod
    def lower(self, text: str) -> str: ...

    @abstractmethod
    def search(self, table: Mapping[Any, int], key: str) -> str:
        """Look a key up in a long table of texts or numbers, with NULL if it is absent."""

    @abstractmethod
    def element(self, values: Sequence[float], place: str) -> str:
        """Take one value from a long list, counted from 0."""

    def case(self, key: str, table: Mapping[Any, Constant]) -> str:
        branches = (f"WHEN {self.constant(each)} THEN {self.constant(value)}" for each, value in table.items())
        return f"CASE {key} {' '.join(branches)} END"

    def lookup(self, table: Mapping[Any, int], key: str, otherwise: str) -> str:
        table = {self.key(each): place for each, place in table.items()}
        found = self.case(key, table) if len(table) <= SHORT_TABLE else self.search(table, key)
        return f"coalesce({found}, {otherwise})"

    def pick(self, values: Sequence[float], place: str) -> str:
        return self.case(place, dict(enumerate(values))) if len(values) <= SHORT_TABLE else self.element(values, place)

    def label(self, labels: Sequence[Constant], place: str) -> str:
        return self.case(place, dict(enumerate(labels)))

    def binary(self, sign: str, left: str, right: str) -> str:
        return f"({left} {sign} {right})"

    def add(self, *values: str) -> str:
        return f"({' + '.join(values)})"

    def multiply(self, left: str, right: str) -> str:
        return f"({left} * {right})"

    def scale(self, weight: float, value: str) -> str:
        return f"{self.double(weight)} * {value}"

    def weighted(self, weights: Sequence[float], *values: str) -> str:
        return self.add(*map(self.scale, weights, values))

    def call(self, function: str, value: str) -> str:
        return f"(-{value})" if function == "negative" else f"{'ln' if function == 'log' else function}({value})"

    def largest(self, *values: str) -> str:
        return f"greatest({', '.join(values)})"

    def is_undefined(self, value: str) -> str:
        return f"({value} IS NULL)"

    def choose(self, *operands: str) -> str:
        *pairs, otherwise = operands
        branches = (f"WHEN {holds} THEN {value}" for holds, value in zip(pairs[::2], pairs[1::2], strict=True))
        return f"CASE {' '.join(branches)}{'' if otherwise == 'NULL' else f' ELSE {otherwise}'} END"

    def join(self, *texts: str) -> str:
        return f"({' || '.join(texts)})"

    def without_separator(self, text: str) -> str:
        return f"substr({text}, {len(SEPARATOR) + 1})"
