"""The modes of a stretch of data, from a ringdown or from ambient noise, by canonical variate analysis.

The state is the part of the recent past that predicts the near future (Larimore's subspace method). The modes
are the eigenvalues of the regression of each state on the one before, whose covariance gives their errors.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from powersim.support.arrays import Bools, Complexes, Floats

# Electromechanical modes are below 2.4 Hz, so faster data is averaged down to about this rate.
WORKING_RATE = 6.0
FEWEST_ROWS = 200  # a shorter record is averaged down half as far
MOST_COMPONENTS = 20
LAGS = 12
LEAST_COEFFICIENTS = 30
MOST_COEFFICIENTS = 160  # lags times components
ROWS_PER_COEFFICIENT = 5
MOST_DAMPING = 0.25
MOST_DAMPING_ERROR = 0.025
MOST_CYCLES = 0.4  # per working sample
SPIKE_RANK = 15
LEAST_SHARE = 0.002
NOISE_FLOOR = 1e-9
# States are kept down to this share of the correlation that chance gives, since too few would bias the modes.
WEAKEST_STATE = 0.65
# Standard errors in a 95% interval. The 1.3 allows for the states themselves being estimated.
INTERVAL = 1.96 * 1.3


@dataclass(frozen=True)
class MeasuredMode:
    """`frequency_error` and `damping_error` are the half-widths of 95% intervals.

    `share` is of the power of all the modes found. `shape` has each channel's complex amplitude in its own
    units, with that of `channel`, the largest, as 1.
    """

    frequency_hz: float
    damping_ratio: float
    share: float
    channel: str
    frequency_error: float
    damping_error: float
    shape: dict[str, complex]


class Stretch(NamedTuple):
    """`values[sample, channel]` at the working `rate`.

    `breaks` are the first and last samples of disturbances, across which the model does not hold.
    """

    values: Floats
    channels: Sequence[str]
    rate: float
    breaks: Sequence[tuple[int, int]]


def stride_for(count: int, rate: float) -> int:
    """How many of `count` samples to average into one."""
    return max(1, min(int(rate / WORKING_RATE), max(count // FEWEST_ROWS, int(rate / WORKING_RATE / 2))))


def _detrend(values: Floats, breaks: Sequence[tuple[int, int]]) -> None:
    """Take out a straight line between each two breaks. Those, and rows that lack a value, become NaN."""
    for first, last in breaks:
        values[first : last + 1] = np.nan
    known = np.isfinite(values.sum(axis=1))
    values[~known] = np.nan
    for start, stop in pairwise([0, *sorted(first for first, _ in breaks), len(values)]):
        whole = start + np.flatnonzero(known[start:stop])
        if len(whole) > 1:
            t, x = whole - whole.mean(), values[whole]
            values[whole] = x - x.mean(axis=0) - np.outer(t, t @ x / (t @ t))


def _changes(signals: Floats) -> Floats:
    """The known changes over two samples, which stress the band of the modes."""
    changes = signals[2:] - signals[:-2]
    return np.asarray(changes[np.isfinite(changes[:, 0])])


def _glitched(sizes: Floats, known: Floats) -> Bools:
    """The rows with a change of a size that is rare in its channel, or is far out in only a few channels."""
    rare, usual = np.partition(known, -SPIKE_RANK, axis=0)[-SPIKE_RANK], np.median(known, axis=0)
    far, raised = ((sizes > times * usual).mean(axis=1) for times in (10, 3))
    return np.asarray(((sizes > 3 * rare) & (rare > 0)).any(axis=1) | ((far > 0) & (raised < 0.25)))


def _principal_axes(rows: Floats) -> tuple[Floats, Floats]:
    """The powers, the largest last, and their axes, from the smaller of the two Gram matrices."""
    if rows.shape[1] <= len(rows):
        return np.linalg.eigh(rows.T @ rows)
    powers, courses = np.linalg.eigh(rows @ rows.T)
    powers, axes = powers[-MOST_COMPONENTS:], rows.T @ courses[:, -MOST_COMPONENTS:]
    return powers, axes / (np.linalg.norm(axes, axis=0) + 1e-300)


def _products(signals: Floats, length: int) -> tuple[Floats, int]:
    """The sums of products within all whole windows of `length` samples, and the count of those."""
    windows = sliding_window_view(signals, (length, signals.shape[1]))[:, 0]
    whole = np.flatnonzero(sliding_window_view(np.isfinite(signals[:, 0]), length).all(axis=1))
    products = np.zeros(2 * [length * signals.shape[1]])
    for rows in np.array_split(whole, len(whole) // 5000 + 1):
        block = windows[rows].reshape(len(rows), len(products))
        products += block.T @ block
    return products + np.diag(NOISE_FLOOR * products.diagonal() + 1e-300), len(whole)


def _poles(signals: Floats, lags: int) -> tuple[Complexes, Floats, Complexes]:
    """The poles per sample, their standard errors, and their RMS shapes `[pole, signal]`."""
    width, size = signals.shape[1], lags * signals.shape[1]
    products, count = _products(signals, 2 * lags)
    if count <= 2 * size:
        return np.empty(0, complex), np.empty(0), np.empty((0, width), complex)
    past, later, future = slice(0, size), slice(width, size + width), slice(size, None)
    to_past, to_future = (np.linalg.inv(np.linalg.cholesky(products[part, part])) for part in (past, future))
    _, correlations, variates = np.linalg.svd(to_future @ products[future, past] @ to_past.T)
    chance = 2 * math.sqrt(size / count * (1 - size / count))
    correlations = correlations[correlations > WEAKEST_STATE * chance]
    to_state = variates[: len(correlations)] @ to_past
    transition = to_state @ products[later, past] @ to_state.T
    noise = (to_state @ products[later, later] @ to_state.T - transition @ transition.T) / (count - size)
    output = products[size : size + width, past] @ to_state.T
    roots, right = np.linalg.eig(transition)
    left = np.linalg.pinv(right)
    predictive = np.linalg.norm(left * correlations, axis=1) > chance * np.linalg.norm(left, axis=1)
    kept = (roots.imag > 0) & predictive
    roots, left, right = roots[kept] + 0j, left[kept] + 0j, right[:, kept] + 0j
    variances = np.abs(np.sum(left @ noise * left.conj(), axis=1))
    sizes = np.linalg.norm(left, axis=1) / math.sqrt(count)
    return np.log(roots), np.sqrt(variances / 2) / abs(roots), (output @ right).T * sizes[:, None]


def estimate_modes(stretch: Stretch) -> list[MeasuredMode]:
    """The strongest first. The stretch's values are overwritten."""
    values, channels, rate, breaks = stretch
    present = np.isfinite(values).mean(axis=0) if len(values) else np.zeros(len(channels))
    used = np.flatnonzero(present >= 0.95 * present.max(initial=0))
    if not len(used) or len(values) < 20:
        return []
    signals = values if len(used) == len(channels) else values[:, used]
    _detrend(signals, breaks)
    changes = _changes(signals)
    if len(changes) > 4 * SPIKE_RANK:
        signals[2:][_glitched(np.abs(signals[2:] - signals[:-2]), np.abs(changes))] = np.nan
        changes = _changes(signals)
    scale = np.sqrt(np.mean(changes**2, axis=0)) if len(changes) else np.zeros(len(used))
    coefficients = min(MOST_COEFFICIENTS, len(changes) // ROWS_PER_COEFFICIENT)
    if coefficients < 4 or not scale.any():
        return []
    scale = np.where(scale > 1e-9 * scale.max(), scale, np.inf)
    some = changes[:: len(changes) // 2000 + 1] / scale
    powers, axes = _principal_axes(some)
    width = min(MOST_COMPONENTS, max(coefficients // 6, 1), int(np.sum(powers > 1e-7 * powers[-1])))
    axes, spread = axes[:, -width:], np.sqrt(powers[-width:])
    poles, errors, shapes = _poles(
        signals / scale @ (axes / spread), min(max(LAGS, LEAST_COEFFICIENTS // width), coefficients // width)
    )

    shapes = (shapes * spread) @ axes.T
    power = np.sum(abs(shapes) ** 2, axis=1)
    damping, damping_error = -poles.real / abs(poles), errors / abs(poles)
    real = (abs(damping) < MOST_DAMPING) & (damping_error < MOST_DAMPING_ERROR)
    real &= (poles.imag < math.tau * MOST_CYCLES) & (poles.imag * len(changes) > 2 * math.tau)
    shares, to_hz = power * real / max(power[real].sum(), 1e-300), rate / math.tau
    names, shapes = [channels[k] for k in used.tolist()], shapes * np.where(scale < np.inf, scale, 0)
    return [
        MeasuredMode(
            float(poles[k].imag * to_hz),
            float(damping[k]),
            float(shares[k]),
            names[largest := int(abs(shapes[k]).argmax())],
            float(INTERVAL * errors[k] * to_hz),
            float(INTERVAL * damping_error[k]),
            dict(zip(names, (shapes[k] / shapes[k, largest]).tolist(), strict=True)),
        )
        for k in np.argsort(-shares)
        if shares[k] > LEAST_SHARE
    ]
