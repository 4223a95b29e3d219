"""Timing shared by the benchmarks."""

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


# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def timed_command(*words, env=None, cpu=False):
    """Seconds and peak megabytes of one run of `python -m WORDS`, start-up included. Needs Linux."""
    command = [sys.executable, "-c", _LAUNCHER, sys.executable, "-m", *map(str, words)]
    result = subprocess.run(command, capture_output=True, text=True, env=env)
    if result.returncode:
        raise RuntimeError(f"{words} failed: {result.stderr}")
    seconds, cpu_seconds, megabytes = map(float, result.stdout.split())
    return cpu_seconds if cpu else seconds, megabytes
