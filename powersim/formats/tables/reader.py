"""Read a whole table, a block of lines at a time, so that its numbers are held only once."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from powersim.formats.tables.blocks import parse_block
from powersim.formats.tables.comtrade import is_comtrade, read_comtrade
from powersim.formats.tables.layout import HEAD_LINES, TableLayout, find_layout, sample_of_body
from powersim.formats.tables.lines import lines_of, quote_decimal_commas, quote_mark, require_text
from powersim.formats.tables.options import TableOptions
from powersim.formats.tables.table import MAX_ROWS, MAX_VALUES, Table
from powersim.support.errors import InputError, require_at_most
from powersim.support.files import PathLike
from powersim.support.workers import ordered_map

MAX_TABLE_BYTES = 4_000_000_000
HEAD_CHARACTERS = 20_000_000
BLOCK_CHARACTERS = 2_000_000  # larger ones are a little faster, but each thread keeps their memory
_BLOCK_LINES = 4000  # of a wide table, since pandas takes its time over each column of each block
_LINES_IN_A_CELL = 100


def _head(file: TextIO, source: str) -> list[str]:
    head, size = [], 0
    for line in islice(lines_of(file, source), HEAD_LINES):
        require_text(line, source)
        head.append(line)
        if (size := size + len(line)) > HEAD_CHARACTERS:
            break
    return head


def _blocks(text: str, file: TextIO, size: int, layout: TableLayout) -> Iterator[tuple[str, int]]:
    """`text` and the rest of the file as whole lines, each block with the number of its first line."""
    first_line, lines = layout.skip + 1, lines_of(file, layout.source)
    while more := file.read(size):
        more += next(lines, "")
        for _ in range(_LINES_IN_A_CELL):
            if '"' not in more or more.count('"') % 2 == 0:
                break
            more += next(lines, "")
        if min(len(text), len(more)) >= size:  # a last line is judged by those before it
            yield text, first_line
            # str.count would take a tenth as long as the parsing.
            ends = np.frombuffer(text.encode(errors="replace"), np.uint8) == ord("\n")
            text, first_line = "", first_line + int(np.count_nonzero(ends))
        text += more
    yield text, first_line


def _joined(blocks: Iterable[Table], expected: int, layout: TableLayout, options: TableOptions) -> Table:
    """One array takes the rows as they come, with room to spare, which uses no memory until it is filled."""
    width, rows, lines = len(layout.names), 0, []
    table = Table(
        layout, options, np.empty((min(2 * expected, MAX_VALUES // width), width)), np.empty(0, int)
    )
    for block in blocks:
        first, rows = rows, rows + len(block)
        require_at_most(f"rows in {table.source}", rows, MAX_ROWS)
        require_at_most(f"values in {table.source}", rows * width, MAX_VALUES)
        if rows > len(table.values):
            grown = np.empty((2 * rows, width))
            grown[:first], table.values = table.values[:first], grown
        table.values[first:rows] = block.values
        lines.append(block.lines)
        for column, text in block.texts.items():
            table.texts[column].extend(text)
    return replace(table, values=table.values[:rows], lines=np.concatenate(lines))


def _read_text(file: TextIO, source: str, size: int, options: TableOptions) -> Table:
    written = _head(file, source)
    head = [quote_decimal_commas(line, options) for line in written]
    body = sample_of_body(head, source)
    layout, splits_numbers = find_layout(head, body, source, options), head != written

    def parse(block: tuple[str, int]) -> Table:
        text, first_line = block
        if splits_numbers:
            text = "".join(quote_decimal_commas(line, options) for line in io.StringIO(text))
        return parse_block(text, first_line, layout, options, quote_mark(body[-1]))

    at_once = min(max(BLOCK_CHARACTERS, _BLOCK_LINES * len(body[-1])), HEAD_CHARACTERS)
    blocks = _blocks("".join(written[layout.skip :]), file, at_once, layout)
    parsed = (ordered_map if size > 2 * at_once else map)(parse, blocks)
    return _joined(parsed, size // max(map(len, body)), layout, options)


def _without_blank_columns(table: Table) -> Table:
    """Separators at the ends of the lines make no columns."""
    layout, count = table.layout, len(table.names)
    while count > layout.required and not layout.headers[count - 1]:
        if table.texts[count - 1].has_words or table.has_numbers(count - 1):
            break
        count -= 1
    names, headers, first = layout.names[:count], layout.headers[:count], layout.first_cells[:count]
    return replace(table, layout=replace(layout, names=names, headers=headers, first_cells=first))


def read_table(path: PathLike, options: TableOptions | None = None) -> Table:
    """A CSV-like file's named columns, without its titles, empty rows and totals."""
    options, own = options or TableOptions(), Path(path)
    if own.is_dir():
        raise InputError(f"{own} is a folder; give the files in it")
    if not own.exists():
        raise InputError(f"{own}: no such file")
    require_at_most(f"bytes in {path}", size := own.stat().st_size, MAX_TABLE_BYTES)
    try:
        if is_comtrade(own):
            return read_comtrade(own, options)
        with own.open(encoding=options.encoding, errors="replace") as file:
            table = _read_text(file, str(path), size, options)
    except UnicodeError as error:
        raise InputError(f"{path} is not {options.encoding} text ({error})") from error
    if not len(table):
        raise InputError(f"{path} has no rows of numbers")
    return _without_blank_columns(table)
