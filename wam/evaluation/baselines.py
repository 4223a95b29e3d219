"""The two predictors that every score stands beside: the last sample, and a tuned linear ARX model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from powersim.support.arrays import Floats, Ints, Singles
from wam.monitor.ridge import fit_ridge, product
from wam.monitor.samples import Samples, draw_samples, held
from wam.recordings.recording import Recording

LAGS = (40, 20, 10, 6, 3, 2, 1)
_MOST_COLUMNS = 1200
_MOST_VALUES = 150_000_000
_BLOCK = 4096


def last_sample(recording: Recording, targets: int) -> Floats:
    """The latest value of the first `targets` channels, as `[sample, target]`."""
    return held(recording.values[:, :targets], np.full(targets, np.nan))


def _design(values: Floats, centre: Floats, gain: Floats, lags: int) -> Singles:
    """A constant, the levels and their past steps. That spans `lags` samples, and shrinks to the last one."""
    levels = np.nan_to_num((values - centre) * gain)
    design = np.ones((len(values), 1 + lags * len(gain)), dtype=np.float32)
    blocks = design[:, 1:].reshape(len(values), lags, len(gain))
    blocks[:, 0] = levels
    if lags > 1:
        steps = np.diff(levels, axis=0, prepend=np.repeat(levels[:1], lags - 1, axis=0)).astype(np.float32)
        blocks[:, 1:] = sliding_window_view(steps, lags - 1, axis=0)[..., ::-1].swapaxes(1, 2)
    return design


@dataclass(frozen=True)
class Arx:
    """`coefficients[column, horizon, target]` give each target's change, with `lags[horizon]` in use."""

    centre: Floats
    gain: Floats
    coefficients: Floats
    lags: Ints

    def predict(self, recording: Recording) -> Floats:
        """`[sample, horizon, target]`, each row made at its sample. The channels are those of training."""
        columns, horizons, targets = self.coefficients.shape
        values, lags = held(recording.values, self.centre), (columns - 1) // len(self.gain)
        changes = []
        for start in range(0, len(values), _BLOCK):
            past = min(start, lags)
            design = _design(values[start - past : start + _BLOCK], self.centre, self.gain, lags)[past:]
            changes.append(product(design, self.coefficients.reshape(columns, -1)))
        return values[:, None, :targets] + np.concatenate(changes).reshape(-1, horizons, targets)


def tune_arx(samples: Samples) -> Arx:
    """Choose the lags and the ridge penalty on the validation samples, then fit to all of them."""
    channels, targets = len(samples.gain), samples.target_count
    most = max(min(LAGS[0], _MOST_COLUMNS // channels, _MOST_VALUES // samples.values.size), 1)
    lags = [most, *(count for count in LAGS if count < most)]
    design = np.empty((len(samples.values), 1 + most * channels), dtype=np.float32)
    settled = samples.settled(most).astype(np.float64)
    for span in samples.spans:
        design[span] = _design(held(samples.values[span], samples.centre), samples.centre, samples.gain, most)
    coefficients, choices = fit_ridge(
        design,
        samples.changes * samples.gain[:targets],
        settled * samples.training,
        settled * samples.validation,
        [np.arange(1 + count * channels) for count in lags],
    )
    chosen = np.array(lags)[choices]
    used = coefficients[: 1 + chosen.max() * channels]
    return Arx(samples.centre, samples.gain, used * samples.scale[:targets], chosen)


def fit_arx(
    recordings: Sequence[Recording],
    targets: Sequence[str],
    inputs: Sequence[str] = (),
    horizons: Sequence[int] = (1,),
    seed: int = 0,
) -> Arx:
    """A tuned ARX model. It predicts from `recording.select([*targets, *inputs])`."""
    return tune_arx(draw_samples(recordings, targets, inputs, horizons, 250_000, np.random.default_rng(seed)))
