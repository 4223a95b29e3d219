"""One run of a case."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from powersim.cases.case import Case
from powersim.engine.channels import Channels, sample_times
from powersim.engine.events import Event, Fault, LoadStep, ReferenceStep
from powersim.engine.fast import new_outcomes, run_fast
from powersim.engine.grid import Grid
from powersim.engine.layout import SIMULTANEOUS
from powersim.engine.prbs import DEFAULT_HOLD, hold_times, prbs_signs
from powersim.engine.prepared import grid_of, nominal_system
from powersim.engine.schedule import Schedule
from powersim.engine.system import Features
from powersim.support.arrays import Floats
from powersim.support.errors import InputError
from powersim.traces import Traces

SOLVERS = ("fast", "DOP853", "RK45", "RK23", "LSODA", "Radau", "BDF")

# Times, and the values [time, machine] that hold from each.
Held = tuple[Floats, Floats]


class SimulationError(InputError):
    """The solver could not follow the equations. No trace is returned."""


@dataclass(frozen=True)
class Run:
    """`slip_time` is when synchronism was lost, or None. `islands` counts those with a machine at the end."""

    case: Case
    traces: Traces
    settings: dict[str, Any]
    events: tuple[Event, ...]
    slip_time: float | None
    islands: int
    dead_buses: int

    @property
    def in_synchronism(self) -> bool:
        return self.slip_time is None


def _check_events(events: Sequence[Event], duration: float) -> None:
    for event in events:
        if not 0 <= event.time <= duration:
            raise InputError(f"{event} is outside the run, which lasts from 0 to {duration:g} s")
        if not isinstance(event, Fault) and not all(
            isinstance(v, str) or math.isfinite(v) for v in astuple(event)
        ):
            raise InputError(f"{event} holds a value that is not finite")


def _excited(grid: Grid, machine: int, values: Floats | float) -> int:
    if machine not in grid.excited and np.any(values):
        raise InputError(
            f"generator {grid.case.machines[machine].name} has no exciter, so no voltage reference"
        )
    return machine


def _prbs_input(grid: Grid, amplitude: float, duration: float, seed: int) -> Held:
    if not 0 < amplitude <= 1:
        raise InputError(f"the PRBS amplitude must be from 0 to 1 p.u., not {amplitude:g}")
    excited = grid.require_exciters()
    times = hold_times(duration, DEFAULT_HOLD, len(excited))
    values = np.zeros((len(times), len(grid.machine_bus)))
    values[:, excited] = (
        amplitude * prbs_signs(np.random.default_rng(seed).random((1, len(excited))), len(times))[0]
    )
    return times, values


def _given_input(grid: Grid, vref: Traces) -> Held:
    columns = [k for k, name in enumerate(vref.channels) if name.lower().startswith("dvref_")]
    if not columns:
        raise InputError("the voltage references need columns named dvref_BUS_ID")
    if not (
        np.isfinite(vref.values[:, columns]).all()
        and np.isfinite(vref.t).all()
        and (np.diff(vref.t) >= 0).all()
    ):
        raise InputError("the voltage references need a number in every cell, and times that never go back")
    values = np.zeros((len(vref.t), len(grid.machine_bus)))
    for k in columns:
        machine = grid.machine_index.get(vref.channels[k][len("dvref_") :].upper())
        if machine is None:
            raise InputError(f"column {vref.channels[k]} names no machine of case {grid.case.name}")
        values[:, _excited(grid, machine, vref.values[:, k])] = vref.values[:, k]
    return vref.t, values


def _step_input(grid: Grid, step: ReferenceStep) -> Held:
    values = np.zeros((1, len(grid.machine_bus)))
    values[0, _excited(grid, grid.machine(step.bus, step.id), step.amount)] = step.amount
    return np.array([step.time], float), values


def _total(inputs: list[Held]) -> Held:
    """The sum of held inputs, at the times when it changes."""
    times = np.unique(np.concatenate([held[0] for held in inputs]))
    total = np.zeros((len(times), inputs[0][1].shape[1]))
    for own_times, values in inputs:
        latest = np.searchsorted(own_times, times + SIMULTANEOUS) - 1
        total += values[latest] * (latest >= 0)[:, None]
    changed = np.diff(total, axis=0, prepend=0).any(axis=1)
    return times[changed], total[changed]


def simulate(
    case: Case,
    events: Iterable[Event] = (),
    *,
    duration: float = 10.0,
    rate: float = 100.0,
    prbs: float = 0.0,
    vref: Traces | None = None,
    signals: Sequence[str] | None = None,
    solver: str = "fast",
    seed: int = 0,
) -> Run:
    """Run `case` from its power flow for `duration` seconds, with `rate` samples a second.

    `prbs` is the amplitude, p.u., of an independent sequence on each voltage reference. Each row of `vref`'s
    `dvref_*` channels holds until the next. A sample at the time of an event shows what follows it.
    """
    method = {name.lower(): name for name in SOLVERS}.get(solver.lower())
    if method is None:
        raise InputError(f"unknown solver {solver!r}; choose among {', '.join(SOLVERS)}")
    events = tuple(events)
    times = sample_times(duration, rate)
    _check_events(events, duration)
    grid = grid_of(case)
    inputs = [_step_input(grid, event) for event in events if isinstance(event, ReferenceStep)]
    if prbs:
        inputs.append(_prbs_input(grid, prbs, duration, seed))
    if vref is not None:
        inputs.append(_given_input(grid, vref))
    channels = Channels(grid, ["dvref", "dw"][not inputs :] if signals is None else signals, times)
    stepped = sorted({grid.network.position(event.bus) for event in events if isinstance(event, LoadStep)})
    system, control = nominal_system(case, Features(tuple(stepped), channels.metered_buses))

    schedule = Schedule(system, 1)
    schedule.switch(0, [event for event in events if not isinstance(event, ReferenceStep)])
    if inputs:
        change_times, values = _total(inputs)
        schedule.hold(system.rows["dvref"], change_times, values[None])
    tape, parts = channels.tape(system, 1, np.float64)
    outcomes = new_outcomes(1)
    if method == "fast":
        run_fast(system, schedule.changes(), tape, control, outcomes)
    else:
        from powersim.engine.reference import run_scipy

        run_scipy(system, schedule.changes(), tape, control, outcomes, method)
    if outcomes.failure_time[0] >= 0:
        raise SimulationError(
            f"the {method} solver cannot follow case {case.name} past {outcomes.failure_time[0]:.4f} s: "
            "a state grows without bound, a loop is faster than a microsecond, or the loads have no "
            "solution. Check the models' data, or try --solver Radau or more constant-impedance load"
        )
    traces = Traces(times, channels.all_names, np.concatenate([part[0] for part in parts.values()], axis=1))
    slip_time = float(outcomes.slip_time[0]) if outcomes.slip_time[0] >= 0 else None
    settings = {"duration": duration, "rate": rate, "prbs": prbs, "solver": method, "seed": seed}
    return Run(
        case, traces, settings, events, slip_time, int(schedule.islands[0]), int(schedule.dead_buses[0])
    )
