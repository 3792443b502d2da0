"""polars hangs in a child that was forked after its threads had started, so work that needs them is refused there.

Making a series, casting it and taking its values out need no threads. Numbers, dates, categories and words are typed
with those steps alone, which lets an estimator read a pandas frame in such a child. Whatever else uses polars calls
`refuse_after_fork` first.
"""

import os
from functools import cache
from threading import Thread
from time import process_time

import polars as pl

from surefit.errors import DataError

# The trial query takes milliseconds. If it is unanswered after so many seconds, in which the process used under a
# tenth of a core, then it is not waiting behind other work.
_PATIENCE, _IDLE = 3.0, 0.1


@cache
def _trial() -> tuple[int, Thread]:
    """The process that first needed polars' threads, and a thread that is still alive if its small query hangs.

    The parent may have used polars without surefit, and only such a trial can show that.
    """
    query = pl.LazyFrame({"key": [1, 0], "text": ["a", "b"]}).sort("key", "text").select(pl.col("text").str.len_chars())
    thread, busy = Thread(target=query.collect, daemon=True), True
    thread.start()
    while thread.is_alive() and busy:
        before = process_time()
        thread.join(_PATIENCE)
        busy = process_time() - before > _IDLE * _PATIENCE
    return os.getpid(), thread


def refuse_after_fork(subject: str = "Tables") -> None:
    process, thread = _trial()
    if process != os.getpid() or thread.is_alive():
        raise DataError(
            f"{subject} cannot be read in a process that was forked after polars was used. Start workers with "
            "multiprocessing.get_context('spawn'), or use the estimators on arrays, or on pandas frames whose "
            "numbers and dates are not held as text."
        )
