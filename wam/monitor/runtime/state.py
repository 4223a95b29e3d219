"""What a monitor remembers between samples. Its size does not depend on how long it has run.

Changes, innovations and errors are in units of each target's noise, and times in samples.
"""

from typing import Any, NamedTuple

import numpy as np

from powersim.compiler.tiles import TILE
from powersim.support.arrays import Floats
from wam.monitor.runtime import layout
from wam.monitor.runtime.layout import PATHS, SIGNALS, Answer, Design, Example, Features, carve
from wam.monitor.runtime.program import Program
from wam.monitor.runtime.rls import REGRESSORS

Records = Any  # a structured array, whose fields a kernel reads as attributes

FEED = [
    ("seen", "i8"),
    ("input_age", "i8"),  # since any input changed
    ("alarm_left", "i8"),
    ("alarm_age", "i8"),
    ("nearest", "i8"),  # counted from 1
    ("recovery_left", "i8"),
    ("score_energy", "f8"),  # the recent mean square of the targets' scores
    ("chart_energy", "f8"),  # the latest mean square of their signed charts
    ("misfit", "f8"),  # the usual variance of the `raw_chart`s
    ("persistence", "f8"),  # the usual variance of the signed charts, which is 1 for white innovations
    ("slow_persistence", "f8"),  # that of the slow charts
    ("common_square", "f8"),  # the square of the signed charts' sum, over their count...
    ("common_variance", "f8"),  # ...and its usual size
]
CHANNEL = [
    ("missing", "i8"),  # since the last value present
    ("unchanged", "i8"),
    ("far", "i8"),  # for which it has stood far from its centre
    ("centre", "f8"),  # that of training, until the feed settles far from it
    ("bias", "f8"),  # the jumps that only its instrument made
    ("step", "f8"),  # the latest change, times the gain
    ("memory_error", "f8"),  # the variance, in squared steps, of what was last guessed for the memory...
    ("memory_age", "i8"),  # ...and how long ago
]
TARGET = [
    ("change", "f8"),
    ("gap", "i8"),  # the dropout that the latest sample ended
    ("slope", "f8"),  # the change per sample between the last two measurements...
    ("bend", "f8"),  # ...and its largest recent change
    ("offset", "f8"),  # from the level that its neighbours suggested when it dropped out, if that was far
    ("movement", "f8"),  # of the bridged value in the latest dropout...
    ("departure", "f8"),  # ...and its departure from what the forecasts added up to
    ("inflation", "f8"),  # the innovation's variance that is due to guesses in the memory...
    ("inflation_before", "f8"),  # ...and what it was as the latest dropout began
    ("energy", "f8"),
    # Guards
    ("peak", "f8"),  # the largest recent change
    ("expected", "f8"),  # the change that was forecast one sample ahead
    ("forecast_loss", "f8"),
    ("last_sample_loss", "f8"),
    # The interval
    ("variance", "f8"),  # of recent forecast errors, relative to that in validation
    ("fast_variance", "f8"),
    ("recent_dropout", "f8"),
    # The baseline: what is usual in this feed
    ("present", "i8"),
    ("innovation_variance", "f8"),
    ("fast_innovation_variance", "f8"),
    ("change_variance", "f8"),
    # The alarm
    ("score", "f8"),  # the adjusted innovation, in standard deviations
    ("guess", "f8"),  # the value that was bridged for the sample at which it came back...
    ("jump", "f8"),  # ...how far it has stayed from that, in the data's units...
    ("jump_deviation", "f8"),  # ...the standard deviation of that on calm data...
    ("jump_left", "i8"),  # ...and for how long it still counts
    ("raw_chart", "f8"),  # the robust path's innovation as it is, smoothed
    ("signed_chart", "f8"),
    ("slow_chart", "f8"),
    ("excess_chart", "f8"),
    # Glitches
    ("resolution", "f8"),  # the least change that was not 0
    ("lone_jump", "f8"),  # the latest that no witness shared...
    ("lone_run", "i8"),  # ...and the samples for which it has gone on, counting the one that was held back
]
LEVEL = [  # in spreads
    ("present", "i8"),
    ("missing", "i8"),
    ("unseen", "f8"),  # missing samples that the mean has not yet made up for
    ("mean", "f8"),
    ("variance", "f8"),
    ("slow_variance", "f8"),
    ("score", "f8"),  # standard deviations from the mean, taking them as one spread at least
    ("before", "f8"),  # the last value before a dropout
    ("return_score", "f8"),  # standard deviations from both that and the mean, just after the dropout
    ("return_left", "i8"),
]
INTERVAL = [("value", "f8"), ("half_width", "f8"), ("factor_at", "i8")]


class FeedState(NamedTuple):
    """A ring holds sample k at the place k modulo its length."""

    feed: Records  # one FEED
    channels: Records  # of CHANNEL
    targets: Records  # of TARGET
    levels: Records  # of LEVEL
    arrivals: Floats  # ring, [sample, channel]
    bridged: Floats  # `value`, and then 1 for each channel in which it is a guess
    value: Floats  # [channel]: the latest sample, lined up and bridged
    innovation: Floats  # [path, target]: the change that each path did not expect
    energy: Floats  # [path, pole]
    design: Design
    outputs: Floats  # [path or direction, horizon, target]
    operating_point: Floats  # [direction]
    operating_covariance: Floats
    history: Floats  # [pole, target and signal]
    example: Example
    answer: Answer
    issued: Floats  # ring, [sample, horizon, target]: forecasts before their adaptation, in the data's units
    error_variance: Floats  # [horizon, target]: theirs, as part of the baseline
    regressors: Floats  # ring, [sample, target, regressor]
    regressor_variance: Floats  # [target, regressor]
    gains: Floats  # ring, [sample, target, regressor]
    adaptation: Floats  # [horizon, target, regressor]
    path_adaptation: Floats  # [path, target, regressor]
    adjustment: Floats  # [path, target]: what that expects of the next innovation
    adaptation_covariance: Floats  # [target, regressor, regressor]
    intervals: Records  # ring, [sample, target] of INTERVAL
    factor: Floats  # [input age]: the calibration's, as this feed has moved it


class Workspace(NamedTuple):
    """Room for one calculation each. Nothing in it outlasts a sample."""

    sample: Floats  # [channel]
    component_steps: Floats
    nonlinear_products: Floats
    path_products: Floats  # `FeedState.outputs`, with room for whole tiles
    slopes: Floats  # [direction]: of a target's forecast, along the operating point
    operating_gain: Floats
    signals: Floats  # [target and signal]
    features: Features
    network_products: Floats
    hidden: Floats
    feedback: Floats


def _records(fields: list[tuple[str, str]], shape: int | tuple[int, int], **start: Any) -> Records:
    records = np.zeros(shape, np.dtype(fields))
    for name, values in start.items():
        records[name] = values
    return records


def _in_tiles(size: int) -> Floats:
    return np.zeros(size + -size % TILE)


def new_feed(program: Program) -> tuple[FeedState, Workspace]:
    """The state before the first sample."""
    trained, linear, constants = program.channels, program.linear, program.constants
    _, outputs, horizons, targets = linear.weights.shape
    channels, units, longest = len(trained.gain), len(program.correction.B), program.horizons[-1]
    step_variance = 1 / np.where(linear.noise > 0, trained.gain[:targets] * linear.noise, 1.0) ** 2
    ones = "energy variance fast_variance innovation_variance fast_innovation_variance"
    bridged = np.append(trained.rest, np.zeros(channels))
    work = Workspace(
        sample=np.zeros(channels),
        component_steps=np.zeros(len(linear.projection)),
        nonlinear_products=_in_tiles(2 * len(linear.nonlinear)),
        path_products=_in_tiles(outputs * horizons * targets),
        slopes=np.zeros(REGRESSORS),
        operating_gain=np.zeros(REGRESSORS),
        signals=np.zeros(targets * SIGNALS),
        features=Features(**carve(layout.feature_shapes(constants, horizons))),
        network_products=_in_tiles(2 * units + horizons),
        hidden=_in_tiles(units),
        feedback=_in_tiles(units),
    )
    state = FeedState(
        feed=_records(FEED, 1, misfit=1, persistence=1, slow_persistence=1, common_variance=1),
        # What came before the first sample is a guess too.
        channels=_records(
            CHANNEL, channels, centre=trained.centre, memory_error=np.arange(channels) < targets
        ),
        targets=_records(
            TARGET,
            targets,
            change_variance=step_variance,
            resolution=np.inf,
            **dict.fromkeys(ones.split(), 1),
        ),
        levels=_records(LEVEL, targets + 1, variance=1, slow_variance=1),
        arrivals=np.full((program.waits.max() + 1, channels), np.nan),
        bridged=bridged,
        value=bridged[:channels],
        innovation=np.zeros((PATHS, targets)),
        energy=np.ones((PATHS, len(constants.energy_poles))),
        design=Design(**carve(linear.design_shapes)),
        outputs=work.path_products[: outputs * horizons * targets].reshape(outputs, horizons, targets),
        operating_point=np.zeros(REGRESSORS),
        operating_covariance=np.eye(outputs - PATHS, REGRESSORS),
        history=np.zeros((len(constants.history_poles), targets * SIGNALS)),
        example=Example(**carve(layout.example_shapes(constants, horizons, targets))),
        answer=Answer(**carve(layout.answer_shapes(horizons, targets))),
        issued=np.full((longest, horizons, targets), np.nan),
        error_variance=np.outer(program.horizons, step_variance),
        regressors=np.zeros((longest, targets, REGRESSORS)),
        regressor_variance=np.ones((targets, REGRESSORS)),
        gains=np.zeros((longest, targets, REGRESSORS)),
        adaptation=np.zeros((horizons, targets, REGRESSORS)),
        path_adaptation=np.zeros((PATHS, targets, REGRESSORS)),
        adjustment=np.zeros((PATHS, targets)),
        adaptation_covariance=np.tile(constants.adaptation_prior * np.eye(REGRESSORS), (targets, 1, 1)),
        intervals=_records(INTERVAL, (program.reach, targets), value=np.nan),
        factor=program.calibration.factor.copy(),
    )
    state.design.constant[0] = work.features.constant[0] = 1.0
    return state, work
