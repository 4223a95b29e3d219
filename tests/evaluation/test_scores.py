import json
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import powersim
import wam
from powersim import InputError
from wam.cli import app
from wam.evaluation import summary
from wam.evaluation.watch import Event, WatchScores
from wam.monitor.samples import draw_samples


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def test_every_forecast_is_in_one_group_and_scored_as_by_hand(swarm, records):
    record = next(swarm.targets_first(r) for r in records[16:] if r.labels["kind"] == "fault")
    forecast, mean = swarm.predict(record), swarm.arx.centre
    squares, inside = defaultdict(list), defaultdict(list)
    for k in range(4):
        last = mean[k]
        for t in range(len(record) - 2):
            now, before, measured = (
                record.values[t, k],
                record.values[max(t - 1, 0), k],
                record.values[t + 2, k],
            )
            last = last if np.isnan(now) else now
            spans = any(record.t[t] - 1e-6 <= s < record.t[t + 2] - 1e-6 for s in record.switch_times)
            group = (
                "warm_up" if t < 40 else "switching" if spans else "dropout" if np.isnan(now) else "headline"
            )
            guesses = forecast.value[t, k], last, last + 2 * np.nan_to_num(now - before), mean[k]
            for name in (group, "all samples"):
                squares[name].append((np.array(guesses) - record.truth[t + 2, k]) ** 2)
            if (
                group == "headline"
                and np.isfinite(measured)
                and any(0 < record.t[t] - s <= 0.2 for s in record.switch_times)
            ):
                inside["held"].append(forecast.low[t, k] <= measured <= forecast.high[t, k])
                inside["width"].append(forecast.high[t, k] - forecast.low[t, k])
    result = wam.evaluate(swarm, record)
    assert squares.keys() == result.by_group.keys()
    for group, values in squares.items():
        found = [result.mse(name, over=group) for name in ("monitor", "last sample", "straight line", "mean")]
        np.testing.assert_allclose(found, np.mean(values, axis=0), rtol=1e-9)
    expected = len(inside["held"]), np.mean(inside["held"]), np.mean(inside["width"])
    assert result.watch.periods()["just after an event"] == pytest.approx(expected)


@pytest.mark.parametrize("delays", [{}, {"dw_1_1": 0.02}])
def test_stretches_score_as_whole_recordings_do(swarm, records, monkeypatch, delays):
    monitor = wam.train(records[:8], steps=1, also_horizons=[3]).with_delays(delays) if delays else swarm
    some = [r.copy() for r in records[16:]]
    some[0].values[150:900, some[0].channels.index("dw_2_1")] = np.nan

    def figures():
        result = wam.evaluate(monitor, some)
        found = summary.as_json(result) | {"detection": [*result.delays.values(), result.calm_seconds]}
        return json.loads(
            json.dumps(found, default=lambda x: x.tolist()), parse_float=lambda x: f"{float(x):.5g}"
        ), result

    whole, at_once = figures()
    monkeypatch.setattr("wam.evaluation.stretches._FEWEST_SAMPLES", 400)
    monkeypatch.setattr("wam.evaluation.stretches._FORECASTS_AT_ONCE", 1)
    parts, in_parts = figures()
    assert str(parts) == str(whole) and whole["alarms"]
    peaks = (np.concatenate(each.watch.calm_peaks)[:, 0].max() for each in (at_once, in_parts))
    assert next(peaks) == next(peaks)


def test_scenarios_that_lost_synchronism_are_counted_and_scored_apart(swarm, tmp_path):
    fault = {"buses": [6], "time": [1, 2], "duration": [0.05, 0.9], "reactance": 0.001}
    events = {"none": None, "line_trip": None, "load_step": None, "fault": fault}
    powersim.generate(powersim.load_study("kundur-mixed").changed(count=8, events=events), tmp_path / "d.h5")
    everything = wam.load_recordings(tmp_path / "d.h5")
    lost = [r for r in everything if r.status == "lost_synchronism"]
    assert 0 < len(lost) < 8
    whole, stable, apart = (wam.evaluate(swarm, data) for data in (everything, everything.stable(), lost))
    assert (whole.recordings, whole.statuses["lost_synchronism"]) == (8, len(lost))
    assert whole.mse() == stable.mse() < whole.mse(over="all samples") < whole.mse(over="lost_synchronism")
    assert whole.mse(over="lost_synchronism") == pytest.approx(apart.mse(over="all samples"))
    assert len(whole.delays["lost_synchronism"]) == len(lost)
    assert f"{len(lost)} lost synchronism" in " ".join(summary.sentences(whole))
    assert summary.as_json(apart)["by_group"]["lost_synchronism"]["forecasts"] > 0
    wam.write_evaluation(apart, tmp_path / "report.html")


def test_detection_is_compared_at_equal_false_alarms():
    calm = [np.column_stack([np.arange(3600.0), np.arange(3600.0) / 10])]
    events = [Event(0.0, np.array(peaks)) for peaks in ((4000, 400), (3595, 100), (3000, 355))]
    shares = WatchScores(events={"fault": events}, calm_peaks=calm).detection("fault", np.array([0, 10, 100]))
    np.testing.assert_allclose(3 * shares, [[1, 1], [2, 1], [2, 2]])


def test_both_detectors_catch_the_faults(swarm, records):
    rows = summary.as_json(wam.evaluate(swarm, records[16:]))["detection"]
    assert [(row["detector"], row["detected_in_time"]["fault"]) for row in rows[:2]] == [
        ("monitor", 1),
        ("ARX residual", 1),
    ]


def test_a_function_is_scored_by_the_same_rules(swarm, records):
    own = {
        "copy": lambda values: swarm.predict(values).value,
        "hold": lambda values: values[:, 4:],
        "twin": swarm,
    }
    result = wam.evaluate(swarm, records[16:19], forecasts=own)
    for group in result.by_group:
        assert result.mse("copy", over=group) == result.mse("twin", over=group) == result.mse(over=group)
        assert result.mse("hold", over=group) == result.mse("last sample", over=group)
    assert list(result.missing) == ["hold"]


@pytest.mark.parametrize(
    ("name", "entrant", "message"),
    [
        ("seer", lambda values: np.nan_to_num(np.roll(values[:, 4:], -2, axis=0)), "later samples"),
        ("wide", lambda values: values, r"expected \(1001, 4\)"),
        ("arx", lambda values: values[:, 4:], "taken"),
        ("array", np.zeros((1001, 4)), "a path, a monitor or a function"),
        ("gone", "no-such.csv", "no such file"),
    ],
)
def test_bad_entrants_are_refused(swarm, records, name, entrant, message):
    with pytest.raises(InputError, match=message):
        wam.evaluate(swarm, records[16], forecasts={name: entrant})


def test_a_folder_of_predictions_scores_as_the_model_that_wrote_it(swarm, dataset, tmp_path):
    swarm.save(model := tmp_path / "model.h5")
    command("predict", model, dataset, "-o", tmp_path / "made")
    words = (
        "--forecasts",
        f"My copy={tmp_path / 'made'}",
        "--forecasts",
        f"<b>={model}",
        "--report",
        tmp_path / "r.html",
    )
    found = json.loads(command("evaluate", model, dataset, *words, "--json"))
    for scores in (found["mse"], found["mse_all_samples"]):
        assert scores["My copy"] == pytest.approx(scores["monitor"], rel=1e-5, abs=0)
        assert scores["<b>"] == scores["monitor"]
    assert "<b>" not in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_table_is_matched_by_time_and_cannot_skip_the_hard_rows(swarm, records, tmp_path):
    record, path = replace(records[16], name="one.csv", labels={}), tmp_path / "mine.csv"
    table = pd.DataFrame(swarm.predict(record).value, pd.Index(record.t + 0.02, name="t"), swarm.targets)
    table.iloc[:500, ::-1].to_csv(path, sep=";", decimal=",")
    result = wam.evaluate(swarm, record, forecasts={"half": path})
    assert result.missing["half"] == 4 * 499
    assert result.mse() < result.mse("half") < result.mse("last sample")
    table.set_axis(pd.Index(record.t + 0.01, name="t")).to_csv(path)
    with pytest.raises(InputError, match="the time predicted for, 2 ahead"):
        wam.evaluate(swarm, record, forecasts={"early": path})
    with pytest.raises(InputError, match="need a folder"):
        wam.evaluate(swarm, records, forecasts={"one": path})


def test_the_arx_baseline_keeps_its_lags_on_much_data():
    values = np.random.default_rng(0).standard_normal((1_300_000, 3))
    values[40:, 0] = values[:-40, 1] + 0.1 * values[40:, 0]
    record = wam.Recording("long", 100.0, np.arange(len(values)) / 100, ("a", "b", "c"), values)
    samples = draw_samples([record], ["a"], ["b", "c"], (1,), len(values), np.random.default_rng(0))
    forecasts = samples.fit_arx().predict(values[:1000])
    assert np.mean((forecasts[40:-1, 0, 0] - values[41:1000, 0]) ** 2) < 0.02
