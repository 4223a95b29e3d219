"""Small-signal analysis: the electromechanical modes and their shapes."""

import math
from dataclasses import dataclass

import numpy as np

from powersim.cases.case import Case
from powersim.engine.prepared import nominal_system
from powersim.engine.right_hand_side import RightHandSide
from powersim.engine.system import Features
from powersim.support.arrays import Complexes
from powersim.support.errors import require_at_most

MAX_STATES = 15_000
_NEUTRAL = 1e-4  # 1/s
# A mode is electromechanical if it oscillates in this band, and the rotors have this share in it.
_BAND_HZ = (0.1, 10.0)
_LARGEST_DAMPING = 0.6
_ROTOR_SHARE = 0.2


@dataclass(frozen=True)
class Mode:
    """`shape` is each machine's speed in the mode, with the largest as 1.

    `rotor_share` is the part that rotor angles and speeds have in the mode's participation factors.
    """

    eigenvalue: complex
    rotor_share: float
    shape: dict[str, complex]

    @property
    def frequency_hz(self) -> float:
        return self.eigenvalue.imag / math.tau

    @property
    def damping_ratio(self) -> float:
        return -self.eigenvalue.real / abs(self.eigenvalue)


@dataclass(frozen=True)
class ModalAnalysis:
    """The electromechanical modes, slowest first, and every eigenvalue in 1/s."""

    modes: tuple[Mode, ...]
    eigenvalues: Complexes

    @property
    def is_stable(self) -> bool:
        """The common angle, and the common speed where nothing governs it, are neutral and do not count."""
        return bool((self.eigenvalues.real < _NEUTRAL).all())


def find_modes(case: Case) -> ModalAnalysis:
    """Linearise `case` at its power flow."""
    from scipy.linalg import eig

    system, _ = nominal_system(case, Features())
    require_at_most("states in an eigenanalysis", system.plan.state_count, MAX_STATES)
    if not system.plan.state_count:
        return ModalAnalysis((), np.zeros(0, complex))
    owners = np.flatnonzero(system.state_of("dw") >= 0)
    angles, speeds = system.state_of("delta")[owners], system.state_of("dw")[owners]
    jacobian = RightHandSide(system).jacobian()
    # Turning all rotors together changes nothing. Rounding there would split a double zero eigenvalue.
    rounding = jacobian[:, angles].sum(axis=1)
    if len(angles) and np.abs(rounding).max() < 1e-7 * np.abs(jacobian).max():
        jacobian[:, angles[0]] -= rounding
    eigenvalues, left, right = eig(jacobian, left=True, overwrite_a=True)
    modes = []
    for k in np.argsort(eigenvalues.imag):
        value = eigenvalues[k]
        if _BAND_HZ[0] < value.imag / math.tau < _BAND_HZ[1] and -value.real < _LARGEST_DAMPING * abs(value):
            participation = np.abs(left[:, k] * right[:, k])
            share = (participation[angles].sum() + participation[speeds].sum()) / participation.sum()
            if share > _ROTOR_SHARE:
                swings = np.zeros(len(case.machines), complex)
                swings[owners] = right[speeds, k]
                swings /= swings[np.abs(swings).argmax()]
                shape = {unit.name: complex(swing) for unit, swing in zip(case.machines, swings, strict=True)}
                modes.append(Mode(complex(value), float(share), shape))
    return ModalAnalysis(tuple(modes), eigenvalues)
