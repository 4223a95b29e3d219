"""The clean signals that the analysis uses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from powersim.support.arrays import Bools, Floats, Ints
from wam.oscillations.terminals import Terminal
from wam.recordings.quantities import Quantity

BLOCK_VALUES = 500_000
_STATES = (Quantity.SPEED, Quantity.FREQUENCY, Quantity.ANGLE)


@dataclass(frozen=True)
class Signals:
    """`changes[sample, signal]` are from the sample before, and 0 where they are `lost`.

    Single precision holds them well, where it would not hold an angle that drifts. Of the levels, only
    `extremes[lowest or highest, stretch, signal]` are kept, for each `stretch` of so many samples. Those of
    an angle may be out by whole turns.

    `columns[part][terminal]` is where a terminal's "p", "q", "vm", "va" and "frequency" are, or -1, and
    `scales` turn the last two into radians and radians a second. `breaks` are the first and last samples of
    each disturbance.
    """

    t: Floats
    rate: float
    names: tuple[str, ...]
    quantities: Ints
    changes: NDArray[np.float32]
    lost: Bools
    stretch: int
    extremes: Floats
    terminals: Sequence[Terminal]
    columns: dict[str, Ints]
    scales: dict[str, Floats]
    breaks: list[tuple[int, int]]

    def levels(self, sample: int) -> Floats:
        """Each signal's middle value from there on, for a while. NaN if it has none."""
        low, high = self.extremes[:, sample // self.stretch :][:, :100]
        return np.asarray((np.fmin.reduce(low) + np.fmax.reduce(high)) / 2)

    def blocks(self, start: int, stop: int, columns: Ints | slice, multiple: int = 1) -> Iterator[Floats]:
        """The sums of the changes since `start`, with NaN where lost, for a `multiple` of samples each."""
        size, level = (BLOCK_VALUES // len(self.names) // multiple + 1) * multiple, 0.0
        stop -= (stop - start) % multiple
        for first in range(start, stop, size):
            rows = slice(first, min(first + size, stop))
            values = self.changes[rows, columns].astype(float)
            values[0] += level
            level = np.cumsum(values, axis=0, out=values)[-1].copy()
            values[self.lost[rows, columns]] = np.nan
            yield values

    def first_of(self, *quantities: Quantity) -> Ints:
        """The columns of the first of these quantities that is there, or else all."""
        found = (np.flatnonzero(self.quantities == quantity) for quantity in quantities)
        return next((columns for columns in found if len(columns)), np.arange(len(self.names)))

    @property
    def swinging(self) -> Ints:
        """Where an oscillation's size is given: active power if there is any."""
        powers = self.columns["p"]
        return powers if len(powers) else self.first_of(*_STATES[:2], Quantity.FLOW, Quantity.VOLTAGE)

    @property
    def modal(self) -> Ints:
        """Where modes show best. An angle resolves finer than the frequency that a PMU derives from it."""
        angles = np.unique(self.columns["va"][self.columns["va"] >= 0])
        if len(angles) and Quantity.SPEED not in self.quantities:
            return angles
        return self.first_of(Quantity.SPEED, Quantity.ANGLE, Quantity.FREQUENCY, Quantity.FLOW)
