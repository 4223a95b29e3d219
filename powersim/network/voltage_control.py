"""Which units hold which voltage, and how they share the reactive power that takes."""

import numpy as np

from powersim.network.admittance import Network, sum_by
from powersim.support.arrays import Floats, Ints

_MARGIN = 1e-6  # keeps a plant that sits on its limit from switching back and forth


class VoltageControl:
    """A plant is the regulating units of one bus. A group is the plants that regulate one bus.

    Each group has one unknown, its demand, of which every plant off its limits gives its share.
    A plant's `state` is -1 at its lower limit, +1 at its upper limit, and otherwise 0.
    """

    def __init__(self, network: Network, q_limits: bool) -> None:
        case = network.case
        self.units = np.flatnonzero([unit.regulated_bus is not None for unit in case.generators])
        units = [case.generators[k] for k in self.units]
        self.plant_bus, first_unit, self.unit_plant = np.unique(
            network.unit_bus[self.units], return_index=True, return_inverse=True
        )
        leaders = [units[k] for k in first_unit]
        self.group_bus, first_plant, self.plant_group = np.unique(
            network.positions(unit.regulated_bus or unit.bus for unit in leaders),
            return_index=True,
            return_inverse=True,
        )
        self.v_set = np.array([leaders[k].v_set for k in first_plant])[:, None]
        shares = np.array([unit.q_share for unit in leaders])[:, None]
        self.share = shares / self.per_group(shares)[self.plant_group]

        self._stored = np.array([unit.power.imag for unit in units])[:, None]
        self._rating = np.array([unit.base_mva for unit in units])[:, None]
        is_free = np.array([not q_limits or case.buses[bus].is_swing for bus in network.unit_bus[self.units]])
        self._unit_min = np.where(is_free, -np.inf, [unit.q_min for unit in units])[:, None]
        self._unit_max = np.where(is_free, np.inf, [unit.q_max for unit in units])[:, None]
        self.q_min, self.q_max, self.q_stored = map(
            self._per_plant, (self._unit_min, self._unit_max, self._stored)
        )

    def _per_plant(self, values: Floats) -> Floats:
        return sum_by(self.unit_plant, values, len(self.plant_bus))

    def per_group(self, values: Floats) -> Floats:
        return sum_by(self.plant_group, values, len(self.group_bus))

    def stored_state(self, vm: Floats) -> Ints:
        """The limits that the case's stored solution sits on."""
        error = (vm[self.group_bus] - self.v_set)[self.plant_group]
        at_max = ((self.q_stored > self.q_max - 1e-4) & (error < -1e-4)) | (self.q_min == self.q_max)
        at_min = (self.q_stored < self.q_min + 1e-4) & (error > 1e-4)
        return np.where(at_max, 1, np.where(at_min, -1, 0))

    def plant_q(self, demand: Floats, state: Ints) -> Floats:
        return np.where(
            state == 0, self.share * demand[self.plant_group], np.where(state > 0, self.q_max, self.q_min)
        )

    def is_regulating(self, state: Ints) -> Floats:
        """1 for each group with a plant off its limits, else 0."""
        return np.minimum(self.per_group((state == 0).astype(float)), 1.0)

    def next_state(self, demand: Floats, vm: Floats, state: Ints, may_release: bool) -> Ints:
        wanted = self.share * demand[self.plant_group]
        limited = np.where(wanted > self.q_max + _MARGIN, 1, np.where(wanted < self.q_min - _MARGIN, -1, 0))
        # Ceilings go first: meeting both kinds of limit at once can land on a spurious solution.
        hits_ceiling = ((state == 0) & (limited > 0)).any(axis=0)
        limited = np.where(hits_ceiling, np.maximum(limited, 0), limited)
        voltage_error = (vm[self.group_bus] - self.v_set)[self.plant_group]
        backs_off = np.where(
            self.is_regulating(state)[self.plant_group] > 0,
            np.where(state > 0, wanted < self.q_max - _MARGIN, wanted > self.q_min + _MARGIN),
            state * voltage_error > _MARGIN,
        )
        return np.where(
            state == 0, limited, np.where(backs_off & may_release & (self.q_min < self.q_max), 0, state)
        )

    def unit_q(self, plant_q: Floats) -> Floats:
        """Spread each plant's change from the stored outputs by rating, within the units' limits."""
        q = np.clip(self._stored, self._unit_min, self._unit_max) + np.zeros(plant_q.shape[1])
        for _ in range(np.bincount(self.unit_plant).max()):
            missing = (plant_q - self._per_plant(q))[self.unit_plant]
            weight = self._rating * np.where(missing > 0, q < self._unit_max, q > self._unit_min)
            total = np.maximum(self._per_plant(weight)[self.unit_plant], 1e-300)
            q = np.clip(q + missing * weight / total, self._unit_min, self._unit_max)
        return np.asarray(q)
