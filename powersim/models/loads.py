"""ZIP loads. As in PSS/E, constant power and current give way to impedance at low voltage."""

import numpy as np

from powersim.cases.case import Case
from powersim.models.meters import Phasor, magnitude
from powersim.models.signals import Signal, Value, maximum, minimum
from powersim.support.arrays import Complexes

POWER_KNEE = 0.7
CURRENT_KNEE = 0.5
# Also impedance above this: a fault behind a series capacitor can otherwise leave no solution.
CEILING = 1.4


def has_nonlinear_loads(case: Case) -> bool:
    return case.load_p[0] < 1 or case.load_q[0] < 1


def excess_current(case: Case, voltage: Phasor, conductance: Signal, susceptance: Signal) -> Phasor:
    """What a load injects beyond its admittance at the initial voltage, which the matrix holds."""
    vm = magnitude(voltage)
    g: Value = 0.0
    b: Value = 0.0
    for part, knee in ((1, CURRENT_KNEE), (2, POWER_KNEE)):
        if case.load_p[part] or case.load_q[part]:
            held = minimum(maximum(vm, knee), CEILING)
            ratio = held.initial / held
            relief = 1.0 - (ratio if part == 1 else ratio * ratio)
            g, b = relief * case.load_p[part] + g, relief * case.load_q[part] + b
    g, b = conductance * g, susceptance * b
    return Phasor(voltage.real * g - voltage.imag * b, voltage.real * b + voltage.imag * g)


def admittance_of(power: Complexes, voltage: Complexes) -> Complexes:
    return np.asarray(power.conj() / np.abs(voltage) ** 2)
