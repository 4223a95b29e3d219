"""Choose the swarm recipe's conditioning from the training data. No weight of the network is involved."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from powersim.support.arrays import Floats, Ints
from wam.learning.series import column_mean, column_median
from wam.srn.conditioning import Innovations, Smoothing, first_state, joined, smooth
from wam.srn.weighting import row_weights
from wam.swarm import PSO, minimize

# Each model frees more constants than the one before, and is chosen if it gains more than chance would.
_MODELS = (
    ("level", "memory", "input_memory", "input_zero", "input_delay"),
    ("trend", "damping"),
    ("curvature", "curvature_damping", "agility"),
)
_HIGHEST = {"agility": 0.5, "memory": 0.98, "input_memory": 0.98}
_STARTS = (
    Smoothing(trend=1.0, curvature=1.0, input_zero=1.0, input_delay=0.5),
    Smoothing(0.3, 0.5, 0.9, 0.1, 0.9, agility=0.1, memory=0.5, input_memory=0.9, input_zero=1.0),
)
_GAP = 20  # samples
_LEFT_BY_SWARM = 0.05  # of what a network could remove, roughly the share that its swarms do not
_MOST_CHANNELS, _MOST_VALUES = 12, 200_000  # of each kind, and in all
# Signals at a small RMS keep tanh nearly straight until a disturbance, and need weights of the initial size.
_INPUT_RMS, _OUTPUT_RMS = 1 / 10, 1 / 30


class _ErrorLeft:
    """The logarithm of the error that a smoothing leaves, if a linear map stands in for the network."""

    def __init__(self, plain: Innovations, records: Sequence[Floats], later: Sequence[Floats]) -> None:
        def some(columns: Ints) -> Ints:
            return columns[:: 1 + (len(columns) - 1) // _MOST_CHANNELS] if len(columns) else columns

        targets = some(np.flatnonzero(plain.step))
        columns = np.append(targets, some(np.arange(len(plain.step), len(plain.centre))))
        stride = 1 + sum(map(len, records)) * len(columns) // _MOST_VALUES
        most = _MOST_VALUES // len(columns)
        # A long gap between the records makes the smoother start afresh.
        self.values = joined(
            [v[:most, columns] - plain.centre[columns] for v in records[::stride]], _GAP
        ).copy("C")
        self.later = joined([v[:most, targets] - plain.centre[targets] for v in later[::stride]], _GAP)
        self.missing = ~np.isfinite(self.values)
        self.learned = np.isfinite(self.later).any(axis=1, keepdims=True)
        self.weights = self.learned * row_weights(self.later - self.values[:, : len(targets)], stride)
        self.horizon, self.step = plain.horizon, plain.step[targets]

    def __call__(self, smoothing: Smoothing) -> float:
        if not smoothing.is_stable:
            return np.inf
        state = first_state(self.values.shape[1])
        signals, base = np.empty(self.values.shape), np.empty(self.later.shape)
        smooth(self.values, self.missing, smoothing, self.horizon, self.step, state, signals, base)
        missed = np.subtract(self.later, base, out=base)
        missed[np.isnan(missed)] = 0.0
        signals *= self.weights
        missed *= self.weights
        gram, cross = signals.T @ signals, signals.T @ missed
        gram += np.diag(1e-3 * gram.diagonal() + 1e-300)
        removable = (cross * np.linalg.solve(gram, cross)).sum(axis=0)
        left = np.einsum("st,st->t", missed, missed) - (1 - _LEFT_BY_SWARM) * removable
        return float(np.log(np.maximum(left, 1e-300)).mean())


def _best_smoothing(error: _ErrorLeft) -> Smoothing:
    chosen, least, found = Smoothing(), np.inf, Smoothing()
    worthwhile = 2 / math.sqrt(1 + error.learned.sum())  # about the chance error of a logarithm of an MSE
    for free in accumulate(_MODELS):

        def smoothing_at(point: Floats, free: Sequence[str] = free) -> Smoothing:
            return Smoothing(**dict(zip(free, point.tolist(), strict=True)))

        starts = found, *_STARTS
        result = minimize(
            lambda points: [error(smoothing_at(point)) for point in points],
            [(0.0, _HIGHEST.get(name, 1.0)) for name in free],
            PSO(inertia=(0.7, 0.3), c1=1.5, c2=1.5, max_velocity=0.3),
            particles=10,
            iterations=4 * len(free),
            x0=[[getattr(start, name) for name in free] for start in starts],
            rng=0,
        )
        found = smoothing_at(result.x)
        if result.fun < least - worthwhile:
            chosen, least = found, result.fun
    return chosen


def _rms(values: Floats) -> Floats:
    return np.sqrt(np.nan_to_num(column_mean(values**2)))


def choose_innovations(
    records: Sequence[Floats], later: Sequence[Floats], horizon: int = 1, smoothing: Smoothing | None = None
) -> Innovations:
    """For `records[k][sample, channel]`, with the targets first.

    `later[k][sample, target]` is what is to be forecast at each sample, or NaN where nothing is.
    With `smoothing` given, only the scales are chosen.
    """
    targets, values, wanted = later[0].shape[1], joined(records), joined(later)
    learned = np.flatnonzero(np.isfinite(wanted).any(axis=1))
    steps = np.diff(values[:, :targets], axis=0)[learned]
    step = np.fmax(column_median(np.abs(steps)), _rms(steps) / 10) * np.isfinite(wanted).any(axis=0)
    centre = np.nan_to_num(column_mean(values[learned]))
    plain = Innovations(np.ones(len(centre)), np.ones(targets), Smoothing(), horizon, centre, step)
    unscaled = replace(plain, smoothing=smoothing or _best_smoothing(_ErrorLeft(plain, records, later)))
    signals, base = unscaled.join(records)
    weights = row_weights(wanted - base)
    size = _rms((signals * weights)[learned])
    # A channel that was constant in training is ignored, and a constant target stays at its base.
    varies = np.nan_to_num(np.fmax.reduce(values[learned]) - np.fmin.reduce(values[learned])) * size > 0
    return replace(
        unscaled,
        input_scale=np.where(varies, size / _INPUT_RMS, np.inf),
        output_scale=np.where(step > 0, _rms((wanted - base) * weights) / _OUTPUT_RMS, 0.0),
    )
