"""Some whole lines of a table's body, through pandas. A file's blocks are parsed side by side."""

import io
import logging
import math
import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from powersim.formats.tables.cells import CellKind, decimal_mark, kind_of, parse_number
from powersim.formats.tables.layout import RECENT_LINES, TableLayout, is_summary
from powersim.formats.tables.lines import split
from powersim.formats.tables.options import TableOptions
from powersim.formats.tables.table import ColumnText, Table
from powersim.support.arrays import Bools, Floats, Ints
from powersim.support.errors import InputError

FOOTER_ROWS = 10
MOST_SPELLINGS = 1000

log = logging.getLogger(__name__)


def _frame(text: str, first_line: int, layout: TableLayout, quote: str) -> pd.DataFrame:
    """One row for each line. A spare column takes a trailing separator."""
    width = len(layout.names)
    try:
        frame = pd.read_csv(
            io.BytesIO(text.encode(errors="replace")),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal or ".",
            quotechar=quote,
            header=None,
            names=range(width + 1),
            skipinitialspace=" " in text,  # it costs a sixth of the time
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
            raise layout.wrong_width(first_line - 1 + int(found[1]), int(found[2])) from error
        raise InputError(f"{layout.source} cannot be read as a table: {error}") from error
    # pandas makes an index of what a first line has too much.
    first = text[: text.find("\n")] if "\n" in text else text
    if (count := len(split(first, layout.separator))) > width + 1:
        raise layout.wrong_width(first_line, count)
    if (surplus := frame[width].notna().to_numpy()).any():
        raise layout.wrong_width(first_line + int(surplus.argmax()), width + 1)
    return frame


def _parse_cells(cells: list[str], layout: TableLayout) -> tuple[Floats, Bools]:
    """The numbers in cells that pandas left as text, with NaN for the others, and which are garbled."""
    decimal = layout.decimal
    if decimal is None and any("," in cell for cell in cells):
        decimal = decimal_mark(cells, layout.separator, layout.source)
    plain = [cell.replace(".", "?").replace(",", ".") for cell in cells] if decimal == "," else cells
    numbers = np.array(pd.to_numeric(np.array(plain, object), errors="coerce"), np.float64)
    garbled = np.zeros(len(cells), bool)
    for k in np.flatnonzero(np.isnan(numbers)).tolist():
        number = parse_number(cells[k], decimal or ".")
        numbers[k], garbled[k] = number, number is None
    return numbers, garbled


def _one_to_a_line(cells: list[str]) -> str:
    text = "\n".join(cells)
    return text if text.count("\n") < len(cells) else "\n".join(cell.replace("\n", " ") for cell in cells)


def _mixed_column(
    cells: NDArray[np.object_], column: int, lines: Ints, layout: TableLayout
) -> tuple[Floats, ColumnText]:
    if kind_of(layout.first_cells[column]) is CellKind.STAMP:
        return np.full(len(cells), np.nan), ColumnText([_one_to_a_line(list(map(str, cells.tolist())))])
    codes, found = pd.factorize(cells)
    distinct = list(map(str, found.tolist()))
    numbers, garbled = _parse_cells(distinct, layout)
    text, values = ColumnText(), numbers[codes]
    if len(unread := codes[np.isnan(values)]):
        text.blocks.append(_one_to_a_line([distinct[code] for code in unread.tolist()]))
    if len(distinct) <= MOST_SPELLINGS:
        pairs = zip(numbers.tolist(), distinct, strict=True)
        text.spellings = {x: cell.strip() for x, cell in pairs if not math.isnan(x)}
    if garbled.any():
        row = garbled[codes].argmax()
        text.fault = str(layout.garbled(lines[row], column, distinct[codes[row]]))
    return values, text


def _data_rows(text: str, frame: pd.DataFrame, lines: Ints, layout: TableLayout) -> Bools:
    """Which rows are data. Only rows that pandas could not fill with numbers are looked at again."""
    keep, last = np.ones(len(frame), dtype=bool), layout.required - 1
    doubtful = frame[last].isna().to_numpy(copy=True)
    if frame[last].dtype.kind not in "fiu":
        cells = frame[last].to_numpy(object, na_value="")
        if kind_of(layout.first_cells[last]) is CellKind.NUMBER:
            doubtful |= np.isnan(_mixed_column(cells, last, lines, layout)[0])
        elif layout.headers[last]:
            doubtful |= cells == layout.headers[last][-1]
    footer = frame[0].iloc[-FOOTER_ROWS:]
    doubtful[-FOOTER_ROWS:] |= np.array([is_summary(str(cell)) for cell in footer], bool)
    doubtful[-1:] |= not text.endswith("\n")
    if not doubtful.any():
        return keep
    written = io.StringIO(text).readlines()
    if len(written) != len(frame):
        raise InputError(f"{layout.source} has a quotation mark that is not closed on its line")
    if '"' not in text and layout.separator != " ":  # the last channel may be empty for hours
        whole = [x[0].isdigit() and x[-1] == "\n" and x.count(layout.separator) >= last for x in written]
        doubtful &= ~(np.array(whole) & frame.select_dtypes("number").notna().to_numpy(bool).any(axis=1))
    for row in np.flatnonzero(doubtful).tolist():
        fields = split(written[row], layout.separator)
        keep[row] = layout.is_data(fields)
        if keep[row] and layout.is_cut(written[row], written[max(row - RECENT_LINES, 0) : row]):
            log.warning("%s, line %d was cut short, and is left out", layout.source, lines[row])
            keep[row] = False
        elif keep[row] and len(fields) < layout.required:
            raise layout.wrong_width(lines[row], len(fields))
    return keep


def parse_block(text: str, first_line: int, layout: TableLayout, options: TableOptions, quote: str) -> Table:
    """The data rows among these lines."""
    frame = _frame(text, first_line, layout, quote)
    lines = first_line + np.arange(len(frame))
    if not (keep := _data_rows(text, frame, lines, layout)).all():
        frame, lines = frame[keep].copy(), lines[keep]
    mixed = [column for column, kind in enumerate(frame.dtypes) if kind.kind not in "fiu" and len(lines)]
    cells = {column: frame[column].to_numpy(object, na_value="") for column in mixed}
    for column in mixed:
        frame[column] = 0.0
    block = Table(layout, options, frame.to_numpy(np.float64, copy=True)[:, :-1], lines)
    if (empty := np.isnan(block.values)).any():
        for column in np.flatnonzero(counts := empty.sum(axis=0)).tolist():
            block.texts[column].blocks.append("\n" * (counts[column] - 1))
    for column, own in cells.items():
        block.values[:, column], block.texts[column] = _mixed_column(own, column, lines, layout)
    return block
