"""The list of known models."""

import pickle
import runpy
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import numpy as np

from powersim.cases.case import Device
from powersim.support.arrays import Floats
from powersim.support.errors import InputError
from powersim.support.files import PathLike

Slot = Literal[
    "machine",
    "exciter",
    "stabilizer",
    "governor",
    "compensator",
    "converter",
    "electrical",
    "plant",
    "drivetrain",
    "aerodynamics",
    "pitch",
    "torque",
    "svc",
    "wadc",
    "load",
]
Equations = TypeVar("Equations", bound=Callable[..., Any])


class Parameters:
    """A model's parameters as attributes, each an array over members and scenarios, on the machine's base."""

    def __init__(self, values: dict[str, Floats]) -> None:
        self.__dict__.update(values)

    def __getattr__(self, name: str) -> Floats:
        raise AttributeError(f"the model declares no parameter {name}")


@dataclass(frozen=True, eq=False)
class Model:
    """`texts` are the parameters that hold an ID. The last `optional` may be left off."""

    name: str
    slot: Slot
    parameters: tuple[str, ...]
    texts: frozenset[str]
    optional: int
    equations: Callable[..., Any]

    @property
    def is_built_in(self) -> bool:
        return str(self.equations.__module__).startswith("powersim.models.")

    def __reduce__(self) -> tuple[Any, ...]:
        """A user's model goes to a Dask worker with its code, since its file may not be there."""
        import cloudpickle

        if not self.is_built_in and (module := sys.modules.get(self.equations.__module__)):
            cloudpickle.register_pickle_by_value(module)
        return _unpickled_model, (cloudpickle.dumps(tuple(vars(self).values())),)

    def parameters_of(self, devices: Sequence[Device], factors: Mapping[str, Floats]) -> Parameters:
        """`factors[name][member, scenario]` scale the parameters that they name."""
        for device in devices:
            if len(device.parameters) != len(self.parameters):
                raise InputError(
                    f"{self.name} takes {len(self.parameters)} values, not {len(device.parameters)}"
                )
        table = np.array([device.parameters for device in devices], object if self.texts else float).T[
            :, :, None
        ]
        values: dict[str, Any] = dict(zip(self.parameters, table, strict=True))
        if self.texts:
            values = {name: own.astype(str if name in self.texts else float) for name, own in values.items()}
        values |= {name: values[name] * factor for name, factor in factors.items() if name in values}
        return Parameters(values)


def _unpickled_model(fields: bytes) -> Model:
    return Model(*pickle.loads(fields))


MODELS: dict[str, Model] = {}


def model(slot: Slot, parameters: str, *other_names: str) -> Callable[[Equations], Equations]:
    """Register a function as the dyr model of its name.

    `parameters` lists their names in dyr order, with those that hold an ID in single quotes. Those in
    square brackets at the end are zero where a record stops short of them.
    """
    if slot not in get_args(Slot):
        raise InputError(f"a model's slot must be one of {', '.join(get_args(Slot))}, not {slot!r}")
    names = tuple(name.strip("'[]") for name in parameters.split())
    texts = frozenset(name for name in names if f"'{name}'" in parameters)
    optional = len(parameters.partition("[")[2].split())

    def register(equations: Equations) -> Equations:
        for name in (equations.__name__.upper(), *other_names):
            MODELS[name] = Model(name, slot, names, texts, optional, equations)
        return equations

    return register


def load_models(path: PathLike) -> None:
    """Run a Python file that defines models with `@model`."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    try:
        runpy.run_path(str(path), run_name="users_models")
    except Exception as error:
        raise users_error(f"{path} cannot be loaded", error, str(path)) from error


def users_error(what: str, error: Exception, source: str) -> InputError:
    """A failure in a user's own code, with the last line of `source` that it passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == source]
    place = f" ({source}, line {lines[-1]})" if lines else ""
    return InputError(f"{what}{place}: {type(error).__name__}: {error}")
