"""A case at its operating points, laid out for the compiled solver."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from powersim.compiler.boxes import Box
from powersim.compiler.programs import Program, program_address
from powersim.engine import layout
from powersim.engine.equipment import Features, trace_equipment
from powersim.engine.family import Area, Family, Place, Stage, Target
from powersim.engine.grid import Grid
from powersim.engine.layout import CALL, ROTOR, Plan, Records
from powersim.models.blocks import LIMIT_GAIN
from powersim.models.element import Element, Outages, Setting
from powersim.models.signals import initial
from powersim.network.admittance import sum_by
from powersim.network.newton import OperatingPoints
from powersim.support.arrays import Complexes, Floats, Ints
from powersim.support.errors import InputError

_STAGES: tuple[Stage, ...] = ("sources", "responses", "rates", "outputs")


class Placed(NamedTuple):
    """A family, with the offsets `table[member, column]` that its programs read."""

    family: Family
    table: Ints

    def rows(self, place: Place, states: int = 0) -> Ints:
        """Each member's row for `place`, with the vector of states at row `states`."""
        return self.table[:, place.column] + (place.row + (states if place.area < Area.WORKSPACE else 0))


def _buses(families: Iterable[Family], *targets: Target) -> Ints:
    """Those that any of these kinds of column point to."""
    found = (buses for family in families for target, buses in family.columns if target in targets)
    return np.unique(np.concatenate([np.zeros(0, np.int64), *found]))


class System:
    """`start[row, scenario]` is the workspace at time zero, as far as the end of the accepted states."""

    def __init__(
        self,
        grid: Grid,
        point: OperatingPoints,
        features: Features,
        factors: Mapping[str, Mapping[str, Floats]] | None = None,
        outages: Outages | None = None,
    ) -> None:
        self.grid, self.point, self.features = grid, point, features
        self.count = point.voltage.shape[1]
        self.outages = outages = outages or Outages.none(grid.case, self.count)
        setting = Setting(
            grid.network,
            point.voltage,
            grid.models,
            outages,
            features.driven,
            factors or {},
            features.harmonics,
        )
        self._plans: dict[int, Box] = {}
        with np.errstate(all="ignore"):  # what cannot start is reported by name
            families = [
                Family(traced, features.signals) for traced in trace_equipment(grid, setting, point, features)
            ]
            self.elements = [element for family in families for element in family.elements]
            self._iterated = _buses(families, "response")
            self.plan: Plan = self._allot_rows(families)
            self.row_count = self.plan.last_gap + 2 * len(self._iterated)
            self.matrix_rows = self.plan.matrix + 2 * grid.ordering.entries
            self.voltage_rows = self.plan.voltage + 2 * grid.ordering.rank
            self.placed = list(self._place(families))
            self._fill_start()
            tables = np.concatenate([placed.table.ravel() for placed in self.placed])
            self.plan = self.plan._replace(tables=tables, rotors=self._watch_rotors())

    def _allot_rows(self, families: list[Family]) -> Plan:
        """The plan, as yet with no tables, rotors or calls."""
        network, ordering, point = self.grid.network, self.grid.ordering, self.grid.point
        state_count = sum(family.size * len(family.states) for family in families)
        length = state_count + 2 * len(self._iterated)
        own_rows = layout.LANE_ROWS + sum(family.size * len(family.rows) for family in families)
        entries, buses = 2 * ordering.entry_count, 2 * ordering.size
        ends = np.cumsum([own_rows, entries, layout.VECTORS * length, entries, buses, buses]).tolist()
        matrix, vectors, factors, voltage, source, last_gap = ends
        # A mismatch of current counts as the voltage that it could cause, at a bus fed through about 0.3 p.u.
        power = np.abs(point.load) + sum_by(network.unit_bus, np.abs(point.generation), network.size)
        weights = [np.tile([state.weight for _, state in family.states], family.size) for family in families]
        acting = (family for family in families if family.programs.keys() & {"responses", "rates"})
        return Plan(
            state_count=state_count,
            vector_length=length,
            vectors=vectors,
            matrix=matrix,
            factors=factors,
            voltage=voltage,
            source=source,
            last_gap=last_gap,
            iterated=2 * ordering.rank[self._iterated],
            mismatch_weights=np.repeat(1 / np.maximum(power[self._iterated, 0], 1.0), 2),
            error_weights=np.concatenate(weights),
            load_voltages=voltage + 2 * ordering.rank[network.load_parts.any(axis=0)],
            elimination=ordering.elimination,
            substitution=ordering.substitution(
                _buses(families, "source", "response"), _buses(acting, "voltage")
            ),
            constants=np.concatenate([np.transpose(family.constants).ravel() for family in families]),
        )

    def _place(self, families: list[Family]) -> Iterator[Placed]:
        plan, state, row, constant = self.plan, 0, layout.LANE_ROWS, 0
        for family in families:
            member, columns = np.arange(family.size), []
            for target, buses in family.columns:
                match target:
                    case "states":
                        columns.append(state + len(family.states) * member)
                    case "own rows":
                        columns.append(row + len(family.rows) * member)
                    case "lane rows":
                        columns.append(0 * member)
                    case "constants":
                        columns.append(constant + len(family.constants) * member)
                    case "voltage":
                        columns.append(self.voltage_rows[buses])
                    case "source":
                        columns.append(plan.source + 2 * self.grid.ordering.rank[buses])
                    case "response":
                        columns.append(plan.state_count + 2 * np.searchsorted(self._iterated, buses))
            yield Placed(family, np.column_stack(columns))
            state, row = state + len(family.states) * family.size, row + len(family.rows) * family.size
            constant += len(family.constants) * family.size

    def _fill_start(self) -> None:
        plan = self.plan
        self.start = start = np.zeros((plan.vectors + plan.vector_length, self.count))
        start[[layout.ONE, layout.RELAXATION, layout.NEEDS_FACTORS]] = 1.0
        start[layout.LIMIT_GAIN] = LIMIT_GAIN
        start[[layout.LOWEST_SQUARED_VOLTAGE, *layout.OUTCOMES, layout.LOW_SINCE]] = np.inf
        for placed in self.placed:
            own, states = placed.table[:, 1], plan.vectors + placed.table[:, 0]
            for k, values in enumerate(placed.family.rows):
                start[own + k] = values
            for k, (_, state) in enumerate(placed.family.states):
                start[states + k] = state.stored.initial
            for place, current, _ in placed.family.currents:
                if place.area == Area.RATES:
                    np.add.at(start, placed.rows(place, plan.vectors), initial(current))
        matrix = self._admittances()
        start[self.matrix_rows], start[self.matrix_rows + 1] = matrix.real, matrix.imag

    def _admittances(self) -> Complexes:
        """The matrix with every Norton admittance.

        Those are taken from each bus's balance of currents, which absorbs the power flow's rounding.
        """
        network, voltage = self.grid.network, self.point.voltage
        values = network.values_without(self.outages.branches)
        drawn = -network.currents(voltage, values)
        for element in self.elements:
            for current in element.currents:
                np.add.at(drawn, element.buses, current.initial * initial(element.inputs.get("online", 1.0)))
        values[network.diagonal] += drawn / voltage
        return np.asarray(values)

    def _watch_rotors(self) -> Records:
        tried = self.plan.vectors + layout.TRIED_STATES * self.plan.vector_length
        rotors = np.zeros(len(self.sources), ROTOR)
        for placed, element in self.each_element():
            if element.rotor:
                for field, signal in element.rotor._asdict().items():
                    rows = placed.rows(placed.family.place(signal), tried)
                    rotors[field][np.searchsorted(self.sources, element.members)] = rows
        partition = self.grid.partition(frozenset(), frozenset(self.sources.tolist()))
        if partition.dead_buses:
            bus = self.grid.case.buses[min(partition.dead_buses)].number
            raise InputError(f"the island of bus {bus} has no machine or grid-forming inverter to hold it up")
        self.start[rotors["island"]] = np.where(self.outages.machines.T, -1, partition.islands).T[
            self.sources
        ]
        self.start[layout.ISLANDS] = partition.live_count
        return rotors

    def each_element(self, kind: str | None = None) -> Iterator[tuple[Placed, Element]]:
        for placed in self.placed:
            for element in placed.family.elements:
                if kind in (None, element.kind):
                    yield placed, element

    @cached_property
    def sources(self) -> Ints:
        """The machines that are voltage sources: all but grid-following inverters and SVCs."""
        members = [element.members for element in self.elements if element.rotor]
        return np.sort(np.concatenate([np.zeros(0, np.int64), *members]))

    @property
    def inertia(self) -> Floats:
        """Of each of the `sources` in the first scenario, as H on the system base."""
        return np.asarray(self.start[self.plan.rotors["inertia"], 0])

    @cached_property
    def state_names(self) -> list[str]:
        """As their columns would be named, such as `exciter.regulator_1_1`."""
        return [
            f"{state.name}_{element.names[member]}"
            for placed in self.placed
            for member in range(placed.family.size)
            for element, state in placed.family.states
        ]

    def rotor_states(self, field: str) -> Ints:
        """The state of each source's "angle" or "speed", or -1 where that is not a state."""
        states = self.plan.rotors[field] - (self.plan.vectors + layout.TRIED_STATES * self.plan.vector_length)
        return np.where(states < 0, -1, states)

    def calls(self, programs: Iterable[Program | None], width: int) -> Records:
        """The calls of one program, or none, for each family, compiled for `width` lanes."""
        firsts = np.cumsum([0, *(placed.table.size for placed in self.placed)])
        chosen = zip(programs, firsts, self.placed, strict=False)
        calls = [
            (program_address(one, width), first, *placed.table.shape) for one, first, placed in chosen if one
        ]
        return np.array(calls, CALL)

    def plan_for(self, width: int) -> Box:
        """`plan` with its calls, as the solver takes it."""
        if width not in self._plans:
            sources, responses, rates, outputs = (
                self.calls((placed.family.programs.get(stage) for placed in self.placed), width)
                for stage in _STAGES
            )
            self._plans[width] = Box(
                self.plan._replace(sources=sources, responses=responses, rates=rates, outputs=outputs)
            )
        return self._plans[width]
