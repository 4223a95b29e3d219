"""Learn how the best linear predictor varies with the operating point.

Each calm stretch of the data has its own coefficients, L0 + sum_k position_k L_k. The directions L_k are
found by alternating least squares, scaled so that positions have unit variance. In use, the kernel
estimates the position by recursive least squares.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from powersim.support.arrays import Floats, Singles
from wam.learning.ridge import moments
from wam.learning.whitening import whitening

DIRECTIONS, DIRECTIONS_WITH_PLENTY = 9, 13
_UNKNOWNS, _MOST_VALUES = 1900, 40_000_000
_STRETCHES_PER_DIRECTION = 6
_SHORTEST, _LONGEST = 80, 2000
_BURST = 2.5
_ROUNDS = 2
_DIRECTION_PENALTY, _POSITION_PENALTY = 300.0, 4.0


class Residuals(NamedTuple):
    """What the robust path leaves, as `errors[row, output]` of about unit size, and how calm each row is."""

    design: Singles
    errors: Singles
    weights: Floats
    stretches: list[slice]


def calm_stretches(spans: list[slice], energy: Floats) -> list[slice]:
    """Row ranges that end where a burst of innovations begins."""
    stretches: list[slice] = []
    for span in spans:
        cuts = [span.start]
        for row in (span.start + np.flatnonzero(np.diff((energy[span] > _BURST).astype(int)) > 0)).tolist():
            if row - cuts[-1] > _SHORTEST:
                cuts.append(row - 5)
        for start, stop in pairwise([*cuts, span.stop]):
            edges = np.linspace(start, stop, 2 + (stop - start) // _LONGEST).astype(int).tolist()
            stretches += map(slice, edges, edges[1:])
    return stretches


def _directions(grams: Singles, crosses: Floats, positions: Floats) -> Floats:
    """The best `[1 + direction, column, output]` for these positions, once they are made white."""
    from scipy.linalg import cho_factor, cho_solve  # slow to import

    (stretches, columns, outputs), count = crosses.shape, 1 + positions.shape[1]
    unit = np.linalg.svd(positions - positions.mean(axis=0), full_matrices=False)[0]
    shares = np.column_stack([np.ones(stretches), unit * np.sqrt(stretches)])
    pairs = (shares[:, :, None] * shares[:, None]).reshape(stretches, -1).astype(np.float32)
    blocks = (pairs.T @ grams.reshape(stretches, -1)).reshape(count, count, columns, columns)
    system = blocks.swapaxes(1, 2).reshape(count * columns, -1).astype(np.float64)
    system[np.diag_indices(len(system))] += _DIRECTION_PENALTY
    right = (shares.T @ crosses.reshape(stretches, -1)).reshape(-1, outputs)
    factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
    return np.asarray(cho_solve(factor, right, check_finite=False).reshape(count, columns, outputs))


def _positions(grams: Singles, crosses: Floats, directions: Floats) -> Floats:
    single = directions.astype(np.float32)
    overlap = np.tensordot(grams, np.einsum("kfo,jgo->fgkj", single, single, optimize=True), 2)
    pull = np.tensordot(crosses, directions[1:], ((1, 2), (1, 2))) - overlap[:, 1:, 0]
    stiffness = overlap[:, 1:, 1:] + _POSITION_PENALTY * np.eye(len(directions) - 1)
    return np.asarray(np.linalg.solve(stiffness, pull[..., None])[..., 0])


def _long_enough(left: Residuals) -> list[slice]:
    return [rows for rows in left.stretches if left.weights[rows].sum() > _SHORTEST / 2]


class Directions:
    """`found[column, 1 + direction, output]` holds L0 and at `most` so many directions.

    With too few stretches to compare, or too many columns, there are no directions and L0 is zero.
    """

    def __init__(self, left: Residuals, most: int) -> None:
        columns, outputs = left.design.shape[1], left.errors.shape[1]
        self.count = min(most, len(_long_enough(left)) // _STRETCHES_PER_DIRECTION, _UNKNOWNS // columns - 1)
        self._mixing, self._white = np.eye(columns), np.zeros((1, columns, outputs))
        if self.count >= 2:
            rows = np.flatnonzero(left.weights)
            self._mixing = whitening(
                moments(left.design, np.zeros((len(left.design), 0)), left.weights, rows)[0]
                / left.weights.sum()
            )
            grams, crosses = self._equations([left])
            own = np.linalg.solve(
                grams + np.float32(_DIRECTION_PENALTY) * np.eye(columns, dtype=np.float32),
                crosses.astype(np.float32),
            )
            positions = np.linalg.eigh(np.tensordot(own, own, ((1, 2), (1, 2))))[1][:, -self.count :]
            self._white = _directions(grams, crosses, positions)
            self._alternate(grams, crosses)

    @property
    def found(self) -> Floats:
        return np.asarray(self._mixing @ self._white).swapaxes(0, 1)

    def _equations(self, parts: Iterable[Residuals]) -> tuple[Singles, Floats]:
        """Each stretch's normal equations in whitened columns, until there is no room for more."""
        grams, crosses, mixing = [], [], self._mixing.astype(np.float32)
        for left in parts:
            for rows in _long_enough(left):
                root = np.sqrt(left.weights[rows, None], dtype=np.float32)
                x = left.design[rows] @ mixing * root
                grams.append(x.T @ x)
                crosses.append(x.T @ (left.errors[rows] * root))
            if len(grams) * mixing.size > _MOST_VALUES:
                break
        return np.array(grams), np.array(crosses, dtype=np.float64)

    def _alternate(self, grams: Singles, crosses: Floats) -> None:
        for _ in range(_ROUNDS):
            self._white = _directions(grams, crosses, _positions(grams, crosses, self._white))

    def refit(self, parts: Iterable[Residuals]) -> None:
        """Go on to explain other errors, or more of them."""
        if self.count >= 2:
            self._alternate(*self._equations(parts))

    def unexplained(self, left: Residuals) -> Residuals:
        """The errors that are left once each stretch has its best position."""
        (columns, paths, outputs), errors = self.found.shape, left.errors.copy()
        found = self.found.reshape(columns, -1).astype(np.float32)
        for rows in left.stretches if paths > 1 else ():
            effects = (left.design[rows] @ found).reshape(-1, paths, outputs).swapaxes(0, 1)
            errors[rows] -= effects[0]
            slopes = effects[1:].reshape(paths - 1, -1)
            weighted = slopes * left.weights[rows].astype(np.float32).repeat(outputs)
            stiffness = weighted @ slopes.T + _POSITION_PENALTY * np.eye(paths - 1)
            position = np.linalg.solve(stiffness, weighted @ errors[rows].ravel())
            errors[rows] -= (position.astype(np.float32) @ slopes).reshape(-1, outputs)
        return left._replace(errors=errors)
