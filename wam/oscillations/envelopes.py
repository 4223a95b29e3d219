"""One oscillation's complex amplitude over time, by complex demodulation."""

import math
from dataclasses import dataclass

import numpy as np

from powersim.support.arrays import Complexes, Floats, Ints
from wam.oscillations.signals import Signals

CYCLES = 4
LEAST_WINDOW = 24  # samples
MOST_WINDOWS = 30_000  # so hours of a fast oscillation have longer ones
VISIBLE = 0.15  # of the full amplitude
CLEAREST = 6
MARGIN_CYCLES = 60
MOST_CORRECTIONS = 4
LEAST_JUMP = 0.05  # of the frequency
CLEAR_JUMP = 5.0  # times the scatter of the frequency
REACH = 0.15  # of the frequency at which it was seen


def demodulate(signals: Signals, hz: float, centres: Ints, length: int) -> Complexes:
    """`[window, signal]`: the complex amplitudes at `hz` in Hann windows of `length` samples."""
    angle, taper = math.tau * hz / signals.rate, np.hanning(length + 2)[1:-1]
    wave = taper * np.exp(-1j * angle * np.arange(length))
    wave = (wave - taper * wave.sum() / taper.sum()) * 2 / taper.sum() / (1 - np.exp(-1j * angle))
    starts, parts = centres - length // 2, np.array([wave.real, wave.imag], np.float32)
    sums = np.empty((len(starts), 2, len(signals.names)), np.float32)
    for start, own in zip(starts.tolist(), sums, strict=True):
        np.matmul(parts, signals.changes[start : start + length], out=own)
    return np.asarray((sums[:, 0] + 1j * sums[:, 1]) * np.exp(-1j * angle * starts)[:, None])


@dataclass(frozen=True)
class Envelope:
    """The windows in which an oscillation is visible. `amplitudes[window, signal]` are at `hz`.

    `common` is the course that the signals share, with its largest size as 1. `calm` has the amplitudes in
    the windows before it began.
    """

    hz: float
    centres: Ints
    length: int
    amplitudes: Complexes
    common: Complexes
    calm: Complexes

    def slope(self, values: Floats, part: slice = slice(None)) -> tuple[float, float]:
        """Of a line through `values`, per sample and weighted by the size; and the scatter about it."""
        t, values, weights = self.centres[part], values[part], np.abs(self.common[part]) ** 2
        if len(t) < 3:
            return 0.0, math.inf
        t, values = (x - np.average(x, weights=weights) for x in (t, values))
        slope = float((weights * t) @ values / ((weights * t) @ t))
        return slope, math.sqrt(np.average((values - slope * t) ** 2, weights=weights))

    @property
    def shape(self) -> Complexes:
        """Each signal's complex amplitude where `common` is 1. Noise that does not follow it averages out."""
        common = self.common[self.settled]
        return np.asarray(common.conj() @ self.amplitudes[self.settled] / np.vdot(common, common))

    @property
    def log_size(self) -> Floats:
        return np.asarray(np.log(np.abs(self.common) + 1e-12))

    @property
    def phase(self) -> Floats:
        return np.unwrap(np.angle(self.common))

    @property
    def drift(self) -> float:
        """By how many cycles a sample the oscillation is faster than `hz`."""
        return self.slope(self.phase, self.settled)[0] / math.tau

    @property
    def settled(self) -> slice:
        """Without the windows that reach over the start or the end."""
        edge = min(CYCLES - 1, max(len(self.centres) - 4, 0) // 2)
        return slice(edge, len(self.centres) - edge)


def _common_course(amplitudes: Complexes, inside: Ints, movement: Floats) -> Complexes:
    """The first principal component of the few signals in which the oscillation stands out most.

    That is over their power before it or, failing that, over their whole movement. With all signals, the
    ambient noise that they share would win.
    """
    power = np.abs(amplitudes) ** 2
    share, before = power[inside].mean(axis=0) / movement, power[: max(inside[0] - CYCLES // 2, 0)]
    noise = movement * (1e-3 * share.max() + 1e-100)
    noise += before.mean(axis=0) if len(before) >= CYCLES else 0
    ratios = power[inside].mean(axis=0) / noise
    best = np.argsort(-ratios)[:CLEAREST]
    best = best[ratios[best] >= 0.5 * ratios.max()]
    scaled = amplitudes[:, best] / np.sqrt(noise[best])
    return np.asarray(scaled @ np.linalg.svd(scaled[inside], full_matrices=False)[2][0].conj())


def _follow(signals: Signals, hz: float, first: int, last: int, margin_cycles: int) -> Envelope:
    count, cycle = len(signals.t), signals.rate / hz
    length = min(max(round(CYCLES * cycle), LEAST_WINDOW, CYCLES * (last - first) // MOST_WINDOWS), count)
    margin = round(margin_cycles * cycle)
    centres = np.arange(
        max(first - margin, length // 2),
        min(last + margin, count - length + length // 2) + 1,
        max(length // CYCLES, 1),
    )
    centres = centres if len(centres) else np.array([count // 2])
    inside = np.flatnonzero(
        np.abs(centres - centres.clip(first, last)) <= np.abs(centres - centres.clip(first, last)).min()
    )
    amplitudes = demodulate(signals, hz, centres, length)
    changes = signals.changes[first : last + 1]
    common = _common_course(
        amplitudes, inside, np.einsum("ij,ij->j", changes, changes).astype(float) + 1e-200
    )
    size = np.abs(common)
    full, outside = np.quantile(size[inside], 0.9), np.delete(size, inside)
    noise = np.quantile(outside, 0.25) if len(outside) > 2 * CYCLES else 0.0
    visible = size >= np.clip(4 * noise, VISIBLE * full, 0.5 * full)
    core = inside[visible[inside]]
    start = np.flatnonzero(~visible[: core[0]]).max(initial=-1) + 1
    stop = core[-1] + np.flatnonzero(~np.append(visible[core[-1] :], False))[0]
    span, calm = slice(start, stop), centres < centres[start] - length / 2
    for begin, end in signals.breaks:
        calm &= (centres < begin - length / 2) | (centres > end + length / 3)
    common = common[span] / (size[span].max() + 1e-300) + 1e-150
    return Envelope(hz, centres[span], length, amplitudes[span], common, amplitudes[calm])


def follow(
    signals: Signals, hz: float, first: int, last: int, margin_cycles: int = MARGIN_CYCLES
) -> Envelope:
    """The oscillation near `hz` that was seen from sample `first` to `last`, for as long as it is visible."""
    lowest, highest = (1 - REACH) * hz, min((1 + REACH) * hz, 0.49 * signals.rate)
    for _ in range(MOST_CORRECTIONS):
        envelope = _follow(signals, hz, first, last, margin_cycles)
        hz = float(np.clip(hz + envelope.drift * signals.rate, lowest, highest))
        if abs(hz / envelope.hz - 1) < 2e-4:
            break
    return envelope


def split_at_jump(signals: Signals, envelope: Envelope) -> list[Envelope]:
    """Two envelopes if the frequency jumps from one steady value to another, or else this one."""
    centres, side = envelope.centres, 2 * CYCLES
    drifts = np.diff(envelope.phase) / np.diff(centres) * signals.rate / math.tau
    if len(drifts) < 2 * side:
        return [envelope]
    at = int(np.abs(np.cumsum(drifts - drifts.mean())).argmax()) + 1  # the change point, by CUSUM
    if not side <= at <= len(drifts) - side:
        return [envelope]
    early, late = np.median(drifts[:at]), np.median(drifts[at:])
    scatter = max(np.median(np.abs(drifts[:at] - early)), np.median(np.abs(drifts[at:] - late)))
    if abs(late - early) < max(LEAST_JUMP * envelope.hz, CLEAR_JUMP * scatter):
        return [envelope]
    parts = (early, centres[0], centres[at]), (late, centres[at], centres[-1])
    return [
        follow(signals, envelope.hz + drift, first, last, margin_cycles=0) for drift, first, last in parts
    ]
