"""Pseudo-random binary sequences: for each machine, its own stretch of one maximal-length sequence."""

import numpy as np

from powersim.support.arrays import Floats
from powersim.support.errors import require_at_most

DEFAULT_HOLD = 0.2
MAX_CHANGES = 20_000_000
# x^31 + x^13 + 1 is primitive, so the sequence repeats only after 2^31 - 1 bits.
_DEGREE, _TAP = 31, 13


def hold_times(duration: float, hold: float, inputs: int) -> Floats:
    """When `inputs` held signals change."""
    require_at_most("changes of held inputs in a run", duration / hold * inputs, MAX_CHANGES)
    return np.arange(int(duration / hold + 1e-6) + 1, dtype=np.float64) * hold


def prbs_signs(seeds: Floats, length: int) -> Floats:
    """+1 and -1 as [scenario, bit, machine], from `seeds[scenario, machine]` between 0 and 1."""
    register = 1 + (seeds * (2**_DEGREE - 1)).astype(np.int64)
    bits = np.empty((_DEGREE + length, *seeds.shape), np.int8)
    bits[:_DEGREE] = register >> np.arange(_DEGREE)[:, None, None] & 1
    for k in range(0, length, _DEGREE - _TAP):
        count = min(_DEGREE - _TAP, length - k)
        bits[_DEGREE + k :][:count] = bits[k:][:count] ^ bits[k + _TAP :][:count]
    return 2.0 * bits[:length].transpose(1, 0, 2) - 1
