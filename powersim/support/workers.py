"""Work spread over local threads or a Dask cluster. Threads gain only where the work releases the GIL."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from threadpoolctl import threadpool_limits

from powersim.support.cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORKER = "powersim-worker"


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix=_WORKER)


def thread_pool(size: int | None = None) -> ThreadPoolExecutor:
    """This process's pool, since threads do not survive a fork. It has a thread for each core by default."""
    return _pool(os.getpid(), size or core_count())


def in_parts(work: Callable[[int, int], None], count: int, most_threads: int) -> None:
    """Call `work(first, stop)` on even parts of `range(count)`, for work of a millisecond or so.

    The calling thread takes the first part, and then any that no other thread has begun.
    """
    parts = min(most_threads, count, core_count()) if most_threads > 1 else 1
    if parts <= 1:
        return work(0, count)
    edges = [count * k // parts for k in range(parts + 1)]
    others = {k: thread_pool().submit(work, edges[k], edges[k + 1]) for k in range(1, parts)}
    work(edges[0], edges[1])
    for k, other in others.items():
        if other.cancel():
            work(edges[k], edges[k + 1])
        else:
            other.result()


def _in_order(
    submit: Callable[[Item], Future[Result]],
    finish: Callable[[Future[Result], Item], Result],
    items: Iterable[Item],
    workers: int,
) -> Iterator[Result]:
    pending: deque[tuple[Future[Result], Item]] = deque()
    try:
        for item in items:
            pending.append((submit(item), item))
            if len(pending) >= 2 * workers:
                yield finish(*pending.popleft())
        while pending:
            yield finish(*pending.popleft())
    finally:
        wait([future for future, _ in pending if not future.cancel()])


def ordered_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Result]:
    """Yield `function(item)` in order, holding two results per worker at most.

    Calls may nest. For a cluster, `function` must be picklable.
    """
    if scheduler is not None:
        with closing(Cluster(scheduler, function)) as cluster:
            workers = jobs or max(2, cluster.thread_count())
            yield from _in_order(cluster.submit, cluster.result, items, workers)
        return
    is_nested = threading.current_thread().name.startswith(_WORKER)

    def submit(item: Item) -> Future[Result]:
        return thread_pool(jobs).submit(copy_context().run, function, item)

    def finish(future: Future[Result], item: Item) -> Result:
        # A worker that waited for a queued item could be the very one that it is queued for.
        return function(item) if is_nested and future.cancel() else future.result()

    with threadpool_limits(1):
        yield from _in_order(submit, finish, items, jobs or core_count())
