"""The records that the trials train on and are scored on."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

import powersim
from powersim import InputError
from powersim.support.arrays import Floats, Ints
from wam.evaluation.baselines import BASELINES, fit_arx, plain_forecasts
from wam.evaluation.masks import Group, groups_of
from wam.evaluation.metrics import errors
from wam.learning.arx import Arx
from wam.learning.series import ahead
from wam.monitor.fit.training import choose_channels
from wam.monitor.samples import hold_out
from wam.monitor.settings import Settings
from wam.recordings import Recording, Recordings, load_recordings, redundant_channels
from wam.report.page import counted
from wam.srn.choice import choose_innovations
from wam.srn.conditioning import Conditioning, Innovations, Levels, Smoothing, joined, peak_scale
from wam.srn.weighting import row_weights

RecipeName = Literal["paper", "swarm"]
METRICS = ("mse", "mean_are", "median_are")
ALONE = "conditioning alone"
UNSEEN_RECORDS = 10
_UNSEEN_SHARE_IN_TIME = 0.3
_UNSEEN_PER_TRAINING_SAMPLE, _MOST_UNSEEN = 6, 12_000


@dataclass(frozen=True)
class ScaledRecords:
    """`[row, channel]` arrays. The network forecasts `actual`, at the times `t`, as base + output * gain.

    The swarms weigh each row's error by its `weights`.
    """

    inputs: Floats
    base: Floats
    gain: Floats
    actual: Floats
    t: Floats
    baselines: Mapping[str, Floats]
    weights: Floats

    @property
    def count(self) -> int:
        return int(np.isfinite(self.actual).any(axis=1).sum())

    @cached_property
    def wanted(self) -> Floats:
        """The outputs that would forecast exactly."""
        return (self.actual - self.base) / np.where(self.gain > 0, self.gain, np.inf)

    def forecast(self, outputs: Floats) -> Floats:
        return self.base + outputs * self.gain

    def score(self, predicted: Floats) -> Floats:
        """`[metric, target]`."""
        found = errors(predicted, self.actual)
        return np.array([getattr(found, metric) for metric in METRICS])

    def fitness(self, predicted: Floats) -> float:
        """The error as the swarms weigh it."""
        missed = (predicted - self.actual) / np.where(self.gain > 0, self.gain, np.inf)
        return float(np.nanmean((missed * self.weights) ** 2))


@dataclass(frozen=True)
class ForecastTask:
    """Each target was divided by its `scale`. `description` says which data was used."""

    targets: tuple[str, ...]
    scale: Floats
    training: ScaledRecords
    unseen: ScaledRecords
    description: str
    smoothing: Smoothing | None


def simulated_recordings(count: int, seed: int) -> Recordings:
    """The paper's task: the two-area system under PRBS."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kundur-prbs.h5"
        powersim.generate(powersim.load_study("kundur-prbs").changed(count=count, seed=seed), path)
        with powersim.open_dataset(path) as dataset:
            return Recordings(
                [
                    replace(r, name=f"kundur-prbs, scenario {k}")
                    for k, r in enumerate(load_recordings(dataset))
                ]
            )


def _split(recordings: Recordings, training: int, draw: int) -> tuple[Recordings, Recordings]:
    """Draw 0 begins at the first record, and each later draw after the last one's training records."""
    if len(recordings) == training == 1:
        return hold_out(recordings, _UNSEEN_SHARE_IN_TIME)
    if len(recordings) <= training:
        raise InputError(f"training on {training} of {len(recordings)} records leaves none unseen")
    order = (draw * training + np.arange(min(training + UNSEEN_RECORDS, len(recordings)))) % len(recordings)
    return recordings.take(order[:training]), recordings.take(order[training:])


def _rows(actual: Floats, most: int) -> Ints:
    """All rows or, past `most`, evenly spread stretches, each followed by the last row, which is a gap."""
    if len(actual) <= most:
        return np.arange(len(actual))
    length = min(most // 20, 100)
    stretches = np.unique(np.flatnonzero(np.isfinite(actual).any(axis=1)) // length)
    kept = np.unique(
        np.linspace(0, len(stretches) - 1, min(most // length, len(stretches))).round().astype(int)
    )
    rows: Ints = stretches[kept, None] * length + np.arange(length + 1)
    rows[:, -1] = len(actual)
    return np.minimum(rows.ravel(), len(actual) - 1)


def _later(recording: Recording, targets: int, warming_up: bool = False) -> Floats:
    """Each target's next value, where `wam evaluate` would score its forecast, or also while `warming_up`."""
    groups = groups_of(recording, targets, (1,))
    scored = (groups == Group.HEADLINE) | (warming_up & (groups == Group.WARM_UP))
    return np.where(scored, ahead(recording.reference[:, :targets], (1,)), np.nan)[:, 0]


def _scaled(
    records: Sequence[Recording],
    later: Sequence[Floats],
    conditioning: Conditioning,
    arx: Arx,
    scale: Floats,
    most: int,
) -> ScaledRecords:
    inputs, base = conditioning.join([r.values for r in records])
    actual, t = joined(later), joined([r.t + 1 / r.rate for r in records])
    mean = arx.centre[: actual.shape[1]]
    guesses = zip(
        *([*plain_forecasts(mean, r.values, (1,)), arx.predict(r.values)] for r in records), strict=True
    )
    baselines = {name: joined(each)[:, 0] for name, each in zip(BASELINES, guesses, strict=True)}
    weights = np.ones((len(actual), 1))
    if not isinstance(conditioning, Levels):
        baselines[ALONE], weights = base, row_weights(actual - base)
    rows = _rows(actual, most)
    baselines = {name: values[rows] / scale for name, values in baselines.items()}
    gain = conditioning.output_scale / scale
    return ScaledRecords(
        inputs[rows], base[rows] / scale, gain, actual[rows] / scale, t[rows], baselines, weights[rows]
    )


def _as_deviations(recordings: list[Recording], training: Floats) -> list[Recording]:
    """The paper's network has no biases, so a signal that stays off zero, like 60 Hz, loses its mean."""
    away = np.nanmin(training, axis=0) * np.nanmax(training, axis=0) > 0
    offset = np.where(away, np.nanmean(training, axis=0), 0.0)
    return [
        replace(r, values=r.values - offset, truth=None if r.truth is None else r.truth - offset)
        for r in recordings
    ]


@dataclass(frozen=True)
class TaskSource:
    """Makes each recipe's task for any draw of the training records. All draws have the same channels."""

    recordings: Recordings
    recipes: Sequence[RecipeName]
    training_records: int
    channels: Settings

    @property
    def draws(self) -> int:
        """How many share no training record."""
        return len(self.recordings) // self.training_records

    @cached_property
    def _names(self) -> tuple[tuple[str, ...], tuple[str, ...], int]:
        """The targets and the inputs that carry anything in the first draw, and how many do not."""
        training = _split(self.recordings, self.training_records, 0)[0]
        targets, inputs = choose_channels(training[0], self.channels)
        values = np.concatenate([r.select([*targets, *inputs]).values for r in training])
        idle = redundant_channels(values, [*targets, *inputs])
        targets, inputs = (tuple(name for name in names if name not in idle) for names in (targets, inputs))
        if not targets:
            raise InputError(
                f"every target is constant or empty in {training[0].name}; "
                "choose other `targets`, or more `training_records`"
            )
        return targets, inputs, len(idle)

    def tasks(
        self, samples: int, draw: int = 0, smoothing: Smoothing | None = None
    ) -> dict[RecipeName, ForecastTask]:
        """Train on some records and score on the next ten. A single record is split in time."""
        targets, inputs, idle = self._names
        training, unseen = (
            [r.select([*targets, *inputs]) for r in part]
            for part in _split(self.recordings, self.training_records, draw)
        )
        for recording in (*training, *unseen):
            recording.require_rate(training[0].rate)
        measured, count = np.concatenate([r.values for r in training]), len(targets)
        if not (present := np.isfinite(measured).any(axis=0)).all():
            raise InputError(f"{[*targets, *inputs][present.argmin()]} has no value in {training[0].name}")
        training = _as_deviations([replace(r, truth=None) for r in training], measured)
        unseen, records = _as_deviations(unseen, measured), [r.values for r in training]
        scale, arx = peak_scale(records), fit_arx(training, targets, inputs)
        most_unseen = min(_UNSEEN_PER_TRAINING_SAMPLE * samples, _MOST_UNSEEN)
        tasks = {}
        for recipe in self.recipes:
            # The paper's network has no memory to fill, and learns from every sample.
            later = [_later(r, count, warming_up=recipe == "paper") for r in training]
            conditioning = (
                Levels(scale, scale[:count])
                if recipe == "paper"
                else choose_innovations(records, later, 1, smoothing)
            )
            learned = _scaled(training, later, conditioning, arx, scale[:count], samples)
            scored = _scaled(
                unseen, [_later(r, count) for r in unseen], conditioning, arx, scale[:count], most_unseen
            )
            for part, role in ((learned, "training"), (scored, "unseen")):
                if (empty := ~np.isfinite(part.actual).any(axis=0)).any():
                    raise InputError(
                        f"{targets[empty.argmax()]} has no {role} value; choose `targets` without it"
                    )
            more = f" and the next {len(training) - 1} records" if len(training) > 1 else ""
            others = (
                counted(len(unseen), "unseen record") if len(self.recordings) > 1 else "its unseen last 30%"
            )
            description = (
                f"Trained on {learned.count:,} samples of {training[0].name}{more}, "
                f"and scored on {scored.count:,} samples of {others}."
            ) + f" Left out as empty, constant or duplicate: {counted(idle, 'channel')}." * bool(idle)
            chosen = conditioning.smoothing if isinstance(conditioning, Innovations) else None
            tasks[recipe] = ForecastTask(targets, scale[:count], learned, scored, description, chosen)
        return tasks
