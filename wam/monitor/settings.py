"""What a user may choose about training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from powersim.support.errors import InputError, require_at_most, require_choice, require_whole

MAX_HORIZON = 10_000
MAX_HORIZONS = 32
MAX_STEPS = 10_000_000

RecipeName = Literal["default", "paper", "swarm"]
ModelName = Literal["srn", "pnn"]
ContextName = Literal["reset", "carry"]
Part = Literal[
    "swarm", "refinement", "network", "adaptation", "bends", "hindsight", "input-clock", "gate", "blend"
]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `wam train`. None leaves a choice to the recipe.

    horizon: samples ahead that `predict` answers for. `also_horizons` are learned and evaluated beside it.
    targets, inputs: globs. The targets default to `dw_*`, or else to the speeds or the frequencies that the
        names show. The inputs default to `dvref_*`, where there are any, and `()` means none.
    delays: the seconds by which channels arrive late, by glob, in the data and in use.
    iterations: of each swarm.
    steps: of gradient refinement, at most.
    samples: the most that are read from the data. The default recipe reads all, in bounded memory.
    seconds: by which the gradient steps end, however many they have made.
    truth: learn to predict a dataset's noise-free truth, from its measurements.
    without: parts of the default recipe to leave out, to see what each earns.
    """

    horizon: int = 1
    also_horizons: Sequence[int] = (1, 2, 5, 10)
    targets: str | Sequence[str] | None = None
    inputs: str | Sequence[str] | None = None
    delays: Mapping[str, float] = field(default_factory=dict, hash=False)
    model: ModelName = "srn"
    recipe: RecipeName = "default"
    optimizer: str = "pso-qi"
    iterations: int | None = None
    hidden: int | None = None
    recurrences: int | None = None
    context: ContextName = "reset"
    steps: int | None = None
    samples: int | None = None
    seconds: float | None = None
    truth: bool = False
    without: Sequence[Part] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("model", self.model, get_args(ModelName))
        require_choice("recipe", self.recipe, get_args(RecipeName))
        require_choice("context", self.context, get_args(ContextName))
        for part in self.without:
            require_choice("without", part, get_args(Part))
        for name, least in {
            "hidden": 1,
            "recurrences": 1,
            "iterations": 0,
            "samples": 100,
            "seed": 0,
        }.items():
            require_whole(name, getattr(self, name), least)
        for horizon in (self.horizon, *self.also_horizons):
            require_whole("horizon", horizon, 1, MAX_HORIZON)
        require_whole("steps", self.steps, 1, MAX_STEPS)
        if self.seconds is not None and not self.seconds > 0:
            raise InputError(f"`seconds` must be above 0, not {self.seconds}")
        if (self.truth or self.seconds) and self.kind != "default":
            raise InputError("`truth=True` and `seconds` are options of the default recipe")
        require_at_most("horizons", len(self.horizons), MAX_HORIZONS)
        if self.recipe == "swarm" and self.model == "pnn":
            raise InputError('`recipe="swarm"` trains the SRN; a process network has default and paper')
        if self.context == "carry" and self.kind != "paper":
            raise InputError('`context="carry"` is a reading of the network of `recipe="paper"`; add that')

    @property
    def horizons(self) -> tuple[int, ...]:
        """All that are learned, in order. The alarm and the bridging of dropouts need the first, 1."""
        return tuple(sorted({1, self.horizon, *(self.also_horizons if self.kind == "default" else ())}))

    @property
    def kind(self) -> str:
        """Which of default, paper, swarm and pnn is trained."""
        return self.recipe if self.model == "srn" else self.model
