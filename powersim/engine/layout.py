"""The plain arrays that the compiled solver takes.

Its memory is a workspace of rows, each with one lane for each scenario. A complex number fills two rows, real
part first.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from powersim.network.ordering import Elimination, Substitution
from powersim.support.arrays import Floats, Ints, Singles

SIMULTANEOUS = 1e-9  # seconds

# An array with one of the record types below.
Records = NDArray[Any]


def _record(integers: str, reals: str = "") -> np.dtype[Any]:
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in reals.split()]
    return np.dtype(fields, align=True)


# A compiled program, and where its table of devices is in `Plan.tables`.
CALL = _record("address first count columns")
# The rows of a voltage source's angle, speed, initial angle, island and inertia.
ROTOR = _record("angle speed first_angle island inertia")
# At `time`, `removed` is taken from a row and `added` is put in. Held values so replace each other exactly.
CHANGE = _record("row", "time removed added")
# The value in `row`, or `when_off` while row `online` is 0. An angle keeps its last value in row
# `last_angle`, which is otherwise -1.
CHANNEL = _record("row online last_angle", "when_off")
# Up to STRIP_WIDTH channels from `first` on, which land from offset + scenario * ... + sample * ....
STRIP, STRIP_WIDTH = _record("first count offset scenario_stride sample_stride"), 64
# A state that at first decays at `rate`, 1/s, too fast for the step.
FAST_LAG = _record("state", "rate")
# The fast lags' programs, after one to prepare each stage: put that value in, give the error, and end a step.
ENTER_STAGE, ENTER_ERRORS, END_STEP = range(4, 7)
_NO_CALLS = np.zeros(0, CALL)


class Plan(NamedTuple):
    """Where everything is in the workspace, as row numbers.

    The state vector has `state_count` states, then the currents that are iterated, at the buses whose
    voltages are `iterated` rows from `voltage`. Six copies of it, each `vector_length` long, start at row
    `vectors`, where the matrix ends. The programs run in the order of their four lists of calls.
    """

    state_count: int
    vector_length: int
    vectors: int
    matrix: int
    factors: int
    voltage: int
    source: int
    last_gap: int
    iterated: Ints
    mismatch_weights: Floats
    error_weights: Floats
    load_voltages: Ints
    elimination: Elimination
    substitution: Substitution
    constants: Floats
    rotors: Records = np.zeros(0, ROTOR)
    tables: Ints = np.zeros(0, np.int64)
    sources: Records = _NO_CALLS
    responses: Records = _NO_CALLS
    rates: Records = _NO_CALLS
    outputs: Records = _NO_CALLS


# The vectors: the accepted states and their rates, a stage's states and rates, a running sum, and a spare.
# Between steps the sum's place holds the states at a sample.
VECTORS = 6
STATES, RATES, TRIED_STATES, TRIED_RATES, TOTAL, SCRATCH = range(VECTORS)
SAMPLED = TOTAL

# What the solver keeps for each scenario, in the first rows.
LANE_ROWS = 35
(
    ONE,
    LIMIT_GAIN,
    TIME,
    STEP,
    PROPOSED_STEP,
    TARGET,
    NEXT_SAMPLE,
    NEXT_CHANGE,
    IS_STALE,
    IS_DONE,
    IS_ACCEPTED,
    IS_SAMPLED,
    NEEDS_FACTORS,
    SAMPLE_POSITION,
    TROUBLE,
    ERROR,
    MISMATCH,
    RELAXATION,
    SWING,
    ISLANDS,
    FAULTS,
    SEPARATION,
    WATCHED_AT,
    LOW_SINCE,
    STOPS_WHEN_LOST,
    LARGEST_SEPARATION,
    LOWEST_SPEED,
    HIGHEST_SPEED,
    FAULTED_UNTIL,
    RECOVERED_AT,
    LOWEST_SQUARED_VOLTAGE,
    # When each of these happened, or infinity.
    SLIP_TIME,
    FREQUENCY_COLLAPSE_TIME,
    VOLTAGE_COLLAPSE_TIME,
    FAILURE_TIME,
) = range(LANE_ROWS)
# Of those that happened, the first listed is a scenario's status.
OUTCOMES = {
    FAILURE_TIME: "diverged",
    SLIP_TIME: "lost_synchronism",
    FREQUENCY_COLLAPSE_TIME: "frequency_collapse",
    VOLTAGE_COLLAPSE_TIME: "voltage_collapse",
}


class Tape(NamedTuple):
    """What to record at `times`, into whichever of `doubles` and `singles` is not empty.

    `states` are interpolated to each sample. If the plan has `outputs`, the network is solved there too.
    Each strip passes through the rows from `staging` on.
    """

    times: Floats
    channels: Records
    strips: Records
    staging: int
    states: Ints
    doubles: Floats
    singles: Singles


class StepControl(NamedTuple):
    longest_step: float
    tolerance: float
    fast_lags: Records = np.zeros(0, FAST_LAG)
    lag_calls: Records = _NO_CALLS
    lag_table: Ints = np.zeros(0, np.int64)
    decays: Records = _NO_CALLS  # the programs that give the fast lags' present rates of decay


class Task(NamedTuple):
    """All that the solver is given, besides its workspace, its plan and the changes."""

    scenarios: int
    tape: Tape
    control: StepControl
