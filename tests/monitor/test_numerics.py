"""The fast code against slow, obvious oracles."""

from copy import deepcopy
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from wam.learning.series import ages
from wam.monitor.fit.gated import GatedNetwork, huber
from wam.monitor.runtime.layout import PATHS, ROBUST, STEADY, carve, example_shapes
from wam.monitor.runtime.runner import Runner
from wam.srn import ElmanNetwork


@settings(max_examples=15)
@given(st.integers(1, 5), st.integers(1, 5), st.integers(1, 3), st.integers(1, 4), st.integers(0, 1000))
def test_the_gradient_matches_differences(inputs, hidden, outputs, recurrences, seed):
    rng, network = np.random.default_rng(seed), GatedNetwork(inputs, hidden, outputs, recurrences)
    weights, direction = rng.standard_normal((2, network.size))
    x, y = rng.standard_normal((9, inputs)), 3 * rng.standard_normal((9, outputs))
    shares = rng.random(y.shape)

    def loss(step):
        return (shares * huber(network.predict(weights + step * direction, x) - y)).sum() / 2

    slope = network.gradient(weights, x, y, shares) @ direction
    assert slope == pytest.approx((loss(1e-6) - loss(-1e-6)) / 2e-6, rel=1e-5, abs=1e-6)


def changed(monitor, **constants):
    parameters = monitor.parameters
    return replace(
        monitor, parameters=parameters._replace(constants=parameters.constants._replace(**constants))
    )


def states(monitor, values):
    """A copy of the state after each sample."""
    runner = Runner(monitor.program)
    state = (feed := runner.open()).own(runner.start)
    return [(runner.run(sample[None], feed=feed), deepcopy(state))[1] for sample in values]


def slow_design(monitor, values):
    """The linear columns, for values with the targets first."""
    trained, linear = monitor.parameters.channels, monitor.parameters.linear
    signal, taps = np.diff(values, axis=0, prepend=trained.rest[None]) * trained.gain, []
    for pole in linear.poles:
        taps.append(lfilter([1], [1, -pole], signal, axis=0))
        signal = lfilter([-pole, 1], [1, -pole], signal, axis=0)
    levels, age = (values - trained.centre) * trained.gain, np.minimum(ages(values[:, 4:]), 255)
    clock = [shares[age] * levels[:, 4:] for shares in linear.input_clock]
    return np.hstack([np.ones((len(values), 1)), levels, *clock, *taps])


def test_the_design_is_all_pass_filters_and_their_gated_terms(monitor, calm):
    linear, terms = slow_design(monitor, np.roll(calm, 4, axis=1)), monitor.parameters.linear.nonlinear
    design = Runner(monitor.program, "design").run(calm)
    np.testing.assert_allclose(design[:, : linear.shape[1]], linear, atol=1e-9)
    gated = np.tanh(linear @ terms[:, 0].T) * (linear @ terms[:, 1].T)
    assert gated.size
    np.testing.assert_allclose(design[:, linear.shape[1] :], gated, atol=1e-4)


def test_the_kernel_computes_the_shared_network(monitor, calm):
    monitor = changed(monitor, adapts_forecast=False)
    _, linear, weights, _, constants = monitor.parameters
    seen = carve(example_shapes(constants, 4, 4), Runner(monitor.program, "example").run(calm))
    paths, x = seen["paths"], seen["features"].reshape(4 * len(calm), -1)
    hidden = ElmanNetwork(weights.A, weights.B, weights.C, weights.recurrences).hidden(x)
    output = ((hidden * (x @ weights.gate.T)) @ weights.C.T + x @ weights.direct.T).reshape(-1, 4, 4)
    terms = paths - paths[:, :1]
    terms[:, 0] = output.swapaxes(1, 2) * seen["scale"][:, None]
    expected = calm[:, None, 4:] + (paths[:, 0] + (terms * weights.blend).sum(axis=1)) * linear.noise
    np.testing.assert_allclose(monitor.stream().feed_all_horizons(calm)[1], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("bridge_time", [1e9, 5.0])
def test_a_dropout_is_bridged_by_the_forecast_and_then_by_the_neighbours(monitor, calm, bridge_time):
    trained, linear = monitor.parameters.channels, monitor.parameters.linear._replace(bridge_time=bridge_time)
    monitor = changed(
        replace(monitor, parameters=monitor.parameters._replace(linear=linear)), runaway_spreads=1e9
    )
    expected, gapped = np.roll(calm[:220], 4, axis=1), calm[:220].copy()
    gapped[200:, 5] = np.nan
    for row in range(200, 220):
        design = slow_design(monitor, expected[:row])[-1]
        forecast = design @ linear.weights[: len(design), ROBUST, 0, 1] * linear.noise[1]
        shares = linear.neighbours[1] / trained.spread[:4] * trained.spread[1]
        level = trained.centre[1] + shares @ (expected[row, :4] - trained.centre[:4])
        follow = shares @ (expected[row, :4] - expected[row - 1, :4]) + 0.03 * (level - expected[row - 1, 1])
        trust = np.exp(-(((row - 199) / bridge_time) ** 2))
        expected[row, 1] = expected[row - 1, 1] + trust * forecast + (1 - trust) * follow
    np.testing.assert_allclose(Runner(monitor.program, "bridged").run(gapped, 8), expected, rtol=0, atol=1e-8)


def test_the_operating_point_is_a_bayesian_regression(monitor, calm):
    history = states(
        changed(monitor, operating_point_kept=1.0, calm_energy=1e9, trusted_energy=1e9), calm[:200]
    )
    x = np.concatenate([state.outputs[PATHS:, 0].T for state in history[:-1]])
    y = np.concatenate([now.targets["change"] - then.outputs[STEADY, 0] for then, now in pairwise(history)])
    assert x.shape[1] >= 2
    expected = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ y)
    np.testing.assert_allclose(history[-1].operating_point[: x.shape[1]], expected, atol=1e-8)


@pytest.mark.parametrize(("place", "horizon"), [(0, 1), (3, 10)])
def test_the_adaptation_is_a_weighted_ridge_regression_of_the_errors_now_due(monitor, calm, place, horizon):
    monitor = changed(monitor, adaptation_rate=0.0, adaptation_drift=0.0, event_energy=1e9, knee=1e9)
    constants, history, target = monitor.parameters.constants, states(monitor, calm[:200]), 2
    x, y, weights = [], [], []
    for row in range(constants.warm_up + 1, 200 - horizon):
        state = history[row]
        x.append(state.regressors[row % 10, target])
        y.append(calm[row + horizon, 4 + target] - state.issued[row % 10, place, target])
        weights.append(
            1 / (max(state.targets["innovation_variance"][target], 1) + state.targets["inflation"][target])
        )
    x, y = np.array(x), np.array(y) / monitor.parameters.linear.noise[target]
    expected = np.linalg.solve(x.T * weights @ x + np.eye(16) / constants.adaptation_prior, x.T * weights @ y)
    np.testing.assert_allclose(history[-1].adaptation[place, target], expected, atol=1e-9)


def test_the_interval_follows_its_formula(monitor, calm):
    calibration = monitor.parameters.calibration._replace(event_gain=0.0)
    monitor = replace(monitor, parameters=monitor.parameters._replace(calibration=calibration))
    forecast, factor = monitor.predict(calm), calibration.factor.copy()
    age = np.minimum(ages(calm[:, :4]).min(axis=1), len(factor) - 1)
    slow, fast, widths = np.ones(4), np.ones(4), np.zeros((len(calm), 4))
    for row, k in np.ndindex(widths.shape):
        if row:
            error = calm[row, 4 + k] - forecast.value[row - 1, k]
            square = min((error / calibration.error[k]) ** 2, 25 * max(slow[k], 1))
            fast[k] += 0.1 * (square - fast[k])
            slow[k] = min(slow[k] + 0.02 * (square - slow[k]), 2 + 6 * fast[k])
            factor[age[row - 1]] *= 1 + 0.03 / 2 * ((abs(error) > widths[row - 1, k]) - 0.05)
        widths[row, k] = factor[age[row]] * calibration.error[k] * np.sqrt(0.2 + 0.8 * slow[k])
    np.testing.assert_allclose(forecast.high - forecast.value, widths, rtol=1e-9)
    np.testing.assert_allclose(forecast.value - forecast.low, widths, rtol=1e-9)


def test_the_alarm_is_ewma_charts_of_the_scores_and_is_held(monitor, mixed):
    values = next(monitor.conform(r) for r in mixed[60:] if r.labels["kind"] == "fault").values
    monitor = changed(monitor, level_allowance=1e9, persistence_gain=0.0)
    history, forecast = states(monitor, values), monitor.predict(values)
    scores = np.array([state.targets["score"] for state in history])
    for then, now in pairwise(history[100:]):
        deviation = np.sqrt(np.maximum(then.targets["innovation_variance"], 1) + now.targets["inflation"])
        innovation = now.targets["change"] - then.example.paths[STEADY, 0] - then.adjustment[STEADY]
        np.testing.assert_allclose(now.targets["score"], innovation / deviation, atol=1e-9)
    size = np.where(np.abs(scores) > 4, 4 + np.log(np.maximum(np.abs(scores), 4) / 4), np.abs(scores))
    terms = np.stack([np.sign(scores) * size, 1.5 * np.maximum(size - 1.96, 0)])
    terms[0, :16] = terms[1, :31] = 0
    fast, slow = (
        lfilter([0.6], [1, -0.8], terms, axis=1),
        lfilter([(1 - 0.93**2) ** 0.5], [1, -0.93], terms[0], axis=0),
    )
    usual = np.maximum([[s.feed["slow_persistence"], s.feed["common_variance"]] for s in history], 1)
    slow_variance, common_variance = np.roll(usual, 1, axis=0).swapaxes(0, 1)
    slow[:101] = 0
    fast[0] *= np.minimum(np.arange(len(values)) / 70, 1)[:, None]
    squares = np.maximum((fast**2).max(axis=0), slow**2 / slow_variance)
    evidence = (squares / monitor.parameters.calibration.chart_variance).sum(axis=1)
    evidence = np.maximum(evidence, 1.6 * fast[0].sum(axis=1) ** 2 / 4 / common_variance[:, 0])
    evidence[:31] = 0
    evidence /= monitor.parameters.calibration.threshold
    np.testing.assert_allclose(forecast.evidence, evidence, atol=1e-9)
    assert forecast.alarm.any()
    np.testing.assert_array_equal(forecast.alarm, np.convolve(evidence > 1, np.ones(100))[: len(values)] > 0)
