"""From a recording to its clean signals, a block at a time, with P and Q derived from the phasors.

From kV or V and from A or kA, those are in MW and Mvar, for three phases.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from powersim import InputError
from powersim.formats.tables.names import words
from powersim.support.arrays import Floats
from wam.oscillations.cleaning import bridged, disturbances, glitches
from wam.oscillations.signals import BLOCK_VALUES, Signals
from wam.oscillations.terminals import Terminal
from wam.recordings.masking import Screen
from wam.recordings.options import ReadOptions
from wam.recordings.quantities import Quantity, quantity_of, stated_turn
from wam.recordings.recording import Recording

LONGEST_BRIDGE_SECONDS = 0.5
WRAP_GLITCH = 0.01  # radians at least, since a cosine bends so little at its peak that noise would pass
STRETCHES = 3000
SHORTEST_BLOCK = 4000  # samples
OVERLAP_SECONDS = 4.0  # the cleaning of a sample looks this far around it, or for LEAST_OVERLAP samples
LEAST_OVERLAP = 100
LARGEST_CHANGE = 1e15  # its square fits single precision
_NOMINAL_HZ = 60.0  # scales a speed in p.u., alike for every terminal
_QUANTITIES = {"vm": Quantity.VOLTAGE, "va": Quantity.ANGLE, "p": Quantity.FLOW, "q": Quantity.FLOW}

# A signal's quantity, and its column of the recording or how it follows from some rows of that.
Origin = tuple[Quantity, int | Callable[[Floats], Floats]]


def _turns(
    recording: Recording, terminals: Sequence[Terminal], column_of: dict[str, int]
) -> dict[str, float]:
    """A full turn in each angle's unit. Where nothing states it, any angle beyond 2 pi shows degrees."""
    turns = {}
    for terminal in terminals:
        for name in filter(None, (terminal.va, terminal.ia)):
            given = {"deg": 360.0, "rad": math.tau, None: 0.0}[terminal.angles]
            turns[name] = given or stated_turn(name) or recording.wraps.get(name, (0, 0.0))[1]
    first = recording.values[: math.ceil(recording.rate), [column_of[name] for name in turns]]
    guess = 360.0 if (np.abs(first) > 1.01 * math.tau).any() or 360 in turns.values() else math.tau
    return {name: turn or guess for name, turn in turns.items()}


def _to_megawatts(terminal: Terminal, voltage: float) -> float:
    """Of three phases, from one's voltage and current. Per-unit values stay per unit."""
    if voltage < 2:
        return 1.0
    in_kv = "kv" in words(terminal.vm or "") or voltage < 1000
    return 3e-6 * (1e3 if in_kv else 1) * (1e3 if "ka" in words(terminal.im or "") else 1)


def _unwrapped(angles: Floats, turns: Floats, rate: float) -> Floats:
    """Without the glitches that a PMU's filter, or an export's resampling, leaves at each wrap."""
    radians = (angles * (math.tau / turns)).astype(np.float32)
    bad = glitches(np.cos(radians, dtype=float), WRAP_GLITCH) | glitches(
        np.sin(radians, dtype=float), WRAP_GLITCH
    )
    angles = np.ascontiguousarray(np.where(bad, np.nan, angles % turns))
    wraps = {str(k): (0.0, turn) for k, turn in enumerate(turns.tolist())}
    Screen(list(wraps), rate, ReadOptions(mask=False, wraps=wraps)).apply(angles)
    return angles


def _power(columns: list[int], scales: Floats, wave: np.ufunc, rows: Floats) -> Floats:
    vm, va, im, ia = rows.T[columns] * scales[:, None]
    return np.asarray(vm * im * wave(va - ia))


def _terminal_origins(
    recording: Recording, terminals: Sequence[Terminal], column_of: dict[str, int], turns: dict[str, float]
) -> tuple[dict[str, Origin], list[dict[str, str]]]:
    """The terminals' signals by name, and the names of each terminal's parts."""
    origins: dict[str, Origin] = {}
    parts = [terminal.channels for terminal in terminals]
    for number, (terminal, own) in enumerate(zip(terminals, parts, strict=True)):
        found: dict[str, int | Callable[[Floats], Floats]] = {part: column_of[own[part]] for part in own}
        if "p" not in own:
            columns = [column_of[own[part]] for part in ("vm", "va", "im", "ia")]
            size = _to_megawatts(terminal, np.fmax.reduce(recording.values[:, columns[0]]))
            scales = np.array([size, math.tau / turns[own["va"]], 1, math.tau / turns[own["ia"]]])
            again = f" #{number + 1}" * (f"P of {terminal.name}" in origins)
            for part, wave in (("p", np.cos), ("q", np.sin)):
                own[part] = f"{part.upper()} of {terminal.name}{again}"
                found[part] = partial(_power, columns, scales, wave)
        origins |= {own[part]: (kind, found[part]) for part, kind in _QUANTITIES.items() if part in own}
    return origins, parts


def _clean(
    recording: Recording, origins: dict[str, Origin], turns: dict[str, float], signals: Signals
) -> None:
    """Fill in the arrays and the breaks of `signals`."""
    rate, stretch, count = recording.rate, signals.stretch, len(recording)
    size = -(-max(BLOCK_VALUES // len(origins), SHORTEST_BLOCK) // stretch) * stretch
    overlap = max(math.ceil(OVERLAP_SECONDS * rate), LEAST_OVERLAP)
    angles = {k: turns[name] for k, name in enumerate(origins) if name in turns}
    for start in range(0, count, size):
        first, stop = max(start - overlap, 0), min(start + size, count)
        rows, own = recording.values[first : stop + overlap], slice(start - first, stop - first)
        values = np.array([rows[:, x] if isinstance(x, int) else x(rows) for _, x in origins.values()], float)
        values = values.T.copy()
        if angles:
            values[:, [*angles]] = _unwrapped(values[:, [*angles]], np.array([*angles.values()]), rate)
        breaks = [(first + begin, first + end) for begin, end in disturbances(values, rate)]
        signals.breaks.extend(one for one in breaks if start <= one[0] < stop)
        values[glitches(values)] = np.nan
        values = bridged(values, max(round(LONGEST_BRIDGE_SECONDS * rate), 1))
        changes = np.diff(values, axis=0, prepend=values[:1])[own].clip(-LARGEST_CHANGE, LARGEST_CHANGE)
        signals.lost[start:stop] = lost = np.isnan(changes)
        np.copyto(signals.changes[start:stop], changes, where=~lost)
        edges = np.arange(0, stop - start, stretch)
        for extremes, extreme in zip(signals.extremes, (np.fmin, np.fmax), strict=True):
            each = extreme.reduceat(values[own], edges) if stretch > 1 else values[own]
            extremes[start // stretch :][: len(edges)] = each


def prepare(recording: Recording, terminals: Sequence[Terminal], channels: Sequence[str]) -> Signals:
    """The terminals' signals and all other `channels` of a known quantity or, if there are none, all."""
    column_of = {name: k for k, name in enumerate(recording.channels)}
    turns = _turns(recording, terminals, column_of)
    origins, parts = _terminal_origins(recording, terminals, column_of, turns)
    used = {name for terminal in terminals for name in (terminal.im, terminal.ia)} | origins.keys()
    speeds = [terminal.frequency or "" for terminal in terminals]
    others = {name: quantity_of(name) for name in channels if name not in used}
    others = {name: kind for name, kind in others.items() if kind is not Quantity.SET_POINT}
    known = {name: kind for name, kind in others.items() if kind or name in speeds}
    origins |= {
        name: (kind, column_of[name]) for name, kind in (known if known or origins else others).items()
    }
    for column, fault in recording.faults.items():
        if (name := recording.channels[column]) in origins or name in used:
            raise InputError(fault)
    if not origins or len(recording) < 3:
        raise InputError(f"{recording.name} has too few samples, or no signal, to search for oscillations")

    index, shape = {name: k for k, name in enumerate(origins)}, (len(recording), len(origins))
    stretch, in_hz = (
        len(recording) // STRETCHES + 1,
        [quantity_of(name) is not Quantity.SPEED for name in speeds],
    )
    signals = Signals(
        t=recording.t,
        rate=recording.rate,
        names=tuple(origins),
        quantities=np.array([kind for kind, _ in origins.values()]),
        changes=np.zeros(shape, np.float32),
        lost=np.empty(shape, bool),
        stretch=stretch,
        extremes=np.empty((2, -(-len(recording) // stretch), len(origins))),
        terminals=terminals,
        columns={
            part: np.array([index.get(own.get(part, ""), -1) for own in parts], int)
            for part in (*_QUANTITIES, "frequency")
        },
        scales={
            "va": np.array([math.tau / turns.get(one.va or "", math.tau) for one in terminals]),
            "frequency": math.tau * np.where(in_hz, 1, _NOMINAL_HZ),
        },
        breaks=[],
    )
    _clean(recording, origins, turns, signals)
    return signals
