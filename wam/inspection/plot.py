"""The figure of `wam inspect`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.lib.stride_tricks import sliding_window_view

from powersim.support.arrays import Bools, Floats, spans
from powersim.support.figures import literal, save_figure
from powersim.support.files import PathLike
from wam.oscillations.modes import MeasuredMode
from wam.recordings.recording import Recording

MOST_TRACES = 8
MOST_STRIPS = 24
POINTS = 2000
STATES = {"signal": "#d9e8d4", "masked": "#c0392b", "gap": "#555555"}


def _label(name: str) -> str:
    return literal(name if len(name) <= 34 else name[:31] + "...")


def _traces(axes: Axes, t: Floats, signals: Mapping[str, Floats]) -> None:
    """A long record is drawn by the extremes of each short stretch."""
    starts = np.arange(0, len(t), len(t) // POINTS + 1)
    for name, x in signals.items():
        extremes = np.column_stack([np.fmin.reduceat(x, starts), np.fmax.reduceat(x, starts)])
        axes.plot(t[starts].repeat(2), extremes.ravel(), linewidth=0.7, label=_label(name))
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set_ylabel("Signal, in its own units")
    axes.legend(fontsize=7, ncols=2)


def _strips(axes: Axes, recording: Recording, signals: Mapping[str, Floats], in_gap: Bools) -> None:
    masked = {name: np.count_nonzero(np.isnan(x)) for name, x in signals.items()}
    most = sorted(masked, key=masked.__getitem__, reverse=True)[:MOST_STRIPS]
    worst = [name for name in signals if name in most]
    starts = np.arange(0, len(recording), len(recording) // 700 + 1)
    missing = [np.logical_or.reduceat(np.isnan(signals[name]), starts) for name in worst]
    states = np.where(np.logical_or.reduceat(in_gap, starts), 2, missing)
    edges = np.append(recording.t[starts], recording.t[-1] + 1 / recording.rate)
    colours = ListedColormap(list(STATES.values()))
    axes.pcolormesh(edges, np.arange(len(worst) + 1), states, cmap=colours, vmin=0, vmax=2)
    axes.set_yticks(np.arange(len(worst)) + 0.5, list(map(_label, worst)), fontsize=6)
    axes.invert_yaxis()
    axes.set_xlabel("Time (s)")
    axes.legend(
        handles=[Patch(color=colour, label=state) for state, colour in STATES.items()],
        fontsize=7,
        ncols=3,
        loc="lower right",
        bbox_to_anchor=(1, 1),
    )


def _welch(x: Floats, size: int) -> Floats:
    """The mean over half-overlapping stretches of the changes, with masked changes as zero."""
    stretches = sliding_window_view(np.nan_to_num(np.diff(x), copy=False), size)[:: size // 2]
    spectra = (np.fft.rfft(stretches[span] * np.hanning(size)) for span in spans(len(stretches), size))
    return np.asarray(sum(np.sum(np.abs(own) ** 2, axis=0) for own in spectra) / len(stretches))


def _spectrum(axes: Axes, rate: float, signals: Sequence[Floats], modes: Sequence[MeasuredMode]) -> None:
    size = min(len(signals[0]) - 1, max(256, round(30 * rate)))
    if size > 8 and (power := np.mean([_welch(x, size) for x in signals], axis=0)).any():
        frequency = np.fft.rfftfreq(size, 1 / rate)
        band = (frequency > 0) & (frequency <= 5)
        axes.semilogy(frequency[band], power[band], color="black", linewidth=0.9)
    for k, mode in enumerate(modes):
        label = f"{mode.frequency_hz:.2f} Hz, damping {mode.damping_ratio:.1%}"
        axes.axvline(mode.frequency_hz, color=f"C{k}", linestyle="--", linewidth=0.9, label=label)
    if modes:
        axes.legend(fontsize=7)
    axes.set(xlabel="Frequency (Hz)", ylabel="Power of the changes")


def plot_inspection(
    recording: Recording, names: Sequence[str], in_gap: Bools, modes: Sequence[MeasuredMode], path: PathLike
) -> None:
    figure = Figure(figsize=(10, 9), layout="constrained")
    top, middle, bottom = figure.subplots(3, height_ratios=(3, 2, 2))
    top.set_title(literal(Path(recording.name).name))
    if names:
        columns = dict(zip(recording.channels, recording.values.T, strict=True))
        ranges = np.fmax.reduce(recording.values) - np.fmin.reduce(recording.values)
        widest = sorted(names, key=dict(zip(columns, -ranges, strict=True)).__getitem__)[:MOST_TRACES]
        middle.sharex(top)
        _traces(top, recording.t, {name: columns[name] for name in widest})
        _strips(middle, recording, {name: columns[name] for name in names}, in_gap)
        _spectrum(bottom, recording.rate, [columns[name] for name in widest], modes)
    save_figure(figure, path)
