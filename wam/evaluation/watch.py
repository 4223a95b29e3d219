"""How good the interval and the alarm are."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from powersim.support.arrays import Bools, Floats
from wam.evaluation.stretches import Stretch
from wam.learning.series import ahead
from wam.monitor.model import Monitor
from wam.monitor.prediction import Alarm, alarms_in
from wam.monitor.samples import away_from_events, switches_before
from wam.monitor.stream import Forecast
from wam.recordings.recording import STABLE, Recording

ALARM_DEADLINE = 0.1  # seconds
JUST_AFTER = 0.2  # seconds
DETECTORS = ("monitor", "ARX residual")
PERIODS = ("calm", "just after an event", "all samples")


class Event(NamedTuple):
    """`delay` is the seconds to the alarm, or infinity. `peaks` has each detector's evidence in time."""

    delay: float
    peaks: Floats


@dataclass
class WatchScores:
    """`interval[period]` sums the forecasts, those that held the measurement, and their widths.

    The events, false alarms and calm seconds come from simulated recordings only, where the events are known.
    `calm_peaks` has each detector's highest evidence in each calm second, as `[second, detector]`.
    With `goes_on`, the event is that of the stretch before.
    """

    interval: Floats = field(default_factory=lambda: np.zeros((len(PERIODS), 3)))
    alarms: list[Alarm] = field(default_factory=list)
    events: dict[str, list[Event]] = field(default_factory=lambda: defaultdict(list))
    false_alarms: int = 0
    calm_seconds: float = 0.0
    calm_peaks: list[Floats] = field(default_factory=list)
    goes_on: bool = False

    def add(self, other: "WatchScores") -> None:
        self.interval += other.interval
        self.alarms += other.alarms
        self.false_alarms += other.false_alarms
        self.calm_seconds += other.calm_seconds
        self.calm_peaks += other.calm_peaks
        for kind, events in other.events.items():
            if other.goes_on:
                old, new = self.events[kind].pop(), events[0]
                events = [Event(min(old.delay, new.delay), np.maximum(old.peaks, new.peaks))]
            self.events[kind] += events

    def periods(self) -> dict[str, tuple[int, float, float]]:
        """The forecasts, the coverage and the mean width in each period that has any."""
        return {
            period: (int(count), covered / count, width / count)
            for period, (count, covered, width) in zip(PERIODS, self.interval.tolist(), strict=True)
            if count
        }

    def detection(self, kind: str | None, per_hour: Floats) -> Floats:
        """`[rate, detector]`: the share of events caught in time, at the threshold that gives each rate of
        calm seconds with an alarm. `kind` None is every event."""
        calm = -np.sort(-np.concatenate(self.calm_peaks), axis=0)
        thresholds = calm[np.minimum(per_hour * len(calm) / 3600 + 1e-9, len(calm) - 1).astype(int)]
        peaks = [event.peaks for name, some in self.events.items() if kind in (None, name) for event in some]
        return np.asarray(np.mean(np.array(peaks)[:, None] > thresholds, axis=0))


def _interval(monitor: Monitor, recording: Recording, answers: Forecast, headline: Bools) -> Floats:
    measured = ahead(recording.values[:, : len(monitor.targets)], [monitor.horizon])[: len(headline), 0]
    recording = recording.part(0, len(headline))
    width = answers.high - answers.low
    known = np.isfinite(measured + width) & (monitor.arx.gain[: len(monitor.targets)] > 0)
    inside = (answers.low <= measured) & (measured <= answers.high)
    recent = switches_before(recording) > switches_before(recording, -JUST_AFTER)
    clean = known & headline & (recording.status == STABLE)
    periods = clean & away_from_events(recording, monitor.horizon)[:, None], clean & recent[:, None], known
    return np.array([(rows.sum(), inside[rows].sum(), width[rows].sum()) for rows in periods])


def score_watch(
    monitor: Monitor, recording: Recording, stretch: Stretch, headline: Bools, rival: Floats | None
) -> WatchScores:
    """A stretch's scores, for a `recording` that starts with it. `rival` is the plain detector's evidence."""
    answers, following = stretch.answers, switches_before(recording.part(len(headline)))
    interval, recording = _interval(monitor, recording, answers, headline), recording.part(0, len(headline))
    scores = WatchScores(interval, alarms_in(monitor, recording, answers, stretch.was_raised))
    if "kind" not in recording.labels:
        return scores
    before, event = switches_before(recording) == 0, recording.switch_times.min(initial=np.inf)
    scores.false_alarms = sum(alarm.t <= float(event) for alarm in scores.alarms)
    scores.calm_seconds = float(before.sum() / recording.rate)
    evidence = np.nan_to_num(
        np.column_stack([answers.evidence, answers.evidence if rival is None else rival])
    )
    if not stretch.own.start:
        evidence[: headline.any(axis=1).argmax()] = 0.0  # both are warming up
    if before.any() and rival is not None:
        seconds = np.arange(0, before.sum(), max(round(recording.rate), 1))
        if not (following == 0).any():  # the last second, which may be short, joins the one before
            seconds = seconds[: max(len(seconds) - 1, 1)]
        scores.calm_peaks.append(np.maximum.reduceat(evidence[before], seconds))
    if not before.all():
        scores.goes_on = bool(switches_before(stretch.arrived)[: stretch.own.start].any())
        delay = float(recording.t[answers.alarm & ~before].min(initial=np.inf) - event)
        in_time = ~before & (recording.t <= event + ALARM_DEADLINE + 1e-9)
        kind = str(recording.labels["kind"]) if recording.status == STABLE else recording.status
        scores.events[kind].append(Event(delay, evidence[in_time].max(axis=0, initial=0.0)))
    return scores
