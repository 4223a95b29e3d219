"""Which samples are learned from, which validate, and what each is to predict."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from powersim import Dataset, InputError
from powersim.support.arrays import Bools, Floats, Ints
from powersim.support.files import PathLike
from wam.learning.arx import Arx, most_lags, tune_arx
from wam.learning.holdout import split_by_record, split_in_time, start_of_last
from wam.learning.outliers import any_within, jumps, spikes
from wam.learning.series import ahead, column_mean
from wam.monitor.delays import on_time
from wam.recordings import Recording, Recordings

Data = PathLike | Recording | Dataset | Iterable[PathLike | Recording | Dataset]

VALIDATION_SHARE = 0.15
VALIDATION_SHARE_IN_TIME = 0.2
FEWEST_SAMPLES = 50
PIECE = 4000
_HORIZONS_IN_A_PIECE = 4
AFTERMATH = 1.0  # seconds after a switching that do not count as away from events
_MEMORY = 100  # samples for which a jump stays in a model's inputs
_FEW_JUMPS = 4
_TIME_TOLERANCE = 1e-6


def switches_before(recording: Recording, shift: float = 0.0) -> Ints:
    """How many known switchings precede each sample's time plus `shift` seconds.

    A switching at the very time of a sample has not yet moved that sample's speed.
    """
    return np.searchsorted(np.sort(recording.switch_times), recording.t + shift - _TIME_TOLERANCE)


def spans_switching(recording: Recording, horizons: Sequence[int]) -> Bools:
    """Whether the network switches between a sample and the time predicted for, as `[sample, horizon]`."""
    now = switches_before(recording)
    return np.column_stack([switches_before(recording, h / recording.rate) > now for h in horizons])


def away_from_events(recording: Recording, horizon: int) -> Bools:
    """The samples whose forecast neither spans a known switching nor closely follows one."""
    calm = switches_before(recording, horizon / recording.rate) == switches_before(recording, -AFTERMATH)
    return np.asarray(calm)


@dataclass(frozen=True)
class TrainingSet:
    """Recordings of the same channels, the targets first. The arrays have the rows of them all, in order."""

    recordings: tuple[Recording, ...]
    target_count: int
    horizons: tuple[int, ...]
    training: Bools
    validation: Bools

    @cached_property
    def values(self) -> Floats:
        values = np.concatenate([recording.values for recording in self.recordings], dtype=np.float64)
        values[np.isinf(values)] = np.nan
        targets = values[:, : self.target_count]
        targets[1:-1][spikes(targets)] = np.nan
        return values

    @cached_property
    def spans(self) -> list[slice]:
        """The rows of each recording."""
        ends = np.cumsum([len(recording) for recording in self.recordings]).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    def _steps(self) -> Floats:
        """From each row to the next of its recording."""
        steps = np.diff(self.values, axis=0, append=np.nan)
        steps[[span.stop - 1 for span in self.spans]] = np.nan
        return steps

    @cached_property
    def near_jumps(self) -> Bools:
        """The rows around a leap of a target at no known switching, unless they are most of their kind.

        One such leap would decide a least-squares fit by itself.
        """
        known = np.concatenate([spans_switching(recording, [1])[:, 0] for recording in self.recordings])
        leaps = jumps(self._steps()[:, : self.target_count]) & ~any_within(known, -_MEMORY, _MEMORY)
        near = any_within(leaps, -_MEMORY, self.horizons[-1])
        for rows in (self.training, self.validation):
            near[rows] &= 2 * near[rows].sum() <= rows.sum()
        return near

    @property
    def near_rare_jumps(self) -> Bools:
        """Those rows, if the leaps are too few to say what is to come."""
        near = self.near_jumps
        return near & bool(np.count_nonzero(np.diff(near, prepend=False) & near) <= _FEW_JUMPS)

    @cached_property
    def changes(self) -> Floats:
        """What is learned: each target's measured change, as `[row, horizon, target]`.

        It is NaN where either end is masked, and across a known switching, which nothing can foresee.
        """
        changes = np.empty((len(self.training), len(self.horizons), self.target_count))
        for recording, span in zip(self.recordings, self.spans, strict=True):
            targets = self.values[span, : self.target_count]
            changes[span] = ahead(targets, self.horizons) - targets[:, None]
            changes[span][spans_switching(recording, self.horizons)] = np.nan
        return changes

    @property
    def noise_ahead(self) -> Floats:
        """The measurement noise at the end of each of `changes`, where a simulation knows it, or else 0."""
        noise = [(r.values - r.reference)[:, : self.target_count] for r in self.recordings]
        return np.asarray(np.nan_to_num(np.concatenate([ahead(values, self.horizons) for values in noise])))

    def like(self, recordings: Sequence[Recording]) -> "TrainingSet":
        """Other recordings of the same channels, all for training."""
        rows = np.ones(sum(map(len, recordings)), dtype=np.bool_)
        return replace(self, recordings=tuple(recordings), training=rows, validation=~rows)

    def settled(self, warm_up: int) -> Bools:
        """All rows but each recording's first few, in which a model's memory is still a guess."""
        return np.concatenate([np.arange(len(r)) >= min(warm_up, len(r) // 10) for r in self.recordings])

    @cached_property
    def centre(self) -> Floats:
        """Each channel's mean in training, or NaN for a channel that is empty there."""
        return column_mean(self.values[self.training])

    @cached_property
    def spread(self) -> Floats:
        """Each channel's standard deviation in training."""
        variance = np.nan_to_num(column_mean((self.values[self.training] - self.centre) ** 2))
        return np.asarray(np.maximum(np.sqrt(variance), self.scale / 2))

    @cached_property
    def scale(self) -> Floats:
        """Each channel's RMS step in training. It is zero for a constant or empty channel."""
        squares = self._steps() ** 2
        usual, every = (column_mean(squares[self.training & ~out]) for out in (self.near_jumps, np.False_))
        return np.asarray(np.sqrt(np.nan_to_num(np.where(usual > 0, usual, every))))

    @cached_property
    def gain(self) -> Floats:
        """The inverse of `scale`, and zero where that is zero."""
        return np.divide(1.0, self.scale, out=np.zeros_like(self.scale), where=self.scale > 0)

    def fit_arx(self) -> Arx:
        """The baseline, on the same split."""
        records = [self.values[span] for span in self.spans]
        settled = (self.settled(most_lags(len(self.gain))) & ~self.near_rare_jumps).astype(np.float64)
        weights = settled * self.training, settled * self.validation
        return tune_arx(records, self.changes, *weights, self.centre, self.gain)


def hold_out(recordings: Recordings, share: float) -> tuple[Recordings, Recordings]:
    """Data to train on, and the last `share` to test on: of the recordings, or of a single one's signal."""
    if not 0 < share < 1:
        raise InputError(f"the share to hold out must be between 0 and 1, not {share}")
    if len(recordings) > 1:
        cut = min(max(round((1 - share) * len(recordings)), 1), len(recordings) - 1)
        return recordings[:cut], recordings[cut:]
    only = recordings[0]
    cut = max(start_of_last(share, only.values), 1)
    return Recordings([only.part(0, cut)]), Recordings([only.part(cut)])


def _pieces(samples: int, room: int, shortest: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    """Stretches in order that fill `room`, or none if all the samples fit."""
    if samples <= room:
        return []
    length = max(min(PIECE, room // 4), shortest)
    starts = np.sort(rng.choice(samples // length, room // length, replace=False)) * length
    return [(start, start + length) for start in starts.tolist()]


def _further(recording: Recording, shortest: int, rng: np.random.Generator) -> list[Recording]:
    """All of it, in pieces and in random order."""
    count = max(len(recording) // max(PIECE, shortest), 1)
    edges = np.linspace(0, len(recording), count + 1).astype(int).tolist()
    return [recording.part(edges[k], edges[k + 1]) for k in rng.permutation(count).tolist()]


class SampleReader:
    """Reads the chosen channels of recordings in random order, and counts the recordings that it has read."""

    def __init__(
        self,
        recordings: Sequence[Recording],
        channels: Sequence[str],
        rng: np.random.Generator,
        delays: Ints | None = None,
    ) -> None:
        self._recordings, self._channels, self._rng, self._delays = recordings, channels, rng, delays
        self._rate, self._order = recordings[0].rate, rng.permutation(len(recordings)).tolist()
        self._shortest, self._lengths = 1, dict[int, int]()
        self._drawn_in_part: dict[int, int] = {}  # and up to which sample each may be trained on

    @property
    def count(self) -> int:
        return len(self._lengths)

    @property
    def samples(self) -> int:
        """In those recordings."""
        return sum(self._lengths.values())

    def _read(self, index: int) -> Recording:
        recording = self._recordings[index].select(self._channels)
        recording.require_rate(self._rate)
        self._lengths[index] = len(recording)
        return recording if self._delays is None else on_time(recording, self._delays)

    def draw(self, targets: int, horizons: Sequence[int], room: int) -> TrainingSet:
        """Read until about `room` samples are in memory, and split them."""
        self._shortest = _HORIZONS_IN_A_PIECE * max(horizons)
        share = max(room // len(self._recordings), min(room // 4, 4 * PIECE), self._shortest)
        drawn: list[list[Recording]] = []
        starts: list[list[int]] = []
        for index in self._order:
            recording = self._read(index)
            places = _pieces(len(recording), share, self._shortest, self._rng)
            drawn.append([recording.part(*place) for place in places] if places else [recording])
            starts.append([start for start, _ in places])
            room -= sum(map(len, drawn[-1]))
            if room <= 0:
                break
        samples, row = _split(drawn, targets, horizons), 0
        for index, group, begins in zip(self._order, drawn, starts, strict=False):
            learned = samples.training[row : (row := row + sum(map(len, group)))]
            if begins and learned.any():
                piece, within = divmod(int(learned.sum()), len(group[0]))
                self._drawn_in_part[index] = self._lengths[index] if learned.all() else begins[piece] + within
        return samples

    def rest(self) -> tuple[Iterator[Recording], int]:
        """What `draw` left to train on, in pieces, and about how many samples that is."""
        unread = self._order[self.count :]
        samples = sum(self._drawn_in_part.values()) + len(unread) * self.samples // self.count
        recordings = (
            self._read(k).part(0, self._drawn_in_part.get(k)) for k in [*unread, *self._drawn_in_part]
        )
        return (
            piece for recording in recordings for piece in _further(recording, self._shortest, self._rng)
        ), samples


def draw_samples(
    recordings: Sequence[Recording],
    targets: Sequence[str],
    inputs: Sequence[str],
    horizons: Sequence[int],
    room: int,
    rng: np.random.Generator,
) -> TrainingSet:
    """About `room` samples at most, from recordings drawn at random."""
    return SampleReader(recordings, [*targets, *inputs], rng).draw(len(targets), horizons, room)


def _split(drawn: list[list[Recording]], targets: int, horizons: Sequence[int]) -> TrainingSet:
    """`drawn` has the pieces of each recording."""
    pieces = [piece for group in drawn for piece in group]
    if len(drawn) == 1:
        signal = np.concatenate([piece.values[:, :targets] for piece in pieces])
        training, validation = split_in_time(signal, VALIDATION_SHARE_IN_TIME, 2 * max(horizons))
    else:
        training, validation = split_by_record([sum(map(len, group)) for group in drawn], VALIDATION_SHARE)
    samples = TrainingSet(tuple(pieces), targets, tuple(horizons), training, validation)
    usable = np.isfinite(samples.changes[:, -1]).sum(axis=1) > 0
    for rows, purpose, fewest in ((training, "train", FEWEST_SAMPLES), (validation, "validate", 5)):
        if (count := int(usable[rows].sum())) < fewest:
            raise InputError(
                f"too little data: {count} unmasked samples are left to {purpose} on at a horizon of "
                f"{max(horizons)}, and {fewest} are needed; give longer recordings or a shorter horizon"
            )
    if not samples.scale[:targets].any():
        raise InputError(
            "every target is constant or empty in the training data; choose others with `targets`"
        )
    return samples
