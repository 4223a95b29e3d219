"""Data past what memory holds, read once in batches while the gradient steps run."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, takewhile
from typing import TypeVar

import numpy as np

from powersim.support.workers import ordered_map
from wam.monitor.samples import TrainingSet
from wam.recordings.recording import Recording

Batch = TypeVar("Batch")

_BATCHES_IN_MEMORY = 6  # that are as large as the first draw together
_WORTH_READING, _PLENTY = 0.5, 3.0  # times the first draw


class Supply:
    """`pieces` hold about `samples` samples, and none that validates in `first`.

    `samples_read` counts what has been taken from them.
    """

    def __init__(
        self, first: TrainingSet, pieces: Iterable[Recording], samples: float, deadline: float
    ) -> None:
        self._first, self._pieces, self._deadline = first, iter(pieces), deadline
        self._size = len(first.training) // _BATCHES_IN_MEMORY
        growth = samples / len(first.training)
        self.growth = growth if growth > _WORTH_READING else 0.0
        self._batches = math.ceil(samples / self._size) if self.growth else 0
        self.samples_read = 0

    @property
    def is_plentiful(self) -> bool:
        """Whether a larger model will pay."""
        return self.growth > _PLENTY

    def clock(self, share: float) -> Callable[[], float]:
        """Gives how much has passed of this share of the time that is now left."""
        start = time.monotonic()
        allowed = max(share * (self._deadline - start), 1e-9)
        return lambda: (time.monotonic() - start) / allowed

    def _read(self) -> TrainingSet | None:
        pieces: list[Recording] = []
        length = 0
        while length < self._size and (piece := next(self._pieces, None)) is not None:
            pieces.append(piece)
            length += len(piece)
        self._batches, self.samples_read = self._batches - 1, self.samples_read + length
        return self._first.like(pieces) if pieces else None

    def take(self, share: float) -> Iterator[TrainingSet]:
        """This share of the batches that are left, for at most this share of the time."""
        count, spent = round(share * self._batches), self.clock(share)
        return takewhile(lambda _: spent() < 1, islice(iter(self._read, None), count))

    def for_steps(
        self,
        steps: int,
        share: float,
        first: Batch,
        prepare: Callable[[TrainingSet, np.random.Generator], Batch | None],
        rng: np.random.Generator,
    ) -> Iterator[Batch]:
        """What each step learns from: `first`, and then this share of the batches that are left."""
        count = min(round(share * self._batches), steps - 1)
        jobs = zip(rng.spawn(count), iter(self._read, None), strict=False)
        prepared = ordered_map(lambda job: prepare(job[1], job[0]), jobs, jobs=1)
        batch, taken = first, 0
        for step in range(steps):
            if step * (count + 1) // steps > taken:
                batch, taken = next(prepared, None) or batch, taken + 1
            yield batch
