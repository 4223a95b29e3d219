"""A table in memory: one array of numbers, and the little text that lies between them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from powersim.formats.tables.layout import TableLayout
from powersim.formats.tables.options import TableOptions
from powersim.support.arrays import Floats, Ints, spans
from powersim.support.errors import InputError

MAX_VALUES = 500_000_000
MAX_ROWS = 50_000_000


@dataclass
class ColumnText:
    """`blocks` have a line for each cell that is NaN in the table's values.

    `spellings` are those of numbers that stand among words, and `fault` names the first garbled number.
    """

    blocks: list[str] = field(default_factory=list)
    spellings: dict[float, str] = field(default_factory=dict)
    fault: str = ""

    def extend(self, later: "ColumnText") -> None:
        self.blocks += later.blocks
        self.spellings |= later.spellings
        self.fault = self.fault or later.fault

    @property
    def has_words(self) -> bool:
        return any(map(str.strip, self.blocks))


@dataclass
class Table:
    """The data rows of a file, as `values[row, column]`. `lines` holds each row's line number."""

    layout: TableLayout
    options: TableOptions
    values: Floats
    lines: Ints
    texts: defaultdict[int, ColumnText] = field(default_factory=lambda: defaultdict(ColumnText))

    @property
    def source(self) -> str:
        return self.layout.source

    @property
    def names(self) -> tuple[str, ...]:
        return self.layout.names

    @property
    def headers(self) -> tuple[tuple[str, ...], ...]:
        return self.layout.headers

    def __len__(self) -> int:
        return len(self.lines)

    def has_numbers(self, column: int) -> bool:
        return any(np.isfinite(self.values[rows, column]).any() for rows in spans(len(self), 100))

    def cells(self, column: int) -> Iterator[str]:
        """A column as text."""
        text = self.texts[column]
        words = map(str.strip, chain.from_iterable(block.split("\n") for block in text.blocks))
        if text.blocks and np.isnan(self.values[:, column]).all():
            return words
        numbers = chain.from_iterable(self.values[rows, column].tolist() for rows in spans(len(self), 100))
        return (
            next(words, "") if math.isnan(x) else text.spellings.get(x) or repr(x).removesuffix(".0")
            for x in numbers
        )

    def numbers(self, columns: Sequence[int]) -> Floats:
        """`[row, column]`, with NaN where a value is missing or infinite. A garbled number is refused."""
        for column in columns:
            if fault := self.texts[column].fault:
                raise InputError(fault)
        values = self.values.take(columns, axis=1)
        values[np.isinf(values)] = np.nan
        return values

    def surrender(self, columns: Sequence[int], rows: int) -> Floats:
        """These columns, with room for so many rows, in the table's own memory if possible. It is emptied."""
        values, self.values, self.texts = self.values, np.empty((0, 0)), defaultdict(ColumnText)
        memory = values.base if isinstance(values.base, np.ndarray) else values
        shape = max(rows, len(self)), len(columns)
        fits = memory.flags.c_contiguous and memory.size >= math.prod(shape)
        packed = memory.reshape(-1)[: math.prod(shape)].reshape(shape) if fits else np.empty(shape)
        for span in spans(len(self), 8 * values.shape[1]):
            packed[span] = values[span].take(columns, axis=1)
        return packed
