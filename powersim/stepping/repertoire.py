"""The scenarios that a simulation can run: a study's, or a case's with given events."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from powersim.cases.case import Case
from powersim.engine.events import Event
from powersim.engine.findings import cannot_start
from powersim.engine.layout import Records
from powersim.engine.schedule import Schedule
from powersim.engine.simulation import Batch
from powersim.engine.step_limits import StepLimits
from powersim.support.arrays import Floats, Ints
from powersim.support.errors import InputError, require_at_most

if TYPE_CHECKING:
    from powersim.datasets.study import Study

MAX_DRAWN_VALUES = 20_000_000  # scenarios times rows; tracing the models takes some 100 bytes for each


@dataclass(frozen=True)
class Repertoire:
    """The scenarios of `schedule`, of which the `usable` have a steady state.

    They are traced together, so that any of them fits into any lane.
    """

    schedule: Schedule
    usable: Ints
    limits: StepLimits
    width: int

    @classmethod
    def of_study(cls, study: "Study", case: Case | None, also: Iterable[Event], width: int) -> "Repertoire":
        """The very scenarios of the study's dataset, each with `also`."""
        from powersim.datasets.blocks import Factory, Job
        from powersim.datasets.draws import Draws
        from powersim.datasets.excitation import excite

        also = list(also)
        factory = Factory(Job.of(study, case), also)
        draws = Draws(study.seed, 0, study.count or len(factory.disturbances.members))
        rows = factory.nominal.row_count + 2 * factory.changes_each
        require_at_most("values (the study's `count` times its size)", draws.count * rows, MAX_DRAWN_VALUES)
        conditions, _ = factory.draw(draws)
        with np.errstate(all="ignore"):  # a failed draw carries NaN
            schedule = Schedule(
                conditions.system(factory.grid, factory.features), [own + also for own in conditions.stories]
            )
            excite(study, draws, schedule)
        usable = np.flatnonzero(conditions.point.solved & ~cannot_start(schedule.system))
        if not len(usable):
            raise InputError("no scenario of the study has a steady state; narrow its operating_point")
        return cls(schedule, usable, factory.limits_for(width), width)

    @cached_property
    def changes(self) -> Records:
        return self.schedule.changes()

    @cached_property
    def rest(self) -> Floats:
        """The signals at time 0, as [scenario, channel]."""
        parts = Batch(self.schedule, self.limits, self.width).record([0.0])
        return np.concatenate([part[:, 0] for part in parts.values()], axis=1)
