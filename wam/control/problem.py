"""What a search minimises: the swings after faults, and any shortfall in the modes' damping.

The cost is the mean swing over that with no controller, plus weights on the worst shortfall of inter-area
damping and on any harm to another mode. Those eigenvalues are of the plant reduced by balanced truncation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from powersim.cases.case import Case
from powersim.controller import MAX_DELAY
from powersim.datasets.conditions import Conditions
from powersim.datasets.study import Study
from powersim.engine.equipment import Features
from powersim.engine.prepared import nominal_system
from powersim.support.arrays import Floats
from powersim.support.errors import InputError, require_at_most, require_whole
from powersim.support.progress import task
from powersim.support.workers import core_count, ordered_map
from wam.control.damping import FLOOR, INTER_AREA, Band, harm, inter_area, others
from wam.control.designs import Designs, Settings
from wam.control.plants import Compensators, Plant, Plants
from wam.control.runs import Runner, relative
from wam.control.scenarios import Scenarios, draw_scenarios, factory_for
from wam.control.siting import choose_sites

MAX_STATES = 3_000
MAX_LOOPS = 16
MAX_SCENARIOS = 1_000
_GOAL = 0.25  # more damping than this earns nothing but smaller swings
_MARGIN = 0.01  # above the floor, for operating points that the search does not see
_DAMPING_WEIGHT, _HARM_WEIGHT = 5.0, 50.0
_WORST_SWING = 2.0
# A design is not run if its modes cost this much more than the residue design's, or more than with none.
_SWING_TO_GAIN = 0.25
_LANES_AT_ONCE = 256


@dataclass(frozen=True, kw_only=True)
class Specification:
    """What the controller is to be, and what it is tuned and checked on.

    delay: seconds. Scenarios have up to the share `jitter` more or less.
    loops: how many plants are driven. limit: of what a loop adds to a voltage reference, p.u.
    band: the inter-area modes' frequencies, Hz.
    scenarios, unseen: how many are tuned on, and how many others are checked.
    """

    delay: float = 0.1
    jitter: float = 0.2
    loops: int = 2
    limit: float = 0.05
    band: Band = INTER_AREA
    scenarios: int = 16
    unseen: int = 32

    def __post_init__(self) -> None:
        for name, most in (("delay", MAX_DELAY), ("jitter", 0.9), ("limit", 1)):
            if not 0 <= (value := getattr(self, name)) <= most:
                unit = " seconds" * (name == "delay")
                raise InputError(f"`{name}` must be from 0 to {most:g}{unit}, not {value:g}")
        if not self.limit:
            raise InputError("`limit` must be above 0, or the controller could do nothing")
        if len(self.band) != 2 or not 0 < self.band[0] < self.band[1]:
            raise InputError(f"`band` must be two rising frequencies, not {list(self.band)}")
        require_whole("loops", self.loops, 1, MAX_LOOPS)
        require_whole("scenarios", self.scenarios, 1, MAX_SCENARIOS)
        require_whole("unseen", self.unseen, 1, MAX_SCENARIOS)


def _shortfall(plant: Plant, loops: Compensators, band: Band) -> Floats:
    """The cost of each design's eigenvalues."""
    before, after = plant.eigenvalues, plant.closed(loops)
    # A mode that has left the band, or a new one, counts as inter-area.
    newcomer = others(after, band)[:, np.count_nonzero(others(before, band) < _GOAL)]
    lacking = np.maximum(_GOAL - np.minimum(inter_area(after, band), newcomer), 0)
    return _DAMPING_WEIGHT * lacking + _HARM_WEIGHT * harm(after, before, band, FLOOR + _MARGIN)


class Problem:
    """Call it with points of `designs` for their costs."""

    def __init__(
        self, source: Case | Study, wanted: Specification, seed: int | None = None, jobs: int | None = None
    ) -> None:
        self.wanted, self.jobs, self.factory = wanted, jobs, factory_for(source, seed)
        self._source, self.case = source, self.factory.grid.case
        states = nominal_system(self.factory.grid, Features()).plan.state_count
        require_at_most("states in a case to damp", states, MAX_STATES)
        with task("Choosing signals and machines"):
            self.designs = Designs(
                choose_sites(self.case, wanted.loops, wanted.band), wanted.delay, wanted.limit
            )
        self.runner = Runner(self.factory, self.designs)
        self.seen, self.unseen = (
            draw_scenarios(self.factory, count, wanted.delay, wanted.jitter, is_unseen)
            for count, is_unseen in ((wanted.scenarios, False), (wanted.unseen, True))
        )
        self._plants = self.reduced_plants(self.seen)
        # It does nothing, and lanes that hold it are the grid with no controller.
        self.idle = self.designs.compensating(np.zeros(1))[0]
        self._uncontrolled = self._sizes(self.idle[None])
        idle, classical = self._shortfalls(self.designs.settings(np.array([self.idle, self.classical])))
        self._worth_running = min(idle + 1e-6, classical + _SWING_TO_GAIN)

    def changed(self, wanted: Specification) -> "Problem":
        return Problem(self._source, wanted, self.factory.study.seed, self.jobs)

    def plants(self, scenarios: Scenarios) -> Plants:
        return Plants(self.factory.grid, scenarios.conditions, self.designs.sites)

    def reduced_plants(self, scenarios: Scenarios) -> Sequence[Plant]:
        with task("Linearising"):
            return list(ordered_map(Plant.reduced, self.plants(scenarios), self.jobs))

    def _shortfalls(self, settings: Settings) -> Floats:
        def at(k: int) -> Floats:
            return _shortfall(
                self._plants[k], Compensators.of(settings, self.seen.delays[k]), self.wanted.band
            )

        return np.asarray(np.max(list(ordered_map(at, range(len(self.seen)), self.jobs)), axis=0))

    def _sizes(self, points: Floats) -> Floats:
        def run(some: Floats) -> Floats:
            return self.runner.run(self.designs.settings(some), self.seen).sizes

        parts = max(self.jobs or core_count(), len(points) * len(self.seen) // _LANES_AT_ONCE)
        return np.concatenate(
            list(ordered_map(run, np.array_split(points, min(parts, len(points))), self.jobs))
        )

    def __call__(self, points: Floats) -> Floats:
        shortfalls, swings = (
            self._shortfalls(self.designs.settings(points)),
            np.full(len(points), _WORST_SWING),
        )
        if (is_run := shortfalls <= self._worth_running).any():
            shares = relative(self._sizes(points[is_run]), self._uncontrolled)
            swings[is_run] = np.minimum(shares, _WORST_SWING).mean(axis=1)
        return np.asarray(swings + shortfalls)

    @cached_property
    def classical(self) -> Floats:
        """The residue design, with the gain that is best on the root locus of the case as it is given."""
        points = self.designs.compensating(np.linspace(0, 1, 101))
        plant = self.plants(self.nominal)[0].reduced()
        loops = Compensators.of(self.designs.settings(points), self.wanted.delay)
        return np.asarray(points[_shortfall(plant, loops, self.wanted.band).argmin()])

    @property
    def nominal(self) -> Scenarios:
        """The case's own operating point, with no event."""
        system = nominal_system(self.factory.grid, Features())
        conditions = Conditions(system.point, system.outages, {}, [[]])
        return Scenarios(conditions, np.array([self.wanted.delay]), 0)
