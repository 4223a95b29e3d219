"""A case with its power flow solved and its buses ordered."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache, cached_property, lru_cache
from heapq import heappop, heappush
from itertools import permutations
from typing import NamedTuple

import numpy as np

from powersim.cases.case import Case, Device
from powersim.models.registry import Model
from powersim.network.admittance import Network
from powersim.network.newton import NewtonSolver
from powersim.network.ordering import Ordering
from powersim.support.arrays import Ints
from powersim.support.errors import InputError


class Partition(NamedTuple):
    """Each machine's island, from zero or -1 if it is off; the count of live islands; and the dead buses."""

    islands: tuple[int, ...]
    live_count: int
    dead_buses: frozenset[int]


class Grid:
    """What every run of a case shares. Machines go by their position in `case.machines`."""

    def __init__(self, case: Case, models: Mapping[str, Model]) -> None:
        if not case.machines:
            raise InputError(f"case {case.name} has no machine models; give its dynamic data as `dyr`")
        for name in case.model_names - models.keys():
            raise InputError(f"case {case.name} uses {name}, which is not a known model")
        self.case, self.models = case, models
        self.network = network = Network(case)
        self.flow = NewtonSolver(network)
        self.point = self.flow.solve_case()
        self.ordering = Ordering(network)
        self.real_buses = np.flatnonzero([bus.number > 0 for bus in case.buses])
        self.has_machine = np.array([unit.main_slot is not None for unit in case.generators])
        self.machine_index = {unit.name: k for k, unit in enumerate(case.machines)}
        self.machine_bus = network.unit_bus[self.has_machine]
        self.partition = lru_cache(maxsize=4096)(self._partition)
        self.machines_near = cache(self._machines_near)
        self.second_shafts = {
            k: driven
            for k, unit in enumerate(case.machines)
            if (driven := self._second_shaft(unit.devices.get("governor"))) not in (None, k)
        }
        self.families = self._like_units()

    def _second_shaft(self, governor: Device | None) -> int | None:
        """The machine that a cross-compound governor also drives, if that is in service."""
        if governor is None or self.models[governor.model].parameters[:2] != ("JBUS", "M"):
            return None
        bus, unit_id = governor.parameters[:2]
        driven = self.machine_index.get(f"{int(bus)}_{unit_id}")
        if driven is not None and self.case.machines[driven].devices.keys() & {"machine", "governor"} != {
            "machine"
        }:
            raise InputError(
                f"{governor.origin}: {governor.model} also drives generator {bus:.0f}_{unit_id}, "
                "which must be a synchronous machine with no governor of its own"
            )
        return driven

    def _like_units(self) -> list[Ints]:
        models = [frozenset(device.model for device in unit.devices.values()) for unit in self.case.machines]
        driven = set(self.second_shafts.values())
        alike = defaultdict(list)
        for k, own in enumerate(models):
            if k not in driven:
                alike[own, models[self.second_shafts[k]] if k in self.second_shafts else None].append(k)
        return [np.array(members) for members in alike.values()]

    def machine(self, bus: int, unit_id: str) -> int:
        name = f"{bus}_{str(unit_id).strip().upper()}"
        if name not in self.machine_index:
            raise InputError(
                f"case {self.case.name} has no machine with ID {unit_id} in service at bus {bus}"
            )
        return self.machine_index[name]

    def line_ends(self, buses: Collection[int] | None = None) -> list[tuple[int, int, str]]:
        """Each line from each of its ends, or only from `buses`. Transformers are not lines."""
        self.network.positions(buses or ())
        lines = (branch for branch in self.case.branches if not branch.is_transformer)
        ends = ((pair, b.circuit) for b in lines for pair in permutations((b.from_bus, b.to_bus)))
        return [(near, far, circuit) for (near, far), circuit in ends if not buses or near in buses]

    @cached_property
    def _links(self) -> list[list[tuple[float, int]]]:
        """For each bus, the impedance of each of its branches and the bus at the far end."""
        links: list[list[tuple[float, int]]] = [[] for _ in self.case.buses]
        for branch in self.case.branches:
            for near, far in permutations(map(self.network.position, (branch.from_bus, branch.to_bus))):
                links[near].append((abs(branch.impedance), far))
        return links

    def _machines_near(self, *buses: int) -> Ints:
        """All, by the least impedance along a path from any of `buses`. Equals keep the case's order."""
        # Dijkstra's method by hand, since importing scipy's takes longer than a small study.
        found: dict[int, float] = {}
        queue = sorted((0.0, self.network.position(bus)) for bus in buses)
        while queue:
            length, bus = heappop(queue)
            if bus not in found:
                found[bus] = length
                for step, far in self._links[bus]:
                    heappush(queue, (length + step, far))
        distance = np.array([found.get(bus, np.inf) for bus in self.machine_bus.tolist()])
        return np.argsort(distance.round(9), kind="stable")

    def _partition(self, opened: frozenset[int], sources: frozenset[int]) -> Partition:
        """An island is live if one of the machines `sources` is on it."""
        of_bus = self.network.islands(opened)
        of_machine, running = of_bus[self.machine_bus], list(sources)
        live = np.unique(of_machine[running])
        islands = np.full(len(of_machine), -1)
        islands[running] = np.searchsorted(live, of_machine[running])
        return Partition(
            tuple(islands.tolist()), len(live), frozenset(np.flatnonzero(~np.isin(of_bus, live)).tolist())
        )
