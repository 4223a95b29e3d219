"""Tests of each target's level, and of their common level, against the feed's recent past.

They need no memory of the steps, so they see an event whose onset was lost in a dropout. A fault speeds every
machine up at once, which calm swings seldom do, so the common level is often the first to show it.
"""

import math

from powersim.compiler.kernels import inlined
from wam.monitor.runtime.baseline import pace
from wam.monitor.runtime.program import Program
from wam.monitor.runtime.state import FeedState, Records


@inlined
def _observe(program: Program, state: FeedState, level: Records, value: float) -> None:
    """Set the level's two scores for a value in spreads, and then learn from it."""
    constants = program.constants
    level.present += 1
    if level.present == 1:
        level.mean = value
    deviation, variance = value - level.mean, max(level.variance, level.slow_variance)
    # It may have walked off while unseen, and an estimate from few samples may be low.
    doubt = 1 + 2 * constants.baseline_rate * level.unseen
    level.score = abs(deviation) / math.sqrt(max(variance, 1.0) * doubt)
    doubt *= 1 + constants.level_doubt / level.present
    level.return_score = min(abs(deviation), abs(value - level.before)) / math.sqrt(variance * doubt)
    if level.missing:
        level.return_left, level.missing = constants.short_dropout, 0
    if level.return_left:
        level.return_left -= 1
    else:
        level.return_score, level.before = 0.0, value
    rate, clip = pace(program, state, level.present)
    slow_rate = pace(program, state, level.present, constants.level_slow_share)[0]
    reach = clip * math.sqrt(max(variance, 1.0) * doubt)
    deviation = min(max(deviation, -reach), reach)
    level.mean += rate * deviation
    level.variance += rate * (deviation**2 + constants.least_level_variance - level.variance)
    level.slow_variance += slow_rate * (deviation**2 - level.slow_variance)
    level.unseen *= 1 - 2 * rate


@inlined
def score_levels(program: Program, state: FeedState) -> None:
    """`state.levels` has one for each target, and last the common one."""
    total, count = 0.0, 0
    for k in range(len(state.levels)):
        level, value = state.levels[k], total / max(count, 1)
        if k < len(state.targets):
            if not program.channels.gain[k]:
                continue
            channel = state.channels[k]
            value = (
                math.nan if channel.missing else (state.value[k] - channel.bias) / program.channels.spread[k]
            )
            total, count = total + value, count + 1
        if math.isnan(value):
            level.missing, level.unseen = level.missing + 1, level.unseen + 1
            level.score = level.return_score = 0.0
        else:
            _observe(program, state, level, value)
