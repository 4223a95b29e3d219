"""The `fast` solver: classical Runge-Kutta, with its error taken from the rate at the end of the step.

Each lane has its own clock and step, and lands exactly on its changes. After a change a lane is stale, and
takes a step of zero length, which renews its rates. All that a run remembers is in its workspace, so it can
stop after any step and go on later.
"""

import math
from collections.abc import Callable
from functools import cache

from powersim.compiler.kernels import compiled, inlined
from powersim.compiler.lanes import Lanes, any_above, if_above, larger, smaller
from powersim.compiler.programs import call_program
from powersim.compiler.rows import Rows, as_rows
from powersim.engine.equations import run_programs, solve_network
from powersim.engine.layout import (
    END_STEP,
    ENTER_ERRORS,
    ENTER_STAGE,
    ERROR,
    FAILURE_TIME,
    IS_ACCEPTED,
    IS_DONE,
    IS_STALE,
    MISMATCH,
    NEEDS_FACTORS,
    NEXT_CHANGE,
    ONE,
    PROPOSED_STEP,
    RATES,
    SCRATCH,
    SIMULTANEOUS,
    SLIP_TIME,
    STEP,
    STOPS_WHEN_LOST,
    SWING,
    TARGET,
    TIME,
    TOTAL,
    TRIED_RATES,
    TRIED_STATES,
    TROUBLE,
    Plan,
    Records,
    StepControl,
    Task,
)
from powersim.engine.recorder import record
from powersim.engine.watch import watch
from powersim.network.sparse_lu import factorise
from powersim.support.arrays import Floats

# In place of a number of steps: only work out the rates at the accepted states, into the tried vectors.
RATES_ONLY = -1

_SHORTEST_STEP = 1e-7  # is taken whatever its error, to cross a jump
_SWITCHING_STEP = 5e-4  # the longest in which the condition of a timer may change
_TROUBLESOME_STEP = 3e-6
_TROUBLE_LIMIT = 20_000
_UNSOLVED_NETWORK_TROUBLE = 200.0
# The tolerance scales with the largest speed so far, within these bounds, so small signals are as exact.
_SMALLEST_SWING, _LARGEST_SWING = 1e-4, 1.0
_SWING_PER_SPEED = 100.0
_NETWORK_SHARE, _ROUNDING = 0.1, 1e-12  # of the tolerance, and the least that can be asked


@inlined
def _move_fast_lags(work: Rows, plan: Plan, control: StepControl, program: int) -> None:
    if program < len(control.lag_calls):
        call_program(control.lag_calls[program], (work, work, work), plan.constants, control.lag_table)


@inlined
def _attempt(work: Rows, plan: Plan, control: StepControl, allowed: Lanes, network_tolerance: Lanes) -> None:
    """Take every lane's step, leaving the result in the tried vectors."""
    n, length = plan.state_count, plan.vector_length
    y = work + plan.vectors
    k1, x, k, total = (
        y + RATES * length,
        y + TRIED_STATES * length,
        y + TRIED_RATES * length,
        y + TOTAL * length,
    )
    h = work[STEP]
    half, sixth = h * 0.5, h * (1 / 6)
    moves = any_above(h, 0.0)
    # Past the states come the iterated currents. They are extrapolated only to start their iteration well.
    for stage in range(4 if moves else 1):
        if moves:
            _move_fast_lags(work, plan, control, stage)
        if stage == 0:
            for i in range(length):
                x[i] = y[i] + half * k1[i]
        elif stage == 1:
            for i in range(n):
                total[i], x[i] = k1[i] + 2.0 * k[i], y[i] + half * k[i]
        elif stage == 2:
            for i in range(n):
                total[i], x[i] = total[i] + 2.0 * k[i], y[i] + h * k[i]
            for i in range(n, length):
                total[i], x[i] = x[i], if_above(h, 0.0, 2.0 * x[i] - y[i], x[i])
        else:
            for i in range(n):
                total[i], x[i] = k[i], y[i] + sixth * (total[i] + k[i])
        if moves:
            _move_fast_lags(work, plan, control, ENTER_STAGE)
        solve_network(work, plan, x, k, network_tolerance, stage == 3 or not moves)
        run_programs(plan.rates, work, plan, x, k)
    if moves:
        _move_fast_lags(work, plan, control, ENTER_ERRORS)
    error = switched = h * 0.0
    for i in range(n):
        if not plan.error_weights[i]:  # a timer, whose rate is a condition
            switched = larger(switched, abs(k[i] - k1[i]))
        gap = ((total[i] if moves else x[i]) - k[i]) * plan.error_weights[i]
        # A state that begins and ends on a limit is exact, however it chased a moving one in between.
        error += if_above(1e-300, abs(k[i]) + abs(k1[i]), 0.0, gap * gap)
    late = switched * h * (1 / _SWITCHING_STEP)
    work[ERROR] = larger(error * (sixth * sixth) / (allowed * allowed), (late * late) * (late * late))
    for i in range(n, length):
        k[i] = if_above(h, 0.0, (x[i] - total[i]) / larger(half, 1e-3), 0.0)


@inlined
def _commit(work: Rows, plan: Plan) -> None:
    y, span = work + plan.vectors, 2 * plan.vector_length
    accepted, one = work[IS_ACCEPTED], work[ONE]
    for i in range(span):  # the product keeps LLVM from a masked store, which is slow on AMD's CPUs
        y[i] = if_above(accepted, 0.5, y[span + i], y[i] * one)


@inlined
def _judge(work: Rows, j: int, longest_step: float) -> bool:
    """Accept or reject lane j's step, and propose the next. Says whether the lane can go on."""
    h, error = work[STEP, j], work[ERROR, j]
    is_solved = not work[MISMATCH, j] > 0
    is_finite = error < math.inf
    accepted = (error <= 1 and is_solved) or (h <= _SHORTEST_STEP and is_finite)
    work[IS_ACCEPTED, j] = accepted
    if accepted:
        work[IS_STALE, j] = not is_solved
        time = work[TIME, j] + h
        work[TIME, j] = work[TARGET, j] if work[TARGET, j] - time < SIMULTANEOUS else time
    if h > 0 and (error > 0.25 or not accepted or work[PROPOSED_STEP, j] < longest_step):
        # The squared error grows as the eighth power of the step.
        growth = 0.85 / math.sqrt(math.sqrt(math.sqrt(error + 1e-12))) if is_finite and is_solved else 0.2
        wanted = h * min(max(growth, 0.2), 4.0)
        if accepted and growth > 1:
            wanted = max(wanted, work[PROPOSED_STEP, j])
        work[PROPOSED_STEP, j] = min(max(wanted, _SHORTEST_STEP), longest_step)
    trouble = 1.0 if work[PROPOSED_STEP, j] < _TROUBLESOME_STEP else -1.0
    work[TROUBLE, j] = max(work[TROUBLE, j] + (trouble if is_solved else _UNSOLVED_NETWORK_TROUBLE), 0.0)
    return bool(work[TROUBLE, j] < _TROUBLE_LIMIT and (is_finite or h > _SHORTEST_STEP))


@inlined
def _apply_changes(work: Rows, plan: Plan, j: int, changes: Records) -> float:
    """Make lane j's changes that are due, and return the time of its next."""
    k = int(work[NEXT_CHANGE, j])
    while changes[k].time <= work[TIME, j] + SIMULTANEOUS:
        row = changes[k].row
        work[row, j] = (work[row, j] - changes[k].removed) + changes[k].added
        if plan.matrix <= row < plan.vectors:
            work[NEEDS_FACTORS, j] = 1.0
        work[IS_STALE, j] = 1.0
        k += 1
    work[NEXT_CHANGE, j] = k
    return float(changes[k].time)


@inlined
def _choose_step(work: Rows, j: int, target: float) -> None:
    """Equal steps up to the target, none longer than proposed."""
    remaining, proposed = target - work[TIME, j], work[PROPOSED_STEP, j]
    work[TARGET, j] = target
    work[STEP, j] = (
        remaining if remaining < proposed * 1.0001 else remaining / math.ceil(remaining / proposed - 1e-4)
    )


@inlined
def _run_tile(
    work: Rows, plan: Plan, task: Task, first: int, count: int, changes: Records, steps: int
) -> int:
    """Take up to `steps` steps towards the tape's last time, and return how many of them are left."""
    tape, control = task.tape, task.control
    while steps and any_above(1.0 - work[IS_DONE], 0.0):
        work[STEP], work[TARGET], work[IS_ACCEPTED] = 0.0, work[TIME], 0.0
        for j in range(count if steps != RATES_ONLY else 0):
            if not work[IS_DONE, j]:
                next_change = _apply_changes(work, plan, j, changes[min(first + j, len(changes) - 1)])
                if not work[IS_STALE, j]:
                    _choose_step(work, j, min(tape.times[len(tape.times) - 1], next_change))
        if any_above(work[NEEDS_FACTORS], 0.0):
            factorise(plan.elimination, work + plan.matrix, work + plan.factors)
            work[NEEDS_FACTORS] = 0.0
        allowed = larger(work[SWING], _SMALLEST_SWING) * control.tolerance
        network_tolerance = if_above(work[IS_DONE], 0.5, 1e100, larger(allowed * _NETWORK_SHARE, _ROUNDING))
        _attempt(work, plan, control, allowed, network_tolerance)
        if steps == RATES_ONLY:
            return 0
        for j in range(count):
            if not work[IS_DONE, j] and not _judge(work, j, control.longest_step):
                work[FAILURE_TIME, j], work[IS_DONE, j], work[IS_ACCEPTED, j] = work[TIME, j], 1.0, 0.0
        work[SWING] = smaller(larger(work[SWING], watch(work, plan) * _SWING_PER_SPEED), _LARGEST_SWING)
        vectors, length = work + plan.vectors, plan.vector_length
        run_programs(control.decays, work, plan, vectors + TRIED_STATES * length, vectors + SCRATCH * length)
        _move_fast_lags(work, plan, control, END_STEP)
        record(work, plan, task, first, count, changes, network_tolerance)
        _commit(work, plan)
        work[IS_DONE] = larger(work[IS_DONE], if_above(math.inf, work[SLIP_TIME], work[STOPS_WHEN_LOST], 0.0))
        steps -= 1
    return steps


@cache
def integrator(width: int) -> Callable[..., int]:
    """The compiled solver for `width` scenarios side by side. It reaches any case's models by address."""

    @compiled("solver")
    def integrate(tiles: Floats, tile: int, plan: Plan, task: Task, changes: Records, steps: int) -> int:
        """Run `tiles[tile:, row, lane]` for up to `steps` steps. Returns the tile to go on from.

        `changes[scenario]` are in order of time and end with an infinite one. A single row serves them all.
        """
        while tile < len(tiles):
            first = tile * width
            work, count = as_rows(tiles[tile], width), min(width, task.scenarios - first)
            steps = _run_tile(work, plan, task, first, count, changes, steps)
            if not steps:
                break
            tile += 1
        return tile

    return integrate
