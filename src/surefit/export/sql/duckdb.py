"""DuckDB, whose arithmetic is IEEE's."""

import string
from collections.abc import Mapping, Sequence
from typing import Any

from surefit.export.sql.dialect import ISO_MOMENT, ISO_ZONED, SECONDS_A_DAY, SqlDialect
from surefit.tables.meaning.spellings import NUMERAL


class DuckDB(SqlDialect):
    name, title = "duckdb", "DuckDB"
    infinity = "CAST('inf' AS DOUBLE)"

    def as_text(self, cell: str) -> str:
        # The column's own collation could make two levels equal.
        return f'(CAST({cell} AS VARCHAR) COLLATE "binary")'

    def is_text(self, cell: str) -> str:
        return f"(typeof({cell}) = 'VARCHAR' OR typeof({cell}) LIKE 'ENUM%')"

    def typed_number(self, cell: str, seconds: float) -> str:
        return (
            f"WHEN typeof({cell}) = 'INTERVAL' "
            f"THEN epoch_us(TRY_CAST(CAST({cell} AS VARCHAR) AS INTERVAL)) / {self.double(seconds * 1e6)} "
            f"WHEN NOT {self.is_text(cell)} AND typeof({cell}) <> 'TIME' "
            f"THEN nullif(CAST({cell} AS DOUBLE), CAST('nan' AS DOUBLE))"
        )

    def numeral(self, text: str) -> str:
        return f"CASE WHEN regexp_full_match({text}, '{NUMERAL}') THEN TRY_CAST({text} AS DOUBLE) END"

    def days(self, text: str) -> str:
        branches = (
            f"WHEN regexp_full_match({text}, '{pattern}') THEN epoch_us(TRY_CAST({text} AS {type}))"
            for pattern, type in ((ISO_MOMENT, "TIMESTAMP"), (ISO_ZONED, "TIMESTAMPTZ"))
        )
        return f"CASE {' '.join(branches)} END / {self.double(SECONDS_A_DAY * 1e6)}"

    def lower(self, text: str) -> str:
        return f"translate({text}, '{string.ascii_uppercase}', '{string.ascii_lowercase}')"

    def search(self, table: Mapping[Any, int], key: str) -> str:
        keys = ", ".join(map(self.constant, table))
        return f"[{', '.join(map(str, table.values()))}][list_position([{keys}], {key})]"

    def element(self, values: Sequence[float], place: str) -> str:
        return f"[{', '.join(map(self.double, values))}][{place} + 1]"
