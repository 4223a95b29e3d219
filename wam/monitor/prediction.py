"""Predictions from files to files, and from a live feed."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from powersim import InputError
from powersim.support.arrays import Floats
from powersim.support.files import PathLike, check_output
from powersim.support.progress import task
from powersim.support.workers import ordered_map
from wam.monitor.model import Monitor
from wam.monitor.snapshot import FEED_STATE
from wam.monitor.stream import Forecast
from wam.recordings import ReadOptions, Recording, answer_rows, load_recordings, write_predictions
from wam.recordings.outputs import PREDICTIONS

_SAVE_SECONDS = 60


@dataclass(frozen=True)
class Alarm:
    """An alarm that began at the time `t` of a recording, nearest the target `nearest`."""

    recording: str
    t: float
    nearest: str


def alarms_in(
    monitor: Monitor, recording: Recording, forecast: Forecast, was_raised: bool = False
) -> list[Alarm]:
    onsets = np.flatnonzero(np.diff(forecast.alarm.astype(int), prepend=int(was_raised)) > 0)
    nearest = forecast.nearest[onsets]
    return [
        Alarm(recording.name, float(t), monitor.targets[k])
        for t, k in zip(recording.t[onsets], nearest, strict=True)
    ]


def _answers(monitor: Monitor, recording: Recording, alarms: list[Alarm]) -> Iterator[Floats]:
    """The table of forecasts, a block at a time. Its alarms are added to `alarms`."""
    stream, raised = monitor.stream(), False
    for span in recording.spans(len(monitor.columns)):
        part = monitor.conform(recording.part(span.start, span.stop))
        forecast = stream.feed(part.values)
        alarms += alarms_in(monitor, part, forecast, raised)
        raised = bool(forecast.alarm[-1])
        yield forecast.table


def table_name(recording: Recording) -> str:
    """The name of a recording's predictions in a folder."""
    scenario = recording.labels.get("scenario")
    source = Path(recording.name.removesuffix(f", scenario {scenario}"))
    return source.name if scenario is None else f"{source.stem}-{scenario}.csv"


def predict(
    monitor: Monitor,
    data: PathLike | Sequence[PathLike],
    output: PathLike,
    reading: ReadOptions | None = None,
) -> list[Alarm]:
    """Write a CSV row for each row of the data, and return the alarms.

    With several recordings `output` is a folder, with a table's own file name or `DATASET-SCENARIO.csv`.
    """
    sources = [Path(path) for path in ([data] if isinstance(data, str | os.PathLike) else data)]
    loaded = [load_recordings(source, monitor.read_options(reading), causal=True) for source in sources]
    total, folder = sum(map(len, loaded)), Path(output)
    if not total:
        raise InputError("no data was given")
    if total > 1 and not folder.is_dir() and (folder.exists() or folder.suffix.lower() in (".csv", ".h5")):
        raise InputError(f"{folder} names a file, but {total} recordings need a folder")
    if total == 1 and folder.suffix.lower() in (".h5", ".hdf5"):
        raise InputError(f"{folder}: predictions are written as CSV; give a name that ends in .csv")
    # Everything that can be refused is, before the first file is written.
    names: set[str] = set()
    for recordings in loaded:
        name = table_name(monitor.conform(recordings[0].part(0, 2)))
        if name.casefold() in names:
            raise InputError(f"two inputs would both be written to {folder / name}; rename one")
        names.add(name.casefold())
        check_output(folder / name if total > 1 or folder.is_dir() else folder, PREDICTIONS, *sources)

    def answer(recording: Recording) -> list[Alarm]:
        path = folder / table_name(recording) if folder.is_dir() else folder
        alarms: list[Alarm] = []
        blocks = _answers(monitor, recording, alarms)
        write_predictions(
            check_output(path, PREDICTIONS), recording, monitor.horizon, monitor.columns, blocks
        )
        return alarms

    jobs = (one for recordings in loaded for one in recordings)
    alarms = []
    with task("Predicting", total) as advance:
        for raised in ordered_map(answer, jobs):
            alarms += raised
            advance(1)
    return alarms


def predict_feed(
    monitor: Monitor,
    feed: TextIO,
    out: TextIO,
    reading: ReadOptions | None = None,
    on_alarm: Callable[[Alarm], object] | None = None,
    state: PathLike | None = None,
) -> None:
    """Answer each CSV row of `feed` at once. An alarm's time counts from the feed's first row.

    What the feed learns is kept in the file `state`, each minute and at the end, and taken up from there.
    """
    if state is not None:
        check_output(state, FEED_STATE.kind)
    stream = monitor.stream(state if state is not None and FEED_STATE.kind.recognises(Path(state)) else None)
    samples, raised = 0, False

    def step(sample: Floats) -> Floats:
        nonlocal samples, raised
        forecast = stream.step(sample)
        before, raised = raised, bool(forecast.alarm)
        if raised and not before and on_alarm is not None:
            on_alarm(Alarm("the feed", samples / monitor.rate, monitor.targets[int(forecast.nearest)]))
        samples += 1
        if state is not None and samples % math.ceil(_SAVE_SECONDS * monitor.rate) == 0:
            stream.save(state)
        return forecast.table

    options = monitor.read_options(reading)
    try:
        answer_rows(
            feed, out, monitor.channels, monitor.rate, monitor.horizon, monitor.columns, step, options
        )
    finally:
        if state is not None and samples:
            stream.save(state)
