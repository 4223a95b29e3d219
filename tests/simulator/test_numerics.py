from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import powersim
from powersim.cases.case import Branch, Bus, Case, Device, Generator, Load
from powersim.engine import layout, step_limits
from powersim.engine.prbs import prbs_signs
from powersim.network.admittance import Network
from powersim.network.newton import NewtonSolver


def test_prbs_is_balanced_white_and_independent():
    signs = prbs_signs(np.random.default_rng(0).random((1, 4)), 20_000)[0]
    bits = signs > 0
    assert (bits[31:] == bits[:-31] ^ bits[13:-18]).all()
    assert np.abs(signs.mean(axis=0)).max() < 0.04
    assert np.abs(np.corrcoef(np.hstack([signs[1:], signs[:-1]]).T) - np.eye(8)).max() < 0.04


def random_grid(seed, size):
    """A meshed grid with taps and phase shifters, ZIP loads and classical machines."""
    rng = np.random.default_rng(seed)
    ends = [(k, int(rng.integers(1, k))) for k in range(2, size + 1)]
    ends += [tuple(map(int, 1 + rng.choice(size, 2, replace=False))) for _ in range(size // 2)]
    branches = tuple(
        Branch(
            a,
            b,
            str(k),
            0.005 + rng.uniform(0.02, 0.1) * 1j,
            0.01j,
            0.01j,
            1 + complex(*rng.normal(0, 0.01, 2)),
        )
        for k, (a, b) in enumerate(ends)
    )
    machine = {"machine": Device("GENCLS", (4.0, 1.0))}
    units = tuple(
        Generator(bus, "1", 0.3, 100, 1.02, bus, source_impedance=0.3j, devices=machine)
        for bus in range(1, size + 1, 3)
    )
    loads = tuple(Load(bus, *(rng.uniform(0, 0.06, 3) * (1 + 0.3j))) for bus in range(1, size + 1))
    buses = tuple(Bus(k, is_swing=k == 1) for k in range(1, size + 1))
    return Case("random", 100, 60, buses, loads, (), branches, units)


def dense_admittance(case):
    y = np.zeros((len(case.buses),) * 2, complex)
    for branch in case.branches:
        f, t, series = branch.from_bus - 1, branch.to_bus - 1, 1 / branch.impedance
        incidence = np.zeros(len(y), complex)
        incidence[[f, t]] = 1 / branch.tap, -1
        y += series * np.outer(incidence.conj(), incidence)
        y[[f, t], [f, t]] += branch.from_shunt, branch.to_shunt
    return y


@given(st.integers(0, 10**6), st.integers(2, 80))
def test_power_flow_and_faulted_network_against_dense_algebra(seed, size):
    case = random_grid(seed, size)
    flow, y = powersim.power_flow(case), dense_admittance(case)
    v = flow.vm * np.exp(1j * flow.va)
    load = np.array(
        [
            (one.power + one.current * vm + one.impedance * vm**2)
            for one, vm in zip(case.loads, flow.vm, strict=True)
        ]
    )
    made = np.zeros(size, complex)
    made[::3] = (flow.p_mw + 1j * flow.q_mvar) / 100
    assert v * (y @ v).conj() == pytest.approx(made - load, abs=1e-9)

    shunts = load.conj() / flow.vm**2
    shunts[::3] += 1 / 0.3j
    sources = (y + np.diag(shunts)) @ v
    shunts[-1] += 1 / 0.05j
    run = powersim.simulate(case, [powersim.Fault(size, 0, 1, 0.05)], duration=0.01, signals=["vm"])
    assert run.traces.values[0] == pytest.approx(
        np.abs(np.linalg.solve(y + np.diag(shunts), sources)), abs=1e-9
    )


@given(st.integers(0, 10**6), st.integers(2, 40))
def test_islands_against_scipy(seed, size):
    network = Network(random_grid(seed, size))
    closed = np.random.default_rng(seed).random(len(network.from_bus)) < 0.6
    graph = coo_array(
        (np.ones(closed.sum()), (network.from_bus[closed], network.to_bus[closed])), shape=(size, size)
    )
    ours, theirs = network.islands(np.flatnonzero(~closed)), connected_components(graph, directed=False)[1]
    assert ((ours[:, None] == ours) == (theirs[:, None] == theirs)).all()


def test_power_flow_jacobian_by_differences():
    case = random_grid(1, 12)
    units = (case.generators[0], *(replace(unit, regulated_bus=5) for unit in case.generators[1:]))
    solver = NewtonSolver(Network(replace(case, generators=units)))
    unknowns, state = solver.stored_start()
    unknowns += np.random.default_rng(0).normal(0, 0.03, unknowns.shape)
    rest = state, solver.scheduled.real, np.ones((12, 1))
    residual, entries = solver.linearise(unknowns, *rest)
    jacobian = coo_array((entries[:, 0], (solver.jacobian.rows, solver.jacobian.columns))).toarray()
    moved = [
        solver.linearise(unknowns + 1e-7 * e[:, None], *rest)[0] - residual for e in np.eye(len(unknowns))
    ]
    assert jacobian[1:] == pytest.approx(np.hstack(moved)[1:] / 1e-7, abs=1e-4)  # row 0 pins the swing angle


def test_fast_solver_is_of_fourth_order(monkeypatch):
    case, errors = random_grid(3, 9), []
    events = [powersim.Fault(5, 0, 0.08, 0.05)]
    exact = powersim.simulate(case, events, duration=1, rate=25, solver="DOP853").traces.values
    for step in (0.01, 0.005):
        monkeypatch.setattr(step_limits, "_LONGEST_STEP", step)
        errors.append(
            np.abs(powersim.simulate(replace(case), events, duration=1, rate=25).traces.values - exact).max()
        )
    assert errors[0] / errors[1] == pytest.approx(16, rel=0.15)


def test_a_state_on_a_moving_limit_does_not_shorten_the_step():
    exciter = Device("ESDC2A", (0, 200, 0.05, 0, 0, 2.5, -2.5, 1, 0.5, 0.05, 1, 0, 0, 0, 0, 0))
    case = powersim.load_case("kundur-manual")
    case = replace(
        case, generators=[replace(u, devices={**u.devices, "exciter": exciter}) for u in case.generators]
    )
    events = [powersim.ReferenceStep(bus, "1", 0.5, 0) for bus in (1, 2, 3, 4)]
    simulation = powersim.Simulation(case, events, signals=["efd"])
    exact = powersim.simulate(case, events, duration=3, rate=1, signals=["efd"], solver="LSODA")
    for efd in exact.traces.values[1:]:
        assert simulation.advance(1)[0] == pytest.approx(efd, abs=2e-3)
        assert simulation._work[layout.PROPOSED_STEP] > 0.01


@pytest.mark.parametrize("inertia", [0.0, 3.0])
def test_a_grid_of_one_bus(inertia):
    unit = Generator(1, "1", 0.5, 100, 1.0, 1, devices={"machine": Device("GENCLS", (inertia, 0.0))})
    case = Case("one", 100, 60, (Bus(1, is_swing=True),), (Load(1, 0.5),), (), (), (unit,), load_p=(0, 0, 1))
    speed = powersim.simulate(case, [powersim.LoadStep(1, 3, 0, 0)], duration=1).traces.values[-1]
    assert speed == pytest.approx(-0.03 / 6 if inertia else 0, abs=1e-6)
    assert not powersim.find_modes(case).modes
