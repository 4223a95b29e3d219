"""Turn events and held inputs into timed changes of the solver's rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from powersim.engine.events import Fault, GeneratorTrip, LineTrip, LoadStep, Switching
from powersim.engine.layout import ISLANDS, Changes
from powersim.engine.system import System
from powersim.network.admittance import SMALLEST_IMPEDANCE
from powersim.support.arrays import Complexes, Floats, Ints

_GROUNDING = 1e12j  # holds a dead bus at zero volts, where the matrix could otherwise be singular


class Schedule:
    """`islands` and `dead_buses` count the live islands and dead buses that each scenario ends with."""

    def __init__(self, system: System, count: int) -> None:
        self.system, self.grid, self.count = system, system.grid, count
        self.islands = np.full(count, int(system.start[ISLANDS, 0]))
        self.dead_buses = np.zeros(count, np.int64)
        self._tables: list[list[NDArray[Any]]] = []
        self._single: list[list[tuple[float, int, float, bool]]] = [[] for _ in range(count)]
        self._diagonal = system.matrix_rows[self.grid.network.diagonal]

    def hold(self, rows: Ints, times: Floats, values: Floats, adds: bool = False) -> None:
        """Give `rows` the `values[scenario, time, row]`. Rows and times may have a scenario axis too."""
        parts = np.broadcast_arrays(times[..., :, None], rows[..., None, :], values, np.array(adds))
        self._tables.append([part[: self.count].reshape(self.count, -1) for part in parts])

    def vary_loads(self, buses: Ints, times: Floats, admittance: Complexes) -> None:
        """Add `admittance[scenario, time, bus]` to loads."""
        for rows, part in self._load_rows(buses):
            self.hold(rows, times, admittance.imag if part else admittance.real, adds=True)

    def _load_rows(self, buses: Any) -> list[tuple[Any, int]]:
        """The rows that hold the real (0) and imaginary (1) parts of loads' admittances."""
        own = [
            (self.system.rows[name][buses], part)
            for part, name in enumerate("gb")
            if name in self.system.rows
        ]
        return [(self._diagonal[buses], 0), (self._diagonal[buses] + 1, 1), *own]

    def _add(self, scenario: int, time: float, row: int, value: complex) -> None:
        self._single[scenario] += [(time, row, value.real, True), (time, row + 1, value.imag, True)]

    def switch(self, scenario: int, events: Iterable[Switching]) -> None:
        """Schedule all of one scenario's events."""
        system, grid, network = self.system, self.grid, self.grid.network
        changes = self._single[scenario]
        opened: set[int] = set()
        tripped: set[int] = set()
        for event in sorted(events, key=lambda event: event.time):
            time = event.time
            if isinstance(event, Fault):
                row = self._diagonal[network.position(event.bus)]
                admittance = -1j / max(event.reactance, SMALLEST_IMPEDANCE)
                self._add(scenario, time, row, admittance)
                self._add(scenario, event.end, row, -admittance)
            elif isinstance(event, LoadStep):
                bus = network.position(event.bus)
                scale = grid.case.base_mva * abs(system.point.voltage[bus, scenario]) ** 2
                parts = event.mw / scale, -event.mvar / scale
                changes += [(time, row, parts[part], True) for row, part in self._load_rows(bus)]
            elif isinstance(event, GeneratorTrip):
                unit = grid.machine(event.bus, event.id)
                if unit not in tripped:
                    tripped.add(unit)
                    self._add(
                        scenario, time, self._diagonal[grid.machine_bus[unit]], -system.norton[unit, scenario]
                    )
                    changes.append((time, system.rows["online"][unit], 0.0, False))
            else:
                for branch in sorted(network.circuit(event.from_bus, event.to_bus, event.circuit) - opened):
                    opened.add(branch)
                    for entry, stamp in zip(
                        network.stamp_entries[branch], network.stamps[branch], strict=True
                    ):
                        self._add(scenario, time, system.matrix_rows[entry], -stamp)
            if isinstance(event, GeneratorTrip | LineTrip):
                self._part(scenario, time, frozenset(opened), frozenset(tripped))

    def _part(self, scenario: int, time: float, opened: frozenset[int], tripped: frozenset[int]) -> None:
        labels, live_count, dead = self.grid.partition(opened, tripped)
        self.islands[scenario] = live_count
        self.dead_buses[scenario] = sum(self.grid.case.buses[bus].number > 0 for bus in dead)
        for bus in dead:
            self._add(scenario, time, self._diagonal[bus], _GROUNDING)
        if labels.any():
            rows = [*self.system.rows["island"], ISLANDS]
            values = [*labels, labels.max() + 1]
            self._single[scenario] += [
                (time, row, value, False) for row, value in zip(rows, values, strict=True)
            ]

    def changes(self) -> Changes:
        single = np.zeros((self.count, 1 + max(map(len, self._single)), 4))
        single[:, :, 0] = np.inf
        for scenario, changes in enumerate(self._single):
            if changes:
                single[scenario, : len(changes)] = changes
        time, row, value, adds = (
            np.concatenate([*(table[k] for table in self._tables), single[:, :, k].astype(kind)], axis=1)
            for k, kind in enumerate((np.float64, np.int64, np.float64, np.bool_))
        )
        order = np.argsort(time, axis=1, kind="stable") + time.shape[1] * np.arange(self.count)[:, None]
        return Changes(*(part.take(order) for part in (time, row, value, adds)))
