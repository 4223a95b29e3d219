"""Take a sample in: line its channels up, hold back what is not believed, and bridge what is missing."""

import math

from powersim.compiler.kernels import inlined
from powersim.support.arrays import Floats
from wam.monitor.runtime.constants import SCALE
from wam.monitor.runtime.glitches import is_measurement, screen_glitches, surprise
from wam.monitor.runtime.layout import ROBUST
from wam.monitor.runtime.program import Program
from wam.monitor.runtime.state import FeedState, Workspace


@inlined
def _line_up(program: Program, state: FeedState, arrived: Floats, sample: Floats) -> None:
    ring = state.arrivals
    now = state.feed[0].seen % len(ring)
    for k in range(len(sample)):
        ring[now, k] = arrived[program.columns[k]]
        sample[k] = ring[now - program.waits[k], k]


@inlined
def _lone_spike(program: Program, state: FeedState, sample: Floats) -> float:
    """The jump of a target whose innovation is huge and shared by no other but its duplicates, or else NaN.

    Such a value is held back. If the grid did move, the next sample says so too and is believed.
    """
    constants, largest, second, spike = program.constants, 0.0, 0.0, math.nan
    for k in range(len(state.targets)):
        if program.channels.gain[k] and not state.channels[k].missing:
            jump, size = sample[k] - state.value[k], abs(surprise(program, state, sample, k))
            duplicate = abs(jump - spike) < constants.duplicate_share * abs(jump)
            if size > largest:
                largest, second, spike = size, second if duplicate else largest, jump
            elif size > second and not duplicate:
                second = size
    usual = max(second, math.sqrt(1 + state.energy[ROBUST, SCALE]))
    return (
        spike if second > 0 and largest > constants.spike_ratio * usual and state.feed[0].seen else math.nan
    )


@inlined
def _bridging_variance(program: Program, state: FeedState, k: int, samples: int) -> float:
    """Of a target's bridged value after so many samples, from the feed's errors at the nearest horizon."""
    constants, horizons, target, at = program.constants, program.horizons, state.targets[k], 0
    while at < len(horizons) - 1 and horizons[at] < samples:
        at += 1
    growth = constants.bridging_margin * max(samples / horizons[at], 1.0) ** constants.bridging_power
    # A filter that is sharp on clean data can be far off when it is fed its own forecasts.
    sharpness = program.noise_gain[k, k] * (program.linear.noise[k] * program.channels.gain[k]) ** 2
    sharpness = min(max(sharpness, 1.0), constants.most_sharpness)
    floor = (constants.bridging_floor * samples) ** 2 * sharpness * target.change_variance
    astray = target.departure**2 + (constants.astray_share * target.movement) ** 2
    astray += samples**2 * target.inflation_before
    return float(max(growth**2 * state.error_variance[at, k], floor) + astray)


@inlined
def _note_guess(program: Program, state: FeedState, k: int, variance: float) -> None:
    """Record that a channel's step entered the memory with an error of this variance, in squared steps."""
    channel = state.channels[k]
    channel.memory_error = max(channel.memory_error * program.fading[channel.memory_age], variance)
    channel.memory_age = 0
    if variance > program.constants.guessed_memory:
        state.feed[0].recovery_left = program.constants.recovery


@inlined
def _note_bridged(program: Program, state: FeedState, k: int, samples: int, change: float) -> None:
    """A bridged step is at worst as wrong as one drawn from another time, unless it is itself far larger."""
    usual = 2 * state.targets[k].change_variance
    variance = max(min(_bridging_variance(program, state, k, samples), usual), change**2 - 2 * usual)
    variance = max(variance, (program.constants.astray_share * state.targets[k].departure) ** 2)
    _note_guess(program, state, k, variance * (program.linear.noise[k] * program.channels.gain[k]) ** 2)


@inlined
def inputs_are_missing(program: Program, state: FeedState) -> bool:
    missing = False
    for k in range(len(state.targets), len(state.channels)):
        missing |= state.channels[k].missing > 0 and program.channels.gain[k] > 0
    return missing


@inlined
def within_reach(program: Program, state: FeedState, k: int, change: float, samples: float) -> float:
    """A change per sample, kept near the slope that was last measured so many samples before.

    A filter that is sharp on clean data would diverge on its own forecasts, where dropouts are frequent.
    """
    target = state.targets[k]
    reach = samples * program.constants.bridging_reach * (target.bend + 1)
    return float(min(max(change, target.slope - reach), target.slope + reach))


@inlined
def _note_slope(program: Program, state: FeedState, k: int, gap: int) -> None:
    target, bridged = state.targets[k], gap * (gap <= program.constants.short_dropout)
    slope = (target.change + target.movement * (bridged > 0)) / (1 + bridged)
    target.bend = max(abs(slope - target.slope) / (1 + gap), program.constants.peak_kept * target.bend)
    target.slope = slope


@inlined
def _accept_target(program: Program, state: FeedState, k: int, value: float, gap: int) -> None:
    constants, target, noise = program.constants, state.targets[k], program.linear.noise[k]
    expected = within_reach(program, state, k, state.example.paths[ROBUST, 0, k], gap + 1.0)
    first = gap == state.feed[0].seen
    target.change, target.gap = (value - state.value[k]) / noise, gap
    if gap > constants.short_dropout or (first and abs(target.change) > constants.near_rest):
        target.change = expected  # the jump is the error of a guess, and no movement of the grid
    _note_slope(program, state, k, gap)
    if gap and not first:
        _note_bridged(program, state, k, gap + 1, target.change)
        target.guess = state.value[k] + expected * noise
        target.jump, target.jump_left = math.inf, constants.short_dropout
        target.jump_deviation = noise * math.sqrt(_bridging_variance(program, state, k, gap + 1))
        if gap < 3 * program.horizons[-1] and inputs_are_missing(program, state):
            target.jump_deviation *= constants.unseen_input_margin


@inlined
def _accept_input(program: Program, state: FeedState, k: int, value: float, gap: int) -> None:
    channel, feed = state.channels[k], state.feed[0]
    channel.step = (value - state.value[k]) * program.channels.gain[k]
    if channel.step or not feed.seen:
        channel.unchanged = feed.input_age = 0
    if gap:  # it may have changed at any time in the dropout
        _note_guess(program, state, k, channel.step**2)


@inlined
def _follow_level(program: Program, state: FeedState, k: int) -> None:
    """A channel that settles far from its centre, as a line's flow does at a trip, is not pulled back."""
    constants, channel, value = program.constants, state.channels[k], state.value[k] - state.channels[k].bias
    trained, limit = program.channels.centre[k], constants.far_spreads * program.channels.spread[k]
    channel.far = channel.far + 1 if abs(value - trained) > limit else 0
    if constants.follows_level:
        if abs(value - trained) < abs(value - channel.centre):
            channel.centre = trained
        elif channel.far > constants.short_dropout and abs(value - channel.centre) > limit:
            channel.centre = value


@inlined
def _accept(program: Program, state: FeedState, sample: Floats) -> None:
    constants, trained, spike = program.constants, program.channels, _lone_spike(program, state, sample)
    state.feed[0].input_age += 1
    for k in range(len(sample)):
        channel, value, is_target = state.channels[k], sample[k], k < len(state.targets)
        channel.step = 0.0
        channel.unchanged += 1
        channel.memory_age = min(channel.memory_age + 1, len(program.fading) - 1)
        if is_target:
            state.targets[k].change = 0.0
        if not is_measurement(program, k, value) or (
            is_target and abs(value - state.value[k] - spike) < constants.duplicate_share * abs(spike)
        ):
            channel.missing += 1
            if not is_target:  # it is held, while it may wander over its whole range
                whole = (2 * trained.spread[k] * trained.gain[k]) ** 2
                _note_guess(program, state, k, min(channel.missing, whole))
            continue
        gap, channel.missing = channel.missing, 0
        if trained.gain[k] and is_target:
            _accept_target(program, state, k, value, gap)
        elif trained.gain[k]:
            _accept_input(program, state, k, value, gap)
        state.value[k] = value
        if trained.gain[k]:
            _follow_level(program, state, k)


@inlined
def _bridged_change(program: Program, state: FeedState, k: int) -> float:
    """A missing target's forecast or, as time passes or if that runs away, its neighbours' movement."""
    constants, linear, spread = program.constants, program.linear, program.channels.spread
    target, missing = state.targets[k], state.channels[k].missing
    step = level = 0.0  # of the neighbours, in spreads
    for other in range(len(state.targets)):
        if program.channels.gain[other]:
            share = linear.neighbours[k, other] / spread[other]
            step += share * state.targets[other].change * linear.noise[other]
            level += share * (state.value[other] - state.channels[other].centre)
    distance = state.channels[k].centre + level * spread[k] - state.value[k]
    if missing == 1:
        target.offset = distance if abs(distance) > constants.usual_spreads * spread[k] else 0.0
    distance -= target.offset
    by_neighbours = (step * spread[k] + constants.pull_rate * distance) / linear.noise[k]
    if target.offset:  # the paths lean toward the level that they were trained at
        return float(by_neighbours)
    runaway = (
        distance / (constants.runaway_spreads * spread[k]) * min(missing / constants.short_dropout, 1.0) ** 4
    )
    trust = math.exp(-((missing / linear.bridge_time) ** 2) - runaway**4)
    expected = within_reach(program, state, k, state.example.paths[ROBUST, 0, k], float(missing))
    return float(trust * expected + (1 - trust) * by_neighbours)


@inlined
def take_in(program: Program, state: FeedState, work: Workspace, arrived: Floats) -> None:
    """Set each channel's value and step, and each target's change."""
    _line_up(program, state, arrived, work.sample)
    screen_glitches(program, state, work.sample)
    _accept(program, state, work.sample)
    for k in range(len(state.targets)):
        channel, target = state.channels[k], state.targets[k]
        change = target.change
        if channel.missing and program.channels.gain[k]:
            change = _bridged_change(program, state, k)
            state.value[k] += change * program.linear.noise[k]
            if channel.missing == 1:
                target.movement, target.departure, target.inflation_before = 0.0, 0.0, target.inflation
            expected = state.example.paths[ROBUST, 0, k]
            target.movement += change
            target.departure = program.constants.departure_kept * target.departure + change - expected
            _note_bridged(program, state, k, channel.missing, max(abs(change), abs(expected)))
        channel.step = change * program.linear.noise[k] * program.channels.gain[k]
    for k in range(len(state.channels)):
        state.bridged[len(state.value) + k] = state.channels[k].missing > 0
