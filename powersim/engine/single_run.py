"""One whole run of a case."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from powersim.cases.case import Case
from powersim.engine.channels import sample_times
from powersim.engine.events import Event, ReferenceStep, check_events
from powersim.engine.extremes import Extremes
from powersim.engine.prbs import DEFAULT_HOLD, hold_times, prbs_signs
from powersim.engine.prepared import nominal_limits
from powersim.engine.schedule import Schedule
from powersim.engine.simulation import Batch, Outcomes, schedule_for
from powersim.support.arrays import Floats, Ints
from powersim.support.errors import InputError
from powersim.traces import Traces


@dataclass(frozen=True)
class Run:
    """`notices` tell of limits that moved to the operating point."""

    case: Case
    traces: Traces
    settings: dict[str, Any]
    events: tuple[Event, ...]
    outcomes: Outcomes
    extremes: Extremes
    notices: tuple[str, ...]

    @property
    def status(self) -> str:
        """ "ok", "lost_synchronism", "frequency_collapse" or "voltage_collapse"."""
        return str(self.outcomes.status[0])

    @property
    def slip_time(self) -> float | None:
        """When synchronism was lost."""
        return _time(self.outcomes.slip_time)

    @property
    def collapse_time(self) -> float | None:
        return _time(self.outcomes.collapse_time)

    @property
    def in_synchronism(self) -> bool:
        return self.slip_time is None

    @property
    def islands(self) -> int:
        """Those with a machine, at the end."""
        return int(self.outcomes.islands[0])

    @property
    def dead_buses(self) -> int:
        return int(self.outcomes.dead_buses[0])


def _time(times: Floats) -> float | None:
    return float(times[0]) if times[0] >= 0 else None


def _hold(schedule: Schedule, rows: Ints, times: Floats, values: Floats) -> None:
    """Only at the times when `values[time, row]` change, since each one ends a step."""
    changed = np.diff(values, axis=0, prepend=0).any(axis=1)
    schedule.hold(rows, times[changed], values[None, changed])


def _drive_prbs(schedule: Schedule, amplitude: float, duration: float, seed: int) -> None:
    if not 0 < amplitude <= 1:
        raise InputError(f"the PRBS amplitude must be from 0 to 1 p.u., not {amplitude:g}")
    excited = schedule.inputs.require_exciters()
    times = hold_times(duration, DEFAULT_HOLD, len(excited))
    signs = prbs_signs(np.random.default_rng(seed).random((1, len(excited))), len(times))[0]
    _hold(schedule, schedule.inputs.rows("dvref")[excited], times, amplitude * signs)


def _drive_given(schedule: Schedule, vref: Traces) -> None:
    columns = [k for k, name in enumerate(vref.channels) if name.lower().startswith("dvref_")]
    if not columns:
        raise InputError("the voltage references need columns named dvref_BUS_ID")
    if not (
        np.isfinite(vref.values[:, columns]).all()
        and np.isfinite(vref.t).all()
        and (np.diff(vref.t) >= 0).all()
    ):
        raise InputError("the voltage references need a number in every cell, and times that never go back")
    grid, rows = schedule.grid, {}
    for k in columns:
        machine = grid.machine_index.get(vref.channels[k][len("dvref_") :].upper())
        if machine is None:
            raise InputError(f"column {vref.channels[k]} names no machine of case {grid.case.name}")
        if vref.values[:, k].any():
            rows[schedule.inputs.reference_row(machine)] = k
    _hold(schedule, np.array(list(rows), np.int64), vref.t, vref.values[:, list(rows.values())])


def simulate(
    case: Case,
    events: Iterable[Event] = (),
    *,
    duration: float = 10.0,
    rate: float = 100.0,
    prbs: float = 0.0,
    vref: Traces | None = None,
    signals: Sequence[str] | None = None,
    buses: Iterable[int] | None = None,
    solver: str = "fast",
    seed: int = 0,
) -> Run:
    """Run `case` from its power flow for `duration` seconds, with `rate` samples a second.

    `prbs` is the amplitude, p.u., of an independent sequence on each voltage reference. Each row of `vref`'s
    `dvref_*` channels holds until the next. A sample at the time of an event shows what follows it.
    `buses` limits the signals to those buses, with their machines and branches.
    """
    events = tuple(events)
    times = sample_times(duration, rate)
    check_events(events, duration)
    if signals is None:
        is_driven = prbs or vref is not None or any(isinstance(event, ReferenceStep) for event in events)
        signals = ["dvref", "dw"] if is_driven else ["dw"]
    schedule = schedule_for(case, [list(events)], signals, buses)
    simulation = Batch(schedule, nominal_limits(schedule.system, 1), 1, solver)
    if prbs:
        _drive_prbs(schedule, prbs, duration, seed)
    if vref is not None:
        _drive_given(schedule, vref)
    values = np.concatenate([part[0] for part in simulation.record(times).values()], axis=1)
    simulation.require_running()
    settings = {"duration": duration, "rate": rate, "prbs": prbs, "solver": simulation.solver, "seed": seed}
    traces = Traces(times, simulation.channels, values)
    return Run(case, traces, settings, events, simulation.outcomes, simulation.extremes, simulation.notices)
