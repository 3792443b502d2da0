"""A duration is a number of days in SQL, as it is for `predict`."""

from datetime import timedelta

import polars as pl
import pytest

import surefit


@pytest.mark.filterwarnings("ignore::surefit.FitWarning")
@pytest.mark.parametrize("database", ["duckdb", "postgres"], indirect=True)
def test_an_interval_counts_in_days(database):
    waits = [timedelta(hours=hours, microseconds=hours) for hours in (-30, 0, 5, 49, 10_000)]
    frame = pl.DataFrame({"wait": [*waits, None], "y": [1.5, 2, 4, 3, 9, 7]})
    assert None not in database.check(surefit.fit(frame, target="y"), frame)["prediction"]
