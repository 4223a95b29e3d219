"""Loads. The matrix holds each one's admittance at its initial voltage, and a current makes up the rest.

By PSS/E's conventions, constant power falls along two parabolas below 0.7 p.u., and constant current below
0.5 p.u. by OpenIPSL's fit to PSS/E's curve.

The IEEL models cover the loads of a bus, owner, zone or area, or all, in that order of precedence, and an ID
of * is any load. P = P0 (A1 v^N1 + A2 v^N2 + A3 v^N3) (1 + A7 df) for v = V / V0, and Q likewise. A term is
an impedance below 0.7 p.u. if its exponent is under 1, and otherwise below 0.5 p.u.
"""

from dataclasses import dataclass

import numpy as np

from powersim.models.blocks import Blocks
from powersim.models.element import Element, Setting
from powersim.models.meters import frequency_deviation
from powersim.models.phasors import Phasor
from powersim.models.registry import Parameters, model
from powersim.models.signals import Signal, Value, clip, exp, if_above, log, maximum, minimum
from powersim.support.arrays import Complexes, Ints

# Below these voltages constant power and constant current give way.
_POWER_KNEE, _CURRENT_KNEE = 0.7, 0.5
# Above this they are impedances: a fault behind a series capacitor can otherwise leave no solution.
_CEILING = 1.4
# OpenIPSL's fit to PSS/E's constant current below its knee: a b V^(b - 1) exp(-a V^b).
_FIT_A, _FIT_B = 1.502, 1.769
_LEAST_VOLTAGE = 0.01  # below it that curve's admittance would grow without bound


def admittance_of(power: Complexes, voltage: Complexes) -> Complexes:
    return np.asarray(power.conj() / np.abs(voltage) ** 2)


def _constant_current(vm: Signal, as_psse: bool) -> Signal:
    """A constant current's admittance, over what it is at first."""
    if as_psse:
        held = clip(vm, _LEAST_VOLTAGE, _CEILING)
        raised = exp(log(held) * _FIT_B)
        fading = raised / held * exp(raised * -_FIT_A) * (_FIT_A * _FIT_B)
        admittance = if_above(held, _CURRENT_KNEE, 1.0, minimum(fading, 1.0)) / held
    else:
        admittance = 1.0 / clip(vm, _CURRENT_KNEE, _CEILING)
    return admittance / admittance.initial


def _constant_power(vm: Signal, as_psse: bool) -> Signal:
    """A constant power's admittance, over what it is at first. PSS/E's falls along two parabolas."""
    held = clip(vm, _POWER_KNEE / 2 if as_psse else _POWER_KNEE, _CEILING)
    admittance = 1.0 / held**2
    if as_psse:
        admittance *= 1.0 - maximum(1.0 - held / _POWER_KNEE, 0.0) ** 2 * 2.0
    return admittance / admittance.initial


def _draw(element: Element, g: Value, b: Value) -> None:
    """Draw the current of g + jb beyond the admittance in the matrix."""
    voltage = element.voltage
    element.inject(Phasor(voltage.imag * b - voltage.real * g, -(voltage.real * b + voltage.imag * g)))


def zip_loads(
    setting: Setting, buses: Ints, shared: Complexes, impedance: Complexes, current: Complexes
) -> Element:
    """The power `shared` follows the case's shares, and the inputs g and b. The other two keep their kind."""
    element = Element(
        setting, "load", buses, [str(setting.network.case.buses[k].number) for k in buses], buses
    )
    case, vm = element.case, element.voltage.magnitude()
    has_current = not element.s.when(current == 0)
    element.admittance = admittance_of(shared + impedance + current, element.voltage.initial)
    shared, current = (admittance_of(power, element.voltage.initial) for power in (shared, current))
    g: Value = 0.0
    b: Value = 0.0
    for part, curve in ((1, _constant_current), (2, _constant_power)):
        is_shared = case.load_p[part] or case.load_q[part]
        if is_shared or (has_current and part == 1):
            change = curve(vm, case.strict_psse) - 1.0
            if is_shared:
                g = change * case.load_p[part] * element.input("g", shared.real) + g
                b = change * case.load_q[part] * element.input("b", shared.imag) + b
            if has_current and part == 1:
                g, b = change * current.real + g, change * current.imag + b
    if isinstance(g, Signal):
        _draw(element, g, b)
    return element


def dc_terminals(setting: Setting, members: Ints, power: Complexes) -> Element:
    """The ends of DC lines, and STATCOMs, hold the `power` that they inject. Below the knee it fades."""
    buses = setting.network.converter_bus[members]
    element = Element(
        setting, "converter", members, [str(setting.network.case.buses[k].number) for k in buses], buses
    )
    drawn = admittance_of(-power, element.voltage.initial)
    change = _constant_power(element.voltage.magnitude(), as_psse=False) - 1.0
    element.admittance = drawn
    _draw(element, change * drawn.real, change * drawn.imag)
    return element


@dataclass(frozen=True)
class Demand:
    """What a load model is offered: its bus's voltage, as a phasor and as a magnitude, and `element`."""

    element: Element
    vm: Signal


def modelled_loads(setting: Setting, members: Ints, power: Complexes) -> Element:
    """Loads with a dyr model, which returns their conductance and susceptance over those at first."""
    loads = [setting.network.case.loads[k] for k in members]
    buses = setting.network.positions(load.bus for load in loads)
    element = Element(setting, "modelled load", members, [f"{load.bus}_{load.id}" for load in loads], buses)
    element.devices = {"load": [load.device for load in loads if load.device]}
    element.admittance = admittance = admittance_of(power, element.voltage.initial)
    g, b = element.run("load", Demand(element, element.voltage.magnitude()))
    if isinstance(g, Signal) or isinstance(b, Signal):
        _draw(element, (g - 1.0) * admittance.real, (b - 1.0) * admittance.imag)
    return element


@model("load", "A1 A2 A3 A4 A5 A6 A7 A8 N1 N2 N3 N4 N5 N6", "IEELOW", "IEELZN", "IEELAR", "IEELAL")
def ieelbl(p: Parameters, s: Blocks, load: Demand) -> tuple[Value, Value]:
    """IEEE load: P = P0 (A1 v^N1 + A2 v^N2 + A3 v^N3) (1 + A7 df), and Q likewise, with v = V / V0."""
    element, factors = load.element, []
    df = (
        None
        if s.when((p.A7 == 0) & (p.A8 == 0))
        else frequency_deviation(s, element.voltage, element.case.frequency)
    )
    for terms, sensitivity in (
        (((p.A1, p.N1), (p.A2, p.N2), (p.A3, p.N3)), p.A7),
        (((p.A4, p.N4), (p.A5, p.N5), (p.A6, p.N6)), p.A8),
    ):
        total = np.sum([share for share, _ in terms], axis=0)
        s.require(total != 0, "the shares of its active or its reactive power add up to zero")
        factor: Value = 1.0
        for share, exponent in terms:
            if not s.when((share == 0) | (exponent == 2)):
                held = clip(load.vm, np.where(exponent < 1, _POWER_KNEE, _CURRENT_KNEE), _CEILING)
                factor = ((held / held.initial) ** (exponent - 2) - 1.0) * (share / total) + factor
        factors.append(factor if df is None else (df * sensitivity + 1.0) * factor)
    return factors[0], factors[1]
