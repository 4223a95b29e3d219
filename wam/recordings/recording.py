"""One evenly sampled record of named channels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from powersim import InputError
from powersim.formats.tables.names import Headers, find, locate, match
from powersim.support.arrays import Bools, Floats, Ints, spans

RATE_TOLERANCE = 2e-3
STABLE = "ok"


class Wrap(NamedTuple):
    """An angle is written from `lowest` up to one `turn` more: -180 and 360, say, or 0 and 2 pi."""

    lowest: float
    turn: float


@dataclass(frozen=True)
class Rows:
    """The data rows of a table, in the file's order: each one's time in seconds and its sample's index.

    Rows that repeat a time share a sample. `origin` is the date-time at t = 0, if the table has dates.
    """

    t: Floats
    sample: Ints
    origin: datetime | None = None


@dataclass(frozen=True)
class Recording:
    """`values[sample, channel]` in the source's own units, `rate` samples a second, at the times `t`.

    NaN marks whatever is not signal: gaps, dropouts and stuck values. `truth`, where a simulation
    provides it, is the noise-free counterpart of `values`, in float32 if it is long.
    `switch_times` are the known instants at which
    the network changed. A table's recording has `rows`, each channel's header cells, and the `faults` that
    forbid selecting a channel, by its column.

    Angles are unwrapped. `wraps` says how the source writes those that wrap, and `wraps_known` the time at
    which each first showed it.
    """

    name: str
    rate: float
    t: Floats
    channels: tuple[str, ...]
    values: Floats
    truth: Floats | None = None
    switch_times: Floats = field(default_factory=lambda: np.empty(0))
    labels: dict[str, Any] = field(default_factory=dict)
    rows: Rows | None = None
    headers: Headers = ()
    faults: dict[int, str] = field(default_factory=dict)
    wraps: dict[str, Wrap] = field(default_factory=dict)
    wraps_known: dict[str, float] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.t)

    @property
    def status(self) -> str:
        """How a scenario ended, such as "lost_synchronism". It is "ok" for a stable one, and for a table."""
        return str(self.labels.get("status", STABLE))

    @property
    def reference(self) -> Floats:
        """What predictions are scored against: the truth where it is known."""
        return self.values if self.truth is None else self.truth

    def match(self, globs: str | Sequence[str]) -> tuple[str, ...]:
        """The channels that match any of the globs, in any letter case."""
        return tuple(self.channels[column] for column in match(self.channels, globs, self.headers))

    def select(self, channels: Sequence[str]) -> "Recording":
        """These channels, in this order and spelling. Missing ones are refused by name."""
        if tuple(channels) == self.channels and not self.faults:
            return self
        columns = locate(self.channels, channels, self.name, self.headers)
        if fault := next((self.faults[column] for column in columns if column in self.faults), None):
            raise InputError(fault)
        values = self.values.take(columns, axis=1)
        truth = None if self.truth is None else self.truth.take(columns, axis=1)
        angles = {
            new: old
            for new, k in zip(channels, columns, strict=True)
            if (old := self.channels[k]) in self.wraps
        }
        return replace(
            self,
            channels=tuple(channels),
            values=values,
            truth=truth,
            headers=(),
            faults={},
            wraps={new: self.wraps[old] for new, old in angles.items()},
            wraps_known={new: self.wraps_known.get(old, -np.inf) for new, old in angles.items()},
        )

    def wraps_of(self, names: Sequence[str]) -> tuple[dict[str, Wrap], dict[str, Bools]]:
        """How those of `names` that are wrapping angles do so, and at which samples that is known."""
        found = {name: self.channels[k] for name, k in find(self.channels, names, self.headers).items()}
        angles = {name: own for name, own in found.items() if own in self.wraps}
        known = {name: self.t >= self.wraps_known.get(own, -np.inf) for name, own in angles.items()}
        return {name: self.wraps[own] for name, own in angles.items()}, known

    def part(self, start: int, stop: int | None = None) -> "Recording":
        """The samples from `start` up to `stop`."""
        span = slice(start, stop)
        truth = None if self.truth is None else self.truth[span]
        return replace(self, t=self.t[span], values=self.values[span], truth=truth, rows=None)

    def copy(self) -> "Recording":
        """A part that no longer keeps the whole in memory."""
        truth = None if self.truth is None else self.truth.astype(np.float64)
        return replace(self, t=self.t.copy(), values=self.values.copy(), truth=truth)

    def spans(self, width: int = 0) -> list[slice]:
        """The samples in stretches, so that work on `width` values of each takes little memory."""
        return spans(len(self), max(width, len(self.channels)))

    def require_rate(self, rate: float) -> None:
        """Refuse a recording that is not sampled at a model's rate."""
        require_rate(self.name, self.rate, rate)


def require_rate(name: str, found: float, needed: float) -> None:
    if abs(found - needed) > RATE_TOLERANCE * needed:
        raise InputError(
            f"{name} has a sample rate of {found:.5g} samples/s, but {needed:.5g} samples/s is needed; "
            "train a model at this rate, or resample the data"
        )
