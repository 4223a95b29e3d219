"""Work out a table's separator, header and first data row from its first lines."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

from powersim.formats.tables.cells import CellKind, decimal_mark, has_digit, kind_of, parse_number
from powersim.formats.tables.lines import MARKS, find_separator, split
from powersim.formats.tables.names import distinct_names
from powersim.formats.tables.options import SEPARATOR_NAMES, TableOptions
from powersim.support.errors import InputError, require_at_most

MAX_COLUMNS = 50_000
HEAD_LINES = 500
RECENT_LINES = 50
SAMPLED_CHARACTERS = 6000
VALUES = (CellKind.NUMBER, CellKind.STAMP)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)


def is_summary(cell: str) -> bool:
    return bool(_SUMMARY.fullmatch(cell.strip()))


@dataclass(frozen=True)
class TableLayout:
    """`skip` lines stand above the data. `first_cells` holds each column's first value, or else its text.

    `decimal` is None while no cell has shown the mark. A row has at least `required` fields.
    Where a format gives an `origin`, the first column counts the seconds from it.
    """

    source: str
    separator: str
    decimal: str | None
    skip: int
    names: tuple[str, ...]
    headers: tuple[tuple[str, ...], ...]
    first_cells: tuple[str, ...]
    required: int
    origin: datetime | None = None

    def is_data(self, cells: Sequence[str]) -> bool:
        """False for what people leave among the rows: blanks, notes, a repeated header, totals."""
        if not cells or is_summary(cells[0]):
            return False
        if cells[0].startswith("#") and kind_of(cells[0]) is CellKind.TEXT:
            return False
        if all(cell.strip() in header for cell, header in zip(cells, self.headers, strict=False)):
            return False
        return any(kind_of(cell) not in (CellKind.EMPTY, CellKind.TEXT) for cell in cells)

    def is_cut(self, line: str, earlier: Sequence[str]) -> bool:
        """Whether the writer was stopped within `line`, by how it differs from the `earlier` ones."""
        if line.endswith("\n"):
            return False
        cells, rows = split(line, self.separator), (split(row, self.separator) for row in earlier)
        if len(cells) < self.required:
            return True
        last = cells[-1].strip()
        above = [row[len(cells) - 1].strip() for row in rows if len(row) >= len(cells) and self.is_data(row)]
        if last in above or len(last) >= max(map(len, above), default=0):
            return False
        numbers = [x for cell in above if math.isfinite(x := _number(cell, self.decimal))]
        if not numbers:
            return kind_of(above[-1]) is CellKind.STAMP or any(cell.startswith(last) for cell in above)
        # A number that lost its exponent or its leading decimals is far from the values before it.
        reach = 5 * max((abs(b - a) for a, b in pairwise(numbers)), default=math.inf)
        return not abs(_number(last, self.decimal) - numbers[-1]) <= reach

    def wrong_width(self, line: int, count: int) -> InputError:
        return InputError(
            f"{self.source}, line {line} has {count} fields, but the table has {len(self.names)}"
        )

    def garbled(self, line: int, column: int, cell: str) -> InputError:
        return InputError(
            f"{self.source}, line {line}: '{cell.strip()[:40]}' "
            f"in column '{self.names[column]}' is not a number"
        )


def _number(cell: str, decimal: str | None) -> float:
    number = parse_number(cell, decimal or ".")
    return math.nan if number is None else number


def _spaced_names(line: str, width: int) -> list[str]:
    """A header between spaces, whose names may hold single spaces or end in a unit, as "Time (s)" does."""
    mark, line = "#" * line.lstrip().startswith("#"), line.strip().lstrip("# ")
    ways = split(line, " "), re.split(r"\s{2,}|\t", line), re.split(r"\s+(?![\s(\[])", line)
    cells = next((way for way in ways if len(way) == width), ways[0])
    return [mark + "".join(cells[:1]), *cells[1:]]


def _is_title(cells: Sequence[str], width: int) -> bool:
    """A title fills one cell, and a note such as "Rate,30" two."""
    filled = max((k + 1 for k, cell in enumerate(cells) if cell), default=0)
    return filled < min(width, 3)


def _all_nan(cells: Sequence[str]) -> bool:
    """A sample with nothing in it. Other marks for nothing, such as "-", also fill rows of units."""
    return {cell.lower() for cell in cells if cell} == {"nan"}


def _starts_data(cells: Sequence[str], columns: Sequence[int], below_header: bool) -> bool:
    """Whether the row is like the body, which has values in `columns`."""
    kinds = [kind_of(cells[k]) if k < len(cells) else CellKind.EMPTY for k in columns]
    values, texts = sum(kind in VALUES for kind in kinds), kinds.count(CellKind.TEXT)
    if not below_header:
        return texts == 0 and 2 * (values + kinds.count(CellKind.MISSING)) > len(columns)
    labelled = kinds[0] is CellKind.TEXT and not has_digit(cells[columns[0]])
    return not labelled and values >= texts and (values > 0 or _all_nan(cells))


def _is_numbered_header(cells: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Names that are numbers: 0, 1, 2 and so on, or times in order beside a label that no row repeats."""
    if len(cells) > 4 and list(cells) == [str(k) for k in range(len(cells))]:
        return len(body) > 1
    numbers = [float(cell.replace(",", ".")) for cell in cells if re.fullmatch(r"-?\d+([.,]\d+)?", cell)]
    labels = {cell for cell in cells if kind_of(cell) is CellKind.TEXT}
    unrepeated = labels - {cell.strip() for row in body for cell in row}
    steps = {(a < b) - (a > b) for a, b in pairwise(numbers)}
    return len(numbers) > 2 and bool(unrepeated) and steps in ({1}, {-1})


def _header_rows(above: list[list[str]], width: int, spaced: int | None) -> list[list[str]]:
    """The rows next above the data, up to a blank line or a title.

    Spaces split a title too, so above `spaced` columns only the nearest row may have another count of cells.
    """
    rows: list[list[str]] = []
    for cells in reversed(above):
        commented = bool(cells) and cells[0].startswith("#")
        note = commented or spaced not in (None, len(cells))
        if any(cells) and not _is_title(cells, width) and not (note and rows):
            rows.insert(0, [cells[0].lstrip("# "), *cells[1:]] if commented else cells)
        elif rows:
            break
    return rows


def sample_of_body(lines: Sequence[str], source: str) -> list[str]:
    """Some of the last of a file's first `lines`, which are surely below its header."""
    filled = [line for line in lines if has_digit(line)]
    if not filled:
        raise InputError(
            f"{source} has no rows of numbers" if any(map(str.strip, lines)) else f"{source} is empty"
        )
    return filled[len(filled) // 2 :][-max(3, min(40, SAMPLED_CHARACTERS // len(filled[-1]))) :]


def find_layout(
    lines: Sequence[str], body_lines: Sequence[str], source: str, options: TableOptions
) -> TableLayout:
    """The layout of a table that starts with `lines`, and whose data rows are like `body_lines`."""
    require_at_most(f"columns in {source}", max(map(body_lines[-1].count, MARKS)), MAX_COLUMNS)
    separator = SEPARATOR_NAMES.get(options.separator or "", options.separator) or find_separator(body_lines)
    body = [split(line, separator) for line in body_lines]
    require_at_most(f"columns in {source}", max(map(len, body)), MAX_COLUMNS)
    votes = Counter((k, kind_of(cell)) for row in body for k, cell in enumerate(row))
    columns = [
        k
        for k in range(max(map(len, body)))
        if votes[k, CellKind.NUMBER] + votes[k, CellKind.STAMP] >= max(1, votes[k, CellKind.TEXT])
        and 2 * sum(votes[k, kind] for kind in CellKind) > len(body)
    ]
    if not columns:
        raise InputError(f"{source} has no rows of numbers")
    width = columns[-1] + 1

    spaced = max(map(len, body)) if separator == " " else None
    above: list[list[str]] = []
    for line in lines:
        cells = [cell.strip() for cell in (_spaced_names(line, spaced) if spaced else split(line, separator))]
        below_header = any(not _is_title(row, width) for row in above[-5:])
        if _starts_data(cells, columns, below_header) and (
            below_header or not _is_numbered_header(cells, body)
        ):
            break
        above.append(cells)
    else:
        raise InputError(f"{source} has no rows of numbers")

    rows = _header_rows(above, width, spaced)
    header = rows[-1] if rows else next((row for row in reversed(above) if any(row)), [])
    too_few = 0 < len(header) < width and (rows or len(header) > 1 or width == 2)
    if too_few or (spaced and len(header) > spaced):
        remedy = "put each name in quotes" if spaced else 'if commas also mark decimals, give `decimal=","`'
        raise InputError(
            f"{source}, line {len(above) + 1} has {spaced or width} fields, but the header above it has "
            f"{len(header)}; {remedy}"
        )
    data = [split(line, separator) for line in lines[len(above) :][: len(body)]] + body
    count = max(len(cells), *map(len, rows[-1:] or body))
    headers = tuple(tuple(row[k] for row in rows if k < len(row) and row[k]) for k in range(count))
    samples = [[row[k].strip() for row in data if k < len(row)] for k in range(count)]
    first = tuple(
        next((c for c in column if kind_of(c) in VALUES), max(column, default="")) for column in samples
    )
    decimal = options.decimal or decimal_mark((c for k in columns for c in samples[k]), separator, source)
    names = distinct_names(headers)
    return TableLayout(source, separator, decimal, len(above), names, headers, first, width)
