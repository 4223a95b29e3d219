"""The least damped swing in a ringdown, by the matrix pencil method (Hua and Sarkar, 1990)."""

import math

import numpy as np

from powersim.support.arrays import Floats

RATE = 10.0  # samples a second
LEAST_SAMPLES = 30
_BAND_HZ = (0.1, 3.5)
_LARGEST_PENCIL = 60
_FAINTEST = 1e-2  # of the largest singular value
_LEAST_SHARE = 0.2  # of the strongest swing's RMS
_AT_REST = 1e-8  # p.u. of speed


def weakest_swing(speeds: Floats, inertia: Floats) -> tuple[float, float]:
    """The frequency, Hz, and the damping ratio, from `speeds[sample, machine]`. They are NaN with no swing.

    Weighted by `inertia`, the modes' shapes are nearly orthogonal, which helps to part close ones. Swings
    that are faint beside the strongest do not count, since nonlinearity alone makes such terms.
    """
    swings = speeds - np.average(speeds, 1, inertia, keepdims=True)
    samples = len(swings)
    if samples < LEAST_SAMPLES or not np.abs(swings).max() > _AT_REST:
        return math.nan, math.nan
    swings = swings * np.sqrt(inertia)
    # All machines' Hankel matrices, side by side, enter only through the products of their rows.
    depth, products = min(3 * samples // 4, _LARGEST_PENCIL), swings @ swings.T
    shifts = np.lib.stride_tricks.sliding_window_view(products, (depth, depth))
    squares, vectors = np.linalg.eigh(np.einsum("kkij->ij", shifts))
    basis = vectors[:, squares > _FAINTEST**2 * squares[-1]][:, -(2 * depth // 3) :]
    poles = np.linalg.eigvals(np.linalg.lstsq(basis[:-1], basis[1:], rcond=None)[0]).astype(complex)
    terms = np.vander(poles, samples, increasing=True).T
    terms /= np.linalg.norm(terms, axis=0)
    sizes = np.linalg.norm(np.linalg.pinv(terms) @ swings, axis=1)
    hertz = np.angle(poles) * RATE / math.tau
    is_swing = (_BAND_HZ[0] < hertz) & (hertz < _BAND_HZ[1])
    is_swing &= sizes >= _LEAST_SHARE * sizes[is_swing].max(initial=0)
    if not is_swing.any():
        return math.nan, math.nan
    exponents = np.log(poles[is_swing])
    damping = -exponents.real / np.abs(exponents)
    return float(hertz[is_swing][damping.argmin()]), float(damping.min())
