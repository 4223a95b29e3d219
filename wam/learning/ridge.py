"""Weighted ridge regression with missing targets, tuned on validation rows."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from powersim.support.arrays import Floats, Ints
from powersim.support.workers import ordered_map

PENALTIES = (1e-11, 1e-8, 1e-6, 1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3, 1.0, 10.0)
_BLOCK = 2048
_WORTH_THREADS = 1_000_000_000  # multiply-adds
_TUNED_SHARE = 0.5


class DesignRows(Protocol):
    """A matrix `[row, column]`, or something that makes its rows on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: Ints | slice, /) -> NDArray[Any]: ...


def moments(design: DesignRows, targets: Floats, weights: Floats, rows: Ints) -> tuple[Floats, Floats]:
    """X'WX and X'WY over some rows, in float64. A missing target adds nothing to the second."""

    def of_block(start: int) -> tuple[Floats, Floats]:
        block = rows[start : start + _BLOCK]
        root = np.sqrt(weights[block])[:, None]
        x, y = np.asarray(design[block] * root, dtype=np.float64), targets[block] * root
        return x.T @ x, x.T @ np.where(np.isnan(y), 0.0, y)

    gram, cross = np.zeros((design.shape[1],) * 2), np.zeros((design.shape[1], targets.shape[1]))
    starts, large = range(0, len(rows), _BLOCK), len(rows) * gram.size > _WORTH_THREADS
    for square, mixed in ordered_map(of_block, starts) if large else map(of_block, starts):
        gram += square
        cross += mixed
    return gram, cross


def product(design: DesignRows, coefficients: Floats) -> Floats:
    """`design @ coefficients` in float64, without a float64 copy of the design."""
    blocks = [design[start : start + _BLOCK] @ coefficients for start in range(0, design.shape[0], _BLOCK)]
    return np.concatenate(blocks)


def solve(gram: Floats, cross: Floats, penalty: float, columns: Ints | None = None) -> Floats:
    """The coefficients of some columns, each penalised in proportion to its own energy. Others get zero."""
    from scipy.linalg import solve_triangular  # a quarter of a second, which predicting need not wait

    energy = np.diag(gram)
    columns = np.arange(len(gram)) if columns is None else columns
    columns = columns[energy[columns] > 1e-13 * energy.max()]
    norm = np.sqrt(energy[columns])[:, None]
    system = gram[np.ix_(columns, columns)] / norm / norm.T
    system[np.diag_indices(len(columns))] += penalty
    try:
        lower = np.linalg.cholesky(system)
    except np.linalg.LinAlgError:  # rounding outweighs a tiny penalty on duplicate channels
        return solve(gram, cross, 100 * penalty, columns)
    half = solve_triangular(lower, cross[columns] / norm, lower=True, check_finite=False)
    coefficients = np.zeros_like(cross)
    coefficients[columns] = solve_triangular(lower, half, lower=True, trans=1, check_finite=False) / norm
    return coefficients


class _Equations:
    """The normal equations of all targets at once, with each one's missing rows taken out on demand."""

    def __init__(self, design: DesignRows, targets: Floats, weights: Floats) -> None:
        self._problem = design, targets[:, :0], weights
        self._rows = np.flatnonzero(weights)
        self._missing = np.isnan(targets[self._rows])
        self._gram, self._cross = moments(design, targets, weights, self._rows)

    def of(self, group: list[int]) -> tuple[Floats, Floats]:
        missing = self._missing[:, group[0]]
        if missing.sum() > len(missing) / 2:
            return moments(*self._problem, self._rows[~missing])[0], self._cross[:, group]
        return self._gram - moments(*self._problem, self._rows[missing])[0], self._cross[:, group]


def _groups(targets: Floats, first: int) -> list[list[int]]:
    """The outputs that miss the same rows, numbered from `first`, the largest group first."""
    groups: dict[bytes, list[int]] = {}
    for k, missing in enumerate(np.isnan(targets).T):
        if not missing.all():
            groups.setdefault(np.packbits(missing).tobytes(), []).append(first + k)
    return sorted(groups.values(), key=len, reverse=True)


def _tune(
    pairs: list[tuple[tuple[Floats, Floats], tuple[Floats, Floats]]], column_sets: Sequence[Ints]
) -> tuple[float, int]:
    """The penalty and the column set with the least validation error, improving each in turn."""

    @cache
    def error(penalty: float, choice: int) -> float:
        total = 0.0
        for training, (gram, cross) in pairs:
            coefficients = solve(*training, penalty, column_sets[choice])
            total += float((coefficients * (gram @ coefficients - 2 * cross)).sum())
        return total

    penalty, choice = min(PENALTIES[::2], key=lambda value: error(value, 0)), 0
    for _ in range(2):
        choice = min(range(len(column_sets)), key=lambda k: error(penalty, k))
        at = PENALTIES.index(penalty)
        penalty = min(PENALTIES[max(at - 3, 0) : at + 4], key=lambda value: error(value, choice))
    return penalty, choice


def fit_ridge(
    design: DesignRows, targets: Floats, training: Floats, validation: Floats, column_sets: Sequence[Ints]
) -> tuple[Floats, list[int]]:
    """Coefficients `[column, horizon, target]` for `targets[row, horizon, target]`, and the sets chosen.

    `training` and `validation` weigh the rows. Each horizon gets the penalty and the set of columns that
    validate best, and is then fitted to all the rows.
    """
    rows, horizons, count = targets.shape
    flat = targets.reshape(rows, -1)
    learned, checked = (_Equations(design, flat, weights) for weights in (training, validation))
    coefficients, choices = np.zeros((design.shape[1], horizons * count)), []
    for horizon in range(horizons):
        groups = _groups(targets[:, horizon], horizon * count)
        # The largest group speaks for all, unless it is a minority.
        tuned = 1 if groups and len(groups[0]) > _TUNED_SHARE * count else 2
        pairs = [(learned.of(group), checked.of(group)) for group in groups[:tuned]]
        penalty, choice = _tune(pairs, column_sets)
        for k, group in enumerate(groups):
            one, other = pairs[k] if k < len(pairs) else (learned.of(group), checked.of(group))
            coefficients[:, group] = solve(one[0] + other[0], one[1] + other[1], penalty, column_sets[choice])
        choices.append(choice)
    return coefficients.reshape(-1, horizons, count), choices
