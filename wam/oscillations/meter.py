"""The mode meter: modes over a sliding window, and warnings as their damping falls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from powersim.support.workers import ordered_map
from wam.oscillations.modes import MeasuredMode, Stretch, estimate_modes, stride_for
from wam.oscillations.signals import Signals

WINDOW_SECONDS = 300.0
STEPS_PER_WINDOW = 4
MOST_WINDOWS = 400
MOST_TRACKS = 6
SAME_MODE = 0.05
POOR_DAMPING = 0.03
FAIR_DAMPING = 0.05


@dataclass(frozen=True)
class ModeTrack:
    """One mode of the whole recording, and as it was in each window that showed it, by the window's end."""

    mode: MeasuredMode
    readings: dict[float, MeasuredMode]

    @property
    def warning(self) -> str:
        """Why the mode needs attention at the recording's end, or nothing."""
        first, *_, last = [*(self.readings.values() or [self.mode])] * 2
        now = f"{last.damping_ratio:.1%} ± {last.damping_error:.1%}"
        fell = first.damping_ratio - last.damping_ratio > np.hypot(first.damping_error, last.damping_error)
        if last.damping_error > POOR_DAMPING:
            return ""
        if fell and last.damping_ratio < FAIR_DAMPING:
            return f"The damping at {last.frequency_hz:.2f} Hz fell from {first.damping_ratio:.1%} to {now}."
        if last.damping_ratio + last.damping_error < POOR_DAMPING:
            return f"The mode at {last.frequency_hz:.2f} Hz is poorly damped, at {now}."
        return ""


def averaged(signals: Signals, start: int, stop: int) -> Stretch:
    """The signals that show the modes best, at the rate that is enough for them."""
    columns, stride = signals.modal, stride_for(stop - start, signals.rate)
    blocks = signals.blocks(start, stop, columns, stride)
    means = [block.reshape(-1, stride, len(columns)).mean(axis=1) for block in blocks]
    breaks = [
        (max(first - start, 0) // stride, (last - start) // stride)
        for first, last in signals.breaks
        if last >= start and first < stop
    ]
    values = np.vstack(means) if means else np.empty((0, len(columns)))
    return Stretch(values, [signals.names[k] for k in columns], signals.rate / stride, breaks)


def modes_between(signals: Signals, start: int, stop: int) -> list[MeasuredMode]:
    return estimate_modes(averaged(signals, start, stop))


def _distance(mode: MeasuredMode, other: MeasuredMode) -> float:
    """In frequency, and in shape by the modal assurance criterion. Above 1, they are two modes."""
    a, b = np.array(
        [(x, other.shape[name]) for name, x in mode.shape.items() if name in other.shape] or [(1, 1)]
    ).T
    likeness = abs(np.vdot(a, b)) ** 2 / (np.vdot(a, a).real * np.vdot(b, b).real)
    reach = SAME_MODE * mode.frequency_hz + other.frequency_error
    return float(abs(mode.frequency_hz - other.frequency_hz) / reach + 1 - likeness)


def track_modes(signals: Signals, modes: Sequence[MeasuredMode], window: float) -> list[ModeTrack]:
    """The strongest and the poorly damped of `modes`, over windows of `window` seconds where several fit."""
    length, count = round(window * signals.rate), len(signals.t)
    step = max(length // STEPS_PER_WINDOW, (count - length) // MOST_WINDOWS, 1)
    stops = range(count, length - 1, -step)[::-1] if count >= length + step and modes else range(0)
    found = (
        list(ordered_map(lambda stop: modes_between(signals, stop - length, stop), stops)) if stops else []
    )
    tracks = []
    for rank, mode in enumerate(modes):
        readings = {}
        for stop, seen in zip(stops, found, strict=True):
            distances = [_distance(mode, other) for other in seen]
            if min(distances, default=1) < 1:
                readings[float(signals.t[stop - 1])] = seen[int(np.argmin(distances))]
        track = ModeTrack(mode, readings)
        if rank < MOST_TRACKS or track.warning:
            tracks.append(track)
    return tracks
