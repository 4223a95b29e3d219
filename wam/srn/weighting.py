"""Weighted least squares, so that no glitch or loud stretch of a recording decides the whole fit."""

import numpy as np

from powersim.support.arrays import Floats
from wam.learning.series import column_mean, column_median

_STRETCH = 100  # samples
_LOUDEST = 30  # stretches, which get an equal say. Where loud ones are common, they keep their weight.
# Shares of the mean square, and of the usual one, so that the rounding errors of a grid at rest gain no say.
_LEAST_USUAL, _QUIETEST = 1e-8, 1e-2


def row_weights(errors: Floats, stride: int = 1) -> Floats:
    """`[sample, 1]` factors that level the loudest stretches of `errors[sample, target]`.

    They keep the mean square. A network with no biases is nearly linear in small signals, so a factor on a
    row's inputs and outputs weighs its error. With a `stride`, they stand for that many times more data.
    """
    padded = np.pad(errors**2, [(0, -len(errors) % _STRETCH), (0, 0)], constant_values=np.nan)
    stretches = padded.reshape(-1, _STRETCH, errors.shape[1]).swapaxes(0, 1)
    power = column_mean(stretches)
    usual = np.fmax(column_median(power), _LEAST_USUAL * column_mean(power))
    if not (usual > 0).any():
        return np.ones((len(errors), 1))
    loudness = np.nan_to_num(column_mean((power / np.where(usual > 0, usual, np.nan)).T))
    shares = 1 / np.maximum(loudness, max(np.sort(loudness)[-_LOUDEST // stride :][0], _QUIETEST))
    return np.repeat(np.sqrt(shares * loudness.sum() / (loudness @ shares)), _STRETCH)[: len(errors), None]
