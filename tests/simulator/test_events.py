from dataclasses import replace

import numpy as np
import pytest

import powersim
from powersim import Fault, GeneratorTrip, InputError, LineTrip, LoadStep, ReferenceStep, simulate


@pytest.mark.parametrize("shares", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.3, 0.3, 0.4)])
@pytest.mark.parametrize("reactance", [0, 1e-4])
def test_solid_fault_at_any_bus_runs_through_clearing(kundur, valley, shares, reactance):
    for case in (replace(c, load_p=shares, load_q=shares) for c in (kundur, valley)):
        for bus in case.buses:
            run = simulate(case, [Fault(bus.number, 0.1, 0.15, reactance)], duration=1, signals=["dw", "vm"])
            voltage = run.traces[f"vm_{bus.number}"]
            assert np.isfinite(run.traces.values).all()
            assert voltage[10:15].max() < 0.01 and voltage[-1] > 0.6


def test_event_off_the_sample_grid_acts_at_its_time(valley):
    off = simulate(valley, [Fault(5, 1.0037, 1.0712)], duration=2).traces.values
    on = simulate(valley, [Fault(5, 1.0037, 1.0712)], duration=2, rate=10_000, signals=["dw", "pe"]).traces
    assert np.abs(off - on.values[::100, :3]).max() < 2e-6
    assert on["pe_1_1"][10036] > 100 > on["pe_1_1"][10037]
    assert np.abs(off - simulate(valley, [Fault(5, 1.0, 1.07)], duration=2).traces.values).max() > 1e-4


def test_one_of_two_units_on_a_bus_trips(valley):
    run = simulate(valley, [GeneratorTrip(1, "2", 1), GeneratorTrip(1, "2", 2)], signals=["dw", "pe"])
    traces = run.traces
    assert np.isfinite(traces["dw_1_2"][:100]).all() and np.isnan(traces["dw_1_2"][100:]).all()
    assert (traces["pe_1_2"][100:] == 0).all()
    assert traces["pe_1_1"][-1] > traces["pe_1_1"][0] + 20 and -0.1 < traces["dw_1_1"][-1] < 0
    assert run.in_synchronism


@pytest.mark.parametrize("shares", [(1, 0, 0), (0, 0, 1)])
def test_dead_island_goes_to_zero_volts(valley, shares):
    run = simulate(replace(valley, load_p=shares), [LineTrip(6, 5, "1", 1)], signals=["vm"])
    assert (run.islands, run.dead_buses) == (1, 1)
    assert (run.traces["vm_6"][100:] == 0).all() and run.traces["vm_5"][100:].min() > 0.9


def test_islands_with_machines_go_on_and_may_drift_apart(kundur):
    run = simulate(kundur, [LineTrip(7, 8, circuit, 1) for circuit in "12"])
    assert (run.islands, run.dead_buses, run.in_synchronism) == (2, 0, True)
    assert run.traces["dw_1_1"][-1] > 0.003 and run.traces["dw_3_1"][-1] < -0.003


def test_bus_with_nothing_left_on_it(kundur):
    trips = [LineTrip(8, other, circuit, 1) for other in (7, 9) for circuit in "12"]
    run = simulate(kundur, trips, signals=["vm"], duration=2)
    assert (run.islands, run.dead_buses) == (2, 1) and run.traces["vm_8"][-1] == 0


@pytest.mark.parametrize("solver", ["fast", "DOP853"])
def test_loss_of_synchronism_is_reported(kundur, solver):
    assert 1.2 < simulate(kundur, [Fault(5, 1, 1.6)], duration=2.5, solver=solver).slip_time < 2


@pytest.mark.parametrize(("shares", "exponent"), [((1, 0, 0), 2), ((0, 1, 0), 1), ((0, 0, 1), 0)])
def test_load_step_follows_the_load_model(kundur, shares, exponent):
    lossless = tuple(replace(branch, impedance=1j * branch.impedance.imag) for branch in kundur.branches)
    case = replace(kundur, load_p=shares, branches=lossless)
    traces = simulate(case, [LoadStep(8, 80, 30, 0.5)], duration=2, signals=["pe", "vm"]).traces
    loads = {7: 967, 9: 1767, 8: 80 * (traces.t >= 0.5)}
    drawn = sum(mw * (traces[f"vm_{bus}"] / traces[f"vm_{bus}"][0]) ** exponent for bus, mw in loads.items())
    assert traces.select("pe_*").values.sum(axis=1) == pytest.approx(drawn, rel=1e-4)


def test_reference_step_adds_to_the_prbs(kundur):
    plain = simulate(kundur, prbs=0.01).traces["dvref_2_1"]
    stepped = simulate(kundur, [ReferenceStep(2, "1", 0.05, 3.005)], prbs=0.01).traces
    assert stepped["dvref_2_1"] - plain == pytest.approx(0.05 * (stepped.t > 3.005))


def test_bus_frequency_and_angle_follow_the_rotors(valley):
    traces = simulate(valley, [LoadStep(5, 30, 0, 1)], duration=30, signals=["dw", "freq", "va"]).traces
    assert traces["freq_5"][0] == pytest.approx(50)
    assert traces["freq_5"][-1] - 50 == pytest.approx(50 * traces["dw_1_1"][-1], rel=0.01)
    assert traces["va_5"][-1] < -10
    assert np.diff(traces["va_5"])[-1] * 100 / (2 * np.pi) == pytest.approx(
        traces["freq_5"][-1] - 50, rel=0.01
    )


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        ([Fault(99, 1, 2)], {}, "no bus 99"),
        ([Fault(7, 11, 12)], {}, "outside the run"),
        ([LineTrip(7, 8, "3", 1)], {}, "circuits there are 1, 2"),
        ([GeneratorTrip(5, "1", 1)], {}, "no machine"),
        ([LoadStep(7, float("nan"), 0, 1)], {}, "not finite"),
        ([], {"signals": ["speed"]}, "unknown signal"),
        ([], {"solver": "euler"}, "unknown solver"),
        ([], {"duration": 1e4, "rate": 1e5}, "past the limit"),
        ([], {"duration": float("nan")}, "two samples"),
        ([], {"prbs": -1}, "amplitude"),
    ],
)
def test_mistakes_are_named(kundur, events, options, message):
    with pytest.raises(InputError, match=message):
        simulate(kundur, events, **options)


def test_prbs_needs_an_exciter():
    with pytest.raises(InputError, match="no exciters"):
        simulate(powersim.load_case("kundur-manual"), prbs=0.02)
