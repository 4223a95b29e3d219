"""Power system stabilizers. Each returns the signal that is added to the voltage reference.

Inputs 1 to 6 are speed, bus frequency, electrical power, accelerating power, bus voltage and its rate. 2, 5
and 6 may come from a remote bus, and 2 and 6 pass a 20 ms lag. A cut-out watches the compensated voltage. On
a unit with no exciter, a stabilizer does nothing.
"""

import numpy as np

from powersim.models.blocks import Blocks, Limit
from powersim.models.limiters import between
from powersim.models.meters import RATE_FILTER_TIME, frequency_deviation
from powersim.models.registry import Parameters, model
from powersim.models.signals import Signal, if_above
from powersim.models.unit import Unit
from powersim.support.arrays import Floats

_PSS2 = "ICS1 IB1 ICS2 IB2 M N TW1 TW2 T6 TW3 TW4 T7 KS2 KS3 T8 T9 KS1 T1 T2 T3 T4"


def _input(s: Blocks, unit: Unit, code: Floats, bus: Floats) -> Signal:
    """The signal that PSS/E's input code selects. Code 0 is no input, and only some listen to `bus`."""
    s.require(
        (code >= 0) & (code <= 6) & (code % 1 == 0), "the input code must be from 0 to 6, not {:g}", code
    )
    if s.when(code == 1):
        return unit.dw
    if s.when(code == 2):
        return frequency_deviation(s, unit.element.voltage_at(bus), unit.case.frequency)
    if s.when(code == 3):
        return unit.pe
    if s.when(code == 4):
        return unit.tm - unit.te
    if s.when(code == 5):
        return unit.element.voltage_at(bus).magnitude()
    if s.when(code == 6):
        voltage = unit.element.voltage_at(bus).magnitude()
        return s.washout("voltage rate", voltage, unit.zero + 1, unit.zero + RATE_FILTER_TIME)
    return Signal(unit.zero)


def _washout_or_lag(s: Blocks, u: Signal, gain: Floats, time: Floats) -> Signal:
    """PSS/E reads a washout whose numerator is zero as a lag."""
    return s.lag("washout", u - u.initial, time) if s.when(gain == 0) else s.washout("washout", u, gain, time)


def _output(p: Parameters, s: Blocks, unit: Unit, vs: Signal, centre: Floats | float) -> Signal:
    """Limit the output, and cut it while the voltage is outside centre + (VCL, VCU). Zero disables a side."""
    vs = s.limit(vs, between(p, "LSMIN", "LSMAX"))
    if not s.when(p.VCU == 0):
        vs = if_above(unit.vc, centre + p.VCU, 0.0, vs)
    if not s.when(p.VCL == 0):
        vs = if_above(unit.vc, centre + p.VCL, vs, 0.0)
    return vs


@model("stabilizer", "ICS IB1 A1 A2 A3 A4 A5 A6 T1 T2 T3 T4 T5 T6 KS LSMAX LSMIN VCU VCL")
def ieeest(p: Parameters, s: Blocks, unit: Unit) -> Signal:
    """IEEE single-input stabilizer, with a fourth-order filter."""
    u = _input(s, unit, p.ICS, p.IB1)
    # The filter's numerator goes with a denominator of second order.
    if s.when((p.A2 == 0) & (p.A4 == 0)):
        u = s.second_order("filter", u, (p.A5, p.A6), (p.A1 + p.A3, p.A1 * p.A3))
    else:
        first, second = ((p.A3, p.A4), (p.A1, p.A2)) if s.when(p.A2 < p.A4) else ((p.A1, p.A2), (p.A3, p.A4))
        u = s.second_order("filter", u, (p.A5, p.A6), first)
        u = s.second_order("second filter", u, (unit.zero, unit.zero), second)
    u = s.lead_lag("lead-lag", s.lead_lag("lead-lag", u, p.T1, p.T2), p.T3, p.T4)
    return _output(p, s, unit, _washout_or_lag(s, u * p.KS, p.T5, p.T6), 0.0)


@model("stabilizer", "ICS1 IB1 ICS2 IB2 K1 K2 T1 T2 T3 T4 T5 T6 T7 T8 T9 T10 LSMAX LSMIN VCU VCL")
def st2cut(p: Parameters, s: Blocks, unit: Unit) -> Signal:
    """Dual-input stabilizer, with a cut-out around the initial voltage."""
    u = s.lag("first input", _input(s, unit, p.ICS1, p.IB1) * p.K1, p.T1)
    if not s.when(p.ICS2 * p.K2 == 0):
        u += s.lag("second input", _input(s, unit, p.ICS2, p.IB2) * p.K2, p.T2)
    u = _washout_or_lag(s, u, p.T3, p.T4)
    for lead, lag in ((p.T5, p.T6), (p.T7, p.T8), (p.T9, p.T10)):
        u = s.lead_lag("lead-lag", u, lead, lag)
    return _output(p, s, unit, u, unit.vc.initial)


@model("stabilizer", "K_T T T1_T3 T3 T2_T4 T4 HLIM")
def stab1(p: Parameters, s: Blocks, unit: Unit) -> Signal:
    """Speed-sensitive stabilizer."""
    u = s.washout("washout", unit.dw * p.K_T, p.T, p.T)
    u = s.lead_lag("lead-lag", s.lead_lag("lead-lag", u, p.T1_T3 * p.T3, p.T3), p.T2_T4 * p.T4, p.T4)
    return s.limit(u, Limit(-p.HLIM, p.HLIM, "-HLIM", "HLIM"))


@model("stabilizer", "K2 T2 K3 T3 K4 K5 T5 HLIM")
def stab2a(p: Parameters, s: Blocks, unit: Unit) -> Signal:
    """Power-sensitive stabilizer."""
    u = -unit.pe
    for _ in range(3):
        u = s.washout("washout", u * p.K2, p.T2, p.T2)
    u = s.lag("lag", u * p.K3, p.T3) + u * p.K4
    for _ in range(2):
        u = s.lag("output filter", u * p.K5, p.T5)
    return s.limit(u, Limit(-p.HLIM, p.HLIM, "-HLIM", "HLIM"))


def _ramp_tracking(p: Parameters, s: Blocks, u: Signal) -> Signal:
    """((1 + s T8) / (1 + s T9)^M)^N."""
    are_whole = np.isin(p.M, range(9)) & np.isin(p.N, range(9))
    s.require(are_whole & (p.M * p.N <= 8), "M and N must be whole numbers, with M N from 0 to 8")
    for k in range(8):
        if s.when(k < p.M * p.N):
            u = s.lead_lag("ramp filter", u, p.T8, p.T9) if s.when(k < p.N) else s.lag("ramp filter", u, p.T9)
    return u


def _accelerating_power(
    p: Parameters, s: Blocks, unit: Unit, limits: tuple[Limit | None, Limit | None]
) -> Signal:
    """Its integral, from speed and electrical power, through the gain and the first two lead-lags."""
    speed, power = (
        s.limit(_input(s, unit, p.ICS1, p.IB1), limits[0]),
        s.limit(_input(s, unit, p.ICS2, p.IB2), limits[1]),
    )
    for first, second in ((p.TW1, p.TW3), (p.TW2, p.TW4)):
        speed, power = (
            s.washout("washout", speed, first, first),
            s.washout("power washout", power, second, second),
        )
    speed, power = s.lag("first input", speed, p.T6), s.lag("second input", power * p.KS2, p.T7)
    u = (_ramp_tracking(p, s, speed + power * p.KS3) - power) * p.KS1
    return s.lead_lag("lead-lag", s.lead_lag("lead-lag", u, p.T1, p.T2), p.T3, p.T4)


@model("stabilizer", f"{_PSS2} VSTMAX VSTMIN")
def pss2a(p: Parameters, s: Blocks, unit: Unit) -> Signal:
    """IEEE 1992 dual-input stabilizer."""
    return s.limit(_accelerating_power(p, s, unit, (None, None)), between(p, "VSTMIN", "VSTMAX"))


@model("stabilizer", f"{_PSS2} T10 T11 VS1MAX VS1MIN VS2MAX VS2MIN VSTMAX VSTMIN")
def pss2b(p: Parameters, s: Blocks, unit: Unit) -> Signal:
    """IEEE 2005 dual-input stabilizer, which adds limits on its inputs and a third lead-lag."""
    u = _accelerating_power(p, s, unit, (between(p, "VS1MIN", "VS1MAX"), between(p, "VS2MIN", "VS2MAX")))
    return s.limit(s.lead_lag("lead-lag", u, p.T10, p.T11), between(p, "VSTMIN", "VSTMAX"))
