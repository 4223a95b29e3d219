"""The predictors that every score stands beside, and the detector that the alarm stands beside."""

from collections.abc import Iterator, Sequence

import numpy as np

from powersim.support.arrays import Floats
from powersim.support.errors import InputError
from wam.learning.arx import Arx
from wam.learning.series import column_median, held
from wam.monitor.model import Monitor
from wam.monitor.samples import draw_samples, switches_before
from wam.recordings.recording import Recording

BASELINES = ("last sample", "straight line", "mean", "ARX")
_DETECTOR_WINDOW = 8  # samples
_CALM_RECORDS, _CALM_VALUES = 40, 2_000_000


def plain_forecasts(mean: Floats, values: Floats, horizons: Sequence[int]) -> Iterator[Floats]:
    """Each of `BASELINES` before ARX, as `[sample, horizon, target]`, for `values` with the targets first.

    The line goes through the last two samples, and `mean` is each target's in the training data.
    """
    targets, shape = len(mean), (len(values), len(horizons), len(mean))
    last = held(values[:, :targets], mean)[:, None]
    yield np.broadcast_to(last, shape)
    steps = np.diff(values[:, :targets], axis=0, prepend=np.nan)
    yield last + np.where(np.isfinite(steps), steps, 0.0)[:, None] * np.array(horizons)[:, None]
    yield np.broadcast_to(mean, shape)


def residual_evidence(arx: Arx, values: Floats) -> Floats:
    """A plain detector: the sum over the targets of ARX's squared, standardised, averaged residuals.

    Each target is standardised by its median in all of `values`, which favours this detector.
    """
    one_step = arx.predict(values)[:, 0]
    measured = values[:, : one_step.shape[1]]
    residuals = np.full(measured.shape, np.nan)
    residuals[1:] = np.where(np.isfinite(measured[:-1]), measured[1:] - one_step[:-1], np.nan)
    usual = column_median(np.abs(residuals))
    sums = np.nan_to_num(residuals / np.where(usual > 0, usual, np.inf)).cumsum(axis=0)
    sums[_DETECTOR_WINDOW:] -= sums[:-_DETECTOR_WINDOW].copy()
    return np.asarray(np.einsum("st,st->s", sums, sums))


def fit_arx(recordings: Sequence[Recording], targets: Sequence[str], inputs: Sequence[str]) -> Arx:
    """A tuned one-step ARX model. It predicts from `recording.select([*targets, *inputs]).values`."""
    return draw_samples(recordings, targets, inputs, (1,), 250_000, np.random.default_rng(0)).fit_arx()


def calm_arx(monitor: Monitor, recordings: Sequence[Recording]) -> Arx | None:
    """The plain detector's model, or None where no event is known.

    The monitor's own ARX has learned to follow events, and would miss them. So this one is fitted to the calm
    starts of the very recordings that are scored.
    """
    some, calm, has_events = recordings[:: 1 + len(recordings) // _CALM_RECORDS], [], False
    for recording in some:
        has_events |= "kind" in recording.labels and len(recording.switch_times) > 0
        start = recording.part(0, _CALM_VALUES // (len(some) * len(monitor.channels)) + 2000)
        calm.append(monitor.conform(start.part(0, max(int((switches_before(start) == 0).sum()), 1))).copy())
        del recording, start  # before the next is read
    if not has_events:
        return None
    try:
        return fit_arx(calm, monitor.targets, monitor.inputs)
    except InputError:  # too little calm data
        return None
