"""The commands' time and memory at the limits of docs/limits.md: python -m benchmarks.limits [JOB...]

It needs 10 GB of memory and 5 GB of disk.
"""

import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

from benchmarks.inputs import write_frequencies, write_grid
from benchmarks.timing import timed_command


def write_table(rows, columns, header="Frequency {}"):
    """Short cells, so that the most values fit into the most bytes. They repeat after two million."""
    values = np.random.default_rng(0).normal(60, 0.01, (min(rows, 2_000_000 // columns), columns))
    lines = [(",%.3f" * columns) % tuple(row) + "\n" for row in values.tolist()]
    with Path("in.csv").open("w") as file:
        file.write(",".join(["t", *map(header.format, range(columns))]) + "\n")
        file.writelines(f"{k / 50}{lines[k % len(lines)]}" for k in range(rows))


def write_comtrade(rows, columns):
    channels = "".join(f"{k + 1},Frequency {k},,,Hz,1e-3,60,0,-32767,32767,1,1,P\n" for k in range(columns))
    times = "01/01/2024,00:00:00.000000\n" * 2
    Path("in.cfg").write_text(
        f"a,b,1999\n{columns},{columns}A,0D\n{channels}60\n1\n50,{rows}\n{times}BINARY\n1\n"
    )
    samples = np.zeros(rows, [("number", "<u4"), ("time", "<u4"), ("values", "<i2", columns)])
    samples["number"] = 1 + np.arange(rows)
    samples["values"] = np.random.default_rng(0).integers(-30, 30, (rows, columns), np.int16)
    samples.tofile("in.dat")


TRAIN = "wam train in.csv -o model.h5"
# What writes each job's input, and its commands.
JOBS = {
    "values": (lambda: write_table(5_000_000, 99), "wam inspect in.csv", "wam oscillations in.csv"),
    "rows": (lambda: write_table(50_000_000, 1), "wam inspect in.csv", TRAIN),
    "columns": (lambda: write_table(2000, 49_999), "wam inspect in.csv"),
    "comtrade": (lambda: write_comtrade(2_000_000, 98), "wam inspect in.cfg"),
    "oscillations": (lambda: write_table(5000, 20_000), "wam oscillations in.csv"),
    "channels": (
        lambda: write_frequencies(5, "in.csv", 2000),
        TRAIN,
        "wam evaluate model.h5 in.csv",
        "wam predict model.h5 in.csv -o out.csv",
    ),
    "horizon": (
        lambda: write_frequencies(60, "in.csv", 20),
        f"{TRAIN} --horizon 10000",
        "wam evaluate model.h5 in.csv",
    ),
    "weights": (lambda: write_frequencies(10, "in.csv", 4), f"{TRAIN} --hidden 670 --steps 100"),
    "buses": (
        lambda: write_grid(33_333, "in"),
        "powersim flow in.raw --json",
        "powersim simulate in.raw --dyr in.dyr --duration 0.1 -o out.h5",
    ),
    "particles": (
        int,
        "wam compare --trials 2 --optimizer pso --recipe paper --particles 49000 --iterations 1 --budget 0",
    ),
    "run": (
        int,
        "powersim simulate kundur --duration 9259 --rate 1000 --signals dw,pe,qe,vm,delta -o out.h5",
    ),
    "pnn": (
        lambda: write_table(40_000, 5000, "x{}"),
        "wam pnn train in.csv --target x0 --inputs x* -o model.h5",
    ),
}


def main():
    print("| Limit | Command | Seconds | GB |\n|---|---|---|---|")
    for name in sys.argv[1:] or JOBS:
        write, *commands = JOBS[name]
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write()
            for command in commands:
                seconds, megabytes = timed_command(*command.split())
                print(f"| {name} | {command} | {seconds:.0f} | {megabytes / 1000:.1f} |", flush=True)


if __name__ == "__main__":
    main()
