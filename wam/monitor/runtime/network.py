"""One sample through the SRN, which corrects the linear paths.

Its context starts from zero at each sample, and the past comes in through the features. A context that is
carried and trained through time does no better, and takes longer to train.
"""

import math

from powersim.compiler.kernels import inlined
from powersim.compiler.tiles import multiply
from wam.monitor.runtime import layout
from wam.monitor.runtime.bridging import within_reach
from wam.monitor.runtime.constants import RECENT, SCALE
from wam.monitor.runtime.layout import AGILE, ROBUST, SIGNALS, STEADY, Features
from wam.monitor.runtime.memory import remember
from wam.monitor.runtime.program import Program
from wam.monitor.runtime.state import FeedState, Workspace
from wam.srn.sample import tanh


@inlined
def _advance_history(program: Program, state: FeedState, work: Workspace) -> None:
    innovations, count = state.innovation[ROBUST], len(state.targets)
    mean_innovation = mean_change = 0.0
    for k in range(count):
        mean_innovation += innovations[k] / count
        mean_change += state.targets[k].change / count
    for k in range(count):
        signals, neighbours = work.signals[k * SIGNALS :], 0.0
        for other in range(count):
            neighbours += program.linear.neighbours[k, other] * innovations[other]
        change = state.example.paths[ROBUST, 0, k] if state.channels[k].missing else state.targets[k].change
        signals[layout.OWN_INNOVATION] = innovations[k]
        signals[layout.NEIGHBOURS_INNOVATION] = neighbours
        signals[layout.MEAN_INNOVATION] = mean_innovation
        signals[layout.OWN_CHANGE] = change
        signals[layout.MEAN_CHANGE] = mean_change
    remember(state.history, work.signals, program.constants.history_poles)


@inlined
def _describe_grid(program: Program, state: FeedState, features: Features, shrink: float) -> None:
    poles, energy = program.constants.energy_poles, state.energy
    features.scale[0] = -math.log(shrink) - 1
    for at in range(1, len(poles)):
        features.energies[at - 1] = math.log((1 + energy[ROBUST, at]) * shrink**2)
    for path in (AGILE, STEADY):
        for at in range(RECENT, len(poles)):
            own, robust = energy[path, at], energy[ROBUST, at]
            lead = (
                (own - robust)
                / (own + robust + program.constants.comparison_floor)
                / math.sqrt(1 - poles[at])
            )
            features.leads[path - AGILE, at - RECENT] = 2 * lead / (1 + abs(lead))


@inlined
def _describe_target(program: Program, state: FeedState, features: Features, shrink: float, k: int) -> None:
    target, paths = state.targets[k], state.example.paths
    for tap in range(len(program.constants.history_poles)):
        for signal in range(SIGNALS):
            features.history[tap, signal] = state.history[tap, k * SIGNALS + signal] * shrink
    for horizon in range(len(features.forecasts)):
        robust = features.forecasts[horizon, ROBUST] = paths[ROBUST, horizon, k] * shrink
        features.forecasts[horizon, AGILE] = paths[AGILE, horizon, k] * shrink - robust
        features.forecasts[horizon, STEADY] = paths[STEADY, horizon, k] * shrink - robust
    target.energy += (1 - program.constants.energy_poles[SCALE]) * (
        state.innovation[ROBUST, k] ** 2 - target.energy
    )
    features.own_energy[0] = math.log((1 + target.energy) * shrink**2) / 2
    features.missing[0] = min(state.channels[k].missing, 1)


@inlined
def describe(program: Program, state: FeedState, work: Workspace) -> None:
    """Set the features. They are scaled so that a fault and a ripple of the same shape look alike."""
    example, features = state.example, work.features
    example.scale[0] = math.sqrt(1 + state.energy[ROBUST, SCALE])
    _advance_history(program, state, work)
    _describe_grid(program, state, features, 1 / example.scale[0])
    for k in range(len(state.targets)):
        _describe_target(program, state, features, 1 / example.scale[0], k)
        for column in range(len(features.flat)):
            example.features[k, column] = features.flat[column]


@inlined
def _settle(program: Program, work: Workspace) -> None:
    """Set H = tanh(A I + B H), from a zero context. Units past the network's own fill the last tile."""
    drive, hidden = work.network_products, work.hidden
    for unit in range(len(hidden)):
        hidden[unit] = tanh(drive[unit])
    for _ in range(program.correction.recurrences - 1):
        multiply(program.feedback_tiles, hidden, work.feedback, program.constants.single_sums)
        for unit in range(len(hidden)):
            hidden[unit] = tanh(drive[unit] + work.feedback[unit])


@inlined
def _guard(program: Program, state: FeedState, k: int) -> tuple[float, float]:
    """The fastest change per sample that may be forecast, and the share of a forecast change to believe.

    Filters that are sharp on calm data overshoot at a jump, and on strange data can lose to the last sample.
    """
    constants, target = program.constants, state.targets[k]
    target.peak = max(abs(target.change), constants.peak_kept * target.peak)
    if not state.channels[k].missing:
        target.forecast_loss += constants.guard_rate * (
            (target.change - target.expected) ** 2 - target.forecast_loss
        )
        target.last_sample_loss += constants.guard_rate * (target.change**2 - target.last_sample_loss)
    step = 1 / (program.channels.gain[k] * program.linear.noise[k])
    trust = (target.last_sample_loss + constants.guard_margin) / max(
        target.forecast_loss, constants.guard_margin
    )
    if trust < 1 and target.innovation_variance > constants.guard_misfit:
        trust = math.pow(trust, constants.guard_power)
    return constants.peak_gain * target.peak + constants.peak_margin * step, min(trust, 1.0)


@inlined
def forecast(program: Program, state: FeedState, work: Workspace) -> None:
    """Set the forecasts of every horizon: the network's output, blended with the paths and guarded."""
    C, blend, paths = program.correction.C, program.correction.blend, state.example.paths
    horizons, units = C.shape
    gates, direct = work.network_products[units:], work.network_products[2 * units :]
    for k in range(len(state.targets)):
        if not program.channels.gain[k]:
            for horizon in range(horizons):
                state.answer.forecasts[horizon, k] = state.value[k]
            continue
        multiply(
            program.network_tiles,
            state.example.features[k],
            work.network_products,
            program.constants.single_sums,
        )
        _settle(program, work)
        fastest, trust = _guard(program, state, k)
        for horizon in range(horizons):
            output, robust = direct[horizon], paths[ROBUST, horizon, k]
            for unit in range(units):
                output += C[horizon, unit] * work.hidden[unit] * gates[unit]
            change = robust + blend[ROBUST, horizon, k] * output * state.example.scale[0]
            for path in (AGILE, STEADY):
                change += blend[path, horizon, k] * (paths[path, horizon, k] - robust)
            ahead = program.horizons[horizon]
            change = min(max(change, -fastest * ahead), fastest * ahead)
            if state.feed[0].recovery_left:
                since = state.channels[k].missing + (ahead + 1) / 2
                change = ahead * within_reach(program, state, k, change / ahead, since)
            if not horizon:
                state.targets[k].expected = change
            state.answer.forecasts[horizon, k] = state.value[k] + trust * change * program.linear.noise[k]
