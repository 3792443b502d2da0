"""SQLite, which types each cell and not each column, and has no arrays, patterns or dates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from surefit.export.sql.dialect import SECONDS_A_DAY, SHORT_TABLE, SqlDialect
from surefit.graph.nodes import Constant

_DEEPEST = 3  # nested CASEs, which fill the parser's short stack


class SQLite(SqlDialect):
    name, title = "sqlite", "SQLite"
    infinity = "9e999"
    most_columns = 2000
    fence = "LIMIT -1 OFFSET 0"

    def characters(self, text: str) -> str:
        parts = (text[start : start + SHORT_TABLE] for start in range(0, len(text), SHORT_TABLE))
        return " || ".join(f"char({', '.join(str(ord(character)) for character in part)})" for part in parts)

    def as_text(self, cell: str) -> str:
        # A cast may keep only 15 digits.
        rounded = f"typeof({cell}) = 'real' AND CAST(CAST({cell} AS TEXT) AS REAL) <> {cell}"
        return f"CASE WHEN {rounded} THEN printf('%!.17g', {cell}) ELSE CAST({cell} AS TEXT) END"

    def is_text(self, cell: str) -> str:
        return f"(typeof({cell}) = 'text')"

    def typed_number(self, cell: str, seconds: float) -> str:
        return f"WHEN typeof({cell}) IN ('integer', 'real') THEN CAST({cell} AS REAL)"

    def numeral(self, text: str) -> str:
        # The cast reads any prefix, but the comparison converts the text only if all of it is a number.
        return f"CASE WHEN CAST({text} AS REAL) = +{text} THEN CAST({text} AS REAL) END"

    def days(self, text: str) -> str:
        # The date functions take 02-31 for a day in March, and round to milliseconds.
        day, tail = f"substr({text}, 1, 10)", f"substr({text}, 20)"
        fractional = f"substr({text}, 17, 4) GLOB ':[0-9][0-9].'"
        whole = f"CASE WHEN {fractional} THEN substr({text}, 1, 19) || ltrim({tail}, '.0123456789') ELSE {text} END"
        fraction = f"CASE WHEN {fractional} THEN CAST({tail} AS REAL) ELSE 0 END"
        seconds = f"strftime('%s', {whole}) + {fraction}"
        return f"CASE WHEN date({day}, '+0 days') = {day} THEN ({seconds}) / {self.double(SECONDS_A_DAY)} END"

    def lower(self, text: str) -> str:
        return f"lower({text})"

    def largest(self, *values: str) -> str:
        return f"max({', '.join(values)})"

    def search(self, table: Mapping[Any, int], key: str) -> str:
        by_text = isinstance(next(iter(table)), str)
        return self._by_ending(table, key, 1) if by_text else self._by_range(sorted(table.items()), key)

    def element(self, values: Sequence[float], place: str) -> str:
        return self._by_range(list(enumerate(values)), place)

    def _by_ending(self, table: Mapping[str, int], key: str, back: int) -> str:
        """Search by one character after another, since the order of texts depends on the database's encoding."""
        if len(table) <= 4 * SHORT_TABLE or back > _DEEPEST:
            return self.case(key, table)
        groups: dict[str, dict[str, int]] = defaultdict(dict)
        for text, place in table.items():
            groups[text[-back:][:1] if len(text) >= back else ""][text] = place
        branches = (f"WHEN {self.text(end)} THEN {self._by_ending(own, key, back + 1)}" for end, own in groups.items())
        return f"CASE substr({key}, -{back}, 1) {' '.join(branches)} END"

    def _by_range(self, pairs: Sequence[tuple[float, Constant]], key: str) -> str:
        if len(pairs) <= SHORT_TABLE:
            return self.case(key, dict(pairs))
        size = max(SHORT_TABLE, -(-len(pairs) // SHORT_TABLE))
        parts = (pairs[start : start + size] for start in range(0, len(pairs), size))
        branches = (f"WHEN {key} <= {self.constant(part[-1][0])} THEN {self._by_range(part, key)}" for part in parts)
        return f"CASE {' '.join(branches)} END"
