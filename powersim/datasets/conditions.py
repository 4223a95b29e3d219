"""What a study draws for its scenarios before they run, apart from the inputs that act all through."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from itertools import chain

import numpy as np

from powersim.datasets.disturbances import Incident
from powersim.engine.equipment import Features
from powersim.engine.events import Event
from powersim.engine.grid import Grid
from powersim.engine.schedule import Schedule
from powersim.engine.simulation import LANES, Batch
from powersim.engine.step_limits import StepLimits
from powersim.engine.system import System
from powersim.models.element import Outages
from powersim.network.newton import OperatingPoints
from powersim.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Conditions:
    """The last axis of every array is the scenario. `factors` scale parameters, by slot and name."""

    point: OperatingPoints
    outages: Outages
    factors: Mapping[str, Mapping[str, Floats]]
    incidents: list[list[Incident]]

    def __len__(self) -> int:
        return len(self.incidents)

    def take(self, scenarios: Ints) -> "Conditions":
        """Those scenarios, in that order. One may repeat."""
        return Conditions(
            OperatingPoints(*(values[..., scenarios] for values in astuple(self.point))),
            Outages(*(is_out[:, scenarios] for is_out in self.outages)),
            {slot: {name: own[name][:, scenarios] for name in own} for slot, own in self.factors.items()},
            [self.incidents[k] for k in scenarios],
        )

    def system(self, grid: Grid, features: Features) -> System:
        with np.errstate(all="ignore"):  # a failed draw carries NaN
            return System(grid, self.point, features, self.factors, self.outages)

    def simulation(self, grid: Grid, features: Features, limits: StepLimits) -> Batch:
        return Batch(Schedule(self.system(grid, features), self.stories), limits, LANES)

    @property
    def stories(self) -> list[list[Event]]:
        """Each scenario's events."""
        return [list(chain.from_iterable(own)) for own in self.incidents]
