"""Scenarios that start at a power flow and are moved on in time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from powersim.cases.case import Case
from powersim.compiler.boxes import Box
from powersim.compiler.kernels import compiled
from powersim.compiler.programs import REGISTER_LANES
from powersim.engine import layout
from powersim.engine.channels import MAX_DURATION, Channels, signal_names
from powersim.engine.equipment import Features
from powersim.engine.events import Event, LoadStep, SourceStep
from powersim.engine.extremes import Extremes
from powersim.engine.findings import notices
from powersim.engine.grid import Grid
from powersim.engine.held import INPUTS, HeldInputs
from powersim.engine.layout import (
    FAILURE_TIME,
    IS_DONE,
    IS_STALE,
    NEXT_SAMPLE,
    SIMULTANEOUS,
    SLIP_TIME,
    STOPS_WHEN_LOST,
    Records,
    Tape,
)
from powersim.engine.prepared import grid_of, nominal_system
from powersim.engine.schedule import Schedule
from powersim.engine.step_limits import StepLimits
from powersim.engine.workspace import Workspace
from powersim.support.arrays import Bools, Floats, Ints
from powersim.support.errors import InputError, require_at_most
from powersim.support.workers import in_parts

SOLVERS = ("fast", "DOP853", "RK45", "RK23", "LSODA", "Radau", "BDF")
LANES = 2 * REGISTER_LANES
MAX_WORKSPACE_BYTES = 16_000_000_000
_ROWS_BETWEEN_PAUSES = 20_000_000  # a tenth of a second or so, after which Python sees a Ctrl-C
_VALUES_PER_THREAD = 250_000  # of the workspace, whose step then takes longer than waking a thread

_STATUSES = np.array([*layout.OUTCOMES.values(), "ok"])
_control_of = lru_cache(maxsize=2)(StepLimits.control)
_channels_of = lru_cache(maxsize=8)(Channels)


class SimulationError(InputError):
    """The solver could not follow the equations. No trace is returned."""


@dataclass(frozen=True)
class Outcomes:
    """How each scenario has fared so far. Times are in seconds, and NaN for what has not happened.

    `status` is "ok", "lost_synchronism", "frequency_collapse", "voltage_collapse" or "diverged".
    """

    status: NDArray[np.str_]
    slip_time: Floats
    collapse_time: Floats
    failure_time: Floats
    islands: Ints
    dead_buses: Ints


def features_for(
    grid: Grid, events: Iterable[Event], signals: Iterable[str], buses: Iterable[int] | None
) -> Features:
    events = list(events)
    return Features(
        signal_names(signals),
        None if buses is None else tuple(sorted(set(grid.network.positions(buses).tolist()))),
        tuple(sorted({grid.network.position(event.bus) for event in events if isinstance(event, LoadStep)})),
        frozenset("source" for event in events if isinstance(event, SourceStep)),
    )


def schedule_for(
    case: Case, stories: list[list[Event]], signals: Iterable[str], buses: Iterable[int] | None
) -> Schedule:
    grid = grid_of(case)
    system = nominal_system(grid, features_for(grid, chain.from_iterable(stories), signals, buses))
    return Schedule(system, stories)


@compiled("stepping")
def _wake(tiles: Floats, is_stale: bool) -> None:
    """Ready the lanes for a new tape. Those that have diverged, or stop when lost and are, stay done."""
    for tile in tiles:
        for j in range(tile.shape[1]):
            is_stopped = tile[SLIP_TIME, j] < math.inf and tile[STOPS_WHEN_LOST, j] > 0
            tile[IS_DONE, j], tile[NEXT_SAMPLE, j] = is_stopped or tile[FAILURE_TIME, j] < math.inf, 0.0
            tile[IS_STALE, j] += is_stale


class Batch:
    """The scenarios of a schedule, each from its own operating point, which run `width` side by side.

    `channels` names what `advance` returns, and `time` is in seconds.
    """

    def __init__(self, schedule: Schedule, limits: StepLimits, width: int, solver: str = "fast") -> None:
        method = {name.lower(): name for name in SOLVERS}.get(solver.lower())
        if method is None:
            raise InputError(f"unknown solver {solver!r}; choose among {', '.join(SOLVERS)}")
        system, count = schedule.system, schedule.count
        channels = Channels(system) if system.count > 1 else _channels_of(system)
        spare_rows = channels.spare_rows + limits.rows
        require_at_most(
            "bytes of running scenarios", 8 * count * (system.row_count + spare_rows), MAX_WORKSPACE_BYTES
        )
        self.case, self.count, self.solver, self.time = system.grid.case, count, method, 0.0
        self.channels = channels.all_names
        # Inputs may be added to it until the first advance.
        self.schedule = schedule
        self._channels, self._limits = channels, limits
        self._work = Workspace(system, count, width if method == "fast" else 1, spare_rows)
        self._control = _control_of(limits, system, system.row_count + channels.spare_rows, self._work.width)
        self._work.tiles[:, layout.PROPOSED_STEP] = limits.longest_step
        self._held = HeldInputs(self._work, schedule.inputs)
        self._started = np.zeros(count)  # the time from which each scenario's own clock counts

    @cached_property
    def _changes(self) -> Records:
        return self.schedule.changes()

    @cached_property
    def _one_sample(self) -> tuple[Tape, list[Floats], Box]:
        tape, parts = self._channels.tape(np.zeros(1), self.count, np.float64)
        return tape, [part[:, 0] for part in parts.values()], self._work.task(tape, self._control)

    @property
    def inputs(self) -> dict[str, list[str | None]]:
        """The columns of each input of `advance`: machines, with None where one lacks it, or load buses."""
        return {name: self._held.columns(name) for name in INPUTS}

    @property
    def notices(self) -> tuple[str, ...]:
        """One for each limit that moved to the operating point."""
        return notices(self._work.system)

    @property
    def outcomes(self) -> Outcomes:
        times = np.array([self._work[row] for row in layout.OUTCOMES]) - self._started
        happened = np.isfinite(times)
        happened[2] &= times[2] <= times[3]  # of two collapses, the first counts
        status = _STATUSES[np.where(happened.any(axis=0), happened.argmax(axis=0), -1)]
        failure_time, slip_time, *collapses = np.where(happened, times, np.nan)
        # Slipping poles depress voltages and speed up rotors too, which is no collapse of its own.
        collapse_time = np.where(happened[1], np.nan, np.fmin(*collapses))
        islands, dead_buses = self.schedule.topology(self.time - self._started) + np.zeros(
            self.count, np.int64
        )
        return Outcomes(status, slip_time, collapse_time, failure_time, islands, dead_buses)

    @property
    def extremes(self) -> Extremes:
        return Extremes.of(self._work)

    @property
    def in_synchronism(self) -> Bools:
        """The scenarios that have neither slipped nor diverged."""
        return np.isinf(np.minimum(self._work[SLIP_TIME], self._work[FAILURE_TIME]))

    @property
    def is_ok(self) -> Bools:
        """The scenarios whose status is "ok", which is quicker to find than all of `outcomes`."""
        first = self._work.tiles[:, min(layout.OUTCOMES) : max(layout.OUTCOMES) + 1].min(axis=1)
        return np.asarray(first.ravel()[: self.count] == math.inf)

    def skip(self, scenarios: Ints) -> None:
        """Those are not run, and count as diverged."""
        self._work.tiles[scenarios // self._work.width, FAILURE_TIME, scenarios % self._work.width] = 0.0

    def stop_when_lost(self) -> None:
        """From now on a scenario ends where it loses synchronism, and its signals are NaN from there."""
        self._work.tiles[:, STOPS_WHEN_LOST] = 1.0

    def advance(
        self,
        seconds: float,
        dvref: ArrayLike | None = None,
        *,
        dpref: ArrayLike | None = None,
        dqref: ArrayLike | None = None,
        dload: ArrayLike | None = None,
    ) -> Floats:
        """Move on by `seconds`, and return the signals at the end as [scenario, channel].

        The inputs are added for that long. `dvref`, `dpref` and `dqref` go to the references of voltage,
        power and an inverter's reactive power, as [scenario, machine] in p.u. on its base.
        `dload[scenario, bus]` is MW + j Mvar. A scenario that has diverged gives NaN, and once all have,
        this raises `SimulationError`.
        """
        if not 0 <= seconds <= MAX_DURATION:
            raise InputError(f"`seconds` must be from 0 to {MAX_DURATION:,}, not {seconds:g}")
        self._held.hold(dvref, dpref, dqref, dload)
        return self._step(seconds)

    def _step(self, seconds: float) -> Floats:
        tape, parts, task = self._one_sample
        tape.times[0] = self.time + seconds
        tape.doubles.fill(math.nan)
        self._run(tape, task, self._work.tiles.size // _VALUES_PER_THREAD)
        if math.isnan(tape.doubles[0]):
            self.require_running()
        return parts[0].copy() if len(parts) == 1 else np.concatenate(parts, axis=1)

    def record(self, times: ArrayLike, dtype: DTypeLike = np.float64) -> dict[str, NDArray[Any]]:
        """Move on through `times`, and return each signal at those as [scenario, sample, channel]."""
        times = np.array(times, np.float64, ndmin=1)
        steps = times - np.append(self.time - SIMULTANEOUS, times[:-1]) if times.ndim == 1 else times
        if times.ndim > 1 or not len(times) or not ((steps >= 0) & (steps <= MAX_DURATION)).all():
            raise InputError(f"`times` must be a list that rises from the present time, {self.time:g} s")
        self._held.hold()
        return self._record(times, dtype)

    def _record(self, times: Floats, dtype: DTypeLike) -> dict[str, NDArray[Any]]:
        tape, parts = self._channels.tape(times, self.count, dtype)
        self._run(tape, self._work.task(tape, self._control), 1)
        reached = self._work[NEXT_SAMPLE]
        for scenario in np.flatnonzero(reached < len(times)).tolist():
            for part in parts.values():
                part[scenario, int(reached[scenario]) :] = np.nan
        return parts

    def extend(self, later: Schedule) -> None:
        """Add the held inputs of another schedule while running, and forget the changes already made."""
        made = int(self._work[layout.NEXT_CHANGE].min())
        table = np.concatenate([self._changes[:, made:], later.changes()[:, :-1]], axis=1)
        self._changes = np.take_along_axis(table, np.argsort(table["time"], axis=1, kind="stable"), axis=1)
        self._work.tiles[:, layout.NEXT_CHANGE] -= made

    def require_running(self) -> None:
        """Raise `SimulationError` if every scenario has diverged."""
        failure = self._work[FAILURE_TIME].max()
        if failure < math.inf:
            raise SimulationError(
                f"the {self.solver} solver cannot follow case {self.case.name} past {failure:.4f} s: a "
                "state grows without bound, a loop is faster than a microsecond, or the voltage has "
                "collapsed so that the network has no solution. Check the models' data, or try "
                '`solver="Radau"` or more constant-impedance load'
            )

    def _run(self, tape: Tape, task: Box, threads: int) -> None:
        work, tiles = self._work, self._work.tiles
        _wake(tiles, float(tape.times[0]) <= self.time + SIMULTANEOUS)
        if self.solver == "fast":
            steps, changes = 1 + _ROWS_BETWEEN_PAUSES * len(tiles) // tiles.size, self._changes

            def run(tile: int, stop: int) -> None:
                while tile < stop and is_wanted:
                    tile = work.integrate(task, changes, steps, tile, stop)

            is_wanted = True
            try:
                in_parts(run, len(tiles), threads)
            finally:
                is_wanted = False  # Ctrl-C reaches only this thread, and must end the others too
        else:
            from powersim.engine.scipy_solvers import run_scipy

            for scenario in range(self.count):
                run_scipy(work, scenario, self.solver, self._changes, tape, self._limits.stable_step)
        self.time = float(tape.times[-1])
