"""The figures of an oscillation report."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.lib.stride_tricks import sliding_window_view

from powersim.support.figures import literal
from wam.oscillations.analysis import OscillationAnalysis
from wam.oscillations.energy import balances
from wam.oscillations.envelopes import CYCLES
from wam.oscillations.episodes import Oscillation
from wam.oscillations.meter import POOR_DAMPING
from wam.oscillations.signals import Signals
from wam.report.figures import legend_above, new_figure

SPECTRA = 400
MOST_SPECTRUM_SIGNALS = 24
MOST_LINES = 6
NAMED_ARROWS = 3


def _label(name: str) -> str:
    return literal(name if len(name) <= 32 else f"{name[:18]}…{name[-13:]}")


def overview(analysis: OscillationAnalysis) -> Figure:
    """The signal that swings most, over the spectrogram of those that do."""
    signals, found = analysis.signals, analysis.oscillations
    movement = np.einsum("ij,ij->j", signals.changes, signals.changes)[signals.swinging]
    columns = signals.swinging[np.argsort(-movement)[:MOST_SPECTRUM_SIGNALS]]
    shown = signals.names.index(found[0].channel) if found else columns[0]
    figure, axes = new_figure(2, row_height=2.3)
    top, bottom = axes[:, 0]
    top.plot(signals.t[:: signals.stretch].repeat(2), signals.extremes[..., shown].T.ravel(), linewidth=0.6)
    top.set_ylabel(_label(signals.names[shown]))

    hz = [one.frequency_hz for one in found] or [0.5]
    size = min(round(signals.rate * max(10, 6 / min(hz))), max(len(signals.t) // 3, 3))
    step = max((len(signals.t) - size) // SPECTRA, 1)
    frequency = np.fft.rfftfreq(2 * size, 1 / signals.rate)
    band = (frequency > 0) & (frequency <= max(2.5, 3.5 * max(hz), frequency[1]))
    power = 1e-300
    for column in columns:
        windows = sliding_window_view(signals.changes[:, column], size)[::step]
        windows = (windows - windows.mean(axis=1, keepdims=True)) * np.hanning(size)
        power = power + np.abs(np.fft.rfft(windows, 2 * size)[:, band]) ** 2
    decibels = 10 * np.log10(power / np.max(power)).T
    times = signals.t[size // 2 + step * np.arange(decibels.shape[1])]
    mesh = bottom.pcolormesh(
        times,
        frequency[band],
        decibels,
        vmin=max(np.quantile(decibels, 0.1), -70),
        cmap="magma",
        rasterized=True,
    )
    figure.colorbar(mesh, ax=bottom, label="power of the changes (dB)", pad=0.01)
    bottom.grid(False)
    bottom.set(xlabel="time (s)", ylabel="frequency (Hz)")
    for one in found:
        top.axvspan(one.start, one.end, color="C1", alpha=0.1, linewidth=0, label="oscillation")
        bottom.plot(
            [one.start, one.end], [one.frequency_hz] * 2, "|", color="cyan", markersize=12, markeredgewidth=2
        )
        if one.alarm is not None:
            top.axvline(one.alarm, color="C3", linewidth=1, label="alarm raised")
    if found:
        legend_above(figure)
    return figure


def energy_flows(signals: Signals, one: Oscillation) -> Figure:
    """The energy that each candidate has sent since the start. A source's line rises."""
    figure, axes = new_figure(row_height=2.8)
    panel, t = axes[0, 0], signals.t[one.envelope.centres[one.envelope.settled]]
    sent = {
        key: np.cumsum(flow.real) * np.ptp(t) / max(len(t) - 1, 1)
        for key, flow in balances(signals, one.flows).items()
    }
    named = [(source.name, source.kind) for source in one.sources[:MOST_LINES]]
    for key in sent.keys() - set(named):
        panel.plot(t, sent[key], color="0.75", linewidth=0.8, label="the others")
    for key in named:
        panel.plot(t, sent[key], linewidth=1.8, label=f"{_label(key[0])} ({key[1]})")
    panel.set(xlabel="time (s)", ylabel="energy sent (power × rad)")  # noqa: RUF001
    lines = dict(zip(*panel.get_legend_handles_labels()[::-1], strict=True))
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False, fontsize=8)
    return figure


def damping_over_time(analysis: OscillationAnalysis) -> Figure | None:
    """The mode meter's readings, and the rate at which each oscillation grows or decays."""
    figure, axes = new_figure(row_height=2.8)
    panel, signals = axes[0, 0], analysis.signals
    for track in [track for track in analysis.tracks if len(track.readings) > 1][:MOST_LINES]:
        damping, error = (
            100 * np.array([(x.damping_ratio, x.damping_error) for x in track.readings.values()]).T
        )
        (line,) = panel.plot(
            list(track.readings), damping, ".-", label=f"mode at {track.mode.frequency_hz:.2f} Hz"
        )
        panel.fill_between(
            list(track.readings),
            damping - error,
            damping + error,
            color=line.get_color(),
            alpha=0.15,
            linewidth=0,
        )
    for one in analysis.oscillations[:MOST_LINES]:
        envelope = one.envelope
        t, size = signals.t[envelope.centres[envelope.settled]], envelope.log_size[envelope.settled]
        lag = max(CYCLES, len(t) // 100)
        if len(t) > lag + 1:
            decay = (size[:-lag] - size[lag:]) / (t[lag:] - t[:-lag]) / (math.tau * one.frequency_hz)
            panel.plot(
                (t[lag:] + t[:-lag]) / 2, 100 * decay, "--", label=f"swing at {one.frequency_hz:.2f} Hz"
            )
    if not panel.lines:
        return None
    panel.axhspan(0, 100 * POOR_DAMPING, color="C3", alpha=0.07, linewidth=0, label="poorly damped")
    panel.set(xlabel="time (s)", ylabel="damping ratio (%)", xlim=signals.t[[0, -1]])
    legend_above(figure)
    return figure


def shapes(titled: Sequence[tuple[str, Mapping[str, complex]]]) -> Figure:
    """A compass for each shape. Signals that point apart swing against each other."""
    rows = math.ceil(len(titled) / 3)
    figure = Figure(figsize=(9, 4.2 * rows), layout="constrained")  # any lower, and the titles are cut off
    for k, (title, shape) in enumerate(titled):
        panel = figure.add_subplot(rows, 3, k + 1, projection="polar")
        names, arrows = list(shape), np.array(list(shape.values()))
        # The largest, and then those that lie farthest from the ones already named.
        named = [int(np.abs(arrows).argmax())]
        while len(named) < min(NAMED_ARROWS, len(names)):
            named.append(int(np.abs(arrows[:, None] - arrows[named]).min(axis=1).argmax()))
        for arrow in arrows[np.argsort(-np.abs(arrows))[:200]]:
            panel.plot([np.angle(arrow)] * 2, [0, abs(arrow)], color="0.7", linewidth=0.8)
        for n in dict.fromkeys(named):
            panel.plot(
                [np.angle(arrows[n])] * 2,
                [0, abs(arrows[n])],
                "o-",
                markevery=[1],
                markersize=4,
                label=_label(names[n]),
            )
        panel.set(yticklabels=[], ylim=(0, 1.05))
        panel.set_title(title, fontsize=10)
        panel.tick_params(labelsize=7, pad=0)
        panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), fontsize=7, frameon=False)
    return figure
