"""The power flow of one case, in engineering units."""

from dataclasses import dataclass

import numpy as np

from powersim.cases.case import Case
from powersim.network.admittance import Network
from powersim.network.newton import NewtonSolver
from powersim.support.arrays import Floats


@dataclass(frozen=True)
class PowerFlow:
    """`vm` (p.u.) and `va` (radians) by bus number, and `p_mw` and `q_mvar` by generator name."""

    buses: tuple[int, ...]
    vm: Floats
    va: Floats
    generators: tuple[str, ...]
    p_mw: Floats
    q_mvar: Floats


def power_flow(case: Case) -> PowerFlow:
    """Solve by Newton's method, with reactive limits, and with taps and switched shunts held."""
    point = NewtonSolver(Network(case)).solve_case()
    shown = np.flatnonzero([bus.number > 0 for bus in case.buses])
    generation = point.generation[:, 0] * case.base_mva
    return PowerFlow(
        buses=tuple(case.buses[k].number for k in shown),
        vm=np.abs(point.voltage[shown, 0]),
        va=point.unknowns[shown, 0],
        generators=tuple(unit.name for unit in case.generators),
        p_mw=generation.real,
        q_mvar=generation.imag,
    )
