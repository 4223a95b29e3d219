"""The list of known models."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from powersim.support.arrays import Floats

Slot = Literal["machine", "exciter", "stabilizer", "governor"]
Equations = TypeVar("Equations", bound=Callable[..., Any])


class Parameters:
    """A model's parameters as attributes, each an array over units and scenarios, on the machine's base."""

    def __init__(self, values: dict[str, Floats]) -> None:
        self.__dict__.update(values)

    def __getattr__(self, name: str) -> Floats:
        raise AttributeError(f"the model declares no parameter {name}")


@dataclass(frozen=True)
class Model:
    name: str
    slot: Slot
    parameters: tuple[str, ...]
    equations: Callable[..., Any]


MODELS: dict[str, Model] = {}


def model(slot: Slot, parameters: str) -> Callable[[Equations], Equations]:
    """Register a function as the dyr model of its name. `parameters` lists their names in dyr order."""

    def register(equations: Equations) -> Equations:
        name = equations.__name__.upper()
        MODELS[name] = Model(name, slot, tuple(parameters.split()), equations)
        return equations

    return register
