"""Note when a scenario loses synchronism or its frequency or voltage collapses, and keep its extremes."""

import math

from powersim.compiler.kernels import inlined
from powersim.compiler.lanes import Lanes, any_above, if_above, larger, smaller
from powersim.compiler.rows import Rows
from powersim.engine.layout import (
    FAULTED_UNTIL,
    FAULTS,
    FREQUENCY_COLLAPSE_TIME,
    HIGHEST_SPEED,
    IS_ACCEPTED,
    ISLANDS,
    LARGEST_SEPARATION,
    LOW_SINCE,
    LOWEST_SPEED,
    LOWEST_SQUARED_VOLTAGE,
    RECOVERED_AT,
    SEPARATION,
    SLIP_TIME,
    TIME,
    VOLTAGE_COLLAPSE_TIME,
    WATCHED_AT,
    Plan,
)

SLIP_ANGLE = math.pi
COLLAPSED_SPEED = 0.05  # p.u. off nominal, where units' own protection would have tripped them
COLLAPSED_VOLTAGE, COLLAPSE_SECONDS = 0.7, 1.0
_DEAD_SQUARED, _COLLAPSED_SQUARED, _RECOVERED_SQUARED = 1e-6**2, COLLAPSED_VOLTAGE**2, 0.9**2


@inlined
def _swing(work: Rows, plan: Plan) -> tuple[Lanes, Lanes]:
    """How far apart the rotors of any one island have moved, and the mean speed of the heaviest island."""
    rotors, islands = plan.rotors, work[ISLANDS]
    separation = heaviest = its_momentum = islands * 0.0
    island = 0.0
    while any_above(islands, island):
        lead, trail = work[TIME] * 0.0 - 1e300, work[TIME] * 0.0 + 1e300
        inertia = momentum = islands * 0.0
        for k in range(len(rotors)):
            rotor = rotors[k]
            elsewhere = abs(work[rotor.island] - island)
            moved = if_above(elsewhere, 0.5, math.nan, work[rotor.angle] - work[rotor.first_angle])
            lead, trail = larger(lead, moved), smaller(trail, moved)
            weight = if_above(elsewhere, 0.5, 0.0, work[rotor.inertia])
            inertia, momentum = inertia + weight, momentum + weight * work[rotor.speed]
        heaviest, its_momentum = (
            larger(heaviest, inertia),
            if_above(inertia, heaviest, momentum, its_momentum),
        )
        separation = larger(separation, lead - trail)
        island += 1.0
    return separation, its_momentum / heaviest


@inlined
def _note(work: Rows, row: int, excess: Lanes, time: Lanes) -> None:
    work[row] = smaller(work[row], if_above(excess * work[IS_ACCEPTED], 0.0, time, math.inf))


@inlined
def _keep(work: Rows, row: int, value: Lanes) -> None:
    work[row] = if_above(work[IS_ACCEPTED], 0.5, value, work[row])


@inlined
def _watch_voltages(work: Rows, plan: Plan) -> None:
    time, faults = work[TIME], work[FAULTS]
    lowest = time * 0.0 + math.inf
    for k in range(len(plan.load_voltages)):
        voltage = work + plan.load_voltages[k]
        squared = voltage[0] * voltage[0] + voltage[1] * voltage[1]
        lowest = smaller(lowest, if_above(squared, _DEAD_SQUARED, squared, math.inf))
    lowest = if_above(faults, 0.5, math.inf, lowest)
    since = if_above(lowest, _COLLAPSED_SQUARED, math.inf, smaller(work[LOW_SINCE], time))
    _keep(work, LOW_SINCE, since)
    _note(work, VOLTAGE_COLLAPSE_TIME, time - since - COLLAPSE_SECONDS, since)
    _keep(work, LOWEST_SQUARED_VOLTAGE, smaller(work[LOWEST_SQUARED_VOLTAGE], lowest))
    _keep(work, FAULTED_UNTIL, if_above(faults, 0.5, time, work[FAULTED_UNTIL]))
    recovered = if_above(lowest, _RECOVERED_SQUARED, smaller(work[RECOVERED_AT], time), math.inf)
    _keep(work, RECOVERED_AT, if_above(faults, 0.5, math.inf, recovered))


@inlined
def watch(work: Rows, plan: Plan) -> Lanes:
    """Look at the end of the step that was just tried, where it is accepted. Returns the largest speed."""
    time, accepted = work[TIME], work[IS_ACCEPTED]
    separation, mean_speed = _swing(work, plan)
    past = (separation - SLIP_ANGLE) / larger(separation - work[SEPARATION], 1e-9)
    _note(work, SLIP_TIME, separation - SLIP_ANGLE, time - (time - work[WATCHED_AT]) * smaller(past, 1.0))
    work[WATCHED_AT] = time
    _keep(work, SEPARATION, separation)
    _keep(work, LARGEST_SEPARATION, larger(work[LARGEST_SEPARATION], separation))
    _keep(work, LOWEST_SPEED, smaller(work[LOWEST_SPEED], mean_speed))
    _keep(work, HIGHEST_SPEED, larger(work[HIGHEST_SPEED], mean_speed))

    speed = time * 0.0
    for k in range(len(plan.rotors)):
        speed = larger(speed, abs(work[plan.rotors[k].speed]))
    _note(work, FREQUENCY_COLLAPSE_TIME, speed - COLLAPSED_SPEED, time)
    _watch_voltages(work, plan)
    return if_above(accepted, 0.5, speed, 0.0)
