"""Recursive least squares (RLS), as a Kalman filter whose weights drift. Rows are `REGRESSORS` wide."""

import numpy as np

from powersim.compiler.kernels import inlined
from powersim.compiler.lanes import Lanes, fetch, load, store, total, zeros
from powersim.support.arrays import Floats

REGRESSORS = 16  # fewer are padded with zeros, so that a row is one SIMD vector


@inlined
def row() -> Lanes:
    return zeros(np.float64, REGRESSORS)


@inlined
def whole(vector: Floats) -> Lanes:
    return load(vector, 0, row())


@inlined
def dot(weights: Floats, regressors: Floats) -> float:
    return float(total(whole(weights) * whole(regressors)))


@inlined
def forget(covariance: Floats, kept: float, added: float) -> None:
    """Scale the weights' covariance, and add to each one's variance."""
    for k in range(len(covariance)):
        store(covariance, k, fetch(covariance, k, row()) * kept)
    for k in range(len(covariance)):
        covariance[k, k] += added


@inlined
def observe(covariance: Floats, regressors: Floats, variance: float, gain: Floats) -> None:
    """Shrink the covariance by an observation with noise of this variance, and set `gain` for `correct`."""
    cross = row()
    for k in range(len(covariance)):
        cross += fetch(covariance, k, cross) * regressors[k]
    store(gain, 0, cross)
    inverse = 1 / (variance + dot(gain, regressors))
    store(gain, 0, cross * inverse)
    for k in range(len(covariance)):
        store(covariance, k, fetch(covariance, k, cross) - cross * gain[k])


@inlined
def correct(weights: Floats, gain: Floats, error: float) -> None:
    store(weights, 0, whole(weights) + whole(gain) * error)
