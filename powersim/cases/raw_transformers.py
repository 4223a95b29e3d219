"""PSS/E transformer records, in any unit codes, as branches on the system base."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from powersim.cases.case import Branch, Bus
from powersim.cases.raw_format import Row
from powersim.cases.raw_sections import Entry, RawFile

_PHASE_SHIFT_CONTROLS = (3, 5)
_WINDING_OUT_BY_STATUS = {2: 1, 3: 2, 4: 0}


@dataclass(slots=True)
class _Winding:
    ratio: float
    angle: float
    rated_voltage: float  # p.u. of the bus's base
    correction: complex
    rating: float

    @property
    def tap(self) -> complex:
        return cmath.rect(self.ratio, math.radians(self.angle))


class TransformerReader:
    def __init__(self, raw: RawFile, base_mva: float) -> None:
        self.version = raw.version
        self.base_mva = base_mva
        self.rates_current = raw.header.number("XFRRAT", 0.0) > 0
        self.tables = {entry[0].integer("I"): entry for entry in raw.sections["impedance correction"]}

    def _correction(self, row: Row, ratio: float, angle: float) -> complex:
        number = row.integer("TAB", 0)
        if not number:
            return 1
        if number not in self.tables:
            raise row.error(f"impedance correction table {number} is not in the file")
        table = self.tables[number]
        values = [line.number(k, 0.0, "a table value") for line in table for k in range(len(line.fields))][1:]
        width = 3 if self.version >= 34 else 2
        points = [(values[k], complex(*values[k + 1 : k + width])) for k in range(0, len(values), width)]
        used = sorted((point for point in points if point[1]), key=lambda point: point[0])
        if not used:
            raise table[0].error("the impedance correction table has no points")
        at = angle if abs(row.integer("COD", 0)) in _PHASE_SHIFT_CONTROLS else ratio
        return complex(np.interp(at, [point[0] for point in used], [point[1] for point in used]))

    def _winding(self, row: Row, bus: Bus, code: int) -> _Winding:
        rated_kv = row.number("NOMV", 0.0)
        rated = rated_kv / bus.base_kv if rated_kv > 0 and bus.base_kv > 0 else 1.0
        if code == 2:
            base_kv = bus.base_kv or rated_kv
            if base_kv <= 0:
                raise row.error(f"the winding voltage is in kV (CW = 2), but bus {bus.number} has no base kV")
            ratio = row.positive("WINDV", base_kv) / base_kv
        else:
            ratio = row.positive("WINDV", 1.0) * (rated if code == 3 else 1.0)
        angle = row.number("ANG", 0.0)
        return _Winding(
            ratio, angle, rated, self._correction(row, ratio, angle), row.number("RATE1", 0.0) / self.base_mva
        )

    def _impedance(self, row: Row, pair: str, code: int) -> complex:
        r, x = row.number(f"R{pair}", 0.0), row.number(f"X{pair}")
        if code == 1:
            return complex(r, x)
        rating = row.positive(f"SBASE{pair}", self.base_mva)
        if code == 3:
            r /= 1e6 * rating
            if abs(x) < r:
                raise row.error("the load loss is larger than the impedance allows (CZ = 3)")
            x = math.copysign(math.sqrt(max(x * x - r * r, 0)), x)
        return complex(r, x) * self.base_mva / rating

    def _magnetising(self, entry: Entry, winding: _Winding) -> complex:
        given = entry[0].pair("MAG1", "MAG2")
        if entry[0].integer("CM", 1, range(1, 3)) == 1:
            return given
        g = given.real / (1e6 * self.base_mva)
        y = given.imag * entry[1].positive("SBASE1-2", self.base_mva) / self.base_mva
        return complex(g, -math.sqrt(max(y * y - g * g, 0))) / winding.rated_voltage**2

    def read(self, entry: Entry, buses: list[Bus], star_number: int) -> tuple[list[Branch], Bus | None]:
        """The branches in service, and the star point that three windings meet at."""
        head, impedances = entry[:2]
        status = head.integer("STAT", 1, range(5))
        if status == 0:
            return [], None
        circuit = head.identifier("CKT")
        ratio_code, impedance_code = head.integer("CW", 1, range(1, 4)), head.integer("CZ", 1, range(1, 4))
        windings = [self._winding(line, bus, ratio_code) for line, bus in zip(entry[2:], buses, strict=True)]
        magnetising = self._magnetising(entry, windings[0])
        if len(buses) == 2:
            first, second = windings
            z = self._impedance(impedances, "1-2", impedance_code) * first.correction * second.ratio**2
            ends, tap = (buses[0].number, buses[1].number), first.tap / second.ratio
            return [
                Branch(*ends, circuit, z, magnetising, 0j, tap, True, first.rating, self.rates_current)
            ], None

        corrections = np.array([winding.correction for winding in windings])
        between = np.array(
            [self._impedance(impedances, pair, impedance_code) for pair in ("1-2", "2-3", "3-1")]
        )
        corrects_pairs = head.integer("ZCOD", 0) == 1
        z12, z23, z31 = between * (corrections if corrects_pairs else 1)
        legs = np.array([z12 + z31 - z23, z12 + z23 - z31, z23 + z31 - z12]) / 2
        legs = legs * (1 if corrects_pairs else corrections)
        vm, va = impedances.positive("VMSTAR", 1.0), math.radians(impedances.number("ANSTAR", 0.0))
        name = "star of " + "-".join(str(bus.number) for bus in buses)
        branches = [
            Branch(
                bus.number,
                star_number,
                circuit,
                complex(z),
                0j if k else magnetising,
                0j,
                winding.tap,
                True,
                winding.rating,
                self.rates_current,
            )
            for k, (bus, z, winding) in enumerate(zip(buses, legs, windings, strict=True))
            if _WINDING_OUT_BY_STATUS.get(status) != k
        ]
        return branches, Bus(star_number, name, area=buses[0].area, vm=vm, va=va)
