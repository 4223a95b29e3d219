"""Quantities that vary in time.

A model is a plain function that is run once. Arithmetic on a `Signal` gives the value at the operating
point and also records the operation, so one text of the equations serves initialisation, every solver and
their exact derivatives. Arithmetic on parameters alone is ordinary NumPy, and costs nothing during the run.
"""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache
from itertools import compress, count
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from powersim.support.arrays import Floats

_TIE = 1e-9  # a signal this near its limit is differentiated as if it were free
_SERIALS = count()


class Operation(NamedTuple):
    """`slopes` takes the result and the operands, and gives the derivative by each operand, or None.

    It works on numbers and on signals alike.
    """

    compute: Callable[..., Any]
    slopes: Callable[..., tuple[Any, ...]]


def _either(first: Any) -> tuple[Any, Any]:
    return first * 1.0, 1.0 - first


OPERATIONS = {
    "add": Operation(np.add, lambda y, a, b: (1.0, 1.0)),
    "subtract": Operation(np.subtract, lambda y, a, b: (1.0, -1.0)),
    "multiply": Operation(np.multiply, lambda y, a, b: (b, a)),
    "divide": Operation(np.divide, lambda y, a, b: (1 / b, -y / b)),
    "minimum": Operation(np.minimum, lambda y, a, b: _either(b - a > -_TIE)),
    "maximum": Operation(np.maximum, lambda y, a, b: _either(a - b > -_TIE)),
    "sqrt": Operation(np.sqrt, lambda y, a: ((y > 0.0) * 0.5 / maximum(y, 1e-300),)),
    "if_above": Operation(
        lambda a, b, x, z: np.where(a > b, x, z), lambda y, a, b, x, z: (None, None, *_either(a > b))
    ),
    "rint": Operation(np.rint, lambda y, a: (None,)),
    "exponent": Operation(lambda a: np.frexp(a)[1] - 1.0, lambda y, a: (None,)),  # floor(log2(a))
    "two_to_the": Operation(np.exp2, lambda y, a: (None,)),  # of a whole number
}


class Signal:
    """The result of `operation` on `operands`, or a value read from memory. `initial` is its steady value.

    `a > b` and `a < b` are signals too, of 1 or 0. Multiply them for "and", and give them to `where`.
    """

    __slots__ = ("initial", "operands", "operation", "serial")
    __array_ufunc__ = None  # NumPy then leaves `array * signal` to this class

    def __init__(self, initial: Floats, operation: str = "load", operands: tuple["Value", ...] = ()) -> None:
        self.initial, self.operation, self.operands = initial, operation, operands
        self.serial = next(_SERIALS)

    def __add__(self, other: "Value") -> "Signal":
        return Signal(self.initial + initial(other), "add", (self, other))

    def __sub__(self, other: "Value") -> "Signal":
        return Signal(self.initial - initial(other), "subtract", (self, other))

    def __rsub__(self, other: "Value") -> "Signal":
        return _record("subtract", other, self)

    def __mul__(self, other: "Value") -> "Signal":
        return Signal(self.initial * initial(other), "multiply", (self, other))

    def __truediv__(self, other: "Value") -> "Signal":
        return _record("divide", self, other) if isinstance(other, Signal) else self * (1 / other)

    def __rtruediv__(self, other: "Value") -> "Signal":
        return _record("divide", other, self)

    def __neg__(self) -> "Signal":
        return self * -1.0

    __radd__, __rmul__ = __add__, __mul__

    def __abs__(self) -> "Signal":
        return maximum(self, -self)

    def __pow__(self, exponent: "Value") -> "Signal":
        """Any base to a whole number written in the model, and a positive base to anything."""
        if isinstance(exponent, int | float) and exponent in range(1, 9):
            return self if exponent == 1 else self * self ** (exponent - 1)
        return exp(log(self) * exponent)

    def __gt__(self, other: "Value") -> "Signal":
        return if_above(self, other, 1.0, 0.0)

    def __lt__(self, other: "Value") -> "Signal":
        return _record("if_above", other, self, 1.0, 0.0)

    def __bool__(self) -> bool:
        raise TypeError("a signal varies in time, so `if` cannot test it; use where or if_above")


Value = Signal | Floats | float
Either = TypeVar("Either", Signal, Floats)


def initial(value: Value) -> Any:
    return value.initial if isinstance(value, Signal) else value


def in_order(results: Iterable[Value], known: Container[Signal] = ()) -> list[Signal]:
    """Every signal that `results` are made from, each after its operands. `known` ones are not opened."""
    found, pending = set(), list(results)
    while pending:
        if type(signal := pending.pop()) is Signal and signal not in found:
            found.add(signal)
            if signal not in known:
                pending += signal.operands
    return sorted(found, key=attrgetter("serial"))


def carry_slopes(
    results: Iterable[Value], slopes: dict[Signal, Any], value_of: Callable[[Value], Any]
) -> None:
    """Add to `slopes` those of every signal that `results` are made from, by the chain rule.

    `value_of` gives each signal's numbers, or the signal itself, in which case the slopes are recorded too.
    """
    for signal in in_order(results):
        sloped = [isinstance(operand, Signal) and operand in slopes for operand in signal.operands]
        if any(sloped):
            factors = OPERATIONS[signal.operation].slopes(*map(value_of, (signal, *signal.operands)))
            pairs = compress(zip(signal.operands, factors, strict=True), sloped)
            terms = [
                slopes[cast(Signal, operand)] * factor for operand, factor in pairs if factor is not None
            ]
            if terms:
                slopes[signal] = sum(terms[1:], terms[0])


def _record(operation: str, *operands: Value) -> Signal:
    return Signal(OPERATIONS[operation].compute(*map(initial, operands)), operation, operands)


def _apply(operation: str, *operands: Value) -> Any:
    return (
        _record(operation, *operands)
        if Signal in map(type, operands)
        else OPERATIONS[operation].compute(*operands)
    )


def minimum(a: Either, b: Value) -> Either:
    result: Either = _apply("minimum", a, b)
    return result


def maximum(a: Either, b: Value) -> Either:
    result: Either = _apply("maximum", a, b)
    return result


def clip(a: Signal, low: Value, high: Value) -> Signal:
    """Bounds that may bind at the start. `Blocks.limit` is for those that must not."""
    return minimum(maximum(a, low), high)


def sqrt(a: Either) -> Either:
    result: Either = _apply("sqrt", a)
    return result


def if_above(a: Signal, b: Value, then: Value, otherwise: Value) -> Signal:
    """`then` while a > b, else `otherwise`."""
    return _record("if_above", a, b, then, otherwise)


def where(condition: Signal, then: Value, otherwise: Value) -> Signal:
    return if_above(condition, 0.5, then, otherwise)


def table(x: Signal, points: Sequence[tuple[Floats | float, Floats | float]]) -> Signal:
    """Straight lines through `points`, and level beyond them. A point that is not past the last is unused."""
    (last_x, last_y), *others = points
    y: Signal = x * 0.0 + last_y
    for next_x, next_y in others:
        is_used = np.greater(next_x, last_x)
        next_x, next_y = np.where(is_used, next_x, last_x), np.where(is_used, next_y, last_y)
        slope = (next_y - last_y) / np.where(is_used, next_x - last_x, 1.0)
        y += if_above(x, last_x, if_above(x, next_x, next_x, x) - last_x, 0.0) * slope
        last_x, last_y = next_x, next_y
    return y


# The functions below are series, good to 1e-13, since calls to the maths library would not be vectorised.


def _polynomial(x: Signal, coefficients: Sequence[Value]) -> Signal:
    """By Estrin's scheme, whose chain of dependent operations is shorter than Horner's."""
    pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
    terms = [x * high + low for low, high in pairs]
    if len(coefficients) == 2:
        return terms[0]
    return _polynomial(x * x, [*terms, *coefficients[2 * len(terms) :]])


def exp(x: Signal) -> Signal:
    x = clip(x, -700.0, 700.0)
    twos = _record("rint", x / math.log(2))
    rest = _polynomial(x - twos * math.log(2), [1 / math.factorial(k) for k in range(12)])
    return rest * _record("two_to_the", twos)


def log(x: Signal) -> Signal:
    x = maximum(x, 1e-300)
    twos = _record("exponent", x * math.sqrt(2))
    mantissa = x * _record("two_to_the", -twos)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    return _polynomial(z * z, [2 / (2 * k + 1) for k in range(8)]) * z + twos * math.log(2)


def cos_sin(angle: Signal) -> tuple[Signal, Signal]:
    half = angle * 0.5 - _record("rint", angle / math.tau) * math.pi
    square = half * half
    cos = _polynomial(square, [(-1) ** k / math.factorial(2 * k) for k in range(10)])
    sin = _polynomial(square, [(-1) ** k / math.factorial(2 * k + 1) for k in range(10)]) * half
    return (cos - sin) * (cos + sin), (sin + sin) * cos


@cache
def _arctangent() -> list[float]:
    """atan(z) / z as a polynomial in z squared, up to the square of tan(pi / 8)."""
    fit = np.polynomial.Chebyshev.interpolate(lambda s: np.arctan(s**0.5) / s**0.5, 8, (0, 3 - 8**0.5))
    return [float(term) for term in fit.convert(kind=np.polynomial.Polynomial).coef]


def atan2(y: Signal, x: Signal) -> Signal:
    """The angle of x + jy, from -pi to pi."""
    # Mirror into the first quadrant, and measure from the nearest of its edges and its diagonal.
    up, right = if_above(y, -1e-300, 1.0, -1.0), if_above(x, -1e-300, 1.0, -1.0)
    x, y, edge = x * right, y * up, math.tan(math.pi / 8)

    def by_sector(flat: Value, diagonal: Value, steep: Value) -> Signal:
        return if_above(y, x * edge, if_above(y * edge, x, steep, diagonal), flat)

    z = by_sector(y, y - x, -x) / maximum(by_sector(x, x + y, y), 1e-300)
    mirrored = _polynomial(z * z, _arctangent()) * z + by_sector(0.0, math.pi / 4, math.pi / 2)
    return if_above(right, 0.0, mirrored, math.pi - mirrored) * up
