"""One sample's prediction interval and alarm. Compiled by numba."""

import math

from powersim.support.arrays import Floats
from wam.monitor.compiler import inlined
from wam.monitor.state import ALARM_LEFT, NEAREST, SEEN, SETTLED, State
from wam.monitor.tracking import SHORT_DROPOUT
from wam.monitor.weights import AGILE, STEADY, Filters, Watch

WARM_UP = 30
_INTERVAL_RATE, _FIXED_SHARE, _LARGEST_ERROR = 0.02, 0.2, 5.0
_EDGE, _LARGEST_SURPRISE = 1.96, 3.5
_SLOW, _FAST = 0.005, 0.05


@inlined
def bound(watch: Watch, state: State, answer: Floats) -> None:
    """Put the interval after the forecasts in `answer`. Its width follows the errors of those now due."""
    horizon, targets = state.issued.shape
    due = state.issued[state.counters[SEEN] % horizon]
    for target in range(targets):
        variance = state.variance[target]
        if state.missing[target]:
            state.doubt[target] = max(state.doubt[target], state.missing[target])
        else:
            state.doubt[target] = min(state.doubt[target], SHORT_DROPOUT) / 2
            if watch.error[target] and not math.isnan(due[target]):
                error = ((state.value[target] - due[target]) / watch.error[target]) ** 2
                variance += _INTERVAL_RATE * (min(error, _LARGEST_ERROR**2 * max(variance, 1.0)) - variance)
                state.variance[target] = variance
        usual = watch.error[target] ** 2 * (_FIXED_SHARE + (1 - _FIXED_SHARE) * variance)
        unseen = min(state.doubt[target] * watch.drift[target], watch.spread[target])
        half = watch.factor * math.sqrt(usual + unseen**2)
        due[target] = math.nan if state.missing[target] else answer[target]
        answer[targets + target], answer[2 * targets + target] = answer[target] - half, answer[target] + half


@inlined
def _nearest(filters: Filters, state: State) -> int:
    """The target that has been surprised most. One that vanished just now is taken to have tripped."""
    nearest = 0
    for target in range(len(filters.noise)):
        if filters.gain[target] and 1 < state.missing[target] <= SHORT_DROPOUT:
            return target
        if state.own_energy[target] > state.own_energy[nearest]:
            nearest = target
    return nearest


@inlined
def raise_alarm(filters: Filters, watch: Watch, state: State, answer: Floats) -> None:
    """Sum how far the measurements leave the one-step 95% interval, on each side (Page's CUSUM).

    `answer` gets the alarm, the nearest target counted from 1, and the largest sum over the threshold.
    """
    targets, counters = len(filters.noise), state.counters
    path = STEADY
    for channel in range(len(state.missing)):
        if filters.gain[channel] and state.missing[channel] > SHORT_DROPOUT:
            path = AGILE  # the steady path leans on a long past, which is now partly guessed
    highest = 0.0
    for target in range(targets):
        surprise, slow = state.surprise[path, target], state.usual[0, target]
        if state.missing[target]:
            score = 0.0
        elif counters[SETTLED] <= WARM_UP:
            score, slow = 0.0, slow + (surprise**2 - slow) * 2 * _FAST
        else:
            score = min(max(surprise / math.sqrt(max(slow, 1.0)), -_LARGEST_SURPRISE), _LARGEST_SURPRISE)
            slow += _SLOW * (score**2 * max(slow, 1.0) - slow)
        state.usual[1, target] += _FAST * (surprise**2 - state.usual[1, target])
        state.usual[0, target] = min(slow, 1 + 4 * state.usual[1, target])
        for side in range(2):
            total = state.evidence[side, target] + (1 - 2 * side) * score - _EDGE
            state.evidence[side, target] = min(max(total, 0.0), 4 * watch.threshold)
            highest = max(highest, state.evidence[side, target])
    if highest > watch.threshold:
        if not counters[ALARM_LEFT]:
            counters[NEAREST] = 1 + _nearest(filters, state)
        counters[ALARM_LEFT] = watch.hold
    elif counters[ALARM_LEFT]:
        counters[ALARM_LEFT] -= 1
    answer[0] = 1.0 if counters[ALARM_LEFT] else 0.0
    answer[1] = counters[NEAREST] * answer[0]
    answer[2] = highest / watch.threshold
