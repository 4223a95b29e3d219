"""The network one sample at a time, in float64, for compiled callers."""

import math

import numpy as np

from powersim.support.arrays import Floats
from wam.srn.compiler import reassociated


@reassociated
def _dot(matrix: Floats, row: int, vector: Floats) -> float:
    total = 0.0
    for column in range(len(vector)):
        total += matrix[row, column] * vector[column]
    return total


@reassociated
def _recur(drive: Floats, B: Floats, hidden: Floats, total: Floats, recurrences: int) -> None:
    for _ in range(recurrences):
        for unit in range(len(hidden)):
            total[unit] = drive[unit] + _dot(B, unit, hidden)
        for unit in range(len(hidden)):
            hidden[unit] = math.tanh(total[unit])


@reassociated
def settle(A: Floats, B: Floats, x: Floats, hidden: Floats, scratch: Floats, recurrences: int) -> None:
    """Take `hidden` from H(t,0) to H(t,R) for the inputs `x`. `scratch` has shape (2, units)."""
    for unit in range(len(hidden)):
        scratch[0, unit] = _dot(A, unit, x)
    _recur(scratch[0], B, hidden, scratch[1], recurrences)


@reassociated
def carry(drive: Floats, B: Floats, context: Floats, recurrences: int) -> None:
    """Replace each row of `drive` with H(t,R), starting each sample from the one before."""
    total = np.empty(len(context))
    for row in drive:
        if math.isnan(row[0]):
            context.fill(0.0)
            continue
        _recur(row, B, context, total, recurrences)
        for unit in range(len(context)):
            row[unit] = context[unit]
