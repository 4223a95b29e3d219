"""What a user may have to say about a recording in a table."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from powersim.formats.tables.layout import TableLayout
from powersim.formats.tables.names import locate
from powersim.formats.tables.options import TableOptions


@dataclass(frozen=True, kw_only=True)
class ReadOptions(TableOptions):
    """Without `mask`, zeros and stuck values are taken as signal.

    A model adds what it knows of its own channels, so that it holds from the first row: `never_zero` names
    those that stand far from 0, and `wraps` gives the angles that wrap, as `Recording.wraps` does.
    `not_angles` are those that the header gives in volts or amperes, whatever their names suggest.
    """

    mask: bool = True
    never_zero: tuple[str, ...] = ()
    wraps: Mapping[str, tuple[float, float]] = field(default_factory=dict, hash=False)
    not_angles: tuple[str, ...] = ()

    def for_table(self, layout: TableLayout) -> Self:
        """With the channels of `never_zero` and `wraps` as that table names them."""
        never_zero = locate(layout.names, self.never_zero, layout.source, layout.headers)
        angles = locate(layout.names, list(self.wraps), layout.source, layout.headers)
        return replace(
            self,
            never_zero=tuple(layout.names[k] for k in never_zero),
            not_angles=tuple(
                name
                for name, cells in zip(layout.names, layout.headers, strict=True)
                if cells[1:]
                and cells[-1].casefold() in ("v", "kv", "a", "ka")
                and "ang" not in name.casefold()
            ),
            wraps={layout.names[k]: wrap for k, wrap in zip(angles, self.wraps.values(), strict=True)},
        )
