"""How long the `fast` solver's step may be, and which states are too fast for it."""

import math
from dataclasses import dataclass

import numpy as np

from powersim.compiler.programs import program_address
from powersim.engine import fast_lags
from powersim.engine.derivatives import partial_derivatives
from powersim.engine.family import STEADY_RATE
from powersim.engine.layout import CALL, FAST_LAG, StepControl
from powersim.engine.system import System
from powersim.engine.workspace import RightHandSide, Workspace
from powersim.models.signals import initial
from powersim.support.arrays import Floats

_LONGEST_STEP = 0.02
_STABLE_RADIUS = 2.3  # of step times eigenvalue; the method is stable to 2.6
_SWING_ANGLE = 0.22  # radians of the fastest swing in a step; its phase then drifts by 2e-5 a radian
_TOLERANCE = 1e-3
_WORTH_LENGTHENING = 0.85
_LOOP_GAIN = 0.3
# A lead over a lag of time T magnifies the error within a step by h² / T, so that is held below this.
_DIFFERENCED_SECONDS = 0.08
_NUDGE = 1e-7


@dataclass(frozen=True, eq=False)
class StepLimits:
    """`decay_rates`, 1/s, go by the fast states' names, since other operating points may order them anew."""

    longest_step: float
    stable_step: float  # for an explicit method that knows nothing of fast lags
    decay_rates: dict[str, float]

    @property
    def rows(self) -> int:
        return fast_lags.ROWS * len(self.decay_rates)

    def control(self, system: System, first_row: int, width: int) -> StepControl:
        if not self.decay_rates:
            return StepControl(self.longest_step, _TOLERANCE)
        names = system.state_names
        fast = np.array([k for k, name in enumerate(names) if name in self.decay_rates])
        lags = np.array([(k, self.decay_rates[names[k]]) for k in fast], FAST_LAG)
        table = fast_lags.table_of(system.plan, fast, first_row)
        calls = np.array(
            [(program_address(one, width), 0, *table.shape) for one in fast_lags.programs()], CALL
        )
        slopes = []
        for family, offsets in system.placed:
            is_fast = np.isin(offsets[:, :1] + np.arange(len(family.states)), fast)
            slopes.append(family.slopes_program(np.flatnonzero(is_fast.any(axis=0))))
        return StepControl(
            self.longest_step, _TOLERANCE, lags, calls, table.ravel(), system.calls(slopes, width)
        )


def _fastest_mode(equations: RightHandSide, start: Floats, pace: Floats) -> float:
    """The largest eigenvalue's size, by power iteration, with each state's rate multiplied by its `pace`."""
    direction = np.cos(np.arange(len(start)) ** 2.0) * (pace > 0)
    rest = equations(start)[0]
    growth = []
    for _ in range(40):
        moved = (equations(start + _NUDGE * direction)[0] - rest) * (pace / _NUDGE)
        growth.append(max(math.sqrt(moved @ moved), 1e-9))
        direction = moved / growth[-1]
    return float(np.exp(np.log(growth[20:]).mean()))


def _lone_decays(jacobian: dict[tuple[int, int], float], least: float) -> dict[int, float]:
    """The states that decay faster than `least`, and would still if another such state were at rest."""
    decay = {row: -slope for (row, column), slope in jacobian.items() if row == column and -slope > least}
    coupled = {
        row
        for (row, column), slope in jacobian.items()
        if row != column
        and 0 < decay.get(row, 0) <= decay.get(column, 0)
        and abs(slope * jacobian.get((column, row), 0)) > _LOOP_GAIN * decay[row] * decay[column]
    }
    return {state: rate for state, rate in decay.items() if state not in coupled}


def _is_free(system: System) -> Floats:
    """0 for each state that is pressed against a limit, from which a nudge would make its rate jump."""
    rates = [
        np.hstack(
            [initial(state.free_rate) + element.zero for element, state in placed.family.states]
        ).ravel()
        for placed in system.placed
        if placed.family.states
    ]
    return np.where(np.abs(np.concatenate([np.zeros(0), *rates])) < STEADY_RATE, 1.0, 0.0)


def step_limits(system: System, width: int) -> StepLimits:
    """Keep the step accurate for the fastest swing of the rotors, and stable for all but single fast lags.

    It uses the solver that the run will, for `width` lanes, so that no other is compiled.
    """
    equations = RightHandSide(Workspace(system, 1, width))
    start = equations.x.copy()
    states = [state for placed in system.placed for _, state in placed.family.states * placed.family.size]
    is_free = _is_free(system)
    has_mass = ["machine" in system.grid.case.machines[k].devices for k in system.sources]
    is_rotor = np.isin(
        np.arange(len(start)), [system.rotor_states(part)[has_mass] for part in ("angle", "speed")]
    )
    step = min(_LONGEST_STEP, _SWING_ANGLE / _fastest_mode(equations, start, is_rotor.astype(float)))
    stable = min(step, _STABLE_RADIUS / _fastest_mode(equations, start, is_free))
    if stable > _WORTH_LENGTHENING * step:
        return StepLimits(stable, stable, {})
    equations(start)
    decay = _lone_decays(
        partial_derivatives(system, equations.rows).among_states(), _STABLE_RADIUS * 0.8 / step
    )
    step = min(
        [step, *(math.sqrt(_DIFFERENCED_SECONDS / decay[k]) for k in decay if states[k].is_differenced)]
    )
    # What is left to stay stable is any loop through the fast lags, which act as if they took one step.
    pace = is_free.copy()
    pace[list(decay)] = [min(1 / (rate * step), 1.0) for rate in decay.values()]
    step = min(step, _STABLE_RADIUS / _fastest_mode(equations, start, pace))
    return StepLimits(step, stable, {system.state_names[k]: rate for k, rate in decay.items()})
