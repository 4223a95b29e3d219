"""A constant-Q filter bank: each channel's changes, halved in rate octave by octave, and their short DFTs."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from powersim.compiler.kernels import inlined
from powersim.compiler.lanes import Lanes, fetch, zeros
from powersim.support.arrays import Floats, Ints, aligned

Singles = NDArray[np.float32]

LOWEST_HZ = 0.05
BINS = 16
WINDOW = 80  # samples of the longest window, at any level
RING = 512  # samples kept at each level
HOP = 8  # samples between two looks
# Each band's edges in cycles per sample, and the cycles in a window. The last repeats at every level.
_SHAPES = ((0.3, 0.45, 16), (0.2, 0.3, 12), (0.1, 0.2, 8))
FAST_BANDS = len(_SHAPES) - 1
_LOW_PASS = tuple(np.float32(math.comb(8, k) / 256) for k in range(9))  # binomial: aliases are 80 dB down
_LEAST_POWER = 1e-30  # subnormal numbers are slow
_SPIKE = 6.0
_SCALE_SAMPLES = 30

INPUT = np.dtype(
    [
        ("last", float),
        ("pending", float),  # the latest change, held back until the next shows whether it began a spike
        ("power", float),  # the recent mean square of the changes
        ("resolution", float),  # the smallest change
        ("missing", int),  # samples in a row
        ("missed", int),  # samples in all
    ]
)


class FilterBank(NamedTuple):
    """`history[channel, level]` is a ring, with each sample at the `place` of its number.

    `bins[band, bin]` are in cycles per sample of the band's level, and have windows of `lengths` samples.
    """

    inputs: NDArray[Any]
    history: Singles
    counts: Ints
    bins: Floats
    lengths: Ints
    cosines: Singles
    sines: Singles


def filter_bank(channels: int, rate: float) -> FilterBank:
    levels = max(1, math.ceil(math.log2(_SHAPES[-1][0] * rate / LOWEST_HZ) + 0.9))
    shapes = np.array([*_SHAPES[:-1], *_SHAPES[-1:] * levels])
    low, high, cycles = shapes.T[:, :, None]
    bins = low * (high / low) ** ((np.arange(BINS) + 0.5) / BINS)
    lengths = np.round(cycles / bins).astype(np.int64)
    age = np.arange(WINDOW)[::-1, None]
    inside = age < lengths[: len(_SHAPES), None]
    waves = np.exp(2j * np.pi * bins[: len(_SHAPES), None] * age) * inside
    # With no response to a constant, an angle that drifts leaks into no bin.
    waves = (
        2
        * (waves - inside * waves.sum(1, keepdims=True) / inside.sum(1, keepdims=True))
        / inside.sum(1, keepdims=True)
    )
    inputs = np.zeros(channels, INPUT)
    inputs["last"], inputs["resolution"] = np.nan, np.inf
    # The spare end keeps the channels' newest samples from competing for one set of the CPU's cache.
    history = np.zeros((channels, levels, RING + 18), np.float32)
    cosines, sines = aligned(np.float32, 2, *waves.shape)
    cosines[:], sines[:] = waves.real, waves.imag
    return FilterBank(inputs, history, np.zeros(levels, np.int64), bins, lengths, cosines, sines)


@inlined
def place(sample: int) -> np.uint64:
    return np.uint64(sample & RING - 1)


@inlined
def level_of(band: int) -> int:
    return max(band - FAST_BANDS, 0)


@inlined
def gain(cycles: float, level: int) -> float:
    """From a channel to a level's history, at so many cycles per sample of that level."""
    half_angle, total = math.pi * cycles, 1.0
    for _ in range(level):
        half_angle /= 2
        total *= math.cos(half_angle)
    return 2 * math.sin(half_angle) * math.pow(total, len(_LOW_PASS) - 1.0)


@inlined
def _next_change(channel: Any, x: float, longest_bridge: int, weight: float) -> float:
    """The change of one sample ago. A lone spike is smoothed over, and so is the jump across a long gap."""
    change = 0.0
    if math.isfinite(x):
        if channel.missing <= longest_bridge and not math.isnan(channel.last):
            change = min(max(x - channel.last, -1e15), 1e15)
            channel.resolution = min(channel.resolution, abs(change) if change else math.inf)
        channel.last, channel.missing = x, 0
    else:
        channel.missing += 1
        channel.missed += 1
    earlier, net = channel.pending, channel.pending + change
    if weight < 0.3 and earlier * change < -_SPIKE * _SPIKE * max(channel.power, net * net / 9):
        earlier = change = net / 2
    channel.power += (earlier * earlier + _LEAST_POWER - channel.power) * weight
    channel.pending = change
    return float(earlier)


@inlined
def take_in(bank: FilterBank, sample: Floats, longest_bridge: int) -> int:
    """Add one sample of every channel, and return how many levels gained a sample."""
    history, counts = bank.history, bank.counts
    at, weight = place(counts[0]), 1 / min(counts[0] + 1, _SCALE_SAMPLES)
    for channel in range(len(sample)):
        history[channel, 0, at] = _next_change(bank.inputs[channel], sample[channel], longest_bridge, weight)
    counts[0] += 1
    level = 1
    while level < len(counts) and counts[level - 1] % 2 == 0:
        newest, at = counts[level - 1] - 1, place(counts[level])
        for channel in range(len(sample)):
            total = np.float32(0)
            for age in range(len(_LOW_PASS)):
                total += _LOW_PASS[age] * history[channel, level - 1, place(newest - age)]
            history[channel, level, at] = total
        counts[level] += 1
        level += 1
    return level


@inlined
def measure_powers(bank: FilterBank, channel: int, band: int) -> Lanes:
    """Each bin's squared amplitude."""
    level, shape = level_of(band), min(band, FAST_BANDS)
    ring, oldest = bank.history[channel, level], bank.counts[level] - WINDOW
    cosines, sines = bank.cosines[shape], bank.sines[shape]
    real = imaginary = odd_real = odd_imaginary = zeros(np.float32, BINS)
    for k in range((WINDOW - bank.lengths[band, 0]) // 2 * 2, WINDOW, 2):  # two chains of sums are faster
        even, odd = fetch(ring, place(oldest + k), real), fetch(ring, place(oldest + k + 1), real)
        real += even * fetch(cosines, k, real)
        imaginary += even * fetch(sines, k, real)
        odd_real += odd * fetch(cosines, k + 1, real)
        odd_imaginary += odd * fetch(sines, k + 1, real)
    real, imaginary = real + odd_real, imaginary + odd_imaginary
    return real * real + imaginary * imaginary + _LEAST_POWER
