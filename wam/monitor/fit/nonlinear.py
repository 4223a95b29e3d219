"""Learn a few non-linear terms for the steady path, since limiters and saturation act in a calm grid too."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from powersim.support.arrays import Floats, Ints, Singles
from powersim.support.progress import task
from wam.learning.adam import descend
from wam.learning.ridge import moments
from wam.learning.whitening import whitening
from wam.monitor.fit.gated import GatedNetwork, sampler
from wam.monitor.fit.operating_point import Residuals
from wam.monitor.fit.supply import Supply
from wam.monitor.samples import TrainingSet

TERMS, TERMS_WITH_PLENTY = 32, 64
_STEPS, _BATCH, _RATE, _DECAY = 1500, 256, 0.01, 0.1
_MOST_GROWTH = 14  # of the steps, with more data
_ROWS_PER_COLUMN, _ROWS_TO_WHITEN = 100, 12_000
_WHITENESS = 0.15
_LEAST_GAIN = 0.01
_SHARE = 0.4  # of the further data, and of the time

Batch = tuple[Singles, Singles, Callable[[int], Ints]]


@dataclass(frozen=True)
class Terms:
    """A gated network without recurrence, which reads the design times `mixing`."""

    network: GatedNetwork
    weights: Singles
    mixing: Singles

    def unexplained(self, left: Residuals) -> Residuals:
        return left._replace(
            errors=left.errors - self.network.predict(self.weights, left.design @ self.mixing)
        )

    def in_columns(self) -> tuple[Floats, Floats]:
        """`[term, a or g, column]`, and the weights of the columns and then of the terms in each output."""
        A, gate, direct, _, C = (matrix.astype(np.float64) for matrix in self.network.split(self.weights))
        return np.stack([A, gate], axis=1) @ self.mixing.T, np.hstack([direct @ self.mixing.T, C]).T


def fit_terms(
    samples: TrainingSet,
    first: Residuals,
    residuals_of: Callable[[TrainingSet], Residuals],
    supply: Supply,
    rng: np.random.Generator,
) -> Terms | None:
    """The terms tanh(a . design) (g . design) that explain the residuals, if they do so in validation."""
    design, errors, weights, _ = first
    columns, learned, checked = design.shape[1], weights * samples.training, weights * samples.validation
    if learned.sum() < _ROWS_PER_COLUMN * columns or not checked.any():
        return None
    # Full whitening would magnify the measurement noise, in which there is nothing non-linear to find.
    rows = sampler(learned, rng)(_ROWS_TO_WHITEN)
    gram = moments(design, np.zeros((len(design), 0)), np.ones(len(design)), rows)[0]
    mixing = whitening(gram / len(rows), _WHITENESS, 1e-6).astype(np.float32)

    def whitened(part: Residuals, rng: np.random.Generator) -> Batch | None:
        return (part.design @ mixing, part.errors, sampler(part.weights, rng)) if part.weights.any() else None

    start = design @ mixing, errors, sampler(learned, rng)
    terms, size = (TERMS_WITH_PLENTY, 2 * _BATCH) if supply.is_plentiful else (TERMS, _BATCH)
    network = GatedNetwork(columns, terms, errors.shape[1], 1)
    found, steps = network.random_weights(rng), round(_STEPS * min(1 + supply.growth, _MOST_GROWTH))
    batches = supply.for_steps(steps, _SHARE, start, lambda more, rng: whitened(residuals_of(more), rng), rng)

    def gradient(trial: Singles) -> Singles:
        x, y, draw = next(batches)
        rows = draw(size)
        return network.gradient(trial, x.take(rows, axis=0), y.take(rows, axis=0), np.ones(1, np.float32))

    with task("Learning the non-linear terms", steps) as advance:
        for _ in descend(found, gradient, steps, _RATE, _DECAY, supply.clock(_SHARE)):
            advance(1)
    rows = np.flatnonzero(checked)
    left = errors[rows] - network.predict(found, start[0][rows])
    before, after = (checked[rows] @ (part**2).sum(axis=1) for part in (errors[rows], left))
    return Terms(network, found, mixing) if after < (1 - _LEAST_GAIN) * before else None
