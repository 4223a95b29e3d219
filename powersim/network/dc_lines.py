"""The steady state of line-commutated DC lines, as a function of the AC voltages at their ends.

The converter equations and control modes are those of Kundur, Power System Stability and Control, chapter 10.

The inverter holds the compounded voltage at VSCHD. Where an angle would leave its range, that end's tap moves
without steps, unless DCTAPS = 0 or IF names an AC transformer. If an end is still at its least angle, the DC
voltage follows that end's AC voltage, and at the rectifier the order falls by DELTI. Below VCMOD a power
order becomes a current order.
"""

from collections.abc import Sequence

import numpy as np

from powersim.cases.case import DcLine
from powersim.support.arrays import Complexes, Floats

# The order falls by its margin over this shortfall of DC voltage. A jump could leave no solution.
_MARGIN_RAMP = 0.01
_DIFFERENCE_STEP = 1e-7


class DcLines:
    """Arrays are `[end, line, scenario]`, the rectifier first, or `[line, scenario]`."""

    def __init__(self, lines: Sequence[DcLine]) -> None:
        ends = [line.rectifier for line in lines], [line.inverter for line in lines]
        bridges = [
            [
                (b.no_load_voltage, *b.tap_range, *np.cos(b.angle_range), b.impedance.real, b.impedance.imag)
                for b in end
            ]
            for end in ends
        ]
        self.no_load, self.tap_min, self.tap_max, self.cos_max, self.cos_min, self.r, x = np.moveaxis(
            np.array(bridges)[..., None], 2, 0
        )
        self.commutation = 3 / np.pi * x
        self.sign = np.array([1.0, -1.0])[:, None, None]  # of the power that an end draws
        self.drop = self.commutation + 2 * self.sign * self.r
        self.resistance, self.order, self.compounding, self.margin, self.switch_voltage = np.array(
            [
                (line.resistance, line.order, line.compounding, line.margin, line.switch_voltage)
                for line in lines
            ]
        ).T[:, :, None]
        holds = np.array([[line.holds] for line in lines])
        self.holds_current = holds == "current"
        self.metered_resistance = self.resistance * (holds == "rectifier power")

    def _current(self, order: Floats, level: Floats, slope: Floats) -> Floats:
        """The current that meets an order, with the inverter's voltage at the least level - slope I."""
        root = np.sqrt(level**2 - 4 * (slope - self.metered_resistance) * order)
        current = (2 * order / (level + root)).max(axis=0)
        is_high = (level - slope * current).min(axis=0) >= self.switch_voltage
        return np.where(self.holds_current | ((self.switch_voltage > 0) & ~is_high), order, current)

    def power(self, vm: Floats) -> Complexes:
        """What each end feeds into the grid. NaN where the line cannot run."""
        no_load = self.no_load * vm
        rectifier, inverter = no_load * self.tap_max * self.cos_max
        # An inverter whose angle has no range cannot lower its voltage past what its tap allows.
        lowest = np.where(self.cos_min == self.cos_max, no_load * self.tap_min * self.cos_max, 0)[1]
        is_stuck = lowest - self.drop[1] * self.order > 1 - self.compounding * self.order
        # Three things cap the inverter's voltage: its schedule, its own least angle, and the rectifier's.
        level = np.stack([np.where(is_stuck, lowest, 1.0), inverter, rectifier])
        slopes = (
            np.where(is_stuck, self.drop[1], self.compounding),
            self.drop[1],
            self.drop[0] + self.resistance,
        )
        slope = np.stack(np.broadcast_arrays(*slopes))

        caps = level - slope * self._current(self.order, level[:2], slope[:2])
        shortfall = np.clip((caps[:2].min(axis=0) - caps[2]) / _MARGIN_RAMP, 0, 1)
        current = self._current(self.order * (1 - self.margin * shortfall), level, slope)
        voltage = (level - slope * current).min(axis=0) + self.resistance * current * (self.sign > 0)

        # A tap stays as stored until the angle would leave its range.
        ideal = np.where(voltage > 0, voltage + self.drop * current, np.nan)
        wanted = np.clip(no_load, ideal / self.cos_max, ideal / self.cos_min)
        no_load = np.clip(wanted, no_load * self.tap_min, no_load * self.tap_max)
        cosine = np.minimum(ideal / no_load, 1)
        angle = np.arccos(cosine)
        overlap = np.arccos(cosine - 2 * self.commutation * current / no_load) - angle
        tangent = (1 / np.sinc(overlap / np.pi) - np.cos(2 * angle + overlap)) / np.sin(2 * angle + overlap)
        drawn = (ideal - self.commutation * current) * current
        return np.asarray(-self.sign * drawn - 1j * drawn * np.where(angle + overlap > 0, tangent, 0))

    def slopes(self, vm: Floats, power: Complexes) -> Complexes:
        """The power's derivatives `[moved end, end, line, scenario]`. Differences serve every mode."""
        steps = _DIFFERENCE_STEP * np.eye(2)[:, :, None, None]
        return np.stack([self.power(vm + step) - power for step in steps]) / _DIFFERENCE_STEP
