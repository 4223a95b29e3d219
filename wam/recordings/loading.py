"""The DATA of a command, as a sequence of recordings."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import overload

import h5py

import powersim
from powersim import InputError
from powersim.support.files import PathLike
from wam.recordings.options import ReadOptions
from wam.recordings.recording import Recording


class Recordings(Sequence[Recording]):
    """Recordings in order. A dataset's scenarios are read from disk each time that they are asked for."""

    def __init__(self, items: "list[Recording | partial[Recording]]") -> None:
        self._items = items

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, index: int) -> Recording: ...
    @overload
    def __getitem__(self, index: slice) -> "Recordings": ...
    def __getitem__(self, index: int | slice) -> "Recording | Recordings":
        if isinstance(index, slice):
            return Recordings(self._items[index])
        item = self._items[index]
        return item if isinstance(item, Recording) else item()

    def __iter__(self) -> Iterator[Recording]:
        return (self[index] for index in range(len(self)))

    def take(self, indices: Iterable[int]) -> "Recordings":
        """Some of the recordings, still unread."""
        return Recordings([self._items[index] for index in indices])


def scenario_recording(dataset: powersim.Dataset, index: int) -> Recording:
    """A scenario as it was measured, with the truth at the same instants."""
    scenario = dataset[index]
    measured, stride = scenario.measured, round(dataset.rate / dataset.measured_rate)
    return Recording(
        name=f"{dataset.path}, scenario {index}",
        rate=dataset.measured_rate,
        t=measured.t,
        channels=measured.channels,
        values=measured.values,
        truth=scenario.truth.values[::stride] if dataset.has_measurements else None,
        switch_times=scenario.switch_times,
        labels={"scenario": index, **scenario.labels},
    )


def _scenarios(dataset: powersim.Dataset) -> list[partial[Recording]]:
    if not len(dataset.usable):
        raise InputError(f"{dataset.path} has no scenario that was solved and stayed in synchronism")
    return [partial(scenario_recording, dataset, index) for index in dataset.usable.tolist()]


def is_dataset(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".h5", ".hdf5") or (Path(path).is_file() and h5py.is_hdf5(path))


def load_recordings(
    data: "PathLike | Recording | powersim.Dataset | Iterable[PathLike | Recording | powersim.Dataset]",
    options: ReadOptions | None = None,
    causal: bool = False,
) -> Recordings:
    """The usable scenarios of datasets, and one recording for each table.

    With `causal`, a table's samples are masked on the evidence of earlier rows alone, as on a live feed.
    """
    if isinstance(data, Recordings):
        return data
    items: list[Recording | partial[Recording]] = []
    for source in [data] if isinstance(data, str | os.PathLike | Recording | powersim.Dataset) else data:
        if isinstance(source, Recording):
            items.append(source)
        elif isinstance(source, powersim.Dataset):
            items += _scenarios(source)
        elif is_dataset(source):
            items += _scenarios(powersim.open_dataset(source))
        else:
            from wam.recordings.from_table import understand  # pandas is slow to import

            items.append(understand(source, options or ReadOptions(), causal).recording)
    if not items:
        raise InputError("no data was given")
    return Recordings(items)
