"""Reading and writing a table that is small enough to be one part."""

from surefit import output, tables
from surefit.core.sources.source import Source


def read_table(*arguments, **keywords):
    return tables.read_parts(*arguments, **keywords).top


def write_table(frame, path):
    output.write_table(Source.of([frame]), path)
