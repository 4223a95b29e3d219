"""Functions of time on [0, 1]: quadrature, Gaussian mixtures and the Haar basis."""

import math
from dataclasses import dataclass

import numpy as np

from powersim.support.arrays import Floats, Ints

GAUSSIAN_PEAK = 1 / math.sqrt(2 * math.pi)


def unit_times(times: Floats) -> Floats:
    """Rising times mapped to [0, 1] along the last axis."""
    if times.shape[-1] == 1:
        return np.full(times.shape, 0.5)
    mapped: Floats = (times - times[..., :1]) / (times[..., -1:] - times[..., :1])
    return mapped


def cell_edges(t: Floats) -> Floats:
    """Each sample stands for the time that is nearer to it than to any other."""
    return np.concatenate([[0.0], (t[1:] + t[:-1]) / 2, [1.0]])


def quadrature(t: Floats) -> Floats:
    """The trapezoidal rule's weights on [0, 1], for even or uneven times."""
    return np.diff(cell_edges(t))


def resample(x: Floats, own_times: Floats, t: Floats) -> Floats:
    """`x[sample, channel, time]`, known at `own_times[sample, time]`, linearly interpolated at `t`."""
    own_times = np.broadcast_to(own_times, (len(x), x.shape[2]))
    # Shifting each sample's times apart lets one search serve them all.
    shift = 2.0 * np.arange(len(x))[:, None]
    position = np.interp(t + shift, (own_times + shift).ravel(), np.arange(own_times.size)) % x.shape[2]
    below = position.astype(np.int64)[:, None]
    above = np.minimum(below + 1, x.shape[2] - 1)
    low, high = np.take_along_axis(x, below, axis=2), np.take_along_axis(x, above, axis=2)
    values: Floats = low + (position[:, None] - below) * (high - low)
    return values


def gaussians(means: Floats, widths: Floats, t: Floats) -> Floats:
    """Normal densities with these means and standard deviations, with time as a new last axis."""
    z = (t - means[..., None]) / widths[..., None]
    return GAUSSIAN_PEAK / widths[..., None] * np.exp(-0.5 * z * z)


@dataclass(frozen=True)
class Mixtures:
    """Generalised Gaussian mixtures, equation (3). Each array is `[neuron, channel, component]`."""

    coefficients: Floats
    means: Floats
    widths: Floats

    def of(self, neurons: Ints, channels: Ints) -> "Mixtures":
        chosen = np.ix_(neurons, channels)
        return Mixtures(self.coefficients[chosen], self.means[chosen], self.widths[chosen])

    def __call__(self, t: Floats) -> Floats:
        """The weight functions' values, as `[neuron, channel, time]`."""
        values: Floats = np.einsum("jil,jils->jis", self.coefficients, gaussians(self.means, self.widths, t))
        return values


def haar_basis(t: Floats, count: int) -> Floats:
    """The first orthonormal Haar (db1) functions, as `[function, time]`, averaged over each sample's cell."""
    edges = cell_edges(t)
    integrals = [edges]
    for index in range(1, count):
        level = 2 ** int(math.log2(index))
        within = np.clip(edges * level - (index - level), 0, 1)
        integrals.append(np.minimum(within, 1 - within) / math.sqrt(level))
    return np.diff(integrals, axis=1) / quadrature(t)
