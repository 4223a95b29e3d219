"""The report of `wam oscillations`."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from powersim.support.files import PathLike
from wam.oscillations import figures, summary
from wam.oscillations.analysis import OscillationAnalysis
from wam.oscillations.episodes import Oscillation
from wam.oscillations.signals import Signals
from wam.report.page import Section, write_report

MOST_DETAILED = 5
MOST_SHAPES = 6

_CAPTIONS = {
    "overview": "Marks on the spectrogram show each oscillation's start and end.",
    "damping": "A mode's reading covers the window that ends there. Its band is a 95% interval. A swing's "
    "damping is its rate of decay over four cycles or more, and is below 0 while it grows.",
    "shapes": "Each line is one signal's size and phase. Signals that point apart swing against each other.",
}


def _swing_shape(signals: Signals, one: Oscillation) -> Mapping[str, complex]:
    shape = one.envelope.shape[signals.modal]
    shape /= shape[np.abs(shape).argmax()] or 1
    return dict(zip((signals.names[k] for k in signals.modal), shape.tolist(), strict=True))


def write_oscillation_report(analysis: OscillationAnalysis, path: PathLike) -> None:
    """One HTML file with the spectrogram, the energy flows, the damping over time and the shapes."""
    found, signals = analysis.oscillations, analysis.signals
    tables = [summary.oscillation_table(found)] if found else []
    sections = [
        Section(
            "Findings",
            summary.sentences(analysis),
            tables,
            {"overview": figures.overview(analysis)},
            _CAPTIONS,
        )
    ]
    for k, one in enumerate([one for one in found if one.sources][:MOST_DETAILED]):
        sections.append(
            Section(
                f"The source at {one.frequency_hz:.2f} Hz",
                tables=[summary.source_table(one)],
                figures={f"energy-{k}": figures.energy_flows(signals, one)},
                captions={
                    f"energy-{k}": "A source's line rises, and that of whatever damps the oscillation falls."
                },
            )
        )
    shapes = [
        (f"swing at {one.frequency_hz:.2f} Hz", _swing_shape(signals, one))
        for one in found
        if one.kind == "forced"
    ]
    shapes += [(f"mode at {m.frequency_hz:.2f} Hz, {m.damping_ratio:.1%}", m.shape) for m in analysis.modes]
    drawn = {
        "damping": figures.damping_over_time(analysis),
        "shapes": figures.shapes(shapes[:MOST_SHAPES]) if shapes and len(signals.modal) > 1 else None,
    }
    sections.append(
        Section(
            "Damping and shapes",
            [] if analysis.modes else ["No mode of the grid can be measured in this recording."],
            [summary.mode_table(analysis.modes)] if analysis.modes else [],
            {stem: figure for stem, figure in drawn.items() if figure},
            _CAPTIONS,
        )
    )
    details = [summary.terminal_table(analysis)] if analysis.terminals else []
    sections.append(Section("What was understood", [summary.understanding(analysis)], details=details))
    names = ", ".join(Path(name).name for name in analysis.name.split(", "))
    write_report(path, f"Oscillations in {names}", sections)
