"""What a user may choose about a process neural network."""

from dataclasses import dataclass
from typing import Literal, get_args

from powersim.support.errors import require_choice, require_whole

MAX_INPUTS = 5000
MAX_VALUES = 200_000_000
MAX_OUTPUTS = 1000
FEWEST_SAMPLES = 10
MAX_HIDDEN = 1000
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
        require_choice("method", self.method, get_args(Method))
        require_choice("recipe", self.recipe, get_args(RecipeName))
        require_whole("hidden", self.hidden, 1, MAX_HIDDEN)
        require_whole("order", self.order, 1)
        require_whole("iterations", self.iterations, 0, MAX_STEPS)
        require_whole("steps", self.steps, 1, MAX_STEPS)
        require_whole("members", self.members, 1, MAX_MEMBERS)
        require_whole("seed", self.seed, 0)
