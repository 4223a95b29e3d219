"""Every number that shapes a monitor's answers and is not learned. A model's file holds its own copy."""

import math
from typing import Any, NamedTuple

SCALE, RECENT = 0, 3  # places in `energy_poles`


class Constants(NamedTuple):
    """Times are in samples, and a rate is the share of a running mean that each sample replaces.

    A step is a channel's RMS change per sample in training, a spread is its standard deviation there, and
    an energy is a running mean of the squared innovations, which is near 1 on calm data.
    """

    single_sums: bool = True  # whether the products with the weights are summed in float32

    # Taking a sample in
    absurd_steps: float = 1e12  # from the centre; a value past it is missing
    spike_ratio: float = 15.0  # over every other target's innovation, for a value to be held back
    duplicate_share: float = 0.01  # jumps that agree so closely come from one instrument
    short_dropout: int = 10  # after a longer one, the jump back is no movement of the grid
    near_rest: float = 4.0  # noises; nor is a first value that is farther than this from rest
    far_spreads: float = 10.0  # from the centre, where a level is unfamiliar
    follows_level: bool = True  # whether such a level becomes the feed's own centre

    # Bridging a dropout
    pull_rate: float = 0.03  # toward the level that the neighbours suggest
    usual_spreads: float = 6.0  # a channel that dropped out farther from that level stays where it was
    runaway_spreads: float = 5.0  # from that level, where the forecast is no longer followed
    bridging_reach: float = 1.0  # recent bends per sample, by which it may leave the measured slope
    bridging_margin: float = 1.25  # the error of a bridged value over that of a direct forecast
    unseen_input_margin: float = 1.5  # on a short dropout's jump, if inputs may have stepped as it began
    bridging_power: float = 1.5  # of the dropout's length, past the longest horizon
    bridging_floor: float = 0.12  # the least error, in the feed's steps per missing sample
    most_sharpness: float = 30.0  # the largest noise gain by which its square is multiplied
    astray_share: float = 0.25  # of how far it was bridged, and of how far against the forecasts
    departure_kept: float = 0.98  # of the latter
    least_fading: float = 0.65  # per sample, of the variance that a guess in the memory adds to innovations
    input_share: float = 3.5  # the most that one input adds, of the variance of a target's changes
    cross_gain: float = 0.003  # the least share of that variance which reaches every other target

    # RLS of the operating point
    operating_point_kept: float = 0.9999
    calm_energy: float = 2.5  # above it, the estimate is forgotten
    forgetting_per_energy: float = 0.05
    trusted_energy: float = 1.5  # above it, a sample counts for less

    # The network's features
    history_poles: tuple[float, ...] = (0.0, 0.0, 0.0, 0.0, 0.5, 0.5, 0.8, 0.8)
    energy_poles: tuple[float, ...] = (0.7, 0.0, 0.5, 0.8, 0.97, 0.995)  # paths are compared from RECENT on
    comparison_floor: float = 0.2

    # Guards on the forecast
    peak_kept: float = 0.95
    peak_gain: float = 2.0  # no change per sample exceeds so many recent peaks...
    peak_margin: float = 3.0  # ...plus so many steps
    guard_rate: float = 0.2  # of the comparison with the last sample
    guard_margin: float = 10.0  # squared noises by which the forecast may lose it
    guard_misfit: float = 10.0  # the innovations' usual variance, past which a loss is no passing event...
    guard_power: float = 3.0  # ...and the share of a forecast that is believed is raised to this power

    # RLS of the forecast's own errors
    adapts_forecast: bool = True  # the alarm's innovation is adapted in any case
    adaptation_prior: float = 0.0005  # the variance of each weight
    adaptation_drift: float = 1e-3  # its growth per sample and per unit of unusual persistence
    adaptation_rate: float = 1e-4  # at which the variance returns to the prior
    regressor_clip: float = 4.0  # standard deviations
    event_energy: float = 2.0  # of the scores; above it, the adaptation fades

    # The interval
    interval_rate: float = 0.02
    interval_fast_rate: float = 0.1
    interval_fast_floor: float = 2.0  # the variance is at most this...
    interval_fast_gain: float = 6.0  # ...plus so many times its fast estimate
    interval_fixed_share: float = 0.2  # of the variance, which stays as in validation
    interval_clip: float = 5.0  # standard deviations
    event_chart: float = 2.5  # the charts' mean square, above which it widens
    dropout_power: float = 1.2  # of a dropout's length, by which the interval grows...
    dropout_spreads: float = 2.0  # ...up to so many spreads
    coverage: float = 0.95
    coverage_rate: float = 0.03  # of the adaptive conformal step; 0 turns it off
    coverage_shrink: float = 2.0  # the most by which that narrows the interval

    # The feed's baseline
    settling: int = 15  # in which the memory of a feed that starts in mid-swing is too wrong to learn from
    warm_up: int = 30  # by the end of which it is learned, and alarms begin
    baseline_rate: float = 0.004
    relearning_rate: float = 0.03  # once an alarm has outlasted an event
    event_holds: float = 3.0  # an event's length, in the alarm's holds
    baseline_fast_rate: float = 0.05
    baseline_fast_gain: float = 4.0  # the innovations' variance is at most 1 + so many fast estimates
    warm_up_clip: float = 30.0  # standard deviations; afterwards it is the knee
    level_slow_share: float = 0.125  # of the baseline's rate, for a second estimate of a level's variance
    level_doubt: float = 50.0  # samples after which that variance is trusted to a factor of 2
    least_level_variance: float = 1e-3  # squared spreads
    familiar_share: float = 1 / 25  # of the threshold, for the innovations' long-run variance

    # The alarm
    smoothing: float = 0.8  # the pole of the EWMA charts
    chart_warm_up: int = 0  # in which a fast chart comes to count in full; training sets it by the rate
    slow_smoothing: float = 0.93  # that of a chart for a weak push, or 0 for none...
    slow_warm_up: int = 100  # ...which counts from then on
    knee: float = 4.0  # standard deviations, past which a score counts by its logarithm
    common_gain: float = 1.6  # on the chart of the targets' sum, which as one number has a shorter tail
    lone_gain: float = 1.85  # on the largest chart of many, since a weak trip moves one machine
    most_lead: float = 2.0  # over the second largest, of a chart that needs a witness; or 0 for any
    excess_gain: float = 1.5  # on what a score has past its allowance:
    innovation_allowance: float = 1.96
    jump_allowance: float = 3.0
    return_allowance: float = 2.5
    level_allowance: float = 4.0
    persistence_share: float = 1 / 50  # of the threshold, for the charts' usual variance
    persistence_gain: float = 50.0  # the threshold's rise per unit of variance above that
    guessed_memory: float = 0.05  # squared steps of error in the memory, past which...
    recovery: int = 150  # ...the robust path is judged for so long, as the steady one leans on a long past

    # One instrument's glitch
    lone_score: float = 7.0  # standard deviations, for a jump to be looked into
    noise_share: float = 0.45  # of that, which another frequency may show by its noise alone
    lone_ratio: float = 6.0  # over each witness's innovation, for it to be the instrument's own...
    rotor_ratio: float = 15.0  # ...or this in a speed, since a fault pushes the nearest rotor far the most...
    ramp_samples: int = 6  # ...unless it goes on for so long...
    ramp_share: float = 0.2  # ...by this share of the jump each time...
    pushed_chart: float = 2.0  # ...or the rotor was moving already, by so much in its chart of the excess


# The values that older files lack. When a constant is added, or a default changes, the old value goes here.
FORMAT_3: dict[str, Any] = {
    "bridging_reach": 1e4,  # so that only a forecast that diverged is changed
    "guard_misfit": 0.0,
    "guard_power": 1.0,
    "chart_warm_up": 0,
    "slow_smoothing": 0.0,
    "slow_warm_up": 0,
    "common_gain": 0.0,
    "lone_gain": 0.0,
    "most_lead": 0.0,
    "noise_share": 0.0,
    "pushed_chart": 1e9,
}
FORMAT_2: dict[str, Any] = FORMAT_3 | {"single_sums": False, "unseen_input_margin": 1.0}
FORMAT_1 = Constants(
    follows_level=False, usual_spreads=3.0, adapts_forecast=False, dropout_power=1.0, coverage_rate=0.0
)._replace(single_sums=False, **FORMAT_3)


def is_finite(constants: Constants) -> bool:
    return all(math.isfinite(sum(value) if isinstance(value, tuple) else value) for value in constants)
