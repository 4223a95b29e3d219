from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import butter, lfilter, sosfilt

import wam
from powersim import InputError
from wam.learning.series import held
from wam.monitor.fit import linear, training
from wam.monitor.runtime.constants import FORMAT_1
from wam.monitor.samples import SampleReader, TrainingSet, draw_samples


def quick(data, **options):
    return wam.train(data, steps=60, **options)


def test_units_and_offsets_carry_through(ringing):
    forecasts = []
    for offset, size in ((0.0, 1e-3), (60.0, 0.06)):
        monitor = quick(ringing(offset=offset, size=size), without=["network", "bends"])
        forecasts.append(
            (monitor.predict(ringing(300, seed=1, offset=offset, size=size)).table[:, :9] - offset) / size
        )
    np.testing.assert_allclose(*forecasts, atol=1e-4)


def test_a_pmu_file_has_its_frequencies_chosen(ringing):
    record = replace(ringing(600), channels=("Bus 1 Frequency", "Bus 1 VM", "Bus 2 F (Hz)"))
    assert quick(record).targets == ("Bus 1 Frequency", "Bus 2 F (Hz)")
    with pytest.raises(InputError, match="choose with `targets` among 'Bus 1 VM'"):
        quick(record.select(["Bus 1 VM"]))


def test_zero_hertz_is_a_dropout_in_a_feed(ringing):
    monitor, values = quick(ringing(offset=50.0)), ringing(200, seed=1, offset=50.0).values
    values[:3, 0] = values[100:120, 1] = 0.0
    assert np.abs(monitor.predict(values).value - 50).max() < 0.01


def test_the_truth_is_not_learned_unasked(ringing):
    record = ringing()
    told = quick(replace(record, truth=record.values + 1.0))
    np.testing.assert_array_equal(told.predict(record).table, quick(record).predict(record).table)


def test_the_truth_can_be_learned(ringing):
    """Here the truth is what was measured a sample later, so only a monitor that learns it leads."""
    record, unseen = (replace(r, truth=np.roll(r.values, -1, axis=0)) for r in (ringing(), ringing(seed=1)))

    def error(truth):
        # In use, the adaptation would pull the forecast back toward the measurements.
        monitor = wam.train(record, steps=300, truth=truth)
        fixed = monitor.parameters._replace(constants=FORMAT_1)
        return wam.evaluate(replace(monitor, parameters=fixed), unseen).mse()

    assert error(truth=True) < 0.9 * error(truth=False)


def test_all_the_data_is_read_in_bounded_memory_and_the_summary_says_so(ringing, monkeypatch):
    monkeypatch.setattr(training, "_SAMPLES", 3000)
    held, like = [], TrainingSet.like
    monkeypatch.setattr(
        TrainingSet, "like", lambda self, more: held.append(sum(map(len, more))) or like(self, more)
    )
    records = [ringing(250, 1, seed=k) for k in range(40)]
    first, again = (quick(records, without=["bends"]) for _ in range(2))
    assert "Trained on 9,500 samples and validated on 500, drawn from 40 recordings." in first.summary
    assert max(held) == 500
    np.testing.assert_array_equal(first.predict(records[0]).table, again.predict(records[0]).table)
    assert (
        "on 6,500 samples and validated on 500, drawn from 28 of the 40 "
        in quick(records, samples=7000, without=["bends"]).summary
    )
    assert "drawn from 12 of the 40 " in wam.train(records, recipe="paper", iterations=1).summary


def test_a_spent_time_budget_leaves_the_linear_paths(ringing):
    monitor = wam.train(ringing(), steps=10**7, seconds=1e-3)
    assert not monitor.uses_network
    assert monitor.curve[:, 0].tolist() == [0]


@pytest.mark.parametrize("count", [1, 3])
def test_what_is_read_later_holds_no_validation_sample(ringing, count):
    records = [ringing(30_000, 1, seed=k) for k in range(count)]
    reader = SampleReader(records, records[0].channels, np.random.default_rng(0))
    first = reader.draw(1, (1,), 8000)
    pieces, samples = reader.rest()
    later = np.concatenate([piece.values for piece in pieces])
    assert len(later) == samples > 15_000
    assert not np.isin(first.values[first.validation], later).any()


def test_a_wandering_frequency_is_held_through_a_long_dropout(ringing):
    walk = 50 + 1e-4 * np.random.default_rng(0).standard_normal((9000, 1)).cumsum(axis=0)
    monitor, values = quick(replace(ringing(6000, 1), values=walk[:6000])), walk[6000:].copy()
    values[2000:] = np.nan
    assert np.abs(monitor.predict(values).value[2000:] - values[1999]).max() < 1e-3


def test_the_seed_fixes_the_model(mixed, calm):
    first, again, other = (quick(mixed[:6], seed=seed).predict(calm).table for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


def test_masked_samples_and_idle_channels_do_no_harm(ringing):
    record, unseen = ringing(), ringing(seed=1)
    clean = wam.evaluate(quick(record), unseen).errors["monitor"].mse

    def cluttered(record):
        extra = np.column_stack(
            [record.values[:, 0], np.full(len(record), 7.0), np.full(len(record), np.nan)]
        )
        return replace(
            record,
            channels=(*record.channels, "dw_twin", "dw_flat", "dw_void"),
            values=np.hstack([record.values, extra]),
        )

    record = cluttered(record)
    record.values[500:700, 1] = record.values[1200:1300] = np.nan
    record.values[900, 2] = 5.0
    monitor = quick(record)
    result = wam.evaluate(monitor, cluttered(unseen)).errors["monitor"]
    assert (result.mse[:3] < 1.2 * clean).all()
    assert result.mse[4] == 0
    assert result.count[5] == 0
    assert "'dw_flat', 'dw_void'" in monitor.summary


@pytest.mark.parametrize("start", [500, 1700], ids=["in training", "in validation"])
def test_one_fault_in_a_short_recording_spoils_neither_the_monitor_nor_arx(ringing, start):
    whole, unseen = ringing(2000), ringing(2000, seed=1)
    dipped = replace(whole, values=whole.values.copy())
    dipped.values[start : start + 5] -= [0.3, 0.1, 0.2]
    clean, spoiled = (wam.evaluate(quick(seen), unseen) for seen in (whole, dipped))
    for name in ("monitor", "ARX"):
        assert spoiled.mse(name) < 1.1 * clean.mse(name)


def test_common_faults_are_learned_from_and_deafen_no_alarm(ringing):
    def dipped(seed):
        record = ringing(1000, seed=seed)
        record.values[600:] -= 0.1 * 0.8 ** np.arange(400)[:, None]
        return record

    monitor, unseen = quick([dipped(seed) for seed in range(8)]), dipped(9)
    forecast, later = monitor.predict(unseen), unseen.values[603:620]
    assert np.mean((forecast.value[602:619] - later) ** 2) < 0.3 * np.mean(
        (unseen.values[602:619] - later) ** 2
    )
    assert monitor.parameters.calibration.threshold < 100 and forecast.alarm.argmax() in range(600, 603)


def test_one_restless_target_does_not_deafen_the_others(ringing):
    def record(seed):
        found, rng = ringing(1000, 6, seed), np.random.default_rng(seed)
        found.values[rng.integers(100, 900) :][:20, 0] += 6e-4 * np.hanning(20)
        return found

    variances = quick([record(seed) for seed in range(30)]).parameters.calibration.chart_variance
    assert variances[0] > 1.5 > variances[1:].max()


def test_masked_samples_are_not_scored(ringing):
    monitor, record = quick(ringing()), ringing(1000, seed=1)
    record.values[500:600, 0] = np.nan
    assert wam.evaluate(monitor, record).errors["ARX"].count.tolist() == [858, 959, 959]


def test_a_linear_process_falls_back_to_the_linear_paths(ringing):
    monitor = wam.train(ringing())
    assert not monitor.uses_network
    assert "falls back" in monitor.summary


def smooth(seed, channels=4, samples=3000):
    """Without noise, so that the best filter is a sharp one."""
    forcing = np.random.default_rng(seed).standard_normal((samples + 300, channels))
    values = sosfilt(butter(6, 0.06, output="sos"), forcing + forcing[:, :1], axis=0)[300:]
    names = tuple(f"dw_{k}_1" for k in range(channels))
    return wam.Recording("smooth", 30.0, np.arange(samples) / 30, names, values)


def test_frequent_dropouts_do_not_make_a_sharp_filter_diverge():
    monitor, values = quick(smooth(0)), smooth(1, samples=1000).values
    (row, column), rng = np.indices(values.shape), np.random.default_rng(0)
    for lost in (row % 2, row % 3, row % 3 == 0, (row + column) % 2, rng.random(values.shape) < 0.3):
        gapped = np.where(lost & (row > 50), np.nan, values)
        forecasts = monitor.predict(gapped).value, held(gapped, values[0])
        ours, last = (np.mean((made[:-1] - values[1:]) ** 2) for made in forecasts)
        assert ours < 0.5 * last


def test_an_old_model_recovers_from_dropouts_that_throw_it_off():
    new, values = quick(smooth(0)), smooth(1, samples=2000).values
    old = replace(new, parameters=new.parameters._replace(constants=FORMAT_1))
    values[100:900:2] = np.nan
    errors = old.predict(values).value[:-1] - values[1:]
    assert np.mean(errors[1500:] ** 2) < np.mean(np.diff(values[1500:], axis=0) ** 2)


def test_a_sharp_filter_recovers_from_a_step_in_one_channel():
    unnamed = tuple("abcd")
    monitor = quick(replace(smooth(0), channels=unnamed), targets="*")
    values = smooth(1, samples=1000).values
    values[300:, 1] += 1.0
    errors = monitor.predict(values).value[:-1] - values[1:]
    assert np.mean(errors[500:] ** 2) < np.mean(np.diff(values[500:], axis=0) ** 2)


def test_a_sharp_filter_on_pure_noise_stays_near_the_last_sample():
    monitor, values = quick(smooth(0), horizon=5), smooth(1, samples=1000).values
    values += np.random.default_rng(0).standard_normal(values.shape)
    ours, last = (np.mean((x[:-5] - values[5:]) ** 2) for x in (monitor.predict(values).value, values))
    assert ours < 2 * last


def test_many_channels_that_move_apart_are_each_learned():
    def swings(seed, samples):
        rng, names = np.random.default_rng(seed), tuple(f"dw_{k}_1" for k in range(90))
        poles = 0.97 * np.exp(1j * np.linspace(0.1, 0.9, len(names)))
        parts = [lfilter([1], np.poly([p, p.conjugate()]), rng.standard_normal(samples)) for p in poles]
        return wam.Recording("swings", 30.0, np.arange(samples) / 30, names, np.transpose(parts))

    monitor = wam.train(swings(0, 4000), horizon=5, also_horizons=(), without=["network", "blend"])
    result = wam.evaluate(monitor, swings(1, 600))
    assert result.mse() < 1.2 * result.mse("ARX") < 0.3 * result.mse("last sample")


@pytest.mark.parametrize(("channels", "horizon"), [(1, 1), (2, 37), (70, 2)])
def test_any_count_of_targets_and_any_horizon(ringing, monkeypatch, channels, horizon):
    monkeypatch.setattr(linear, "_MOST_CHANNELS", 64)
    monitor = quick(ringing(1500, channels), horizon=horizon, iterations=1)
    result = wam.evaluate(monitor, ringing(600, channels, seed=1))
    assert result.mse() < 0.8 * result.mse("last sample")


@pytest.mark.parametrize("count", [1, 6])
def test_a_long_horizon_is_learned_from_recordings_that_are_read_in_pieces(ringing, count):
    records = [ringing(200_000, 1, seed) for seed in range(count)]
    reader = SampleReader(records, ["dw_1_1"], np.random.default_rng(0))
    samples = reader.draw(1, (1, 5000), 100_000)
    for part in (samples, samples.like([next(reader.rest()[0])])):
        assert np.isfinite(part.changes[:, -1]).mean() > 0.5


def test_validation_is_by_whole_record_or_by_time_with_a_gap(ringing):
    rng, names = np.random.default_rng(0), ringing().channels
    several = draw_samples([ringing(200, seed=k) for k in range(7)], names, (), (1, 10), 10**6, rng)
    assert sorted(several.validation[span].mean() for span in several.spans) == [0] * 6 + [1]
    assert (several.training != several.validation).all()
    record = ringing(1000)
    record.values[800:] += 1.0
    single = draw_samples([record], names, (), (1, 10), 10**6, rng)
    assert np.flatnonzero(single.training)[-1] + 10 < np.flatnonzero(single.validation)[0] == 800
    assert np.abs(single.centre).max() < 1e-3


def test_a_huge_dataset_is_sampled_and_not_read(ringing):
    class Endless(Sequence):
        reads = 0

        def __len__(self):
            return 1_000_000

        def __getitem__(self, index):
            self.reads += 1
            return ringing(500, seed=index)

    data, names, rng = Endless(), ringing().channels, np.random.default_rng(0)
    assert len(draw_samples(data, names, (), (1,), 5000, rng).values) == 5000
    assert data.reads < 15
    assert len(draw_samples([ringing(100_000)], names, (), (1,), 5000, rng).values) <= 5000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"targets": "speed*"}, "no channel.*`targets`"),
        ({"inputs": "vm_*"}, "no channel.*`inputs`"),
        ({"horizon": 0}, "at least 1"),
        ({"horizon": 10**9}, "past the limit"),
        ({"horizon": 2000}, "too little data"),
        ({"hidden": 10**6}, "past the limit"),
        ({"samples": 10**12, "recipe": "paper"}, "past the limit"),
        ({"seconds": 0}, "above 0"),
        ({"truth": True, "recipe": "paper"}, "default recipe"),
        ({"recipe": "best"}, "default, paper"),
        ({"optimizer": "adam"}, "pso-qi"),
        ({"context": "carry"}, 'recipe="paper"'),
    ],
)
def test_bad_settings_are_refused(ringing, options, message):
    with pytest.raises(InputError, match=message):
        wam.train(ringing(), **options)


def test_data_that_cannot_train_says_why(ringing):
    with pytest.raises(InputError, match="too little data"):
        wam.train(ringing(30))
    with pytest.raises(InputError, match="constant or empty"):
        wam.train(ringing(size=0.0))
    with pytest.raises(InputError, match="past the limit of 2,000"):
        wam.train(ringing(5, 2001))
    with pytest.raises(InputError, match="sample rate"):
        wam.train([ringing(), replace(ringing(), rate=60.0)])
