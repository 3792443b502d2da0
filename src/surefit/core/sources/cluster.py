"""A source whose blocks live on the workers of a Dask cluster. Only a cluster's users import this module.

Every block is the result of a task and is never sent out from here, so Dask can make it again if its
worker is lost.
"""

import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import reduce
from itertools import groupby
from typing import Any, ClassVar

import cloudpickle
from distributed import Client, Future, KilledWorker, default_client, wait

from surefit.core.sources.source import S, Source, T, add
from surefit.core.sources.threads import computing
from surefit.errors import ClusterError, SurefitError

FAN_IN = 16  # summaries that one task merges
_SHARED_BYTES = 100_000  # past these, what all tasks need goes to each worker once
PATIENCE_SECONDS = 20  # for a cluster that has no worker


class ClusterSource(Source[T]):
    """On the current client. The blocks that one future holds are worked on by one task."""

    streamed: ClassVar[bool] = True

    @staticmethod
    def of_tasks(delayed: Sequence[Any]) -> Source[Any]:
        return ClusterSource([(future, None) for future in default_client().compute(delayed)], lambda held, _: held)

    def __reduce__(self) -> Any:
        raise TypeError("A function for the workers refers to a source.")

    def __iter__(self) -> Iterator[T]:
        for index in range(len(self)):
            yield self.pick([index]).reduce(lambda block: block)

    def reduce(self, summarise: Callable[[T], S], merge: Callable[[S, S], S] = add) -> S:
        # A merge may overwrite its argument, and Dask may need a task's result twice, so results are pickles.
        summaries = self._submit("summarise", lambda blocks: pickle.dumps(reduce(merge, map(summarise, blocks)), 5))
        merging = cloudpickle.dumps(merge)
        while len(summaries) > FAN_IN:
            groups = [summaries[first : first + FAN_IN] for first in range(0, len(summaries), FAN_IN)]
            summaries = _map("merge", _merge, merging, groups)
        found = _merge(merging, results_of(summaries))
        if isinstance(found, SurefitError):
            raise found
        return pickle.loads(found)

    def keep(self) -> Source[T]:
        """This does not wait for the workers, so a fault is raised by the next reduction."""
        held = zip(self._submit("keep", _Held), self._groups(), strict=True)
        places = [(future, index) for future, (_, rests) in held for index in range(len(rests))]
        return ClusterSource(places, lambda blocks, index: blocks[index])

    def _groups(self) -> list[tuple[Future | None, list[Any]]]:
        runs = groupby(self.places, lambda place: id(place if place[0] is None else place[0]))
        return [(run[0][0], [rest for _, rest in run]) for run in (list(run) for _, run in runs)]

    def _submit(self, name: str, work: Callable[[Iterator[T]], Any]) -> list[Future]:
        homes, rests = zip(*self._groups(), strict=True)
        # As bytes, which Dask does not search for tasks of its own.
        job, packed = cloudpickle.dumps((self.fetch, work)), list(map(cloudpickle.dumps, rests))
        return _map(name, _run, job, homes, packed)


class _Held:
    """Blocks with their size, by which Dask decides when to move them to a worker's disk."""

    def __init__(self, blocks: Iterator[Any]) -> None:
        self.blocks = list(blocks)
        buffers: list[pickle.PickleBuffer] = []
        self.size = len(pickle.dumps(self.blocks, 5, buffer_callback=buffers.append))
        self.size += sum(buffer.raw().nbytes for buffer in buffers)

    def __getitem__(self, index: int) -> Any:
        return self.blocks[index]

    def __sizeof__(self) -> int:
        return self.size


def _map(name: str, task: Callable[..., Any], shared: bytes, *each: Sequence[Any]) -> list[Future]:
    """Not by a keyword of `Client.map`, which stores a large one under the keyword's name, the same in every call."""
    client = default_client()
    once = client.submit(bytes, shared, pure=False) if len(shared) > _SHARED_BYTES else shared
    return client.map(task, [once] * len(each[0]), *each, key=f"surefit-{name}", pure=False)


def _run(job: bytes, home: Any, rests: bytes) -> Any:
    """A fault in the data is returned, not raised, so that the first one in order reaches the user."""
    if isinstance(home, SurefitError):
        return home
    fetch, work = pickle.loads(job)
    try:
        with computing(1, silently=True):
            return work(fetch(home, rest) for rest in pickle.loads(rests))
    except SurefitError as error:
        return error.with_traceback(None)


def _merge(merge: bytes, summaries: list[Any]) -> Any:
    for summary in summaries:
        if isinstance(summary, SurefitError):
            return summary
    with computing(1, silently=True):
        return pickle.dumps(reduce(pickle.loads(merge), map(pickle.loads, summaries)), 5)


def has_client() -> bool:
    try:
        return bool(default_client())
    except ValueError:
        return False


def results_of(futures: Sequence[Future]) -> list[Any]:
    client: Client = futures[0].client
    try:
        seen = time.monotonic()
        while not _finish_soon(futures):
            if client.nthreads():
                seen = time.monotonic()
            elif time.monotonic() - seen > PATIENCE_SECONDS:
                raise ClusterError(f"The cluster has had no worker for {PATIENCE_SECONDS} seconds. Start some.")
        return client.gather(futures)
    except KilledWorker:
        raise ClusterError(
            "Several workers died on the same partition, most likely for lack of memory. "
            "Give them more, or use smaller partitions."
        ) from None
    except (CancelledError, OSError):
        if any(future.status == "error" for future in futures):
            raise
        raise ClusterError("The connection to the scheduler was lost. Check that it runs, and try again.") from None
    except ModuleNotFoundError as error:
        raise ClusterError(f"A worker has no module {error.name}. Install surefit[dask] on every worker.") from None


def _finish_soon(futures: Sequence[Future]) -> bool:
    try:
        return bool(wait(futures, timeout=2))
    except TimeoutError:
        return False
