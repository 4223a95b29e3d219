"""Other people's forecasts, to be scored beside a monitor's."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from powersim import InputError
from powersim.formats.tables.names import locate
from powersim.support.arrays import Floats
from powersim.support.files import PathLike
from wam.learning.series import held
from wam.monitor.model import Monitor, load_monitor
from wam.monitor.prediction import table_name
from wam.recordings.loading import is_dataset, load_recordings
from wam.recordings.options import ReadOptions
from wam.recordings.recording import Recording

Entrant = PathLike | Monitor | Callable[[Floats], ArrayLike]
Forecasts = Callable[[slice], Floats]
"""Gives `[sample, target]` for consecutive spans, each row made at its sample, or NaN for no forecast."""
Forecaster = Callable[[Recording], Forecasts]


def forecaster(name: str, entrant: Entrant, monitor: Monitor, first: Recording, count: int) -> Forecaster:
    """For the targets and horizon of `monitor`, on `count` recordings of which this is the `first`."""
    if isinstance(entrant, str | os.PathLike):
        path = Path(entrant)
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if is_dataset(path):
            return _of_monitor(name, load_monitor(path), monitor)
        if count > 1 and not path.is_dir():
            raise InputError(f"{path} is one table, but {count} recordings need a folder with one for each")
        return lambda recording: _read(path, monitor, recording).__getitem__
    if isinstance(entrant, Monitor):
        return _of_monitor(name, entrant, monitor)
    if not callable(entrant):
        raise InputError(
            f"the forecasts {name!r} must be a path, a monitor or a function, not {entrant!r:.60}"
        )
    call = partial(_call, name, entrant, monitor)
    _require_causal(name, call, monitor.targets_first(first))
    return lambda recording: call(recording).__getitem__


def _of_monitor(name: str, other: Monitor, monitor: Monitor) -> Forecaster:
    if other.horizon != monitor.horizon:
        raise InputError(f"{name} forecasts {other.horizon} samples ahead, and the monitor {monitor.horizon}")
    columns = locate(other.targets, monitor.targets, f"the targets of {name}")

    def start(recording: Recording) -> Forecasts:
        feed = other.stream(oscillations=False).feed
        return lambda span: feed(other.conform(recording.part(span.start, span.stop)).values).value[
            :, columns
        ]

    return start


def _call(name: str, model: Callable[[Floats], ArrayLike], monitor: Monitor, recording: Recording) -> Floats:
    forecasts = np.array(np.asarray(model(monitor.conform(recording).values.copy())), dtype=np.float64)
    if forecasts.shape != (shape := (len(recording), len(monitor.targets))):
        raise InputError(f"{name} returned shape {forecasts.shape}; expected {shape}, samples by targets")
    return forecasts


def _require_causal(name: str, call: Callable[[Recording], Floats], recording: Recording) -> None:
    """A model that looks ahead changes its forecasts when the later samples are taken away."""
    whole = call(recording)
    half = call(recording.part(0, (len(recording) + 1) // 2))
    steps = np.nan_to_num(np.abs(np.diff(recording.values[:, : whole.shape[1]], axis=0, prepend=np.nan)))
    if (np.abs(half - whole[: len(half)]) > 0.01 * steps.mean(axis=0) + 1e-6 * np.abs(half)).any():
        raise InputError(
            f"the forecasts of {name} change when later samples are removed; each row may depend only on the "
            "samples up to its own, and on no random draw or earlier call"
        )


def _read(path: Path, monitor: Monitor, recording: Recording) -> Floats:
    """A table as `wam predict` writes it, in which `t` is the time predicted for."""
    if path.is_dir():
        path /= table_name(recording)
    options = ReadOptions(time="t", time_unit="s", rate=recording.rate, mask=False)
    table = load_recordings(path, options)[0].select(monitor.targets)
    # A part of a recording keeps its times, so the table may begin earlier or end later.
    made_at = np.rint((table.t - recording.t[0]) * recording.rate).astype(np.int64) - monitor.horizon
    if len(table) == len(recording) and made_at[0]:
        raise InputError(
            f"{path} has a row for each sample, but its times are {made_at[0] + monitor.horizon} samples "
            f"ahead of the data's; `t` must be the time predicted for, {monitor.horizon} ahead"
        )
    inside = (made_at >= 0) & (made_at < len(recording))
    if not inside.any():
        raise InputError(f"{path} has no time within those of {recording.name}")
    forecasts = np.full((len(recording), len(monitor.targets)), np.nan)
    forecasts[made_at[inside]] = table.values[inside]
    targets = recording.select(monitor.targets)
    for k, name in enumerate(monitor.targets):
        if wrap := targets.wraps.get(name):  # a wrapped angle means the turn nearest to the latest sample
            turns = (held(targets.values[:, [k]], np.zeros(1))[:, 0] - forecasts[:, k]) / wrap.turn
            forecasts[:, k] += wrap.turn * np.rint(turns)
    return forecasts
