"""The sections and fields of each version of the PSS/E raw format, and a line read by its fields' names."""

import math
import re
from dataclasses import dataclass
from functools import cache

from powersim.cases.records import Record

VERSIONS = range(30, 37)

_RATINGS = "RATE1 RATE2 RATE3 " + " ".join(f"RATE{k}@34+" for k in range(4, 13))
_OWNERS = "O1 F1 O2 F2 O3 F3 O4 F4"
_STEPS = " ".join(f"S{k}@35+ N{k} B{k}" for k in range(1, 9))
_WINDING = f"WINDV. NOMV. ANG. {_RATINGS} COD CONT NOD@35+ RMA RMI VMA VMI NTP TAB CR CX CNXA NOD@34"
_BRIDGE = "I NB ANMX. ANMN. RC. XC. EBAS. TR. TAP. TMX. TMN. STP IC ND@35+ IF IT ID XCAP ND@34"
_VSC = "I TYPE MODE DCSET. ACSET. ALOSS. BLOSS. MINLOSS. SMAX. IMAX. PWF. MAXQ. MINQ. "
_VSC += "IREG NREG@35+ RMPCT NREG@34"

# The sections in their order, each with the fields of its lines. "@34" marks what only version 34 has, "@34+"
# what later ones have too, and a dot a real number in which a decimal comma would matter.
# What follows the induction machines (load types, interfaces, substations) does not enter the power flow.
_SECTIONS = {
    "bus": [
        "I NAME BASKV. IDE GL.@30 BL.@30 AREA ZONE OWNER@31+ VM. VA. OWNER@30 "
        "NVHI@31+ NVLO@31+ EVHI@31+ EVLO@31+"
    ],
    "load": [
        "I ID STAT AREA ZONE PL. QL. IP. IQ. YP. YQ. OWNER SCALE@31+ INTRPT@31+ "
        "DGENP@34+ DGENQ@34+ DGENF@34+ TYPE@35+ NAME@36+"
    ],
    "fixed shunt@31+": ["I ID STAT GL. BL. NAME@36+"],
    "voltage droop control@36+": ["NAME STAT"],
    "generator": [
        "I ID PG. QG. QT. QB. VS. IREG NREG@35+ MBASE. ZR. ZX. RT. XT. GTAP. STAT RMPCT. PT PB BASLOD@35+ "
        f"{_OWNERS} WMOD WPF NREG@34 DROOPNAME@36+ NAME@36+"
    ],
    "rating set@36+": ["NAME DESCRIPTION RATE1"],
    "branch": [f"I J CKT R. X. B. NAME@34+ {_RATINGS} GI. BI. GJ. BJ. STAT BP@36+ MET@31+ LEN {_OWNERS}"],
    "switching device@34+": [
        "I J CKT X. RSETNAM@36+ "
        + " ".join(f"RATE{k}@34 RATE{k}@35" for k in range(1, 13))
        + " STAT NSTAT MET STYPE NAME"
    ],
    "transformer": [
        f"I J K CKT CW CZ CM MAG1. MAG2. NMETR NAME STAT {_OWNERS} VECGRP ZCOD@34+",
        "R1-2. X1-2. SBASE1-2. R2-3 X2-3 SBASE2-3 R3-1 X3-1 SBASE3-1 VMSTAR ANSTAR",
        *[_WINDING] * 3,
    ],
    "area": [""],
    "two-terminal DC line": [
        "NAME STAT RDC. SETVL. VSCHD. VCMOD. RCOMP. DELTI. METER DCVMIN CCCITMX CCCACC",
        _BRIDGE,
        _BRIDGE,
    ],
    "VSC DC line": [f"NAME STAT RDC. {_OWNERS}", _VSC, _VSC],
    "switched shunt@30": [f"I MODSW VSWHI. VSWLO. SWREG RMPCT. RMIDNT BINIT. {_STEPS}"],
    "impedance correction": ["I"],
    "multi-terminal DC line": ["NAME NCONV NDCBS NDCLN STAT"],
    "multi-section line": [""],
    "zone": [""],
    "inter-area transfer": [""],
    "owner": [""],
    "FACTS device": [
        "NAME I J STAT PDES. QDES. VSET. SHMX. TRMX VTMN VTMX VSMX IMX LINX RMPCT OWNER SET1 SET2 VSREF "
        "IREG NREG@35+ MNAME NREG@34"
    ],
    "switched shunt@31+": [
        f"I ID@35+ MODSW ADJM@32+ STAT@32+ VSWHI. VSWLO. SWREG NREG@35+ RMPCT. RMIDNT BINIT. "
        f"NAME@36+ {_STEPS} NREG@34"
    ],
    "GNE device@32+": ["NAME MODEL NTERM", "STAT"],
    "induction machine@32+": ["I ID STAT"],
}


@dataclass(frozen=True, eq=False)
class Layout:
    """Where each field of a line stands, and which of those places hold real numbers."""

    places: dict[str, int]
    reals: tuple[int, ...]


def _in_version(marked: str, version: int) -> str | None:
    name, _, first = marked.partition("@")
    applies = not first or version == int(first[:2]) or (first[-1] == "+" and version > int(first[:2]))
    return name if applies else None


def layout(fields: str, version: int) -> Layout:
    names = [name for marked in fields.split() if (name := _in_version(marked, version))]
    places = {name.rstrip("."): k for k, name in enumerate(names)}
    return Layout(places, tuple(k for k, name in enumerate(names) if name.endswith(".")))


@cache
def sections_of(version: int) -> dict[str, list[Layout]]:
    return {
        name: [layout(fields, version) for fields in lines]
        for marked, lines in _SECTIONS.items()
        if (name := _in_version(marked, version))
    }


class Row(Record):
    """A line of a raw file. A field that its version lacks takes the default, as an empty one does."""

    __slots__ = ("layout",)

    def __init__(self, origin: str, fields: list[str], layout: Layout) -> None:
        self.origin, self.fields, self.layout, self.places = origin, fields, layout, layout.places

    def positive(self, name: str, default: float | None = None) -> float:
        """A number for which zero also means the default."""
        value = self.number(name, default) or default or 0.0
        if value <= 0:
            raise self.error(f"{name} must be positive, not {value:g}")
        return value

    def pair(self, real: str, imaginary: str) -> complex:
        return complex(self.number(real, 0.0), self.number(imaginary, 0.0))

    def reactive_power(self, active: float, name: str) -> float:
        """What goes with an active power at this field's power factor. A negative factor turns its sign."""
        factor = self.number(name, 1.0) or 1.0
        if abs(factor) > 1:
            raise self.error(f"{name} is a power factor, and must be from -1 to 1, not {factor:g}")
        return active * math.sqrt(1 - factor**2) / factor

    def split_number(self) -> str | None:
        """Two neighbouring fields that could be one real number with a decimal comma."""
        pairs = (",".join(self.fields[k : k + 2]) for k in self.layout.reals)
        found = [pair for pair in pairs if re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", pair)]
        return " or ".join(found[:3]) or None
