"""Move a scenario on with one of scipy's methods, restarted at every change.

LSODA, Radau and BDF get the exact Jacobian. Above 3000 states, the last two get only each device's own block.
"""

from typing import Any

import numpy as np
import scipy.integrate
from scipy.sparse import csc_array

from powersim.engine import layout
from powersim.engine.layout import SIMULTANEOUS, Records, Tape
from powersim.engine.linear_model import LinearModel
from powersim.engine.workspace import RightHandSide, Workspace
from powersim.support.arrays import Floats

_RELATIVE, _ABSOLUTE = 1e-8, 1e-10
# scipy cannot put a state back onto a limit, and chatters on a hard one. So it is drawn there at this rate.
_PULL = 1e4
_COUPLED_STATES = 3000


def _options(equations: RightHandSide, method: str, stable_step: float) -> dict[str, Any]:
    def jacobian(t: float, x: Floats) -> Any:
        equations(x)
        model = LinearModel.at(equations.work.system, equations.rows, _PULL)
        if method == "LSODA":  # it takes no sparse matrix
            return model.reduced(model.rates, model.states)
        # The network fills in every pair of machines. A large grid does without, since it is not stiff.
        if len(x) > _COUPLED_STATES:
            return model.block(model.rates, model.states)
        return csc_array(model.reduced(model.rates, model.states))

    # Past its stability limit an explicit method turns rounding into noise at the level of its tolerance.
    return {"jac": jacobian} if method in ("Radau", "BDF", "LSODA") else {"max_step": stable_step}


def run_scipy(
    work: Workspace, scenario: int, method: str, changes: Records, tape: Tape, stable_step: float
) -> None:
    """Up to the tape's last time."""
    equations = RightHandSide(work, scenario, tape)
    rows, own_changes = equations.rows, changes[scenario]
    rows[layout.LIMIT_GAIN] = _PULL
    options = _options(equations, method, stable_step) | {"rtol": _RELATIVE, "atol": _ABSOLUTE}

    def rates(t: float, x: Floats) -> Floats:
        free, limited = equations(x)
        return free + (limited - x) * _PULL

    equations.accept(rows[layout.TIME], equations.x.copy(), changes)
    while not rows[layout.IS_DONE]:
        end = min(own_changes["time"][int(rows[layout.NEXT_CHANGE])], tape.times[-1])
        solver = getattr(scipy.integrate, method)(
            rates, rows[layout.TIME], equations.x.copy(), end, **options
        )
        while solver.status == "running" and not rows[layout.IS_DONE]:
            solver.step()
            if solver.status == "failed" or not np.isfinite(solver.y).all():
                rows[layout.FAILURE_TIME] = rows[layout.TIME]
                return
            passed = tape.times[
                int(rows[layout.NEXT_SAMPLE]) : np.searchsorted(tape.times, solver.t - SIMULTANEOUS)
            ]
            if len(passed):
                for time, x in zip(passed, solver.dense_output()(passed).T, strict=True):
                    equations.accept(time, x, changes)
            equations.accept(solver.t, solver.y, changes)
