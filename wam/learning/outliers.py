"""Samples that would decide a least-squares fit by themselves."""

import numpy as np

from powersim.support.arrays import Bools, Floats

_FAR_OUT = 10.0  # times the step that a channel exceeds once in a hundred
_RARE = 8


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


def around_jumps(steps: Floats, before: int, after: int, *needed: Bools) -> Bools:
    """The rows around the few largest `steps[row, channel]` that are far out, as a voltage's at a fault.

    So few cannot be learned from, and where there are more, the others remain. So does half of each of the
    `needed` sets of rows.
    """
    sizes, found = _sizes(steps).max(axis=1, initial=0.0), np.zeros(len(steps), dtype=np.bool_)
    for _ in range(_RARE):
        if sizes[row := int(sizes.argmax())] <= 1:
            break
        wider = found.copy()
        wider[max(row + 1 - before, 0) : row + 1 + after] = True
        sizes[row] = 0.0
        if all(2 * (wider & rows).sum() <= rows.sum() for rows in needed):
            found = wider
    return found
