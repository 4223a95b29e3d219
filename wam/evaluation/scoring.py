"""Score a monitor, and anyone else's forecasts, beside the baselines, a stretch at a time."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add

import numpy as np
from numpy.typing import NDArray

from powersim import InputError
from powersim.compiler.kernels import compiled
from powersim.support.arrays import Bools, Floats, Ints
from powersim.support.progress import task
from powersim.support.workers import ordered_map
from wam.evaluation.baselines import BASELINES, calm_arx, plain_forecasts, residual_evidence
from wam.evaluation.entrants import Entrant, Forecasts, forecaster
from wam.evaluation.masks import Group, groups_of
from wam.evaluation.metrics import errors, ratio
from wam.evaluation.result import ALL_SAMPLES, HEADLINE, Evaluation, Excerpt, Squares
from wam.evaluation.stretches import Stretch, stretch_length, stretches
from wam.evaluation.watch import WatchScores, score_watch
from wam.learning.arx import Arx
from wam.monitor.delays import on_time
from wam.monitor.model import Monitor
from wam.monitor.recipes.swarm import SwarmNetwork
from wam.monitor.samples import Data
from wam.monitor.stream import Forecast
from wam.recordings import ReadOptions, Recording, load_recordings
from wam.recordings.loading import Recordings
from wam.recordings.recording import STABLE

_KEPT_VALUES = 2_000_000
_BEFORE_EVENT, _AFTER_EVENT = 100, 300  # samples of the example


@compiled("scores")
def _add_squares(
    forecasts: Floats, last: Floats, later: Floats, groups: NDArray[np.int8], sums: Floats, counts: Floats
) -> int:
    """Add `[sample, target]` errors to `sums[group, target]`. `last` stands in for a missing forecast."""
    missing = 0
    for sample in range(len(later)):
        for target in range(later.shape[1]):
            group, forecast = groups[sample, target], forecasts[sample, target]
            if math.isnan(forecast):
                forecast = last[sample, target]
                missing += group < len(sums)
            if group < len(sums):
                sums[group, target] += (forecast - later[sample, target]) ** 2
                counts[group, target] += 1
    return missing


@dataclass
class _Scores:
    """`kept` has the truth and each predictor's forecasts, at some headline samples.

    The `example` is where a switching surprised the monitor most in a stable recording, or else an alarm.
    """

    by_group: dict[str, Squares]
    by_kind: dict[str, Squares]
    missing: Ints
    kept: list[Floats]
    watch: WatchScores
    example: Excerpt
    interest: tuple[float, bool]
    against_truth: bool

    def add(self, later: "_Scores") -> "_Scores":
        for totals, more in ((self.by_group, later.by_group), (self.by_kind, later.by_kind)):
            totals |= {name: totals[name] + each if name in totals else each for name, each in more.items()}
        self.missing += later.missing
        self.kept += later.kept
        self.watch.add(later.watch)
        self.against_truth |= later.against_truth
        if later.interest > self.interest:
            self.example, self.interest = later.example, later.interest
        return self


def _example(recording: Recording, answers: Forecast) -> Excerpt:
    """The samples around the first event or alarm."""
    marks = [*np.searchsorted(recording.t, recording.switch_times), *np.flatnonzero(answers.alarm)[:1]]
    mark = next((int(mark) for mark in marks if 0 < mark < len(answers.table)), _BEFORE_EVENT)
    shown = slice(max(mark - _BEFORE_EVENT, 0), min(mark + _AFTER_EVENT, len(answers.table)))
    return Excerpt(recording.part(shown.start, shown.stop).copy(), Forecast(answers.table[shown].copy()))


def _squares(
    everyone: Sequence[Floats],
    last: Floats,
    reference: Floats,
    groups: NDArray[np.int8],
    horizons: Sequence[int],
) -> tuple[list[Squares], Ints]:
    """Each group's squares, and the forecasts that each predictor missed, `[predictor, horizon]`."""
    shape = len(everyone), len(horizons)
    sums, counts = np.zeros((2, *shape, Group.UNKNOWN, reference.shape[1]))
    missing = np.zeros(shape, dtype=np.int64)
    for k, horizon in enumerate(horizons):
        # Copies have one layout, so the kernel compiles once.
        shared = last.copy(), reference[horizon : horizon + len(last)].copy(), groups[:, k].copy()
        for p, forecasts in enumerate(everyone):
            missing[p, k] = _add_squares(forecasts[:, k].copy(), *shared, sums[p, k], counts[p, k])
    return [Squares(sums[:, :, group], counts[0, :, group]) for group in range(Group.UNKNOWN)], missing


def _score_stretch(monitor: Monitor, detector: Arx | None, stretch: Stretch, drawn: Bools) -> _Scores:
    horizons, targets, own = monitor.scored_horizons, len(monitor.targets), stretch.own
    main, entrants = horizons.index(monitor.horizon), len(stretch.entries)
    window, values = on_time(stretch.arrived, monitor.delays), stretch.arrived.values[: own.stop]
    groups, recording = groups_of(window, targets, horizons)[own], window.part(own.start)
    groups[..., np.isnan(monitor.arx.centre[:targets])] = Group.UNKNOWN  # empty in training
    reference = np.asarray(recording.reference[:, :targets], np.float64)
    baselines = (
        *plain_forecasts(monitor.arx.centre[:targets], values, horizons),
        monitor.arx_forecasts(values),
    )
    last, *others = (made[own] for made in baselines)
    entered = [np.broadcast_to(entry[:, None], last.shape) for entry in stretch.entries]
    everyone = [stretch.monitors, *entered, last, *others]
    squares, missing = _squares(everyone, last[:, 0], reference, groups, horizons)
    for each in squares:  # an entrant has one horizon
        each.total[1 : 1 + entrants, np.arange(len(horizons)) != main] = np.nan
    by_group = {group.name.lower(): each for group, each in zip(Group, squares, strict=False)}
    if recording.status != STABLE:
        nothing = Squares(0 * squares[0].total, 0 * squares[0].count)
        by_group = {HEADLINE: nothing, recording.status: reduce(add, squares)}

    headline = groups[:, main] == Group.HEADLINE
    some = np.flatnonzero(drawn & headline.any(axis=1) & (recording.status == STABLE))
    kept = [np.where(headline[some], reference[some + monitor.horizon], np.nan)]
    kept += [np.where(np.isnan(made[some, main]), last[some, 0], made[some, main]) for made in everyone]
    kind = str(recording.labels.get("kind", ""))
    rival = residual_evidence(detector, values)[own] if detector and kind else None
    surprise = by_group["switching"].total[0].sum() if "switching" in by_group else -1
    return _Scores(
        by_group,
        {kind: by_group[HEADLINE]} if kind and by_group[HEADLINE].count.any() else {},
        missing[:, main],
        [np.stack(kept)],
        score_watch(monitor, recording, stretch, headline, rival),
        _example(recording, stretch.answers),
        (surprise, bool(stretch.answers.alarm.any())),
        recording.truth is not None,
    )


def _score(
    monitor: Monitor, detector: Arx | None, count: int, job: tuple[int, Recording, list[Forecasts]]
) -> _Scores:
    """While the monitor answers one stretch of a long recording, other threads score the earlier ones."""
    index, recording, entries = job
    # Medians need the samples themselves, so a large dataset gives a random share of them.
    rng, share = np.random.default_rng(index), _KEPT_VALUES / (count * len(recording) * len(monitor.targets))
    jobs = ((s, rng.random(len(s.monitors)) < share) for s in stretches(monitor, recording, entries))
    spread = ordered_map if len(recording) > stretch_length(monitor) else map
    return reduce(_Scores.add, spread(lambda job: _score_stretch(monitor, detector, *job), jobs))


def _by_target(result: Evaluation, kept: list[Floats]) -> None:
    squares, own = result.by_group[HEADLINE], result.horizons.index(result.monitor.horizon)
    columns = (np.concatenate(parts) for parts in zip(*kept, strict=True))
    actual = next(columns)
    for name, values, total in zip(result.predictors, columns, squares.total[:, own], strict=True):
        found, mse = errors(values, actual), ratio(total, squares.count[own])
        nmse = found.nmse * np.nan_to_num(ratio(mse, found.mse))
        result.errors[name] = replace(found, mse=mse, nmse=nmse, count=squares.count[own].astype(np.int64))


def _entrants(monitor: Monitor, forecasts: Mapping[str, Entrant]) -> dict[str, Entrant]:
    entrants: dict[str, Entrant] = {}
    if isinstance(monitor.predictor, SwarmNetwork):
        entrants["conditioning alone"] = replace(monitor, predictor=monitor.predictor.without_network())
    taken = {json_key(name) for name in ("", "monitor", *entrants, *BASELINES)}
    for name in forecasts:
        if json_key(name) in taken:
            raise InputError(f"the name {name!r} is empty or taken; give these `forecasts` another")
        taken.add(json_key(name))
    return entrants | dict(forecasts)


def json_key(predictor: str) -> str:
    """The key of one of our own predictors in JSON."""
    return predictor.lower().replace(" ", "_")


def evaluate(
    monitor: Monitor,
    data: Data,
    reading: ReadOptions | None = None,
    *,
    forecasts: Mapping[str, Entrant] | None = None,
) -> Evaluation:
    """Score against the truth where the data has it, and otherwise against the measurements.

    forecasts: others to score by the same rules, by name. Each is a table or folder as `wam.predict` writes
        them, another monitor, or a function from a recording's `[sample, channel]` values, in the order of
        `monitor.channels`, to the `[sample, target]` forecasts made at each sample.
    """
    recordings = load_recordings(data, monitor.read_options(reading))
    return score(monitor, recordings, _entrants(monitor, forecasts or {}), calm_arx(monitor, recordings))


def score(
    monitor: Monitor,
    recordings: Recordings,
    entrants: Mapping[str, Entrant] = {},
    detector: Arx | None = None,
) -> Evaluation:
    """`detector` is the plain one that the alarm stands beside."""
    entries = [forecaster(*entrant, monitor, recordings[0], len(recordings)) for entrant in entrants.items()]
    predictors = "monitor", *entrants, *BASELINES

    def jobs() -> Iterator[tuple[int, Recording, list[Forecasts]]]:
        for index, recording in enumerate(recordings):  # on this thread, since a user's model may need that
            yield index, recording, [entry(recording) for entry in entries]

    with task("Evaluating", len(recordings)) as advance:
        each = ordered_map(partial(_score, monitor, detector, len(recordings)), jobs())
        scores = next(each)
        for later in each:
            scores.add(later)
            advance(1)
    result = Evaluation(
        monitor,
        predictors,
        Counter(recordings.statuses),
        recordings.without_data,
        scores.against_truth,
        scores.by_group,
        scores.by_kind,
        missing=+Counter(dict(zip(predictors, scores.missing.tolist(), strict=True))),
        watch=scores.watch,
        example=scores.example,
    )
    result.by_group[ALL_SAMPLES] = reduce(add, result.by_group.values())
    if not result.by_group[ALL_SAMPLES].count[result.horizons.index(monitor.horizon)].any():
        raise InputError(f"nothing to score: no unmasked sample comes {monitor.horizon} after another")
    _by_target(result, scores.kept)
    return result
