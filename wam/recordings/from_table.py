"""A table as a recording."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from powersim import InputError
from powersim.formats.tables.names import listing
from powersim.formats.tables.pivot import widen
from powersim.formats.tables.reader import read_table
from powersim.formats.tables.table import MAX_VALUES, Table
from powersim.formats.tables.times import TimeColumn, find_time
from powersim.support.arrays import Bools, Floats, Ints, spans
from powersim.support.errors import require_at_most
from powersim.support.files import PathLike
from wam.recordings.alignment import Aligner, no_time_column
from wam.recordings.clock import LONGEST_GAP, SampleClock
from wam.recordings.masking import far_from_zero
from wam.recordings.options import ReadOptions
from wam.recordings.recording import RATE_TOLERANCE, Recording, Rows
from wam.recordings.sampling import (
    UnevenSampling,
    measure_rate,
    require_even,
    stray_stamps,
    time_order,
    typical_rate,
)
from wam.recordings.screening import Flags

MOST_SAMPLES_PER_ROW = 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reading:
    """A recording and how it was understood. `flags` has a row for each of the `samples`."""

    recording: Recording
    table: Table
    time: TimeColumn | None
    samples: Ints
    flags: Flags


def _rate_of(t: Floats, options: ReadOptions, source: str) -> float:
    measured = measure_rate(t)
    if options.rate and measured and abs(measured / options.rate - 1) > max(RATE_TOLERANCE, 1 / len(t)):
        raise InputError(
            f"{source} has stamps at {measured:.5g} samples/s, but `rate` is {options.rate:g}; give "
            '`time_unit` if they are not seconds, or `time="none"` to ignore them'
        )
    if rate := options.rate or measured:
        return rate
    raise InputError(f"{source} has only one time, which shows no sample rate; give `rate`")


def _channel_columns(table: Table, skip: tuple[int, ...]) -> list[int]:
    """The columns of numbers, and the empty ones that have a name."""
    columns = [
        k
        for k, header in enumerate(table.headers)
        if k not in skip and (table.has_numbers(k) or (header and not table.texts[k].has_words))
    ]
    if not columns:
        raise InputError(f"{table.source} has no column of numbers beside its time")
    return columns


def _put_in_order(values: Floats, order: Ints) -> None:
    moved = np.flatnonzero(order != np.arange(len(order)))
    for columns in spans(values.shape[1], len(moved)):
        values[moved, columns] = values[order[moved], columns]


def _periods(steps: Ints, row_samples: Ints) -> Floats:
    """The periods from the first sample to each. A shortened gap's samples are spread over its length."""
    after_gaps = np.flatnonzero(steps > LONGEST_GAP + 1)
    knots = np.unique([0, *after_gaps - 1, *after_gaps, len(steps) - 1])
    periods = steps.cumsum()[knots] - 1
    return np.asarray(np.interp(np.arange(row_samples[-1] + 1.0), row_samples[knots], periods))


def _strays(t: Floats, table: Table) -> Bools:
    stray = stray_stamps(t)
    if stray.any():
        lines = listing(list(map(str, table.lines[stray]))).replace("'", "")
        log.warning(
            "%s, line %s: the time is far from that of the rows beside it; left out", table.source, lines
        )
    return stray


def understand(path: PathLike, options: ReadOptions, causal: bool = False) -> Reading:
    """Read a table, place its rows on an even grid, and mask what is not signal."""
    table = read_table(path, options)
    time = find_time(table.layout, options)
    if time is None:
        if options.rate is None:
            raise no_time_column(table.source)
        return on_a_grid(table, None, np.arange(len(table)) / options.rate, options, causal)
    t, skip = time.read(table), time.columns
    for column in skip:
        del table.texts[column].blocks[:]  # stamps as text take three times their times' memory
    if widened := widen(table, t, skip):
        (table, t), skip = widened, ()
    head = np.sort(t[:1000])
    if options.rate is None and (rate := typical_rate(head)):
        time.require_unit(head[0], 1 / rate)
    return on_a_grid(table, time, t, options, causal, skip)


def on_a_grid(
    table: Table,
    time: TimeColumn | None,
    t: Floats,
    options: ReadOptions,
    causal: bool,
    skip: tuple[int, ...] = (),
) -> Reading:
    """The table, whose rows are at the times `t`, without the columns `skip`. Both are used up."""
    source = table.source
    if np.isnan(t).all():
        raise InputError(f"{source}: no row has a time")
    t[_strays(t, table)] = np.nan
    order = time_order(t, table.lines, source)
    t[:] = t[order]
    rate = _rate_of(t, options, source)
    first = int(np.isfinite(t).argmax())
    start = t[first] - first / rate

    # What would be refused is, before the samples take their memory.
    steps = SampleClock(rate).follow(t).steps
    require_even(t, steps[1:], rate, source)
    count = int(np.minimum(steps, LONGEST_GAP + 1).sum())
    if count > MOST_SAMPLES_PER_ROW * len(t) + 10 * LONGEST_GAP:
        raise UnevenSampling(
            f"{source} is almost all gaps at {rate:.5g} samples/s; export it at a fixed step"
        )
    require_at_most(f"values (samples times channels) in {source}", count * len(table.names), MAX_VALUES)

    columns = _channel_columns(table, skip)
    faults = {k: fault for k, column in enumerate(columns) if (fault := table.texts[column].fault)}
    room = table.surrender(columns, count)
    values = room[: len(t)]
    _put_in_order(values, order)
    channels, headers = tuple(table.names[k] for k in columns), [table.headers[k] for k in columns]
    options = options.for_table(table.layout)
    if not causal:
        options = replace(options, never_zero=(*options.never_zero, *far_from_zero(values, channels)))
    aligner = Aligner(channels, rate, options, hindsight=not causal, farthest=np.inf)
    block = aligner.push(t, values, room)
    values, flags, row_samples = block.values, block.flags, block.row_samples
    del block  # on a long recording, each array of times counts

    samples, grid_t = row_samples[steps > 0], start + _periods(steps, row_samples) / rate
    rows = Rows(np.empty_like(t), np.empty_like(order), time.origin if time else None)
    t[np.isnan(t)] = grid_t[row_samples[np.isnan(t)]]
    rows.t[order], rows.sample[order] = t, row_samples
    recording = Recording(
        source,
        rate,
        grid_t,
        channels,
        values,
        switch_times=grid_t[np.unique(row_samples[steps == 0])],
        rows=rows,
        headers=headers,
        faults=faults,
        wraps=aligner.screen.wraps,
        wraps_known={name: grid_t[samples[row]] for name, row in aligner.screen.wrapped_at.items()},
    )
    return Reading(recording, table, time, samples, flags)
