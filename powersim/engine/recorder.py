"""Record the samples that a step has passed, from a cubic through the states and rates at its ends."""

import math
from typing import Any

from powersim.compiler.kernels import inlined
from powersim.compiler.lanes import Lanes, if_above, rint, smaller
from powersim.compiler.rows import Rows
from powersim.engine.equations import run_programs, solve_network
from powersim.engine.layout import (
    IS_ACCEPTED,
    IS_DONE,
    IS_SAMPLED,
    IS_STALE,
    NEXT_CHANGE,
    NEXT_SAMPLE,
    ONE,
    RATES,
    SAMPLE_POSITION,
    SAMPLED,
    SCRATCH,
    SIMULTANEOUS,
    STATES,
    STEP,
    TIME,
    TRIED_RATES,
    TRIED_STATES,
    Plan,
    Records,
    Tape,
    Task,
)

_STIFF = 8.0  # a lag that decays by more than this in a step has rates too noisy for the cubic


@inlined
def _find_due(work: Rows, first: int, count: int, changes: Records, tape: Tape) -> bool:
    """Mark the lanes that have passed a sample. One at the time of a change waits for that."""
    found = False
    for j in range(count):
        is_due, position = False, 0.0
        if work[IS_ACCEPTED, j] and not work[IS_DONE, j]:
            time = work[TIME, j]
            behind = time - tape.times[int(work[NEXT_SAMPLE, j])]
            if behind > SIMULTANEOUS:
                is_due, position = True, behind / work[STEP, j]
            elif behind >= -SIMULTANEOUS and not work[IS_STALE, j]:
                change = changes[min(first + j, len(changes) - 1), int(work[NEXT_CHANGE, j])]
                is_due = change.time > time + SIMULTANEOUS
        work[IS_SAMPLED, j], work[SAMPLE_POSITION, j] = is_due, position
        found |= is_due
    return found


@inlined
def _interpolate(vectors: Rows, length: int, back: Lanes, curving: Lanes, h: Lanes) -> None:
    """A state at the share `back` of the step from its end. `curving` is 1 for the cubic and 0 for a line."""
    gap = vectors[STATES * length] - vectors[TRIED_STATES * length]
    bend = (gap + h * vectors[RATES * length]) * back - (gap + h * vectors[TRIED_RATES * length]) * (
        1.0 - back
    )
    vectors[SAMPLED * length] = vectors[TRIED_STATES * length] + (gap + bend * (1.0 - back) * curving) * back


@inlined
def _stage(work: Rows, channel: Any) -> Lanes:
    value = if_above(work[channel.online], 0.0, work[channel.row], channel.when_off)
    if channel.last_angle >= 0:
        last = work[channel.last_angle]
        value += rint((last - value) * (1 / math.tau)) * math.tau
        work[channel.last_angle] = if_above(work[IS_SAMPLED], 0.5, value, last * work[ONE])  # see _commit
    return value


@inlined
def _write(work: Rows, first: int, count: int, tape: Tape) -> None:
    """A strip at a time, so that each lane finds its numbers in the fastest cache."""
    staged, singles, doubles = work + tape.staging, tape.singles, tape.doubles
    for s in range(len(tape.strips)):
        strip = tape.strips[s]
        for k in range(strip.count):
            staged[k] = _stage(work, tape.channels[strip.first + k])
        for j in range(count):
            if work[IS_SAMPLED, j]:
                sample = int(work[NEXT_SAMPLE, j])
                at = strip.offset + (first + j) * strip.scenario_stride + sample * strip.sample_stride
                at = max(at, 0)  # so that LLVM knows that no index counts from the end, and copies in vectors
                if len(singles):
                    for k in range(strip.count):
                        singles[at + k] = staged[k, j]
                else:
                    for k in range(strip.count):
                        doubles[at + k] = staged[k, j]


@inlined
def record(
    work: Rows, plan: Plan, task: Task, first: int, count: int, changes: Records, tolerance: Lanes
) -> None:
    tape, lags = task.tape, task.control.fast_lags
    has_outputs = len(plan.outputs) > 0 and len(tape.channels) > 0
    vectors, length, h = work + plan.vectors, plan.vector_length, work[STEP]
    while _find_due(work, first, count, changes, tape):
        back = work[SAMPLE_POSITION]
        for k in range(len(tape.states)):
            _interpolate(vectors + tape.states[k], length, back, work[IS_SAMPLED], h)
        for k in range(len(lags)):
            curving = smaller(_STIFF / (h * lags[k].rate + 1e-9), 1.0)
            _interpolate(vectors + lags[k].state, length, back, curving * curving, h)
        if has_outputs:
            x, scratch = vectors + SAMPLED * length, vectors + SCRATCH * length
            solve_network(
                work, plan, x, scratch, if_above(work[IS_SAMPLED], 0.5, tolerance, 1e100), has_outputs
            )
            run_programs(plan.outputs, work, plan, x, scratch)
        _write(work, first, count, tape)
        work[NEXT_SAMPLE] += work[IS_SAMPLED]
        work[IS_DONE] = if_above(len(tape.times), work[NEXT_SAMPLE], work[IS_DONE], 1.0)
