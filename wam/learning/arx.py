"""The linear ARX model that every score stands beside, with its lags and ridge penalty tuned."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from powersim.support.arrays import Floats, Ints, Singles
from wam.learning.ridge import fit_ridge
from wam.learning.series import held

LAGS = (40, 20, 10, 6, 3, 2, 1)
_MOST_COLUMNS = 1200


def _levels(values: Floats, centre: Floats, gain: Floats) -> Floats:
    return np.asarray(np.nan_to_num((held(values, centre) - centre) * gain))


class _LaggedDesign:
    """A constant, the levels and their past steps. That spans `lags` samples, and shrinks to the last one.

    Rows are made when they are asked for, so memory does not grow with the lags.
    """

    def __init__(self, records: Sequence[Floats], centre: Floats, gain: Floats, lags: int) -> None:
        levels = [_levels(values, centre, gain) for values in records]
        steps = [np.diff(part, axis=0, prepend=np.repeat(part[:1], lags, axis=0)) for part in levels]
        # Reversed in time, a row's past steps are one contiguous run.
        backwards = np.concatenate(steps, dtype=np.float32)[::-1].ravel()
        lengths, channels = list(map(len, levels)), len(gain)
        self._levels = np.concatenate(levels, dtype=np.float32)
        self._pasts = sliding_window_view(backwards, lags * channels)[::channels, :-channels][::-1]
        self._places = np.arange(sum(lengths)) + (lags - 1) * np.repeat(np.arange(len(lengths)), lengths)
        self.shape = len(self._levels), 1 + lags * channels

    def __getitem__(self, rows: Ints | slice) -> Singles:
        levels = self._levels[rows]
        return np.hstack([np.ones((len(levels), 1), np.float32), levels, self._pasts[self._places[rows]]])


@dataclass(frozen=True)
class Arx:
    """`coefficients[column, horizon, target]` give each target's change, with `lags[horizon]` in use."""

    centre: Floats
    gain: Floats
    coefficients: Floats
    lags: Ints

    def predict(self, values: Floats) -> Floats:
        """`[sample, horizon, target]` for `values[sample, channel]`, each row made at its sample."""
        (columns, horizons, targets), (count, channels) = self.coefficients.shape, values.shape
        weights, lags = self.coefficients.reshape(columns, -1), (columns - 1) // channels
        levels = _levels(values, self.centre, self.gain)
        changes = weights[0] + levels @ weights[1 : 1 + channels]
        if lags > 1:
            rows = -(-count // lags) * lags
            steps = np.zeros((rows + lags - 2, channels))
            steps[lags - 1 : lags + count - 2] = np.diff(levels, axis=0)
            pasts = sliding_window_view(steps.ravel(), (lags - 1) * channels)[::channels]
            oldest_first = weights[1 + channels :].reshape(lags - 1, -1)[::-1].reshape(pasts.shape[1], -1)
            # Rows that are `lags` apart do not overlap, so BLAS takes them without a copy.
            phases = pasts.reshape(-1, lags, pasts.shape[1]).swapaxes(0, 1) @ oldest_first
            changes += phases.swapaxes(0, 1).reshape(-1, horizons * targets)[:count]
        last = held(values, self.centre)[:, None, :targets]
        return np.asarray(last + changes.reshape(count, horizons, targets))


def most_lags(channels: int) -> int:
    return max(min(LAGS[0], _MOST_COLUMNS // channels), 1)


def tune_arx(
    records: Sequence[Floats],
    changes: Floats,
    training: Floats,
    validation: Floats,
    centre: Floats,
    gain: Floats,
) -> Arx:
    """Choose the lags and the ridge penalty on the validation rows, then fit to all the rows.

    `records` have the targets first. `changes[row, horizon, target]`, and the rows' weights in `training` and
    `validation`, run through them all. Each channel is scaled as (value - centre) * gain.
    """
    most, target_gain = most_lags(len(gain)), gain[: changes.shape[2]]
    lags = [most, *(count for count in LAGS if count < most)]
    coefficients, choices = fit_ridge(
        _LaggedDesign(records, centre, gain, most),
        changes * target_gain,
        training,
        validation,
        [np.arange(1 + count * len(gain)) for count in lags],
    )
    chosen = np.array(lags)[choices]
    used = coefficients[: 1 + chosen.max() * len(gain)]
    return Arx(centre, gain, used / np.where(target_gain, target_gain, np.inf), chosen)
