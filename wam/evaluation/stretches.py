"""A recording and its forecasts, some thousands of samples at a time, so that memory stays bounded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from powersim.support.arrays import Floats
from wam.evaluation.entrants import Forecasts
from wam.learning.series import held
from wam.monitor.model import Monitor
from wam.monitor.stream import Forecast
from wam.recordings.recording import Recording

_FEWEST_SAMPLES = 2000
_FORECASTS_AT_ONCE = 400_000
_MEMORY = 100  # samples, which is more than any baseline looks back


@dataclass(frozen=True)
class Stretch:
    """`arrived` has the targets first, and as much before and after its `own` samples as scoring needs.

    The rest is for its own samples alone: `monitors[sample, horizon, target]`, and the entrants' `entries`.
    `was_raised` says whether the alarm stood just before them.
    """

    arrived: Recording
    own: slice
    answers: Forecast
    monitors: Floats
    entries: list[Floats]
    was_raised: bool


def stretch_length(monitor: Monitor) -> int:
    """In whole seconds, since false alarms are counted by the second."""
    second = max(round(monitor.rate), 1)
    samples = _FORECASTS_AT_ONCE // (len(monitor.targets) * len(monitor.scored_horizons))
    return -(-max(samples, _FEWEST_SAMPLES) // second) * second


def stretches(monitor: Monitor, recording: Recording, entries: Sequence[Forecasts]) -> Iterator[Stretch]:
    stream = monitor.stream(oscillations=False)
    length, late = stretch_length(monitor), int(monitor.delays.max())
    latest, raised = np.full(len(monitor.channels), np.nan), False
    for start in range(0, len(recording), length):
        stop, first = min(start + length, len(recording)), max(start - _MEMORY - late, 0)
        window = monitor.conform(recording.part(first, stop + max(monitor.scored_horizons) + late))
        own = slice(start - first, stop - first)
        answers, monitors = stream.feed_all_horizons(window.values[own])
        if first:  # the baselines hold a channel's last value through a dropout of any length
            window = replace(window, values=np.vstack([latest, window.values[1:]]))
        if stop < len(recording):
            latest = held(window.values[: max(own.stop - _MEMORY - late, 0) + 1], latest)[-1]
        made = [entry(slice(start, stop)) for entry in entries]
        yield Stretch(monitor.targets_first(window), own, answers, monitors, made, raised)
        raised = bool(answers.alarm[-1])
