"""Timing shared by the benchmarks."""

import time


def best_time(function, repeats=5):
    """The fastest of several warm calls, in seconds."""
    function()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)
