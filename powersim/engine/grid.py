"""A case with its power flow solved and its buses ordered."""

from collections import defaultdict
from functools import cached_property, lru_cache

import numpy as np

from powersim.cases.case import Case, Generator
from powersim.engine.ordering import Ordering
from powersim.models import MODELS
from powersim.models.stabilizers import REMOTE_BUSES
from powersim.network.admittance import Network
from powersim.network.newton import NewtonSolver
from powersim.support.arrays import Floats, Ints
from powersim.support.errors import InputError


class Grid:
    """What every run of a case shares."""

    def __init__(self, case: Case) -> None:
        if not case.machines:
            raise InputError(f"case {case.name} has no machine models; give its dynamic data with --dyr FILE")
        self.case = case
        self.network = network = Network(case)
        self.flow = NewtonSolver(network)
        self.point = self.flow.solve_case()
        self.ordering = Ordering(network)
        self.has_machine = np.array(["machine" in unit.devices for unit in case.generators])
        self.machine_index = {unit.name: k for k, unit in enumerate(case.machines)}
        self.machine_buses = np.array([self._buses_seen(unit) for unit in case.machines])
        self.machine_bus = self.machine_buses[:, 0]
        self.excited = [k for k, unit in enumerate(case.machines) if "exciter" in unit.devices]
        self.partition = lru_cache(maxsize=4096)(self._partition)
        alike = defaultdict(list)
        for k, unit in enumerate(case.machines):
            alike[frozenset(device.model for device in unit.devices.values())].append(k)
        self.groups = [np.array(members) for members in alike.values()]

    def _buses_seen(self, unit: Generator) -> list[int]:
        given = {}
        if device := unit.devices.get("stabilizer"):
            given = dict(zip(MODELS[device.model].parameters, device.parameters, strict=True))
        numbers = [unit.bus, *(int(given.get(name, 0)) or unit.bus for name in REMOTE_BUSES)]
        if device and not all(number in self.network.index for number in numbers):
            raise InputError(f"{device.origin}: {device.model} listens to a bus that is not in service")
        return [self.network.index[number] for number in numbers]

    def machine(self, bus: int, unit_id: str) -> int:
        name = f"{bus}_{str(unit_id).strip().upper()}"
        if name not in self.machine_index:
            raise InputError(
                f"case {self.case.name} has no machine with ID {unit_id} in service at bus {bus}"
            )
        return self.machine_index[name]

    def require_exciters(self) -> list[int]:
        if not self.excited:
            raise InputError(f"case {self.case.name} has no exciters, so no voltage reference can be driven")
        return self.excited

    @cached_property
    def _nearest(self) -> tuple[Floats, Ints]:
        """For each bus, the least impedance along any path to a machine, and that machine."""
        network = self.network
        start, end = np.concatenate(
            [[network.from_bus, network.to_bus], [network.to_bus, network.from_bus]], axis=1
        )
        length = np.tile([abs(branch.impedance) for branch in self.case.branches], 2)
        distance, machine = np.full(network.size, np.inf), np.zeros(network.size, np.int64)
        distance[self.machine_bus], machine[self.machine_bus[::-1]] = (
            0,
            np.arange(len(self.machine_bus))[::-1],
        )
        while len(shorter := np.flatnonzero(distance[start] + length < distance[end])):
            reached, first = np.unique(end[shorter], return_index=True)
            via = shorter[first]
            distance[reached], machine[reached] = distance[start[via]] + length[via], machine[start[via]]
        return distance, machine

    def nearest_machine(self, *buses: int) -> str:
        distance, machine = self._nearest
        closest = min(map(self.network.position, buses), key=distance.__getitem__)
        return self.case.machines[int(machine[closest])].name

    def _partition(self, opened: frozenset[int], tripped: frozenset[int]) -> tuple[Ints, int, list[int]]:
        """Each machine's island numbered from zero, how many islands are live, and the dead buses."""
        islands = self.network.islands(opened)
        live = np.unique(np.delete(islands[self.machine_bus], list(tripped)))
        labels = np.unique(islands[self.machine_bus], return_inverse=True)[1]
        return labels, len(live), np.flatnonzero(~np.isin(islands, live)).tolist()
