"""The one path from stamped rows, out of a file or a live source, to even, masked and unwrapped samples."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from powersim import InputError
from powersim.support.arrays import Floats, Ints, spans
from wam.recordings.clock import IN_STEP, LONGEST_GAP, SampleClock, Ticks
from wam.recordings.masking import Screen
from wam.recordings.options import ReadOptions
from wam.recordings.quantities import Quantity, quantity_of
from wam.recordings.recording import Recording
from wam.recordings.screening import Flags

# A live stamp that is further ahead, in seconds, is believed only once the next row follows it.
FARTHEST_JUMP = 600.0


def no_time_column(source: str) -> InputError:
    return InputError(
        f"{source} has no time column that is known by its name or its dates; "
        "name it with `time`, or give the samples per second with `rate`"
    )


class AlignedRows(NamedTuple):
    """The new samples that some rows make, as `values[sample, channel]`, with NaN in gaps and where masked.

    `flags` has a row for each sample that is no gap.
    """

    values: Floats
    flags: Flags
    ticks: Ticks

    @property
    def row_samples(self) -> Ints:
        """Each row's sample. A row that repeats a time or comes late has the one before, which may be -1."""
        return np.asarray(np.minimum(self.ticks.steps, LONGEST_GAP + 1).cumsum() - 1)


class Aligner:
    """Takes rows in blocks of any size, and gives the same samples for any of them."""

    def __init__(
        self,
        channels: Sequence[str],
        rate: float,
        options: ReadOptions | None = None,
        hindsight: bool = False,
        farthest: float = FARTHEST_JUMP,
    ) -> None:
        self.screen = Screen(channels, rate, options or ReadOptions(), hindsight)
        self._clock, self._width = SampleClock(rate, farthest), len(channels)

    def push(self, t: Floats | list[float], rows: Floats, room: Floats | None = None) -> AlignedRows:
        """Take `rows[row, channel]`, which may be overwritten, at the times `t` in seconds or NaN.

        If they are the start of `room`, which has space for their gaps too, the samples take no more memory.
        """
        if rows.shape != (len(t), self._width):
            raise InputError(f"expected {len(t)} rows of {self._width} channels, not shape {rows.shape}")
        rows, ticks = np.ascontiguousarray(rows, np.float64), self._clock.follow(t)
        if ticks.regular:
            return AlignedRows(rows, self.screen.apply(rows), ticks)
        rows[ticks.verdicts < IN_STEP] = np.nan
        new = np.flatnonzero(ticks.steps > 0)
        blocks = spans(len(new), self._width)
        for span in blocks if len(new) < len(rows) else ():
            rows[span] = rows[new[span]]
        rows = rows[: len(new)]
        aligned = AlignedRows(rows, self.screen.apply(rows), ticks)
        if ticks.steps.max() <= 1:
            return aligned
        samples = aligned.row_samples[new]
        values = np.empty((samples[-1] + 1, self._width)) if room is None else room[: samples[-1] + 1]
        for span in reversed(blocks):
            values[samples[span]] = rows[span].copy()
        values[np.bincount(samples) == 0] = np.nan
        return aligned._replace(values=values)


def unwrapped(scenario: Recording) -> Recording:
    """A simulated recording, even and with its dropouts marked, with its angles unwrapped in place."""
    columns = [k for k, name in enumerate(scenario.channels) if quantity_of(name) is Quantity.ANGLE]
    names = [scenario.channels[k] for k in columns]

    def unwrap(values: Floats) -> Screen:
        screen = Screen(names, scenario.rate, ReadOptions(mask=False))
        for rows in spans(*values.shape):
            screen.apply(angles := values[rows].take(columns, axis=1))
            values[rows, columns] = angles
        return screen

    screen = unwrap(scenario.values)
    if scenario.truth is not None:
        unwrap(scenario.truth)
        for k in columns:  # the two may start on either side of a wrap
            apart = scenario.values[:, k] - scenario.truth[:, k]
            if len(apart := apart[np.isfinite(apart)]):
                scenario.truth[:, k] += math.tau * round(apart.mean() / math.tau)
    known = {name: scenario.t[row] for name, row in screen.wrapped_at.items()}
    return replace(scenario, wraps=screen.wraps, wraps_known=known)
