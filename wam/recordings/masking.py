"""Tell signal from dropouts and stuck values, and find channels that add nothing."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from powersim.support.arrays import Floats, spans
from powersim.support.workers import in_parts
from wam.recordings.options import ReadOptions
from wam.recordings.quantities import Quantity, quantity_of, stated_turn
from wam.recordings.recording import Wrap
from wam.recordings.screening import CHANGES_TO_JUDGE, CHANNEL, Flags, screen

VALUES_PER_THREAD = 500_000
# Sudden zeros are a dropout for at least this many samples. After that they are an outage, and so signal:
# at once in a live flow, and otherwise after so many seconds, live and in hindsight.
LOST_FRAMES = 2
OUTAGE_SECONDS = {False: 2.0, True: 5.0}
FLOW_OUTAGE_SECONDS = {False: 0.0, True: 1.0}
_WITNESS_ABOVE = {Quantity.FREQUENCY: 40.0, Quantity.VOLTAGE: 0.5}


def _patience(quantity: Quantity, rate: float, hindsight: bool) -> float:
    if quantity in (Quantity.FREQUENCY, Quantity.SPEED, Quantity.ANGLE):
        return math.inf
    seconds = FLOW_OUTAGE_SECONDS if quantity is Quantity.FLOW else OUTAGE_SECONDS
    return max(LOST_FRAMES, round(seconds[hindsight] * rate))


def is_witness(channel: str) -> bool:
    """Whether the masking of other channels looks at this one."""
    return quantity_of(channel) in _WITNESS_ABOVE


class Screen:
    """Masks samples and unwraps their angles, on the evidence of the past alone, however they come in blocks.

    With `hindsight`, a whole recording is one block, and what a run of values turns out to be counts from
    its start. `wraps` has the angles that are known to wrap, and `wrapped_at` the row that showed it.
    """

    def __init__(
        self, channels: Sequence[str], rate: float, options: ReadOptions, hindsight: bool = False
    ) -> None:
        self._names, self._hindsight, self._rows = channels, hindsight, 0
        self._before = np.full(len(channels), np.nan)
        self._channels = states = np.zeros(len(channels), CHANNEL)
        self.wraps: dict[str, Wrap] = {}
        self.wrapped_at: dict[str, int] = {}
        never_zero = set(options.never_zero)
        for state, name in zip(states, channels, strict=True):
            wrap = options.wraps.get(name)
            quantity = Quantity.ANGLE if wrap else quantity_of(name)
            if quantity is Quantity.ANGLE and name in options.not_angles and not stated_turn(name):
                quantity = Quantity.UNKNOWN
            state["judged"] = options.mask and quantity is not Quantity.SET_POINT
            state["is_frequency"] = options.mask and quantity is Quantity.FREQUENCY
            state["is_angle"], state["is_unknown"] = quantity is Quantity.ANGLE, quantity is Quantity.UNKNOWN
            state["has_limiter"] = quantity in (Quantity.UNKNOWN, Quantity.FLOW)
            state["zero_is_far"] = name in never_zero
            state["patience"] = _patience(quantity, rate, hindsight)
            state["witness_above"] = _WITNESS_ABOVE.get(quantity, math.inf)
            state["lowest"], state["turn"] = wrap or (0, stated_turn(name))
            state["wrapped_at"] = 0 if wrap else -1
        states["last"], states["resolution"], states["low"], states["high"] = np.nan, np.inf, np.inf, -np.inf
        self._note_wraps()

    def apply(self, values: Floats) -> Flags:
        """Mask and unwrap `values[sample, channel]` in place. Return why each value is not signal, or 0."""
        flags = np.empty(values.shape, np.uint8)
        state = self._before, self._channels
        if values.size < 2 * VALUES_PER_THREAD:
            if screen(values, *state, 0, flags, self._rows, self._hindsight):
                self._note_wraps()
        else:

            def screen_part(first: int, stop: int) -> None:
                own = np.empty((len(values), stop - first), np.uint8)  # threads would fight over shared rows
                screen(values, *state, first, own, self._rows, self._hindsight)
                flags[:, first:stop] = own

            in_parts(screen_part, values.shape[1], values.size // VALUES_PER_THREAD)
            self._note_wraps()
        if len(values):
            self._before[:], self._rows = values[-1], self._rows + len(values)
        for rows in spans(*values.shape) if np.count_nonzero(flags) else ():
            values[rows][flags[rows] > 0] = np.nan
        return flags

    def _note_wraps(self) -> None:
        for name, state in zip(self._names, self._channels, strict=True):
            if state["wrapped_at"] >= 0:
                self.wraps[name] = Wrap(float(state["lowest"]), float(state["turn"]))
                self.wrapped_at[name] = int(state["wrapped_at"])


def far_from_zero(values: Floats, channels: Sequence[str]) -> list[str]:
    """The channels that start with zeros, although all their other values are far from 0."""
    found = []
    for column in np.flatnonzero((values[: 2 * CHANGES_TO_JUDGE] == 0).any(axis=0)).tolist():
        x = values[:, column]
        levels = x[np.isfinite(x) & (x != 0)]
        if len(np.unique(levels[:: len(levels) // 1000 + 1])) > CHANGES_TO_JUDGE:
            low, high = np.percentile(levels, [1, 99])
            size = min(abs(low), abs(high))
            # A simulated deviation also starts at zero and may settle far from it, but not in one step.
            if high - low < 0.25 * size and abs(levels[0]) > 0.95 * size:
                found.append(channels[column])
    return found


def redundant_channels(values: Floats, channels: Sequence[str], among: Iterable[int] = ()) -> dict[str, str]:
    """The channels that add nothing, each with the reason: "empty", "constant" or "same as X".

    If any columns are given, only those are compared `among` themselves.
    """
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    reasons: dict[str, str] = {}
    alike: dict[tuple[float, float, bytes], list[int]] = {}
    for column in among or range(len(channels)):
        name = channels[column]
        if low[column] >= high[column]:
            reasons[name] = "constant" if low[column] == high[column] else "empty"
            continue
        x = values[:, column]
        sketch = np.nan_to_num(x[:: len(x) // 256 + 1]) + 0.0
        group = alike.setdefault((low[column], high[column], sketch.tobytes()), [])
        twin = next((other for other in group if np.array_equal(x, values[:, other], equal_nan=True)), None)
        if twin is None:
            group.append(column)
        else:
            reasons[name] = f"same as {channels[twin]}"
    return reasons
