"""What can happen to a grid. Times are in seconds, and buses go by their numbers."""

from dataclasses import dataclass

from powersim.support.errors import InputError

NEAR_SOLID = 1e-4


@dataclass(frozen=True)
class Fault:
    """A three-phase fault through `reactance`, p.u. on the system base."""

    bus: int
    time: float
    end: float
    reactance: float = NEAR_SOLID

    def __post_init__(self) -> None:
        if not self.end > self.time:
            raise InputError(
                f"the fault at bus {self.bus} must end ({self.end:g} s) after it starts ({self.time:g} s)"
            )
        if not 0 <= self.reactance < float("inf"):
            raise InputError(f"a fault's reactance must be zero or more, not {self.reactance:g}")


@dataclass(frozen=True)
class LineTrip:
    """Opens a line or a transformer, named from either end."""

    from_bus: int
    to_bus: int
    circuit: str
    time: float


@dataclass(frozen=True)
class GeneratorTrip:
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


Switching = Fault | LineTrip | GeneratorTrip | LoadStep
Event = Switching | ReferenceStep
