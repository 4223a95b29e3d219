"""Inputs that are held between steps, as set points and test signals are."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from powersim.support.arrays import Floats, Ints
from wam.learning.ridge import moments, solve
from wam.learning.series import ages, held
from wam.monitor.samples import TrainingSet

_CLOCK_AGES = 256
_MOST_CHANGES = 0.25
_ROWS_PER_COLUMN = 50


class _Ramps(NamedTuple):
    """Falling ramps, whose sums are like what an input's step has done by the time that each one ends."""

    spans: Ints
    leads: Ints
    weights: Floats  # [ramp, lead]


@cache
def _ramps(horizon: int) -> _Ramps:
    ends = horizon, min(horizon, 10)
    shapes = {
        (end // part, power) for end in ends for part, power in ((1, 1), (1, 3), (2, 2)) if end // part > 1
    }
    spans, powers = np.array(sorted(shapes), dtype=np.int64).reshape(-1, 2).T
    leads = np.unique([max(end * tenth // 10, 1) for end in ends for tenth in range(1, 10)])
    weights = np.maximum(spans[:, None] - leads, 0) ** powers[:, None]
    return _Ramps(spans, leads, weights / weights.sum(axis=1, keepdims=True))


def _coming_moves(levels: Floats, horizon: int) -> Floats:
    """How far each input is about to move, as `[ramp, sample, input]`. Earlier moves weigh more."""
    leads, weights = _ramps(horizon)[1:]
    later = levels[np.minimum(np.arange(len(levels)) + leads[:, None], len(levels) - 1)]
    return np.asarray(np.tensordot(weights, later, 1) - levels)


def input_clock(samples: TrainingSet) -> Floats:
    """The share of its level that an input is expected to lose within each ramp, by its age.

    Set points and test signals change on a clock, so the time since the last change says when one is due.
    """
    inputs, horizon = slice(samples.target_count, None), samples.horizons[-1]
    lost, energy = np.zeros((len(_ramps(horizon).spans), _CLOCK_AGES)), np.zeros(_CLOCK_AGES)
    for span in samples.spans:
        values = held(samples.values[span][samples.training[span], inputs], samples.centre[inputs])
        levels = np.nan_to_num((values - samples.centre[inputs]) * samples.gain[inputs])
        age = np.minimum(ages(levels), _CLOCK_AGES - 1).ravel()
        energy += np.bincount(age, (levels**2).ravel(), _CLOCK_AGES)
        for k, moves in enumerate(_coming_moves(levels, horizon)):
            lost[k] -= np.bincount(age, (levels * moves).ravel(), _CLOCK_AGES)
    return np.asarray(lost / (energy + 1e-3 * energy.mean() + 1e-30))


def fit_hindsight(
    samples: TrainingSet, clock: Floats, errors: Floats, weights: Floats
) -> Callable[[TrainingSet], Floats | float]:
    """Gives the part of each change that is due to input steps which no forecast could know of.

    It has zero mean given the past, so taking it out of the training targets removes noise and adds no bias.
    It is fitted to the `errors[row, horizon, target]` of a forecast. Without a clock, it takes nothing out.
    """
    changing = (np.diff(held(samples.values, samples.centre), axis=0) != 0).mean(axis=0)
    changing[: samples.target_count] = 0
    stepped, horizon = np.flatnonzero((changing > 0) & (changing < _MOST_CHANGES)), samples.horizons[-1]
    centre, live = samples.centre[stepped], np.isfinite(errors).any(axis=0)
    rows = np.flatnonzero(np.isfinite(errors[:, live]).all(axis=1) & samples.training)
    if not 0 < _ROWS_PER_COLUMN * len(clock) * len(stepped) < len(rows):
        return lambda _: 0.0

    def known_and_coming(part: TrainingSet) -> tuple[Floats, Floats]:
        records = [held(part.values[span, stepped], centre) - centre for span in part.spans]
        levels, age = np.concatenate(records), np.concatenate([ages(record) for record in records])
        expected = clock[:, np.minimum(age, _CLOCK_AGES - 1)] * levels
        coming = np.concatenate([_coming_moves(record, horizon) for record in records], axis=1)
        return np.hstack([np.ones((len(levels), 1)), levels, *expected]), np.hstack(list(coming))

    known, coming = known_and_coming(samples)
    foreseen = solve(*moments(known, coming, weights, rows), 1e-6)
    gram, cross = moments(coming - known @ foreseen, errors.reshape(len(errors), -1), weights, rows)
    effects = np.zeros((len(gram), *live.shape))
    for k, due in enumerate(samples.horizons):
        # An input acts only on the samples after it.
        if earlier := len(stepped) * int((_ramps(horizon).spans <= due).sum()):
            effects[:, k] = solve(gram, cross.reshape(effects.shape)[:, k], 1e-6, np.arange(earlier))

    def unforeseeable(part: TrainingSet) -> Floats:
        known, coming = known_and_coming(part)
        return np.tensordot(coming - known @ foreseen, effects, 1)

    return unforeseeable
