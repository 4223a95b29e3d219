"""The WECC models of a wind turbine's shaft, blades and torque control.

Without WTDTA1 a turbine's speed is constant, so WTARA1 and WTPTA1 have no effect. FREQ1 is in Hz.
"""

import math
from collections.abc import Callable

import numpy as np

from powersim.models.blocks import Blocks, Limit, nonzero
from powersim.models.inverter import Inverter
from powersim.models.limiters import between
from powersim.models.registry import Parameters, model
from powersim.models.signals import Signal, maximum, table

_STALLED = 0.1  # p.u. of speed, below which a power is not turned into a yet larger torque


@model("drivetrain", "H DAMP HTFRAC FREQ1 DSHAFT")
def wtdta1(p: Parameters, s: Blocks, unit: Inverter) -> tuple[Signal, Signal, Callable[[Signal], None]]:
    """One mass, or two on a shaft that rings at FREQ1. Returns their speeds, and the wind's input."""
    s.require(
        (p.H > 0) & (p.HTFRAC >= 0) & (p.HTFRAC < 1), "H must be positive, and HTFRAC from 0 to below 1"
    )
    speed0 = unit.generator_speed.initial
    generator = s.state("generator speed", speed0)
    braking = unit.pe / maximum(generator, _STALLED) + (generator - speed0) * p.DAMP
    if s.when((p.HTFRAC == 0) | (p.FREQ1 == 0)):
        return (
            generator,
            generator,
            lambda wind: s.derive(generator, wind / maximum(generator, _STALLED) - braking, 2 * p.H),
        )
    turbine, twist = s.state("turbine speed", speed0), s.state("shaft torque", braking.initial)
    turbine_h, generator_h = p.H * p.HTFRAC, p.H * (1 - p.HTFRAC)
    shaft = twist + (turbine - generator) * p.DSHAFT
    s.derive(twist, (turbine - generator) * (2 * turbine_h * generator_h / p.H * (math.tau * p.FREQ1) ** 2))
    s.derive(generator, shaft - braking, 2 * generator_h)
    return (
        turbine,
        generator,
        lambda wind: s.derive(turbine, wind / maximum(turbine, _STALLED) - shaft, 2 * turbine_h),
    )


@model("aerodynamics", "KA THETA0")
def wtara1(p: Parameters, s: Blocks, unit: Inverter) -> Signal:
    """The wind's power, which pitching the blades spills."""
    angle = unit.pitch(p.THETA0 + s.zero)
    return unit.pe.initial - angle * (angle - p.THETA0) * p.KA


@model("pitch", "KIW KPW KIC KPC KCC TP TETAMAX TETAMIN RTETAMAX RTETAMIN")
def wtpta1(p: Parameters, s: Blocks, unit: Inverter) -> Signal:
    """Pitch control by speed, with compensation by power."""
    limit = s.widened(unit.pitch0, between(p, "TETAMIN", "TETAMAX"))
    surplus = unit.power_order - unit.plant_power
    overspeed = unit.turbine_speed - unit.speed_reference + surplus * p.KCC
    order = s.pi("speed control", overspeed, (p.KPW, p.KIW), unit.pitch0, limit)
    order += s.pi(
        "compensation", surplus, (p.KPC, p.KIC), s.zero, Limit(np.minimum(p.TETAMIN, 0), limit.high, "", "")
    )
    angle = s.state("angle", unit.pitch0, limit)
    s.derive(angle, s.limit((order - angle) / nonzero(p.TP), between(p, "RTETAMIN", "RTETAMAX")))
    return angle


@model("torque", "TFLAG KPP KIP TP TWREF TEMAX TEMIN P1 SPD1 P2 SPD2 P3 SPD3 P4 SPD4 TRATE")
def wttqa1(p: Parameters, s: Blocks, unit: Inverter) -> Signal:
    """Torque control, which holds the speed for the present power, or with TFLAG the plant's power."""
    rating = unit.scale * unit.case.base_mva
    own_base = np.where(p.TRATE > 0, p.TRATE, rating) / rating
    power = s.lag("sensed power", unit.pe, p.TP)
    best = table(power / own_base, [(p.P1, p.SPD1), (p.P2, p.SPD2), (p.P3, p.SPD3), (p.P4, p.SPD4)])
    s.require(best.initial > 0, "its table gives no speed for the initial power")
    unit.spin(best.initial)
    speed, unit.speed_reference = unit.generator_speed, s.lag("speed reference", best, p.TWREF)
    if s.when(p.TFLAG == 0):
        error = speed - unit.speed_reference
    else:
        shortfall = unit.plant_power - power
        error = (shortfall - shortfall.initial) / maximum(speed, _STALLED)
    limit = Limit(p.TEMIN * own_base, p.TEMAX * own_base, "TEMIN", "TEMAX")
    return s.pi("control", error, (p.KPP, p.KIP), unit.p0 / speed.initial, limit, unit.dip) * speed
