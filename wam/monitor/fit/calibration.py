"""Set the interval and the alarm from how the finished monitor does on validation samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from powersim.support.arrays import Bools, Floats, Ints
from powersim.support.workers import ordered_map
from wam.learning.series import NORMAL_MEDIAN, ages, ahead, column_mean, column_median, held
from wam.monitor.model import Monitor
from wam.monitor.runtime.alarm import highest_evidence
from wam.monitor.runtime.parameters import Calibration, no_calibration
from wam.monitor.runtime.program import lay_out
from wam.monitor.runtime.runner import Runner
from wam.monitor.samples import TrainingSet, away_from_events, switches_before
from wam.monitor.stream import Kernels, Stream
from wam.recordings.recording import Recording

_ALARM_SECONDS, _SHORTEST_ALARM = 1.0, 10
_BLOCK, _FACTOR = 500, 2.5
_LEAST_THRESHOLD = 60.0  # which a changed grid does not reach while the feed learns it
_TAIL, _FEWEST_IN_TAIL, _MOST_CHART_VARIANCE, _LONGEST_TRIAL = 1e-3, 20, 4.0, 1000
_AGES, _ERRORS_PER_AGE = 128, 200
_AFTER_EVENT, _FEWEST_EVENTS = 0.2, 5  # seconds, and a count
_EVENT_TRIALS, _DROPOUT_TRIALS = 240, 64  # times the targets, since each target is a trial too
_EVENT_COVERAGE, _EVENT_GAIN_PER_SAMPLE = 0.94, 0.3
_DROPOUT_COVERAGE = 0.97  # on few trials, so that 95% holds on others
_LEAD_IN, _DROPOUT = 100, 50

Trial = tuple[Recording, Bools]
"""A recording, and the rows of it that count."""


@dataclass(frozen=True)
class _Outcome:
    """Over the counted rows of all trials. Errors are magnitudes, and NaN where either end is missing."""

    errors: Floats
    half_widths: Floats
    evidence: Floats


def _run(monitor: Monitor, calibration: Calibration, trials: Sequence[Trial]) -> _Outcome:
    """Errors are taken against a recording's `truth`, in which a trial keeps the values that it hides."""
    constants = monitor.parameters.constants._replace(coverage_rate=0.0)
    program = lay_out(
        monitor.parameters._replace(calibration=calibration, constants=constants), monitor.horizon
    )
    kernels = Kernels(program, monitor.targets + monitor.inputs, monitor.rate, monitor.predictor)

    def of_trial(trial: Trial) -> tuple[Floats, Floats, Floats]:
        recording, rows = trial
        out = Stream(kernels, oscillations=False).feed(recording.values)
        measured = recording.reference[:, : len(monitor.targets)]
        errors = np.abs(ahead(measured, [program.reach])[:, 0] - out.value) + 0 * measured
        return errors[rows], (out.high - out.value)[rows], out.evidence[rows]

    return _Outcome(*map(np.concatenate, zip(*ordered_map(of_trial, trials), strict=True)))


def _threshold(monitor: Monitor, evidence: Floats) -> float:
    """A multiple of the evidence's usual peak. The median ignores events that the data does not label."""
    peaks = [block.max(initial=0.0) for block in np.array_split(evidence, 1 + len(evidence) // _BLOCK)]
    threshold = (_FACTOR + 1 / len(peaks)) * float(np.quantile(peaks, 0.5, method="lower"))
    distinct = set(monitor.parameters.channels.original[np.flatnonzero(monitor.used_targets)])
    highest = highest_evidence(monitor.parameters.constants, len(distinct))
    return min(max(threshold, _LEAST_THRESHOLD), 0.75 * highest)


def _chart_variances(monitor: Monitor, samples: TrainingSet) -> Floats:
    """A limiter may act in one machine of a calm grid now and then, and should not deafen all the others.

    Such moments are rare, so the training samples are searched too.
    """
    starts = [one.values[switches_before(one) == 0][:_LONGEST_TRIAL] for one in samples.recordings]
    if sum(map(len, starts)) * _TAIL < _FEWEST_IN_TAIL:
        return np.ones(samples.target_count)
    runner = Runner(lay_out(monitor.parameters), "targets")

    def squares_in(values: Floats) -> Floats:
        charts = runner.run(values).view(runner.start.targets.dtype)
        return np.asarray(np.maximum(charts["signed_chart"] ** 2, charts["slow_chart"] ** 2))

    warm_up = monitor.parameters.constants.warm_up
    squares = np.concatenate([own[min(warm_up, len(own) // 2) :] for own in ordered_map(squares_in, starts)])
    tails = np.quantile(squares, 1 - _TAIL, axis=0)
    return np.asarray((tails / max(np.median(tails), 1.0)).clip(1.0, _MOST_CHART_VARIANCE))


def _factors(outcome: _Outcome, age: Ints, coverage: float) -> Floats:
    """The half-width that covers the errors at each age, drawn toward that of all ages where they are few."""
    scored = np.isfinite(outcome.errors) & (outcome.half_widths > 0)
    if not scored.any():
        return np.array([2.0])
    ratios, age = (
        outcome.errors[scored] / outcome.half_widths[scored],
        np.broadcast_to(age[:, None], scored.shape)[scored],
    )
    factors = np.full(age.max() + 1 + (age.max() > 0), np.quantile(ratios, coverage))
    for k in np.unique(age).tolist():
        own = ratios[age == k]
        factors[k] += len(own) / (len(own) + _ERRORS_PER_AGE) * (np.quantile(own, coverage) - factors[k])
    return factors


def _widening(
    monitor: Monitor, narrow: Calibration, wide: Calibration, trials: list[Trial], coverage: float
) -> float:
    """The multiple of the term that `wide` adds to `narrow` with which the errors are covered."""
    without, with_it = (_run(monitor, calibration, trials) for calibration in (narrow, wide))
    added, lacking = (part**2 - without.half_widths**2 for part in (with_it.half_widths, without.errors))
    known = np.isfinite(lacking)
    needed = np.sort(lacking[known & (added > 0)] / added[known & (added > 0)])
    # Errors that the term does not reach use up some of the misses that are allowed, but not all.
    allowed = (1 - coverage) * known.sum()
    misses = max(allowed - (lacking[known & (added <= 0)] > 0).sum(), allowed / 5)
    return float(np.sqrt(needed[: len(needed) - int(misses)].max(initial=0.0)))


def _event_trials(recordings: Sequence[Recording], most: int) -> list[Trial]:
    trials: list[Trial] = []
    for recording in recordings:
        rows = switches_before(recording) > switches_before(recording, -_AFTER_EVENT)
        if rows.any() and len(trials) < most:
            start = max(int(rows.argmax()) - _LEAD_IN, 0)
            stop = start + 2 * _LEAD_IN + round(2 * _AFTER_EVENT * recording.rate)
            trials.append((recording.part(start, stop), rows[start:stop]))
    return trials


def _dropout_trials(
    calm: Sequence[Trial], lost: slice, count: int, reach: int, rng: np.random.Generator
) -> list[Trial]:
    """Calm stretches in which these channels drop out."""
    trials = []
    for k in range(count):
        recording, rows = calm[k % len(calm)]
        begins = int(rng.choice(np.flatnonzero(rows)))
        part = slice(max(begins - _LEAD_IN, 0), begins + _DROPOUT + reach)
        piece, gap = recording.part(part.start, part.stop), np.arange(len(rows))[part] - begins
        values, hidden = piece.values.copy(), (gap >= 0) & (gap < _DROPOUT)
        values[hidden, lost] = np.nan
        trials.append((replace(piece, values=values, truth=piece.values), hidden & rows[part]))
    return trials


def calibrate(monitor: Monitor, samples: TrainingSet, rng: np.random.Generator) -> Calibration:
    targets, reach, constants = samples.target_count, monitor.program.reach, monitor.parameters.constants
    measured = [replace(recording, truth=None) for recording in samples.recordings]
    calm: list[Trial] = []
    before_events, age = [], []
    for recording, span in zip(measured, samples.spans, strict=True):
        if (checked := samples.validation[span]).any():
            rows = checked & away_from_events(recording, reach) & ~samples.near_jumps[span]
            rows[: min(constants.warm_up, len(rows) // 4)] = False
            rows = rows if rows.any() else checked
            calm.append((recording, rows))
            before_events.append(switches_before(recording)[rows] == 0)
            inputs = held(recording.values, samples.centre)[:, targets:][:, samples.gain[targets:] > 0]
            age.append(ages(inputs).min(axis=1, initial=_AGES - 1)[rows] * bool(inputs.size))

    blank = no_calibration(targets)._replace(chart_variance=_chart_variances(monitor, samples))
    step = samples.scale[:targets]
    first = _run(monitor, blank, calm)
    typical = np.maximum(column_median(first.errors) / NORMAL_MEDIAN, column_mean(first.errors))
    typical = np.where(np.isnan(typical), step * reach, typical)
    found = blank._replace(
        error=np.where(step > 0, np.maximum(typical, 1e-9 * step), 0.0),
        threshold=_threshold(monitor, blank.threshold * first.evidence[np.concatenate(before_events)]),
        hold=max(round(_ALARM_SECONDS * monitor.rate), _SHORTEST_ALARM),
    )
    found = found._replace(
        factor=_factors(_run(monitor, found, calm), np.concatenate(age), constants.coverage)
    )

    events, event_gain = (
        _event_trials(measured, max(_EVENT_TRIALS // targets, 4 * _FEWEST_EVENTS)),
        _EVENT_GAIN_PER_SAMPLE * reach,
    )
    if len(events) >= _FEWEST_EVENTS:
        event_gain = _widening(monitor, found, found._replace(event_gain=1.0), events, _EVENT_COVERAGE)
    drifts, slight = [], 1e-3 * step  # so slight that the interval does not reach its cap
    for lost in (slice(targets), slice(None)):
        trials, wide = (
            _dropout_trials(calm, lost, max(_DROPOUT_TRIALS // max(targets, 4), 3), reach, rng),
            found._replace(drift=np.stack([slight] * 2)),
        )
        drifts.append(slight * max(_widening(monitor, found, wide, trials, _DROPOUT_COVERAGE), 1.0))
    return found._replace(event_gain=event_gain, drift=np.stack(drifts))
