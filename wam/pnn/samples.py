"""A table as samples for a process network: one for each row, or a window over a time series."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from powersim import InputError
from powersim.formats.tables.cells import CellKind, kind_of, parse_number
from powersim.formats.tables.names import listing, locate, match
from powersim.formats.tables.table import Table
from powersim.formats.tables.times import find_time
from powersim.support.arrays import Bools, Floats
from powersim.support.errors import require_at_most
from wam.learning.series import held
from wam.pnn.settings import MAX_VALUES
from wam.recordings.options import ReadOptions
from wam.recordings.quantities import HUGE, PLACEHOLDERS
from wam.recordings.recording import Recording, Rows

FEWEST_COUNTED_ROWS = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TableSamples:
    """`x[sample, channel, time]`. `whole` marks the samples with no value missing.

    A time series has its `series`, whose samples the windows end at, and `next`, its target's next values.
    """

    x: Floats
    whole: Bools
    times: Floats | None = None
    series: Recording | None = None
    next: Floats | None = None


def _counts_rows(values: Floats) -> bool:
    """Whole numbers in order, mostly one apart, as an index is after some rows were deleted."""
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    ordered = len(values) >= FEWEST_COUNTED_ROWS and (steps >= 1).all() and np.median(steps) == 1
    shuffled = len(values) >= FEWEST_COUNTED_ROWS and (np.diff(np.sort(values)) == 1).all()
    return bool((ordered or shuffled) and (values == np.round(values)).all())


def _without_placeholders(values: Floats) -> Floats:
    """A value such as -9999 is missing where the rest of its column is nowhere near it."""
    size = np.abs(values)
    suspect = np.isin(size, PLACEHOLDERS) | (size > HUGE)
    largest = np.fmax.reduce(np.where(suspect, 0, size), axis=0)
    return np.where(suspect & (size > 2 * largest), np.nan, values)


def choose_inputs(table: Table, target: int, globs: Sequence[str], series: bool) -> tuple[str, ...]:
    """The columns of numbers that match, in the table's order. "1-48" is a range of columns.

    A time series always has its target's past as the first input, and a table of samples never has it.
    A column that counts the rows is left out, unless a glob or a range chooses it.
    """
    chosen: set[int] = set()
    for glob in globs or ["*"]:
        found = match(table.names, glob, table.headers)
        if not found and (span := re.fullmatch(r"(\d+)[-:](\d+)", glob)):
            found = list(range(len(table.names))[max(int(span[1]) - 1, 0) : int(span[2])])
        if not found:
            raise InputError(f"no column of {table.source} matches '{glob}'; it has {listing(table.names)}")
        chosen.update(found)
    time = found_time.columns if series and (found_time := find_time(table.layout, table.options)) else ()
    if target in time:
        raise InputError(f"'{table.names[target]}' is the time of {table.source}; choose another `target`")
    columns = [k for k in sorted(chosen - {target, *time}) if table.has_numbers(k)]
    counters = [] if globs else [k for k in columns if _counts_rows(table.values[:, k])]
    if counters and (series or counters != columns):
        names = listing([table.names[k] for k in counters])
        log.warning(
            "%s: %s only counts the rows, and is left out; `inputs` can choose it", table.source, names
        )
        columns = [k for k in columns if k not in counters]
    if not (columns or series):
        raise InputError(f"{table.source} has no column of numbers beside the target")
    return tuple(table.names[k] for k in ([target, *columns] if series else columns))


def times_in_names(names: Sequence[str]) -> Floats | None:
    """Columns headed by rising numbers, such as 0, 0.1 and 0.5, were sampled at those times."""
    times = np.array([parse_number(name.replace(",", "."), ".") for name in names], dtype=np.float64)
    return times if np.isfinite(times).all() and (np.diff(times) > 0).all() else None


def labels(table: Table, column: int) -> tuple[NDArray[Any], Bools]:
    """A target column as numbers if it holds any, or else as text, and which rows have a value."""
    values, fault = _without_placeholders(table.values[:, column]), table.texts[column].fault
    if not fault and np.isfinite(values).mean() > 0.5:
        return values, np.isfinite(values)
    cells = [" ".join(cell.split()) for cell in table.cells(column)]
    kinds = {cell: kind_of(cell) for cell in set(cells)}
    if fault and 2 * sum(kind is CellKind.NUMBER for kind in kinds.values()) > len(kinds):
        raise InputError(fault)
    if set(kinds.values()) <= {CellKind.NUMBER, CellKind.EMPTY, CellKind.MISSING}:
        return values, np.isfinite(values)
    return np.array(cells), np.array([bool(cell) for cell in cells])


def rows_as_samples(table: Table, inputs: Sequence[str]) -> TableSamples:
    x = _without_placeholders(table.numbers(locate(table.names, inputs, table.source, table.headers)))
    return TableSamples(x[:, None], np.asarray(np.isfinite(x).all(axis=1)), times_in_names(inputs))


def _uneven_series(table: Table, t: Floats, origin: datetime | None, inputs: Sequence[str]) -> Recording:
    """The rows as they are, at their mean rate."""
    if (stalled := np.flatnonzero(~(np.diff(t) > 0))).size:
        raise InputError(f"{table.source}, line {table.lines[stalled[0] + 1]}: the time does not rise")
    values = table.numbers(locate(table.names, inputs, table.source, table.headers))
    rows = Rows(t, np.arange(len(t)), origin)
    return Recording(table.source, (len(t) - 1) / np.ptp(t), t, tuple(inputs), values, rows=rows)


def windows_as_samples(
    table: Table, inputs: Sequence[str], window: int, options: ReadOptions, causal: bool
) -> TableSamples:
    """A window ending at each sample. A missing value is held over from before, if there was one."""
    from wam.recordings.from_table import on_a_grid  # the compiler is slow to import
    from wam.recordings.sampling import UnevenSampling

    time, own_times = find_time(table.layout, table.options), None
    t = time.read(table) if time else np.arange(len(table)) / (options.rate or 1.0)
    try:
        series = on_a_grid(
            table, time, t.copy(), options, causal, time.columns if time else ()
        ).recording.select(inputs)
    except UnevenSampling:
        series = _uneven_series(table, t, time.origin if time else None, inputs)
        earlier = series.t[0] + np.arange(1 - window, 0) / series.rate
        own_times = sliding_window_view(np.concatenate([earlier, series.t]), window)
    require_at_most("input values", series.values.size * window, MAX_VALUES)
    values = held(series.values, np.full(len(inputs), np.nan))
    x = sliding_window_view(np.pad(values, ((window - 1, 0), (0, 0)), mode="edge"), window, axis=0)
    present = np.pad(np.isfinite(series.values).all(axis=1), (window - 1, 0))
    whole = np.asarray(sliding_window_view(present, window).all(axis=1))
    return TableSamples(x, whole, own_times, series, np.append(series.values[1:, 0], np.nan))
