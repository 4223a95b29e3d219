"""Stepping, statuses, and what sets the step."""

import signal
import time

import numpy as np
import pytest

import powersim
from powersim import Fault, GeneratorTrip, InputError, LineClose, LineTrip, LoadStep, Simulation, simulate
from powersim.engine import simulation as stepping
from powersim.models.registry import model
from powersim.models.signals import sqrt
from tests.simulator.comparisons import relative_rms

EVENTS = [Fault(8, 0.213, 0.3), LineTrip(8, 9, "1", 0.3), LoadStep(7, 40, 10, 0.5)]


@pytest.mark.parametrize("solver", ["fast", "DOP853"])
def test_steps_give_the_same_trace_as_one_run(kundur, solver):
    signals = ["dvref", "dw", "vm", "va", "p"]
    whole = simulate(kundur, EVENTS, duration=2, rate=20, prbs=0.02, signals=signals, solver="DOP853").traces
    simulation = Simulation(kundur, EVENTS, signals=signals, solver=solver)
    stepped = np.concatenate([simulation.advance(0.05, held[None, :4]) for held in whole.values[:-1]])
    assert simulation.channels == whole.channels and simulation.time == pytest.approx(2)
    assert (stepped[:, :4] == whole.values[:-1, :4]).all()
    tolerance = 1e-3 if solver == "fast" else 1e-6
    assert (np.abs(stepped - whole.values[1:]).max(axis=0) < tolerance * np.ptp(whole.values, axis=0))[
        4:
    ].all()


def test_scenarios_do_not_depend_on_their_neighbours(kundur):
    rng = np.random.default_rng(0)
    events = [[Fault(5 + k % 7, 0.1 + k / 100, 0.35, 0.05)] * (k % 3 > 0) for k in range(20)]
    held = rng.uniform(-0.02, 0.02, (6, 20, 4))
    together, turned = (Simulation(kundur, own, 20, ["dw", "vm"]) for own in (events, events[::-1]))
    alone = Simulation(kundur, events[17], signals=["dw", "vm"])
    for dvref in held:
        values = together.advance(0.1, dvref)
        assert (values == turned.advance(0.1, dvref[::-1])[::-1]).all()
        assert values[17] == pytest.approx(alone.advance(0.1, dvref[17])[0], abs=1e-9)


def test_a_held_input_ends_with_its_advance_and_adds_to_events(kundur):
    simulation = Simulation(kundur, [powersim.ReferenceStep(2, "1", 0.01, 0.15)], 3, ["dvref"])
    assert simulation.advance(0.1, [0.02, 0.02, 0, 0])[2] == pytest.approx([0.02, 0.02, 0, 0])
    assert simulation.advance(0.1, [0.02, 0.02, 0, 0])[2] == pytest.approx([0.02, 0.03, 0, 0])
    assert simulation.advance(0.1)[2] == pytest.approx([0, 0.01, 0, 0])


def test_a_run_that_pauses_after_every_step_is_the_same(kundur, monkeypatch):
    whole = simulate(kundur, EVENTS, duration=1, signals=["dw", "va"]).traces.values
    monkeypatch.setattr(stepping, "_ROWS_BETWEEN_PAUSES", 0)
    assert (simulate(kundur, EVENTS, duration=1, signals=["dw", "va"]).traces.values == whole).all()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer that sends signals")
def test_an_interrupt_ends_a_long_run(kundur):
    simulation = Simulation(kundur, count=4000)
    simulation.advance(0.01)
    earlier = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    start = time.process_time()
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            simulation.advance(100_000)  # hours of work
    finally:
        signal.signal(signal.SIGVTALRM, earlier)
    assert time.process_time() - start < 30
    time.sleep(1)
    start = time.process_time()
    time.sleep(0.3)
    assert time.process_time() - start < 0.1  # no other thread goes on with it


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda case: Simulation(case, count=0), "count"),
        (lambda case: Simulation(case, [[], []], count=3), "lists for 2 scenarios"),
        (lambda case: Simulation(case, ["fault"]), "not an event"),
        (lambda case: Simulation(case, count=10**9), "past the limit"),
        (lambda case: Simulation(case, signals=["exciter.none"]), "they have .*exciter.sensed-voltage"),
        (lambda case: Simulation(case, buses=[7]), "no dw to record at those buses"),
        (lambda case: Simulation(case).advance(-1), "seconds"),
        (lambda case: Simulation(case).advance(1, [0.1, 0.2]), r"shape \(1, 4\)"),
        (lambda case: Simulation(case).advance(1, np.nan), "not finite"),
        (lambda case: Simulation(case).record([2, 1]), "rises"),
        (
            lambda case: Simulation(powersim.without_model(case, "2_1", "exciter")).advance(1, 0.01),
            "2_1 has no exciter",
        ),
        (lambda case: Simulation(case, [LineClose(7, 8, "1", 1)]), "no earlier event"),
        (lambda case: Simulation(case, [powersim.SourceStep(1, "1", 0.1, 0, 1)]), "not an infinite bus"),
    ],
)
def test_mistakes_are_named(kundur, call, message):
    with pytest.raises(InputError, match=message):
        call(kundur)


def test_one_scenario_that_diverges_spares_the_others(valley, own_models):
    @model("governor", "")
    def brittle(p, s, unit):
        return sqrt(1.0 - (unit.dw * 500.0) ** 2) * unit.tm0  # no number once the speed is 0.2% off

    case = powersim.with_model(valley, "2_1", "BRITTLE")
    simulation = Simulation(case, [[Fault(4, 0.1, 0.3)], [], [LoadStep(5, 1, 0, 0)]], 3)
    values = simulation.advance(1)
    assert np.isnan(values[0]).all() and np.isfinite(values[1:]).all()
    assert list(simulation.outcomes.status) == ["diverged", "ok", "ok"]
    with pytest.raises(powersim.SimulationError, match=r"past 0\.\d+ s"):
        Simulation(case, [Fault(4, 0.1, 0.3)]).advance(1)


def test_statuses(valley):
    islanding = [LineTrip(3, 1, "1", 1)]
    simulation = Simulation(valley, [[], islanding, [Fault(4, 1, 1.8)], [Fault(6, 1, 4, 0.02)]], 4)
    speeds = simulation.record(np.arange(401) / 100)["dw"]
    outcomes = simulation.outcomes
    assert list(outcomes.status[:3]) == ["ok", "frequency_collapse", "lost_synchronism"]
    assert outcomes.status[3] != "voltage_collapse"  # the voltage is low only while the fault is on
    assert outcomes.collapse_time[1] == pytest.approx(
        (np.abs(speeds[1]).max(axis=1) > 0.05).argmax() / 100, abs=0.02
    )
    assert np.isnan(outcomes.collapse_time[[0, 2]]).all() and list(outcomes.islands) == [1, 2, 1, 1]


def test_solvers_agree_on_a_voltage_collapse(load):
    case = load(load_p=(0, 0, 1), load_q=(0, 0, 1))
    trips = [GeneratorTrip(1, unit, 0.1) for unit in "12"]
    runs = [simulate(case, trips, duration=1.5, signals=["vm"], solver=s) for s in ("fast", "LSODA", "Radau")]
    for run in runs:
        assert (run.status, run.collapse_time) == ("voltage_collapse", pytest.approx(0.1))
        assert run.traces["vm_5"] == pytest.approx(runs[0].traces["vm_5"], abs=1e-3)


def test_the_slip_time_depends_on_neither_solver_nor_rate(kundur):
    slow, fine = (
        simulate(kundur, [Fault(5, 1, 1.6)], duration=2, rate=rate, solver=s, signals=["delta"])
        for rate, s in ((1, "DOP853"), (1000, "fast"))
    )
    moved = fine.traces.values - fine.traces.values[0]
    assert slow.slip_time == pytest.approx(fine.slip_time, abs=1e-3)
    assert fine.slip_time == pytest.approx((np.ptp(moved, axis=1) > np.pi).argmax() / 1000, abs=1e-3)


def test_reclosing_brings_a_dead_bus_back(valley):
    run = simulate(
        valley, [LineTrip(5, 6, "1", 1), LineClose(6, 5, "1", 1.3)], duration=60, signals=["vm", "p"]
    )
    assert run.traces["vm_6"][100:130].max() == 0 == run.traces["p_5_6_1"][129] and run.dead_buses == 0
    assert run.traces.values[-1] == pytest.approx(run.traces.values[0], rel=1e-3)


def test_a_resistive_fault_is_a_load(valley):
    vm = powersim.power_flow(valley).vm[4]
    faulted, loaded = (
        simulate(valley, [event], duration=2).traces.values
        for event in (Fault(5, 1, 9, 0, 2.0), LoadStep(5, 50 * vm**2, 0, 1))
    )
    assert relative_rms(faulted, loaded) < 1e-9


def test_an_infinite_bus_steps_in_voltage_and_frequency(load, raw_text):
    case = powersim.with_model(load(raw_text.replace("0,0.24,", "0,1e-6,")), "2_1", "GENCLS", H=0, D=0)
    traces = simulate(
        case, [powersim.SourceStep(2, "1", -0.03, -0.1, 1)], duration=40, signals=["dw", "vm"]
    ).traces
    assert traces["vm_2"][100:] == pytest.approx(0.99, abs=1e-5)
    assert traces["dw_1_1"][-1] == pytest.approx(-0.1 / 50, rel=1e-3)


@pytest.mark.parametrize(
    ("slot", "name"), [("exciter", "TR"), ("exciter", "TA"), ("stabilizer", "T2"), ("machine", "Td02")]
)
@pytest.mark.parametrize("time_constant", [2e-4, 2e-3])
def test_a_fast_lag_neither_sets_the_step_nor_loses_accuracy(kundur, slot, name, time_constant):
    case = powersim.with_parameters(kundur, "1_1", slot, **{name: time_constant})
    # T2 is under a lead, which shortens the step by its square root.
    assert Simulation(case)._control.longest_step >= (0.02 if name != "T2" else 0.28 * time_constant**0.5)
    options = {"duration": 1.5, "prbs": 0.02, "signals": ["dw"]}
    fast, exact = (simulate(case, EVENTS, solver=s, **options).traces.values for s in ("fast", "LSODA"))
    assert relative_rms(fast, exact) < (2e-3 if name == "T2" else 1e-3)
