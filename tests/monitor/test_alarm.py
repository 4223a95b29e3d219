"""The alarm and the state, through dropouts and on data of another kind."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import powersim
import wam
from wam.monitor.runtime.constants import FORMAT_1

ONSET = 301  # the first sample that the fault has moved
SPEEDS = slice(4, 8)


@pytest.fixture(scope="module", params=["new", "format 1"])
def any_monitor(request, monitor):
    old = replace(monitor, parameters=monitor.parameters._replace(constants=FORMAT_1))
    return monitor if request.param == "new" else old


@pytest.fixture(scope="module", params=[0.02, 0.0], ids=["excited", "quiet"])
def fault(request, tmp_path_factory):
    """A bolted fault of 80 ms."""
    events = dict.fromkeys(["none", "line_trip", "load_step"])
    events["fault"] = {"buses": [8], "time": 3.0, "duration": 0.08, "reactance": 1e-4}
    study = powersim.load_study("kundur-mixed").changed(
        count=1, events=events, prbs={"amplitude": request.param}
    )
    path = tmp_path_factory.mktemp("fault") / "fault.h5"
    powersim.generate(study, path)
    return wam.load_recordings(path)[0].values


@pytest.mark.parametrize("lost", [slice(None), SPEEDS, slice(6, 7)], ids=["rows", "speeds", "one speed"])
def test_a_fault_is_alarmed_within_100_ms_of_data_around_any_dropout(any_monitor, fault, lost):
    """Half a second after this fault, the swings are still larger than calm ones."""
    for length in (1, 3, 10, 11, 15, 30, 50, 100):
        for end in (-40, -15, -3, 0, 1, 3, 8, 11, 15, 30, 50):
            values, back = fault.copy(), ONSET + end
            values[back - length : back, lost] = np.nan
            alarm = any_monitor.predict(values[: max(back, ONSET) + 10]).alarm
            assert alarm[ONSET:].any(), (length, end)
            assert not alarm[:ONSET].any(), (length, end)


@pytest.mark.parametrize("lost", [slice(None), SPEEDS, slice(4, 5), slice(0, 2)])
def test_calm_dropouts_raise_no_alarm(any_monitor, mixed, lost):
    rng = np.random.default_rng(0)
    for record in [r for r in mixed[60:] if r.labels["kind"] == "none"]:
        for length in (1, 3, 10, 11, 30, 100, 400):
            values, start = record.values.copy(), rng.integers(500)
            values[start : start + length, lost] = np.nan
            assert not any_monitor.predict(values).alarm.any(), (length, start)


@pytest.mark.parametrize(
    ("push", "chart"),
    [(np.full((5, 4), 1.0), "common_gain"), (np.outer(np.ones(40), [1.0, 0, 0, 0]), "slow_smoothing")],
    ids=["brief and shared", "weak and lasting"],
)
def test_each_further_chart_sees_a_push_that_the_first_does_not(monitor, calm, push, chart):
    constants = monitor.parameters.constants._replace(**{chart: 0.0})
    without = replace(monitor, parameters=monitor.parameters._replace(constants=constants))
    peaks = []
    for start in range(200, 900, 50):
        values, pushes = calm.copy(), np.zeros((len(calm), 4))
        pushes[start : start + len(push)] = 2e-5 * push
        values[:, SPEEDS] += pushes.cumsum(axis=0)
        peaks.append(
            [one.predict(values).evidence[start : start + len(push) + 5].max() for one in (monitor, without)]
        )
    assert np.median(np.divide(*np.transpose(peaks))) > 1.2


GLITCHES = {
    "three samples": [1] * 3,
    "a second": [1] * 100,
    "for good": [1] * 500,
    "filtered edges": [0.3, 0.8, *[1] * 50, 0.7, 0.2],
    "garbage": [1, -2, 0.5, 3, -1, 1.5, -0.7, 2],
    "after a dropout": [np.nan] * 5 + [3],
}


@pytest.mark.parametrize("shape", GLITCHES)
def test_one_instruments_glitch_is_no_event(monitor, calm, shape):
    whole = monitor.predict(calm).value
    for speed, size in enumerate((2e-3, -5e-3, 0.1, -3.0)):
        values, glitch = calm.copy(), np.array(GLITCHES[shape])
        values[501:][: len(glitch), 4 + speed] += size * glitch
        forecast = monitor.predict(values)
        assert not forecast.alarm.any(), size
        # The forecasts follow the instrument, and the others do not.
        np.testing.assert_allclose(np.delete(forecast.value - whole, speed, axis=1), 0, atol=1e-4)
        np.testing.assert_allclose((forecast.value - whole)[-1], (values - calm)[-1, 4:], atol=5e-5)


def test_swings_that_build_up_from_rest_on_a_changed_grid_are_no_event(reference_data, tmp_path):
    stem = (reference_data / "andes" / "wecc179" / "wecc179").as_posix()
    (tmp_path / "study.toml").write_text(
        f'case = "{stem}.raw"\ndyr = "{stem}.dyr"\nprbs.amplitude = 0.02\nmeasurement.noise.dw = 2e-5\n'
    )
    study = powersim.load_study(tmp_path / "study.toml")
    powersim.generate(study, tmp_path / "usual.h5", count=24)
    lighter = study.changed(duration=2, parameters={"machine": {"H": [0.6, 0.7]}})
    powersim.generate(lighter, tmp_path / "lighter.h5", count=12)
    monitor = wam.train(tmp_path / "usual.h5", horizon=1, steps=20)
    constants = monitor.parameters.constants._replace(chart_warm_up=0)
    hasty = replace(monitor, parameters=monitor.parameters._replace(constants=constants))
    assert wam.evaluate(hasty, tmp_path / "lighter.h5").false_alarms > 0
    assert wam.evaluate(monitor, tmp_path / "lighter.h5").false_alarms == 0


def test_a_pmu_that_freezes_in_a_feed_is_no_event(monitor, calm, tmp_path):
    for start in range(300, 900, 50):
        values, times = calm.copy(), pd.Index(np.arange(len(calm)) / 100, name="time")
        values[start : start + 40, 5] = calm[start, 5]
        pd.DataFrame(values, times, monitor.channels).to_csv(tmp_path / "frozen.csv")
        feed = wam.load_recordings(tmp_path / "frozen.csv", causal=True)[0]
        assert not monitor.predict(feed).alarm.any(), start


def test_a_fault_that_one_pmu_reports_first_is_not_taken_for_its_glitch(monitor, tmp_path):
    events = dict.fromkeys(["none", "line_trip", "load_step"])
    events["fault"] = {"buses": [5, 11], "time": [1.0, 2.0], "reactance": [0.005, 0.05]}
    study = powersim.load_study("kundur-mixed").changed(
        count=150, duration=2.5, events=events, measurement={"delay": [0, 0.05]}
    )
    powersim.generate(study, tmp_path / "late.h5")
    constants = monitor.parameters.constants._replace(lone_score=1e9)
    trusting = replace(monitor, parameters=monitor.parameters._replace(constants=constants))
    faults = [r for r in wam.load_recordings(tmp_path / "late.h5") if trusting.predict(r).alarm.any()]
    assert len(faults) > 140
    assert all(monitor.predict(record).alarm.any() for record in faults)


def test_a_rotor_that_runs_away_alone_is_an_event(monitor, calm):
    values = calm.copy()
    values[501:, 5] += 2e-3 * np.arange(1, 501)
    assert 501 <= monitor.predict(values).alarm.argmax() <= 510


def test_a_small_step_in_one_frequency_is_no_event_but_in_all_it_is():
    """Steps of 5 to 10 noises are left out, since some of them pass for a weak local event."""

    def frequencies(seed, samples):
        rng = np.random.default_rng(seed)
        return (
            60
            + 1e-4 * rng.standard_normal((samples, 1)).cumsum(axis=0)
            + 2e-4 * rng.standard_normal((samples, 10))
        )

    names = tuple(f"Line {k} F" for k in range(10))
    monitor = wam.train(
        wam.Recording("pmus", 30.0, np.arange(6000) / 30, names, frequencies(0, 6000)), steps=20
    )
    for noises in (2, 3, 4, 15, 20):
        one, every = frequencies(noises, 700), frequencies(noises, 700)
        one[500:560, noises % 10] += 2e-4 * noises
        every[500:] += 4e-4 * np.arange(200)[:, None]
        assert not monitor.predict(one).alarm.any(), noises
        assert 500 < monitor.predict(every).alarm.argmax() < 510


def test_a_pmu_counts_once_however_many_copies_it_sends():
    def frequencies(seed):
        """Rounded to 1 mHz, from five PMUs, of which the last has three columns."""
        rng = np.random.default_rng(seed)
        grid = 60 + 1e-4 * rng.standard_normal((3000, 1)).cumsum(axis=0)
        return (grid + 2e-4 * rng.standard_normal((3000, 5))).round(3)[:, [0, 1, 2, 3, 4, 4, 4]]

    names = tuple(f"Line {k} F" for k in range(7))
    monitor = wam.train(wam.Recording("pmus", 30.0, np.arange(3000) / 30, names, frequencies(0)), steps=20)
    assert monitor.parameters.channels.original.tolist() == [0, 1, 2, 3, 4, 4, 4]
    values = frequencies(1)
    values[1000:1060, 4:] -= 0.01
    values[2000:, 2:] -= 0.01
    assert 2000 <= monitor.predict(values).alarm.argmax() <= 2003
    channels = monitor.parameters.channels._replace(original=np.arange(7.0))
    thrice = replace(monitor, parameters=monitor.parameters._replace(channels=channels))
    assert thrice.predict(values).evidence[2002] > 1.1 * monitor.predict(values).evidence[2002]


def test_the_glitches_of_the_new_england_recording_are_no_event(reference_data):
    record = wam.load_recordings(reference_data / "recordings" / "isone_oscillation.csv")[0]
    monitor = wam.train(record.part(0, 1650), also_horizons=(), without=["network"])
    assert len(monitor.targets) == 35
    assert not monitor.predict(record).alarm[130 * 30 :].any()


@pytest.mark.parametrize("length", [11, 20])
def test_a_dropout_that_hides_a_step_of_the_inputs_raises_no_alarm(monitor, calm, length):
    for start in range(100, 900, 20):
        values = calm[: start + 40].copy()
        values[start : start + length] = np.nan
        assert not monitor.predict(values).alarm.any(), start


def test_a_monitor_of_clean_data_takes_dropouts_calmly(tmp_path):
    powersim.generate("kundur-prbs", tmp_path / "clean.h5", count=3, seed=1)
    records = wam.load_recordings(tmp_path / "clean.h5")
    monitor = wam.train(records[:2], steps=100)
    for length in (1, 3, 10, 11, 30):
        for lost in (SPEEDS, slice(4, 5)):
            values = records[2].values.copy()
            values[(np.arange(1001) + 10) % 173 >= 173 - length, lost] = np.nan
            assert not monitor.predict(values).alarm.any(), length


def test_each_row_without_a_speed_says_that_it_is_blind(any_monitor, calm):
    values = calm.copy()
    values[:5] = values[200:900, SPEEDS] = values[950:, 4:7] = np.nan
    expected = np.where(np.isnan(values[:, SPEEDS]).all(axis=1), "blind", "ok")
    np.testing.assert_array_equal(any_monitor.predict(values).state, expected)
    assert any_monitor.stream().step(values[0]).state == "blind"


def test_a_feed_that_starts_in_mid_swing_is_familiar(any_monitor, calm):
    for start in range(100, 800, 47):
        forecast = any_monitor.predict(calm[start:])
        assert (forecast.state == "ok").mean() > 0.9
        assert not forecast.alarm.any()


@pytest.mark.parametrize(("scale", "offset"), [(60, 0), (60, 60), (1, 1), (377, 0), (-1, 0)])
@pytest.mark.parametrize("stored", [False, True])
def test_speeds_in_other_units_are_unfamiliar_and_no_event(monitor, calm, scale, offset, stored):
    if stored:
        monitor = wam.load_monitor(Path(__file__).parents[1] / "fixtures" / "monitor-default-v2.h5")
        monitor = replace(monitor, parameters=monitor.parameters._replace(constants=FORMAT_1))
    values = calm.copy()
    values[:, SPEEDS] = offset + scale * values[:, SPEEDS]
    forecast = monitor.predict(values)
    assert set(forecast.state[100:]) == {"unfamiliar"}
    assert not forecast.alarm.any()


@pytest.mark.parametrize("mask", [True, False])
@pytest.mark.parametrize("wander", [0.0, 0.3])
def test_a_line_that_trips_is_alarmed_and_forecast_at_zero(tmp_path, mask, wander):
    def table(name, seed, tripped):
        rng = np.random.default_rng(seed)
        flow = 400 + (
            wander * rng.standard_normal(1500).cumsum() if wander else 0.5 * rng.standard_normal(1500)
        )
        flow[tripped:] = 0.0
        columns = {"t": np.arange(1500) / 50, "MW": flow, "freq": 50 + 0.002 * rng.standard_normal(1500)}
        pd.DataFrame(columns).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    monitor = wam.train(table("calm.csv", 0, 1500), targets="*", steps=20)
    alarms = wam.predict(
        monitor, table("trip.csv", 1, 1000), tmp_path / "out.csv", wam.ReadOptions(mask=mask)
    )
    assert [(alarm.nearest, 20 <= alarm.t <= 20.11) for alarm in alarms] == [("MW", True)]
    later = pd.read_csv(tmp_path / "out.csv")[1200:]
    assert later["MW"].abs().max() < 0.5
    assert (later["freq"] - 50).abs().max() < 0.01
    assert set(later["state"]) == {"unfamiliar"}


def test_an_angle_that_turns_for_ever_stays_familiar_and_well_forecast(ringing):
    def turning(samples, seed):
        record = ringing(samples, 2, seed)
        angles = 0.7 * np.arange(samples)[:, None] + 0.01 * np.random.default_rng(seed).standard_normal(
            (samples, 2)
        )
        return replace(record, channels=("Bus 1 angle", "Bus 2 angle"), values=angles)

    monitor, unseen = wam.train(turning(600, 0), targets="*", steps=20), turning(9000, 1).part(3000)
    forecast = monitor.predict(unseen)
    assert np.mean((forecast.value[100:-1] - unseen.values[101:]) ** 2) < 1.5e-4
    assert set(forecast.state[100:]) == {"ok"}
    assert not forecast.alarm.any()
