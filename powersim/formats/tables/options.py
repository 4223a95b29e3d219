"""What a user may have to say about a table."""

import math
from dataclasses import dataclass

from powersim.support.errors import InputError

SECONDS_PER = {
    "ns": 1e-9,
    "ticks": 1e-7,
    "us": 1e-6,
    "ms": 1e-3,
    "s": 1.0,
    "min": 60.0,
    "h": 3600.0,
    "days": 86400.0,
}
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """Settles what a table leaves ambiguous. Whatever is None is worked out from the table.

    `time` is the time column's name or number, or "none". `day_first` is for dates such as 01/02/2024.
    `rate` is in samples per second.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    time: str | None = None
    time_unit: str | None = None
    day_first: bool | None = None
    rate: float | None = None

    def __post_init__(self) -> None:
        if self.separator is not None and self.separator not in (*SEPARATOR_NAMES, *",;|\t "):
            raise InputError(f"`separator` is one of , ; | tab and space, not '{self.separator}'")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"`decimal` is a point or a comma, not '{self.decimal}'")
        if self.time_unit not in (None, *SECONDS_PER):
            raise InputError(f"`time_unit` is one of {', '.join(SECONDS_PER)}, not '{self.time_unit}'")
        if self.rate is not None and not 0 < self.rate < math.inf:
            raise InputError(f"`rate` must be above 0 samples per second, not {self.rate}")
        try:
            "t".encode(self.encoding)
        except (LookupError, UnicodeError):
            raise InputError(f"`encoding` '{self.encoding}' is not a known encoding") from None
