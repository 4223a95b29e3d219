"""The Cramer-Rao bound on modes from ten minutes of ambient data: python -m benchmarks.oscillation_bound DATA

It grants the estimator every state and every load, without measurement noise, and leaves unknown only how the
loads and the modes below 1 Hz act on one another. An eigenvalue's variance is then the intensity of the noise
that drives its coordinate, over the duration and over the part of that coordinate's variance which the
others do not explain. For a lone mode, both standard errors are sqrt(damping ratio / (omega T)).
"""

import sys
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.special import erf

import powersim
from benchmarks.oscillation_data import CALM_DURATION, CASES, is_inter_area
from powersim.engine.inputs import Inputs
from powersim.engine.linear_model import LinearModel
from powersim.engine.prepared import grid_of, nominal_system
from powersim.engine.schedule import load_rows
from powersim.engine.simulation import features_for
from powersim.models.loads import admittance_of

LOAD_POLE = -1.0  # of the studies' ambient noise


def driven_by_loads(case):
    """A and B, where each input scales one bus's load."""
    grid = grid_of(case)
    system = nominal_system(grid, features_for(grid, (), ("dw",), None))
    buses = np.flatnonzero(grid.network.load_parts.any(axis=0))
    v, parts = system.point.voltage[buses, 0], load_rows(Inputs(system), buses)
    current, g = system.voltage_rows[buses] + system.plan.source - system.plan.voltage, parts[0][0]
    places = np.r_[current, current, current + 1, current + 1], np.r_[g, g + 1, g, g + 1]
    slopes = LinearModel.at_start(system).slopes
    drawn = coo_array((np.r_[-v.real, v.imag, -v.imag, -v.real], places), slopes.shape)
    model, y = LinearModel(system, (slopes + drawn).tocsr()), admittance_of(system.point.load[buses, 0], v)
    both = model.reduced(model.rates, np.concatenate([model.states, *(rows for rows, _ in parts)]))
    a, b = np.hsplit(both, [len(both)])
    return a, b @ np.vstack([np.diag(y.imag if part else y.real) for _, part in parts])


def standard_errors(case):
    """Of each inter-area mode's damping ratio, and of its frequency as a share."""
    a, b = driven_by_loads(case)
    poles, left = np.linalg.eig(a.T)
    hz, damping = poles.imag / (2 * np.pi), -poles.real / (abs(poles) + 1e-12)
    near = (abs(hz) > 0.2) & (abs(hz) < 1) & (damping < 0.25)
    drives = left.T[near] @ b / (poles[near, None] - LOAD_POLE)
    drives = np.vstack([drives / np.linalg.norm(drives, axis=1, keepdims=True), np.eye(b.shape[1])])
    every = np.append(poles[near], [LOAD_POLE] * b.shape[1])
    precision = np.linalg.inv(-drives @ drives.conj().T / (every[:, None] + every.conj())).diagonal().real
    errors = (np.sqrt(precision / (2 * CALM_DURATION)) / abs(every))[: near.sum()]
    return [x for x in zip(hz[near], damping[near], errors, strict=True) if is_inter_area(*x[:2])]


def main():
    rows = []
    for name, paths in CASES.items():
        for hz, damping, error in standard_errors(powersim.load_case(*(Path(sys.argv[1], x) for x in paths))):
            rows.append(within := erf(np.array([0.01, 0.015]) / error / np.sqrt(2)))
            print(f"{name}, {hz:.2f} Hz, {damping:.1%}: error {error:.4f}, within {within.round(2)}")
    print("At best, within 1% and within 0.015:", np.mean(rows, axis=0).round(3))


if __name__ == "__main__":
    main()
