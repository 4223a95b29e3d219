"""Solve many linear systems that share one pattern."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from powersim.support.arrays import Floats, Ints

_DENSE_UNKNOWNS = 70
_DENSE_UNKNOWNS_ALONE = 200  # one system does not repay ordering it, or importing SuperLU


class PatternSolver:
    """Small systems go to LAPACK as a stack, and large ones to SuperLU as one block-diagonal matrix."""

    def __init__(self, rows: Ints, columns: Ints, size: int, distinct: int) -> None:
        """The first `distinct` entries each have a place of their own. The few that follow add to any."""
        self.rows, self.columns, self.size, self.distinct = rows, columns, size, distinct

    def is_sparse(self, is_alone: bool) -> bool:
        return self.size > (_DENSE_UNKNOWNS_ALONE if is_alone else _DENSE_UNKNOWNS)

    def factor(self, entries: Floats, is_alone: bool = False) -> Callable[[Floats], Floats]:
        """For `entries[entry, system]`, the solver of `right[row, system]`. A singular system gives NaN."""
        if not self.is_sparse(is_alone):
            return partial(self._dense, entries)
        try:
            return self._sparse(entries)
        except RuntimeError:
            return partial(self._one_by_one, entries)

    def _one_by_one(self, entries: Floats, right: Floats) -> Floats:
        if right.shape[1] == 1:
            return np.full_like(right, np.nan)
        return np.hstack([self.factor(entries[:, [k]])(right[:, [k]]) for k in range(right.shape[1])])

    def _dense(self, entries: Floats, right: Floats) -> Floats:
        matrices = np.zeros((right.shape[1], self.size, self.size))
        distinct = self.distinct
        matrices[:, self.rows[:distinct], self.columns[:distinct]] = entries[:distinct].T
        for k in range(distinct, len(entries)):
            matrices[:, self.rows[k], self.columns[k]] += entries[k]
        try:
            return np.asarray(np.linalg.solve(matrices, right.T[:, :, None])[:, :, 0].T, np.float64)
        except np.linalg.LinAlgError:
            return self._one_by_one(entries, right)

    @cached_property
    def _ordered(self) -> tuple[Ints, Ints, Ints]:
        """Each unknown's place in an order with little fill, the entries by column, and their counts."""
        from scipy.sparse import csc_array, eye_array
        from scipy.sparse.linalg import spilu

        pattern = (
            csc_array((np.ones(len(self.rows)), (self.rows, self.columns))) + eye_array(self.size) * self.size
        )
        # Only the ordering is wanted, which a factorisation that drops everything gives soonest.
        place = spilu(pattern.tocsc(), drop_tol=1, fill_factor=1, permc_spec="MMD_AT_PLUS_A").perm_c
        order = np.lexsort((place[self.rows], place[self.columns]))
        return place, order, np.bincount(place[self.columns], minlength=self.size)

    def _sparse(self, entries: Floats) -> Callable[[Floats], Floats]:
        from scipy.sparse import csc_array
        from scipy.sparse.linalg import splu

        place, order, counts = self._ordered
        systems = entries.shape[1]
        rows = place[self.rows[order]] + self.size * np.arange(systems)[:, None]
        starts = np.cumsum(np.concatenate([[0], np.tile(counts, systems)]))
        matrix = csc_array((entries[order].T.ravel(), rows.ravel(), starts), shape=(self.size * systems,) * 2)
        factors = splu(matrix, permc_spec="NATURAL", diag_pivot_thresh=1e-3, relax=1, panel_size=1)
        source = np.argsort(place)
        return lambda right: factors.solve(right[source].T.ravel()).reshape(systems, -1).T[place]
