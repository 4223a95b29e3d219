"""The prediction interval. Its width follows recent errors, the inputs' clock, dropouts and events."""

import math

from powersim.compiler.kernels import inlined
from wam.monitor.runtime.baseline import excess_energy, in_event
from wam.monitor.runtime.bridging import inputs_are_missing
from wam.monitor.runtime.program import Program
from wam.monitor.runtime.state import FeedState, Records


@inlined
def _learn_from_due(program: Program, state: FeedState, k: int, due: Records) -> None:
    constants, target, error = program.constants, state.targets[k], state.value[k] - due.value
    square = (error / program.calibration.error[k]) ** 2
    square = min(square, constants.interval_clip**2 * max(target.variance, 1.0))
    target.fast_variance += constants.interval_fast_rate * (square - target.fast_variance)
    # The misses across a switching are soon over, and should not widen the interval for long.
    target.variance = min(
        target.variance + constants.interval_rate * (square - target.variance),
        constants.interval_fast_floor + constants.interval_fast_gain * target.fast_variance,
    )
    if not in_event(program, state):
        # Adaptive conformal inference (Gibbs and Candes, 2021). The bounds keep a flat feed from closing it.
        excess = (abs(error) > due.half_width) - (1 - constants.coverage)
        factor = state.factor[due.factor_at] * (
            1 + constants.coverage_rate * excess / math.sqrt(len(state.targets))
        )
        state.factor[due.factor_at] = max(
            factor, program.calibration.factor[due.factor_at] / constants.coverage_shrink
        )


@inlined
def set_interval(program: Program, state: FeedState) -> None:
    """Around `answer.value`."""
    constants, calibration, feed, answer = program.constants, program.calibration, state.feed[0], state.answer
    intervals, age = (
        state.intervals[feed.seen % len(state.intervals)],
        min(feed.input_age, len(state.factor) - 1),
    )
    excess = max(
        excess_energy(program, state), feed.chart_energy / max(feed.persistence, 1.0) / constants.event_chart
    )
    event = calibration.event_gain**2 * max(excess - 1, 0.0)
    drift = calibration.drift[1 if inputs_are_missing(program, state) else 0]
    for k in range(len(state.targets)):
        target, interval, missing = state.targets[k], intervals[k], state.channels[k].missing
        if missing:
            target.recent_dropout = max(target.recent_dropout, missing)
        else:
            target.recent_dropout = min(target.recent_dropout, constants.short_dropout) / 2
            if calibration.error[k] and not math.isnan(interval.value):
                _learn_from_due(program, state, k, interval)
        fixed = constants.interval_fixed_share
        variance = calibration.error[k] ** 2 * (fixed + (1 - fixed) * target.variance)
        half_width = state.factor[age] * math.sqrt(variance)
        widening = event * max(target.innovation_variance, 1.0) * program.linear.noise[k] ** 2
        if target.recent_dropout > 1e-9:
            unseen = target.recent_dropout**constants.dropout_power * drift[k]
            widening += min(unseen, constants.dropout_spreads * program.channels.spread[k]) ** 2
        if widening:
            half_width = math.sqrt(half_width**2 + calibration.factor[-1] ** 2 * widening)
        interval.value = math.nan if missing else answer.value[k]
        interval.half_width, interval.factor_at = half_width, age
        answer.low[k], answer.high[k] = answer.value[k] - half_width, answer.value[k] + half_width
