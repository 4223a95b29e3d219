"""The DATA of a command, as a sequence of recordings."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import overload

import h5py

import powersim
from powersim import InputError
from powersim.datasets.layout import WITHOUT_DATA
from powersim.support.files import PathLike
from wam.recordings.options import ReadOptions
from wam.recordings.quantities import Quantity, quantity_of
from wam.recordings.recording import STABLE, Recording

_LONG_SCENARIO = 10_000_000  # values


@dataclass(frozen=True)
class _Unread:
    dataset: powersim.Dataset
    scenario: int
    status: str


class Recordings(Sequence[Recording]):
    """Recordings in order. A dataset's scenarios are read from disk each time that they are asked for.

    `without_data` counts, by status, the scenarios that could not be simulated and so have no recording.
    """

    def __init__(
        self, items: Sequence[Recording | _Unread], without_data: Mapping[str, int] | None = None
    ) -> None:
        self._items = items
        self.without_data = dict(without_data or {})

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, index: int) -> Recording: ...
    @overload
    def __getitem__(self, index: slice) -> "Recordings": ...
    def __getitem__(self, index: int | slice) -> "Recording | Recordings":
        if isinstance(index, slice):
            return Recordings(self._items[index], self.without_data)
        item = self._items[index]
        return item if isinstance(item, Recording) else scenario_recording(item.dataset, item.scenario)

    def __iter__(self) -> Iterator[Recording]:
        return (self[index] for index in range(len(self)))

    def take(self, indices: Iterable[int]) -> "Recordings":
        """Some of the recordings, still unread."""
        return Recordings([self._items[index] for index in indices], self.without_data)

    @property
    def statuses(self) -> list[str]:
        """Each recording's `status`, without reading it."""
        return [item.status for item in self._items]

    def stable(self) -> "Recordings":
        """Those whose status is "ok", which are the ones to learn from."""
        kept = self.take(index for index, status in enumerate(self.statuses) if status == STABLE)
        if not kept:
            raise InputError(f"no scenario stayed stable: {_counted(Counter(self.statuses))}")
        return kept


def _counted(statuses: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in statuses.items())


def scenario_recording(dataset: powersim.Dataset, index: int) -> Recording:
    """A scenario as it was measured, with the truth at the same instants."""
    has_angles = any(quantity_of(signal) is Quantity.ANGLE for signal in dataset.signals)
    is_long = len(dataset.t) * len(dataset.channels) > _LONG_SCENARIO
    scenario = dataset.scenario(index, lean=is_long and not has_angles)  # unwrapped angles outgrow float32
    measured, stride = scenario.measured, round(dataset.rate / dataset.measured_rate)
    recording = Recording(
        name=f"{dataset.path}, scenario {index}",
        rate=dataset.measured_rate,
        t=measured.t,
        channels=measured.channels,
        values=measured.values,
        truth=scenario.truth.values[::stride] if dataset.has_measurements else None,
        switch_times=scenario.switch_times,
        labels={"scenario": index, **scenario.labels},
    )
    if not has_angles:
        return recording
    from wam.recordings.alignment import unwrapped  # the compiler is slow to import

    return unwrapped(recording)


def is_dataset(path: PathLike) -> bool:
    return Path(path).suffix.lower() in (".h5", ".hdf5") or (Path(path).is_file() and h5py.is_hdf5(path))


def load_recordings(
    data: "PathLike | Recording | powersim.Dataset | Iterable[PathLike | Recording | powersim.Dataset]",
    options: ReadOptions | None = None,
    causal: bool = False,
) -> Recordings:
    """Every scenario of datasets that has data, stable or not, and one recording for each table.

    With `causal`, a table's samples are masked on the evidence of earlier rows alone, as on a live feed.
    """
    if isinstance(data, Recordings):
        return data
    items: list[Recording | _Unread] = []
    without_data: Counter[str] = Counter()
    for source in [data] if isinstance(data, str | os.PathLike | Recording | powersim.Dataset) else data:
        if isinstance(source, Recording):
            items.append(source)
        elif isinstance(source, powersim.Dataset) or is_dataset(source):
            dataset = source if isinstance(source, powersim.Dataset) else powersim.open_dataset(source)
            statuses = dataset.label("status").tolist()
            failed = Counter(status for status in statuses if status in WITHOUT_DATA)
            if failed.total() == len(statuses):
                raise InputError(f"{dataset.path} has no scenario with data: {_counted(failed)}")
            items += [
                _Unread(dataset, k, status) for k, status in enumerate(statuses) if status not in failed
            ]
            without_data += failed
        else:
            from wam.recordings.from_table import understand  # pandas is slow to import

            items.append(understand(source, options or ReadOptions(), causal).recording)
    if not items:
        raise InputError("no data was given")
    return Recordings(items, without_data)


def load_recording(
    source: "PathLike | Recording | powersim.Dataset", options: ReadOptions | None = None, scenario: int = 0
) -> Recording:
    """A table, or one scenario of a dataset."""
    if isinstance(source, Recording) or not (isinstance(source, powersim.Dataset) or is_dataset(source)):
        return load_recordings(source, options)[0]
    dataset = source if isinstance(source, powersim.Dataset) else powersim.open_dataset(source)
    if not 0 <= scenario < len(dataset):
        raise InputError(f"{dataset.path} holds scenarios 0 to {len(dataset) - 1}, not {scenario}")
    return scenario_recording(dataset, scenario)
