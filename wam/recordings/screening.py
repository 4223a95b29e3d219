"""The compiled pass that judges each value by its channel's past, and unwraps angles.

It carries its state, so a file read whole and a live feed give the same result.

- A dropout is exactly 0, reached from over 50 of the channel's recent steps away, or in the same row as a
  frequency or voltage falls to 0. In a frequency it is also any value more than half its level away.
- Zeros that go on are an outage after two samples in a power or current, and after 2 s in a voltage or an
  unnamed quantity. With hindsight that is 1 s and 5 s. In a frequency, speed or angle they never are.
- A value is stuck after three times the channel's longest earlier run, and over 8 repeats: over 2 in a finely
  resolved signal, and over 200 in one whose last digit only flickers.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from powersim.compiler.kernels import compiled, inlined
from powersim.support.arrays import Floats
from wam.recordings.quantities import HUGE, PLACEHOLDERS

Flags = NDArray[np.uint8]
Channel = Any  # one record of CHANNEL

# Why a value is not signal.
GOOD, MISSING, DROPOUT, STUCK = range(4)

CHANNEL = np.dtype(
    [
        # What the name, or a model, says.
        ("judged", bool),  # for dropouts and stuck values
        ("is_frequency", bool),
        ("is_angle", bool),
        ("is_unknown", bool),
        ("has_limiter", bool),  # it may rest at its lowest or highest value
        ("zero_is_far", bool),
        ("patience", float),  # the sudden zeros in a row that are still a dropout
        ("witness_above", float),  # a fall to 0 from above this shows that the whole device dropped out
        # What the past shows.
        ("last", float),
        ("low", float),
        ("high", float),
        ("changes", int),
        ("step", float),  # the recent size of a change
        ("resolution", float),  # the smallest change
        ("rising", bool),
        ("reversals", float),  # the recent share of changes that reversed the one before
        ("repeats", int),
        ("longest_lively", int),
        ("longest_quiet", int),
        ("zeros", int),
        ("zeros_masked", float),
        # An angle's full turn (0 while unknown), the lower end of its range, and what unwraps it.
        ("turn", float),
        ("lowest", float),
        ("wrapped_at", int),  # the row of the first wrap, or -1
        ("offset", float),
    ],
    align=True,
)

CHANGES_TO_JUDGE = 8
FAR_STEPS = 50
QUIET_REPEATS = 200


@inlined
def _is_placeholder(x: float, channel: Channel) -> bool:
    size = abs(x)
    if size < 999 or abs(x - channel.last) < 0.1 * size:
        return False
    found = size > HUGE
    for placeholder in PLACEHOLDERS:  # `in` would be one more function to compile
        found |= size == placeholder
    return found


@inlined
def _is_at_nominal(channel: Channel) -> bool:
    return bool(48 < channel.last < 52 or 58 < channel.last < 62)


@inlined
def _own_patience(channel: Channel) -> float:
    """How many zeros are a dropout, if the channel cannot have reached 0 from where it was."""
    steady = _is_at_nominal(channel) and channel.high - channel.low < 0.1 * channel.last
    if steady and (channel.is_frequency or channel.is_unknown):
        return math.inf
    far = abs(channel.last) > FAR_STEPS * max(channel.step, channel.resolution)
    unseen = channel.zero_is_far and channel.changes < CHANGES_TO_JUDGE and channel.last != 0
    return float(channel.patience) if unseen or (far and channel.changes >= CHANGES_TO_JUDGE) else 0.0


@inlined
def _device_patience(now: Floats, before: Floats, channels: NDArray[Any]) -> float:
    """A frequency or a voltage that falls to exactly 0 shows that the zeros beside it are no measurement."""
    patience = 0.0
    for column in range(len(channels)):
        if now[column] == 0 and before[column] > channels[column].witness_above:
            patience = max(patience, channels[column].patience)
    return patience


@inlined
def _is_lively(channel: Channel) -> bool:
    """Rounding repeats a value only after changes that are about as small as the rounding itself."""
    return bool(channel.step > 4 * channel.resolution)


@inlined
def _allowed_repeats(channel: Channel) -> float:
    """How often the present value can credibly repeat, by the channel's own history."""
    if channel.changes < CHANGES_TO_JUDGE or channel.high - channel.low < 4 * channel.resolution:
        return math.inf  # not yet disturbed, or a switch between a few levels
    at_limit = not channel.low < channel.last < channel.high and not _is_at_nominal(channel)
    if channel.last == 0 or (channel.has_limiter and at_limit):
        return math.inf
    if _is_lively(channel):
        return float(max(2 if channel.step > 50 * channel.resolution else 8, 3 * channel.longest_lively))
    if channel.reversals < 0.4:
        return math.inf  # a simulation that has settled, where a measurement would flicker
    return float(max(QUIET_REPEATS, 3 * channel.longest_quiet))


@inlined
def _wrapped_by(x: float, channel: Channel) -> float:
    """The full turn that `x` has jumped by, or 0. A channel of unknown kind must run on smoothly."""
    low, high, jump = min(channel.low, x), max(channel.high, x), abs(x - channel.last)
    for turn in (2 * math.pi, 360.0):
        fits = max(-low, high) < 0.501 * turn or (low >= 0 and high < 1.001 * turn)
        if fits and jump > turn / 2 and (not channel.turn or channel.turn == turn):
            if channel.turn or (channel.is_angle and (turn == 360 or jump > 0.875 * turn)):
                return turn
            if channel.changes > 1 and turn - jump < min(
                8 * max(channel.step, channel.resolution), turn / 16
            ):
                return turn
    return 0.0


@inlined
def _note_change(channel: Channel, change: float) -> None:
    channel.resolution = min(channel.resolution, abs(change))
    channel.reversals += 0.02 * (((change > 0) != channel.rising) - channel.reversals)
    channel.rising = change > 0
    channel.changes += 1


@inlined
def _end_run(x: float, channel: Channel, row: int) -> None:
    """Take in a change that may end a run of repeats, or be a wrap."""
    change = x - channel.last
    may_wrap = (channel.is_angle or channel.is_unknown) and abs(change) > math.pi
    turn = _wrapped_by(x, channel) if may_wrap else 0.0
    if turn > 0:
        if channel.wrapped_at < 0:
            channel.turn, channel.wrapped_at = turn, row
            channel.lowest = -turn / 2 if min(channel.low, x) < 0 else 0.0
        channel.offset -= math.copysign(turn, change)
        change -= math.copysign(turn, change)
    was_stuck = channel.repeats > 0 and channel.repeats > _allowed_repeats(channel)
    if channel.repeats > 0 and channel.changes > 0 and not was_stuck and channel.last != 0:
        lively = _is_lively(channel)
        if lively or channel.changes < CHANGES_TO_JUDGE:
            channel.longest_lively = max(channel.longest_lively, channel.repeats)
        if not lively:
            channel.longest_quiet = max(channel.longest_quiet, channel.repeats)
    if not was_stuck:
        channel.step += 0.25 * (abs(change) - channel.step)
    _note_change(channel, change)


@inlined
def _revise(flags: Flags, row: int, count: int, old: int, new: int) -> None:
    """In hindsight, give the `count` latest flags before `row` that are `old` the value `new`."""
    while count > 0 and row > 0:
        row -= 1
        if flags[row] == old:
            flags[row], count = new, count - 1


@compiled("masking")
def screen(
    values: Floats,
    before: Floats,
    channels: NDArray[Any],
    first: int,
    flags: Flags,
    rows_before: int,
    hindsight: bool,
) -> bool:
    """Fill `flags[row, k]` for column `first + k` of `values`, and unwrap that column in place.

    `before` is the row above. With `hindsight`, the verdict on a run also goes to its first values.
    Return whether an angle wrapped for the first time.
    """
    for row in range(len(values)):
        for k in range(flags.shape[1]):
            x, channel, flag = values[row, first + k], channels[first + k], GOOD
            change = x - channel.last
            if 0 < abs(change) < math.pi and x != 0 and not (channel.repeats | channel.zeros):  # most values
                channel.step += 0.25 * (abs(change) - channel.step)
                _note_change(channel, change)
                channel.last, channel.low, channel.high = x, min(channel.low, x), max(channel.high, x)
                flags[row, k] = GOOD
                if channel.offset:
                    values[row, first + k] = x + channel.offset
                continue
            if not math.isfinite(x) or (channel.judged and _is_placeholder(x, channel)):
                flags[row, k] = MISSING
                continue
            if x == 0 and channel.judged:
                if not channel.zeros:
                    device = _device_patience(values[row], values[row - 1] if row else before, channels)
                    channel.zeros_masked = max(_own_patience(channel), device)
                channel.zeros += 1
                if channel.zeros <= channel.zeros_masked:
                    flag = DROPOUT
                elif hindsight and channel.zeros - 1 <= channel.zeros_masked:
                    _revise(flags[:, k], row, channel.zeros - 1, DROPOUT, GOOD)
            else:
                channel.zeros = 0
                if (
                    channel.is_frequency
                    and _is_at_nominal(channel)
                    and not abs(x - channel.last) < 0.5 * channel.last
                ):
                    flag = DROPOUT
            if flag == GOOD and x != channel.last:
                if not math.isnan(channel.last):
                    _end_run(x, channel, rows_before + row)
                channel.last, channel.repeats = x, 0
                channel.low, channel.high = min(channel.low, x), max(channel.high, x)
            elif flag == GOOD and channel.judged:
                channel.repeats += 1
                allowed = _allowed_repeats(channel)
                if channel.repeats > allowed:
                    flag = STUCK
                    if hindsight and channel.repeats - 1 <= allowed:
                        _revise(flags[:, k], row, channel.repeats, GOOD, STUCK)
            if channel.offset:
                values[row, first + k] = x + channel.offset
            flags[row, k] = flag
    for k in range(first, first + flags.shape[1]):  # noqa: SIM110, since numba compiles no generator
        if channels[k].wrapped_at >= rows_before:
            return True
    return False
