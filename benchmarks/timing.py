"""Timing shared by the benchmarks."""

import os
import subprocess
import sys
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


def relative_rms(values, reference):
    return float((((values - reference) ** 2).mean() / (reference**2).mean()) ** 0.5)


def timed_command(*words, env=None):
    """Seconds and peak megabytes of one run of `python -m WORDS`, start-up included. Needs a Unix."""
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=env
    )
    errors = child.stderr.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{words} failed: {errors.decode()}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024
