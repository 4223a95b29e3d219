"""What a user may choose about training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from powersim.support.errors import InputError, require_at_most

MAX_HORIZON = 10_000
MAX_HORIZONS = 32
MAX_STEPS = 10_000_000

RecipeName = Literal["default", "paper"]
ModelName = Literal["srn", "pnn"]
ContextName = Literal["reset", "carry"]
Part = Literal[
    "swarm",
    "refinement",
    "network",
    "adaptation",
    "bends",
    "hindsight",
    "input-clock",
    "gate",
    "whitening",
    "blend",
]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `wam train`. None leaves a choice to the recipe.

    horizon: samples ahead that `predict` answers for. `also_horizons` are learned and evaluated beside it.
    targets, inputs: globs. The inputs default to `dvref_*`, where there are any, and `()` means none.
    iterations: of each swarm.
    steps: of gradient refinement, at most.
    samples: the most that are drawn from the data.
    without: parts of the default recipe to leave out, to see what each earns.
    """

    horizon: int = 1
    also_horizons: Sequence[int] = (1, 2, 5, 10)
    targets: str | Sequence[str] = "dw_*"
    inputs: str | Sequence[str] | None = None
    model: ModelName = "srn"
    recipe: RecipeName = "default"
    optimizer: str = "pso-qi"
    iterations: int | None = None
    hidden: int | None = None
    recurrences: int | None = None
    context: ContextName = "reset"
    steps: int | None = None
    samples: int | None = None
    without: Sequence[Part] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        choices: list[tuple[str, str, object]] = [
            ("model", self.model, ModelName),
            ("recipe", self.recipe, RecipeName),
        ]
        choices += [("context", self.context, ContextName), *(("without", p, Part) for p in self.without)]
        for name, value, allowed in choices:
            if value not in get_args(allowed):
                raise InputError(f"{name} must be one of {', '.join(get_args(allowed))}, not {value!r}")
        lowest = {"hidden": 1, "recurrences": 1, "iterations": 0, "steps": 1, "samples": 100, "seed": 0}
        amounts = [(name, getattr(self, name), low) for name, low in lowest.items()]
        for name, amount, low in [*amounts, *(("horizon", h, 1) for h in self.horizons)]:
            if amount is not None and (amount < low or amount != int(amount)):
                raise InputError(f"{name} must be a whole number of at least {low}, not {amount}")
        require_at_most("samples of horizon", self.horizons[-1], MAX_HORIZON)
        require_at_most("horizons", len(self.horizons), MAX_HORIZONS)
        require_at_most("gradient steps", self.steps or 0, MAX_STEPS)
        if self.context == "carry" and self.kind != "paper":
            raise InputError("--context carry is a reading of the paper's network; add --recipe paper")

    @property
    def horizons(self) -> tuple[int, ...]:
        """All that are learned, in order. The alarm and the bridging of dropouts need the first, 1."""
        return tuple(sorted({1, self.horizon, *(self.also_horizons if self.kind == "default" else ())}))

    @property
    def kind(self) -> str:
        """Which of default, paper and pnn is trained."""
        return self.recipe if self.model == "srn" else self.model
