"""Which samples are learned from, which validate, and what each is to predict."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from powersim import Dataset, InputError
from powersim.support.arrays import Bools, Floats, Ints
from powersim.support.files import PathLike
from wam.recordings import Recording, Recordings

Data = PathLike | Recording | Dataset | Iterable[PathLike | Recording | Dataset]

VALIDATION_SHARE = 0.15
VALIDATION_SHARE_IN_TIME = 0.2
FEWEST_SAMPLES = 50
PIECE = 4000
NORMAL_MEDIAN = 0.6745  # of the magnitude of a standard normal variable
_SPIKE = 10.0
_TIME_TOLERANCE = 1e-6


def ahead(values: Floats, horizons: Sequence[int]) -> Floats:
    """`values[sample + horizon]` as `[sample, horizon, channel]`, with NaN past the end."""
    later = np.full((len(values), len(horizons), values.shape[1]), np.nan)
    for k, horizon in enumerate(horizons):
        later[: max(len(values) - horizon, 0), k] = values[horizon:]
    return later


def switches_before(recording: Recording, shift: float = 0.0) -> Ints:
    """How many known switchings precede each sample's time plus `shift` seconds.

    A switching at the very time of a sample has not yet moved that sample's speed.
    """
    return np.searchsorted(np.sort(recording.switch_times), recording.t + shift - _TIME_TOLERANCE)


def spans_switching(recording: Recording, horizons: Sequence[int]) -> Bools:
    """Whether the network switches between a sample and the time predicted for, as `[sample, horizon]`."""
    now = switches_before(recording)
    return np.column_stack([switches_before(recording, h / recording.rate) > now for h in horizons])


def column_mean(values: Floats) -> Floats:
    """Over the first axis, of what is not NaN. A column with nothing gives NaN."""
    present = ~np.isnan(values)
    count = present.sum(axis=0)
    return np.asarray(np.where(present, values, 0.0).sum(axis=0) / np.where(count, count, np.nan))


def column_median(values: Floats) -> Floats:
    """Of each column's values that are not NaN. A column with nothing gives NaN."""
    present = [column[~np.isnan(column)] for column in values.T]
    return np.array([np.median(column) if len(column) else np.nan for column in present])


def held(values: Floats, start: Floats) -> Floats:
    """Each missing value replaced with the last one present, or with `start` where there is none."""
    present = np.isfinite(values)
    if present.all():
        return values
    latest = np.maximum.accumulate(np.where(present, np.arange(1, len(values) + 1)[:, None], 0))
    return np.take_along_axis(np.vstack([start, values]), latest, axis=0)


def _spikes(values: Floats) -> Bools:
    """Which of `values[1:-1]` leap far out and straight back, as no signal with inertia does."""
    steps = np.diff(values, axis=0)
    sizes = np.abs(np.nan_to_num(steps))
    usual = np.quantile(sizes, 0.99, axis=0) if len(sizes) else 0.0
    leap = np.minimum(sizes[:-1], sizes[1:])
    return np.asarray(
        (leap > _SPIKE * np.maximum(usual, np.abs(steps[:-1] + steps[1:])))
        & (leap * usual > 0)
        & (steps[:-1] * steps[1:] < 0)
    )


@dataclass(frozen=True)
class Samples:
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
        targets[1:-1][_spikes(targets)] = np.nan
        return values

    @cached_property
    def spans(self) -> list[slice]:
        """The rows of each recording."""
        ends = np.cumsum([len(recording) for recording in self.recordings]).tolist()
        return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]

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
        steps = np.diff(self.values, axis=0)
        steps[[span.stop - 1 for span in self.spans[:-1]]] = np.nan
        return np.sqrt(np.nan_to_num(column_mean(steps[self.training[:-1]] ** 2)))

    @cached_property
    def gain(self) -> Floats:
        """The inverse of `scale`, and zero where that is zero."""
        return np.divide(1.0, self.scale, out=np.zeros_like(self.scale), where=self.scale > 0)


def _share_of_signal(values: Floats, share: float) -> int:
    """The row before which lies `share` of the rows that are not wholly masked."""
    count = np.cumsum(np.isfinite(values).any(axis=1))
    return int(np.searchsorted(count, share * count[-1], side="right"))


def hold_out(recordings: Recordings, share: float) -> tuple[Recordings, Recordings]:
    """Data to train on, and the last `share` to test on: of the recordings, or of a single one's signal."""
    if not 0 < share < 1:
        raise InputError(f"the share to hold out must be between 0 and 1, not {share}")
    if len(recordings) > 1:
        cut = min(max(round((1 - share) * len(recordings)), 1), len(recordings) - 1)
        return recordings[:cut], recordings[cut:]
    only = recordings[0]
    cut = max(_share_of_signal(only.values, 1 - share), 1)
    return Recordings([only.part(0, cut)]), Recordings([only.part(cut)])


def _pieces(recording: Recording, room: int, rng: np.random.Generator) -> list[Recording]:
    """The recording, or stretches of it in order if it is longer than `room`."""
    if len(recording) <= room:
        return [recording]
    length = max(min(PIECE, room // 4), 1)
    starts = np.sort(rng.choice(len(recording) // length, room // length, replace=False)) * length
    return [recording.part(start, start + length) for start in starts.tolist()]


def _split_in_time(pieces: list[Recording], targets: int, gap: int) -> tuple[Bools, Bools]:
    """The end of the signal validates, and no training target lies in it."""
    values = np.concatenate([piece.values[:, :targets] for piece in pieces])
    boundary, rows = _share_of_signal(values, 1 - VALIDATION_SHARE_IN_TIME), np.arange(len(values))
    return rows < boundary - gap, rows >= boundary


def draw_samples(
    recordings: Sequence[Recording],
    targets: Sequence[str],
    inputs: Sequence[str],
    horizons: Sequence[int],
    room: int,
    rng: np.random.Generator,
) -> Samples:
    """Read recordings in random order until about `room` samples are in memory, and split them."""
    rate, share = recordings[0].rate, max(room // len(recordings), min(room // 4, 4 * PIECE))
    drawn: list[list[Recording]] = []
    for index in rng.permutation(len(recordings)).tolist():
        recording = recordings[index].select([*targets, *inputs])
        recording.require_rate(rate)
        drawn.append(_pieces(recording, share, rng))
        room -= sum(map(len, drawn[-1]))
        if room <= 0:
            break
    pieces = [piece for group in drawn for piece in group]
    if len(drawn) == 1:
        training, validation = _split_in_time(pieces, len(targets), 2 * max(horizons))
    else:
        # A recording that is most of the data never validates.
        lengths = [sum(map(len, group)) for group in drawn]
        validating = np.zeros(len(drawn), dtype=np.bool_)
        eligible = np.flatnonzero(np.array(lengths) <= sum(lengths) / 2)
        validating[eligible[: max(1, round(VALIDATION_SHARE * len(drawn)))]] = True
        validation = np.repeat(validating, lengths)
        training = ~validation
    samples = Samples(tuple(pieces), len(targets), tuple(horizons), training, validation)
    usable = np.isfinite(samples.changes[:, -1]).sum(axis=1) > 0
    for rows, purpose, fewest in ((training, "train", FEWEST_SAMPLES), (validation, "validate", 5)):
        if (count := int(usable[rows].sum())) < fewest:
            raise InputError(
                f"too little data: {count} unmasked samples are left to {purpose} on at a horizon of "
                f"{max(horizons)}, and {fewest} are needed; give longer recordings or a shorter horizon"
            )
    if not samples.scale[: len(targets)].any():
        raise InputError(
            "every target is constant or empty in the training data; choose others with --targets"
        )
    return samples
