"""The alarm and the state of a feed.

Each target has three EWMA control charts. A fast and a slow one smooth its standardised innovation, and so
find a lasting push to one side. The third smooths whatever exceeds an allowance in that innovation, in its
level, or in its jump across a dropout. The evidence is the sum of the squared charts of the four targets that
stand out most or, among more, a multiple of the first. A fault pushes all targets the same way, so the sum of
their fast charts is evidence too. Copies of one measurement count once, and a frequency, voltage or angle
counts only as far as another target bears it out.
"""

import math

from powersim.compiler.kernels import inlined
from wam.monitor.runtime import layout
from wam.monitor.runtime.baseline import unusual_persistence
from wam.monitor.runtime.constants import Constants
from wam.monitor.runtime.glitches import needs_a_witness
from wam.monitor.runtime.layout import ROBUST, STEADY
from wam.monitor.runtime.program import Program
from wam.monitor.runtime.state import FeedState

_FEWEST_IN_COMMON = 3


def highest_evidence(constants: Constants, targets: int) -> float:
    """What the evidence tends to when every score stays at the knee."""
    return min(targets, 4) * constants.knee**2 * (1 + constants.smoothing) / (1 - constants.smoothing)


@inlined
def _softened(score: float, knee: float) -> float:
    """A large score counts by its logarithm, so that one wild value is not enough."""
    return math.copysign(knee + math.log(abs(score) / knee), score) if abs(score) > knee else score


@inlined
def _allow_for_guesses(program: Program, state: FeedState) -> None:
    """Dropouts leave guesses in the memory, which inflate the innovations for a while."""
    constants, feed = program.constants, state.feed[0]
    feed.recovery_left = max(feed.recovery_left - 1, 0)
    for k in range(len(state.targets)):
        state.targets[k].inflation = 0.0
    for source in range(len(state.channels)):
        channel = state.channels[source]
        left = program.fading[channel.memory_age]
        if left and channel.memory_error:
            for k in range(len(state.targets)):
                added = channel.memory_error * program.noise_gain[source, k]
                if source >= len(state.targets):  # no input moves a target by more than the target moves
                    added = min(added, constants.input_share * state.targets[k].change_variance)
                state.targets[k].inflation += left * added


@inlined
def _excess(program: Program, state: FeedState, k: int) -> float:
    """Standard deviations past the allowance, in whichever test has the most."""
    constants, target, level = program.constants, state.targets[k], state.levels[k]
    excess = max(level.return_score, state.levels[-1].return_score) - constants.return_allowance
    if target.jump_left:
        # A jump counts as far as it lasts, which a wild first value does not.
        target.jump = min(target.jump, abs(state.value[k] - target.guess))
        target.jump_left -= 1
        excess = max(excess, target.jump / target.jump_deviation - constants.jump_allowance)
    excess = max(excess, level.score - constants.level_allowance, 0.0)
    by_innovation = _softened(abs(target.score), constants.knee) - constants.innovation_allowance
    return max(_softened(excess, constants.knee), by_innovation)


@inlined
def _trust(program: Program, samples: int) -> float:
    """The weight of a fast chart. Where swings build up from rest, a model's misfit looks like an event."""
    return min(samples / max(program.constants.chart_warm_up, 1), 1.0)


@inlined
def _chart(program: Program, state: FeedState, k: int) -> float:
    """Advance a target's charts, and give the square of the largest."""
    constants, target, feed = program.constants, state.targets[k], state.feed[0]
    target.score = excess = raw = 0.0
    if program.channels.gain[k] and not state.channels[k].missing:
        if not target.gap:
            path = ROBUST if feed.recovery_left else STEADY
            variance = max(target.innovation_variance, 1.0) + target.inflation
            target.score = (state.innovation[path, k] - state.adjustment[path, k]) / math.sqrt(variance)
            raw = state.innovation[ROBUST, k] / math.sqrt(1 + target.inflation)
        if target.present > constants.warm_up:
            excess = constants.excess_gain * _excess(program, state, k)
    kept, slow, score = constants.smoothing, constants.slow_smoothing, _softened(target.score, constants.knee)
    weight = math.sqrt(1 - kept**2)  # white scores then give a chart of unit variance
    target.excess_chart = kept * target.excess_chart + weight * excess
    if target.present > constants.settling:
        target.raw_chart = kept * target.raw_chart + weight * raw
        target.signed_chart = kept * target.signed_chart + weight * score
        target.slow_chart = slow * target.slow_chart + math.sqrt(1 - slow**2) * score
    push = _trust(program, target.present) * target.signed_chart
    square = max(push**2, target.excess_chart**2) * (target.present > constants.warm_up)
    if slow and target.present > constants.slow_warm_up and not feed.recovery_left:
        square = max(square, target.slow_chart**2 / max(feed.slow_persistence, 1.0))
    return float(square / program.calibration.chart_variance[k])


@inlined
def _nearest(program: Program, state: FeedState) -> int:
    """The target with the most energy. One that vanished just now is taken to have tripped."""
    nearest = 0
    for k in range(len(state.targets)):
        if program.channels.gain[k] and 1 < state.channels[k].missing <= program.constants.short_dropout:
            return k
        if state.targets[k].energy > state.targets[nearest].energy:
            nearest = k
    return nearest


@inlined
def _state_code(program: Program, state: FeedState) -> int:
    constants, feed, trained, blind = program.constants, state.feed[0], program.channels, True
    doubt = 1 + (constants.recovery / (feed.seen + 1)) ** 2  # the memory starts as a guess
    unfamiliar = feed.misfit > doubt * constants.familiar_share * program.calibration.threshold
    for k in range(len(state.channels)):
        if trained.gain[k] and not state.channels[k].missing:
            blind &= k >= len(state.targets)
            unfamiliar |= state.channels[k].far > constants.short_dropout and not trained.drifts[k]
    return layout.BLIND if blind else layout.UNFAMILIAR if unfamiliar else layout.OK


@inlined
def _evidence(program: Program, state: FeedState) -> float:
    """Advance every chart. The alarm is raised above 1."""
    constants, feed = program.constants, state.feed[0]
    first = second = third = fourth = total = 0.0
    count = leader = 0
    for k in range(len(state.targets)):
        square, original = _chart(program, state, k), int(program.channels.original[k])
        if original != k and not state.channels[original].missing:
            continue
        leader = k if square > first else leader
        first, square = max(first, square), min(first, square)
        second, square = max(second, square), min(second, square)
        third, fourth = max(third, square), max(fourth, min(third, square))
        total, count = total + state.targets[k].signed_chart, count + (state.targets[k].score != 0)
    lone = constants.lone_gain * first * (count > 4 and not feed.recovery_left)
    if constants.most_lead and needs_a_witness(program, state, leader):
        kept = math.sqrt(min(constants.most_lead * second / max(first, 1.0), 1.0))
        first, lone, total = first * kept**2, 0.0, total - (1 - kept) * state.targets[leader].signed_chart
    threshold = program.calibration.threshold
    rise = constants.persistence_gain * unusual_persistence(program, state)
    evidence = max(first + second + third + fourth, lone) / (threshold + rise)
    feed.common_square = total * total / max(count, 1)
    if count >= _FEWEST_IN_COMMON and feed.seen > constants.warm_up and not feed.recovery_left:
        common = constants.common_gain * feed.common_square / max(feed.common_variance, 1.0)
        evidence = max(evidence, _trust(program, feed.seen) ** 2 * common / threshold)
    return float(evidence)


@inlined
def set_flags(program: Program, state: FeedState) -> None:
    feed, flags = state.feed[0], state.answer.flags
    _allow_for_guesses(program, state)
    evidence = _evidence(program, state)
    if evidence > 1 and not feed.alarm_left:
        feed.nearest = 1 + _nearest(program, state)
    feed.alarm_left = program.calibration.hold if evidence > 1 else max(feed.alarm_left - 1, 0)
    feed.alarm_age = feed.alarm_age + 1 if feed.alarm_left else 0
    flags[layout.ALARM] = feed.alarm_left > 0
    flags[layout.NEAREST] = feed.nearest if feed.alarm_left else 0
    flags[layout.EVIDENCE] = evidence
    flags[layout.STATE] = _state_code(program, state)
