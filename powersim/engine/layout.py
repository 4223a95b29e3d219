"""The plain arrays that the compiled solver takes. A complex number fills two rows, real part first."""

from enum import IntEnum
from typing import NamedTuple

from powersim.support.arrays import Bools, Floats, Ints, Singles


class Elimination(NamedTuple):
    """The pattern of L U. Entry k is pivot k; pair p has its L at entry size + 2p and its U at the next.

    Pivot k has the pairs from pair_start[k] up to pair_start[k + 1], and pair p joins it to bus pair_bus[p].
    `updates` lists, pivot by pivot, the entry that each product of an L and a U is taken from.
    """

    size: int
    pair_start: Ints
    pair_bus: Ints
    updates: Ints


class Plan(NamedTuple):
    """Where everything is in the workspace, as row numbers.

    The state vector has `state_count` states, then the loads' excess currents. Five copies of it, each
    `vector_length` long, start at row `vectors`, where the matrix ends. A row of a call table holds a
    function's address, its first state, its first own row, and the voltage rows of its three buses. A row of
    `rotors` holds the rows of a machine's angle, speed, initial angle and island.
    """

    state_count: int
    vector_length: int
    vectors: int
    matrix: int
    factors: int
    voltage: int
    source: int
    sources: Ints
    loads: Ints
    devices: Ints
    rotors: Ints
    load_weights: Floats
    error_weights: Floats
    elimination: Elimination


# What the integrator keeps for each scenario, in the first rows.
LANE_ROWS = 16
(
    TIME,
    STEP,
    PROPOSED_STEP,
    TARGET,
    NEXT_SAMPLE,
    NEXT_CHANGE,
    IS_STALE,
    IS_DONE,
    IS_ACCEPTED,
    TROUBLE,
    ERROR,
    LOAD_MISMATCH,
    RELAXATION,
    SWING,
    SEPARATION,
    ISLANDS,
) = range(LANE_ROWS)


class Changes(NamedTuple):
    """[scenario, change], in order of time and closed by an infinite one: set a row, or add to it."""

    time: Floats
    row: Ints
    value: Floats
    adds: Bools


class Reading(IntEnum):
    ROW = 0
    MAGNITUDE = 1
    ANGLE = 2


class Tape(NamedTuple):
    """A row of `channels` holds a workspace row, a Reading, its offset and two strides in `values`, and the
    state that it shows, or -1. Where all are states or held inputs, steps can pass over samples.
    """

    times: Floats
    channels: Ints
    values: Floats | Singles
    interpolates: bool


class StepControl(NamedTuple):
    longest_step: float
    tolerance: float


class Outcomes(NamedTuple):
    """When each scenario lost synchronism, when its solver gave up (NaN for never), and its steps."""

    slip_time: Floats
    failure_time: Floats
    steps: Ints


SIMULTANEOUS = 1e-9  # seconds
