"""Predictions as a table, with one row for each row that came in."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

import numpy as np

from powersim.support.arrays import Floats
from powersim.support.files import PathLike, atomic_output
from powersim.support.tables.names import as_text
from wam.recordings.recording import Recording, Rows

BLOCK_ROWS = 4096


class PredictionFormat:
    """`t` is the time predicted for. Where the rows had dates, so is `timestamp`, in the last column."""

    def __init__(self, names: Sequence[str], origin: datetime | None) -> None:
        self._origin = origin
        text = io.StringIO()
        header = ["t", *map(as_text, names), *(["timestamp"] if origin else [])]
        csv.writer(text, lineterminator="\n").writerow(header)
        self.header = text.getvalue()
        # Thirteen digits keep 1e-11 Hz at 60 Hz, and print three times faster than repr's seventeen.
        self._numbers = ",%.13g" * len(names)

    def row(self, t: float, values: Iterable[float]) -> str:
        line = repr(round(t, 9)) + self._numbers % tuple(values)
        if self._origin is None:
            return line + "\n"
        return f"{line},{(self._origin + timedelta(seconds=t)).isoformat(timespec='microseconds')}\n"


def write_predictions(
    path: PathLike, recording: Recording, horizon: int, names: Sequence[str], values: Floats
) -> None:
    """Write `values[sample, column]`, which were made at each sample for `horizon` samples later."""
    rows = recording.rows or Rows(recording.t, np.arange(len(recording)))
    table, t = PredictionFormat(names, rows.origin), rows.t + horizon / recording.rate
    with atomic_output(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.write(table.header)
        for start in range(0, len(t), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            file.writelines(map(table.row, t[block].tolist(), values[rows.sample[block]].tolist()))
