"""The control blocks that models are built from. Each starts in the steady state of its input."""

from dataclasses import dataclass

import numpy as np

from powersim.models.signals import Signal, Value, clip, if_above, initial, maximum, minimum, where
from powersim.support.arrays import Bools, Floats

# Seconds. Anything shorter counts as zero, and a block that cannot pass its input through uses this.
SHORTEST_TIME = 1e-4
LIMIT_GAIN = 1e14
_LIMIT_MARGIN = 1e-9

Time = Floats | float


class Diverse(Exception):
    """Members that were run together need different equations. `mask` parts them."""

    def __init__(self, mask: Bools) -> None:
        self.mask = mask


@dataclass(frozen=True)
class Limit:
    """Bounds, with the names that a notice gives them."""

    low: Value
    high: Value
    low_name: str
    high_name: str


@dataclass
class State:
    """`value` is `stored` after its limit, latch or reset, and is written back wherever the two differ."""

    owner: str
    name: str
    stored: Signal
    value: Signal
    limit: Limit | None = None
    weight: float = 1.0  # of its error, in the choice of step
    is_differenced: bool = False  # its input less itself is amplified, as in a lead
    free_rate: Value = 0.0  # as if it had no limit
    rate: Value = 0.0


@dataclass(frozen=True)
class Finding:
    """What holds where `mask[member, scenario]` does. `message` has a place for each value."""

    owner: str
    mask: Bools
    message: str
    values: tuple[Floats, ...]


def nonzero(time: Time) -> Floats:
    return np.asarray(np.maximum(time, SHORTEST_TIME))


class Blocks:
    """Collects the states of like devices while their models run. `owner` is the slot of the running one.

    `problems` keep a device from starting, and `notices` tell of limits that were moved so that it can.
    """

    def __init__(self, zero: Floats) -> None:
        self.zero, self.owner = zero, ""
        self.states: dict[Signal, State] = {}
        self.outputs: dict[str, Signal] = {}
        self.problems: list[Finding] = []
        self.notices: list[Finding] = []
        # A state nears its limit no faster than this times the distance left. Only scipy's solvers lower it.
        self.limit_gain = Signal(np.full((1, 1), LIMIT_GAIN))

    def when(self, condition: Bools) -> bool:
        """Choose between forms of the equations, by a condition on parameters."""
        count = np.count_nonzero(condition)
        if count in (0, condition.size):
            return bool(count)
        by_member = np.asarray(condition.all(axis=1))
        if by_member.any():
            raise Diverse(by_member)
        return False

    def is_zero(self, time: Floats) -> bool:
        self.require(time >= 0, "a time constant is negative ({:g})", time)
        return self.when(time < SHORTEST_TIME)

    def require(self, condition: Bools, message: str, *values: Floats) -> None:
        if np.count_nonzero(condition := np.asarray(condition)) < condition.size:  # quicker than all()
            self.problems.append(Finding(self.owner, ~condition, message, values))

    def notice(self, where: Bools, message: str, *values: Floats) -> None:
        if np.count_nonzero(where):
            self.notices.append(Finding(self.owner, where, message, values))

    def output(self, name: str, signal: Signal) -> Signal:
        """Offer `signal` for recording as SLOT.NAME, as every state is."""
        self.outputs[self._unused(name)] = signal
        return signal

    def _unused(self, name: str) -> str:
        """Hyphens join the words, since an underscore ends the signal in a column's name."""
        first = name = f"{self.owner}.{'-'.join(name.lower().replace('_', ' ').split())}"
        count = 1
        while name in self.outputs:
            count += 1
            name = f"{first}-{count}"
        return name

    def ceiling(self, start: Floats, high: Value, name: str) -> Value:
        """`high`, raised to `start` with a notice where the operating point is above it."""
        return self._moved(start, high, name, 1)

    def _moved(self, start: Floats, bound: Value, name: str, side: int) -> Value:
        excess = side * (start - initial(bound))
        if not np.count_nonzero(excess > _LIMIT_MARGIN):
            return bound
        beyond = "above" if side > 0 else "below"
        message = f"it starts {beyond} its limit {name} = {{:.5g}}, which moves to {{:.5g}}"
        self.notice(excess > _LIMIT_MARGIN, message, initial(bound), start)
        moved: Value = bound + side * np.maximum(excess, 0)
        return moved

    def widened(self, start: Floats, limit: Limit) -> Limit:
        """`limit`, with a side that `start` is past moved to it, and a notice."""
        low = self._moved(start, limit.low, limit.low_name, -1)
        return Limit(low, self.ceiling(start, limit.high, limit.high_name), limit.low_name, limit.high_name)

    def limit(self, u: Signal, limit: Limit | None) -> Signal:
        """A limit that the operating point is past moves to it, with a notice."""
        if limit is None:
            return u
        limit = self.widened(u.initial, limit)
        return clip(u, limit.low, limit.high)

    def _keep(self, name: str, stored: Signal, value: Signal) -> State:
        name = self._unused(name)
        self.outputs[name] = value
        self.states[value] = State(self.owner, name, stored, value)
        return self.states[value]

    def state(self, name: str, start: Floats, limit: Limit | None = None, weight: float = 1.0) -> Signal:
        """A state, whose rate `derive` gives later. Its limit is non-windup."""
        stored = Signal(start)
        limit = limit and self.widened(start, limit)
        state = self._keep(name, stored, clip(stored, limit.low, limit.high) if limit else stored)
        state.limit, state.weight = limit, weight
        return state.value

    def derive(self, x: Signal, rate: Signal, time: Time | None = None) -> None:
        """time * dx/dt = rate."""
        state = self.states[x]
        state.rate = state.free_rate = rate if time is None else rate / nonzero(time)
        if state.limit is not None:
            slowest, fastest = (
                (bound - x) * self.limit_gain for bound in (state.limit.low, state.limit.high)
            )
            state.rate = clip(state.free_rate, slowest, fastest)

    def lag(self, name: str, u: Signal, time: Floats, limit: Limit | None = None) -> Signal:
        """1 / (1 + s time)."""
        if self.is_zero(time):
            return self.limit(u, limit)
        x = self.state(name, u.initial, limit)
        self.derive(x, u - x, time)
        return x

    def _difference(self, u: Signal, x: Signal, gain: Floats) -> Signal:
        self.states[x].is_differenced = bool(np.abs(gain).max() > 2)
        return (u - x) * gain

    def lead_lag(self, name: str, u: Signal, lead: Floats, lag: Floats) -> Signal:
        """(1 + s lead) / (1 + s lag). As in PSS/E, a lag of exactly zero bypasses the block."""
        if self.when((lag == 0) | (lead == lag) | (np.maximum(abs(lead), abs(lag)) < SHORTEST_TIME)):
            return u
        self.is_zero(lag)
        x = self.lag(name, u, nonzero(lag))
        return x + self._difference(u, x, lead / nonzero(lag))

    def washout(self, name: str, u: Signal, gain: Floats, time: Floats) -> Signal:
        """s gain / (1 + s time). With a time of exactly zero, changes of the input pass through."""
        if self.when(time == 0):
            return u - u.initial
        self.is_zero(time)
        return self._difference(u, self.lag(name, u, nonzero(time)), gain / nonzero(time))

    def second_order(
        self, name: str, u: Signal, zeros: tuple[Floats, Floats], poles: tuple[Floats, Floats]
    ) -> Signal:
        """(1 + s zeros[0] + s² zeros[1]) / (1 + s poles[0] + s² poles[1])."""
        (b1, b2), (a1, a2) = zeros, poles
        if self.when(a2 <= SHORTEST_TIME * np.maximum(a1, SHORTEST_TIME)):
            if self.when((b2 == 0) | (a1 == 0)):
                return self.lead_lag(name, u, b1, a1)
            a2 = SHORTEST_TIME * nonzero(a1)
        period = np.sqrt(a2)
        x = self.state(name, u.initial)
        slope = self.state(f"{name} slope", np.zeros_like(a2))  # dx/dt times `period`
        self.states[slope].is_differenced = bool(np.any((b1 != 0) | (b2 != 0)))
        curvature = u - x - slope * (a1 / period)
        self.derive(x, slope / period)
        self.derive(slope, curvature / period)
        return x + slope * (b1 / period) + curvature * (b2 / a2)

    def pi(
        self,
        name: str,
        error: Signal,
        gains: tuple[Floats, Floats],
        start: Floats,
        limit: Limit | None = None,
        frozen: Signal | None = None,
    ) -> Signal:
        """(gains[0] + gains[1] / s) error, from `start`. `limit` holds both the integral and the sum.

        The integral stands still while `frozen` is 1.
        """
        proportional, integral_gain = gains
        limit = limit and self.widened(start, limit)
        held = start - error.initial * proportional
        if self.when(integral_gain == 0):
            return self.limit(error * proportional + held, limit)
        integral = self.state(name, held, limit)
        rate = error * integral_gain
        self.derive(integral, rate if frozen is None else rate * (1.0 - frozen))
        return self.limit(error * proportional + integral, limit)

    def deadband(self, u: Signal, below: Floats, above: Floats) -> Signal:
        """Zero within `below` and `above` of zero, whatever their signs. Outside, what `u` is past them."""
        if self.when((below == 0) & (above == 0)):
            return u
        return maximum(u - np.abs(above), 0.0) + minimum(u + np.abs(below), 0.0)

    def delay(self, name: str, u: Signal, time: Floats) -> Signal:
        """exp(-s time), by two Padé sections of second order: within 1° up to 0.4 / time Hz."""
        if not self.is_zero(time):
            for _ in range(2):
                u = self.second_order(name, u, (-time / 4, time**2 / 48), (time / 4, time**2 / 48))
        return u

    def timer(self, name: str, condition: Signal, start: float = 0.0) -> Signal:
        """The seconds for which `condition` has been 1 without a break, counting on from `start`."""
        stored = Signal(self.zero + start)
        state = self._keep(name, stored, where(condition, stored, 0.0))
        state.rate, state.weight = condition, 0.0
        return state.value

    def switch(self, name: str, condition: Signal) -> Signal:
        """`condition`, whose changes the solver then places within 0.5 ms, as it does a timer's."""
        self.timer(f"{name} time", condition)
        return condition

    def hold(self, name: str, u: Signal, condition: Signal) -> Signal:
        """`u`, or while `condition` is 1, what `u` last was before."""
        stored = Signal(u.initial)
        return self._keep(name, stored, where(self.switch(name, condition), stored, u)).value

    def latch(self, name: str, set_by: Signal, reset_by: Signal | None = None) -> Signal:
        """1 from when `set_by` is 1 until `reset_by` is, and otherwise 0. A reset wins."""
        stored = Signal(self.zero)
        value = where(set_by, 1.0, if_above(stored, 0.5, 1.0, 0.0))
        value = value if reset_by is None else where(reset_by, 0.0, value)
        return self._keep(name, stored, self.switch(name, value)).value
