"""A feed's state in a file of its own, apart from the model, with `format = "wam-feed"`.

The attribute `model` is a digest of the model and its delays. The datasets are the fields of `FeedState` and,
since version 2, the oscillation detector's ambient power.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from powersim import InputError
from powersim.support.files import PathLike
from powersim.support.hdf5 import Format
from wam.monitor.runtime.parameters import Calibration, Channels
from wam.monitor.runtime.program import Program

FEED_STATE = Format("wam-feed", 3)


def leaves(tree: Any, path: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    """The arrays and numbers in nested tuples, each named by the fields that lead to it."""
    if isinstance(tree, tuple):
        for name, branch in zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True):
            yield from leaves(branch, f"{path}.{name}" if path else str(name))
    elif tree is not None:
        yield path, np.asarray(tree)


def _fingerprint(program: Program) -> str:
    """Of what was learned and of the delays, and not of what is computed from them, which may round apart."""
    measured = program.channels[: Channels._fields.index("witnesses")]
    calibrated = program.calibration[: Calibration._fields.index("chart_variance")]
    given = measured, program.linear, program.correction, calibrated, program.waits, program.reach
    return hashlib.sha256(b"".join(values.tobytes() for _, values in leaves(given))).hexdigest()


def save_state(path: PathLike, program: Program, state: dict[str, NDArray[Any]]) -> None:
    FEED_STATE.save(path, {"model": _fingerprint(program), **state})


def restore_state(path: PathLike, program: Program, state: dict[str, NDArray[Any]]) -> None:
    """Overwrite the arrays of `state`, whose counters the kernel will use as indices.

    What an older file, or a feed without the detector, did not hold stays as it is in a new feed.
    """
    with FEED_STATE.load(path) as stored:
        if stored["model"] != _fingerprint(program):
            raise InputError(f"{path} was saved with another model, or with other delays")
        limits = {"memory_age": len(program.fading), "factor_at": len(program.calibration.factor)}
        for name, values in state.items():
            if name.startswith("oscillations") and name not in stored:
                continue
            if stored[name].shape != values.shape:
                raise ValueError(f"its {name} does not fit the model")
            fields = stored[name].dtype.names or ()
            values[list(fields) or ...] = stored[name]
            for field in fields:
                counts = values[field]
                if counts.dtype.kind == "i" and ((counts < 0) | (counts >= limits.get(field, 2**62))).any():
                    raise ValueError(f"its {field} is impossible")
