"""Draw forced oscillations: their sources, frequencies and amplitudes."""

import math
from typing import NamedTuple

import numpy as np

from powersim.datasets.draws import Draws
from powersim.datasets.labels import Labels, text
from powersim.datasets.places import loaded_buses, under_key
from powersim.datasets.study import ForcedOscillation
from powersim.engine.equipment import Features
from powersim.engine.grid import Grid
from powersim.engine.inputs import Inputs
from powersim.engine.schedule import Schedule
from powersim.support.errors import InputError

_STEPS_A_PERIOD = 10


class _Source(NamedTuple):
    """`machine` is -1 for a load."""

    input: str
    bus: int
    machine: int
    speed_row: int
    amplitude_row: int


def _forced_buses(grid: Grid, forced: ForcedOscillation) -> list[int]:
    loaded = loaded_buses(grid)
    for bus in set(forced.buses or ()) - set(loaded):
        raise InputError(f"case {grid.case.name} has no load at bus {bus}")
    if not loaded:
        raise InputError(f"case {grid.case.name} has no load")
    return list(dict.fromkeys(forced.buses or loaded))


def with_forcing(features: Features, grid: Grid, forced: ForcedOscillation) -> Features:
    with under_key("forced_oscillation"):
        buses = grid.network.positions(_forced_buses(grid, forced) if "load" in forced.input else ())
    driven = features.driven | ({"forcing"} if set(forced.input) != {"load"} else set())
    return features._replace(driven=driven, forced_buses=tuple(buses.tolist()), harmonics=forced.harmonics)


def longest_step(forced: ForcedOscillation) -> float:
    """The solver's error estimate is blind to an input that depends on time alone."""
    return 1 / (_STEPS_A_PERIOD * forced.frequency.bounds[1] * (1 + len(forced.harmonics)))


def _sources(inputs: Inputs, forced: ForcedOscillation, name: str) -> list[_Source]:
    grid = inputs.grid
    kind = "forced load" if name == "load" else "generator"
    speeds, amplitudes = inputs.rows("forcing_speed", kind), inputs.rows(f"forcing_{name}", kind)
    if name == "load":
        buses = inputs.system.features.forced_buses
        return [_Source(name, grid.case.buses[k].number, -1, speeds[k], amplitudes[k]) for k in buses]
    able = np.flatnonzero(amplitudes >= 0).tolist()
    machines = [grid.machine(*machine) for machine in forced.machines] if forced.machines else able
    lack = "exciter, so no voltage reference" if name == "vref" else "shaft to force"
    if not machines:
        raise InputError(f"case {grid.case.name} has no {lack}")
    for k in set(machines) - set(able):
        raise InputError(f"generator {grid.case.machines[k].name} has no {lack}")
    return [_Source(name, grid.case.machines[k].bus, k, speeds[k], amplitudes[k]) for k in machines]


def force(forced: ForcedOscillation, draws: Draws, schedule: Schedule) -> Labels:
    """Two sources start together, at different buses."""
    sources = [source for name in forced.input for source in _sources(schedule.inputs, forced, name)]
    inputs, buses, machines, speed_rows, amplitude_rows = map(np.array, zip(*sources, strict=True))
    names = np.array([*schedule.grid.machine_index, ""])[machines]
    is_free = ~(schedule.system.outages.machines[machines].T & (machines >= 0))
    counts = draws.value("forced sources", forced.sources) * (
        draws.uniform("forced share")[:, 0] < forced.share
    )
    time = draws.value("forced time", forced.time)
    labels: Labels = {}
    for number, prefix in enumerate(("forced", "second_forced")[: int(forced.sources.bounds[1])]):
        wanted = np.take(forced.input, draws.index(f"{prefix} input", len(forced.input)))
        k = draws.among(f"{prefix} machine", is_free & (inputs == wanted[:, None]))
        is_on = (counts > number) & (k >= 0)
        is_free = is_free & (buses != buses[k, None])
        frequency = draws.value(f"{prefix} frequency", forced.frequency)
        amplitude = draws.value(f"{prefix} amplitude", forced.amplitude)
        rows = np.column_stack([speed_rows[k], amplitude_rows[k]])
        values = np.column_stack([math.tau * frequency, amplitude]) * is_on[:, None]
        schedule.hold(rows, time[:, None], values[:, None, :])
        labels |= {
            f"{prefix}_input": text(np.where(is_on, inputs[k], "")),
            f"{prefix}_machine": text(np.where(is_on, names[k], "")),
            f"{prefix}_bus": np.where(is_on, buses[k], 0),
            f"{prefix}_frequency": np.where(is_on, frequency, np.nan),
            f"{prefix}_amplitude": np.where(is_on, amplitude, np.nan),
        }
    return labels | {"forced_time": np.where(labels["forced_bus"] > 0, time, np.nan)}
