"""Prepare a whole recording: take out glitches, bridge lost samples, and find the disturbances."""

import math

import numpy as np
from numpy.typing import NDArray

from powersim.support.arrays import Bools, Floats

GLITCH = 12.0  # times the usual second difference
BLOCK = 32  # samples
LONGEST_GLITCH = 6  # samples
DISTURBANCE = 3.0  # times the sharpest bend of the seconds before and after
DISTURBED_SHARE = 0.25
FIRST_SWING_SECONDS = 0.6


def _bends(values: Floats) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The size of each sample's second difference, and each channel's usual one."""
    bends = np.zeros(values.shape, np.float32)
    bends[1:-1] = np.diff(values, 2, axis=0)
    np.fmax(np.abs(bends, out=bends), 0, out=bends)
    some = bends[:: len(bends) // 400 + 1].T.copy()
    rank = int(0.6 * (some.shape[1] - 1))
    return bends, np.partition(some, rank)[:, rank]


def glitches(values: Floats, smallest: float = 0.0) -> Bools:
    """Samples in short bursts that leap away from a smooth signal, as a PMU's do where an angle wraps."""
    bends, usual = _bends(values)
    # A large oscillation has large bends, so they are judged by those around them too.
    count, width = -(-len(bends) // BLOCK), bends.shape[1]
    blocks = np.pad(bends, ((0, -len(bends) % BLOCK), (0, 0)), "symmetric").reshape(count, BLOCK, width)
    least = np.maximum(GLITCH * np.where(usual > 0, usual, np.inf), smallest)
    block, column = np.nonzero(blocks.max(axis=1) > least)
    near = blocks[(block + np.array([[-1], [0], [1]])).clip(0, count - 1), :, column]
    around = np.partition(near, BLOCK // 3)[..., BLOCK // 3].max(axis=0)
    rough = np.zeros(blocks.shape, bool)
    rough[block, :, column] = near[1] > np.maximum(least[column], GLITCH * around)[:, None]
    rough = rough.reshape(count * BLOCK, width)[: len(bends)]
    columns, edges = np.nonzero(np.diff(rough.T, prepend=False, append=False))
    columns, starts, lasts = columns[::2], edges[::2], edges[1::2] - 1
    # A step does not come back, and the start of a fast oscillation is rough for longer.
    rows = np.minimum(starts[:, None] + np.arange(2 * LONGEST_GLITCH), lasts[:, None])
    leaps = np.abs(values[rows, columns[:, None]] - values[starts, columns][:, None])
    brief = (lasts - starts < 2 * LONGEST_GLITCH) & (leaps[:, -1] <= leaps.max(axis=1) / 2)
    found = np.zeros(values.shape, bool)
    found[rows[brief], columns[brief, None]] = True
    return found


def bridged(values: Floats, longest: int) -> Floats:
    """With straight lines across the gaps of at most `longest` samples."""
    missing = np.isnan(values)
    values = values.copy() if missing.any() else values
    for column in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
        known, lost = np.flatnonzero(~missing[:, column]), np.flatnonzero(missing[:, column])
        lost = lost[(lost > known[0]) & (lost < known[-1])]
        lost = lost[np.diff(known)[np.searchsorted(known, lost) - 1] <= longest + 1]
        values[lost, column] = np.interp(lost, known, values[known, column])
    return values


def disturbances(values: Floats, rate: float) -> list[tuple[int, int]]:
    """The first and last sample of each fault or switching, with its first swing.

    It is a sharp bend in many channels at once.
    """
    bends, usual = _bends(values)
    size = max(round(rate / 2), 2)
    sharpest = np.pad(np.maximum.reduceat(bends, np.arange(0, len(bends), size)), ((3, 3), (0, 0)))
    around = np.maximum.reduce([sharpest[:-6], sharpest[1:-5], sharpest[5:-1], sharpest[6:]])
    least = np.maximum(DISTURBANCE * around, np.maximum(GLITCH * usual, 0.01 * sharpest.max(axis=0)))
    least = np.maximum(least, sharpest[2:-4] / DISTURBANCE)  # or else it is the swing after one
    enough = max(DISTURBED_SHARE * values.shape[1], 1)
    found: list[tuple[int, int]] = []
    for block in np.flatnonzero((sharpest[3:-3] > least).sum(axis=1) >= enough).tolist():
        sharp = (bends[block * size : (block + 1) * size] > least[block]).sum(axis=1)
        first = block * size + int(np.argmax(sharp >= min(enough, sharp.max())))
        last = first + math.ceil(FIRST_SWING_SECONDS * rate)
        if found and first <= found[-1][1]:
            first = found.pop()[0]
        found.append((first, last))
    return found
