"""A vector times a matrix, with the sums of a tile of columns held in registers."""

import numpy as np

from powersim.compiler.kernels import inlined
from powersim.compiler.lanes import fetch, store, zeros
from powersim.support.arrays import Floats, Singles, aligned

TILE = 32


def in_tiles(matrix: Floats) -> Singles:
    """`matrix[row, column]` as `[tile, row, column]`, with zeros to fill it and on a cache line.

    Reading the weights sets the pace, so they are held in the float32 that they were learned from.
    """
    rows, columns = matrix.shape
    count = -(-columns // TILE)
    tiles = aligned(np.float32, count, rows, TILE)
    tiles[:] = np.pad(matrix, [(0, 0), (0, -columns % TILE)]).reshape(rows, count, TILE).swapaxes(0, 1)
    return tiles


@inlined
def multiply(tiles: Singles, vector: Floats, out: Floats, single: bool) -> None:
    """`out = vector @ matrix`, for a matrix in tiles. `out` must have room for whole tiles.

    Sums in `single` precision take half the time, and add about as much error as rounding the matrix did.
    """
    for k in range(len(tiles)):
        tile = tiles[k]
        if single:
            even = odd = zeros(np.float32, TILE)  # two sums, so that neither waits for its last addition
            for row in range(1, len(tile), 2):
                even += fetch(tile, row - 1, even) * fetch(vector, row - 1, even)
                odd += fetch(tile, row, odd) * fetch(vector, row, odd)
            if len(tile) % 2:
                even += fetch(tile, len(tile) - 1, even) * fetch(vector, len(tile) - 1, even)
            store(out, k, even + odd)
        else:
            total = zeros(np.float64, TILE)
            for row in range(len(tile)):
                total += fetch(tile, row, total) * fetch(vector, row, total)
            store(out, k, total)
