"""Exciters with a DC machine.

KE = 0 is self-excited: as in PSS/E, KE is set so that the regulator starts at a tenth of VRMAX. By the
textbook's conventions it stays 0 where VRMAX is 0 too.
"""

import numpy as np

from powersim.models.blocks import Blocks, Limit
from powersim.models.exciters.parts import POSITIVE, LaggedRateFeedback, rate_feedback, steady_input
from powersim.models.registry import Parameters, model
from powersim.models.saturation import quadratic
from powersim.models.signals import Signal, initial
from powersim.models.unit import Unit

_DC = "TR KA TA TB TC VRMAX VRMIN KE TE KF TF SWITCH E1 SE1 E2 SE2"
_UNLIMITED = 1e9


class _Commutator:
    """A DC exciter's machine. `load` is the regulator output that holds the present field voltage."""

    def __init__(self, p: Parameters, s: Blocks, unit: Unit, floor: Limit | None = None) -> None:
        self.p, self.s = p, s
        self.efd = s.state("field voltage", unit.efd0, floor)
        se = quadratic(s, p.E1, p.SE1, p.E2, p.SE2)(self.efd)
        self.vr_max, self.vr_min, ke = p.VRMAX, p.VRMIN, p.KE
        if s.when(p.VRMAX == 0):
            self.vr_max = s.zero + _UNLIMITED
            if unit.case.strict_psse:
                self.vr_max = (p.SE2 + np.maximum(p.KE, 0)) * p.E2
                self.vr_min = -self.vr_max
        if s.when((p.KE == 0) & (self.vr_max < _UNLIMITED)):
            # Self-excited: PSS/E sets the field rheostat so the regulator starts at a tenth of its limit.
            ke = self.vr_max / (10 * unit.efd0) - initial(se)
        self.load = self.efd * (se + ke)
        self.error = unit.voltage_error(steady_input(s, self.load.initial, p.KA), p.TR)

    def regulator(self, error: Signal, supply: Signal | float = 1.0) -> Signal:
        limit = Limit(supply * self.vr_min, supply * self.vr_max, "VRMIN", "VRMAX")
        return self.s.lag("regulator", error * self.p.KA, self.p.TA, limit)

    def drive(self, vr: Signal) -> Signal:
        self.s.derive(self.efd, vr - self.load, self.p.TE)
        return self.efd


@model("exciter", "TR KA TA VRMAX VRMIN KE TE KF TF SWITCH E1 SE1 E2 SE2")
def ieeet1(p: Parameters, s: Blocks, unit: Unit) -> Signal:
    """IEEE 1968 type 1."""
    dc = _Commutator(p, s, unit)
    return dc.drive(dc.regulator(dc.error - rate_feedback(p, s, dc.efd)))


@model("exciter", "TR KA TA VRMAX VRMIN KE TE KF TF1 TF2 E1 SE1 E2 SE2")
def ieeet2(p: Parameters, s: Blocks, unit: Unit) -> Signal:
    """IEEE 1968 type 2, whose rate feedback comes from the regulator."""
    dc = _Commutator(p, s, unit)
    feedback = LaggedRateFeedback(p, s, dc.load.initial)
    return dc.drive(feedback.close(dc.regulator(dc.error - feedback.output)))


def _with_lead_lag(
    p: Parameters, s: Blocks, unit: Unit, floor: Limit | None = None, supply: Signal | float = 1.0
) -> Signal:
    dc = _Commutator(p, s, unit, floor)
    error = s.lead_lag("lead-lag", dc.error - rate_feedback(p, s, dc.efd), p.TC, p.TB)
    return dc.drive(dc.regulator(error, supply))


@model("exciter", _DC)
def ieeex1(p: Parameters, s: Blocks, unit: Unit) -> Signal:
    """IEEE 1979 type 1."""
    return _with_lead_lag(p, s, unit)


@model("exciter", _DC)
def exdc1(p: Parameters, s: Blocks, unit: Unit) -> Signal:
    """IEEE 1981 type DC1 as PSLF has it: on the machine's shaft, so its voltage goes with the speed."""
    return _with_lead_lag(p, s, unit) * (unit.dw + 1.0)


@model("exciter", _DC)
def exdc2(p: Parameters, s: Blocks, unit: Unit) -> Signal:
    """IEEE 1981 type DC2, whose regulator is fed from the terminals. ANDES has EXDC1 by this name."""
    return _with_lead_lag(p, s, unit, supply=unit.vt) if unit.case.strict_psse else exdc1(p, s, unit)


@model("exciter", _DC)
def esdc1a(p: Parameters, s: Blocks, unit: Unit) -> Signal:
    """IEEE 1992 type DC1A."""
    return _with_lead_lag(p, s, unit, POSITIVE)


@model("exciter", _DC)
def esdc2a(p: Parameters, s: Blocks, unit: Unit) -> Signal:
    """IEEE 1992 type DC2A, whose regulator is fed from the terminals."""
    return _with_lead_lag(p, s, unit, POSITIVE, unit.vt)
