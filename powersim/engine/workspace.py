"""The memory of running scenarios, and one scenario's equations as a plain function of its states."""

import numpy as np

from powersim.compiler.boxes import Box
from powersim.engine import layout
from powersim.engine.integrator import RATES_ONLY, integrator
from powersim.engine.layout import CHANGE, CHANNEL, STRIP, Records, StepControl, Tape, Task
from powersim.engine.system import System
from powersim.support.arrays import Floats, Ints, aligned

NO_CHANGES = np.array([[(0, np.inf, 0, 0)]], CHANGE)
NO_TAPE = Tape(
    np.zeros(1),
    np.zeros(0, CHANNEL),
    np.zeros(0, STRIP),
    0,
    np.zeros(0, np.int64),
    np.zeros(0),
    np.zeros(0, np.float32),
)
_EXACT = StepControl(1.0, 1e-9)


class Workspace:
    """`tiles[tile, row, lane]` holds `count` scenarios, `width` to a tile, with `spare_rows` at the end.

    A system of one scenario starts them all.
    """

    def __init__(self, system: System, count: int = 1, width: int = 1, spare_rows: int = 0) -> None:
        self.system, self.count, self.width = system, count, width
        self._plan, self._solver = system.plan_for(width), integrator(width)
        self.tiles = aligned(np.float64, -(-count // width), system.row_count + spare_rows, width)
        scenario = np.minimum(np.arange(len(self.tiles) * width), min(count, system.count) - 1)
        for tile, scenarios in zip(self.tiles, scenario.reshape(-1, width), strict=True):
            tile[: len(system.start)] = system.start[:, scenarios]
        self.tiles[:, layout.IS_STALE] = 1.0
        self.tiles[-1, layout.FAILURE_TIME, count % width or width :] = 0.0  # lanes with no scenario

    def task(self, tape: Tape, control: StepControl) -> Box:
        return Box(Task(self.count, tape, control))

    def integrate(
        self, task: Box, changes: Records, steps: int, tile: int = 0, stop: int | None = None
    ) -> int:
        """Take up to `steps` steps in the tiles from `tile` to `stop`. Returns the tile to go on from."""
        return self._solver(self.tiles[:stop], tile, self._plan, task, changes, steps)

    def __getitem__(self, row: int) -> Floats:
        """A row's value in each scenario."""
        return self.tiles[:, row].reshape(-1)[: self.count]

    def restart(self, lanes: Ints, scenarios: Ints, step: float, time: float = 0.0) -> None:
        """Put those of the system's scenarios at their start, with the clock at `time`."""
        system, rows = self.system, np.zeros((len(lanes), self.tiles.shape[1]))
        rows[:, : len(system.start)] = system.start[:, np.minimum(scenarios, system.count - 1)].T
        rows[:, [layout.TIME, layout.WATCHED_AT, layout.IS_STALE, layout.PROPOSED_STEP]] = (
            time,
            time,
            1.0,
            step,
        )
        self.tiles[lanes // self.width, :, lanes % self.width] = rows


class RightHandSide:
    """The scenario in the first lane of a tile. `x` views its accepted states, and `rows` all of its rows."""

    def __init__(self, work: Workspace, scenario: int = 0, tape: Tape = NO_TAPE) -> None:
        self._task = work.task(tape, _EXACT)
        self.work, self.scenario, plan = work, scenario, work.system.plan
        self.rows = work.tiles[scenario, :, 0]
        vectors = self.rows[plan.vectors : plan.factors].reshape(layout.VECTORS, -1)[:, : plan.state_count]
        self.x = vectors[layout.STATES]
        self._limited, self._rates = vectors[layout.TRIED_STATES], vectors[layout.TRIED_RATES]

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """The rates at `x`, and `x` after its limits. The network starts from its last accepted solution."""
        self.x[:] = x
        self.work.integrate(self._task, NO_CHANGES, RATES_ONLY, self.scenario)
        return self._rates.copy(), self._limited.copy()

    def accept(self, time: float, x: Floats, changes: Records) -> None:
        """Move the scenario to `x`, make the changes due at `time`, and record a sample that is due there."""
        self.x[:], self.rows[layout.TIME], self.rows[layout.IS_STALE] = x, time, 1.0
        while self.rows[layout.IS_STALE] and not self.rows[layout.IS_DONE]:
            self.work.integrate(self._task, changes, 1, self.scenario)
