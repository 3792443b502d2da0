"""The way in: from whatever the user gave to a table, which is streamed if it is large."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from surefit import progress
from surefit.core.sources.connection import cluster_source, partitions
from surefit.core.sources.memory import is_held, streamed_from
from surefit.core.sources.source import Source
from surefit.core.sources.spill import SpilledSource
from surefit.errors import DataError, OptionError
from surefit.tables import streaming
from surefit.tables.columns import ColumnType
from surefit.tables.files.content import open_file
from surefit.tables.files.labels import Codebook
from surefit.tables.files.paths import named_files, partition_keys
from surefit.tables.files.readers import check_sheets, read_file
from surefit.tables.files.stored import Stored
from surefit.tables.forks import refuse_after_fork
from surefit.tables.frames import is_dask_frame, read_frame
from surefit.tables.options import DETECTED, ReadOptions
from surefit.tables.parts import TableParts
from surefit.tables.sheet import Request
from surefit.tables.table import Table
from surefit.tables.words import folded


@progress.step("reading")
def read_parts(
    data: Any,
    options: ReadOptions = DETECTED,
    *,
    expected: Sequence[str] = (),
    as_text: Collection[str] = (),
    trained: Collection[ColumnType] = (),
    scoring: bool = False,
) -> TableParts:
    """Read a path, "-" for stdin, a glob, a folder of Parquet, a list of these, a frame or a dict of columns.

    `expected` names columns that should be there, as a hint for finding the sheet and its header.
    Columns in `as_text` keep their cells as written. Value labels and date formats yield to a `trained` type.
    With `scoring`, an empty row inside a table stays.
    """
    refuse_after_fork()
    request = Request(options, expected, as_text, scoring, {folded(type.name): type for type in trained})
    named = named_files(data)
    cluster = cluster_source()
    if named == []:
        raise DataError("The list of files is empty, so there are no rows.")
    if is_dask_frame(data):
        return streaming.stream_frames(partitions(data.to_delayed()).map(read_frame).keep(), request)
    keys = partition_keys(named, expected) if named else []
    files = [replace(open_file(file), keys=own) for file, own in zip(named or (), keys, strict=True)]
    if cluster and (not files or any(file.data and not isinstance(file.data, Stored) for file in files)):
        raise OptionError("--scheduler needs files that the workers can read, or a Dask frame. Leave it out.")
    # Predicting reads each row once, which is quicker part by part even where all would fit.
    size = 0 if cluster else sum(map(streaming.size_of, files))
    if cluster or (size > streamed_from() if scoring else not is_held(size)):
        return streaming.stream_files(files, cluster or SpilledSource, request)
    if isinstance(data, pl.LazyFrame) and isinstance(data := streaming.stream_lazy_frame(data, request), TableParts):
        return data
    sheets = [read_file(file, request) for file in files] or [read_frame(data)]
    check_sheets(sheets, hint=bool(files))
    codebook = Codebook(sheets, request)
    sheets = [codebook.applied(sheet) for sheet in sheets if sheet.height]
    table = Table(sheets, options)
    table.notes += tuple(codebook.notes)
    return TableParts(Source.of([table]), [table.height], table, table.rows_read, table.notes)
