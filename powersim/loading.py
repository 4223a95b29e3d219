"""Get a case by its name or from its files."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from powersim.cases.case import Case, ZipShares
from powersim.cases.dyr import attach_dynamics
from powersim.cases.kundur import DESCRIPTIONS, kundur
from powersim.cases.raw import RawReader
from powersim.support.errors import InputError
from powersim.support.files import PathLike


def is_built_in(case: PathLike) -> bool:
    return str(case).lower() in DESCRIPTIONS


def _shares(name: str, shares: Sequence[float] | None, default: ZipShares) -> ZipShares:
    if shares is None:
        return default
    total = sum(shares)
    if (
        len(shares) != 3
        or min(shares) < 0
        or not any(math.isclose(total, t, rel_tol=0.011) for t in (1, 100))
    ):
        raise InputError(f"{name} needs three shares Z,I,P that add up to 1 or to 100, not {list(shares)}")
    return shares[0] / total, shares[1] / total, shares[2] / total


def load_case(
    case: PathLike,
    dyr: PathLike | None = None,
    *,
    skip_unknown: bool = False,
    load_p: Sequence[float] | None = None,
    load_q: Sequence[float] | None = None,
    strict_psse: bool | None = None,
    models: Iterable[PathLike] = (),
    controller: PathLike | None = None,
) -> Case:
    """Load a built-in case, or a PSS/E raw file with the dyr file that dynamics need.

    `load_p` and `load_q` are the loads' shares of constant impedance, current and power in the dynamics.
    `skip_unknown` leaves out what is not modelled or cannot start, and lists it in `skipped`.
    `strict_psse` follows PSS/E where its conventions differ from the textbook's. That is the default for
    files, and not for built-in cases. `models` are Python files that define further dynamic models.
    `controller` is the file of a wide-area damping controller.
    """
    if models or dyr is not None:  # a power flow does not wait for these imports
        from powersim.models import MODELS
        from powersim.models.registry import load_models
    for path in [models] if isinstance(models, str | os.PathLike) else models:
        load_models(path)
    if is_built_in(case):
        loaded = kundur(str(case).lower())
        units = {(unit.bus, unit.id) for unit in loaded.generators}
    elif Path(case).exists():
        reader = RawReader(Path(case))
        loaded, units = reader.case(skip_unknown), reader.unit_names
    else:
        raise InputError(f"{case} is neither a file nor a built-in case ({', '.join(DESCRIPTIONS)})")
    if dyr is not None:
        loaded = attach_dynamics(loaded, Path(dyr), MODELS, units, skip_unknown)
    loaded = replace(
        loaded,
        load_p=_shares("`load_p`", load_p, loaded.load_p),
        load_q=_shares("`load_q`", load_q, loaded.load_q),
        strict_psse=not is_built_in(case) if strict_psse is None else strict_psse,
    )
    if skip_unknown and loaded.machines:
        from powersim.engine.prepared import without_stuck_controllers

        loaded = without_stuck_controllers(loaded)
    if controller is not None:
        from powersim.controller import with_controller

        loaded = with_controller(loaded, controller)
    return loaded
