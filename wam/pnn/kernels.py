"""A whole swarm's squared error, in float32 lanes.

A particle is equation (4): k, m, then a, u and log sigma as `[neuron, channel, component]` with room for the
largest k and m, then the thresholds, the readout `[output, neuron]` and the outputs' bias.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from powersim.compiler.kernels import compiled, inlined
from powersim.compiler.lanes import Lanes, accumulate, fetch, larger, residual, store, zeros
from powersim.support.arrays import Floats, Singles
from wam.pnn.functions import GAUSSIAN_PEAK
from wam.srn.batch import TILE, layer, tanh

TIME_LANES = 16

# The largest m and k, the counts of channels, times and outputs, and whether the neurons use tanh.
Sizes = tuple[int, int, int, int, int, int]
# `x[block, input, sample]`, `y[block, output, sample]`, and whether they are classes.
Data = tuple[Singles, Singles, bool]


@inlined
def _decay(z: Lanes) -> Lanes:
    """exp(z) for z <= 0, within 1e-6: the 16th power of a Taylor series."""
    z = larger(z, -24.0) * (-1 / 16)
    y = (((((z * (1 / 720) + 1 / 120) * z + 1 / 24) * z + 1 / 6) * z + 0.5) * z + 1.0) * z + 1.0
    y = y * y
    y = y * y
    y = y * y
    return (z * 0.0 + 1.0) / (y * y)


@inlined
def _sharpen(particle: Floats, start: int, count: int, rows: Singles, flat: Singles, zero: Lanes) -> None:
    """1 / sigma for every component, into `rows`, of which `flat` is another view. Sigma is at most 1."""
    for index in range(count):
        flat[index] = particle[start + index]
    for row in range(-(-count // rows.shape[1])):
        store(rows, row, (zero + 1.0) / _decay(fetch(rows, row, zero)))


@inlined
def offsets(sizes: Sizes) -> tuple[int, int, int, int]:
    """Where a tanh network's thresholds, readout and bias start after its weights, and where it ends."""
    room, _, channels, times, outputs, _ = sizes
    readout = room * channels * times + room
    return readout - room, readout, readout + outputs * room, readout + outputs * room + outputs


@compiled("process network")
def expand(
    particles: Floats, sizes: Sizes, t: Singles, q: Singles, rows: Singles, flat: Singles, dense: Singles
) -> None:
    """Each particle as a plain network over the samples, into `dense`, which starts as zeros.

    The lanes hold times. Linear neurons are summed into one per output, and all their biases come last.
    """
    zero = zeros(np.float32, TIME_LANES)
    room, order, channels, times, outputs, squash = sizes
    count, inputs, width = room * channels * order, channels * times, t.shape[1]
    thresholds = 2 + 3 * count
    readout, sampled = thresholds + room, len(rows) - len(t)
    at_thresholds, at_readout, at_bias, size = offsets(sizes)
    for p in range(len(particles)):
        particle, out = particles[p], dense[p * (size if squash else outputs * inputs) :]
        k, m = int(particle[0] + 0.5), int(particle[1] + 0.5)
        _sharpen(particle, 2 + 2 * count, m * channels * order, rows, flat, zero)
        for output in range(outputs):
            gains, bias = particle[readout + output * room :], particle[readout + outputs * room + output]
            if squash:
                out[at_bias + output] = bias
                for j in range(m):
                    out[at_thresholds + j] = -particle[thresholds + j]
                    out[at_readout + output * m + j] = gains[j]
            else:
                for j in range(m):
                    bias -= gains[j] * particle[thresholds + j]
                dense[len(particles) * outputs * inputs + p * outputs + output] = bias
        for j in range(m):
            for i in range(channels):
                first = (j * channels + i) * order
                for block in range(len(t)):
                    w = zero
                    for at in range(first, first + k):
                        z = (fetch(t, block, zero) + -particle[2 + count + at]) * flat[at]
                        w = w + _decay(z * z * -0.5) * (GAUSSIAN_PEAK * particle[2 + at] * flat[at])
                    store(rows, sampled + block, w * fetch(q, block, zero))
                values = flat[sampled * width :]
                for output in range(1 if squash else outputs):
                    gain = 1.0 if squash else particle[readout + output * room + j]
                    target = out[(j if squash else output) * inputs + i * times :]
                    for s in range(times):
                        target[s] += gain * values[s]


@inlined
def _squared_error(z: Singles, first: int, y: Singles, classify: bool, zero: Lanes) -> Lanes:
    """Summed over the outputs, which start at row `first` of z."""
    total = zero
    for output in range(len(y)):
        answer = fetch(z, first + output, zero)
        error = residual(tanh(answer * 0.5) * 0.5 + 0.5 if classify else answer, fetch(y, output, zero))
        total = total + error * error
    return total


@cache
def score_kernel(width: int) -> Callable[..., None]:
    """For `width` samples at once. One kernel serves networks of every size."""

    @compiled("process network")
    def score(
        particles: Floats, sizes: Sizes, dense: Singles, data: Data, work: Singles, totals: Floats
    ) -> None:
        """Add the squared errors to `totals[particle, lane]`."""
        (x, y, classify), (_, _, channels, times, outputs, squash) = data, sizes
        inputs, hidden, z, zero = channels * times, work[0], work[1], zeros(np.float32, width)
        thresholds, readout, bias, size = offsets(sizes)
        biases = len(particles) * outputs * inputs
        for block in range(len(x)):
            # The linear networks of several particles make one matrix, so that they share each load of x.
            for first in range(0, len(particles), 1 if squash else TILE):
                count, row = 1 if squash else min(TILE, len(particles) - first), first * outputs
                source, start, columns, at = x[block], row * inputs, inputs, biases + row
                if squash:
                    own, m = first * size, int(particles[first, 1] + 0.5)
                    layer(
                        dense,
                        (own, inputs, 1),
                        m,
                        inputs,
                        source,
                        dense,
                        own + thresholds,
                        hidden,
                        True,
                        zero,
                    )
                    source, start, columns, at = hidden, own + readout, m, own + bias
                layer(dense, (start, columns, 1), count * outputs, columns, source, dense, at, z, False, zero)
                for p in range(count):
                    accumulate(totals, first + p, _squared_error(z, p * outputs, y[block], classify, zero))

    return score
