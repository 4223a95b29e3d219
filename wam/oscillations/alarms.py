"""The table of alarms, which all channels share. Times are in samples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from powersim.compiler.kernels import inlined

Alarms = NDArray[Any]

MOST_ALARMS = 16
SAME_TONE = 0.1
HARMONICS = 10
FORGETTING = 0.9  # of an alarm's strength, at each look that sees it

FREE, ENDED, SUSPECTED, STANDING = range(4)
ALARM = np.dtype(
    [
        *((name, int) for name in ("status", "channel")),
        *((name, float) for name in ("hz", "amplitude", "strength", "onset", "raised", "seen", "expires")),
    ]
)


@inlined
def alarm_near(alarms: Alarms, hz: float, tolerance: float, least: int) -> int:
    """The slot of an alarm whose status is at least `least`, or -1."""
    for slot in range(MOST_ALARMS):
        if alarms[slot].status >= least and abs(alarms[slot].hz - hz) < tolerance * hz:
            return slot
    return -1


@inlined
def is_harmonic(alarms: Alarms, hz: float, tolerance: float) -> bool:
    """Whether `hz` is a multiple of a standing alarm's frequency, to within a share of that."""
    for slot in range(MOST_ALARMS):
        alarm = alarms[slot]
        order = hz / alarm.hz if alarm.status == STANDING else 0.0
        if 1.5 < order < HARMONICS + 0.5 and abs(order - int(order + 0.5)) < tolerance:
            return True
    return False


@inlined
def suspect(alarms: Alarms, onset: float, hz: float) -> int:
    for slot in range(MOST_ALARMS):
        alarm = alarms[slot]
        if alarm.status < SUSPECTED:
            alarm.status, alarm.hz, alarm.onset, alarm.seen = SUSPECTED, hz, max(onset, 0.0), -1.0
            alarm.expires = alarm.strength = 0.0
            return slot
    return -1


@inlined
def renew(
    alarm: Any, now: int, until: int, channel: int, hz: float, amplitude: float, strength: float
) -> None:
    """An alarm takes its figures from the strongest of its recent sightings."""
    if now > alarm.seen:
        alarm.strength, alarm.seen = FORGETTING * alarm.strength, now
    if strength > alarm.strength:
        alarm.channel, alarm.hz, alarm.amplitude, alarm.strength = channel, hz, amplitude, strength
    alarm.expires = max(alarm.expires, until)


@inlined
def end_lapsed(alarms: Alarms, now: int) -> bool:
    """Return whether a standing alarm ended."""
    ended = False
    for slot in range(MOST_ALARMS):
        alarm = alarms[slot]
        if alarm.status >= SUSPECTED and now > alarm.expires:
            ended |= alarm.status == STANDING
            alarm.status = ENDED if alarm.status == STANDING else FREE
    return ended


@inlined
def leading_frequency(alarms: Alarms) -> float:
    """That of the strongest standing alarm or, if it is a harmonic, of its fundamental. 0 if none stands."""
    hz = strength = 0.0
    for slot in range(MOST_ALARMS):
        alarm = alarms[slot]
        if alarm.status == STANDING and alarm.strength > strength:
            hz, strength = alarm.hz, alarm.strength
    for order in range(5 if hz > 0 else 0, 1, -1):
        slot = alarm_near(alarms, hz / order, SAME_TONE / 3, STANDING)
        if slot >= 0:
            return float(alarms[slot].hz)
    return hz
