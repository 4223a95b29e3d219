"""The WECC controls of an inverter plant. The electrical ones return currents, and the plant's references.

VDIP, VUP and VFRZ act over a band of 0.01 p.u. On a sharp threshold, a plant that lifts its own voltage
across it would chatter for ever.
"""

import numpy as np

from powersim.models.blocks import Blocks, Limit, nonzero
from powersim.models.inverter import Inverter
from powersim.models.limiters import between
from powersim.models.meters import frequency_deviation
from powersim.models.phasors import Phasor
from powersim.models.registry import Parameters, model
from powersim.models.signals import Signal, Value, clip, initial, maximum, minimum, sqrt, table, where
from powersim.support.arrays import Floats

# A threshold of voltage acts over this width, p.u. On a sharp one, a plant that lifts its own voltage
# across it would chatter for ever.
THRESHOLD_WIDTH = 0.01
_LEAST_VOLTAGE = 0.01
_LONG_AGO = 1e4  # seconds


def _below(voltage: Signal, threshold: Floats) -> Signal:
    return clip((threshold - voltage) / THRESHOLD_WIDTH + 0.5, 0.0, 1.0)


def _frozen_lag(
    s: Blocks, name: str, u: Signal, time: Floats, dip: Signal, rates: Limit | None, limit: Limit | None
) -> Signal:
    if s.is_zero(time):
        return s.limit(u, limit)
    x = s.state(name, u.initial, limit)
    s.derive(x, s.limit((u - x) / nonzero(time), rates) * (1.0 - dip))
    return x


class _Electrical:
    """What REECA1 and REECB1 share. `injection` is the reactive current that a voltage error calls for."""

    def __init__(self, p: Parameters, s: Blocks, unit: Inverter) -> None:
        self.p, self.s, self.unit = p, s, unit
        watched = unit.vt if s.when(p.BUSR == 0) else unit.element.voltage_at(p.BUSR).magnitude()
        self.sensed = s.lag("sensed voltage", watched, p.TRV)
        self.divisor = maximum(self.sensed, _LEAST_VOLTAGE)
        unit.dip = maximum(_below(unit.vt, p.VDIP), 1.0 - _below(unit.vt, np.where(p.VUP > 0, p.VUP, 99.0)))
        error = np.where(p.VREF0 == 0, watched.initial, p.VREF0) - self.sensed
        self.injection = clip(s.deadband(error, p.DBD1, p.DBD2) * p.KQV, p.IQL1, p.IQH1)
        self.most = s.ceiling(np.hypot(unit.ip0, unit.iq0), np.where(p.IMAX > 0, p.IMAX, 99.0), "IMAX")

    def currents(
        self, injection: Signal, ceilings: tuple[Value, Value], bias: Floats, follows_speed: bool
    ) -> tuple[Signal, Signal, Signal]:
        """The active current before its limit, that limit, and the reactive current."""
        p, s, unit = self.p, self.s, self.unit
        iq0 = unit.iq0 - injection.initial
        holds_voltage = s.when(p.QFLAG != 0)
        takes_voltage = holds_voltage and s.when(p.VFLAG == 0)
        q0 = (
            self.sensed.initial - bias
            if takes_voltage
            else unit.qe.initial
            if holds_voltage
            else iq0 * self.divisor.initial
        )
        reference, power = unit.references(q0, unit.ip0 * self.divisor.initial)
        if takes_voltage and not unit.has("plant"):
            reference += unit.drive("vref")
        if not takes_voltage and s.when((p.PFFLAG != 0) & (np.abs(unit.pe.initial) > 1e-6)):
            reference = s.lag("sensed power", unit.pe, p.TP) * (q0 / unit.pe.initial)
        elif not (takes_voltage or unit.has("plant")):
            reference += unit.element.input("dqref")

        if follows_speed:
            power *= unit.generator_speed / unit.generator_speed.initial
        ramps = Limit(
            np.where(p.DPMIN == 0, -99.0, p.DPMIN), np.where(p.DPMAX == 0, 99.0, p.DPMAX), "DPMIN", "DPMAX"
        )
        bounds = between(p, "PMIN", "PMAX")
        unit.power_order = _frozen_lag(s, "power order", power, p.TPORD, unit.dip, ramps, bounds)
        ip = unit.power_order / self.divisor

        ip_most, iq_most = (minimum(Signal(initial(self.most) + s.zero), ceiling) for ceiling in ceilings)
        has_active_priority = s.when(p.PQFLAG != 0)
        if has_active_priority:
            iq_most = minimum(iq_most, self._left_by(minimum(ip, ip_most)))
        limit = s.widened(unit.iq0, Limit(-iq_most, iq_most, "Iqmin", "Iqmax"))
        if holds_voltage:
            iq = self._hold_voltage(
                reference + bias if takes_voltage else self._hold_power(reference), iq0, limit
            )
        else:
            iq = _frozen_lag(s, "reactive current", reference / self.divisor, p.TIQ, unit.dip, None, None)
        iq = s.limit(iq + injection, limit)
        return ip, ip_most if has_active_priority else minimum(ip_most, self._left_by(iq)), iq

    def _left_by(self, current: Signal) -> Signal:
        return sqrt(maximum(self.most * self.most - current * current, 0.0))

    def _hold_power(self, reference: Signal) -> Signal:
        p, s, unit = self.p, self.s, self.unit
        error = s.limit(reference, between(p, "QMIN", "QMAX")) - unit.qe
        limit = between(p, "VMIN", "VMAX")
        return s.pi("reactive power control", error, (p.KQP, p.KQI), self.sensed.initial, limit, unit.dip)

    def _hold_voltage(self, reference: Signal, iq0: Floats, limit: Limit) -> Signal:
        p, s = self.p, self.s
        error = s.limit(reference, between(p, "VMIN", "VMAX")) - self.sensed
        return s.pi("voltage control", error, (p.KVP, p.KVI), iq0, limit, self.unit.dip)


def _active(s: Blocks, ip: Signal, most: Signal) -> Signal:
    return s.limit(ip, Limit(0.0, most, "Ipmin", "Ipmax"))


@model(
    "electrical",
    "BUSR PFFLAG VFLAG QFLAG PQFLAG VDIP VUP TRV DBD1 DBD2 KQV IQH1 IQL1 VREF0 TP QMAX QMIN VMAX VMIN "
    "KQP KQI KVP KVI TIQ DPMAX DPMIN PMAX PMIN IMAX TPORD",
)
def reecb1(p: Parameters, s: Blocks, unit: Inverter) -> tuple[Signal, Signal]:
    """Electrical control of a solar plant, whose reactive injection is always on."""
    control = _Electrical(p, s, unit)
    ip, most, iq = control.currents(control.injection, (99.0, 99.0), s.zero, follows_speed=False)
    return _active(s, ip, most), iq


def _voltage_dependent(p: Parameters, s: Blocks, axis: str, voltage: Signal) -> Value:
    """The ceiling through the points VP1, IP1... or VQ1, IQ1..., if they are given."""
    points = [(getattr(p, f"V{axis}{k}"), getattr(p, f"I{axis}{k}")) for k in range(1, 5)]
    return 99.0 if s.when(np.abs(points).sum(axis=(0, 1)) == 0) else table(voltage, points)


@model(
    "electrical",
    "BUSR PFFLAG VFLAG QFLAG PFLAG PQFLAG VDIP VUP TRV DBD1 DBD2 KQV IQH1 IQL1 VREF0 IQFRZ THLD THLD2 TP "
    "QMAX QMIN VMAX VMIN KQP KQI KVP KVI VBIAS TIQ DPMAX DPMIN PMAX PMIN IMAX TPORD "
    "VQ1 IQ1 VQ2 IQ2 VQ3 IQ3 VQ4 IQ4 VP1 IP1 VP2 IP2 VP3 IP3 VP4 IP4",
)
def reeca1(p: Parameters, s: Blocks, unit: Inverter) -> tuple[Signal, Signal]:
    """Electrical control of a wind plant, which injects reactive current in a dip and for a time after."""
    control = _Electrical(p, s, unit)
    injection = control.injection * unit.dip
    if not s.when((p.THLD == 0) & (p.THLD2 == 0)):
        is_over = unit.dip < 0.5
        since = s.timer("since dip", is_over, _LONG_AGO)
    if not s.when(p.THLD == 0):
        held = control.injection if s.when(p.THLD < 0) else p.IQFRZ
        injection += (1.0 - unit.dip) * where(s.switch("injection", since < np.abs(p.THLD)), held, 0.0)
    ceilings = _voltage_dependent(p, s, "P", control.sensed), _voltage_dependent(p, s, "Q", control.sensed)
    ip, most, iq = control.currents(injection, ceilings, p.VBIAS, s.when(p.PFLAG != 0))
    if not s.when(p.THLD2 <= 0):
        most = s.hold("active current limit", most, is_over * (since < p.THLD2))
    return _active(s, ip, most), iq


def _delivered(p: Parameters, s: Blocks, unit: Inverter) -> tuple[Phasor, Phasor]:
    """The voltage and current where the plant is metered: into branch FROM, TO, ID, or at its bus."""
    if s.when((p.FROM == 0) | (p.TO == 0)):
        return unit.voltage, unit.current
    voltage, current = unit.element.branch_named(p.FROM, p.TO, p.ID)
    return voltage, current.scaled(1 / unit.scale)


@model(
    "plant",
    "BUSR FROM TO 'ID' VCFLAG REFFLAG FFLAG TFLTR KP KI TFT TFV VFRZ RC XC KC EMAX EMIN DBD1 DBD2 QMAX QMIN "
    "KPG KIG TP FDBD1 FDBD2 FEMAX FEMIN PMAX PMIN TG DDN DUP",
    "REPCTA1",
)
def repca1(p: Parameters, s: Blocks, unit: Inverter) -> tuple[Signal, Signal]:
    """Plant control of voltage or reactive power, and of frequency."""
    voltage, current = _delivered(p, s, unit)
    regulated = unit.element.voltage_at(p.BUSR)
    size, reactive = regulated.magnitude(), voltage.cross(current)
    if s.when(p.REFFLAG == 0):
        wanted = reactive.initial + unit.element.input("dqref")
        error = wanted - s.lag("sensed reactive power", reactive, p.TFLTR)
    else:
        if s.when(p.VCFLAG == 0):
            compensated = size + reactive * p.KC
        else:
            compensated = regulated.minus(current.times(p.RC + 1j * p.XC)).magnitude()
        error = unit.drive("vref") + compensated.initial - s.lag("sensed voltage", compensated, p.TFLTR)
    error = s.limit(s.deadband(error, p.DBD1, p.DBD2), between(p, "EMIN", "EMAX"))
    limit = between(p, "QMIN", "QMAX")
    order = s.pi(
        "reactive control", error, (p.KP, p.KI), unit.q0, limit, _below(size, p.VFRZ - THRESHOLD_WIDTH / 2)
    )
    q = s.lead_lag("lead-lag", order, p.TFT, p.TFV)
    if s.when(p.FFLAG == 0):
        return q, Signal(unit.p0)

    power = voltage.dot(current)
    error = power.initial + unit.element.input("dpref") - s.lag("sensed power", power, p.TP)
    if not s.when((p.DDN == 0) & (p.DUP == 0)):
        fall = s.deadband(-frequency_deviation(s, regulated, unit.case.frequency), p.FDBD1, p.FDBD2)
        error += fall * np.abs(p.DDN) + maximum(fall, 0.0) * (p.DUP - np.abs(p.DDN))
    error = s.limit(error, between(p, "FEMIN", "FEMAX"))
    order = s.pi("active control", error, (p.KPG, p.KIG), unit.p0, between(p, "PMIN", "PMAX"))
    return q, s.lag("power order", order, p.TG)
