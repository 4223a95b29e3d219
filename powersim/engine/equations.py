"""The system's right-hand side: the devices' currents, the network's voltages, and every state's rate."""

from powersim.compiler.kernels import inlined
from powersim.compiler.lanes import Lanes, any_above, if_above, larger, smaller
from powersim.compiler.programs import call_program
from powersim.compiler.rows import Rows
from powersim.engine.layout import MISMATCH, RELAXATION, Plan, Records
from powersim.network.sparse_lu import solve

_QUICK_ITERATIONS = 25
_ITERATIONS = 400
_DAMPING = 0.4


@inlined
def run_programs(calls: Records, work: Rows, plan: Plan, x: Rows, rates: Rows) -> None:
    for k in range(len(calls)):
        call_program(calls[k], (x, rates, work), plan.constants, plan.tables)


@inlined
def solve_network(work: Rows, plan: Plan, x: Rows, scratch: Rows, tolerance: Lanes, is_whole: bool) -> None:
    """Find the voltages at the states `x`, by iterating the currents that follow them there.

    A lane stops changing once it has converged, so that it never depends on its neighbours. Unless the
    solve `is_whole`, it gives only the voltages that the rates need.
    """
    voltage, source, last_gap = work + plan.voltage, work + plan.source, work + plan.last_gap
    current, wanted = x + plan.state_count, scratch + plan.state_count
    fed, buses = plan.substitution.fed, plan.iterated
    for k in range(len(fed)):
        source[fed[k]], source[fed[k] + 1] = 0.0, 0.0
    run_programs(plan.sources, work, plan, x, scratch)
    limit = tolerance * tolerance
    for iteration in range(_ITERATIONS):
        for row in range(2 * plan.elimination.size):
            voltage[row] = 0.0
        for k in range(len(fed)):
            voltage[fed[k]], voltage[fed[k] + 1] = source[fed[k]], source[fed[k] + 1]
        for k in range(len(buses)):
            voltage[buses[k]] += current[2 * k]
            voltage[buses[k] + 1] += current[2 * k + 1]
            wanted[2 * k], wanted[2 * k + 1] = 0.0, 0.0
        solve(plan.substitution, work + plan.factors, voltage, is_whole)
        run_programs(plan.responses, work, plan, x, scratch)
        mismatch = overlap = change = limit * 0.0
        for row in range(2 * len(buses)):
            gap = (wanted[row] - current[row]) * plan.mismatch_weights[row]
            shift = last_gap[row] - gap
            mismatch = larger(mismatch, gap * gap)
            overlap, change = overlap + last_gap[row] * shift, change + shift * shift
            last_gap[row] = gap
        work[MISMATCH] = mismatch - limit
        if not any_above(mismatch, limit):
            return
        share = work[RELAXATION]
        if iteration:
            # Aitken's rule. The share that it finds also starts the next call.
            share = if_above(
                mismatch, limit, larger(smaller(share * overlap / (change + 1e-300), 3.0), _DAMPING), share
            )
            work[RELAXATION] = share
        share = if_above(
            mismatch, limit, share if iteration < _QUICK_ITERATIONS else smaller(share, _DAMPING), 0.0
        )
        for row in range(2 * len(buses)):
            current[row] += (wanted[row] - current[row]) * share
