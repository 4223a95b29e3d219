"""Keep the work that does not change between runs of one case."""

from functools import lru_cache

from powersim.cases.case import Case
from powersim.engine.fast import step_control
from powersim.engine.grid import Grid
from powersim.engine.layout import StepControl
from powersim.engine.system import Features, System


@lru_cache(maxsize=4)
def grid_of(case: Case) -> Grid:
    return Grid(case)


@lru_cache(maxsize=8)
def nominal_system(case: Case, features: Features) -> tuple[System, StepControl]:
    """The case at its own power flow, checked to start at rest."""
    grid = grid_of(case)
    system = System(grid, grid.point, features)
    system.require_steady_start()
    grid.groups = system.unit_groups  # spares later systems the search for like units
    return system, step_control(system)
