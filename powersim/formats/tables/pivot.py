"""Tables with one value, or one device, to a row, as historians export them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from powersim.formats.tables.cells import CellKind, kind_of
from powersim.formats.tables.layout import MAX_COLUMNS
from powersim.formats.tables.names import distinct_names, folded, words
from powersim.formats.tables.table import MAX_VALUES, Table
from powersim.support.arrays import Floats, Ints
from powersim.support.errors import require_at_most

MOST_REPEATS = 0.05
_KEY_WORDS = {"key", "tag", "id", "signal", "point", "pmu", "device", "station", "channel", "bus", "idcode"}
_VALUE_WORDS = {"value", "val", "reading"}


def _instants(t: Floats, keys: Ints) -> Ints | None:
    """A number for each row's instant, in order of time, if the rows of one instant differ in their keys."""
    by_key, by_time = np.lexsort((t, keys)), np.argsort(t, kind="stable")
    steps = np.diff(t[by_key])[np.diff(keys[by_key]) == 0]
    if not len(steps):
        return None
    instants = np.empty(len(t), np.int64)
    instants[by_time] = np.cumsum(np.diff(t[by_time], prepend=-np.inf) > 0.25 * np.median(steps)) - 1
    distinct = len(pd.unique(instants * (keys.max() + 1) + keys))
    shared = len(t) > 1.3 * (instants.max() + 1)
    return instants if shared and distinct > (1 - MOST_REPEATS) * len(t) else None


def _keys(table: Table, column: int, rows: Ints) -> tuple[Ints, list[str]]:
    """These rows' keys as numbers, whatever their case and spacing, and each key's first spelling."""
    codes: dict[str, int] = {}
    own = np.fromiter((codes.setdefault(cell, len(codes)) for cell in table.cells(column)), np.int64)[rows]
    labels = list(codes)
    keys = pd.factorize(pd.factorize(np.array(list(map(folded, labels)), object))[0][own])[0]
    return keys, [labels[k] for k in own[np.unique(keys, return_index=True)[1]]]


def _widened(
    table: Table, rows: Ints, keys: Ints, labels: list[str], instants: Ints, skip: set[int]
) -> tuple[Table, Ints]:
    columns = [k for k in range(len(table.names)) if k not in skip and table.has_numbers(k)]
    # Beside a column of values, the other numbers are their quality and the like.
    columns = [k for k in columns if _VALUE_WORDS & set(words(table.names[k]))] or columns
    first_rows = rows[np.unique(instants, return_index=True)[1]]
    count = len(labels) * len(columns)
    require_at_most(f"columns that the keys of {table.source} make", count, MAX_COLUMNS)
    require_at_most(f"values (times by keys) in {table.source}", len(first_rows) * count, MAX_VALUES)
    values = np.full((len(first_rows), count), np.nan)
    for place, column in enumerate(columns):
        values[instants[::-1], keys[::-1] * len(columns) + place] = table.numbers([column])[rows[::-1], 0]
    headers = tuple((label, *table.headers[k] * (len(columns) > 1)) for label in labels for k in columns)
    layout = replace(table.layout, names=distinct_names(headers), headers=headers, first_cells=("0",) * count)
    return Table(layout, table.options, values, table.lines[first_rows]), first_rows


def widen(table: Table, t: Floats, time_columns: tuple[int, ...]) -> tuple[Table, Floats] | None:
    """If a column holds keys, the table with a row for each instant and columns by key, and its times."""
    for key, name in enumerate(table.names):
        is_text = kind_of(table.layout.first_cells[key]) is CellKind.TEXT
        if key in time_columns or not (is_text or (_KEY_WORDS & set(words(name)[-1:]))):
            continue
        timed = np.flatnonzero(np.isfinite(t))
        keys, labels = _keys(table, key, timed)
        if keys.any() and (instants := _instants(t[timed], keys)) is not None:
            wide, first_rows = _widened(table, timed, keys, labels, instants, {key, *time_columns})
            return wide, t[first_rows]
    return None
