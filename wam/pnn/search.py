"""PSO-LM: one swarm searches the mixture order, the count of neurons and every parameter."""

import math
from dataclasses import dataclass

import numpy as np

from powersim.support.arrays import Floats, aligned
from powersim.support.workers import in_parts
from wam.pnn.functions import Mixtures, quadrature
from wam.pnn.kernels import TIME_LANES, expand, offsets, score_kernel
from wam.pnn.network import Layers
from wam.srn.batch import TILE, lane_width
from wam.srn.fitness import in_lanes

_WORK_PER_THREAD = 20_000_000
_GOLDEN = (math.sqrt(5) - 1) / 2


@dataclass(frozen=True)
class Space:
    """What a particle can be. `order` and `hidden` are the least and the greatest k and m."""

    t: Floats
    channels: int
    outputs: int
    order: tuple[int, int]
    hidden: tuple[int, int]
    squash: bool

    @property
    def room(self) -> tuple[int, int, int]:
        return self.hidden[1], self.channels, self.order[1]

    def bounds(self, spread: np.random.Generator | None = None) -> Floats:
        """A (low, high) pair for each coordinate.

        With `spread`, each Gaussian is kept narrow and near a place of its own, so that the first k of them
        cover the window evenly for any k. That is a better start for gradient steps.
        """
        neurons, count = self.hidden[1], math.prod(self.room)
        narrowest = 0.5 / len(self.t)
        means, widths, size = np.tile([0.0, 1.0], (count, 1)), (narrowest, 0.5), 3.0
        if spread is not None:
            places = (spread.random((*self.room[:2], 1)) + _GOLDEN * np.arange(self.order[1])) % 1
            means = places.reshape(-1, 1) + np.array([-0.25, 0.25]) / self.order[1]
            widths = (narrowest, max(narrowest, 0.5 / self.order[1]))
            size = 2 / math.sqrt(self.channels * self.order[1])
        gain = 1.0 if spread is None else 1 / math.sqrt(neurons)
        return np.vstack(
            [
                np.array([self.order, self.hidden]) + np.array([-0.49, 0.49]),
                np.tile([-size, size], (count, 1)),
                means,
                np.tile(np.log(widths), (count, 1)),
                np.tile([-1.0, 1.0], (neurons, 1)),
                np.tile([-gain, gain], (neurons * self.outputs, 1)),
                np.tile([-1.0, 1.0], (self.outputs, 1)),
            ]
        )

    def layers(self, particle: Floats) -> Layers:
        """The active part of a particle."""
        k, m = (particle[:2] + 0.5).astype(int)
        room, count = self.hidden[1], 3 * math.prod(self.room)
        mixed, thresholds, readout, bias = np.split(
            particle[2:], np.cumsum([count, room, room * self.outputs])
        )
        coefficients, means, log_widths = mixed.reshape(3, *self.room)[:, :m, :, :k]
        mixtures = Mixtures(coefficients, means, np.exp(log_widths))
        return Layers(mixtures(self.t), thresholds[:m], readout.reshape(-1, room)[:, :m], bias, mixtures)


class MixtureFitness:
    """The mean squared error of particles within the space's bounds. NaN targets are not scored."""

    def __init__(self, space: Space, x: Floats, y: Floats, classify: bool) -> None:
        room, channels, order = space.room
        self._width = width = lane_width("reset")
        self._score = score_kernel(width)
        self._sizes = room, order, channels, len(space.t), space.outputs, int(space.squash)
        self._t, self._q = (in_lanes(v[:, None], TIME_LANES, 0)[:, 0] for v in (space.t, quadrature(space.t)))
        self._data = in_lanes(x.reshape(len(x), -1), width, 0), in_lanes(y, width, np.nan), classify
        self._count = np.count_nonzero(np.isfinite(y))
        self._rows = math.prod(space.room) // TIME_LANES + 1 + len(self._t)
        self._size = offsets(self._sizes)[3] if space.squash else space.outputs * (x[0].size + 1)
        # A layer's last tile runs past its end.
        self._spare, self._work = TILE * (x[0].size + room + 1), max(room, TILE * space.outputs) + TILE
        self._multiply_adds = x.size * (room if space.squash else space.outputs)

    def __call__(self, particles: Floats) -> Floats:
        totals = aligned(np.float64, len(particles), self._width)

        def score(first: int, stop: int) -> None:
            some = particles[first:stop]
            dense = np.zeros(len(some) * self._size + self._spare, np.float32)
            rows, work = (
                aligned(np.float32, self._rows, TIME_LANES),
                aligned(np.float32, 2, self._work, self._width),
            )
            expand(some, self._sizes, self._t, self._q, rows, rows.reshape(-1), dense)
            self._score(some, self._sizes, dense, self._data, work, totals[first:stop])

        in_parts(score, len(particles), len(particles) * self._multiply_adds // _WORK_PER_THREAD)
        errors: Floats = totals.sum(axis=1) / self._count
        return errors
