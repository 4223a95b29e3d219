"""The loop over samples. Training, whole recordings and live feeds all run it, so they cannot disagree."""

from typing import NamedTuple

from powersim.compiler.kernels import compiled, inlined
from powersim.compiler.stages import call_stage
from powersim.support.arrays import Floats, Ints
from wam.monitor.runtime.adaptation import adapt
from wam.monitor.runtime.alarm import set_flags
from wam.monitor.runtime.baseline import learn_baseline
from wam.monitor.runtime.bridging import take_in
from wam.monitor.runtime.interval import set_interval
from wam.monitor.runtime.levels import score_levels
from wam.monitor.runtime.network import describe, forecast
from wam.monitor.runtime.paths import track
from wam.monitor.runtime.program import Program
from wam.monitor.runtime.state import FeedState, Workspace


class KernelJob(NamedTuple):
    """`stages` are the addresses of some first `STAGES`.

    Each row of output starts out holding `given`, if that is not empty: another model's forecasts. It ends up
    with the start of `recorded`, which is a part of the state.
    """

    program: Program
    state: FeedState
    work: Workspace
    stages: Ints
    arrived: Floats
    given: Floats
    recorded: Floats


@inlined
def _own_forecast(program: Program, state: FeedState, k: int) -> float:
    change = 0.0
    for horizon in range(len(program.horizons)):
        change += program.answer_weights[horizon] * (state.answer.forecasts[horizon, k] - state.value[k])
    return float(state.value[k] + change)


_stage = compiled("monitor kernel", reorder_sums=True)


@_stage
def _take_in(job: KernelJob) -> None:
    take_in(job.program, job.state, job.work, job.arrived)


@_stage
def _track(job: KernelJob) -> None:
    track(job.program, job.state, job.work)


@_stage
def _describe(job: KernelJob) -> None:
    describe(job.program, job.state, job.work)


@_stage
def _forecast(job: KernelJob) -> None:
    forecast(job.program, job.state, job.work)


@_stage
def _judge(job: KernelJob) -> None:
    score_levels(job.program, job.state)
    set_flags(job.program, job.state)
    learn_baseline(job.program, job.state)


@_stage
def _answer(job: KernelJob) -> None:
    program, state = job.program, job.state
    adapt(program, state)
    for k in range(len(state.targets)):
        state.answer.value[k] = job.given[k] if len(job.given) else _own_forecast(program, state, k)
    set_interval(program, state)


STAGES = _take_in, _track, _describe, _forecast, _judge, _answer
TRACKED, DESCRIBED, ANSWERED = 2, 3, 6  # counts of them


@compiled("monitor kernel")
def run(job: KernelJob, samples: Floats, rows: Floats) -> None:
    """Answer each sample in its row. `job` comes in a box. One compilation serves models of every size."""
    for row in range(len(samples)):
        for k in range(len(job.arrived)):
            job.arrived[k] = samples[row, k]
        for k in range(len(job.given)):
            job.given[k] = rows[row, k]
        for k in range(len(job.stages)):
            call_stage(job.stages[k], job)
        job.state.feed[0].seen += 1
        for column in range(rows.shape[1]):
            rows[row, column] = job.recorded[column]
