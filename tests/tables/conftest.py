import pytest
from whole_tables import read_table

from surefit.tables import ReadOptions


@pytest.fixture
def saved(tmp_path):
    """Saves text or bytes, and gives the path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read(saved):
    """Reads text or bytes as a file. Other keywords are reading options."""

    def read_saved(content, expected=(), as_text=(), scoring=False, **options):
        return read_table(saved(content), ReadOptions(**options), expected=expected, as_text=as_text, scoring=scoring)

    return read_saved


@pytest.fixture
def contents():
    """A table's typed columns as lists of numbers or levels, with None for a missing value."""

    def values(column):
        if column.type.kind == "category":
            return [column.type.levels[code] if code >= 0 else None for code in column.values]
        return [None if value != value else value for value in column.values.tolist()]

    return lambda table: {name: values(table.column(name)) for name in table.names}
