"""A monitor on a grid that has changed: what it learns in use, and known delays."""

import io
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import powersim
import wam
from powersim import InputError
from wam.cli import app

CHANGES = {
    "light load": {
        "operating_point": {"load_level": [0.55, 0.7], "tie_flow": {"area": 1, "mw": [-300, -100]}}
    },
    "low inertia": {"parameters": {"machine": {"H": [0.6, 0.7]}}},
    "uneven delays": {"measurement": {"delay": [0, 0.05]}},
    "noise": {"measurement": {"noise": {"dw": 1e-4}}},
}


def generated(folder, count, **changes):
    powersim.generate(powersim.load_study("kundur-mixed").changed(count=count, **changes), folder / "data.h5")
    return list(wam.load_recordings(folder / "data.h5"))


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_grid_is_learned_and_its_faults_are_still_alarmed(monitor, tmp_path, change):
    events = dict.fromkeys(["none", "line_trip", "load_step"]) | {"fault": {"time": 55.0, "reactance": 0.02}}
    records = generated(tmp_path, 2, duration=60, events=events, **CHANGES[change])
    result = wam.evaluate(monitor, records)
    assert (result.false_alarms, result.detected("fault")) == (0, 1)
    calm = wam.evaluate(monitor, [record.part(0, 5400) for record in records])
    assert all(calm.mse("monitor", horizon) < calm.mse("ARX", horizon) for horizon in (1, 10))
    assert 0.93 < calm.coverage < 0.97
    assert (monitor.predict(records[0]).state[500:5400] == "unfamiliar").mean() > 0.9


def test_a_change_in_mid_feed_is_one_alarm_and_then_unfamiliar(monitor, calm):
    values = calm.copy()
    values[200:, 4:] += 1e-4 * np.random.default_rng(0).standard_normal((801, 4))
    forecast = monitor.predict(values)
    assert np.diff(forecast.alarm * 1).tolist().count(1) == 1
    assert forecast.alarm[210]
    assert not forecast.alarm[-100:].any()
    assert (forecast.state[150], forecast.state[-1]) == ("ok", "unfamiliar")


def test_an_event_is_not_learned_as_normal(monitor):
    faults = [powersim.Fault(8, start, start + 0.06, 0.05) for start in (2.0, 4.5, 7.0, 9.5)]
    speeds = powersim.simulate(powersim.load_case("kundur"), events=faults).traces.select("dw_*").values
    speeds = speeds + 2e-5 * np.random.default_rng(0).standard_normal(speeds.shape)
    evidence = monitor.predict(np.hstack([0 * speeds, speeds])).evidence
    peaks = [evidence[start : start + 10].max() for start in (200, 450, 700, 950)]
    assert min(peaks) > max(0.7 * peaks[0], 1)


def test_the_interval_is_right_at_each_phase_of_the_bit_and_after_events(tmp_path):
    powersim.generate("kundur-mixed", tmp_path / "mixed.h5", count=280, seed=7)
    records = wam.load_recordings(tmp_path / "mixed.h5").stable()
    monitor = wam.train(records[:120], horizon=10, steps=300)
    calm, after = [], []
    for record in records[120:]:
        forecast, later = monitor.predict(record), record.values[10:, 4:]
        inside = ((forecast.low[:-10] <= later) & (later <= forecast.high[:-10])).mean(axis=1)
        event = round(100 * record.switch_times.min(initial=10.0) + 0.5)
        calm += list(inside[40 : (event - 10) // 20 * 20].reshape(-1, 20))
        after += list(inside[event : event + 20])
    assert np.mean(calm, axis=0).min() > 0.92
    assert np.mean(calm, axis=0).max() < 0.98
    assert np.mean(after) > 0.9


@pytest.mark.parametrize("recipe", ["default", "paper", "swarm"])
def test_a_saved_feed_goes_on_exactly(monitor, mixed, calm, tmp_path, recipe):
    if recipe != "default":
        monitor = wam.train(mixed[:2], recipe=recipe, iterations=2)
    whole, stream = monitor.predict(calm).table, monitor.stream()
    stream.feed(calm[:400])
    stream.save(tmp_path / "feed.h5")
    np.testing.assert_allclose(
        monitor.stream(tmp_path / "feed.h5", missed=0).feed(calm[400:]).table, whole[400:], atol=1e-12
    )
    np.testing.assert_array_equal(monitor.predict(calm).table, whole)


def test_a_restarted_feed_keeps_what_it_learned_and_raises_no_alarm(monitor, model_file, tmp_path):
    events = dict.fromkeys(["fault", "line_trip", "load_step"])
    (record,) = generated(tmp_path, 1, duration=40, events=events, **CHANGES["low inertia"])
    frame = pd.DataFrame(record.values, pd.Index(record.t, name="t"), record.channels)

    def answers(rows, *words):
        words = ["predict", str(model_file), "-", *map(str, words)]
        return pd.read_csv(io.StringIO(CliRunner().invoke(app, words, frame[rows].to_csv()).stdout))

    answers(frame.index < 30, "--state", tmp_path / "feed.h5")
    resumed, fresh = answers(frame.index > 37, "--state", tmp_path / "feed.h5"), answers(frame.index > 37)
    errors = [
        (out[list(monitor.targets)].to_numpy()[40:-1] - record.truth[-259:, 4:]) for out in (resumed, fresh)
    ]
    assert np.mean(errors[0] ** 2) < np.mean(errors[1] ** 2)
    assert not resumed["alarm"].any()


def test_a_restarted_feed_knows_the_ambient_level_and_alarms_at_an_oscillation(ringing, tmp_path):
    monitor, values = wam.train(ringing(600), steps=20), ringing(9000, seed=1).values
    (stream := monitor.stream()).feed(values[:8000])
    stream.save(tmp_path / "feed.h5")
    swinging = values[8000:8400] + 2e-3 * np.sin(2 * np.pi * 2.5 * np.arange(400) / 30)[:, None]
    resumed, fresh = (monitor.stream(saved).feed(swinging) for saved in (tmp_path / "feed.h5", None))
    assert resumed.oscillation_hz[-1] == pytest.approx(2.5, rel=0.02)
    assert np.isfinite(resumed.oscillation_hz).sum() > np.isfinite(fresh.oscillation_hz).sum()


def test_the_state_of_another_model_or_an_edited_one_is_refused(monitor, tmp_path):
    monitor.stream().save(path := tmp_path / "feed.h5")
    with pytest.raises(InputError, match="another model, or with other delays"):
        monitor.with_delays({"dw_1_1": 0.02}).stream(path)
    with h5py.File(path, "r+") as file:
        file["channels"]["memory_age"] = np.full(8, 10**6)
    with pytest.raises(InputError, match="damaged"):
        monitor.stream(path)


def late(record, samples):
    values = record.values.copy()
    for column, delay in enumerate(samples, 4):
        values[delay:, column], values[:delay, column] = record.values[: len(record) - delay, column], np.nan
    return replace(record, values=values)


def test_known_delays_cost_no_more_than_forecasting_further(monitor, mixed, tmp_path):
    records = [late(record, [4, 0, 2, 3]) for record in mixed[60:]]
    monitor.with_delays({"dw_*": 0.04, "dw_2_1": 0, "dw_3_1": 0.02, "dw_4_1": 0.03}).save(
        tmp_path / "late.h5"
    )
    result = wam.evaluate(wam.load_monitor(tmp_path / "late.h5"), records)
    assert result.mse("monitor", 1) < 0.2 * wam.evaluate(monitor, records).mse("monitor", 1)
    assert 0.93 < result.coverage < 0.97
    calm = [k for k, record in enumerate(records) if record.labels["kind"] == "none"]
    result = wam.evaluate(wam.load_monitor(tmp_path / "late.h5"), [records[k] for k in calm])
    further = wam.evaluate(monitor, [mixed[60 + k] for k in calm])
    for name in ("monitor", "ARX"):
        assert result.mse(name, 1) == pytest.approx(further.mse(name, 5), rel=0.05)


def test_a_reach_between_the_learned_horizons_is_interpolated(monitor, calm):
    every = monitor.stream().feed_all_horizons(calm)[1]
    parabola = -every[:, 0] / 2 + 4 / 3 * every[:, 1] + every[:, 2] / 6
    np.testing.assert_allclose(monitor.with_delays({"*": 0.02}).predict(calm).value, parabola, atol=1e-12)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_training_on_late_data_learns_what_timely_data_would_teach(mixed, recipe):
    options = {"recipe": recipe, "steps": 50, "iterations": 2}
    monitor = wam.train([late(record, [2] * 4) for record in mixed[:6]], delays={"dw_*": 0.02}, **options)
    timely = wam.evaluate(wam.train(mixed[:6], horizon=3, **options), mixed[60:])
    result = wam.evaluate(monitor, [late(record, [2] * 4) for record in mixed[60:]])
    assert monitor.horizon == 1
    assert result.mse() == pytest.approx(timely.mse(), rel=0.5)


@pytest.mark.parametrize(
    ("delay", "message"),
    [
        ("vm_*=0.02", "no channel"),
        ("dw_*=-1", "0 seconds or more"),
        ("dw_*=0.5", "train it"),
        ("0.02", "GLOB="),
    ],
)
def test_a_wrong_delay_is_named(model_file, mixed_file, delay, message):
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(
            app, ["evaluate", str(model_file), str(mixed_file), "--delay", delay], catch_exceptions=False
        )
