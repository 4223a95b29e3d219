"""`powersim.Simulation`: inputs, late events, snapshots, studies, resets and measurements."""

import numpy as np
import pytest

import powersim
from powersim import Fault, InputError, LineClose, LineTrip, LoadStep, Simulation
from powersim.datasets.pmu import Pmus
from powersim.engine import simulation as engine
from tests.simulator.diagrams import TYPICAL

KUNDUR = powersim.load_case("kundur")
FAULT = Fault(8, 0.3, 0.38, 0.01)
STUDY = powersim.load_study("kundur-mixed").changed(count=20, duration=7, rate=10, measurement=None)


def steps(simulation, count, seconds=0.1, **inputs):
    return np.stack([simulation.advance(seconds, **inputs) for _ in range(count)], axis=1)


def assert_close(values, expected, share=2e-3):
    assert np.abs(values - expected).max() < share * np.ptp(expected, axis=-2).max()


def test_a_held_load_is_a_load_step():
    simulation = Simulation(KUNDUR, count=3, signals=["vm"])
    assert simulation.inputs["dload"] == ["7", "9"]
    values = np.hstack([steps(simulation, 10, dload=[[0, 0], [0, 50 + 20j], [0, 0]]), steps(simulation, 10)])
    events = [LoadStep(9, 50, 20, 0), LoadStep(9, -50, -20, 1 + 1e-6)]
    assert_close(
        values[1], powersim.simulate(KUNDUR, events, duration=2, rate=10, signals=["vm"]).traces.values[1:]
    )
    assert np.ptp(values[0], axis=0).max() < 1e-9


@pytest.mark.parametrize(
    "governor", ["TGOV1", "GAST", "IEESGO", "IEEEG1", "WSIEG1", "HYGOV", "IEEEG3", "GGOV1"]
)
def test_a_power_reference_moves_each_governors_steady_output_by_as_much(governor):
    from powersim.engine.inputs import Inputs
    from powersim.engine.linear_model import LinearModel

    case = powersim.with_model(KUNDUR, "1_1", governor, **TYPICAL[governor])
    system = engine.schedule_for(case, [[]], ["pm"], [1]).system
    model, row = LinearModel.at_start(system), Inputs(system).rows("dpref")[:1]
    own = [
        k
        for k, name in enumerate(system.state_names)
        if name.startswith("governor") and name.endswith("_1_1")
    ]
    slopes = model.block(
        np.append(model.rates[own], engine.Channels(system).rows), np.append(model.states[own], row)
    )
    a = slopes.toarray()
    gain = a[-1, -1] - a[-1, :-1] @ np.linalg.lstsq(a[:-1, :-1], a[:-1, -1])[0]
    if governor == "GGOV1":  # its droop is on the electrical power, so with that held it integrates
        assert a[:-1, -1].max() > 0
    else:
        assert gain == pytest.approx(900, rel=0.25 if governor in ("HYGOV", "WSIEG1") else 1e-6)


def test_power_and_reactive_set_points():
    plant = powersim.with_parameters(powersim.load_case("kundur-ibr"), "2_1", "plant", REFFLAG=0, DDN=0)
    simulation = Simulation(plant, count=3, signals=["pe", "qe"], buses=[2])
    assert simulation.inputs["dqref"] == [None, "2_1", None, None]
    inputs = np.zeros((2, 3, 4))
    inputs[0, 1, 1], inputs[1, 2, 1] = -0.02, 0.02
    values = simulation.advance(25, dpref=inputs[0], dqref=inputs[1])
    assert values[1:] - values[0] == pytest.approx(np.array([[-18, 0], [0, 18]]), abs=0.3)
    with pytest.raises(InputError, match="1_1 has no reactive power reference"):
        simulation.advance(0.1, dqref=0.01)
    ungoverned = Simulation(powersim.load_case("kundur-pss"), signals=["pm"])
    assert ungoverned.latest[0] + 9 == pytest.approx(ungoverned.advance(0.1, dpref=0.01)[0])


def test_steps_on_several_threads_are_the_same(monkeypatch):
    dvref = np.random.default_rng(0).normal(0, 0.01, (40, 4))
    alone = steps(Simulation(KUNDUR, [FAULT], 40), 6, dvref=dvref)
    monkeypatch.setattr(engine, "_VALUES_PER_THREAD", 1)
    assert np.array_equal(steps(Simulation(KUNDUR, [FAULT], 40), 6, dvref=dvref), alone)


def test_events_added_while_running_act_as_if_given_at_first():
    first = [FAULT, LineTrip(7, 8, "1", 0.38), LineClose(7, 8, "1", 1.5)]
    later = [
        LoadStep(9, 30, 0, 0.5),
        LineClose(7, 8, "1", 0.8),
        LineTrip(7, 8, "1", 1.2),
        powersim.GeneratorTrip(4, "1", 1.9),
    ]
    simulation = Simulation(KUNDUR, first, 3, ["vm"])
    before = steps(simulation, 5)
    simulation.add_events(later[:1], [1])
    simulation.add_events(later[1:], [False, True, False])
    values = np.hstack([before, steps(simulation, 15)])
    for scenario, events in enumerate([first, first + later]):
        expected = powersim.simulate(KUNDUR, events, duration=2, rate=10, signals=["vm"]).traces.values[1:]
        assert_close(np.delete(values[scenario], 4, 0), np.delete(expected, 4, 0))


def test_an_event_that_is_refused_changes_nothing():
    simulation = Simulation(KUNDUR, [[LineTrip(7, 8, "1", 0.1)], []], 2)
    simulation.advance(0.5)
    snapshot, expected = simulation.snapshot(), simulation.advance(0.5)
    simulation.restore(snapshot)
    for event, message in [
        (LineClose(7, 8, "1", 0.6), "no earlier event"),
        (FAULT, "in the past"),
        (LoadStep(8, 10, 0, 1), "among the first `events`"),
    ]:
        with pytest.raises(InputError, match=message):
            simulation.add_events([event])
    assert np.array_equal(simulation.advance(0.5), expected)


def test_a_snapshot_replays_exactly():
    measurement = {"pmu": "P", "delay": [0, 0.1], "dropouts": 0.1, "noise": {"freq": 1e-3}, "rate": 50}
    simulation = Simulation(STUDY, count=4, signals=["dw", "freq"], measurement=measurement)
    steps(simulation, 3, dvref=0.01)
    snapshot = simulation.snapshot()

    def go_on():
        simulation.add_events([Fault(7, 0.5, 0.55)], 2)
        first = steps(simulation, 5, dload=20)
        simulation.reset([1])
        return np.hstack([first, steps(simulation, 5)])

    expected = go_on()
    for _ in range(2):
        simulation.restore(snapshot)
        assert np.array_equal(go_on(), expected, equal_nan=True)
    with pytest.raises(InputError, match="another simulation"):
        Simulation(KUNDUR).restore(snapshot)


def test_a_studys_scenarios_are_its_datasets_and_each_is_reset_alone(tmp_path):
    powersim.generate(STUDY.changed(signals=["dw"]), tmp_path / "data.h5")
    with powersim.open_dataset(tmp_path / "data.h5") as data:
        expected = np.array([data[k].truth.values for k in range(20)])
    simulation = Simulation(STUDY, count=5, signals=["dw"])
    early = steps(simulation, 20)
    assert not simulation.reset([1, 3])[[1, 3]].any()
    simulation.reset(4, numbers=17)
    late = steps(simulation, 50)
    assert simulation.numbers.tolist() == [0, 5, 2, 6, 17]
    assert simulation.clocks == pytest.approx([7, 5, 7, 5, 5])
    assert_close(early, expected[:5, 1:21])
    assert_close(late[[0, 2]], expected[[0, 2], 21:])
    assert_close(late[[1, 3, 4]], expected[[5, 6, 17], 1:51])


def test_a_reset_clears_outcomes_inputs_and_added_events():
    simulation = Simulation(KUNDUR, [Fault(7, 0.1, 1.5)], 3)
    first = steps(simulation, 30, dvref=0.01)
    slip = simulation.outcomes.slip_time[0]
    simulation.add_events([LineTrip(1, 5, "1", 3.1)])
    simulation.reset([0])
    assert simulation.is_ok.tolist() == [True, False, False]
    assert_close(steps(simulation, 30, dvref=0.01)[0, :10], first[0, :10])
    assert simulation.outcomes.slip_time == pytest.approx([slip] * 3, abs=1e-3)
    assert simulation.outcomes.islands.tolist() == [1, 2, 2]


@pytest.mark.parametrize("pmu", ["P", "M"])
def test_reports_are_the_pmus_and_come_after_their_window_and_delay(pmu):
    model = {"pmu": pmu, "rate": 30, "delay": 0.1}
    simulation = Simulation(KUNDUR, [FAULT], 3, ["freq"], buses=[7], measurement=model)
    exact = Simulation(KUNDUR, [FAULT], signals=["freq", "vm", "va"], buses=[7])
    pmus = Pmus(pmu, KUNDUR, exact.channels, 30)
    reports = pmus.push(exact.record(pmus.times_for(60)))["freq"][0]
    late = int(np.ceil(pmus.latency * 30)) + 3
    expected = np.vstack([np.full((late - 1, 1), 60.0), reports])[:60]
    assert simulation.channels == ("freq_7",)
    assert_close(steps(simulation, 60, 1 / 30)[0], expected)
    simulation.reset([1])
    assert_close(steps(simulation, 120, 1 / 60)[1, 1::2], expected)


def test_noise_and_dropouts_have_their_sizes():
    model = {"noise": {"dw": 1e-4}, "dropouts": 0.2, "dropout_duration": 0.06}
    simulation = Simulation(KUNDUR, count=32, signals=["dw", "dvref"], measurement=model)
    values = steps(simulation, 100, 0.02)
    assert np.isnan(values[..., :4]).mean() == pytest.approx(0.2, abs=0.02)
    assert np.nanstd(values[..., :4]) == pytest.approx(1e-4, rel=0.05)
    assert not values[..., 4:].any() and np.abs(simulation.truth).max() < 1e-12


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Simulation(KUNDUR, measurement={"dealy": 1}), "dealy: unknown key"),
        (lambda: Simulation(KUNDUR, measurement={"pmu": "P"}), "needs one of"),
        (lambda: Simulation(KUNDUR, measurement={"delay": 1e9}), "limit"),
        (lambda: Simulation(STUDY.changed(count=10**7)), "limit"),
        (lambda: Simulation(KUNDUR).advance(0.1, dload=[1, 2, 3]), "buses with a load"),
        (lambda: Simulation(KUNDUR).advance(0.1, dload=np.nan), "not finite"),
        (lambda: Simulation(KUNDUR).reset([3]), "indices below 1"),
        (lambda: Simulation(STUDY).reset(numbers=99), "scenario_numbers"),
    ],
)
def test_mistakes(call, message):
    with pytest.raises(InputError, match=message):
        call()
