"""The dominant oscillations of a recording, by covariance-driven subspace identification.

The future of each window is correlated with its past. That is exact for a ring-down, growing or decaying,
and consistent for ambient data, and it needs no choice of an event window.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from powersim.support.arrays import Complexes, Floats

# The electromechanical band is below 3 Hz, so faster recordings are averaged down to about this rate.
WORKING_RATE = 10.0
LAGS = 30
COMPONENTS = 5
MOST_STATES = 24
LONGEST_BRIDGE = 3
SPIKE_RANK = 15
MOST_DAMPING = 0.3
MOST_CYCLES = 0.3  # per working sample
SAME_MODE = 0.03
LEAST_SHARE = 0.005
NOISE_MARGIN = 10.0
BLOCK = 20_000


@dataclass(frozen=True)
class Oscillation:
    """`share` is of the power of all the oscillations found. `channel` is where the mode is largest."""

    frequency_hz: float
    damping_ratio: float
    share: float
    channel: str


def _changes(values: Floats, stride: int) -> Floats:
    """Changes between the means of `stride` samples. They have the signal's modes, without its offset."""
    x = values.copy()
    for column in x.T:
        known = np.flatnonzero(np.isfinite(column))
        if 0 < len(known) < len(column):
            missing = np.flatnonzero(~np.isfinite(column[: known[-1]]))
            missing = missing[missing > known[0]]
            short = missing[np.diff(known)[np.searchsorted(known, missing) - 1] <= LONGEST_BRIDGE + 1]
            column[short] = np.interp(short, known, column[known])
    means = x[: len(x) // stride * stride].reshape(-1, stride, x.shape[1]).mean(axis=1)
    changes: Floats = np.diff(means, axis=0)
    # An oscillation has many changes of its size. A spike or a switching step has a few, and is left out.
    sizes = np.nan_to_num(np.abs(changes))
    usual = np.partition(sizes, -SPIKE_RANK, axis=0)[-SPIKE_RANK]
    changes[(sizes > 5 * usual) & (usual > 0)] = np.nan
    return changes


def _future_by_past(signals: Floats, lags: int) -> tuple[Floats, int]:
    """The block Hankel matrix of covariances over the whole windows, and their count."""
    size = lags * signals.shape[1]
    hankel, count = np.zeros((size, size)), 0
    windows = sliding_window_view(signals, (2 * lags + 1, signals.shape[1]))[:, 0]
    for start in range(0, len(windows), BLOCK):
        block = windows[start : start + BLOCK]
        block = block[np.isfinite(block).all(axis=(1, 2))]
        # Neighbouring changes share a sample's noise, so one row is left between past and future.
        hankel += block[:, lags + 1 :].reshape(-1, size).T @ block[:, :lags].reshape(-1, size)
        count += len(block)
    return hankel, count


def _modes(signals: Floats, lags: int) -> tuple[Complexes, Floats, Complexes]:
    """The poles, per working sample, that stand above the noise, with their powers and shapes."""
    hankel, count = _future_by_past(signals, lags)
    left, strengths, _ = np.linalg.svd(hankel)
    width = signals.shape[1]
    order = min(int(np.sum(strengths > 1e-3 * strengths[0])), MOST_STATES, (lags - 1) * width // 2)
    observed = left[:, : max(order, 1)]
    roots, vectors = np.linalg.eig(np.linalg.lstsq(observed[:-width], observed[width:])[0])
    sizes = np.linalg.norm(np.linalg.pinv(vectors) @ observed.T @ hankel, axis=1)
    # Noise fills the spectrum of strengths evenly, and a mode stands far above it.
    kept = (roots.imag > 0) & (sizes > NOISE_MARGIN * np.median(strengths[: max(count, 1)]))
    shapes = (observed[:width] @ vectors).T
    return np.log(roots[kept] + 0j), sizes[kept] / abs(roots[kept] - 1) ** 2, shapes[kept] + 0j


def find_oscillations(values: Floats, channels: tuple[str, ...], rate: float) -> list[Oscillation]:
    """The modes of `values[sample, channel]`, strongest first. Larger channels count for more."""
    stride = max(1, int(rate / WORKING_RATE))
    if not channels or len(values) < 25 * stride:
        return []
    changes = _changes(values, stride)
    present = np.isfinite(changes).mean(axis=0)
    used = np.flatnonzero(present >= 0.8 * present.max())
    changes = changes[:, used]
    whole = changes[np.isfinite(changes).all(axis=1)]
    lags = min(LAGS, len(whole) // 5)
    if lags < 4:
        return []
    axes = np.linalg.svd(whole[:: len(whole) // 2000 + 1], full_matrices=False)[2][:COMPONENTS].T
    poles, powers, shapes = _modes(changes @ axes, lags)
    # A real mode is found again with a shorter window, and completes two cycles within the record.
    again = _modes(changes @ axes, 2 * lags // 3 + 1)[0]
    left = (abs(poles[:, None] - again) < SAME_MODE * abs(poles[:, None])).any(axis=1)
    left &= (poles.imag * len(whole) > 4 * np.pi) & (poles.imag < 2 * np.pi * MOST_CYCLES)
    left &= abs(poles.real) < MOST_DAMPING * abs(poles)
    total, found = powers[left].sum(), []
    while left.any():
        # A burst that swells and fades splits into neighbouring poles, which are reported as one.
        strongest = np.argmax(powers * left)
        group = left & (abs(poles - poles[strongest]) < SAME_MODE * abs(poles[strongest]))
        pole, share = np.average(poles[group], weights=powers[group]), powers[group].sum() / total
        frequency = pole.imag * rate / stride / (2 * np.pi)
        channel = channels[used[np.abs(axes @ shapes[strongest]).argmax()]]
        found.append(Oscillation(float(frequency), float(-pole.real / abs(pole)), float(share), channel))
        left &= ~group
    return sorted((mode for mode in found if mode.share > LEAST_SHARE), key=lambda mode: -mode.share)
