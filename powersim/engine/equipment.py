"""Run the models of everything on a grid, like devices together, and for all scenarios at once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from powersim.engine.grid import Grid
from powersim.models import loads, meters
from powersim.models.blocks import Diverse
from powersim.models.element import Element, Setting
from powersim.models.forcing import forced_loads
from powersim.models.generating import Generating
from powersim.models.inverter import Inverter
from powersim.models.unit import Unit
from powersim.network.admittance import sum_by
from powersim.network.newton import OperatingPoints
from powersim.support.arrays import Complexes, Ints

Traced = Sequence[Element]

# What wires a unit's models together, by its main slot.
_WIRING: dict[str | None, Callable[[Setting, Ints, Complexes], Generating]] = {
    "machine": Unit,
    "converter": Inverter,
    "svc": Inverter,
}


class Features(NamedTuple):
    """What costs time, and so is built only on request. Buses go by their position in the case.

    `buses` are those whose signals are recorded, or None for all. `Setting` explains the rest.
    """

    signals: tuple[str, ...] = ("dw",)  # free, and a plain run then reuses the trace of the checks
    buses: tuple[int, ...] | None = None
    stepped_buses: tuple[int, ...] = ()
    driven: frozenset[str] = frozenset()
    forced_buses: tuple[int, ...] = ()
    harmonics: tuple[float, ...] = ()


def _alike(trace: Callable[[Ints], Traced], candidates: Iterable[Ints]) -> Iterator[Traced]:
    """Trace each set of members, and part those that turn out to need different equations."""
    waiting = [members for members in candidates if len(members)]
    while waiting:
        members = waiting.pop(0)
        try:
            yield trace(members)
        except Diverse as diverse:
            waiting[:0] = members[diverse.mask], members[~diverse.mask]


def _generators(grid: Grid, setting: Setting, point: OperatingPoints) -> Iterator[Traced]:
    # A unit that is out of service rests at the case's own output, where it is known to start.
    power = np.where(
        setting.outages.machines, *(at.generation[grid.has_machine] for at in (grid.point, point))
    )
    current = (power / point.voltage[grid.machine_bus]).conj()

    def trace(members: Ints) -> Traced:
        unit = _WIRING[grid.case.machines[members[0]].main_slot](setting, members, current)
        if isinstance(unit, Unit) and members[0] in grid.second_shafts:
            driven = np.array([grid.second_shafts[k] for k in members])
            return unit.element, Unit(setting, driven, current, unit.second_shaft).element
        return (unit.element,)

    return _alike(trace, grid.families)


def _loads(grid: Grid, setting: Setting, point: OperatingPoints, stepped: Sequence[int]) -> Iterator[Traced]:
    case, network, vm = grid.case, grid.network, np.abs(point.voltage)
    z, i, p = network.load_parts[:, :, None]
    unscaled = np.abs((z * vm + i) * vm + p)
    level = np.where(unscaled > 0, np.abs(point.load) / unscaled, 1.0)
    # Units with no dynamics are negative loads.
    netted_buses = network.unit_bus[~grid.has_machine]
    shared = point.load - sum_by(netted_buses, point.generation[~grid.has_machine], network.size)

    by_model = defaultdict(list)
    for k, load in enumerate(case.loads):
        if load.device:
            by_model[load.device.model].append(k)
    if by_model:
        at = network.positions(load.bus for load in case.loads)
        parts = [
            np.array([load.impedance, load.current, load.power]) * bool(load.device) for load in case.loads
        ]
        own_z, own_i, own_p = np.array(parts).T[:, :, None]
        power = level[at] * ((own_z * vm[at] + own_i) * vm[at] + own_p)
        shared = shared - sum_by(at, power, network.size)
        z, i = z - sum_by(at, own_z, network.size), i - sum_by(at, own_i, network.size)
        candidates = map(np.array, by_model.values())
        yield from _alike(lambda some: [loads.modelled_loads(setting, some, power[some])], candidates)

    # PSS/E converts only the constant-power part of a load. The other two stay what they are.
    kept = np.array([part * case.strict_psse for part in (z, i)])
    impedance, current = np.where(kept == 0, 0, kept * level * [vm * vm, vm])
    shared = shared - impedance - current
    buses = np.unique([*np.flatnonzero(network.load_parts.any(axis=0)), *netted_buses, *stepped]).astype(
        np.int64
    )
    yield from _alike(
        lambda some: [loads.zip_loads(setting, some, shared[some], impedance[some], current[some])], [buses]
    )
    converters = np.arange(len(network.converter_bus))
    yield from _alike(
        lambda some: [loads.dc_terminals(setting, some, point.converter_power[some])], [converters]
    )


def _meters(grid: Grid, setting: Setting, features: Features) -> Iterator[Traced]:
    network, signals = grid.network, frozenset(features.signals)
    buses = grid.real_buses if features.buses is None else np.array(features.buses)
    if not signals.isdisjoint(meters.BUS_SIGNALS):
        yield [meters.bus_meters(setting, buses, signals)]
    if not signals.isdisjoint(meters.BRANCH_SIGNALS):
        ends = np.flatnonzero(np.isin(np.column_stack([network.from_bus, network.to_bus]), buses))
        if len(ends):
            yield [meters.branch_meters(setting, ends)]


def trace_equipment(grid: Grid, setting: Setting, point: OperatingPoints, features: Features) -> list[Traced]:
    forced = np.array(features.forced_buses, np.int64)
    return [
        *_generators(grid, setting, point),
        *_loads(grid, setting, point, features.stepped_buses),
        *_alike(lambda some: [forced_loads(setting, some, point.load[some])], [forced]),
        *_meters(grid, setting, features),
    ]
