"""Samples that would decide a least-squares fit by themselves."""

import numpy as np

from powersim.support.arrays import Bools, Floats

_FAR_OUT = 10.0  # times the step that a channel exceeds once in a hundred


def _sizes(steps: Floats) -> Floats:
    """In units of the least that is far out."""
    sizes = np.abs(np.nan_to_num(steps))
    usual = np.quantile(sizes, 0.99, axis=0) if len(sizes) else 0.0
    return np.asarray(sizes / np.where(usual > 0, _FAR_OUT * usual, np.inf))


def spikes(values: Floats) -> Bools:
    """Which of `values[1:-1]` leap far out and straight back, as no signal with inertia does."""
    steps = np.diff(values, axis=0)
    sizes, net = _sizes(steps), np.abs(steps[:-1] + steps[1:])
    leap = np.minimum(np.abs(steps[:-1]), np.abs(steps[1:]))
    return np.asarray((np.minimum(sizes[:-1], sizes[1:]) > 1) & (leap > _FAR_OUT * net))


def jumps(steps: Floats) -> Bools:
    """The rows of `steps[row, channel]` that are far out, as a voltage's is at a fault."""
    return np.asarray(_sizes(steps).max(axis=1, initial=0.0) > 1)


def any_within(marks: Bools, first: int, last: int) -> Bools:
    """For each row, whether one from `first` to `last` rows on is marked."""
    before, rows = np.append(0, np.cumsum(marks)), np.arange(len(marks))
    return np.asarray(before.take(rows + last + 1, mode="clip") > before.take(rows + first, mode="clip"))
