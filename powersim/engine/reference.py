"""Integrate with scipy's solve_ivp, restarted at every change."""

import numpy as np
from scipy.integrate import solve_ivp

from powersim.engine.layout import SEPARATION, SIMULTANEOUS, Changes, Outcomes, StepControl, Tape
from powersim.engine.recorder import SLIP_ANGLE
from powersim.engine.right_hand_side import LIMIT_TIME, RightHandSide
from powersim.engine.system import System
from powersim.support.arrays import Floats

_RELATIVE, _ABSOLUTE = 1e-8, 1e-10


def run_scipy(
    system: System,
    changes: Changes,
    tape: Tape,
    control: StepControl,
    outcomes: Outcomes,
    method: str = "DOP853",
) -> None:
    """Takes the place of `run_fast`, one scenario after another."""
    # Past its stability limit an explicit method turns rounding into noise at the level of its tolerance.
    max_step = np.inf if method in ("Radau", "BDF", "LSODA") else control.longest_step
    for scenario in np.flatnonzero(np.isnan(outcomes.failure_time)).tolist():
        _run_scenario(system, scenario, changes, tape, method, max_step, outcomes)


def _run_scenario(
    system: System,
    scenario: int,
    changes: Changes,
    tape: Tape,
    method: str,
    max_step: float,
    outcomes: Outcomes,
) -> None:
    equations = RightHandSide(system, scenario)
    work, times = equations.work[:, 0], tape.times
    work[system.rows["limit_gain"]] = 1 / LIMIT_TIME  # a hard limit that moves makes scipy chatter
    change_time = changes.time[scenario]

    def observe(sample: int, x: Floats) -> bool:
        equations(times[sample], x)
        equations.kernels.observe(equations.work, equations.plan, tape, scenario, sample)
        if work[SEPARATION] > SLIP_ANGLE and np.isnan(outcomes.slip_time[scenario]):
            outcomes.slip_time[scenario] = times[sample]
        return equations.network_solved and bool(np.isfinite(x).all())

    t, x, change, sample = 0.0, equations.x0, 0, 0
    while True:
        while change_time[change] <= t + SIMULTANEOUS:
            row = changes.row[scenario, change]
            work[row] = changes.value[scenario, change] + work[row] * changes.adds[scenario, change]
            equations.matrix_changed |= bool(system.plan.matrix <= row < system.plan.vectors)
            change += 1
        if t >= times[-1] - SIMULTANEOUS:
            break
        end = min(change_time[change], times[-1])
        stop = int(np.searchsorted(times, end - SIMULTANEOUS))
        wanted = np.append(np.maximum(times[sample:stop], t), end)
        result = solve_ivp(
            equations, (t, end), x, method, wanted, rtol=_RELATIVE, atol=_ABSOLUTE, max_step=max_step
        )
        if not (result.success and all(map(observe, range(sample, stop), result.y.T))):
            outcomes.failure_time[scenario] = t
            return
        t, x, sample = end, result.y[:, -1], stop
    if not observe(sample, x):
        outcomes.failure_time[scenario] = t
