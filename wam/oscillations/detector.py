"""A causal alarm for sustained oscillations, which needs no training and no list of modes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from powersim import InputError
from powersim.compiler.boxes import Box
from powersim.compiler.kernels import compiled, entry_point
from powersim.support.arrays import Floats, Ints
from powersim.support.errors import require_at_most
from wam.oscillations.alarms import ENDED, FREE, STANDING
from wam.oscillations.filter_bank import Singles
from wam.oscillations.watching import Lookout, advance, new_lookout

MAX_CHANNELS = 20_000


@dataclass(frozen=True)
class OscillationAlarm:
    """Times are in seconds from the first sample. `end` is None while the alarm stands.

    `amplitude` is half of the peak-to-peak swing in `channel`, where the oscillation stood out most of
    late, in that channel's units.
    """

    frequency_hz: float
    amplitude: float
    channel: str
    onset: float
    raised: float
    end: float | None


class _Job(NamedTuple):
    lookout: Lookout
    columns: Ints
    sample: Floats
    answer_column: int
    pauses: int


@compiled("oscillation detector")
def _run(job: _Job, samples: Floats, rows: Floats) -> int:
    """If the job `pauses`, stop once an alarm has ended and return the next row. Otherwise return 0."""
    for row in range(len(samples)):
        for k in range(len(job.sample)):
            job.sample[k] = samples[row, job.columns[k]]
        ended = advance(job.lookout, job.sample)
        rows[row, job.answer_column] = job.lookout.status[0].hz
        if ended and job.pauses:
            return row + 1
    return 0


class Memory(NamedTuple):
    ambient_power: Singles
    looks: Singles


class BoundDetector:
    """`kernel(job, samples, rows)` watches some `columns` of the samples, and fills one column of the rows.

    That is 0 while no alarm stands, and changes only at every HOP-th sample. `memory` is what is worth
    saving: the ambient power that it has learned. Any numbers are safe there.

    Nothing is checked: both must be C-ordered float64, and wide enough.
    """

    def __init__(self, columns: Sequence[int], rate: float, answer_column: int, pauses: bool = False) -> None:
        self.lookout = new_lookout(len(columns), rate)
        self.memory = Memory(self.lookout.ambient.means, self.lookout.ambient.looks)
        places = np.array(columns, np.int64)
        self.job = Box(_Job(self.lookout, places, np.empty(len(places)), answer_column, int(pauses)))
        self.kernel = entry_point(_run, self.job, np.empty((0, 0)), np.empty((0, 0)))


class OscillationDetector:
    """Watches evenly sampled channels, from 0.05 Hz to 0.45 of their rate. Blocks may have any size.

    Angles must be unwrapped, as a recording's are.

    A sinusoid raises an alarm if it fills a window of eight cycles without decaying, and stands out from the
    power that its channel usually has there: by 9 times if it is pure and in few channels, and by 30 to 120
    if it is neither. More is asked while little has been learned, and 9 times is enough in a shape across the
    channels that ambient noise has not had. One that stays purer than noise makes a mode raises it too,
    later, and needs no calm past. A fast one must last 3.6 s, unless it is very pure and loud. The alarm
    clears a few cycles after the end, or once the swing has faded to a tenth.
    """

    def __init__(self, channels: Sequence[str], rate: float) -> None:
        if not 0 < rate < math.inf:
            raise InputError(f"`rate` must be above 0 samples per second, not {rate}")
        require_at_most("channels to watch for oscillations", len(channels), MAX_CHANNELS)
        self.channels, self.rate = tuple(channels), rate
        self._bound = BoundDetector(range(len(channels)), rate, 0, pauses=True)
        self._ended: list[OscillationAlarm] = []

    def push(self, values: ArrayLike) -> Floats:
        """Take `values[sample, channel]`, with NaN where missing.

        Return, for each sample, the frequency in Hz of the strongest standing alarm, or NaN.
        """
        values = np.require(values, np.float64, ["C", "W", "A"])
        if values.ndim != 2 or values.shape[1] != len(self.channels):
            raise InputError(f"expected samples of {len(self.channels)} channels, not shape {values.shape}")
        hz, row = np.empty((len(values), 1)), 0
        while done := self._bound.kernel(self._bound.job, values[row:], hz[row:]):
            row += done
            self._ended += self._alarms(ENDED)
            status = self._bound.lookout.alarms["status"]
            status[status == ENDED] = FREE
        return np.where(hz > 0, hz, np.nan)[:, 0]

    def _alarms(self, status: int) -> list[OscillationAlarm]:
        return [
            OscillationAlarm(
                float(alarm["hz"]),
                float(alarm["amplitude"]),
                self.channels[alarm["channel"]],
                float(alarm["onset"] / self.rate),
                float(alarm["raised"] / self.rate),
                float(alarm["seen"] / self.rate) if status == ENDED else None,
            )
            for alarm in np.sort(self._bound.lookout.alarms, order="strength")[::-1]
            if alarm["status"] == status
        ]

    @property
    def standing(self) -> list[OscillationAlarm]:
        """The alarms that stand now, the strongest first. A harmonic can have its own."""
        return self._alarms(STANDING)

    def take_ended(self) -> list[OscillationAlarm]:
        """The alarms that have ended since the last call."""
        ended, self._ended = self._ended, []
        return ended
