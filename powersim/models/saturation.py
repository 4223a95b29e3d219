"""Magnetic saturation through two given points. Each curve gives S(x), the share of extra excitation.

A zero among the points turns it off. Where it falls as the voltage rises, its two values change places.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from powersim.models.blocks import Blocks
from powersim.models.signals import maximum
from powersim.support.arrays import Floats

# Takes and returns a signal, or an array of steady values.
Curve = Callable[[Any], Any]


def _none(x: Any) -> float:
    return 0.0


def quadratic(s: Blocks, x1: Floats | float, s1: Floats, x2: Floats | float, s2: Floats) -> Curve:
    """S(x) = B (x - A)² / x above A. A zero among the four values means no saturation."""
    if s.when(x1 * s1 * x2 * s2 == 0):
        return _none
    falls = (s2 * x2 - s1 * x1) * (x2 - x1) < 0
    s.notice(falls, "its saturation falls as the voltage rises, so {:g} and {:g} change places", s1, s2)
    s1, s2 = np.where(falls, s2, s1), np.where(falls, s1, s2)
    grows = ((s2 * x2 - s1 * x1) * (x2 - x1) > 0) & (s1 > 0) & (s2 > 0)
    s.require(grows, "saturation must be positive, and grow from its lower point to its higher one")
    ratio = np.sqrt(s1 * x1 / (s2 * x2))
    a = (x1 - ratio * x2) / (1 - ratio)
    b = s2 * x2 / (x2 - a) ** 2

    def curve(x: Any) -> Any:
        excess = maximum(x - a, 0.0)
        return excess * excess * b / maximum(x, 0.1)

    return curve


def exponential(s: Blocks, s10: Floats, s12: Floats) -> Curve:
    """S(x) = S(1.0) x^n."""
    if s.when(s10 * s12 == 0):
        return _none
    s.require((s10 > 0) & (s12 >= s10), "S(1.2) must be at least S(1.0), and both positive")
    exponent = np.log(s12 / s10) / np.log(1.2)
    return lambda x: x**exponent * s10
