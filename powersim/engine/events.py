"""What can happen to a grid. Times are in seconds, and buses go by their numbers."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from powersim.support.errors import InputError

NEAR_SOLID = 1e-4


@dataclass(frozen=True)
class Fault:
    """A three-phase fault through `resistance` + j `reactance`, p.u. on the system base."""

    bus: int
    time: float
    end: float
    reactance: float = NEAR_SOLID
    resistance: float = 0.0

    def __post_init__(self) -> None:
        _check_fault(self, f"at bus {self.bus}")


@dataclass(frozen=True)
class LineFault:
    """A `Fault` on a line, at the share `position` of its length from `from_bus`.

    It draws current only while the line is closed, so opening the line clears it.
    """

    from_bus: int
    to_bus: int
    circuit: str
    time: float
    end: float
    position: float = 0.5
    reactance: float = NEAR_SOLID
    resistance: float = 0.0

    def __post_init__(self) -> None:
        _check_fault(self, f"on line {self.from_bus}-{self.to_bus}")
        if not 0 <= self.position <= 1:
            raise InputError(f"a fault's position on its line must be from 0 to 1, not {self.position:g}")


def _check_fault(fault: Fault | LineFault, where: str) -> None:
    if not fault.end > fault.time:
        raise InputError(f"the fault {where} must end ({fault.end:g} s) after it starts ({fault.time:g} s)")
    for name, value in (("reactance", fault.reactance), ("resistance", fault.resistance)):
        if not 0 <= value < math.inf:
            raise InputError(f"a fault's {name} must be zero or more, not {value:g}")


@dataclass(frozen=True)
class LineTrip:
    """Opens a line or a transformer, named from either end."""

    from_bus: int
    to_bus: int
    circuit: str
    time: float


@dataclass(frozen=True)
class LineClose:
    """Closes a line or a transformer that an earlier event opened."""

    from_bus: int
    to_bus: int
    circuit: str
    time: float


@dataclass(frozen=True)
class GeneratorTrip:
    """Disconnect the unit `id` at `bus`."""

    bus: int
    id: str
    time: float


@dataclass(frozen=True)
class LoadStep:
    """Adds a load that draws this power at the bus's initial voltage, and follows the case's load model."""

    bus: int
    mw: float
    mvar: float
    time: float


@dataclass(frozen=True)
class ReferenceStep:
    """Adds `amount`, p.u., to a machine's voltage reference."""

    bus: int
    id: str
    amount: float
    time: float


@dataclass(frozen=True)
class SourceStep:
    """Adds `voltage`, p.u., and `frequency`, Hz, to those of an infinite bus."""

    bus: int
    id: str
    voltage: float
    frequency: float
    time: float


@dataclass(frozen=True)
class FeedLoss:
    """The wide-area controller gets no measurements until `end`."""

    time: float
    end: float = math.inf

    def __post_init__(self) -> None:
        if not self.end > self.time:
            raise InputError(f"the feed must return ({self.end:g} s) after it is lost ({self.time:g} s)")


Event = (
    Fault
    | LineFault
    | LineTrip
    | LineClose
    | GeneratorTrip
    | LoadStep
    | ReferenceStep
    | SourceStep
    | FeedLoss
)


def fault_span(events: Collection[Event]) -> tuple[Fault | LineFault, float] | None:
    """The first fault, and when it is cleared: at its end, or when its line opens."""
    faults = (event for event in events if isinstance(event, Fault | LineFault))
    if (fault := min(faults, key=lambda event: event.time, default=None)) is None:
        return None
    if isinstance(fault, Fault):
        return fault, fault.end
    trips = (event for event in events if isinstance(event, LineTrip) and event.time > fault.time)
    return fault, min([fault.end, *(trip.time for trip in trips if _line(trip) == _line(fault))])


def _line(event: LineFault | LineTrip) -> tuple[set[int], str]:
    return {event.from_bus, event.to_bus}, str(event.circuit).strip().upper()


def check_events(events: Iterable[Event], duration: float = math.inf) -> None:
    for event in events:
        if not isinstance(event, Event):
            raise InputError(f"{event!r} is not an event")
        if not 0 <= event.time <= duration:
            raise InputError(f"{event} is outside the run, which lasts from 0 to {duration:g} s")
        # A fault may last for ever.
        if not all(isinstance(v, str) or math.isfinite(v) for key, v in vars(event).items() if key != "end"):
            raise InputError(f"{event} holds a value that is not finite")
