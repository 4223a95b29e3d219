"""Cleared faults, outages, several events, contingency lists and forced oscillations in studies."""

from dataclasses import replace

import numpy as np
import pytest

import powersim
from powersim import InputError, LineClose, LineFault, LineTrip, Study
from powersim.datasets.blocks import Factory, Job

QUIET = Study(case="kundur", duration=3)
TIES = [[7, 8, "1"], [7, 8, "2"], [8, 9, "1"], [8, 9, "2"]]


def made(count=32, first=0, **keys):
    """The signals and labels of some scenarios, with no file between."""
    block = Factory(Job.of(QUIET.changed(**keys))).make(first, count, count)
    labels = {name: own.astype(str) if own.dtype.kind == "S" else own for name, own in block.labels.items()}
    return block.truth | {f"measured {name}": own for name, own in (block.measured or {}).items()}, labels


def line_of(where):
    ends, _, circuit = where.split()
    return *map(int, ends.split("-")), circuit


def test_line_faults_are_cleared_and_reclosed_as_labelled(kundur):
    keys = {
        "lines": TIES,
        "time": [0.1, 0.5],
        "resistance": [0, 0.05],
        "reclose": [0.3, 0.6],
        "permanent": 0.5,
    }
    signals, labels = made(12, events={"line_fault": keys})
    assert set(np.isfinite(labels["switch_times"]).sum(axis=1)) == {3, 4}
    for k, (start, opened, closed, lost) in enumerate(labels["switch_times"]):
        line, sizes = line_of(labels["where"][k]), ("fault_position", "event_size", "fault_resistance")
        fault = LineFault(*line, start, np.fmax(opened, lost), *(labels[name][k] for name in sizes))
        events = [fault, LineTrip(*line, opened), LineClose(*line, closed)]
        events += [LineTrip(*line, lost)] if lost > 0 else []
        assert (labels["kind"][k], labels["fault_duration"][k]) == ("line_fault", opened - start)
        expected = powersim.simulate(kundur, events, duration=3).traces.values
        np.testing.assert_allclose(signals["dw"][k], expected, atol=1e-8)


def test_a_scenario_with_outages_is_a_run_of_the_case_without_them(kundur):
    outages = {"lines": {"count": [0, 2]}, "machines": {"count": [0, 1]}}
    signals, labels = made(
        24,
        outages=outages,
        operating_point={"load_level": 0.25},
        events={"line_fault": {"lines": TIES, "duration": 0.05}},
        signals=["dw", "pe", "p"],
    )
    assert set(labels["branches_out"].sum(axis=1)) == {0, 1, 2} and labels["machines_out"].any()
    assert not labels["machines_out"][:, 2].any()
    loads = tuple(replace(load, power=load.power / 4) for load in kundur.loads)
    for k, is_out in enumerate(labels["machines_out"].astype(bool)):
        is_open = labels["branches_out"][k].astype(bool)
        units = zip(kundur.generators, labels["p_mw"][k], is_out, strict=True)
        case = replace(
            kundur,
            loads=loads,
            branches=tuple(np.array(kundur.branches)[~is_open]),
            generators=tuple(replace(unit, power=mw / 100) for unit, mw, out in units if not out),
        )
        line = line_of(labels["where"][k])
        events = [LineFault(*line, 1, 1.05, labels["fault_position"][k]), LineTrip(*line, 1.05)]
        run = powersim.simulate(case, events, duration=3)
        assert (run.status, run.islands) == (labels["status"][k], labels["islands"][k])
        np.testing.assert_allclose(signals["dw"][k][:, ~is_out], run.traces.values, rtol=1e-3, atol=2e-6)
        assert np.isnan(signals["dw"][k][:, is_out]).all() and not signals["pe"][k][:, is_out].any()
        assert not signals["p"][k][:, is_open.repeat(2)].any()
        assert labels["nearest_machine"][k] in [unit.name for unit in case.generators]


def test_tie_flow_is_met_with_outages():
    outages = {"lines": {"among": TIES}, "machines": {"count": [0, 1]}}
    point = {"load_level": 0.5, "tie_flow": {"area": 1, "mw": 150}}
    assert made(outages=outages, operating_point=point)[1]["tie_flow_mw"] == pytest.approx(150, abs=0.5)


def test_a_contingency_list_is_gone_through_once(tmp_path):
    double = {"time": 0.5, "line_trip": [{"lines": TIES[:1]}, {"lines": TIES[:2], "time": 0.25}]}
    events = {"in_turn": True, "none": {}, "line_fault": {"buses": [8]}, "gen_trip": {}, "sequence": double}
    study = QUIET.changed(count=None, events=events)
    with powersim.open_dataset(powersim.generate(study, tmp_path / "list.h5").path) as dataset:
        labels = dataset.labels
    assert labels["contingency"].tolist() == list(range(10))
    assert labels["where"].tolist() == [
        "",
        *(f"generator {bus}_1" for bus in (1, 2, 3, 4)),
        *(f"8-{bus} circuit {circuit}" for bus in (7, 9) for circuit in (1, 2)),
        "7-8 circuit 1",
    ]
    assert labels["each_where"][-1].tolist() == ["7-8 circuit 1", "7-8 circuit 2"]
    assert labels["each_event_time"][-1].tolist() == [0.5, 0.75] and labels["islands"][-1] == 2


def test_several_events_never_clash():
    events = {
        "per_scenario": [2, 5],
        "line_fault": {"lines": TIES, "time": [0, 2], "reclose": 0.4, "permanent": 0.3},
        "line_trip": {"lines": TIES, "time": [0, 2]},
        "load_step": {"mw": 10, "time": [0, 2]},
    }
    _, labels = made(64, events=events)
    assert set((labels["each_kind"] != "none").sum(axis=1)) == {2, 3, 4, 5}
    assert not (np.diff(labels["each_event_time"]) < 0).any()
    for kinds, places in zip(labels["each_kind"], labels["each_where"], strict=True):
        for k in np.flatnonzero(kinds == "line_trip"):
            assert places[k] not in places[k + 1 :]


def test_reference_steps_noise_levels_and_chosen_buses():
    signals, labels = made(
        signals=["dvref", "vm"],
        buses=[1, 2, 7],
        events={"vref_step": {"machines": [[1, "1"], [2, "1"]]}},
        measurement={"noise": {"vm": {"log_uniform": [1e-4, 1e-2]}}},
    )
    assert signals["vm"].shape[2] == 3 and np.ptp(labels["noise_vm"]) > 5e-3
    machine = (labels["where"] == "generator 2_1").astype(int)
    np.testing.assert_allclose(signals["dvref"][:, -1], np.eye(2)[machine] * labels["event_size"][:, None])
    noise = signals["measured vm"] - signals["vm"]
    np.testing.assert_allclose(noise.std(axis=(1, 2)), labels["noise_vm"], rtol=0.1)


def test_harmonics_of_a_forced_shaft():
    forced = {
        "machines": [[2, "1"]],
        "frequency": 4,
        "amplitude": 0.01,
        "harmonics": [0, 0.3, 0.1],
        "time": 0.5,
    }
    signals, labels = made(1, case="kundur-pss", forced_oscillation=forced, signals=["pm"])
    phase = 2 * np.pi * 4 * np.maximum(np.arange(301) / 100 - 0.5, 0)
    wave = 9 * (np.sin(phase) + 0.3 * np.sin(3 * phase) + 0.1 * np.sin(4 * phase))
    np.testing.assert_allclose(signals["pm"][0, :, 1] - signals["pm"][0, 0, 1], wave, atol=1e-3)
    assert [labels[name][0] for name in ("kind", "where", "event_time")] == [
        "forced_oscillation",
        "generator 2_1",
        0.5,
    ]
    assert labels["switch_times"][0, 0] == 0.5


def test_two_sources_among_loads_and_shafts():
    forced = {"input": ["load", "tm"], "sources": [1, 2], "frequency": [1, 3], "share": 0.8}
    keys = {"case": "kundur-pss", "load_p": [1, 0, 0], "signals": ["pm", "p", "vm"], "buses": [1, 2, 3, 4, 7]}
    signals, labels = made(forced_oscillation=forced, **keys)
    assert set(labels["second_forced_input"]) == {"", "load", "tm"} and "none" in labels["kind"]
    names = Factory(Job.of(QUIET.changed(**keys))).channels["p"]
    load = signals["p"][:, :, np.char.startswith(names, "p_7_")].sum(axis=2) / signals["vm"][:, :, 4] ** 2
    swings = np.dstack([(signals["pm"] - signals["pm"][:, :1]) / 900, load / load[:, :1] - 1])
    expected = np.zeros((32, 301, 10))
    for prefix in ("forced", "second_forced"):
        wave = 0.01 * np.sin(2 * np.pi * labels[f"{prefix}_frequency"][:, None] * np.arange(301) / 100)
        expected[np.arange(32), :, labels[f"{prefix}_bus"]] += wave
    np.testing.assert_allclose(swings, expected[:, :, [1, 2, 3, 4, 7]], atol=1e-5)


def test_every_draw_depends_only_on_the_scenario(every_draw):
    for whole, part in zip(made(40, **every_draw), made(7, 29, **every_draw), strict=True):
        assert whole.keys() == part.keys()
        for name, values in part.items():
            if values.dtype.kind == "f":
                np.testing.assert_allclose(values, whole[name][29:36], rtol=1e-6, atol=1e-9, err_msg=name)
            else:
                np.testing.assert_array_equal(values, whole[name][29:36], name)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"buses": [70]}, "buses: .*no bus 70"),
        ({"outages": {"lines": {"among": [[5, 6, "1"]]}}}, "outages.lines: .*split"),
        ({"outages": {"lines": {"among": TIES, "count": 5}}}, "only 4"),
        ({"outages": {"lines": {"count": 0.5}}}, "outages.lines.count: must be a whole"),
        ({"outages": {"machines": {"among": [[3, "1"]]}}}, "swing bus"),
        ({"events": {"line_fault": {"lines": [[1, 5, "1"]]}}}, "events.line_fault: .*transformer"),
        ({"events": {"line_fault": {"position": [10, 90]}}}, "position: must be from 0 to 1"),
        ({"events": {"line_fault": {"permanent": 0.5}}}, "only with reclose"),
        ({"events": {"line_fault": {"buses": [1]}}}, "no place"),
        ({"events": {"sequence": [{"time": 1}]}}, "at least one event"),
        ({"events": {"sequence": [{"gen_trip": {"time": 2}}]}}, "events.sequence.0.time: reaches 3"),
        ({"case": "kundur-manual", "events": {"vref_step": {}}}, "events.vref_step: .*no exciters"),
        ({"forced_oscillation": {"input": "load", "buses": [8]}}, "no load at bus 8"),
        ({"forced_oscillation": {"sources": 3}}, "sources must be"),
    ],
)
def test_mistakes_name_the_key(keys, message):
    with pytest.raises(InputError, match=message):
        made(1, **keys)
