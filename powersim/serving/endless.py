"""A grid that runs for as long as wanted, in constant memory, under noise, events and forcing."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from powersim.cases.case import Case
from powersim.datasets.study import Ambient
from powersim.engine.events import Event, check_events
from powersim.engine.prbs import DEFAULT_HOLD, prbs_signs
from powersim.engine.prepared import grid_of, nominal_limits, nominal_system
from powersim.engine.schedule import Schedule
from powersim.engine.simulation import Batch, features_for
from powersim.models.loads import admittance_of
from powersim.support.arrays import Floats
from powersim.support.errors import InputError

_SECONDS_PLANNED = 4


@dataclass(frozen=True)
class Forcing:
    """A sine on a shaft from `time` until `end`: `frequency` Hz, and `amplitude` p.u. of torque."""

    bus: int
    id: str
    frequency: float
    amplitude: float
    time: float = 0.0
    end: float = math.inf

    def __post_init__(self) -> None:
        if not (0 < self.frequency <= 100 and 0 < self.amplitude <= 1 and 0 <= self.time < self.end):
            raise InputError(f"{self} needs up to 100 Hz, up to 1 p.u., and an end after its start")


def _force(schedule: Schedule, forcing: Forcing) -> None:
    machine = schedule.grid.machine(forcing.bus, forcing.id)
    rows = np.array([schedule.inputs.rows(name)[machine] for name in ("forcing_speed", "forcing_tm")])
    if rows.min() < 0:
        raise InputError(f"{forcing}: that generator has no shaft to force")
    values = np.array([[[math.tau * forcing.frequency, forcing.amplitude], [0, 0]]])
    schedule.hold(rows, np.array([forcing.time, forcing.end]), values)


class EndlessRun:
    """Each load wanders by the share `ambient`, as in a study, and each voltage reference has a PRBS."""

    def __init__(
        self,
        case: Case,
        events: Iterable[Event | Forcing],
        signals: Sequence[str],
        buses: Iterable[int] | None,
        ambient: float,
        prbs: float,
        rng: np.random.Generator,
    ) -> None:
        if not (0 <= ambient <= 0.2 and 0 <= prbs <= 1):
            raise InputError("`ambient` must be from 0 to 0.2, and `prbs` from 0 to 1 p.u.")
        given, grid = list(events), grid_of(case)
        forcings = [event for event in given if isinstance(event, Forcing)]
        switchings = [event for event in given if not isinstance(event, Forcing)]
        check_events(switchings)
        features = features_for(grid, switchings, signals, buses)
        if forcings:
            features = features._replace(driven=features.driven | {"forcing"})
        system = nominal_system(grid, features)
        schedule = Schedule(system, [switchings])
        for forcing in forcings:
            _force(schedule, forcing)
        self.simulation = Batch(schedule, nominal_limits(system, 1), 1)
        self._system, self._ambient, self._prbs, self._rng = system, ambient, prbs, rng
        self._loads = np.flatnonzero(grid.network.load_parts.any(axis=0))
        self._references = schedule.inputs.rows("dvref")[schedule.inputs.require_exciters() if prbs else []]
        self._levels, self._bits = np.zeros(len(self._loads)), np.zeros((1, len(self._references)))
        self._planned = 0

    def _times(self, hold: float) -> Floats:
        return self._planned + hold * np.arange(round(_SECONDS_PLANNED / hold))

    def _vary_loads(self, schedule: Schedule) -> None:
        """An Ornstein-Uhlenbeck process for each load."""
        noise, point = Ambient(), self._system.point
        times, memory = self._times(noise.hold), math.exp(-noise.hold / noise.time_constant)
        steps = self._rng.normal(0, self._ambient * math.sqrt(1 - memory**2), (len(times), len(self._loads)))
        for step in steps:
            step -= (1 - memory) * self._levels
            self._levels += step
        admittance = admittance_of(point.load[self._loads], point.voltage[self._loads]).T
        schedule.vary_loads(self._loads, times, (steps * admittance)[None])

    def _drive_references(self, schedule: Schedule) -> None:
        times = self._times(DEFAULT_HOLD)
        bits = self._prbs * prbs_signs(self._rng.random(self._bits.shape), len(times))[0]
        steps, self._bits = np.diff(bits, axis=0, prepend=self._bits), bits[-1:]
        schedule.hold(self._references, times, steps[None], accumulates=True)

    def record(self, times: Floats) -> dict[str, Floats]:
        """Move on through `times`, and give each signal at those as [sample, channel]."""
        while self._planned <= times[-1]:
            schedule = Schedule(self._system)
            if self._ambient and len(self._loads):
                self._vary_loads(schedule)
            if self._prbs:
                self._drive_references(schedule)
            self.simulation.extend(schedule)
            self._planned += _SECONDS_PLANNED
        recorded = self.simulation.record(times)
        self.simulation.require_running()
        return {signal: values[0] for signal, values in recorded.items()}
