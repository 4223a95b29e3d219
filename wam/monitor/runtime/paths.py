"""One sample through the linear paths: measure the innovations, follow the operating point, and predict."""

import math

from powersim.compiler.kernels import inlined
from powersim.compiler.tiles import multiply
from wam.monitor.runtime import rls
from wam.monitor.runtime.constants import RECENT
from wam.monitor.runtime.layout import PATHS, STEADY
from wam.monitor.runtime.memory import remember
from wam.monitor.runtime.program import Program
from wam.monitor.runtime.state import FeedState, Workspace
from wam.srn.sample import tanh


@inlined
def _measure_innovations(program: Program, state: FeedState) -> None:
    poles = program.constants.energy_poles
    for path in range(PATHS):
        total, count = 0.0, 0
        for k in range(len(state.targets)):
            target, innovation = state.targets[k], 0.0
            if program.channels.gain[k] and not state.channels[k].missing:
                innovation = target.change - state.example.paths[path, 0, k]
                if target.gap:
                    innovation /= math.sqrt(1 + target.gap)
                total += innovation**2
                count += 1
            state.innovation[path, k] = innovation
        if count:
            for at in range(len(poles)):
                state.energy[path, at] += (1 - poles[at]) * (total / count - state.energy[path, at])


@inlined
def _follow_operating_point(program: Program, state: FeedState, work: Workspace) -> None:
    """RLS along the steady path's directions. The estimate is forgotten as far as the grid surprises."""
    constants, point, covariance = program.constants, state.operating_point, state.operating_covariance
    if not len(covariance):
        return
    energy = state.energy[STEADY, RECENT]
    excess = max(energy - constants.calm_energy, 0.0)
    kept = constants.operating_point_kept / (1 + constants.forgetting_per_energy * excess)
    rls.forget(covariance, kept, 1 - kept)
    for direction in range(len(covariance)):
        point[direction] *= math.sqrt(kept)
    for k in range(len(state.targets)):
        if not (state.channels[k].missing or state.targets[k].gap):
            for direction in range(len(covariance)):
                work.slopes[direction] = state.outputs[PATHS + direction, 0, k]
            error = state.targets[k].change - state.outputs[STEADY, 0, k] - rls.dot(point, work.slopes)
            rls.observe(
                covariance, work.slopes, max(energy / constants.trusted_energy, 1.0), work.operating_gain
            )
            rls.correct(point, work.operating_gain, error)


@inlined
def _advance_design(program: Program, state: FeedState, work: Workspace) -> None:
    linear, gain, design, targets = program.linear, program.channels.gain, state.design, len(state.targets)
    for component in range(len(design.levels)):
        level = step = 0.0
        for k in range(len(gain)):
            share = linear.projection[component, k]
            if share and gain[k]:
                level += (
                    share * (state.value[k] - state.channels[k].bias - state.channels[k].centre) * gain[k]
                )
                step += share * state.channels[k].step
        design.levels[component], work.component_steps[component] = level, step
    for lead in range(len(design.clock)):
        for k in range(targets, len(gain)):
            age = min(state.channels[k].unchanged, linear.input_clock.shape[1] - 1)
            design.clock[lead, k - targets] = linear.input_clock[lead, age] * design.levels[k]
    remember(design.memory, work.component_steps, linear.poles)
    multiply(program.nonlinear_tiles, design.flat, work.nonlinear_products, program.constants.single_sums)
    gates = work.nonlinear_products[len(design.nonlinear) :]
    for term in range(len(design.nonlinear)):
        design.nonlinear[term] = tanh(work.nonlinear_products[term]) * gates[term]


@inlined
def track(program: Program, state: FeedState, work: Workspace) -> None:
    """Set the innovations, the design, and the changes that each path expects."""
    _measure_innovations(program, state)
    _follow_operating_point(program, state, work)
    _advance_design(program, state, work)
    multiply(program.path_tiles, state.design.flat, work.path_products, program.constants.single_sums)
    paths, steady = state.example.paths, state.example.paths[STEADY]
    for k in range(paths.size):
        paths.flat[k] = state.outputs.flat[k]
    for direction in range(len(state.operating_covariance)):
        along, slopes = state.operating_point[direction], state.outputs[PATHS + direction]
        for k in range(steady.size):
            steady.flat[k] += along * slopes.flat[k]
