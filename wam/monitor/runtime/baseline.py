"""What is usual in this feed, as running variances that an event does not move."""

from powersim.compiler.kernels import inlined
from wam.monitor.runtime.constants import SCALE
from wam.monitor.runtime.program import Program
from wam.monitor.runtime.state import FeedState


@inlined
def in_event(program: Program, state: FeedState) -> bool:
    """Nothing is learned while an alarm is young. One that goes on is a lasting change of the grid."""
    return bool(0 < state.feed[0].alarm_age < program.constants.event_holds * program.calibration.hold)


@inlined
def excess_energy(program: Program, state: FeedState) -> float:
    """The scores' recent energy over the most that is calm."""
    return float(state.feed[0].score_energy / program.constants.event_energy)


@inlined
def pace(program: Program, state: FeedState, samples: int, share: float = 1.0) -> tuple[float, float]:
    """The rate of a running mean that has seen so many samples, and the standard deviations that it takes.

    It ends at a `share` of the baseline's rate.
    """
    constants = program.constants
    if samples <= constants.settling:
        return 0.0, constants.warm_up_clip
    starting = 2 / (samples - constants.settling + constants.warm_up / 3)
    if samples <= constants.warm_up:
        return starting, constants.warm_up_clip
    if in_event(program, state):
        return 0.0, constants.knee
    lasting = constants.relearning_rate if state.feed[0].alarm_age else share * constants.baseline_rate
    return max(starting, lasting), constants.knee


@inlined
def learned(variance: float, square: float, rate: float, clip: float) -> float:
    """The running variance after one more square, winsorised so that a wild value moves it little."""
    return variance + rate * (min(square, clip**2 * max(variance, 1.0)) - variance)


@inlined
def learn_baseline(program: Program, state: FeedState) -> None:
    """Called after the alarm has judged the sample."""
    constants, feed = program.constants, state.feed[0]
    energy = misfit = persistence = slow = 0.0
    count = longest = 0
    for k in range(len(state.targets)):
        target = state.targets[k]
        if state.channels[k].missing or not program.channels.gain[k]:
            continue
        target.present += 1
        rate, clip = pace(program, state, target.present)
        square = target.score**2 * max(target.innovation_variance, 1.0)
        target.fast_innovation_variance += constants.baseline_fast_rate * (
            square - target.fast_innovation_variance
        )
        # It falls quickly, so that the monitor is soon as keen as before.
        target.innovation_variance = min(
            learned(target.innovation_variance, square, rate, clip),
            1 + constants.baseline_fast_gain * target.fast_innovation_variance,
        )
        if not target.gap:
            target.change_variance = learned(target.change_variance, target.change**2, rate, clip)
        energy += target.score**2
        misfit += target.raw_chart**2
        persistence += target.signed_chart**2
        slow += target.slow_chart**2
        count, longest = count + 1, max(longest, target.present)
    if count:
        rate, clip = pace(program, state, longest)
        feed.score_energy += (1 - constants.energy_poles[SCALE]) * (energy / count - feed.score_energy)
        feed.chart_energy = persistence / count
        feed.misfit = learned(feed.misfit, misfit / count, rate, clip)
        feed.persistence = learned(feed.persistence, persistence / count, rate, constants.knee)
        feed.slow_persistence = learned(feed.slow_persistence, slow / count, rate, constants.knee)
        feed.common_variance = learned(feed.common_variance, feed.common_square, rate, constants.knee)


@inlined
def unusual_persistence(program: Program, state: FeedState) -> float:
    """On a grid that the model fits less well, the innovations are correlated and the charts wander more."""
    usual = program.constants.persistence_share * program.calibration.threshold
    return float(max(state.feed[0].persistence - usual, 0.0))
