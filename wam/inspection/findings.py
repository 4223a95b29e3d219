"""What was understood of a recording, what was masked, and how it oscillates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from powersim import InputError
from powersim.formats.tables.names import listing
from powersim.support.arrays import Bools, Ints
from powersim.support.files import PathLike
from wam.oscillations.meter import averaged
from wam.oscillations.modes import MeasuredMode, estimate_modes
from wam.oscillations.preparation import prepare
from wam.recordings import screening
from wam.recordings.from_table import Reading, understand
from wam.recordings.loading import is_dataset, load_recording
from wam.recordings.masking import redundant_channels
from wam.recordings.options import ReadOptions
from wam.recordings.quantities import Quantity, quantity_of, speeds_or_frequencies
from wam.recordings.recording import Recording

MOST_MODES = 8


@dataclass(frozen=True)
class ChannelSummary:
    """The range of a channel's signal and the counts of its masked values, not counting gaps."""

    name: str
    low: float
    high: float
    missing: int
    dropouts: int
    stuck: int
    note: str


@dataclass(frozen=True)
class Inspection:
    """`facts` says how the file was read. `searched` are the distinct channels searched for oscillations."""

    facts: dict[str, Any]
    channels: list[ChannelSummary]
    oscillations: list[MeasuredMode]
    recording: Recording
    searched: list[str]
    in_gap: Bools

    @property
    def signals(self) -> Recording:
        """The recording with only the `searched` channels."""
        return self.recording.select(self.searched)

    def plot(self, path: PathLike) -> None:
        """Save the signals, their masked stretches and their spectrum as one figure."""
        from wam.inspection.plot import plot_inspection  # matplotlib is slow to import

        plot_inspection(self.recording, self.searched, self.in_gap, self.oscillations, path)


def _table_facts(reading: Reading) -> dict[str, Any]:
    table, recording, layout = reading.table, reading.recording, reading.table.layout
    time = reading.time.names if reading.time else []
    origin = recording.rows.origin if recording.rows else None
    gaps = np.diff(recording.t[reading.samples])[np.diff(reading.samples) > 1]
    understood = {*time, *recording.channels}
    return {
        "rows": len(table),
        "first_data_line": int(table.lines[0]),
        "separator": {"\t": "tab", " ": "space"}.get(layout.separator, layout.separator),
        "decimal": layout.decimal or ".",
        "time_column": " + ".join(time) or None,
        "start": origin.isoformat() if origin else None,
        "gaps": len(gaps),
        "longest_gap_s": float(gaps.max(initial=0)),
        "repeated_times": len(table) - len(reading.samples),
        "ignored_columns": [name for name in table.names if name not in understood],
    }


def _speeds(recording: Recording) -> tuple[str, ...]:
    """The channels in which electromechanical modes show best, or else all of them."""
    return speeds_or_frequencies(recording.channels) or recording.channels


def _read(
    path: PathLike, options: ReadOptions, scenario: int
) -> tuple[Recording, dict[str, Any], Ints, Bools]:
    """With the facts of its reading, the counts `[channel, flag]`, and the samples that lie in a gap."""
    if is_dataset(path):
        recording = load_recording(path, scenario=scenario)
        flags = np.isnan(recording.values) * np.uint8(screening.MISSING)
        facts, in_gap = {"scenario": scenario}, np.zeros(len(recording), dtype=bool)
    else:
        reading = understand(path, options)
        recording, flags, facts = reading.recording, reading.flags, _table_facts(reading)
        in_gap = np.ones(len(recording), dtype=bool)
        in_gap[reading.samples] = False
    general = {"rate": recording.rate, "samples": len(recording), "duration_s": float(np.ptp(recording.t))}
    return recording, general | facts, np.array([np.bincount(own, minlength=5) for own in flags.T]), in_gap


def inspect_recording(
    path: PathLike,
    targets: str | Sequence[str] = (),
    options: ReadOptions | None = None,
    scenario: int = 0,
) -> Inspection:
    """Inspect a table, or one scenario of a dataset. `targets` narrows it to the channels that match."""
    recording, facts, counts, in_gap = _read(path, options or ReadOptions(), scenario)
    shown = recording.match(targets or "*")
    if not shown:
        raise InputError(f"no channel of {path} matches `targets`; it has {listing(recording.channels)}")

    column_of = {name: column for column, name in enumerate(recording.channels)}
    columns = [column_of[name] for name in shown]
    notes = redundant_channels(recording.values, recording.channels, columns)
    notes |= {recording.channels[column]: fault for column, fault in recording.faults.items()}
    low, high = np.fmin.reduce(recording.values).tolist(), np.fmax.reduce(recording.values).tolist()
    missing, dropouts, stuck = counts.T[[screening.MISSING, screening.DROPOUT, screening.STUCK]].tolist()
    channels = [
        ChannelSummary(name, low[k], high[k], missing[k], dropouts[k], stuck[k], notes.get(name, ""))
        for name, k in zip(shown, columns, strict=True)
    ]

    searched = [name for name in (shown if targets else _speeds(recording)) if name not in notes]
    modes = []
    if len(recording) > 2 and any(quantity_of(name) is not Quantity.SET_POINT for name in searched):
        modes = estimate_modes(averaged(prepare(recording, (), searched), 0, len(recording)))[:MOST_MODES]
    return Inspection(facts, channels, modes, recording, searched, in_gap)
