"""Make one block of a study's scenarios."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np

from powersim.cases.case import Case
from powersim.datasets.conditions import Conditions
from powersim.datasets.disturbances import Disturbances
from powersim.datasets.draws import Draws
from powersim.datasets.excitation import excite
from powersim.datasets.forced import longest_step, with_forcing
from powersim.datasets.labels import Labels, event_labels, outcome_labels
from powersim.datasets.layout import Block
from powersim.datasets.measurement import Signals, measure, pmus_of, record_with_pmus
from powersim.datasets.operating_points import draw_operating_points
from powersim.datasets.outages import OutageDraws
from powersim.datasets.places import under_key
from powersim.datasets.study import Study
from powersim.engine import layout
from powersim.engine.channels import Channels, sample_times
from powersim.engine.equipment import Features
from powersim.engine.events import Event
from powersim.engine.findings import cannot_start, moved_limits
from powersim.engine.inputs import Inputs
from powersim.engine.prepared import grid_of, models_of, nominal_limits, nominal_system
from powersim.engine.schedule import Schedule
from powersim.engine.simulation import LANES, Batch, features_for
from powersim.engine.step_limits import StepLimits
from powersim.engine.system import System
from powersim.models.registry import Model
from powersim.screening.clearing import critical_clearing_times
from powersim.support.arrays import Floats
from powersim.support.cluster import code_digest
from powersim.support.errors import InputError

_BLOCK_BYTES = 40_000_000
_LARGEST_BLOCK = 256
_WIDEST_TILE = 16  # on any CPU, so that all workers cut the same blocks
_LARGEST_TILE_BYTES = 200_000_000


def _behaviour(case: Case, models: dict[str, Model]) -> list[object]:
    """What users' own models do in this case: their recorded operations, and the numbers in those."""
    if all(model.is_built_in for model in models.values()):
        return []
    system = nominal_system(grid_of(case, models), Features())
    families = (placed.family for placed in system.placed)
    # Rounded, since another CPU may differ in the last digits.
    numbers = (
        np.append(system.start[layout.LANE_ROWS : system.plan.matrix], system.plan.constants).round(7) + 0.0
    )
    return [[family.programs for family in families], numbers.tolist()]


@dataclass(frozen=True)
class Job:
    """All that a worker needs, so that it needs no files. Jobs that make the same data are equal."""

    study: Study = field(compare=False)
    case: Case = field(compare=False)
    models: dict[str, Model] = field(compare=False)
    fingerprint: str

    @classmethod
    def of(cls, study: Study, case: Case | None = None) -> "Job":
        """`case` stands in for the one that the study names."""
        case = case or study.load_case()
        models = models_of(case)
        keys = study.model_dump_json(exclude={"case", "dyr", "models", "controller", "count"})
        contents = repr((code_digest(), keys, case, _behaviour(case, models)))
        return cls(study, case, models, hashlib.sha256(contents.encode()).hexdigest())

    @property
    def count(self) -> int:
        return self.study.count or len(factory_of(self).disturbances.members)

    def block(self, first: int) -> Block:
        factory = factory_of(self)
        return factory.make(first, min(factory.block_size, self.count - first), factory.block_size)


class Factory:
    """Blocks start at multiples of `block_size`, which does not depend on the count or the workers."""

    def __init__(self, job: Job, also: Iterable[Event] = ()) -> None:
        """`also` are events that the caller will add, so that the equations are ready for them."""
        self.study = study = job.study
        self.times = sample_times(study.duration, study.rate)
        self.grid = grid = grid_of(job.case, job.models)
        with under_key("buses"):
            features = features_for(grid, also, study.simulated, study.buses)
        if study.forced_oscillation:
            features = with_forcing(features, grid, study.forced_oscillation)
        self.disturbances = Disturbances(Inputs(nominal_system(grid, features)), study.events)
        stepped = dict.fromkeys((*self.disturbances.stepped_buses, *features.stepped_buses))
        self.features = features._replace(stepped_buses=tuple(stepped))
        self.nominal = nominal = nominal_system(grid, self.features)
        self.outages = OutageDraws(nominal, study.outages)
        channels = Channels(nominal)
        self.channels = {signal: names for signal, names in channels.names.items() if study.stores(signal)}
        self._check_parameters()

        schedule = Schedule(nominal)
        excite(study, Draws(study.seed, 0, 1), schedule)
        self.changes_each = changes = schedule.changes().size
        pmus = pmus_of(study, grid.case, channels.all_names)
        sample_bytes = (8 if study.measurement else 4) + (
            24 * round(pmus.sample_rate / study.rate) if pmus else 0
        )
        each = (
            sample_bytes * len(self.times) * len(channels.all_names) + 16 * nominal.row_count + 80 * changes
        )
        self.width, tile = (LANES, _WIDEST_TILE) if each * _WIDEST_TILE < _LARGEST_TILE_BYTES else (1, 1)
        self.block_size = min(max(_BLOCK_BYTES // (each * tile), 1) * tile, _LARGEST_BLOCK)

    def limits_for(self, width: int) -> StepLimits:
        limits, forced = nominal_limits(self.nominal, width), self.study.forced_oscillation
        return (
            replace(limits, longest_step=min(limits.longest_step, longest_step(forced))) if forced else limits
        )

    @cached_property
    def limits(self) -> StepLimits:
        return self.limits_for(self.width)

    def _check_parameters(self) -> None:
        for slot, factors in self.study.parameters.items():
            models = (model for model in self.grid.models.values() if model.slot == slot != "load")
            known = sorted({name for model in models for name in model.parameters if name not in model.texts})
            for name in factors.keys() - known:
                raise InputError(
                    f"parameters.{slot}.{name}: this case's {slot} models have {', '.join(known) or 'none'}"
                )

    def _factors(self, draws: Draws) -> dict[str, dict[str, Floats]]:
        machines = len(self.grid.machine_bus)
        return {
            slot: {
                name: draws.values(f"{slot}.{name}", spread, machines).T for name, spread in factors.items()
            }
            for slot, factors in self.study.parameters.items()
        }

    def draw(self, draws: Draws) -> tuple[Conditions, Labels]:
        study, grid = self.study, self.grid
        with np.errstate(all="ignore"):  # a failed draw carries NaN
            outages = self.outages.draw(draws)
            point, labels = draw_operating_points(
                grid, study.operating_point, outages if study.outages else None, draws
            )
        return Conditions(
            point, outages, self._factors(draws), self.disturbances.draw(draws, outages)
        ), labels

    def example(self) -> Block:
        """One scenario that is not run, for the shapes and types of the arrays."""
        return self.make(0, 1, 1, solver=None)

    def make(self, first: int, count: int, prepared: int, solver: str | None = "fast") -> Block:
        """A short block is still `prepared` whole, since NumPy's rounding may depend on array shapes."""
        study, grid, draws = self.study, self.grid, Draws(self.study.seed, first, prepared)
        with np.errstate(all="ignore"):  # a failed draw carries NaN, and is labelled below
            conditions, labels = self.draw(draws)
            varies = study.operating_point or study.outages or study.parameters
            system = conditions.system(grid, self.features) if varies else self.nominal
            labels |= self._start_labels(conditions, system)
            schedule = Schedule(system, conditions.stories[:count])
            labels |= excite(study, draws, schedule)
        widths = self.disturbances.most_incidents, self.disturbances.most_instants
        labels |= event_labels(
            grid, conditions.incidents[:count], conditions.outages.machines, labels, *widths
        )
        if study.events.in_turn:
            labels["contingency"] = self.disturbances.turns(draws)

        unsolved, unsteady = ~conditions.point.solved[:count], np.resize(cannot_start(system), count)
        is_skipped = unsolved | unsteady | (solver is None)
        simulation = Batch(schedule, self.limits, self.width, solver or "fast")
        simulation.skip(np.flatnonzero(is_skipped))
        truth, reports, endings = self._record(simulation)
        labels |= endings
        labels["status"][unsteady], labels["status"][unsolved] = "initialisation_failed", "power_flow_failed"
        if study.cct:
            started = [
                [] if skipped else events for events, skipped in zip(schedule.events, is_skipped, strict=True)
            ]
            labels["cct"] = critical_clearing_times(system, self.limits, self.width, started, study.duration)
        measured = None
        if study.measurement:
            measured, drawn = measure(study, replace(draws, count=count), truth, reports)
            labels |= drawn
        return Block(truth, measured, {name: values[:count] for name, values in labels.items()})

    def _start_labels(self, conditions: Conditions, system: System) -> Labels:
        grid, point, outages, factors = self.grid, conditions.point, conditions.outages, conditions.factors
        output = point.generation.real[grid.has_machine] * grid.case.base_mva
        labels: Labels = {
            "moved_limits": np.resize(moved_limits(system), len(conditions)),
            "p_mw": np.where(point.solved, output, np.nan).T,
        }
        labels |= {f"factor_{slot}_{name}": own[name].T for slot, own in factors.items() for name in own}
        if self.study.outages:
            labels |= {f"{name}_out": is_out.T.astype(np.uint8) for name, is_out in outages._asdict().items()}
        return labels

    def _record(self, simulation: Batch) -> tuple[Signals, Signals, Labels]:
        """The truth, what any PMUs report, and how each run ended."""
        if pmus := pmus_of(self.study, self.grid.case, simulation.channels):
            truth, reports, labels = record_with_pmus(self.study, simulation, pmus, len(self.times))
        else:
            truth, reports = simulation.record(self.times, np.float32), {}
            labels = outcome_labels(simulation.outcomes, simulation.extremes)
        for values in (*truth.values(), *reports.values()):
            values[labels["status"] == b"diverged"] = np.nan
        return truth, reports, labels


@lru_cache(maxsize=2)
def factory_of(job: Job) -> Factory:
    return Factory(job)
