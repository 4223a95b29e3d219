"""Read voltage references from a table."""

import numpy as np

from powersim.support.errors import InputError
from powersim.support.files import PathLike
from powersim.support.tables.names import match
from powersim.support.tables.reader import read_table
from powersim.support.tables.times import read_times
from powersim.traces import Traces


def read_vref(path: PathLike) -> Traces:
    """The time and `dvref_*` columns of a CSV file, for `simulate`."""
    table = read_table(path)
    columns, times = match(table.names, "dvref_*", table.headers), read_times(table)
    if not columns or times is None:
        raise InputError(f"{path} needs a time column named t, and columns named dvref_BUS_ID")
    values = table.numbers(columns)
    faults = {
        "a time or a dvref value is missing": np.isnan(values).any(axis=1) | np.isnan(times.seconds),
        "the time goes back": np.diff(times.seconds, prepend=-np.inf) < 0,
    }
    for message, rows in faults.items():
        if rows.any():
            raise InputError(f"{path}, line {table.lines[rows.argmax()]}: {message}")
    return Traces(times.seconds, tuple("_".join(table.names[k].split()) for k in columns), values)
