"""Which signals a run records, under which names, and where they land."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from powersim.engine.grid import Grid
from powersim.engine.layout import Reading, Tape
from powersim.engine.system import System
from powersim.support.arrays import Floats, Ints
from powersim.support.errors import InputError, require_at_most
from powersim.traces import UNITS

MAX_SAMPLES = 10_000_000
MAX_VALUES = 250_000_000
MAX_DURATION = 100_000
_STATES = ("dw", "delta")
_BUS_READINGS = {"vm": Reading.MAGNITUDE, "va": Reading.ANGLE, "freq": Reading.ROW}


def sample_times(duration: float, rate: float) -> Floats:
    """From 0 to `duration`, both included where `duration` is a whole number of samples."""
    if not (duration > 0 and 0 < rate <= 1e6 and duration * rate >= 1 - 1e-9):
        raise InputError(
            f"a duration of {duration:g} s at a rate of {rate:g} samples/s must give at least two samples, "
            "1 microsecond or more apart"
        )
    require_at_most("seconds in a run", duration, MAX_DURATION)
    require_at_most("samples in a run", duration * rate, MAX_SAMPLES)
    return np.arange(math.floor(duration * rate + 1e-6) + 1) / rate


class Channels:
    """`names[signal]` lists a signal's channels, for machines or buses as `members[signal]` says."""

    def __init__(self, grid: Grid, signals: Sequence[str], times: Floats) -> None:
        case = grid.case
        self.times = times
        self.members: dict[str, Ints] = {}
        self.names: dict[str, list[str]] = {}
        if not signals:
            raise InputError(f"name at least one signal of {', '.join(UNITS)}")
        for signal in (name.strip().lower() for name in signals):
            if signal not in UNITS:
                raise InputError(f"unknown signal {signal!r}; choose among {', '.join(UNITS)}")
            if signal in _BUS_READINGS:
                chosen = {k: str(bus.number) for k, bus in enumerate(case.buses) if bus.number > 0}
            else:
                members = grid.excited if signal == "dvref" else range(len(case.machines))
                chosen = {k: case.machines[k].name for k in members}
            if chosen:
                self.members[signal] = np.array(list(chosen))
                self.names[signal] = [f"{signal}_{name}" for name in chosen.values()]
        self.all_names = tuple(name for names in self.names.values() for name in names)
        if not self.all_names:
            raise InputError(f"case {case.name} has no exciters, so there is no dvref to record")
        require_at_most("recorded values in a run", len(times) * len(self.all_names), MAX_VALUES)

    @property
    def metered_buses(self) -> tuple[int, ...]:
        return tuple(self.members["freq"].tolist()) if "freq" in self.members else ()

    def tape(self, system: System, count: int, dtype: DTypeLike) -> tuple[Tape, dict[str, NDArray[Any]]]:
        """A tape for `count` scenarios, and each signal's part of it as [scenario, sample, channel]."""
        samples = len(self.times)
        values = np.empty(count * samples * len(self.all_names), dtype)
        tables, parts, offset = [], {}, 0
        for signal, members in self.members.items():
            width = len(members)
            table = np.empty((width, 6), np.int64)
            table[:] = 0, _BUS_READINGS.get(signal, Reading.ROW), offset, samples * width, width, -1
            table[:, 0] = (system.voltage_rows if signal in ("vm", "va") else system.rows[signal])[members]
            table[:, 2] += np.arange(width)
            if signal in _STATES:
                table[:, 5] = system.state_of(signal)[members]
            tables.append(table)
            parts[signal] = values[offset : offset + count * samples * width].reshape(count, samples, width)
            offset += parts[signal].size
        interpolates = self.members.keys() <= {"dvref", *_STATES}
        return Tape(self.times, np.concatenate(tables), values, interpolates), parts
