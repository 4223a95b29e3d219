"""Converters and their controls, from WECC's specifications and our conventions."""

import cmath
from functools import partial
from math import inf, pi, sqrt

import numpy as np

from powersim.models.inverter import Inverter
from tests.simulator.diagrams.bench import (
    CURRENT,
    HERTZ,
    SCALE,
    UNIT_MVA,
    Rig,
    branch_currents,
    bus_voltages,
    devices,
    diagram,
    injected,
    setting,
)
from tests.simulator.diagrams.oracle import clamp


class Plant(Inverter):
    """Keeps what each slot's model gave."""

    def __init__(self, check, *others):
        self.given = {}
        super().__init__(setting(check, devices(check, *others)), np.array([0]), np.array([[check.current]]))

    def run(self, slot):
        self.given[slot] = super().run(slot)
        return self.given[slot]


def _events(plant, size):
    inputs = plant.element.inputs
    return {name: (inputs[name], -size, size) for name in ("dvref", "dtm") if name in inputs}


def _converter_rig(check):
    plant = Plant(check, *(["REECB1"] if check.model == "REGCA1" else []))
    inputs = bus_voltages(plant.element, *((0.8, 1.2) if check.model == "REGFMA1" else (0.1, 1.5)))
    if check.model == "REGCA1":
        ip, iq = plant.given["electrical"]
        inputs |= {"ip": (ip, 0, 1.4), "iq": (iq, -1.4, 1.4)}
    else:
        inputs |= _events(plant, 0.2)
    constants = {"i0": check.current / SCALE, "z": plant.source_impedance}
    return Rig([plant.element], inputs, [injected(plant.element), plant.pe, plant.qe], constants)


def _terminals(u, current):
    power = u.v1 * current.conjugate()
    return current * SCALE, power.real, power.imag


@diagram(
    _converter_rig,
    "REGCA1",
    "1 0.02 3 0.9 0.5 0.95 1.15 0.8 0.4 -0.6 0.03 2.5 4 -5 0.7",
    {"current": CURRENT * cmath.exp(0.6j), "LVPLSW": 0, "RRPWR": 0},
    {"VOLIM": 1.01, "LVPNT1": 1.1, "TG": 0, "TFLTR": 0, "IQRMAX": 0},
    step=5e-5,
    seconds=2,
)
def _regca1(p, b, u):
    v = abs(u.v1)
    angle = b.state("angle", cmath.phase(u.v1))
    error = v * cmath.sin(cmath.phase(u.v1) - angle).real
    pull = error * clamp(0.05 + 4.75 * (v - 0.3), 0.05, 1)
    slowing = 0.6 * clamp(b.lag("locking error", abs(error), 0.005) - 0.05, 0, 0.05)
    b.rates["angle"] = pull / (1e-4 + slowing)
    gain, overvoltage = clamp((v - p.LVPNT0) / (p.LVPNT1 - p.LVPNT0), 0, 1), p.KHV * max(v - p.VOLIM, 0)
    sensed, lvpl = b.lag("sensor", v, p.TFLTR), inf
    if p.LVPLSW and sensed <= p.BRKPT:
        lvpl = p.LVPL1 * max(sensed - p.ZEROX, 0) / (p.BRKPT - p.ZEROX)
    aligned = b.first("aligned", u.i0 * cmath.exp(-1j * angle))
    ip = b.values["ip"] = min(b.first("ip", aligned.real / (gain or 1)), lvpl)
    iq, time = b.state("iq", overvoltage - aligned.imag), max(p.TG, 1e-4)
    rise = min((u.ip - ip) / time, p.RRPWR or inf)
    b.rates["ip"] = 0 if ip >= lvpl and rise > 0 else rise
    recovery = (-inf, p.IQRMAX or inf) if aligned.imag < 0 else (p.IQRMIN or -inf, inf)
    b.rates["iq"] = clamp((u.iq - iq) / time, *recovery)
    return _terminals(u, complex(ip * gain, -max(iq - overvoltage, min(iq, p.IOLIM))) * cmath.exp(1j * angle))


def clamped_pi(b, name, error, kp, ki, start, low, high, running=1.0):
    """WECC's PI block, whose integral and sum have the same limits."""
    integral = b.state(name, start - kp * error, *((low, high) if ki else ()))
    b.rates[name] = ki * error * running
    return clamp(kp * error + integral, low, high)


@diagram(
    _converter_rig,
    "REGFMA1",
    "1 1 0.01 0.02 0.015 1.3 1.14 1.05 0.9 0.3 0.4 -0.1 0.04 0.05 0.02 0.3 0.5 6 0.3 9",
    {"VFLAG": 0, "QVFLAG": 0, "IMAX": 0},
    {"VFLAG": 0, "EMAX": 9, "EMIN": 0, "PMAX": 0.5},
    {"QVFLAG": 0, "IMAX": 0.5},
    step=1e-4,
    seconds=1.5,
)
def _regfma1(p, b, u):
    emf0 = b.first("emf0", u.v1 + u.z * u.i0)
    size, delta, dw = b.state("size", abs(emf0)), b.state("delta", cmath.phase(emf0)), b.state("dw", 0.0)
    current = (cmath.rect(size, delta) - u.v1) / u.z
    current *= min(1, max(p.IMAX or inf, abs(u.i0)) / abs(current))
    _, pe, qe = _terminals(u, current)
    pe, qe = b.lag("p", pe, p.TPF), b.lag("q", qe, p.TQF)

    def overload(name, power, kp, ki, *limits):
        low, high = b.widened(name, power, *limits)
        above, below = b.state((name, 1), 0.0, -inf, 0), b.state((name, 0), 0.0, 0, inf)
        b.rates[name, 1], b.rates[name, 0] = ki * (high - power), ki * (low - power)
        return min(kp * (high - power) + above, 0) + max(kp * (low - power) + below, 0)

    order = b.first("vref", (abs(u.v1) if p.VFLAG else size) + p.MQ * qe) + u.dvref - p.MQ * qe
    order += overload("q limit", qe, p.KPQMAX, p.KIQMAX, p.QMIN, p.QMAX)
    if p.VFLAG:
        order = clamped_pi(b, "pi", order - b.lag("v", abs(u.v1), p.TVF), p.KPV, p.KIV, size, p.EMIN, p.EMAX)
    b.follow("size", clamp(order, p.EMIN, p.EMAX), 0)
    droop = p.MP * (b.first("pref", pe) + u.dtm - pe)
    b.follow("dw", droop + overload("p limit", pe, p.KPPMAX, p.KIPMAX, p.PMIN, p.PMAX), 0)
    b.rates["delta"] = 2 * pi * HERTZ * dw
    return _terminals(u, current)


@diagram(
    _converter_rig,
    "CSVGN1",
    "9 0.05 0.4 0.15 0.9 0.03 12 0.9 0.2 80",
    {"T1": 0, "VMAX": 1.5, "VMIN": -0.5},
    {"T3": 0},
    current=0.3 * cmath.exp(0.3j - 0.5j * pi),
)
def _csvgn1(p, b, u):
    capacitor = p.CBASE / UNIT_MVA
    start = b.first("start", capacitor + (u.i0 / u.v1).imag)
    reactor = b.state("reactor", start, p.RMIN / UNIT_MVA, 1)
    order = b.lead_lag(
        "second", p.K * (abs(u.v1) - u.dvref - b.first("vref", abs(u.v1) - start / p.K)), p.T2, p.T4
    )
    lagged = b.lag("first", order, p.T3, p.VMIN, p.VMAX)
    b.follow("reactor", clamp(lagged + (p.T3 and p.T1 / p.T3 * (order - lagged)), p.VMIN, p.VMAX), p.T5)
    return _terminals(u, -1j * (capacitor - reactor) * u.v1)


def _electrical_rig(check, hosts=("REPCA1", "WTDTA1")):
    plant = Plant(check, "REGCA1", *hosts)
    inputs = bus_voltages(plant.element, 0.3, 1.35) | {"pe": (plant.pe, 0, 1.2), "qe": (plant.qe, -0.6, 0.8)}
    if hosts:
        q, p = plant.given["plant"]
        reach = 0.2 if q.initial > 0.9 else 0.8
        inputs |= {"q": (q, q.initial.item() - reach, q.initial.item() + reach), "p": (p, -0.2, 1.3)}
        inputs |= {"speed": (plant.generator_speed, 0.8, 1.2)}
    inputs |= _events(plant, 0.1)
    return Rig([plant.element], inputs, list(plant.given["electrical"]), {"ip0": plant.ip0, "iq0": plant.iq0})


def below(voltage, threshold):
    """1 under the threshold and 0 over it, across a band of 0.01 p.u."""
    return float(np.interp(voltage, [threshold - 0.005, threshold + 0.005], [1, 0]))


def past_band(u, low, high):
    return u - clamp(u, -abs(low), abs(high))


def _table(p, axis, voltage):
    points = [[getattr(p, f"{letter}{axis}{k}", 0) for k in range(1, 5)] for letter in "VI"]
    return np.interp(voltage, *points) if any(points[0]) else inf


_NO_TABLES = {f"{letter}{axis}{k}": 0 for letter in "VI" for axis in "PQ" for k in range(1, 5)}
_SHARED = "0.85 1.2 0.02 -0.03 0.05 2.2 0.8 -0.5 0"
_REACTIVE = "0.05 0.5 -0.3 1.12 0.93 0.4 1.5 1.8 5"
_ACTIVE = "0.04 2 -3 0.95 0.1 1.15 0.06"


@diagram(
    _electrical_rig,
    "REECA1",
    f"0 0 1 1 1 0 {_SHARED} 0.15 0.1 0.2 {_REACTIVE} 0.01 {_ACTIVE} 0.3 0.4 0.5 0.7 0.8 1 1.1 1.3 "
    "0.3 0.2 0.5 0.6 0.8 0.9 1.1 1.3",
    {"VFLAG": 0, "PFLAG": 0, "PQFLAG": 1, "THLD": -0.1, "THLD2": 0},
    _NO_TABLES | {"QFLAG": 0, "PFFLAG": 1, "THLD": 0, "VREF0": 1.1},
    {"THLD": 0, "THLD2": 0, "TPORD": 0, "VUP": 0, "IMAX": 0},
)
@diagram(
    _electrical_rig,
    "REECB1",
    f"0 0 1 1 0 {_SHARED} {_REACTIVE} {_ACTIVE}",
    {"PFFLAG": 1, "PQFLAG": 1, "BUSR": 2, "DPMAX": 0, "DPMIN": 0},
    {"QFLAG": 0, "VREF0": 1.1, "IMAX": 0.6},
    {"VFLAG": 0, "KVI": 0, "rig": partial(_electrical_rig, hosts=())},
    {"QFLAG": 0, "TIQ": 0, "TRV": 0, "rig": partial(_electrical_rig, hosts=())},
)
def _electrical(p, b, u):
    is_wind, bias = u.model == "REECA1", getattr(p, "VBIAS", 0)
    v = b.lag("sensor", abs(getattr(u, f"v{int(p.BUSR) or 1}")), p.TRV)
    dip = max(below(abs(u.v1), p.VDIP), 1 - below(abs(u.v1), p.VUP) if p.VUP else 0)
    injection = clamp(p.KQV * past_band(b.first("vref0", p.VREF0 or v) - v, p.DBD1, p.DBD2), p.IQL1, p.IQH1)
    since = b.values["since"] = b.first("since", inf) if dip < 0.5 else 0.0
    b.rates["since"] = float(dip < 0.5)
    if is_wind:
        after = (injection if p.THLD < 0 else p.IQFRZ) if since < abs(p.THLD) else 0
        injection = dip * injection + (1 - dip) * after

    power = getattr(u, "p", b.first("p0", u.ip0 * v)) + u.dtm
    power *= u.speed if is_wind and p.PFLAG else 1
    order = clamp(power, p.PMIN, p.PMAX)
    if p.TPORD:
        order = b.state("order", power, p.PMIN, p.PMAX)
        b.rates["order"] = (1 - dip) * clamp((power - order) / p.TPORD, p.DPMIN or -inf, p.DPMAX or inf)
    most = max(p.IMAX or inf, abs(complex(u.ip0, u.iq0)))
    ip_most, iq_most = min(most, _table(p, "P", v)), min(most, _table(p, "Q", v))
    if p.PQFLAG:
        iq_most = min(iq_most, sqrt(most**2 - min(order / v, ip_most) ** 2))

    iq0 = b.first("iq0", u.iq0 - injection)
    takes_voltage = p.QFLAG and not p.VFLAG
    q0 = b.first("q0", v - bias if takes_voltage else u.qe if p.QFLAG else iq0 * v)
    q = getattr(u, "q", q0 + getattr(u, "dvref", 0))
    if p.PFFLAG:
        q = b.first("tangent", q0 / (u.pe or 1)) * b.lag("power", u.pe, p.TP)
    if p.QFLAG:
        wanted = clamp(q + bias, p.VMIN, p.VMAX)
        if p.VFLAG:
            wanted = clamped_pi(
                b, "q", clamp(q, p.QMIN, p.QMAX) - u.qe, p.KQP, p.KQI, v, p.VMIN, p.VMAX, 1 - dip
            )
        iq = clamped_pi(b, "v", wanted - v, p.KVP, p.KVI, iq0, -iq_most, iq_most, 1 - dip)
    elif p.TIQ:
        iq = b.state("iq", iq0)
        b.rates["iq"] = (1 - dip) * (q / v - iq) / p.TIQ
    else:
        iq = q / v
    iq = clamp(iq + injection, -iq_most, iq_most)
    if not p.PQFLAG:
        ip_most = min(ip_most, sqrt(most**2 - iq**2))
    if not (is_wind and dip < 0.5 and since < p.THLD2):
        b.values["ip most"] = ip_most
    return clamp(order / v, 0, b.values["ip most"]), iq


def _plant_rig(check):
    plant = Plant(check, "REGCA1", "REECB1")
    inputs = bus_voltages(plant.element, 0.55, 1.25) | _events(plant, 0.05)
    inputs["current"] = (plant.current, 0, 1.3)
    return Rig([plant.element], inputs, list(plant.given["plant"]), {"q0": plant.q0, "p0": plant.p0})


@diagram(
    _plant_rig,
    "REPCA1",
    "0 0 0 1 1 1 1 0.03 2.5 4 0.02 0.08 0.75 0.01 0.06 0.04 0.12 -0.1 -0.01 0.015 0.45 -0.2 "
    "0.4 1.5 0.05 -0.001 0.002 0.4 -0.5 0.95 0.3 0.1 20 12",
    {"VCFLAG": 0, "BUSR": 3, "DUP": 0, "DDN": -20},
    {"REFFLAG": 0, "FROM": 1, "TO": 2, "DUP": 0, "DDN": 0},
    {"FROM": 2, "TO": 1, "BUSR": 2, "FFLAG": 0},
)
def _repca1(p, b, u):
    regulated, voltage, current = getattr(u, f"v{int(p.BUSR) or 1}"), u.v1, u.current
    if p.FROM:
        voltage, current = (u.v1, u.v2)[int(p.FROM) - 1], branch_currents(u)[int(p.FROM) - 1] / SCALE
    power = voltage * current.conjugate()
    held = power.imag
    if p.REFFLAG:
        held = (
            abs(regulated - complex(p.RC, p.XC) * current) if p.VCFLAG else abs(regulated) + p.KC * power.imag
        )
    error = b.first("reference", held) + getattr(u, "dvref", 0) - b.lag("sensor", held, p.TFLTR)
    error = clamp(past_band(error, p.DBD1, p.DBD2), p.EMIN, p.EMAX)
    running = 1 - below(abs(regulated), p.VFRZ - 0.005)
    q = b.lead_lag("lead", clamped_pi(b, "q", error, p.KP, p.KI, u.q0, p.QMIN, p.QMAX, running), p.TFT, p.TFV)
    if not p.FFLAG:
        return q, u.p0
    fall = past_band(-b.frequency("df", regulated, HERTZ), p.FDBD1, p.FDBD2)
    error = b.first("pref", power.real) - b.lag("power", power.real, p.TP)
    error = clamp(error + min(abs(p.DDN) * fall, 0) + max(p.DUP * fall, 0), p.FEMIN, p.FEMAX)
    return q, b.lag("order", clamped_pi(b, "p", error, p.KPG, p.KIG, u.p0, p.PMIN, p.PMAX), p.TG)
