"""PostgreSQL, which raises an error where a double would overflow or underflow."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from surefit.export.sql.dialect import ISO_MOMENT, ISO_ZONED, SECONDS_A_DAY, SqlDialect
from surefit.tables import ColumnType
from surefit.tables.meaning.spellings import NUMERAL
from surefit.tables.words import PADDING

_LONGEST_NAME = 63  # bytes
# A product beyond _HUGE is undefined, which leaves room to add a million of them. One below _TINY may be 0.
_HUGE, _TINY = 1e300, 1e-280


class PostgreSQL(SqlDialect):
    name, title = "postgres", "PostgreSQL"
    infinity = "'Infinity'::float8"
    most_columns = 1664
    repeating: ClassVar[Mapping[str, int]] = {**SqlDialect.repeating, "multiply": 2}

    def identity(self, name: str) -> bytes:
        return name.encode()[:_LONGEST_NAME].decode(errors="ignore").encode()

    def string(self, text: str) -> str:
        """An E string means the same whatever standard_conforming_strings is."""
        return "E" + super().string(text.replace("\\", "\\\\")) if "\\" in text else super().string(text)

    def double(self, value: float) -> str:
        return f"'{value!r}'::float8"

    def _has_type(self, cell: str, *types: str) -> str:
        listed = ", ".join(f"'{type}'::regtype" for type in types)
        return f"pg_typeof({cell}) IN ({listed})"

    def as_text(self, cell: str) -> str:
        # A date's cast follows the session's DateStyle, and its JSON does not. A collation could merge levels.
        dated = self._has_type(cell, "date", "timestamp", "timestamptz")
        escaped = f"encode(convert_to({cell}::text, 'UTF8'), 'escape')"
        return f"CASE WHEN {dated} THEN to_jsonb({cell}) #>> '{{}}' ELSE {escaped} COLLATE \"C\" END"

    def key(self, value: Any) -> Any:
        """Text is compared as its escaped UTF-8 bytes, since a database in another encoding refuses what it lacks."""
        if not isinstance(value, str):
            return value
        written = value.replace("\\", "\\\\").encode()
        return "".join(chr(byte) if 0 < byte < 128 else f"\\{byte:03o}" for byte in written)

    def read_text(self, column: ColumnType) -> str:
        padding = "|".join(self.key(character).replace("\\", "\\\\") for character in PADDING)
        pattern = self.text(f"^({padding})+|({padding})+$")
        return f"coalesce(regexp_replace({self.as_text(self.column(column.name))}, {pattern}, '', 'g'), '')"

    def is_text(self, cell: str) -> str:
        return f"({self._has_type(cell, 'text', 'varchar', 'bpchar')})"

    def typed_number(self, cell: str, seconds: float) -> str:
        # Through text, because every branch must be valid for the column's type, whichever it is.
        return (
            f"WHEN {self._has_type(cell, 'float8', 'int2', 'int4', 'int8', 'numeric')} "
            f"THEN nullif({cell}::text::float8, 'NaN') "
            f"WHEN {self._has_type(cell, 'float4')} THEN nullif({cell}::text::float4::float8, 'NaN') "
            f"WHEN {self._has_type(cell, 'interval')} "
            f"THEN extract(epoch FROM {cell}::text::interval)::float8 / {self.double(seconds)} "
            f"WHEN {self._has_type(cell, 'bool')} THEN ({cell}::text = 'true')::int::float8"
        )

    def numeral(self, text: str) -> str:
        return f"CASE WHEN {text} ~ '^{NUMERAL}$' THEN ({text})::float8 END"

    def days(self, text: str) -> str:
        branches = (
            f"WHEN {text} ~ '^{pattern}$' THEN extract(epoch FROM ({text})::{type})::float8"
            for pattern, type in ((ISO_MOMENT, "timestamp"), (ISO_ZONED, "timestamptz"))
        )
        return f"CASE {' '.join(branches)} END / {self.double(SECONDS_A_DAY)}"

    def lower(self, text: str) -> str:
        return f'lower({text} COLLATE "C")'

    def search(self, table: Mapping[Any, int], key: str) -> str:
        if isinstance(next(iter(table)), str):
            return f"({self.string(json.dumps(table))}::jsonb ->> {key})::int"
        keys = _array(list(table), "float8")
        return f"{_array(list(table.values()), 'int')}[array_position({keys}, {key})]"

    def element(self, values: Sequence[float], place: str) -> str:
        return f"{_array(values, 'float8')}[{place} + 1]"

    def multiply(self, left: str, right: str) -> str:
        huge, tiny = self.double(_HUGE), self.double(_TINY)
        return (
            f"CASE WHEN abs({left}) <= {huge} / greatest(abs({right}), 1) THEN {right} * "
            f"CASE WHEN abs({left}) < {tiny} / least(greatest(abs({right}), {tiny}), 1) THEN 0 ELSE {left} END END"
        )

    def scale(self, weight: float, value: str) -> str:
        """Names the value only once, so that it needs no column."""
        limit = _HUGE / max(abs(weight), 1)
        low, high = self.double(-limit), self.double(limit)
        value = f"nullif(nullif(least(greatest({value}, {low}), {high}), {low}), {high})"
        if 0 < abs(weight) < 1:
            # Adding and taking off a small number rounds what is far smaller to 0.
            small = self.double(_TINY / abs(weight))
            value = f"({value} + {small} - {small})"
        return super().scale(weight, value)


def _array(values: Sequence[float], type: str) -> str:
    return f"('{{{','.join(map(repr, values))}}}'::{type}[])"
