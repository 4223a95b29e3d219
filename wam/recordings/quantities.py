"""What a channel measures, as far as its name says."""

import math
import re
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

from powersim.formats.tables.names import match, words

# What exporters write, with either sign, for "no value". So are the largest numbers of a 32-bit float.
PLACEHOLDERS = (999.0, 9999.0, 99999.0, 999999.0, 999.9, 999.99, 9999.9, 9999.99, 32767.0, 32768.0, 65535.0)
HUGE = 1e30


class Quantity(IntEnum):
    UNKNOWN = 0
    SET_POINT = 1
    ANGLE = 2
    FREQUENCY = 3
    SPEED = 4
    FLOW = 5  # a power or a current
    VOLTAGE = 6


# The first line that shares a word with the name decides: a "Voltage Angle" is an angle.
_WORDS = {
    Quantity.SET_POINT: "dvref",
    Quantity.ANGLE: "angle angles ang angl va ia vang iang vpha ipha phi theta delta deg degree degrees rad "
    "radian radians winkel",
    Quantity.UNKNOWN: "rocof dfdt df dfreq",
    Quantity.FREQUENCY: "frequency freq frequenz frecuencia hz f fq",
    Quantity.SPEED: "speed spd omega dw rpm",
    Quantity.FLOW: "mw kw gw mvar kvar mva power powr flow load p q pe qe pm pg qg current cur curr amp amps "
    "ka i im imag iphm",
    Quantity.VOLTAGE: "voltage volt volts vol kv v vm vmag vphm vt",
}
_NOT_ANGLES = re.compile(
    r"magnitude|(rad|deg)\w*(/| per )s|delta[ _]?(f|w|omega|speed|p|q|v)(req\w*)?(?![a-z])", re.I
)


@lru_cache(maxsize=4096)
def quantity_of(name: str) -> Quantity:
    own = set(words(name)) | ({"freq"} if re.search("(?<!d)freq", name, re.I) else set())
    if own & {"magnitude", "mag"}:  # then VA and IA are the phasors of phase A, and no angles
        own = {{"va": "v", "ia": "i"}.get(word, word) for word in own}
    for quantity, known in _WORDS.items():
        if not own.isdisjoint(known.split()) and not (
            quantity is Quantity.ANGLE and _NOT_ANGLES.search(name)
        ):
            return quantity
    return Quantity.UNKNOWN


def speeds_or_frequencies(channels: Sequence[str]) -> tuple[str, ...]:
    """The channels in which the machines' swings show best, if the names show any."""
    frequencies = [k for k, name in enumerate(channels) if quantity_of(name) is Quantity.FREQUENCY]
    return tuple(channels[k] for k in match(channels, "dw_*") or match(channels, "*speed*") or frequencies)


def stated_turn(name: str) -> float:
    """A full turn in the unit that an angle's name gives, or 0."""
    own = set(words(name)) if quantity_of(name) is Quantity.ANGLE else set()
    if own & {"deg", "degree", "degrees"}:
        return 360.0
    return 2 * math.pi if own & {"rad", "radian", "radians"} else 0.0


def cannot_be_zero(name: str, level: float) -> bool:
    """Whether 0 is always a dropout in a channel that usually stands at `level`.

    So it is for a frequency or a speed, unless they are deviations. A flow or a voltage can truly fall to 0.
    """
    quantity = quantity_of(name)
    if quantity is Quantity.UNKNOWN:
        return 48 < level < 52 or 58 < level < 62
    return quantity in (Quantity.FREQUENCY, Quantity.SPEED) and level > 0.9
