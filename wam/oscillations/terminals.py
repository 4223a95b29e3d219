"""The places at which power is measured, and the map that can name their channels."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from powersim import InputError
from powersim.support.errors import require_at_most
from powersim.support.files import PathLike

MAX_MAP_BYTES = 10_000_000
PARTS = ("vm", "va", "im", "ia", "p", "q", "frequency")


@dataclass(frozen=True, kw_only=True)
class Terminal:
    """A generator, or one end of a branch. The fields from `vm` to `frequency` are channels' names.

    It needs `va` or `frequency`, and either `p` or all of `vm`, `va`, `im` and `ia`. A branch's power flows
    out of `bus`, towards `to` where that is known. `angles` is their unit, where nothing else shows it.
    """

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    name: str
    vm: str | None = None
    va: str | None = None
    im: str | None = None
    ia: str | None = None
    p: str | None = None
    q: str | None = None
    frequency: str | None = None
    bus: str | None = None
    to: str | None = None
    generator: bool = False
    angles: Literal["deg", "rad"] | None = None

    @property
    def channels(self) -> dict[str, str]:
        return {part: name for part in PARTS if (name := getattr(self, part))}

    @property
    def is_whole(self) -> bool:
        return bool((self.va or self.frequency) and (self.p or (self.vm and self.va and self.im and self.ia)))


def read_map(path: PathLike) -> Sequence[Terminal]:
    """A TOML file with one table for each terminal, headed by its name."""
    import pydantic  # slow to import

    require_at_most(f"bytes in {path}", Path(path).stat().st_size, MAX_MAP_BYTES)
    try:
        tables = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error
    if not tables:
        raise InputError(f"{path} names no terminal")
    terminals, adapter = [], pydantic.TypeAdapter(Terminal)
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise InputError(
                f'{path}: `{name}` stands under no terminal; head each with its name, as ["Unit 1"]'
            )
        fields = {key.lower(): str(value) if type(value) is int else value for key, value in table.items()}
        if "angles" in fields:
            fields["angles"] = str(fields["angles"]).lower()
        try:
            terminals.append(adapter.validate_python({"name": name, **fields}))
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            known = ", ".join((*PARTS, "bus", "to", "generator", "angles"))
            problem = (
                f"is not one of {known}" if first["type"].startswith("unexpected") else first["msg"].lower()
            )
            raise InputError(f"{path}, [{name}]: '{first['loc'][0]}' {problem}") from error
    return terminals
