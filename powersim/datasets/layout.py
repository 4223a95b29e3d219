"""The HDF5 layout of a dataset, as docs/datasets.md describes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from powersim.support.arrays import Floats
from powersim.support.hdf5 import Format
from powersim.traces import UNITS

DATASET = Format("powersim-dataset", 1)
USABLE_STATUS = "ok"
STATUS = "labels/status"


@dataclass(frozen=True)
class Block:
    """Consecutive scenarios, on the first axis of every array. `measured` omits what equals the truth."""

    truth: dict[str, NDArray[Any]]
    measured: dict[str, NDArray[Any]] | None
    labels: dict[str, NDArray[Any]]

    def arrays(self) -> Iterator[tuple[str, NDArray[Any]]]:
        """Each array after its path in the file."""
        for group, arrays in (
            ("truth", self.truth),
            ("measured", self.measured or {}),
            ("labels", self.labels),
        ):
            for name, values in arrays.items():
                yield f"{group}/{name}", values


@dataclass(frozen=True)
class Header:
    """What does not vary between scenarios. `study` is JSON text."""

    case: str
    study: str
    seed: int
    rate: float
    times: Floats
    channels: dict[str, list[str]]
    machines: list[str]
    stride: int = 1


def lay_out(file: h5py.File, header: Header, example: Block, count: int) -> None:
    """Make room for `count` scenarios like those of `example`.

    All space is placed now, so filling it changes none of HDF5's own records, and a kill cannot damage them.
    """
    file.attrs.update(case=header.case, study=header.study, seed=header.seed)
    file["machines"] = np.array(header.machines, h5py.string_dtype())
    for signal, names in header.channels.items():
        file[f"channels/{signal}"] = np.array(names, h5py.string_dtype())
    for path, values in example.arrays():
        placed = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        placed.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        file.create_dataset(path, (count, *values.shape[1:]), values.dtype, dcpl=placed, fill_time="never")
    strides = {"truth": 1} if example.measured is None else {"truth": 1, "measured": header.stride}
    for name, stride in strides.items():
        group = file.require_group(name)
        group.attrs.update(rate=header.rate / stride, signals=list(header.channels))
        group["t"] = header.times[::stride]
        group["t"].attrs["units"] = "s"
        for signal in header.channels:
            if signal not in group:
                group[signal] = file["truth"][signal]  # a link, which takes no space
            group[signal].attrs.update(units=UNITS[signal], axes="scenario, sample, channel")
