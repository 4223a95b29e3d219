"""Phasors, and what is measured from a bus's voltage."""

import math
from typing import NamedTuple

import numpy as np

from powersim.models.blocks import Blocks
from powersim.models.signals import Signal, Value, maximum, sqrt
from powersim.support.arrays import Complexes

RATE_FILTER_TIME = 0.02  # seconds, of the lag through which frequency and dV/dt are seen


class Phasor(NamedTuple):
    real: Signal
    imag: Signal

    @property
    def initial(self) -> Complexes:
        return np.asarray(self.real.initial + 1j * self.imag.initial)

    def times(self, factor: Complexes) -> "Phasor":
        a, b = factor.real, factor.imag
        return Phasor(self.real * a - self.imag * b, self.real * b + self.imag * a)

    def scaled(self, factor: Value) -> "Phasor":
        return Phasor(self.real * factor, self.imag * factor)

    def minus(self, other: "Phasor") -> "Phasor":
        return Phasor(self.real - other.real, self.imag - other.imag)

    def dot(self, other: "Phasor") -> Signal:
        return self.real * other.real + self.imag * other.imag


def magnitude(voltage: Phasor) -> Signal:
    return sqrt(voltage.dot(voltage))


def frequency_deviation(s: Blocks, voltage: Phasor, nominal: float) -> Signal:
    """The speed, p.u., at which the lagged voltage turns. Lagging the phasor spares unwrapping an angle."""
    time = np.full((len(voltage.real.initial), 1), RATE_FILTER_TIME)
    lagged = Phasor(*(s.lag("frequency filter", part, time) for part in voltage))
    turn = lagged.real * voltage.imag - lagged.imag * voltage.real
    return turn / maximum(lagged.dot(lagged), 0.01) / (RATE_FILTER_TIME * math.tau * nominal)
