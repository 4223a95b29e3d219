"""Newton's power flow for many operating points at once. Arrays have the scenario as their last axis."""

from dataclasses import dataclass

import numpy as np

from powersim.network.admittance import Network, sum_by
from powersim.network.dc_lines import DcLines
from powersim.network.linear import PatternSolver
from powersim.network.voltage_control import VoltageControl
from powersim.support.arrays import Bools, Complexes, Floats, Ints
from powersim.support.errors import InputError

_LAST_STEP = 1e-6  # convergence is quadratic, so the error left is about 1e-12
_LARGEST_STEP = 0.6
# Near the solution an earlier Jacobian's factors serve, for as long as each step is a quarter of the last.
_NEAR, _LAST_REUSED_STEP = 0.1, 1e-11
_ITERATIONS = 40
_LIMIT_ROUNDS, _RELEASE_ROUNDS = 60, 12


@dataclass(frozen=True)
class OperatingPoints:
    """Bus voltages, the power of each unit, bus load and converter, and the solver's state."""

    voltage: Complexes
    generation: Complexes
    load: Complexes
    solved: Bools
    unknowns: Floats
    limit_state: Ints
    converter_power: Complexes


class NewtonSolver:
    """The unknowns are every angle, every magnitude, and each voltage control group's reactive demand.

    The Jacobian keeps one pattern whichever limits are met, so that scenarios can differ in that.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        case, n = network.case, network.size
        self.is_swing = np.array([bus.is_swing for bus in case.buses])
        self._check_swing_buses()
        self.control = control = VoltageControl(network)
        self.scheduled = np.array([unit.power for unit in case.generators], complex)[:, None]
        self.dc_lines = DcLines(case.dc_lines) if case.dc_lines else None
        self._bridge_bus = network.converter_bus[len(case.converters) :].reshape(2, -1)

        groups = 2 * n + np.arange(len(control.group_bus))
        r, c = network.rows, network.columns
        rows = [r, r, n + r, n + r, groups, groups, n + control.plant_bus]
        columns = [c, n + c, c, n + c, n + control.group_bus, groups, groups[control.plant_group]]
        distinct = sum(map(len, rows)) - len(case.converters)  # converters may share a bus
        # A DC line's ends depend on each other's voltage, and a converter at its current limit on its own.
        end, moved = np.tile(self._bridge_bus.ravel(), 2), np.tile(self._bridge_bus, 2).ravel()
        own = control.plant_bus[control.converters]
        rows += [end, n + end, n + own]
        columns += [n + moved, n + moved, n + own]
        self.jacobian = PatternSolver(
            np.concatenate(rows), np.concatenate(columns), 2 * n + len(groups), distinct
        )

    def _check_swing_buses(self) -> None:
        network, buses = self.network, self.network.case.buses
        for bus in sorted(set(np.flatnonzero(self.is_swing).tolist()) - set(network.unit_bus.tolist())):
            raise InputError(f"swing bus {buses[bus].number} has no generator in service")
        island = network.islands()
        adrift = [str(buses[k].number) for k in np.flatnonzero(~np.isin(island, island[self.is_swing]))]
        if adrift:
            raise InputError(
                f"{len(adrift)} buses ({', '.join(adrift[:10])}) are not connected to a swing bus; "
                "give their island one (IDE = 3) or mark them isolated (IDE = 4)"
            )

    def stored_start(self, flat: bool = False) -> tuple[Floats, Ints]:
        control, buses = self.control, self.network.case.buses
        va, vm = np.array([(bus.va, bus.vm) for bus in buses]).T[:, :, None]
        state = control.stored_state(vm)
        if flat:
            va = np.where(self.is_swing[:, None], va, va[self.is_swing][0])
            vm = np.ones_like(vm)
        regulating = control.is_regulating(state)[:, 0] > 0
        vm[control.group_bus[regulating]] = control.v_set[regulating]
        return np.concatenate([va, vm, control.per_group(control.q_stored)]), state

    def _balance(
        self, unknowns: Floats, load_level: Floats, values: Complexes | None
    ) -> tuple[Complexes, Complexes, Complexes]:
        """Voltage, the power that each bus sends into the network, and its load."""
        n = self.network.size
        vm = unknowns[n : 2 * n]
        voltage = vm * np.exp(1j * unknowns[:n])
        z, i, p = self.network.load_parts[:, :, None]
        sent = voltage * self.network.currents(voltage, values).conj()
        return voltage, sent, load_level * ((z * vm + i) * vm + p)

    def _converter_power(self, vm: Floats, plant_q: Floats) -> Complexes:
        power = self.control.converter_p + 1j * plant_q[self.control.converters]
        return np.concatenate([power, *self.dc_lines.power(vm[self._bridge_bus])]) if self.dc_lines else power

    def _converter_entries(self, vm: Floats, plant_q: Floats, state: Ints, power: Complexes) -> list[Floats]:
        own = -self.control.converter_slope(plant_q, vm, state)
        if not self.dc_lines:
            return [own]
        ends = vm[self._bridge_bus]
        slopes = -self.dc_lines.slopes(ends, power[len(own) :].reshape(ends.shape))
        by_p = slopes.real * ~self.is_swing[self._bridge_bus, None]
        return [by_p.reshape(-1, vm.shape[1]), slopes.imag.reshape(-1, vm.shape[1]), own]

    def linearise(
        self, unknowns: Floats, state: Ints, dispatch: Floats, level: Floats, values: Complexes | None = None
    ) -> tuple[Floats, Floats]:
        """The mismatches, and the Jacobian's entries."""
        network, control, n = self.network, self.control, self.network.size
        vm, demand = unknowns[n : 2 * n], unknowns[2 * n :]
        values = network.values[:, None] if values is None else values
        voltage, sent, load = self._balance(unknowns, level, values)
        mismatch = sent + load - sum_by(network.unit_bus, dispatch + 1j * control.fixed_q, n)
        plant_q = control.plant_q(demand, vm, state)
        of_units = slice(control.converters.start)
        mismatch[control.plant_bus[of_units]] -= 1j * plant_q[of_units]
        converter_entries = []
        if len(network.converter_bus):
            power = self._converter_power(vm, plant_q)
            np.subtract.at(mismatch, network.converter_bus, power)
            converter_entries = self._converter_entries(vm, plant_q, state, power)
        mismatch.real[self.is_swing] = 0

        terms = voltage[network.rows] * (values * voltage[network.columns]).conj()
        by_angle, by_magnitude = -1j * terms, terms / vm[network.columns]
        z, i, _ = network.load_parts[:, :, None]
        by_angle[network.diagonal] += 1j * sent
        by_magnitude[network.diagonal] += sent / vm + level * (2 * z * vm + i)
        by_angle.real[self.is_swing[network.rows]] = by_magnitude.real[self.is_swing[network.rows]] = 0
        by_angle.real[network.diagonal[self.is_swing]] = 1

        regulating = control.is_regulating(state)
        residual = [mismatch.real, mismatch.imag, regulating * (vm[control.group_bus] - control.v_set)]
        blocks = [by_angle.real, by_magnitude.real, by_angle.imag, by_magnitude.imag]
        entries = [*blocks, regulating, 1 - regulating, -control.share * (state == 0), *converter_entries]
        return np.concatenate(residual), np.concatenate(entries)

    def _converge(
        self,
        unknowns: Floats,
        state: Ints,
        dispatch: Floats,
        level: Floats,
        values: Complexes | None,
        todo: Ints,
        is_alone: bool,
    ) -> Ints:
        """Iterate the scenarios in `todo`, in place, and return those that converged."""
        n = self.network.size
        converged = np.zeros(unknowns.shape[1], bool)
        is_fresh, previous, may_reuse = True, _NEAR, is_alone and self.jacobian.is_sparse(is_alone)
        for _ in range(_ITERATIONS):
            if not len(todo):
                break
            own = None if values is None else values[:, todo]
            residual, entries = self.linearise(
                unknowns[:, todo], state[:, todo], dispatch[:, todo], level[:, todo], own
            )
            if is_fresh:
                solve = self.jacobian.factor(entries, is_alone)
            step = solve(residual)
            size = np.abs(step[: 2 * n]).max(axis=0)
            unknowns[:, todo] -= step * np.minimum(1, _LARGEST_STEP / size)
            is_sane = unknowns[n : 2 * n, todo].min(axis=0) > 0.05
            is_done = size < (_LAST_STEP if is_fresh else _LAST_REUSED_STEP)
            converged[todo] = is_sane & is_done
            todo = todo[is_sane & ~is_done]
            is_fresh, previous = not (may_reuse and size[0] < min(previous, _NEAR) / 4), size[0]
        return np.flatnonzero(converged)

    def solve(
        self,
        dispatch: Floats,
        load_level: Floats,
        unknowns: Floats,
        state: Ints,
        is_alone: bool = False,
        values: Complexes | None = None,
    ) -> OperatingPoints:
        """Solve for `dispatch[unit, scenario]` and the factors `load_level[bus, scenario]`, from a start.

        One that `is_alone` may reuse factors. Among several that would make each depend on the others.
        `values[entry, scenario]` replace the network's matrix, as for lines out of service.
        """
        network, control, n = self.network, self.control, self.network.size
        count = dispatch.shape[1]
        unknowns, state = unknowns + np.zeros(count), state + np.zeros(count, np.int64)
        solved = np.zeros(count, bool)
        todo = np.arange(count)
        with np.errstate(all="ignore"):
            for attempt in range(_LIMIT_ROUNDS):
                todo = self._converge(unknowns, state, dispatch, load_level, values, todo, is_alone)
                following = control.next_state(
                    unknowns[2 * n :], unknowns[n : 2 * n], state, attempt < _RELEASE_ROUNDS
                )
                solved[todo] = (following == state).all(axis=0)[todo]
                todo = todo[~solved[todo]]
                if not len(todo):
                    break
                state[:, todo] = following[:, todo]
            voltage, sent, load = self._balance(unknowns, load_level, values)
            generation = dispatch + 1j * control.fixed_q
            plant_q = control.plant_q(unknowns[2 * n :], unknowns[n : 2 * n], state)
            generation[control.units] += 1j * control.unit_q(plant_q)
            converter_power = self._converter_power(unknowns[n : 2 * n], plant_q)
            np.subtract.at(sent, network.converter_bus, converter_power)
            # The units of a swing bus share its balance by rating.
            rating = np.array([unit.base_mva for unit in network.case.generators])
            share = (
                self.is_swing[network.unit_bus]
                * rating
                / sum_by(network.unit_bus, rating, n)[network.unit_bus]
            )
            unbalanced = (sent + load - sum_by(network.unit_bus, generation, n)).real
            generation += share[:, None] * unbalanced[network.unit_bus]
        return OperatingPoints(voltage, generation, load, solved, unknowns, state, converter_power)

    def solve_case(self) -> OperatingPoints:
        """The case as it is given, from its stored voltages or else from a flat start."""
        network = self.network
        dispatch, level = self.scheduled.real, np.ones((network.size, 1))
        for flat in (False, True):
            point = self.solve(dispatch, level, *self.stored_start(flat), is_alone=True)
            if point.solved[0]:
                return point
        with np.errstate(all="ignore"):
            residual = np.abs(self.linearise(*self.stored_start(), dispatch, level)[0][: 2 * network.size, 0])
        worst, case = residual.max(), network.case
        cause = f"the largest mismatch is {worst * case.base_mva:.4g} MVA,"
        raise InputError(
            f"the power flow of {case.name} does not converge. At the stored voltages "
            f"{'a DC line cannot carry its order' if np.isnan(worst) else cause} at bus "
            f"{case.buses[residual.argmax() % network.size].number}; check the data there"
        )
