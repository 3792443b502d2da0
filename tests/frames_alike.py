"""Comparing frames, in a way that every supported version of polars has."""

import polars as pl
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal


def assert_frames_close(found, expected, tolerance, absolute=0):
    assert found.schema == expected.schema
    assert_frame_equal(found.select(pl.exclude(pl.Float64)), expected.select(pl.exclude(pl.Float64)))
    assert_allclose(
        found.select(pl.col(pl.Float64)).to_numpy(),
        expected.select(pl.col(pl.Float64)).to_numpy(),
        rtol=tolerance,
        atol=absolute,
    )
