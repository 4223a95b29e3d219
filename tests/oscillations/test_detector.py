import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from powersim import InputError
from wam.oscillations import OscillationDetector, whitening
from wam.recordings import load_recordings

RATE = 30


def ambient(seconds, channels=4, seed=0):
    """Two modes that noise drives, damped 3% and 8%, with a random walk and measurement noise."""
    rng, count = np.random.default_rng(seed), seconds * RATE
    values = 1e-2 * rng.normal(size=(count, channels)).cumsum(axis=0) + 0.05 * rng.normal(
        size=(count, channels)
    )
    for hz, damping in ((0.6, 0.03), (1.1, 0.08)):
        pole = np.exp(2 * np.pi * hz * (1j - damping) / RATE)
        mode = lfilter([1], [1, -pole], rng.normal(size=count)).real
        values += np.outer(mode / mode.std(), rng.uniform(0.5, 1, channels))
    return values


def sine(values, hz, start, stop=np.inf, damping=0.0):
    t = np.arange(len(values)) / RATE - start
    return (
        np.sin(2 * np.pi * hz * t)
        * np.exp(-2 * np.pi * hz * damping * t.clip(0))
        * (t > 0)
        * (t < stop - start)
    )[:, None]


def alarms(values, rate=RATE):
    detector = OscillationDetector("abcdefgh"[: values.shape[1]], rate)
    hz = detector.push(values)
    return hz, detector.take_ended() + detector.standing


@pytest.mark.parametrize(
    ("hz", "amplitude"), [(0.05, 8), (0.21, 3), (0.6, 8), (1.5, 3), (4, 1), (7, 1), (13, 1)]
)
def test_an_oscillation_is_alarmed_soon_measured_and_cleared(hz, amplitude):
    start, stop = 600, 600 + max(30 / hz, 20)
    values = ambient(int(stop + 20 / hz))
    values += sine(values, hz, start, stop) * amplitude * np.array([0.3, 1, 0, -0.2])
    found, (alarm,) = alarms(values)
    t, cycle = np.arange(len(values)) / RATE, 1 / min(hz, 2.5)
    assert start < alarm.raised < start + 10 * cycle
    assert alarm.onset == pytest.approx(start, abs=3 * cycle)
    assert (alarm.channel, alarm.amplitude) == ("b", pytest.approx(amplitude, rel=0.25))
    np.testing.assert_allclose(found[(t > alarm.raised) & (t < stop)], hz, rtol=0.04)
    assert np.isnan(found[(t < alarm.raised) | (t > stop + 10 * cycle)]).all()


def test_a_weak_source_at_a_mode_is_told_by_its_shape():
    """In one channel alone there is no shape, and the same swing passes for the mode's."""
    together = alone = 0
    for seed in range(20):
        values = ambient(137, 8, seed)
        values[:, :1] += 3 * sine(values, 0.6, 120)
        together += alarms(values)[0][-1] > 0
        alone += alarms(values[:, :1])[0][-1] > 0
    assert together >= alone + 5


@pytest.mark.parametrize(("channels", "count"), [(2, 11), (5, 21), (90, 14)])
def test_the_whitened_ratio_equals_leaving_each_snapshot_out(channels, count):
    snapshots, rng = whitening.new_snapshots(channels), np.random.default_rng(count)
    snapshots.parts[:] = rng.normal(size=(len(snapshots.parts), 3)) @ rng.normal(size=(3, channels))
    snapshots.parts[:] += 0.1 * rng.normal(size=snapshots.parts.shape)
    present, past = (
        snapshots.parts[:6],
        snapshots.parts[2 * whitening.FIRST_PAST : 2 * count],
    )

    present[:2] *= 10

    def whitened(rows, by):
        return rows @ np.linalg.inv(np.eye(channels) + by.T @ by / (whitening.LOADING * channels))

    left = np.array([whitened(row, np.delete(past, k, axis=0)) for k, row in enumerate(past)])
    powers = (whitened(present, past) ** 2).reshape(-1, 2, channels).sum(axis=1)
    expected = (powers.min(axis=0) / (2 * (left**2).mean(axis=0) + whitening.LOADING**2)).max()
    assert whitening.whitened_ratio(snapshots, count) == pytest.approx(expected, rel=1e-6)
    present[:2] /= 100
    assert whitening.whitened_ratio(snapshots, count) == 0


def test_an_alarm_stands_for_as_long_as_the_oscillation():
    values = ambient(3600, 2)
    assert (alarms(values + 3 * sine(values, 1.5, 60))[0][70 * RATE :] > 0).all()


@pytest.mark.parametrize("noise", [0, 0.02])
def test_an_oscillation_that_is_there_from_the_start(noise):
    values = ambient(60)
    _, (alarm,) = alarms(noise * values + sine(values, 0.9, 0) + 60)
    assert (alarm.frequency_hz, alarm.end) == (pytest.approx(0.9, abs=0.005), None)
    assert alarm.raised < 30


def test_an_oscillation_that_creeps_up_is_alarmed_although_it_is_learned():
    values = ambient(1800)
    values += sine(values, 1.5, 0) * np.geomspace(0.01, 10, len(values))[:, None]
    assert alarms(values)[0][-1] == pytest.approx(1.5, abs=0.01)


def test_two_oscillations_and_a_square_wave_keep_their_own_frequencies():
    values = ambient(200)
    values += 8 * np.sign(sine(values, 0.33, 100)) * [1, 1, 0, 0] + 5 * sine(values, 1.5, 100) * [0, 0, 1, 1]
    hz, found = alarms(values)
    lasting = {round(alarm.frequency_hz / 0.33, 1) for alarm in found if alarm.end is None}
    assert lasting - {3} in ({1, 4.5}, {1, 4.6})  # a harmonic that is seen first keeps its own alarm
    assert min(abs(hz[-1] - 0.33), abs(hz[-1] - 1.5)) < 0.02


def test_calm_data_glitches_dropouts_steps_and_ringdowns_raise_nothing():
    values, rng = ambient(7200), np.random.default_rng(1)
    values[rng.integers(len(values), size=300), 0] += 500
    values[60_000:63_000:RATE, 1] += 100  # a glitch at each second's pulse
    values[rng.integers(len(values), size=5000), 2] = np.nan
    values[30_000:45_000, 3] = values[90_000:90_100] = np.nan
    values[120_000:] += 1000
    values += 300 * sine(values, 0.6, 5000, damping=0.05) + np.arange(len(values))[:, None]
    assert alarms(values)[1] == []


def test_ambient_noise_that_starts_late_is_learned_within_three_minutes():
    values = ambient(1800)
    values[: 300 * RATE] *= 1e-6
    assert np.isnan(alarms(values)[0][480 * RATE :]).all()


@settings(max_examples=10)
@given(st.lists(st.integers(0, 2700)))
def test_blocks_and_later_samples_change_nothing(cuts):
    values = ambient(90)
    values += 9 * sine(values, 1.3, 40, 60)
    detector = OscillationDetector("abcd", RATE)
    hz = np.concatenate([detector.push(block) for block in np.split(values, sorted(cuts))])
    np.testing.assert_array_equal(hz, alarms(values)[0])
    assert detector.take_ended() == alarms(values)[1] != []


@pytest.mark.parametrize("fill", [0, np.nan, np.inf, 1e300])
def test_no_value_breaks_it(fill):
    values = ambient(400)
    values[1000:1100] = fill
    assert alarms(values + 9 * sine(values, 1.3, 360))[0][-1] == pytest.approx(1.3, abs=0.02)
    assert alarms(np.full((3000, 2), fill), rate=0.1)[1] == []


def test_a_wrong_shape_is_refused():
    with pytest.raises(InputError, match="2 channels"):
        OscillationDetector("ab", RATE).push(np.zeros((5, 3)))


@pytest.mark.parametrize("glob", ["*", "* F HZ*"])
def test_the_new_england_event_is_one_alarm(reference_data, glob):
    recording = load_recordings(reference_data / "recordings" / "isone_oscillation.csv", causal=True)[0]
    recording = recording.select(recording.match(glob))
    detector = OscillationDetector(recording.channels, recording.rate)
    hz = detector.push(recording.values)
    (alarm,) = detector.take_ended()
    assert alarm.raised < 70 and 115 < alarm.end < 135 and not detector.standing
    assert np.nanmedian(hz) == pytest.approx(1.14, abs=0.02)
