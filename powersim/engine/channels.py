"""Which signals a run records, under which names, and where they land."""

import math
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from powersim.engine import layout
from powersim.engine.family import Area, Place
from powersim.engine.layout import CHANNEL, STRIP, STRIP_WIDTH, Records, Tape
from powersim.engine.system import System
from powersim.support.arrays import Floats, Ints
from powersim.support.errors import InputError, require_at_most, require_choice
from powersim.traces import UNITS

MAX_SAMPLES = 10_000_000
MAX_VALUES = 250_000_000
MAX_DURATION = 100_000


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


def signal_names(signals: Iterable[str]) -> tuple[str, ...]:
    """Standard signals, and models' own as SLOT.NAME or a glob such as `exciter.*`."""
    names = tuple(
        dict.fromkeys(name.strip().lower() for name in ([signals] if isinstance(signals, str) else signals))
    )
    for name in names or ("",):
        if name not in UNITS and "." not in name:
            raise InputError(
                f"unknown signal {name!r}; choose among {', '.join(UNITS)}, or a model's, as exciter.*"
            )
    return names


def _states_at_samples(system: System) -> Iterator[int]:
    """The states that the network and the outputs are worked out from, and the currents that are iterated."""
    yield from range(system.plan.state_count, system.plan.vector_length)
    for placed in system.placed:
        programs = (program for stage, program in placed.family.programs.items() if stage != "rates")
        for operation, *place in chain.from_iterable(programs):
            if operation == "load" and place[0] == Area.STATES:
                yield from placed.rows(Place(*map(int, place))).tolist()


class Channels:
    """`names[signal]` lists a signal's channels, in the order of the case. It needs `spare_rows`."""

    def __init__(self, system: System) -> None:
        self._plan = plan = system.plan
        sampled = plan.vectors + layout.SAMPLED * plan.vector_length
        found: dict[str, list[tuple[int, str, tuple[Any, ...]]]] = {}
        self._states: list[int] = []
        is_wanted = np.full(system.grid.network.size, not system.features.buses)
        is_wanted[list(system.features.buses or ())] = True
        for placed in system.placed:
            for element, signal, output, place, _ in placed.family.offers:
                always = output.when_off is None
                rows, online = (
                    placed.rows(place, sampled),
                    placed.rows(placed.family.online(None if always else element)),
                )
                if place.area == Area.STATES:
                    self._states += (rows - sampled).tolist()
                for k in np.flatnonzero(is_wanted[element.buses]).tolist():
                    channel = rows[k], online[k], 0 if output.is_angle else -1, output.when_off or 0.0
                    found.setdefault(signal, []).append(
                        (element.members[k], f"{signal}_{element.names[k]}", channel)
                    )

        self.names: dict[str, list[str]] = {}
        self._channels: dict[str, Records] = {}
        for pattern in system.features.signals:
            signals = [signal for signal in found if fnmatchcase(signal, pattern)]
            if "." in pattern and not signals:
                offered = sorted({name for element in system.elements for name in element.s.outputs})
                raise InputError(f"no model has a signal {pattern!r}; they have {', '.join(offered)}")
            for signal in signals:
                _, names, channels = zip(*sorted(found[signal]), strict=True)
                self.names[signal], self._channels[signal] = list(names), np.array(list(channels), CHANNEL)
        self.all_names = tuple(name for names in self.names.values() for name in names)
        if not self.all_names:
            where = "" if system.features.buses is None else " at those buses"
            case, asked = system.grid.case, " or ".join(system.features.signals)
            raise InputError(f"case {case.name} has no {asked} to record{where}")
        self._staging, self.spare_rows = (
            system.row_count,
            min(max(map(len, self.names.values())), STRIP_WIDTH),
        )
        for table in self._channels.values():
            angles = np.flatnonzero(table["last_angle"] == 0)
            table["last_angle"][angles] = system.row_count + self.spare_rows + np.arange(len(angles))
            self.spare_rows += len(angles)
        if any("outputs" in placed.family.programs for placed in system.placed):
            self._states = sorted({*self._states, *_states_at_samples(system)})

    @property
    def rows(self) -> Ints:
        """Where each channel is read, with the states among the accepted ones."""
        rows, plan = np.concatenate([table["row"] for table in self._channels.values()]), self._plan
        return np.where(rows < plan.vectors, rows, rows - layout.SAMPLED * plan.vector_length)

    def tape(self, times: Floats, count: int, dtype: DTypeLike) -> tuple[Tape, dict[str, NDArray[Any]]]:
        """A tape for `count` scenarios, and each signal's part of it as [scenario, sample, channel]."""
        samples = len(times)
        require_at_most("recorded values in a run", samples * len(self.all_names), MAX_VALUES)
        require_choice("dtype", np.dtype(dtype).name, ("float64", "float32"))
        values = np.empty(count * samples * len(self.all_names), dtype)
        strips, parts, first = [], {}, 0
        for signal, own in self._channels.items():
            width, offset = len(own), first * count * samples
            for k in range(0, width, STRIP_WIDTH):
                strips.append((first + k, min(width - k, STRIP_WIDTH), offset + k, samples * width, width))
            parts[signal] = values[offset : offset + count * samples * width].reshape(count, samples, width)
            first += width
        channels, states = np.concatenate(list(self._channels.values())), np.array(self._states, np.int64)
        stores: list[Any] = [values if values.dtype == kind else np.zeros(0, kind) for kind in ("f8", "f4")]
        return Tape(times, channels, np.array(strips, STRIP), self._staging, states, *stores), parts
