"""Turn events and held inputs into timed changes of the solver's rows."""

from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from powersim.cases.case import Branch
from powersim.engine.events import (
    Event,
    Fault,
    FeedLoss,
    GeneratorTrip,
    LineClose,
    LineFault,
    LineTrip,
    LoadStep,
    ReferenceStep,
    SourceStep,
)
from powersim.engine.grid import Partition
from powersim.engine.inputs import Inputs
from powersim.engine.layout import CHANGE, FAULTS, ISLANDS, SIMULTANEOUS, Records
from powersim.engine.system import System
from powersim.network.admittance import SMALLEST_IMPEDANCE
from powersim.support.arrays import Complexes, Floats, Ints
from powersim.support.errors import InputError

_GROUNDING = 1e6  # holds a dead bus at zero volts, where the matrix could otherwise be singular

_inputs_of = lru_cache(maxsize=8)(Inputs)  # a case's own system serves many runs


class Schedule:
    """The changes of scenarios with these `events`. They start from `system`'s, or from its only one."""

    def __init__(self, system: System, events: Sequence[Sequence[Event]] = (), count: int = 1) -> None:
        """With no events, there are `count` scenarios."""
        self.system, self.grid, self.events, self.count = system, system.grid, events, len(events) or count
        self.inputs = Inputs(system) if system.count > 1 else _inputs_of(system)
        self._tables: list[Records] = []
        self.stories = {scenario: self.story(scenario, own) for scenario, own in enumerate(events) if own}

    def hold(self, rows: Ints, times: Floats, values: Floats, accumulates: bool = False) -> None:
        """Add `values[scenario, time, row]` to `rows`, each until the next time unless it `accumulates`.

        Rows and times may have a scenario axis too.
        """
        added = values[: self.count]
        table = np.zeros(added.shape, CHANGE)
        table["added"] = added
        for field, part in (("time", times[..., :, None]), ("row", rows[..., None, :])):
            table[field] = part[: self.count] if part.ndim == 3 else part
        if not accumulates:
            table["removed"][:, 1:] = added[:, :-1]
        self._tables.append(table.reshape(self.count, -1))

    def vary_loads(self, buses: Ints, times: Floats, admittance: Complexes) -> None:
        """Add `admittance[scenario, time, bus]` to loads, for good."""
        for rows, part in load_rows(self.inputs, buses):
            self.hold(rows, times, admittance.imag if part else admittance.real, accumulates=True)

    def story(self, scenario: int, events: Sequence[Event]) -> "Story":
        return Story(self.inputs, min(scenario, self.system.count - 1), list(events))

    def changes_for(self, scenario: int, events: Sequence[Event]) -> Records:
        """What these events alone would change, as one row of `changes`."""
        return np.array(
            [*sorted(self.story(scenario, events).changes, key=itemgetter(1)), (0, np.inf, 0, 0)], CHANGE
        )

    def topology(self, times: Floats) -> Ints:
        """How many islands are live, and how many buses dead, at each scenario's time, as two rows."""
        counts = np.zeros((2, self.count), np.int64)
        counts[0] = self.system.start[ISLANDS, 0]
        for scenario, story in self.stories.items():
            for since, *parts in story.topologies:
                if since <= times[scenario] + SIMULTANEOUS:
                    counts[:, scenario] = parts
        return counts

    def changes(self) -> Records:
        """[scenario, change], in order of time and closed by an infinite one."""
        single = np.zeros(
            (self.count, 1 + max((len(s.changes) for s in self.stories.values()), default=0)), CHANGE
        )
        single["time"] = np.inf
        for scenario, story in self.stories.items():
            single[scenario, : len(story.changes)] = story.changes
        # As bytes, since NumPy copies records field by field.
        table = np.concatenate([part.view(np.uint8) for part in (*self._tables, single)], axis=1).view(CHANGE)
        order = (
            np.argsort(table["time"], axis=1, kind="stable") + table.shape[1] * np.arange(self.count)[:, None]
        )
        return np.asarray(table.take(order))


def load_rows(inputs: Inputs, buses: Any) -> list[tuple[Any, int]]:
    """The rows that hold the real (0) and imaginary (1) parts of loads' admittances."""
    diagonal = inputs.system.matrix_rows[inputs.grid.network.diagonal[buses]]
    own = [(inputs.rows(name, "load")[buses], part) for part, name in enumerate("gb")]
    return [(diagonal, 0), (diagonal + 1, 1), *((rows, part) for rows, part in own if np.all(rows >= 0))]


def _fault_impedance(fault: Fault | LineFault) -> complex:
    impedance = complex(fault.resistance, fault.reactance)
    return impedance if abs(impedance) > SMALLEST_IMPEDANCE else 1j * SMALLEST_IMPEDANCE


def _fault_stamps(line: Branch, fault: LineFault) -> Complexes:
    """What a fault adds to its line's stamps, once the faulted point is eliminated (Kron's reduction)."""
    near = fault.position if fault.from_bus == line.from_bus else 1 - fault.position
    shares = np.array([1 - near, near])
    behind = near * (1 - near) * line.impedance + _fault_impedance(fault)
    return np.asarray(np.outer(shares, shares).ravel() / behind)


class Story:
    """One scenario's events, told in order of time."""

    def __init__(self, inputs: Inputs, scenario: int, events: list[Event]) -> None:
        self.inputs, self.system, self.grid, self.scenario = inputs, inputs.system, inputs.grid, scenario
        self.changes: list[tuple[int, float, float, float]] = []
        self.topologies: list[tuple[float, int, int]] = []
        self._opened, self._tripped = inputs.outages[scenario]
        self._line_faults: dict[int, LineFault] = {}
        self._time = 0.0
        # A fault on a line ends in its turn among the switchings, and before others of that instant.
        ends = [(event.end, event) for event in events if isinstance(event, LineFault)]
        for time, event in sorted(ends + [(event.time, event) for event in events], key=itemgetter(0)):
            self._tell(time, event)

    def _add(self, row: int, value: float) -> None:
        self.changes.append((row, self._time, 0.0, value))

    def _add_to_matrix(self, entry: int, admittance: complex) -> None:
        row = int(self.system.matrix_rows[entry])
        self.changes += (row, self._time, 0.0, admittance.real), (row + 1, self._time, 0.0, admittance.imag)

    def _tell(self, time: float, event: Event) -> None:
        inputs, grid, network = self.inputs, self.grid, self.grid.network
        self._time = time
        match event:
            case Fault():
                admittance = 1 / _fault_impedance(event)
                for self._time, sign in ((event.time, 1), (event.end, -1)):
                    self._add_to_matrix(network.diagonal[network.position(event.bus)], sign * admittance)
                    self._add(FAULTS, sign)
            case LineFault():
                self._fault_line(event, begins=time < event.end)
            case LoadStep():
                bus = network.position(event.bus)
                scale = grid.case.base_mva * abs(self.system.point.voltage[bus, self.scenario]) ** 2
                for row, part in load_rows(inputs, bus):
                    self._add(row, (-event.mvar if part else event.mw) / scale)
            case ReferenceStep():
                self._add(inputs.reference_row(grid.machine(event.bus, event.id)), event.amount)
            case SourceStep():
                machine = grid.machine(event.bus, event.id)
                if inputs.rows("source_voltage")[machine] < 0:
                    raise InputError(f"{event}: that is not an infinite bus, which is a GENCLS with H = 0")
                self._add(inputs.rows("source_voltage")[machine], event.voltage)
                self._add(inputs.rows("source_speed")[machine], event.frequency / grid.case.frequency)
            case FeedLoss():
                if (rows := inputs.rows("feed")).max() < 0:
                    raise InputError(f"{event}: case {grid.case.name} has no wide-area `controller`")
                for self._time, sign in ((event.time, -1), (event.end, 1)):
                    for row in rows[rows >= 0].tolist():
                        self._add(row, sign)
            case _:
                self._switch(event)

    def _restamp(self, branch: int, old: Complexes, was_faulted: bool) -> None:
        """Tell the matrix and the meters how a branch has changed."""
        new, is_faulted = self._stamps(branch)
        for entry, stamp in zip(
            self.grid.network.stamp_entries[branch].tolist(), (new - old).tolist(), strict=True
        ):
            self._add_to_matrix(entry, stamp)
        for k, real_row, imaginary_row in self.inputs.stamp_rows.get(branch, ()):
            self.changes.append((real_row, self._time, old[k].real, new[k].real))
            self.changes.append((imaginary_row, self._time, old[k].imag, new[k].imag))
        if is_faulted != was_faulted:
            self._add(FAULTS, is_faulted - was_faulted)

    def _stamps(self, branch: int) -> tuple[Complexes, bool]:
        """A branch's present stamps, and whether a fault draws current through it."""
        stamps, fault = self.grid.network.stamps[branch], self._line_faults.get(branch)
        if branch in self._opened:
            return 0 * stamps, False
        return (
            (stamps + _fault_stamps(self.grid.case.branches[branch], fault), True)
            if fault
            else (stamps, False)
        )

    def _fault_line(self, fault: LineFault, begins: bool) -> None:
        branch = min(self.grid.network.circuit(fault.from_bus, fault.to_bus, fault.circuit))
        if self.grid.case.branches[branch].is_transformer:
            raise InputError(f"{fault}: that is a transformer, so put the fault at one of its buses")
        if begins and branch in self._line_faults:
            raise InputError(f"{fault}: that line has a fault already")
        before = self._stamps(branch)
        if begins:
            self._line_faults[branch] = fault
        else:
            del self._line_faults[branch]
        self._restamp(branch, *before)

    def _trip(self, machine: int) -> None:
        if machine not in self._tripped:
            self._tripped |= {machine}
            diagonal = self.grid.network.diagonal[self.grid.machine_bus[machine]]
            self._add_to_matrix(diagonal, -self.inputs.norton[machine, self.scenario])
            self._add(self.inputs.rows("online")[machine], -1.0)

    def _switch(self, event: LineTrip | LineClose | GeneratorTrip) -> None:
        grid, network, sources = self.grid, self.grid.network, self.inputs.sources
        before = grid.partition(self._opened, sources - self._tripped)
        if isinstance(event, GeneratorTrip):
            self._trip(grid.machine(event.bus, event.id))
        else:
            branches = network.circuit(event.from_bus, event.to_bus, event.circuit)
            if isinstance(event, LineClose) and not branches & self._opened:
                raise InputError(f"{event}: no earlier event has opened that circuit")
            for branch in sorted(branches):
                stamps = self._stamps(branch)
                self._opened = (
                    self._opened | {branch} if isinstance(event, LineTrip) else self._opened - {branch}
                )
                self._restamp(branch, *stamps)
        if (after := grid.partition(self._opened, sources - self._tripped)) != before:
            self._repartition(before, after)

    def _repartition(self, before: Partition, after: Partition) -> None:
        system, grid, network = self.system, self.grid, self.grid.network
        for bus in before.dead_buses ^ after.dead_buses:
            self._add_to_matrix(network.diagonal[bus], _GROUNDING if bus in after.dead_buses else -_GROUNDING)
            for machine in np.flatnonzero(grid.machine_bus == bus).tolist():
                self._trip(machine)  # an inverter has no grid to follow there
        shifts = np.subtract(after.islands, before.islands)[system.sources]
        for k in np.flatnonzero(shifts):
            self._add(system.plan.rotors["island"][k], shifts[k])
        self._add(ISLANDS, after.live_count - before.live_count)
        dead = sum(grid.case.buses[bus].number > 0 for bus in after.dead_buses)
        self.topologies.append((self._time, after.live_count, dead))
