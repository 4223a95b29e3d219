"""Draw the lines and machines that are out of service before a scenario starts."""

from collections.abc import Callable
from functools import partial

import numpy as np

from powersim.datasets.draws import Draws
from powersim.datasets.places import under_key
from powersim.datasets.study import LinesOut, MachinesOut, OutOfService
from powersim.engine.system import System
from powersim.models.element import Outages
from powersim.support.arrays import Bools
from powersim.support.errors import InputError


class OutageDraws:
    """No outage splits the grid or leaves it without a source, and the swing buses keep their units."""

    def __init__(self, system: System, keys: OutOfService | None) -> None:
        self.grid, self.keys = system.grid, keys or OutOfService()
        self._sources = frozenset(system.sources.tolist())
        self._islands = self.grid.partition(frozenset(), self._sources).live_count
        with under_key("outages.lines"):
            self._lines = self._candidate_lines(self.keys.lines) if self.keys.lines else []
        with under_key("outages.machines"):
            self._machines = self._candidate_machines(self.keys.machines) if self.keys.machines else []

    def _is_whole(self, lines: frozenset[int], machines: frozenset[int] = frozenset()) -> bool:
        partition = self.grid.partition(lines, self._sources - machines)
        return partition.live_count == self._islands and not partition.dead_buses

    def _candidate_lines(self, keys: LinesOut) -> list[int]:
        circuit = self.grid.network.circuit
        for line in keys.among or ():
            if not self._is_whole(frozenset(circuit(*line))):
                raise InputError(f"without {list(line)} the grid would be split")
        return _enough([min(circuit(*line)) for line in keys.among or self.grid.line_ends()], keys)

    def _candidate_machines(self, keys: MachinesOut) -> list[int]:
        grid = self.grid
        on_swing = grid.flow.is_swing[grid.machine_bus]
        named = [grid.machine(*machine) for machine in keys.among or ()]
        for k in named:
            if on_swing[k]:
                raise InputError(f"generator {grid.case.machines[k].name} is on a swing bus")
        return _enough(named or np.flatnonzero(~on_swing).tolist(), keys)

    def draw(self, draws: Draws) -> Outages:
        outages, keys = Outages.none(self.grid.case, draws.count), self.keys
        if keys.lines:
            _take_out(outages.branches, self._lines, keys.lines, draws, "lines out", self._is_whole)
        if keys.machines:
            may_lack = partial(self._is_whole, frozenset())
            _take_out(outages.machines, self._machines, keys.machines, draws, "machines out", may_lack)
        return outages


def _enough(candidates: list[int], keys: LinesOut | MachinesOut) -> list[int]:
    candidates = list(dict.fromkeys(candidates))
    if keys.count.bounds[1] > len(candidates):
        raise InputError(f"count reaches {keys.count.bounds[1]:g}, but there are only {len(candidates)}")
    return candidates


def _take_out(
    is_out: Bools,
    candidates: list[int],
    keys: LinesOut | MachinesOut,
    draws: Draws,
    purpose: str,
    may_lack: Callable[[frozenset[int]], bool],
) -> None:
    """Go through the candidates in a random order, and pass over those that the grid cannot lack."""
    orders = np.take(candidates, draws.uniform(purpose, len(candidates)).argsort(axis=1))
    for scenario, count in enumerate(draws.value(f"{purpose} count", keys.count)):
        chosen: frozenset[int] = frozenset()
        for candidate in map(int, orders[scenario]):
            if len(chosen) == count:
                break
            if may_lack(chosen | {candidate}):
                chosen |= {candidate}
        is_out[list(chosen), scenario] = True
