"""The control blocks that models are built from. Each starts in the steady state of its input."""

from dataclasses import dataclass

import numpy as np

from powersim.models.signals import Signal, Value, initial, maximum, minimum
from powersim.support.arrays import Bools, Floats

# Seconds. Anything shorter counts as zero, and a block that cannot pass its input through uses this.
SHORTEST_TIME = 1e-4
_LIMIT_MARGIN = 1e-9

Time = Floats | float


class Diverse(Exception):
    """Units that were run together need different equations. `mask` parts them."""

    def __init__(self, mask: Bools) -> None:
        self.mask = mask


@dataclass(frozen=True)
class Limit:
    """Bounds, with the names that an error gives them."""

    low: Value
    high: Value
    low_name: str
    high_name: str


@dataclass
class State:
    owner: str
    name: str
    stored: Signal
    value: Signal  # `stored`, held inside its limits
    limit: Limit | None
    weight: float  # of its error, in the choice of step
    rate: Value = 0.0


@dataclass(frozen=True)
class Problem:
    """Where `mask[unit, scenario]` holds, the unit cannot start. `message` has a place for each value."""

    owner: str
    mask: Bools
    message: str
    values: tuple[Floats, ...]


def nonzero(time: Time) -> Floats:
    return np.asarray(np.maximum(time, SHORTEST_TIME))


class Blocks:
    """Collects the states of a group of like devices while their model runs."""

    def __init__(self) -> None:
        self.owner = ""
        self.states: dict[Signal, State] = {}
        self.problems: list[Problem] = []
        # A state nears its limit no faster than this times the distance left. Only scipy's solvers lower it.
        self.limit_gain = Signal(np.full((1, 1), 1e14))

    def when(self, condition: Bools) -> bool:
        """Choose between forms of the equations, by a condition on parameters."""
        by_unit = np.asarray(condition.all(axis=1))
        if by_unit.all():
            return True
        if by_unit.any():
            raise Diverse(by_unit)
        return False

    def is_zero(self, time: Floats) -> bool:
        self.require(time >= 0, "a time constant is negative ({:g})", time)
        return self.when(time < SHORTEST_TIME)

    def require(self, condition: Bools, message: str, *values: Floats) -> None:
        if not np.all(condition):
            self.problems.append(Problem(self.owner, ~np.asarray(condition), message, values))

    def limit(self, u: Signal, limit: Limit | None) -> Signal:
        if limit is None:
            return u
        start, low, high = u.initial, initial(limit.low), initial(limit.high)
        message = "the operating point needs {{:.5g}}, which is {} its limit {} = {{:.5g}}"
        self.require(~(start > high + _LIMIT_MARGIN), message.format("above", limit.high_name), start, high)
        self.require(~(start < low - _LIMIT_MARGIN), message.format("below", limit.low_name), start, low)
        return minimum(maximum(u, limit.low), limit.high)

    def state(self, name: str, start: Floats, limit: Limit | None = None, weight: float = 1.0) -> Signal:
        """A state, whose rate `derive` gives later. Its limit is non-windup."""
        stored = Signal(start)
        value = self.limit(stored, limit)
        self.states[value] = State(self.owner, name, stored, value, limit, weight)
        return value

    def derive(self, x: Signal, rate: Signal, time: Time | None = None) -> None:
        """time * dx/dt = rate."""
        state = self.states[x]
        rate = rate if time is None else rate / nonzero(time)
        if state.limit is not None:
            slowest, fastest = (
                (bound - x) * self.limit_gain for bound in (state.limit.low, state.limit.high)
            )
            rate = minimum(maximum(rate, slowest), fastest)
        state.rate = rate

    def lag(self, name: str, u: Signal, time: Floats, limit: Limit | None = None) -> Signal:
        """1 / (1 + s time)."""
        if self.is_zero(time):
            return self.limit(u, limit)
        x = self.state(name, u.initial, limit)
        self.derive(x, u - x, time)
        return x

    def lead_lag(self, name: str, u: Signal, lead: Floats, lag: Floats) -> Signal:
        """(1 + s lead) / (1 + s lag). As in PSS/E, a lag of exactly zero bypasses the block."""
        if self.when((lag == 0) | (lead == lag) | (np.maximum(abs(lead), abs(lag)) < SHORTEST_TIME)):
            return u
        self.is_zero(lag)
        x = self.lag(name, u, nonzero(lag))
        return x + (u - x) * (lead / nonzero(lag))

    def washout(self, name: str, u: Signal, gain: Floats, time: Floats) -> Signal:
        """s gain / (1 + s time). With a time of exactly zero, changes of the input pass through."""
        if self.when(time == 0):
            return u - u.initial
        self.is_zero(time)
        return (u - self.lag(name, u, nonzero(time))) * (gain / nonzero(time))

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
        curvature = u - x - slope * (a1 / period)
        self.derive(x, slope / period)
        self.derive(slope, curvature / period)
        return x + slope * (b1 / period) + curvature * (b2 / a2)
