"""A model's file: HDF5 without pickles, sealed with a checksum, with `format = "wam-monitor"`.

It holds the fields of `StoredMonitor` under their own names, arrays as datasets and single values as
attributes. The groups are:

- `parameters/`, with a group for each part of `Parameters`. runtime/parameters.py gives their shapes, and
  runtime/constants.py explains every number that is not learned.
- `arx/`, the baseline.
- `predictor/`, for the other recipes: `A`, `B`, `C`, `recurrences`, `context` and the conditioning, or a
  process network as in its own file.

Arrays over channels have the targets first, except `wraps`, which has zeros for what did not wrap. Older
versions are read into the same runtime with the constants of their time, and give the forecasts that they
gave. One differs: version 1 took 0 for a dropout even in a channel that can truly be 0, such as a flow.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from powersim.support.arrays import Floats, Ints
from powersim.support.files import PathLike
from powersim.support.hdf5 import Format, read_tree, write_tree
from wam.learning.arx import Arx
from wam.monitor.recipes import RECIPES, RecipeModel
from wam.monitor.runtime.constants import FORMAT_1, FORMAT_2, FORMAT_3, Constants
from wam.monitor.runtime.parameters import Parameters, channel_kinds, check
from wam.monitor.settings import MAX_HORIZON

MONITOR = Format("wam-monitor", 4)

_FARTHEST_REACH = 1.5

Part = TypeVar("Part")


@dataclass(frozen=True, eq=False)
class StoredMonitor:
    """`channels` are the targets and the inputs together, as the training data ordered them.

    `kind` is the recipe's name, or "pnn". `summary` says how training went, and `curve` holds its validation
    loss against the steps taken. `arx` is the baseline, fitted to the same samples. `wraps` gives the lowest
    value and the turn of each angle that wrapped in training. `delays` are the samples by which the targets,
    and then the inputs, arrive late.
    """

    kind: str
    targets: tuple[str, ...]
    inputs: tuple[str, ...]
    channels: tuple[str, ...]
    rate: float
    horizon: int
    parameters: Parameters = field(repr=False)
    arx: Arx = field(repr=False)
    delays: Ints = field(repr=False)
    predictor: RecipeModel | None = field(default=None, repr=False)
    summary: str = ""
    curve: Floats = field(default_factory=lambda: np.zeros((0, 2)), repr=False)
    wraps: Mapping[str, tuple[float, float]] = field(default_factory=dict, repr=False)

    @property
    def reaches_horizon(self) -> bool:
        """Whether the horizon plus the longest delay was learned, or is near enough to interpolate."""
        reach, learned = self.horizon + self.delays.max(), self.parameters.linear.horizons
        if self.predictor is not None:
            return bool(self.horizon >= 1 and reach == learned[-1])
        near = len(learned) >= 3 and reach <= _FARTHEST_REACH * learned[-1]
        return bool(self.horizon >= 1 and (near or reach in learned))


_PLAIN = ("kind", "targets", "inputs", "channels", "rate", "horizon", "summary", "curve", "delays")


def write_monitor(monitor: StoredMonitor, path: PathLike) -> None:
    tree = {name: getattr(monitor, name) for name in _PLAIN}
    tree["parameters"] = {name: part._asdict() for name, part in monitor.parameters._asdict().items()}
    tree["arx"] = vars(monitor.arx)
    tree["wraps"] = np.array([monitor.wraps.get(name, (0.0, 0.0)) for name in monitor.channels])
    with MONITOR.create(path) as file:
        write_tree(file, tree)
        if monitor.predictor is not None:
            monitor.predictor.save(file.create_group("predictor"))


def _from_format_1(tree: dict[str, Any]) -> dict[str, Any]:
    """The same model in the layout of format 2."""
    filters, watch, channels = tree["filters"], tree["watch"], len(tree["channels"])
    renamed = {"nonlinear": "bends", "weights": "paths", "neighbours": "kinship", "bridge_time": "patience"}
    kinds = channel_kinds(tree["targets"] + tree["inputs"], filters["centre"], filters["spread"])
    parameters = {
        "channels": filters | kinds,
        "linear": filters | {name: filters[old] for name, old in renamed.items()},
        "correction": tree["correction"],
        "calibration": watch
        | {"factor": [watch["factor"]], "drift": [watch["drift"]] * 2, "event_gain": 0.0},
        "constants": FORMAT_1._asdict(),
    }
    return tree | {
        "parameters": parameters,
        "wraps": np.zeros((channels, 2)),
        "delays": np.zeros(channels, np.int64),
    }


def _from_format_2(tree: dict[str, Any]) -> dict[str, Any]:
    """Witnesses would change its forecasts, and so would another alarm, which steers the adaptation."""
    parameters, count = tree["parameters"], len(tree["channels"])
    parameters["channels"] |= {"witnesses": np.zeros(count), "original": np.arange(count)}
    parameters["constants"] = Constants(**FORMAT_2)._asdict() | parameters["constants"]
    return tree


def _from_format_3(tree: dict[str, Any]) -> dict[str, Any]:
    tree["parameters"]["calibration"]["chart_variance"] = np.ones(len(tree["targets"]))
    tree["parameters"]["constants"] |= FORMAT_3
    return tree


def _typed(kind: type[Part], stored: Mapping[str, Any]) -> Part:
    """With exactly the types that the kernel was compiled for."""

    def typed(value: Any, annotation: Any) -> Any:
        if annotation in (bool, int, float):
            return annotation(value)
        values = np.array(value, dtype=np.float64, order="C")
        return tuple(values.tolist()) if annotation == tuple[float, ...] else values

    return kind(
        **{name: typed(stored[name], annotation) for name, annotation in kind.__annotations__.items()}
    )


def _check(monitor: StoredMonitor) -> None:
    channels, targets, horizons = (
        len(monitor.channels),
        len(monitor.targets),
        monitor.parameters.linear.horizons,
    )
    check(monitor.parameters, channels, targets)
    if monitor.delays.shape != (channels,) or monitor.delays.dtype != np.int64 or monitor.delays.min() < 0:
        raise ValueError("its delays do not match its channels")
    if not (targets and monitor.reaches_horizon and horizons[-1] <= MAX_HORIZON and monitor.rate > 0):
        raise ValueError(
            f"its horizon is {monitor.horizon} and its rate {monitor.rate}, with {targets} targets"
        )
    if sorted(monitor.channels) != sorted(monitor.targets + monitor.inputs):
        raise ValueError("its channels are not its targets and inputs")
    trial = np.nan_to_num(monitor.parameters.channels.rest)[None]
    if monitor.predictor is not None and monitor.predictor.advance(trial, None)[0].shape != (1, targets):
        raise ValueError("its predictor does not match its targets")
    columns, *outputs = monitor.arx.coefficients.shape
    scaled = monitor.arx.gain.shape == monitor.arx.centre.shape == (channels,)
    if outputs != [len(horizons), targets] or (columns - 1) % channels or not scaled:
        raise ValueError("its ARX baseline does not match its channels")


def read_monitor(path: PathLike) -> StoredMonitor:
    with MONITOR.open(path) as file, MONITOR.reading(path):
        tree = read_tree(file)
        for migrate in (_from_format_1, _from_format_2, _from_format_3)[tree["format_version"] - 1 :]:
            tree = migrate(tree)
        parts = {
            name: _typed(kind, tree["parameters"][name]) for name, kind in Parameters.__annotations__.items()
        }
        wraps = zip(tree["channels"], tree["wraps"].tolist(), strict=True)
        monitor = StoredMonitor(
            **{name: tree[name] for name in _PLAIN},
            parameters=Parameters(**parts),
            arx=Arx(**tree["arx"]),
            predictor=None if tree["kind"] == "default" else RECIPES[tree["kind"]].load(file["predictor"]),
            wraps={name: (lowest, turn) for name, (lowest, turn) in wraps if turn},
        )
        _check(monitor)
    return monitor
