"""Split a short piece of work, which releases the GIL, over the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from powersim.support.workers import core_count


@cache
def thread_pool(process: int) -> ThreadPoolExecutor:
    """One pool per process, since threads do not survive a fork."""
    return ThreadPoolExecutor(core_count(), thread_name_prefix="part")


def in_parts(work: Callable[[int, int], None], count: int, most_threads: int) -> None:
    """Call `work(first, stop)` on even parts of `range(count)`, one of them on the calling thread."""
    parts = min(most_threads, count, core_count()) if most_threads > 1 else 1
    if parts <= 1:
        return work(0, count)
    edges = [count * k // parts for k in range(parts + 1)]
    others = [thread_pool(os.getpid()).submit(work, edges[k], edges[k + 1]) for k in range(1, parts)]
    work(edges[0], edges[1])
    for other in others:
        other.result()
