import numpy as np
import pytest
from scipy.signal import lfilter

from wam import Recording, analyse_oscillations
from wam.oscillations.meter import modes_between
from wam.oscillations.preparation import prepare


def estimate_modes(values, channels, rate):
    recording = Recording("a", rate, np.arange(len(values)) / rate, tuple(channels), values)
    return modes_between(prepare(recording, (), recording.channels), 0, len(values))


def ring(t, frequency, damping):
    omega = 2 * np.pi * frequency
    return np.where(t > 0, np.exp(-damping * omega * t / np.sqrt(1 - damping**2)) * np.sin(omega * t), 0)


@pytest.mark.parametrize("rate", [10, 25, 30, 100])
@pytest.mark.parametrize("damping", [0.08, -0.01])
def test_a_ring_down_gives_its_modes(rate, damping):
    t = np.arange(0, 20, 1 / rate) - 2
    slow, fast = ring(t, 0.55, damping), ring(t, 1.2, 0.01)
    fast *= 0.7 * np.std(slow) / np.std(fast)
    values = 60 + 0.01 * np.column_stack([slow + fast, -2 * slow])
    values += np.random.default_rng(0).normal(0, 2e-5, values.shape)
    first, second = estimate_modes(values, ("a", "b"), rate)
    assert (first.frequency_hz, first.damping_ratio) == pytest.approx((0.55, damping), abs=0.005)
    assert (second.frequency_hz, second.damping_ratio) == pytest.approx((1.2, 0.01), abs=0.005)
    assert (first.channel, second.channel) == ("b", "a")


def test_more_channels_than_samples():
    rng, t = np.random.default_rng(0), np.arange(0, 20, 0.1)
    shape = rng.uniform(0.5, 1, 400)
    values = np.outer(ring(t, 0.55, 0.05), shape) + rng.normal(0, 1e-3, (len(t), len(shape)))
    mode = estimate_modes(values, list(map(str, range(len(shape)))), 10)[0]
    assert (mode.frequency_hz, mode.damping_ratio) == pytest.approx((0.55, 0.05), abs=0.002)
    np.testing.assert_allclose(list(mode.shape.values()), shape / shape.max(), atol=0.02)


def test_ambient_data_with_dropouts_and_a_spike_gives_its_mode():
    rng = np.random.default_rng(1)
    x = lfilter(ring(np.arange(1200) / 30, 0.7, 0.05), 1, rng.normal(size=18000))
    x[rng.integers(18000, size=200)], x[5000:5300], x[9000] = np.nan, np.nan, 1e4
    mode = estimate_modes(x[:, None], ("a",), 30)[0]
    assert (mode.frequency_hz, mode.damping_ratio) == pytest.approx((0.7, 0.05), abs=0.015)


@pytest.mark.parametrize("count", [3, 100, 5000])
def test_noise_and_silence_have_no_modes(count):
    noise = np.random.default_rng(2).normal(size=(count, 3))
    for values in (noise, noise.cumsum(axis=0), 0 * noise, np.nan * noise):
        assert estimate_modes(values, ("a", "b", "c"), 30) == []


def driven(rng, hz, damping, rate=10):
    """A mode that white noise drives. `damping` has a value for each sample."""
    poles, state, states = np.exp(2 * np.pi * hz * (1j * np.sqrt(1 - damping**2) - damping) / rate), 0, []
    for pole, kick in zip(poles.tolist(), rng.normal(size=len(poles)).tolist(), strict=True):
        states.append(state := pole * state + kick)
    return np.array(states)


def test_the_intervals_cover_and_the_shape_is_right():
    covered, shape = [], np.array([1, -0.6, 0.5j])
    for seed in range(40):
        rng = np.random.default_rng(seed)
        values = np.outer(driven(rng, 0.5, np.full(6000, 0.06)), shape).real + rng.normal(size=(6000, 3))
        mode = estimate_modes(values, "abc", 10)[0]
        covered += [
            abs(mode.frequency_hz - 0.5) < mode.frequency_error,
            abs(mode.damping_ratio - 0.06) < mode.damping_error,
        ]
        assert mode.damping_error < 0.02
        np.testing.assert_allclose(list(mode.shape.values()), shape, atol=0.06)
    assert np.mean(covered) >= 0.9


def analysed(x, rng):
    values = np.outer(x, [1, -0.7]).real + 0.3 * rng.normal(size=(len(x), 2))
    return analyse_oscillations(Recording("a", 10, np.arange(len(x)) / 10, ("dw_1_1", "dw_2_1"), values))


@pytest.mark.parametrize(("final", "warned"), [(0.02, True), (0.1, False)])
def test_the_meter_warns_as_damping_falls(final, warned):
    rng = np.random.default_rng(3)
    found = analysed(driven(rng, 0.6, np.linspace(0.1, final, 18000)), rng)
    readings = list(found.tracks[0].readings.values())
    assert (readings[0].damping_ratio, readings[-1].damping_ratio) == pytest.approx((0.1, final), abs=0.03)
    assert ["fell from" in warning for warning in found.warnings] == [True] * warned


def test_forcing_at_a_mode_is_not_taken_for_poor_damping():
    rng, t = np.random.default_rng(0), np.arange(9000) / 10
    found = analysed(
        driven(rng, 0.6, np.full(9000, 0.08)) + 25 * np.sin(2 * np.pi * 0.6 * t) * (t > 200), rng
    )
    (oscillation,) = found.oscillations
    assert (oscillation.kind, oscillation.frequency_hz) == ("forced", pytest.approx(0.6, abs=1e-3))
    assert (oscillation.start, oscillation.amplitude) == (
        pytest.approx(200, abs=3),
        pytest.approx(25 + 2 * np.std(driven(rng, 0.6, np.full(9000, 0.08)).real), rel=0.15),
    )
    assert found.modes[0].damping_ratio == pytest.approx(0.08, abs=0.03) and not found.warnings


def test_fast_forcing_leaves_no_alias_among_the_modes():
    rng, t = np.random.default_rng(0), np.arange(9000) / 30
    values = 5 * np.outer(np.sin(2 * np.pi * 7 * t), [1, -0.7]) + rng.normal(size=(len(t), 2))
    found = analyse_oscillations(Recording("a", 30, t, ("dw_1_1", "dw_2_1"), values))
    assert [round(one.frequency_hz, 2) for one in found.oscillations] == [7]
    assert (found.modes, found.warnings) == ([], [])
