"""Made-up inputs of any size."""

import itertools
import re
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

EXAMPLE = Path(__file__).parents[1] / "docs" / "example"
_BUS_FIELDS = {0: 1, 1: 1, 2: 1, 3: 1, 4: 2, 5: 2}  # by section: how many leading fields are bus numbers


def write_grid(copies, stem):
    """Copies of the tutorial's six-bus grid, each tied to two earlier ones, as STEM.raw and STEM.dyr."""

    def shifted(line, copy, fields):
        parts = re.split("([, ])", line, maxsplit=fields)
        parts[:-1:2] = [str(int(number) + 10 * copy) for number in parts[:-1:2]]
        return "".join(parts)

    lines = (EXAMPLE / "valley.raw").read_text().splitlines(keepends=True)
    text = "".join(lines[:3])
    for section, body in enumerate(re.split("0 / END.*\n", "".join(lines[3:]))[:-1]):
        for copy in range(copies):
            for k, line in enumerate(body.splitlines(keepends=True)):
                text += line if section == 5 and k % 4 else shifted(line, copy, _BUS_FIELDS[section])
            if section == 4 and copy:
                text += f"{10 * copy + 3},{10 * (copy // 2) + 5},'A',0.01,0.1\n"
                text += f"{10 * copy + 4},{10 * (copy - 1) + 3},'B',0.01,0.1\n"
        text += "0\n"
    Path(f"{stem}.raw").write_text(text + "Q\n")
    records = (EXAMPLE / "valley.dyr").read_text().splitlines(keepends=True)
    Path(f"{stem}.dyr").write_text(
        "".join(shifted(line, copy, 1) for copy in range(copies) for line in records)
    )


def write_samples(rows, path):
    """Twenty noisy points of a curve in each row, and a target that depends on them."""
    rng = np.random.default_rng(0)
    curves = rng.normal(size=(rows, 20)).cumsum(axis=1)
    target = np.tanh(curves @ np.hanning(20) / 20) + rng.normal(0, 0.05, rows)
    header = ",".join([*(f"x{k}" for k in range(20)), "y"])
    np.savetxt(path, np.column_stack([curves, target]), "%.5f", ",", header=header, comments="")


def write_frequencies(minutes, path, channels=20, rate=60):
    """Noisy frequencies that ring at 0.95 Hz, with a dropout. They repeat after ten minutes."""
    rng, count = np.random.default_rng(0), min(minutes, 10) * 60 * rate
    swings = lfilter([1], [1, -1.96, 0.97], rng.normal(0, 1e-4, (count, channels)), axis=0)
    values = 60 + swings + rng.normal(0, 1e-4, swings.shape)
    values[1000:1010, 0] = 0
    rows = itertools.cycle([(",%.5f" * channels) % tuple(row) + "\n" for row in values.tolist()])
    with Path(path).open("w") as file:
        file.write("time" + "".join(f",Frequency {k}" for k in range(channels)) + "\n")
        file.writelines(f"{k / rate:.4f}{next(rows)}" for k in range(minutes * 60 * rate))
