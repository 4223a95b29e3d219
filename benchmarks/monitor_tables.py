"""What the monitor's benchmarks print with."""

import time


def timed(function, *arguments, clock=time.perf_counter, **options):
    start = clock()
    return function(*arguments, **options), clock() - start


def row(*cells):
    print("|", " | ".join(f"{c:.3g}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)


def header(*names):
    print()
    row(*names)
    print("|---" * len(names) + "|")
