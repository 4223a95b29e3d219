"""Tell one instrument's glitch from a movement of the grid.

A frequency, a speed or a voltage does not jump in one place alone. When a target does, and its witnesses,
which measure the same quantity elsewhere, see nothing, the value is held back. If the next one stays there,
the jump is the instrument's bias: the forecast follows it, but the memory and the alarm do not. A rotor can
be pushed alone for a moment, but it then keeps moving, and is believed.
"""

import math

from powersim.compiler.kernels import inlined
from powersim.support.arrays import Floats
from wam.monitor.runtime.layout import ROBUST
from wam.monitor.runtime.program import Program
from wam.monitor.runtime.state import FeedState
from wam.recordings.quantities import Quantity

_SPEED, _FREQUENCY = int(Quantity.SPEED), int(Quantity.FREQUENCY)


@inlined
def is_measurement(program: Program, k: int, value: float) -> bool:
    trained = program.channels
    possible = abs(value - trained.centre[k]) * trained.gain[k] < program.constants.absurd_steps
    return bool(possible and not (value == 0 and trained.never_zero[k]))


@inlined
def surprise(program: Program, state: FeedState, sample: Floats, k: int) -> float:
    """The robust path's innovation, if target k's value were accepted."""
    return float((sample[k] - state.value[k]) / program.linear.noise[k] - state.example.paths[ROBUST, 0, k])


@inlined
def _least_jump(program: Program, state: FeedState, k: int) -> float:
    target = state.targets[k]
    return program.constants.lone_score * math.sqrt(max(target.innovation_variance, 1.0) + target.inflation)


@inlined
def _is_witness(program: Program, state: FeedState, k: int, other: int) -> bool:
    """Whether `other` measures target k's quantity elsewhere. Its copies are no witnesses."""
    trained = program.channels
    alike = (
        trained.witnesses[other] == trained.witnesses[k] and trained.original[other] != trained.original[k]
    )
    return bool(alike and trained.gain[other] > 0 and not state.channels[other].missing)


@inlined
def needs_a_witness(program: Program, state: FeedState, k: int) -> bool:
    """Whether the grid cannot move target k without another that is present. A rotor can move alone."""
    quantity, found = program.channels.witnesses[k], False
    if quantity > 0 and quantity != _SPEED:
        for other in range(len(state.targets)):
            found |= _is_witness(program, state, k, other)
    return found


@inlined
def _is_alone(program: Program, state: FeedState, sample: Floats, k: int, jump: float) -> bool:
    """Whether target k has witnesses, and none of them saw anything."""
    constants, alone, quantity = program.constants, False, program.channels.witnesses[k]
    ratio = constants.rotor_ratio if quantity == _SPEED else constants.lone_ratio
    share = constants.noise_share * (quantity == _FREQUENCY)  # a trip can move one voltage far the most
    for other in range(len(state.targets)):
        if _is_witness(program, state, k, other) and is_measurement(program, other, sample[other]):
            least = _least_jump(program, state, other)
            nothing = min(least, max(abs(jump) / ratio, share * least))
            if abs(surprise(program, state, sample, other)) - state.targets[other].resolution > nothing:
                return False
            alone = True
    return alone


@inlined
def _lone_run(program: Program, state: FeedState, sample: Floats, k: int) -> int:
    """What target k's `lone_run` becomes: 0 if the value is believed, and 1 if it is held back."""
    target, missing, jump = state.targets[k], state.channels[k].missing, surprise(program, state, sample, k)
    if target.lone_run > 1 and jump / target.lone_jump > program.constants.ramp_share:
        return int(target.lone_run + 1)
    was_held = target.lone_run == 1
    least = _least_jump(program, state, k) * (1 if was_held else 1 + missing) + target.resolution
    settled = state.feed[0].seen > program.constants.warm_up
    pushed = program.channels.witnesses[k] == _SPEED and target.excess_chart > program.constants.pushed_chart
    judged = settled and (was_held or not pushed)
    if judged and abs(jump) > least and _is_alone(program, state, sample, k, jump):
        target.lone_jump = jump
        return 2 if was_held else 1
    if state.feed[0].seen and not missing and sample[k] != state.value[k]:
        target.resolution = min(target.resolution, abs(sample[k] - state.value[k]) / program.linear.noise[k])
    return 0


@inlined
def screen_glitches(program: Program, state: FeedState, sample: Floats) -> None:
    """Hold back, or take as bias, the jumps that no witness shares. An alarm puts an end to both."""
    trained, alarmed = program.channels, state.feed[0].alarm_left > 0
    for k in range(len(state.targets)):
        judged = trained.witnesses[k] > 0 and trained.gain[k] > 0 and is_measurement(program, k, sample[k])
        state.targets[k].lone_run = _lone_run(program, state, sample, k) if judged and not alarmed else 0
    for k in range(len(state.targets)):  # only now, since each was judged against the others as they came
        target, channel, noise = state.targets[k], state.channels[k], program.linear.noise[k]
        if alarmed or target.lone_run >= program.constants.ramp_samples:
            channel.bias = 0.0
        elif target.lone_run == 1:
            sample[k] = math.nan
        elif target.lone_run:
            moved = surprise(program, state, sample, k) * noise
            state.value[k] += moved
            channel.bias += moved
            if abs(channel.bias) < min(2 * _least_jump(program, state, k) * noise, abs(moved) / 2):
                channel.bias, target.lone_run = 0.0, 0  # it has come back
