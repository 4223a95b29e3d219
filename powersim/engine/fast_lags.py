"""Take states that decay within a step by Krogstad's exponential Runge-Kutta method.

It follows each state's own decay exactly, and for a state with none it is the classical method. So the two
mix in one step, and a fast lag does not shorten it (Krogstad 2005). It is applied to a state's departure
from the trend of its last step, so that a lag which only follows its input is not a stage late.

These are recorded programs, as the models are, so that only a case with such lags waits for their compiling.
"""

from functools import cache

import numpy as np

from powersim.compiler.programs import Program
from powersim.engine.family import Area, Assignment, Place, program_of
from powersim.engine.layout import IS_ACCEPTED, STEP, VECTORS, Plan
from powersim.models.signals import Signal, if_above, maximum, where
from powersim.support.arrays import Ints

ROWS = 12  # of each lag's own
_OWN, _LANE = VECTORS, VECTORS + 1  # columns of the table, after one for each vector
_HALVINGS = 16


def table_of(plan: Plan, states: Ints, first_row: int) -> Ints:
    """The offsets that the programs read, for these states."""
    in_vectors = plan.vectors + states[:, None] + plan.vector_length * np.arange(VECTORS)
    return np.column_stack([in_vectors, first_row + ROWS * np.arange(len(states)), 0 * states])


def _phi_functions(z: Signal) -> list[tuple[Signal, Signal, Signal, Signal]]:
    """exp and the first three phi functions at z / 2 and at z, by doubling from a series."""
    z = z * 0.5**_HALVINGS
    phi3 = ((z * (1 / 720) + 1 / 120) * z + 1 / 24) * z + 1 / 6
    phi2 = phi3 * z + 0.5
    phi1 = phi2 * z + 1.0
    found = [(phi1 * z + 1.0, phi1, phi2, phi3)]
    for _ in range(_HALVINGS):
        e, phi1, phi2, phi3 = found[-1]
        doubled = (phi1 * phi1 + phi2 * 2.0) * 0.25, (phi1 * phi2 + phi2 + phi3 * 2.0) * 0.125
        found.append((e * e, phi1 * (e + 1.0) * 0.5, *doubled))
    return found[-2:]


@cache
@np.errstate(all="ignore")
def programs() -> list[Program]:
    """One to prepare each of the four stages, and then those that `layout` names."""
    places: dict[Signal, Place] = {}

    def stored(column: int, row: int = 0) -> Signal:
        places[signal := Signal(np.zeros(1))] = Place(Area.WORKSPACE, column, row)
        return signal

    y, k1, x, k, total, slope = map(stored, range(VECTORS))
    h, accepted = stored(_LANE, STEP), stored(_LANE, IS_ACCEPTED)
    # The weights of the rates in each stage and of the error; then what a step keeps.
    first, second, whole, third, middle, last, layer = (stored(_OWN, row) for row in range(7))
    following, middle_changes, last_change, trend, decay = (stored(_OWN, row) for row in range(7, ROWS))

    def change(share: float) -> Signal:
        """How far the lag's input has left the trend at this share of the step, in units of its rate."""
        return k - k1 + (x - y - trend * (h * share)) * decay

    (half_e, half_phi1, half_phi2, _), (e, phi1, phi2, phi3) = _phi_functions(-h * decay)
    weights = {first: h * half_phi1 * 0.5, second: h * half_phi2, whole: h * phi1, third: h * phi2 * 2.0}
    weights |= {middle: h * (phi2 * 2.0 - phi3 * 4.0), last: h * (phi3 * 4.0 - phi2)}
    # How far Simpson's rule, which the other states apply to this one, misses a decay within the step.
    weights[layer] = ((half_e * 4.0 + e + 1.0) / 6 - phi1) / maximum(decay, 1.0)
    departure, halfway, at_end = k1 - trend, change(0.5), change(1.0)
    to_middle, to_end = y + trend * (h * 0.5), y + trend * h + whole * departure
    error = abs(last * (at_end - last_change)) + abs(layer * (k1 - k))
    steps = [
        weights | {following: to_middle + weights[first] * departure},
        {following: to_middle + first * departure + second * halfway, middle_changes: halfway},
        {following: to_end + third * halfway, middle_changes: middle_changes + halfway},
        {following: to_end + middle * middle_changes + last * at_end, last_change: at_end},
        {x: following},
        # The error goes where the classical method finds its own: h / 6 times a gap between rates.
        {total: k + error * 6.0 / maximum(h, 1e-12)},
        # A limit, or a gain that varies, changes how fast a lag is.
        {
            decay: where(accepted, maximum(-slope, 0.0), decay),
            trend: if_above(accepted * h, 0.0, (x - y) / h, trend),
        },
    ]
    return [
        program_of([Assignment(places[target], value) for target, value in step.items()], places.__getitem__)
        for step in steps
    ]
