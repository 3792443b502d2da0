"""Files and frames to typed columns."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surefit.tables.columns import MISSING, UNSEEN, Column, ColumnType
    from surefit.tables.files.paths import input_paths
    from surefit.tables.frames import frame_of, like_input
    from surefit.tables.held import are_numbers_or_flags, frame_column
    from surefit.tables.meaning.calendar import is_compact_dates
    from surefit.tables.options import ReadOptions
    from surefit.tables.parts import Reader, TableParts, Wanted
    from surefit.tables.reading import read_parts
    from surefit.tables.table import Table
    from surefit.tables.words import truth

__all__ = [
    "MISSING",
    "UNSEEN",
    "Column",
    "ColumnType",
    "ReadOptions",
    "Reader",
    "Table",
    "TableParts",
    "Wanted",
    "are_numbers_or_flags",
    "frame_column",
    "frame_of",
    "input_paths",
    "is_compact_dates",
    "like_input",
    "read_parts",
    "truth",
]
# Those that define the names above, the lightest first.
_MODULES = (
    "columns",
    "words",
    "options",
    "meaning.calendar",
    "held",
    "frames",
    "reading",
    "parts",
    "files.paths",
)


def __getattr__(name: str) -> Any:
    # A fit of arrays needs `Column`, and the command's help needs `ReadOptions`. Neither should wait for polars.
    if name not in __all__:
        raise AttributeError(f"module 'surefit.tables' has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{each}") for each in _MODULES)
    return next(vars(module)[name] for module in modules if name in vars(module))
