"""PSS/E's DC lines and STATCOMs, on the system base.

Each end of a VSC line holds a voltage or a power factor. At SMAX or IMAX it gives up reactive power only, and
a line whose active power alone is past a rating counts as not modelled.
"""

import math
from collections.abc import Iterator

from powersim.cases.case import Bridge, Converter, DcLine
from powersim.cases.raw_buses import BusTable
from powersim.cases.raw_format import Row
from powersim.cases.raw_sections import Entry, RawFile

_HOLDS_DC_VOLTAGE = 1


class ConverterReader:
    def __init__(self, raw: RawFile, buses: BusTable, base_mva: float) -> None:
        self.raw, self.buses, self.remarks, self.base_mva = raw, buses, buses.remarks, base_mva

    def _is_live(self, *rows: Row) -> bool:
        return all(self.buses.is_live(self.buses.named_by(row)) for row in rows)

    def _bridge(self, row: Row, base_kv: float) -> Bridge:
        bridges, tap = row.integer("NB", among=range(1, 1000)), row.positive("TAP", 1.0)
        # Where IF names an AC transformer, that one does the adjusting.
        is_locked = row.integer("IF", 0) or not self.raw.settings.integer("DCTAPS", 1)
        taps = (tap,) if is_locked else (tap, row.positive("TMX", 1.5), row.positive("TMN", 0.51))
        no_load = 3 * math.sqrt(2) / math.pi * bridges * row.positive("EBAS") * row.positive("TR", 1.0)
        lowest = row.number("ANMN")
        if not 0 <= lowest < 90:
            raise row.error(f"ANMN must be from 0 to 90 degrees, not {lowest:g}")
        if row.integer("IC", 0) not in (0, row.integer("I")):
            self.remarks.notice("a firing angle is measured at the converter's own bus", row.fields[0], row)
        return Bridge(
            self.buses.named_by(row),
            no_load_voltage=no_load / base_kv / tap,
            tap_range=(tap / max(taps), tap / min(taps)),
            angle_range=(math.radians(lowest), math.radians(min(max(row.number("ANMX"), lowest), 90))),
            impedance=bridges * row.pair("RC", "XC") * self.base_mva / base_kv**2,
        )

    def dc_lines(self) -> Iterator[DcLine]:
        for head, *ends in self.raw.sections["two-terminal DC line"]:
            mode = head.integer("STAT", 0, range(3))
            if not mode or not self._is_live(*ends):
                continue
            if any(end.number("XCAP", 0.0) for end in ends):
                self.remarks.unmodelled("capacitor-commutated DC line", head)
                continue
            kv, order = head.positive("VSCHD"), head.number("SETVL")
            ohms = kv**2 / self.base_mva
            yield DcLine(
                head.text("NAME"),
                self._bridge(ends[0], kv),
                self._bridge(ends[1], kv),
                resistance=head.number("RDC") / ohms,
                holds="current" if mode == 2 else "rectifier power" if order >= 0 else "inverter power",
                order=abs(order) * (kv / 1000 if mode == 2 else 1) / self.base_mva,
                compounding=head.number("RCOMP", 0.0) / ohms,
                margin=head.number("DELTI", 0.0),
                switch_voltage=head.number("VCMOD", 0.0) / kv,
            )

    def _vsc_powers(self, head: Row, holder: Row, other: Row) -> tuple[float, float]:
        """The MW fed into the grid by the end that holds the DC voltage, and by the other."""

        def loss(end: Row, kiloamperes: float) -> float:
            kilowatts = end.number("ALOSS", 0.0) + end.number("BLOSS", 0.0) * abs(kiloamperes) * 1000
            return max(kilowatts, end.number("MINLOSS", 0.0)) / 1000

        kv, ohms, fed = holder.positive("DCSET"), head.number("RDC"), other.number("DCSET")
        current = 0.0  # towards the other end
        for _ in range(100):
            far_kv = kv - ohms * current
            if not far_kv > 0:
                break
            previous, current = current, (fed + loss(other, current)) / far_kv
            if math.isclose(current, previous, rel_tol=1e-14):
                return -kv * current - loss(holder, current), fed
        raise head.error(f"this DC line cannot carry {abs(fed):g} MW at {kv:g} kV")

    def _vsc(self, name: str, row: Row, mw: float) -> Converter | None:
        """None if the active power alone is past the converter's rating."""
        bus = self.buses.buses[self.buses.named_by(row)]
        mva = row.number("SMAX", 0.0) or math.inf
        mva_at_1_pu = math.sqrt(3) * bus.base_kv * row.number("IMAX", 0.0) / 1000 or math.inf
        if abs(mw) > min(mva, mva_at_1_pu):
            return None
        room = math.sqrt(mva**2 - mw**2)
        regulates = row.integer("MODE", 1, range(1, 3)) == 1
        if regulates:
            limits = row.number("MINQ", -9999.0), row.number("MAXQ", 9999.0)
        else:
            limits = (row.reactive_power(mw, "ACSET"),) * 2
        if row.number("PWF", 1.0) < 1 and math.hypot(mw, max(map(abs, limits))) > min(mva, mva_at_1_pu):
            self.remarks.notice(
                "at its rating a VSC gives up reactive power only, whatever its PWF", name, row
            )
        q_min, q_max = sorted(min(max(q, -room), room) / self.base_mva for q in limits)
        return Converter(
            name,
            bus.number,
            mw / self.base_mva,
            v_set=row.positive("ACSET", 1.0) if regulates else 1.0,
            regulated_bus=self.buses.regulated_by(row) if regulates else bus.number,
            q_min=q_min,
            q_max=q_max,
            q_share=row.positive("RMPCT", 100.0),
            max_current=mva_at_1_pu / self.base_mva,
        )

    def _vsc_line(self, entry: Entry) -> list[Converter | None]:
        head = entry[0]
        ends = [end for end in entry[1:] if end.integer("TYPE", among=range(3)) and self._is_live(end)]
        if len(ends) < 2:  # one end alone is a STATCOM that draws its losses
            powers = [-max(end.number("ALOSS", 0.0), end.number("MINLOSS", 0.0)) / 1000 for end in ends]
        else:
            holds = [end.integer("TYPE") == _HOLDS_DC_VOLTAGE for end in ends]
            if holds[0] == holds[1]:
                raise head.error("one end of a VSC DC line must hold the DC voltage, and the other the power")
            order = 1 if holds[0] else -1
            powers = list(self._vsc_powers(head, *ends[::order])[::order])
        return [self._vsc(head.text("NAME"), end, mw) for end, mw in zip(ends, powers, strict=True)]

    def converters(self) -> Iterator[Converter]:
        for entry in self.raw.sections["VSC DC line"]:
            if entry[0].integer("STAT", 1, range(2)):
                ends = self._vsc_line(entry)
                if None in ends:
                    self.remarks.unmodelled("VSC DC line ordered past its rating", entry[0])
                else:
                    yield from filter(None, ends)
        for row in self.raw.rows("FACTS device"):
            if not row.integer("STAT", 1) or not self._is_live(row):
                continue
            if row.integer("J", 0):
                self.remarks.unmodelled("series FACTS device", row)
                continue
            yield Converter(
                row.text("NAME"),
                self.buses.named_by(row),
                v_set=row.positive("VSET", 1.0),
                regulated_bus=self.buses.regulated_by(row),
                q_share=row.positive("RMPCT", 100.0),
                max_current=abs(row.number("SHMX", 9999.0)) / self.base_mva,
            )
