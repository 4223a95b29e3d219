"""A wide-area damping controller, which feeds a remote measurement to a unit's voltage reference.

A Padé delay is within 1° up to 0.4 / TD Hz. Unlike a true one, it passes a fault's spike in frequency at
once.
"""

from powersim.models.blocks import Blocks
from powersim.models.generating import Generating
from powersim.models.meters import frequency_deviation
from powersim.models.registry import Parameters, model
from powersim.models.signals import Signal, clip

# Seconds. A lag is within 0.1° and 1.5% of a shorter delay up to 1.3 Hz, and does not shorten the step.
_SHORT_DELAY = 0.02


def compensated(p: Parameters, s: Blocks, measured: Signal) -> Signal:
    """The linear part: the feed's delay, a washout, two lead-lags and the gain."""
    late = s.lag if s.when(p.TD < _SHORT_DELAY) else s.delay
    u = s.washout("washout", late("delay", measured, p.TD), p.TW, p.TW)
    return s.lead_lag("second stage", s.lead_lag("first stage", u, p.T1, p.T2), p.T3, p.T4) * p.K


@model("wadc", "BUS1 BUS2 TD TW T1 T2 T3 T4 K VMAX")
def wadc(p: Parameters, s: Blocks, unit: Generating) -> Signal:
    """Acts on the frequency of BUS1 less that of BUS2, p.u. It gives nothing while its feed is lost."""
    s.require(p.VMAX > 0, "VMAX must be positive, not {:g}", p.VMAX)
    element = unit.element
    has_feed = element.input("feed", 1.0) > 0.5  # losses may overlap
    first, second = (
        frequency_deviation(s, element.voltage_at(bus), unit.case.frequency) for bus in (p.BUS1, p.BUS2)
    )
    wanted = compensated(p, s, (first - second) * has_feed)
    return s.output("output", clip(wanted, -p.VMAX, p.VMAX) * has_feed)
