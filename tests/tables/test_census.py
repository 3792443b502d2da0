"""The count of a column's different values, from its smallest hashes."""

import numpy as np
import polars as pl
import pytest

from surefit.tables.meaning.identifiers import Census


@pytest.mark.parametrize(("values", "copies", "error"), [(5000, 3, 0), (200_000, 1, 0.03), (100_000, 4, 0.06)])
def test_the_count_is_close_and_the_same_in_parts(values, copies, error):
    column = pl.Series(np.random.default_rng(0).permutation(np.arange(values).repeat(copies)))
    whole = Census.of(column)
    assert whole.distinct == pytest.approx(values, rel=error)
    assert (Census.of(column[:9000]) + Census.of(column[9000:].cast(pl.String))).distinct == whole.distinct
