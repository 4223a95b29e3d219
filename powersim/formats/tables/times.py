"""Find a table's time column, and read it as seconds."""

import math
import re
from collections.abc import Sequence
from datetime import datetime
from itertools import islice

import numpy as np

from powersim.formats.tables.cells import STAMP, CellKind, kind_of
from powersim.formats.tables.layout import TableLayout
from powersim.formats.tables.names import folded, listing, locate_one, words
from powersim.formats.tables.options import SECONDS_PER, TableOptions
from powersim.formats.tables.stamps import StampReader
from powersim.formats.tables.table import Table
from powersim.support.arrays import Floats, spans
from powersim.support.errors import InputError

_TIME_WORDS = {"time", "times", "timestamp", "datetime", "tnow", "zeit", "temps", "tiempo", "tempo", "tid"}
_WEAK_WORDS = {"t", "ts", "seconds", "secs", "sec", "elapsed", "epoch", "utc", "date"}
_UNIT_WORDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("us", "\u03bcs", "usec", "microseconds"), "us"),
    **dict.fromkeys(("ns", "nanoseconds"), "ns"),
    **dict.fromkeys(("min", "minutes"), "min"),
    **dict.fromkeys(("h", "hr", "hours"), "h"),
    "days": "days",
    "ticks": "ticks",
}
_FILLERS = {"in", "of", "stamp", "unix", *_UNIT_WORDS, *_WEAK_WORDS}
# Unix times, and the ticks that Windows and .NET count from the years 1601 and 1, are told by their size.
_EPOCH_UNITS = ((7e17, "ns"), (1e17, "ticks"), (1e14, "us"), (1e11, "ms"))
_UNIX_SECONDS = 1e8
_DAY_NUMBERS = ((32_874, 73_051), (726_834, 767_011))  # 1990 to 2100, in a spreadsheet and in MATLAB
_SHORTEST_STEP_IN_MS = 3.9


def _time_rank(cells: Sequence[str]) -> int:
    """How surely a header names the time: "Time [s]" above "t" above "Run time of relay"."""
    ranks = [0]
    for cell in cells:
        own = set(words(cell))
        if own & _TIME_WORDS:
            ranks.append(3 if own <= _TIME_WORDS | _FILLERS else 1)
        elif own & _WEAK_WORDS and own <= _FILLERS and not re.search(r"\d", cell):
            ranks.append(2)
    return max(ranks)


def _time_columns(layout: TableLayout, options: TableOptions) -> tuple[int, ...]:
    """The time's column, or a date column and a clock column, or none."""
    stamps = {k: STAMP.fullmatch(c) for k, c in enumerate(layout.first_cells) if kind_of(c) is CellKind.STAMP}
    dates = [k for k, stamp in stamps.items() if stamp and not stamp["hour"]]
    clocks = [k for k, stamp in stamps.items() if stamp and not stamp["date"]]
    if options.time is not None:
        if folded(options.time) == "none":
            return ()
        column = locate_one(layout.names, options.time, layout.source, layout.headers)
        return (*dates[:1], column) if column in clocks else (column,)
    if layout.origin:
        return (0,)
    ranks = [_time_rank(cells) for cells in layout.headers]
    numeric = [k for k, rank in enumerate(ranks) if rank and k not in stamps]
    numeric = [k for k in numeric if kind_of(layout.first_cells[k]) is not CellKind.TEXT or ranks[k] > 1]
    best = [k for k in numeric if ranks[k] == max(ranks[j] for j in numeric)]
    whole = sorted((k for k in stamps if k not in dates + clocks), key=lambda k: -ranks[k])
    if not best or (ranks[best[0]] == 1 and (whole or clocks)) or (whole and ranks[whole[0]] == 3):
        return tuple(whole[:1] or dates[:1] + clocks[:1])
    if len({layout.headers[k] for k in best}) > 1:
        candidates = listing([layout.names[k] for k in best])
        raise InputError(f"{layout.source}: any of {candidates} could be the time; choose one with `time`")
    return (best[0],)


class TimeColumn:
    """Turns the cells of a table's time into seconds. Date-times count from the first one."""

    def __init__(self, layout: TableLayout, options: TableOptions, columns: tuple[int, ...]) -> None:
        self.source, self.columns, self.names = layout.source, columns, [layout.names[k] for k in columns]
        first = layout.first_cells[columns[0]]
        self.stamps = StampReader(options.day_first) if kind_of(first) is CellKind.STAMP else None
        stated = (_UNIT_WORDS[word] for word in words(self.names[0]) if word in _UNIT_WORDS)
        self.unit = "s" if layout.origin else options.time_unit or next(stated, None)
        self._origin = layout.origin

    def scale(self, number: float) -> float:
        """The seconds in one unit of a time such as `number`."""
        if self.unit or not number > _EPOCH_UNITS[-1][0]:
            return SECONDS_PER[self.unit or "s"]
        return next(SECONDS_PER[unit] for least, unit in _EPOCH_UNITS if number > least)

    @property
    def origin(self) -> datetime | None:
        """The date and time at 0 seconds, where the stamps read so far show it."""
        return self.stamps.origin if self.stamps else self._origin

    def require_unit(self, first: float, step: float) -> None:
        """Refuse numbers with no stated unit that may well not be seconds."""
        if self.unit or self.stamps:
            return
        in_days = step < 9e-4 or round(step * 1440, 2) in (2, 5, 10, 15, 30, 60)
        as_logged = (
            round(step, 1) in (15, 30) or round(step) % 60 == 0 or (first > _UNIX_SECONDS and step < 1e3)
        )
        if in_days and any(low < first < high for low, high in _DAY_NUMBERS):
            other = "days"
        elif step > _SHORTEST_STEP_IN_MS and not as_logged:
            other = "us" if step > 2000 else "ms"
        else:
            return
        raise InputError(
            f"{self.source}: '{self.names[0]}' rises by {step:.4g} a row, and states no unit; "
            f'give `time_unit="{other}"`, or `time_unit="s"` if it counts seconds'
        )

    def read_stamps(self, cells: Sequence[str], lines: Sequence[int]) -> list[float]:
        """The seconds of each stamp, or NaN where it is missing."""
        assert self.stamps is not None
        seconds: list[float] = []
        unread = iter(cells)
        while len(seconds) < len(cells):
            try:
                self.stamps.read(unread, seconds)
            except ValueError as error:
                cell, line = cells[len(seconds)], lines[len(seconds)]
                if not any(kind_of(part) in (CellKind.EMPTY, CellKind.MISSING) for part in cell.split(" ")):
                    raise InputError(f"{self.source}, line {line}: '{cell[:40]}' {error}") from error
                seconds.append(math.nan)
        return seconds

    def read(self, table: Table) -> Floats:
        """Each row's time, or NaN."""
        if self.stamps is None:
            numbers = table.numbers(self.columns)[:, 0]
            first = np.sort(numbers[np.isfinite(numbers)][:101])
            return numbers * self.scale(first[len(first) // 2] if len(first) else 0)
        parts, t = list(map(table.cells, self.columns)), np.empty(len(table))
        cells = map(" ".join, zip(*parts, strict=True)) if parts[1:] else parts[0]
        for rows in spans(len(table), 20):
            t[rows] = self.read_stamps(list(islice(cells, len(t[rows]))), table.lines[rows].data)
        return t.round(9)


def find_time(layout: TableLayout, options: TableOptions) -> TimeColumn | None:
    columns = _time_columns(layout, options)
    return TimeColumn(layout, options, columns) if columns else None
