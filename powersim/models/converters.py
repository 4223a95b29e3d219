"""What joins a plant to its bus: the WECC converters, and a static var compensator.

In these and the plants' controls, a rate limit, IMAX, VUP or table of zeros is no limit, a deadband's signs
do not count, and VREF0 = 0 is the initial voltage. REGCA1's ACCEL is not used, and its record may stop short
of its last four values. A plant's step-up transformer is a branch, not RT and XT of its record.
"""

import numpy as np

from powersim.models.blocks import SHORTEST_TIME, Blocks, Limit, nonzero
from powersim.models.generating import SPEED_WEIGHT
from powersim.models.inverter import Inverter
from powersim.models.limiters import between
from powersim.models.phasors import Phasor
from powersim.models.registry import Parameters, model
from powersim.models.signals import Signal, clip, cos_sin, if_above, maximum, minimum, table
from powersim.network.admittance import nonzero_impedance
from powersim.support.arrays import Floats

# Seconds for the current to lock to the voltage's angle, at 1 p.u.
LOCKING_TIME = SHORTEST_TIME
_LOCKING_PACE = [(0.3, 0.05), (0.5, 1.0)]  # by voltage
_STRAIN_TIME, _STRAINED_LOCKING = 0.005, [(0.05, 0.0), (0.1, 0.03)]  # seconds, by the mean error of angle
_UNLIMITED = 1e6


def _rate(limit: Floats, is_active: object = True) -> Floats:
    """The size of a rate limit, of which zero is none."""
    return np.where((limit != 0) & np.asarray(is_active), np.abs(limit), _UNLIMITED)


def _locked_frame(s: Blocks, unit: Inverter) -> Phasor:
    """The direction of the active current, which the block diagram has follow the voltage at once.

    Near a solid fault or on a weak grid, the voltage is the plant's own making and that has no solution.
    So the lock slows at low voltage, and to a real phase-locked loop's pace while it fails to catch up.
    """
    angle = s.state("angle", np.angle(unit.v0))
    frame = Phasor(*cos_sin(angle))
    error = unit.voltage.cross(frame)
    strain = s.lag("locking error", abs(error), s.zero + _STRAIN_TIME)
    pull = error * table(unit.vt, _LOCKING_PACE)
    s.derive(angle, pull / (table(strain, _STRAINED_LOCKING) + LOCKING_TIME))
    return frame


@model(
    "converter", "LVPLSW TG RRPWR BRKPT ZEROX LVPL1 VOLIM LVPNT1 LVPNT0 IOLIM TFLTR [KHV IQRMAX IQRMIN ACCEL]"
)
def regca1(p: Parameters, s: Blocks, unit: Inverter) -> None:
    """Grid-following converter: a current source, with its low-voltage and high-voltage logic."""
    vt, power0 = unit.vt, unit.v0 * unit.i0.conj()
    frame = _locked_frame(s, unit)

    active_share = clip((vt - p.LVPNT0) / np.maximum(p.LVPNT1 - p.LVPNT0, 0.01), 0.0, 1.0)
    s.require(active_share.initial > 0, "it starts below LVPNT0, where it can give no power")
    absorbed = maximum(vt - p.VOLIM, 0.0) * p.KHV
    iq = s.state("reactive current", power0.imag / vt.initial + absorbed.initial)
    ceiling = None
    if not s.when(p.LVPLSW == 0):
        sensed = s.lag("sensed voltage", vt, p.TFLTR)
        rising = table(sensed, [(p.ZEROX, 0.0), (p.BRKPT, p.LVPL1)])
        ceiling = Limit(-_UNLIMITED, if_above(sensed, p.BRKPT, _UNLIMITED, rising), "", "LVPL")
    ip = s.state("active current", power0.real / vt.initial / active_share.initial, ceiling)

    # What the two logics take away depends on the voltage, and is nothing in normal operation.
    ordered = frame.times(Phasor(ip, -iq))
    absorbed = minimum(absorbed, maximum(iq - p.IOLIM, 0.0))
    withheld = frame.times(Phasor(ip * (active_share - 1.0), absorbed))
    for current in (ordered, withheld):
        unit.element.inject(current.scaled(unit.scale))
    unit.connect(ordered.plus(withheld))

    ip_command, iq_command = unit.commands(ip.initial, iq.initial)
    time = nonzero(p.TG)
    s.derive(ip, minimum((ip_command - ip) / time, _rate(p.RRPWR)))
    s.derive(
        iq,
        clip((iq_command - iq) / time, -_rate(p.IQRMIN, power0.imag < 0), _rate(p.IQRMAX, power0.imag > 0)),
    )


def _overload(s: Blocks, name: str, power: Signal, limit: Limit, gains: tuple[Floats, Floats]) -> Signal:
    """Two one-sided PI controls, which act only to bring `power` back within `limit`."""
    limit = s.widened(power.initial, limit)
    push: Signal | float = 0.0
    for side, error, bounds in (
        ("high", limit.high - power, Limit(-_UNLIMITED, 0.0, "", "")),
        ("low", limit.low - power, Limit(0.0, _UNLIMITED, "", "")),
    ):
        integral = s.state(f"{name} {side}", s.zero, bounds)
        s.derive(integral, error * gains[1])
        push = clip(error * gains[0] + integral, bounds.low, bounds.high) + push
    assert isinstance(push, Signal)
    return push


@model(
    "converter",
    "VFLAG QVFLAG TPF TQF TVF IMAX EMAX EMIN PMAX PMIN QMAX QMIN MP MQ KPPMAX KIPMAX KPQMAX KIQMAX KPV KIV",
    "REGFM_A1",
)
def regfma1(p: Parameters, s: Blocks, unit: Inverter) -> None:
    """Grid-forming converter with droop control, behind the raw file's source impedance."""
    admittance = 1 / nonzero_impedance(unit.source_impedance)
    emf0 = unit.v0 + unit.i0 / admittance
    delta, size = s.state("delta", np.angle(emf0)), s.state("internal voltage", np.abs(emf0))
    dw = s.state("dw", s.zero, weight=SPEED_WEIGHT)
    emf = Phasor(*cos_sin(delta)).scaled(size)
    unlimited = emf.minus(unit.voltage).times(admittance)
    wanted = unlimited.magnitude()
    most = s.ceiling(wanted.initial, np.where(p.IMAX > 0, p.IMAX, _UNLIMITED), "IMAX")
    withheld = unlimited.scaled(most / maximum(wanted, most) - 1.0)
    unit.element.admittance = admittance * unit.scale + s.zero
    unit.element.inject(emf.times(admittance * unit.scale))
    unit.element.inject(withheld.scaled(unit.scale))
    unit.connect(unlimited.plus(withheld))
    unit.turn(delta, dw)

    pe, qe = s.lag("sensed power", unit.pe, p.TPF), s.lag("sensed reactive power", unit.qe, p.TQF)
    held0 = np.abs(unit.v0 if (holds_terminal := s.when(p.VFLAG != 0)) else emf0)
    if s.when(p.QVFLAG == 0):
        q_reference, p_reference = unit.references(qe.initial, pe.initial)
        v_reference = (q_reference - qe) * p.MQ + held0
    else:
        v_reference, p_reference = unit.references(held0 + p.MQ * qe.initial, pe.initial)
        v_reference -= qe * p.MQ
    if not unit.has("plant"):
        v_reference += unit.drive("vref")
    v_reference += _overload(s, "q limit", qe, between(p, "QMIN", "QMAX"), (p.KPQMAX, p.KIQMAX))
    limit = between(p, "EMIN", "EMAX")
    if holds_terminal:
        error = v_reference - s.lag("sensed voltage", unit.vt, p.TVF)
        order = s.pi("regulator", error, (p.KPV, p.KIV), size.initial, limit)
    else:
        order = s.limit(v_reference, limit)
    droop = (p_reference - pe) * p.MP
    droop += _overload(s, "p limit", pe, between(p, "PMIN", "PMAX"), (p.KPPMAX, p.KIPMAX))
    # The diagram has neither lag. As states, the two need no iteration with the network.
    s.derive(size, order - size, 0.0)
    s.derive(dw, droop - dw, 0.0)


@model("svc", "K T1 T2 T3 T4 T5 RMIN VMAX VMIN CBASE")
def csvgn1(p: Parameters, s: Blocks, unit: Inverter) -> None:
    """A thyristor-controlled reactor of MBASE Mvar, beside a capacitor of CBASE."""
    s.require(p.K != 0, "its gain is zero")
    rating = unit.scale * unit.case.base_mva
    admittance0 = -unit.i0 / unit.v0
    reactor = s.state(
        "reactor", p.CBASE / rating - admittance0.imag, Limit(p.RMIN / rating, 1.0, "RMIN / MBASE", "1")
    )
    change = unit.voltage.times(Phasor(Signal(s.zero), reactor - reactor.initial))
    unit.element.admittance = admittance0 * unit.scale
    unit.element.inject(change.scaled(unit.scale))
    unit.connect(change.minus(unit.voltage.times(admittance0)))

    error = unit.vt - unit.drive("vref")
    order = s.lead_lag("lead-lag", (error - error.initial) * p.K + reactor.initial, p.T2, p.T4)
    limit = s.widened(reactor.initial, between(p, "VMIN", "VMAX"))
    regulator = s.lag("regulator", order, p.T3, limit)
    if not s.when(p.T1 * p.T3 == 0):
        regulator = s.limit(regulator + (order - regulator) * (p.T1 / p.T3), limit)
    s.derive(reactor, regulator - reactor, p.T5)
