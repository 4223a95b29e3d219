"""Set the interval and the alarm from how the finished monitor does on validation samples."""

from collections.abc import Callable

import numpy as np

from powersim.support.arrays import Bools, Floats
from wam.monitor.runner import THRESHOLD, no_watch
from wam.monitor.samples import Samples, ahead, switches_before
from wam.monitor.watching import WARM_UP
from wam.monitor.weights import Watch
from wam.recordings.recording import Recording

COVERAGE = 0.95
AFTERMATH = 1.0  # seconds after a switching that do not count as away from events
_ALARM_SECONDS, _SHORTEST_ALARM = 1.0, 10
_BLOCK, _MARGIN = 500, 3.0

Answers = Callable[[Watch, Floats], Floats]
"""A monitor's rows of output for a recording's values, under a trial watch."""


def away_from_events(recording: Recording, horizon: int) -> Bools:
    """The samples whose forecast neither spans a known switching nor closely follows one."""
    calm = switches_before(recording, horizon / recording.rate) == switches_before(recording, -AFTERMATH)
    return np.asarray(calm)


def _threshold(evidence: list[Floats]) -> float:
    """The threshold for white Gaussian surprises, or a margin over what this data's usually reach."""
    rows = np.concatenate(evidence)
    peaks = [block.max(initial=0.0) for block in np.array_split(rows, 1 + len(rows) // _BLOCK)]
    return THRESHOLD * max(1.0, _MARGIN * float(np.median(peaks)))


def calibrate(samples: Samples, horizon: int, answers: Answers) -> Watch:
    targets, rate = samples.target_count, samples.recordings[0].rate
    checked = [
        (r, samples.validation[span]) for r, span in zip(samples.recordings, samples.spans, strict=True)
    ]
    checked = [(recording, rows) for recording, rows in checked if rows.any()]

    def trial(watch: Watch) -> tuple[Floats, Floats, list[Floats]]:
        """The errors and the intervals' half-widths away from events, and the alarm's evidence before them."""
        errors, halves, evidence = [], [], []
        for recording, rows in checked:
            out, measured = answers(watch, recording.values), recording.values[:, :targets]
            calm = rows & away_from_events(recording, horizon)
            calm[: min(WARM_UP, len(calm) // 4)] = False
            error = np.abs(ahead(measured, [horizon])[:, 0] - out[:, :targets])
            error[np.isnan(measured)] = np.nan
            used = calm if calm.any() else rows
            errors.append(error[used])
            halves.append((out[:, 2 * targets : 3 * targets] - out[:, :targets])[used])
            evidence.append(out[rows & (switches_before(recording) == 0), -1])
        return np.concatenate(errors), np.concatenate(halves), evidence

    errors, _, evidence = trial(no_watch(targets))
    masked = np.ma.masked_invalid(errors)
    typical = np.maximum(np.ma.median(masked, axis=0) / 0.6745, masked.mean(axis=0))
    drift = samples.scale[:targets].copy()
    watch = Watch(
        error=np.where(drift > 0, np.maximum(typical.filled(drift * horizon), 1e-9 * drift), 0.0),
        drift=drift,
        spread=2 * samples.spread[:targets],
        factor=1.0,
        threshold=_threshold(evidence),
        hold=max(round(_ALARM_SECONDS * rate), _SHORTEST_ALARM),
    )
    errors, halves, _ = trial(watch)
    scored = np.isfinite(errors) & (halves > 0)
    factor = np.quantile(errors[scored] / halves[scored], COVERAGE) if scored.any() else 2.0
    return watch._replace(factor=float(factor))
