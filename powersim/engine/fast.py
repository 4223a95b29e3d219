"""Drive the compiled solver."""

import numpy as np

from powersim.engine.compiler import solver_kernels
from powersim.engine.layout import Changes, Outcomes, StepControl, Tape
from powersim.engine.right_hand_side import RightHandSide
from powersim.engine.system import System

_LONGEST_STEP = 0.01
_STABLE_RADIUS = 2.3  # of step times eigenvalue; the method is stable to 2.6
_TOLERANCE = 1e-3


def step_control(system: System) -> StepControl:
    """Keep the step short enough for the fastest mode, whose speed comes from a power iteration."""
    equations = RightHandSide(system)
    direction = np.cos(np.arange(len(equations.x0)) ** 2.0)
    growth = []
    for _ in range(40):
        direction = equations.slope(direction)
        growth.append(max(float(np.linalg.norm(direction)), 1e-9))
        direction /= growth[-1]
    fastest = np.exp(np.log(growth[20:]).mean())
    return StepControl(float(min(_LONGEST_STEP, _STABLE_RADIUS / fastest)), _TOLERANCE)


def new_outcomes(count: int) -> Outcomes:
    return Outcomes(np.full(count, np.nan), np.full(count, np.nan), np.zeros(count, np.int64))


def run_fast(system: System, changes: Changes, tape: Tape, control: StepControl, outcomes: Outcomes) -> None:
    """Run as many scenarios as `outcomes` has room for."""
    kernels = solver_kernels(system.width)
    kernels.integrate(system.workspace(), system.plan, system.start, changes, tape, control, outcomes)
