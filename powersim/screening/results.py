"""What a screening finds, and the limits that it judges by."""

import math
from dataclasses import dataclass

from powersim.support.errors import InputError

# The worst first.
STATUSES = (
    "lost_synchronism",
    "diverged",
    "islanded",
    "voltage_collapse",
    "frequency_collapse",
    "voltage_dip",
    "voltage_limit",
    "frequency_limit",
    "poor_damping",
    "ok",
)


@dataclass(frozen=True)
class Criteria:
    """A load must see at least `voltage_dip` p.u. after clearing, and must end within `voltage_band`.

    `frequency_band` is how many Hz the centre of inertia may stray, and `damping` the least damping ratio.
    """

    voltage_dip: float = 0.7
    voltage_band: tuple[float, float] = (0.9, 1.1)
    frequency_band: float = 0.5
    damping: float = 0.03

    def __post_init__(self) -> None:
        low, high = self.voltage_band
        if not (0 <= self.voltage_dip < 1.5 and 0 <= low < min(high, 1.5)):
            raise InputError(
                "`voltage_dip` and `voltage_band` are in p.u., and the band's low end comes first"
            )
        if not self.frequency_band > 0:
            raise InputError("`frequency_band` must be above 0 Hz")
        if not -1 <= self.damping < 1:
            raise InputError(f"`damping` is a ratio, such as 0.03 for 3%, not {self.damping:g}")


@dataclass(frozen=True)
class Contingency:
    """A fault at `bus` that opening `line`, (from, to, circuit), cleared.

    findings: in the order of `STATUSES`.
    cct, cct_is_capped: seconds; and whether the grid held through the longest fault tried.
    slip_time: seconds until synchronism was lost.
    separated_generation_mw, separated_load_mw: what is cut off from the main part, which has more inertia.
    damping_ratio, swing_hz: of the main part's least damped swing.
    final_voltage, final_voltage_bus: p.u. over the last 2 s, at the main part's load that is furthest outside
    the band or nearest its edge. A load that starts near the edge counts as outside after moving 0.02 p.u.

    The rest are as in `Extremes`. What was not measured, as in a lost run, is NaN, or None for a bus.
    """

    bus: int
    line: tuple[int, int, str]
    findings: tuple[str, ...]
    cct: float
    cct_is_capped: bool
    margin: float
    slip_time: float
    separated_generation_mw: float
    separated_load_mw: float
    damping_ratio: float = math.nan
    swing_hz: float = math.nan
    lowest_voltage: float = math.nan
    voltage_recovery: float = math.nan
    final_voltage: float = math.nan
    final_voltage_bus: int | None = None
    frequency_nadir: float = math.nan
    frequency_peak: float = math.nan

    @property
    def status(self) -> str:
        """The worst finding, or "ok"."""
        return (*self.findings, "ok")[0]

    @property
    def name(self) -> str:
        return "bus {}, line {}-{} circuit {}".format(self.bus, *self.line)

    @property
    def rank(self) -> tuple[float, ...]:
        """Lower is worse: by status, and then by clearing time, time of slip and margin."""
        measures = self.cct, self.slip_time, self.margin
        return STATUSES.index(self.status), *(0.0 if math.isnan(value) else value for value in measures)


@dataclass(frozen=True)
class Screening:
    """`contingencies` are ranked, the worst first. `notices` tell of limits that moved to the power flow."""

    case: str
    clearing: float
    duration: float
    criteria: Criteria
    contingencies: tuple[Contingency, ...]
    left_out: tuple[str, ...]
    notices: tuple[str, ...]

    @property
    def has_cct(self) -> bool:
        return not math.isnan(self.contingencies[0].cct)

    @property
    def counts(self) -> dict[str, int]:
        """How many have each status, the worst first."""
        statuses = [contingency.status for contingency in self.contingencies]
        return {status: statuses.count(status) for status in STATUSES if status in statuses}
