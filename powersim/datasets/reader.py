"""Read a dataset lazily, one scenario at a time."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from powersim.datasets.layout import DATASET, STATUS, USABLE_STATUS, WITHOUT_DATA, checksum
from powersim.datasets.topology import Topology
from powersim.datasets.windows import Windows, cut_windows
from powersim.support.arrays import Floats, Ints
from powersim.support.errors import InputError
from powersim.support.files import PathLike
from powersim.support.hdf5 import read_tree
from powersim.support.seals import is_sealed
from powersim.traces import Traces

_SECTOR = 512


@dataclass(frozen=True)
class Scenario:
    """One run. Without a measurement model, `measured` is `truth`.

    `switch_times` are the instants, in seconds, at which a fault, trip or load step changed the network.
    """

    truth: Traces
    measured: Traces
    switch_times: Floats
    labels: dict[str, Any]

    @property
    def description(self) -> str:
        kind, status = (str(self.labels[name]).replace("_", " ") for name in ("kind", "status"))
        event = "no event" if kind == "none" else f"{kind} at {self.labels['where']}"
        return event if status == USABLE_STATUS else f"{event}, {status}"


def _has_lost_sector(values: NDArray[Any], stored: h5py.Dataset, index: int) -> bool:
    """Whether zeros inside a scenario begin and end exactly with sectors of the disk, as no signal would."""
    is_zero = values.ravel() == 0
    if is_zero.sum() * values.itemsize < _SECTOR or (offset := stored.id.get_offset()) is None:
        return False
    edges = (np.flatnonzero(np.diff(is_zero)) + 1)[int(is_zero[0]) :]
    on_sector = (offset + index * values.nbytes + edges * values.itemsize) % _SECTOR == 0
    return bool((on_sector[:-1:2] & on_sector[1::2]).any())


class Dataset:
    """A sequence of scenarios on disk. It can be shared with worker processes, which reopen the file."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._open: tuple[int, h5py.File] | None = None
        self._arrays: dict[str, h5py.Dataset] = {}
        file = self._file
        with DATASET.reading(path):
            self.case = str(file.attrs["case"])
            self.study = str(file.attrs["study"])
            self.left_out = tuple(str(file.attrs.get("left_out", "")).splitlines())
            self.seed = int(file.attrs["seed"])
            self.rate = float(file["truth"].attrs["rate"])
            self.has_measurements = "measured" in file
            self.measured_rate = float(file["measured" if self.has_measurements else "truth"].attrs["rate"])
            self.signals = tuple(map(str, file["truth"].attrs["signals"]))
            self.t: Floats = file["truth/t"][:]
            self.units = {
                name: str(file["truth"][signal].attrs["units"])
                for signal in self.signals
                for name in file["channels"][signal].asstr()[:]
            }
            self.channels = tuple(self.units)
            self.machines = tuple(file["machines"].asstr()[:])
            with self.path.open("rb") as raw:  # without a seal it was edited, or is of version 1
                self._has_checksums = "checksums" in file and is_sealed(raw)
            self._count = len(file[STATUS])
            if not file[STATUS][-1]:
                raise InputError(f"{path} is unfinished; generate it again to go on")

    @property
    def _file(self) -> h5py.File:
        # An HDF5 handle does not survive a fork.
        if self._open is None or self._open[0] != os.getpid():
            self._open, self._arrays = (os.getpid(), DATASET.open(self.path)), {}
        return self._open[1]

    def label(self, name: str) -> NDArray[Any]:
        """One label as an array over the scenarios."""
        with DATASET.reading(self.path):
            values = self._file["labels"][name][:]
        if values.dtype.kind == "S":
            distinct, index = np.unique(values, return_inverse=True)
            values = np.array([value.decode(errors="replace") for value in distinct])[index]
        return np.asarray(values)

    @cached_property
    def labels(self) -> dict[str, NDArray[Any]]:
        """Every label as an array over the scenarios."""
        with DATASET.reading(self.path):
            return {name: self.label(name) for name in self._file["labels"]}

    @property
    def usable(self) -> Ints:
        """The scenarios that were solved and stayed in synchronism."""
        return np.flatnonzero(self.label("status") == USABLE_STATUS)

    def counts(self, label: str) -> dict[str, int]:
        """How many scenarios have each value of a text label, the commonest first."""
        with DATASET.reading(self.path):
            counted = Counter(self._file["labels"][label][:].tolist())
            return {value.decode(errors="replace"): count for value, count in counted.most_common()}

    def summary(self) -> dict[str, Any]:
        """What `powersim info` shows."""
        with DATASET.reading(self.path):
            signals = {
                signal: {"units": self._file["truth"][signal].attrs["units"], "channels": len(names)}
                for signal, names in self._file["channels"].items()
            }
            return {
                "format_version": self._file.attrs["format_version"],
                "case": self.case,
                "count": len(self),
                "samples": len(self.t),
                "duration": self.t[-1],
                "rate": self.rate,
                "measured_rate": self.measured_rate if self.has_measurements else None,
                "signals": signals,
                "channels": self.channels,
                "kinds": self.counts("kind"),
                "statuses": self.counts("status"),
                "labels": list(self._file["labels"]),
                "seed": self.seed,
                "left_out": self.left_out,
                "study": json.loads(self.study),
            }

    def _array(self, path: str) -> h5py.Dataset:
        """Looking an array up takes longer than reading a scenario from it."""
        file = self._file
        if path not in self._arrays:
            self._arrays[path] = file[path]
        return self._arrays[path]

    def _read(self, group: str, signal: str, first: int, stop: int) -> NDArray[Any]:
        stored = self._array(f"{group}/{signal}")
        values: NDArray[Any] = stored[first:stop]
        sums = self._array(f"checksums/{group}/{signal}")[first:stop] if self._has_checksums else None
        for index, own in enumerate(values, first):
            if sums is not None and checksum(own) != sums[index - first]:
                raise ValueError(f"the checksum of scenario {index} does not match")
            if sums is None and _has_lost_sector(own, stored, index):
                raise ValueError(f"a block of scenario {index} has become zeros")
        return values

    def _traces(self, group: str, index: int, dtype: type = np.float64) -> Traces:
        index %= len(self)
        signals = [self._read(group, signal, index, index + 1)[0] for signal in self.signals]
        values: NDArray[Any] = np.concatenate(signals, axis=1, dtype=dtype)
        t = self.t if group == "truth" else self._array("measured/t")[:]
        if values.shape != (len(t), len(self.channels)):
            raise ValueError("its signals do not match their times and names")
        return Traces(t, self.channels, values)

    def windows(
        self,
        before: float,
        after: float,
        channels: str | Sequence[str] = "*",
        *,
        scenarios: ArrayLike | None = None,
        at: ArrayLike | None = None,
        truth: bool = False,
    ) -> Windows:
        """What was measured from `before` seconds ahead of each event to `after` it, for globs of channels.

        `scenarios` are numbers or a mask, and by default all that have data. `at` replaces the events' times.
        A scenario with no event is cut at the others' median time.
        """
        has_data = ~np.isin(self.label("status"), WITHOUT_DATA)
        try:
            chosen = np.arange(len(self))[has_data if scenarios is None else np.atleast_1d(scenarios)]
            instants = np.broadcast_to(
                self.label("event_time") if at is None else np.array(at, float), len(self)
            )
        except (IndexError, ValueError):
            raise InputError(
                f"`scenarios` and `at` must fit the {len(self)} scenarios of {self.path}"
            ) from None
        if not (is_known := np.isfinite(instants)).any():
            raise InputError(f"{self.path} has no events to align on; give a time as `at`")
        instants = np.where(is_known, instants, np.median(instants[is_known]))[chosen]
        group = "measured" if self.has_measurements and not truth else "truth"
        patterns = [channels] if isinstance(channels, str) else channels
        with DATASET.reading(self.path):
            names = {signal: self._file["channels"][signal].asstr()[:].tolist() for signal in self.signals}
            shape = len(self._array(f"{group}/t")), float(self._file[group].attrs["rate"])
            read = partial(self._read, group)
            return cut_windows(read, names, *shape, chosen, instants, before, after, patterns)

    @cached_property
    def topology(self) -> Topology:
        """The grid with everything in service. The label `branches_out` says what a scenario lacks."""
        if "topology" not in self._file:
            raise InputError(f"{self.path} is of version 1, which holds no topology; generate it again")
        with DATASET.reading(self.path):
            return Topology(**read_tree(self._file["topology"]))

    def __getitem__(self, index: int) -> Scenario:
        return self.scenario(index)

    def scenario(self, index: int, lean: bool = False) -> Scenario:
        """With `lean`, a truth that has measurements beside it stays in the float32 that it is stored in."""
        if not -len(self) <= index < len(self):
            raise IndexError(f"{self.path} holds scenarios 0 to {len(self) - 1}, not {index}")
        with DATASET.reading(self.path):
            measured = truth = self._traces("measured" if self.has_measurements else "truth", index)
            if self.has_measurements:
                truth = self._traces("truth", index, np.float32 if lean else np.float64)
            labels = {name: values[index] for name, values in self.labels.items()}
            times = labels["switch_times"]
            return Scenario(truth, measured, times[np.isfinite(times)], labels)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Scenario]:
        return (self[index] for index in range(len(self)))

    def close(self) -> None:
        if self._open is not None:
            self._open[1].close()
        self._open = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_open": None, "_arrays": {}}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_dataset(path: PathLike) -> Dataset:
    """Open a dataset made by `generate`, or a run saved as HDF5."""
    return Dataset(path)
