"""Whether a tone has a shape across the channels that ambient noise has not had.

Noise swells a mode in its usual shape, while a source moves its own channels apart from the rest. So the
channels are whitened by their covariance at the tone's frequency, from snapshots of the recent past. Those
are few, so the covariance is diagonally loaded, and the noise that is left is measured by leaving each out.
"""

import math
from typing import NamedTuple

import numpy as np

from powersim.compiler.kernels import inlined
from powersim.support.arrays import Floats
from wam.oscillations.filter_bank import WINDOW, Singles, place

# Snapshots are half a window long and a quarter apart, counted from the newest. Three fill the window.
FIRST_PAST, FEWEST, MOST = 5, 11, 21  # the oldest must still be in the filter bank's ring
LASTING = 0.6  # the newest one's share of the largest whitened power in the window
LOADING = 0.003  # of the channels' whole power
LEAST_RATIO = 34.0  # with the most snapshots. Fewer give a rougher estimate of the noise, and more is asked


class Snapshots(NamedTuple):
    """Room to work in. `parts[row, channel]` has two rows a snapshot, the real and the imaginary."""

    parts: Floats
    gram: Floats
    wave: Floats


def new_snapshots(channels: int) -> Snapshots:
    return Snapshots(np.zeros((2 * MOST, channels)), np.zeros((2 * MOST, 2 * MOST)), np.zeros((2, WINDOW)))


@inlined
def set_wave(snapshots: Snapshots, cycles: float, length: int) -> None:
    """A tone in a Hann window."""
    for k in range(length):
        taper = 1 - math.cos(math.tau * (k + 1) / (length + 1))
        snapshots.wave[0, k] = taper * math.cos(math.tau * cycles * k)
        snapshots.wave[1, k] = taper * math.sin(math.tau * cycles * k)


@inlined
def take_snapshots(
    snapshots: Snapshots, channel: int, ring: Singles, start: int, length: int, count: int, used: bool
) -> None:
    """A channel's, back from the one at `start`, scaled so that the past ones have unit power."""
    power = 0.0
    for row in range(2 * count):
        total = 0.0
        for k in range(length):
            total += snapshots.wave[row & 1, k] * ring[place(start - (row >> 1) * length // 2 + k)]
        snapshots.parts[row, channel] = total
        power += total * total * (row >= 2 * FIRST_PAST)
    scale = math.sqrt((count - FIRST_PAST) / power) if used and power > 0 else 0.0
    for row in range(2 * count):
        snapshots.parts[row, channel] *= scale


@inlined
def _sweep(gram: Floats, rows: int, pivot: int) -> None:
    """One Gauss-Jordan step. Swept rows come to hold the inverse, and the others their regression on them."""
    inverse = 1 / gram[pivot, pivot]
    gram[pivot, pivot] = 1.0
    for column in range(rows):
        gram[pivot, column] *= inverse
    for row in range(rows):
        if row != pivot:
            factor, gram[row, pivot] = gram[row, pivot], 0.0
            for column in range(rows):
                gram[row, column] -= factor * gram[pivot, column]


@inlined
def whitened_ratio(snapshots: Snapshots, count: int) -> float:
    """The present's least power over the past's, once whitened, in the channel where that is most.

    It is 0 for a ringdown, whose whitened power falls.
    """
    parts, gram, rows, past = snapshots.parts, snapshots.gram, 2 * count, 2 * FIRST_PAST
    channels = parts.shape[1]
    for row in range(rows):
        for other in range(row + 1):
            total = LOADING * channels * (row == other)
            for channel in range(channels):
                total += parts[row, channel] * parts[other, channel]
            gram[row, other] = gram[other, row] = total
    for pivot in range(past, rows):
        _sweep(gram, rows, pivot)
    largest = newest = middle = oldest = 0.0
    for channel in range(channels):
        noise, first, second, third = LOADING * LOADING, 0.0, 0.0, 0.0
        for row in range(rows):
            left = parts[row, channel] * (row < past)
            for other in range(past, rows):
                left += gram[row, other] * parts[other, channel]
            power, age = left * left, row >> 1
            if row >= past:
                noise += power / (gram[row, row] * gram[row, row] * (count - FIRST_PAST))
            first, second, third = (
                first + power * (age == 0),
                second + power * (age == 1),
                third + power * (age == 2),
            )
        largest = max(largest, min(first, second, third) / noise)
        newest, middle, oldest = newest + first / noise, middle + second / noise, oldest + third / noise
    return largest * (newest > LASTING * max(middle, oldest))


@inlined
def stands_out(snapshots: Snapshots, count: int) -> bool:
    needed = LEAST_RATIO * math.sqrt((MOST - FIRST_PAST) / (count - FIRST_PAST))
    return whitened_ratio(snapshots, count) > needed
