"""Screening, critical clearing times, and the extremes of a run."""

import csv
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import powersim
from powersim import Criteria, Fault, GeneratorTrip, InputError, LineTrip, Simulation
from powersim.cases.case import Branch, Bus, Case, Device, Generator
from powersim.engine.equipment import Features
from powersim.engine.prepared import grid_of, nominal_limits, nominal_system
from powersim.engine.simulation import LANES
from powersim.screening.clearing import critical_clearing_times
from powersim.screening.ringdown import weakest_swing


def one_machine(power, inertia):
    """Behind 0.3 p.u., at a bus that two lines of 0.4 p.u. join to an infinite one."""

    def unit(bus, output, reactance, h):
        devices = {"machine": Device("GENCLS", (h, 0.0))}
        return Generator(bus, "1", output, 100, 1.0, bus, source_impedance=1j * reactance, devices=devices)

    lines = tuple(Branch(1, 2, circuit, 0.4j) for circuit in "12")
    units = unit(1, power, 0.3, inertia), unit(2, 0, 1e-6, 0.0)
    return Case("one machine", 100, 60, (Bus(1), Bus(2, is_swing=True)), (), (), lines, units)


def equal_area_time(power, inertia):
    terminal = np.exp(1j * math.asin(0.2 * power))
    emf = terminal + 0.3j * (terminal - 1) / 0.2j
    first, most = np.angle(emf), abs(emf) / 0.7
    last = math.pi - math.asin(power / most)
    critical = math.acos(power * (last - first) / most + math.cos(last))
    return math.sqrt(4 * inertia * (critical - first) / (math.tau * 60 * power))


@pytest.mark.parametrize(("power", "inertia"), [(0.5, 3), (0.8, 5), (1.0, 3.5), (1.2, 8)])
def test_clearing_time_is_that_of_the_equal_area_criterion(power, inertia):
    found = powersim.screen(one_machine(power, inertia), buses=[1], cct=True, reactance=0).contingencies
    for one in found:
        assert 0 <= equal_area_time(power, inertia) - one.cct < 0.001 and not one.cct_is_capped


@pytest.fixture(scope="module")
def screening(kundur):
    return powersim.screen(kundur, cct=True, clearing=0.2)


def test_each_result_is_that_of_a_single_run(kundur, screening):
    assert len(screening.contingencies) == 16 and screening.counts == {
        "lost_synchronism": 4,
        "islanded": 6,
        "ok": 6,
    }
    assert [one.rank for one in screening.contingencies] == sorted(
        one.rank for one in screening.contingencies
    )
    for one in screening.contingencies:

        def run(clearing, one=one):
            return powersim.simulate(kundur, [Fault(one.bus, 0, clearing), LineTrip(*one.line, clearing)])

        assert run(0.2).in_synchronism == (one.status != "lost_synchronism") == (one.cct >= 0.2)
        assert (run(0.2).islands > 1) == ("islanded" in one.findings) == (one.separated_generation_mw > 0)
        assert not run(one.cct + 0.001).in_synchronism and (not one.cct or run(one.cct).in_synchronism)


def test_results_do_not_depend_on_the_batches(kundur, screening):
    some = powersim.screen(kundur, buses=[8, 5], cct=True, clearing=0.2, jobs=1).contingencies
    assert repr(some) == repr(tuple(one for one in screening.contingencies if one.bus in (5, 8)))


def test_lanes_that_run_ahead_find_what_one_lane_does(kundur):
    system = nominal_system(grid_of(kundur), Features())
    stories = [[Fault(7, 0, 0.1), LineTrip(7, 8, "1", 0.1)], [], [Fault(9, 1, 1.0005, 0.02)]]
    alone, ahead = (
        critical_clearing_times(system, nominal_limits(system, width), width, stories, 5.0)
        for width in (1, LANES)
    )
    np.testing.assert_array_equal(alone, ahead)
    assert np.isnan(alone).tolist() == [False, True, False] and 0.1 < alone[0] < alone[2]


def test_damping_is_that_of_the_grid_without_the_line(kundur):
    one = powersim.screen(kundur, buses=[8], clearing=0.05).contingencies[0]
    others = tuple(b for b in kundur.branches if (b.from_bus, b.to_bus, b.circuit) != one.line)
    mode = powersim.find_modes(replace(kundur, branches=others)).modes[0]
    assert (one.swing_hz, one.damping_ratio) == pytest.approx(
        (mode.frequency_hz, mode.damping_ratio), abs=0.01
    )


@pytest.mark.parametrize(
    ("criteria", "finding"),
    [
        (Criteria(damping=0.2), "poor_damping"),
        (Criteria(voltage_dip=0.95), "voltage_dip"),
        (Criteria(frequency_band=0.01), "frequency_limit"),
    ],
)
def test_each_limit_has_its_finding(kundur, criteria, finding):
    found = powersim.screen(kundur, buses=[8], criteria=criteria).contingencies
    assert {one.findings for one in found} == {(finding,)}


def test_final_voltages_are_judged_where_they_moved(kundur):
    def last(bus, low):
        return powersim.screen(kundur, buses=[bus], criteria=Criteria(voltage_band=(low, 1.1))).contingencies[
            -1
        ]

    assert "voltage_limit" in last(5, 0.9).findings and "voltage_limit" not in last(5, 0.8).findings
    assert last(5, 0.9).final_voltage_bus == 9 and 0.8 < last(5, 0.9).final_voltage < 0.9
    assert last(8, 0.99).final_voltage < 0.99 and last(8, 0.99).status == "ok"


@settings(max_examples=50)
@given(
    st.floats(0.3, 0.8),
    st.floats(1.0, 2.5),
    st.floats(-0.03, 0.08),
    st.floats(-0.03, 0.04),
    st.integers(0, 99),
)
def test_ringdown_finds_the_less_damped_of_two_swings(slow, fast, slow_damping, fast_damping, seed):
    rng, t = np.random.default_rng(seed), np.arange(70)[:, None] / 10
    speeds = 0.01 * np.exp(-t / 3) * rng.normal(size=5)
    inertia = rng.uniform(3, 9, 5)
    for hz, damping in ((slow, slow_damping), (fast, fast_damping)):
        wave = np.exp(math.tau * hz * (1j - damping / math.sqrt(1 - damping**2)) * t)
        speeds = (
            speeds + 0.01 * (wave / np.linalg.norm(wave) * np.exp(1j * (np.arange(5) + rng.normal()))).real
        )
    assert weakest_swing(speeds, inertia)[1] == pytest.approx(min(slow_damping, fast_damping), abs=2e-3)
    assert (
        np.isnan(weakest_swing(speeds[:, :1], inertia[:1])).all()
        and np.isnan(weakest_swing(speeds[:20], inertia)).all()
    )


def test_extremes_are_those_of_the_traces(kundur):
    events = [Fault(7, 0.5, 0.66), LineTrip(7, 8, "1", 0.66), GeneratorTrip(2, "1", 6)]
    run = powersim.simulate(kundur, events, rate=500, signals=["dw", "delta", "vm"])
    t, angles, speeds = run.traces.t, *(run.traces.select(f"{name}_*").values for name in ("delta", "dw"))
    moved = np.nanmax(angles - angles[0], axis=1) - np.nanmin(angles - angles[0], axis=1)
    inertia = np.isfinite(speeds) * [6.5, 6.5, 6.175, 6.175]
    frequency = 60 + 60 * np.nansum(speeds * inertia, axis=1) / inertia.sum(axis=1)
    voltage = np.minimum(run.traces["vm_7"], run.traces["vm_9"])[t > 0.659]
    expected = {
        "margin": (np.pi - moved.max()) / (np.pi + moved.max()),
        "frequency_nadir": frequency.min(),
        "frequency_peak": frequency.max(),
        "lowest_voltage": voltage.min(),
    }
    assert {name: getattr(run.extremes, name)[0] for name in expected} == pytest.approx(expected, abs=1e-3)
    recovered = powersim.simulate(kundur, events[:2], duration=5.9).extremes.voltage_recovery[0]
    assert (
        recovered == pytest.approx(np.flatnonzero(voltage[:2600] < 0.9)[-1] / 500, abs=0.021)
        and recovered > 0.2
    )
    assert powersim.simulate(kundur, events[:2], duration=1.2).extremes.voltage_recovery[0] == np.inf
    assert np.isnan(powersim.simulate(kundur, duration=1).extremes.voltage_recovery[0])


def test_lost_runs_stop_and_the_others_go_on_unchanged(kundur):
    events = [[Fault(7, 0, end), LineTrip(7, 8, "1", end)] for end in np.tile([0.4, 0.1, 0.25], 13)]
    whole, stopping = (Simulation(kundur, events, len(events)) for _ in range(2))
    stopping.stop_when_lost()
    t = np.arange(1, 41) / 10
    expected, got = whole.record(t)["dw"], stopping.record(t)["dw"]
    is_over = np.isnan(got[:, :, 0])
    np.testing.assert_array_equal(got[~is_over], expected[~is_over])
    assert is_over[t > whole.outcomes.slip_time[:, None] + 0.02].all() and is_over[:, -1].sum() == 26


def test_a_study_labels_clearing_times(tmp_path, kundur):
    faults = {"lines": [[7, 8, "1"]], "position": 0, "time": [0, 1], "duration": [0.1, 0.3]}
    events = {"none": {}, "line_fault": faults, "fault": {"buses": [6], "duration": [0.2, 0.5]}}
    study = powersim.Study(case="kundur", count=24, cct=True, events=events)
    with powersim.open_dataset(powersim.generate(study, tmp_path / "a.h5").path) as dataset:
        labels = dataset.labels
    has_fault, holds = labels["kind"] != "none", labels["status"] != "lost_synchronism"
    assert np.isnan(labels["cct"][~has_fault]).all() and 0 < holds[has_fault].mean() < 1
    assert ((labels["cct"] > labels["fault_duration"]) == holds)[has_fault].all()
    assert ((labels["margin"] > 0) == holds).all()
    screened = powersim.screen(kundur, buses=[7], cct=True).contingencies
    assert set(labels["cct"][labels["kind"] == "line_fault"]) == {screened[-1].cct}


def test_the_command(command, tmp_path):
    result = command("screen kundur --bus 7 --cct -o worst.csv --plot worst.png --json")
    assert [(one["bus"], one["line"], one["status"]) for one in result["contingencies"]] == [
        (7, [6, 7, "1"], "islanded"),
        (7, [7, 8, "1"], "ok"),
        (7, [7, 8, "2"], "ok"),
    ]
    with (tmp_path / "worst.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row, one in zip(rows, result["contingencies"], strict=True):
        assert (float(row["cct"]), row["findings"].split()) == (one["cct"], one["findings"])
    printed = command("screen kundur --top 3 -o worst.csv --plot worst.png")
    assert "The worst 3 of 16" in printed and "slips at" in printed and "6 islanded, 8 ok" in printed
    assert (tmp_path / "worst.png").stat().st_size > 20_000


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"buses": [70]}, "no bus 70"),
        ({"buses": [1, 7]}, "no line at bus 1"),
        ({"clearing": 100}, "`clearing` is in seconds"),
        ({"duration": math.nan}, "`duration` must be"),
        ({"reactance": -1}, "reactance must be"),
    ],
)
def test_mistakes(kundur, keys, message):
    with pytest.raises(InputError, match=message):
        powersim.screen(kundur, **keys)
    with pytest.raises(InputError, match="is a ratio"):
        Criteria(damping=3)
