"""Keep learning in use: RLS of each forecast's error on the past innovations and the paths' disagreement.

The weights stay near zero on a grid like the training data's. An event neither trains nor uses them.
"""

import math

from powersim.compiler.kernels import inlined
from powersim.compiler.lanes import fetch, larger, smaller, sqrt, store
from powersim.support.arrays import Floats
from wam.monitor.runtime import rls
from wam.monitor.runtime.baseline import excess_energy, in_event, learned, pace, unusual_persistence
from wam.monitor.runtime.layout import AGILE, OWN_INNOVATION, PATHS, ROBUST, SIGNALS, STEADY
from wam.monitor.runtime.parameters import DISAGREEMENTS
from wam.monitor.runtime.program import Program
from wam.monitor.runtime.state import FeedState


@inlined
def _learn_from_due(program: Program, state: FeedState, k: int, now: int, calm: float) -> None:
    """Score a target's forecasts that fall due now, each with the gain of the sample that it was made at."""
    rate, clip = pace(program, state, state.targets[k].present)
    for horizon in range(len(program.horizons)):
        then = now - program.horizons[horizon]
        error = (state.value[k] - state.issued[then, horizon, k]) / program.linear.noise[k]
        if math.isnan(error):
            continue
        variance = state.error_variance[horizon, k] = learned(
            state.error_variance[horizon, k], error**2, rate, clip
        )
        if calm:
            weights, limit = state.adaptation[horizon, k], clip * math.sqrt(variance)
            error -= rls.dot(weights, state.regressors[then, k])
            rls.correct(weights, state.gains[then, k], calm * min(max(error, -limit), limit))
            if not horizon:
                for path in (ROBUST, STEADY):
                    weights = state.path_adaptation[path, k]
                    error = state.innovation[path, k] - rls.dot(weights, state.regressors[then, k])
                    rls.correct(weights, state.gains[then, k], calm * min(max(error, -limit), limit))


@inlined
def _set_regressors(program: Program, state: FeedState, k: int, regressors: Floats) -> None:
    paths = state.example.paths
    for end, horizon in enumerate((0, len(program.horizons) - 1)):
        own, robust = regressors[end * PATHS :], paths[ROBUST, horizon, k]
        own[ROBUST] = (state.answer.forecasts[horizon, k] - state.value[k]) / program.linear.noise[k] - robust
        own[AGILE] = paths[AGILE, horizon, k] - robust
        own[STEADY] = paths[STEADY, horizon, k] - robust
    for tap in range(len(program.constants.history_poles)):
        regressors[DISAGREEMENTS + tap] = state.history[tap, k * SIGNALS + OWN_INNOVATION]
    # Winsorised, they let the adaptation follow neither an event nor a path that a dropout has thrown off.
    rate, like = pace(program, state, state.feed[0].seen)[0], rls.row()
    variances = fetch(state.regressor_variance, k, like)
    limits = program.constants.regressor_clip * sqrt(larger(variances, 1.0))
    clipped = smaller(larger(rls.whole(regressors), 0.0 - limits), limits)
    store(regressors, 0, clipped)
    store(state.regressor_variance, k, variances + rate * (clipped * clipped - variances))


@inlined
def adapt(program: Program, state: FeedState) -> None:
    """Learn from the forecasts that are due, and correct the new ones."""
    constants, feed, forecasts = program.constants, state.feed[0], state.answer.forecasts
    now, calm = feed.seen % len(state.issued), 1 / max(excess_energy(program, state), 1.0) ** 2
    learning = 0.0 if in_event(program, state) or feed.seen <= constants.warm_up else calm
    added = constants.adaptation_rate * constants.adaptation_prior
    added += constants.adaptation_drift * unusual_persistence(program, state)
    for k in range(len(state.targets)):
        if not program.channels.gain[k]:
            continue
        target, present = state.targets[k], not state.channels[k].missing
        regressors, gain, covariance = (
            state.regressors[now, k],
            state.gains[now, k],
            state.adaptation_covariance[k],
        )
        if present:
            _learn_from_due(program, state, k, now, learning)
        _set_regressors(program, state, k, regressors)
        store(gain, 0, rls.row())
        if present and learning:
            rls.forget(covariance, 1 - constants.adaptation_rate, added)
            rls.observe(
                covariance,
                regressors,
                (max(target.innovation_variance, 1.0) + target.inflation) / learning,
                gain,
            )
        for path in (ROBUST, STEADY):
            state.adjustment[path, k] = rls.dot(state.path_adaptation[path, k], regressors)
        for horizon in range(len(forecasts)):
            state.issued[now, horizon, k] = forecasts[horizon, k] if present else math.nan
            if constants.adapts_forecast:
                change = calm * rls.dot(state.adaptation[horizon, k], regressors)
                forecasts[horizon, k] += change * program.linear.noise[k]
