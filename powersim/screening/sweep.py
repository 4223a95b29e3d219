"""Screen a case's contingencies, on threads or on a cluster."""

import math
from collections.abc import Iterable

from powersim.cases.case import Case
from powersim.engine.channels import MAX_DURATION
from powersim.engine.events import NEAR_SOLID
from powersim.engine.findings import notices
from powersim.engine.prepared import models_of, nominal_limits
from powersim.engine.simulation import LANES
from powersim.screening.assessment import Assessment
from powersim.screening.clearing import LONGEST_CLEARING
from powersim.screening.results import Contingency, Criteria, Screening
from powersim.support.errors import InputError, require_whole
from powersim.support.progress import task
from powersim.support.workers import core_count, ordered_map

_ROWS_IN_A_BATCH = 2_500_000


def _batch_size(count: int, rows: int, workers: int) -> int:
    """Large, so that few lanes are idle as the last searches end, but even among the workers."""
    largest = max(_ROWS_IN_A_BATCH // (rows * LANES), 2) * LANES
    batches = workers * math.ceil(count / (workers * largest))
    size = math.ceil(count / batches)
    return size if size < LANES else LANES * math.ceil(size / LANES)


def screen(
    case: Case,
    *,
    buses: Iterable[int] | None = None,
    cct: bool = False,
    clearing: float = 0.1,
    duration: float = 10.0,
    reactance: float = NEAR_SOLID,
    criteria: Criteria | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Screening:
    """Fault each end of each line, or only those at `buses`, and clear the fault by opening the line.

    The fault starts at time 0, through `reactance` p.u., and lasts `clearing` seconds of the `duration`.
    `cct` adds critical clearing times. It runs on `jobs` threads, or on the Dask cluster at `scheduler`.

    Damping comes from a fit of damped sines to the speeds, over the last 70% of the run and at most 30 s, and
    needs a `duration` of 4.5 s. Swings from 0.1 to 3.5 Hz count if they have a fifth of the strongest's size.
    """
    require_whole("jobs", jobs, 1)
    if not 0 < clearing <= LONGEST_CLEARING:
        raise InputError(
            f"`clearing` is in seconds, above 0 and up to {LONGEST_CLEARING:g}, not {clearing:g}"
        )
    if not 2 * LONGEST_CLEARING <= duration <= MAX_DURATION:
        raise InputError(
            f"`duration` must be from {2 * LONGEST_CLEARING:g} to {MAX_DURATION:,} s, not {duration:g}"
        )
    assessment = Assessment(case, models_of(case), clearing, duration, reactance, criteria or Criteria(), cct)
    system = assessment.system("dw", "vm")
    chosen = None if buses is None else list(buses)
    ends = system.grid.line_ends(chosen)
    for bus in sorted({*(chosen or ())} - {end[0] for end in ends}):
        raise InputError(f"case {case.name} has no line at bus {bus}, and transformers are not screened")
    if not ends:
        raise InputError(f"case {case.name} has no lines to screen")
    nominal_limits(system, LANES)  # compiles here what every thread would wait for
    size = _batch_size(
        len(ends), system.row_count, jobs or (len(ends) // 64 + 1 if scheduler else core_count())
    )
    batches = [ends[first : first + size] for first in range(0, len(ends), size)]
    found: list[Contingency] = []
    with task("Screening", len(ends)) as advance:
        for batch in ordered_map(assessment, batches, jobs, scheduler):
            found += batch
            advance(len(batch))
    ranked = tuple(sorted(found, key=lambda contingency: contingency.rank))
    return Screening(
        case.name, clearing, duration, assessment.criteria, ranked, case.left_out, notices(system)
    )
