"""Fit the three linear paths, which differ only in the samples that they weigh most.

The agile path weighs all alike, so disturbances rule it and it follows them at once. The robust path plays
them down and filters the noise. The steady path ignores them and adapts to the operating point.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import numpy as np

from powersim.support.arrays import Floats, Ints, Singles
from powersim.support.workers import ordered_map
from wam.learning.ridge import fit_ridge, product
from wam.learning.series import NORMAL_MEDIAN, column_mean, column_median
from wam.monitor.fit.dropouts import BRIDGINGS, choose_bridging
from wam.monitor.fit.inputs import fit_hindsight, input_clock
from wam.monitor.fit.nonlinear import fit_terms
from wam.monitor.fit.operating_point import (
    DIRECTIONS,
    DIRECTIONS_WITH_PLENTY,
    Directions,
    Residuals,
    calm_stretches,
)
from wam.monitor.fit.supply import Supply
from wam.monitor.runtime.constants import Constants
from wam.monitor.runtime.layout import PATHS, STEADY, design_shapes, places, size_of
from wam.monitor.runtime.parameters import (
    Channels,
    LinearPaths,
    Parameters,
    channel_kinds,
    no_calibration,
    no_correction,
)
from wam.monitor.runtime.program import lay_out
from wam.monitor.runtime.runner import Runner
from wam.monitor.samples import TrainingSet, switches_before
from wam.monitor.settings import Part, Settings

POLES = (0.0, 0.0, 0.0, 0.0, 0.5, 0.5, 0.5, 0.8, 0.8, 0.8, 0.8, 0.8, 0.93, 0.93)
_MOST_CHANNELS, _COMPONENTS = 600, 40
_MOST_COLUMNS, _MOST_CLOCKED = 1200, 64
_REFINEMENTS: tuple[Part, ...] = ("hindsight", "bends", "adaptation")
_REWEIGHTINGS = 3
_WARM_UP = 20
_BUILD_UP_SECONDS = 0.7  # of the swings of a grid that starts at rest
_LEAST_NOISE = 0.01  # of a target's RMS step, so that clean data has a unit too
_ROWS_TO_REWEIGHT, _ROWS_PER_COLUMN = 60_000, 30
_SHARE_FOR_DIRECTIONS = 0.3  # of the further data, at most

Lesson = Callable[[TrainingSet], Floats]
"""Gives the changes `[row, horizon, target]` to learn, in units of the noise, less what is unforeseeable."""


def _projection(samples: TrainingSet) -> Floats:
    """Every channel as it is or, where there are too many, the principal components of their steps."""
    if len(samples.gain) <= _MOST_CHANNELS:
        return np.eye(len(samples.gain))
    steps = [np.diff(samples.values[span][samples.training[span]], axis=0) for span in samples.spans]
    scaled = np.nan_to_num(np.concatenate(steps)) * samples.gain
    return np.ascontiguousarray(np.linalg.eigh(scaled.T @ scaled)[1][:, -_COMPONENTS:].T)


def _poles(components: int) -> Floats:
    """Many channels get a coarser memory, which loses far less than mixing them would."""
    taps = min(max(_MOST_COLUMNS // components - 1, 1), len(POLES))
    return np.array(POLES)[np.arange(taps) * len(POLES) // taps]


def blank_monitor(samples: TrainingSet, settings: Settings) -> Parameters:
    """A monitor that predicts no change, from which the design of the real one is computed."""
    targets, channels, horizons = samples.target_count, len(samples.gain), len(samples.horizons)
    constants = Constants(chart_warm_up=round(_BUILD_UP_SECONDS * samples.recordings[0].rate))
    projection = _projection(samples)
    poles = _poles(len(projection))
    clocked = channels <= _MOST_CLOCKED and "input-clock" not in settings.without
    clock = input_clock(samples) if clocked else np.zeros((0, 1))
    centre, rest = np.nan_to_num(samples.centre), samples.centre.copy()
    starts = np.array([samples.values[span.start, :targets] for span in samples.spans])
    if len(starts) > 2:
        typical = column_median(starts)
        rest[:targets] = np.where(np.isnan(typical), rest[:targets], typical)
    width = size_of(design_shapes(len(projection), len(clock), channels - targets, len(poles), 0))
    kinds = channel_kinds(samples.recordings[0].channels, centre, samples.spread)
    linear = LinearPaths(
        horizons=np.array(samples.horizons, dtype=np.float64),
        projection=projection,
        poles=poles,
        input_clock=clock,
        nonlinear=np.zeros((0, 2, width)),
        weights=np.zeros((width, PATHS, horizons, targets)),
        noise=samples.scale[:targets].copy(),
        neighbours=np.zeros((targets, targets)),
        bridge_time=BRIDGINGS[0][0],
    )
    trained = Channels(centre, samples.spread, samples.gain, rest, **kinds)
    return Parameters(
        trained, linear, no_correction(constants, horizons, targets), no_calibration(targets), constants
    )


def _design(samples: TrainingSet, runner: Runner) -> Singles:
    design = np.empty((len(samples.values), runner.start.design.flat.size), np.float32)
    list(ordered_map(lambda span: np.copyto(design[span], runner.run(samples.values[span])), samples.spans))
    return design


def _column_sets(parameters: Parameters) -> list[Ints]:
    """Memories of several lengths, with and without the levels, which may mislead where a signal drifts.

    The levels alone are best where there are many channels and little but noise.
    """
    at, most = places(parameters.linear.design_shapes), len(parameters.linear.poles)
    levels = np.concatenate([at["constant"], at["levels"], at["clock"]], axis=None)
    memories = [at["memory"][:taps].ravel() for taps in (most, *(n for n in (9, 6, 3, 1) if n < most))]
    return [*(part for memory in memories for part in (np.append(levels, memory), memory)), levels]


def _neighbours(innovations: Floats) -> Floats:
    """For each target, weights on the others by their residual correlation, summing to 1 at most."""
    covariance = innovations.T @ innovations
    size = np.sqrt(np.diag(covariance)) + 1e-30
    weights = np.maximum(covariance / size / size[:, None], 0.0) ** 2
    np.fill_diagonal(weights, 0.0)
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-3))


def _innovations(
    samples: TrainingSet, design: Singles, changes: Floats, path: Floats
) -> tuple[Floats, Floats]:
    """Each row's one-step error in units of the noise, or zero where unknown, and that noise."""
    error = changes[:, 0] - product(design, path[:, 0])
    sizes = np.abs(error[samples.training])
    # Where most samples repeat the last one, as rounding makes them, the median says nothing.
    noise = np.fmax(np.fmax(column_median(sizes) / NORMAL_MEDIAN, column_mean(sizes) / 4), _LEAST_NOISE)
    return np.nan_to_num(error / noise), noise


def _energy(samples: TrainingSet, innovations: Floats) -> Floats:
    """The running mean of the squared innovations before each row."""
    square = (innovations**2).sum(axis=1) / np.maximum(np.count_nonzero(innovations, axis=1), 1)
    window = np.r_[0.0, 0.1 * 0.9 ** np.arange(100)]
    return np.concatenate(
        [np.convolve(square[span], window)[: span.stop - span.start] for span in samples.spans]
    )


def _calmness(energy: Floats) -> Floats:
    return np.asarray(1 / np.maximum(energy / 1.5, 1.0) ** 2)


def _measured_changes(samples: TrainingSet, gain: Floats) -> Floats:
    """In units of each target's RMS step."""
    changes: Floats = samples.changes * np.where(gain > 0, gain, np.nan)[: samples.target_count]
    changes[~samples.settled(_WARM_UP)] = np.nan
    return changes


def _fit_steady(
    samples: TrainingSet,
    first: Residuals,
    residuals_of: Callable[[TrainingSet], Residuals],
    settings: Settings,
    supply: Supply,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """The non-linear terms, and the steady path less the robust one, `[column, 1 + direction, output]`.

    The terms and the directions are noise to each other, so each is fitted to what the other leaves.
    """
    most = DIRECTIONS_WITH_PLENTY if supply.is_plentiful else DIRECTIONS
    learned = first._replace(weights=first.weights * samples.training)
    directions, terms = Directions(learned, 0 if "adaptation" in settings.without else most), None
    if "bends" not in settings.without:
        left = directions.unexplained(first)
        terms = fit_terms(samples, left, lambda more: directions.unexplained(residuals_of(more)), supply, rng)
    parts = chain([learned], map(residuals_of, supply.take(_SHARE_FOR_DIRECTIONS)))
    directions.refit(map(terms.unexplained, parts) if terms else parts)
    if terms is None:
        return np.zeros((0, 2, first.design.shape[1])), directions.found
    found, readout = terms.in_columns()
    steady = np.pad(directions.found, [(0, len(found)), (0, 0), (0, 0)])
    steady[:, 0] += readout
    return found, steady


def _fit_paths(
    samples: TrainingSet,
    parameters: Parameters,
    settings: Settings,
    supply: Supply,
    rng: np.random.Generator,
) -> tuple[Parameters, Lesson]:
    gain, linear, column_sets = samples.gain, parameters.linear, _column_sets(parameters)
    runner = Runner(lay_out(parameters), "design")
    design, changes = _design(samples, runner), _measured_changes(samples, gain)

    def fit(weights: Floats, horizons: int | None = None) -> Floats:
        split = weights * samples.training, weights * samples.validation
        return fit_ridge(design, changes[:, :horizons], *split, column_sets)[0]

    usable: Floats = np.isfinite(changes[:, 0]).max(axis=1).astype(np.float64)
    agile = robust = fit(usable)
    if samples.near_jumps.any():
        usable *= ~samples.near_jumps
        robust = fit(usable, 1)
    thinned = np.arange(len(usable)) % (1 + len(usable) // _ROWS_TO_REWEIGHT) == 0
    for remaining in reversed(range(_REWEIGHTINGS)):
        calm = usable * _calmness(_energy(samples, _innovations(samples, design, changes, robust)[0]))
        robust = fit(calm * thinned, 1) if remaining else fit(calm)
    innovations, noise = _innovations(samples, design, changes, robust)
    expected = product(design, robust.reshape(len(robust), -1)).reshape(changes.shape)
    clock = linear.input_clock[: 0 if "hindsight" in settings.without else None]
    hindsight = fit_hindsight(samples, clock, changes - expected, calm)

    def foreseeable(part: TrainingSet) -> Floats:
        unforeseeable = hindsight(part) + (
            part.noise_ahead * gain[: part.target_count] if settings.truth else 0
        )
        return _measured_changes(part, gain) - unforeseeable

    def lesson(part: TrainingSet) -> Floats:
        return first_lesson if part is samples else foreseeable(part)

    first_lesson, learned = foreseeable(samples), calm * samples.training
    unit = np.sqrt(np.tensordot(learned, np.nan_to_num(lesson(samples) - expected) ** 2, 1) / learned.sum())

    def residuals(part: TrainingSet, design: Singles) -> Residuals:
        expected = (design @ robust.reshape(len(robust), -1)).reshape(part.changes.shape)
        energy = _energy(part, np.nan_to_num((_measured_changes(part, gain) - expected)[:, 0] / noise))
        errors = ((lesson(part) - expected)[:, unit > 0] / unit[unit > 0]).astype(np.float32)
        weights = _calmness(energy) ** 1.5 * (np.isfinite(errors).all(axis=1) & ~part.near_jumps)
        return Residuals(design, np.nan_to_num(errors), weights, calm_stretches(part.spans, energy))

    terms, steady = _fit_steady(
        samples,
        residuals(samples, design),
        lambda part: residuals(part, _design(part, runner)),
        settings,
        supply,
        rng,
    )
    paths = np.zeros((len(steady), STEADY + steady.shape[1], *unit.shape))
    paths[:, STEADY:, unit > 0] = steady * unit[unit > 0]
    paths[: len(robust), :PATHS] += np.stack([robust, agile, robust], axis=1)
    before = calm * np.concatenate([switches_before(recording) == 0 for recording in samples.recordings])
    if not steady.any() and _ROWS_PER_COLUMN * len(steady) < before.sum() < calm.sum():
        # A path that has never seen an event does not follow a weak one, which the alarm then sees.
        paths[:, STEADY, :1] = fit(before, 1)
    linear = linear._replace(
        nonlinear=terms,
        weights=np.ascontiguousarray(paths / noise),
        noise=noise * samples.scale[: samples.target_count],
        neighbours=_neighbours(innovations[samples.training]),
    )
    return parameters._replace(linear=linear), lambda part: lesson(part) / noise


def fit_linear_paths(
    samples: TrainingSet, settings: Settings, supply: Supply, rng: np.random.Generator
) -> tuple[Parameters, Lesson]:
    """A monitor of the paths alone, and what is left to learn.

    For any recipe but the default, the paths are only good enough to bridge dropouts and raise alarms.
    """
    found, plain = blank_monitor(samples, settings), replace(settings, without=_REFINEMENTS)
    live = samples.values[:, : samples.target_count][:, samples.gain[: samples.target_count] > 0]
    if np.isnan(live).any():
        # Learn from dropouts as they will be bridged in use, which takes a first set of paths.
        found = _fit_paths(samples, found, plain, supply, rng)[0]
    found, lesson = _fit_paths(samples, found, settings if settings.kind == "default" else plain, supply, rng)
    return choose_bridging(samples, found), lesson
