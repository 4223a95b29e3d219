"""Number the buses so that factorising the admittance matrix fills in little (Tinney's second scheme)."""

import heapq
from itertools import chain
from typing import NamedTuple

import numpy as np

from powersim.network.admittance import Network
from powersim.support.arrays import Bools, Ints


class Elimination(NamedTuple):
    """The pattern of L U. Entry k is pivot k; pair p has its L at entry size + p and its U at pair_upper[p].

    Pivot k has the pairs from pair_start[k] up to pair_start[k + 1], and pair p joins it to bus pair_bus[p].
    `updates` lists, pivot by pivot, the entry that each product of an L and a U is taken from.
    """

    size: int
    pair_start: Ints
    pair_bus: Ints
    pair_upper: Ints
    updates: Ints


class Substitution(NamedTuple):
    """The solve for currents at the buses `fed` alone, in rows of memory, two to a complex number.

    Each of `steps` takes from one voltage the product of another and a factor, and names them in that order.
    The first `essential` steps give all the voltages that devices read.
    """

    fed: Ints
    steps: Ints
    essential: int


def _eliminate(network: Network) -> dict[int, set[int]]:
    """The buses in their order, each with the neighbours that it has when its turn comes."""
    neighbours: list[set[int]] = [set() for _ in range(network.size)]
    for row, column in zip(network.rows.tolist(), network.columns.tolist(), strict=True):
        if row != column:
            neighbours[row].add(column)
    order, height = {}, [0] * network.size

    def priority(bus: int) -> tuple[int, int, int]:
        """A chain is halved rather than eaten from its ends, since each step would wait for the last."""
        return max(len(neighbours[bus]), 2), height[bus], bus

    queue = sorted(map(priority, range(network.size)))
    while queue:
        *_, bus = entry = heapq.heappop(queue)
        if bus in order or entry != priority(bus):
            continue
        order[bus] = neighbours[bus]
        for other in neighbours[bus]:
            neighbours[other] |= neighbours[bus]
            neighbours[other] -= {bus, other}
            height[other] = max(height[other], height[bus] + 1)
            heapq.heappush(queue, priority(other))
    # Buses of one height in the elimination tree do not wait for each other, so the CPU overlaps their steps.
    return {bus: order[bus] for bus in sorted(order, key=height.__getitem__)}


class Ordering:
    """`rank[bus]` is a bus's pivot, and `entries` places each of the network's values among the factors."""

    def __init__(self, network: Network) -> None:
        self.size = size = network.size
        order = _eliminate(network)
        self.rank = np.argsort(list(order))
        counts = np.array([len(near) for near in order.values()])
        starts = np.cumsum([0, *counts])
        self._pivot = np.repeat(np.arange(size), counts)
        self._keys = np.sort(self._pivot * size + self.rank[list(chain.from_iterable(order.values()))])
        self._bus = bus = self._keys % size
        self.entry_count = size + 2 * len(bus)
        # The factors lie in the order in which a solve reads them.
        self._backward = np.argsort(-bus, kind="stable")
        self._upper = size + len(bus) + np.argsort(self._backward)
        self.entries = self._entry(self.rank[network.rows], self.rank[network.columns])
        siblings = counts[self._pivot]
        lower = np.repeat(np.arange(len(bus)), siblings)
        upper = starts[self._pivot[lower]] + np.arange(len(lower)) - (siblings.cumsum() - siblings)[lower]
        self.elimination = Elimination(size, starts, bus, self._upper, self._entry(bus[lower], bus[upper]))

    def _entry(self, row: Ints, column: Ints) -> Ints:
        pair = np.searchsorted(self._keys, np.minimum(row, column) * self.size + np.maximum(row, column))
        upper = np.append(self._upper, 0)[pair]  # a pivot may come after the last pair
        return np.where(row == column, row, np.where(row > column, self.size + pair, upper))

    def _paths(self, buses: Ints) -> Bools:
        """The pairs whose pivots are on the way from one of `buses` to the last pivot."""
        is_reached = np.bincount(self.rank[buses], minlength=self.size).astype(bool).tolist()
        for pivot, bus in zip(self._pivot.tolist(), self._bus.tolist(), strict=True):
            is_reached[bus] |= is_reached[pivot]
        return np.array(is_reached)[self._pivot]

    def substitution(self, fed: Ints, read: Ints) -> Substitution:
        """By the sparse vector method (Tinney, Brandwajn and Chan, 1985)."""
        forward = np.column_stack([self._bus, self._pivot, self.size + np.arange(len(self._bus))])
        backward = np.column_stack([self._pivot, self._bus, self._upper])[self._backward]
        is_essential = self._paths(read)[self._backward]
        steps = np.concatenate([forward[self._paths(fed)], backward[is_essential], backward[~is_essential]])
        return Substitution(2 * self.rank[fed], 2 * steps, len(steps) - int((~is_essential).sum()))
