"""Solve many linear systems that share one pattern."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from powersim.support.arrays import Floats, Ints

_DENSE_UNKNOWNS = 70


class PatternSolver:
    """Small systems go to LAPACK as a stack, and large ones to SuperLU as one block-diagonal matrix."""

    def __init__(self, rows: Ints, columns: Ints, size: int) -> None:
        self.rows, self.columns, self.size = rows, columns, size

    def solve(self, entries: Floats, right: Floats) -> Floats:
        """For `entries[entry, system]` and `right[row, system]`. A singular system gives NaN."""
        with suppress(np.linalg.LinAlgError, RuntimeError):
            return (
                self._dense(entries, right) if self.size <= _DENSE_UNKNOWNS else self._sparse(entries, right)
            )
        if right.shape[1] == 1:
            return np.full_like(right, np.nan)
        return np.hstack([self.solve(entries[:, [k]], right[:, [k]]) for k in range(right.shape[1])])

    def _dense(self, entries: Floats, right: Floats) -> Floats:
        matrices = np.zeros((right.shape[1], self.size, self.size))
        matrices[:, self.rows, self.columns] = entries.T
        return np.asarray(np.linalg.solve(matrices, right.T[:, :, None])[:, :, 0].T, np.float64)

    @cached_property
    def _ordered(self) -> tuple[Ints, Ints, Ints]:
        """Each unknown's place in an order with little fill, the entries by column, and their counts."""
        from scipy.sparse import csc_array, eye_array
        from scipy.sparse.linalg import splu

        pattern = (
            csc_array((np.ones(len(self.rows)), (self.rows, self.columns))) + eye_array(self.size) * self.size
        )
        place = splu(pattern.tocsc(), permc_spec="MMD_AT_PLUS_A").perm_c
        order = np.lexsort((place[self.rows], place[self.columns]))
        return place, order, np.bincount(place[self.columns], minlength=self.size)

    def _sparse(self, entries: Floats, right: Floats) -> Floats:
        from scipy.sparse import csc_array
        from scipy.sparse.linalg import splu

        place, order, counts = self._ordered
        systems = right.shape[1]
        rows = place[self.rows[order]] + self.size * np.arange(systems)[:, None]
        starts = np.cumsum(np.concatenate([[0], np.tile(counts, systems)]))
        matrix = csc_array((entries[order].T.ravel(), rows.ravel(), starts), shape=(right.size, right.size))
        factors = splu(matrix, permc_spec="NATURAL", diag_pivot_thresh=1e-3, relax=1, panel_size=1)
        return np.asarray(factors.solve(right[np.argsort(place)].T.ravel()).reshape(systems, -1).T[place])
