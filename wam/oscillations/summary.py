"""An analysis as tables and sentences, for the terminal and the report, and as plain data for JSON."""

import cmath
import math
from dataclasses import asdict, fields
from typing import Any

from powersim.formats.tables.names import listing
from wam.oscillations.analysis import OscillationAnalysis
from wam.oscillations.episodes import Oscillation
from wam.oscillations.modes import MeasuredMode
from wam.report.page import ResultTable

_WHERE = {"generator": "{}", "bus": "{}, or what is not monitored behind it", "line": "the far end of {}"}
_WHY = {
    "energy flow": "Its energy comes from {}.",
    "reactive power": "It is driven by the reactive power of {}.",
    "response": "It is driven by {}, whose swing alone is no response to its voltage.",
}


def _percent(ratio: float) -> str:
    return f"{round(100 * ratio, 1) + 0.0:.1f}%"


def verdict(one: Oscillation) -> str:
    kind = {"ringdown": "A ringdown", "unclear": "An oscillation"}.get(one.kind, f"A {one.kind} oscillation")
    text = f"{kind} at {one.frequency_hz:.3f} Hz, from {one.start:.1f} to {one.end:.1f} s."
    if one.sources:
        best = one.sources[0]
        text += " " + _WHY[best.evidence].format(_WHERE[best.kind].format(best.name))
        return text + (f" The evidence is weak: {one.weak_evidence}." if one.weak_evidence else "")
    return text + (f" No source is named: {one.weak_evidence}." if one.weak_evidence else "")


def sentences(analysis: OscillationAnalysis) -> list[str]:
    return [
        *(map(verdict, analysis.oscillations) if analysis.oscillations else ["No oscillation stands out."]),
        *analysis.warnings,
    ]


def understanding(analysis: OscillationAnalysis) -> str:
    generators, signals = sum(one.generator for one in analysis.terminals), analysis.signals
    text = (
        f"Read {len(signals.t):,} samples at {signals.rate:g} a second, as {len(signals.names):,} signals: "
        f"{generators:,} generators and {len(analysis.terminals) - generators:,} branch ends "
        "are paired with a voltage."
    )
    return text + (f" Not used: {listing(analysis.unused)}." if analysis.unused else "")


def oscillation_table(oscillations: list[Oscillation]) -> ResultTable:
    header = "Hz", "Kind", "Start (s)", "End (s)", "Alarm (s)", "Damping", "Amplitude", "In", "Harmonics (Hz)"
    rows = [
        (
            f"{one.frequency_hz:.3f}",
            one.kind,
            *("" if t is None else f"{t:.1f}" for t in (one.start, one.end, one.alarm)),
            _percent(one.damping_ratio),
            one.amplitude,
            one.channel,
            ", ".join(f"{hz:.2f}" for hz in one.harmonics_hz),
        )
        for one in oscillations
    ]
    return ResultTable("Oscillations", header, rows)


def source_table(one: Oscillation) -> ResultTable:
    rows = [
        (s.name, s.kind, s.energy_flow, f"{s.share:.0%}", s.evidence, f"{s.significance:.0f}")
        for s in one.sources
    ]
    header = "Source", "Kind", "Energy flow", "Share", "Evidence", "Over its standard error"
    return ResultTable(f"Sources at {one.frequency_hz:.3f} Hz", header, rows)


def mode_table(modes: list[MeasuredMode]) -> ResultTable:
    rows = [
        (
            f"{mode.frequency_hz:.3f} ± {mode.frequency_error:.3f}",
            f"{_percent(mode.damping_ratio)} ± {_percent(mode.damping_error)}",
            f"{mode.share:.1%}",
            mode.channel,
        )
        for mode in modes
    ]
    return ResultTable("Modes, with 95% intervals", ("Hz", "Damping", "Share", "Largest in"), rows)


def terminal_table(analysis: OscillationAnalysis) -> ResultTable:
    rows = [
        (
            one.name,
            "generator" if one.generator else "branch",
            "; ".join(f"{part}: {name}" for part, name in one.channels.items()),
        )
        for one in analysis.terminals
    ]
    return ResultTable("Terminals", ("Name", "Kind", "Channels"), rows)


def mode_record(mode: MeasuredMode) -> dict[str, Any]:
    shape = {
        name: {"size": abs(x), "degrees": math.degrees(cmath.phase(x))} for name, x in mode.shape.items()
    }
    return vars(mode) | {"shape": shape}


def as_json(analysis: OscillationAnalysis) -> dict[str, Any]:
    shown = [field.name for field in fields(Oscillation) if field.repr]
    readings = {id(track.mode): track.readings for track in analysis.tracks}

    def over_time(mode: MeasuredMode) -> list[dict[str, float]]:
        keys = "frequency_hz", "frequency_error", "damping_ratio", "damping_error"
        return [
            {"t": t} | {key: getattr(seen, key) for key in keys}
            for t, seen in readings.get(id(mode), {}).items()
        ]

    return {
        "oscillations": [
            {name: getattr(one, name) for name in shown} | {"sources": list(map(asdict, one.sources))}
            for one in analysis.oscillations
        ],
        "modes": [mode_record(mode) | {"over_time": over_time(mode)} for mode in analysis.modes],
        "warnings": analysis.warnings,
        "terminals": [
            {key: value for key, value in vars(one).items() if value is not None}
            for one in analysis.terminals
        ],
        "unused": analysis.unused,
    }
