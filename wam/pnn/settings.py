"""What a user may choose about a process neural network."""

from dataclasses import dataclass
from typing import Literal, get_args

from powersim.support.errors import InputError, require_at_most

MAX_TIMES = 2000
MAX_INPUTS = 5000
MAX_VALUES = 200_000_000
MAX_OUTPUTS = 1000
MAX_GAUSSIAN_VALUES = 50_000_000
FEWEST_SAMPLES = 10
MAX_HIDDEN = 1000
MAX_ORDER = 200
MAX_STEPS = 10_000_000
MAX_MEMBERS = 100

Method = Literal["pso-lm", "bfe-lm", "bpnn"]
RecipeName = Literal["default", "paper"]


@dataclass(kw_only=True, eq=False)
class Settings:
    """None leaves a choice to the recipe.

    hidden, order: fix the count of neurons m and of Gaussians k, which PSO-LM otherwise searches.
    iterations: of the swarm.
    steps: of back-propagation.
    members: networks that the default recipe averages.
    """

    method: Method = "pso-lm"
    recipe: RecipeName = "default"
    hidden: int | None = None
    order: int | None = None
    iterations: int | None = None
    steps: int | None = None
    members: int | None = None
    seed: int = 0

    def check(self) -> None:
        for name, value, allowed in (("method", self.method, Method), ("recipe", self.recipe, RecipeName)):
            if value not in get_args(allowed):
                raise InputError(f"{name} must be one of {', '.join(get_args(allowed))}, not {value!r}")
        ranges = {
            "hidden": (1, MAX_HIDDEN),
            "order": (1, MAX_ORDER),
            "iterations": (0, MAX_STEPS),
            "steps": (1, MAX_STEPS),
            "members": (1, MAX_MEMBERS),
            "seed": (0, 2**63 - 1),
        }
        for name, (low, high) in ranges.items():
            if (amount := getattr(self, name)) is not None:
                if amount < low or amount != int(amount):
                    raise InputError(f"{name} must be a whole number of at least {low}, not {amount}")
                require_at_most(f"as {name}", amount, high)
