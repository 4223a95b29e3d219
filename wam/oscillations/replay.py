"""Run the detector over a recording's signals."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from powersim.support.arrays import Floats
from wam.learning.series import column_mean
from wam.oscillations.detector import OscillationAlarm, OscillationDetector
from wam.oscillations.signals import Signals

SLOW_HZ, SLOW_RATE = 0.3, 3.0
EARLY_SECONDS = 400.0
MOST_CHANNELS = 16  # those that swing most against their first quarter
CALM_CYCLES = 12  # which the detector needs to know a frequency's ambient power
OVER_CALM = 5.0  # times the first quarter's RMS, since that says little about any one frequency


def causal_alarms(signals: Signals) -> list[OscillationAlarm]:
    """The longest first."""
    detector = OscillationDetector(signals.names, signals.rate)
    for block in signals.blocks(0, len(signals.t), slice(None)):
        detector.push(block)
    duration = len(signals.t) / signals.rate
    return sorted(
        detector.take_ended() + detector.standing, key=lambda one: one.onset - (one.end or duration)
    )


def _rms(values: Floats) -> Floats:
    return np.asarray(np.sqrt(column_mean((values - column_mean(values)) ** 2)))


def early_alarms(signals: Signals) -> Iterator[OscillationAlarm]:
    """Slow oscillations that begin too soon for those. The first quarter, mirrored, gives them a past."""
    stride = max(round(signals.rate / SLOW_RATE), 1)
    rate, stop = signals.rate / stride, min(len(signals.t), round(EARLY_SECONDS * signals.rate))
    if stop < 4 * stride:
        return
    blocks = signals.blocks(0, stop, slice(None), stride)
    slow = np.concatenate([block.reshape(-1, stride, block.shape[1]).mean(axis=1) for block in blocks])
    count = len(slow) // 4
    before, after = (_rms(np.diff(part, axis=0)) for part in (slow[:count], slow[count:]))
    grown = np.argsort(-after / np.where(before > 0, before, 1e-30))[:MOST_CHANNELS]
    names, quarter = [signals.names[k] for k in grown], slow[:count, grown]
    detector, lead, calm = OscillationDetector(names, rate), 4 * count / rate, _rms(quarter)
    detector.push(np.concatenate([quarter, quarter[::-1]] * 2 + [slow[:, grown]]))
    for one in detector.take_ended() + detector.standing:
        onset, end = one.onset - lead, one.end - lead if one.end else stop / signals.rate
        is_large = one.amplitude > OVER_CALM * calm[names.index(one.channel)]
        if is_large and one.frequency_hz < SLOW_HZ and 0 < onset * one.frequency_hz < CALM_CYCLES:
            yield replace(one, onset=onset, raised=one.raised - lead, end=end)
