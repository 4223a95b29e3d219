"""The linear process neurons of the default recipe, solved exactly."""

from collections.abc import Iterator

import numpy as np

from powersim.support.arrays import Floats
from wam.pnn.functions import gaussians, quadrature

PENALTIES = np.logspace(-13, 3, 49)
MOST_INPUTS_TO_COMPARE = 400
FILL_ROUNDS = 4


def _bases(t: Floats, inputs: int) -> Iterator[Floats]:
    """Candidate sets of one Gaussian per sample, as `[time, function]`: narrow or wide, and even or fading
    into the past. The first leaves every sample's weight free, which is plain ridge regression."""
    yield np.eye(len(t))
    if inputs > MOST_INPUTS_TO_COMPARE or len(t) < 3:
        return
    widths = [0.2 / len(t), *np.geomspace(1 / len(t), max(0.2, 1 / len(t)), 3 if len(t) > 8 else 1)]
    for width in widths:
        bells = gaussians(t, np.full(len(t), width), t).T * quadrature(t)[:, None]
        for fading in (0, 1.5, 3):
            yield bells / np.linalg.norm(bells, axis=0) * np.exp(fading * (t - 1))


def fit_linear(x: Floats, y: Floats, t: Floats) -> Floats:
    """Weight functions `[output, channel, time]` for centred x and y, with the basis and the ridge penalty of
    the greatest marginal likelihood. NaN targets are filled in by the fit itself."""
    count, channels, times = x.shape
    flat, missing = x.reshape(count, -1), np.isnan(y)
    filled = np.where(missing, 0.0, y)
    gram, cross = (
        (flat.T @ flat).reshape(channels, times, channels, times),
        (flat.T @ filled).reshape(channels, times, -1),
    )
    energy = np.sum(filled**2, axis=0)
    best = np.inf, np.zeros((flat.shape[1], 0)), np.zeros(0)
    for basis in _bases(t, flat.shape[1]):
        turned = np.einsum("isjr,sa,rb->iajb", gram, basis, basis, optimize=True).reshape(flat.shape[1], -1)
        strengths, axes = np.linalg.eigh(turned)
        strengths = np.maximum(strengths, 0)
        if not strengths.any():
            break
        directions = (basis @ axes.reshape(channels, times, -1)).reshape(len(axes), -1)
        penalties = PENALTIES[:, None] * strengths.mean()
        left = energy - (1 / (strengths + penalties)) @ (directions.T @ cross.reshape(len(axes), -1)) ** 2
        costs = count * np.log(np.maximum(left, 1e-14 * energy)[:, energy > 0]).sum(axis=1)
        costs += np.count_nonzero(energy) * np.log1p(strengths / penalties).sum(axis=1)
        if costs.min() < best[0]:
            best = costs.min(), directions, strengths + penalties[costs.argmin()]
    _, directions, stiffness = best
    for _ in range(FILL_ROUNDS if missing.any() else 1):
        weights = directions @ (directions.T @ (flat.T @ filled) / stiffness[:, None])
        filled = np.where(missing, flat @ weights, y)
    functions: Floats = weights.T.reshape(-1, channels, times) / quadrature(t)
    return functions
