"""Run a batch of contingencies side by side, and judge each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from powersim.cases.case import Case
from powersim.engine.equipment import Features
from powersim.engine.events import Event, Fault, LineTrip
from powersim.engine.grid import Grid
from powersim.engine.prepared import grid_of, nominal_limits, nominal_system
from powersim.engine.schedule import Schedule
from powersim.engine.simulation import LANES, Batch
from powersim.engine.system import System
from powersim.models.registry import Model
from powersim.screening.clearing import LONGEST_CLEARING, critical_clearing_times
from powersim.screening.results import STATUSES, Contingency, Criteria
from powersim.screening.ringdown import RATE, weakest_swing
from powersim.support.arrays import Bools, Floats

LineEnd = tuple[int, int, str]

_WATCHED_SHARE = 0.7  # of the run; before that limits act, and the swings are far from linear
_LONGEST_WATCH = 30.0  # seconds
_EXTREMES = ("lowest_voltage", "voltage_recovery", "frequency_nadir", "frequency_peak")
_FINAL_SECONDS = 2.0
_TOLERATED_CHANGE = 0.02  # p.u., at a bus that starts near or past the band's edge


@dataclass(frozen=True)
class Assessment:
    """All that a worker needs, so that it needs no files."""

    case: Case
    models: dict[str, Model]
    clearing: float
    duration: float
    reactance: float
    criteria: Criteria
    cct: bool

    def system(self, *signals: str) -> System:
        return nominal_system(grid_of(self.case, self.models), Features(signals))

    def _events(self, end: LineEnd) -> list[Event]:
        return [Fault(end[0], 0.0, self.clearing, self.reactance), LineTrip(*end, self.clearing)]

    def __call__(self, ends: Sequence[LineEnd]) -> list[Contingency]:
        system, stories = self.system("dw", "vm"), [self._events(end) for end in ends]
        simulation = Batch(Schedule(system, stories), nominal_limits(system, LANES), LANES)
        simulation.stop_when_lost()
        watched = min(_WATCHED_SHARE * (self.duration - self.clearing), _LONGEST_WATCH)
        signals = simulation.record(self.duration - np.arange(math.floor(watched * RATE), -1, -1) / RATE)
        runs, survived = vars(simulation.outcomes) | vars(simulation.extremes), simulation.in_synchronism
        cct = np.full(len(ends), np.nan)
        if self.cct:
            plain = self.system("dw")
            limits = nominal_limits(plain, LANES)
            cct = critical_clearing_times(plain, limits, LANES, stories, self.duration, survived)
        return [
            self._judge(system, end, {name: runs[name][k].item() for name in runs}, cct[k].item(), *traces)
            for k, (end, *traces) in enumerate(zip(ends, signals["dw"], signals["vm"], strict=True))
        ]

    def _judge(
        self, system: System, end: LineEnd, run: dict[str, Any], cct: float, speeds: Floats, voltages: Floats
    ) -> Contingency:
        grid, criteria, base_mva = system.grid, self.criteria, self.case.base_mva
        branch = min(grid.network.circuit(*end))
        line, (in_main, is_separated) = self.case.branches[branch], _parts(system, branch)
        found = {run["status"]: True, "islanded": is_separated.any()}
        measured = {}
        if math.isnan(run["slip_time"]) and math.isnan(run["failure_time"]):
            measured = {name: run[name] for name in _EXTREMES}
            swinging = in_main[grid.machine_bus[system.sources]]
            measured["swing_hz"], measured["damping_ratio"] = weakest_swing(
                speeds[:, swinging], system.inertia[swinging]
            )
            final = voltages[-round(_FINAL_SECONDS * RATE) :].mean(axis=0)
            bus, excess = _worst_voltage(grid, final, in_main, criteria.voltage_band)
            if bus is not None:
                number = self.case.buses[grid.real_buses[bus]].number
                measured |= {"final_voltage": float(final[bus]), "final_voltage_bus": number}
            strayed = max(
                abs(run[name] - self.case.frequency) for name in ("frequency_nadir", "frequency_peak")
            )
            found |= {
                "voltage_dip": run["lowest_voltage"] < criteria.voltage_dip,
                "voltage_limit": excess > 0,
                "frequency_limit": strayed > criteria.frequency_band,
                "poor_damping": measured["damping_ratio"] < criteria.damping,
            }
        return Contingency(
            bus=end[0],
            line=(line.from_bus, line.to_bus, line.circuit),
            findings=tuple(status for status in STATUSES[:-1] if found.get(status)),
            cct=cct,
            cct_is_capped=cct == LONGEST_CLEARING,
            margin=run["margin"] if measured else math.nan,
            slip_time=run["slip_time"],
            separated_generation_mw=float(
                grid.point.generation.real[is_separated[grid.network.unit_bus]].sum() * base_mva
            ),
            separated_load_mw=float(grid.point.load.real[is_separated].sum() * base_mva),
            **measured,
        )


def _parts(system: System, branch: int) -> tuple[Bools, Bools]:
    """The buses of the heavier part once `branch` is open, by inertia, and any that are cut off from it."""
    network = system.grid.network
    island = network.islands([branch])
    sides = island[[network.from_bus[branch], network.to_bus[branch]]]
    inertia = np.bincount(
        island[system.grid.machine_bus[system.sources]],
        system.inertia,
        network.size,
    )
    in_main = island == sides[inertia[sides].argmax()]
    return in_main, np.isin(island, sides) & ~in_main


def _worst_voltage(
    grid: Grid, final: Floats, in_main: Bools, band: tuple[float, float]
) -> tuple[int | None, float]:
    """The load bus that ends furthest outside the band, or nearest its edge, and how far outside."""
    start = np.abs(grid.point.voltage[grid.real_buses, 0])
    low, high = np.minimum(band[0], start - _TOLERATED_CHANGE), np.maximum(band[1], start + _TOLERATED_CHANGE)
    is_judged = (in_main & grid.network.load_parts.any(axis=0))[grid.real_buses]
    excess = np.where(is_judged, np.maximum(low - final, final - high), -np.inf)
    return int(excess.argmax()) if is_judged.any() else None, float(excess.max())
