"""Keep the work that does not change between runs of one case."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from powersim.cases.case import MAIN_SLOTS, Case, Omission
from powersim.engine.equipment import Features
from powersim.engine.findings import cannot_start, remarks
from powersim.engine.grid import Grid
from powersim.engine.step_limits import StepLimits, step_limits
from powersim.engine.system import System
from powersim.models import MODELS
from powersim.models.registry import Model
from powersim.support.errors import InputError

_PROBLEMS_SHOWN = 12


def models_of(case: Case) -> dict[str, Model]:
    """The case's models as they are defined now."""
    return {name: MODELS[name] for name in sorted(case.model_names) if name in MODELS}


def grid_of(case: Case, models: Mapping[str, Model] | None = None) -> Grid:
    """A case's grid, which is made anew once one of its models is redefined."""
    return _grid(case, tuple((models or models_of(case)).items()))


@lru_cache(maxsize=4)
def _grid(case: Case, models: tuple[tuple[str, Model], ...]) -> Grid:
    return Grid(case, dict(models))


@lru_cache(maxsize=8)
def _traced(grid: Grid, features: Features) -> System:
    system = System(grid, grid.point, features)
    # This spares later systems the search for like units.
    grid.families = [
        p.family.elements[0].members for p in system.placed if p.family.elements[0].kind == "generator"
    ]
    return system


@lru_cache(maxsize=8)
def nominal_system(grid: Grid, features: Features) -> System:
    """The case at its own power flow, checked to start at rest."""
    system = _traced(grid, features)
    if cannot_start(system)[0]:
        first_problems: dict[str, str] = {}  # a unit's first problem is the cause of its others
        for problem in remarks(system, "problems"):
            first_problems.setdefault(problem.name, problem.text)
        lines = list(first_problems.values())
        if len(lines) > _PROBLEMS_SHOWN:
            lines[_PROBLEMS_SHOWN:] = [f"and {len(lines) - _PROBLEMS_SHOWN} more"]
        raise InputError(
            "\n  ".join([f"case {grid.case.name} cannot start from its power flow:", *lines])
            + "\nCorrect the data. `skip_unknown=True` leaves out controllers that cannot start"
        )
    return system


@lru_cache(maxsize=8)
def nominal_limits(system: System, width: int) -> StepLimits:
    return step_limits(system, width)


def without_stuck_controllers(case: Case) -> Case:
    """Leave out, and list, the controllers that have no steady state at the case's power flow."""
    grid = grid_of(case)
    stuck: dict[tuple[str, str], Omission] = {}
    for problem in remarks(_traced(grid, Features()), "problems"):
        if problem.slot not in (*MAIN_SLOTS, "load"):
            omission = Omission(
                f"{problem.model} that cannot start", f"{problem.text}, so it is left out", problem.name
            )
            stuck.setdefault((problem.name, problem.slot), omission)
    if not stuck:
        return case
    generators = tuple(
        replace(
            unit, devices={slot: one for slot, one in unit.devices.items() if (unit.name, slot) not in stuck}
        )
        for unit in case.generators
    )
    return replace(case, generators=generators, omissions=(*case.omissions, *stuck.values()))
