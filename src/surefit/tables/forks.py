"""polars hangs in a child that was forked after its threads had started, so that is refused instead."""

import os
from functools import cache

from surefit.errors import DataError


@cache
def _first_reader() -> int:
    return os.getpid()


def refuse_after_fork() -> None:
    if _first_reader() != os.getpid():
        raise DataError(
            "Tables cannot be read in a process that was forked from one that had read some. Start workers with "
            "multiprocessing.get_context('spawn'), or use the estimators on arrays or pandas frames."
        )
