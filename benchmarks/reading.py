"""Reading an hour of 100 channels at 60 samples/s, beside a bare pandas.read_csv.

python -m benchmarks.reading [--minutes 60] [--channels 100]
"""

import argparse
import io
import itertools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import best_time
from powersim.support.terminal import print_table
from wam.recordings import answer_rows, load_recordings

RATE = 60
FEED_ROWS = 5000


def write_tables(folder, minutes, channels):
    """One minute of noisy frequencies with a dropout, repeated under three spellings of time."""
    values = 60 + np.random.default_rng(0).normal(0, 0.002, (60 * RATE, channels)).cumsum(axis=0) / 10
    values[1000:1010, 0] = 0
    rows = [(",%.5f" * channels) % tuple(row) + "\n" for row in values.tolist()]
    t = np.arange(minutes * 60 * RATE) / RATE
    dates = pd.Timestamp("2024-01-31 10:00") + pd.to_timedelta(t.round(3), "s")
    header = "time" + "".join(f",Frequency {k}" for k in range(channels)) + "\n"
    for name, stamps, marks, options in [
        ("seconds", [f"{x:.3f}" for x in t], {}, {}),
        ("ISO date-times", dates.strftime("%Y-%m-%d %H:%M:%S.%f"), {}, {}),
        (
            "day-first dates, decimal commas",
            dates.strftime("%d/%m/%Y %H:%M:%S.%f"),
            {",": ";", ".": ","},
            {"sep": ";", "decimal": ","},
        ),
    ]:
        path = folder / "table.csv"
        path.write_text(
            (header + "".join(map(str.__add__, stamps, itertools.cycle(rows)))).translate(
                str.maketrans(marks)
            )
        )
        yield name, path, options


def measure(path, options, channels):
    bare = best_time(lambda: pd.read_csv(path, **options), 2)
    ours = best_time(lambda: load_recordings(path), 2)
    with path.open() as file:
        head = list(itertools.islice(file, FEED_ROWS + 1))
    names = [f"Frequency {k}" for k in range(channels)]
    feed = best_time(
        lambda: answer_rows(io.StringIO("".join(head)), io.StringIO(), names, RATE, 1, names, lambda x: x), 2
    )
    return bare, ours, ours / bare, 1e6 * feed / (len(head) - 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--channels", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tables = write_tables(Path(folder), arguments.minutes, arguments.channels)
        rows = [(name, *measure(path, options, arguments.channels)) for name, path, options in tables]
    header = ["Time as", "read_csv (s)", "load_recordings (s)", "Ratio", "A feed's row, in and out (us)"]
    print_table(f"{arguments.minutes} minutes of {arguments.channels} channels", header, rows)


if __name__ == "__main__":
    main()
