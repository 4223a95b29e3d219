"""Names for array types, and arrays for vector kernels."""

import math
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Complexes = NDArray[np.complex128]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Real = TypeVar("Real", np.float32, np.float64)

_CACHE_LINE = 64
_VALUES_AT_ONCE = 1_000_000


def aligned(dtype: type[Real], *shape: int) -> NDArray[Real]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size, item = math.prod(shape), np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE // item, dtype)
    start = -memory.ctypes.data % _CACHE_LINE // item
    return memory[start : start + size].reshape(shape)


def spans(rows: int, width: int = 1) -> list[slice]:
    """Consecutive slices of so many rows, each of about a million values, for work in bounded memory."""
    step = -(-_VALUES_AT_ONCE // max(width, 1))
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]
