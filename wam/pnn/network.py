"""A trained process neural network.

A file's group `network` holds the times `t` on [0, 1]; `pivot`, `knee`, `centre` and `scale` by `[channel,
time]`, where x becomes asinh((x - pivot) / knee) if the knee is above 0, and then (x - centre) / scale;
`weights`, `thresholds`, `readout`, `bias` and `direct` as below; and PSO-LM's `coefficients`, `means` and
`widths` (standard deviations) by `[neuron, channel, component]`. Beside it are a classifier's `classes`, and
a table model's columns, window and rate in `table`.
"""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from powersim.support.arrays import Floats
from wam.pnn.functions import Mixtures, quadrature

BLOCK = 8192
HEAVY_KURTOSIS = 5


def logistic(z: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(z / 2)


@dataclass(frozen=True)
class Scaling:
    """Inputs to unit size. With a `knee` above 0, x first becomes asinh((x - pivot) / knee)."""

    pivot: Floats
    knee: Floats
    centre: Floats
    scale: Floats

    def __call__(self, x: Floats) -> Floats:
        if self.knee.all():
            x = np.arcsinh((x - self.pivot) / self.knee)
        return (x - self.centre) / self.scale

    @classmethod
    def of(cls, x: Floats, by_time: bool, compress: bool) -> Self:
        """One scale for each channel, or for each of its times too."""
        pivot, knee = np.zeros((2, *x.shape[1:]))
        if compress:
            some = x[:: len(x) // 20_000 + 1]
            pivot = np.median(some, axis=0)
            # A tenth of the usual departure, so that in sparse counts "none" stands apart from "a few".
            departures = np.where(some == pivot, np.nan, np.abs(some - pivot))
            departures[0, np.isnan(departures).all(axis=0)] = 1.0
            knee = np.nanmedian(departures, axis=0) / 10
            # Light-tailed inputs would only be distorted, so their knee lies far beyond their values.
            squares = (some - some.mean(axis=0)) ** 2
            heavy = np.mean(squares**2, axis=0) > HEAVY_KURTOSIS * squares.mean(axis=0) ** 2
            knee = np.where(heavy, knee, 1000 * knee)
            x = np.arcsinh((x - pivot) / knee)
        axes = (0,) if by_time else (0, 2)
        centre, scale = (
            np.broadcast_to(f(x, axes, keepdims=True)[0], pivot.shape) for f in (np.mean, np.std)
        )
        return cls(pivot, knee, centre, np.where(scale > 1e-12 * np.abs(centre), scale, 1.0))


@dataclass(frozen=True)
class Layers:
    """h = f(sum_i integral w_ji(t) x_i(t) dt - thresholds), and the output is readout h + bias.

    `weights[neuron, channel, time]` holds w at the sample times. PSO-LM also has them as `mixtures`.
    """

    weights: Floats
    thresholds: Floats
    readout: Floats
    bias: Floats
    mixtures: Mixtures | None = None

    def __call__(self, x: Floats, t: Floats, squash: bool) -> Floats:
        flat = x.reshape(len(x), x.shape[1] * x.shape[2])
        hidden = flat @ (self.weights * quadrature(t)).reshape(-1, flat.shape[1]).T - self.thresholds
        outputs: Floats = (np.tanh(hidden) if squash else hidden) @ self.readout.T + self.bias
        return outputs


@dataclass(frozen=True)
class ProcessNetwork:
    """Scaled inputs at the times `t` go through `layers` and, in parallel, through one linear process neuron
    for each output, whose weight functions are `direct[output, channel, time]`."""

    t: Floats
    scaling: Scaling
    layers: Layers
    direct: Floats
    squash: bool

    def __call__(self, x: Floats) -> Floats:
        """`x[sample, channel, time]` -> `[sample, output]`, before any logistic function."""
        outputs = np.empty((len(x), len(self.direct)))
        direct = (self.direct * quadrature(self.t)).reshape(len(self.direct), -1).T
        for start in range(0, len(x), BLOCK):
            scaled = self.scaling(x[start : start + BLOCK])
            linear = scaled.reshape(len(scaled), -1) @ direct
            outputs[start : start + BLOCK] = linear + self.layers(scaled, self.t, self.squash)
        return outputs

    def response(self) -> Floats:
        """The whole network's weight function `[output, channel, time]` near the mean input.

        It is in the inputs' own units, or in their compressed units where the scaling has a knee.
        """
        layers = self.layers
        slopes = 1 - np.tanh(layers.thresholds) ** 2 if self.squash else 1.0
        total: Floats = self.direct + np.einsum("oj,jis->ois", layers.readout * slopes, layers.weights)
        return total / self.scaling.scale

    def stored(self) -> dict[str, Any]:
        parts = self, self.scaling, self.layers, *filter(None, [self.layers.mixtures])
        arrays = {name: x for part in parts for name, x in vars(part).items() if isinstance(x, np.ndarray)}
        return arrays | {"activation": "tanh" if self.squash else "linear"}

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> Self:
        def made(kind: type, **given: Any) -> Any:
            names = {field.name for field in fields(kind)} - set(given)
            return kind(**{name: np.asarray(stored[name], np.float64) for name in names}, **given)

        layers = made(Layers, mixtures=made(Mixtures) if "means" in stored else None)
        network: Self = made(cls, scaling=made(Scaling), layers=layers, squash=stored["activation"] == "tanh")
        if not np.isfinite(network(np.zeros((1, *network.direct.shape[1:])))).all():
            raise ValueError("its weights are not finite")
        return network
