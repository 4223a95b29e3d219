"""Exact derivatives of the recorded equations, carried forward through each device's operations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from powersim.engine.family import STEADY_RATE, Area, Family, is_in_memory
from powersim.engine.layout import RATES
from powersim.engine.system import Placed, System
from powersim.models.signals import OPERATIONS, Signal, Value, carry_slopes, if_above, in_order
from powersim.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Partials:
    """d(result) / d(variable) at fixed bus voltages, as entries that add up, with each named by its row.

    Results are rates, injected currents and recorded outputs. Variables are states, voltages and inputs.
    """

    system: System
    results: Ints
    variables: Ints
    values: Floats

    def among_states(self) -> dict[tuple[int, int], float]:
        """The entries of rates by states, by those two states' numbers."""
        plan = self.system.plan
        rate, state = (
            self.results - (plan.vectors + RATES * plan.vector_length),
            self.variables - plan.vectors,
        )
        kept = (np.minimum(rate, state) >= 0) & (np.maximum(rate, state) < plan.state_count)
        pairs = zip(rate[kept].tolist(), state[kept].tolist(), strict=True)
        return dict(zip(pairs, self.values[kept].tolist(), strict=True))


def _unless_pinned(rate: Value) -> Value:
    """A state that is pressed against its limit stays there."""
    return if_above(abs(rate), STEADY_RATE, 0.0, rate) if isinstance(rate, Signal) else rate


def _results(system: System, placed: Placed, pull: float | None) -> list[tuple[Ints, Value]]:
    family, plan = placed.family, system.plan
    results = []
    for k, (element, state) in enumerate(family.states):
        rate = state.rate if pull is not None or state.limit is None else _unless_pinned(state.free_rate)
        rate = element.inputs["online"] * rate if "online" in element.inputs else rate
        if pull is not None and state.value is not state.stored:
            rate = (state.value - state.stored) * pull + rate
        results.append((plan.vectors + RATES * plan.vector_length + placed.table[:, 0] + k, rate))
    for place, current, _ in family.currents:
        results.append(
            (
                plan.source + 2 * system.grid.ordering.rank[family.columns[place.column][1]] + place.row,
                current,
            )
        )
    for offer in family.offers:
        if offer.is_computed:
            results.append((placed.rows(offer.place), offer.output.signal))
    return results


def _variables(family: Family) -> list[Signal]:
    inputs = (signal for element in family.elements for signal in element.inputs.values())
    terminals = (part for element in family.elements for _, voltage in element.terminals for part in voltage)
    return [*(state.stored for _, state in family.states), *terminals, *inputs]


def carry_forward(
    results: list[Value], variables: list[Signal], read: Callable[[Value], Any]
) -> dict[Signal, Floats]:
    """Each signal's slopes as [variable, member], where it depends on any. `read` gives what is in memory."""
    computed: dict[int, Floats] = {}

    def value_of(value: Value) -> Any:
        return computed[id(value)] if id(value) in computed else read(value)

    for signal in in_order(results):
        if signal.operands:
            computed[id(signal)] = OPERATIONS[signal.operation].compute(*map(value_of, signal.operands))
    slopes = dict(zip(variables, np.eye(len(variables))[:, :, None], strict=True))
    carry_slopes(results, slopes, value_of)
    return slopes


def _entries(
    system: System, placed: Placed, rows: Floats, pull: float | None
) -> Iterator[tuple[Ints, Ints, Floats]]:
    def rows_of(value: Signal | Floats) -> Ints:
        return placed.rows(placed.family.place(value), system.plan.vectors)

    def read(value: Value) -> Any:
        if not is_in_memory(value):
            return value
        place = placed.family.place(value)
        return (
            system.plan.constants[placed.rows(place)]
            if place.area == Area.CONSTANTS
            else rows[rows_of(value)]
        )

    results, variables = _results(system, placed, pull), _variables(placed.family)
    slopes = carry_forward([value for _, value in results], variables, read)
    variable_rows = np.array([rows_of(signal) for signal in variables])
    for result_rows, result in results:
        if isinstance(result, Signal) and result in slopes:
            slope = np.broadcast_to(slopes[result], variable_rows.shape)
            variable, member = np.nonzero(slope)
            yield result_rows[member], variable_rows[variable, member], slope[variable, member]


def partial_derivatives(system: System, rows: Floats, pull: float | None = None) -> Partials:
    """At the states, voltages and inputs in `rows`, which is one scenario's workspace.

    A state that only touches its limit counts as free. With `pull` it is held, and drawn back at that rate
    from beyond it.
    """
    with np.errstate(all="ignore"):
        entries = [entry for placed in system.placed for entry in _entries(system, placed, rows, pull)]
    nothing = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
    return Partials(system, *map(np.concatenate, zip(nothing, *entries, strict=True)))
