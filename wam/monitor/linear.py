"""Fit the three linear paths, which differ only in the samples that they weigh most.

The agile path weighs all alike, so disturbances rule it and it follows them at once. The robust path plays
them down and filters the noise. The steady path ignores them and adapts to the operating point.
"""

from dataclasses import dataclass

import numpy as np

from powersim.support.arrays import Floats, Ints, Singles
from wam.monitor.adaptation import fit_directions
from wam.monitor.kernel import DESIGN
from wam.monitor.ridge import fit_ridge, product
from wam.monitor.runner import Runner
from wam.monitor.samples import Samples, held
from wam.monitor.settings import Settings
from wam.monitor.weights import PATHS, Filters, design_width

POLES = (0.0, 0.0, 0.0, 0.0, 0.5, 0.5, 0.5, 0.8, 0.8, 0.8, 0.8, 0.8, 0.93, 0.93)
MOST_CHANNELS, COMPONENTS = 64, 40
_CLOCK_AGES, _CLOCK_SHARES = 128, (0.25, 0.5, 0.75)
_REWEIGHTINGS = 3
_LEAST_NOISE = 0.01  # of a target's RMS step, so that clean data has a unit too
_ROWS_TO_REWEIGHT = 60_000


def _projection(samples: Samples) -> Floats:
    """Every channel as it is or, where there are many, the principal components of their steps."""
    if len(samples.gain) <= MOST_CHANNELS:
        return np.eye(len(samples.gain))
    steps = [np.diff(samples.values[span][samples.training[span]], axis=0) for span in samples.spans]
    scaled = np.nan_to_num(np.concatenate(steps)) * samples.gain
    return np.ascontiguousarray(np.linalg.eigh(scaled.T @ scaled)[1][:, -COMPONENTS:].T)


def _input_clock(samples: Samples) -> Floats:
    """The share of its level that an input is expected to lose within part of the horizon, by its age.

    Set points and test signals change on a clock, so the time since the last change says when one is due.
    """
    leads = sorted({max(round(share * samples.horizons[-1]), 1) for share in _CLOCK_SHARES})
    inputs = slice(samples.target_count, None)
    lost, energy = np.zeros((2, len(leads), _CLOCK_AGES))
    for span in samples.spans:
        values = held(samples.values[span][samples.training[span], inputs], samples.centre[inputs])
        levels = np.nan_to_num((values - samples.centre[inputs]) * samples.gain[inputs])
        rows = np.arange(len(levels))[:, None]
        changed = np.diff(levels, axis=0, prepend=levels[:1]) != 0
        ages = np.minimum(rows - np.maximum.accumulate(rows * changed), _CLOCK_AGES - 1)
        for k, lead in enumerate(leads):
            now, age = levels[:-lead], ages[:-lead].ravel()
            lost[k] += np.bincount(age, (now * (now - levels[lead:])).ravel(), _CLOCK_AGES)
            energy[k] += np.bincount(age, (now**2).ravel(), _CLOCK_AGES)
    return np.asarray(lost / (energy + 1e-3 * energy.mean() + 1e-30))


def _blank_filters(samples: Samples, settings: Settings) -> Filters:
    """Filters that predict no change, from which the design of the real ones is computed."""
    targets, channels = samples.target_count, len(samples.gain)
    projection = _projection(samples)
    clocked = channels <= MOST_CHANNELS and "input-clock" not in settings.without
    clock = _input_clock(samples) if clocked else np.zeros((0, 1))
    rest = samples.centre.copy()
    starts = np.array([samples.values[span.start, :targets] for span in samples.spans])
    if len(starts) > 2:
        typical = np.ma.median(np.ma.masked_invalid(starts), axis=0).filled(np.nan)
        rest[:targets] = np.where(np.isnan(typical), rest[:targets], typical)
    width = design_width(len(projection), len(POLES), len(clock), channels - targets)
    return Filters(
        centre=np.nan_to_num(samples.centre),
        gain=samples.gain,
        rest=rest,
        never_zero=(np.abs(samples.centre) > 10 * samples.spread).astype(np.float64),
        projection=projection,
        poles=np.array(POLES),
        input_clock=clock,
        paths=np.zeros((width, PATHS, len(samples.horizons), targets)),
        noise=samples.scale[:targets].copy(),
        kinship=np.zeros((targets, targets)),
    )


def _design(samples: Samples, filters: Filters) -> Singles:
    design = np.empty((len(samples.values), len(filters.paths)), dtype=np.float32)
    for span in samples.spans:
        design[span] = Runner(filters).run(samples.values[span], DESIGN)
    return design


def _column_sets(filters: Filters) -> list[Ints]:
    """Memories of several lengths, with and without the levels, which may mislead where a signal drifts."""
    components, width = len(filters.projection), len(filters.paths)
    memory = width - len(POLES) * components
    return [
        np.arange(first, memory + taps * components)
        for taps in (len(POLES), 9, 6, 3)
        for first in (0, memory)
    ]


def _kinship(surprise: Floats) -> Floats:
    """For each target, weights on the others that are surprised with it, summing to 1 at most."""
    covariance = surprise.T @ surprise
    size = np.sqrt(np.diag(covariance)) + 1e-30
    weights = np.maximum(covariance / size / size[:, None], 0.0) ** 2
    np.fill_diagonal(weights, 0.0)
    return np.asarray(weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-3))


@dataclass
class _Fitting:
    """`changes` are in units of each target's RMS step."""

    samples: Samples
    design: Singles
    changes: Floats
    column_sets: list[Ints]

    def fit(self, weights: Floats, horizons: int | None = None) -> Floats:
        training, validation = weights * self.samples.training, weights * self.samples.validation
        return fit_ridge(self.design, self.changes[:, :horizons], training, validation, self.column_sets)[0]

    def surprise(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Each row's one-step error in units of the noise, or zero where unknown, and that noise."""
        error = self.changes[:, 0] - product(self.design, coefficients[:, 0])
        typical = np.ma.median(np.ma.masked_invalid(np.abs(error[self.samples.training])), axis=0)
        # Where most samples repeat the last one, as rounding makes them, the median says nothing.
        mean = np.ma.masked_invalid(np.abs(error[self.samples.training])).mean(axis=0).filled(0.0)
        noise = np.maximum(np.maximum(typical.filled(0.0) / 0.6745, mean / 4), _LEAST_NOISE)
        return np.nan_to_num(error / noise), noise

    def energy(self, surprise: Floats) -> Floats:
        """The running mean of the squared surprises before each row."""
        square = (surprise**2).sum(axis=1) / np.maximum(np.count_nonzero(surprise, axis=1), 1)
        window = np.r_[0.0, 0.1 * 0.9 ** np.arange(100)]
        parts = [np.convolve(square[span], window)[: span.stop - span.start] for span in self.samples.spans]
        return np.concatenate(parts)


def _fit_paths(samples: Samples, filters: Filters, adapt: bool) -> Filters:
    targets = samples.target_count
    changes = samples.changes * samples.gain[:targets]
    changes[..., samples.gain[:targets] == 0] = np.nan
    fitting = _Fitting(samples, _design(samples, filters), changes, _column_sets(filters))
    usable = np.isfinite(changes[:, 0]).any(axis=1).astype(np.float64)
    agile = robust = fitting.fit(usable)
    thinned = np.arange(len(usable)) % (1 + len(usable) // _ROWS_TO_REWEIGHT) == 0
    for remaining in reversed(range(_REWEIGHTINGS)):
        calm = usable / np.maximum(fitting.energy(fitting.surprise(robust)[0]) / 1.5, 1.0) ** 2
        robust = fitting.fit(calm * thinned, 1) if remaining else fitting.fit(calm)
    surprise, noise = fitting.surprise(robust)
    energy = fitting.energy(surprise)
    steady = fit_directions(samples, fitting.design, changes, robust, energy) if adapt else robust[:, None]
    paths = np.concatenate([robust[:, None], agile[:, None], steady], axis=1) / noise
    return filters._replace(
        paths=np.ascontiguousarray(paths),
        noise=noise * samples.scale[:targets],
        kinship=_kinship(surprise[samples.training]),
    )


def fit_filters(samples: Samples, settings: Settings, adapt: bool) -> Filters:
    filters = _blank_filters(samples, settings)
    live = samples.values[:, : samples.target_count][:, samples.gain[: samples.target_count] > 0]
    if np.isnan(live).any():
        # Learn from dropouts as they will be bridged in use, which takes a first set of paths.
        filters = _fit_paths(samples, filters, adapt=False)
    return _fit_paths(samples, filters, adapt)
