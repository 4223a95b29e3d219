"""How well one steady sinusoid explains a window."""

import math
from typing import NamedTuple

from powersim.compiler.kernels import inlined
from powersim.support.arrays import Floats
from wam.oscillations.filter_bank import Singles, place

BLOCKS = 8


class Tone(NamedTuple):
    """`cycles` is per sample. `purity` is the tone's power over that of all else within about an octave.

    `first`, `middle` and `last` are the amplitudes of the window's first quarter, the larger of its middle
    quarters and its last quarter, as shares of the whole's. `least` is the smallest of the four.
    """

    cycles: float
    amplitude: float
    purity: float
    first: float
    middle: float
    last: float
    least: float


@inlined
def _demodulate(
    x: Singles, start: int, count: int, angle: float, mean: float, a: float, b: float, blocks: Floats
) -> None:
    """Each block's amplitudes of cosine and sine, in `x` less its mean and the tone `a` cos + `b` sin."""
    cos, sin, turn_cos, turn_sin = 1.0, 0.0, math.cos(angle), math.sin(angle)
    for block in range(BLOCKS):
        first, stop, in_phase, across = block * count // BLOCKS, (block + 1) * count // BLOCKS, 0.0, 0.0
        for k in range(first, stop):
            rest = x[place(start + k)] - mean - a * cos - b * sin
            in_phase, across = in_phase + rest * cos, across + rest * sin
            cos, sin = cos * turn_cos - sin * turn_sin, sin * turn_cos + cos * turn_sin
        blocks[block, 0], blocks[block, 1] = in_phase * 2 * BLOCKS / count, across * 2 * BLOCKS / count


@inlined
def fit_tone(x: Singles, start: int, count: int, cycles: float, blocks: Floats) -> Tone:
    """The sinusoid near `cycles` per sample in `count` samples of the ring `x`. `blocks` is spare room."""
    angle, mean, a, b = math.tau * cycles, 0.0, 0.0, 0.0
    for k in range(count):
        mean += x[place(start + k)]
    # The passes find the frequency, by the phase gained from one half to the other; the tone; and the rest.
    for turn in range(3):
        _demodulate(x, start, count, angle, mean / count, a, b, blocks)
        early_a = early_b = late_a = late_b = 0.0
        for k in range(BLOCKS // 2):
            early_a, early_b = early_a + blocks[k, 0], early_b + blocks[k, 1]
            late_a, late_b = late_a + blocks[k + BLOCKS // 2, 0], late_b + blocks[k + BLOCKS // 2, 1]
        if turn == 0:
            gained = math.atan2(late_a * early_b - late_b * early_a, late_a * early_a + late_b * early_b)
            angle += 2 * gained / count
        elif turn == 1:
            a, b = (early_a + late_a) / BLOCKS, (early_b + late_b) / BLOCKS
    power, least = a * a + b * b + 1e-300, math.inf
    rest = first = middle = share = 0.0
    for k in range(0, BLOCKS, 2):
        a1, b1, a2, b2 = blocks[k, 0], blocks[k, 1], blocks[k + 1, 0], blocks[k + 1, 1]
        rest += (a1 * a1 + b1 * b1 + a2 * a2 + b2 * b2) / BLOCKS
        middle = max(middle, share) if k > 2 else 0.0
        share = 1 + ((a1 + a2) * a + (b1 + b2) * b) / (2 * power)
        first, least = first if k else share, min(least, share)
    return Tone(
        angle / math.tau, math.sqrt(power), power / (rest + 1e-4 * power), first, middle, share, least
    )
