"""A grid and its dynamic models. Powers and impedances are p.u. on the system base unless said otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

ZipShares = tuple[float, float, float]
CONSTANT_IMPEDANCE: ZipShares = (1.0, 0.0, 0.0)


@dataclass(frozen=True)
class Bus:
    """`vm` and `va` (radians) start the power flow. A negative number is a transformer's star point."""

    number: int
    name: str = ""
    base_kv: float = 0.0
    is_swing: bool = False
    area: int = 1
    vm: float = 1.0
    va: float = 0.0


@dataclass(frozen=True)
class Load:
    """Complex power drawn at 1 p.u. voltage by the constant power, current and impedance parts."""

    bus: int
    power: complex
    current: complex = 0j
    impedance: complex = 0j


@dataclass(frozen=True)
class Shunt:
    bus: int
    admittance: complex


@dataclass(frozen=True)
class Branch:
    """A line or transformer: `tap`:1 at the from end, then the impedance. The shunts sit on the buses."""

    from_bus: int
    to_bus: int
    circuit: str
    impedance: complex
    from_shunt: complex = 0j
    to_shunt: complex = 0j
    tap: complex = 1 + 0j
    is_transformer: bool = False


@dataclass(frozen=True)
class Device:
    """A dynamic model's name and parameters in dyr order, and where they came from, for messages."""

    model: str
    parameters: tuple[float, ...]
    origin: str = ""


@dataclass(frozen=True)
class Generator:
    """A unit in service. `devices` maps "machine", "exciter", "stabilizer" and "governor" to its models.

    Both impedances are on the unit's own base. With no `regulated_bus` it holds its reactive power.
    """

    bus: int
    id: str
    power: complex
    base_mva: float
    v_set: float = 1.0
    regulated_bus: int | None = None
    q_min: float = -1e9
    q_max: float = 1e9
    q_share: float = 100.0
    source_impedance: complex = 1j
    step_up_impedance: complex = 0j
    step_up_ratio: float = 1.0
    devices: Mapping[str, Device] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.bus}_{self.id}"


@dataclass(frozen=True, eq=False)
class Case:
    """The equipment in service. Use `dataclasses.replace` to make a changed copy.

    `load_p` and `load_q` are the shares of constant impedance, current and power in the dynamics.
    `strict_psse` follows PSS/E where its conventions differ from the textbook's (docs/models.md).
    `skipped` lists what `skip_unknown` left out.
    """

    name: str
    base_mva: float
    frequency: float
    buses: tuple[Bus, ...]
    loads: tuple[Load, ...]
    shunts: tuple[Shunt, ...]
    branches: tuple[Branch, ...]
    generators: tuple[Generator, ...]
    load_p: ZipShares = CONSTANT_IMPEDANCE
    load_q: ZipShares = CONSTANT_IMPEDANCE
    strict_psse: bool = False
    skipped: tuple[str, ...] = ()

    @cached_property
    def machines(self) -> tuple[Generator, ...]:
        """The units with a machine model. The others act as negative loads in the dynamics."""
        return tuple(unit for unit in self.generators if "machine" in unit.devices)
