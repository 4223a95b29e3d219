import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wam.learning.series import ahead
from wam.srn.choice import choose_innovations
from wam.srn.conditioning import Innovations, Smoothing
from wam.srn.weighting import row_weights

smoothings = st.tuples(*[st.floats(0, 0.99)] * 10).map(lambda shares: Smoothing(*shares))


def innovations(smoothing, horizon=1):
    """For two targets and one input."""
    return Innovations(np.ones(3), np.ones(2), smoothing, horizon, np.zeros(3), np.array([0.5, 2.0]))


def walk(samples=60, seed=0):
    return np.random.default_rng(seed).standard_normal((samples, 3)).cumsum(axis=0)


@pytest.mark.parametrize(
    ("order", "smoothing"),
    [(1, Smoothing()), (2, Smoothing(trend=1.0)), (3, Smoothing(trend=1.0, curvature=1.0))],
)
def test_the_family_holds_the_plain_differences(order, smoothing):
    values = walk()
    inputs, base, _ = innovations(smoothing).apply(values)
    differences = np.diff(values[:, :2], order, axis=0)
    np.testing.assert_allclose(inputs[order:, :2], differences, atol=1e-9)
    np.testing.assert_allclose((values[1:, :2] - base[:-1])[order - 1 :], differences, atol=1e-9)
    np.testing.assert_array_equal(inputs[:, 2], values[:, 2])


@given(smoothings, st.integers(1, 12))
def test_the_smoother_is_its_state_space_model(s, horizon):
    values, d, e = walk(25), s.damping, s.curvature_damping
    onward = np.array([[1, d, e], [0, d, e], [0, 0, e]])
    inputs, base, _ = innovations(s, horizon).apply(values)
    state, signal = np.array([values[0, 1], 0, 0]), 0.0
    for t, value in enumerate(values[:, 1]):
        state = onward @ state
        news = value - state[0]
        opened = (s.agility * news) ** 2 / ((s.agility * news) ** 2 + ((1 - s.agility) * 2.0) ** 2)
        alpha, beta = (gain + (1 - gain) * opened for gain in (s.level, s.trend))
        state += news * alpha * np.array([1, beta, beta * s.curvature])
        signal = s.memory * signal + news
        expected = signal, (np.linalg.matrix_power(onward, horizon) @ state)[0]
        assert (inputs[t, 1], base[t, 1]) == pytest.approx(expected, rel=1e-6, abs=1e-6)


@given(smoothings, st.integers(0, 60))
def test_chunks_give_the_same_and_a_gap_leaves_no_trace_of_nan(smoothing, cut):
    values, conditioning = walk(), innovations(smoothing)
    values[20:30, 0], values[25:27, 2], values[40, 1] = np.nan, np.nan, np.inf
    *whole, _ = conditioning.apply(values)
    *head, state = conditioning.apply(values[:cut])
    *tail, _ = conditioning.apply(values[cut:], state)
    for one, first, rest in zip(whole, head, tail, strict=True):
        np.testing.assert_array_equal(one, np.vstack([first, rest]))
    assert np.isfinite(whole[0]).all()
    assert np.argwhere(np.isnan(whole[1])).tolist() == [[t, 0] for t in range(23, 30)]


def test_the_return_from_a_long_gap_is_no_innovation():
    values, guessed = np.zeros((60, 3)), np.zeros((60, 3), dtype=bool)
    values[40:], guessed[20:40] = 5.0, True
    inputs, base, _ = innovations(Smoothing(0.5, 0.5)).apply(values, None, guessed)
    assert not inputs[:, :2].any()
    np.testing.assert_array_equal(base, values[:, :2])


@pytest.mark.parametrize("level", [0.1, 0.3, 0.7, 1.0])
def test_stability_is_told_from_the_constants(level):
    smoothing = Smoothing(level, 0.3, curvature=0.8)
    inputs, _, _ = innovations(smoothing).apply(walk(1000))
    assert smoothing.is_stable == (np.abs(inputs[:, :2]).max() < 1e3) == (level > 0.5)


def chosen(values):
    later = ahead(values, [1])[:, 0]
    later[:40] = np.nan
    return choose_innovations([values], [later])


def test_clean_signals_are_differenced_and_noisy_ones_smoothed():
    clean = np.sin(np.arange(2000)[:, None] * [[0.031, 0.05]]) + np.sin(
        np.arange(2000)[:, None] * [[0.07, 0.02]]
    )
    assert chosen(clean).smoothing.level > 0.9
    noisy = clean + 0.2 * np.random.default_rng(0).standard_normal(clean.shape)
    conditioning = chosen(noisy)
    assert conditioning.smoothing.level < 0.6
    assert chosen(60 + 1e-3 * noisy).output_scale == pytest.approx(1e-3 * conditioning.output_scale, rel=1e-3)


def test_row_weights_even_out_errors_and_keep_their_mean_square():
    changes = np.random.default_rng(0).standard_normal((3000, 2)) * np.repeat([1, 10, 3], 1000)[:, None]
    changes[1200:1500] = np.nan
    weighed = changes * row_weights(changes)
    sizes = np.nanstd(weighed.reshape(3, 1000, 2), axis=(1, 2))
    assert sizes == pytest.approx(np.nanstd(changes), rel=0.1)
    assert (row_weights(np.zeros((5, 2))) == 1).all()
