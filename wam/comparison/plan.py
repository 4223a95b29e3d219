"""What is compared: every optimiser, at both budgets, at every point of a sweep."""

import itertools
import math
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from powersim.support.errors import InputError, require_at_most
from powersim.support.files import PathLike
from wam.srn.network import Context
from wam.srn.two_step import Recipe
from wam.swarm.rules import Replaced, rule_for
from wam.swarm.search import plan

MAX_SWEEP_POINTS = 1_000

Budget = Literal["iterations", "evaluations"]
Value = TypeVar("Value")
Choices = Annotated[
    list[Value],
    BeforeValidator(lambda given: given if isinstance(given, list | range) else [given]),
    Field(min_length=1),
]
Count = Annotated[int, Field(strict=True, ge=1)]
Positive = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)]
Beta = Annotated[
    tuple[Positive, Positive],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else (given,) * 2),
]

# The settings that belong to some update rules. All others belong to the recipe.
_RULE_SETTINGS = {
    "offspring": {"pso-qi"},
    "share": {"pso-qi"},
    "replaces": {"pso-qi"},
    "beta": {"pso-qi", "qpso"},
}


class Sweep(BaseModel):
    """The values to try for each setting. Those left out keep the paper's."""

    model_config = ConfigDict(extra="forbid")

    particles: Choices[Count] = []
    iterations: Choices[Count] = []
    hidden: Choices[Count] = []
    recurrences: Choices[Count] = []
    context: Choices[Context] = []
    initial_range: Choices[Positive] = []
    offspring: Choices[Count] = []
    beta: Choices[Beta] = []
    share: Choices[Positive] = []
    replaces: Choices[Replaced] = []

    def points(self) -> list[dict[str, Any]]:
        """Every combination."""
        axes = {name: list(dict.fromkeys(values)) for name, values in self if values}
        require_at_most("sweep points", math.prod(map(len, axes.values())), MAX_SWEEP_POINTS)
        return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def read_sweep(source: PathLike | None, settings: Mapping[str, Any]) -> Sweep:
    """A TOML file's settings, if there is one, with `settings` in place of those that both give."""
    try:
        stored = {} if source is None else tomllib.loads(Path(source).read_text(encoding="utf-8-sig"))
        if source is not None and not stored:
            raise InputError(f"{source} holds no settings; write lines such as particles = [10, 30]")
        return Sweep.model_validate(stored | dict(settings))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{source} is not a TOML file in UTF-8: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        key, unknown = first["loc"][0], first["type"] == "extra_forbidden"
        problem = f"no such setting; choose from {', '.join(Sweep.model_fields)}" if unknown else first["msg"]
        raise InputError(f"{'' if key in settings else f'{source}: '}{key}: {problem}") from error


@dataclass(frozen=True)
class Arm:
    """One optimiser at one budget and sweep point. Arms with equal recipes share their trials."""

    optimizer: str
    budget: Budget
    settings: dict[str, Any]
    recipe: Recipe

    @property
    def setting(self) -> str:
        """The sweep point as text."""
        return ", ".join(f"{name}={value}" for name, value in self.settings.items())


def _recipe(optimizer: str, budget: Budget, settings: dict[str, Any]) -> Recipe:
    own = {name: value for name, value in settings.items() if optimizer in _RULE_SETTINGS.get(name, ())}
    rule = replace(rule_for(optimizer), **own)  # type: ignore[type-var]
    recipe = Recipe(
        optimizer=rule, **{name: settings[name] for name in settings.keys() - _RULE_SETTINGS.keys()}
    )
    iterations, evaluations = plan(rule, recipe.particles, recipe.iterations, None)
    if budget == "evaluations":
        # What plain PSO spends, so that offspring are paid for with fewer iterations.
        iterations, evaluations = plan(rule, recipe.particles, None, recipe.particles * (iterations + 1))
    return replace(recipe, iterations=iterations, evaluations=evaluations)


def arms(optimizers: Sequence[str], sweep: Sweep) -> list[Arm]:
    """By sweep point, then budget, then optimiser."""
    if not optimizers:
        raise InputError("name at least one optimiser")
    for name, users in _RULE_SETTINGS.items():
        if getattr(sweep, name) and users.isdisjoint(optimizers):
            raise InputError(
                f"{name} is a setting of {' and '.join(sorted(users))}, which is not being compared"
            )
    budgets: tuple[Budget, ...] = "iterations", "evaluations"
    return [
        Arm(optimizer, budget, settings, _recipe(optimizer, budget, settings))
        for settings, budget, optimizer in itertools.product(
            sweep.points(), budgets, dict.fromkeys(optimizers)
        )
    ]
