"""The whole query, and the checks that an engine can take it."""

from collections.abc import Iterable, Sequence

from surefit.errors import OptionError
from surefit.export.recipe import recipe
from surefit.export.sql.dialect import SOURCE, SqlDialect
from surefit.export.sql.duckdb import DuckDB
from surefit.export.sql.postgres import PostgreSQL
from surefit.export.sql.sqlite import SQLite
from surefit.export.sql.steps import select_lists
from surefit.graph.nodes import Node
from surefit.model.result import Result
from surefit.tables.meaning.identifiers import ROW_NAMES
from surefit.tables.words import quoted

_DIALECTS: dict[str, type[SqlDialect]] = {
    "duckdb": DuckDB,
    "sqlite": SQLite,
    "postgres": PostgreSQL,
    "postgresql": PostgreSQL,
}
_LINE = 100  # columns that are only passed on share lines up to this length


def to_sql(result: Result, dialect: str, table: str, schema: str | None, identifiers: Sequence[str] | None) -> str:
    engine = _dialect(dialect)
    source = f"{_table(engine, table, schema)} AS {SOURCE}"
    # A column that had no name has another in a database.
    named = [name for name in result.identifiers if name != ROW_NAMES]
    copied = list(dict.fromkeys(named if identifiers is None else identifiers))
    if not all(isinstance(name, str) and name for name in copied):
        raise OptionError("--identifiers needs the names of columns. Give them as text, or give none.")
    scored = recipe(result)
    outputs = {
        f"{name}_" if name in scored else name: Node("column", "text", settings=(name,), early=True) for name in copied
    } | scored
    _check_names(engine, [*copied, *result.columns])
    if isinstance(engine, PostgreSQL):  # The others return names that differ only in letter case as they are.
        _check_names(engine, outputs)
    steps, final = select_lists(list(outputs.values()), engine)
    _check_width(engine, max(map(len, [*steps, final])))

    # A step must not hide the table.
    prefix = "stage" if table.lower().startswith("step") else "step"
    parts = []
    for number, columns in enumerate(steps, start=1):
        parts.append(f"{prefix}{number} AS (\n{_select(columns, source, engine.fence, '  ')}\n)")
        source = f"{prefix}{number}"
    selected = [f"{value} AS {engine.identifier(name)}" for name, value in zip(outputs, final, strict=True)]
    return ("WITH " + ", ".join(parts) + "\n" if parts else "") + _select(selected, source) + "\n"


def _dialect(name: str) -> SqlDialect:
    if (found := _DIALECTS.get(str(name).lower())) is None:
        raise OptionError(f"There is no SQL dialect {quoted(name)}. Give --dialect duckdb, sqlite or postgres.")
    return found()


def _table(engine: SqlDialect, table: str, schema: str | None) -> str:
    names = {"table": table} if schema is None else {"schema": schema, "table": table}
    for option, name in names.items():
        if not isinstance(name, str) or not name or "\0" in name:
            raise OptionError(f"--{option} {quoted(name)} is not a name. Give the name as the database has it.")
    return ".".join(map(engine.identifier, names.values()))


def _check_names(engine: SqlDialect, names: Iterable[str]) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        if (other := seen.setdefault(engine.identity(name), name)) != name:
            raise OptionError(
                f"{engine.title} cannot tell the columns {quoted(other)} and {quoted(name)} apart. "
                "Rename one and fit again, or choose another --dialect."
            )


def _check_width(engine: SqlDialect, width: int) -> None:
    if engine.most_columns and width > engine.most_columns:
        raise OptionError(
            f"The query needs {width:,} columns at once, and {engine.title} allows {engine.most_columns:,}. "
            "Fit fewer features or a lower --degree, or use --dialect duckdb or --to onnx."
        )


def _select(columns: Sequence[str], source: str, fence: str = "", indent: str = "") -> str:
    lines: list[str] = []
    for column in sorted(columns, key=lambda column: not column.isidentifier()):
        if lines and column.isidentifier() and len(lines[-1]) < _LINE:
            lines[-1] += f", {column}"
        else:
            lines.append(column)
    listed = ",\n".join(f"{indent}  {line}" for line in lines)
    return f"{indent}SELECT\n{listed}\n{indent}FROM {source} {fence}".rstrip(" ")
