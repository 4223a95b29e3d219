"""Where in a system's workspace events and held inputs act."""

from functools import cached_property

import numpy as np

from powersim.engine.system import System
from powersim.support.arrays import Complexes, Ints
from powersim.support.errors import InputError


class Inputs:
    def __init__(self, system: System) -> None:
        self.system, self.grid = system, system.grid
        self._found: dict[tuple[str, str], Ints] = {}
        self.sources = frozenset(system.sources.tolist())

    def rows(self, name: str, kind: str = "generator") -> Ints:
        """The row of an input, by machine or for any other kind by bus, with -1 where there is none."""
        if (name, kind) not in self._found:
            rows = np.full(len(self.grid.machine_bus) if kind == "generator" else self.grid.network.size, -1)
            for placed, element in self.system.each_element(kind):
                if name in element.inputs:
                    rows[element.members] = placed.rows(placed.family.place(element.inputs[name]))
            self._found[name, kind] = rows
        return self._found[name, kind]

    @cached_property
    def excited(self) -> Ints:
        """The machines that have a voltage reference."""
        return np.flatnonzero(self.rows("dvref") >= 0)

    def require_exciters(self) -> Ints:
        if not len(self.excited):
            name = self.grid.case.name
            raise InputError(f"case {name} has no exciters, so no voltage reference can be driven")
        return self.excited

    def reference_row(self, machine: int) -> int:
        row = int(self.rows("dvref")[machine])
        if row < 0:
            name = self.grid.case.machines[machine].name
            raise InputError(f"generator {name} has no exciter, so no voltage reference")
        return row

    @cached_property
    def stamp_rows(self) -> dict[int, list[tuple[int, int, int]]]:
        """Where meters keep each branch's stamps: which stamp, and the rows of its two parts."""
        found: dict[int, list[tuple[int, int, int]]] = {}
        for placed, element in self.system.each_element():
            for branches, at_from, parts in element.branch_ends:
                rows = np.column_stack([placed.rows(placed.family.place(part)) for part in parts]).tolist()
                for branch, is_from, (g, b, mutual_g, mutual_b) in zip(
                    branches.tolist(), at_from, rows, strict=True
                ):
                    own, mutual = (0, 1) if is_from else (3, 2)
                    found.setdefault(branch, []).extend([(own, g, b), (mutual, mutual_g, mutual_b)])
        return found

    @cached_property
    def outages(self) -> list[tuple[frozenset[int], frozenset[int]]]:
        """The branches and the machines that each scenario starts without."""
        branches, machines = (
            [frozenset(own.nonzero()[0].tolist()) for own in out.T] for out in self.system.outages
        )
        return list(zip(branches, machines, strict=True))

    @cached_property
    def norton(self) -> Complexes:
        """Each machine's Norton admittance, as [machine, scenario]."""
        admittance = np.zeros((len(self.grid.machine_bus), self.system.count), complex)
        for _, element in self.system.each_element("generator"):
            admittance[element.members] = element.admittance
        return admittance
