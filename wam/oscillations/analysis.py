"""Is the grid oscillating, how well is it damped, and who is causing it?"""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

import powersim
from powersim import InputError
from powersim.formats.tables.names import listing
from powersim.support.files import PathLike
from wam.oscillations.envelopes import VISIBLE, follow, split_at_jump
from wam.oscillations.episodes import SAME_FREQUENCY, UNDAMPED, Oscillation, measure
from wam.oscillations.meter import WINDOW_SECONDS, ModeTrack, modes_between, track_modes
from wam.oscillations.modes import MeasuredMode, stride_for
from wam.oscillations.pairing import find_terminals
from wam.oscillations.preparation import prepare
from wam.oscillations.replay import causal_alarms, early_alarms
from wam.oscillations.signals import Signals
from wam.oscillations.terminals import Terminal, read_map
from wam.recordings.joining import join
from wam.recordings.loading import load_recording
from wam.recordings.options import ReadOptions
from wam.recordings.recording import Recording

RINGDOWN_SECONDS = 20.0
SHORTEST_LEAD_SECONDS = 0.25
SHORTEST_CALM_SECONDS = 60.0
RINGDOWN_SHARE = 0.1
RINGDOWN_OVER_AMBIENT = 9.0  # in power
FADING_CYCLES = 10
BY_PRODUCT = 0.1
HARMONIC_TOLERANCE = 0.02
HARMONIC_SLIP = 0.3  # cycles, over the whole oscillation


@dataclass(frozen=True)
class OscillationAnalysis:
    """`oscillations` has the strongest first. `modes` are the grid's own, without the forced lines.

    `terminals` and `unused` say how the channels were understood.
    """

    name: str
    oscillations: list[Oscillation]
    modes: list[MeasuredMode]
    tracks: list[ModeTrack]
    terminals: Sequence[Terminal]
    unused: list[str]
    signals: Signals = field(repr=False)

    @property
    def warnings(self) -> list[str]:
        return [track.warning for track in self.tracks if track.warning]


def _strength(one: Oscillation) -> tuple[bool, float]:
    """By the energy of the swing, but what lasts comes before what dies away."""
    return one.kind != "ringdown", one.amplitude**2 * float(np.mean(abs(one.envelope.common) ** 2)) * (
        one.end - one.start
    )


def _is_harmonic(one: Oscillation, hz: float, error: float) -> bool:
    """A second source may lie near a multiple, but its phase then slips away."""
    multiple = round(hz / one.frequency_hz) * one.frequency_hz
    locked = any(math.isclose(multiple, own, rel_tol=HARMONIC_TOLERANCE) for own in one.harmonics_hz)
    reach = HARMONIC_TOLERANCE * multiple
    slip = error + HARMONIC_SLIP / max(one.end - one.start, 1 / one.frequency_hz)
    return one.kind != "ringdown" and abs(hz - multiple) < (reach if locked else min(reach, slip))


def _is_listed(found: Iterable[Oscillation], hz: float, start: float, end: float, error: float = 0) -> bool:
    """As it is, or as a harmonic. `error` is that of `hz`."""
    return any(
        abs(hz / one.frequency_hz - 1) < SAME_FREQUENCY or _is_harmonic(one, hz, error)
        for one in found
        if one.overlaps(start, end)
    )


def _ringing(signals: Signals) -> Iterator[tuple[MeasuredMode, int, int]]:
    """The modes that each disturbance sets ringing, and the samples over which they are visible."""
    rate, count = signals.rate, len(signals.t)
    stops = [*(first for first, _ in signals.breaks[1:]), count][: len(signals.breaks)]
    for (first, last), stop in zip(signals.breaks, stops, strict=True):
        start, span = last + 1, round(RINGDOWN_SECONDS * rate / 4)
        before, after = (
            signals.changes[rows][:, signals.modal]
            for rows in (slice(max(first - span, 0), first), slice(start, start + span))
        )
        led = first >= SHORTEST_LEAD_SECONDS * rate and len(after) > 2
        if led and after.var(axis=0).sum() > RINGDOWN_OVER_AMBIENT * before.var(axis=0).sum():
            for mode in modes_between(signals, start, min(stop, start + 4 * span)):
                decay = math.tau * mode.frequency_hz * max(mode.damping_ratio, 1e-9)
                if mode.share > RINGDOWN_SHARE:
                    yield mode, start, min(stop - 1, start + round(-math.log(VISIBLE) / decay * rate))


def _episodes(signals: Signals, modes: Sequence[MeasuredMode]) -> list[Oscillation]:
    """What the detector alarms at; then, in hindsight, ringdowns and lines too early, weak or brief."""
    t, last_sample, found = signals.t, len(signals.t) - 1, list[Oscillation]()

    def sample(seconds: float | None) -> int:
        return last_sample if seconds is None else min(round(seconds * signals.rate), last_sample)

    alarms = causal_alarms(signals)
    for alarm in (*alarms, *early_alarms(signals)):
        first, last = sample(alarm.onset), sample(alarm.end)
        if not _is_listed(found, alarm.frequency_hz, t[first], t[last]):
            envelope = follow(signals, alarm.frequency_hz, first, last)
            same = (one for one in alarms if abs(one.frequency_hz / envelope.hz - 1) < 2 * SAME_FREQUENCY)
            raised = [one.raised for one in same if sample(one.end) >= envelope.centres[0]]
            if alarm in alarms:  # an early one was never raised
                raised.append(alarm.raised)
            when = float(t[sample(min(raised))]) if raised else None
            leaked = abs(envelope.drift * signals.rate / envelope.hz) > SAME_FREQUENCY  # from another
            if not leaked and not _is_listed(found, envelope.hz, t[first], t[last]):
                found += [measure(signals, part, when, modes) for part in split_at_jump(signals, envelope)]
    for mode, first, last in _ringing(signals):
        if not _is_listed(found, mode.frequency_hz, t[first], t[last], error=math.inf):
            found.append(measure(signals, follow(signals, mode.frequency_hz, first, last), None, modes, mode))
    for mode in modes:
        if mode.damping_ratio + mode.damping_error < UNDAMPED and not _is_listed(
            found, mode.frequency_hz, t[0], t[-1], mode.frequency_error
        ):
            found.append(measure(signals, follow(signals, mode.frequency_hz, 0, last_sample), None, modes))

    kept: list[Oscillation] = []
    # A fundamental comes before its harmonics, and what lasts before a ringdown at its frequency.
    for one in sorted(found, key=lambda one: (one.kind == "ringdown", one.frequency_hz)):
        beside = [other for other in found if other.overlaps(one.start, one.end)]
        larger = max(other.amplitude for other in beside if other is one or other.kind != "ringdown")
        if one.amplitude >= BY_PRODUCT * larger and not _is_listed(
            kept, one.frequency_hz, one.start, one.end
        ):
            kept.append(one)
    return sorted(kept, key=_strength, reverse=True)


def _outside_forcing(signals: Signals, oscillations: Sequence[Oscillation]) -> Signals:
    """Forcing that swells and fades would pass for modes, so it is left out where enough else remains."""
    forced = np.zeros(len(signals.t), bool)
    for one in oscillations:
        if one.kind == "forced":
            margin = FADING_CYCLES / one.frequency_hz
            forced |= (signals.t > one.start - margin) & (signals.t < one.end + margin)
    calm = np.count_nonzero(~forced) / signals.rate
    if not forced.any() or calm < SHORTEST_CALM_SECONDS * (1 if forced.mean() < 0.5 else 2):
        return signals
    edges = np.flatnonzero(np.diff(forced, prepend=False, append=False)).reshape(-1, 2)
    return replace(signals, breaks=signals.breaks + [(first, stop - 1) for first, stop in edges.tolist()])


def _own_modes(
    signals: Signals, modes: Iterable[MeasuredMode], oscillations: Sequence[Oscillation]
) -> list[MeasuredMode]:
    """Forcing, its harmonics and its alias show as undamped poles, beside any mode that they excite."""
    forced = [one for one in oscillations if one.kind == "forced"]
    working_rate = signals.rate / stride_for(len(signals.t), signals.rate)
    aliases = [abs(math.remainder(one.frequency_hz, working_rate)) for one in forced]
    return [
        mode
        for mode in modes
        if mode.damping_ratio > 3 * UNDAMPED
        or not (
            _is_listed(forced, mode.frequency_hz, -math.inf, math.inf, error=math.inf)
            or any(abs(hz / mode.frequency_hz - 1) < SAME_FREQUENCY for hz in aliases)
        )
    ]


def _understood(
    recording: Recording, terminals: PathLike | Sequence[Terminal], targets: str | Sequence[str]
) -> tuple[str, Signals, list[str]]:
    """Its name, its signals and its unused channels. A long recording itself can then be let go."""
    named = recording
    if targets:
        if not (chosen := recording.match(targets)):
            raise InputError(
                f"no channel of {recording.name} matches `targets`; it has {listing(recording.channels)}"
            )
        headers = dict(zip(recording.channels, recording.headers, strict=False))
        named = replace(recording.part(0, 0).select(chosen), headers=[headers[x] for x in chosen if headers])
    paired = find_terminals(
        named, read_map(terminals) if isinstance(terminals, str | os.PathLike) else terminals
    )
    signals = prepare(recording, paired, named.channels)
    used = {*signals.names, *(name for terminal in paired for name in terminal.channels.values())}
    return recording.name, signals, [name for name in named.channels if name not in used]


def analyse_oscillations(
    data: "PathLike | Recording | powersim.Dataset | Iterable[PathLike | Recording]",
    terminals: PathLike | Sequence[Terminal] = (),
    targets: str | Sequence[str] = (),
    reading: ReadOptions | None = None,
    scenario: int = 0,
    window: float = WINDOW_SECONDS,
) -> OscillationAnalysis:
    """Analyse one recording: files on one time base, or a dataset's `scenario`.

    `terminals`, or the path of their map, pair the channels whose names do not. `targets` narrows the
    analysis to the channels that match. `window` is the mode meter's, in seconds.

    Short glitches are taken out, and gaps of up to 0.5 s are bridged. Angles with no stated unit are degrees
    if any starts beyond 2 pi. Modes come from the speeds, or else the voltage angles or the frequencies. They
    leave out the first 0.6 s of a disturbance, and forcing too where two minutes remain, or one minute that
    is half the record.
    """
    if not 10 <= window < math.inf:
        raise InputError(f"`window` must be at least 10 seconds, not {window}")
    sources = [data] if isinstance(data, str | os.PathLike | Recording | powersim.Dataset) else list(data)
    if not sources:
        raise InputError("no data was given")
    name, signals, unused = _understood(
        join([load_recording(source, reading, scenario) for source in sources]), terminals, targets
    )
    modes = modes_between(signals, 0, len(signals.t))
    oscillations = _episodes(signals, modes)
    if (calm := _outside_forcing(signals, oscillations)) is not signals:
        modes = modes_between(calm, 0, len(signals.t))
    else:
        modes = _own_modes(signals, modes, oscillations)
    tracks = track_modes(calm, modes, window)
    return OscillationAnalysis(name, oscillations, modes, tracks, signals.terminals, unused, signals)
