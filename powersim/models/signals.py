"""Quantities that vary in time.

A model is a plain function that is run once. Arithmetic on a `Signal` gives the value at the operating
point and also records the operation, so one text of the equations serves initialisation and every solver.
Arithmetic on parameters alone is ordinary NumPy, and costs nothing during the run.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from powersim.support.arrays import Floats

_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "sqrt": np.sqrt,
    "rint": np.rint,
    "if_above": lambda a, b, x, y: np.where(a > b, x, y),
}


class Signal:
    """The result of `operation` on `operands`, or a value read from memory. `initial` is its steady value."""

    __slots__ = ("initial", "operands", "operation")
    __array_ufunc__ = None  # NumPy then leaves `array * signal` to this class

    def __init__(self, initial: Floats, operation: str = "load", operands: tuple["Value", ...] = ()) -> None:
        self.initial, self.operation, self.operands = initial, operation, operands

    def __add__(self, other: "Value") -> "Signal":
        return _record("add", self, other)

    def __sub__(self, other: "Value") -> "Signal":
        return _record("subtract", self, other)

    def __rsub__(self, other: "Value") -> "Signal":
        return _record("subtract", other, self)

    def __mul__(self, other: "Value") -> "Signal":
        return _record("multiply", self, other)

    def __truediv__(self, other: "Value") -> "Signal":
        return _record("divide", self, other) if isinstance(other, Signal) else self * (1 / other)

    def __rtruediv__(self, other: "Value") -> "Signal":
        return _record("divide", other, self)

    def __neg__(self) -> "Signal":
        return self * -1.0

    def __radd__(self, other: "Value") -> "Signal":
        return self + other

    def __rmul__(self, other: "Value") -> "Signal":
        return self * other

    def __bool__(self) -> bool:
        raise TypeError("a signal varies in time, so `if` cannot test it; use if_above")


Value = Signal | Floats | float
Either = TypeVar("Either", Signal, Floats)


def initial(value: Value) -> Any:
    return value.initial if isinstance(value, Signal) else value


def _record(operation: str, *operands: Value) -> Signal:
    return Signal(_OPERATIONS[operation](*map(initial, operands)), operation, operands)


def _apply(operation: str, *operands: Value) -> Any:
    if any(isinstance(operand, Signal) for operand in operands):
        return _record(operation, *operands)
    return _OPERATIONS[operation](*operands)


def minimum(a: Signal, b: Value) -> Signal:
    return _record("minimum", a, b)


def maximum(a: Either, b: Value) -> Either:
    result: Either = _apply("maximum", a, b)
    return result


def sqrt(a: Either) -> Either:
    result: Either = _apply("sqrt", a)
    return result


def if_above(a: Signal, b: Value, then: Value, otherwise: Value) -> Signal:
    """`then` while a > b, else `otherwise`."""
    return _record("if_above", a, b, then, otherwise)


def _polynomial(x: Either, coefficients: list[float]) -> Either:
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total


def cos_sin(angle: Signal) -> tuple[Signal, Signal]:
    """To 1e-13. These are series, since calls to the maths library would not be vectorised."""
    half = angle * 0.5 - _record("rint", angle / math.tau) * math.pi
    square = half * half
    cos = _polynomial(square, [(-1) ** k / math.factorial(2 * k) for k in range(10)])
    sin = _polynomial(square, [(-1) ** k / math.factorial(2 * k + 1) for k in range(10)]) * half
    return (cos - sin) * (cos + sin), (sin + sin) * cos


def power(base: Either, exponent: Floats) -> Either:
    """To 1e-8 for a base from 0.1 to 2 and an exponent up to 20, by series as in `cos_sin`."""
    root = sqrt(sqrt(maximum(base, 0.1)))
    z = (root - 1.0) / (root + 1.0)
    scaled_logarithm = _polynomial(z * z, [1 / (2 * k + 1) for k in range(8)]) * z * (exponent * 8 / 64)
    result = _polynomial(scaled_logarithm, [1 / math.factorial(k) for k in range(10)])
    for _ in range(6):
        result = result * result
    return result
