"""Measure one episode of oscillation, and tell what kind it is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from powersim.support.arrays import Complexes
from wam.oscillations.energy import terminal_flows
from wam.oscillations.envelopes import CYCLES, Envelope, demodulate
from wam.oscillations.modes import MeasuredMode
from wam.oscillations.signals import Signals
from wam.oscillations.sources import EnergySource, rank_sources

HARMONICS = 5
LEAST_HARMONIC = 0.02
LOCKED = 0.85
EXPONENTIAL = 0.04  # scatter of the log amplitude
WANDERING = 0.12
STEADY_PHASE = 0.3
CLEAR_CHANGE = 0.4
UNDAMPED = 0.005
SAME_FREQUENCY = 0.05
SUSTAINED_DAMPING = 0.02

OscillationKind = Literal["forced", "natural", "ringdown", "unclear"]


@dataclass(frozen=True)
class Oscillation:
    """Times are in the recording's seconds. `alarm` is when the causal detector was raised, if it was.

    `amplitude` is half of the largest peak-to-peak swing, in `channel` and in its units. `damping_ratio` is
    that of the swing itself, so about 0 for a forced one. `weak_evidence` says why the first of the `sources`
    is in doubt, and is empty if it is not.

    From `start` to `end`, the swing is above the noise and 15% of its full size. It is "forced" if it levels
    off with a steady phase, or has locked harmonics; "natural" if it grows or decays exponentially, or
    wanders as noise drives a mode; and a "ringdown" if it dies away with over 2% damping, or within a few
    cycles of a disturbance.
    """

    start: float
    end: float
    frequency_hz: float
    damping_ratio: float
    kind: OscillationKind
    amplitude: float
    channel: str
    alarm: float | None
    harmonics_hz: list[float]
    sources: list[EnergySource]
    weak_evidence: str
    envelope: Envelope = field(repr=False, compare=False)
    flows: Complexes = field(repr=False, compare=False)

    def overlaps(self, start: float, end: float) -> bool:
        return start <= self.end and end >= self.start


def _harmonics(signals: Signals, envelope: Envelope) -> list[float]:
    """The multiples whose phase is locked to the oscillation's, in the signals that swing most."""
    part = envelope.settled
    common, columns = envelope.common[part], signals.swinging
    fundamental = np.abs(envelope.amplitudes[part][:, columns]).mean(axis=0)
    large = fundamental >= 0.5 * fundamental.max()
    found = []
    for order in range(2, HARMONICS + 1 if len(common) >= 3 * CYCLES else 0):
        if order * envelope.hz < 0.45 * signals.rate:
            own = demodulate(signals, order * envelope.hz, envelope.centres[part], envelope.length)[
                :, columns[large]
            ]
            locked = np.abs(np.exp(-1j * order * np.angle(common)) @ own) / len(own)
            if (
                (locked > LOCKED * np.abs(own).mean(axis=0)) & (locked > LEAST_HARMONIC * fundamental[large])
            ).any():
                found.append(order * envelope.hz)
    return found


def _kind(
    signals: Signals, envelope: Envelope, harmonics: bool, mode: MeasuredMode | None
) -> OscillationKind:
    """A mode grows or decays exponentially, or wanders as noise drives it. A forced swing keeps its phase."""
    start, stop, _ = envelope.settled.indices(len(envelope.centres))
    growth, scatter = envelope.slope(envelope.log_size, envelope.settled)
    duration = np.ptp(envelope.centres)
    modal = -mode.damping_ratio * math.tau * envelope.hz / signals.rate if mode else 0.0
    as_its_mode = (
        mode
        and abs(mode.damping_ratio) > mode.damping_error
        and growth * modal > 0.4 * max(growth**2, modal**2)
    )
    if abs(growth) * duration > CLEAR_CHANGE and (scatter < EXPONENTIAL or as_its_mode):
        return "natural"
    struck = any(abs(last - envelope.centres[0]) < envelope.length for _, last in signals.breaks)
    if struck and scatter < EXPONENTIAL:
        return "unclear"  # at its full size straight after a disturbance, as an undamped mode would be
    damped = mode and mode.damping_ratio - mode.damping_error > UNDAMPED
    if damped and not harmonics and envelope.log_size[(start + stop) // 2 : stop].std() > WANDERING:
        return "natural"
    in_phase = envelope.slope(envelope.phase, slice((2 * start + stop) // 3, stop))[1] < STEADY_PHASE
    if harmonics or (in_phase and stop - start >= 2 * CYCLES):
        return "forced"
    return "natural" if mode and mode.damping_ratio > mode.damping_error else "unclear"


def measure(
    signals: Signals,
    envelope: Envelope,
    alarm: float | None,
    modes: Sequence[MeasuredMode],
    ringing: MeasuredMode | None = None,
) -> Oscillation:
    """`modes` are those of the whole recording, and `ringing` is the one of a ringdown that this follows."""
    hz, t, centres = envelope.hz, signals.t, envelope.centres
    near = (mode for mode in modes if abs(mode.frequency_hz / hz - 1) < SAME_FREQUENCY)
    mode, harmonics = (
        min(near, key=lambda mode: mode.damping_ratio, default=None),
        _harmonics(signals, envelope),
    )
    kind = _kind(signals, envelope, bool(harmonics), mode)
    growth = envelope.slope(envelope.log_size, envelope.settled)[0]
    damping = -growth * signals.rate / (math.tau * hz)
    mode = ringing or mode
    if mode and (ringing or (kind != "forced" and mode.damping_error < 0.01)):
        hz, damping = mode.frequency_hz, mode.damping_ratio
        kind = "natural" if abs(damping) > max(mode.damping_error, UNDAMPED) else kind
    at_start, at_end = centres[0] < envelope.length * 0.75, len(t) - centres[-1] < envelope.length
    struck = [first for first, _ in signals.breaks if abs(first - centres[0]) < envelope.length * 0.75]
    faded = ringing or growth * np.ptp(centres) < -CLEAR_CHANGE
    if (damping > SUSTAINED_DAMPING and faded) or (struck and not at_end and len(centres) < 2 * CYCLES):
        kind = "ringdown"
    flows = terminal_flows(signals, envelope)
    sources, doubt = ([], "") if kind == "ringdown" else rank_sources(signals, envelope, flows)
    peaks = np.abs(
        envelope.amplitudes[envelope.settled if kind != "ringdown" else slice(None)][:, signals.swinging]
    ).max(axis=0)
    return Oscillation(
        start=float(t[struck[0] if struck else 0 if at_start else centres[0]]),
        end=float(t[-1 if at_end else centres[-1]]),
        frequency_hz=hz,
        damping_ratio=damping,
        kind=kind,
        amplitude=float(peaks.max()),
        channel=signals.names[signals.swinging[peaks.argmax()]],
        alarm=alarm,
        harmonics_hz=harmonics,
        sources=sources,
        weak_evidence=doubt,
        envelope=envelope,
        flows=flows,
    )
